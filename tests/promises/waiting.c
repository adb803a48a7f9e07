/* The streaming thread never waits for the device: what an element does while its queue stands
 * still. */
#include "core/element/base.h"
#include "promises/watch.h"
#include "support/gate.h"

#include <stdatomic.h>

#define IN_FLIGHT GST_GPUSEG_FRAMES_IN_FLIGHT

/* Long enough to see a thread do what it should not. A slow machine makes no test fail. */
#define GLANCE_US 100000

/* Leaves every pool with more buffers than the test will hold at once. */
static GsRig *
start_warm (GsDevice *device)
{
  GsRig *rig = gs_rig_new (device, GS_CHAIN, gs_card_model ());
  g_autoptr (GPtrArray) outputs = gs_samples_new ();

  for (int round = 0; round < 2; round++) {
    gs_cards_exchange (rig, 2 * IN_FLIGHT, outputs);
    gs_cards_check_last (rig, outputs, &gs_chain_look);
  }
  return rig;
}

/* While the rig is idle. */
static GsGate *
close_gate (GsRig *rig, const char *name)
{
  return gs_gate_close (GST_GPUSEG_BASE (gs_rig_element (rig, name))->queue);
}

typedef struct {
  GThreadFunc func;
  gpointer data;
  GThread *thread;
  atomic_bool done;
} Job;

static gpointer
run_job (gpointer data)
{
  Job *job = data;

  job->func (job->data);
  job->done = TRUE;
  return NULL;
}

/* Checks that @job does not end until @gate has been opened. */
static void
expect_to_wait (Job job, GsGate *gate)
{
  job.thread = g_thread_new ("job", run_job, &job);
  g_usleep (GLANCE_US);
  g_assert_false (job.done);
  gs_gate_open (gate);
  g_thread_join (job.thread);
}

static gpointer
read_frame (gpointer sample)
{
  gs_sample_at (sample, 0, 0, 0);
  return NULL;
}

static void
expect_no_frame (GsRig *rig)
{
  GstAppSink *sink = GST_APP_SINK (gs_rig_element (rig, "out"));
  g_assert_null (gst_app_sink_try_pull_sample (sink, GLANCE_US * GST_USECOND));
}

/* Three frames come out before their work has run. The fourth waits, and so does a reader. */
static void
test_push_returns_first (GsDevice *device, gconstpointer element)
{
  g_autoptr (GsRig) rig = start_warm (device);
  g_autoptr (GPtrArray) outputs = gs_samples_new ();
  GsGate *gate = close_gate (rig, element);

  gs_cards_exchange (rig, IN_FLIGHT, outputs);
  gs_rig_push (rig, gs_card_sample (rig->pushed));
  expect_no_frame (rig);
  expect_to_wait ((Job){ .func = read_frame, .data = outputs->pdata[0] }, gate);
  g_ptr_array_add (outputs, gs_rig_pull (rig, "out"));
  gs_cards_check_last (rig, outputs, &gs_chain_look);
}

static void
test_flush_ends_back_pressure (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = start_warm (device);
  g_autoptr (GPtrArray) outputs = gs_samples_new ();
  GstElement *source = gs_rig_element (rig, "in");
  GsGate *gate = close_gate (rig, "warp");

  gs_cards_exchange (rig, IN_FLIGHT, outputs);
  gs_rig_push (rig, gs_card_sample (rig->pushed));
  expect_no_frame (rig);
  /* The second event needs the streaming thread to have left the element. */
  g_assert_true (gst_element_send_event (source, gst_event_new_flush_start ()));
  g_assert_true (gst_element_send_event (source, gst_event_new_flush_stop (FALSE)));
  gs_gate_open (gate);

  rig->pushed--;
  gs_cards_check_last (rig, outputs, &gs_chain_look);
  gs_cards_exchange (rig, IN_FLIGHT, outputs);
  gs_cards_check_last (rig, outputs, &gs_chain_look);
}

/* Any wait for the whole device, or use of a common queue, would stop the second pipeline too. */
static void
test_neighbour_goes_on (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_parse (device,
      "appsrc name=in format=time ! " GS_CARD_SEGMENTER " render=blur ! appsink name=out "
      "sync=false appsrc ! gpuwarp name=stuck ! fakesink async=false",
      gs_card_model ());
  g_autoptr (GPtrArray) outputs = gs_samples_new ();

  gs_rig_start (rig);
  for (int round = 0; round < 4; round++) {
    gs_cards_exchange (rig, 2 * IN_FLIGHT, outputs);
    gs_cards_check_last (rig, outputs, &gs_plain_look);
  }
  GsGate *gate = close_gate (rig, "stuck");
  for (int round = 0; round < 4; round++) {
    gs_cards_exchange (rig, IN_FLIGHT, outputs);
    gs_cards_check_last (rig, outputs, &gs_plain_look);
  }
  gs_gate_open (gate);
}

static gpointer
stop (gpointer rig)
{
  gst_element_set_state (((GsRig *) rig)->pipeline, GST_STATE_NULL);
  return NULL;
}

/* Plans and memory outlive the work that uses them, so the frames are still finished. */
static void
test_stop_with_work_in_flight (GsDevice *device, gconstpointer element)
{
  g_autoptr (GsRig) rig = start_warm (device);
  g_autoptr (GPtrArray) outputs = gs_samples_new ();
  GsGate *gate = close_gate (rig, element);

  gs_cards_exchange (rig, IN_FLIGHT, outputs);
  expect_to_wait ((Job){ .func = stop, .data = rig }, gate);
  gs_cards_check_last (rig, outputs, &gs_chain_look);
}

int
main (int argc, char **argv)
{
  gs_cards_init (&argc, &argv);
  gs_test_add_per_gpu_backend ("/waiting/push-returns-first/warp", test_push_returns_first, "warp");
  gs_test_add_per_gpu_backend (
      "/waiting/push-returns-first/resize", test_push_returns_first, "resize");
  gs_test_add_per_gpu_backend (
      "/waiting/push-returns-first/segment", test_push_returns_first, "segment");
  gs_test_add_per_gpu_backend (
      "/waiting/flush-ends-back-pressure", test_flush_ends_back_pressure, NULL);
  gs_test_add_per_gpu_backend ("/waiting/neighbour-goes-on", test_neighbour_goes_on, NULL);
  gs_test_add_per_gpu_backend (
      "/waiting/stop-in-flight/warp", test_stop_with_work_in_flight, "warp");
  gs_test_add_per_gpu_backend (
      "/waiting/stop-in-flight/segment", test_stop_with_work_in_flight, "segment");
  return g_test_run ();
}
