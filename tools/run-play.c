/* Plays a job's pipeline: its messages, its progress, and the ways in which it may end. */
#include "base/escape.h"
#include "run-job.h"

#include <glib-unix.h>
#include <string.h>

#define BAR_WIDTH 30
#define TICK_MS 200
#define TICKS_PER_LOG_LINE 25
#define STALL_SECONDS 60

typedef struct {
  GsRunJob *job;
  GMainLoop *loop;
  /* Time is counted in ticks, which do not come while the process is stopped. */
  guint ticks, idle_ticks;
  int activity; /* at the last tick */
  gint64 start;
  GError *error;
} Player;

static guint64
count_frames (const GsRunJob *job)
{
  g_autoptr (GstStructure) stats = NULL;
  guint64 frames = 0;

  g_object_get (job->segment, "stats", &stats, NULL);
  gst_structure_get_uint64 (stats, "frames", &frames);
  return frames;
}

void
gs_run_show_progress (
    double done, guint64 count, const char *things, gint64 start, gboolean is_last)
{
  const double seconds = (double) (g_get_monotonic_time () - start) / G_TIME_SPAN_SECOND;
  const int filled = CLAMP (done, 0, 1) * BAR_WIDTH;
  const gboolean rewrites = isatty (STDERR_FILENO);
  g_autofree char *bar = g_strnfill (filled, '#');

  fprintf (stderr, "%s[%-*s] %3d%%  %" G_GUINT64_FORMAT " %s, %.1f a second %s",
      rewrites ? "\r" : "", BAR_WIDTH, bar, (int) (CLAMP (done, 0, 1) * 100), count, things,
      count / seconds, rewrites && !is_last ? "" : "\n");
}

static void
show_progress (const Player *player, double done, gboolean is_last)
{
  gs_run_show_progress (done, count_frames (player->job), "frames", player->start, is_last);
}

void
gs_run_erase_progress (void)
{
  if (isatty (STDERR_FILENO))
    fputs ("\r\033[K", stderr);
}

/* Takes @error, which may be NULL. */
static void
stop (Player *player, GError *error)
{
  if (!player->error)
    player->error = g_steal_pointer (&error);
  g_clear_error (&error);
  g_main_loop_quit (player->loop);
}

/* Some demuxers neither end nor fail on a file that they cannot finish. The first frame may take
 * any time, since it waits for compilers. */
static gboolean
has_stalled (Player *player)
{
  const GsRunJob *job = player->job;
  const int activity = g_atomic_int_get (&job->activity);
  const gboolean is_preparing = g_atomic_int_get (&job->has_started) && count_frames (job) == 0;

  player->idle_ticks = activity == player->activity && !is_preparing ? player->idle_ticks + 1 : 0;
  player->activity = activity;
  return player->idle_ticks * TICK_MS > STALL_SECONDS * 1000;
}

static gboolean
tick (gpointer data)
{
  Player *player = data;
  const GsRunJob *job = player->job;
  gint64 position = 0;

  if (isatty (STDERR_FILENO) || ++player->ticks % TICKS_PER_LOG_LINE == 0) {
    gboolean known = g_atomic_int_get (&job->has_started) && job->duration &&
        gst_element_query_position (job->segment, GST_FORMAT_TIME, &position);
    show_progress (player, known ? (double) position / job->duration : 0, FALSE);
  }
  if (has_stalled (player))
    stop (player,
        g_error_new (GS_ERROR, GS_ERROR_INVALID,
            "the input has neither ended nor given a frame for %d seconds", STALL_SECONDS));
  return G_SOURCE_CONTINUE;
}

static gboolean
interrupt (gpointer data)
{
  stop (
      data, g_error_new_literal (GS_ERROR, GS_ERROR_CANCELLED, "interrupted; nothing was written"));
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
  if (!cause)
    return g_steal_pointer (&error);
  return g_error_new (error->domain, error->code, "%s (%s: %s)", error->message,
      GST_MESSAGE_SRC_NAME (message), g_strdelimit ((char *) cause + 1, "\n", ' '));
}

void
gs_run_print_note (GstMessage *message)
{
  g_autoptr (GError) note = NULL;

  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_WARNING)
    gst_message_parse_warning (message, &note, NULL);
  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_INFO)
    gst_message_parse_info (message, &note, NULL);
  /* A stream without a decoder has a note of our own, which spares the user its caps. And
   * jpegparse finds fault with the headers of each frame that a webcam has made. */
  if (note && !g_error_matches (note, GST_STREAM_ERROR, GST_STREAM_ERROR_CODEC_NOT_FOUND) &&
      !g_str_has_prefix (GST_MESSAGE_SRC_NAME (message), "jpegparse")) {
    gs_run_erase_progress ();
    gs_print (stderr, "%s\n", note->message);
  }
}

static gboolean
on_message (GstBus *bus, GstMessage *message, gpointer data)
{
  gs_run_print_note (message);
  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_ERROR)
    stop (data, gs_run_read_error (message));
  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_EOS)
    stop (data, NULL);
  return G_SOURCE_CONTINUE;
}

gboolean
gs_run_play (GsRunJob *job, GError **error)
{
  g_autoptr (GMainLoop) loop = g_main_loop_new (NULL, FALSE);
  g_autoptr (GstBus) bus = gst_element_get_bus (job->pipeline);
  Player player = { .job = job, .loop = loop, .start = g_get_monotonic_time () };
  const guint sources[] = { g_timeout_add (TICK_MS, tick, &player),
    g_unix_signal_add (SIGINT, interrupt, &player), g_unix_signal_add (SIGTERM, interrupt, &player),
    g_unix_signal_add (SIGHUP, interrupt, &player) };

  gst_bus_add_watch (bus, on_message, &player);
  /* An element that fails to start posts its reason, which ends the loop. */
  gst_element_set_state (job->pipeline, GST_STATE_PLAYING);
  g_main_loop_run (loop);
  gst_element_set_state (job->pipeline, GST_STATE_NULL);
  gst_bus_remove_watch (bus);
  for (guint i = 0; i < G_N_ELEMENTS (sources); i++)
    g_source_remove (sources[i]);

  if (!player.error && count_frames (job) == 0)
    g_set_error_literal (&player.error, GS_ERROR, GS_ERROR_INVALID, "the input has no frame");
  if (player.error) {
    gs_run_erase_progress ();
    g_propagate_error (error, player.error);
    return FALSE;
  }
  show_progress (&player, 1, TRUE);
  return TRUE;
}
