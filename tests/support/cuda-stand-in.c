/* A stand-in for libcuda, so that the CUDA back end and NVRTC run where there is no GPU. Device
 * memory is host memory, copies happen at once, and launches do nothing. Like the driver, it
 * refuses calls with no current context; unlike it, it refuses the default stream too. */
#include "device/cuda/driver.h"

#include <stdlib.h>
#include <string.h>

enum { INVALID_VALUE = 1, INVALID_CONTEXT = 201, INVALID_HANDLE = 400 };

#define X(name, suffix, parameters) \
  __attribute__ ((visibility ("default"))) CuStatus name##suffix parameters;
GS_CUDA_FUNCTIONS (X)
#undef X

static _Thread_local int context_depth;

static CuStatus
in_context (void)
{
  return context_depth > 0 ? CU_SUCCESS : INVALID_CONTEXT;
}

static CuStatus
on_stream (CuHandle stream)
{
  return stream ? in_context () : INVALID_HANDLE;
}

/* Handles are heap blocks, so that a leak checker sees any that is not destroyed. */
static CuStatus
create (CuHandle *handle, size_t size)
{
  *handle = aligned_alloc (256, (size + 255) / 256 * 256);
  return *handle ? in_context () : CU_ERROR_OUT_OF_MEMORY;
}

static CuStatus
destroy (CuHandle handle)
{
  free (handle);
  return in_context ();
}

static CuStatus
copy (void *to, const void *from, size_t size, CuHandle stream)
{
  memcpy (to, from, size);
  return on_stream (stream);
}

#define HOST(address) GSIZE_TO_POINTER (address)

/* clang-format off */
CuStatus cuInit (unsigned flags) { return CU_SUCCESS; }
CuStatus cuDriverGetVersion (int *version) { *version = 99000; return CU_SUCCESS; }
CuStatus cuGetErrorString (CuStatus status, const char **text) { *text = "refused"; return CU_SUCCESS; }
CuStatus cuDeviceGetCount (int *count) { *count = 2; return CU_SUCCESS; }
CuStatus cuDeviceGet (int *device, int ordinal) { *device = ordinal; return CU_SUCCESS; }
CuStatus cuDeviceTotalMem_v2 (size_t *bytes, int device) { *bytes = 8UL << 30; return CU_SUCCESS; }
CuStatus cuDevicePrimaryCtxRetain (CuHandle *context, int device) { *context = ""; return CU_SUCCESS; }
CuStatus cuDevicePrimaryCtxRelease_v2 (int device) { return CU_SUCCESS; }
CuStatus cuCtxPushCurrent_v2 (CuHandle context) { context_depth++; return CU_SUCCESS; }
CuStatus cuCtxPopCurrent_v2 (CuHandle *context) { context_depth--; return CU_SUCCESS; }
CuStatus cuMemAlloc_v2 (CuAddress *address, size_t size) { return create ((CuHandle *) address, size); }
CuStatus cuMemFree_v2 (CuAddress address) { return destroy (HOST (address)); }
CuStatus cuMemHostAlloc (void **data, size_t size, unsigned flags) { return create (data, size); }
CuStatus cuMemFreeHost (void *data) { return destroy (data); }
CuStatus cuMemcpyHtoDAsync_v2 (CuAddress to, const void *from, size_t size, CuHandle stream) { return copy (HOST (to), from, size, stream); }
CuStatus cuMemcpyDtoHAsync_v2 (void *to, CuAddress from, size_t size, CuHandle stream) { return copy (to, HOST (from), size, stream); }
CuStatus cuMemcpyDtoDAsync_v2 (CuAddress to, CuAddress from, size_t size, CuHandle stream) { return copy (HOST (to), HOST (from), size, stream); }
CuStatus cuMemsetD8Async (CuAddress to, unsigned char value, size_t size, CuHandle stream) { memset (HOST (to), value, size); return on_stream (stream); }
CuStatus cuStreamCreate (CuHandle *stream, unsigned flags) { return flags & CU_STREAM_NON_BLOCKING ? create (stream, 1) : INVALID_VALUE; }
CuStatus cuStreamDestroy_v2 (CuHandle stream) { return destroy (stream); }
CuStatus cuStreamWaitEvent (CuHandle stream, CuHandle event, unsigned flags) { return on_stream (stream); }
CuStatus cuEventCreate (CuHandle *event, unsigned flags) { return create (event, 1); }
CuStatus cuEventDestroy_v2 (CuHandle event) { return destroy (event); }
CuStatus cuEventRecord (CuHandle event, CuHandle stream) { *(gint64 *) event = g_get_monotonic_time (); return on_stream (stream); }
CuStatus cuEventQuery (CuHandle event) { return in_context (); }
CuStatus cuEventElapsedTime (float *milliseconds, CuHandle from, CuHandle to) { *milliseconds = (*(gint64 *) to - *(gint64 *) from) / 1e3; return in_context (); }
CuStatus cuStreamSynchronize (CuHandle stream) { return on_stream (stream); }
CuStatus cuModuleLoadData (CuHandle *module, const void *image) { return create (module, 1); }
CuStatus cuModuleUnload (CuHandle module) { return destroy (module); }
CuStatus cuModuleGetFunction (CuHandle *function, CuHandle module, const char *name) { *function = module; return in_context (); }
CuStatus cuGraphCreate (CuHandle *graph, unsigned flags) { return create (graph, 1); }
CuStatus cuGraphDestroy (CuHandle graph) { return destroy (graph); }
CuStatus cuGraphInstantiateWithFlags (CuHandle *executable, CuHandle graph, unsigned long long flags) { return create (executable, 1); }
CuStatus cuGraphExecDestroy (CuHandle executable) { return destroy (executable); }
CuStatus cuGraphLaunch (CuHandle executable, CuHandle stream) { return on_stream (stream); }
/* clang-format on */

