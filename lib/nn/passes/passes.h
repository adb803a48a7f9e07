/* Rewrites that make a graph cheaper and leave its results the same, up to rounding. */
#pragma once

#include "nn/ir/graph.h"

/* In the order in which they run. */
typedef enum {
  GS_PASS_CONSTANTS = 1 << 0, /* computes what depends on no input */
  GS_PASS_SHARE = 1 << 1,     /* merges equal nodes */
  GS_PASS_IDIOMS = 1 << 2,    /* finds hard-swish, GELU, layer norm and the like, spelt out */
  GS_PASS_LAYOUT = 1 << 3,    /* moves transposes until they cancel or reach a port */
  GS_PASS_SIMPLIFY = 1 << 4,  /* gives operators their cheapest form */
  GS_PASS_FOLD = 1 << 5,      /* folds scales, shifts and padding into convolutions */
  GS_PASS_FUSE = 1 << 6,      /* fuses activations and residuals */
  GS_PASS_RANGES = 1 << 7,    /* marks the nodes that need fp32 */
  GS_PASS_ALL = (1 << 8) - 1,
} GsPasses;

/* Returns a new finished graph with the same ports, after every pass that is not in @skip. */
GsGraph *gs_graph_optimise (const GsGraph *graph, GsPasses skip, GError **error);
