/* Runs graphs on seeded inputs, and compares a GPU's results with the reference executor's. */
#pragma once

#include "nn/exec/plan.h"

/* A plan under the settings @tuning of GPUSEG_GPU_TUNING. */
GsPlan *new_tuned_plan (
    GsDevice *device, GsGraph *graph, GsPrecision precision, const char *tuning);

/* Returns the greatest relative L2 error among the outputs of @plan, which was made from @graph. */
double measure_error (GsDevice *device, GsPlan *plan, GsGraph *graph);
