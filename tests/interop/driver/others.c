/* What other libraries ask of libcuda.so.1, beyond the stand-in's own calls. */
#include "interop/driver/calls.h"
#include "support/cuda-stand-in.h"

#define X(name, parameters) GS_STAND_IN_EXPORT CuStatus name parameters;
GS_OTHER_CUDA_FUNCTIONS (X)
#undef X

#define PITCH_ALIGNMENT 512

CuStatus
cuCtxCreate_v2 (CuHandle *context, unsigned flags, int device)
{
  GS_STAND_IN_ENTER ();
  *context = gs_stand_in_context_new (device);
  return cuCtxPushCurrent_v2 (*context);
}

CuStatus
cuCtxDestroy_v2 (CuHandle context)
{
  GS_STAND_IN_LOCK ();
  gs_stand_in_context_free (context);
  return CU_SUCCESS;
}

CuStatus
cuCtxGetLimit (size_t *value, int limit)
{
  *value = 1024;
  return CU_SUCCESS;
}

CuStatus
cuDeviceCanAccessPeer (int *can, int device, int peer)
{
  *can = FALSE;
  return CU_SUCCESS;
}

CuStatus
cuGetErrorName (CuStatus status, const char **name)
{
  return cuGetErrorString (status, name);
}

/* NVRTC looks for the driver's cache here. */
CuStatus
cuGetExportTable (const void **table, const void *id)
{
  *table = NULL;
  return CU_ERROR_INVALID_VALUE;
}

/* libgstcuda declares the size as 32 bits wide. */
CuStatus
cuMemAllocHost_v2 (void **data, unsigned size)
{
  return cuMemHostAlloc (data, size, 0);
}

CuStatus
cuMemAllocPitch_v2 (CuAddress *address, size_t *pitch, size_t width, size_t rows, unsigned element)
{
  *pitch = (width + PITCH_ALIGNMENT - 1) / PITCH_ALIGNMENT * PITCH_ALIGNMENT;
  return cuMemAlloc_v2 (address, *pitch * rows);
}

CuStatus
cuMemcpy2D_v2 (const CuCopy2d *copy)
{
  CuStatus status = cuMemcpy2DAsync_v2 (copy, NULL);
  return status == CU_SUCCESS ? cuStreamSynchronize (NULL) : status;
}

CuStatus
cuStreamDestroy (CuHandle stream)
{
  return cuStreamDestroy_v2 (stream);
}

CuStatus
cuArrayCreate_v2 (CuHandle *array, const CuArrayShape *shape)
{
  GS_STAND_IN_ENTER ();
  GsStandInArray *self = *array = gs_stand_in_new ("array", sizeof *self);

  self->row_bytes = shape->width * shape->n_channels * shape->format;
  self->rows = shape->height;
  self->data = gs_stand_in_memory_new (self->row_bytes * self->rows, FALSE);
  return CU_SUCCESS;
}

CuStatus
cuArrayDestroy (CuHandle array)
{
  GS_STAND_IN_LOCK ();
  gs_stand_in_memory_free (((GsStandInArray *) gs_stand_in_get ("array", array))->data, FALSE);
  gs_stand_in_free ("array", array);
  return CU_SUCCESS;
}

/* libgstcuda loads only if it finds these. */
#define UNUSED(name) \
  GS_STAND_IN_EXPORT CuStatus name (void); \
  CuStatus name (void) \
  { \
    gs_order_breach ("the stand-in has no " #name); \
  }

/* clang-format off */
UNUSED (cuCtxDisablePeerAccess) UNUSED (cuCtxEnablePeerAccess)
UNUSED (cuCtxSetLimit) UNUSED (cuDeviceGetUuid)
UNUSED (cuEventSynchronize) UNUSED (cuGLGetDevices_v2) UNUSED (cuGraphicsGLRegisterBuffer)
UNUSED (cuGraphicsGLRegisterImage) UNUSED (cuGraphicsMapResources)
UNUSED (cuGraphicsResourceGetMappedPointer_v2) UNUSED (cuGraphicsResourceSetMapFlags_v2)
UNUSED (cuGraphicsSubResourceGetMappedArray) UNUSED (cuGraphicsUnmapResources)
UNUSED (cuGraphicsUnregisterResource) UNUSED (cuIpcCloseMemHandle) UNUSED (cuIpcGetEventHandle)
UNUSED (cuIpcGetMemHandle) UNUSED (cuIpcOpenEventHandle) UNUSED (cuIpcOpenMemHandle)
UNUSED (cuMemcpyDtoD_v2) UNUSED (cuMemcpyDtoH_v2) UNUSED (cuMemcpyHtoD_v2)
UNUSED (cuMemsetD2D16Async) UNUSED (cuMemsetD2D16_v2) UNUSED (cuMemsetD2D32Async)
UNUSED (cuMemsetD2D32_v2) UNUSED (cuMemsetD2D8Async) UNUSED (cuMemsetD2D8_v2)
UNUSED (cuTexObjectCreate) UNUSED (cuTexObjectDestroy)
    /* clang-format on */
