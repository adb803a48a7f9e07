/* ONNX's operators that make, describe and move tensors. */
#include "nn/import/onnx/onnx.h"

#include <math.h>

static GsNode *
identity (GsOnnxOp *op)
{
  return op->x;
}

static GsNode *
dropout (GsOnnxOp *op)
{
  GsNode *kept = gs_build_retype (op->graph, gs_build_scalar (op->graph, 1), GS_TYPE_BOOL);

  if (gs_scalar_from_node (op->import, op->in[2], 0, "training mode") != 0 &&
      gs_scalar_from_node (op->import, op->in[1], 0.5, "ratio") != 0)
    return gs_graph_fail (op->graph, GS_ERROR_UNSUPPORTED, "training mode is unsupported");
  if (gs_onnx_wants_output (op, 1))
    op->out[1] = gs_build_expand (op->graph, kept, op->x->shape);
  return op->x;
}

static GsNode *
constant (GsOnnxOp *op)
{
  static const char *const names[] = { "value", "value_float", "value_floats", "value_int",
    "value_ints" };

  for (gsize i = 0; i < G_N_ELEMENTS (names); i++)
    if (gs_onnx_attribute (op, names[i]))
      return gs_onnx_operand (op, -1, names[i]);
  return gs_graph_fail (op->graph, GS_ERROR_UNSUPPORTED, "its value is not a dense numeric tensor");
}

static GsNode *
expand_to_input (GsOnnxOp *op, GsNode *x, int input)
{
  GsList sizes = gs_onnx_list (op, input, "shape");
  return gs_build_expand (op->graph, x, gs_list_to_shape (op->graph, &sizes));
}

static GsNode *
constant_of_shape (GsOnnxOp *op)
{
  GsNode *value = gs_onnx_operand (op, -1, "value");

  value =
      value ? gs_build_reshape (op->graph, value, (GsShape){ 0 }) : gs_build_scalar (op->graph, 0);
  return expand_to_input (op, value, 0);
}

static GsNode *
expand (GsOnnxOp *op)
{
  return expand_to_input (op, op->x, 1);
}

static GsNode *
range (GsOnnxOp *op)
{
  return gs_lower_range (op->import, op->in);
}

static GsNode *
shape (GsOnnxOp *op)
{
  return gs_lower_slice (op->graph, gs_lower_shape (op->graph, op->x, GS_TYPE_I64), 0,
      gs_onnx_int (op, "start", 0), gs_onnx_int (op, "end", GS_MAX_RANK), 1);
}

static GsNode *
size (GsOnnxOp *op)
{
  gint64 count = (gint64) gs_shape_count (&op->x->shape);
  return gs_build_constant (op->graph, GS_TYPE_I64, (GsShape){ 0 }, &count);
}

static GsNode *
reshape (GsOnnxOp *op)
{
  GsList sizes = gs_onnx_list (op, 1, "shape");

  for (int axis = 0; axis < MIN (sizes.n, op->x->shape.rank); axis++)
    if (sizes.v[axis] == 0 && !gs_onnx_int (op, "allowzero", 0))
      sizes.v[axis] = op->x->shape.dims[axis];
  return gs_lower_reshape (op->graph, op->x, sizes);
}

static GsNode *
flatten (GsOnnxOp *op)
{
  const GsShape *in = &op->x->shape;
  int axis = gs_onnx_int (op, "axis", 1) == in->rank ? in->rank : gs_onnx_axis (op, 1);

  return gs_build_reshape (op->graph, op->x,
      GS_SHAPE ((int) gs_shape_span (in, 0, axis), (int) gs_shape_span (in, axis, in->rank)));
}

static GsNode *
squeeze (GsOnnxOp *op)
{
  GsList axes = gs_onnx_list (op, 1, "axes");
  guint mask = gs_axes_mask (op->graph, &axes, op->x->shape.rank);

  return gs_lower_squeeze (op->graph, op->x, axes.n ? mask : gs_unit_axes (&op->x->shape));
}

static GsNode *
unsqueeze (GsOnnxOp *op)
{
  GsList axes = gs_onnx_list (op, 1, "axes");
  return gs_lower_unsqueeze (
      op->graph, op->x, gs_axes_mask (op->graph, &axes, op->x->shape.rank + axes.n));
}

