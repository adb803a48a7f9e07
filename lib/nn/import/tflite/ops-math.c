/* TFLite's layers and arithmetic, and MediaPipe's custom operators. Options go by field number. */
#include "nn/import/tflite/tflite.h"

#include <math.h>

static GsNode *
math (GsTfliteOp *op)
{
  return gs_lower_math (op->graph, op->variant, op->x, op->in[1]);
}

static GsNode *
identity (GsTfliteOp *op)
{
  return gs_build_retype (op->graph, op->x, GS_TYPE_F32);
}

/* A cast reads a quantised tensor's stored integers. */
static GsNode *
cast (GsTfliteOp *op)
{
  GsGraph *graph = op->graph;
  GsNode *x = op->x;

  if (op->input.scale != 0)
    x = gs_lower_quantise (graph, x, gs_build_scalar (graph, op->input.scale),
        gs_build_scalar (graph, op->input.zero_point), op->input.type);
  x = gs_lower_cast (graph, x, op->output.type);
  if (op->output.scale != 0)
    x = gs_lower_dequantise (graph, x, gs_build_scalar (graph, op->output.scale),
        gs_build_scalar (graph, op->output.zero_point));
  return x;
}

/* From 0 to the variant, or from -1 to 1. */
static GsNode *
clip (GsTfliteOp *op)
{
  return gs_build_unary (
      op->graph, GS_UNARY_CLIP, op->x, (float) MIN (op->variant, 0), (float) ABS (op->variant));
}

static GsNode *
leaky_relu (GsTfliteOp *op)
{
  return gs_build_unary (op->graph, GS_UNARY_LEAKY_RELU, op->x,
      (float) gs_flat_scalar (op->options, 0, GS_TYPE_F32, 0), 0);
}

static GsNode *
elu (GsTfliteOp *op)
{
  return gs_build_unary (op->graph, GS_UNARY_ELU, op->x, 1, 0);
}

static GsNode *
gelu (GsTfliteOp *op)
{
  return gs_lower_math (
      op->graph, gs_tflite_byte (op, 0) ? GS_MATH_GELU_TANH : GS_MATH_OF_UNARY (GELU), op->x, NULL);
}

static GsNode *
add_all (GsTfliteOp *op)
{
  GsNode *sum = op->x;
  for (guint i = 1; i < op->n_in; i++)
    sum = gs_build_binary (op->graph, GS_BINARY_ADD, sum, op->in[i]);
  return sum;
}

/* In the first version, a vector of conditions chooses along the first axis. */
static GsNode *
choose (GsTfliteOp *op)
{
  gboolean by_rows = op->variant == 1 && op->x->shape.rank == 1;
  return gs_build_select (op->graph,
      by_rows ? gs_lower_along (op->graph, op->x, 0, op->in[1]->shape.rank) : op->x, op->in[1],
      op->in[2]);
}

static GsNode *
softmax (GsTfliteOp *op)
{
  float beta = (float) gs_flat_scalar (op->options, 0, GS_TYPE_F32, 0);
  GsNode *x = beta == 1 ? op->x : gs_build_unary (op->graph, GS_UNARY_AFFINE, op->x, beta, 0);

  return gs_build_softmax (op->graph, x, op->x->shape.rank - 1, 1);
}

static GsNode *
log_softmax (GsTfliteOp *op)
{
  return gs_lower_log_softmax (op->graph, op->x, op->x->shape.rank - 1, 1);
}

static GsNode *
l2_normalise (GsTfliteOp *op)
{
  GsGraph *graph = op->graph;
  GsNode *sum = gs_build_reduce (graph, GS_REDUCE_SUM,
      gs_lower_math (graph, GS_MATH_SQUARE, op->x, NULL), op->x->shape.rank - 1, 1);
  GsNode *norm = gs_build_unary (
      graph, GS_UNARY_CLIP, gs_build_unary (graph, GS_UNARY_SQRT, sum, 0, 0), 1e-6f, INFINITY);

  return gs_build_binary (graph, GS_BINARY_DIV, op->x, norm);
}

