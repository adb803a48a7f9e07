/* An application's own access to our memory on the device. */
#include "core/memory/memory.h"
#include "device/native.h"

static GsQueue *
adopt_queue (GstMemory *memory, gpointer native, GError **error)
{
  GstGpusegContext *context = gst_gpuseg_memory_get_context (memory);

  if (!context) {
    g_set_error (error, GS_ERROR, GS_ERROR_INVALID, "%s is not memory of gpuseg's",
        memory->allocator ? memory->allocator->mem_type : "this");
    return NULL;
  }
  return gs_queue_adopt (gst_gpuseg_context_get_device (context), native, error);
}

gpointer
gst_gpuseg_memory_begin_access (
    GstMemory *memory, GstMapFlags flags, gpointer native, GError **error)
{
  g_return_val_if_fail (memory != NULL, NULL);
  g_return_val_if_fail (flags && !(flags & ~GST_MAP_READWRITE), NULL);

  g_autoptr (GsQueue) queue = adopt_queue (memory, native, error);
  if (!queue)
    return NULL;
  if (!gst_memory_lock (memory, (GstLockFlags) flags)) {
    g_set_error_literal (
        error, GS_ERROR, GS_ERROR_INVALID, "the memory is shared, read-only or mapped otherwise");
    return NULL;
  }

  /* A writer may change only a part, so it needs the contents too. */
  GstGpusegBlock *block = gst_gpuseg_memory_peek_block (memory);
  gboolean uploaded;
  const GsBuffer *buffer = gst_gpuseg_block_begin_read (block, queue, queue, &uploaded, error);
  if (buffer && (flags & GST_MAP_WRITE))
    buffer = gst_gpuseg_block_begin_write (block, queue, error);
  if (!buffer)
    gst_memory_unlock (memory, (GstLockFlags) flags);
  return buffer ? buffer->handle : NULL;
}

gboolean
gst_gpuseg_memory_end_access (GstMemory *memory, GstMapFlags flags, gpointer native, GError **error)
{
  g_return_val_if_fail (memory != NULL && gst_gpuseg_memory_get_context (memory), FALSE);
  g_return_val_if_fail (flags && !(flags & ~GST_MAP_READWRITE), FALSE);

  g_autoptr (GsQueue) queue = adopt_queue (memory, native, error);
  g_autoptr (GsEvent) fence = queue ? gs_queue_signal (queue, error) : NULL;
  if (fence && (flags & GST_MAP_WRITE))
    gst_gpuseg_block_end_write (gst_gpuseg_memory_peek_block (memory), fence);
  else if (fence)
    gst_gpuseg_block_end_read (gst_gpuseg_memory_peek_block (memory), fence);
  gst_memory_unlock (memory, (GstLockFlags) flags);
  return fence != NULL;
}

static GstPadProbeReturn
add_marker (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  GstQuery *query = GST_PAD_PROBE_INFO_QUERY (info);
  if (GST_QUERY_TYPE (query) != GST_QUERY_ALLOCATION)
    return GST_PAD_PROBE_OK;

  /* Sinks that have nothing to propose fail the query, and tee would then drop the whole answer. */
  g_autoptr (GstObject) parent = gst_pad_get_parent (pad);
  if (parent)
    GST_PAD_QUERYFUNC (pad) (pad, parent, query);
  gst_query_add_allocation_meta (query, gst_gpuseg_device_marker_get_type (), NULL);
  return GST_PAD_PROBE_HANDLED;
}

void
gst_gpuseg_pad_keep_on_device (GstPad *pad)
{
  g_return_if_fail (GST_IS_PAD (pad) && GST_PAD_IS_SINK (pad));

  gst_pad_add_probe (
      pad, GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM | GST_PAD_PROBE_TYPE_PUSH, add_marker, NULL, NULL);
  gst_pad_push_event (pad, gst_event_new_reconfigure ());
}
