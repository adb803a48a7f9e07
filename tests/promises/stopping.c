/* State changes release everything: restarts, stops at any moment, and the end of the process. */
#include "core/context.h"
#include "device/backend.h"
#include "promises/card-source.h"
#include "promises/census.h"
#include "promises/watch.h"

#include <gst/base/gstbasetransform.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Only a hang fails a test. The times are reported, and are far below this. */
#define HANG_SECONDS 120

/* The full counts, which take minutes where every start loads its programs anew. */
static guint
count_for (guint full, guint brief)
{
  return g_test_thorough () ? full : brief;
}

static GstContext *
new_carrier (GsDevice *device)
{
  g_autoptr (GstGpusegContext) context =
      gst_gpuseg_context_new (gs_backend_name (gs_device_get_info (device)->backend), -1, NULL);
  return gst_gpuseg_context_pack (context, TRUE);
}

static GsRig *
parse_chain (GsDevice *device, GsWatch **watch)
{
  GsRig *rig = gs_rig_parse (device,
      "cardsrc ! " GS_QUEUED_CHAIN " post-messages=true ! fakesink name=sink", gs_card_model ());

  *watch = gs_watch_new (rig, "sink", &gs_chain_look);
  return rig;
}

/* Returns how many seconds it took. */
static double
stop (GsRig *rig)
{
  const gint64 start = g_get_monotonic_time ();

  alarm (HANG_SECONDS);
  g_assert_cmpint (
      gst_element_set_state (rig->pipeline, GST_STATE_NULL), ==, GST_STATE_CHANGE_SUCCESS);
  alarm (0);
  /* A stop that cuts off the first events now and then makes any source complain. */
  for (guint i = 0; i < rig->errors->len; i++)
    g_assert_true (GST_IS_BASE_SRC (GST_MESSAGE_SRC (rig->errors->pdata[i])));
  g_ptr_array_set_size (rig->errors, 0);
  g_ptr_array_set_size (rig->warnings, 0);
  return (g_get_monotonic_time () - start) / 1e6;
}

/* Odd cycles reuse the elements of the one before. Each opens the device anew, unless the
 * application keeps a context. */
static void
test_cycles (GsDevice *device, gconstpointer keeps_context)
{
  const gboolean is_pocl = !gs_device_is_cpu (device) && !gs_device_get_info (device)->is_gpu;
  const guint cycles = count_for (200, gs_device_is_cpu (device) ? 200 : keeps_context ? 60 : 12);
  g_autoptr (GstContext) carrier = keeps_context ? new_carrier (device) : NULL;
  guint objects = gs_device_counters ().live_objects;
  GsCensus warm = { 0 };
  GsRig *rig = NULL;
  GsWatch *watch = NULL;

  for (guint cycle = 0; cycle < cycles; cycle++) {
    if (cycle == MIN (20, cycles / 3))
      warm = gs_census_take ();
    if (!rig)
      rig = parse_chain (device, &watch);
    if (carrier)
      gst_element_set_context (rig->pipeline, carrier);
    const guint seen = watch->count;
    gs_rig_start (rig);
    gs_rig_await (rig, &watch->count, seen + 3);
    stop (rig);
    /* A context keeps its programs. */
    if (carrier && cycle == 0)
      objects = gs_device_counters ().live_objects;
    g_assert_cmpuint (gs_device_counters ().live_objects, ==, objects);
    if (cycle % 2)
      g_clear_pointer (&rig, gs_rig_free);
  }

  GsCensus last = gs_census_take ();
  g_test_message ("%u cycles: the heap grew by %d bytes", cycles, (int) (last.heap - warm.heap));
  /* PoCL's compiler keeps a part of every program that it has ever loaded. */
  if (is_pocl && !carrier)
    last.heap = warm.heap;
  g_autofree char *growth = gs_census_find_growth (&warm, &last, 0);
  g_assert_cmpstr (growth, ==, NULL);
}

/* The other pipeline shares the context, and loses no frame. One stop in four meets a second model
 * that is loading in the background. */
