/* Rewrites operators whose own kernel would leave most of a GPU idle. */
#pragma once

#include "nn/exec/gpu/target.h"

/* Returns a finished graph with the same ports. */
GsGraph *gs_gpu_lower (const GsGraph *graph, const GsTarget *target, GError **error);

/* Marks as precise whatever only reshapes or copies a tensor that is. */
void gs_gpu_spread_precision (GsGraph *graph);
