/* Plays a job's pipeline: its messages, its progress, and the ways in which it may end. */
#include "decoding.h"
#include "run/job.h"

#include <glib-unix.h>
#include <string.h>

#define TICK_MS 200
#define STALL_SECONDS 60

typedef struct {
  GsRunJob *job;
  GMainLoop *loop;
  /* Time is counted in ticks, which do not come while the process is stopped. */
  guint idle_ticks;
  guint64 activity;    /* at the last tick */
  GsRunLive *live;     /* or NULL */
  gboolean is_stopped; /* by the user */
  GsRunProgress progress;
  GError *error;
} Player;

/* Takes @error, which may be NULL. */
static void
stop (Player *player, GError *error)
{
  if (!player->error)
    player->error = g_steal_pointer (&error);
  g_clear_error (&error);
  g_main_loop_quit (player->loop);
}

static GstPadProbeReturn
note_work (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  g_atomic_int_set (&((GsRunJob *) data)->is_busy, GST_PAD_IS_SINK (pad));
  return GST_PAD_PROBE_OK;
}

/* Some demuxers neither end nor fail on a file that they cannot finish. The first frame may take
 * any time, since it waits for compilers; and so may the CPU's work on any other. */
static gboolean
has_stalled (Player *player)
{
  const GsRunJob *job = player->job;
  /* A slow model may still be at the frames that were queued long ago. */
  const guint64 activity = (guint) g_atomic_int_get (&job->activity) + gs_run_count_frames (job);
  const gboolean is_working = g_atomic_int_get (&job->is_busy) ||
      (g_atomic_int_get (&job->has_started) && gs_run_count_frames (job) == 0);

  player->idle_ticks = activity == player->activity && !is_working ? player->idle_ticks + 1 : 0;
  player->activity = activity;
  return player->idle_ticks * TICK_MS > STALL_SECONDS * 1000;
}

static void
show_progress (Player *player, gboolean is_last)
{
  const GsRunJob *job = player->job;
  GsRunProgress *progress = &player->progress;
  gint64 position = 0;

  progress->count = gs_run_count_frames (job);
  progress->dropped = (guint) g_atomic_int_get (&job->dropped);
  if (!g_atomic_int_get (&job->has_started) || !job->duration)
    progress->done = player->live ? -1 : is_last;
  else if (is_last && !player->is_stopped)
    progress->done = 1;
  else if (gst_element_query_position (job->segment, GST_FORMAT_TIME, &position))
    progress->done = (double) position / job->duration;
  gs_run_show_progress (job->request->report, progress, is_last);
}

static gboolean
tick (gpointer data)
{
  Player *player = data;

  show_progress (player, FALSE);
  if (!player->live && gs_decodebin_has_given_up (player->job->pipeline))
    stop (player,
        g_error_new_literal (GS_ERROR, GS_ERROR_INVALID, "the input is cut short or damaged"));
  if ((!player->live || player->is_stopped) && has_stalled (player))
    stop (player,
        g_error_new (GS_ERROR, GS_ERROR_INVALID,
            "the input has neither ended nor given a frame for %d seconds", STALL_SECONDS));
  return G_SOURCE_CONTINUE;
}

/* That is how a stream is meant to end. */
static gboolean
interrupt (gpointer data)
{
  Player *player = data;

  player->is_stopped = TRUE;
  if (!player->live || !gs_run_live_stop (player->live))
    stop (player, g_error_new_literal (GS_ERROR, GS_ERROR_CANCELLED, "interrupted"));
  return G_SOURCE_CONTINUE;
}

/* Other elements' messages are generic, and leave the cause to the last line of their debug text.
 */
GError *
gs_run_read_error (GstMessage *message)
{
  g_autoptr (GError) error = NULL;
  g_autofree char *debug = NULL;

  gst_message_parse_error (message, &error, &debug);
  const char *cause = debug ? strchr (g_strchomp (debug), '\n') : NULL;
  g_autofree char *text = cause
      ? g_strdup_printf ("%s (%s: %s)", error->message, GST_MESSAGE_SRC_NAME (message),
            g_strdelimit ((char *) cause + 1, "\n", ' '))
      : g_strdup (error->message);
  g_autofree char *harmless = gs_run_hide_secrets (text);
  return g_error_new_literal (error->domain, error->code, harmless);
}