static void
test_random_stops (GsDevice *device, gconstpointer data)
{
  const guint stops = count_for (500, 30);
  g_autoptr (GstContext) carrier = new_carrier (device);
  GsWatch *watch;
  g_autoptr (GsRig) rig = parse_chain (device, &watch);
  g_autoptr (GsRig) other = gs_rig_parse (device,
      "cardsrc ! " GS_CHAIN " ! identity sleep-time=10000 ! fakesink name=sink", gs_card_model ());
  const GsWatch *other_watch = gs_watch_new (other, "sink", &gs_chain_look);
  double longest = 0;

  gst_element_set_context (rig->pipeline, carrier);
  gst_element_set_context (other->pipeline, carrier);
  gs_rig_start (other);
  gs_rig_await (other, &other_watch->count, 1);
  for (guint i = 0; i < stops; i++) {
    /* Most of what can go wrong happens in the first milliseconds. */
    const double share = g_test_rand_double ();
    gs_rig_start (rig);
    g_usleep (100000 * (i % 2 ? share : share * share * share));
    if (i % 4 == 1) {
      gs_rig_set (rig, "segment", "model-file", gs_card_model ());
      g_usleep (g_test_rand_int_range (0, 3000));
    }
    const double seconds = stop (rig);
    longest = MAX (longest, seconds);
    gs_rig_await (other, &other_watch->count, other_watch->count + 1);
  }
  g_test_message ("%u stops: the longest took %d ms", stops, (int) (longest * 1000));
}

/* A real network takes long enough to load for the stops to fall inside. */
static void
test_stops_while_loading (GsDevice *device, gconstpointer data)
{
  g_autofree char *model = gs_real_model (device);
  const guint stops = count_for (100, 8), objects = gs_device_counters ().live_objects;
  double longest = 0;

  if (!model)
    return;
  g_autoptr (GsRig) rig =
      gs_rig_parse (device, "cardsrc ! gpusegment model-file=\"%s\" ! fakesink", model);
  for (guint i = 0; i < stops; i++) {
    gs_rig_start (rig);
    g_usleep (g_test_rand_int_range (0, 100000));
    const double seconds = stop (rig);
    longest = MAX (longest, seconds);
    g_assert_cmpuint (gs_device_counters ().live_objects, ==, objects);
  }
  g_test_message ("%u stops: the longest took %d ms", stops, (int) (longest * 1000));
}

/* "last" has opened the device by the time that "first" fails. The pipeline never was READY, so
 * GstBin does not drop the context on the way back to NULL. */
static void
test_failed_start (GsDevice *device, gconstpointer data)
{
  const guint objects = gs_device_counters ().live_objects;

  for (int retries = 0; retries <= 1; retries++) {
    GsRig *rig =
        gs_rig_parse (device, "cardsrc ! gpuwarp name=first ! gpuresize name=last ! fakesink");
    gs_rig_set (rig, "first", "backend", "opencl");
    gs_rig_set (rig, "first", "device-id", "99");
    g_assert_cmpint (
        gst_element_set_state (rig->pipeline, GST_STATE_READY), ==, GST_STATE_CHANGE_FAILURE);
    g_assert_cmpuint (rig->errors->len, ==, 1);
    gs_rig_expect_error (rig, "opencl");
    if (retries) {
      gs_rig_set (rig, "first", "backend", "auto");
      gs_rig_set (rig, "first", "device-id", "-1");
      g_assert_cmpint (
          gst_element_set_state (rig->pipeline, GST_STATE_READY), ==, GST_STATE_CHANGE_SUCCESS);
      stop (rig);
      g_assert_cmpuint (gs_device_counters ().live_objects, ==, objects);
    }
    gs_rig_free (rig);
    g_assert_cmpuint (gs_device_counters ().live_objects, ==, objects);
  }
}

static struct {
  GsBackendOps ops;
  const GsBackendOps *real;
  GstPad *pad;
  _Atomic guint builds;
} slow;

/* Lasts until the element is being stopped. */
static void
build_slowly (void)
{
  slow.builds++;
  while (gst_pad_is_active (slow.pad))
    g_usleep (1000);
}

static gboolean
compile_slowly (GsProgram *program, const char *source, GBytes **binary, GError **error)
{
  build_slowly ();
  return slow.real->program_compile (program, source, binary, error);
}

static gboolean
load_slowly (GsProgram *program, GBytes *binary, GError **error)
{
  build_slowly ();
  return slow.real->program_load (program, binary, error);
}

