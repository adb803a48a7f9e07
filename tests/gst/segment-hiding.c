/* What gpusegment is to hide never shows: under alpha, between inferences, or during a change. */
#include "core/gpuseg.h"
#include "gst/toys.h"

#include <gdk-pixbuf/gdk-pixbuf.h>
#include <glib/gstdio.h>

static GstSample *
flat (GsRig *rig, const char *format, const int colour[4])
{
  g_autofree char *fields = g_strdup_printf ("format=%s,width=67,height=65", format);
  return gs_rig_process (rig, gs_sample_paint (fields, gs_paint_flat, colour));
}

static void
assert_pixel (GstSample *taken, const int expected[4], int tolerance)
{
  g_autoptr (GstSample) frame = taken;

  for (int c = 0; c < 4; c++) {
    g_assert_cmpint (abs (gs_sample_at (frame, c, 9, 9) - expected[c]), <=, tolerance);
    g_assert_cmpint (abs (gs_sample_at (frame, c, 66, 64) - expected[c]), <=, tolerance);
  }
}

/* The matte of the "level" model is the red channel. */
static GsRig *
level_rig (GsDevice *device, const char *properties)
{
  return gs_rig_new (device,
      "gpusegment name=s model-file=\"%s\" activation=none precision=fp32 smoothing=0 %s",
      gs_toy ("level"), properties);
}

static void
test_no_colour_under_alpha (GsDevice *device, gconstpointer data)
{
  const char *renders[] = { "render=alpha", "render=replace background-color=0x00ffffff" };

  for (guint i = 0; i < G_N_ELEMENTS (renders); i++) {
    g_autoptr (GsRig) rig = level_rig (device, renders[i]);
    assert_pixel (flat (rig, "RGBA", (int[]){ 0, 90, 200, 255 }), (int[4]){ 0 }, 0);
    assert_pixel (flat (rig, "RGBA", (int[]){ 7, 90, 200, 255 }), (int[4]){ 0 }, 0);
    assert_pixel (flat (rig, "RGBA", (int[]){ 8, 90, 200, 255 }), (int[]){ 8, 90, 200, 8 }, 0);
    assert_pixel (
        flat (rig, "RGBA", (int[]){ 255, 90, 200, 255 }), (int[]){ 255, 90, 200, 255 }, 0);
  }

  g_autoptr (GsRig) rig = level_rig (device, "render=replace background-color=0x00ffffff");
  assert_pixel (flat (rig, "A420", gs_blue_yuv), (int[]){ 16, 128, 128, 0 }, 0);
}

/* Porter and Duff's "over", in straight alpha. No class is chosen, so the inverted matte is 1. */
static void
test_cut_out_over_colour (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_new (device,
      "gpusegment name=s model-file=\"%s\" invert=true render=replace background-color=0xff0000ff",
      gs_toy ("red"));

  assert_pixel (flat (rig, "RGBA", (int[]){ 0, 255, 0, 82 }), (int[]){ 0, 82, 173, 255 }, 1);
  assert_pixel (flat (rig, "RGBA", (int[]){ 0, 255, 0, 0 }), gs_blue, 0);
  gs_rig_set (rig, "s", "background-color", "0x800000ff");
  assert_pixel (flat (rig, "RGBA", (int[]){ 0, 255, 0, 128 }), (int[]){ 0, 170, 85, 192 }, 1);
  gs_rig_set (rig, "s", "render", "alpha");
  assert_pixel (flat (rig, "RGBA", (int[]){ 0, 255, 0, 82 }), (int[]){ 0, 255, 0, 82 }, 0);
}

/* Green under alpha 0 surrounds a blue cut-out, whose edges do not fall on those of cells. */
static void
test_blur_of_cut_out (GsDevice *device, gconstpointer data)
{
  const GsScene scene = { 101, 99, 201, 203, gs_blue, (int[]){ 0, 255, 0, 0 }, NULL };
  g_autoptr (GsRig) rig = gs_rig_new (
      device, "gpusegment model-file=\"%s\" render=blur blur-radius=20", gs_toy ("red"));
  g_autoptr (GstSample) output = gs_rig_process (rig, gs_scene_sample (&scene, "RGBA", 512, 512));

  for (int x = scene.x; x < scene.x + scene.width; x++) {
    for (int c = 0; c < 4; c++)
      g_assert_cmpint (abs (gs_sample_at (output, c, x, scene.y) - gs_blue[c]), <=, 1);
  }
}

static int
count_red (GstSample *taken)
{
  g_autoptr (GstSample) sample = taken;
  GstVideoFrame frame;
  int count = 0;

  gs_sample_map (sample, &frame);
  for (int y = 0; y < frame.info.height; y++) {
    for (int x = 0; x < frame.info.width; x++)
      count += gs_frame_at (&frame, 0, x, y) > 64;
  }
  gst_video_frame_unmap (&frame);
  return count;
}