static GsNode *
reduce (GsTfliteOp *op)
{
  GsList axes = gs_tflite_list (op, 1, "axes");
  GsNode *y = gs_lower_reduce (op->graph, op->variant, op->x,
      gs_axes_mask (op->graph, &axes, op->x->shape.rank), gs_tflite_byte (op, 0));

  return gs_lower_cast (op->graph, y, op->x->type);
}

static GsNode *
top_k (GsTfliteOp *op)
{
  const GsList count = gs_tflite_list (op, 1, "k");

  return gs_lower_top_k (op->graph, op->x, gs_wrap_axis (op->graph, -1, op->x->shape.rank), &count,
      FALSE, GS_TYPE_I32, &op->out[1]);
}

static GsNode *
arg_extreme (GsTfliteOp *op)
{
  return gs_lower_arg_extreme (
      op->graph, op->x, gs_tflite_axis (op, 1, op->x->shape.rank), op->variant, FALSE, FALSE);
}

static GsNode *
cumulative_sum (GsTfliteOp *op)
{
  return gs_lower_cumulative_sum (op->graph, op->x, gs_tflite_axis (op, 1, op->x->shape.rank),
      gs_tflite_byte (op, 0), gs_tflite_byte (op, 1));
}

/* ---- Products ---- */

static GsNode *
batch_matmul (GsTfliteOp *op)
{
  GsNode *m[2];

  for (guint i = 0; i < 2; i++)
    m[i] = gs_tflite_byte (op, i) ? gs_lower_swap_last_axes (op->graph, op->in[i]) : op->in[i];
  return gs_build_matmul (op->graph, m[0], m[1]);
}

static GsNode *
fully_connected (GsTfliteOp *op)
{
  GsGraph *graph = op->graph;
  GsList rows = { .n = 2, .v = { -1, op->in[1]->shape.dims[1] } };

  if (gs_tflite_byte (op, 1) || op->in[1]->shape.rank != 2)
    return gs_graph_fail (graph, GS_ERROR_UNSUPPORTED, "its weights are not a plain matrix");

  GsNode *x = gs_tflite_byte (op, 2) ? op->x : gs_lower_reshape (graph, op->x, rows);
  GsNode *y = gs_build_matmul (graph, x, gs_lower_swap_last_axes (graph, op->in[1]));
  return op->in[2] ? gs_build_binary (graph, GS_BINARY_ADD, y, op->in[2]) : y;
}

/* ---- Windows ---- */

typedef struct {
  gboolean same;
  GsWindow window;
} Options;

/* All begin with the padding and the strides, and put widths before heights. */
static Options
builtin_options (const GsTfliteOp *op)
{
  Options o = { gs_tflite_byte (op, 0) == 0, gs_window_square (1, 1, 1, 0) };

  o.window.stride[1] = gs_tflite_int (op, 1, 0);
  o.window.stride[0] = gs_tflite_int (op, 2, 0);
  return o;
}

/* MediaPipe stores a C struct of ints, in which 1 means SAME. */
static Options
custom_options (const GsTfliteOp *op)
{
  int v[5] = { 0 };

  for (guint i = 0; i < MIN (G_N_ELEMENTS (v), op->custom_options.length / sizeof (gint32)); i++)
    v[i] = (int) gs_type_load (GS_TYPE_I32, op->custom_options.data, i);
  return (Options){ v[0] == 1, { { v[4], v[3] }, { v[2], v[1] }, { 1, 1 }, { 0 }, { 0 } } };
}

static gboolean
check_weights (const GsTfliteOp *op, const GsNode *weights, const GsNode *bias, Options *o)
{
  if (!gs_import_need_constant (op->import, weights, "weights") ||
      (bias && !gs_import_need_constant (op->import, bias, "bias")))
    return FALSE;
  o->window.kernel[0] = weights->shape.dims[1];
  o->window.kernel[1] = weights->shape.dims[2];
  return gs_window_check (op->graph, &o->window);
}

/* The window over a picture of @shape. */
static GsWindow
padded (GsGraph *graph, Options o, const GsShape *shape)
{
  for (int i = 0; i < 2 && o.same && gs_window_check (graph, &o.window); i++)
    gs_window_pad_same (&o.window, i, MAX (shape->dims[1 + i], 1), FALSE);
  return o.window;
}

