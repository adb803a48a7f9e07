/* Layers that only move elements: transposes, slices, broadcasts, padding and gathers. */
#include "nn/exec/cpu/layers/layers.h"

#define ROW_FLOATS 4096
#define MAX_SHUFFLE 4096
/* A transpose takes this many runs side by side, and so uses all of each cache line that it reads.
 */
#define RUNS_AT_ONCE 16

/* Whole runs of @length, as a row. */
static gsize
row_of_runs (gsize length, gsize least)
{
  return MAX (ROW_FLOATS / length, least) * length;
}

/* ---- Picking channels within each pixel, which can be streamed ---- */

typedef struct {
  GsCpuLayer layer;
  int stride, count;
  const int *picks;
} Shuffle;

static void
run_shuffle (const GsCpuLayer *layer, const GsCpuBand *band, int y)
{
  const Shuffle *self = (const Shuffle *) layer;
  const float *in = gs_cpu_get_input (layer, band, 0, y);
  float *out = gs_cpu_get_output (layer, band, y);
  gsize count = self->count, stride = self->stride;
  gsize width = gs_cpu_row_size (layer->output, y) / count, x = 0;
  for (; x + 4 <= width; x += 4, in += 4 * stride, out += 4 * count) {
    for (gsize i = 0; i < count; i++) {
      const float *from = in + self->picks[i];
      out[i] = from[0];
      out[i + count] = from[stride];
      out[i + 2 * count] = from[2 * stride];
      out[i + 3 * count] = from[3 * stride];
    }
  }
  for (; x < width; x++, in += stride, out += count) {
    for (gsize i = 0; i < count; i++)
      out[i] = in[self->picks[i]];
  }
}

static GsCpuValue *
add_shuffle (GsCpuProgram *program, GsCpuValue *x, int stride, const int *picks, int count)
{
  static const GsCpuLayerClass klass = { .name = "shuffle", .run = run_shuffle };
  g_assert (stride > 0);
  int in_order = 1;
  while (in_order < count && picks[in_order] == picks[0] + in_order)
    in_order++;
  if (in_order == count)
    return gs_cpu_add_slice (program, x, stride, picks[0], count);

  gsize width = gs_cpu_pick_width (program, x, stride, count);
  Shuffle *self =
      gs_cpu_add_layer (program, Shuffle, &klass, x->size / stride * count, width * count);
  gs_cpu_layer_read (program, &self->layer, x, GS_CPU_READ_ROW, width * stride);
  self->layer.row_cycles = width * count;
  self->stride = stride;
  self->count = count;
  self->picks = picks;
  return self->layer.output;
}

/* ---- Any strided view ---- */

typedef struct {
  GsShape shape;
  gssize offset, strides[GS_MAX_RANK];
} View;

typedef struct {
  GsCpuLayer layer;
  View view;
} Walk;

/* Drops axes of 1, and joins those that run on from each other. The rank is at least 1. */
static View
simplify_view (const View *view)
{
  View simple = { .shape = { 1, { 1 } }, .offset = view->offset, .strides = { 1 } };
  for (int axis = 0; axis < view->shape.rank; axis++) {
    int dim = view->shape.dims[axis], last = simple.shape.rank - 1;
    if (dim == 1)
      continue;
    if (simple.shape.dims[last] == 1 || simple.strides[last] == view->strides[axis] * dim)
      simple.shape.dims[last] *= dim;
    else
      simple.shape.dims[last = simple.shape.rank++] = dim;
    simple.strides[last] = view->strides[axis];
  }
  return simple;
}

/* The offset of item @index among those that the first @rank axes span. */
static gssize
view_offset (const View *view, int rank, guint index)
{
  gssize offset = view->offset;
  for (int axis = rank - 1; axis >= 0; axis--) {
    offset += index % view->shape.dims[axis] * view->strides[axis];
    index /= view->shape.dims[axis];
  }
  return offset;
}

static void
copy_runs (float *out, const float *const *runs, gsize n_runs, gsize length, gssize stride)
{
  if (stride == 1) {
    for (gsize r = 0; r < n_runs; r++)
      memcpy (out + r * length, runs[r], length * sizeof (float));
    return;
  }
  for (gsize start = 0; start < length; start += RUNS_AT_ONCE) {
    gssize end = MIN (start + RUNS_AT_ONCE, length);
    for (gsize r = 0; r < n_runs; r++) {
      for (gssize i = start; i < end; i++)
        out[r * length + i] = runs[r][i * stride];
    }
  }
}

