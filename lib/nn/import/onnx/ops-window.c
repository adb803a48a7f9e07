/* ONNX's convolutions and pools. They are NCHW, or NCW, which is taken as one row. */
#include "nn/import/onnx/onnx.h"

#include <string.h>

typedef enum { PAD_EXPLICIT, PAD_VALID, PAD_SAME_UPPER, PAD_SAME_LOWER } AutoPad;

typedef struct {
  int n_axes; /* spatial: 1 or 2 */
  AutoPad auto_pad;
  GsWindow window;
  GsNode *x; /* NHWC */
} Spatial;

static GsNode *
to_picture (GsGraph *graph, GsNode *x)
{
  return gs_lower_to_nhwc (
      graph, x && x->shape.rank == 3 ? gs_lower_unsqueeze (graph, x, 1 << 2) : x);
}

static GsNode *
from_picture (const GsOnnxOp *op, GsNode *x)
{
  return gs_lower_squeeze (
      op->graph, gs_lower_to_nchw (op->graph, x), op->x->shape.rank == 3 ? 1 << 2 : 0);
}

/* Reads an attribute with a value for each spatial axis. */
static void
read_pair (const GsOnnxOp *op, const char *name, int fill, int pair[2])
{
  GsList list = gs_onnx_list (op, -1, name);
  int n_axes = op->x->shape.rank - 2;

  gs_list_complete (op->graph, &list, n_axes, fill, name);
  pair[0] = n_axes == 2 ? list.v[0] : fill;
  pair[1] = list.v[n_axes - 1];
}

/* The kernel's size comes from @weights, which are NHWC, if there are any. */
static gboolean
read_spatial (const GsOnnxOp *op, const GsNode *weights, Spatial *s)
{
  GsList pads = gs_onnx_list (op, -1, "pads");

  *s = (Spatial){ .n_axes = op->x->shape.rank - 2 };
  if (s->n_axes != 1 && s->n_axes != 2) {
    gs_graph_fail (op->graph, GS_ERROR_UNSUPPORTED,
        "only one or two spatial axes are supported, and the input is %s",
        gs_shape_text (&op->x->shape).text);
    return FALSE;
  }
  s->auto_pad = GS_ONNX_CHOICE (op, "auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER");
  s->x = to_picture (op->graph, op->x);
  read_pair (op, "kernel_shape", 1, s->window.kernel);
  read_pair (op, "strides", 1, s->window.stride);
  read_pair (op, "dilations", 1, s->window.dilation);
  gs_list_complete (op->graph, &pads, 2 * s->n_axes, 0, "pads");
  for (int i = 0; i < 2; i++) {
    int listed = i - (2 - s->n_axes);

    if (weights)
      s->window.kernel[i] = weights->shape.dims[1 + i];
    if (listed >= 0 && s->auto_pad == PAD_EXPLICIT) {
      s->window.pad_begin[i] = pads.v[listed];
      s->window.pad_end[i] = pads.v[s->n_axes + listed];
    }
  }
  return gs_window_check (op->graph, &s->window) && s->x;
}

static void
pad_automatically (Spatial *s)
{
  for (int i = 0; i < 2 && s->auto_pad >= PAD_SAME_UPPER; i++)
    gs_window_pad_same (&s->window, i, s->x->shape.dims[1 + i], s->auto_pad == PAD_SAME_LOWER);
}

