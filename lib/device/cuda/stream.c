/* Streams and their events. Each stream recycles its own events, so steady frames create none. */
#include "device/cuda/cuda.h"

/* Refcounted, since events outlive their queue. */
typedef struct {
  const GsCuda *cuda;
  CuHandle handle;
  GAsyncQueue *spare_events;
} Stream;

typedef struct {
  CuHandle handle;
  Stream *stream;
} Event;

static void
stream_clear (gpointer data)
{
  Stream *stream = data;
  for (Event *event; (event = g_async_queue_try_pop (stream->spare_events));) {
    GS_CUDA_STATUS (stream->cuda, cuEventDestroy, event->handle);
    g_free (event);
  }
  g_async_queue_unref (stream->spare_events);
}

CuHandle
gs_cuda_stream (const GsQueue *queue)
{
  return ((const Stream *) queue->handle)->handle;
}

gboolean
gs_cuda_queue_open (GsQueue *queue, GError **error)
{
  Stream stream = { .cuda = queue->device->handle, .handle = queue->native };
  if (!queue->adopted &&
      !GS_CUDA_CALL (stream.cuda, error, cuStreamCreate, &stream.handle, CU_STREAM_NON_BLOCKING))
    return FALSE;
  queue->native = stream.handle;
  stream.spare_events = g_async_queue_new ();
  queue->handle = g_atomic_rc_box_dup (sizeof stream, &stream);
  return TRUE;
}

void
gs_cuda_queue_release (GsQueue *queue)
{
  Stream *stream = queue->handle;
  if (!queue->adopted)
    GS_CUDA_STATUS (stream->cuda, cuStreamDestroy, stream->handle);
  g_atomic_rc_box_release_full (stream, stream_clear);
}

void
gs_cuda_queue_drain (GsQueue *queue)
{
  const Stream *stream = queue->handle;
  GS_CUDA_STATUS (stream->cuda, cuStreamSynchronize, stream->handle);
}

gboolean
gs_cuda_signal (GsQueue *queue, GsEvent *self, GError **error)
{
  Stream *stream = queue->handle;
  Event *event = g_async_queue_try_pop (stream->spare_events);

  if (!event) {
    Event fresh = { .stream = stream };
    if (!GS_CUDA_CALL (stream->cuda, error, cuEventCreate, &fresh.handle, CU_EVENT_DISABLE_TIMING))
      return FALSE;
    event = g_memdup2 (&fresh, sizeof fresh);
  }
  if (!GS_CUDA_CALL (stream->cuda, error, cuEventRecord, event->handle, stream->handle)) {
    g_async_queue_push (stream->spare_events, event);
    return FALSE;
  }
  g_atomic_rc_box_acquire (stream);
  self->handle = event;
  return TRUE;
}

gboolean
gs_cuda_wait (GsQueue *queue, GsEvent *self, GError **error)
{
  const Stream *stream = queue->handle;
  const Event *event = self->handle;
  return GS_CUDA_CALL (stream->cuda, error, cuStreamWaitEvent, stream->handle, event->handle, 0);
}

gboolean
gs_cuda_event_poll (GsEvent *self, GError **error)
{
  const Event *event = self->handle;
  const GsCuda *cuda = event->stream->cuda;
  CuStatus status = GS_CUDA_STATUS (cuda, cuEventQuery, event->handle);

  if (status == CU_ERROR_NOT_READY)
    return FALSE;
  gs_cuda_check (&cuda->driver, status, "cuEventQuery", error);
  return TRUE;
}

void
gs_cuda_event_release (GsEvent *self)
{
  Event *event = self->handle;
  Stream *stream = event->stream;
  g_async_queue_push (stream->spare_events, event);
  g_atomic_rc_box_release_full (stream, stream_clear);
}
