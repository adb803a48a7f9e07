/* What the graph passes share. None edits a graph: each builds a new one in a single walk. */
#pragma once

#include "nn/ir/builder.h"
#include "nn/passes/passes.h"

/* Returns what replaces @node, built in @graph; or NULL to keep it. @node's operands are already
 * those of @graph, where n_uses tells whether anything else reads them. @old is the original. */
typedef GsNode *(*GsRule) (GsGraph *graph, const GsNode *node, const GsNode *old);

/* Offers each node to @rules, which end with NULL, until one takes it. The result is unfinished. */
GsGraph *gs_graph_rewrite (const GsGraph *graph, const GsRule *rules);

/* The two ends of a walk, for a graph pass that walks by itself. */
void gs_rewrite_copy_port (GsGraph *graph, GArray *ports, const GsPort *old, GsNode *node);
GsGraph *gs_rewrite_begin (const GsGraph *old);

/* Whether @node's only reader may absorb it without the work being done twice. */
static inline gboolean
gs_node_is_private (const GsNode *node)
{
  return node->n_uses <= 1;
}

static inline gboolean
gs_node_is_unary (const GsNode *node, GsUnary kind)
{
  return node->op == GS_OP_UNARY && node->params.activation.kind == kind;
}

static inline gboolean
gs_node_is_binary (const GsNode *node, GsBinary kind)
{
  return node->op == GS_OP_BINARY && node->params.binary == kind &&
      node->params.activation.kind == GS_UNARY_NONE;
}

/* Whether @node is a constant that is @value throughout. */
gboolean gs_node_is_uniform (const GsNode *node, float *value);

/* Whether @node is a constant that varies only along the last axis of @x, which it broadcasts to.
 */
gboolean gs_node_is_per_channel (const GsNode *node, const GsNode *x);

/* Such a constant as a vector of @x's channels. */
GsNode *gs_build_channel_vector (GsGraph *graph, GsNode *constant, const GsNode *x);

/* Whether fp16 would overflow @constant, or lose all of it. */
gboolean gs_constant_needs_fp32 (const GsNode *constant);

/* Whether @node is a NORMALIZE that neither scales nor shifts. */
gboolean gs_node_is_plain_normalize (const GsNode *node);

/* @node with another first operand. */
GsNode *gs_build_on (GsGraph *graph, const GsNode *node, GsNode *operand);

/* Each returns an unfinished graph. */
GsGraph *gs_graph_pass_share (const GsGraph *graph);
GsGraph *gs_graph_pass_idioms (const GsGraph *graph);
GsGraph *gs_graph_pass_layout (const GsGraph *graph);
GsGraph *gs_graph_pass_simplify (const GsGraph *graph);
GsGraph *gs_graph_pass_fold (const GsGraph *graph);
GsGraph *gs_graph_pass_fuse (const GsGraph *graph);
GsGraph *gs_graph_pass_ranges (const GsGraph *graph);