/* For weights that the model computes: each window becomes a row of a matrix product. */
static GsNode *
conv_by_product (GsGraph *graph, const Spatial *s, GsNode *weights, int groups)
{
  const GsWindow *w = &s->window;
  const int *in = s->x->shape.dims, *dims = weights->shape.dims;
  int size[2], n_taps = dims[1] * dims[2];
  GsNode *padded = gs_build_pad (graph, s->x, (int[]){ 0, w->pad_begin[0], w->pad_begin[1], 0 },
      (int[]){ 0, w->pad_end[0], w->pad_end[1], 0 }, 0);

  if (!padded || groups < 1 || n_taps > 1024)
    return gs_graph_fail (graph, GS_ERROR_INVALID, "its groups or kernel size are out of range");
  for (int i = 0; i < 2; i++)
    size[i] =
        (padded->shape.dims[1 + i] - (w->kernel[i] - 1) * w->dilation[i] - 1) / w->stride[i] + 1;

  g_autofree GsNode **taps = g_new0 (GsNode *, n_taps);
  for (int t = 0; t < n_taps; t++) {
    GsNode *rows =
        gs_build_slice (graph, padded, 1, t / dims[2] * w->dilation[0], size[0], w->stride[0]);
    GsNode *tap =
        gs_build_slice (graph, rows, 2, t % dims[2] * w->dilation[1], size[1], w->stride[1]);

    if (!tap)
      return NULL;
    taps[t] = gs_build_reshape (graph, tap, GS_SHAPE (in[0] * size[0] * size[1], groups, dims[3]));
  }

  GsNode *windows =
      gs_build_transpose (graph, gs_build_concat (graph, taps, n_taps, 2), (int[]){ 1, 0, 2 });
  weights =
      gs_build_reshape (graph, weights, GS_SHAPE (groups, dims[0] / groups, n_taps * dims[3]));
  GsNode *y =
      gs_build_matmul (graph, windows, gs_build_transpose (graph, weights, (int[]){ 0, 2, 1 }));
  return gs_build_reshape (graph, gs_build_transpose (graph, y, (int[]){ 1, 0, 2 }),
      GS_SHAPE (in[0], size[0], size[1], dims[0]));
}

static GsNode *
conv (GsOnnxOp *op)
{
  GsNode *weights = op->x->shape.rank > 4 ? NULL : to_picture (op->graph, op->in[1]);
  GsNode *bias = op->in[2], *y;
  int groups = gs_onnx_int (op, "group", 1);
  Spatial s;

  if (!read_spatial (op, weights, &s) || !weights)
    return NULL;
  pad_automatically (&s);
  if (weights->op != GS_OP_CONSTANT)
    y = conv_by_product (op->graph, &s, weights, groups);
  else
    y = gs_build_conv (op->graph, GS_OP_CONV, s.x, weights,
        bias && bias->op == GS_OP_CONSTANT ? g_steal_pointer (&bias) : NULL, s.window, groups);
  return from_picture (op, bias ? gs_build_binary (op->graph, GS_BINARY_ADD, y, bias) : y);
}

/* ---- Deformable convolution. The offsets' groups are taken as a batch. ---- */

/* @map, which is [N, groups * taps * @fields, H, W], as [N * groups, H, W, taps, @fields]. */
static GsNode *
split_taps (GsGraph *graph, GsNode *map, int batch, const GsWindow *w, int fields)
{
  const int *dims = map->shape.dims;

  map = gs_build_reshape (
      graph, map, GS_SHAPE (batch, w->kernel[0] * w->kernel[1], fields, dims[2], dims[3]));
  return gs_build_transpose (graph, map, (int[]){ 0, 3, 4, 1, 2 });
}

/* Where each tap lies along axis @i, as [N * groups, H * W, taps, 1]. */
static GsNode *
deform_axis (GsGraph *graph, GsNode *offsets, const GsWindow *w, int i)
{
  const int *dims = offsets->shape.dims;
  GsNode *windows =
      gs_lower_sequence (graph, GS_TYPE_F32, -w->pad_begin[i], w->stride[i], dims[1 + i]);
  GsNode *taps = gs_lower_sequence (graph, GS_TYPE_F32, 0, w->dilation[i], w->kernel[i]);
  GsNode *plain = gs_build_binary (graph, GS_BINARY_ADD, gs_lower_along (graph, windows, 1 + i, 5),
      gs_lower_along (graph, taps, 3 + i, 5));
  GsNode *position = gs_build_binary (graph, GS_BINARY_ADD, plain,
      gs_build_reshape (graph, gs_build_slice (graph, offsets, 4, i, 1, 1),
          GS_SHAPE (dims[0], dims[1], dims[2], w->kernel[0], w->kernel[1])));

  if (position)
    plain->precise = position->precise = TRUE;
  return gs_build_reshape (graph, position, GS_SHAPE (dims[0], dims[1] * dims[2], dims[3], 1));
}

