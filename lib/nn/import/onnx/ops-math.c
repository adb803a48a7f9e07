/* ONNX's element-wise operators and reductions. */
#include "nn/import/onnx/onnx.h"

#include <math.h>

static GsNode *
math (GsOnnxOp *op)
{
  if (op->opset < 7 && gs_onnx_attribute (op, "axis"))
    return gs_graph_fail (op->graph, GS_ERROR_UNSUPPORTED,
        "broadcasting by axis, of opsets before 7, is unsupported");
  return gs_lower_math (op->graph, op->variant, op->x, op->in[1]);
}

static GsNode *
variadic (GsOnnxOp *op)
{
  GsNode *result = op->x;
  for (guint i = 1; i < op->n_in; i++)
    result = gs_build_binary (op->graph, op->variant, result, op->in[i]);
  return result;
}

static GsNode *
scale (GsOnnxOp *op, GsNode *x, double factor)
{
  return gs_build_unary (op->graph, GS_UNARY_AFFINE, x, (float) factor, 0);
}

static GsNode *
mean (GsOnnxOp *op)
{
  return scale (op, variadic (op), 1.0 / op->n_in);
}

static GsNode *
mod (GsOnnxOp *op)
{
  GsMath kind = gs_onnx_int (op, "fmod", 0) ? GS_MATH_OF_BINARY (FMOD) : GS_MATH_FLOOR_MOD;
  return gs_lower_math (op->graph, kind, op->x, op->in[1]);
}

static GsNode *
clip (GsOnnxOp *op)
{
  GsNode *bounds[] = { gs_onnx_operand (op, 1, "min"), gs_onnx_operand (op, 2, "max") }, *x = op->x;
  double limits[] = { -INFINITY, INFINITY };

  for (int i = 0; i < 2; i++)
    if (bounds[i] && bounds[i]->op == GS_OP_CONSTANT)
      limits[i] =
          gs_scalar_from_node (op->import, g_steal_pointer (&bounds[i]), limits[i], "bound");
  if (bounds[0])
    x = gs_build_binary (op->graph, GS_BINARY_MAX, x, bounds[0]);
  x = gs_build_unary (op->graph, GS_UNARY_CLIP, x, (float) limits[0], (float) limits[1]);
  return bounds[1] ? gs_build_binary (op->graph, GS_BINARY_MIN, x, bounds[1]) : x;
}

static GsNode *
leaky_relu (GsOnnxOp *op)
{
  return gs_build_unary (
      op->graph, GS_UNARY_LEAKY_RELU, op->x, gs_onnx_float (op, "alpha", 0.01f), 0);
}

static GsNode *
elu (GsOnnxOp *op)
{
  return gs_build_unary (op->graph, GS_UNARY_ELU, op->x, gs_onnx_float (op, "alpha", 1), 0);
}

static GsNode *
selu (GsOnnxOp *op)
{
  float alpha = gs_onnx_float (op, "alpha", 1.67326319f);
  return scale (op, gs_build_unary (op->graph, GS_UNARY_ELU, op->x, alpha, 0),
      gs_onnx_float (op, "gamma", 1.05070102f));
}

static GsNode *
celu (GsOnnxOp *op)
{
  double alpha = gs_onnx_float (op, "alpha", 1);
  return scale (
      op, gs_build_unary (op->graph, GS_UNARY_ELU, scale (op, op->x, 1 / alpha), 1, 0), alpha);
}

static GsNode *
hard_sigmoid (GsOnnxOp *op)
{
  return gs_build_unary (op->graph, GS_UNARY_HARD_SIGMOID, op->x, gs_onnx_float (op, "alpha", 0.2f),
      gs_onnx_float (op, "beta", 0.5f));
}

static GsNode *
gelu (GsOnnxOp *op)
{
  gboolean approximate = GS_ONNX_CHOICE (op, "approximate", "none", "tanh");
  return gs_lower_math (
      op->graph, approximate ? GS_MATH_GELU_TANH : GS_MATH_OF_UNARY (GELU), op->x, NULL);
}