static GsNode *
transpose (GsOnnxOp *op)
{
  GsList axes = gs_onnx_list (op, -1, "perm");
  int rank = op->x->shape.rank;
  gboolean reverse = axes.n == 0;

  gs_list_complete (op->graph, &axes, rank, 0, "perm");
  for (int axis = 0; reverse && axis < rank; axis++)
    axes.v[axis] = rank - 1 - axis;
  return gs_build_transpose (op->graph, op->x, axes.v);
}

static GsNode *
concat (GsOnnxOp *op)
{
  return gs_lower_concat (op->import, op->in, op->n_in, gs_onnx_axis (op, 1));
}

static GsNode *
split (GsOnnxOp *op)
{
  gs_lower_split (op->import, op->x, gs_onnx_axis (op, 0), gs_onnx_operand (op, 1, "split"),
      op->out, op->n_out);
  return op->out[0];
}

static GsNode *
split_to_sequence (GsOnnxOp *op)
{
  const GsOnnxSequence sequence = { op->x, op->in[1], gs_onnx_axis (op, 0),
    !op->in[1] && !gs_onnx_int (op, "keepdims", 1) };
  GsNode *stand_in = gs_build_constant (op->graph, GS_TYPE_F32, GS_SHAPE (0), NULL);

  if (stand_in && (!op->in[1] || gs_import_need_constant (op->import, op->in[1], "sizes")))
    g_hash_table_insert (op->sequences, stand_in, g_memdup2 (&sequence, sizeof sequence));
  return stand_in;
}

static GsNode *
sequence_at (GsOnnxOp *op)
{
  const GsOnnxSequence *sequence = g_hash_table_lookup (op->sequences, op->x);

  if (!sequence)
    return gs_graph_fail (op->graph, GS_ERROR_INVALID, "its input is not a sequence");

  const GsNode *sizes = sequence->sizes;
  const gboolean listed = sizes && sizes->shape.rank > 0;
  const double total = sequence->x->shape.dims[sequence->axis];
  double size = gs_scalar_from_node (op->import, sizes, 1, "sizes"), start = 0;
  const double length = listed ? (double) gs_shape_count (&sizes->shape) : ceil (total / size);
  double index = gs_scalar_from_node (op->import, op->in[1], 0, "position");

  index += index < 0 ? length : 0;
  if (!(index >= 0 && index < length))
    return gs_graph_fail (op->graph, GS_ERROR_INVALID, "its position is outside the sequence");
  for (gsize i = 0; listed && i < (gsize) index; i++)
    start += gs_node_get_element (sizes, i);
  start = listed ? start : index * size;
  size = listed ? gs_node_get_element (sizes, (gsize) index) : fmin (size, total - start);
  if (!(start >= 0 && size >= 0 && start + size <= total))
    return gs_graph_fail (op->graph, GS_ERROR_INVALID, "the sizes do not add up to the axis");
  return gs_lower_squeeze (op->graph,
      gs_build_slice (op->graph, sequence->x, sequence->axis, (int) start, (int) size, 1),
      sequence->drops_axis ? 1u << sequence->axis : 0);
}

static GsNode *
slice (GsOnnxOp *op)
{
  GsList starts = gs_onnx_list (op, 1, "starts"), ends = gs_onnx_list (op, 2, "ends");
  GsList axes = gs_onnx_list (op, 3, "axes"), steps = gs_onnx_list (op, 4, "steps");
  GsNode *x = op->x;

  gs_list_complete (op->graph, &ends, starts.n, GS_LIST_LIMIT, "ends");
  gs_list_complete (op->graph, &steps, starts.n, 1, "steps");
  for (int i = 0; i < starts.n; i++) {
    int axis = gs_wrap_axis (op->graph, i < axes.n ? axes.v[i] : i, op->x->shape.rank);
    /* Unlike in Python, a backward slice that starts before the axis starts at its first element.
     */
    int start = MAX (starts.v[i], -op->x->shape.dims[axis]);

    x = gs_lower_slice (op->graph, x, axis, start, ends.v[i], steps.v[i]);
  }
  return x;
}

static GsNode *
tile (GsOnnxOp *op)
{
  return gs_lower_tile (op->graph, op->x, gs_onnx_list (op, 1, "repeats"));
}

