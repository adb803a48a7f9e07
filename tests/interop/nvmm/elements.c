/* The mock's elements. Its nvvidconv only moves frames into and out of NVMM. */
#include "mock.h"

#include <gst/base/base.h>

#define NVMM "video/x-raw(memory:NVMM)"
#define BOTH NVMM "; video/x-raw"
#define POOL_SIZE 4

static gboolean
is_nvmm (const GstCaps *caps)
{
  return gst_caps_features_contains (gst_caps_get_features (caps, 0), "memory:NVMM");
}

static void
describe (GstElementClass *klass, const char *sink_caps, const char *source_caps)
{
  const char *texts[] = { [GST_PAD_SRC] = source_caps, [GST_PAD_SINK] = sink_caps };

  gst_element_class_set_static_metadata (klass, "Mock", "Video", "Part of a mock Jetson", "Tests");
  for (GstPadDirection direction = GST_PAD_SRC; direction <= GST_PAD_SINK; direction++) {
    g_autoptr (GstCaps) caps = texts[direction] ? gst_caps_from_string (texts[direction]) : NULL;
    if (caps)
      gst_element_class_add_pad_template (klass,
          gst_pad_template_new (
              direction == GST_PAD_SRC ? "src" : "sink", direction, GST_PAD_ALWAYS, caps));
  }
}

/* ---- A fixed pool ---- */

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

static GstBufferPool *
pool_new (const GstVideoInfo *info, gboolean block_linear)
{
  GsMockPool *self = gst_object_ref_sink (g_object_new (gs_mock_pool_get_type (), NULL));
  GstStructure *config = gst_buffer_pool_get_config (&self->parent);

  self->request = (NvBufSurfaceAllocateParams){ NvBufSurfaceTag_VIDEO_CONVERT,
    { .memType = NVBUF_MEM_DEFAULT,
        .layout = block_linear ? NVBUF_LAYOUT_BLOCK_LINEAR : NVBUF_LAYOUT_PITCH,
        .colorFormat = gs_nvmm_mock_find_format (GST_VIDEO_INFO_FORMAT (info)),
        .width = info->width,
        .height = info->height } };
  gst_buffer_pool_config_set_params (config, NULL, sizeof (NvBufSurface), POOL_SIZE, POOL_SIZE);
  gst_buffer_pool_set_config (&self->parent, config);
  return &self->parent;
}

/* ---- nvvidconv ---- */

G_DECLARE_FINAL_TYPE (GsMockConverter, gs_mock_converter, GS, MOCK_CONVERTER, GstBaseTransform)

struct _GsMockConverter {
  GstBaseTransform parent;
  gboolean block_linear, to_nvmm;
  GstVideoInfo info;
};

G_DEFINE_TYPE (GsMockConverter, gs_mock_converter, GST_TYPE_BASE_TRANSFORM)

static GstCaps *
transform_caps (GstBaseTransform *base, GstPadDirection direction, GstCaps *caps, GstCaps *filter)
{
  g_autoptr (GstCaps) any = gst_caps_copy (caps);
  g_autoptr (GstCaps) both = gst_caps_from_string (BOTH);

  gst_caps_set_features_simple (any, gst_caps_features_new_any ());
  g_autoptr (GstCaps) result = gst_caps_intersect_full (both, any, GST_CAPS_INTERSECT_FIRST);
  return filter ? gst_caps_intersect_full (filter, result, GST_CAPS_INTERSECT_FIRST)
                : g_steal_pointer (&result);
}

static gboolean
set_caps (GstBaseTransform *base, GstCaps *in, GstCaps *out)
{
  GsMockConverter *self = GS_MOCK_CONVERTER (base);

  self->to_nvmm = is_nvmm (out);
  gst_base_transform_set_passthrough (base, is_nvmm (in) == is_nvmm (out));
  return gst_video_info_from_caps (&self->info, in);
}

static gboolean
decide_allocation (GstBaseTransform *base, GstQuery *query)
{
  GsMockConverter *self = GS_MOCK_CONVERTER (base);

  while (gst_query_get_n_allocation_pools (query))
    gst_query_remove_nth_allocation_pool (query, 0);
  if (self->to_nvmm) {
    g_autoptr (GstBufferPool) pool = pool_new (&self->info,
        self->block_linear && GST_VIDEO_INFO_FORMAT (&self->info) == GST_VIDEO_FORMAT_NV12 &&
            gs_nvmm_mock.default_type == NVBUF_MEM_SURFACE_ARRAY);
    gst_query_add_allocation_pool (query, pool, sizeof (NvBufSurface), POOL_SIZE, POOL_SIZE);
  }
  return TRUE;
}

static gboolean
transform_size (GstBaseTransform *base, GstPadDirection direction, GstCaps *caps, gsize size,
    GstCaps *other_caps, gsize *other_size)
{
  *other_size = GS_MOCK_CONVERTER (base)->info.size;
  return TRUE;
}