static GsNode *
swish (GsOnnxOp *op)
{
  GsNode *argument = scale (op, op->x, gs_onnx_float (op, "alpha", 1));
  return gs_build_binary (op->graph, GS_BINARY_MUL, op->x,
      gs_build_unary (op->graph, GS_UNARY_SIGMOID, argument, 0, 0));
}

static GsNode *
thresholded_relu (GsOnnxOp *op)
{
  GsNode *above =
      gs_lower_with_scalar (op->graph, GS_MATH_GREATER, op->x, gs_onnx_float (op, "alpha", 1));
  return gs_build_select (op->graph, above, op->x, gs_build_scalar (op->graph, 0));
}

static GsNode *
shrink (GsOnnxOp *op)
{
  GsGraph *graph = op->graph;
  GsNode *magnitude = gs_build_unary (graph, GS_UNARY_ABS, op->x, 0, 0);
  GsNode *bias =
      scale (op, gs_lower_math (graph, GS_MATH_SIGN, op->x, NULL), gs_onnx_float (op, "bias", 0));

  return gs_build_select (graph,
      gs_lower_with_scalar (graph, GS_MATH_GREATER, magnitude, gs_onnx_float (op, "lambd", 0.5f)),
      gs_build_binary (graph, GS_BINARY_SUB, op->x, bias), gs_build_scalar (graph, 0));
}

static GsNode *
is_infinite (GsOnnxOp *op)
{
  const gboolean positive = gs_onnx_int (op, "detect_positive", 1);
  const gboolean negative = gs_onnx_int (op, "detect_negative", 1);
  GsNode *x = positive && negative ? gs_build_unary (op->graph, GS_UNARY_ABS, op->x, 0, 0) : op->x;

  return gs_lower_with_scalar (op->graph, GS_MATH_OF_BINARY (EQUAL), x,
      positive       ? INFINITY
          : negative ? -INFINITY
                     : NAN);
}

static GsNode *
where (GsOnnxOp *op)
{
  return gs_build_select (op->graph, op->x, op->in[1], op->in[2]);
}

static GsNode *
cast (GsOnnxOp *op)
{
  GsType type = op->in[1] ? op->in[1]->type : GS_TYPE_F32;

  if (!op->in[1] && !gs_onnx_parse_type (gs_onnx_int (op, "to", 0), &type, &op->graph->error))
    return NULL;
  return gs_lower_cast (op->graph, op->x, type);
}

/* ---- Reductions ---- */

static GsNode *
reduce_value (GsOnnxOp *op, GsReduce kind, GsNode *x, gboolean keep_axes)
{
  GsList axes = gs_onnx_list (op, 1, "axes");
  guint mask = gs_axes_mask (op->graph, &axes, op->x->shape.rank);

  if (axes.n == 0 && !gs_onnx_int (op, "noop_with_empty_axes", 0))
    mask = (1u << op->x->shape.rank) - 1;
  return gs_lower_reduce (op->graph, kind, x, mask, keep_axes || gs_onnx_int (op, "keepdims", 1));
}

static GsNode *
reduce (GsOnnxOp *op)
{
  return gs_lower_cast (op->graph, reduce_value (op, op->variant, op->x, FALSE), op->x->type);
}

/* The variant is applied to each element first. */
static GsNode *
sum_of (GsOnnxOp *op)
{
  return reduce_value (
      op, GS_REDUCE_SUM, gs_lower_math (op->graph, op->variant, op->x, NULL), FALSE);
}

static GsNode *
reduce_l2 (GsOnnxOp *op)
{
  return gs_build_unary (op->graph, GS_UNARY_SQRT, sum_of (op), 0, 0);
}

static GsNode *
reduce_log_sum (GsOnnxOp *op)
{
  return gs_build_unary (op->graph, GS_UNARY_LOG, sum_of (op), 0, 0);
}

