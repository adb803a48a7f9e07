/* A plugin with two mocks for gpuseg run.
 *
 * nvh264enc has the real one's properties, and x264enc inside. As GPUSEG_MOCK_ENCODER says, it
 * "works", is "busy" when it opens, or "crashes" or "hangs" at its first frame.
 *
 * mockcamerasrc takes v4l2:// URIs ahead of v4l2src, and lists its modes as a USB webcam does. Each
 * frame is the JPEG file GPUSEG_MOCK_FRAME. It is unplugged while its device's path is missing. */
#include <gst/base/gstpushsrc.h>
#include <signal.h>

/* ---- The encoder ---- */

typedef GstBin MockEncoder;
typedef GstBinClass MockEncoderClass;
GType mock_encoder_get_type (void);
G_DEFINE_TYPE (MockEncoder, mock_encoder, GST_TYPE_BIN)

static gboolean
is_told (const char *behaviour)
{
  return g_strcmp0 (g_getenv ("GPUSEG_MOCK_ENCODER"), behaviour) == 0;
}

static GstPadProbeReturn
misbehave (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  if (is_told ("crashes"))
    raise (SIGKILL);
  while (is_told ("hangs"))
    g_usleep (G_USEC_PER_SEC);
  return GST_PAD_PROBE_OK;
}

static GstStateChangeReturn
open_session (GstElement *element, GstStateChange change)
{
  if (change == GST_STATE_CHANGE_NULL_TO_READY && is_told ("busy")) {
    GST_ELEMENT_ERROR (element, LIBRARY, INIT, ("Failed to create NVENC encoder session"), (NULL));
    return GST_STATE_CHANGE_FAILURE;
  }
  return GST_ELEMENT_CLASS (mock_encoder_parent_class)->change_state (element, change);
}

static void
set_setting (GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  if (g_str_equal (spec->name, "qp-const"))
    g_object_set (GST_BIN (object)->children->data, "quantizer", g_value_get_int (value), NULL);
}

static void
mock_encoder_class_init (MockEncoderClass *klass)
{
  static const GEnumValue modes[] = { { 0, "Default", "default" }, { 1, "Constant", "constqp" },
    { 2, "Constant Bit Rate", "cbr" }, { 3, "Variable Bit Rate", "vbr" }, { 0 } };
  GObjectClass *object_class = G_OBJECT_CLASS (klass);

  object_class->set_property = set_setting;
  g_object_class_install_property (object_class, 1,
      g_param_spec_enum ("rc-mode", NULL, NULL, g_enum_register_static ("MockRateControl", modes),
          0, G_PARAM_WRITABLE));
  g_object_class_install_property (
      object_class, 2, g_param_spec_int ("qp-const", NULL, NULL, -1, 51, -1, G_PARAM_WRITABLE));
  g_object_class_install_property (object_class, 3,
      g_param_spec_int ("gop-size", NULL, NULL, -1, G_MAXINT, 75, G_PARAM_WRITABLE));
  GST_ELEMENT_CLASS (klass)->change_state = open_session;
  gst_element_class_set_static_metadata (
      GST_ELEMENT_CLASS (klass), "Mock", "Codec/Encoder/Video/Hardware", "Mock", "gst-gpuseg");
}

static void
mock_encoder_init (MockEncoder *self)
{
  GstElement *inner = gst_parse_launch ("x264enc pass=quant bframes=0 speed-preset=veryfast", NULL);

  gst_bin_add (self, inner);
  gst_element_add_pad (GST_ELEMENT (self), gst_ghost_pad_new ("sink", inner->sinkpads->data));
  gst_element_add_pad (GST_ELEMENT (self), gst_ghost_pad_new ("src", inner->srcpads->data));
  gst_pad_add_probe (inner->sinkpads->data, GST_PAD_PROBE_TYPE_BUFFER, misbehave, NULL, NULL);
}

/* ---- The camera ---- */

#define MODES \
  "video/x-raw,format=YUY2,width=640,height=384,framerate=5/1;" \
  "video/x-raw,format=YUY2,width=160,height=96,framerate=30/1;" \
  "image/jpeg,width=3840,height=2160,framerate=30/1;" \
  "image/jpeg,width=320,height=192,framerate={60/1,30/1,15/1}"

