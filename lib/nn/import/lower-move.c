#include "nn/import/lower.h"

#include <math.h>

/* Floats hold every index up to here. */
#define MAX_EXACT_INDEX (1 << 24)

GsList
gs_list_from_node (GsImport *import, const GsNode *node, const char *what)
{
  GsList list = { 0 };

  if (!node || !gs_import_need_constant (import, node, what))
    return list;
  if (gs_shape_count (&node->shape) > G_N_ELEMENTS (list.v)) {
    gs_graph_fail (import->graph, GS_ERROR_UNSUPPORTED, "its %s would pass the limit of %d axes",
        what, GS_MAX_RANK);
    return list;
  }
  list.n = (int) gs_shape_count (&node->shape);
  for (int i = 0; i < list.n; i++) {
    list.real[i] = gs_node_get_element (node, i);
    list.v[i] = (int) fmin (fmax (list.real[i], -GS_LIST_LIMIT), GS_LIST_LIMIT);
  }
  return list;
}

gboolean
gs_list_complete (GsGraph *graph, GsList *list, int n, int fill, const char *what)
{
  if (list->n != 0 && list->n != n)
    gs_graph_fail (graph, GS_ERROR_INVALID, "its %s must be %d values, not %d", what, n, list->n);
  for (int i = list->n; i < n; i++)
    list->real[i] = list->v[i] = fill;
  list->n = n;
  return !graph->error;
}

static gboolean
check_rank (GsGraph *graph, int rank)
{
  if (rank > GS_MAX_RANK)
    gs_graph_fail (
        graph, GS_ERROR_UNSUPPORTED, "a tensor is past the limit of %d axes", GS_MAX_RANK);
  return !graph->error;
}

GsShape
gs_list_to_shape (GsGraph *graph, const GsList *list)
{
  GsShape shape = { .rank = check_rank (graph, list->n) ? list->n : 0 };

  for (int axis = 0; axis < shape.rank; axis++)
    shape.dims[axis] = list->v[axis];
  return shape;
}

int
gs_wrap_axis (GsGraph *graph, int axis, int rank)
{
  if (axis >= -rank && axis < rank)
    return axis < 0 ? axis + rank : axis;
  gs_graph_fail (graph, GS_ERROR_INVALID, "axis %d is out of range for %d axes", axis, rank);
  return 0;
}

guint
gs_axes_mask (GsGraph *graph, const GsList *axes, int rank)
{
  guint mask = 0;

  for (int i = 0; i < axes->n && check_rank (graph, rank); i++)
    mask |= 1u << gs_wrap_axis (graph, axes->v[i], rank);
  return mask;
}

double
gs_scalar_from_node (GsImport *import, const GsNode *node, double fallback, const char *what)
{
  if (!node || !gs_import_need_constant (import, node, what) || gs_shape_count (&node->shape) == 0)
    return fallback;
  return gs_node_get_element (node, 0);
}

static GsNode *
transpose_picture (GsGraph *graph, GsNode *x, const int axes[4])
{
  if (x && x->shape.rank != 4)
    return gs_graph_fail (graph, GS_ERROR_INVALID, "a tensor of %s is not four-dimensional",
        gs_shape_text (&x->shape).text);
  return gs_build_transpose (graph, x, axes);
}

GsNode *
gs_lower_to_nhwc (GsGraph *graph, GsNode *x)
{
  return transpose_picture (graph, x, (int[]){ 0, 2, 3, 1 });
}

GsNode *
gs_lower_to_nchw (GsGraph *graph, GsNode *x)
{
  return transpose_picture (graph, x, (int[]){ 0, 3, 1, 2 });
}

GsNode *
gs_lower_swap_last_axes (GsGraph *graph, GsNode *x)
{
  GsWalk walk = gs_walk_identity (x->shape.rank);
  int row = gs_wrap_axis (graph, -2, x->shape.rank);

  walk.axes[row] = row + 1;
  walk.axes[row + 1] = row;
  return gs_build_transpose (graph, x, walk.axes);
}

/* Room for a vector of @count values that the model asks for without holding them. */
static float *
allocate_vector (GsGraph *graph, double count, GsShape *shape)
{
  if (!(count <= MAX_EXACT_INDEX) || (count > 1024 && count > (double) graph->fold_budget)) {
    gs_graph_fail (
        graph, GS_ERROR_UNSUPPORTED, "the model computes too many indices while loading");
    return NULL;
  }
  *shape = GS_SHAPE ((int) MAX (count, 0));
  graph->fold_budget -= shape->dims[0];
  return gs_graph_allocate (graph, shape, sizeof (float));
}

