/* ONNX's quantised operators, and those that ONNX Runtime's quantiser adds. Each is its real
 * operator between a dequantisation and a quantisation. */
#include "nn/import/onnx/onnx.h"

#include <math.h>

/* A tensor of integers, or the form that one is to take. The zero point may be NULL. */
typedef struct {
  GsNode *x, *scale, *zero_point;
} Quantised;

/* Input @first, with its scale and zero point after it. */
static Quantised
operand_at (const GsOnnxOp *op, guint first)
{
  return (Quantised){ op->in[first], op->in[first + 1], op->in[first + 2] };
}

static GsNode *
along (const GsOnnxOp *op, GsNode *parameter, const GsNode *x, int axis)
{
  if (!parameter || !x)
    return NULL;
  if (gs_shape_count (&parameter->shape) == 1)
    return gs_build_reshape (op->graph, parameter, (GsShape){ 0 });
  return parameter->shape.rank > 1
      ? parameter
      : gs_lower_along (
            op->graph, parameter, gs_wrap_axis (op->graph, axis, x->shape.rank), x->shape.rank);
}

static gboolean
is_complete (const GsOnnxOp *op, Quantised q)
{
  if (!q.x || !q.scale)
    gs_graph_fail (op->graph, GS_ERROR_INVALID, "a tensor or its scale is missing");
  return !op->graph->error;
}

/* Whether @q has one known scale and zero point. */
static gboolean
read_uniform (const GsOnnxOp *op, Quantised q, GsOnnxQuantised *uniform)
{
  const GsNode *parameters[] = { q.scale, q.zero_point };

  for (int i = 0; i < 2; i++) {
    if (parameters[i] &&
        (parameters[i]->op != GS_OP_CONSTANT || gs_shape_count (&parameters[i]->shape) != 1))
      return FALSE;
  }
  *uniform = (GsOnnxQuantised){ q.x, gs_scalar_from_node (op->import, q.scale, 1, "scale"),
    gs_scalar_from_node (op->import, q.zero_point, 0, "zero point") };
  return uniform->scale > 0;
}

/* The parameters of these two broadcast already. */
static GsNode *
to_integers (const GsOnnxOp *op, Quantised q, GsType type)
{
  GsOnnxQuantised uniform;
  GsNode *y =
      is_complete (op, q) ? gs_lower_quantise (op->graph, q.x, q.scale, q.zero_point, type) : NULL;

  if (y && y->op != GS_OP_CONSTANT && read_uniform (op, q, &uniform))
    g_hash_table_insert (op->unrounded, y, g_memdup2 (&uniform, sizeof uniform));
  return y;
}

/* An activation that is quantised only to be dequantised never becomes integers. */
static GsNode *
to_reals (const GsOnnxOp *op, Quantised q)
{
  const GsOnnxQuantised *source = g_hash_table_lookup (op->unrounded, q.x);
  GsOnnxQuantised uniform;

  if (!is_complete (op, q))
    return NULL;
  if (source && read_uniform (op, q, &uniform) && uniform.scale == source->scale &&
      uniform.zero_point == source->zero_point)
    return gs_lower_quantised_range (
        op->graph, source->x, uniform.scale, uniform.zero_point, q.x->type);
  return gs_lower_dequantise (op->graph, q.x, q.scale, q.zero_point);
}

/* ---- Quantising and dequantising ---- */

/* A scale or zero point, shaped to broadcast: for the tensor, along an axis, or by blocks of one.
 */
static GsNode *
spread (const GsOnnxOp *op, GsNode *parameter)
{
  int block = gs_onnx_int (op, "block_size", 0);

  if (!parameter || gs_shape_count (&parameter->shape) == 1)
    return along (op, parameter, op->x, 0);

  int axis = gs_onnx_axis (op, 1);
  if (block <= 0)
    return gs_lower_along (op->graph, parameter, axis, op->x->shape.rank);

  GsNode *positions = gs_lower_sequence (op->graph, GS_TYPE_I32, 0, 1, op->x->shape.dims[axis]);
  return gs_build_gather (op->graph, parameter,
      gs_lower_with_scalar (op->graph, GS_MATH_OF_BINARY (DIV), positions, block), axis);
}

static GsNode *
quantise (GsOnnxOp *op)
{
  GsType type = op->in[2] ? op->in[2]->type : GS_TYPE_U8;
  int code = gs_onnx_int (op, "output_dtype", 0);

  if (code && !gs_onnx_parse_type (code, &type, &op->graph->error))
    return NULL;
  return to_integers (
      op, (Quantised){ op->x, spread (op, op->in[1]), spread (op, op->in[2]) }, type);
}

static GsNode *
dequantise (GsOnnxOp *op)
{
  return to_reals (op, (Quantised){ op->x, spread (op, op->in[1]), spread (op, op->in[2]) });
}

