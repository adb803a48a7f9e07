#include "core/memory/block.h"

#include "image/frame.h"

#include <string.h>

typedef struct {
  GsBuffer *buffer;
  gboolean current; /* holds the contents, once @written has completed */
  GsEvent *written; /* the kernel or copy that last wrote this side, if it may not have ended */
} Side;

/* On the CPU back end there is only the host side, and there are no events. */
struct GstGpusegBlock {
  GstGpusegContext *context;
  gsize size;
  gboolean unified;
  GMutex lock;
  Side device, host;
  GPtrArray *readers; /* events after the kernels that read the device side */
};

static GsDevice *
device_of (const GstGpusegBlock *self)
{
  return gst_gpuseg_context_get_device (self->context);
}

static void
take_event (GsEvent **slot, GsEvent *event)
{
  g_clear_pointer (slot, gs_event_unref);
  *slot = event;
}

static gboolean
wait_on_host (GsEvent *event, GError **error)
{
  return !event || gs_event_wait (event, error);
}

static gboolean
wait_in_queue (GsQueue *queue, GsEvent *event, GError **error)
{
  return !event || gs_queue_wait (queue, event, error);
}

GstGpusegBlock *
gst_gpuseg_block_new (GstGpusegContext *context, gsize size)
{
  GstGpusegBlock *self = g_new0 (GstGpusegBlock, 1);
  self->context = context;
  self->size = size;
  self->unified = gs_device_is_unified (device_of (self));
  self->readers = g_ptr_array_new_with_free_func ((GDestroyNotify) gs_event_unref);
  g_mutex_init (&self->lock);
  return self;
}

void
gst_gpuseg_block_free (GstGpusegBlock *self)
{
  wait_on_host (self->device.written, NULL);
  wait_on_host (self->host.written, NULL);
  for (guint i = 0; i < self->readers->len; i++)
    wait_on_host (self->readers->pdata[i], NULL);

  take_event (&self->device.written, NULL);
  take_event (&self->host.written, NULL);
  g_ptr_array_unref (self->readers);
  if (!self->unified)
    gs_buffer_free (self->device.buffer);
  gs_buffer_free (self->host.buffer);
  g_mutex_clear (&self->lock);
  g_free (self);
}

gsize
gst_gpuseg_block_get_size (const GstGpusegBlock *self)
{
  return self->size;
}

static void
drop_finished_readers (GstGpusegBlock *self)
{
  for (guint i = self->readers->len; i-- > 0;) {
    if (gs_event_is_done (self->readers->pdata[i]))
      g_ptr_array_remove_index_fast (self->readers, i);
  }
}

static void
discard_side (Side *side)
{
  side->current = FALSE;
  if (side->written && gs_event_is_done (side->written))
    take_event (&side->written, NULL);
}

void
gst_gpuseg_block_discard (GstGpusegBlock *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  discard_side (&self->device);
  discard_side (&self->host);
}

/* Both sides start as zeros, so that the padding between rows never shows what was there before.
 * The host side has padding too: jpegenc reads a few bytes past the end of an odd-sized frame. */
static gboolean
allocate_host (GstGpusegBlock *self, GError **error)
{
  if (self->host.buffer)
    return TRUE;

  const gsize size = self->size + GS_FRAME_PADDING;
  self->host.buffer = self->unified ? gs_buffer_new_unified (device_of (self), size, error)
                                    : gs_buffer_new_pinned (device_of (self), size, error);
  if (self->host.buffer)
    memset (self->host.buffer->data, 0, size);
  return self->host.buffer != NULL;
}

static gboolean
allocate_device (GstGpusegBlock *self, GsQueue *queue, GError **error)
{
  if (self->device.buffer)
    return TRUE;
  if (self->unified) {
    self->device.buffer = allocate_host (self, error) ? self->host.buffer : NULL;
    return self->device.buffer &&
        gs_queue_upload (queue, self->device.buffer, 0, self->host.buffer->data, self->size, error);
  }
  self->device.buffer = gs_buffer_new (device_of (self), self->size + GS_FRAME_PADDING, error);
  return self->device.buffer &&
      gs_queue_zero (queue, self->device.buffer, 0, self->device.buffer->size, error);
}

/* Sleeps without the lock, so that a reader on the host never holds up one on the device. */
static gboolean
wait_unlocked (GstGpusegBlock *self, const Side *side, GError **error)
{
  g_autoptr (GsEvent) event = side->written ? gs_event_ref (side->written) : NULL;

  g_mutex_unlock (&self->lock);
  gboolean ok = wait_on_host (event, error);
  g_mutex_lock (&self->lock);
  return ok;
}