static GsNode *
pad (GsOnnxOp *op)
{
  GsPadMode mode = GS_ONNX_CHOICE (op, "mode", "constant", "reflect", "edge", "wrap");
  GsList pads = gs_onnx_list (op, 1, "pads"), axes = gs_onnx_list (op, 3, "axes");
  double value = gs_scalar_from_node (op->import, gs_onnx_operand (op, 2, "value"), 0, "value");
  int rank = op->x->shape.rank, n = axes.n ? MIN (axes.n, GS_MAX_RANK) : rank;
  int before[GS_MAX_RANK] = { 0 }, after[GS_MAX_RANK] = { 0 };

  gs_list_complete (op->graph, &pads, 2 * n, 0, "pads");
  for (int i = 0; i < n; i++) {
    int axis = gs_wrap_axis (op->graph, axes.n ? axes.v[i] : i, rank);
    before[axis] = pads.v[i];
    after[axis] = pads.v[n + i];
  }
  return gs_lower_pad (op->graph, op->x, before, after, mode, (float) value);
}

static GsNode *
move_blocks (GsOnnxOp *op)
{
  GsNode *(*const lower) (GsGraph *, GsNode *, int, gboolean) =
      op->variant ? gs_lower_depth_to_space : gs_lower_space_to_depth;

  return gs_lower_to_nchw (op->graph,
      lower (op->graph, gs_lower_to_nhwc (op->graph, op->x), gs_onnx_int (op, "blocksize", 0),
          GS_ONNX_CHOICE (op, "mode", "DCR", "CRD")));
}

static GsNode *
gather (GsOnnxOp *op)
{
  return (op->variant ? gs_lower_gather_elements : gs_lower_gather) (
      op->graph, op->x, op->in[1], gs_onnx_axis (op, 0));
}

static GsNode *
gather_nd (GsOnnxOp *op)
{
  return gs_lower_gather_nd (op->graph, op->x, op->in[1], gs_onnx_int (op, "batch_dims", 0));
}

/* For each row of @data, itself, or the number of rows plus that of the last update to name it.
 * Each has @depth of the constant @indices. */
static GsNode *
scatter_sources (GsGraph *graph, const GsShape *data, const GsNode *indices, int depth)
{
  const GsShape rows = GS_SHAPE ((int) gs_shape_span (data, 0, depth));
  float *sources = gs_graph_allocate (graph, &rows, sizeof (float));

  for (int row = 0; sources && row < rows.dims[0]; row++)
    sources[row] = (float) row;
  for (gsize i = 0; sources && i < gs_shape_count (&indices->shape) / depth; i++) {
    gsize row = 0;

    for (int axis = 0; axis < depth; axis++) {
      const double size = data->dims[axis], index = gs_node_get_element (indices, i * depth + axis);

      if (!(index >= -size && index < size)) {
        g_free (sources);
        return gs_graph_fail (graph, GS_ERROR_INVALID, "an index is outside an axis of %g", size);
      }
      row = row * data->dims[axis] + (gsize) (index < 0 ? floor (index) + size : index);
    }
    sources[row] = (float) (rows.dims[0] + i);
  }
  return gs_build_retype (graph, gs_build_constant_take (graph, rows, sources), GS_TYPE_I32);
}

/* Assigning to a slice exports as this. With known indices it is a gather from data and updates. */
static GsNode *
scatter_nd (GsOnnxOp *op)
{
  GsGraph *graph = op->graph;
  const GsShape *data = &op->x->shape, *indices = &op->in[1]->shape;
  const int depth = indices->rank ? indices->dims[indices->rank - 1] : 0;

  GS_ONNX_CHOICE (op, "reduction", "none");
  if (depth < 1 || depth > data->rank)
    return gs_graph_fail (graph, GS_ERROR_INVALID, "the indices do not fit the data");
  if (!gs_import_need_constant (op->import, op->in[1], "indices"))
    return NULL;

  const int n_rows = (int) gs_shape_span (data, 0, depth);
  const int width = (int) gs_shape_span (data, depth, data->rank);
  const int n_updates = (int) gs_shape_count (indices) / depth;
  if (n_rows + n_updates > GS_MAX_EXACT_INTEGER)
    return gs_graph_fail (graph, GS_ERROR_UNSUPPORTED, "it indexes more than 2^24 elements");
  if (n_rows + n_updates > graph->fold_budget)
    return gs_graph_fail (
        graph, GS_ERROR_UNSUPPORTED, "the model computes too many indices while loading");
  graph->fold_budget -= n_rows + n_updates;

  GsNode *parts[] = { gs_build_reshape (graph, op->x, GS_SHAPE (n_rows, width)),
    gs_build_reshape (graph, op->in[2], GS_SHAPE (n_updates, width)) };
  GsNode *both = gs_build_concat (graph, parts, 2, 0);
  return gs_build_reshape (graph,
      gs_build_gather (graph, both, scatter_sources (graph, data, op->in[1], depth), 0), *data);
}