/* What every tap of every window reads, as [N, H * W, taps, offset groups, channels]. */
static GsNode *
sample_taps (const GsOnnxOp *op, const Spatial *s, int groups)
{
  GsGraph *graph = op->graph;
  const int *in = s->x->shape.dims, batch = in[0] * groups, channels = in[3] / groups;
  GsNode *offsets = split_taps (graph, op->in[2], batch, &s->window, 2);

  if (!offsets)
    return NULL;

  const int windows = (int) gs_shape_span (&offsets->shape, 1, 3), taps = offsets->shape.dims[3];
  GsNode *rows = deform_axis (graph, offsets, &s->window, 0);
  GsNode *columns = deform_axis (graph, offsets, &s->window, 1);
  GsNode *x = gs_build_reshape (graph, op->x, GS_SHAPE (batch, channels, in[1], in[2]));

  x = gs_lower_sample (graph, gs_lower_to_nhwc (graph, x), rows, columns, FALSE);
  if (op->in[4])
    x = gs_build_binary (graph, GS_BINARY_MUL, x,
        gs_build_reshape (graph, split_taps (graph, op->in[4], batch, &s->window, 1),
            GS_SHAPE (batch, windows, taps, 1)));
  x = gs_build_reshape (graph, x, GS_SHAPE (in[0], groups, windows, taps, channels));
  return gs_build_transpose (graph, x, (int[]){ 0, 2, 3, 1, 4 });
}

static GsNode *
deform_conv (GsOnnxOp *op)
{
  GsGraph *graph = op->graph;
  const int groups = gs_onnx_int (op, "group", 1), sets = gs_onnx_int (op, "offset_group", 1);
  const int *in = op->x->shape.dims, *out = op->in[2]->shape.dims;
  GsNode *weights = gs_lower_to_nhwc (graph, op->in[1]);
  Spatial s;

  if (!read_spatial (op, weights, &s) || !weights ||
      !gs_import_need_constant (op->import, weights, "weights"))
    return NULL;
  if (groups < 1 || sets < 1 || in[1] == 0 || in[1] % groups || in[1] % sets)
    return gs_graph_fail (graph, GS_ERROR_INVALID, "the groups do not divide the channels");

  const int *dims = weights->shape.dims, depth = (int) gs_shape_span (&weights->shape, 1, 4);
  GsNode *x = gs_build_reshape (graph, sample_taps (op, &s, sets),
      GS_SHAPE (in[0], out[2], out[3], dims[1] * dims[2], groups, dims[3]));

  if (!(x = gs_build_transpose (graph, x, (int[]){ 0, 1, 2, 4, 3, 5 })))
    return NULL;
  x = gs_build_conv (graph, GS_OP_CONV,
      gs_build_reshape (graph, x, GS_SHAPE (in[0], out[2], out[3], groups * depth)),
      gs_build_reshape (graph, weights, GS_SHAPE (dims[0], 1, 1, depth)), NULL,
      gs_window_square (1, 1, 1, 0), groups);
  return from_picture (op, op->in[3] ? gs_build_binary (graph, GS_BINARY_ADD, x, op->in[3]) : x);
}

/* ---- Transposed convolutions ---- */

/* Col2Im adds each block to the picture, as a transposed convolution with weights of 0 and 1 does.
 */
static GsNode *
fold_blocks (GsOnnxOp *op)
{
  GsGraph *graph = op->graph;
  const GsList size = gs_onnx_list (op, 1, "image_shape"),
               block = gs_onnx_list (op, 2, "block_shape");
  const int *in = op->x->shape.dims;
  GsOnnxOp picture = *op;
  Spatial s;
  int grid[2];

  if (size.n != 2 || block.n != 2)
    return gs_graph_fail (graph, GS_ERROR_UNSUPPORTED, "only two spatial axes are supported");
  picture.x = gs_build_reshape (graph, op->x, GS_SHAPE (in[0], in[1], 1, in[2]));
  if (!picture.x || !read_spatial (&picture, NULL, &s))
    return NULL;

  GsWindow *w = &s.window;
  memcpy (w->kernel, block.v, sizeof w->kernel);
  if (!gs_window_check (graph, w) || (gint64) w->kernel[0] * w->kernel[1] > in[1])
    return gs_graph_fail (graph, GS_ERROR_INVALID, "its input holds no whole block");
  for (int i = 0; i < 2; i++) {
    const gint64 slack = (gint64) size.v[i] + w->pad_begin[i] + w->pad_end[i] -
        (gint64) (w->kernel[i] - 1) * w->dilation[i] - 1;

    grid[i] = (int) CLAMP (slack / w->stride[i] + 1, -1, GS_LIST_LIMIT);
    w->pad_end[i] -= (int) (slack % w->stride[i]);
  }

  const int taps = w->kernel[0] * w->kernel[1], channels = in[1] / taps;
  GsNode *places = gs_lower_sequence (graph, GS_TYPE_I32, 0, 1, taps);
  GsNode *ones = gs_build_binary (graph, GS_BINARY_EQUAL, places,
      gs_build_reshape (graph, places, GS_SHAPE (w->kernel[0], w->kernel[1], 1)));
  GsNode *weights = gs_build_expand (
      graph, gs_build_retype (graph, ones, GS_TYPE_F32), GS_SHAPE (channels, 1, 1, 1));
  GsNode *x = gs_build_reshape (graph, s.x, GS_SHAPE (in[0], grid[0], grid[1], in[1]));

  return gs_lower_to_nchw (graph, gs_lower_deconv (graph, x, weights, NULL, *w, channels));
}

