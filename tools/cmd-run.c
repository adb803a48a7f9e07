/* gpuseg run: the arguments, the progress, and an output that appears whole or not at all. */
#include "base/error.h"
#include "commands.h"
#include "core/gpuseg.h"
#include "run-pipeline.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <glib/gstdio.h>
#include <stdio.h>
#include <string.h>

#define BAR_WIDTH 30
#define TERMINAL_TICK_MS 200
#define LOG_TICK_MS 5000
#define STALL_SECONDS 60

typedef struct {
  GMainLoop *loop;
  GstElement *pipeline, *segment;
  gint64 start;
  guint64 frames;    /* at the last tick */
  gint64 last_frame; /* when that count last rose */
  GError *error;
} Job;

static gboolean
set_property (GstElement *element, const char *assignment, GError **error)
{
  g_auto (GStrv) parts = g_strsplit (assignment, "=", 2);
  GParamSpec *spec = parts[0] && parts[1]
      ? g_object_class_find_property (G_OBJECT_GET_CLASS (element), parts[0])
      : NULL;
  g_auto (GValue) value = G_VALUE_INIT;

  if (!spec || !(spec->flags & G_PARAM_WRITABLE))
    return gs_fail (error, GS_ERROR_INVALID,
        "'%s' sets no property of gpusegment; `gst-inspect-1.0 gpusegment` lists them", assignment);
  g_value_init (&value, spec->value_type);
  if (G_VALUE_HOLDS_STRING (&value))
    g_value_set_string (&value, parts[1]);
  else if (!gst_value_deserialize_with_pspec (&value, parts[1], spec) ||
      g_param_value_validate (spec, &value))
    return gs_fail (error, GS_ERROR_INVALID, "'%s' is no value for %s", parts[1], spec->name);
  g_object_set_property (G_OBJECT (element), spec->name, &value);
  return TRUE;
}

static gboolean
is_same_file (const char *a, const char *b)
{
  GStatBuf first, second;

  return g_stat (a, &first) == 0 && g_stat (b, &second) == 0 && first.st_dev == second.st_dev &&
      first.st_ino == second.st_ino;
}

static gboolean
check_background (GstElement *segment, const char *output, GError **error)
{
  g_autofree char *background = NULL;

  g_object_get (segment, "background-file", &background, NULL);
  return !background || !is_same_file (background, output) ||
      gs_fail (error, GS_ERROR_INVALID, "%s would overwrite the background", output);
}

static gboolean
check_files (const char *input, const char *output, GError **error)
{
  GStatBuf in, out;

  if (g_stat (input, &in) != 0)
    return gs_fail (error, GS_ERROR_NOT_FOUND, "cannot read %s: %s", input, g_strerror (errno));
  if (!S_ISREG (in.st_mode))
    return gs_fail (error, GS_ERROR_INVALID, "%s is not a regular file", input);
  if (g_stat (output, &out) != 0)
    return TRUE;
  if (is_same_file (input, output))
    return gs_fail (error, GS_ERROR_INVALID, "%s would overwrite the input", output);
  return S_ISREG (out.st_mode) ||
      gs_fail (error, GS_ERROR_INVALID, "%s is not a regular file", output);
}

static guint64
count_frames (const Job *job)
{
  g_autoptr (GstStructure) stats = NULL;
  guint64 frames = 0;

  g_object_get (job->segment, "stats", &stats, NULL);
  gst_structure_get_uint64 (stats, "frames", &frames);
  return frames;
}

static void
show_progress (const Job *job, double done, gboolean is_last)
{
  const guint64 frames = count_frames (job);
  const double seconds = (double) (g_get_monotonic_time () - job->start) / G_TIME_SPAN_SECOND;
  const int filled = CLAMP (done, 0, 1) * BAR_WIDTH;
  const gboolean rewrites = isatty (STDERR_FILENO);
  g_autofree char *bar = g_strnfill (filled, '#');

  fprintf (stderr, "%s[%-*s] %3d%%  %" G_GUINT64_FORMAT " frames, %.1f a second %s",
      rewrites ? "\r" : "", BAR_WIDTH, bar, (int) (CLAMP (done, 0, 1) * 100), frames,
      frames / seconds, rewrites && !is_last ? "" : "\n");
}

static gboolean
tick (gpointer data)
{
  Job *job = data;
  gint64 position = 0, duration = 0;
  gboolean known = gst_element_query_position (job->segment, GST_FORMAT_TIME, &position) &&
      gst_element_query_duration (job->segment, GST_FORMAT_TIME, &duration) && duration > 0;

  show_progress (job, known ? (double) position / duration : 0, FALSE);

  /* Some demuxers neither end nor fail on a file that they cannot finish. */
  if (count_frames (job) != job->frames)
    job->last_frame = g_get_monotonic_time ();
  job->frames = count_frames (job);
  if (job->frames && !job->error &&
      g_get_monotonic_time () - job->last_frame > STALL_SECONDS * G_TIME_SPAN_SECOND) {
    g_set_error (&job->error, GS_ERROR, GS_ERROR_INVALID,
        "the input has neither ended nor given a frame for %d seconds", STALL_SECONDS);
    g_main_loop_quit (job->loop);
  }
  return G_SOURCE_CONTINUE;
}

