/* An idle element takes no processor time, and an overloaded one stays current. The device is
 * slowed down by sleeping, so the machine's own speed hardly matters; bench-load has real work. */
#include "faults/load.h"
#include "faults/wrapper.h"
#include "gst/toys.h"

#define CAPS "format=RGBA,width=64,height=48"
#define FRAME_COST_US 30000
#define SECONDS 3

/* Other programs can starve this one for a while, and that can only make the figures worse. */
#define ATTEMPTS 5

/* The time starts right after a frame, when a spinning thread pool would show. */
static void
test_idle (GsDevice *device, gconstpointer state)
{
  g_autofree char *element =
      g_strdup_printf ("gpusegment render=blur model-file=\"%s\"", gs_toy ("colours"));
  const GsLoad load = { device, "format=RGBA,width=320,height=240", element };

  g_assert_cmpfloat (gs_load_idle (&load, GPOINTER_TO_INT (state), 1), <, 0.01);
}

typedef struct {
  const char *path, *element;
  double load, least_shown;
  int n_elements; /* they share the frame's cost */
} Pace;

static const Pace paces[] = {
  { "/pace/overload/sink-reads", "gpuwarp rotation=10", 1.5, 0.5, 1 },
  { "/pace/overload/queue", "gpuwarp rotation=10 ! queue", 1.5, 0.5, 1 },
  /* Each alone would keep up, and need no more latency than a sink allows. */
  { "/pace/overload/one-thread", "gpuwarp rotation=10 ! gpuwarp zoom=2 ! gpuwarp rotation=5", 1.5,
      0.5, 3 },
  /* The frames reach the sink late, but there is time for them all. */
  { "/pace/slow-but-enough", "gpuwarp rotation=10 ! videoconvert ! video/x-raw,format=BGRA", 0.7,
      0.95, 1 },
};

static void
test_pace (GsDevice *device, gconstpointer data)
{
  const Pace *pace = data;
  const GsLoad load = { device, CAPS, pace->element };
  gboolean current = FALSE;

  if (g_getenv ("GPUSEG_TEST_EMULATED")) {
    g_test_skip ("an emulator cannot keep a live source's pace");
    return;
  }
  gs_wrapper_slow_down (FRAME_COST_US / pace->n_elements);
  for (int i = 0; i < ATTEMPTS && !current; i++) {
    /* On a busy machine, every sleep runs over. */
    const double capacity = MIN (gs_load_capacity (&load, 0.5), 1e6 / FRAME_COST_US);
    const GsLiveResult live = gs_load_live (&load, pace->load * capacity, SECONDS);
    g_test_message ("%u of %u shown, with a delay of %.0f ms, at worst %.0f", live.shown,
        live.offered, 1e3 * live.median_delay, 1e3 * live.worst_delay);
    g_assert_cmpuint (live.unprocessed, ==, 0);
    current = live.shown >= pace->least_shown * live.offered && live.worst_delay < 0.2;
  }
  gs_wrapper_slow_down (0);
  g_assert_true (current);
}

/* ---- After an overload ---- */

#define BURST 12

static GstClockTime
ask_latency (GsRig *rig, const char *name)
{
  g_autoptr (GstPad) pad = gst_element_get_static_pad (gs_rig_element (rig, name), "src");
  g_autoptr (GstQuery) query = gst_query_new_latency ();
  GstClockTime latency;

  g_assert_true (gst_pad_query (pad, query));
  gst_query_parse_latency (query, NULL, &latency, NULL);
  return latency;
}

static GstPadProbeReturn
count_frame (GstPad *pad, GstPadProbeInfo *info, gpointer count)
{
  ++*(guint *) count;
  return GST_PAD_PROBE_OK;
}

/* Pushes frames that last a thirtieth of their cost, and returns how many come out. With @reported,
 * the sink says before each that the stream's first frame was a nanosecond late. */
static guint
push_burst (GsRig *rig, gboolean reported)
{
  g_autoptr (GstPad) in = gst_element_get_static_pad (gs_rig_element (rig, "in"), "src");
  g_autoptr (GstPad) out = gst_element_get_static_pad (gs_rig_element (rig, "out"), "sink");
  guint count = 0;
  const gulong probe =
      gst_pad_add_probe (out, GST_PAD_PROBE_TYPE_BUFFER, count_frame, &count, NULL);

  for (int i = 0; i < BURST; i++) {
    g_autoptr (GstSample) frame = gs_sample_paint (CAPS, gs_paint_flat, gs_red);
    GstBuffer *buffer = gst_buffer_copy (gst_sample_get_buffer (frame));
    GST_BUFFER_PTS (buffer) = GST_SECOND + rig->pushed++ * GST_MSECOND;
    GST_BUFFER_DURATION (buffer) = GST_MSECOND;
    if (reported)
      gst_pad_push_event (out, gst_event_new_qos (GST_QOS_TYPE_UNDERFLOW, 1, 1, 0));
    g_assert_cmpint (gst_pad_push (in, buffer), ==, GST_FLOW_OK);
    for (GstSample *sample;
         (sample = gst_app_sink_try_pull_sample (GST_APP_SINK (GST_PAD_PARENT (out)), 0));
         gst_sample_unref (sample))
      gs_sample_at (sample, 0, 0, 0);
  }
  gst_pad_remove_probe (out, probe);
  return count;
}

typedef enum { BY_FLUSH, BY_PAUSE, BY_SILENCE, BY_PASSTHROUGH, BY_QOS_OFF, N_RELIEFS } Relief;

