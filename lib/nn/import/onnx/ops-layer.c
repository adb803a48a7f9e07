/* ONNX's normalisations and matrix products. */
#include "nn/import/onnx/onnx.h"

static GsNode *
combine (const GsOnnxOp *op, GsBinary kind, GsNode *x, GsNode *optional)
{
  return optional ? gs_build_binary (op->graph, kind, x, optional) : x;
}

static GsNode *
apply (const GsOnnxOp *op, GsMath kind, GsNode *x)
{
  return gs_lower_math (op->graph, kind, x, NULL);
}

static GsNode *
shift (const GsOnnxOp *op, GsNode *x, double amount)
{
  return gs_build_unary (op->graph, GS_UNARY_AFFINE, x, 1, (float) amount);
}

static float
epsilon (const GsOnnxOp *op)
{
  return gs_onnx_float (op, "epsilon", 1e-5f);
}

/* @y * scale + bias, where both run along the channels, or have all of the axes after the first. */
static GsNode *
scale_channels (const GsOnnxOp *op, GsNode *y, GsNode *scale, GsNode *bias)
{
  int rank = op->x->shape.rank;

  if (scale && scale->shape.rank == 1) {
    scale = gs_lower_along (op->graph, scale, MIN (1, rank - 1), rank);
    bias = gs_lower_along (op->graph, bias, MIN (1, rank - 1), rank);
  }
  return combine (op, GS_BINARY_ADD, combine (op, GS_BINARY_MUL, y, scale), bias);
}

/* Sets the mean and the variance of each channel, and the running ones as @op's further outputs. */
static void
measure_channels (GsOnnxOp *op, GsNode *moments[2])
{
  GsGraph *graph = op->graph;
  const guint others = ((1u << op->x->shape.rank) - 1) & ~(1u << 1);
  const float momentum = gs_onnx_float (op, "momentum", 0.9f);
  GsNode *mean = gs_lower_reduce (graph, GS_REDUCE_MEAN, op->x, others, TRUE);

  moments[0] = gs_lower_squeeze (graph, mean, others);
  moments[1] = gs_lower_reduce (graph, GS_REDUCE_MEAN,
      gs_lower_math (graph, GS_MATH_SQUARED_DIFFERENCE, op->x, mean), others, FALSE);
  for (int i = 0; i < 2; i++) {
    op->out[1 + i] = gs_build_binary (graph, GS_BINARY_ADD,
        gs_build_unary (graph, GS_UNARY_AFFINE, op->in[3 + i], momentum, 0),
        gs_build_unary (graph, GS_UNARY_AFFINE, moments[i], 1 - momentum, 0));
    op->out[3 + i] = moments[i];
  }
}

/* On anything but weights, which BiT and NFNet standardise so, training mode is a mistake. */
static GsNode *
batch_norm (GsOnnxOp *op)
{
  GsNode *moments[] = { op->in[3], op->in[4] };

  if (gs_onnx_int (op, "training_mode", 0) || op->n_out > 1) {
    if (op->x->op != GS_OP_CONSTANT)
      return gs_graph_fail (op->graph, GS_ERROR_UNSUPPORTED,
          "training mode is unsupported; export the model for inference");
    measure_channels (op, moments);
  }

  GsNode *deviation = apply (op, GS_MATH_OF_UNARY (SQRT), shift (op, moments[1], epsilon (op)));
  GsNode *scale = combine (op, GS_BINARY_DIV, op->in[1], deviation);
  GsNode *bias =
      combine (op, GS_BINARY_SUB, op->in[2], combine (op, GS_BINARY_MUL, moments[0], scale));
  return scale_channels (op, op->x, scale, bias);
}

static GsNode *
instance_norm (GsOnnxOp *op)
{
  GsNode *y =
      gs_build_normalize (op->graph, op->x, 2, op->x->shape.rank - 2, epsilon (op), NULL, NULL);
  return scale_channels (op, y, op->in[1], op->in[2]);
}

