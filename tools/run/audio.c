/* Sound is copied where the container takes it, and else encoded again. */
#include "run/job.h"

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

  if (sink && is_flac (caps))
    gst_pad_add_probe (sink, GST_PAD_PROBE_TYPE_BUFFER, drop_headers, NULL, NULL);
  return sink && gs_run_link (job, pad, sink, error);
}
