#include "decoding.h"

#include <gst/video/video.h>

#define PNG_DEPTH_AND_TYPE 24 /* their offset */

/* gst-libav 1.22 gives FFmpeg 5 an empty read for the end of a file, so that its demuxers, such as
 * those of GIF and IVF, try again for ever. After a read that fails, they end the stream. */
static GstPadProbeReturn
fail_past_end (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  gint64 size;

  return gst_pad_peer_query_duration (pad, GST_FORMAT_BYTES, &size) &&
          info->offset >= (guint64) size
      ? GST_PAD_PROBE_HANDLED
      : GST_PAD_PROBE_PASS;
}

typedef struct {
  GstClockTime start, duration;
} Stamp;

/* Its GIF decoder gives every frame the first one's times. It holds no frame back, so the right
 * ones are those of its latest input. */
static GstPadProbeReturn
carry_stamp (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  Stamp *stamp = data;

  if (GST_PAD_IS_SINK (pad)) {
    *stamp = (Stamp){ GST_BUFFER_PTS (info->data), GST_BUFFER_DURATION (info->data) };
  } else {
    info->data = gst_buffer_make_writable (info->data);
    GST_BUFFER_PTS (info->data) = stamp->start;
    GST_BUFFER_DURATION (info->data) = stamp->duration;
  }
  return GST_PAD_PROBE_OK;
}

/* Given pixels that GStreamer has no format for, a libav decoder that writes straight into its
 * buffers crashes. One that copies them fails in good order. Only the codecs that may have such
 * pixels are made to copy: in GStreamer 1.28, one that paints over its last frame, as GIF and
 * QuickTime Animation do, would then drop all frames but the first. */
static const char *const codecs_of_many_formats[] = { "cfhd", "dirac", "dnxhd", "dpx", "exr",
  "ffv1", "ffvhuff", "h264", "h265", "hqx", "huffyuv", "jpeg2000", "magicyuv", "mjpeg", "png",
  "prores", "sheervideo", "speedhq", "tiff", "utvideo", "vp9", NULL };

static GstPadProbeReturn
copy_unusual_frames (GstPad *pad, GstPadProbeInfo *info, gpointer decoder)
{
  GstCaps *caps;
  guint depth = 0;

  if (GST_EVENT_TYPE (info->data) != GST_EVENT_CAPS)
    return GST_PAD_PROBE_OK;
  gst_event_parse_caps (info->data, &caps);
  const GstStructure *coded = gst_caps_get_structure (caps, 0);
  gst_structure_get_uint (coded, "bit-depth-luma", &depth);
  g_object_set (decoder, "direct-rendering",
      !g_strcmp0 (gst_structure_get_string (coded, "chroma-format"), "4:2:0") &&
          (depth == 8 || depth == 10),
      NULL);
  return GST_PAD_PROBE_OK;
}

/* It posts no error then, and nor does a demuxer that has already reached the end. */
static GstFlowReturn
chain_or_fail (GstPad *pad, GstObject *decoder, GstBuffer *buffer)
{
  const GstFlowReturn flow = (*(GstPadChainFunction *) pad->chaindata) (pad, decoder, buffer);

  if (flow == GST_FLOW_NOT_NEGOTIATED &&
      !gst_pad_has_current_caps (GST_ELEMENT (decoder)->srcpads->data))
    GST_ELEMENT_ERROR (decoder, STREAM, FORMAT, (GS_UNREADABLE_PIXELS), (NULL));
  return flow;
}

static void
guard_libav_decoder (GstElement *decoder, const char *codec)
{
  GstPad *sink = decoder->sinkpads->data;

  if (g_strv_contains (codecs_of_many_formats, codec))
    gst_pad_add_probe (
        sink, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, copy_unusual_frames, decoder, NULL);
  gst_pad_set_chain_function_full (sink, chain_or_fail,
      g_memdup2 (&GST_PAD_CHAINFUNC (sink), sizeof (GstPadChainFunction)), g_free);
}

/* Any other flow would bring the stream's end to a muxer that has had no caps. */
static GstPadProbeReturn
refuse_frame (GstPad *pad, GstPadProbeInfo *info, gpointer decoder)
{
  GST_ELEMENT_ERROR (decoder, STREAM, FORMAT, (GS_UNREADABLE_PIXELS), (NULL));
  gst_buffer_unref (info->data);
  GST_PAD_PROBE_INFO_FLOW_RETURN (info) = GST_FLOW_FLUSHING;
  return GST_PAD_PROBE_HANDLED;
}

static GstPadProbeReturn
check_opaque (GstPad *pad, GstPadProbeInfo *info, gpointer decoder)
{
  return gst_buffer_memcmp (info->data, 0, "\xff\xff", 2) == 0 ? GST_PAD_PROBE_REMOVE
                                                               : refuse_frame (pad, info, decoder);
}

/* pngdec may put 48-bit pixels one channel out of place, which their alpha shows. */
static GstPadProbeReturn
check_deep_png (GstPad *pad, GstPadProbeInfo *info, gpointer decoder)
{
  static const guint8 deep_rgb[] = { 16, 2 };

  if (gst_buffer_memcmp (info->data, PNG_DEPTH_AND_TYPE, deep_rgb, sizeof deep_rgb) == 0)
    gst_pad_add_probe (GST_ELEMENT (decoder)->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER,
        check_opaque, decoder, NULL);
  return GST_PAD_PROBE_REMOVE;
}