static GsNode *
group_norm (GsOnnxOp *op)
{
  GsGraph *graph = op->graph;
  const GsShape *in = &op->x->shape;
  int groups = gs_onnx_int (op, "num_groups", 0);

  if (in->rank < 2 || groups < 1 || in->dims[1] % groups)
    return gs_graph_fail (graph, GS_ERROR_INVALID, "the groups do not divide the channels");

  GsShape split =
      GS_SHAPE (in->dims[0], groups, in->dims[1] / groups, (int) gs_shape_span (in, 2, in->rank));
  GsNode *y = gs_build_normalize (
      graph, gs_build_reshape (graph, op->x, split), 2, 2, epsilon (op), NULL, NULL);
  GsNode *by_channel[2];

  /* Opset 18 has a scale and bias for each group, and opset 21 for each channel. */
  for (int i = 0; i < 2; i++) {
    GsNode *given = op->in[1 + i];
    if (gs_shape_count (&given->shape) == (gsize) groups)
      given = gs_build_expand (
          graph, gs_lower_along (graph, given, 0, 2), GS_SHAPE (groups, split.dims[2]));
    by_channel[i] = gs_build_reshape (graph, given, GS_SHAPE (in->dims[1]));
  }
  return scale_channels (op, gs_build_reshape (graph, y, *in), by_channel[0], by_channel[1]);
}

/* 1 / sqrt (mean (x * x) + epsilon), from @axis on. */
static GsNode *
inverse_rms (const GsOnnxOp *op, GsNode *x, int axis)
{
  GsNode *power = gs_build_reduce (
      op->graph, GS_REDUCE_MEAN, apply (op, GS_MATH_SQUARE, x), axis, op->x->shape.rank - axis);
  return apply (op, GS_MATH_RSQRT, shift (op, power, epsilon (op)));
}

static GsNode *
layer_norm (GsOnnxOp *op)
{
  int axis = gs_onnx_axis (op, -1), n_axes = op->x->shape.rank - axis;
  GsNode *y = gs_build_normalize (op->graph, op->x, axis, n_axes, epsilon (op), NULL, NULL);

  if (op->n_out > 1) {
    op->out[1] = gs_build_reduce (op->graph, GS_REDUCE_MEAN, op->x, axis, n_axes);
    op->out[2] = inverse_rms (op, combine (op, GS_BINARY_SUB, op->x, op->out[1]), axis);
  }
  return combine (op, GS_BINARY_ADD, combine (op, GS_BINARY_MUL, y, op->in[1]), op->in[2]);
}

static GsNode *
rms_norm (GsOnnxOp *op)
{
  GsNode *y = combine (op, GS_BINARY_MUL, op->x, inverse_rms (op, op->x, gs_onnx_axis (op, -1)));
  return combine (op, GS_BINARY_MUL, y, op->in[1]);
}

static GsNode *
lp_norm (GsOnnxOp *op)
{
  gboolean squares = gs_onnx_int (op, "p", 2) == 2;
  GsNode *terms = apply (op, squares ? GS_MATH_SQUARE : GS_MATH_OF_UNARY (ABS), op->x);
  GsNode *norm = gs_build_reduce (op->graph, GS_REDUCE_SUM, terms, gs_onnx_axis (op, -1), 1);

  /* A vector of zeros stays one. */
  norm = shift (op, squares ? apply (op, GS_MATH_OF_UNARY (SQRT), norm) : norm, 1e-30);
  return combine (op, GS_BINARY_DIV, op->x, norm);
}

