#include "core/element/delivery.h"

#include "device/device.h"

#include <gst/allocators/allocators.h>

typedef struct {
  GstCaps *caps; /* borrowed */
  GstVideoInfo info;
  GstBufferPool *pool;
  guint size, min_buffers, max_buffers;
  GstAllocator *allocator;
  GstAllocationParams params;
  gboolean has_descriptors, reads_video_meta;
  GstVideoAlignment alignment;
} Wish;

static void
wish_clear (Wish *wish)
{
  gst_clear_object (&wish->pool);
  gst_clear_object (&wish->allocator);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Wish, wish_clear)

/* A reader may leave out any of the fields, which gst_buffer_pool_config_ would not accept. */
static void
read_alignment (const GstStructure *fields, GstVideoAlignment *alignment)
{
  gst_structure_get_uint (fields, "padding-top", &alignment->padding_top);
  gst_structure_get_uint (fields, "padding-bottom", &alignment->padding_bottom);
  gst_structure_get_uint (fields, "padding-left", &alignment->padding_left);
  gst_structure_get_uint (fields, "padding-right", &alignment->padding_right);
  for (guint p = 0; p < GST_VIDEO_MAX_PLANES; p++) {
    g_autofree char *name = g_strdup_printf ("stride-align%u", p);
    gst_structure_get_uint (fields, name, &alignment->stride_align[p]);
  }
}

static void
read_pool (GstQuery *answer, Wish *wish)
{
  GstAllocator *allocator = NULL;

  gst_query_parse_nth_allocation_pool (
      answer, 0, &wish->pool, &wish->size, &wish->min_buffers, &wish->max_buffers);
  if (!wish->pool)
    return;
  g_autoptr (GstStructure) config = gst_buffer_pool_get_config (wish->pool);
  gst_buffer_pool_config_get_allocator (config, &allocator, NULL);
  wish->has_descriptors |= GST_IS_FD_ALLOCATOR (allocator);
  read_alignment (config, &wish->alignment);
}

static gboolean
read_wish (GstQuery *answer, Wish *wish)
{
  const GstStructure *fields = NULL;
  guint index;

  gst_query_parse_allocation (answer, &wish->caps, NULL);
  if (!wish->caps || !gst_video_info_from_caps (&wish->info, wish->caps))
    return FALSE;

  if (gst_query_get_n_allocation_params (answer))
    gst_query_parse_nth_allocation_param (answer, 0, &wish->allocator, &wish->params);
  /* Some name an allocator only to say what they can import. */
  if (wish->allocator && GST_OBJECT_FLAG_IS_SET (wish->allocator, GST_ALLOCATOR_FLAG_CUSTOM_ALLOC))
    gst_clear_object (&wish->allocator);
  wish->has_descriptors = GST_IS_FD_ALLOCATOR (wish->allocator);
  if (gst_query_get_n_allocation_pools (answer))
    read_pool (answer, wish);

  wish->reads_video_meta = gst_query_find_allocation_meta (answer, GST_VIDEO_META_API_TYPE, &index);
  if (wish->reads_video_meta)
    gst_query_parse_nth_allocation_meta (answer, index, &fields);
  if (fields)
    read_alignment (fields, &wish->alignment);
  return TRUE;
}

static gboolean
wants_padding (const Wish *wish)
{
  GstVideoInfo padded = wish->info;
  GstVideoAlignment alignment = wish->alignment;

  return wish->reads_video_meta && gst_video_info_align (&padded, &alignment) &&
      padded.size != wish->info.size;
}

static gboolean
set_up (GstBufferPool *pool, const Wish *wish)
{
  GstStructure *config = gst_buffer_pool_get_config (pool);
  GstAllocator *allocator = wish->allocator;
  const guint size = MAX (wish->size, wish->info.size);

  if (!allocator)
    gst_buffer_pool_config_get_allocator (config, &allocator, NULL);
  gst_buffer_pool_config_set_allocator (config, allocator, &wish->params);
  gst_buffer_pool_config_set_params (
      config, wish->caps, size, wish->min_buffers, pool == wish->pool ? wish->max_buffers : 0);
  if (wish->reads_video_meta)
    gst_buffer_pool_config_add_option (config, GST_BUFFER_POOL_OPTION_VIDEO_META);
  if (wants_padding (wish)) {
    gst_buffer_pool_config_add_option (config, GST_BUFFER_POOL_OPTION_VIDEO_ALIGNMENT);
    gst_buffer_pool_config_set_video_alignment (config, &wish->alignment);
  }

  /* A pool refuses a configuration that it has had to adjust, and then takes its own version. */
  if (!gst_buffer_pool_set_config (pool, config)) {
    g_autoptr (GstStructure) adjusted = gst_buffer_pool_get_config (pool);
    if (!gst_buffer_pool_config_validate_params (adjusted, wish->caps, size, 0, 0) ||
        !gst_buffer_pool_set_config (pool, g_steal_pointer (&adjusted)))
      return FALSE;
  }
  return gst_buffer_pool_set_active (pool, TRUE);
}

GstBufferPool *
gst_gpuseg_delivery_pool_new (GstQuery *answer)
{
  g_auto (Wish) wish = { 0 };

  if (!read_wish (answer, &wish) ||
      !(wish.has_descriptors || wish.params.align >= GS_BUFFER_ALIGNMENT || wish.params.prefix ||
          wish.params.padding || wants_padding (&wish)))
    return NULL;
  if (wish.pool && set_up (wish.pool, &wish))
    return g_steal_pointer (&wish.pool);

  g_autoptr (GstBufferPool) pool = gst_video_buffer_pool_new ();
  return set_up (pool, &wish) ? g_steal_pointer (&pool) : NULL;
}

gboolean
gst_gpuseg_delivery_copy (GstBuffer *to, GstBuffer *from, const GstVideoInfo *info, GError **error)
{
  GstVideoFrame source, target;
  gboolean copied = FALSE;

  if (gst_video_frame_map (&source, info, from, GST_MAP_READ)) {
    if (gst_video_frame_map (&target, info, to, GST_MAP_WRITE)) {
      /* A video meta may give a larger size than the caps. */
      source.info.width = target.info.width = info->width;
      source.info.height = target.info.height = info->height;
      copied = gst_video_frame_copy (&target, &source);
      gst_video_frame_unmap (&target);
    }
    gst_video_frame_unmap (&source);
  }
  return copied || gs_fail (error, GS_ERROR_DEVICE, "a frame cannot be mapped");
}