static void
run_walk (const GsCpuLayer *layer, const GsCpuBand *band, int y)
{
  const View *view = &((const Walk *) layer)->view;
  int last = view->shape.rank - 1;
  gsize length = view->shape.dims[last], first = y * layer->output->row_size / length;
  gsize n_runs = gs_cpu_row_size (layer->output, y) / length;
  float *out = gs_cpu_get_output (layer, band, y);
  for (gsize done = 0; done < n_runs; done += RUNS_AT_ONCE) {
    const float *runs[RUNS_AT_ONCE];
    gsize count = MIN (n_runs - done, RUNS_AT_ONCE);
    for (gsize r = 0; r < count; r++)
      runs[r] = layer->operands[0].value->data + view_offset (view, last, first + done + r);
    copy_runs (out + done * length, runs, count, length, view->strides[last]);
  }
}

/* The channels that each pixel takes, if the view's first axis runs over all of @x's pixels. */
static const int *
find_picks (GsCpuProgram *program, const View *view, const GsCpuValue *x, gsize count)
{
  gssize stride = view->strides[0];
  if (count > MAX_SHUFFLE || stride <= 0 || (gsize) stride * view->shape.dims[0] != x->size)
    return NULL;
  int *picks = gs_cpu_new (program, int, count);
  for (gsize i = 0; i < count; i++) {
    gssize pick = view_offset (view, view->shape.rank, i);
    if (pick >= stride)
      return NULL;
    picks[i] = pick;
  }
  return picks;
}

static GsCpuValue *
add_view (GsCpuProgram *program, GsCpuValue *x, const View *plain)
{
  static const GsCpuLayerClass klass = { .name = "copy", .run = run_walk };
  View view = simplify_view (plain);
  gsize size = gs_shape_count (&view.shape), count = size / view.shape.dims[0];
  if (view.shape.rank == 1 && view.strides[0] == 1 && size == x->size)
    return x;
  const int *picks = find_picks (program, &view, x, count);
  if (picks)
    return add_shuffle (program, x, view.strides[0], picks, count);

  int last = view.shape.rank - 1;
  gsize length = view.shape.dims[last], row_size;
  gboolean strided = view.strides[last] != 1;
  const GsShape *shape = &plain->shape;
  if (shape->rank == 4 && gs_shape_span (shape, 2, 4) % length == 0 && shape->dims[1] >= 8 &&
      (!strided || gs_shape_span (shape, 2, 4) / length >= RUNS_AT_ONCE))
    row_size = gs_shape_span (shape, 2, 4);
  else
    row_size =
        row_of_runs (length, strided ? MIN (RUNS_AT_ONCE, ABS (view.strides[last]) / 2 + 1) : 1);
  Walk *self = gs_cpu_add_layer (program, Walk, &klass, size, row_size);
  gs_cpu_layer_read (program, &self->layer, x, GS_CPU_READ_WHOLE, 0);
  self->layer.row_cycles = row_size * ((strided ? 1.5 : 0.2) + 20.0 / length);
  self->view = view;
  return self->layer.output;
}

GsCpuValue *
gs_cpu_lower_copy (GsCpuProgram *program, const GsNode *node)
{
  gssize strides[GS_MAX_RANK];
  gs_shape_strides (&node->inputs[0]->shape, strides);
  View view = { .shape = node->shape };
  view.offset = gs_node_get_view (node, strides, view.strides);
  return add_view (program, gs_cpu_value (program, node->inputs[0]), &view);
}

GsCpuValue *
gs_cpu_add_broadcast (GsCpuProgram *program, const GsNode *node, const GsShape *shape)
{
  gssize strides[GS_MAX_RANK];
  gs_shape_strides (&node->shape, strides);
  View view = { .shape = *shape };
  for (int axis = 0; axis < node->shape.rank; axis++)
    view.strides[axis + shape->rank - node->shape.rank] =
        node->shape.dims[axis] > 1 ? strides[axis] : 0;
  return add_view (program, gs_cpu_value (program, node), &view);
}

/* ---- Padding ---- */

typedef struct {
  GsCpuLayer layer;
  int axis; /* the last that is padded: a run spans it and those after */
} Pad;

/* The input's run that becomes the output's run @index, or -1. */
static gssize
find_padded_run (const GsNode *node, int rank, gsize index)
{
  gssize run = 0, scale = 1;
  for (int axis = rank - 1; axis >= 0; axis--) {
    int at = (int) (index % node->shape.dims[axis]) - node->params.pad.before[axis];
    if (at < 0 || at >= node->inputs[0]->shape.dims[axis])
      return -1;
    run += at * scale;
    scale *= node->inputs[0]->shape.dims[axis];
    index /= node->shape.dims[axis];
  }
  return run;
}

