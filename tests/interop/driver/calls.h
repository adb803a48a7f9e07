/* Driver calls that the product does not make, and that the other party in these tests does. */
#pragma once

#include "device/cuda/driver.h"

typedef struct {
  size_t width, height;
  int format; /* 1 and 2 are unsigned integers of that many bytes */
  unsigned n_channels;
} CuArrayShape;

#define GS_OTHER_CUDA_FUNCTIONS(X) \
  X (cuCtxCreate_v2, (CuHandle * context, unsigned flags, int device)) \
  X (cuCtxDestroy_v2, (CuHandle context)) \
  X (cuCtxGetLimit, (size_t * value, int limit)) \
  X (cuDeviceCanAccessPeer, (int *can, int device, int peer)) \
  X (cuGetExportTable, (const void **table, const void *id)) \
  X (cuGetErrorName, (CuStatus status, const char **name)) \
  X (cuMemAllocHost_v2, (void **data, unsigned size)) \
  X (cuMemAllocPitch_v2, \
      (CuAddress * address, size_t * pitch, size_t width, size_t rows, unsigned element)) \
  X (cuMemcpy2D_v2, (const CuCopy2d *copy)) \
  X (cuArrayCreate_v2, (CuHandle * array, const CuArrayShape *shape)) \
  X (cuStreamDestroy, (CuHandle stream)) \
  X (cuArrayDestroy, (CuHandle array))

/* The process's libcuda.so.1, real or not, with every function under its exported name. */
typedef struct {
#define X(name, suffix, parameters) \
  CuStatus (*name##suffix) parameters; /* NOLINT: a declaration \
                                        */
  GS_CUDA_FUNCTIONS (X)
#undef X
#define X(name, parameters) CuStatus (*name) parameters; /* NOLINT: a declaration */
  GS_OTHER_CUDA_FUNCTIONS (X)
#undef X
} GsTestCuda;

/* Aborts if there is no such library. */
const GsTestCuda *gs_test_cuda (void);

/* Calls the driver, and aborts if that fails. */
#define GS_CU(function, ...) \
  G_STMT_START \
  { \
    const CuStatus status_ = gs_test_cuda ()->function (__VA_ARGS__); \
    if (status_ != CU_SUCCESS) \
      g_error (#function " gave CUDA error %d", status_); \
  } \
  G_STMT_END

static inline void
gs_test_cuda_leave (void)
{
  CuHandle context;
  GS_CU (cuCtxPopCurrent_v2, &context);
}
