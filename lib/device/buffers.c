#include "device/buffers.h"

gboolean
gs_buffers_new (GsDevice *device, const GsBufferRequest *requests, guint count, GError **error)
{
  for (guint i = 0; i < count; i++) {
    if (!(*requests[i].buffer = gs_buffer_new (device, requests[i].size, error)))
      return FALSE;
  }
  return TRUE;
}

GsBuffer *
gs_buffer_new_filled (GsDevice *device, gconstpointer data, gsize size, GError **error)
{
  g_autoptr (GsBuffer) buffer = gs_buffer_new (device, size, error);
  g_autoptr (GsQueue) queue = buffer ? gs_queue_new (device, error) : NULL;

  if (!queue ||
      !(data ? gs_queue_upload (queue, buffer, 0, data, size, error)
             : gs_queue_zero (queue, buffer, 0, size, error)) ||
      !gs_queue_finish (queue, error))
    return NULL;
  return g_steal_pointer (&buffer);
}
