/* Rules that pay on some executors only. Each executor applies those that suit it to an optimised
 * graph, through gs_graph_rewrite(). They keep the graph's batch. */
#pragma once

#include "nn/passes/rewrite.h"

/* The widest queries and values for which attention is fused. */
#define GS_MAX_HEAD_CHANNELS 256

/* ---- attention.c ---- */

/* Makes one ATTENTION of two products with a softmax between them, as exporters write it. */
GsNode *gs_rule_fuse_attention (GsGraph *graph, const GsNode *node, const GsNode *old);

/* The reverse. */
GsNode *gs_rule_spell_attention (GsGraph *graph, const GsNode *node, const GsNode *old);

/* Makes two of an ATTENTION whose queries and sums would not fit in a tensor core's registers, each
 * for half of the values' channels. */
GsNode *gs_rule_halve_wide_attention (GsGraph *graph, const GsNode *node, const GsNode *old);

/* ---- moves.c ---- */

/* Makes one transposition of two with a reshape between them. */
GsNode *gs_rule_merge_transposes (GsGraph *graph, const GsNode *node, const GsNode *old);

/* Makes a COPY of a resize that only repeats each pixel. */
GsNode *gs_rule_repeat_pixels (GsGraph *graph, const GsNode *node, const GsNode *old);

/* Where a pointwise convolution's rows are rearranged and then added to something, rearranges its
 * input instead. The sum becomes its residual. */
GsNode *gs_rule_move_rows_first (GsGraph *graph, const GsNode *node, const GsNode *old);

/* ---- linear.c ---- */

/* Splits a pointwise convolution of joined tensors, so that those which were enlarged are convolved
 * before that, if it saves a great deal. */
GsNode *gs_rule_convolve_parts_first (GsGraph *graph, const GsNode *node, const GsNode *old);

/* Makes one convolution of a linear one and the pointwise one after it, if that is less work. */
GsNode *gs_rule_merge_convolutions (GsGraph *graph, const GsNode *node, const GsNode *old);

/* Gives a layer normalisation's scale and bias to the pointwise convolutions that read it. It is
 * left plain, and directly before each. */
GsGraph *gs_graph_pass_strip_normalisations (const GsGraph *graph);

/* ---- What they share ---- */

/* Whether @node is a RESHAPE or a COPY that keeps every row of channels whole. */
gboolean gs_node_moves_rows (const GsNode *node);

/* What the chain of such moves that ends with @node starts from. If @alone, the chain stops at any
 * tensor that has another reader. */
GsNode *gs_node_behind_row_moves (GsNode *node, gboolean alone);

/* The moves that lead from @start to @end, done to @x instead, which may have other channels. */
GsNode *gs_build_row_moves (GsGraph *graph, const GsNode *start, const GsNode *end, GsNode *x);