GsNode *
gs_lower_sequence (GsGraph *graph, GsType type, double start, double step, double count)
{
  GsShape shape = { 0 };
  float *values = allocate_vector (graph, count, &shape);

  for (int i = 0; values && i < shape.dims[0]; i++)
    values[i] = (float) (start + i * step);
  return gs_build_retype (graph, gs_build_constant_take (graph, shape, values), type);
}

GsNode *
gs_lower_range (GsImport *import, GsNode *const *inputs)
{
  double start = gs_scalar_from_node (import, inputs[0], 0, "start");
  double limit = gs_scalar_from_node (import, inputs[1], 0, "limit");
  double step = gs_scalar_from_node (import, inputs[2], 1, "step");

  return gs_lower_sequence (
      import->graph, inputs[0]->type, start, step, ceil ((limit - start) / step));
}

GsNode *
gs_lower_along (GsGraph *graph, GsNode *vector, int axis, int rank)
{
  GsShape shape = { .rank = rank };

  if (!vector || !check_rank (graph, rank))
    return NULL;
  for (int i = 0; i < rank; i++)
    shape.dims[i] = i == axis ? (int) gs_shape_count (&vector->shape) : 1;
  return gs_build_reshape (graph, vector, shape);
}

GsNode *
gs_lower_reshape (GsGraph *graph, GsNode *x, GsList sizes)
{
  GsShape shape = gs_list_to_shape (graph, &sizes);

  for (int axis = 0; axis < shape.rank; axis++) {
    if (shape.dims[axis] != -1)
      continue;
    shape.dims[axis] = 1;
    if (gs_shape_is_valid (&shape) && gs_shape_count (&shape) > 0)
      shape.dims[axis] = (int) (gs_shape_count (&x->shape) / gs_shape_count (&shape));
    break;
  }
  return gs_build_reshape (graph, x, shape);
}

GsNode *
gs_lower_squeeze (GsGraph *graph, GsNode *x, guint mask)
{
  GsShape shape = { 0 };

  for (int axis = 0; x && axis < x->shape.rank; axis++)
    if (!(mask & (1u << axis)))
      shape.dims[shape.rank++] = x->shape.dims[axis];
  return gs_build_reshape (graph, x, shape);
}

GsNode *
gs_lower_unsqueeze (GsGraph *graph, GsNode *x, guint mask)
{
  if (!x)
    return NULL;

  GsShape shape = { .rank = x->shape.rank + __builtin_popcount (mask) };
  if (!check_rank (graph, shape.rank))
    return NULL;
  for (int axis = 0, from = 0; axis < shape.rank; axis++)
    shape.dims[axis] = mask & (1u << axis) ? 1 : x->shape.dims[from++];
  return gs_build_reshape (graph, x, shape);
}

guint
gs_unit_axes (const GsShape *shape)
{
  guint mask = 0;
  for (int axis = 0; axis < shape->rank; axis++)
    mask |= (guint) (shape->dims[axis] == 1) << axis;
  return mask;
}

GsNode *
gs_lower_shape (GsGraph *graph, const GsNode *x, GsType type)
{
  return gs_build_retype (
      graph, gs_build_constant (graph, GS_TYPE_I32, GS_SHAPE (x->shape.rank), x->shape.dims), type);
}

GsNode *
gs_lower_slice (GsGraph *graph, GsNode *x, int axis, int start, int end, int step)
{
  if (!x || step == 0)
    return gs_graph_fail (graph, GS_ERROR_INVALID, "a step is zero");

  gint64 size = x->shape.dims[axis], backwards = step < 0;
  gint64 from = start < 0 ? start + size : start, to = end < 0 ? end + size : end;
  from = CLAMP (from, -backwards, size - backwards);
  to = CLAMP (to, -backwards, size - backwards);

  gint64 count = (to - from + step + (backwards ? 1 : -1)) / step;
  return gs_build_slice (graph, x, axis, (int) from, (int) MAX (count, 0), step);
}

