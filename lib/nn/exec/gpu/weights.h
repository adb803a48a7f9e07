/* Lays a schedule's constants out as its kernels read them. */
#pragma once

#include "nn/exec/gpu/schedule.h"

gsize gs_pack_get_size (const GsPack *pack);

/* Writes the pack at its offset in @weights, which starts as zeros. */
void gs_pack_fill (const GsSchedule *schedule, const GsPack *pack, guint8 *weights);
