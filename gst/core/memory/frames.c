#include "core/memory/frames.h"

#include "core/memory/layout.h"

#define IN_FLIGHT GST_GPUSEG_FRAMES_IN_FLIGHT

typedef struct {
  GstGpusegBlock *block;
  gboolean write;
} Use;

typedef struct {
  GstBuffer *buffer; /* borrowed */
  GstMapInfo map;
  GsBuffer wrapped;
} Mapping;

struct GstGpusegFrames {
  GstGpusegContext *context;
  GsDevice *device;
  GstGpusegTransfers *transfers;
  GsQueue *queue;
  GsQueue *upload_queue; /* so that a frame arrives while the one before is worked on */
  int flushing;

  /* A ring. When a slot's fence has completed, its staging is free. */
  struct {
    GsEvent *fence;
    GstGpusegBlock *staging;
  } slots[IN_FLIGHT];
  guint slot;

  /* The current frame's. */
  GArray *uses;
  GPtrArray *mappings;
  GPtrArray *kept;
};

static void
mapping_free (gpointer data)
{
  Mapping *mapping = data;
  gst_buffer_unmap (mapping->buffer, &mapping->map);
  g_free (mapping);
}

GstGpusegFrames *
gst_gpuseg_frames_new (GstGpusegContext *context, GstGpusegTransfers *transfers, GError **error)
{
  GstGpusegFrames *self = g_new0 (GstGpusegFrames, 1);

  self->context = gst_object_ref (context);
  self->device = gst_gpuseg_context_get_device (context);
  self->transfers = g_atomic_rc_box_acquire (transfers);
  self->uses = g_array_new (FALSE, FALSE, sizeof (Use));
  self->mappings = g_ptr_array_new_with_free_func (mapping_free);
  self->kept = g_ptr_array_new_with_free_func ((GDestroyNotify) gst_buffer_unref);
  self->queue = gs_queue_new (self->device, error);
  self->upload_queue = self->queue ? gs_queue_new (self->device, error) : NULL;
  if (!self->upload_queue)
    g_clear_pointer (&self, gst_gpuseg_frames_free);
  return self;
}

void
gst_gpuseg_frames_free (GstGpusegFrames *self)
{
  gs_queue_free (self->upload_queue);
  gs_queue_free (self->queue);
  for (guint i = 0; i < IN_FLIGHT; i++) {
    g_clear_pointer (&self->slots[i].fence, gs_event_unref);
    g_clear_pointer (&self->slots[i].staging, gst_gpuseg_block_free);
  }
  g_ptr_array_unref (self->mappings);
  g_ptr_array_unref (self->kept);
  g_array_unref (self->uses);
  g_atomic_rc_box_release (self->transfers);
  gst_object_unref (self->context);
  g_free (self);
}

void
gst_gpuseg_frames_set_name (GstGpusegFrames *self, const char *name)
{
  g_autofree char *uploads = g_strconcat (name, " uploads", NULL);

  gs_queue_set_name (self->upload_queue, uploads);
  gs_queue_set_name (self->queue, name);
}

GsQueue *
gst_gpuseg_frames_get_queue (GstGpusegFrames *self)
{
  return self->queue;
}

void
gst_gpuseg_frames_set_flushing (GstGpusegFrames *self, gboolean flushing)
{
  g_atomic_int_set (&self->flushing, flushing);
}

gboolean
gst_gpuseg_frames_wait (GstGpusegFrames *self, GsEvent *fence, GError **error)
{
  return gs_event_wait_unless (fence, &self->flushing, error);
}

static gboolean
wait_for_slot (GstGpusegFrames *self, guint slot, GError **error)
{
  GsEvent *fence = self->slots[slot].fence;
  return !fence || gs_event_wait_unless (fence, &self->flushing, error);
}

gboolean
gst_gpuseg_frames_begin (GstGpusegFrames *self, GError **error)
{
  guint next = (self->slot + 1) % IN_FLIGHT;

  if (!wait_for_slot (self, next, error))
    return FALSE;
  self->slot = next;
  g_clear_pointer (&self->slots[next].fence, gs_event_unref);
  return TRUE;
}

gboolean
gst_gpuseg_frames_drain (GstGpusegFrames *self, GError **error)
{
  for (guint i = 1; i <= IN_FLIGHT; i++) {
    if (!wait_for_slot (self, (self->slot + i) % IN_FLIGHT, error))
      return FALSE;
  }
  return TRUE;
}

/* Maps only the memories that hold the bytes, so that one memory per plane is never merged. */
static gboolean
map_plane (GstGpusegFrames *self, GstBuffer *buffer, gsize offset, gsize size, GstMapFlags flags,
    GsPlane *plane, GError **error)
{
  g_autofree Mapping *mapping = g_new (Mapping, 1);
  guint first, count;

  if (!gst_buffer_find_memory (buffer, offset, size, &first, &count, &plane->offset) ||
      !gst_buffer_map_range (buffer, first, count, &mapping->map, flags))
    return gs_fail (error, GS_ERROR_DEVICE, "a frame cannot be mapped");
  mapping->buffer = buffer;
  mapping->wrapped = gs_buffer_wrap (mapping->map.data, mapping->map.size);
  plane->buffer = &mapping->wrapped;
  g_ptr_array_add (self->mappings, g_steal_pointer (&mapping));
  return TRUE;
}

static gboolean
map_for_reading (GstGpusegFrames *self, GstBuffer *buffer, const GstGpusegLayout *layout,
    GsFrame *frame, GError **error)
{
  for (guint p = 0; p < layout->n_planes; p++) {
    frame->planes[p].stride = layout->planes[p].stride;
    if (!map_plane (self, buffer, layout->planes[p].offset, layout->planes[p].size, GST_MAP_READ,
            &frame->planes[p], error))
      return FALSE;
  }
  return TRUE;
}

