/* Subtitles. mp4mux writes nothing until it has seen the next one, which may be an hour away, so
 * they come from a second demuxer that runs ahead of the first. */
#include "run/job.h"

#include <string.h>

#define SHORTEST_CUE (GST_SECOND / 2)

/* Formats that become plain text where the output does not take them. */
static GstStaticCaps texts = GST_STATIC_CAPS (
    "text/x-raw, format={utf8,pango-markup}; application/x-ssa; application/x-ass");

typedef struct {
  gboolean is_pango, is_ssa;
  gboolean is_mp4;  /* which has no markup, and shows one cue at a time */
  GstClockTime end; /* of the last cue */
} Text;

static const char *
name_of (GstCaps *caps)
{
  return gst_caps_get_size (caps) ? gst_structure_get_name (gst_caps_get_structure (caps, 0)) : "";
}

gboolean
gs_run_is_subtitles (GstCaps *caps)
{
  return g_regex_match_simple ("^(text|subpicture|subtitle|closedcaption)/|"
                               "^application/(x-(ssa|ass|usf|subtitle|teletext)|ttml)",
      name_of (caps), 0, 0);
}

gboolean
gs_run_can_keep_subtitles (const GsRunJob *job, GstCaps *caps)
{
  g_autoptr (GstCaps) known = gst_static_caps_get (&texts);

  return job->kind->subtitles && job->demuxer && gst_caps_is_fixed (caps) &&
      gst_caps_is_subset (caps, known);
}

static void
replace (GString *text, const char *pattern, const char *replacement)
{
  g_autoptr (GRegex) regex = g_regex_new (pattern, 0, 0, NULL);
  g_autofree char *result = g_regex_replace (regex, text->str, -1, 0, replacement, 0, NULL);

  if (result)
    g_string_assign (text, result);
}

static GString *
to_plain (const Text *text, GstBuffer *cue)
{
  static const char *const entities[][2] = { { "&lt;", "<" }, { "&gt;", ">" }, { "&quot;", "\"" },
    { "&apos;", "'" }, { "&#39;", "'" }, { "&amp;", "&" } };
  g_autofree char *bytes = g_malloc0 (gst_buffer_get_size (cue) + 1);

  gst_buffer_extract (cue, 0, bytes, gst_buffer_get_size (cue));
  g_autofree char *valid = g_utf8_make_valid (bytes, -1);
  GString *plain = g_string_new (valid);

  /* In Matroska, eight fields come before the text. */
  if (text->is_ssa) {
    replace (plain, "^([^,]*,){8}|\\{[^{}]*\\}", "");
    replace (plain, "\\\\[Nn]", "\n");
  }
  if (text->is_pango && text->is_mp4)
    replace (plain, "</?[A-Za-z][^<>]*>", "");
  for (guint i = 0; text->is_pango && i < G_N_ELEMENTS (entities); i++)
    g_string_replace (plain, entities[i][0], entities[i][1], 0);
  return plain;
}

static GstBuffer *
make_cue (const char *words, GstClockTime start, GstClockTime end)
{
  GstBuffer *cue = gst_buffer_new_memdup (words, MAX (strlen (words), 1));

  GST_BUFFER_PTS (cue) = GST_BUFFER_DTS (cue) = start;
  GST_BUFFER_DURATION (cue) = end - start;
  return cue;
}

static GstBuffer *
convert_cue (Text *text, GstPad *pad, GstBuffer *cue)
{
  g_autoptr (GString) plain = to_plain (text, cue);
  GstClockTime start = GST_BUFFER_PTS (cue);
  GstClockTime end = start + (GST_BUFFER_DURATION_IS_VALID (cue) ? GST_BUFFER_DURATION (cue) : 0);
  const GstClockTime last_end = text->end;

  if (text->is_mp4 && start < last_end) {
    start = last_end;
    end = MAX (end, start + SHORTEST_CUE);
  }
  /* If the track starts late, players cut as much off its end. This comes back through here. */
  if (text->is_mp4 && start > 0 && last_end == 0)
    gst_pad_chain (pad, make_cue ("", 0, start));
  text->end = end;
  return make_cue (plain->str, start, end);
}

static GstPadProbeReturn
convert (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  gpointer original = info->data;

  if (GST_IS_BUFFER (original)) {
    if (!GST_BUFFER_PTS_IS_VALID (original))
      return GST_PAD_PROBE_DROP;
    info->data = convert_cue (data, pad, original);
  } else if (GST_EVENT_TYPE (original) == GST_EVENT_CAPS) {
    g_autoptr (GstCaps) plain = gst_caps_from_string ("text/x-raw, format=utf8");
    info->data = gst_event_new_caps (plain);
  }
  if (info->data != original)
    gst_mini_object_unref (original);
  return GST_PAD_PROBE_OK;
}

static GstPadProbeReturn
drop_gaps (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  return GST_EVENT_TYPE (info->data) == GST_EVENT_GAP ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
}

static GstPad *
add_branch (GsRunJob *job, GstCaps *caps, GError **error)
{
  g_autoptr (GstCaps) taken = gst_caps_from_string (job->kind->subtitles);
  const gboolean is_ssa = !g_str_equal (name_of (caps), "text/x-raw");
  GstElement *queue = gs_run_add (job, GS_RUN_LONG_QUEUE, error);
  GstPad *sink =
      queue ? gs_run_add_branch (job, (GstElement *[]){ queue, NULL }, "subtitle_%u", error) : NULL;

  if (!sink)
    return NULL;
  gst_pad_add_probe (sink, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, drop_gaps, NULL, NULL);
  if (is_ssa && gst_caps_is_subset (caps, taken))
    return sink;

  const Text text = {
    .is_pango = !is_ssa && !gst_caps_is_subset (caps, taken),
    .is_ssa = is_ssa,
    .is_mp4 = job->kind->is_mp4,
  };
  gst_pad_add_probe (sink, GST_PAD_PROBE_TYPE_BUFFER | GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, convert,
      g_memdup2 (&text, sizeof text), g_free);
  return sink;
}

/* Both demuxers give a stream the same id. */
static void
link_stream (GstElement *demuxer, GstPad *pad, GsRunJob *job)
{
  g_autofree char *id = gst_pad_get_stream_id (pad);
  GstPad *sink = id ? g_object_get_data (G_OBJECT (demuxer), id) : NULL;

  gs_run_watch (job, pad);
  if (sink)
    gst_pad_link_full (pad, sink, GST_PAD_LINK_CHECK_NOTHING);
}

gboolean
gs_run_link_subtitles (GsRunJob *job, GPtrArray *pads, GError **error)
{
  GstElement *demuxer = gs_run_add (job, GST_OBJECT_NAME (job->demuxer), error);
  GstElement *source = demuxer ? gs_run_add_source (job, demuxer, error) : NULL;

  if (!source)
    return FALSE;
  for (guint i = 0; i < pads->len; i++) {
    g_autoptr (GstCaps) caps = gst_pad_query_caps (pads->pdata[i], NULL);
    g_autofree char *id = gst_pad_get_stream_id (pads->pdata[i]);
    GstPad *sink = add_branch (job, caps, error);

    if (!sink)
      return FALSE;
    g_object_set_data (G_OBJECT (demuxer), id, sink);
  }
  g_signal_connect (demuxer, "pad-added", G_CALLBACK (link_stream), job);
  return (gst_element_sync_state_with_parent (demuxer) &&
             gst_element_sync_state_with_parent (source)) ||
      gs_fail (error, GS_ERROR_INVALID, "the subtitles cannot be read");
}
