/* Build once, run many: steady frames make and free nothing, on whichever thread they run. The
 * linker sends the calls that are counted through this file; see meson.build. */
#include "nn/exec/plan.h"
#include "promises/watch.h"

#include <gst/check/gstharness.h>
#include <stdatomic.h>

/* Each of these may make a driver wait for the whole device, or is a wait or a build itself. */
#define COUNTED(X) \
  X (gs_buffer_new, GsBuffer *, (GsDevice * a, gsize b, GError * *c), (a, b, c)) \
  X (gs_buffer_new_pinned, GsBuffer *, (GsDevice * a, gsize b, GError * *c), (a, b, c)) \
  X (gs_queue_new, GsQueue *, (GsDevice * a, GError * *b), (a, b)) \
  X (gs_queue_finish, gboolean, (GsQueue * a, GError * *b), (a, b)) \
  X (gs_program_acquire, GsProgram *, (GsDevice * a, const char *b, const char *c, GError **d), \
      (a, b, c, d)) \
  X (gs_plan_new, GsPlan *, (GsDevice * a, GsGraph * b, const GsPlanOptions *c, GError **d), \
      (a, b, c, d)) \
  X (dnnl_primitive_create, int, (gpointer a, gpointer b), (a, b))

#define WRAP(name, type, parameters, arguments) \
  static atomic_uint calls_to_##name; \
  type __real_##name parameters; \
  type __wrap_##name parameters; \
  type __wrap_##name parameters \
  { \
    calls_to_##name++; \
    return __real_##name arguments; \
  }
/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
COUNTED (WRAP)

static atomic_uint frees;
void __real_gs_buffer_free (GsBuffer *buffer);
void __wrap_gs_buffer_free (GsBuffer *buffer);

