#include "nn/exec/gpu/lower.h"

#include "nn/passes/rules.h"

#include <math.h>

/* One group takes a line this long in a few trips to memory. */
#define LONG_LINE 2048

#define MANY_SCORES (1 << 26)

static gboolean
has_long_lines (const GsGraph *graph, const GsNode *node)
{
  return node->op == GS_OP_NORMALIZE && gs_node_rows (node) / graph->batch >= LONG_LINE &&
      node->params.axis + node->params.n_axes == node->shape.rank - 1 &&
      gs_node_get_extents (node).outer == graph->batch;
}

static GsNode *
build_precise (GsGraph *graph, GsBinary kind, GsNode *a, GsNode *b)
{
  GsNode *node = gs_build_binary (graph, kind, a, b);

  if (node)
    node->precise = TRUE;
  return node;
}

/* Instance normalisation has one long line for each quad of channels, and a line is one group's
 * work. Channel means spread over the whole device, and fuse with their neighbours. */
static GsNode *
split_normalisation (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  const GsParams *params = &node->params;

  if (!has_long_lines (graph, node))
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

/* Both moments are taken at once, about the first pixel: being one of the values, it is near enough
 * to their mean that the variance does not cancel. */
static GsNode *
split_into_moments (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  const GsParams *params = &node->params;

  if (!has_long_lines (graph, node))
    return NULL;

  GsNode *x = node->inputs[0], *first = x;

  for (int i = 0; i < params->n_axes; i++)
    first = gs_build_slice (graph, first, params->axis + i, 0, 1, 1);

  GsNode *offsets = build_precise (graph, GS_BINARY_SUB, x, first);
  GsNode *offset = gs_build_reduce (graph, GS_REDUCE_MEAN, offsets, params->axis, params->n_axes);
  GsNode *energy = gs_build_reduce (graph, GS_REDUCE_MEAN,
      build_precise (graph, GS_BINARY_MUL, offsets, offsets), params->axis, params->n_axes);
  GsNode *variance = gs_build_unary (graph, GS_UNARY_CLIP,
      build_precise (
          graph, GS_BINARY_SUB, energy, build_precise (graph, GS_BINARY_MUL, offset, offset)),
      0, INFINITY);
  GsNode *deviation = gs_build_unary (graph, GS_UNARY_SQRT,
      gs_build_unary (graph, GS_UNARY_AFFINE, variance, 1, params->epsilon), 0, 0);
  GsNode *gain = build_precise (graph, GS_BINARY_DIV, node->inputs[1], deviation);
  GsNode *mean = build_precise (graph, GS_BINARY_ADD, first, offset);
  GsNode *scaled =
      gs_build_binary (graph, GS_BINARY_MUL, build_precise (graph, GS_BINARY_SUB, x, mean), gain);

  if (scaled)
    gain->keep = mean->keep = TRUE;
  return gs_build_binary (graph, GS_BINARY_ADD, scaled, node->inputs[2]);
}

/* Without tensor cores, two plain products are faster, but their scores take memory. */
static GsNode *
fuse_large_attention (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  if (node->op != GS_OP_MATMUL ||
      MAX (gs_shape_count (&node->inputs[0]->shape), gs_shape_count (&node->inputs[1]->shape)) <=
          MANY_SCORES)
    return NULL;
  return gs_rule_fuse_attention (graph, node, old);
}

void
gs_gpu_spread_precision (GsGraph *graph)
{
  for (guint id = 0; id < graph->nodes->len; id++) {
    GsNode *node = gs_graph_node (graph, id);

    if (node->op == GS_OP_RESHAPE || node->op == GS_OP_COPY)
      node->precise |= node->inputs[0]->precise;
  }
}

/* Replaces *@graph with @next, which is unfinished. */
static gboolean
advance (GsGraph **graph, GsGraph *next, GError **error)
{
  gs_graph_unref (*graph);
  *graph = next;
  if (!gs_graph_finish (next, error))
    return FALSE;
  gs_gpu_spread_precision (next);
  return TRUE;
}

static gboolean
apply (GsGraph **graph, gboolean wanted, GsRule rule, GError **error)
{
  return !wanted || advance (graph, gs_graph_rewrite (*graph, (GsRule[]){ rule, NULL }), error);
}

GsGraph *
gs_gpu_lower (const GsGraph *given, const GsTarget *target, GError **error)
{
  const gboolean matrix = target->half && target->matrix && target->teams;
  g_autoptr (GsGraph) graph = gs_graph_copy (given);
  const gboolean always = target->attention > 1 || (matrix && target->staged);
  gboolean ok = apply (&graph, target->attention,
                    always ? gs_rule_fuse_attention : fuse_large_attention, error) &&
      apply (&graph, matrix && target->staged, gs_rule_halve_wide_attention, error) &&
      apply (&graph, target->moves, gs_rule_merge_transposes, error) &&
      apply (&graph, target->moves, gs_rule_move_rows_first, error) &&
      apply (&graph, target->algebra, gs_rule_convolve_parts_first, error) &&
      apply (&graph, target->algebra, gs_rule_merge_convolutions, error) &&
      apply (&graph, target->moves, gs_rule_repeat_pixels, error);

  if (ok && target->absorbing && matrix) {
    ok = advance (&graph, gs_graph_pass_strip_normalisations (graph), error) &&
        advance (&graph, gs_graph_pass_share (graph), error);
  }
  ok = ok &&
      apply (&graph, target->lowering && target->teams,
          target->moments ? split_into_moments : split_normalisation, error);
  return ok ? g_steal_pointer (&graph) : NULL;
}
