/* nvv4l2decoder, around a software decoder. As the real one, it gives NVMM whatever downstream
 * takes, from a fixed pool: NV12, P010_10LE for deeper video, and a JPEG's own planar format. */
#include "mock.h"

#include <gst/base/base.h>

#define SINK_CAPS \
  "image/jpeg; video/x-h264, stream-format=byte-stream, alignment=au; " \
  "video/x-h265, stream-format=byte-stream, alignment=au; video/x-vp8; video/x-vp9"
#define SOURCE_CAPS \
  GS_NVMM_CAPS ", width=(int)[1,MAX], height=(int)[1,MAX], framerate=(fraction)[0,MAX]"
#define POOL_SIZE 6 /* and as many more as downstream holds */

/* ---- From the software decoder's frames to surfaces ---- */

G_DECLARE_FINAL_TYPE (GsMockCapture, gs_mock_capture, GS, MOCK_CAPTURE, GstBaseTransform)

struct _GsMockCapture {
  GstBaseTransform parent;
  const char *jpeg_format; /* NULL for other codecs */
  GsMockPort in, out;
};

G_DEFINE_TYPE (GsMockCapture, gs_mock_capture, GST_TYPE_BASE_TRANSFORM)

static const char *
choose_format (const GsMockCapture *self, const GstVideoInfo *decoded)
{
  if (self->jpeg_format)
    return self->jpeg_format;
  return GST_VIDEO_INFO_COMP_DEPTH (decoded, 0) > 8 ? "P010_10LE" : "NV12";
}

static GstCaps *
describe_output (const GsMockCapture *self, const GstCaps *decoded)
{
  GstCaps *caps = gst_caps_copy (decoded);
  GstVideoInfo info;

  g_assert_true (gst_video_info_from_caps (&info, decoded));
  gst_caps_set_features (caps, 0, gst_caps_features_from_string ("memory:NVMM"));
  gst_caps_set_simple (caps, "format", G_TYPE_STRING, choose_format (self, &info),
      "nvbuf-memory-type", G_TYPE_STRING, "nvbuf-mem-surface-array", "gpu-id", G_TYPE_INT, 0, NULL);
  if (!GST_VIDEO_INFO_IS_YUV (&info))
    gst_caps_set_simple (caps, "colorimetry", G_TYPE_STRING, GST_VIDEO_COLORIMETRY_BT601, NULL);
  return caps;
}

static GstCaps *
transform_caps (GstBaseTransform *base, GstPadDirection direction, GstCaps *caps, GstCaps *filter)
{
  g_autoptr (GstCaps) result = direction == GST_PAD_SINK && gst_caps_is_fixed (caps)
      ? describe_output (GS_MOCK_CAPTURE (base), caps)
      : gst_pad_get_pad_template_caps (direction == GST_PAD_SINK ? base->srcpad : base->sinkpad);

  return filter ? gst_caps_intersect_full (filter, result, GST_CAPS_INTERSECT_FIRST)
                : g_steal_pointer (&result);
}

/* Neither side learns anything of the other. */
static gboolean
query (GstBaseTransform *base, GstPadDirection direction, GstQuery *query)
{
  GstCaps *filter;

  if (GST_QUERY_TYPE (query) != GST_QUERY_CAPS)
    return GST_BASE_TRANSFORM_CLASS (gs_mock_capture_parent_class)->query (base, direction, query);
  gst_query_parse_caps (query, &filter);
  g_autoptr (GstCaps) any = gst_caps_new_any ();
  g_autoptr (GstCaps) own =
      transform_caps (base, direction == GST_PAD_SINK ? GST_PAD_SRC : GST_PAD_SINK, any, filter);
  gst_query_set_caps_result (query, own);
  return TRUE;
}

static gboolean
set_caps (GstBaseTransform *base, GstCaps *in, GstCaps *out)
{
  GsMockCapture *self = GS_MOCK_CAPTURE (base);
  const char *text = gst_structure_get_string (gst_caps_get_structure (out, 0), "colorimetry");
  GstVideoColorimetry stated;

  if (!gs_mock_port_read (&self->in, in) || !gs_mock_port_read (&self->out, out))
    return FALSE;
  /* GstVideoInfo forgets the range if any other part is unknown. */
  if (text && gst_video_colorimetry_from_string (&stated, text) && stated.range)
    self->out.info.colorimetry.range = stated.range;
  return TRUE;
}

static gboolean
decide_allocation (GstBaseTransform *base, GstQuery *query)
{
  GsMockCapture *self = GS_MOCK_CAPTURE (base);
  guint held = 0;

  if (gst_query_get_n_allocation_pools (query))
    gst_query_parse_nth_allocation_pool (query, 0, NULL, NULL, &held, NULL);
  gs_nvmm_mock_set_pool (query, &self->out.info, !self->jpeg_format, POOL_SIZE + held);
  return TRUE;
}

