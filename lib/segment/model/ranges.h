/* What a graph's operators tell about the numbers in each of its tensors. */
#pragma once

#include "nn/ir/graph.h"

typedef struct {
  double low, high;
  int n_ids; /* the choices of the argmax that they come from, or 0 */
  /* They hold a layer's scores, which nothing has squashed or normalised since. This tells logits
   * from a matte where the bounds are lost, as they are in a division. */
  gboolean raw;
  int n_shares;        /* the choices of the softmax that they come from, all still there; or 0 */
  gboolean has_pixels; /* the picture, input 0, reaches them by a way that has no weights */
} GsRange;

/* One for each node, by id. Free it with g_free(). */
GsRange *gs_graph_find_ranges (const GsGraph *graph);
