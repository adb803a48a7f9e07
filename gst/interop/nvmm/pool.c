/* Buffers as NVIDIA's elements expect them: one memory whose bytes are an NvBufSurface. */
#include "interop/nvmm/surface.h"

G_DECLARE_FINAL_TYPE (GstGpusegNvmmPool, gst_gpuseg_nvmm_pool, GST, GPUSEG_NVMM_POOL, GstBufferPool)

struct _GstGpusegNvmmPool {
  GstBufferPool parent;
  NvBufSurfaceAllocateParams request;
};

G_DEFINE_TYPE (GstGpusegNvmmPool, gst_gpuseg_nvmm_pool, GST_TYPE_BUFFER_POOL)

/* NVIDIA's converters and encoders take the matrix and range from the surface, not from the caps. A
 * format's first row stands for the colours that have no name. */
static NvBufSurfaceColorFormat
choose_format (const GsFrameDesc *desc)
{
#define ROW(name, matrix, limited, full) \
  { \
    name, GS_MATRIX_##matrix, \
    { \
      NVBUF_COLOR_FORMAT_##limited, NVBUF_COLOR_FORMAT_##full \
    } \
  }
  static const struct {
    const char *name;
    GsColourMatrix matrix;
    NvBufSurfaceColorFormat by_range[2];
  } formats[] = {
    ROW ("NV12", BT601, NV12, NV12_ER),
    ROW ("NV12", BT709, NV12_709, NV12_709_ER),
    ROW ("NV12", BT2020, NV12_2020, NV12_2020),
    ROW ("I420", BT601, YUV420, YUV420_ER),
    ROW ("I420", BT709, YUV420_709, YUV420_709_ER),
    ROW ("I420", BT2020, YUV420_2020, YUV420_2020),
    ROW ("Y444", BT601, YUV444, YUV444),
    ROW ("P010_10LE", BT601, NV12_10LE, NV12_10LE_ER),
    ROW ("P010_10LE", BT709, NV12_10LE_709, NV12_10LE_709_ER),
    ROW ("P010_10LE", BT2020, NV12_10LE_2020, NV12_10LE_2020),
    ROW ("UYVY", BT601, UYVY, UYVY_ER),
    ROW ("YUY2", BT601, YUYV, YUYV_ER),
    ROW ("YVYU", BT601, YVYU, YVYU_ER),
    ROW ("RGBA", BT601, RGBA, RGBA),
    ROW ("BGRx", BT601, BGRx, BGRx),
    ROW ("GRAY8", BT601, GRAY8, GRAY8),
  };
#undef ROW
  NvBufSurfaceColorFormat chosen = NVBUF_COLOR_FORMAT_INVALID;

  for (guint i = 0; i < G_N_ELEMENTS (formats); i++) {
    if (g_str_equal (formats[i].name, desc->format->name) &&
        (chosen == NVBUF_COLOR_FORMAT_INVALID || formats[i].matrix == desc->colour.matrix))
      chosen = formats[i].by_range[desc->colour.full_range != 0];
  }
  return chosen;
}

static void
destroy_surface (gpointer surface)
{
  gs_nvbuf_get ()->Destroy (surface);
}

static GstFlowReturn
gst_gpuseg_nvmm_pool_alloc_buffer (
    GstBufferPool *pool, GstBuffer **buffer, GstBufferPoolAcquireParams *params)
{
  NvBufSurfaceAllocateParams request = GST_GPUSEG_NVMM_POOL (pool)->request;
  NvBufSurface *surface = NULL;

  if (gs_nvbuf_get ()->Allocate (&surface, 1, &request) != 0)
    return GST_FLOW_ERROR;
  surface->numFilled = 1;
  *buffer = gst_buffer_new_wrapped_full (GST_MEMORY_FLAG_NO_SHARE, surface, sizeof *surface, 0,
      sizeof *surface, surface, destroy_surface);
  return GST_FLOW_OK;
}

static void
gst_gpuseg_nvmm_pool_class_init (GstGpusegNvmmPoolClass *klass)
{
  GST_BUFFER_POOL_CLASS (klass)->alloc_buffer = gst_gpuseg_nvmm_pool_alloc_buffer;
}

static void
gst_gpuseg_nvmm_pool_init (GstGpusegNvmmPool *self)
{
}

GstBufferPool *
gs_nvbuf_pool_new (const GsFrameDesc *desc, int gpu)
{
  GstGpusegNvmmPool *self =
      gst_object_ref_sink (g_object_new (gst_gpuseg_nvmm_pool_get_type (), NULL));
  GstBufferPool *pool = GST_BUFFER_POOL (self);
  GstStructure *config = gst_buffer_pool_get_config (pool);

  self->request.memtag = NvBufSurfaceTag_VIDEO_CONVERT;
  self->request.params = (NvBufSurfaceCreateParams){
    .gpuId = gpu,
    .width = desc->width,
    .height = desc->height,
    .colorFormat = choose_format (desc),
    .layout = NVBUF_LAYOUT_PITCH,
    .memType = NVBUF_MEM_DEFAULT,
  };
  gst_buffer_pool_config_set_params (config, NULL, sizeof (NvBufSurface), 0, 0);
  gst_buffer_pool_set_config (pool, config);
  return pool;
}