/* Device 0 has Jetson Orin's limits, and device 1 an H100's. */
CuStatus
cuDeviceGetAttribute (int *value, int attribute, int device)
{
  static const int values[][2] = {
    [CU_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = { 1024, 1024 },
    [CU_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK] = { 49152, 49152 },
    [CU_ATTRIBUTE_CLOCK_RATE] = { 1300000, 1980000 },
    [CU_ATTRIBUTE_MULTIPROCESSOR_COUNT] = { 16, 132 },
    [CU_ATTRIBUTE_INTEGRATED] = { 1, 0 },
    [CU_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = { 8, 9 },
    [CU_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR] = { 7, 0 },
  };
  if (attribute >= (int) G_N_ELEMENTS (values))
    return INVALID_VALUE;
  *value = values[attribute][device];
  return CU_SUCCESS;
}

CuStatus
cuDeviceGetName (char *name, int size, int device)
{
  g_strlcpy (name, device ? "stand-in sm_90" : "stand-in sm_87", size);
  return CU_SUCCESS;
}

static CuStatus
check_shape (const CuKernelNode *kernel)
{
  gboolean fits = kernel->grid[1] <= 65535 && kernel->grid[2] <= 65535 &&
      kernel->block[0] * kernel->block[1] * kernel->block[2] <= 1024;
  return fits ? in_context () : INVALID_VALUE;
}

CuStatus
cuLaunchKernel (CuHandle function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
    unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes, CuHandle stream,
    void **parameters, void **extra)
{
  CuKernelNode kernel = { .grid = { grid_x, grid_y, grid_z },
    .block = { block_x, block_y, block_z } };
  return stream ? check_shape (&kernel) : INVALID_HANDLE;
}

CuStatus
cuGraphAddKernelNode (CuHandle *node, CuHandle graph, const CuHandle *after, size_t n_after,
    const CuKernelNode *kernel)
{
  *node = graph;
  return check_shape (kernel);
}
