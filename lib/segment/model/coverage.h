/* Which part of the picture each of a graph's tensors stands for. Convolutions without padding lose
 * the edges, and a graph may crop or pad. */
#pragma once

#include "segment/model/axes.h"

/* From edge to edge, in the picture's pixels. Both are NaN where the graph does not tell. */
typedef struct {
  double start, length;
} GsReach;

typedef struct {
  GsReach rows, columns;
} GsCoverage;

/* One for each node, by id, given gs_graph_find_axes(). Free it with g_free(). */
GsCoverage *gs_graph_find_coverage (const GsGraph *graph, const GsAxes *axes);
