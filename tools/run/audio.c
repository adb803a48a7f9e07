/* Sound is copied where the container takes it, and else encoded again. */
#include "run/job.h"

#define SURROUND_SPEAKERS 0xc000000 /* in a channel mask */

static gboolean
is_flac (GstCaps *caps)
{
  return gst_structure_has_name (gst_caps_get_structure (caps, 0), "audio/x-flac");
}

/* matroskamux takes FLAC's headers only in Ogg's form, which flacparse gives them. */
static gboolean
needs_parser (GstCaps *caps)
{
  const GValue *headers =
      gst_structure_get_value (gst_caps_get_structure (caps, 0), "streamheader");

  return is_flac (caps) &&
      (!GST_VALUE_HOLDS_ARRAY (headers) || !gst_value_array_get_size (headers) ||
          gst_buffer_memcmp (
              gst_value_get_buffer (gst_value_array_get_value (headers, 0)), 1, "FLAC", 4) != 0);
}

/* They are in the caps too, where they are filtered. */
static GstPadProbeReturn
drop_headers (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  return GST_BUFFER_FLAG_IS_SET (info->data, GST_BUFFER_FLAG_HEADER) ? GST_PAD_PROBE_DROP
                                                                     : GST_PAD_PROBE_OK;
}

/* The usual speakers for each number of channels: 3.0, quad, 5.0, 5.1, 6.1 and 7.1. */
static const guint64 usual_speakers[] = { [3] = 0x7, 0x33, 0x37, 0x3f, 0x13f, 0xc3f };

/* The number of raw channels that are for no speaker, as in a .mov with more than two, or for ones
 * that the encoders do not know, as GStreamer 1.28 takes its 7.1 to be; or 0. */
static guint
count_unplaced (const GstCaps *caps)
{
  const GstStructure *sound = gst_caps_get_structure (caps, 0);
  guint64 speakers = 0;
  int channels = 0;

  gst_structure_get_int (sound, "channels", &channels);
  gst_structure_get (sound, "channel-mask", GST_TYPE_BITMASK, &speakers, NULL);
  if (speakers & SURROUND_SPEAKERS)
    speakers = 0;
  return gst_structure_has_name (sound, "audio/x-raw") && channels > 2 && !speakers ? channels : 0;
}

/* AAC has no such channels. */
static GstPadProbeReturn
place_channels (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  GstCaps *caps = NULL;

  if (GST_EVENT_TYPE (info->data) == GST_EVENT_CAPS)
    gst_event_parse_caps (info->data, &caps);
  const guint count = caps ? count_unplaced (caps) : 0;
  if (count && count < G_N_ELEMENTS (usual_speakers)) {
    g_autoptr (GstCaps) placed = gst_caps_copy (caps);
    gst_caps_set_simple (placed, "channel-mask", GST_TYPE_BITMASK, usual_speakers[count], NULL);
    gst_event_unref (info->data);
    info->data = gst_event_new_caps (placed);
  }
  return GST_PAD_PROBE_OK;
}

gboolean
gs_run_can_keep_audio (const GsRunJob *job, GstCaps *caps)
{
  return gs_run_is_of (caps, "audio/") && job->kind->audio &&
      count_unplaced (caps) < G_N_ELEMENTS (usual_speakers);
}

gboolean
gs_run_can_copy_audio (const GsRunJob *job, GstCaps *caps)
{
  g_autoptr (GstCaps) taken =
      gst_pad_template_get_caps (gst_element_get_pad_template (job->output, "audio_%u"));

  return !gst_caps_is_empty (caps) && gst_caps_is_subset (caps, taken) && !needs_parser (caps) &&
      !gst_structure_has_name (gst_caps_get_structure (caps, 0), "audio/x-raw");
}

static GstElement *
add_encoder (GsRunJob *job, GError **error)
{
  GstElement *part = NULL;

  for (const char *const *choice = job->kind->audio; !part && *choice; choice++) {
    g_autofree char *description =
        g_strconcat (GS_RUN_LONG_QUEUE " ! audioconvert ! audioresample ! ", *choice, NULL);
    part = gs_run_add (job, description, choice[1] ? NULL : error);
  }
  return part;
}

gboolean
gs_run_link_audio (GsRunJob *job, GstPad *pad, GstCaps *caps, GError **error)
{
  GstElement *part = gs_run_can_copy_audio (job, caps) ? gs_run_add (job, GS_RUN_LONG_QUEUE, error)
                                                       : add_encoder (job, error);
  GstPad *sink =
      part ? gs_run_add_branch (job, (GstElement *[]){ part, NULL }, "audio_%u", error) : NULL;

  if (sink && job->kind->is_mp4)
    gst_pad_add_probe (pad, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, place_channels, NULL, NULL);
  if (sink && is_flac (caps))
    gst_pad_add_probe (sink, GST_PAD_PROBE_TYPE_BUFFER, drop_headers, NULL, NULL);
  return sink && gs_run_link (job, pad, sink, error);
}
