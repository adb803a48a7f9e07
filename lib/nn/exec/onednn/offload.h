/* Runs a program on a GPU, where oneDNN's layers are in the queue and the others still on the host.
 *
 * The ports lie in an arena on the device, which is laid out as the host's. A tensor is copied
 * across as soon as it is made if the other side reads it, and a stage on the host first waits for
 * the queue. So a program whose layers are all oneDNN's copies nothing and never waits. */
#pragma once

#include "nn/exec/onednn/schedule.h"

typedef struct GsCpuOffload GsCpuOffload;

/* The values' data lies in @host, which is pinned and zeroed. */
GsCpuOffload *gs_cpu_offload_new (GsCpuProgram *program, const GsBuffer *host, GError **error);

/* After the program, whose layers hold parts of the arena. */
void gs_cpu_offload_free (GsCpuOffload *offload);

const GsBuffer *gs_cpu_offload_get_arena (const GsCpuOffload *offload);

/* Both surround every stage. After the first, a stage on the host may run; the second enqueues a
 * stage on the device. */
gboolean gs_cpu_offload_begin (
    GsCpuOffload *offload, const GsCpuStage *stage, GsQueue *queue, GError **error);
gboolean gs_cpu_offload_end (
    GsCpuOffload *offload, const GsCpuStage *stage, GsQueue *queue, GError **error);
