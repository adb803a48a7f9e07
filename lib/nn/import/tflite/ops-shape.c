/* TFLite's operators that make, describe and move tensors. Options go by field number. */
#include "nn/import/tflite/tflite.h"

static GsList
option_list (const GsTfliteOp *op, guint field, const char *what)
{
  GsFlatVector values = gs_flat_vector (op->options, field, GS_TYPE_I32);
  return gs_list_from_node (op->import,
      gs_build_constant (op->graph, GS_TYPE_I32, GS_SHAPE ((int) values.length), values.data),
      what);
}

static GsNode *
reshape (GsTfliteOp *op)
{
  gboolean by_input = op->in[1] && op->in[1]->shape.rank == 1;
  return gs_lower_reshape (
      op->graph, op->x, by_input ? gs_tflite_list (op, 1, "shape") : option_list (op, 0, "shape"));
}

static GsNode *
squeeze (GsTfliteOp *op)
{
  GsList axes = option_list (op, 0, "axes");
  guint mask = gs_axes_mask (op->graph, &axes, op->x->shape.rank);

  return gs_lower_squeeze (op->graph, op->x, axes.n ? mask : gs_unit_axes (&op->x->shape));
}

static GsNode *
expand_dims (GsTfliteOp *op)
{
  return gs_lower_unsqueeze (op->graph, op->x, 1u << gs_tflite_axis (op, 1, op->x->shape.rank + 1));
}

static GsNode *
transpose (GsTfliteOp *op)
{
  GsList axes = gs_tflite_list (op, 1, "permutation");

  gs_list_complete (op->graph, &axes, op->x->shape.rank, 0, "permutation");
  for (int i = 0; i < axes.n; i++)
    axes.v[i] = gs_wrap_axis (op->graph, axes.v[i], axes.n);
  return gs_build_transpose (op->graph, op->x, axes.v);
}

static GsNode *
shape (GsTfliteOp *op)
{
  return gs_lower_shape (op->graph, op->x, GS_TYPE_I32);
}

static GsNode *
rank (GsTfliteOp *op)
{
  return gs_build_constant (op->graph, GS_TYPE_I32, (GsShape){ 0 }, &op->x->shape.rank);
}

static GsShape
shape_from_input (const GsTfliteOp *op, guint input)
{
  GsList sizes = gs_tflite_list (op, input, "shape");
  return gs_list_to_shape (op->graph, &sizes);
}

/* The variant is the input that holds the shape. */
static GsNode *
broadcast (GsTfliteOp *op)
{
  return gs_build_expand (op->graph, op->in[1 - op->variant], shape_from_input (op, op->variant));
}

/* Of two sizes that broadcast, the result is the greater. */
static GsNode *
broadcast_shapes (GsTfliteOp *op)
{
  int length = MAX (op->x->shape.dims[0], op->in[1]->shape.dims[0]);
  GsNode *shapes[2];

  for (int i = 0; i < 2; i++)
    shapes[i] = gs_build_pad (op->graph, op->in[i],
        (int[GS_MAX_RANK]){ length - op->in[i]->shape.dims[0] }, (int[GS_MAX_RANK]){ 0 }, 1);
  return gs_build_binary (op->graph, GS_BINARY_MAX, shapes[0], shapes[1]);
}

static GsNode *
zeros_like (GsTfliteOp *op)
{
  return gs_build_expand (
      op->graph, gs_build_constant (op->graph, op->x->type, (GsShape){ 0 }, NULL), op->x->shape);
}

static GsNode *
range (GsTfliteOp *op)
{
  return gs_lower_range (op->import, op->in);
}

static GsNode *
concat (GsTfliteOp *op)
{
  return gs_lower_concat (op->import, op->in, op->n_in,
      gs_wrap_axis (op->graph, gs_tflite_int (op, 0, 0), op->x->shape.rank));
}

static GsNode *
pack (GsTfliteOp *op)
{
  int axis = gs_wrap_axis (op->graph, gs_tflite_int (op, 1, 0), op->x->shape.rank + 1);

  for (guint i = 0; i < op->n_in; i++)
    op->in[i] = gs_lower_unsqueeze (op->graph, op->in[i], 1u << axis);
  return gs_build_concat (op->graph, op->in, op->n_in, axis);
}

static GsNode *
unpack (GsTfliteOp *op)
{
  int axis = gs_wrap_axis (op->graph, gs_tflite_int (op, 1, 0), op->x->shape.rank);

  gs_lower_split (op->import, op->x, axis, NULL, op->out, op->n_out);
  for (guint i = 0; i < op->n_out; i++)
    op->out[i] = gs_lower_squeeze (op->graph, op->out[i], 1u << axis);
  return op->out[0];
}

/* SPLIT takes (axis, x), and SPLIT_V (x, sizes, axis). */
static GsNode *
split (GsTfliteOp *op)
{
  GsNode *x = op->in[op->variant ? 0 : 1];

  gs_lower_split (op->import, x, gs_tflite_axis (op, op->variant ? 2 : 0, x->shape.rank),
      op->variant ? op->in[1] : NULL, op->out, op->n_out);
  return op->out[0];
}

