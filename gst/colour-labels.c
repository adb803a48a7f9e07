#include "colour-labels.h"

#include <gst/video/video.h>

/* One element's, which its source pad owns. */
typedef struct {
  char *given;      /* the container's colorimetry, or NULL */
  gboolean is_full; /* by the stream's own header */
} Label;

static void
free_label (gpointer label)
{
  g_free (((Label *) label)->given);
  g_free (label);
}

/* Returns NULL for another event. */
static GstStructure *
edit_caps (GstPadProbeInfo *info)
{
  GstCaps *caps;

  if (GST_EVENT_TYPE (info->data) != GST_EVENT_CAPS)
    return NULL;
  gst_event_parse_caps (info->data, &caps);
  return gst_structure_copy (gst_caps_get_structure (caps, 0));
}

/* Takes @edited. */
static void
replace_caps (GstPadProbeInfo *info, GstStructure *edited)
{
  g_autoptr (GstCaps) caps = gst_caps_new_full (edited, NULL);

  gst_event_unref (info->data);
  info->data = gst_event_new_caps (caps);
}

static void
set_colours (GstStructure *video, const char *text, gboolean is_full)
{
  GstVideoColorimetry colours = { 0 };

  gst_video_colorimetry_from_string (&colours, text);
  if (is_full)
    colours.range = GST_VIDEO_COLOR_RANGE_0_255;
  g_autofree char *named = gst_video_colorimetry_to_string (&colours);
  if (named)
    gst_structure_set (video, "colorimetry", G_TYPE_STRING, named, NULL);
}

/* ---- H.264 and H.265 ---- */

/* qtdemux calls all video limited: a .mov has no word for the range, and 1.22 misreads an .mp4's.
 * A parser believes it rather than the stream, unless it is not told. */
static GstPadProbeReturn
withhold_colours (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  Label *label = data;
  GstStructure *video = edit_caps (info);

  if (video) {
    g_free (label->given);
    label->given = g_strdup (gst_structure_get_string (video, "colorimetry"));
    gst_structure_remove_field (video, "colorimetry");
    replace_caps (info, video);
  }
  return GST_PAD_PROBE_OK;
}

static GstPadProbeReturn
restore_colours (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  const Label *label = data;
  GstStructure *video = label->given ? edit_caps (info) : NULL;
  GstVideoColorimetry parsed = { 0 };

  if (video) {
    gst_video_colorimetry_from_string (&parsed, gst_structure_get_string (video, "colorimetry"));
    set_colours (video, label->given, parsed.range == GST_VIDEO_COLOR_RANGE_0_255);
    replace_caps (info, video);
  }
  return GST_PAD_PROBE_OK;
}

/* ---- Y4M, whose decoder overlooks the range ---- */

static GstPadProbeReturn
read_y4m_header (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  char head[256] = "";

  gst_buffer_extract (info->data, 0, head, sizeof head - 1);
  ((Label *) data)->is_full = g_regex_match_simple ("^.* XCOLORRANGE=FULL", head, G_REGEX_RAW, 0);
  return GST_PAD_PROBE_REMOVE;
}

static GstPadProbeReturn
label_y4m (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  GstStructure *video = ((Label *) data)->is_full ? edit_caps (info) : NULL;

  if (video) {
    set_colours (video, gst_structure_get_string (video, "colorimetry"), TRUE);
    replace_caps (info, video);
  }
  return GST_PAD_PROBE_OK;
}

static void
watch_element (GstBin *decodebin, GstBin *parent, GstElement *element, gpointer data)
{
  GstElementFactory *factory = gst_element_get_factory (element);
  const char *name = factory ? GST_OBJECT_NAME (factory) : "";
  const gboolean is_y4m = g_str_equal (name, "y4mdec");

  if (!is_y4m && !g_str_equal (name, "h264parse") && !g_str_equal (name, "h265parse"))
    return;
  Label *label = g_new0 (Label, 1);
  gst_pad_add_probe (element->sinkpads->data,
      is_y4m ? GST_PAD_PROBE_TYPE_BUFFER : GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM,
      is_y4m ? read_y4m_header : withhold_colours, label, NULL);
  gst_pad_add_probe (element->srcpads->data, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM,
      is_y4m ? label_y4m : restore_colours, label, free_label);
}

void
gs_decodebin_keep_range (GstElement *decodebin)
{
  g_signal_connect (decodebin, "deep-element-added", G_CALLBACK (watch_element), NULL);
}

/* ---- Preferences ---- */

static GstPadProbeReturn
hide_colours (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  GstCaps *answer = NULL;

  if (GST_QUERY_TYPE (info->data) == GST_QUERY_CAPS)
    gst_query_parse_caps_result (info->data, &answer);
  if (!answer)
    return GST_PAD_PROBE_OK;

  g_autoptr (GstCaps) open = gst_caps_copy (answer);
  for (guint i = 0; i < gst_caps_get_size (open); i++)
    gst_structure_remove_fields (
        gst_caps_get_structure (open, i), "colorimetry", "chroma-site", NULL);
  gst_query_set_caps_result (info->data, open);
  return GST_PAD_PROBE_OK;
}

void
gs_pad_hide_preferred_colours (GstPad *pad)
{
  gst_pad_add_probe (
      pad, GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM | GST_PAD_PROBE_TYPE_PULL, hide_colours, NULL, NULL);
}