typedef struct {
  GstPushSrc parent;
  char device[1024];
} MockCamera;
typedef GstPushSrcClass MockCameraClass;

static GstURIType
get_uri_type (GType type)
{
  return GST_URI_SRC;
}

static const char *const *
get_protocols (GType type)
{
  static const char *const protocols[] = { "v4l2", NULL };
  return protocols;
}

static char *
get_uri (GstURIHandler *handler)
{
  return g_strconcat ("v4l2://", ((MockCamera *) handler)->device, NULL);
}

static gboolean
set_uri (GstURIHandler *handler, const char *uri, GError **error)
{
  MockCamera *self = (MockCamera *) handler;

  g_strlcpy (self->device, uri + strlen ("v4l2://"), sizeof self->device);
  return TRUE;
}

static void
init_handler (GstURIHandlerInterface *handler)
{
  handler->get_type = get_uri_type;
  handler->get_protocols = get_protocols;
  handler->get_uri = get_uri;
  handler->set_uri = set_uri;
}

GType mock_camera_get_type (void);
G_DEFINE_TYPE_WITH_CODE (MockCamera, mock_camera, GST_TYPE_PUSH_SRC,
    G_IMPLEMENT_INTERFACE (GST_TYPE_URI_HANDLER, init_handler))

static gboolean
is_plugged (gpointer self)
{
  if (g_file_test (((MockCamera *) self)->device, G_FILE_TEST_EXISTS))
    return TRUE;
  GST_ELEMENT_ERROR (self, RESOURCE, NOT_FOUND, ("Cannot identify device."), (NULL));
  return FALSE;
}

static GstStateChangeReturn
open_device (GstElement *element, GstStateChange change)
{
  return change == GST_STATE_CHANGE_NULL_TO_READY && !is_plugged (element)
      ? GST_STATE_CHANGE_FAILURE
      : GST_ELEMENT_CLASS (mock_camera_parent_class)->change_state (element, change);
}

static GstFlowReturn
capture (GstPushSrc *source, GstBuffer **frame)
{
  char *bytes;
  gsize size;

  g_usleep (G_USEC_PER_SEC / 30);
  if (!is_plugged (source) ||
      !g_file_get_contents (g_getenv ("GPUSEG_MOCK_FRAME"), &bytes, &size, NULL))
    return GST_FLOW_ERROR;
  *frame = gst_buffer_new_wrapped (bytes, size);
  GST_BUFFER_PTS (*frame) = gst_element_get_current_running_time (GST_ELEMENT (source));
  GST_BUFFER_DURATION (*frame) = GST_SECOND / 30;
  return GST_FLOW_OK;
}

static void
mock_camera_class_init (MockCameraClass *klass)
{
  static GstStaticPadTemplate template =
      GST_STATIC_PAD_TEMPLATE ("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS (MODES));

  klass->create = capture;
  GST_ELEMENT_CLASS (klass)->change_state = open_device;
  gst_element_class_add_static_pad_template (GST_ELEMENT_CLASS (klass), &template);
  gst_element_class_set_static_metadata (
      GST_ELEMENT_CLASS (klass), "Mock", "Source/Video", "Mock", "gst-gpuseg");
}

static void
mock_camera_init (MockCamera *self)
{
  gst_base_src_set_live (GST_BASE_SRC (self), TRUE);
  gst_base_src_set_format (GST_BASE_SRC (self), GST_FORMAT_TIME);
}

static gboolean
register_elements (GstPlugin *plugin)
{
  return gst_element_register (plugin, "nvh264enc", GST_RANK_PRIMARY, mock_encoder_get_type ()) &&
      gst_element_register (plugin, "mockcamerasrc", GST_RANK_PRIMARY + 1, mock_camera_get_type ());
}

#define PACKAGE "gst-gpuseg"
GST_PLUGIN_DEFINE (GST_VERSION_MAJOR, 20, mockdevices, "Mock devices", register_elements,
    GS_VERSION, "LGPL", PACKAGE, "Unknown package origin")