static void
wait_for_readers (GstGpusegBlock *self)
{
  for (drop_finished_readers (self); self->readers->len; drop_finished_readers (self))
    wait_unlocked (self, &(Side){ .written = self->readers->pdata[0] }, NULL);
}

guint8 *
gst_gpuseg_block_map (GstGpusegBlock *self, gboolean write, gboolean *downloaded, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (!allocate_host (self, error))
    return NULL;

  gboolean downloading = self->host.current && self->host.written;
  /* The device side's writer is a kernel whose result we need, or an upload that reads ours. */
  if ((write || downloading || !self->host.current) && !wait_unlocked (self, &self->device, error))
    return NULL;

  if (!self->host.current && self->device.current) {
    GsEvent *event = gst_gpuseg_context_download (
        self->context, self->host.buffer, self->device.buffer, self->size, error);
    if (!event)
      return NULL;
    take_event (&self->host.written, event);
    *downloaded = !self->unified;
  }
  self->host.current = TRUE;
  if (!wait_unlocked (self, &self->host, error))
    return NULL;
  if (write) {
    if (self->unified)
      wait_for_readers (self);
    self->device.current = FALSE;
    take_event (&self->host.written, NULL);
  }
  return self->host.buffer->data;
}

void
gst_gpuseg_block_touch (GstGpusegBlock *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  self->device.current = FALSE;
}

/* Orders @queue after everything that still uses the device side. */
static gboolean
claim_device (GstGpusegBlock *self, GsQueue *queue, GError **error)
{
  if (!allocate_device (self, queue, error) ||
      !wait_in_queue (queue, self->device.written, error) ||
      !wait_in_queue (queue, self->host.written, error))
    return FALSE;
  drop_finished_readers (self);
  for (guint i = 0; i < self->readers->len; i++) {
    if (!gs_queue_wait (queue, self->readers->pdata[i], error))
      return FALSE;
  }
  return TRUE;
}

/* Marks @side current from this point in @queue, where a copy into it has just been enqueued. */
static gboolean
fence_copy (Side *side, GsQueue *queue, GError **error)
{
  GsEvent *event = gs_queue_signal (queue, error);
  if (!event)
    return FALSE;
  take_event (&side->written, event);
  side->current = TRUE;
  return TRUE;
}

const GsBuffer *
gst_gpuseg_block_begin_read (
    GstGpusegBlock *self, GsQueue *queue, GsQueue *upload_queue, gboolean *uploaded, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (!self->device.current) {
    if (!allocate_host (self, error) || !claim_device (self, upload_queue, error) ||
        !gs_queue_upload (
            upload_queue, self->device.buffer, 0, self->host.buffer->data, self->size, error) ||
        !fence_copy (&self->device, upload_queue, error))
      return NULL;
    *uploaded = !self->unified;
  }
  return wait_in_queue (queue, self->device.written, error) ? self->device.buffer : NULL;
}

void
gst_gpuseg_block_end_read (GstGpusegBlock *self, GsEvent *fence)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  /* A still picture is read again and again, and never rewritten. */
  if (self->readers->len >= 8)
    drop_finished_readers (self);
  g_ptr_array_add (self->readers, gs_event_ref (fence));
}

const GsBuffer *
gst_gpuseg_block_begin_write (GstGpusegBlock *self, GsQueue *queue, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  return claim_device (self, queue, error) ? self->device.buffer : NULL;
}

void
gst_gpuseg_block_end_write (GstGpusegBlock *self, GsEvent *fence)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  /* The fence comes after all the events that it replaces. */
  g_ptr_array_set_size (self->readers, 0);
  take_event (&self->host.written, NULL);
  take_event (&self->device.written, gs_event_ref (fence));
  self->device.current = TRUE;
  self->host.current = FALSE;
}

gboolean
gst_gpuseg_block_prefetch (
    GstGpusegBlock *self, GsQueue *queue, gboolean *downloaded, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (self->host.current || !self->device.current)
    return TRUE;
  gboolean ok = allocate_host (self, error) && wait_in_queue (queue, self->device.written, error) &&
      gs_queue_download (
          queue, self->host.buffer->data, self->device.buffer, 0, self->size, error) &&
      fence_copy (&self->host, queue, error);
  *downloaded = ok && !self->unified;
  return ok;
}