/* The range is the tensor's own, widened to hold zero. A tensor of zeros gets the scale of a range
 * of 1. The scale is too small for 16 bits. */
static GsNode *
quantise_dynamically (GsOnnxOp *op)
{
  GsGraph *graph = op->graph;
  const guint every_axis = (1u << op->x->shape.rank) - 1;
  GsNode *low = gs_build_unary (graph, GS_UNARY_CLIP,
      gs_lower_reduce (graph, GS_REDUCE_MIN, op->x, every_axis, FALSE), -INFINITY, 0);
  GsNode *high = gs_build_unary (graph, GS_UNARY_CLIP,
      gs_lower_reduce (graph, GS_REDUCE_MAX, op->x, every_axis, FALSE), 0, INFINITY);
  GsNode *range = gs_build_binary (graph, GS_BINARY_SUB, high, low);

  range = gs_build_select (graph, range, range, gs_build_scalar (graph, 1));
  op->out[1] = gs_lower_with_scalar (graph, GS_MATH_OF_BINARY (DIV), range, G_MAXUINT8);
  if (!op->out[1])
    return NULL;
  op->out[1]->precise = TRUE;
  op->out[2] = gs_lower_quantise (
      graph, gs_lower_math (graph, GS_MATH_NEGATE, low, NULL), op->out[1], NULL, GS_TYPE_U8);
  return gs_lower_quantise (graph, op->x, op->out[1], op->out[2], GS_TYPE_U8);
}

/* ---- Operators on quantised tensors ---- */

static GsNode *
apply (const GsOnnxOp *op, const char *name, GsNode *const *inputs, guint n_in)
{
  if (gs_onnx_int (op, "channels_last", 0))
    return gs_graph_fail (op->graph, GS_ERROR_UNSUPPORTED, "channels_last is unsupported");
  return gs_onnx_apply (op, name, inputs, n_in);
}

/* The operand at @first, whose parameters may run along @axis. */
static GsNode *
read_operand (const GsOnnxOp *op, guint first, int axis)
{
  const Quantised q = operand_at (op, first);
  return to_reals (
      op, (Quantised){ q.x, along (op, q.scale, q.x, axis), along (op, q.zero_point, q.x, axis) });
}

/* Quantises @y by the scale at @first and the zero point after it; without that, it is as @like. */
static GsNode *
write_result (const GsOnnxOp *op, GsNode *y, guint first, const GsNode *like)
{
  GsNode *zero_point = op->in[first + 1];

  if (op->graph->error)
    return NULL;
  return to_integers (op,
      (Quantised){ y, along (op, op->in[first], y, -1), along (op, zero_point, y, -1) },
      (zero_point ? zero_point : like)->type);
}

/* An integer bias has the scale of the products. */
static GsNode *
read_bias (const GsOnnxOp *op, GsNode *bias)
{
  if (!bias || op->graph->error)
    return NULL;
  return gs_lower_dequantise (
      op->graph, bias, gs_build_binary (op->graph, GS_BINARY_MUL, op->in[1], op->in[4]), NULL);
}

static GsNode *
linear_conv (GsOnnxOp *op)
{
  GsNode *x = read_operand (op, 0, 1), *weights = read_operand (op, 3, 0);
  GsNode *in[] = { x, weights, read_bias (op, op->in[8]) };

  return write_result (op, apply (op, "Conv", in, 3), 6, op->x);
}

/* With no scale for it, the result stays real. */
static GsNode *
linear_gemm (GsOnnxOp *op)
{
  GsNode *a = read_operand (op, 0, 0), *b = read_operand (op, 3, !gs_onnx_int (op, "transB", 0));
  GsNode *bias = read_bias (op, op->in[6]);
  GsNode *in[] = { a, b,
    bias ? gs_build_unary (op->graph, GS_UNARY_AFFINE, bias, gs_onnx_float (op, "alpha", 1), 0)
         : NULL };
  GsNode *y = apply (op, "Gemm", in, 3);

  return op->in[7] ? write_result (op, y, 7, op->x) : y;
}

static const char *
real_name (const GsOnnxOp *op)
{
  return g_strrstr (op->node->op_type, "QLinear") + strlen ("QLinear");
}

/* The variant is the number of operands. */
static GsNode *
linear (GsOnnxOp *op)
{
  GsNode *in[2] = { read_operand (op, 0, -2) };

  if (op->variant == 2)
    in[1] = read_operand (op, 3, -1);
  op->opset = gs_onnx_int (op, "opset", op->opset);
  return write_result (op, apply (op, real_name (op), in, op->variant), 3 * op->variant, op->x);
}

static GsNode *
linear_concat (GsOnnxOp *op)
{
  const guint n_parts = op->n_in / 3;
  g_autofree GsNode **parts = g_new0 (GsNode *, n_parts);

  for (guint i = 0; i < n_parts; i++)
    parts[i] = read_operand (op, 2 + 3 * i, 0);
  return write_result (op, apply (op, "Concat", parts, n_parts), 0, op->in[2]);
}

