/* Shared by the OpenCL back end's files. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "device/backend.h"

/* Returns whether @status is success, and otherwise sets @error, naming @call. */
gboolean gs_opencl_check (cl_int status, const char *call, GError **error);

/* Returns every usable cl_device_id, GPUs first, or NULL with the reason that there is none. */
GPtrArray *gs_opencl_find_devices (GError **error);

void gs_opencl_describe (cl_device_id device, GsDeviceInfo *info);
