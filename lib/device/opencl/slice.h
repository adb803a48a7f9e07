/* For libraries that take a cl_mem and no offset. */
#pragma once

#include "device/device.h"

/* Returns a buffer that is part of @whole, which is of the OpenCL back end. Free it first. @offset
 * is a multiple of GS_BUFFER_ALIGNMENT; a driver that wants more refuses. */
GsBuffer *gs_opencl_buffer_slice (const GsBuffer *whole, gsize offset, gsize size, GError **error);
