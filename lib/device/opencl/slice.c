#include "device/opencl/slice.h"

#include "device/opencl/opencl.h"

GsBuffer *
gs_opencl_buffer_slice (const GsBuffer *whole, gsize offset, gsize size, GError **error)
{
  const cl_buffer_region region = { offset, size };
  cl_int status;
  cl_mem part =
      clCreateSubBuffer (whole->handle, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status);
  if (!gs_opencl_check (status, "clCreateSubBuffer", error))
    return NULL;

  GsBuffer *self = gs_object_new (sizeof *self);
  *self = (GsBuffer){ .device = whole->device, .size = size, .handle = part };
  return self;
}
