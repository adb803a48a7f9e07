/* The map form as other forms see it: the step that finishes what they leave. */
#pragma once

#include "nn/exec/gpu/forms/form.h"

/* The cycles of the best map step for @task's root, at @cost a quad. */
double gs_map_estimate (const GsTask *task, GsCost cost, gboolean pooled);
