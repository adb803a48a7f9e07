#include "core/memory/pool.h"

G_DECLARE_FINAL_TYPE (GstGpusegPool, gst_gpuseg_pool, GST, GPUSEG_POOL, GstVideoBufferPool)

struct _GstGpusegPool {
  GstVideoBufferPool parent;
  GstGpusegContext *context; /* the allocator holds the reference */
  GstAllocator *allocator;
};

G_DEFINE_TYPE (GstGpusegPool, gst_gpuseg_pool, GST_TYPE_VIDEO_BUFFER_POOL)

/* Upstream elements put their own choice of allocator in the configuration. */
static gboolean
gst_gpuseg_pool_set_config (GstBufferPool *pool, GstStructure *config)
{
  GstAllocationParams params;

  gst_allocation_params_init (&params);
  gst_buffer_pool_config_get_allocator (config, NULL, &params);
  gst_buffer_pool_config_set_allocator (config, GST_GPUSEG_POOL (pool)->allocator, &params);
  return GST_BUFFER_POOL_CLASS (gst_gpuseg_pool_parent_class)->set_config (pool, config);
}

static GstFlowReturn
gst_gpuseg_pool_acquire_buffer (
    GstBufferPool *pool, GstBuffer **buffer, GstBufferPoolAcquireParams *params)
{
  GstFlowReturn flow =
      GST_BUFFER_POOL_CLASS (gst_gpuseg_pool_parent_class)->acquire_buffer (pool, buffer, params);
  GstGpusegBlock *block = flow == GST_FLOW_OK
      ? gst_gpuseg_buffer_peek_block (*buffer, GST_GPUSEG_POOL (pool)->context)
      : NULL;

  if (block)
    gst_gpuseg_block_discard (block);
  return flow;
}

static void
gst_gpuseg_pool_finalize (GObject *object)
{
  GstAllocator *allocator = GST_GPUSEG_POOL (object)->allocator;

  G_OBJECT_CLASS (gst_gpuseg_pool_parent_class)->finalize (object);
  gst_object_unref (allocator);
}

static void
gst_gpuseg_pool_class_init (GstGpusegPoolClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = gst_gpuseg_pool_finalize;
  GST_BUFFER_POOL_CLASS (klass)->set_config = gst_gpuseg_pool_set_config;
  GST_BUFFER_POOL_CLASS (klass)->acquire_buffer = gst_gpuseg_pool_acquire_buffer;
}

static void
gst_gpuseg_pool_init (GstGpusegPool *self)
{
}

GstBufferPool *
gst_gpuseg_pool_new (GstGpusegContext *context, GstGpusegTransfers *transfers,
    GstGpusegAlarm *alarm, const GstVideoInfo *info, guint min_buffers)
{
  GstGpusegPool *self = gst_object_ref_sink (g_object_new (gst_gpuseg_pool_get_type (), NULL));
  GstBufferPool *pool = GST_BUFFER_POOL (self);
  GstStructure *config = gst_buffer_pool_get_config (pool);
  g_autoptr (GstCaps) caps = gst_video_info_to_caps (info);

  self->context = context;
  self->allocator = gst_gpuseg_allocator_new (context, transfers, alarm);
  gst_buffer_pool_config_set_params (config, caps, info->size, min_buffers, 0);
  gst_buffer_pool_config_add_option (config, GST_BUFFER_POOL_OPTION_VIDEO_META);
  gst_buffer_pool_set_config (pool, config);
  return pool;
}

GstBuffer *
gst_gpuseg_pool_take (GstBufferPool *pool, GError **error)
{
  GstBuffer *buffer = NULL;

  if (!gst_buffer_pool_set_active (pool, TRUE) ||
      gst_buffer_pool_acquire_buffer (pool, &buffer, NULL) != GST_FLOW_OK)
    g_set_error_literal (error, GS_ERROR, GS_ERROR_NO_MEMORY, "cannot allocate a buffer");
  return buffer;
}

void
gst_gpuseg_pool_clear (GstBufferPool **pool)
{
  if (*pool)
    gst_buffer_pool_set_active (*pool, FALSE);
  gst_clear_object (pool);
}