/* Copies the planes of @buffer, strides and all, into this frame's staging, and moves @layout. */
static GstGpusegBlock *
copy_to_staging (GstGpusegFrames *self, GstBuffer *buffer, GstGpusegLayout *layout, guint n_threads,
    GError **error)
{
  GstGpusegBlock **staging = &self->slots[self->slot].staging;
  GsFrame mapped;
  gsize size = 0;
  gboolean downloaded;

  if (!map_for_reading (self, buffer, layout, &mapped, error))
    return NULL;
  for (guint p = 0; p < layout->n_planes; p++) {
    layout->planes[p].offset = size;
    size += GST_ROUND_UP_N (layout->planes[p].size, (gsize) GS_BUFFER_ALIGNMENT);
  }
  if (*staging && gst_gpuseg_block_get_size (*staging) != size)
    g_clear_pointer (staging, gst_gpuseg_block_free);
  if (!*staging)
    *staging = gst_gpuseg_block_new (self->context, size);

  gst_gpuseg_block_discard (*staging);
  guint8 *data = gst_gpuseg_block_map (*staging, TRUE, &downloaded, error);
  for (guint p = 0; data && p < layout->n_planes; p++)
    gs_workers_copy (gs_device_get_workers (self->device), n_threads,
        data + layout->planes[p].offset, gs_plane_row (&mapped.planes[p], 0),
        layout->planes[p].size);
  return data ? *staging : NULL;
}

static void
note_use (GstGpusegFrames *self, GstGpusegBlock *block, gboolean write)
{
  Use use = { block, write };
  g_array_append_val (self->uses, use);
}

gboolean
gst_gpuseg_frames_read (GstGpusegFrames *self, GstBuffer *buffer, const GstVideoInfo *info,
    const GsFrameDesc *desc, guint n_threads, GsFrame *frame, GError **error)
{
  GstGpusegLayout layout;
  gboolean uploaded = FALSE;

  *frame = (GsFrame){ 0 };
  if (!gst_gpuseg_layout_read (&layout, buffer, info, desc, error))
    return FALSE;
  if (gs_device_is_cpu (self->device))
    return map_for_reading (self, buffer, &layout, frame, error);

  GstGpusegBlock *block = gst_gpuseg_buffer_peek_block (buffer, self->context);
  gsize start = block ? gst_buffer_peek_memory (buffer, 0)->offset : 0;
  const gboolean copied = !block;
  if (copied && !(block = copy_to_staging (self, buffer, &layout, n_threads, error)))
    return FALSE;

  const GsBuffer *device =
      gst_gpuseg_block_begin_read (block, self->queue, self->upload_queue, &uploaded, error);
  if (!device)
    return FALSE;
  self->transfers->uploads += uploaded || copied;
  note_use (self, block, FALSE);
  for (guint p = 0; p < layout.n_planes; p++)
    frame->planes[p] =
        (GsPlane){ device, start + layout.planes[p].offset, layout.planes[p].stride };
  return TRUE;
}

gboolean
gst_gpuseg_frames_write (GstGpusegFrames *self, GstBuffer *buffer, GsFrame *frame, GError **error)
{
  const GstVideoMeta *meta = gst_buffer_get_video_meta (buffer);
  GsPlane whole = { 0 };

  if (gs_device_is_cpu (self->device)) {
    if (!map_plane (self, buffer, 0, gst_buffer_get_size (buffer), GST_MAP_WRITE, &whole, error))
      return FALSE;
  } else {
    GstGpusegBlock *block = gst_gpuseg_buffer_peek_block (buffer, self->context);
    whole.buffer = gst_gpuseg_block_begin_write (block, self->queue, error);
    if (!whole.buffer)
      return FALSE;
    note_use (self, block, TRUE);
  }

  *frame = (GsFrame){ 0 };
  for (guint p = 0; p < meta->n_planes; p++)
    frame->planes[p] = (GsPlane){ whole.buffer, meta->offset[p], meta->stride[p] };
  return TRUE;
}

gboolean
gst_gpuseg_frames_write_kept (
    GstGpusegFrames *self, GstBuffer *buffer, GsFrame *frame, GError **error)
{
  if (!gst_gpuseg_frames_write (self, buffer, frame, error))
    return FALSE;
  g_ptr_array_add (self->kept, gst_buffer_ref (buffer));
  return TRUE;
}

gboolean
gst_gpuseg_frames_end (GstGpusegFrames *self, GError **error)
{
  GsEvent *fence = gs_queue_signal (self->queue, error);

  for (guint i = 0; fence && i < self->uses->len; i++) {
    const Use *use = &g_array_index (self->uses, Use, i);
    if (use->write)
      gst_gpuseg_block_end_write (use->block, fence);
    else
      gst_gpuseg_block_end_read (use->block, fence);
  }
  g_array_set_size (self->uses, 0);
  g_ptr_array_set_size (self->mappings, 0);
  g_ptr_array_set_size (self->kept, 0);
  self->slots[self->slot].fence = fence;
  return fence != NULL;
}

GsEvent *
gst_gpuseg_frames_peek_fence (GstGpusegFrames *self)
{
  return self->slots[self->slot].fence;
}

gboolean
gst_gpuseg_frames_prefetch (GstGpusegFrames *self, GstBuffer *buffer, GError **error)
{
  GstGpusegBlock *block = gst_gpuseg_buffer_peek_block (buffer, self->context);
  gboolean downloaded = FALSE;

  if (block && !gst_gpuseg_block_prefetch (block, self->queue, &downloaded, error))
    return FALSE;
  self->transfers->downloads += downloaded;
  return TRUE;
}
