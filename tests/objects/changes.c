/* What becomes of ids while gpusegment plays, with the toy "quadrants". */
#include "core/gpuseg.h"
#include "gst/toys.h"

/* Shows a red square in the first or the last quadrant, and returns its id; or -1 for no object. */
static int
id_of_square (GsRig *rig, gboolean is_last, int size)
{
  const int at = size / 8 + is_last * size / 2;
  const GsScene scene = { at, at, size / 4, size / 4, gs_red, gs_black, NULL };
  g_autoptr (GstSample) frame = gs_rig_process (rig, gs_scene_sample (&scene, "RGBA", size, size));
  GstCustomMeta *meta = gst_gpuseg_objects_meta_find (gst_sample_get_buffer (frame), NULL);

  g_assert_cmpuint (gst_gpuseg_objects_meta_get_count (meta), <=, 1);
  return gst_gpuseg_objects_meta_get_count (meta) ? (int) gst_gpuseg_objects_meta_get_id (meta, 0)
                                                  : -1;
}

/* Ends with track 1 lost in the first quadrant, and track 2 in the last. */
static GsRig *
start_two_tracks (GsDevice *device)
{
  GsRig *rig = gs_rig_new (device, "gpusegment name=s model-file=\"%s\"", gs_toy ("quadrants"));

  g_assert_cmpint (id_of_square (rig, FALSE, 256), ==, 1);
  g_assert_cmpint (id_of_square (rig, TRUE, 256), ==, 0);
  g_assert_cmpint (id_of_square (rig, TRUE, 256), ==, 2);
  return rig;
}

static void
test_ids_outlast_properties (GsDevice *device, gconstpointer data)
{
  const char *changes[][2] = { { "render", "blur" }, { "render", "mask" }, { "classes", "red" },
    { "input-method", "area" }, { "roi", "<0,0,252,252>" }, { "invert", "true" } };
  g_autoptr (GsRig) rig = start_two_tracks (device);

  for (guint i = 0; i < G_N_ELEMENTS (changes); i++) {
    gs_rig_set (rig, "s", changes[i][0], changes[i][1]);
    g_assert_cmpint (id_of_square (rig, i % 2, 256), ==, 1 + i % 2);
  }

  gs_rig_set (rig, "s", "objects", "1");
  g_assert_cmpint (id_of_square (rig, TRUE, 256), ==, -1);
  gs_rig_set (rig, "s", "objects", "one");
  gs_rig_set (rig, "s", "roi", "<300,0,10,10>");
  g_assert_cmpint (id_of_square (rig, FALSE, 256), ==, 1);
  g_assert_cmpint (id_of_square (rig, TRUE, 256), ==, -1);
  gs_rig_expect_warning (rig, "the previous objects stay");
  gs_rig_expect_warning (rig, "the previous region stays");
}

/* The toy's masks have 16 cells a side, of which a narrow region needs fewer. */
static void
test_tracks_outlast_regions (GsDevice *device, gconstpointer data)
{
  static const char *const regions[] = { "<0,0,256,128>", "<>", "<0,0,128,256>" };
  const GsScene square = { 64, 32, 32, 32, gs_red, gs_black, NULL },
                none = { 0, 0, 0, 0, gs_red, gs_black, NULL };
  g_autoptr (GsRig) rig = gs_rig_new (device,
      "gpusegment name=s model-file=\"%s\" render=mask hold=9 smoothing=0 roi=\"<0,0,256,120>\"",
      gs_toy ("quadrants"));

  gst_sample_unref (gs_rig_process (rig, gs_scene_sample (&square, "RGBA", 256, 256)));
  for (guint i = 0; i < G_N_ELEMENTS (regions); i++) {
    gs_rig_set (rig, "s", "roi", regions[i]);
    g_autoptr (GstSample) held = gs_rig_process (rig, gs_scene_sample (&none, "RGBA", 256, 256));
    g_assert_cmpint (gs_sample_at (held, 0, 80, 48), ==, 255);
    g_assert_cmpint (gs_sample_at (held, 0, 40, 48), ==, 0);
  }
}

static void
test_ids_are_not_reused (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = start_two_tracks (device);

  g_assert_cmpint (id_of_square (rig, TRUE, 128), ==, 3);
  gs_rig_set (rig, "s", "track", "false");
  g_assert_cmpint (id_of_square (rig, TRUE, 128), ==, 0);
  gs_rig_set (rig, "s", "track", "true");
  id_of_square (rig, TRUE, 128);
  g_assert_cmpint (id_of_square (rig, TRUE, 128), ==, 4);
}

static void
test_seek_clears (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = start_two_tracks (device);

  gst_element_send_event (gs_rig_element (rig, "in"), gst_event_new_flush_start ());
  gst_element_send_event (gs_rig_element (rig, "in"), gst_event_new_flush_stop (TRUE));
  g_assert_cmpint (id_of_square (rig, TRUE, 256), ==, 1);
}

static void
test_bad_values (GsDevice *device, gconstpointer data)
{
  const char *cases[][2] = { { "roi=\"<1,2,3>\"", "roi takes" },
    { "roi=\"<0,0,0,5>\"", "roi takes" }, { "roi=\"<900,0,5,5>\"", "outside the frame" },
    { "tiles=\"<9,1>\"", "tiles takes" }, { "tiles=\"<2>\"", "tiles takes" },
    { "tiles=\"<1.5,2>\"", "tiles takes" }, { "objects=0", "objects takes" } };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (GsRig) rig =
        gs_rig_parse (device, "videotestsrc ! gpusegment model-file=\"%s\" %s ! fakesink",
            gs_toy ("quadrants"), cases[i][0]);
    gs_rig_start (rig);
    gs_rig_expect_error (rig, cases[i][1]);
  }
}

int
main (int argc, char **argv)
{
  gs_rig_init (&argc, &argv);
  gs_test_add_per_backend ("/objects/ids-outlast-properties", test_ids_outlast_properties, NULL);
  gs_test_add_per_backend ("/objects/tracks-outlast-regions", test_tracks_outlast_regions, NULL);
  gs_test_add_per_backend ("/objects/ids-are-not-reused", test_ids_are_not_reused, NULL);
  gs_test_add_per_backend ("/objects/seek-clears", test_seek_clears, NULL);
  gs_test_add_on_cpu ("/objects/bad-values", test_bad_values, NULL);
  return g_test_run ();
}
