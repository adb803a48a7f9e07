/* A tensor's elements, in row-major order, as evenly spaced places in another's memory. Chains of
 * reshapes and copies can mostly be put so. */
#pragma once

#include "nn/ir/graph.h"

#define GS_MAX_VIEW_RUNS (2 * GS_MAX_RANK)

/* Nested loops, the outermost first. None has a size of 1, and no two could be one. */
typedef struct {
  int n_runs;
  gssize offset;
  struct {
    gssize size, stride;
  } runs[GS_MAX_VIEW_RUNS];
} GsView;

/* Of @rows of @channels, which start @pitch apart. It serves every reshape of them too. */
GsView gs_view_of_rows (gsize rows, gsize channels, gsize pitch);

/* Sets @part to the runs that @axis steps through, where @view has @shape. Returns FALSE if the
 * axis begins or ends in the middle of a step. */
gboolean gs_view_get_axis (const GsView *view, const GsShape *shape, int axis, GsView *part);

/* Turns @view of @copy's operand into one of its result, if there is such a thing. */
gboolean gs_view_apply_copy (GsView *view, const GsNode *copy);
