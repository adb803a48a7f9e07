/* Buffers that hold the mock's surfaces: their pool, and conversions. */
#include "mock.h"

G_DECLARE_FINAL_TYPE (GsMockPool, gs_mock_pool, GS, MOCK_POOL, GstBufferPool)

struct _GsMockPool {
  GstBufferPool parent;
  NvBufSurfaceAllocateParams request;
};

G_DEFINE_TYPE (GsMockPool, gs_mock_pool, GST_TYPE_BUFFER_POOL)

static void
destroy_surface (gpointer surface)
{
  NvBufSurfaceDestroy (surface);
}

static GstFlowReturn
alloc_buffer (GstBufferPool *pool, GstBuffer **buffer, GstBufferPoolAcquireParams *params)
{
  NvBufSurface *surface;

  if (NvBufSurfaceAllocate (&surface, 1, &GS_MOCK_POOL (pool)->request) != 0)
    return GST_FLOW_ERROR;
  surface->numFilled = 1;
  *buffer = gst_buffer_new_wrapped_full (GST_MEMORY_FLAG_NO_SHARE, surface, sizeof *surface, 0,
      sizeof *surface, surface, destroy_surface);
  return GST_FLOW_OK;
}

static void
gs_mock_pool_class_init (GsMockPoolClass *klass)
{
  GST_BUFFER_POOL_CLASS (klass)->alloc_buffer = alloc_buffer;
}

static void
gs_mock_pool_init (GsMockPool *self)
{
}

void
gs_nvmm_mock_set_pool (
    GstQuery *query, const GstVideoInfo *info, gboolean block_linear, guint count)
{
  g_autoptr (GsMockPool) self = gst_object_ref_sink (g_object_new (gs_mock_pool_get_type (), NULL));
  GstStructure *config = gst_buffer_pool_get_config (&self->parent);
  const GstVideoFormat format = GST_VIDEO_INFO_FORMAT (info);
  const gboolean tiles = block_linear && gs_nvmm_mock.default_type == NVBUF_MEM_SURFACE_ARRAY &&
      (format == GST_VIDEO_FORMAT_NV12 || format == GST_VIDEO_FORMAT_P010_10LE);

  self->request = (NvBufSurfaceAllocateParams){ NvBufSurfaceTag_VIDEO_CONVERT,
    { .memType = NVBUF_MEM_DEFAULT,
        .layout = tiles ? NVBUF_LAYOUT_BLOCK_LINEAR : NVBUF_LAYOUT_PITCH,
        .colorFormat = gs_nvmm_mock_find_format (info),
        .width = info->width,
        .height = info->height } };
  gst_buffer_pool_config_set_params (config, NULL, sizeof (NvBufSurface), count, count);
  gst_buffer_pool_set_config (&self->parent, config);
  while (gst_query_get_n_allocation_pools (query))
    gst_query_remove_nth_allocation_pool (query, 0);
  gst_query_add_allocation_pool (query, &self->parent, sizeof (NvBufSurface), count, count);
}

gboolean
gs_mock_port_read (GsMockPort *port, const GstCaps *caps)
{
  port->is_nvmm = gst_caps_features_contains (gst_caps_get_features (caps, 0), "memory:NVMM");
  return gst_video_info_from_caps (&port->info, caps);
}

/* Maps @buffer, or for NVMM a frame in ordinary memory. Returns the surface, if there is one. */
static NvBufSurface *
open_frame (const GsMockPort *port, GstBuffer *buffer, GstMapFlags flags, GstVideoFrame *frame)
{
  GstVideoInfo info = port->info;
  GstMapInfo map;

  if (!port->is_nvmm) {
    g_assert_true (gst_video_frame_map (frame, &info, buffer, flags));
    return NULL;
  }
  g_assert_true (gst_buffer_map (buffer, &map, GST_MAP_READ));
  NvBufSurface *surface = (NvBufSurface *) map.data;
  gst_buffer_unmap (buffer, &map);

  g_autoptr (GstBuffer) copy = gst_buffer_new_allocate (NULL, info.size, NULL);
  gs_nvmm_mock_read_colours (surface->surfaceList->colorFormat, &info);
  g_assert_true (gst_video_frame_map (frame, &info, copy, GST_MAP_READWRITE));
  return surface;
}

static gboolean
is_same_picture (const GstVideoInfo *a, const GstVideoInfo *b)
{
  return a->finfo == b->finfo && a->width == b->width && a->height == b->height &&
      a->colorimetry.matrix == b->colorimetry.matrix &&
      a->colorimetry.range == b->colorimetry.range;
}

void
gs_mock_convert (const GsMockPort *from, GstBuffer *in, const GsMockPort *to, GstBuffer *out)
{
  GstVideoFrame source, target;
  NvBufSurface *read = open_frame (from, in, GST_MAP_READ, &source);
  NvBufSurface *written = open_frame (to, out, GST_MAP_WRITE, &target);

  if (read)
    gs_nvmm_mock_copy (read, &source, FALSE);
  if (is_same_picture (&source.info, &target.info)) {
    gst_video_frame_copy (&target, &source);
  } else {
    GstVideoConverter *converter = gst_video_converter_new (&source.info, &target.info, NULL);
    gst_video_converter_frame (converter, &source, &target);
    gst_video_converter_free (converter);
  }
  if (written)
    gs_nvmm_mock_copy (written, &target, TRUE);
  gst_video_frame_unmap (&target);
  gst_video_frame_unmap (&source);
}
