/* What is left of quantisation in a graph of real numbers: some tensors hold only whole multiples
 * of one step, and so can be multiplied as small integers. */
#pragma once

#include "nn/ir/graph.h"

/* The numbers low * step to high * step. Zero is among them. */
typedef struct {
  double step;
  int low, high;
} GsLevels;

/* Whether the graph's form shows that @node has such levels, of 16 bits or so, provided that every
 * clip with a step is rounded. */
gboolean gs_node_find_levels (const GsNode *node, GsLevels *levels);

/* The coarsest levels, 256 at most, that hold @values, up to fp32's rounding. */
gboolean gs_values_find_levels (const float *values, gsize count, GsLevels *levels);
