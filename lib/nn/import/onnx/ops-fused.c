/* The operators that ONNX Runtime's optimiser makes of several standard ones, taken apart again. */
#include "nn/import/onnx/onnx.h"

#include <string.h>

#define MAX_PARAMETERS 3

static GsNode *
add (const GsOnnxOp *op, GsNode *x, GsNode *optional)
{
  return optional ? gs_build_binary (op->graph, GS_BINARY_ADD, x, optional) : x;
}

/* The standard operator that @op names as its activation, on @x. FusedConv lists the parameters,
 * and FusedGemm names them. */
static GsNode *
activate (const GsOnnxOp *op, GsNode *x)
{
  static const char *const kinds[] = { "Identity", "Clip", "Elu", "HardSigmoid", "HardSwish",
    "LeakyRelu", "Relu", "Selu", "Sigmoid", "Softplus", "Softsign", "Tanh", "ThresholdedRelu",
    NULL };
  static const char *const named[MAX_PARAMETERS] = { "activation_alpha", "activation_beta",
    "activation_gamma" };
  const char *kind = kinds[gs_onnx_choice (op, "activation", kinds)];
  const GsList listed = gs_onnx_list (op, -1, "activation_params");
  GsOnnx__Attribute parameters[MAX_PARAMETERS], *given[MAX_PARAMETERS];
  GsOnnx__Node node = { .attributes = given };
  GsOnnxOp activation = *op;

  if (g_str_equal (kind, "Clip"))
    return gs_build_clip (op->graph, x, (float) listed.real[0], (float) listed.real[1], 0);
  for (int i = 0; i < MAX_PARAMETERS; i++) {
    parameters[i] = (GsOnnx__Attribute){ .name = (char *) named[i] + strlen ("activation_"),
      .real = gs_onnx_float (op, named[i], (float) listed.real[i]) };
    if (i < listed.n || gs_onnx_attribute (op, named[i]))
      given[node.n_attributes++] = &parameters[i];
  }
  activation.node = &node;
  return gs_onnx_apply (&activation, kind, &x, 1);
}

static GsNode *
fused_conv (GsOnnxOp *op)
{
  return activate (op, add (op, gs_onnx_apply (op, "Conv", op->in, 3), op->in[3]));
}

static GsNode *
fused_gemm (GsOnnxOp *op)
{
  return activate (op, gs_onnx_apply (op, "Gemm", op->in, 3));
}

/* Input @index of FusedMatMul, whose first axis may have to move behind the batch's. */
static GsNode *
read_factor (const GsOnnxOp *op, int index)
{
  GsNode *x = op->in[index];
  const int rank = x->shape.rank;

  if (gs_onnx_int (op, index ? "transBatchB" : "transBatchA", 0)) {
    GsWalk walk = gs_walk_identity (rank);

    for (int axis = 0; axis < rank - 1; axis++)
      walk.axes[axis] = (axis + 1) % (rank - 1);
    x = gs_build_transpose (op->graph, x, walk.axes);
  }
  return x && rank > 1 && gs_onnx_int (op, index ? "transB" : "transA", 0)
      ? gs_lower_swap_last_axes (op->graph, x)
      : x;
}

static GsNode *
fused_matmul (GsOnnxOp *op)
{
  GsNode *a = read_factor (op, 0), *b = read_factor (op, 1);

  return gs_build_unary (op->graph, GS_UNARY_AFFINE, gs_build_matmul (op->graph, a, b),
      gs_onnx_float (op, "alpha", 1), 0);
}

static GsNode *
bias_gelu (GsOnnxOp *op)
{
  return gs_lower_math (op->graph, op->variant, add (op, op->x, op->in[1]), NULL);
}

static GsNode *
quick_gelu (GsOnnxOp *op)
{
  GsNode *argument =
      gs_build_unary (op->graph, GS_UNARY_AFFINE, op->x, gs_onnx_float (op, "alpha", 1.702f), 0);

  return gs_build_binary (op->graph, GS_BINARY_MUL, op->x,
      gs_build_unary (op->graph, GS_UNARY_SIGMOID, argument, 0, 0));
}

/* The outputs are LayerNormalization's, and then the sum. */
static GsNode *
skip_layer_norm (GsOnnxOp *op)
{
  GsOnnx__Attribute epsilon = { .name = (char *) "epsilon",
    .real = gs_onnx_float (op, "epsilon", 1e-12f) };
  GsOnnx__Node node = { .n_attributes = 1, .attributes = (GsOnnx__Attribute *[]){ &epsilon } };
  GsOnnxOp norm = *op;

  norm.node = &node;
  op->out[3] = add (op, add (op, op->x, op->in[4]), op->in[1]);
  return gs_onnx_apply (
      &norm, "LayerNormalization", (GsNode *[]){ op->out[3], op->in[2], op->in[3] }, 3);
}

const GsOnnxOperator gs_onnx_fused_operators[] = {
  { GS_ONNX_RUNTIME "BiasGelu", bias_gelu, 2, GS_MATH_OF_UNARY (GELU) },
  { GS_ONNX_RUNTIME "FastGelu", bias_gelu, 1, GS_MATH_GELU_TANH },
  { GS_ONNX_RUNTIME "FusedConv", fused_conv, 2, 0 },
  { GS_ONNX_RUNTIME "FusedGemm", fused_gemm, 2, 0 },
  { GS_ONNX_RUNTIME "FusedMatMul", fused_matmul, 2, 0 },
  { GS_ONNX_RUNTIME "Gelu", bias_gelu, 1, GS_MATH_OF_UNARY (GELU) },
  { GS_ONNX_RUNTIME "QuickGelu", quick_gelu, 1, 0 },
  { GS_ONNX_RUNTIME "SkipLayerNormalization", skip_layer_norm, 3, 0 },
  { 0 },
};
