/* The part of the CUDA driver API that we call, declared here so that building needs no toolkit. */
#pragma once

#include "base/error.h"

typedef int CuStatus;
typedef void *CuHandle; /* a context, stream, event, module, function, graph or node */
typedef unsigned long long CuAddress;

enum {
  CU_SUCCESS = 0,
  CU_ERROR_OUT_OF_MEMORY = 2,
  CU_ERROR_NOT_READY = 600,
};

enum {
  CU_STREAM_NON_BLOCKING = 1,
  CU_EVENT_DISABLE_TIMING = 2,
};

enum {
  CU_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 1,
  CU_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK = 8,
  CU_ATTRIBUTE_CLOCK_RATE = 13,
  CU_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
  CU_ATTRIBUTE_INTEGRATED = 18,
  CU_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
  CU_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
  CU_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97,
};

enum { CU_FUNCTION_MAX_DYNAMIC_SHARED_BYTES = 8, CU_FUNCTION_PREFERRED_SHARED_PERCENT = 9 };

/* The first version of the struct, which the unsuffixed cuGraphAddKernelNode takes. */
typedef struct {
  CuHandle function;
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  void **parameters;
  void **extra;
} CuKernelNode;

enum { CU_HOST_ALLOC_DEVICE_MAP = 2 };

enum { CU_CAPTURE_GLOBAL, CU_CAPTURE_THREAD_LOCAL, CU_CAPTURE_RELAXED };

enum { CU_MEMORY_HOST = 1, CU_MEMORY_DEVICE, CU_MEMORY_ARRAY };

typedef struct {
  size_t x_bytes, y;
  int type;
  void *host;
  CuAddress device;
  CuHandle array;
  size_t pitch;
} CuCopySide;

typedef struct {
  CuCopySide from, to;
  size_t row_bytes, rows;
} CuCopy2d;

enum { CU_EGL_FRAME_ARRAY, CU_EGL_FRAME_PITCH };

typedef struct {
  void *planes[3]; /* arrays or addresses, as @type says */
  unsigned width, height, depth, pitch, n_planes, n_channels;
  int type, colour_format, array_format;
} CuEglFrame;

/* X (name, the suffix of the exported symbol, parameters). All are in CUDA 11.4 (JetPack 5). */
#define GS_CUDA_FUNCTIONS(X) \
  X (cuInit, , (unsigned flags)) \
  X (cuDriverGetVersion, , (int *version)) \
  X (cuGetErrorString, , (CuStatus status, const char **text)) \
  X (cuDeviceGetCount, , (int *count)) \
  X (cuDeviceGet, , (int *device, int ordinal)) \
  X (cuDeviceGetName, , (char *name, int size, int device)) \
  X (cuDeviceGetAttribute, , (int *value, int attribute, int device)) \
  X (cuDeviceTotalMem, _v2, (size_t * bytes, int device)) \
  X (cuDevicePrimaryCtxRetain, , (CuHandle * context, int device)) \
  X (cuDevicePrimaryCtxRelease, _v2, (int device)) \
  X (cuCtxPushCurrent, _v2, (CuHandle context)) \
  X (cuCtxPopCurrent, _v2, (CuHandle * context)) \
  X (cuCtxGetDevice, , (int *device)) \
  X (cuCtxSynchronize, , (void) ) \
  X (cuThreadExchangeStreamCaptureMode, , (int *mode)) \
  X (cuMemAlloc, _v2, (CuAddress * address, size_t size)) \
  X (cuMemFree, _v2, (CuAddress address)) \
  X (cuMemGetAddressRange, _v2, (CuAddress * start, size_t * size, CuAddress address)) \
  X (cuMemHostAlloc, , (void **data, size_t size, unsigned flags)) \
  X (cuMemFreeHost, , (void *data)) \
  X (cuMemcpyHtoDAsync, _v2, (CuAddress to, const void *from, size_t size, CuHandle stream)) \
  X (cuMemcpyDtoHAsync, _v2, (void *to, CuAddress from, size_t size, CuHandle stream)) \
  X (cuMemcpyDtoDAsync, _v2, (CuAddress to, CuAddress from, size_t size, CuHandle stream)) \
  X (cuMemcpy2DAsync, _v2, (const CuCopy2d *copy, CuHandle stream)) \
  X (cuMemsetD8Async, , (CuAddress to, unsigned char value, size_t size, CuHandle stream)) \
  X (cuStreamCreate, , (CuHandle * stream, unsigned flags)) \
  X (cuStreamDestroy, _v2, (CuHandle stream)) \
  X (cuStreamSynchronize, , (CuHandle stream)) \
  X (cuStreamWaitEvent, , (CuHandle stream, CuHandle event, unsigned flags)) \
  X (cuEventCreate, , (CuHandle * event, unsigned flags)) \
  X (cuEventDestroy, _v2, (CuHandle event)) \
  X (cuEventRecord, , (CuHandle event, CuHandle stream)) \
  X (cuEventQuery, , (CuHandle event)) \
  X (cuEventElapsedTime, , (float *milliseconds, CuHandle from, CuHandle to)) \
  X (cuModuleLoadData, , (CuHandle * module, const void *image)) \
  X (cuModuleUnload, , (CuHandle module)) \
  X (cuModuleGetFunction, , (CuHandle * function, CuHandle module, const char *name)) \
  X (cuFuncSetAttribute, , (CuHandle function, int attribute, int value)) \
  X (cuLaunchKernel, , \
      (CuHandle function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, \
          unsigned block_y, unsigned block_z, unsigned shared_bytes, CuHandle stream, \
          void **parameters, void **extra)) \
  X (cuGraphCreate, , (CuHandle * graph, unsigned flags)) \
  X (cuGraphDestroy, , (CuHandle graph)) \
  X (cuGraphAddKernelNode, , \
      (CuHandle * node, CuHandle graph, const CuHandle *after, size_t n_after, \
          const CuKernelNode *kernel)) \
  X (cuGraphInstantiateWithFlags, , \
      (CuHandle * executable, CuHandle graph, unsigned long long flags)) \
  X (cuGraphExecDestroy, , (CuHandle executable)) \
  X (cuGraphLaunch, , (CuHandle executable, CuHandle stream))

typedef struct {
  void *library;
  int version;                                                   /* 12060 for CUDA 12.6 */
#define X(name, suffix, parameters) CuStatus (*name) parameters; /* NOLINT: a declaration */
  GS_CUDA_FUNCTIONS (X)
#undef X
} GsCudaDriver;

/* Loads and initialises libcuda.so.1, or the library that $GPUSEG_CUDA_DRIVER names. It is never
 * unloaded, since it keeps threads of its own. */
gboolean gs_cuda_driver_load (GsCudaDriver *driver, GError **error);

/* Returns whether @status is success, and otherwise sets @error, naming @call. */
gboolean gs_cuda_check (
    const GsCudaDriver *driver, CuStatus status, const char *call, GError **error);
