/* Marks the tensors whose form alone shows that 16 bits will not do: those made from constants
 * outside fp16's range, from large integers, or by operators that square or sum without bound. */
#include "nn/passes/rewrite.h"

#include <math.h>

#define HALF_MAX 65504.0f
#define HALF_MIN_NORMAL 6.1e-5f

static gboolean
is_out_of_range (const float *values, gsize count, float least)
{
  float greatest = 0;

  for (gsize i = 0; i < count; i++)
    if (isfinite (values[i]) && fabsf (values[i]) > greatest)
      greatest = fabsf (values[i]);
  return greatest > HALF_MAX || (greatest > 0 && greatest < least);
}

static gboolean
has_unbounded_result (const GsNode *node)
{
  const GsActivation *f = &node->params.activation;

  if (node->op == GS_OP_REDUCE)
    return node->params.reduce == GS_REDUCE_SUM || node->params.reduce == GS_REDUCE_PRODUCT;
  if (f->kind == GS_UNARY_AFFINE)
    return is_out_of_range (&f->alpha, 1, HALF_MIN_NORMAL) ||
        is_out_of_range (&f->beta, 1, HALF_MIN_NORMAL);
  if (node->op == GS_OP_BINARY)
    return node->params.binary == GS_BINARY_POW ||
        (node->params.binary == GS_BINARY_MUL && node->inputs[0] == node->inputs[1]);
  return f->kind == GS_UNARY_EXP;
}

/* Whether a wide operand gives a wide result. Layers with weights end the chain, since training
 * keeps their results in range. */
static gboolean
passes_range_on (const GsNode *node)
{
  const GsActivation *f = &node->params.activation;

  if (f->kind == GS_UNARY_SIGMOID || f->kind == GS_UNARY_HARD_SIGMOID || f->kind == GS_UNARY_TANH ||
      (f->kind == GS_UNARY_CLIP && f->alpha >= -HALF_MAX && f->beta <= HALF_MAX))
    return FALSE;
  return !gs_node_is_conv (node) && node->op != GS_OP_SOFTMAX && node->op != GS_OP_NORMALIZE;
}

/* A vector is a bias, which may as well vanish. */
gboolean
gs_constant_needs_fp32 (const GsNode *constant)
{
  return is_out_of_range (gs_node_floats (constant), gs_shape_count (&constant->shape),
      constant->shape.rank == 1 ? 0 : HALF_MIN_NORMAL);
}

static gboolean
needs_fp32 (const GsNode *node)
{
  gboolean selects = node->op == GS_OP_GATHER || node->op == GS_OP_RESIZE;

  if (node->op == GS_OP_CONSTANT)
    return gs_constant_needs_fp32 (node);
  if (gs_node_is_conv (node))
    return node->inputs[GS_CONV_WEIGHTS]->precise;
  if (node->op == GS_OP_ATTENTION)
    return gs_node_needs_fp32 (node->inputs[GS_ATTENTION_VALUES]);
  for (guint i = 0; i < (selects ? 1 : node->n_inputs) && passes_range_on (node); i++)
    if (gs_node_needs_fp32 (node->inputs[i]))
      return TRUE;
  return has_unbounded_result (node);
}

GsGraph *
gs_graph_pass_ranges (const GsGraph *old)
{
  GsGraph *graph = gs_graph_copy (old);

  for (guint id = 0; id < graph->nodes->len; id++) {
    GsNode *node = gs_graph_node (graph, id);
    node->precise |= node->type == GS_TYPE_F32 && needs_fp32 (node);
  }
  for (guint i = 0; i < graph->states->len; i++) {
    GsState state = g_array_index (graph->states, GsState, i);
    GsNode *input = gs_graph_input (graph, state.input)->node;
    GsNode *output = gs_graph_output (graph, state.output)->node;

    input->precise = output->precise = input->precise || output->precise;
  }
  return graph;
}