static gboolean
interrupt (gpointer data)
{
  Job *job = data;

  if (!job->error)
    g_set_error_literal (
        &job->error, GS_ERROR, GS_ERROR_CANCELLED, "interrupted; nothing was written");
  g_main_loop_quit (job->loop);
  return G_SOURCE_CONTINUE;
}

/* Other elements' messages are generic, and leave the cause to the last line of their debug text.
 */
static GError *
read_error (GstMessage *message)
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

static gboolean
on_message (GstBus *bus, GstMessage *message, gpointer data)
{
  Job *job = data;
  g_autoptr (GError) note = NULL;

  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_WARNING)
    gst_message_parse_warning (message, &note, NULL);
  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_INFO)
    gst_message_parse_info (message, &note, NULL);
  if (note)
    fprintf (stderr, "%s\n", note->message);

  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_ERROR && !job->error)
    job->error = read_error (message);
  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_ERROR ||
      GST_MESSAGE_TYPE (message) == GST_MESSAGE_EOS)
    g_main_loop_quit (job->loop);
  return G_SOURCE_CONTINUE;
}

static void
play (Job *job)
{
  g_autoptr (GstBus) bus = gst_element_get_bus (job->pipeline);
  guint ticker = g_timeout_add (isatty (STDERR_FILENO) ? TERMINAL_TICK_MS : LOG_TICK_MS, tick, job);

  gst_bus_add_watch (bus, on_message, job);
  job->start = g_get_monotonic_time ();
  /* An element that fails to start posts its reason, which ends the loop. */
  gst_element_set_state (job->pipeline, GST_STATE_PLAYING);
  g_main_loop_run (job->loop);
  gst_element_set_state (job->pipeline, GST_STATE_NULL);
  gst_bus_remove_watch (bus);
  g_source_remove (ticker);

  if (!job->error && count_frames (job) == 0)
    g_set_error_literal (&job->error, GS_ERROR, GS_ERROR_INVALID, "the input has no frame");
  if (!job->error)
    show_progress (job, 1, TRUE);
  else if (isatty (STDERR_FILENO))
    fputs ("\r\033[K", stderr);
}

static gboolean
convert (Job *job, const char *input, const char *output, GError **error)
{
  g_autofree char *folder = g_path_get_dirname (output);
  g_autofree char *partial = g_build_filename (folder, ".gpuseg-XXXXXX", NULL);
  int fd = g_mkstemp_full (partial, O_RDWR | O_CLOEXEC, 0666);
  GStatBuf replaced;

  if (fd < 0)
    return gs_fail (error, GS_ERROR_INVALID, "cannot write in %s: %s", folder, g_strerror (errno));
  if (g_stat (output, &replaced) == 0)
    fchmod (fd, replaced.st_mode & 0777);
  g_autoptr (GstElement) pipeline =
      gs_run_pipeline_new (input, job->segment, output, fd, &job->error);
  job->pipeline = pipeline;
  if (pipeline)
    play (job);

  if (!job->error && (g_fsync (fd) != 0 || g_rename (partial, output) != 0))
    g_set_error (
        &job->error, GS_ERROR, GS_ERROR_INVALID, "cannot write %s: %s", output, g_strerror (errno));
  close (fd);
  if (!job->error)
    return TRUE;
  g_unlink (partial);
  g_propagate_error (error, job->error);
  return FALSE;
}

gboolean
gs_cmd_run (int argc, char **argv, GError **error)
{
  const GsCmdSyntax syntax = { "IN OUT [property=value...]",
    "Puts a video or a picture through gpusegment, as in `gpuseg run in.mp4 out.mp4 render=blur`.\n"
    "OUT ends in .mp4, .m4v, .mov, .mkv or .webm for a video, and .png or .jpg for a picture.",
    NULL, 2, G_MAXINT };

  if (!gs_cmd_parse (&syntax, &argc, &argv, error) || !check_files (argv[1], argv[2], error) ||
      !gst_init_check (NULL, NULL, error))
    return FALSE;
  gst_gpuseg_register (NULL);

  g_autoptr (GstElement) segment =
      gst_object_ref_sink (gst_element_factory_make ("gpusegment", NULL));
  g_object_set (segment, "qos", FALSE, NULL);
  for (int i = 3; i < argc; i++) {
    if (!set_property (segment, argv[i], error))
      return FALSE;
  }
  if (!check_background (segment, argv[2], error))
    return FALSE;

  g_autoptr (GMainLoop) loop = g_main_loop_new (NULL, FALSE);
  Job job = { .loop = loop, .segment = segment };
  /* These would kill the command before it could remove its partial output. */
  signal (SIGPIPE, SIG_IGN);
  signal (SIGXFSZ, SIG_IGN);
  const int signals[] = { SIGINT, SIGTERM, SIGHUP };
  for (guint i = 0; i < G_N_ELEMENTS (signals); i++)
    g_unix_signal_add (signals[i], interrupt, &job);
  return convert (&job, argv[1], argv[2], error);
}
