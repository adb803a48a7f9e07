/* Folds per-channel scales and shifts, such as batch normalisation, and zero padding into the
 * weights and windows of their neighbours. */
#include "nn/passes/rewrite.h"

#include <math.h>
#include <string.h>

/* x * scale + shift. Each is a constant vector of x's channels, or NULL. */
typedef struct {
  GsNode *x, *scale, *shift;
} Linear;

static GsNode *
uniform_vector (GsGraph *graph, double value, const GsNode *x)
{
  return gs_build_channel_vector (graph, gs_build_scalar (graph, value), x);
}

/* The operand that @node scales or shifts by channel; or NULL. */
static GsNode *
linear_operand (const GsNode *node)
{
  GsBinary kind = node->params.binary;

  if (gs_node_is_unary (node, GS_UNARY_AFFINE))
    return node->shape.rank > 0 ? node->inputs[0] : NULL;
  if (!gs_node_is_binary (node, kind) || !gs_binary_traits (kind)->linear ||
      node->type != GS_TYPE_F32)
    return NULL;
  for (int i = 0; i < (kind == GS_BINARY_DIV ? 1 : 2); i++)
    if (gs_node_is_per_channel (node->inputs[1 - i], node->inputs[i]))
      return node->inputs[i];
  return NULL;
}

/* For a node that has a linear_operand(). */
static Linear
as_linear (GsGraph *graph, const GsNode *node)
{
  const GsActivation *f = &node->params.activation;
  GsNode *x = linear_operand (node);

  if (node->op == GS_OP_UNARY)
    return (Linear){ x, f->alpha == 1 ? NULL : uniform_vector (graph, f->alpha, x),
      f->beta == 0 ? NULL : uniform_vector (graph, f->beta, x) };

  gboolean x_first = node->inputs[0] == x;
  GsNode *k = gs_build_channel_vector (graph, node->inputs[x_first ? 1 : 0], x);
  switch (node->params.binary) {
    case GS_BINARY_ADD:
      return (Linear){ x, NULL, k };
    case GS_BINARY_MUL:
      return (Linear){ x, k, NULL };
    case GS_BINARY_DIV:
      return (
          Linear){ x, gs_build_binary (graph, GS_BINARY_DIV, gs_build_scalar (graph, 1), k), NULL };
    default:
      if (x_first)
        return (Linear){ x, NULL, gs_build_unary (graph, GS_UNARY_AFFINE, k, -1, 0) };
      return (Linear){ x, uniform_vector (graph, -1, x), k };
  }
}

static GsNode *
apply (GsGraph *graph, GsBinary kind, GsNode *x, GsNode *k)
{
  return k ? gs_build_binary (graph, kind, x, k) : x;
}

/* Folding stops when its budget is spent, and an infinite weight would turn zeros into NaNs. */
static gboolean
is_finite_constant (const GsNode *node)
{
  if (!node || node->op != GS_OP_CONSTANT)
    return FALSE;

  const float *values = gs_node_floats (node);
  gboolean finite = TRUE;
  for (gsize i = gs_shape_count (&node->shape); i-- > 0;)
    finite &= isfinite (values[i]);
  return finite;
}

/* @node, a convolution or normalisation, with other first three operands; or NULL. */
static GsNode *
rebuild (GsGraph *graph, const GsNode *node, GsNode *x, GsNode *weights, GsNode *bias)
{
  GsNode *inputs[GS_CONV_N_OPERANDS];

  if ((weights != node->inputs[1] && !is_finite_constant (weights)) || !is_finite_constant (bias))
    return NULL;
  memcpy (inputs, node->inputs, node->n_inputs * sizeof (GsNode *));
  inputs[0] = x;
  inputs[1] = weights;
  inputs[2] = bias;
  return gs_build_like (graph, node, inputs);
}

