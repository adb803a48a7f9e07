/* memory:CUDAMemory, and the GstCudaContext that its elements share. */
#include "core/memory/layout.h"
#include "device/native.h"
#include "interop/gstcuda.h"
#include "interop/kinds.h"

#define STREAM_FIELD "cuda-stream"

/* ---- Contexts ---- */

static gboolean
is_usable (GstGpusegContext *context)
{
  return gs_cuda_has_usual_driver (gst_gpuseg_context_get_device (context)) && gs_gstcuda_get ();
}

static gboolean
is_same_context (GstGpusegContext *ours, GstObject *theirs)
{
  return gs_gstcuda_get ()->context_get_handle (theirs) == gst_gpuseg_context_get_handle (ours);
}

static void
twin_free (gpointer twin)
{
  g_weak_ref_clear (twin);
  g_free (twin);
}

/* A context has one GstCudaContext at a time, since NVIDIA's elements compare the objects. The
 * reference is weak, because whichever of the two owns the CUcontext is kept alive by the other. */
static GWeakRef *
twin_of (GstGpusegContext *context)
{
  GWeakRef *twin = g_object_get_data (G_OBJECT (context), "gpuseg-cuda-twin");

  if (!twin) {
    twin = g_new0 (GWeakRef, 1);
    g_object_set_data_full (G_OBJECT (context), "gpuseg-cuda-twin", twin, twin_free);
  }
  return twin;
}

static GstObject *
acquire_twin (GstGpusegContext *context)
{
  GST_OBJECT_LOCK (context);
  GWeakRef *twin = twin_of (context);
  GstObject *theirs = g_weak_ref_get (twin);
  if (!theirs) {
    theirs = gs_gstcuda_get ()->context_new_wrapped (gst_gpuseg_context_get_handle (context),
        gs_device_get_info (gst_gpuseg_context_get_device (context))->id);
    if (theirs)
      g_object_set_data_full (
          G_OBJECT (theirs), "gpuseg-owner", gst_object_ref (context), gst_object_unref);
    g_weak_ref_set (twin, theirs);
  }
  GST_OBJECT_UNLOCK (context);
  return theirs;
}

static GstContext *
pack_context (GstGpusegContext *context)
{
  g_autoptr (GstObject) theirs = acquire_twin (context);
  if (!theirs)
    return NULL;

  /* The library's own carriers are persistent, which would keep our device open past NULL. */
  GstContext *carrier = gst_context_new (GS_GSTCUDA_CONTEXT_TYPE, FALSE);
  gst_structure_set (gst_context_writable_structure (carrier), GS_GSTCUDA_CONTEXT_TYPE,
      G_OBJECT_TYPE (theirs), theirs, "cuda-device-id", G_TYPE_UINT,
      (guint) gs_device_get_info (gst_gpuseg_context_get_device (context))->id, NULL);
  return carrier;
}

static GstGpusegContext *
adopt_context (GstContext *carrier, int id)
{
  const GsGstCuda *api = gs_gstcuda_get ();
  g_autoptr (GstObject) theirs = NULL;
  g_autoptr (GError) error = NULL;
  guint device = 0;

  if (!api ||
      !gst_structure_get (gst_context_get_structure (carrier), GS_GSTCUDA_CONTEXT_TYPE,
          api->context_get_type (), &theirs, NULL))
    return NULL;
  g_object_get (theirs, "cuda-device-id", &device, NULL);
  if (id >= 0 && (guint) id != device)
    return NULL;

  GstGpusegContext *context = g_object_get_data (G_OBJECT (theirs), "gpuseg-owner");
  if (context)
    return gst_object_ref (context);
  context = gst_gpuseg_context_new_wrapped_cuda (
      api->context_get_handle (theirs), theirs, gst_object_unref, &error);
  if (!context) {
    GST_WARNING ("cannot share %" GST_PTR_FORMAT ": %s", theirs, error->message);
    return NULL;
  }
  g_weak_ref_set (twin_of (context), gst_object_ref (theirs));
  return context;
}

/* ---- Memory ---- */