void
__wrap_gs_buffer_free (GsBuffer *buffer)
{
  frees += buffer != NULL;
  __real_gs_buffer_free (buffer);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void
reset_counts (void)
{
#define RESET(name, ...) calls_to_##name = 0;
  COUNTED (RESET)
  frees = 0;
}

static void
expect_no_calls (void)
{
#define EXPECT_NONE(name, ...) g_assert_cmpuint (calls_to_##name, ==, 0);
  COUNTED (EXPECT_NONE)
  g_assert_cmpuint (frees, ==, 0);
}

/* The output is one card behind, since videorate gives each only when the next has come. */
static void
run_cards (GsRig *rig, guint count)
{
  g_autoptr (GPtrArray) outputs = gs_samples_new ();

  gs_cards_exchange (rig, count, outputs);
  for (guint i = 0; i < count; i++) {
    GstSample *output = outputs->pdata[i];
    g_autoptr (GstSample) matte = gs_sample_mask (output, "matte");
    gs_card_check (output, rig->pushed - 1 - count + i, &gs_chain_look);
    gs_sample_at (matte, 0, 0, 0);
  }
}

/* The last two tails share each buffer's memory, which makes a pool discard it. */
static void
test_steady_frames (GsDevice *device, gconstpointer tail)
{
  reset_counts ();
  g_autoptr (GsRig) rig =
      gs_rig_new (device, GS_CHAIN " ! %s", gs_card_model (), (const char *) tail);

  gs_rig_push (rig, gs_card_sample (0));
  for (int round = 0; round < 8; round++)
    run_cards (rig, 6);
  /* The card that is held back may be in new buffers, whose host side the first read makes. */
  run_cards (rig, 1);
  g_assert_cmpuint (calls_to_gs_buffer_new, >, 0);
  g_assert_cmpuint (calls_to_gs_plan_new, >, 0);

  reset_counts ();
  for (int round = 0; round < 50; round++)
    run_cards (rig, 1);
  expect_no_calls ();
}

typedef struct {
  GsDevice *device;
  const char *model;
  GstHarness *harness;
  GstSample *input, *first;
} Relay;

static gpointer
push_and_compare (gpointer data)
{
  Relay *relay = data;
  g_autoptr (GstBuffer) buffer = gst_harness_push_and_pull (
      relay->harness, gst_buffer_ref (gst_sample_get_buffer (relay->input)));
  g_autoptr (GstCaps) caps = gst_pad_get_current_caps (relay->harness->sinkpad);
  g_autoptr (GstSample) output = gst_sample_new (buffer, caps, NULL, NULL);

  if (!relay->first)
    relay->first = gst_sample_ref (output);
  g_assert_cmpint (gs_sample_difference (output, relay->first), ==, 0);
  return NULL;
}

static gpointer
build (gpointer data)
{
  Relay *relay = data;
  g_autoptr (GstElement) element =
      gst_object_ref_sink (gst_element_factory_make ("gpusegment", NULL));

  g_object_set (element, "backend", gs_device_get_info (relay->device)->backend, "model-file",
      relay->model, "smoothing", 0.0, NULL);
  gst_util_set_object_arg (G_OBJECT (element), "render", "mask");
  if (gs_device_is_cpu (relay->device))
    gst_util_set_object_arg (G_OBJECT (element), "engine", "onednn");
  relay->harness = gst_harness_new_with_element (element, "sink", "src");
  gst_harness_set_src_caps (relay->harness, gst_caps_ref (gst_sample_get_caps (relay->input)));
  return push_and_compare (relay);
}

static gpointer
push_and_tear_down (gpointer data)
{
  Relay *relay = data;

  gst_harness_push (relay->harness, gst_buffer_ref (gst_sample_get_buffer (relay->input)));
  gst_harness_teardown (relay->harness);
  return NULL;
}

static void
on_new_thread (GThreadFunc func, Relay *relay)
{
  g_thread_join (g_thread_new ("relay", func, relay));
}

/* Whatever lived on the building thread's stack or in its thread-local storage is gone by the
 * second frame. */
static void
test_other_threads (GsDevice *device, gconstpointer data)
{
  g_autofree char *model = gs_real_model (device);
  g_autoptr (GstSample) input = gs_card_sample (7);
  Relay relay = { .device = device, .model = model, .input = input };

  if (!model)
    return;
  reset_counts ();
  on_new_thread (build, &relay);
  g_assert_cmpuint (calls_to_gs_plan_new, ==, 1);
  if (gs_device_is_cpu (device))
    g_assert_cmpuint (calls_to_dnnl_primitive_create, >, 0);

  reset_counts ();
  for (int i = 0; i < 6; i++) {
    GstSegment segment;
    gst_segment_init (&segment, GST_FORMAT_TIME);
    on_new_thread (push_and_compare, &relay);
    gst_harness_push_event (relay.harness, gst_event_new_flush_start ());
    gst_harness_push_event (relay.harness, gst_event_new_flush_stop (TRUE));
    gst_harness_push_event (relay.harness, gst_event_new_segment (&segment));
    gst_harness_push_upstream_event (relay.harness, gst_event_new_reconfigure ());
    g_object_set (relay.harness->element, "blur-radius", i, "classes", i % 2 ? "" : NULL, NULL);
  }
  g_assert_cmpuint (calls_to_gs_plan_new + calls_to_dnnl_primitive_create, ==, 0);
  g_assert_cmpuint (calls_to_gs_program_acquire, ==, 0);
  on_new_thread (push_and_tear_down, &relay);
  gst_sample_unref (relay.first);
}

int
main (int argc, char **argv)
{
  gs_cards_init (&argc, &argv);
  g_autofree char *tee = g_strdup_printf (
      "tee name=t ! queue max-size-buffers=1 ! fakesink async=false t. ! queue ! " GS_CARD_SEGMENTER
      " render=none",
      gs_card_model ());

  gs_test_add_per_backend ("/steady/plain", test_steady_frames, "identity");
  gs_test_add_per_backend ("/steady/videorate", test_steady_frames, "videorate");
  gs_test_add_per_backend ("/steady/tee", test_steady_frames, tee);
  gs_test_add_per_backend ("/steady/other-threads", test_other_threads, NULL);
  return g_test_run ();
}