static void
relieve (GsRig *rig, Relief relief)
{
  g_autoptr (GstPad) in = gst_element_get_static_pad (gs_rig_element (rig, "in"), "src");
  g_autoptr (GstEvent) segment = gst_pad_get_sticky_event (in, GST_EVENT_SEGMENT, 0);

  if (relief == BY_FLUSH) {
    gst_pad_push_event (in, gst_event_new_flush_start ());
    gst_pad_push_event (in, gst_event_new_flush_stop (FALSE));
    gst_pad_push_event (in, gst_event_ref (segment));
  } else if (relief == BY_PAUSE) {
    gst_element_set_state (gs_rig_element (rig, "e"), GST_STATE_PAUSED);
  } else if (relief == BY_SILENCE) {
    for (guint shown = 0; shown <= 16;)
      shown += push_burst (rig, FALSE);
  } else if (relief == BY_PASSTHROUGH) {
    gs_rig_set (rig, "e", "rotation", "0");
    while (!push_burst (rig, TRUE))
      continue;
  } else {
    gs_rig_set (rig, "e", "qos", "false");
  }
}

/* No clock is involved: sleeping can only make a frame's cost higher. */
static void
test_relief (GsDevice *device, gconstpointer data)
{
  const Relief relief = GPOINTER_TO_INT (data);
  const gboolean has_no_cost = relief == BY_PASSTHROUGH || relief == BY_QOS_OFF;
  g_autoptr (GsRig) rig = gs_rig_parse (device,
      "appsrc name=in format=time min-latency=0 ! gpuwarp name=e rotation=10 ! appsink name=out "
      "sync=false async=false");

  gs_rig_start (rig);
  gst_sample_unref (gs_rig_process (rig, gs_sample_paint (CAPS, gs_paint_flat, gs_red)));
  g_assert_cmpuint (ask_latency (rig, "e"), ==, 0);
  gs_wrapper_slow_down (FRAME_COST_US);
  push_burst (rig, TRUE);
  g_assert_cmpuint (push_burst (rig, TRUE), <, BURST / 2);
  g_assert_cmpuint (ask_latency (rig, "e"), >, FRAME_COST_US * GST_USECOND / 2);

  relieve (rig, relief);
  g_assert_cmpuint (push_burst (rig, has_no_cost), ==, BURST);
  g_assert_cmpint (ask_latency (rig, "e") == 0, ==, has_no_cost);
  gs_wrapper_slow_down (0);
}

static GstPadProbeReturn
shorten (GstPad *pad, GstPadProbeInfo *info, gpointer nanoseconds)
{
  GST_BUFFER_DURATION (info->data) -= GPOINTER_TO_UINT (nanoseconds);
  return GST_PAD_PROBE_OK;
}

/* The first element gives the latency of both, unless the frames get another rate between them.
 * A videorate that keeps the rate still rounds their durations in its own way. */
static void
test_who_paces (GsDevice *device, gconstpointer shorter_by)
{
  const gboolean has_other_rate = GPOINTER_TO_UINT (shorter_by) > 1;
  g_autoptr (GsRig) rig = gs_rig_parse (device,
      "appsrc name=in format=time min-latency=0 ! gpuwarp name=first rotation=5 ! "
      "gpuwarp name=e rotation=10 ! appsink name=out sync=false async=false");
  g_autoptr (GstPad) joint = gst_element_get_static_pad (gs_rig_element (rig, "first"), "src");

  gst_pad_add_probe (joint, GST_PAD_PROBE_TYPE_BUFFER, shorten, (gpointer) shorter_by, NULL);
  gs_rig_start (rig);
  gst_sample_unref (gs_rig_process (rig, gs_sample_paint (CAPS, gs_paint_flat, gs_red)));
  gs_wrapper_slow_down (FRAME_COST_US);
  push_burst (rig, TRUE);
  gs_wrapper_slow_down (0);
  g_assert_cmpuint (ask_latency (rig, "e"), >, 0);
  g_assert_cmpint (ask_latency (rig, "e") > ask_latency (rig, "first"), ==, has_other_rate);
}

int
main (int argc, char **argv)
{
  gs_wrapper_install ();
  gs_rig_init (&argc, &argv);
  gs_test_add_per_backend ("/pace/idle/paused", test_idle, GINT_TO_POINTER (GST_STATE_PAUSED));
  gs_test_add_per_backend ("/pace/idle/starved", test_idle, GINT_TO_POINTER (GST_STATE_PLAYING));
  for (const Pace *pace = paces; pace < paces + G_N_ELEMENTS (paces); pace++)
    gs_test_add_per_backend (pace->path, test_pace, pace);
  for (Relief relief = 0; relief < N_RELIEFS; relief++) {
    static const char *const names[] = { "flush", "pause", "silence", "passthrough", "qos-off" };
    g_autofree char *path = g_strconcat ("/pace/relief/", names[relief], NULL);
    gs_test_add_per_backend (path, test_relief, GINT_TO_POINTER (relief));
  }
  gs_test_add_on_cpu ("/pace/who/first", test_who_paces, NULL);
  gs_test_add_on_cpu ("/pace/who/first-of-rounded", test_who_paces, GUINT_TO_POINTER (1));
  gs_test_add_on_cpu ("/pace/who/each", test_who_paces, GUINT_TO_POINTER (GST_MSECOND / 2));
  return g_test_run ();
}