void
gs_lower_split (
    GsImport *import, GsNode *x, int axis, const GsNode *sizes, GsNode **parts, guint n_parts)
{
  double total = x->shape.dims[axis], start = 0, rest = total;

  if (sizes && !gs_import_need_constant (import, sizes, "sizes"))
    return;
  if (sizes && gs_shape_count (&sizes->shape) != n_parts) {
    gs_graph_fail (import->graph, GS_ERROR_INVALID, "there must be a size for each output");
    return;
  }
  for (guint i = 0; sizes && i < n_parts; i++)
    rest -= fmax (gs_node_get_element (sizes, i), 0);
  for (guint i = 0; i < n_parts; i++) {
    double size =
        sizes ? gs_node_get_element (sizes, i) : fmin (ceil (total / n_parts), total - start);

    size = size == -1 ? rest : size;
    if (!(size >= 0 && start + size <= total) || (i == n_parts - 1 && start + size != total)) {
      gs_graph_fail (import->graph, GS_ERROR_INVALID, "the sizes do not add up to the axis");
      return;
    }
    parts[i] = gs_build_slice (import->graph, x, axis, (int) start, (int) size, 1);
    start += size;
  }
}

GsNode *
gs_lower_concat (GsImport *import, GsNode **parts, guint n_parts, int axis)
{
  GsShape common = parts[0]->shape;

  for (guint i = 0; import->probing && i < n_parts && parts[i]; i++)
    for (int a = 0; a < common.rank; a++)
      common.dims[a] = a == axis ? 1 : MAX (common.dims[a], parts[i]->shape.dims[a]);
  for (guint i = 0; import->probing && i < n_parts && parts[i]; i++)
    if (gs_shape_count (&parts[i]->shape) > 0)
      parts[i] = gs_build_expand (import->graph, parts[i], common);
  return gs_build_concat (import->graph, parts, n_parts, axis);
}

static int
product (int a, int b)
{
  return (int) CLAMP ((gint64) a * b, -1, G_MAXINT);
}

GsNode *
gs_lower_tile (GsGraph *graph, GsNode *x, GsList repeats)
{
  gs_list_complete (graph, &repeats, x->shape.rank, 1, "repeats");
  for (int axis = 0; x && axis < repeats.n; axis++) {
    GsShape shape = x->shape;

    shape.dims[axis] = product (shape.dims[axis], repeats.v[axis]);
    if (x->shape.dims[axis] == 1 || repeats.v[axis] == 1) {
      x = gs_build_expand (graph, x, shape);
    } else if ((x = gs_lower_unsqueeze (graph, x, 1u << axis))) {
      GsShape repeated = x->shape;
      repeated.dims[axis] = repeats.v[axis];
      x = gs_build_reshape (graph, gs_build_expand (graph, x, repeated), shape);
    }
  }
  return x;
}

static gint64
padded_source (GsPadMode mode, gint64 position, gint64 size)
{
  gint64 period = mode == GS_PAD_WRAP ? size : mode == GS_PAD_REFLECT ? 2 * size - 2 : 2 * size;

  if (mode == GS_PAD_EDGE || period <= 0)
    return CLAMP (position, 0, size - 1);
  position = (position % period + period) % period;
  return position < size ? position : period - position - (mode == GS_PAD_SYMMETRIC);
}

static GsNode *
pad_by_gathering (GsGraph *graph, GsNode *x, int axis, int before, int after, GsPadMode mode)
{
  GsShape shape = { 0 };
  float *indices = allocate_vector (graph, (double) x->shape.dims[axis] + before + after, &shape);

  for (int i = 0; indices && i < shape.dims[0]; i++)
    indices[i] = (float) padded_source (mode, (gint64) i - before, x->shape.dims[axis]);
  return gs_build_gather (graph, x,
      gs_build_retype (graph, gs_build_constant_take (graph, shape, indices), GS_TYPE_I32), axis);
}

