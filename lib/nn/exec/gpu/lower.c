#include "nn/exec/gpu/lower.h"

#include "nn/passes/rewrite.h"

/* One group takes a line this long in a few trips to memory. */
#define LONG_LINE 2048

/* Instance normalisation has one long line for each quad of channels, and a line is one group's
 * work. Channel means spread over the whole device, and fuse with their neighbours. */
static GsNode *
split_normalisation (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  const GsParams *params = &node->params;

  if (node->op != GS_OP_NORMALIZE || gs_node_rows (node) / graph->batch < LONG_LINE ||
      params->axis + params->n_axes != node->shape.rank - 1 ||
      gs_node_get_extents (node).outer != graph->batch)
    return NULL;

  GsNode *x = node->inputs[0];
  GsNode *mean = gs_build_reduce (graph, GS_REDUCE_MEAN, x, params->axis, params->n_axes);
  GsNode *centred = gs_build_binary (graph, GS_BINARY_SUB, x, mean);
  GsNode *squares = gs_build_binary (graph, GS_BINARY_MUL, centred, centred);
  GsNode *variance = gs_build_reduce (graph, GS_REDUCE_MEAN, squares, params->axis, params->n_axes);
  GsNode *deviation = gs_build_unary (graph, GS_UNARY_SQRT,
      gs_build_unary (graph, GS_UNARY_AFFINE, variance, 1, params->epsilon), 0, 0);
  GsNode *gain = gs_build_binary (graph, GS_BINARY_DIV, node->inputs[1], deviation);
  GsNode *result = gs_build_binary (
      graph, GS_BINARY_ADD, gs_build_binary (graph, GS_BINARY_MUL, centred, gain), node->inputs[2]);

  if (result) {
    centred->precise = squares->precise = TRUE;
    result->precise = old->precise;
  }
  return result;
}

GsGraph *
gs_gpu_lower (const GsGraph *graph, const GsTarget *target, GError **error)
{
  const GsRule rules[] = { target->lowering && target->teams ? split_normalisation : NULL, NULL };
  g_autoptr (GsGraph) lowered = gs_graph_rewrite (graph, rules);

  return gs_graph_finish (lowered, error) ? g_steal_pointer (&lowered) : NULL;
}
