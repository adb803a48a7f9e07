/* Making and replacing the buffers of something that is being set up. */
#pragma once

#include "device/device.h"

/* A new buffer that holds @data, or zeros if that is NULL. It waits for the copy. */
GsBuffer *gs_buffer_new_filled (GsDevice *device, gconstpointer data, gsize size, GError **error);

typedef struct {
  GsBuffer **buffer;
  gsize size;
} GsBufferRequest;

/* After a failure, free those that were made. */
gboolean gs_buffers_new (
    GsDevice *device, const GsBufferRequest *requests, guint count, GError **error);

/* Frees *@slot, and puts @buffer there; or, if that is NULL, fails and leaves it. */
static inline gboolean
gs_buffer_replace (GsBuffer **slot, GsBuffer *buffer)
{
  if (buffer) {
    gs_buffer_free (*slot);
    *slot = buffer;
  }
  return buffer != NULL;
}