/* From [I, KH, KW, O/groups] to [O, KH, KW, I/groups]. */
static GsNode *
swap_weight_channels (GsGraph *graph, GsNode *weights, int groups)
{
  const int *dims = weights->shape.dims;

  if (groups < 1 || dims[0] % groups || dims[0] == 0)
    return gs_graph_fail (graph, GS_ERROR_INVALID, "the groups do not divide the channels");

  GsShape split = GS_SHAPE (groups, dims[0] / groups, dims[1], dims[2], dims[3]);
  weights = gs_build_transpose (
      graph, gs_build_reshape (graph, weights, split), (int[]){ 0, 4, 2, 3, 1 });
  return gs_build_reshape (
      graph, weights, GS_SHAPE (groups * dims[3], dims[1], dims[2], dims[0] / groups));
}

static void
pad_transposed (const GsOnnxOp *op, Spatial *s)
{
  GsList wanted = gs_onnx_list (op, -1, "output_shape");
  GsWindow *w = &s->window;
  int extra[2];

  read_pair (op, "output_padding", 0, extra);
  for (int i = 0; i < 2; i++) {
    gint64 in = s->x->shape.dims[1 + i];
    gint64 full = (in - 1) * w->stride[i] + (w->kernel[i] - 1) * w->dilation[i] + 1 + extra[i];
    gboolean given = wanted.n >= 2 - i && s->n_axes >= 2 - i;

    if (given || s->auto_pad >= PAD_SAME_UPPER) {
      gint64 total = full - (given ? wanted.v[wanted.n - 2 + i] : in * w->stride[i]);

      total = CLAMP (total, -GS_LIST_LIMIT, GS_LIST_LIMIT);
      w->pad_begin[i] = (int) (MAX (total, 0) + (s->auto_pad != PAD_SAME_UPPER)) / 2;
      w->pad_end[i] = (int) total - w->pad_begin[i];
    }
    w->pad_end[i] -= extra[i];
  }
}

static GsNode *
conv_transpose (GsOnnxOp *op)
{
  GsNode *weights = op->x->shape.rank > 4 ? NULL : to_picture (op->graph, op->in[1]);
  int groups = gs_onnx_int (op, "group", 1);
  Spatial s;

  if (!read_spatial (op, weights, &s) || !weights)
    return NULL;
  pad_transposed (op, &s);
  weights = swap_weight_channels (op->graph, weights, groups);
  if (!gs_window_check (op->graph, &s.window) ||
      !gs_import_need_constant (op->import, weights, "weights") ||
      (op->in[2] && !gs_import_need_constant (op->import, op->in[2], "bias")))
    return NULL;
  return from_picture (op, gs_lower_deconv (op->graph, s.x, weights, op->in[2], s.window, groups));
}

/* ---- Pools ---- */

/* The padding that ceil_mode adds on axis @i. No window may start in the padding at the end. */
static int
overhang (const GsOnnxOp *op, const Spatial *s, int i)
{
  const GsWindow *w = &s->window;
  int size = s->x->shape.dims[1 + i] + w->pad_begin[i];
  int slack = size + w->pad_end[i] - (w->kernel[i] - 1) * w->dilation[i] - 1;
  int extra = (w->stride[i] - slack % w->stride[i]) % w->stride[i];

  return gs_onnx_int (op, "ceil_mode", 0) && slack + extra < size ? extra : 0;
}