/* A segmenter needs four programs or more. A stop waits for the one that is being built. */
static void
test_stop_ends_builds (GsDevice *device, gconstpointer data)
{
  g_autoptr (GstContext) carrier = new_carrier (device);
  g_autoptr (GstGpusegContext) context = gst_gpuseg_context_unpack (carrier);
  GsDevice *shared = gst_gpuseg_context_get_device (context);
  g_autoptr (GsRig) rig = gs_rig_parse (device,
      "cardsrc ! " GS_CARD_SEGMENTER " name=segment render=blur ! fakesink name=sink",
      gs_card_model ());
  const GsWatch *watch = gs_watch_new (rig, "sink", &gs_plain_look);

  slow.ops = *(slow.real = shared->ops);
  slow.ops.program_compile = compile_slowly;
  slow.ops.program_load = load_slowly;
  slow.pad = gs_rig_pad (rig, "segment", "src");
  slow.builds = 0;
  shared->ops = &slow.ops;
  gst_element_set_context (rig->pipeline, carrier);
  gs_rig_start (rig);
  gs_rig_await (rig, &slow.builds, 1);
  stop (rig);
  g_assert_cmpuint (slow.builds, ==, 1);

  shared->ops = slow.real;
  gs_rig_start (rig);
  gs_rig_await (rig, &watch->count, 2);
}

static GstPadProbeReturn
hold_until_stopped (GstPad *pad, GstPadProbeInfo *info, gpointer n_held)
{
  g_autoptr (GstPad) source = gst_element_get_static_pad (GST_PAD_PARENT (pad), "src");

  ++*(_Atomic guint *) n_held;
  while (gst_pad_is_active (source))
    g_usleep (1000);
  return GST_PAD_PROBE_REMOVE;
}

/* The stop meets a frame that needs a new kernel, and the next start brings other caps. */
static void
test_other_caps_after_stop (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_parse (device,
      "cardsrc ! capsfilter name=in caps=video/x-raw,format=RGBA ! gpuresize name=e ! "
      "video/x-raw,format=RGBA,width=82,height=72 ! fakesink name=sink");
  const GsWatch *watch = gs_watch_new (rig, "sink", &gs_plain_look);
  _Atomic guint n_held = 0;

  gs_rig_set (rig, "e", "add-borders", "false");
  gs_rig_start (rig);
  gs_rig_await (rig, &watch->count, 1);
  gst_pad_add_probe (
      gs_rig_pad (rig, "e", "sink"), GST_PAD_PROBE_TYPE_BUFFER, hold_until_stopped, &n_held, NULL);
  gs_rig_await (rig, &n_held, 1);
  gs_rig_set (rig, "e", "method", "nearest-neighbour");
  stop (rig);

  const guint seen = watch->count;
  gs_rig_set (rig, "in", "caps", "video/x-raw,format=NV12");
  gs_rig_start (rig);
  gs_rig_await (rig, &watch->count, seen + 2);
}

/* GStreamer lets queries through to a pad that is stopping or has stopped, and an allocation query
 * makes GstBaseTransform negotiate. */
static void
test_late_query (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_new (device, GS_CHAIN, gs_card_model ());
  g_autoptr (GstSample) output = gs_rig_process (rig, gs_card_sample (0));
  GstPad *pad = gs_rig_pad (rig, "segment", "sink");

  for (GstState state = GST_STATE_READY; state >= GST_STATE_NULL; state--) {
    g_autoptr (GstQuery) query = gst_query_new_allocation (gst_sample_get_caps (output), TRUE);
    gst_element_set_state (rig->pipeline, state);
    g_assert_false (gst_pad_query (pad, query));
  }
}

static _Atomic guint n_queries;

static gpointer
renegotiate_until_stopped (gpointer element)
{
  GstBaseTransform *transform = element;

  for (GstCaps *caps; (caps = gst_pad_get_current_caps (transform->sinkpad)); n_queries++) {
    g_autoptr (GstQuery) query = gst_query_new_allocation (caps, TRUE);
    gst_base_transform_reconfigure_src (transform);
    gst_pad_query (transform->sinkpad, query);
    gst_caps_unref (caps);
    g_thread_yield ();
  }
  return NULL;
}

static void
test_queries_during_stop (GsDevice *device, gconstpointer data)
{
  g_autoptr (GstContext) carrier = new_carrier (device);

  for (int i = 0; i < 10; i++) {
    g_autoptr (GsRig) rig = gs_rig_parse (device,
        "cardsrc frames=1 ! " GS_CARD_SEGMENTER " name=segment ! fakesink", gs_card_model ());
    gst_element_set_context (rig->pipeline, carrier);
    gs_rig_start (rig);
    gs_rig_finish (rig);
    n_queries = 0;
    GThread *thread =
        g_thread_new ("queries", renegotiate_until_stopped, gs_rig_element (rig, "segment"));
    gs_rig_await (rig, &n_queries, 2);
    stop (rig);
    g_thread_join (thread);
  }
}