/* The variant is the field of the first dilation. */
static GsNode *
conv (GsTfliteOp *op)
{
  gboolean depthwise = op->variant == 5;
  GsNode *weights = op->in[1];
  Options o = builtin_options (op);

  if (depthwise && weights->shape.rank == 4)
    weights = gs_build_transpose (op->graph, weights, (int[]){ 3, 1, 2, 0 });
  o.window.dilation[1] = gs_tflite_int (op, op->variant, 1);
  o.window.dilation[0] = gs_tflite_int (op, op->variant + 1, 1);
  if (!check_weights (op, weights, op->in[2], &o))
    return NULL;
  return gs_build_conv (op->graph, GS_OP_CONV, op->x, weights, op->in[2],
      padded (op->graph, o, &op->x->shape), op->x->shape.dims[3] / MAX (weights->shape.dims[3], 1));
}

/* It starts with the padding of the convolution that it undoes, and ends at the shape asked for. */
static GsNode *
transpose_conv (GsTfliteOp *op)
{
  GsList sizes = gs_tflite_list (op, 0, "output shape");
  GsShape shape = gs_list_to_shape (op->graph, &sizes);
  Options o = builtin_options (op);

  if (!check_weights (op, op->in[1], op->in[3], &o))
    return NULL;

  GsWindow w = padded (op->graph, o, &shape);
  for (int i = 0; i < 2; i++) {
    gint64 full = ((gint64) op->in[2]->shape.dims[1 + i] - 1) * w.stride[i] + w.kernel[i];
    w.pad_end[i] =
        (int) CLAMP (full - w.pad_begin[i] - shape.dims[1 + i], -GS_LIST_LIMIT, GS_LIST_LIMIT);
  }
  return gs_lower_deconv (op->graph, op->in[2], op->in[1], op->in[3], w, 1);
}

/* MediaPipe takes the padding from the input's size. */
static GsNode *
transpose_conv_with_bias (GsTfliteOp *op)
{
  Options o = custom_options (op);

  if (!check_weights (op, op->in[1], op->in[2], &o))
    return NULL;
  return gs_lower_deconv (
      op->graph, op->x, op->in[1], op->in[2], padded (op->graph, o, &op->x->shape), 1);
}

static GsNode *
pool (GsTfliteOp *op)
{
  Options o = builtin_options (op);

  o.window.kernel[1] = gs_tflite_int (op, 3, 0);
  o.window.kernel[0] = gs_tflite_int (op, 4, 0);
  return gs_build_pool (op->graph, op->variant, op->x, padded (op->graph, o, &op->x->shape));
}

static GsNode *
l2_pool (GsTfliteOp *op)
{
  op->x = gs_lower_math (op->graph, GS_MATH_SQUARE, op->x, NULL);
  return op->x ? gs_build_unary (op->graph, GS_UNARY_SQRT, pool (op), 0, 0) : NULL;
}

static GsNode *
pool_with_argmax (GsTfliteOp *op)
{
  GsWindow window = padded (op->graph, custom_options (op), &op->x->shape);

  op->out[1] = gs_build_pool (op->graph, GS_POOL_ARGMAX, op->x, window);
  return gs_build_pool (op->graph, GS_POOL_MAX, op->x, window);
}

static GsNode *
unpool (GsTfliteOp *op)
{
  GsWindow w = custom_options (op).window;

  if (w.kernel[0] != w.stride[0] || w.kernel[1] != w.stride[1])
    return gs_graph_fail (op->graph, GS_ERROR_UNSUPPORTED, "overlapping windows are unsupported");
  return gs_build_unpool (op->graph, op->x, op->in[1], w.kernel[0], w.kernel[1]);
}

