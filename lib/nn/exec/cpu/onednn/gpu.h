/* Layers that are primitives of oneDNN's GPU runtime, which takes only Intel's OpenCL devices. Each
 * makes its whole tensor, in the caller's queue and in buffers of ours. */
#pragma once

#include "nn/exec/cpu/onednn/offload.h"
#include "nn/exec/cpu/onednn/primitive.h"

/* Makes a runtime on @device's own context, or says why oneDNN cannot run there. */
GsDnnlGpu *gs_dnnl_gpu_new (GsDevice *device, dnnl_engine_t *runtime, GError **error);

/* After the runtime's primitives, and before the runtime. */
void gs_dnnl_gpu_free (GsDnnlGpu *gpu);

/* As gs_cpu_lower_dnnl(). */
GsCpuValue *gs_dnnl_gpu_lower (GsCpuProgram *program, const GsNode *node);

/* As gs_cpu_add_activation() and gs_cpu_add_binary(). They add nothing and return NULL unless @x is
 * made on the device and oneDNN has such a primitive. */
GsCpuValue *gs_dnnl_gpu_add_activation (
    GsCpuProgram *program, GsCpuValue *x, GsActivation activation);
GsCpuValue *gs_dnnl_gpu_add_binary (
    GsCpuProgram *program, GsBinary kind, GsCpuValue *x, const GsNode *b);

/* Gives the layers their tensors. */
gboolean gs_dnnl_gpu_bind (GsCpuProgram *program, const GsCpuOffload *offload, GError **error);
