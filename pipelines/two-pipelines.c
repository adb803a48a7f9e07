/* Two pipelines on one context. The first turns frames, and the application hands each to the
 * second, which blurs its background. Between them a frame stays on the device.
 *
 *   two-pipelines [MODEL]
 *
 * It prints how many frames each pipeline uploaded. */
#include <gst/app/app.h>
#include <gst/gpuseg/gpuseg.h>
#include <stdio.h>
#include <stdlib.h>

#define FIRST \
  "videotestsrc num-buffers=30 ! video/x-raw,format=NV12,width=640,height=360 ! " \
  "gpuwarp name=filter rotation=5 ! appsink name=out sync=false emit-signals=true"
#define SECOND \
  "appsrc name=in format=time block=true ! gpusegment name=filter render=blur ! fakesink"

static GstFlowReturn
hand_over (GstAppSink *out, gpointer in)
{
  g_autoptr (GstSample) sample = gst_app_sink_pull_sample (out);
  return sample ? gst_app_src_push_sample (in, sample) : GST_FLOW_FLUSHING;
}

static void
end_stream (GstAppSink *out G_GNUC_UNUSED, gpointer in)
{
  gst_app_src_end_of_stream (in);
}

/* Waits for the end of @last, or for an error in either pipeline. */
static void
wait_for_end (GstElement *first, GstElement *last, GError **error)
{
  g_autoptr (GstMessage) message = NULL;

  while (!message) {
    message = gst_bus_timed_pop_filtered (
        GST_ELEMENT_BUS (last), GST_SECOND / 10, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
    if (!message)
      message = gst_bus_pop_filtered (GST_ELEMENT_BUS (first), GST_MESSAGE_ERROR);
  }
  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_ERROR)
    gst_message_parse_error (message, error, NULL);
}

static void
print_stats (const char *title, GstElement *pipeline)
{
  g_autoptr (GstStructure) stats = NULL;
  guint64 frames = 0, uploads = 0;

  gst_child_proxy_get (GST_CHILD_PROXY (pipeline), "filter::stats", &stats, NULL);
  gst_structure_get_uint64 (stats, "frames", &frames);
  gst_structure_get_uint64 (stats, "uploads", &uploads);
  printf ("%s: %" G_GUINT64_FORMAT " frames on %s, %" G_GUINT64_FORMAT " uploaded\n", title, frames,
      gst_structure_get_string (stats, "backend"), uploads);
}

static void
run (const char *model, GError **error)
{
  g_autoptr (GstGpusegContext) context = gst_gpuseg_context_new ("auto", -1, error);
  g_autoptr (GstElement) first = *error ? NULL : gst_parse_launch (FIRST, error);
  g_autoptr (GstElement) second = *error ? NULL : gst_parse_launch (SECOND, error);
  if (*error)
    return;

  g_autoptr (GstContext) carrier = gst_gpuseg_context_pack (context, TRUE);
  gst_element_set_context (first, carrier);
  gst_element_set_context (second, carrier);

  g_autoptr (GstElement) out = gst_bin_get_by_name (GST_BIN (first), "out");
  g_autoptr (GstElement) in = gst_bin_get_by_name (GST_BIN (second), "in");
  g_signal_connect (out, "new-sample", G_CALLBACK (hand_over), in);
  g_signal_connect (out, "eos", G_CALLBACK (end_stream), in);
  gst_child_proxy_set (GST_CHILD_PROXY (second), "filter::model-file", model, NULL);

  if (gst_element_set_state (second, GST_STATE_PLAYING) != GST_STATE_CHANGE_FAILURE)
    gst_element_set_state (first, GST_STATE_PLAYING);
  wait_for_end (first, second, error);
  if (!*error) {
    print_stats ("first", first);
    print_stats ("second", second);
  }
  /* The first may be waiting for room in the second. */
  gst_element_set_state (second, GST_STATE_NULL);
  gst_element_set_state (first, GST_STATE_NULL);
}

int
main (int argc, char **argv)
{
  g_autoptr (GError) error = NULL;

  gst_init (&argc, &argv);
  gst_gpuseg_register (NULL);
  run (argv[1], &error);
  if (error)
    fprintf (stderr, "two-pipelines: %s\n", error->message);
  return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