void
gs_run_print_note (GsRunReport *report, GstMessage *message)
{
  g_autoptr (GError) note = NULL;

  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_WARNING)
    gst_message_parse_warning (message, &note, NULL);
  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_INFO)
    gst_message_parse_info (message, &note, NULL);
  /* A stream without a decoder has a note of our own, which spares the user its caps. And
   * jpegparse finds fault with the headers of each frame that a webcam has made. */
  if (note && !g_error_matches (note, GST_STREAM_ERROR, GST_STREAM_ERROR_CODEC_NOT_FOUND) &&
      !g_str_has_prefix (GST_MESSAGE_SRC_NAME (message), "jpegparse"))
    gs_run_say (report, "note", "%s", note->message);
}

/* videoconvert only warns of a frame that it cannot map, and passes an empty one on. */
static gboolean
has_lost_frame (GstMessage *message)
{
  g_autoptr (GError) warning = NULL;

  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_WARNING)
    gst_message_parse_warning (message, &warning, NULL);
  return g_error_matches (warning, GST_CORE_ERROR, GST_CORE_ERROR_NOT_IMPLEMENTED) &&
      g_str_has_prefix (GST_MESSAGE_SRC_NAME (message), "videoconvert");
}

static gboolean
on_message (GstBus *bus, GstMessage *message, gpointer data)
{
  if (has_lost_frame (message))
    stop (data, g_error_new_literal (GS_ERROR, GS_ERROR_UNSUPPORTED, GS_UNREADABLE_PIXELS));
  else
    gs_run_print_note (((Player *) data)->job->request->report, message);
  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_ERROR)
    stop (data, gs_run_read_error (message));
  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_EOS)
    stop (data, NULL);
  return G_SOURCE_CONTINUE;
}

/* It is ignored under nohup. */
static gboolean
heeds_hangup (void)
{
  struct sigaction action;
  return sigaction (SIGHUP, NULL, &action) != 0 || action.sa_handler != SIG_IGN;
}

static gboolean
lose_lifeline (int fd, GIOCondition condition, gpointer player)
{
  interrupt (player);
  return G_SOURCE_REMOVE;
}

/* The source ends with the player's context. */
static void
listen_to (Player *player, GSource *source, GSourceFunc callback)
{
  g_source_set_callback (source, callback, player, NULL);
  g_source_attach (source, g_main_loop_get_context (player->loop));
  g_source_unref (source);
}

static void
listen_for_stops (Player *player)
{
  const GsRunHost *host = player->job->request->host;

  if (host) {
    listen_to (
        player, g_unix_fd_source_new (host->lifeline, G_IO_IN), G_SOURCE_FUNC (lose_lifeline));
    return;
  }
  listen_to (player, g_unix_signal_source_new (SIGINT), interrupt);
  listen_to (player, g_unix_signal_source_new (SIGTERM), interrupt);
  if (heeds_hangup ())
    listen_to (player, g_unix_signal_source_new (SIGHUP), interrupt);
}

static void
play (Player *player)
{
  GsRunJob *job = player->job;
  g_autoptr (GstBus) bus = gst_element_get_bus (job->pipeline);

  listen_to (player, g_timeout_source_new (TICK_MS), tick);
  listen_for_stops (player);
  listen_to (player, gst_bus_create_watch (bus), G_SOURCE_FUNC (on_message));
  /* An element that fails to start posts its reason, which ends the loop. */
  if (gst_element_set_state (job->pipeline, GST_STATE_PLAYING) && job->source->uri)
    player->live = gs_run_live_start (job);
  g_main_loop_run (player->loop);
  if (!player->error && gs_run_count_frames (job) == 0)
    g_set_error_literal (&player->error, GS_ERROR, GS_ERROR_INVALID, "the input has no frame");
  if (!player->error)
    show_progress (player, TRUE);
  if (player->live)
    gs_run_live_finish (player->live, player->error ? NULL : &player->error);
  gst_element_set_state (job->pipeline, GST_STATE_NULL);
}

gboolean
gs_run_play (GsRunJob *job, GError **error)
{
  g_autoptr (GMainContext) context = g_main_context_new ();
  g_autoptr (GMainLoop) loop = g_main_loop_new (context, FALSE);
  Player player = {
    .job = job, .loop = loop, .progress = { .thing = "frame", .start = g_get_monotonic_time () }
  };

  gst_pad_add_probe (job->segment->sinkpads->data, GST_PAD_PROBE_TYPE_BUFFER, note_work, job, NULL);
  gst_pad_add_probe (
      job->segment->srcpads->data, GST_PAD_PROBE_TYPE_DATA_DOWNSTREAM, note_work, job, NULL);
  play (&player);
  if (!player.error)
    return TRUE;
  gs_run_erase_progress ();
  g_propagate_error (error, player.error);
  return FALSE;
}
