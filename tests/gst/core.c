/* The shared context, fenced memory and state changes, through all three elements. */
#include "core/gpuseg.h"
#include "gst/toys.h"

#include <glib/gstdio.h>
#include <locale.h>

#define CHAIN_WITH(joint) \
  "gpuwarp name=w translation-x=8 " joint \
  " gpuresize name=r ! video/x-raw,width=64,height=64 " joint \
  " gpusegment name=s model-file=\"%s\" render=replace"
#define CHAIN CHAIN_WITH ("!")

static const char *const names[] = { "w", "r", "s" };

static GstSample *
square_at (int x)
{
  const GsScene scene = { x, 32, 32, 64, gs_red, gs_blue, NULL };
  return gs_scene_sample (&scene, "RGBA", 128, 128);
}

/* The chain shifts the square, halves it and makes the rest green. */
static void
check_square (GstSample *output, int x)
{
  g_assert_cmpint (gs_sample_at (output, 0, (x + 8) / 2 + 2, 32), ==, 255);
  g_assert_cmpint (gs_sample_at (output, 1, (x + 8) / 2 - 3, 32), ==, 255);
}

/* All frames are pushed before any is pulled, so that several are in flight. */
static void
run_squares (GsRig *rig, int count)
{
  for (int i = 0; i < count; i++)
    gs_rig_push (rig, square_at (i * 14 % 80));
  for (int i = 0; i < count; i++) {
    g_autoptr (GstSample) output = gs_rig_pull (rig, "out");
    check_square (output, i * 14 % 80);
  }
}

static guint64
total (GsRig *rig, const char *field)
{
  return gs_rig_stat (rig, "w", field) + gs_rig_stat (rig, "r", field) +
      gs_rig_stat (rig, "s", field);
}

static void
test_one_trip (GsDevice *device, gconstpointer data)
{
  for (int queues = 0; queues < 2; queues++) {
    g_autoptr (GsRig) rig = queues ? gs_rig_new (device, CHAIN_WITH ("! queue !"), gs_toy ("red"))
                                   : gs_rig_new (device, CHAIN, gs_toy ("red"));
    run_squares (rig, 30);
    g_assert_cmpuint (total (rig, "frames"), ==, 90);
    g_assert_cmpuint (total (rig, "uploads"), ==, gs_device_is_cpu (device) ? 0 : 30);
    g_assert_cmpuint (total (rig, "downloads"), ==, gs_device_is_cpu (device) ? 0 : 30);
  }
}

/* A host element that writes in place, and one that reads beside a reader on the device. */
static void
test_host_neighbours (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_new (device,
      "gpuwarp translation-x=8 ! videobalance brightness=-1 ! gpuwarp translation-x=8 "
      "border-color=0xffffffff ! "
      "tee name=t ! queue ! appsink name=host sync=false t. ! queue ! gpuwarp translation-x=8 "
      "border-color=0xff808080");

  for (int i = 0; i < 10; i++) {
    g_autoptr (GstSample) output = gs_rig_process (rig,
        gs_sample_paint (
            "format=I420,width=64,height=16", gs_paint_flat, (int[4]){ 100 + i, 128, 128 }));
    g_autoptr (GstSample) host = gs_rig_pull (rig, "host");
    g_assert_cmpint (gs_sample_at (host, 0, 4, 8), ==, 235);
    g_assert_cmpint (gs_sample_at (output, 0, 12, 8), ==, 235);
    g_assert_cmpint (gs_sample_at (host, 0, 40, 8), <=, 16);
    g_assert_cmpint (gs_sample_at (output, 0, 40, 8), <=, 16);
  }
}

static GstPadProbeReturn
note_counters (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  GsDeviceCounters counters = gs_device_counters ();
  g_array_append_val ((GArray *) data, counters);
  return GST_PAD_PROBE_OK;
}

/* videorate shares each buffer's memory, which makes a pool discard it. */
static void
test_steady_frames_allocate_nothing (GsDevice *device, gconstpointer data)
{
  g_autoptr (GArray) counters = g_array_new (FALSE, FALSE, sizeof (GsDeviceCounters));
  g_autoptr (GsRig) rig = gs_rig_parse (device,
      "videotestsrc num-buffers=40 ! video/x-raw,format=RGBA,width=128,height=128,framerate=30/1 "
      "! " CHAIN " ! videorate ! video/x-raw,framerate=60/1 ! gpusegment model-file=\"%s\" "
      "render=none ! fakesink name=end",
      gs_toy ("red"), gs_toy ("red"));
  g_autoptr (GstPad) pad = gst_element_get_static_pad (gs_rig_element (rig, "end"), "sink");

  gst_pad_add_probe (pad, GST_PAD_PROBE_TYPE_BUFFER, note_counters, counters, NULL);
  gs_rig_start (rig);
  gs_rig_finish (rig);
  const GsDeviceCounters *warm = &g_array_index (counters, GsDeviceCounters, 20);
  const GsDeviceCounters *last = &g_array_index (counters, GsDeviceCounters, 75);
  g_assert_cmpuint (last->allocations, ==, warm->allocations);
  g_assert_cmpuint (last->builds, ==, warm->builds);
}