static GsNode *
mean_variance_norm (GsOnnxOp *op)
{
  GsList axes = gs_onnx_list (op, -1, "axes");
  guint unlisted =
      ((1u << op->x->shape.rank) - 1) & ~(gs_onnx_attribute (op, "axes") ? 0 : 1u << 1);
  guint mask = axes.n ? gs_axes_mask (op->graph, &axes, op->x->shape.rank) : unlisted;
  GsNode *centred = combine (
      op, GS_BINARY_SUB, op->x, gs_lower_reduce (op->graph, GS_REDUCE_MEAN, op->x, mask, TRUE));
  GsNode *variance =
      gs_lower_reduce (op->graph, GS_REDUCE_MEAN, apply (op, GS_MATH_SQUARE, centred), mask, TRUE);

  return combine (op, GS_BINARY_DIV, centred,
      shift (
          op, apply (op, GS_MATH_OF_UNARY (SQRT), variance), gs_onnx_float (op, "epsilon", 1e-9f)));
}

/* The sum over neighbouring channels is a pool, with the channels as its rows. */
static GsNode *
local_response_norm (GsOnnxOp *op)
{
  GsGraph *graph = op->graph;
  const GsShape *in = &op->x->shape;
  int size = gs_onnx_int (op, "size", 1);
  GsWindow window = gs_window_square (1, 1, 1, 0);
  GsNode *squares = gs_build_reshape (graph, apply (op, GS_MATH_SQUARE, op->x),
      GS_SHAPE (in->dims[0], in->dims[1], 1, (int) gs_shape_span (in, 2, in->rank)));

  window.kernel[0] = size;
  squares = gs_build_pad (
      graph, squares, (int[]){ 0, (size - 1) / 2, 0, 0 }, (int[]){ 0, size / 2, 0, 0 }, 0);

  GsNode *base = gs_build_unary (graph, GS_UNARY_AFFINE,
      gs_build_reshape (graph, gs_build_pool (graph, GS_POOL_AVERAGE, squares, window), *in),
      gs_onnx_float (op, "alpha", 1e-4f), gs_onnx_float (op, "bias", 1));
  return combine (op, GS_BINARY_DIV, op->x,
      gs_lower_with_scalar (
          graph, GS_MATH_OF_BINARY (POW), base, gs_onnx_float (op, "beta", 0.75f)));
}

/* ---- Products ---- */

static GsNode *
matmul (GsOnnxOp *op)
{
  return gs_build_retype (op->graph, gs_build_matmul (op->graph, op->x, op->in[1]), op->x->type);
}

static GsNode *
gemm_factor (const GsOnnxOp *op, GsNode *x, const char *name)
{
  float factor = gs_onnx_float (op, name, 1);
  return !x || factor == 1 ? x : gs_build_unary (op->graph, GS_UNARY_AFFINE, x, factor, 0);
}

static GsNode *
gemm (GsOnnxOp *op)
{
  GsNode *m[2];

  for (int i = 0; i < 2; i++)
    m[i] = gs_onnx_int (op, i ? "transB" : "transA", 0) && op->in[i]->shape.rank > 1
        ? gs_lower_swap_last_axes (op->graph, op->in[i])
        : op->in[i];
  return combine (op, GS_BINARY_ADD,
      gemm_factor (op, gs_build_matmul (op->graph, m[0], m[1]), "alpha"),
      gemm_factor (op, op->in[2], "beta"));
}

const GsOnnxOperator gs_onnx_layer_operators[] = {
  { "BatchNormalization", batch_norm, 5, 0 },
  { "Einsum", gs_onnx_einsum, 1, 0 },
  { "Gemm", gemm, 2, 0 },
  { "GroupNormalization", group_norm, 3, 0 },
  { "InstanceNormalization", instance_norm, 3, 0 },
  { "LayerNormalization", layer_norm, 2, 0 },
  { "LpNormalization", lp_norm, 1, 0 },
  { "LRN", local_response_norm, 1, 0 },
  { "MatMul", matmul, 2, 0 },
  { "MeanVarianceNormalization", mean_variance_norm, 1, 0 },
  { "RMSNormalization", rms_norm, 2, 0 },
  { "SimplifiedLayerNormalization", rms_norm, 2, 0 }, /* ONNX Runtime's name for it */
  { 0 },
};