static GsNode *
resize (GsTfliteOp *op)
{
  gboolean nearest = op->variant == GS_FILTER_NEAREST;
  gboolean corners = gs_tflite_byte (op, nearest ? 0 : 2),
           centres = gs_tflite_byte (op, nearest ? 1 : 3);
  GsList sizes = gs_tflite_list (op, 1, "size");
  GsResizeAxis axes[2];

  for (int i = 0; i < 2; i++) {
    double in = op->x->shape.dims[1 + i], out = sizes.v[i];
    double scale = corners && out > 1 ? (in - 1) / (out - 1) : in / out;
    double offset = centres ? scale / 2 - (nearest ? 0 : 0.5) : 0;

    axes[i] = (GsResizeAxis){ .size = sizes.v[i],
      .scale = scale,
      .filter = op->variant,
      .offset = offset + (nearest && corners ? 0.5 : 0) };
  }

  GsNode *y = gs_build_resize (op->graph, op->x, axes[0], axes[1]);
  return gs_lower_cast (op->graph, y, op->x->type);
}

const GsTfliteOperator gs_tflite_math_operators[] = {
  { 101, "ABS", math, 1, GS_MATH_OF_UNARY (ABS), 0 },
  { 0, "ADD", math, 2, GS_MATH_OF_BINARY (ADD), GS_TFLITE_FUSED (0) },
  { 106, "ADD_N", add_all, 1, 0, 0 },
  { 56, "ARG_MAX", arg_extreme, 2, FALSE, 0 },
  { 79, "ARG_MIN", arg_extreme, 2, TRUE, 0 },
  { 1, "AVERAGE_POOL_2D", pool, 1, GS_POOL_AVERAGE, GS_TFLITE_FUSED (5) },
  { 126, "BATCH_MATMUL", batch_matmul, 2, 0, 0 },
  { 53, "CAST", cast, 1, 0, 0 },
  { 104, "CEIL", math, 1, GS_MATH_CEIL, 0 },
  { 3, "CONV_2D", conv, 2, 4, GS_TFLITE_FUSED (3) },
  { 108, "COS", math, 1, GS_MATH_OF_UNARY (COS), 0 },
  { 128, "CUMSUM", cumulative_sum, 2, 0, 0 },
  { 4, "DEPTHWISE_CONV_2D", conv, 2, 5, GS_TFLITE_FUSED (4) },
  { 6, "DEQUANTIZE", identity, 1, 0, 0 },
  { 42, "DIV", math, 2, GS_MATH_OF_BINARY (DIV), GS_TFLITE_FUSED (0) },
  { 111, "ELU", elu, 1, 0, 0 },
  { 71, "EQUAL", math, 2, GS_MATH_OF_BINARY (EQUAL), 0 },
  { 47, "EXP", math, 1, GS_MATH_OF_UNARY (EXP), 0 },
  { 8, "FLOOR", math, 1, GS_MATH_OF_UNARY (FLOOR), 0 },
  { 90, "FLOOR_DIV", math, 2, GS_MATH_FLOOR_DIV, 0 },
  { 95, "FLOOR_MOD", math, 2, GS_MATH_FLOOR_MOD, 0 },
  { 9, "FULLY_CONNECTED", fully_connected, 2, 0, GS_TFLITE_FUSED (0) },
  { 150, "GELU", gelu, 1, 0, 0 },
  { 61, "GREATER", math, 2, GS_MATH_GREATER, 0 },
  { 62, "GREATER_EQUAL", math, 2, GS_MATH_GREATER_EQUAL, 0 },
  { 117, "HARD_SWISH", math, 1, GS_MATH_OF_UNARY (HARD_SWISH), 0 },
  { 11, "L2_NORMALIZATION", l2_normalise, 1, 0, GS_TFLITE_FUSED (0) },
  { 12, "L2_POOL_2D", l2_pool, 1, GS_POOL_AVERAGE, GS_TFLITE_FUSED (5) },
  { 98, "LEAKY_RELU", leaky_relu, 1, 0, 0 },
  { 58, "LESS", math, 2, GS_MATH_OF_BINARY (LESS), 0 },
  { 63, "LESS_EQUAL", math, 2, GS_MATH_OF_BINARY (LESS_EQUAL), 0 },
  { 73, "LOG", math, 1, GS_MATH_OF_UNARY (LOG), 0 },
  { 50, "LOG_SOFTMAX", log_softmax, 1, 0, 0 },
  { 86, "LOGICAL_AND", math, 2, GS_MATH_OF_BINARY (MIN), 0 },
  { 87, "LOGICAL_NOT", math, 1, GS_MATH_NOT, 0 },
  { 84, "LOGICAL_OR", math, 2, GS_MATH_OF_BINARY (MAX), 0 },
  { 14, "LOGISTIC", math, 1, GS_MATH_OF_UNARY (SIGMOID), 0 },
  { 17, "MAX_POOL_2D", pool, 1, GS_POOL_MAX, GS_TFLITE_FUSED (5) },
  { 55, "MAXIMUM", math, 2, GS_MATH_OF_BINARY (MAX), 0 },
  { 40, "MEAN", reduce, 2, GS_REDUCE_MEAN, 0 },
  { 57, "MINIMUM", math, 2, GS_MATH_OF_BINARY (MIN), 0 },
  { 18, "MUL", math, 2, GS_MATH_OF_BINARY (MUL), GS_TFLITE_FUSED (0) },
  { 59, "NEG", math, 1, GS_MATH_NEGATE, 0 },
  { 72, "NOT_EQUAL", math, 2, GS_MATH_NOT_EQUAL, 0 },
  { 78, "POW", math, 2, GS_MATH_OF_BINARY (POW), 0 },
  { 54, "PRELU", math, 2, GS_MATH_OF_BINARY (PRELU), 0 },
  { 114, "QUANTIZE", identity, 1, 0, 0 },
  { 140, "REDUCE_ALL", reduce, 2, GS_REDUCE_MIN, 0 },
  { 91, "REDUCE_ANY", reduce, 2, GS_REDUCE_MAX, 0 },
  { 82, "REDUCE_MAX", reduce, 2, GS_REDUCE_MAX, 0 },
  { 89, "REDUCE_MIN", reduce, 2, GS_REDUCE_MIN, 0 },
  { 81, "REDUCE_PROD", reduce, 2, GS_REDUCE_PRODUCT, 0 },
  { 19, "RELU", math, 1, GS_MATH_RELU, 0 },
  { 152, "RELU_0_TO_1", clip, 1, 1, 0 },
  { 20, "RELU_N1_TO_1", clip, 1, -1, 0 },
  { 21, "RELU6", clip, 1, 6, 0 },
  { 23, "RESIZE_BILINEAR", resize, 2, GS_FILTER_LINEAR, 0 },
  { 97, "RESIZE_NEAREST_NEIGHBOR", resize, 2, GS_FILTER_NEAREST, 0 },
  { 116, "ROUND", math, 1, GS_MATH_OF_UNARY (ROUND), 0 },
  { 76, "RSQRT", math, 1, GS_MATH_RSQRT, 0 },
  { 64, "SELECT", choose, 3, 1, 0 },
  { 123, "SELECT_V2", choose, 3, 2, 0 },
  { 158, "SIGN", math, 1, GS_MATH_SIGN, 0 },
  { 66, "SIN", math, 1, GS_MATH_OF_UNARY (SIN), 0 },
  { 25, "SOFTMAX", softmax, 1, 0, 0 },
  { 75, "SQRT", math, 1, GS_MATH_OF_UNARY (SQRT), 0 },
  { 92, "SQUARE", math, 1, GS_MATH_SQUARE, 0 },
  { 99, "SQUARED_DIFFERENCE", math, 2, GS_MATH_SQUARED_DIFFERENCE, 0 },
  { 41, "SUB", math, 2, GS_MATH_OF_BINARY (SUB), GS_TFLITE_FUSED (0) },
  { 74, "SUM", reduce, 2, GS_REDUCE_SUM, 0 },
  { 28, "TANH", math, 1, GS_MATH_OF_UNARY (TANH), 0 },
  { 48, "TOPK_V2", top_k, 2, 0, 0 },
  { 67, "TRANSPOSE_CONV", transpose_conv, 3, 0, GS_TFLITE_FUSED (3) },
  { GS_TFLITE_CUSTOM, "Convolution2DTransposeBias", transpose_conv_with_bias, 2, 0, 0 },
  { GS_TFLITE_CUSTOM, "MaxPoolingWithArgmax2D", pool_with_argmax, 1, 0, 0 },
  { GS_TFLITE_CUSTOM, "MaxUnpooling2D", unpool, 2, 0, 0 },
  { 0 },
};
