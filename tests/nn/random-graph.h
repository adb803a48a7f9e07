/* Seeded graphs that mix every operator with the forms that the graph passes look for. */
#pragma once

#include "nn/ir/builder.h"

/* Finished, and not optimised. With inputs from -1 to 1, every tensor stays moderate, and no result
 * jumps with rounding. */
GsGraph *gs_random_graph_new (guint32 seed, guint n_steps);

/* The optimised @graph after every rewrite that the GPU executor has, for any executor to run. */
GsGraph *gs_lower_as_for_a_gpu (const GsGraph *graph);