static GsNode *
linear_where (GsOnnxOp *op)
{
  GsNode *chosen = read_operand (op, 1, 0);
  GsNode *in[] = { op->x, chosen, read_operand (op, 4, 0) };

  return write_result (op, apply (op, "Where", in, 3), 7, op->in[1]);
}

/* The variant tells a convolution from a matrix product. */
static GsNode *
integer_product (GsOnnxOp *op)
{
  const int axes[2][2] = { { -2, -1 }, { 1, 0 } };
  GsNode *in[2];

  for (int i = 0; i < 2; i++) {
    GsNode *zero_point = along (op, op->in[2 + i], op->in[i], axes[op->variant][i]);

    in[i] = gs_build_retype (op->graph, op->in[i], GS_TYPE_F32);
    if (zero_point)
      in[i] = gs_build_binary (
          op->graph, GS_BINARY_SUB, in[i], gs_build_retype (op->graph, zero_point, GS_TYPE_F32));
  }

  GsNode *sums = apply (op, op->variant ? "Conv" : "MatMul", in, 2);
  for (GsNode *node = sums; node; node = gs_op_traits (node->op)->moves ? node->inputs[0] : NULL)
    node->precise = TRUE;
  /* A fast convolution's sums are only nearly whole. */
  return gs_build_retype (
      op->graph, gs_build_unary (op->graph, GS_UNARY_ROUND, sums, 0, 0), GS_TYPE_I32);
}

static GsNode *
scaled_product (const GsOnnxOp *op, Quantised a, Quantised b, GsNode *bias)
{
  GsGraph *graph = op->graph;
  GsNode *sums =
      apply (op, "MatMulInteger", (GsNode *[]){ a.x, b.x, a.zero_point, b.zero_point }, 4);
  GsNode *y = gs_build_binary (graph, GS_BINARY_MUL, gs_build_retype (graph, sums, GS_TYPE_F32),
      gs_build_binary (graph, GS_BINARY_MUL, a.scale, b.scale));

  return bias ? gs_build_binary (graph, GS_BINARY_ADD, y, bias) : y;
}

static GsNode *
product_to_reals (GsOnnxOp *op)
{
  return scaled_product (op, (Quantised){ op->x, op->in[2], op->in[4] },
      (Quantised){ op->in[1], op->in[3], op->in[5] }, op->in[6]);
}

static GsNode *
dynamic_product (GsOnnxOp *op)
{
  GsNode *x = quantise_dynamically (op);
  return scaled_product (
      op, (Quantised){ x, op->out[1], op->out[2] }, operand_at (op, 1), op->in[4]);
}

const GsOnnxOperator gs_onnx_quantised_operators[] = {
  { "ConvInteger", integer_product, 2, TRUE },
  { "DequantizeLinear", dequantise, 2, 0 },
  { "DynamicQuantizeLinear", quantise_dynamically, 1, 0 },
  { "MatMulInteger", integer_product, 2, FALSE },
  { "QLinearConv", linear_conv, 8, 0 },
  { "QLinearMatMul", linear, 8, 2 },
  { "QuantizeLinear", quantise, 2, 0 },
  { GS_ONNX_RUNTIME "DequantizeLinear", dequantise, 2, 0 },
  { GS_ONNX_RUNTIME "DynamicQuantizeMatMul", dynamic_product, 3, 0 },
  { GS_ONNX_RUNTIME "MatMulIntegerToFloat", product_to_reals, 4, 0 },
  { GS_ONNX_RUNTIME "QGemm", linear_gemm, 2, 0 },
  { GS_ONNX_RUNTIME "QLinearAdd", linear, 2, 2 },
  { GS_ONNX_RUNTIME "QLinearAveragePool", linear, 2, 1 },
  { GS_ONNX_RUNTIME "QLinearConcat", linear_concat, 4, 0 },
  { GS_ONNX_RUNTIME "QLinearConv", linear_conv, 8, 0 },
  { GS_ONNX_RUNTIME "QLinearGlobalAveragePool", linear, 2, 1 },
  { GS_ONNX_RUNTIME "QLinearLeakyRelu", linear, 2, 1 },
  { GS_ONNX_RUNTIME "QLinearMul", linear, 2, 2 },
  { GS_ONNX_RUNTIME "QLinearSigmoid", linear, 2, 1 },
  { GS_ONNX_RUNTIME "QLinearSoftmax", linear, 2, 1 },
  { GS_ONNX_RUNTIME "QLinearWhere", linear_where, 3, 0 },
  { GS_ONNX_RUNTIME "QuantizeLinear", quantise, 2, 0 },
  { 0 },
};
