/* Decides what becomes of each of the input's streams. None is left out without a note. */
#include "base/escape.h"
#include "run/job.h"

#include <gst/pbutils/pbutils.h>

#define FURTHER_VIDEO "Left out: a further video or picture, which might show what is hidden."

/* The decoder owns it. */
typedef struct {
  GsRunJob *job;
  GPtrArray *pads; /* that are yet to be routed */
  gboolean is_routed;

  /* Under the pipeline's object lock. */
  GHashTable *pictures; /* the ids of the streams that are coded as pictures, as covers are */
  char *undecoded;      /* the name of a video codec that has no decoder */
} Router;

static void
free_router (gpointer data)
{
  Router *router = data;

  g_ptr_array_unref (router->pads);
  g_hash_table_unref (router->pictures);
  g_free (router->undecoded);
  g_free (router);
}

static char *
describe (GstCaps *caps)
{
  g_autofree char *name =
      gst_caps_is_fixed (caps) ? gst_pb_utils_get_codec_description (caps) : NULL;
  return gs_escape (name ? name : "unknown");
}

static gboolean
should_decode (GstElement *decoder, GstPad *pad, GstCaps *caps, Router *router)
{
  char *id = gs_run_is_of (caps, "image/") ? gst_pad_get_stream_id (pad) : NULL;

  if (id) {
    GST_OBJECT_LOCK (router->job->pipeline);
    g_hash_table_add (router->pictures, id);
    GST_OBJECT_UNLOCK (router->job->pipeline);
  }
  return !gs_run_is_subtitles (caps) &&
      !(router->job->kind && router->job->kind->audio ? gs_run_can_copy_audio (router->job, caps)
                                                      : gs_run_is_of (caps, "audio/"));
}

static void
note_undecoded (GstElement *decoder, GstPad *pad, GstCaps *caps, Router *router)
{
  g_autofree char *name = describe (caps);

  gs_run_note (router->job, "Left out: a stream that has no decoder (%s).", name);
  GST_OBJECT_LOCK (router->job->pipeline);
  if (gs_run_is_of (caps, "video/") && !router->undecoded)
    router->undecoded = g_steal_pointer (&name);
  GST_OBJECT_UNLOCK (router->job->pipeline);
}

static GstPadProbeReturn
track_end (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  GsRunJob *job = data;
  GstBuffer *buffer = info->data;
  g_autoptr (GstEvent) event = gst_pad_get_sticky_event (pad, GST_EVENT_SEGMENT, 0);
  const GstSegment *segment = NULL;

  if (event)
    gst_event_parse_segment (event, &segment);
  if (segment && GST_BUFFER_PTS_IS_VALID (buffer)) {
    const GstClockTime end = GST_BUFFER_PTS (buffer) + segment->time +
        (GST_BUFFER_DURATION_IS_VALID (buffer) ? GST_BUFFER_DURATION (buffer) : 0);
    GST_OBJECT_LOCK (job->pipeline);
    job->reached = MAX (job->reached, end - MIN (end, segment->start));
    GST_OBJECT_UNLOCK (job->pipeline);
  }
  return gst_pad_is_linked (pad) ? GST_PAD_PROBE_OK : GST_PAD_PROBE_DROP;
}

static void
collect_pad (GstElement *decoder, GstPad *pad, Router *router)
{
  g_ptr_array_add (router->pads, gst_object_ref (pad));
  gs_run_watch (router->job, pad);
  gst_pad_add_probe (pad, GST_PAD_PROBE_TYPE_BUFFER, track_end, router->job, NULL);
}

/* The bits under these are the frame's width, since a preview is the smaller. */
enum {
  RANK_VIDEO = 1 << 16,
  RANK_DEFAULT = 1 << 17,
  RANK_MOVING = 1 << 18,
  RANK_NO_PICTURE = 1 << 19
};

/* How likely @pad is to be the video itself, rather than its cover or preview; 0 for other media.
 */
static int
rank_video (Router *router, GstPad *pad)
{
  g_autoptr (GstCaps) caps = gs_run_caps_of (pad);
  g_autoptr (GstEvent) start = gst_pad_get_sticky_event (pad, GST_EVENT_STREAM_START, 0);
  GstStreamFlags flags = 0;
  const char *id = "";
  int rate = 0, scale, width = 0;

  if (!gs_run_is_of (caps, "video/x-raw"))
    return 0;
  if (start) {
    gst_event_parse_stream_start (start, &id);
    gst_event_parse_stream_flags (start, &flags);
  }
  gst_structure_get_fraction (gst_caps_get_structure (caps, 0), "framerate", &rate, &scale);
  gst_structure_get_int (gst_caps_get_structure (caps, 0), "width", &width);
  GST_OBJECT_LOCK (router->job->pipeline);
  const gboolean is_picture = g_hash_table_contains (router->pictures, id);
  GST_OBJECT_UNLOCK (router->job->pipeline);
  return CLAMP (width, 0, RANK_VIDEO - 1) | RANK_VIDEO |
      (flags & GST_STREAM_FLAG_SELECT ? RANK_DEFAULT : 0) | (is_picture ? 0 : RANK_NO_PICTURE) |
      (is_picture && rate ? RANK_MOVING : 0);
}

