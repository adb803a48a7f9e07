/* Every call of a short pipeline fails in turn: in the device's vtable, and in the CUDA driver. */
#include "core/context.h"
#include "device/backend.h"
#include "faults/play.h"
#include "faults/wrapper.h"
#include "gst/toys.h"
#include "support/cuda-stand-in.h"

#include <dlfcn.h>
#include <string.h>

/* One frame more than may be in flight, so that slots and buffers come round again. */
#define N_FRAMES 4

#define WARP "gpuwarp rotation=10"
#define SEGMENT "gpusegment name=segment render=blur post-messages=true"

typedef struct {
  const char *name;
  const char *description;
  /* 0 for all. Opening a real device takes long, so only a scene that stops early does it anew each
   * time; the others keep their context and its programs, unless the test is thorough. */
  guint n_calls;
  gboolean has_own_driver_calls;
} Scene;

static const Scene scenes[] = {
  { "opening", WARP, 12, FALSE },
  { "pinned-input", WARP, 0, TRUE },
  { "ordinary-input", "identity drop-allocation=true ! gpuresize ! video/x-raw,width=40 ! queue", 0,
      FALSE },
  { "two-elements", WARP " ! queue ! gpuresize ! video/x-raw,width=40", 0, FALSE },
  { "segment", SEGMENT, 0, TRUE },
  { "objects", "gpusegment name=objects interval=2", 0, FALSE },
};

/* A way to make the Nth call fail. */
typedef struct {
  const char *name;
  void (*arm) (guint nth, gboolean lasting);
  const char *(*heal) (void);
  gboolean lasting;
  const char *message; /* part of every error */
} Fault;

typedef struct {
  const Scene *scene;
  const Fault *fault;
} Sweep;

static gboolean
fail_driver (guint nth, CuStatus status)
{
  void *library = dlopen (g_getenv ("GPUSEG_CUDA_DRIVER"), RTLD_NOW);
  return ((__typeof__ (gs_stand_in_fail) *) dlsym (library, "gs_stand_in_fail")) (nth, status);
}

static void
arm_driver (guint nth, gboolean sticky)
{
  fail_driver (nth, sticky ? CU_ERROR_ILLEGAL_ADDRESS : CU_ERROR_UNKNOWN);
}

static const char *
heal_driver (void)
{
  return fail_driver (0, CU_SUCCESS) ? "the driver" : NULL;
}

static const Fault faults[] = {
  { "once", gs_wrapper_fail, gs_wrapper_heal, FALSE, "injected fault" },
  { "device-lost", gs_wrapper_fail, gs_wrapper_heal, TRUE, "injected fault" },
  { "driver-once", arm_driver, heal_driver, FALSE, "CUDA error 999" },
  { "driver-sticky", arm_driver, heal_driver, TRUE, "restart the process" },
};

static void
set_device_id (const GValue *item, gpointer id)
{
  GObject *element = g_value_get_object (item);
  if (g_object_class_find_property (G_OBJECT_GET_CLASS (element), "device-id"))
    g_object_set (element, "device-id", GPOINTER_TO_INT (id), NULL);
}

static void
hold (const GValue *item, gpointer array)
{
  g_ptr_array_add (array, g_value_dup_object (item));
}

static GsRig *
make_rig (GsDevice *device, const Scene *scene, GstContext *carrier)
{
  const GsDeviceInfo *info = gs_device_get_info (device);
  GsRig *rig = gs_rig_parse (device,
      "videotestsrc num-buffers=%d pattern=colors horizontal-speed=7 "
      "! video/x-raw,format=RGBA,width=64,height=48 "
      "! %s ! appsink name=out sync=false enable-last-sample=false wait-on-eos=false",
      N_FRAMES, scene->description);
  GstIterator *elements = gst_bin_iterate_recurse (GST_BIN (rig->pipeline));

  gst_iterator_foreach (elements, set_device_id, GINT_TO_POINTER (info->id));
  gst_iterator_free (elements);
  if (strstr (scene->description, "name=segment"))
    gs_rig_set (rig, "segment", "model-file", gs_toy ("colours"));
  if (strstr (scene->description, "name=objects"))
    gs_rig_set (rig, "objects", "model-file", gs_toy ("quadrants"));
  if (carrier)
    gst_element_set_context (rig->pipeline, carrier);
  return rig;
}