static GstSample *
show (GsRig *rig, GsScene scene)
{
  return gs_rig_process (rig, gs_scene_sample (&scene, "RGBA", 512, 512));
}

static void
test_kept_mask (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_new (device,
      "gpusegment model-file=\"%s\" render=replace invert=true interval=3 mask-grow=4",
      gs_toy ("red"));

  /* A small subject appears, and then runs. What is far from it stays in sight. */
  for (int i = 0; i < 12; i++) {
    const GsScene scene = { 40 * i - 140, 200, 40, 60, i < 4 ? gs_blue : gs_red, gs_blue, NULL };
    GstSample *output = show (rig, scene);
    g_assert_cmpint (gs_sample_at (output, 2, 500, 20), ==, 255);
    g_assert_cmpint (count_red (output), ==, 0);
  }
}

static void
test_hidden_rim (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig =
      gs_rig_new (device, "gpusegment model-file=\"%s\" render=replace invert=true smoothing=0 %s",
          gs_toy ("red"), (const char *) data);

  for (int i = 0; i < 8; i++) {
    GstSample *output = show (rig, (GsScene){ 200 + i, 200 - i, 90, 70, gs_red, gs_blue, NULL });
    g_assert_cmpint (gs_sample_at (output, 2, 100, 200), ==, 255);
    g_assert_cmpint (count_red (output), ==, 0);
  }
}

/* The square is foreground only after the cut, but its colour hardly changes. */
static void
test_cut (GsDevice *device, gconstpointer properties)
{
  const int before[4] = { 124, 0, 0, 255 }, after[4] = { 132, 0, 0, 255 };
  g_autoptr (GsRig) rig =
      gs_rig_new (device, "gpusegment model-file=\"%s\" render=mask invert=true refine=false %s",
          gs_toy ("red"), (const char *) properties);

  for (int i = 0; i < 8; i++) {
    const gboolean is_cut = i >= 4;
    const GsScene scene = { 200, 200, 100, 100, is_cut ? after : before,
      is_cut ? gs_green : gs_blue, NULL };
    g_autoptr (GstSample) mask = show (rig, scene);
    g_assert_cmpint (gs_sample_at (mask, 0, 250, 250) > 127, ==, !is_cut);
  }
}

static void
test_discontinuity (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = level_rig (device, "render=mask interval=100");

  for (int i = 0; i < 3; i++) {
    GstSample *frame = gs_sample_paint (
        "format=RGBA,width=64,height=64", gs_paint_flat, (int[]){ 100 + 4 * i, 0, 0, 255 });
    if (i == 2)
      GST_BUFFER_FLAG_SET (gst_sample_get_buffer (frame), GST_BUFFER_FLAG_DISCONT);
    g_autoptr (GstSample) mask = gs_rig_process (rig, frame);
    g_assert_cmpint (gs_sample_at (mask, 0, 5, 5), ==, i == 2 ? 108 : 100);
  }
}

static int
flat_component (GsRig *rig, const int *colour, int component)
{
  g_autoptr (GstSample) output = flat (rig, "RGBA", colour);
  return gs_sample_at (output, component, 10, 10);
}

static void
test_render_awaits_background (GsDevice *device, gconstpointer data)
{
  g_autofree char *folder = g_dir_make_tmp (NULL, NULL);
  g_autofree char *path = g_build_filename (folder, "late.png", NULL);
  g_autoptr (GdkPixbuf) picture = gdk_pixbuf_new (GDK_COLORSPACE_RGB, FALSE, 8, 30, 40);
  g_autoptr (GsRig) rig =
      gs_rig_new (device, "gpusegment name=s model-file=\"%s\" render=blur", gs_toy ("red"));
  const gint64 start = g_get_monotonic_time ();

  g_assert_cmpint (flat_component (rig, gs_blue, 1), ==, 0);
  gs_rig_set (rig, "s", "background-file", path);
  gs_rig_set (rig, "s", "render", "replace");
  for (int after = 0; after < 3; after += gs_rig_has_warning (rig, "late.png")) {
    g_assert_cmpint (flat_component (rig, gs_blue, 1), ==, 0);
    gs_rig_check (rig, start);
  }

  gdk_pixbuf_fill (picture, 0x104030ff);
  g_assert_true (gdk_pixbuf_save (picture, path, "png", NULL, NULL));
  gs_rig_set (rig, "s", "background-file", path);
  for (int green; (green = flat_component (rig, gs_blue, 1)) != 0x40; gs_rig_check (rig, start))
    g_assert_cmpint (green, ==, 0);
  g_remove (path);
  g_rmdir (folder);
}