static GsNode *
reduce_log_sum_exp (GsOnnxOp *op)
{
  GsGraph *graph = op->graph;
  GsNode *greatest = gs_build_unary (
      graph, GS_UNARY_CLIP, reduce_value (op, GS_REDUCE_MAX, op->x, TRUE), -G_MAXFLOAT, G_MAXFLOAT);
  GsNode *shifted = gs_build_binary (graph, GS_BINARY_SUB, op->x, greatest);
  GsNode *sum =
      reduce_value (op, GS_REDUCE_SUM, gs_build_unary (graph, GS_UNARY_EXP, shifted, 0, 0), FALSE);

  if (!sum)
    return NULL;
  return gs_build_binary (graph, GS_BINARY_ADD, gs_build_unary (graph, GS_UNARY_LOG, sum, 0, 0),
      gs_build_reshape (graph, greatest, sum->shape));
}

static GsNode *
top_k (GsOnnxOp *op)
{
  const GsList count = gs_onnx_list (op, 1, "k");

  return gs_lower_top_k (op->graph, op->x, gs_onnx_axis (op, -1), &count,
      !gs_onnx_int (op, "largest", 1), GS_TYPE_I64, &op->out[1]);
}

static GsNode *
arg_extreme (GsOnnxOp *op)
{
  return gs_lower_arg_extreme (op->graph, op->x, gs_onnx_axis (op, 0), op->variant,
      gs_onnx_int (op, "select_last_index", 0), gs_onnx_int (op, "keepdims", 1));
}

static GsNode *
hardmax (GsGraph *graph, GsNode *x, int axis, int n_axes)
{
  GsNode *winner = gs_build_reduce (graph, GS_REDUCE_ARGMAX, x, axis, n_axes);
  GsShape shape = x->shape;

  for (int a = 0; a < shape.rank; a++)
    shape.dims[a] = a >= axis && a < axis + n_axes ? shape.dims[a] : 1;

  GsNode *positions =
      gs_lower_sequence (graph, GS_TYPE_I32, 0, 1, (double) gs_shape_count (&shape));
  return gs_build_retype (graph,
      gs_build_binary (graph, GS_BINARY_EQUAL, winner, gs_build_reshape (graph, positions, shape)),
      GS_TYPE_F32);
}

/* Before opset 13 these flatten everything from the axis on. */
static GsNode *
softmax (GsOnnxOp *op)
{
  static GsNode *(*const forms[]) (
      GsGraph *, GsNode *, int, int) = { gs_build_softmax, gs_lower_log_softmax, hardmax };
  int axis = gs_onnx_axis (op, op->opset < 13 ? 1 : -1);

  return forms[op->variant](op->graph, op->x, axis, op->opset < 13 ? op->x->shape.rank - axis : 1);
}

static GsNode *
cumulative_sum (GsOnnxOp *op)
{
  int axis = gs_wrap_axis (op->graph, gs_onnx_list (op, 1, "axis").v[0], op->x->shape.rank);
  return gs_lower_cumulative_sum (
      op->graph, op->x, axis, gs_onnx_int (op, "exclusive", 0), gs_onnx_int (op, "reverse", 0));
}