static GsNode *
slice (GsTfliteOp *op)
{
  GsList starts = gs_tflite_list (op, 1, "start"), sizes = gs_tflite_list (op, 2, "size");
  GsNode *x = op->x;

  for (int axis = 0; axis < MIN (starts.n, op->x->shape.rank); axis++)
    x = gs_build_slice (op->graph, x, axis, starts.v[axis],
        sizes.v[axis] == -1 ? op->x->shape.dims[axis] - starts.v[axis] : sizes.v[axis], 1);
  return x;
}

static GsNode *
strided_slice (GsTfliteOp *op)
{
  enum { OPEN_START, OPEN_END, ELLIPSIS, NEW_AXIS, SHRINK, N_MASKS };
  GsList starts = gs_tflite_list (op, 1, "start"), ends = gs_tflite_list (op, 2, "end");
  GsList steps = gs_tflite_list (op, 3, "strides");
  guint masks[N_MASKS], all = (1u << starts.n) - 1, shrunk = 0;
  GsNode *x = op->x;

  for (guint m = 0; m < N_MASKS; m++)
    masks[m] = (guint) (gint64) gs_flat_scalar (op->options, m, GS_TYPE_I32, 0) & all;
  for (int i = 0, axis = 0; x && i < starts.n; i++, axis++) {
    int far = steps.v[i] < 0 ? -GS_LIST_LIMIT : GS_LIST_LIMIT;
    int end = ends.v[i] + (gs_tflite_byte (op, 5) ? starts.v[i] : 0);

    if (masks[ELLIPSIS] >> i & 1) {
      int n_later = __builtin_popcount ((all & ~masks[NEW_AXIS]) >> (i + 1));
      axis = MAX (x->shape.rank - n_later, axis) - 1;
    } else if (masks[NEW_AXIS] >> i & 1) {
      x = gs_lower_unsqueeze (
          op->graph, x, 1u << gs_wrap_axis (op->graph, axis, x->shape.rank + 1));
    } else if (axis >= x->shape.rank) {
      return gs_graph_fail (op->graph, GS_ERROR_INVALID, "it slices more axes than there are");
    } else if (masks[SHRINK] >> i & 1) {
      int index = masks[OPEN_START] >> i & 1 ? 0 : starts.v[i];
      x = gs_build_slice (
          op->graph, x, axis, index < 0 ? index + x->shape.dims[axis] : index, 1, 1);
      shrunk |= 1u << axis;
    } else {
      x = gs_lower_slice (op->graph, x, axis, masks[OPEN_START] >> i & 1 ? -far : starts.v[i],
          masks[OPEN_END] >> i & 1 ? far : end, steps.v[i]);
    }
  }
  return gs_lower_squeeze (op->graph, x, shrunk);
}

static GsNode *
reverse (GsTfliteOp *op)
{
  GsList axes = gs_tflite_list (op, 1, "axes");
  GsNode *x = op->x;

  for (int i = 0; i < axes.n; i++)
    x = gs_lower_slice (op->graph, x, gs_wrap_axis (op->graph, axes.v[i], op->x->shape.rank), -1,
        -GS_LIST_LIMIT, -1);
  return x;
}

static GsNode *
tile (GsTfliteOp *op)
{
  return gs_lower_tile (op->graph, op->x, gs_tflite_list (op, 1, "repeats"));
}

/* Pads @n axes from @first by the pairs in input @input, times @sign. */
static GsNode *
pad_by_pairs (const GsTfliteOp *op, GsNode *x, guint input, int first, int n, int sign,
    GsPadMode mode, double value)
{
  GsList pairs = gs_tflite_list (op, input, "padding");
  int before[GS_MAX_RANK] = { 0 }, after[GS_MAX_RANK] = { 0 };

  if (!gs_list_complete (op->graph, &pairs, 2 * n, 0, "padding") || !x)
    return NULL;
  for (gssize i = 0; i < n; i++) {
    before[first + i] = sign * pairs.v[2 * i];
    after[first + i] = sign * pairs.v[2 * i + 1];
  }
  return gs_lower_pad (op->graph, x, before, after, mode, (float) value);
}

static GsNode *
pad (GsTfliteOp *op)
{
  GsPadMode mirror = gs_tflite_byte (op, 0) ? GS_PAD_SYMMETRIC : GS_PAD_REFLECT;

  return pad_by_pairs (op, op->x, 1, 0, op->x->shape.rank, 1,
      op->variant ? mirror : GS_PAD_CONSTANT,
      gs_scalar_from_node (op->import, op->in[2], 0, "value"));
}

static GsNode *
move_blocks (GsTfliteOp *op)
{
  return (op->variant ? gs_lower_depth_to_space : gs_lower_space_to_depth) (
      op->graph, op->x, gs_tflite_int (op, 0, 0), FALSE);
}