static GsNode *
one_hot (GsOnnxOp *op)
{
  GsGraph *graph = op->graph;
  int depth = gs_onnx_list (op, 1, "depth").v[0];
  GsNode *indices = gs_lower_cast (graph, op->x, GS_TYPE_I64);
  GsNode *wrapped =
      gs_build_select (graph, gs_lower_with_scalar (graph, GS_MATH_OF_BINARY (LESS), indices, 0),
          gs_lower_with_scalar (graph, GS_MATH_OF_BINARY (ADD), indices, depth), indices);

  if (!wrapped)
    return NULL;
  return gs_lower_one_hot (graph, wrapped, depth, gs_onnx_int (op, "axis", -1),
      gs_build_slice (graph, op->in[2], 0, 1, 1, 1), gs_build_slice (graph, op->in[2], 0, 0, 1, 1));
}

static GsNode *
triangle (GsOnnxOp *op)
{
  GsGraph *graph = op->graph;
  const int *dims = op->x->shape.dims + gs_wrap_axis (graph, -2, op->x->shape.rank);
  GsNode *rows = gs_lower_sequence (graph, GS_TYPE_I32, gs_onnx_list (op, 1, "k").v[0], 1, dims[0]);
  GsNode *kept = gs_lower_math (graph,
      gs_onnx_int (op, "upper", 1) ? GS_MATH_OF_BINARY (LESS_EQUAL) : GS_MATH_GREATER_EQUAL,
      gs_lower_along (graph, rows, 0, 2), gs_lower_sequence (graph, GS_TYPE_I32, 0, 1, dims[1]));

  return gs_build_select (
      graph, kept, op->x, gs_build_retype (graph, gs_build_scalar (graph, 0), op->x->type));
}

/* Exporters guard shape-dependent code with it, so the condition is known once sizes are. */
static GsNode *
branch (GsOnnxOp *op)
{
  gboolean taken = gs_scalar_from_node (op->import, op->x, 0, "condition") != 0;
  return gs_onnx_build_branch (op, taken ? "then_branch" : "else_branch");
}

const GsOnnxOperator gs_onnx_shape_operators[] = {
  { "Concat", concat, 1, 0 },
  { "Constant", constant, 0, 0 },
  { "ConstantOfShape", constant_of_shape, 1, 0 },
  { "DepthToSpace", move_blocks, 1, TRUE },
  { "Dropout", dropout, 1, 0 },
  { "Expand", expand, 2, 0 },
  { "Flatten", flatten, 1, 0 },
  { "Gather", gather, 2, FALSE },
  { "GatherElements", gather, 2, TRUE },
  { "GatherND", gather_nd, 2, 0 },
  { "Identity", identity, 1, 0 },
  { "If", branch, 1, 0 },
  { "OneHot", one_hot, 3, 0 },
  { "Pad", pad, 1, 0 },
  { "Range", range, 3, 0 },
  { "Reshape", reshape, 1, 0 },
  { "ScatterND", scatter_nd, 3, 0 },
  { "SequenceAt", sequence_at, 2, 0 },
  { "Shape", shape, 1, 0 },
  { "Size", size, 1, 0 },
  { "Slice", slice, 1, 0 },
  { "SpaceToDepth", move_blocks, 1, FALSE },
  { "Split", split, 1, 0 },
  { "SplitToSequence", split_to_sequence, 1, 0 },
  { "Squeeze", squeeze, 1, 0 },
  { "Tile", tile, 2, 0 },
  { "Transpose", transpose, 1, 0 },
  { "Trilu", triangle, 1, 0 },
  { "Unsqueeze", unsqueeze, 1, 0 },
  { 0 },
};