/* One of GStreamer's own threads may hold the last reference to an element for a moment. */
static void
free_rig (GsRig *rig)
{
  GstIterator *elements = gst_bin_iterate_recurse (GST_BIN (rig->pipeline));
  g_autoptr (GPtrArray) held = g_ptr_array_new_with_free_func (gst_object_unref);

  gst_iterator_foreach (elements, hold, held);
  gst_iterator_free (elements);
  gs_rig_free (rig);
  for (guint i = 0; i < held->len; i++) {
    while (GST_OBJECT_REFCOUNT_VALUE (held->pdata[i]) > 1)
      g_usleep (100);
  }
}

static GsOutcome *
play_well (GsRig *rig, const GsOutcome *expected)
{
  GsOutcome *outcome = gs_play (rig, expected);
  g_assert_cmpstr (outcome->error, ==, NULL);
  g_assert_cmpuint (outcome->frames->len, ==, N_FRAMES);
  return outcome;
}

/* A program that does not load is compiled. A queue that cannot signal is drained, and an event
 * whose result nobody needs is dropped; gs_play() has checked that no frame was lost by it. */
static gboolean
is_recoverable (const char *call)
{
  const char *const calls[] = { "program_load", "signal", "event_poll", "the driver", NULL };
  return g_strv_contains (calls, call);
}

/* Returns FALSE if the pipeline makes fewer than @nth calls. */
static gboolean
fail_and_restart (
    GsRig *rig, const Fault *fault, guint nth, const GsOutcome *expected, guint *n_errors)
{
  fault->arm (nth, fault->lasting);
  g_autoptr (GsOutcome) outcome = gs_play (rig, expected);
  g_autoptr (GsOutcome) again = fault->lasting && outcome->error ? gs_play (rig, expected) : NULL;
  const char *call = fault->heal ();

  if (!call)
    return FALSE;
  g_test_message ("%u: %s: %s", nth, call, outcome->error ? outcome->error : "recovered");
  if (outcome->error ? !strstr (outcome->error, fault->message) : !is_recoverable (call))
    g_error ("call %u, %s, failed, and the error is %s", nth, call, outcome->error);
  /* While the device stays lost, so does the error. */
  g_assert_true (!again || (again->error && strstr (again->error, fault->message)));
  gs_outcome_free (play_well (rig, expected));
  *n_errors += outcome->error != NULL;
  return TRUE;
}

static GstContext *
open_context (GsDevice *device)
{
  const GsDeviceInfo *info = gs_device_get_info (device);
  g_autoptr (GstGpusegContext) context =
      gst_gpuseg_context_new (gs_backend_name (info->backend), info->id, NULL);
  return gst_gpuseg_context_pack (context, TRUE);
}

static void
test_sweep (GsDevice *device, gconstpointer data)
{
  const Sweep *sweep = data;
  const gboolean shares =
      !sweep->scene->n_calls && gs_device_is_real (device) && !g_test_thorough ();
  g_autoptr (GstContext) carrier = shares ? open_context (device) : NULL;
  GsRig *rig = make_rig (device, sweep->scene, carrier);
  g_autoptr (GsOutcome) expected = play_well (rig, NULL);
  guint nth = 0, n_errors = 0;

  free_rig (rig);
  const guint at_rest = gs_device_counters ().live_objects;
  for (gboolean more = TRUE; more;) {
    rig = make_rig (device, sweep->scene, carrier);
    more = fail_and_restart (rig, sweep->fault, ++nth, expected, &n_errors) &&
        nth != sweep->scene->n_calls;
    free_rig (rig);
    g_assert_cmpuint (gs_device_counters ().live_objects, ==, at_rest);
  }
  g_test_message ("%u faults gave %u errors", nth - !sweep->scene->n_calls, n_errors);
  g_assert_cmpuint (n_errors, >, N_FRAMES);
}

static GstSample *
green_frame (void)
{
  return gs_sample_paint ("format=RGBA,width=64,height=48", gs_paint_flat, gs_green);
}

/* The model for red gives green frames an empty matte, and the one for green a full one. Returns
 * the next matte, or -1 after an error. */
