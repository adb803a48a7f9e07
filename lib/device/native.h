/* Sharing a device with other code that speaks CUDA or OpenCL. Not on the CPU back end. */
#pragma once

#include "device/device.h"

typedef struct {
  GsBackend backend;
  gpointer context; /* a CUcontext or cl_context */
  gpointer device;  /* OpenCL only: a cl_device_id of that context */
} GsNativeDevice;

/* Opens a device on somebody else's context. */
GsDevice *gs_device_adopt (const GsNativeDevice *native, GError **error);

/* Has @notify called once @device has closed and nothing uses its context, which for a device that
 * was given up is never. At most once, before the device is shared. */
void gs_device_notify_on_close (GsDevice *device, GDestroyNotify notify, gpointer data);

/* The handles are NULL on the CPU. */
const GsNativeDevice *gs_device_get_native (const GsDevice *device);

/* Presents somebody else's CUstream or in-order cl_command_queue, of @device's context. Freeing the
 * result neither waits for it nor destroys it, and its events may outlive both. */
GsQueue *gs_queue_adopt (GsDevice *device, gpointer native, GError **error);

/* The CUstream or cl_command_queue. */
gpointer gs_queue_get_native (const GsQueue *queue);

/* Makes later work in @queue wait, on the device, for all that is in @ahead now. */
static inline gboolean
gs_queue_follow (GsQueue *queue, GsQueue *ahead, GError **error)
{
  g_autoptr (GsEvent) event = gs_queue_signal (ahead, error);
  return event && gs_queue_wait (queue, event, error);
}
