/* An application that calls exit() while its pipeline starts or plays. It knows only GStreamer.
 *
 *   tool-leave PIPELINE MILLISECONDS WAY
 *
 * WAY is one of: main; thread, which exits from a thread that has never met the pipeline; stop,
 * where an exit handler stops the pipeline; and fork, where a child exits first. It prints the
 * monotonic time of the call, and any error before it. Its status is OWN_STATUS. */
#include <gst/gst.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define OWN_STATUS 42
#define HANG_SECONDS 120

static GstElement *pipeline;
static const char *way;
static atomic_bool leaving;

/* This runs after the libraries' handlers, and gives a thread that is still in one time to crash.
 */
static void
linger (void)
{
  g_usleep (30 * G_TIME_SPAN_MILLISECOND);
  if (g_str_equal (way, "stop")) {
    gst_element_set_state (pipeline, GST_STATE_NULL);
    gst_object_unref (pipeline);
  }
}

static GstBusSyncReply
report_error (GstBus *bus, GstMessage *message, gpointer data)
{
  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_ERROR && !leaving) {
    g_autoptr (GError) error = NULL;
    gst_message_parse_error (message, &error, NULL);
    g_printerr ("error: %s\n", error->message);
  }
  return GST_BUS_PASS;
}

static gpointer
leave (gpointer data)
{
  leaving = TRUE;
  printf ("%" G_GINT64_FORMAT "\n", g_get_monotonic_time ());
  fflush (stdout);
  exit (OWN_STATUS);
}

static gboolean
child_exits (void)
{
  int status = 0;
  const pid_t child = fork ();

  if (child == 0) {
    alarm (HANG_SECONDS);
    exit (OWN_STATUS);
  }
  return waitpid (child, &status, 0) == child && WEXITSTATUS (status) == OWN_STATUS;
}

int
main (int argc, char **argv)
{
  g_autoptr (GError) error = NULL;

  g_assert_cmpint (argc, ==, 4);
  way = argv[3];
  alarm (HANG_SECONDS);
  gst_init (NULL, NULL);
  atexit (linger);
  pipeline = gst_parse_launch (argv[1], &error);
  g_assert_no_error (error);
  gst_bus_set_sync_handler (GST_ELEMENT_BUS (pipeline), report_error, NULL, NULL);
  g_assert_true (gst_element_set_state (pipeline, GST_STATE_PLAYING));
  g_usleep (g_ascii_strtoull (argv[2], NULL, 10) * G_TIME_SPAN_MILLISECOND);

  if (g_str_equal (way, "fork"))
    g_assert_true (child_exits ());
  if (g_str_equal (way, "thread"))
    g_thread_join (g_thread_new ("leave", leave, NULL));
  leave (NULL);
}
