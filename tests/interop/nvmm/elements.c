/* The mock's plugin, with its camera and encoder. */
#include "mock.h"

#define DECODER_RANK (GST_RANK_PRIMARY + 11)

void
gs_mock_describe (
    GstElementClass *klass, const char *kind, const char *sink_caps, const char *source_caps)
{
  const char *texts[] = { [GST_PAD_SRC] = source_caps, [GST_PAD_SINK] = sink_caps };

  gst_element_class_set_static_metadata (klass, "Mock", kind, "Part of a mock Jetson", "Tests");
  for (GstPadDirection direction = GST_PAD_SRC; direction <= GST_PAD_SINK; direction++) {
    g_autoptr (GstCaps) caps = texts[direction] ? gst_caps_from_string (texts[direction]) : NULL;
    if (!caps)
      continue;
    GST_MINI_OBJECT_FLAG_SET (caps, GST_MINI_OBJECT_FLAG_MAY_BE_LEAKED);
    gst_element_class_add_pad_template (klass,
        gst_pad_template_new (
            direction == GST_PAD_SRC ? "src" : "sink", direction, GST_PAD_ALWAYS, caps));
  }
}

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
  gs_mock_describe (GST_ELEMENT_CLASS (klass), "Source/Video", NULL, GS_NVMM_CAPS ", format=NV12");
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
      "videotestsrc name=sensor ! video/x-raw,format=NV12 ! nvvidconv ! capsfilter "
      "caps=\"" GS_NVMM_CAPS "\"",
      (const char *const[]){ "src", NULL });
}

static void
gs_mock_encoder_class_init (GsMockEncoderClass *klass)
{
  gs_mock_describe (GST_ELEMENT_CLASS (klass), "Codec/Encoder/Video",
      GS_NVMM_CAPS ", format={NV12, I420}", "video/x-h264");
}

static void
gs_mock_encoder_init (GsMockEncoder *self)
{
  fill_bin (self,
      "capsfilter caps=\"" GS_NVMM_CAPS
      ",format={NV12,I420}\" ! nvvidconv ! video/x-raw ! videoconvert ! "
      "openh264enc",
      (const char *const[]){ "sink", "src", NULL });
}

static gboolean
register_elements (GstPlugin *plugin)
{
  return gst_element_register (plugin, "nvvidconv", 0, gs_mock_converter_get_type ()) &&
      gst_element_register (plugin, "nvv4l2decoder", DECODER_RANK, gs_mock_decoder_get_type ()) &&
      gst_element_register (plugin, "nvarguscamerasrc", 0, gs_mock_camera_get_type ()) &&
      gst_element_register (plugin, "nvv4l2h264enc", 0, gs_mock_encoder_get_type ());
}

#define PACKAGE "gst-gpuseg"
GST_PLUGIN_DEFINE (GST_VERSION_MAJOR, 20, jetsonmock, "A mock Jetson", register_elements,
    GS_VERSION, "LGPL", PACKAGE, "Unknown package origin")
