#include "device/opencl/opencl.h"

static const struct {
  cl_int status;
  GsError code;
  const char *text;
} statuses[] = {
  { CL_DEVICE_NOT_AVAILABLE, GS_ERROR_DEVICE, "the device is not available" },
  { CL_COMPILER_NOT_AVAILABLE, GS_ERROR_DEVICE, "the driver has no compiler" },
  { CL_MEM_OBJECT_ALLOCATION_FAILURE, GS_ERROR_NO_MEMORY, "out of device memory" },
  { CL_OUT_OF_RESOURCES, GS_ERROR_DEVICE, "out of resources" },
  { CL_OUT_OF_HOST_MEMORY, GS_ERROR_NO_MEMORY, "out of host memory" },
  { CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, GS_ERROR_DEVICE, "earlier work failed" },
  { CL_INVALID_COMMAND_QUEUE, GS_ERROR_DEVICE, "the queue is no longer valid" },
  { CL_INVALID_KERNEL_NAME, GS_ERROR_DEVICE, "no such kernel" },
  { CL_INVALID_ARG_INDEX, GS_ERROR_DEVICE, "too many arguments" },
  { CL_INVALID_ARG_SIZE, GS_ERROR_DEVICE, "an argument has the wrong size" },
  { CL_INVALID_KERNEL_ARGS, GS_ERROR_DEVICE, "an argument is missing" },
  { CL_INVALID_WORK_GROUP_SIZE, GS_ERROR_DEVICE, "the work-group size is refused" },
  { CL_INVALID_BUFFER_SIZE, GS_ERROR_NO_MEMORY, "the buffer is too large" },
};

gboolean
gs_opencl_check (cl_int status, const char *call, GError **error)
{
  if (status == CL_SUCCESS)
    return TRUE;
  for (guint i = 0; i < G_N_ELEMENTS (statuses); i++) {
    if (statuses[i].status == status)
      return gs_fail (
          error, statuses[i].code, "%s: %s (OpenCL error %d)", call, statuses[i].text, status);
  }
  return gs_fail (error, GS_ERROR_DEVICE, "%s: OpenCL error %d", call, status);
}