static void
test_no_background_class (GsDevice *device, gconstpointer data)
{
  const char *renders[] = { "blur", "pixelate", "replace", "alpha", "mask" };
  g_autofree char *folder = g_dir_make_tmp (NULL, NULL);
  g_autofree char *labels = g_build_filename (folder, "labels.txt", NULL);

  g_assert_true (g_file_set_contents (labels, "road\ncar\ntree\nsky\n", -1, NULL));
  for (guint i = 0; i < G_N_ELEMENTS (renders); i++) {
    g_autoptr (GsRig) rig = gs_rig_parse (device,
        "videotestsrc ! gpusegment name=s model-file=\"%s\" labels-file=\"%s\" render=%s ! "
        "fakesink",
        gs_toy ("colours"), labels, renders[i]);
    gs_rig_start (rig);
    gs_rig_expect_error (rig, "needs classes=");
    g_assert_cmpuint (gs_rig_stat (rig, "s", "frames"), ==, 0);
  }

  /* While playing, the stream goes on and nothing shows until there are classes. */
  g_autoptr (GsRig) rig =
      gs_rig_new (device, "gpusegment name=s model-file=\"%s\" labels-file=\"%s\" render=none",
          gs_toy ("colours"), labels);
  g_assert_cmpint (flat_component (rig, gs_red, 0), ==, 255);
  gs_rig_set (rig, "s", "render", "replace");
  g_assert_cmpint (flat_component (rig, gs_red, 0), ==, 0);
  gs_rig_expect_warning (rig, "everything is hidden");
  gs_rig_set (rig, "s", "classes", "car");
  g_assert_cmpint (flat_component (rig, gs_red, 0), ==, 255);
  gs_rig_set (rig, "s", "classes", "");
  g_assert_cmpint (flat_component (rig, gs_blue, 2), ==, 0);
  gs_rig_expect_warning (rig, "the previous classes stay");
  g_remove (labels);
  g_rmdir (folder);
}

static void
test_warns_of_no_number (GsDevice *device, gconstpointer data)
{
  for (int bad_frames = 0; bad_frames < 5; bad_frames += 1 + bad_frames * 2) {
    g_autoptr (GsRig) rig = gs_rig_new (device, "gpusegment model-file=\"%s\"", gs_toy ("nan"));

    for (int i = 0; i < 5; i++)
      gst_sample_unref (flat (rig, "RGBA", i < 5 - bad_frames ? gs_red : gs_green));
    gs_rig_finish (rig);
    g_assert_cmpint (gs_rig_has_warning (rig, "not a finite number"), ==, bad_frames > 0);
    g_assert_cmpuint (rig->warnings->len, ==, bad_frames > 0);
  }
}

static void
test_no_cover (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig =
      gs_rig_new (device, "gpusegment model-file=\"%s\" render=blur", gs_toy ("red"));
  g_autoptr (GstPad) pad = gst_element_get_static_pad (gs_rig_element (rig, "out"), "sink");
  g_autoptr (GstSample) cover = flat (rig, "RGBA", gs_blue);
  GstTagList *tags = gst_tag_list_new (GST_TAG_TITLE, "kept", GST_TAG_IMAGE, cover,
      GST_TAG_PREVIEW_IMAGE, cover, GST_TAG_ATTACHMENT, cover, GST_TAG_PRIVATE_DATA, cover, NULL);

  gst_element_send_event (gs_rig_element (rig, "in"), gst_event_new_tag (tags));
  gst_sample_unref (flat (rig, "RGBA", gs_blue));
  g_autoptr (GstEvent) event = gst_pad_get_sticky_event (pad, GST_EVENT_TAG, 0);
  gst_event_parse_tag (event, &tags);
  g_assert_cmpint (gst_tag_list_n_tags (tags), ==, 1);
  g_assert_cmpstr (gst_tag_list_nth_tag_name (tags, 0), ==, GST_TAG_TITLE);
}

int
main (int argc, char **argv)
{
  gs_rig_init (&argc, &argv);
  gs_test_add_per_backend ("/hiding/no-colour-under-alpha", test_no_colour_under_alpha, NULL);
  gs_test_add_per_backend ("/hiding/cut-out-over-colour", test_cut_out_over_colour, NULL);
  gs_test_add_per_backend ("/hiding/blur-of-cut-out", test_blur_of_cut_out, NULL);
  gs_test_add_per_backend ("/hiding/kept-mask", test_kept_mask, NULL);
  gs_test_add_per_backend ("/hiding/rim", test_hidden_rim, "");
  gs_test_add_per_backend ("/hiding/soft-rim", test_hidden_rim, "refine=false feather=6");
  gs_test_add_per_backend ("/hiding/cut", test_cut, "interval=3 smoothing=0");
  gs_test_add_per_backend ("/hiding/cut-ends-smoothing", test_cut, "smoothing=0.9");
  gs_test_add_per_backend ("/hiding/discontinuity", test_discontinuity, NULL);
  gs_test_add_per_backend ("/hiding/render-awaits-background", test_render_awaits_background, NULL);
  gs_test_add_per_backend ("/hiding/no-background-class", test_no_background_class, NULL);
  gs_test_add_per_backend ("/hiding/warns-of-no-number", test_warns_of_no_number, NULL);
  gs_test_add_on_cpu ("/hiding/no-cover", test_no_cover, NULL);
  return g_test_run ();
}