/* With @count_padding the padding becomes real zeros. */
static gboolean
read_pool (const GsOnnxOp *op, gboolean count_padding, Spatial *s)
{
  GsWindow *w = &s->window;
  int before[4] = { 0 }, after[4] = { 0 };

  if (!read_spatial (op, NULL, s))
    return FALSE;
  pad_automatically (s);
  for (int i = 0; i < 2; i++) {
    int extra = overhang (op, s, i);

    before[1 + i] = count_padding ? w->pad_begin[i] : 0;
    after[1 + i] = count_padding ? w->pad_end[i] : 0;
    w->pad_begin[i] -= before[1 + i];
    w->pad_end[i] += extra - after[1 + i];
  }
  s->x = gs_build_pad (op->graph, s->x, before, after, 0);
  return s->x != NULL;
}

static GsNode *
average_pool (GsOnnxOp *op)
{
  Spatial s;

  if (!read_pool (op, gs_onnx_int (op, "count_include_pad", 0), &s))
    return NULL;
  return from_picture (op, gs_build_pool (op->graph, GS_POOL_AVERAGE, s.x, s.window));
}

static GsNode *
times (GsGraph *graph, GsNode *x, double factor)
{
  return gs_lower_with_scalar (graph, GS_MATH_OF_BINARY (MUL), x, factor);
}

static GsNode *
remainder_of (GsGraph *graph, GsNode *x, double divisor)
{
  return gs_lower_with_scalar (graph, GS_MATH_OF_BINARY (FMOD), x, divisor);
}

static GsNode *
quotient_of (GsGraph *graph, GsNode *x, double divisor)
{
  return gs_lower_with_scalar (graph, GS_MATH_OF_BINARY (DIV), x, divisor);
}

static gboolean
check_indexable (GsGraph *graph, const GsNode *x)
{
  if (x && gs_shape_count (&x->shape) > 1 << 24)
    gs_graph_fail (graph, GS_ERROR_UNSUPPORTED, "it indexes more than 2^24 elements");
  return x && !graph->error;
}

/* Turns positions within windows into indices into the whole NCHW input. */
static GsNode *
max_pool_indices (const GsOnnxOp *op, const Spatial *s)
{
  GsGraph *graph = op->graph;
  const GsWindow *w = &s->window;
  const int *in = s->x->shape.dims;
  gboolean by_columns = gs_onnx_int (op, "storage_order", 0);
  double plane = (double) in[1] * in[2];
  double strides[4] = { plane * in[3], by_columns ? 1 : in[2], by_columns ? in[1] : 1, plane };
  GsNode *position =
      gs_build_retype (graph, gs_build_pool (graph, GS_POOL_ARGMAX, s->x, *w), GS_TYPE_I64);

  if (!check_indexable (graph, s->x) || !position)
    return NULL;

  GsNode *index = gs_build_binary (graph, GS_BINARY_ADD,
      times (graph, quotient_of (graph, position, w->kernel[1]), strides[1] * w->dilation[0]),
      times (graph, remainder_of (graph, position, w->kernel[1]), strides[2] * w->dilation[1]));
  for (int axis = 0; axis < 4; axis++) {
    gboolean spatial = axis == 1 || axis == 2;
    GsNode *origins = gs_lower_sequence (graph, GS_TYPE_I64,
        spatial ? -w->pad_begin[axis - 1] * strides[axis] : 0,
        (spatial ? w->stride[axis - 1] : 1) * strides[axis], position->shape.dims[axis]);
    index = gs_build_binary (graph, GS_BINARY_ADD, index, gs_lower_along (graph, origins, axis, 4));
  }
  return index;
}

static GsNode *
max_pool (GsOnnxOp *op)
{
  Spatial s;

  if (!read_pool (op, FALSE, &s))
    return NULL;
  if (gs_onnx_wants_output (op, 1))
    op->out[1] = from_picture (op, max_pool_indices (op, &s));
  return from_picture (op, gs_build_pool (op->graph, GS_POOL_MAX, s.x, s.window));
}