GsNode *
gs_lower_pad (
    GsGraph *graph, GsNode *x, const int *before, const int *after, GsPadMode mode, float value)
{
  int first[GS_MAX_RANK] = { 0 }, last[GS_MAX_RANK] = { 0 };
  GsShape shape = x->shape;

  for (int axis = 0; axis < shape.rank; axis++) {
    first[axis] = MAX (before[axis], 0);
    last[axis] = MAX (after[axis], 0);
  }
  if (mode == GS_PAD_CONSTANT)
    x = gs_build_pad (graph, x, first, last, value);
  for (int axis = 0; x && axis < shape.rank; axis++) {
    gint64 kept = (gint64) x->shape.dims[axis] + MIN (before[axis], 0) + MIN (after[axis], 0);

    x = gs_build_slice (graph, x, axis, MAX (-before[axis], 0), (int) MAX (kept, -1), 1);
    if (x && mode != GS_PAD_CONSTANT && (first[axis] || last[axis]))
      x = pad_by_gathering (graph, x, axis, first[axis], last[axis], mode);
  }
  return x;
}

static gboolean
check_block (GsGraph *graph, const GsNode *x, int block)
{
  if (!x || x->shape.rank != 4 || block < 1 || block > 4096)
    gs_graph_fail (graph, GS_ERROR_INVALID, "it needs four axes and a block size from 1 to 4096");
  return x && !graph->error;
}

GsNode *
gs_lower_depth_to_space (GsGraph *graph, GsNode *x, int block, gboolean channels_first)
{
  if (!check_block (graph, x, block))
    return NULL;

  int n = x->shape.dims[0], h = x->shape.dims[1], w = x->shape.dims[2];
  int c = x->shape.dims[3] / (block * block);
  x = gs_build_reshape (graph, x,
      channels_first ? GS_SHAPE (n, h, w, c, block, block) : GS_SHAPE (n, h, w, block, block, c));
  x = gs_build_transpose (
      graph, x, channels_first ? (int[]){ 0, 1, 4, 2, 5, 3 } : (int[]){ 0, 1, 3, 2, 4, 5 });
  return gs_build_reshape (graph, x, GS_SHAPE (n, product (h, block), product (w, block), c));
}

GsNode *
gs_lower_space_to_depth (GsGraph *graph, GsNode *x, int block, gboolean channels_first)
{
  if (!check_block (graph, x, block))
    return NULL;

  int n = x->shape.dims[0], h = x->shape.dims[1] / block, w = x->shape.dims[2] / block;
  int c = x->shape.dims[3];
  x = gs_build_reshape (graph, x, GS_SHAPE (n, h, block, w, block, c));
  x = gs_build_transpose (
      graph, x, channels_first ? (int[]){ 0, 1, 3, 5, 2, 4 } : (int[]){ 0, 1, 3, 2, 4, 5 });
  return gs_build_reshape (graph, x, GS_SHAPE (n, h, w, product (c, block * block)));
}

static GsNode *
wrap_indices (GsGraph *graph, GsNode *indices, int size)
{
  indices = gs_build_retype (graph, indices, GS_TYPE_I64);
  return gs_build_select (graph, gs_lower_with_scalar (graph, GS_MATH_OF_BINARY (LESS), indices, 0),
      gs_lower_with_scalar (graph, GS_MATH_OF_BINARY (ADD), indices, size), indices);
}

GsNode *
gs_lower_gather (GsGraph *graph, GsNode *x, GsNode *indices, int axis)
{
  int size = x->shape.dims[axis];

  indices = wrap_indices (graph, indices, size);
  if (!indices || indices->op != GS_OP_CONSTANT)
    return gs_build_gather (graph, x, indices, axis);
  for (gsize i = gs_shape_count (&indices->shape); i-- > 0;)
    if (!(gs_node_get_element (indices, i) >= 0 && gs_node_get_element (indices, i) < size))
      return gs_graph_fail (graph, GS_ERROR_INVALID, "an index is outside an axis of %d", size);
  if (indices->shape.rank > 1 || gs_shape_count (&indices->shape) != 1)
    return gs_build_gather (graph, x, indices, axis);
  x = gs_build_slice (graph, x, axis, (int) gs_node_get_element (indices, 0), 1, 1);
  return gs_lower_squeeze (graph, x, indices->shape.rank == 0 ? 1u << axis : 0);
}

/* One step of Horner's rule for a row-major index. @flat is NULL at first. */
static GsNode *
append_coordinate (GsGraph *graph, GsNode *flat, int size, GsNode *coordinate)
{
  if (!flat)
    return coordinate;
  return gs_build_binary (graph, GS_BINARY_ADD,
      gs_lower_with_scalar (graph, GS_MATH_OF_BINARY (MUL), flat, size), coordinate);
}