static GstPad *
choose_video (Router *router, GError **error)
{
  GstPad *best = NULL;
  int best_rank = 0;

  for (guint i = 0; i < router->pads->len; i++) {
    const int rank = rank_video (router, router->pads->pdata[i]);
    if (rank > best_rank) {
      best = router->pads->pdata[i];
      best_rank = rank;
    }
  }
  if (router->undecoded && best_rank < RANK_NO_PICTURE)
    g_set_error (error, GS_ERROR, GS_ERROR_NOT_FOUND,
        "no GStreamer plugin decodes the input's video (%s)", router->undecoded);
  else if (!best)
    g_set_error_literal (error, GS_ERROR, GS_ERROR_INVALID, "the input has no video");
  else
    return best;
  return NULL;
}

static void
note_left_out (GsRunJob *job, GstCaps *caps)
{
  g_autofree char *name = describe (caps);

  if (gs_run_is_of (caps, "video/"))
    gs_run_note (job, FURTHER_VIDEO);
  else
    gs_run_note (job, "Left out: %s (%s), which cannot be written to a %s file.",
        gs_run_is_subtitles (caps)          ? "subtitles"
            : gs_run_is_of (caps, "audio/") ? "sound"
                                            : "a stream",
        name, job->kind->extension);
}

static void
note_unexposed (GsRunJob *job, const GsMp4 *mp4)
{
  if (mp4->n_videos > 1)
    gs_run_note (job, FURTHER_VIDEO);
  for (guint i = 0; i < mp4->data_tracks->len; i++)
    gs_run_note (job, "Left out: a track of data (%s).", (char *) mp4->data_tracks->pdata[i]);
}

static gboolean
route (Router *router, GError **error)
{
  GsRunJob *job = router->job;
  GstPad *video = choose_video (router, error);
  g_autoptr (GstCaps) video_caps = video ? gs_run_caps_of (video) : NULL;
  g_autoptr (GPtrArray) subtitles = g_ptr_array_new ();
  gint64 duration;

  if (!video || !gs_run_link_video (job, video, video_caps, error))
    return FALSE;
  if (job->demuxer && gst_pad_query_duration (video, GST_FORMAT_TIME, &duration) && duration > 0)
    job->duration = job->mp4 && job->mp4->duration ? job->mp4->duration : (GstClockTime) duration;
  if (!job->kind)
    return TRUE;
  if (job->mp4)
    note_unexposed (job, job->mp4);

  for (guint i = 0; i < router->pads->len; i++) {
    GstPad *pad = router->pads->pdata[i];
    g_autoptr (GstCaps) caps = gs_run_caps_of (pad);

    if (gs_run_can_keep_audio (job, caps)) {
      if (!gs_run_link_audio (job, pad, caps, error))
        return FALSE;
    } else if (gs_run_can_keep_subtitles (job, caps)) {
      g_ptr_array_add (subtitles, pad);
    } else if (pad != video) {
      note_left_out (job, caps);
    }
  }
  return !subtitles->len || gs_run_link_subtitles (job, subtitles, error);
}

/* The decoder holds all its streams back until this returns. */
static void
route_all (GstElement *decoder, Router *router)
{
  g_autoptr (GError) error = NULL;

  if (router->is_routed)
    g_set_error_literal (&error, GS_ERROR, GS_ERROR_UNSUPPORTED,
        "the input changes its streams part of the way through; split it there");
  if (error || !route (router, &error))
    gs_run_fail (router->job, error);
  router->is_routed = TRUE;
  g_ptr_array_set_size (router->pads, 0);
}

void
gs_run_route_streams (GsRunJob *job, GstElement *decoder)
{
  Router *router = g_new (Router, 1);

  *router = (Router){
    .job = job,
    .pads = g_ptr_array_new_with_free_func (gst_object_unref),
    .pictures = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL),
  };
  gst_pb_utils_init ();
  g_object_set_data_full (G_OBJECT (decoder), "router", router, free_router);
  g_signal_connect (decoder, "autoplug-continue", G_CALLBACK (should_decode), router);
  g_signal_connect (decoder, "unknown-type", G_CALLBACK (note_undecoded), router);
  g_signal_connect (decoder, "pad-added", G_CALLBACK (collect_pad), router);
  g_signal_connect (decoder, "no-more-pads", G_CALLBACK (route_all), router);
}