/* jpeg2000parse cuts off the boxes that name YUV or hold a palette. */
static GstPadProbeReturn
check_jp2_boxes (GstPad *pad, GstPadProbeInfo *info, gpointer parser)
{
  static const guint8 yuv[] = { 'c', 'o', 'l', 'r', 1, 0, 0, 0, 0, 0, 18 };
  guint8 head[128];
  const gsize size = gst_buffer_extract (info->data, 0, head, sizeof head);

  return memmem (head, size, yuv, sizeof yuv) || memmem (head, size, "pclr", 4)
      ? refuse_frame (pad, info, parser)
      : GST_PAD_PROBE_REMOVE;
}

/* In GStreamer 1.28.1, alphacombine drops the last frame if the alpha's end comes before it. A gap
 * waits until that frame has taken its alpha. */
static GstPadProbeReturn
delay_end_of_alpha (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  if (GST_EVENT_TYPE (info->data) == GST_EVENT_EOS && gst_pad_has_current_caps (pad))
    gst_pad_send_event (pad, gst_event_new_gap (0, 0));
  return GST_PAD_PROBE_OK;
}

/* If GStreamer 1.28's y4mdec may pull, its own thread can send the first frame before decodebin
 * has linked it, and then it stops without a word. */
static gboolean
activate_for_push (GstPad *pad, GstObject *parent)
{
  return gst_pad_activate_mode (pad, GST_PAD_MODE_PUSH, TRUE);
}

static void
mend_element (GstBin *decodebin, GstBin *parent, GstElement *element, gpointer data)
{
  GstElementFactory *factory = gst_element_get_factory (element);
  const char *name = factory ? GST_OBJECT_NAME (factory) : "";

  if (g_str_equal (name, "avdec_gif")) {
    Stamp *stamp = g_new0 (Stamp, 1);
    gst_pad_add_probe (
        element->sinkpads->data, GST_PAD_PROBE_TYPE_BUFFER, carry_stamp, stamp, NULL);
    gst_pad_add_probe (
        element->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, carry_stamp, stamp, g_free);
  }
  if (g_str_has_prefix (name, "avdec_") &&
      g_object_class_find_property (G_OBJECT_GET_CLASS (element), "direct-rendering"))
    guard_libav_decoder (element, name + strlen ("avdec_"));
  if (g_str_equal (name, "pngdec"))
    gst_pad_add_probe (
        element->sinkpads->data, GST_PAD_PROBE_TYPE_BUFFER, check_deep_png, element, NULL);
  if (g_str_equal (name, "jpeg2000parse"))
    gst_pad_add_probe (
        element->sinkpads->data, GST_PAD_PROBE_TYPE_BUFFER, check_jp2_boxes, element, NULL);
  if (g_str_equal (name, "avdec_smc")) /* it is not given the file's palette */
    gst_pad_add_probe (
        element->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, refuse_frame, element, NULL);
  if (g_str_equal (name, "alphacombine")) {
    g_autoptr (GstPad) alpha = gst_element_get_static_pad (element, "alpha");
    gst_pad_add_probe (alpha, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, delay_end_of_alpha, NULL, NULL);
  }
  if (g_str_equal (name, "y4mdec"))
    gst_pad_set_activate_function (element->sinkpads->data, activate_for_push);
  if (g_str_has_prefix (name, "avdemux_"))
    gst_pad_add_probe (element->sinkpads->data, GST_PAD_PROBE_TYPE_PULL | GST_PAD_PROBE_TYPE_BLOCK,
        fail_past_end, NULL, NULL);
}

/* The demuxers overlook that r210's rows are padded to 64 pixels. */
static gboolean
refuse_padded_rows (GstElement *decodebin, GstPad *pad, GstCaps *caps, gpointer data)
{
  GstVideoInfo video;

  if (gst_caps_is_fixed (caps) &&
      gst_structure_has_name (gst_caps_get_structure (caps, 0), "video/x-raw") &&
      gst_video_info_from_caps (&video, caps) &&
      GST_VIDEO_INFO_FORMAT (&video) == GST_VIDEO_FORMAT_r210 && video.width % 64)
    gst_pad_add_probe (pad, GST_PAD_PROBE_TYPE_BUFFER, refuse_frame, decodebin, NULL);
  return TRUE;
}

void
gs_decodebin_mend (GstElement *decodebin)
{
  g_signal_connect (decodebin, "autoplug-continue", G_CALLBACK (refuse_padded_rows), NULL);
  g_signal_connect (decodebin, "deep-element-added", G_CALLBACK (mend_element), NULL);
}

static int
compare_with_dead_end (gconstpointer item, gconstpointer unused)
{
  GstElement *element = g_value_get_object (item);
  g_autoptr (GstPad) sink = gst_element_get_static_pad (element, "sink");

  return !sink || gst_pad_get_task_state (sink) != GST_TASK_PAUSED || element->numsrcpads;
}

gboolean
gs_decodebin_has_given_up (GstElement *pipeline)
{
  g_autoptr (GstIterator) elements = gst_bin_iterate_recurse (GST_BIN (pipeline));
  g_auto (GValue) found = G_VALUE_INIT;

  return gst_iterator_find_custom (elements, compare_with_dead_end, &found, NULL);
}