/* A decoder never converts colours, even those that its surface has no name for. */
static GstFlowReturn
transform (GstBaseTransform *base, GstBuffer *in, GstBuffer *out)
{
  GsMockCapture *self = GS_MOCK_CAPTURE (base);
  GsMockPort decoded = self->in;

  gs_nvmm_mock_read_colours (gs_nvmm_mock_find_format (&self->out.info), &decoded.info);
  gs_mock_convert (&decoded, in, &self->out, out);
  return GST_FLOW_OK;
}

static void
gs_mock_capture_class_init (GsMockCaptureClass *klass)
{
  GstBaseTransformClass *base = GST_BASE_TRANSFORM_CLASS (klass);

  gs_mock_describe (GST_ELEMENT_CLASS (klass), "Video", "video/x-raw", SOURCE_CAPS);
  base->transform_caps = transform_caps;
  base->query = query;
  base->set_caps = set_caps;
  base->decide_allocation = decide_allocation;
  base->transform = transform;
}

static void
gs_mock_capture_init (GsMockCapture *self)
{
}

/* ---- The element ---- */

G_DECLARE_FINAL_TYPE (GsMockDecoder, gs_mock_decoder, GS, MOCK_DECODER, GstBin)

struct _GsMockDecoder {
  GstBin parent;
  GstElement *entry, *software, *capture; /* the bin's */
};

G_DEFINE_TYPE (GsMockDecoder, gs_mock_decoder, GST_TYPE_BIN)

static GstElement *
make_software_decoder (const GstStructure *coded)
{
  static const char *const choices[][2] = { { "image/jpeg", "jpegdec" },
    { "video/x-h264", "avdec_h264" }, { "video/x-h264", "openh264dec" },
    { "video/x-h265", "avdec_h265" }, { "video/x-vp8", "vp8dec" }, { "video/x-vp9", "vp9dec" } };
  GstElement *decoder = NULL;

  for (guint i = 0; !decoder && i < G_N_ELEMENTS (choices); i++) {
    if (gst_structure_has_name (coded, choices[i][0]))
      decoder = gst_element_factory_make (choices[i][1], NULL);
  }
  if (!decoder)
    g_error ("the mock has no software decoder for %s", gst_structure_get_name (coded));
  return decoder;
}

/* jpegdec gives I420 for all, so the format is read from the frame's header (ITU-T T.81, B.2.2). */
static GstPadProbeReturn
read_sampling (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  GsMockCapture *capture = data;
  guint8 segment[15];

  capture->jpeg_format = "I420";
  for (gsize at = 2; gst_buffer_extract (info->data, at, segment, sizeof segment) == sizeof segment;
       at += 2 + GST_READ_UINT16_BE (segment + 2)) {
    if (segment[1] < 0xc0 || segment[1] > 0xc2)
      continue;
    const guint luma = segment[11], chroma = segment[14];
    if (segment[9] == 3 && luma % 16 == chroma % 16)
      capture->jpeg_format = luma == chroma ? "Y444" : "Y42B";
    break;
  }
  return GST_PAD_PROBE_OK;
}

static GstPadProbeReturn
plug_decoder (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  GsMockDecoder *self = data;
  GstCaps *caps;

  if (GST_EVENT_TYPE (info->data) != GST_EVENT_CAPS)
    return GST_PAD_PROBE_OK;
  gst_event_parse_caps (info->data, &caps);
  const GstStructure *coded = gst_caps_get_structure (caps, 0);
  if (gst_structure_has_name (coded, "image/jpeg"))
    gst_pad_add_probe (pad, GST_PAD_PROBE_TYPE_BUFFER, read_sampling, self->capture, NULL);
  self->software = make_software_decoder (coded);
  gst_bin_add (&self->parent, self->software);
  g_assert_true (gst_element_link_many (self->entry, self->software, self->capture, NULL));
  gst_element_sync_state_with_parent (self->software);
  return GST_PAD_PROBE_REMOVE;
}

static void
ignore_property (GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
}

static void
gs_mock_decoder_class_init (GsMockDecoderClass *klass)
{
  gs_mock_describe (GST_ELEMENT_CLASS (klass), "Codec/Decoder/Video", SINK_CAPS, SOURCE_CAPS);
  G_OBJECT_CLASS (klass)->set_property = ignore_property;
  g_object_class_install_property (G_OBJECT_CLASS (klass), 1,
      g_param_spec_boolean ("mjpeg", NULL, NULL, FALSE, G_PARAM_WRITABLE));
}

static void
gs_mock_decoder_init (GsMockDecoder *self)
{
  g_autoptr (GstCaps) coded = gst_caps_from_string (SINK_CAPS);

  self->entry = gst_element_factory_make_full ("capsfilter", "caps", coded, NULL);
  self->capture = g_object_new (gs_mock_capture_get_type (), NULL);
  gst_bin_add_many (&self->parent, self->entry, self->capture, NULL);

  GstPad *sink = gst_ghost_pad_new ("sink", GST_BASE_TRANSFORM_SINK_PAD (self->entry));
  gst_pad_add_probe (sink, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, plug_decoder, self, NULL);
  gst_element_add_pad (GST_ELEMENT (self), sink);
  gst_element_add_pad (
      GST_ELEMENT (self), gst_ghost_pad_new ("src", GST_BASE_TRANSFORM_SRC_PAD (self->capture)));
}
