#include "run/capture.h"

#define TICK (GST_SECOND / 10)
/* The first frame has to wait for a key frame. */
#define FIRST_FRAME_SECONDS 30
#define SILENCE_SECONDS 10

#define SINK "fakesink name=sink sync=false async=false enable-last-sample=false"
#define FRAMES "capsfilter caps=\"video/x-raw;video/x-raw(memory:NVMM)\" ! " SINK
#define SOUND "audioconvert ! audioresample ! " GS_RUN_FEED_SOUND " ! " SINK

typedef struct {
  GsRunStream *stream;
  GstElement *pipeline;
  gboolean is_paced; /* frames come whether or not they are taken */

  /* Atomic. */
  int has_video, has_sound, has_all_pads;
  int n_steps; /* two for each frame, and odd while one is being handed over */
} Capture;

static void
fail (const Capture *capture, GError *error)
{
  gst_element_post_message (capture->pipeline, gst_message_new_error (NULL, error, NULL));
  g_error_free (error);
}

static gboolean
is_camera (const GsRunJob *job)
{
  return gs_run_is_broadcast (job->source->uri) ||
      (job->demuxer && g_str_equal (GST_OBJECT_NAME (job->demuxer), "multipartdemux"));
}

/* A stream may announce sound that it never sends, so the wait for it is short. */
static gboolean
build (Capture *capture, GstPad *pad, GError **error)
{
  GsRunStream *stream = capture->stream;
  gint64 duration = 0;

  for (int i = 0; i < 100 && !g_atomic_int_get (&capture->has_all_pads); i++)
    g_usleep (G_USEC_PER_SEC / 100);
  stream->has_sound = g_atomic_int_get (&capture->has_sound);
  stream->has_length =
      gst_pad_peer_query_duration (pad, GST_FORMAT_TIME, &duration) && duration > 0;
  stream->job->duration = stream->has_length ? duration : 0;
  stream->is_built = gs_run_feed_build (stream->feed, pad, stream->has_sound, error);
  return stream->is_built;
}

static void
begin (Capture *capture, GstPad *pad)
{
  GsRunStream *stream = capture->stream;
  const char *name = stream->job->source->name;
  GError *error = NULL;

  if (!stream->is_built && !build (capture, pad, &error)) {
    gs_run_fail (stream->job, error);
    g_error_free (error);
    return;
  }
  capture->is_paced = !stream->has_length && is_camera (stream->job);
  if (stream->n_connections++)
    gs_run_say (stream->job->request->report, "reconnected", "Reconnected to %s.", name);
  else if (!stream->has_length)
    gs_run_say (stream->job->request->report, "connected", "Connected to %s. Ctrl-C stops.", name);
}

static GstPadProbeReturn
take_frame (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  Capture *capture = data;

  if (g_atomic_int_add (&capture->n_steps, 1) == 0)
    begin (capture, pad);
  if (capture->stream->is_built) {
    gs_run_feed_video (
        capture->stream->feed, pad, g_steal_pointer (&info->data), capture->is_paced);
  }
  g_atomic_int_inc (&capture->n_steps);
  gst_clear_mini_object (&info->data);
  return GST_PAD_PROBE_HANDLED;
}

static GstPadProbeReturn
take_sound (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  const GsRunStream *stream = ((Capture *) data)->stream;

  gs_run_feed_sound (stream->feed, pad, info->data);
  return GST_PAD_PROBE_HANDLED;
}

static void
lead_away (Capture *capture, GstPad *pad, const char *description, GstPadProbeCallback take)
{
  GError *error = NULL;
  GstElement *part = gs_run_make (description, &error);

  if (!part) {
    fail (capture, error);
    return;
  }
  if (take)
    gst_pad_add_probe (
        gs_run_find (part, "sink")->sinkpads->data, GST_PAD_PROBE_TYPE_BUFFER, take, capture, NULL);
  gst_bin_add (GST_BIN (capture->pipeline), part);
  gst_element_sync_state_with_parent (part);
  gst_pad_link (pad, part->sinkpads->data);
}

