/* Makes activations and residual additions the ending of the operator before them. */
#include "nn/passes/rewrite.h"

#include <string.h>

static gboolean
takes_activation (const GsNode *x)
{
  return (gs_node_is_conv (x) || x->op == GS_OP_BINARY) && x->type == GS_TYPE_F32 &&
      x->params.activation.kind == GS_UNARY_NONE && gs_node_is_private (x);
}

/* @x with operand @slot set, if @operand is not NULL, and with @params. */
static GsNode *
extend (GsGraph *graph, const GsNode *x, const GsParams *params, guint slot, GsNode *operand)
{
  GsNode *inputs[GS_CONV_N_OPERANDS];

  memcpy (inputs, x->inputs, x->n_inputs * sizeof (GsNode *));
  if (operand)
    inputs[slot] = operand;
  /* The fused node is still the convolution, so it keeps that name. */
  graph->layer = x->name;
  return gs_build_node (graph, x->op, params, inputs, x->n_inputs, NULL);
}

static GsNode *
activate (GsGraph *graph, const GsNode *x, GsActivation activation, float step, GsNode *slopes)
{
  GsParams params = x->params;

  params.activation = activation;
  params.step = step;
  params.residual_first = gs_node_is_conv (x) && x->inputs[GS_CONV_RESIDUAL];
  return extend (graph, x, &params, GS_CONV_SLOPES, slopes);
}

static GsNode *
activation (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  GsActivation f = node->params.activation;

  if (node->op != GS_OP_UNARY || !gs_unary_traits (f.kind)->fusable ||
      !takes_activation (node->inputs[0]))
    return NULL;
  return activate (graph, node->inputs[0], f, node->params.step, NULL);
}

static GsNode *
prelu (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  const GsNode *x = node->inputs[0];

  if (!gs_node_is_binary (node, GS_BINARY_PRELU) || !gs_node_is_conv (x) || !takes_activation (x) ||
      !gs_node_is_per_channel (node->inputs[1], x))
    return NULL;

  GsNode *slopes = gs_build_channel_vector (graph, node->inputs[1], x);
  if (!slopes || slopes->op != GS_OP_CONSTANT)
    return NULL;
  return activate (graph, x, (GsActivation){ GS_UNARY_LEAKY_RELU, 0, 0 }, 0, slopes);
}

static gboolean
takes_residual (const GsNode *x, const GsNode *residual)
{
  return gs_node_is_conv (x) && gs_node_is_private (x) && !x->inputs[GS_CONV_RESIDUAL] &&
      gs_shape_equal (&x->shape, &residual->shape);
}

/* Between two convolutions the later takes the other, so that the running order stays. */
static GsNode *
residual (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  if (!gs_node_is_binary (node, GS_BINARY_ADD))
    return NULL;

  int later = node->inputs[1]->id > node->inputs[0]->id;
  for (int i = 0; i < 2; i++) {
    GsNode *x = node->inputs[later ^ i], *other = node->inputs[!(later ^ i)];
    if (takes_residual (x, other))
      return extend (graph, x, &x->params, GS_CONV_RESIDUAL, other);
  }
  return NULL;
}

GsGraph *
gs_graph_pass_fuse (const GsGraph *graph)
{
  return gs_graph_rewrite (graph, (GsRule[]){ activation, prelu, residual, NULL });
}