static GstGpusegContext *
context_of (GsRig *rig, const char *name)
{
  g_autoptr (GstPad) pad = gst_element_get_static_pad (gs_rig_element (rig, name), "src");
  g_autoptr (GstQuery) query = gst_query_new_context (GST_GPUSEG_CONTEXT_TYPE);
  GstContext *carrier;

  g_assert_true (gst_pad_query (pad, query));
  gst_query_parse_context (query, &carrier);
  g_autoptr (GstGpusegContext) context = gst_gpuseg_context_unpack (carrier);
  return context; /* the element keeps it */
}

static void
test_context_is_shared (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_parse (device,
      "fakesrc ! " CHAIN " ! fakesink fakesrc ! gpuresize name=apart ! fakesink", gs_toy ("red"));

  gst_element_set_state (rig->pipeline, GST_STATE_READY);
  for (guint i = 0; i < G_N_ELEMENTS (names); i++)
    g_assert_true (context_of (rig, names[i]) == context_of (rig, "apart"));
}

/* Stopping one pipeline leaves the other running. */
static void
test_application_context (GsDevice *device, gconstpointer data)
{
  g_autoptr (GstGpusegContext) context =
      gst_gpuseg_context_new (gs_backend_name (gs_device_get_info (device)->backend), -1, NULL);
  g_autoptr (GstContext) carrier = gst_gpuseg_context_pack (context, TRUE);
  GsRig *rigs[2];

  for (int i = 0; i < 2; i++) {
    rigs[i] = gs_rig_parse (NULL,
        "appsrc name=in format=time ! " CHAIN " ! appsink name=out sync=false", gs_toy ("red"));
    gst_element_set_context (rigs[i]->pipeline, carrier);
    gs_rig_start (rigs[i]);
    run_squares (rigs[i], 3);
    g_assert_true (context_of (rigs[i], "s") == context);
  }
  gs_rig_free (rigs[0]);
  run_squares (rigs[1], 3);
  gs_rig_free (rigs[1]);
}

static void
test_public_errors (void)
{
  g_autoptr (GError) bad_name = NULL, bad_id = NULL, absent = NULL;
  g_autoptr (GstObject) empty = gst_object_ref_sink (g_object_new (GST_TYPE_GPUSEG_CONTEXT, NULL));
  g_autoptr (GstContext) carrier = gst_context_new (GST_GPUSEG_CONTEXT_TYPE, TRUE);

  g_assert_null (gst_gpuseg_context_new ("abacus", -1, &bad_name));
  g_assert_error (bad_name, GST_GPUSEG_ERROR, GST_GPUSEG_ERROR_INVALID);
  g_assert_null (gst_gpuseg_context_new ("cpu", -5, &bad_id));
  g_assert_error (bad_id, GST_GPUSEG_ERROR, GST_GPUSEG_ERROR_INVALID);
  g_assert_null (gst_gpuseg_context_new ("cpu", 7, &absent));
  g_assert_error (absent, GST_GPUSEG_ERROR, GST_GPUSEG_ERROR_NOT_FOUND);
  gst_structure_set (
      gst_context_writable_structure (carrier), "context", GST_TYPE_GPUSEG_CONTEXT, empty, NULL);
  g_assert_null (gst_gpuseg_context_unpack (carrier));
}

static void
test_mixed_backends (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_parse (device,
      "appsrc name=in format=time ! " CHAIN " ! appsink name=out sync=false", gs_toy ("red"));

  gs_rig_set (rig, "r", "backend", "cpu");
  gs_rig_start (rig);
  run_squares (rig, 10);
  g_assert_true (context_of (rig, "w") == context_of (rig, "s"));
  g_assert_cmpstr (gst_gpuseg_context_get_backend (context_of (rig, "r")), ==, "cpu");
}

