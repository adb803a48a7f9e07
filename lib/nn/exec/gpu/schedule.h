/* Lists a graph's steps, writes their kernels and lays out the arena. That touches no device, and
 * equal graphs and targets give equal schedules. */
#pragma once

#include "nn/exec/gpu/step.h"

GsSchedule *gs_schedule_new (const GsGraph *graph, const GsTarget *target, GError **error);
void gs_schedule_free (GsSchedule *schedule);

/* One line, such as "conv 1x1 -> 1x16x16x32 [direct 16x32, 16 groups of 256]". */
char *gs_step_describe (const GsStep *step);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsSchedule, gs_schedule_free)