static gboolean
view_buffer (GstGpusegContext *context, const GstGpusegViewRequest *request, GstGpusegView *view,
    GError **error)
{
  const GsGstCuda *api = gs_gstcuda_get ();
  GstMemory *memory = gst_buffer_n_memory (request->buffer) == 1
      ? gst_buffer_peek_memory (request->buffer, 0)
      : NULL;
  GstGpusegLayout layout;
  GstMapInfo map;

  if (!memory || !api->is_memory (memory) ||
      !is_same_context (context, ((GsGstCudaMemory *) memory)->context))
    return TRUE;
  if (!gst_gpuseg_layout_read (
          &layout, request->buffer, &((GsGstCudaMemory *) memory)->info, request->desc, error))
    return FALSE;

  /* The map only keeps the library's books on which side is current; the address outlasts it. */
  if (!gst_memory_map (
          memory, &map, GS_GSTCUDA_MAP_DEVICE | (request->write ? GST_MAP_WRITE : GST_MAP_READ)))
    return gs_fail (error, GS_ERROR_DEVICE, "a frame in CUDAMemory cannot be mapped");
  for (guint p = 0; p < layout.n_planes; p++) {
    view->planes[p].address = (guintptr) map.data + layout.planes[p].offset;
    view->planes[p].stride = layout.planes[p].stride;
    view->sizes[p] = map.maxsize - layout.planes[p].offset;
  }
  gst_memory_unmap (memory, &map);

  /* By the library's rules, memory with no stream is finished when it is pushed. */
  gpointer stream = api->memory_get_stream ? api->memory_get_stream (memory) : NULL;
  view->stream = stream ? api->stream_get_handle (stream) : NULL;
  view->reachable = TRUE;
  return TRUE;
}

/* A reader that proposes a stream works in it, so frames that it orders need no wait on the host.
 */
static void
take_stream (GstGpusegContext *context, GstBufferPool *offered, GstStructure *config)
{
  if (!G_TYPE_CHECK_INSTANCE_TYPE (offered, gs_gstcuda_get ()->buffer_pool_get_type ()) ||
      !is_same_context (context, ((GsGstCudaPool *) offered)->context))
    return;

  g_autoptr (GstStructure) theirs = gst_buffer_pool_get_config (offered);
  const GValue *stream = gst_structure_get_value (theirs, STREAM_FIELD);
  if (stream)
    gst_structure_set_value (config, STREAM_FIELD, stream);
}

static GstBufferPool *
new_pool (GstGpusegContext *context, const GstVideoInfo *info, const GsFrameDesc *desc,
    GstBufferPool *offered, GError **error)
{
  /* It would start the last plane in the middle of a row, and then download the wrong bytes. */
  if (!gs_gstcuda_get ()->memory_get_stream && desc->format->n_planes == 3 &&
      desc->format->components[1].shift_y && desc->height % 2) {
    g_set_error (error, GS_ERROR, GS_ERROR_UNSUPPORTED,
        "GStreamer 1.22 cannot hold %s with an odd height in CUDAMemory", desc->format->name);
    return NULL;
  }

  g_autoptr (GstObject) theirs = acquire_twin (context);
  g_autoptr (GstBufferPool) pool = theirs ? gs_gstcuda_get ()->buffer_pool_new (theirs) : NULL;
  g_autoptr (GstCaps) caps = gst_video_info_to_caps (info);

  if (pool) {
    GstStructure *config = gst_buffer_pool_get_config (pool);
    gst_buffer_pool_config_set_params (config, caps, info->size, 0, 0);
    gst_buffer_pool_config_add_option (config, GST_BUFFER_POOL_OPTION_VIDEO_META);
    if (offered)
      take_stream (context, offered, config);
    if (gst_buffer_pool_set_config (pool, config))
      return g_steal_pointer (&pool);
  }
  g_set_error (error, GS_ERROR, GS_ERROR_NO_MEMORY, "cannot allocate %s %dx%d in CUDAMemory",
      desc->format->name, desc->width, desc->height);
  return NULL;
}

const GstGpusegForeign gst_gpuseg_cuda_memory = {
  .feature = "memory:CUDAMemory",
  /* Those that 1.22 can allocate; it aborts on any other. */
  .formats =
      "{NV12, NV21, I420, YV12, Y42B, Y444, YUY2, UYVY, P010_10LE, I420_10LE, RGB, BGR, RGBA,"
      "BGRA, ARGB, ABGR, RGBx, BGRx}",
  .is_usable = is_usable,
  .view = view_buffer,
  .new_pool = new_pool,
  .context_type = GS_GSTCUDA_CONTEXT_TYPE,
  .is_in_use = gs_gstcuda_is_loaded,
  .adopt_context = adopt_context,
  .pack_context = pack_context,
};
