#include "promises/card-source.h"

#include "promises/card.h"

#include <gst/allocators/allocators.h>
#include <gst/base/gstpushsrc.h>
#include <sys/mman.h>
#include <unistd.h>

/* ---- The allocator ---- */

typedef GstDmaBufAllocator GsDmabufAllocator;
typedef GstDmaBufAllocatorClass GsDmabufAllocatorClass;
GType gs_dmabuf_allocator_get_type (void);
G_DEFINE_TYPE (GsDmabufAllocator, gs_dmabuf_allocator, GST_TYPE_DMABUF_ALLOCATOR)

static GstMemory *
allocate_dmabuf (GstAllocator *allocator, gsize size, GstAllocationParams *params)
{
  const int file = memfd_create ("frame", MFD_CLOEXEC);

  g_assert_no_errno (ftruncate (file, size));
  return gst_dmabuf_allocator_alloc (allocator, file, size);
}

static void
gs_dmabuf_allocator_class_init (GsDmabufAllocatorClass *klass)
{
  GST_ALLOCATOR_CLASS (klass)->alloc = allocate_dmabuf;
}

static void
gs_dmabuf_allocator_init (GsDmabufAllocator *self)
{
  GST_OBJECT_FLAG_UNSET (self, GST_ALLOCATOR_FLAG_CUSTOM_ALLOC);
}

GstAllocator *
gs_dmabuf_allocator_new (void)
{
  return gst_object_ref_sink (g_object_new (gs_dmabuf_allocator_get_type (), NULL));
}

/* ---- The source ---- */

enum { PROP_FRAMES = 1, PROP_IS_LIVE, PROP_MEMORY, PROP_MAX_BUFFERS, PROP_SPARE_BUFFERS };

G_DECLARE_FINAL_TYPE (GsCardSource, gs_card_source, GS, CARD_SOURCE, GstPushSrc)

struct _GsCardSource {
  GstPushSrc parent;
  guint frames, max_buffers, spare_buffers;
  const char *memory;
  GstVideoInfo info;
  guint next;
};

G_DEFINE_TYPE (GsCardSource, gs_card_source, GST_TYPE_PUSH_SRC)

/* Keeps its own size if it may, so that a resize downstream has work to do. */
static GstCaps *
fixate (GstBaseSrc *source, GstCaps *caps)
{
  g_autoptr (GstCaps) own = gst_caps_from_string ("video/x-raw,width=96,height=64");
  GstCaps *preferred = gst_caps_intersect_full (caps, own, GST_CAPS_INTERSECT_FIRST);

  return gst_caps_fixate (gst_caps_merge (preferred, caps));
}

static gboolean
set_caps (GstBaseSrc *source, GstCaps *caps)
{
  return gst_video_info_from_caps (&GS_CARD_SOURCE (source)->info, caps);
}

static gboolean
decide_allocation (GstBaseSrc *source, GstQuery *query)
{
  GsCardSource *self = GS_CARD_SOURCE (source);
  g_autoptr (GstBufferPool) pool = NULL;
  g_autoptr (GstAllocator) allocator =
      g_str_equal (self->memory, "dmabuf") ? gs_dmabuf_allocator_new () : NULL;
  guint asked = 0;

  if (gst_query_get_n_allocation_pools (query))
    gst_query_parse_nth_allocation_pool (query, 0, &pool, NULL, &asked, NULL);
  if (!pool || !g_str_equal (self->memory, "offered")) {
    gst_clear_object (&pool);
    pool = gst_video_buffer_pool_new ();
  }
  while (gst_query_get_n_allocation_pools (query))
    gst_query_remove_nth_allocation_pool (query, 0);
  while (gst_query_get_n_allocation_params (query))
    gst_query_remove_nth_allocation_param (query, 0);

  const guint most = self->spare_buffers ? asked + self->spare_buffers : self->max_buffers;
  gst_query_add_allocation_pool (query, pool, self->info.size, most ? most : asked, most);
  gst_query_add_allocation_param (query, allocator, &(GstAllocationParams){ 0 });
  return GST_BASE_SRC_CLASS (gs_card_source_parent_class)->decide_allocation (source, query);
}

static gboolean
is_seekable (GstBaseSrc *source)
{
  return TRUE;
}

static gboolean
do_seek (GstBaseSrc *source, GstSegment *segment)
{
  segment->time = segment->start;
  GS_CARD_SOURCE (source)->next = segment->position / GS_CARD_DURATION;
  return TRUE;
}

