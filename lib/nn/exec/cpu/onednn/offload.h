/* Runs a program on a GPU, where oneDNN's layers are in the queue and the others still on the host.
 *
 * The ports lie on the device. A tensor is copied across as soon as it is made if the other side
 * reads it, and a sweep on the host first waits for the queue. So a program whose layers are all
 * oneDNN's copies nothing and never waits. */
#pragma once

#include "nn/exec/cpu/schedule.h"

typedef struct GsCpuOffload GsCpuOffload;

/* The values' data must have been placed, in pinned memory. */
GsCpuOffload *gs_cpu_offload_new (GsCpuProgram *program, GError **error);

/* After the program, whose layers hold the buffers. */
void gs_cpu_offload_free (GsCpuOffload *offload);

/* The buffer that starts with @value, which is a port or is used by a layer on the device. */
const GsBuffer *gs_cpu_offload_locate (const GsCpuOffload *offload, const GsCpuValue *value);

/* Both surround every sweep. After the first, a sweep on the host may run; the second enqueues a
 * sweep on the device. */
gboolean gs_cpu_offload_begin (
    GsCpuOffload *offload, const GsCpuSweep *sweep, GsQueue *queue, GError **error);
gboolean gs_cpu_offload_end (
    GsCpuOffload *offload, const GsCpuSweep *sweep, GsQueue *queue, GError **error);
