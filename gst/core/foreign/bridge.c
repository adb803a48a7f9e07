#include "core/foreign/bridge.h"

#include "device/native.h"

/* What the driver's 2D copies are fastest with. */
#define STAGING_PITCH 512

typedef struct {
  GstBuffer *buffer; /* borrowed; NULL unless the current frame uses it */
  GsBuffer memory;
  gpointer stream;
} Port;

/* With no fence, it ends the thread. */
typedef struct {
  GsEvent *fence;
  GstBuffer *buffer;
} Held;

struct GstGpusegBridge {
  GstGpusegContext *context;
  GstGpusegFrames *frames;
  GsDevice *device;
  GsQueue *queue;
  Port in, out;
  GsBuffer *staging; /* one will do, since its copies and its readers are in one queue */
  GAsyncQueue *held;
  GThread *thread; /* started on first use */
};

GstGpusegBridge *
gst_gpuseg_bridge_new (GstGpusegContext *context, GstGpusegFrames *frames)
{
  GstGpusegBridge *self = g_new0 (GstGpusegBridge, 1);

  self->context = context;
  self->frames = frames;
  self->device = gst_gpuseg_context_get_device (context);
  self->queue = gst_gpuseg_frames_get_queue (frames);
  self->held = g_async_queue_new ();
  return self;
}

void
gst_gpuseg_bridge_free (GstGpusegBridge *self)
{
  gst_gpuseg_bridge_drain (self);
  g_async_queue_unref (self->held);
  gs_buffer_free (self->staging);
  g_free (self);
}

/* ---- Holding buffers ---- */

static gpointer
release_in_turn (gpointer queue)
{
  for (;;) {
    g_autofree Held *held = g_async_queue_pop (queue);
    if (!held->fence)
      return NULL;
    gs_event_wait (held->fence, NULL);
    gs_event_unref (held->fence);
    gst_buffer_unref (held->buffer);
  }
}

static void
hold (GstGpusegBridge *self, GstBuffer *buffer, GsEvent *fence)
{
  if (!buffer || gs_event_is_done (fence))
    return;
  if (!self->thread)
    self->thread = g_thread_try_new ("gpuseg-release", release_in_turn, self->held, NULL);
  if (!self->thread) {
    gs_event_wait (fence, NULL);
    return;
  }
  Held held = { gs_event_ref (fence), gst_buffer_ref (buffer) };
  g_async_queue_push (self->held, g_memdup2 (&held, sizeof held));
}

void
gst_gpuseg_bridge_drain (GstGpusegBridge *self)
{
  if (!self->thread)
    return;
  g_async_queue_push (self->held, g_new0 (Held, 1));
  g_thread_join (g_steal_pointer (&self->thread));
}

/* ---- Planes ---- */

static gsize
row_bytes (const GsFrameDesc *desc, guint plane)
{
  return gs_format_row_bytes (desc->format, plane, desc->width);
}

static gsize
rows (const GsFrameDesc *desc, guint plane)
{
  return gs_format_plane_rows (desc->format, plane, desc->height);
}

/* Succeeds if the planes meet GsFrame's terms where they lie, with @padding behind each. */
static gboolean
use_in_place (GsDevice *device, const GstGpusegView *view, const GsFrameDesc *desc, gsize padding,
    GsBuffer *memory, GsFrame *frame)
{
  guintptr first = G_MAXSIZE, end = 0;

  for (guint p = 0; p < desc->format->n_planes; p++) {
    const GsCudaPlane *plane = &view->planes[p];
    gsize span = plane->stride * (rows (desc, p) - 1) + row_bytes (desc, p) + padding;
    if (plane->array || span > view->sizes[p])
      return FALSE;
    first = MIN (first, GST_ROUND_DOWN_N (plane->address, (guintptr) GS_BUFFER_ALIGNMENT));
    end = MAX (end, plane->address + span);
  }
  if (end - first > G_MAXUINT32)
    return FALSE;

  *memory = gs_cuda_wrap (device, first, end - first);
  for (guint p = 0; p < desc->format->n_planes; p++)
    frame->planes[p] = (GsPlane){ memory, view->planes[p].address - first, view->planes[p].stride };
  return TRUE;
}