/* Each index is taken to lie in its own window, as those from MaxPool do. They count in the
 * output's shape, which is larger than the windows where the pool left a remainder. */
static GsNode *
max_unpool (GsOnnxOp *op)
{
  GsGraph *graph = op->graph;
  GsList wanted = gs_onnx_list (op, 2, "output_shape");
  int size[2], after[4] = { 0 };
  Spatial s;

  if (!read_spatial (op, NULL, &s))
    return NULL;

  const int *kernel = s.window.kernel;
  for (int i = 0; i < 2; i++) {
    gint64 covered = MIN ((gint64) s.x->shape.dims[1 + i] * kernel[i], GS_LIST_LIMIT);

    if (kernel[i] != s.window.stride[i] || s.window.pad_begin[i] || s.window.pad_end[i])
      return gs_graph_fail (
          graph, GS_ERROR_UNSUPPORTED, "padded or overlapping windows are unsupported");
    size[i] = wanted.n >= 4 - i ? wanted.v[wanted.n - 2 + i] : (int) covered;
    after[1 + i] = size[i] - (int) covered;
  }

  GsNode *index = gs_build_retype (graph, to_picture (graph, op->in[1]), GS_TYPE_I64);
  GsNode *row = remainder_of (graph, quotient_of (graph, index, size[1]), size[0]);
  GsNode *position = gs_build_binary (graph, GS_BINARY_ADD,
      times (graph, remainder_of (graph, row, kernel[0]), kernel[1]),
      remainder_of (graph, remainder_of (graph, index, size[1]), kernel[1]));
  GsNode *y = gs_build_pad (
      graph, gs_build_unpool (graph, s.x, position, kernel[0], kernel[1]), (int[4]){ 0 }, after, 0);
  return check_indexable (graph, y) ? from_picture (op, y) : NULL;
}

static GsNode *
power (GsGraph *graph, GsNode *x, double exponent)
{
  return gs_lower_with_scalar (graph, GS_MATH_OF_BINARY (POW), x, exponent);
}

static GsNode *
lp_pool (GsOnnxOp *op)
{
  GsGraph *graph = op->graph;
  double p = gs_onnx_int (op, "p", 2);
  Spatial s;

  if (!read_pool (op, TRUE, &s))
    return NULL;

  /* Zeros under the overhang too, so that every mean is over the whole window. */
  GsWindow *w = &s.window;
  GsNode *x =
      gs_build_pad (graph, s.x, (int[4]){ 0 }, (int[]){ 0, w->pad_end[0], w->pad_end[1], 0 }, 0);
  w->pad_end[0] = w->pad_end[1] = 0;
  x = power (graph, gs_build_unary (graph, GS_UNARY_ABS, x, 0, 0), p);
  x = times (
      graph, gs_build_pool (graph, GS_POOL_AVERAGE, x, *w), (double) w->kernel[0] * w->kernel[1]);
  return from_picture (op, power (graph, x, 1 / p));
}

static GsNode *
global_pool (GsOnnxOp *op)
{
  return gs_build_reduce (op->graph, op->variant, op->x, 2, op->x->shape.rank - 2);
}

static GsNode *
global_lp_pool (GsOnnxOp *op)
{
  double p = gs_onnx_int (op, "p", 2);

  op->x = power (op->graph, gs_build_unary (op->graph, GS_UNARY_ABS, op->x, 0, 0), p);
  return op->x ? power (op->graph, global_pool (op), 1 / p) : NULL;
}

const GsOnnxOperator gs_onnx_window_operators[] = {
  { "Col2Im", fold_blocks, 3, 0 },
  { "Conv", conv, 2, 0 },
  { "AveragePool", average_pool, 1, 0 },
  { "ConvTranspose", conv_transpose, 2, 0 },
  { "DeformConv", deform_conv, 3, 0 },
  { "GlobalAveragePool", global_pool, 1, GS_REDUCE_MEAN },
  { "GlobalLpPool", global_lp_pool, 1, GS_REDUCE_SUM },
  { "GlobalMaxPool", global_pool, 1, GS_REDUCE_MAX },
  { "LpPool", lp_pool, 1, 0 },
  { "MaxPool", max_pool, 1, 0 },
  { "MaxUnpool", max_unpool, 2, 0 },
  { 0 },
};