const GsOnnxOperator gs_onnx_math_operators[] = {
  { "Add", math, 2, GS_MATH_OF_BINARY (ADD) },
  { "Mul", math, 2, GS_MATH_OF_BINARY (MUL) },
  { "Relu", math, 1, GS_MATH_RELU },
  { "Abs", math, 1, GS_MATH_OF_UNARY (ABS) },
  { "And", math, 2, GS_MATH_OF_BINARY (MIN) },
  { "ArgMax", arg_extreme, 1, FALSE },
  { "ArgMin", arg_extreme, 1, TRUE },
  { "Cast", cast, 1, 0 },
  { "CastLike", cast, 2, 0 },
  { "Ceil", math, 1, GS_MATH_CEIL },
  { "Celu", celu, 1, 0 },
  { "Clip", clip, 1, 0 },
  { "Cos", math, 1, GS_MATH_OF_UNARY (COS) },
  { "Cosh", math, 1, GS_MATH_COSH },
  { "CumSum", cumulative_sum, 2, 0 },
  { "Div", math, 2, GS_MATH_OF_BINARY (DIV) },
  { "Elu", elu, 1, 0 },
  { "Equal", math, 2, GS_MATH_OF_BINARY (EQUAL) },
  { "Erf", math, 1, GS_MATH_OF_UNARY (ERF) },
  { "Exp", math, 1, GS_MATH_OF_UNARY (EXP) },
  { "Floor", math, 1, GS_MATH_OF_UNARY (FLOOR) },
  { "Gelu", gelu, 1, 0 },
  { "Greater", math, 2, GS_MATH_GREATER },
  { "GreaterOrEqual", math, 2, GS_MATH_GREATER_EQUAL },
  { "Hardmax", softmax, 1, 2 },
  { "HardSigmoid", hard_sigmoid, 1, 0 },
  { "HardSwish", math, 1, GS_MATH_OF_UNARY (HARD_SWISH) },
  { "IsInf", is_infinite, 1, 0 },
  { "IsNaN", math, 1, GS_MATH_IS_NAN },
  { "LeakyRelu", leaky_relu, 1, 0 },
  { "Less", math, 2, GS_MATH_OF_BINARY (LESS) },
  { "LessOrEqual", math, 2, GS_MATH_OF_BINARY (LESS_EQUAL) },
  { "Log", math, 1, GS_MATH_OF_UNARY (LOG) },
  { "LogSoftmax", softmax, 1, 1 },
  { "Max", variadic, 1, GS_BINARY_MAX },
  { "Mean", mean, 1, GS_BINARY_ADD },
  { "Min", variadic, 1, GS_BINARY_MIN },
  { "Mish", math, 1, GS_MATH_MISH },
  { "Mod", mod, 2, 0 },
  { "Neg", math, 1, GS_MATH_NEGATE },
  { "Not", math, 1, GS_MATH_NOT },
  { "Or", math, 2, GS_MATH_OF_BINARY (MAX) },
  { "Pow", math, 2, GS_MATH_OF_BINARY (POW) },
  { "PRelu", math, 2, GS_MATH_OF_BINARY (PRELU) },
  { "Reciprocal", math, 1, GS_MATH_RECIPROCAL },
  { "ReduceL1", sum_of, 1, GS_MATH_OF_UNARY (ABS) },
  { "ReduceL2", reduce_l2, 1, GS_MATH_SQUARE },
  { "ReduceLogSum", reduce_log_sum, 1, GS_MATH_OF_UNARY (NONE) },
  { "ReduceLogSumExp", reduce_log_sum_exp, 1, 0 },
  { "ReduceMax", reduce, 1, GS_REDUCE_MAX },
  { "ReduceMean", reduce, 1, GS_REDUCE_MEAN },
  { "ReduceMin", reduce, 1, GS_REDUCE_MIN },
  { "ReduceProd", reduce, 1, GS_REDUCE_PRODUCT },
  { "ReduceSum", reduce, 1, GS_REDUCE_SUM },
  { "ReduceSumSquare", sum_of, 1, GS_MATH_SQUARE },
  { "Round", math, 1, GS_MATH_OF_UNARY (ROUND) },
  { "Selu", selu, 1, 0 },
  { "Shrink", shrink, 1, 0 },
  { "Sigmoid", math, 1, GS_MATH_OF_UNARY (SIGMOID) },
  { "Sign", math, 1, GS_MATH_SIGN },
  { "Sin", math, 1, GS_MATH_OF_UNARY (SIN) },
  { "Sinh", math, 1, GS_MATH_SINH },
  { "Softmax", softmax, 1, 0 },
  { "Softplus", math, 1, GS_MATH_OF_UNARY (SOFTPLUS) },
  { "Softsign", math, 1, GS_MATH_SOFTSIGN },
  { "Sqrt", math, 1, GS_MATH_OF_UNARY (SQRT) },
  { "Sub", math, 2, GS_MATH_OF_BINARY (SUB) },
  { "Sum", variadic, 1, GS_BINARY_ADD },
  { "Swish", swish, 1, 0 },
  { "Tan", math, 1, GS_MATH_TAN },
  { "Tanh", math, 1, GS_MATH_OF_UNARY (TANH) },
  { "ThresholdedRelu", thresholded_relu, 1, 0 },
  { "TopK", top_k, 1, 0 },
  { "Where", where, 3, 0 },
  { "Xor", math, 2, GS_MATH_NOT_EQUAL },
  { 0 },
};