static gboolean
query (GstBaseSrc *source, GstQuery *query)
{
  if (GST_QUERY_TYPE (query) != GST_QUERY_LATENCY || !gst_base_src_is_live (source))
    return GST_BASE_SRC_CLASS (gs_card_source_parent_class)->query (source, query);
  gst_query_set_latency (query, TRUE, GS_CARD_DURATION, 2 * GS_CARD_DURATION);
  return TRUE;
}

static GstFlowReturn
fill (GstPushSrc *source, GstBuffer *buffer)
{
  GsCardSource *self = GS_CARD_SOURCE (source);
  GstVideoFrame frame;

  if (self->frames && self->next >= self->frames)
    return GST_FLOW_EOS;
  if (!gst_video_frame_map (&frame, &self->info, buffer, GST_MAP_WRITE))
    return GST_FLOW_ERROR;
  gs_card_paint (&frame, self->next);
  gst_video_frame_unmap (&frame);
  GST_BUFFER_PTS (buffer) = self->next++ * GS_CARD_DURATION;
  GST_BUFFER_DURATION (buffer) = GS_CARD_DURATION;
  return GST_FLOW_OK;
}

static void
set_property (GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  GsCardSource *self = GS_CARD_SOURCE (object);

  if (id == PROP_IS_LIVE)
    gst_base_src_set_live (GST_BASE_SRC (self), g_value_get_boolean (value));
  else if (id == PROP_MEMORY)
    self->memory = g_intern_string (g_value_get_string (value));
  else if (id == PROP_FRAMES)
    self->frames = g_value_get_uint (value);
  else if (id == PROP_MAX_BUFFERS)
    self->max_buffers = g_value_get_uint (value);
  else
    self->spare_buffers = g_value_get_uint (value);
}

static void
install_count (GObjectClass *klass, guint id, const char *name)
{
  g_object_class_install_property (
      klass, id, g_param_spec_uint (name, NULL, NULL, 0, G_MAXUINT, 0, G_PARAM_WRITABLE));
}

static void
gs_card_source_class_init (GsCardSourceClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GstBaseSrcClass *source_class = GST_BASE_SRC_CLASS (klass);
#define COMMON "width=[64,4096],height=[64,4096],framerate=25/1,pixel-aspect-ratio=1/1"
  g_autoptr (GstCaps) caps =
      gst_caps_from_string ("video/x-raw,format=RGBA," COMMON ";"
                            "video/x-raw,format={NV12,I420,YUY2},colorimetry=bt601," COMMON);

  object_class->set_property = set_property;
  install_count (object_class, PROP_FRAMES, "frames");
  install_count (object_class, PROP_MAX_BUFFERS, "max-buffers");
  install_count (object_class, PROP_SPARE_BUFFERS, "spare-buffers");
  g_object_class_install_property (object_class, PROP_IS_LIVE,
      g_param_spec_boolean ("is-live", NULL, NULL, FALSE, G_PARAM_WRITABLE));
  g_object_class_install_property (object_class, PROP_MEMORY,
      g_param_spec_string ("memory", NULL, NULL, "offered", G_PARAM_WRITABLE | G_PARAM_CONSTRUCT));

  GST_MINI_OBJECT_FLAG_SET (caps, GST_MINI_OBJECT_FLAG_MAY_BE_LEAKED);
  gst_element_class_add_pad_template (
      GST_ELEMENT_CLASS (klass), gst_pad_template_new ("src", GST_PAD_SRC, GST_PAD_ALWAYS, caps));
  gst_element_class_set_static_metadata (GST_ELEMENT_CLASS (klass), "Test cards", "Source/Video",
      "Paints numbered test cards", "The gst-gpuseg authors");

  source_class->fixate = fixate;
  source_class->set_caps = set_caps;
  source_class->decide_allocation = decide_allocation;
  source_class->is_seekable = is_seekable;
  source_class->do_seek = do_seek;
  source_class->query = query;
  GST_PUSH_SRC_CLASS (klass)->fill = fill;
}

static void
gs_card_source_init (GsCardSource *self)
{
  gst_base_src_set_format (GST_BASE_SRC (self), GST_FORMAT_TIME);
}

void
gs_card_source_register (void)
{
  g_assert_true (gst_element_register (NULL, "cardsrc", GST_RANK_NONE, gs_card_source_get_type ()));
}