static void
run_pad (const GsCpuLayer *layer, const GsCpuBand *band, int y)
{
  const GsNode *node = layer->node;
  int axis = ((const Pad *) layer)->axis, rank = node->shape.rank;
  gsize length = gs_shape_span (&node->shape, axis, rank);
  gsize in_length = gs_shape_span (&node->inputs[0]->shape, axis, rank);
  gsize before = node->params.pad.before[axis] * gs_shape_span (&node->shape, axis + 1, rank);
  gsize size = gs_cpu_row_size (layer->output, y), first = y * layer->output->row_size / length;
  float *out = gs_cpu_get_output (layer, band, y), fill = node->params.pad.value;

  for (gsize r = 0; r < size / length; r++, out += length) {
    gssize run = find_padded_run (node, axis, first + r);
    for (gsize i = 0; i < (run < 0 ? length : before); i++)
      out[i] = fill;
    if (run < 0)
      continue;
    memcpy (
        out + before, layer->operands[0].value->data + run * in_length, in_length * sizeof (float));
    for (gsize i = before + in_length; i < length; i++)
      out[i] = fill;
  }
}

GsCpuValue *
gs_cpu_lower_pad (GsCpuProgram *program, const GsNode *node)
{
  static const GsCpuLayerClass klass = { .name = "pad", .run = run_pad };
  const GsShape *shape = &node->shape;
  int axis = MAX (shape->rank - 1, 0);
  while (axis > 0 && shape->dims[axis] == node->inputs[0]->shape.dims[axis])
    axis--;
  gsize row_size = shape->rank == 4 && axis >= 2
      ? gs_shape_span (shape, 2, 4)
      : row_of_runs (gs_shape_span (shape, axis, shape->rank), 1);
  Pad *self = gs_cpu_add_layer (program, Pad, &klass, gs_shape_count (shape), row_size);
  gs_cpu_layer_read (
      program, &self->layer, gs_cpu_value (program, node->inputs[0]), GS_CPU_READ_WHOLE, 0);
  self->axis = axis;
  return self->layer.output;
}

/* ---- Gathers ---- */

static gsize
clamp_index (float index, gsize n)
{
  return index >= n ? n - 1 : index > 0 ? (gsize) index : 0;
}

static void
run_gather (const GsCpuLayer *layer, const GsCpuBand *band, int y)
{
  GsExtents extents = gs_node_get_extents (layer->node);
  const GsCpuValue *x = layer->operands[0].value, *indices = layer->operands[1].value;
  gsize first = y * layer->output->row_size / extents.inner;
  gsize end = first + gs_cpu_row_size (layer->output, y) / extents.inner;
  gsize m = layer->node->shape.dims[layer->node->params.axis];
  gsize items_per_list = extents.outer / (indices->size / m);
  float *out = gs_cpu_get_output (layer, band, y);
  for (gsize run = first, item = first / m; run < end; item++) {
    const float *list = indices->data + item / items_per_list * m;
    const float *from = x->data + item * extents.n * extents.inner;
    for (gsize i = run - item * m; i < m && run < end; i++, run++, out += extents.inner)
      memcpy (out, from + clamp_index (list[i], extents.n) * extents.inner,
          extents.inner * sizeof (float));
  }
}

GsCpuValue *
gs_cpu_lower_gather (GsCpuProgram *program, const GsNode *node)
{
  static const GsCpuLayerClass klass = { .name = "gather", .run = run_gather };
  GsExtents extents = gs_node_get_extents (node);
  GsCpuValue *x = gs_cpu_value (program, node->inputs[0]);
  const GsNode *indices = node->inputs[1];
  gsize count = gs_shape_count (&indices->shape);
  if (indices->op == GS_OP_CONSTANT && indices->shape.rank == 1 && extents.inner == 1 &&
      count <= MAX_SHUFFLE) {
    int *picks = gs_cpu_new (program, int, count);
    for (gsize i = 0; i < count; i++)
      picks[i] = clamp_index (gs_node_floats (indices)[i], extents.n);
    return add_shuffle (program, x, extents.n, picks, count);
  }

  GsCpuLayer *layer = gs_cpu_add_layer (
      program, GsCpuLayer, &klass, gs_shape_count (&node->shape), row_of_runs (extents.inner, 1));
  gs_cpu_layer_read (program, layer, x, GS_CPU_READ_WHOLE, 0);
  gs_cpu_layer_read (program, layer, gs_cpu_value (program, indices), GS_CPU_READ_WHOLE, 0);
  layer->row_cycles += 20.0 * layer->output->row_size / extents.inner;
  return layer->output;
}
