/* Layers that are oneDNN primitives.
 *
 * On the CPU each band has a primitive of its own, on its own rows and scratchpad, and runs it with
 * OpenMP held to one thread: a team would spin between frames. gpu.h has the GPU's. */
#pragma once

#include "nn/exec/cpu/program.h"

/* Makes the runtime for @device, or says why oneDNN has none. */
GsCpuDnnl *gs_cpu_dnnl_new (GsDevice *device, GError **error);

/* Whether the program's engine would have oneDNN run @node. */
gboolean gs_cpu_dnnl_is_wanted (const GsCpuProgram *program, const GsNode *node);

/* A GsCpuLowerFunc that adds nothing, and returns NULL, if oneDNN has no such primitive. It stops
 * at a convolution's bias. */
GsCpuValue *gs_cpu_lower_dnnl (GsCpuProgram *program, const GsNode *node);

/* @dnnl may be NULL. */
gboolean gs_cpu_dnnl_uses_bf16 (const GsCpuDnnl *dnnl);
void gs_cpu_dnnl_free (GsCpuDnnl *dnnl);
