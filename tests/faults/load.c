#include "faults/load.h"

#include "base/compare.h"

#include <math.h>
#include <string.h>
#include <time.h>

#define WARM_UP_FRAMES 8

double
gs_cpu_seconds (void)
{
  struct timespec used;
  clock_gettime (CLOCK_PROCESS_CPUTIME_ID, &used);
  return used.tv_sec + used.tv_nsec / 1e9;
}

static double
wall_seconds (void)
{
  return g_get_monotonic_time () / 1e6;
}

static int
paint_checks (int component, int x, int y, gconstpointer data)
{
  return component == 3 || (x / 5 + y / 3) % 2 ? 200 : 60;
}

static void
exchange (GsRig *rig, GstSample *frame, guint count)
{
  for (guint i = 0; i < count; i++)
    gs_rig_push (rig, gst_sample_ref (frame));
  for (guint i = 0; i < count; i++) {
    g_autoptr (GstSample) result = gs_rig_pull (rig, "out");
    gs_sample_at (result, 0, 0, 0);
  }
}

double
gs_load_idle (const GsLoad *load, GstState state, double seconds)
{
  g_autoptr (GsRig) rig = gs_rig_new (load->device, "%s", load->element);
  g_autoptr (GstSample) frame = gs_sample_paint (load->caps, paint_checks, NULL);

  exchange (rig, frame, WARM_UP_FRAMES);
  if (state == GST_STATE_PAUSED) {
    gst_element_set_state (rig->pipeline, state);
    gs_rig_push (rig, gst_sample_ref (frame));
    g_autoptr (GstSample) preroll =
        gst_app_sink_pull_preroll (GST_APP_SINK (gs_rig_element (rig, "out")));
    gs_sample_at (preroll, 0, 0, 0);
  }
  const double start = gs_cpu_seconds ();
  g_usleep (seconds * G_USEC_PER_SEC);
  return (gs_cpu_seconds () - start) / seconds;
}

typedef struct {
  GstBuffer *input;
  GArray *delays;
  guint unprocessed;
} Viewer;

static void
view (GstElement *sink, GstBuffer *buffer, GstPad *pad, gpointer data)
{
  Viewer *viewer = data;
  GstMapInfo map;

  g_assert_true (gst_buffer_map (buffer, &map, GST_MAP_READ));
  const double delay =
      GST_CLOCK_DIFF (GST_BUFFER_PTS (buffer), gst_element_get_current_running_time (sink)) / 1e9;
  g_array_append_val (viewer->delays, delay);
  viewer->unprocessed += gst_buffer_memcmp (viewer->input, 0, map.data, map.size) == 0;
  gst_buffer_unmap (buffer, &map);
}

static void
read_only (GstElement *sink, GstBuffer *buffer, GstPad *pad, gpointer data)
{
  GstMapInfo map;

  g_assert_true (gst_buffer_map (buffer, &map, GST_MAP_READ));
  gst_buffer_unmap (buffer, &map);
}

double
gs_load_capacity (const GsLoad *load, double seconds)
{
  g_autoptr (GstSample) frame = gs_sample_paint (load->caps, paint_checks, NULL);
  g_autoptr (GsRig) rig = gs_rig_parse (load->device,
      "appsrc name=in format=time block=true max-bytes=%" G_GSIZE_FORMAT
      " ! %s ! fakesink name=out signal-handoffs=true",
      2 * gst_buffer_get_size (gst_sample_get_buffer (frame)), load->element);
  guint count = 0;

  g_signal_connect (gs_rig_element (rig, "out"), "handoff", G_CALLBACK (read_only), NULL);
  gs_rig_start (rig);
  for (int i = 0; i < 2 * WARM_UP_FRAMES; i++)
    gs_rig_push (rig, gst_sample_ref (frame));
  const double start = wall_seconds ();
  for (; wall_seconds () - start < seconds; count++)
    gs_rig_push (rig, gst_sample_ref (frame));
  return count / (wall_seconds () - start);
}

/* The source is a camera that never drops a frame, which is the worst case for delay. The sink has
 * GstVideoSink's settings. */
GsLiveResult
gs_load_live (const GsLoad *load, double rate, double seconds)
{
  g_autofree char *caps = g_strdup_printf ("%s,framerate=%ld/100", load->caps, lround (rate * 100));
  g_autoptr (GstSample) frame = gs_sample_paint (caps, paint_checks, NULL);
  g_autoptr (GArray) delays = g_array_new (FALSE, FALSE, sizeof (double));
  Viewer viewer = { gst_sample_get_buffer (frame), delays, 0 };
  const GstClockTime period = GST_SECOND / rate;
  g_autoptr (GsRig) rig = gs_rig_parse (load->device,
      "appsrc name=in format=time is-live=true max-bytes=0 min-latency=%" G_GUINT64_FORMAT
      " max-latency=-1 ! %s ! fakesink name=out sync=true qos=true max-lateness=5000000 "
      "processing-deadline=15000000 signal-handoffs=true",
      period, load->element);
  GsLiveResult result = { .offered = lround (rate * seconds) };

  g_signal_connect (gs_rig_element (rig, "out"), "handoff", G_CALLBACK (view), &viewer);
  gs_rig_start (rig);
  gs_rig_push (rig, gst_sample_ref (frame));
  gst_element_get_state (rig->pipeline, NULL, NULL, GST_CLOCK_TIME_NONE);
  g_usleep (200000);

  const double cpu_start = gs_cpu_seconds ();
  const GstClockTime start = gst_element_get_current_running_time (rig->pipeline);
  const double wall_start = wall_seconds ();
  g_array_set_size (delays, 0);
  for (guint i = 0; i < result.offered; i++) {
    g_autoptr (GstBuffer) buffer = gst_buffer_copy (viewer.input);
    GST_BUFFER_PTS (buffer) = start + i * period;
    GST_BUFFER_DURATION (buffer) = period;
    g_usleep (MAX (wall_start + (i + 1) / rate - wall_seconds (), 0) * G_USEC_PER_SEC);
    gs_rig_push (rig, gst_sample_new (buffer, gst_sample_get_caps (frame), NULL, NULL));
    if (g_atomic_int_compare_and_exchange (&rig->latency_changed, TRUE, FALSE))
      gst_bin_recalculate_latency (GST_BIN (rig->pipeline));
  }
  gs_rig_finish (rig);

  result.cpu_seconds = gs_cpu_seconds () - cpu_start;
  result.shown = delays->len;
  result.unprocessed = viewer.unprocessed;
  g_array_sort (delays, gs_compare_doubles);
  if (delays->len) {
    result.median_delay = g_array_index (delays, double, delays->len / 2);
    result.worst_delay = g_array_index (delays, double, delays->len - 1);
  }
  return result;
}