static gboolean
read_block (const GsTfliteOp *op, int *height, int *width)
{
  GsList block = gs_tflite_list (op, 1, "block shape");

  *height = block.v[0];
  *width = block.v[1];
  if (op->x->shape.rank != 4 || block.n != 2 || MIN (*height, *width) < 1 ||
      MAX (*height, *width) > 4096)
    gs_graph_fail (op->graph, GS_ERROR_UNSUPPORTED, "it needs a picture and a block of two sizes");
  return !op->graph->error;
}

/* Older converters wrap each dilated convolution in these two. */
static GsNode *
space_to_batch (GsTfliteOp *op)
{
  int h, w;
  GsNode *x =
      read_block (op, &h, &w) ? pad_by_pairs (op, op->x, 2, 1, 2, 1, GS_PAD_CONSTANT, 0) : NULL;

  if (!x)
    return NULL;

  const int *d = x->shape.dims;
  x = gs_build_reshape (op->graph, x, GS_SHAPE (d[0], d[1] / h, h, d[2] / w, w, d[3]));
  x = gs_build_transpose (op->graph, x, (int[]){ 2, 4, 0, 1, 3, 5 });
  return x ? gs_build_reshape (op->graph, x, GS_SHAPE (h * w * d[0], d[1] / h, d[2] / w, d[3]))
           : NULL;
}

static GsNode *
batch_to_space (GsTfliteOp *op)
{
  const int *d = op->x->shape.dims;
  int h, w;

  if (!read_block (op, &h, &w))
    return NULL;

  GsNode *x =
      gs_build_reshape (op->graph, op->x, GS_SHAPE (h, w, d[0] / (h * w), d[1], d[2], d[3]));
  if ((x = gs_build_transpose (op->graph, x, (int[]){ 2, 3, 0, 4, 1, 5 })))
    x = gs_build_reshape (op->graph, x, GS_SHAPE (d[0] / (h * w), d[1] * h, d[2] * w, d[3]));
  return pad_by_pairs (op, x, 2, 1, 2, -1, GS_PAD_CONSTANT, 0);
}

static GsNode *
gather (GsTfliteOp *op)
{
  if (gs_tflite_int (op, 1, 0) != 0)
    return gs_graph_fail (op->graph, GS_ERROR_UNSUPPORTED, "batch axes are unsupported");
  return gs_lower_gather (op->graph, op->x, op->in[1],
      gs_wrap_axis (op->graph, gs_tflite_int (op, 0, 0), op->x->shape.rank));
}

static GsNode *
gather_nd (GsTfliteOp *op)
{
  return gs_lower_gather_nd (op->graph, op->x, op->in[1], 0);
}

static GsNode *
one_hot (GsTfliteOp *op)
{
  return gs_lower_one_hot (op->graph, op->x, gs_tflite_list (op, 1, "depth").v[0],
      gs_tflite_int (op, 0, 0), op->in[2], op->in[3]);
}

const GsTfliteOperator gs_tflite_shape_operators[] = {
  { 37, "BATCH_TO_SPACE_ND", batch_to_space, 3, 0, 0 },
  { 145, "BROADCAST_ARGS", broadcast_shapes, 2, 0, 0 },
  { 130, "BROADCAST_TO", broadcast, 2, 1, 0 },
  { 2, "CONCATENATION", concat, 1, 0, GS_TFLITE_FUSED (1) },
  { 5, "DEPTH_TO_SPACE", move_blocks, 1, TRUE, 0 },
  { 70, "EXPAND_DIMS", expand_dims, 2, 0, 0 },
  { 94, "FILL", broadcast, 2, 0, 0 },
  { 36, "GATHER", gather, 2, 0, 0 },
  { 107, "GATHER_ND", gather_nd, 2, 0, 0 },
  { 100, "MIRROR_PAD", pad, 2, TRUE, 0 },
  { 85, "ONE_HOT", one_hot, 4, 0, 0 },
  { 83, "PACK", pack, 1, 0, 0 },
  { 34, "PAD", pad, 2, FALSE, 0 },
  { 60, "PADV2", pad, 2, FALSE, 0 },
  { 96, "RANGE", range, 3, 0, 0 },
  { 110, "RANK", rank, 1, 0, 0 },
  { 22, "RESHAPE", reshape, 1, 0, 0 },
  { 105, "REVERSE_V2", reverse, 2, 0, 0 },
  { 77, "SHAPE", shape, 1, 0, 0 },
  { 65, "SLICE", slice, 3, 0, 0 },
  { 38, "SPACE_TO_BATCH_ND", space_to_batch, 3, 0, 0 },
  { 26, "SPACE_TO_DEPTH", move_blocks, 1, FALSE, 0 },
  { 49, "SPLIT", split, 2, FALSE, 0 },
  { 102, "SPLIT_V", split, 3, TRUE, 0 },
  { 43, "SQUEEZE", squeeze, 1, 0, 0 },
  { 45, "STRIDED_SLICE", strided_slice, 4, 0, 0 },
  { 69, "TILE", tile, 2, 0, 0 },
  { 39, "TRANSPOSE", transpose, 2, 0, 0 },
  { 88, "UNPACK", unpack, 1, 0, 0 },
  { 93, "ZEROS_LIKE", zeros_like, 1, 0, 0 },
  { 0 },
};
