/* Buffers as NVIDIA's elements expect them: one memory whose bytes are an NvBufSurface. */
#include "interop/nvmm/surface.h"

G_DECLARE_FINAL_TYPE (GstGpusegNvmmPool, gst_gpuseg_nvmm_pool, GST, GPUSEG_NVMM_POOL, GstBufferPool)

struct _GstGpusegNvmmPool {
  GstBufferPool parent;
  NvBufSurfaceAllocateParams request;
};

G_DEFINE_TYPE (GstGpusegNvmmPool, gst_gpuseg_nvmm_pool, GST_TYPE_BUFFER_POOL)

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
    .colorFormat = gs_nvbuf_format_choose (desc->format, &desc->colour)->id,
    .layout = NVBUF_LAYOUT_PITCH,
    .memType = NVBUF_MEM_DEFAULT,
  };
  gst_buffer_pool_config_set_params (config, NULL, sizeof (NvBufSurface), 0, 0);
  gst_buffer_pool_set_config (pool, config);
  return pool;
}