static void
route (GstElement *decoder, GstPad *pad, Capture *capture)
{
  const GsRunStream *stream = capture->stream;
  GsRunJob *job = stream->job;
  g_autoptr (GstCaps) caps = gs_run_caps_of (pad);
  const gboolean is_sound = gs_run_is_of (caps, "audio/x-raw");

  if (gs_run_is_of (caps, "video/x-raw") &&
      g_atomic_int_compare_and_exchange (&capture->has_video, FALSE, TRUE)) {
    lead_away (capture, pad, FRAMES, take_frame);
  } else if (is_sound && job->kind && job->kind->audio &&
      (!stream->is_built || stream->has_sound) &&
      g_atomic_int_compare_and_exchange (&capture->has_sound, FALSE, TRUE)) {
    lead_away (capture, pad, SOUND, take_sound);
  } else {
    gs_run_note (job, "Left out: %s.", is_sound ? "sound" : "a further stream");
    lead_away (capture, pad, "fakesink sync=false async=false", NULL);
  }
}

static void
count_pads (GstElement *decoder, Capture *capture)
{
  g_atomic_int_set (&capture->has_all_pads, TRUE);
  if (!g_atomic_int_get (&capture->has_video))
    fail (capture,
        g_error_new_literal (GS_ERROR, GS_ERROR_INVALID, "it has no video that can be decoded"));
}

/* TCP loses no packets, and tells when the camera has gone. */
static void
set_up_source (GstElement *decoder, GstElement *source, const char *uri)
{
  if (!g_str_equal (GST_OBJECT_NAME (gst_element_get_factory (source)), "rtspsrc"))
    return;
  g_object_set (source, "latency", 200, "tcp-timeout", (guint64) 5 * G_USEC_PER_SEC, NULL);
  if (!gst_uri_has_protocol (uri, "rtspu"))
    gst_util_set_object_arg (G_OBJECT (source), "protocols", "tcp");
}

static GstElement *
add_decoder (GstElement *pipeline, const char *uri, GError **error)
{
  if (gst_uri_has_protocol (uri, "v4l2"))
    return gs_run_add_camera (pipeline, uri, error);

  GstElement *decoder = gs_run_make ("uridecodebin", error);
  if (decoder) {
    gst_bin_add (GST_BIN (pipeline), decoder);
    g_object_set (decoder, "uri", uri, NULL);
    g_signal_connect (decoder, "source-setup", G_CALLBACK (set_up_source), (gpointer) uri);
  }
  return decoder;
}

/* Time is counted in ticks, which do not come while the process is stopped. */
static gboolean
await_end (Capture *capture, GError **error)
{
  GsRunStream *stream = capture->stream;
  g_autoptr (GstBus) bus = gst_element_get_bus (capture->pipeline);
  int idle_ticks = 0, steps = 0;

  while (!g_atomic_int_get (&stream->is_stopping)) {
    g_autoptr (GstMessage) message =
        gst_bus_timed_pop_filtered (bus, TICK, GST_MESSAGE_ERROR | GST_MESSAGE_EOS);
    const int now = g_atomic_int_get (&capture->n_steps);
    const int limit = now ? SILENCE_SECONDS : FIRST_FRAME_SECONDS;

    if (message && GST_MESSAGE_TYPE (message) == GST_MESSAGE_ERROR) {
      g_propagate_error (error, gs_run_read_error (message));
      return FALSE;
    }
    if (message)
      return (now && (stream->has_length || !is_camera (stream->job))) ||
          gs_fail (error, GS_ERROR_INVALID, "the stream has ended");
    idle_ticks = now == steps && now % 2 == 0 ? idle_ticks + 1 : 0;
    steps = now;
    /* A playlist's parts may be as long as this. */
    if (idle_ticks * TICK > (is_camera (stream->job) ? limit : FIRST_FRAME_SECONDS) * GST_SECOND)
      return gs_fail (error, GS_ERROR_INVALID, "no frame has come for %d seconds",
          (int) (idle_ticks * TICK / GST_SECOND));
  }
  return TRUE;
}

gboolean
gs_run_capture (GsRunStream *stream, GError **error)
{
  g_autoptr (GstElement) pipeline = gst_object_ref_sink (gst_pipeline_new (NULL));
  Capture capture = { .stream = stream, .pipeline = pipeline };
  GstElement *decoder = add_decoder (pipeline, stream->job->source->uri, error);
  gboolean ok = FALSE;

  if (decoder) {
    gs_run_choose_decoders (stream->job, decoder);
    g_signal_connect (decoder, "pad-added", G_CALLBACK (route), &capture);
    g_signal_connect (decoder, "no-more-pads", G_CALLBACK (count_pads), &capture);
    gs_run_feed_open (stream->feed);
    /* An element that fails to start posts its reason. */
    gst_element_set_state (pipeline, GST_STATE_PLAYING);
    ok = await_end (&capture, error);
    gs_run_feed_close (stream->feed);
  }
  gst_element_set_state (pipeline, GST_STATE_NULL);
  return ok;
}
