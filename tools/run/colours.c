/* Makes the encoders that would not do so say which colours they were given. */
#include "run/job.h"

/* Where a ProRes frame has H.273's numbers of its primaries, transfer and matrix. */
#define PRORES_COLOURS 22

/* The encoder owns it. */
typedef struct {
  const GsRunEncoder *encoder;
  GstVideoColorimetry colours;
} Labeller;

static GstCaps *
caps_in (GstPadProbeInfo *info)
{
  GstCaps *caps = NULL;

  if (GST_EVENT_TYPE (info->data) == GST_EVENT_CAPS)
    gst_event_parse_caps (info->data, &caps);
  return caps;
}

static void
relabel (GstPadProbeInfo *info, const GstVideoColorimetry *colours)
{
  g_autoptr (GstCaps) caps = gst_caps_copy (caps_in (info));
  g_autofree char *text = gst_video_colorimetry_to_string (colours);

  if (!text)
    return;
  gst_caps_set_simple (caps, "colorimetry", G_TYPE_STRING, text, NULL);
  gst_event_unref (info->data);
  info->data = gst_event_new_caps (caps);
}

/* VP9 holds only the matrix and the range, but vp9enc gives up unless the rest is the usual too. */
static GstPadProbeReturn
read_input (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  Labeller *labeller = data;
  GstVideoColorimetry usual;
  GstVideoInfo frame;

  if (!caps_in (info) || !gst_video_info_from_caps (&frame, caps_in (info)))
    return GST_PAD_PROBE_OK;
  labeller->colours = frame.colorimetry;
  if (g_str_equal (labeller->encoder->codec, "vp9")) {
    const GstVideoColorMatrix matrix = frame.colorimetry.matrix;
    gst_video_colorimetry_from_string (&usual,
        matrix == GST_VIDEO_COLOR_MATRIX_BT2020          ? GST_VIDEO_COLORIMETRY_BT2020
            : matrix == GST_VIDEO_COLOR_MATRIX_BT709     ? GST_VIDEO_COLORIMETRY_BT709
            : matrix == GST_VIDEO_COLOR_MATRIX_SMPTE240M ? GST_VIDEO_COLORIMETRY_SMPTE240M
                                                         : GST_VIDEO_COLORIMETRY_BT601);
    usual.range = frame.colorimetry.range;
    relabel (info, &usual);
  }
  return GST_PAD_PROBE_OK;
}

static GstPadProbeReturn
label_stream (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  if (caps_in (info))
    relabel (info, &((Labeller *) data)->colours);
  return GST_PAD_PROBE_OK;
}

static GstPadProbeReturn
label_prores (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  const GstVideoColorimetry *colours = &((Labeller *) data)->colours;
  const guint8 numbers[] = { gst_video_color_primaries_to_iso (colours->primaries),
    gst_video_transfer_function_to_iso (colours->transfer),
    gst_video_color_matrix_to_iso (colours->matrix) };

  info->data = gst_buffer_make_writable (info->data);
  gst_buffer_fill (info->data, PRORES_COLOURS, numbers, sizeof numbers);
  return GST_PAD_PROBE_OK;
}

void
gs_run_label_colours (const GsRunEncoder *encoder, GstElement *part)
{
  const gboolean is_prores = g_str_equal (encoder->codec, "prores");

  if (!is_prores && !g_str_equal (encoder->codec, "vp9") && !(encoder->traits & GS_RUN_IS_HARDWARE))
    return;

  GstElement *element = GST_IS_BIN (part) ? gs_run_find (part, "encoder") : part;
  Labeller *labeller = g_memdup2 (&(Labeller){ .encoder = encoder }, sizeof (Labeller));
  g_object_set_data_full (G_OBJECT (part), "labeller", labeller, g_free);
  gst_pad_add_probe ((encoder->traits & GS_RUN_IS_HARDWARE ? part : element)->sinkpads->data,
      GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, read_input, labeller, NULL);
  gst_pad_add_probe (
      part->srcpads->data, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, label_stream, labeller, NULL);
  if (is_prores)
    gst_pad_add_probe (
        part->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, label_prores, labeller, NULL);
}