static GsNode *
own_coordinate (GsGraph *graph, const GsShape *shape, int axis)
{
  return gs_lower_along (
      graph, gs_lower_sequence (graph, GS_TYPE_I64, 0, 1, shape->dims[axis]), axis, shape->rank);
}

/* Gathers from @x with its first @n_axes merged. */
static GsNode *
gather_flat (GsGraph *graph, GsNode *x, int n_axes, GsNode *flat)
{
  GsShape shape = GS_SHAPE ((int) gs_shape_span (&x->shape, 0, n_axes));

  if (shape.dims[0] > MAX_EXACT_INDEX)
    return gs_graph_fail (
        graph, GS_ERROR_UNSUPPORTED, "it indexes more than %d elements", MAX_EXACT_INDEX);
  for (int axis = n_axes; axis < x->shape.rank; axis++)
    shape.dims[shape.rank++] = x->shape.dims[axis];
  return gs_build_gather (graph, gs_build_reshape (graph, x, shape), flat, 0);
}

/* Whether @indices repeat one list along @axis for the whole of each of @x's other axes. */
static gboolean
take_whole_rows (const GsNode *x, const GsNode *indices, int axis)
{
  for (int a = 0; a < x->shape.rank; a++) {
    const int size = indices->shape.dims[a];

    if (a != axis &&
        (size != x->shape.dims[a] ||
            (size != 1 && (indices->op != GS_OP_COPY || indices->params.walk.step[a] != 0))))
      return FALSE;
  }
  return gs_shape_count (&indices->shape) > 0;
}

GsNode *
gs_lower_gather_elements (GsGraph *graph, GsNode *x, GsNode *indices, int axis)
{
  GsNode *flat = NULL;

  if (indices->shape.rank != x->shape.rank || x->shape.rank == 0)
    return gs_graph_fail (graph, GS_ERROR_INVALID, "the indices must have the data's rank");
  /* Flat indices would be many more, and past 2^24 inexact. */
  if (take_whole_rows (x, indices, axis)) {
    const GsShape list = GS_SHAPE (indices->shape.dims[axis]);

    for (int a = 0; a < x->shape.rank; a++)
      indices = a == axis ? indices : gs_build_slice (graph, indices, a, 0, 1, 1);
    indices = gs_build_reshape (graph, indices, list);
    return indices ? gs_lower_gather (graph, x, indices, axis) : NULL;
  }
  for (int a = 0; a < x->shape.rank; a++)
    flat = append_coordinate (graph, flat, x->shape.dims[a],
        a == axis ? wrap_indices (graph, indices, x->shape.dims[a])
                  : own_coordinate (graph, &indices->shape, a));
  return gather_flat (graph, x, x->shape.rank, flat);
}

GsNode *
gs_lower_gather_nd (GsGraph *graph, GsNode *x, GsNode *indices, int batch_axes)
{
  int last = indices->shape.rank - 1, depth = last < 0 ? 0 : indices->shape.dims[last];
  GsNode *flat = NULL;

  if (depth < 1 || batch_axes < 0 || batch_axes > last || depth > x->shape.rank - batch_axes)
    return gs_graph_fail (graph, GS_ERROR_INVALID, "the indices do not fit the data");
  for (int a = 0; a < batch_axes + depth; a++) {
    GsNode *coordinate = a < batch_axes
        ? own_coordinate (graph, &indices->shape, a)
        : wrap_indices (
              graph, gs_build_slice (graph, indices, last, a - batch_axes, 1, 1), x->shape.dims[a]);
    flat = append_coordinate (graph, flat, x->shape.dims[a], coordinate);
  }
  return gather_flat (graph, x, batch_axes + depth, gs_lower_squeeze (graph, flat, 1u << last));
}

GsNode *
gs_lower_one_hot (GsGraph *graph, GsNode *indices, int depth, int axis, GsNode *on, GsNode *off)
{
  int rank = indices->shape.rank + 1;

  axis = gs_wrap_axis (graph, axis, rank);

  GsNode *classes = gs_lower_sequence (graph, GS_TYPE_I32, 0, 1, depth);
  GsNode *hot = gs_build_binary (graph, GS_BINARY_EQUAL,
      gs_lower_unsqueeze (graph, indices, 1u << axis), gs_lower_along (graph, classes, axis, rank));
  return gs_build_select (graph, hot, on, off);
}