/* ---- The end of the process ---- */

static GstPadProbeReturn
count_frame (GstPad *pad, GstPadProbeInfo *info, gpointer count)
{
  ++*(_Atomic guint *) count;
  return GST_PAD_PROBE_OK;
}

/* The child's part. It prints the time at which it begins to leave. A converter reads the frames
 * and nothing judges them, since maps fail once exit() has shut CUDA's driver down. */
static int
play_and_leave (const char *backend, const char *way)
{
  alarm (3 * HANG_SECONDS);
  g_setenv ("GPUSEG_BACKEND", backend, TRUE);
  gst_init (NULL, NULL);
  gst_gpuseg_register (NULL);
  gs_card_source_register ();

  static _Atomic guint n_frames;
  GsRig *rig = gs_rig_parse (NULL,
      "cardsrc ! " GS_QUEUED_CHAIN " post-messages=true ! video/x-raw,format=RGBA "
      "! videoconvert ! video/x-raw,format=BGR "
      "! fakesink name=sink",
      gs_card_model ());
  gst_pad_add_probe (
      gs_rig_pad (rig, "sink", "sink"), GST_PAD_PROBE_TYPE_BUFFER, count_frame, &n_frames, NULL);
  if (g_str_equal (backend, "cpu"))
    gs_rig_set (rig, "segment", "engine", "onednn");
  gs_rig_start (rig);
  gs_rig_await (rig, &n_frames, 10);

  alarm (HANG_SECONDS);
  printf ("%" G_GINT64_FORMAT "\n", g_get_monotonic_time ());
  if (g_str_equal (way, "playing"))
    exit (EXIT_SUCCESS);
  gs_rig_free (rig);
  if (g_str_equal (way, "deinit"))
    gst_deinit ();
  return gs_device_counters ().live_objects == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void
test_exit (GsDevice *device, gconstpointer way)
{
  g_autofree char *program = g_file_read_link ("/proc/self/exe", NULL);
  const char *argv[] = { program, "--leave", gs_backend_name (gs_device_get_info (device)->backend),
    way, NULL };
  const guint runs = count_for (10, 1);
  gint64 longest = 0;

  if (g_getenv ("GPUSEG_TEST_EMULATED")) {
    g_test_skip ("an emulated program cannot start itself");
    return;
  }
  for (guint i = 0; i < runs; i++) {
    g_autoptr (GError) error = NULL;
    g_autofree char *output = NULL;
    int status;

    if (g_spawn_sync (NULL, (char **) argv, NULL, 0, NULL, NULL, &output, NULL, &status, &error))
      g_spawn_check_wait_status (status, &error);
    g_assert_no_error (error);
    const gint64 taken = g_get_monotonic_time () - g_ascii_strtoll (output, NULL, 10);
    longest = MAX (longest, taken);
  }
  g_test_message ("%u exits: the longest took %d ms", runs, (int) (longest / 1000));
}

int
main (int argc, char **argv)
{
  if (argc == 4 && g_str_equal (argv[1], "--leave"))
    return play_and_leave (argv[2], argv[3]);

  gs_cards_init (&argc, &argv);
  gs_test_add_per_backend ("/stopping/cycles/own-context", test_cycles, NULL);
  gs_test_add_per_backend ("/stopping/cycles/kept-context", test_cycles, "kept");
  gs_test_add_per_backend ("/stopping/random", test_random_stops, NULL);
  gs_test_add_per_backend ("/stopping/while-loading", test_stops_while_loading, NULL);
  gs_test_add_per_backend ("/stopping/failed-start", test_failed_start, NULL);
  gs_test_add_per_gpu_backend ("/stopping/ends-builds", test_stop_ends_builds, NULL);
  gs_test_add_per_backend ("/stopping/other-caps-after", test_other_caps_after_stop, NULL);
  gs_test_add_per_backend ("/stopping/late-query", test_late_query, NULL);
  gs_test_add_per_backend ("/stopping/queries-during-stop", test_queries_during_stop, NULL);
  gs_test_add_per_backend ("/stopping/exit/null", test_exit, "null");
  gs_test_add_per_backend ("/stopping/exit/deinit", test_exit, "deinit");
  gs_test_add_per_backend ("/stopping/exit/playing", test_exit, "playing");
  return g_test_run ();
}
