/* Orders a schedule's steps, and lays out its arena.
 *
 * A wave is a run of steps none of which reads what another of them makes. Where launches overlap,
 * only the first waits for the steps before it, and the others join it on the device. */
#pragma once

#include "nn/exec/gpu/step.h"

/* Call once the kernels are written. Sets the steps' order and joins, and the blocks' offsets. */
gboolean gs_schedule_arrange (GsSchedule *schedule, GError **error);