static void
test_buffer_outlives_pipeline (GsDevice *device, gconstpointer data)
{
  GsRig *rig = gs_rig_new (device, CHAIN, gs_toy ("red"));
  g_autoptr (GstSample) output = gs_rig_process (rig, square_at (40));

  gs_rig_free (rig);
  check_square (output, 40);
  g_autoptr (GstSample) matte = gs_sample_mask (output, "matte");
  g_assert_cmpint (gs_sample_at (matte, 0, 128, 128), ==, 255);
}

static void
test_short_buffer (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_new (device, "gpusegment model-file=\"%s\"", gs_toy ("red"));
  GstSample *frame = square_at (0);

  gst_buffer_set_size (gst_sample_get_buffer (frame), 1000);
  gs_rig_push (rig, frame);
  gs_rig_expect_error (rig, "too short");
}

static GstSample *
run_with_decimals (GsDevice *device, const char *model)
{
  g_autofree char *cache = g_dir_make_tmp (NULL, NULL);
  g_autofree char *previous = g_strdup (g_getenv ("GPUSEG_CACHE_DIR"));

  g_setenv ("GPUSEG_CACHE_DIR", cache, TRUE);
  g_autoptr (GsRig) rig = gs_rig_new (device,
      "gpuwarp matrix=\"<0.75,0.125,2.5,-0.125,0.875,1.5>\" ! gpusegment model-file=\"%s\" "
      "render=mask",
      model);
  GstSample *output = gs_rig_process (rig, square_at (30));
  g_setenv ("GPUSEG_CACHE_DIR", previous ? previous : "", TRUE);

  g_autoptr (GDir) dir = g_dir_open (cache, 0, NULL);
  for (const char *name; (name = g_dir_read_name (dir));) {
    g_autofree char *entry = g_build_filename (cache, name, NULL);
    g_remove (entry);
  }
  g_rmdir (cache);
  return output;
}

static void
test_locale (GsDevice *device, gconstpointer locale)
{
  g_autofree char *folder = g_dir_make_tmp (NULL, NULL);
  g_autofree char *model = g_build_filename (folder, "model.onnx", NULL);
  g_autofree char *info = g_strconcat (model, ".modelinfo", NULL);

  g_assert_cmpint (symlink (gs_toy ("decimals"), model), ==, 0);
  g_assert_true (g_file_set_contents (info,
      "[modelinfo]\nversion=1.0\ngroup-id=toy\n[picture]\nid=picture\ndir=input\ntype=float32\n"
      "dims=1,3,64,64\nranges=0.25,0.75\n",
      -1, NULL));
  g_autoptr (GstSample) expected = run_with_decimals (device, model);

  if (setlocale (LC_ALL, locale)) {
    g_autoptr (GstSample) actual = run_with_decimals (device, model);
    g_assert_cmpstr (setlocale (LC_NUMERIC, NULL), ==, locale);
    setlocale (LC_ALL, "C");
    g_assert_cmpint (gs_sample_difference (actual, expected), ==, 0);
    /* Red is 0.75 and green 0.25: the sigmoid of hardswish (2.6875) is 0.9274. */
    g_autoptr (GstSample) matte = gs_sample_mask (actual, "matte");
    g_assert_cmpint (abs (gs_sample_at (matte, 0, 25, 38) - 236), <=, 1);
  } else {
    gs_test_missing ("locales", "the test locales are not installed");
  }
  g_remove (info);
  g_remove (model);
  g_rmdir (folder);
}

int
main (int argc, char **argv)
{
  gs_rig_init (&argc, &argv);
  gs_test_add_per_backend ("/core/one-trip", test_one_trip, NULL);
  gs_test_add_per_backend ("/core/host-neighbours", test_host_neighbours, NULL);
  gs_test_add_per_backend ("/core/steady-frames", test_steady_frames_allocate_nothing, NULL);
  gs_test_add_per_backend ("/core/context-is-shared", test_context_is_shared, NULL);
  gs_test_add_per_backend ("/core/application-context", test_application_context, NULL);
  g_test_add_func ("/core/public-errors", test_public_errors);
  gs_test_add_per_gpu_backend ("/core/mixed-backends", test_mixed_backends, NULL);
  gs_test_add_per_backend ("/core/buffer-outlives-pipeline", test_buffer_outlives_pipeline, NULL);
  gs_test_add_per_backend ("/core/short-buffer", test_short_buffer, NULL);
  gs_test_add_per_backend ("/core/locale/de_DE", test_locale, "de_DE.UTF-8");
  gs_test_add_per_backend ("/core/locale/tr_TR", test_locale, "tr_TR.UTF-8");
  return g_test_run ();
}