static int
next_matte (GsRig *rig)
{
  GstAppSink *sink = GST_APP_SINK (gs_rig_element (rig, "out"));
  GstMapInfo map;

  gs_rig_push (rig, green_frame ());
  while (!gs_rig_has_error (rig)) {
    g_autoptr (GstSample) sample = gst_app_sink_try_pull_sample (sink, GST_MSECOND);
    if (sample && gst_buffer_map (gst_sample_get_buffer (sample), &map, GST_MAP_READ)) {
      const int value = map.data[0];
      gst_buffer_unmap (gst_sample_get_buffer (sample), &map);
      return value;
    }
  }
  return -1;
}

/* A fault in the loader is a warning, and the old model stays. One in a frame is an error. */
static void
test_model_change (GsDevice *device, gconstpointer data)
{
  g_autoptr (GstContext) carrier = open_context (device);
  guint n_warnings = 0;

  for (guint nth = 1, more = TRUE; more; nth++) {
    g_autoptr (GsRig) rig = gs_rig_parse (device,
        "appsrc name=in format=time ! gpusegment name=e render=mask model-file=\"%s\" ! appsink "
        "name=out sync=false",
        gs_toy ("red"));
    gst_element_set_context (rig->pipeline, carrier);
    gs_rig_start (rig);
    int matte = next_matte (rig);
    g_assert_cmpint (matte, ==, 0);

    gs_rig_set (rig, "e", "model-file", gs_toy ("green"));
    gs_wrapper_fail (nth, FALSE);
    while ((matte = next_matte (rig)) == 0 && !gs_rig_has_warning (rig, "injected fault"))
      g_usleep (2000);
    more = gs_wrapper_heal () != NULL;

    if (matte < 0 || gs_rig_has_error (rig)) {
      gs_rig_expect_error (rig, "injected fault");
    } else if (gs_rig_has_warning (rig, "injected fault")) {
      g_assert_cmpint (matte, ==, 0);
      n_warnings++;
    } else {
      g_assert_cmpint (matte, ==, 255);
    }
  }
  g_assert_cmpuint (n_warnings, >, 0);
}

static void
test_kernel_does_not_build (GsDevice *device, gconstpointer data)
{
  const Scene scene = { .description = data };
  g_autoptr (GsRig) rig = make_rig (device, &scene, NULL);

  gs_wrapper_break_kernels (TRUE);
  g_autoptr (GsOutcome) outcome = gs_play (rig, NULL);
  gs_wrapper_break_kernels (FALSE);

  g_test_message ("%s", outcome->error);
  g_assert_cmpuint (outcome->frames->len, ==, 0);
  g_assert_true (g_regex_match_simple ("cannot build (warp|network) for ", outcome->error, 0, 0));
  g_assert_nonnull (strstr (outcome->error, gs_device_get_info (device)->name));
  g_assert_nonnull (strstr (outcome->error, "first_typo"));
  g_assert_null (strstr (outcome->error, "second_typo"));
  g_assert_null (strchr (outcome->error, '\n'));
  gs_outcome_free (play_well (rig, NULL));
}

int
main (int argc, char **argv)
{
  gs_wrapper_install ();
  gs_rig_init (&argc, &argv);

  for (const Fault *fault = faults; fault < faults + G_N_ELEMENTS (faults); fault++) {
    for (const Scene *scene = scenes; scene < scenes + G_N_ELEMENTS (scenes); scene++) {
      static Sweep sweeps[G_N_ELEMENTS (faults)][G_N_ELEMENTS (scenes)];
      Sweep *sweep = &sweeps[fault - faults][scene - scenes];
      g_autofree char *path = g_strdup_printf ("/faults/%s/%s", fault->name, scene->name);

      *sweep = (Sweep){ scene, fault };
      if (fault->arm != arm_driver)
        gs_test_add_per_backend (path, test_sweep, sweep);
      else if (scene->has_own_driver_calls || g_test_thorough ())
        gs_test_add_cuda_build (path, test_sweep, sweep);
    }
  }
  gs_test_add_per_backend ("/faults/model-change", test_model_change, NULL);
  for (int i = 0; i < 2; i++) {
    const char *path = i ? "/faults/no-build/network" : "/faults/no-build/warp";
    const char *description = i ? SEGMENT : WARP;
    gs_test_add_per_gpu_backend (path, test_kernel_does_not_build, description);
    gs_test_add_cuda_build (path, test_kernel_does_not_build, description);
  }
  return g_test_run ();
}