static gboolean
reserve_staging (GstGpusegBridge *self, gsize size, GError **error)
{
  if (self->staging && self->staging->size >= size)
    return TRUE;
  if (self->staging && !gs_queue_finish (self->queue, error))
    return FALSE;
  gs_buffer_free (self->staging);
  self->staging = gs_buffer_new (self->device, size, error);
  return self->staging && gs_queue_zero (self->queue, self->staging, 0, size, error);
}

static gboolean
copy_in (GstGpusegBridge *self, const GstGpusegView *view, const GsFrameDesc *desc, GsFrame *frame,
    GError **error)
{
  gsize size = 0;

  for (guint p = 0; p < desc->format->n_planes; p++) {
    frame->planes[p].offset = size;
    frame->planes[p].stride = GST_ROUND_UP_N (row_bytes (desc, p), (gsize) STAGING_PITCH);
    size += frame->planes[p].stride * rows (desc, p);
  }
  if (!reserve_staging (self, size + GS_FRAME_PADDING, error))
    return FALSE;
  for (guint p = 0; p < desc->format->n_planes; p++) {
    GsPlane *plane = &frame->planes[p];
    const GsCudaPlane to = { (guintptr) self->staging->handle + plane->offset, plane->stride,
      NULL };
    plane->buffer = self->staging;
    if (!gs_cuda_copy_plane (
            self->queue, &to, &view->planes[p], row_bytes (desc, p), rows (desc, p), error))
      return FALSE;
  }
  return TRUE;
}

/* ---- Frames ---- */

static gboolean
follow_stream (GstGpusegBridge *self, gpointer stream, GError **error)
{
  g_autoptr (GsQueue) theirs = gs_queue_adopt (self->device, stream, error);
  return theirs && gs_queue_follow (self->queue, theirs, error);
}

static gboolean
lead_stream (GstGpusegBridge *self, gpointer stream, GsEvent *fence, GError **error)
{
  g_autoptr (GsQueue) theirs = gs_queue_adopt (self->device, stream, error);
  return theirs && gs_queue_wait (theirs, fence, error);
}

gboolean
gst_gpuseg_bridge_open (GstGpusegBridge *self, const GstGpusegForeign *kind,
    const GstGpusegViewRequest *request, guint n_threads, GsFrame *frame, GError **error)
{
  Port *port = request->write ? &self->out : &self->in;
  GstGpusegView view = { 0 };

  if (!kind->view (self->context, request, &view, error))
    return FALSE;
  if (!view.reachable && !request->write)
    return gst_gpuseg_frames_read (
        self->frames, request->buffer, request->info, request->desc, n_threads, frame, error);
  if (view.stream && !follow_stream (self, view.stream, error))
    return FALSE;

  port->buffer = request->buffer;
  port->stream = view.stream;
  *frame = (GsFrame){ 0 };
  if (use_in_place (self->device, &view, request->desc, request->write ? 0 : GS_FRAME_PADDING,
          &port->memory, frame))
    return TRUE;
  if (request->write)
    return gs_fail (error, GS_ERROR_UNSUPPORTED, "kernels cannot write a new %s buffer in place",
        kind->feature);
  return copy_in (self, &view, request->desc, frame, error);
}

gboolean
gst_gpuseg_bridge_close (GstGpusegBridge *self, GError **error)
{
  GstBuffer *in = g_steal_pointer (&self->in.buffer), *out = g_steal_pointer (&self->out.buffer);
  if (!in && !out)
    return TRUE;

  g_autoptr (GsEvent) fence = gs_queue_signal (self->queue, error);
  if (!fence)
    return FALSE;
  gboolean ready = !out ||
      (self->out.stream ? lead_stream (self, self->out.stream, fence, error)
                        : gst_gpuseg_frames_wait (self->frames, fence, error));
  hold (self, in, fence);
  /* A flush drops the output while it is still being written. */
  if (!ready)
    hold (self, out, fence);
  return ready;
}
