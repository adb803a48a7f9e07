/* Which axes of a graph's tensors are the picture's. Sizes cannot tell: a table of 100 queries by
 * 81 classes is as good a rectangle as a mask. So rows and columns are followed from the input. */
#pragma once

#include "nn/ir/graph.h"

/* A picture's side of up to this many pixels may shrink to 1 in a network, and leave no trace. */
#define GS_VANISHING_SIDE 32

typedef enum {
  GS_AXIS_OTHER, /* channels, classes, queries; and every axis of size 1 */
  GS_AXIS_ROWS,  /* the picture's, at any resolution */
  GS_AXIS_COLUMNS,
  GS_AXIS_PIXELS, /* both, row after row */
  GS_AXIS_PLACES, /* positions in another order, such as a detector's anchors at several scales */
  GS_N_AXIS_KINDS
} GsAxisKind;

typedef struct {
  GsAxisKind kinds[GS_MAX_RANK];
  int rows, columns; /* that the axes of ROWS, COLUMNS or PIXELS span; 1 where there is none */
} GsAxes;

/* One for each node, by id. The picture is the graph's input 0, in NHWC. Free it with g_free(). */
GsAxes *gs_graph_find_axes (const GsGraph *graph);
