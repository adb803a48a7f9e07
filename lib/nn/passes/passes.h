/* The graph passes: rewrites that make a graph cheaper and leave its results the same, up to
 * rounding. */
#pragma once

#include "nn/ir/graph.h"

/* In the order in which they run. */
typedef enum {
  GS_GRAPH_PASS_CONSTANTS = 1 << 0, /* computes what depends on no input */
  GS_GRAPH_PASS_SHARE = 1 << 1,     /* merges equal nodes */
  GS_GRAPH_PASS_IDIOMS = 1 << 2,    /* finds hard-swish, GELU, layer norm and the like, spelt out */
  GS_GRAPH_PASS_LAYOUT = 1 << 3,    /* moves transposes until they cancel or reach a port */
  GS_GRAPH_PASS_SIMPLIFY = 1 << 4,  /* gives operators their cheapest form */
  GS_GRAPH_PASS_FOLD = 1 << 5,      /* folds scales, shifts and padding into convolutions */
  GS_GRAPH_PASS_FUSE = 1 << 6,      /* fuses activations and residuals */
  GS_GRAPH_PASS_RANGES = 1 << 7,    /* marks the nodes that need fp32 */
  GS_GRAPH_PASS_ALL = (1 << 8) - 1,
} GsGraphPasses;

/* Returns a new finished graph with the same ports, after every graph pass that is not in @skip. */
GsGraph *gs_graph_optimise (const GsGraph *graph, GsGraphPasses skip, GError **error);

/* Returns an optimised graph that does the work of @graph for @batch items at once, and gives each
 * the result that it would have alone. Axis 0 of every port, states too, counts the items: it is
 * the port's own first axis if that is 1 and not its only one, and else a new axis. A scalar port
 * becomes [batch, 1]. A @batch of 1 changes no port. The result shares @graph's weights, under a
 * key of its own. */
GsGraph *gs_graph_batch (GsGraph *graph, guint batch, GError **error);