static GstFlowReturn
transform (GstBaseTransform *base, GstBuffer *in, GstBuffer *out)
{
  GsMockConverter *self = GS_MOCK_CONVERTER (base);
  GstBuffer *nvmm = self->to_nvmm ? out : in;
  GstVideoFrame frame;
  GstMapInfo map;

  g_assert_true (gst_buffer_map (nvmm, &map, GST_MAP_READ));
  g_assert_true (gst_video_frame_map (
      &frame, &self->info, self->to_nvmm ? in : out, self->to_nvmm ? GST_MAP_READ : GST_MAP_WRITE));
  gs_nvmm_mock_copy ((NvBufSurface *) map.data, &frame, self->to_nvmm);
  gst_video_frame_unmap (&frame);
  gst_buffer_unmap (nvmm, &map);
  return GST_FLOW_OK;
}

static void
set_block_linear (GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  GS_MOCK_CONVERTER (object)->block_linear = g_value_get_boolean (value);
}

static void
gs_mock_converter_class_init (GsMockConverterClass *klass)
{
  GstBaseTransformClass *base = GST_BASE_TRANSFORM_CLASS (klass);

  describe (GST_ELEMENT_CLASS (klass), BOTH, BOTH);
  G_OBJECT_CLASS (klass)->set_property = set_block_linear;
  g_object_class_install_property (G_OBJECT_CLASS (klass), 1,
      g_param_spec_boolean ("bl-output", NULL, NULL, TRUE, G_PARAM_WRITABLE | G_PARAM_CONSTRUCT));
  base->transform_caps = transform_caps;
  base->set_caps = set_caps;
  base->decide_allocation = decide_allocation;
  base->transform_size = transform_size;
  base->transform = transform;
}

static void
gs_mock_converter_init (GsMockConverter *self)
{
}

/* ---- The camera and the encoder, as bins ---- */

static void
fill_bin (GstBin *bin, const char *description, const char *const *pads)
{
  GstElement *inner = gst_parse_bin_from_description (description, TRUE, NULL);

  gst_bin_add (bin, inner);
  for (; *pads; pads++) {
    g_autoptr (GstPad) pad = gst_element_get_static_pad (inner, *pads);
    gst_element_add_pad (GST_ELEMENT (bin), gst_ghost_pad_new (*pads, pad));
  }
}

typedef GstBin GsMockCamera, GsMockEncoder;
typedef GstBinClass GsMockCameraClass, GsMockEncoderClass;

GType gs_mock_camera_get_type (void);
GType gs_mock_encoder_get_type (void);
G_DEFINE_TYPE (GsMockCamera, gs_mock_camera, GST_TYPE_BIN)
G_DEFINE_TYPE (GsMockEncoder, gs_mock_encoder, GST_TYPE_BIN)

static void
set_camera_property (GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  g_autoptr (GstElement) source = gst_bin_get_by_name (GST_BIN (object), "sensor");

  if (g_str_equal (spec->name, "num-buffers"))
    g_object_set_property (G_OBJECT (source), spec->name, value);
}

static void
gs_mock_camera_class_init (GsMockCameraClass *klass)
{
  describe (GST_ELEMENT_CLASS (klass), NULL, NVMM ", format=NV12");
  G_OBJECT_CLASS (klass)->set_property = set_camera_property;
  g_object_class_install_property (G_OBJECT_CLASS (klass), 1,
      g_param_spec_int ("num-buffers", NULL, NULL, -1, G_MAXINT, -1, G_PARAM_WRITABLE));
  g_object_class_install_property (G_OBJECT_CLASS (klass), 2,
      g_param_spec_int ("sensor-id", NULL, NULL, 0, 255, 0, G_PARAM_WRITABLE));
}

static void
gs_mock_camera_init (GsMockCamera *self)
{
  fill_bin (self,
      "videotestsrc name=sensor ! video/x-raw,format=NV12 ! nvvidconv ! capsfilter caps=\"" NVMM
      "\"",
      (const char *const[]){ "src", NULL });
}

static void
gs_mock_encoder_class_init (GsMockEncoderClass *klass)
{
  describe (GST_ELEMENT_CLASS (klass), NVMM ", format={NV12, I420}", "video/x-h264");
}

static void
gs_mock_encoder_init (GsMockEncoder *self)
{
  fill_bin (self,
      "capsfilter caps=\"" NVMM ",format={NV12,I420}\" ! nvvidconv ! video/x-raw ! videoconvert ! "
      "openh264enc",
      (const char *const[]){ "sink", "src", NULL });
}

static gboolean
register_elements (GstPlugin *plugin)
{
  return gst_element_register (plugin, "nvvidconv", 0, gs_mock_converter_get_type ()) &&
      gst_element_register (plugin, "nvarguscamerasrc", 0, gs_mock_camera_get_type ()) &&
      gst_element_register (plugin, "nvv4l2h264enc", 0, gs_mock_encoder_get_type ());
}

#define PACKAGE "gst-gpuseg"
GST_PLUGIN_DEFINE (GST_VERSION_MAJOR, 20, jetsonmock, "A mock Jetson", register_elements,
    GS_VERSION, "LGPL", PACKAGE, "Unknown package origin")