static GsNode *
into_producer (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  const GsNode *x = linear_operand (node);
  gboolean conv = x && gs_node_is_conv (x) && x->params.activation.kind == GS_UNARY_NONE &&
      !x->inputs[GS_CONV_RESIDUAL];

  if (!x || !gs_node_is_private (x) || (!conv && x->op != GS_OP_NORMALIZE))
    return NULL;

  Linear linear = as_linear (graph, node);
  GsNode *weight_scale = linear.scale && conv
      ? gs_build_reshape (graph, linear.scale, GS_SHAPE (x->shape.dims[3], 1, 1, 1))
      : linear.scale;
  GsNode *bias = apply (graph, GS_BINARY_MUL, x->inputs[2], linear.scale);
  return rebuild (graph, x, x->inputs[0], apply (graph, GS_BINARY_MUL, x->inputs[1], weight_scale),
      apply (graph, GS_BINARY_ADD, bias, linear.shift));
}

/* A vector of @conv's input channels, arranged to multiply its weights. */
static GsNode *
across_weights (GsGraph *graph, const GsNode *conv, GsNode *vector)
{
  const int *dims = conv->inputs[GS_CONV_WEIGHTS]->shape.dims;
  int groups = conv->params.groups;

  if (!vector || groups == 1)
    return vector;
  vector = gs_build_reshape (graph, vector, GS_SHAPE (groups, 1, dims[3]));
  vector = gs_build_expand (graph, vector, GS_SHAPE (groups, dims[0] / groups, dims[3]));
  return gs_build_reshape (graph, vector, GS_SHAPE (dims[0], 1, 1, dims[3]));
}

/* A shift would also reach the padding, so it folds only where there is none. */
static GsNode *
into_consumer (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  const GsWindow *w = &node->params.window;

  if (node->op != GS_OP_CONV || !gs_node_is_private (node->inputs[0]) ||
      !linear_operand (node->inputs[0]) || linear_operand (node->inputs[0])->type != GS_TYPE_F32)
    return NULL;

  Linear linear = as_linear (graph, node->inputs[0]);
  GsNode *weights = node->inputs[GS_CONV_WEIGHTS], *bias = node->inputs[GS_CONV_BIAS];
  if (linear.shift) {
    if (w->pad_begin[0] || w->pad_begin[1] || w->pad_end[0] || w->pad_end[1])
      return NULL;
    GsNode *terms =
        apply (graph, GS_BINARY_MUL, weights, across_weights (graph, node, linear.shift));
    GsNode *sums = gs_build_reduce (graph, GS_REDUCE_SUM, terms, 1, 3);
    bias = apply (graph, GS_BINARY_ADD, bias, gs_build_reshape (graph, sums, bias->shape));
  }
  return rebuild (graph, node, linear.x,
      apply (graph, GS_BINARY_MUL, weights, across_weights (graph, node, linear.scale)), bias);
}

static GsNode *
padding_into_window (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  const GsNode *pad = node->inputs[0];
  GsNode conv = *node;

  if (node->op != GS_OP_CONV || pad->op != GS_OP_PAD || pad->params.pad.value != 0)
    return NULL;

  const GsShape *inner = &pad->inputs[0]->shape;
  if (inner->dims[0] != pad->shape.dims[0] || inner->dims[3] != pad->shape.dims[3] ||
      MAX (pad->shape.dims[1], pad->shape.dims[2]) > 1 << 22)
    return NULL;
  for (int i = 0; i < 2; i++) {
    int before = pad->params.pad.before[1 + i];
    conv.params.window.pad_begin[i] += before;
    conv.params.window.pad_end[i] += pad->shape.dims[1 + i] - inner->dims[1 + i] - before;
  }
  return gs_build_on (graph, &conv, pad->inputs[0]);
}

GsGraph *
gs_graph_pass_fold (const GsGraph *graph)
{
  return gs_graph_rewrite (
      graph, (GsRule[]){ into_producer, into_consumer, padding_into_window, NULL });
}
