/* gpusegment's metas, messages, errors, and changes while playing. */
#include "core/gpuseg.h"
#include "gst/toys.h"

#include <gdk-pixbuf/gdk-pixbuf.h>
#include <glib/gstdio.h>
#include <math.h>
#include <stdatomic.h>

#define MAX_FRAMES_TO_LOAD 100000

static GstSample *
flat (GsRig *rig, const int *colour)
{
  return gs_rig_process (
      rig, gs_sample_paint ("format=RGBA,width=128,height=64", gs_paint_flat, colour));
}

static int
flat_result (GsRig *rig, const int *colour, int component)
{
  g_autoptr (GstSample) output = flat (rig, colour);
  return gs_sample_at (output, component, 10, 10);
}

static char *
write_scratch (const char *name, const char *data, gssize size)
{
  g_autofree char *folder = g_dir_make_tmp (NULL, NULL);
  char *path = g_build_filename (folder, name, NULL);
  g_assert_true (g_file_set_contents (path, data, size, NULL));
  return path;
}

static void
remove_scratch (const char *path)
{
  g_autofree char *folder = g_path_get_dirname (path);
  g_remove (path);
  g_rmdir (folder);
}

static void
find_centroid (GstSample *mask, double centre[2])
{
  GstVideoFrame frame;
  double total = 0;

  centre[0] = centre[1] = 0;
  gs_sample_map (mask, &frame);
  for (int y = 0; y < frame.info.height; y++) {
    for (int x = 0; x < frame.info.width; x++) {
      int value = gs_frame_at (&frame, 0, x, y);
      total += value;
      centre[0] += (double) value * x;
      centre[1] += (double) value * y;
    }
  }
  gst_video_frame_unmap (&frame);
  centre[0] /= total;
  centre[1] /= total;
}

/* The meta's matte has its centroid at the frame's (x, y), by the meta's own matrix. */
static void
assert_meta_centroid (GstSample *frame, double x, double y)
{
  g_autoptr (GstSample) matte = gs_sample_mask (frame, "matte");
  double centre[2], m[9];

  GstBuffer *buffer = gst_sample_get_buffer (frame);
  g_assert_cmpstr (
      gst_gpuseg_mask_meta_get_name (gst_gpuseg_mask_meta_nth (buffer, 0)), ==, "mask");
  g_assert_null (gst_gpuseg_mask_meta_nth (buffer, 1));

  find_centroid (matte, centre);
  gst_gpuseg_mask_meta_get_matrix (gst_gpuseg_mask_meta_find (buffer, "mask"), m);
  const double dx = centre[0] - m[2], dy = centre[1] - m[5],
               determinant = m[0] * m[4] - m[1] * m[3];
  g_assert_cmpfloat_with_epsilon ((m[4] * dx - m[1] * dy) / determinant, x, 2);
  g_assert_cmpfloat_with_epsilon ((m[0] * dy - m[3] * dx) / determinant, y, 2);
}

static const GsScene box = { 24 * 50, 24 * 12 - 36, 24 * 10, 24 * 8, gs_red, gs_blue, NULL };
#define BOX_X (1200 + 119.5)
#define BOX_Y (252 + 95.5)

static void
test_letterbox (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_new (
      device, "gpusegment model-file=\"%s\" fit=letterbox render=mask", gs_toy ("red-pooled"));
  g_autoptr (GstSample) output = gs_rig_process (rig, gs_scene_sample (&box, "RGBA", 1920, 1080));
  double centre[2];

  find_centroid (output, centre);
  g_assert_cmpfloat_with_epsilon (centre[0], BOX_X, 2);
  g_assert_cmpfloat_with_epsilon (centre[1], BOX_Y, 2);
  assert_meta_centroid (output, BOX_X, BOX_Y);
}

static void
test_meta_travels (GsDevice *device, gconstpointer data)
{
  const struct {
    const char *after;
    double x, y;
  } cases[] = {
    { "queue ! tee name=t ! queue ! fakesink async=false t. ! queue", BOX_X, BOX_Y },
    { "gpuresize ! video/x-raw,width=960,height=540", (BOX_X - 0.5) / 2, (BOX_Y - 0.5) / 2 },
    { "gpuwarp rotation=90 expand=true", BOX_Y, 1919 - BOX_X },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (GsRig) rig =
        gs_rig_new (device, "gpusegment model-file=\"%s\" fit=letterbox render=none ! %s",
            gs_toy ("red-pooled"), cases[i].after);
    g_autoptr (GstSample) output = gs_rig_process (rig, gs_scene_sample (&box, "RGBA", 1920, 1080));
    g_autoptr (GstBuffer) copy = gst_buffer_copy_deep (gst_sample_get_buffer (output));
    g_autoptr (GstSample) copied = gst_sample_new (copy, gst_sample_get_caps (output), NULL, NULL);

    g_clear_pointer (&rig, gs_rig_free);
    assert_meta_centroid (copied, cases[i].x, cases[i].y);
    g_assert_cmpint (gs_sample_at (copied, 0, cases[i].x, cases[i].y), ==, 255);
  }
}

/* Black, red, green and blue stripes: classes 0 to 3 of the "colours" model. */
static int
paint_stripes (int c, int x, int y, gconstpointer data)
{
  return c == 3 || (y >= 32 && x / 64 == c + 1) ? 255 : 0;
}

static GstSample *
stripes (GsRig *rig)
{
  return gs_rig_process (
      rig, gs_sample_paint ("format=RGBA,width=256,height=128", paint_stripes, NULL));
}

static void
assert_stripes (GsRig *rig, const int expected[4])
{
  g_autoptr (GstSample) output = stripes (rig);
  for (int i = 0; i < 4; i++)
    g_assert_cmpint (gs_sample_at (output, 0, 32 + 64 * i, 80), ==, expected[i]);
}

static void
test_classes (GsDevice *device, gconstpointer data)
{
  g_autofree char *labels = write_scratch ("labels.txt", "background\nred\ngreen\nsky blue\n", -1);
  g_autoptr (GsRig) rig = gs_rig_new (device,
      "gpusegment name=s model-file=\"%s\" labels-file=\"%s\" render=labels opacity=1",
      gs_toy ("colours"), labels);

  assert_stripes (rig, (int[]){ 0, 1, 2, 3 });
  gs_rig_set (rig, "s", "render", "mask");
  assert_stripes (rig, (int[]){ 0, 255, 255, 255 });
  gs_rig_set (rig, "s", "classes", "Sky Blue, 1");
  assert_stripes (rig, (int[]){ 0, 255, 0, 255 });
  gs_rig_set (rig, "s", "classes", "dog");
  assert_stripes (rig, (int[]){ 0, 255, 0, 255 });
  gs_rig_expect_warning (rig, "no class 'dog'");

  gs_rig_set (rig, "s", "classes", "");
  gs_rig_set (rig, "s", "render", "overlay");
  g_autoptr (GstSample) overlay = stripes (rig);
  for (int a = 0; a < 4; a++) {
    for (int b = 0; b < a; b++) {
      int distance = 0;
      for (int c = 0; c < 3; c++)
        distance += abs (gs_sample_at (overlay, c, 32 + 64 * a, 80) -
            gs_sample_at (overlay, c, 32 + 64 * b, 80));
      g_assert_cmpint (distance, >, 200);
    }
  }
  g_assert_cmpstr (gst_gpuseg_mask_meta_get_class_names (
                       gst_gpuseg_mask_meta_find (gst_sample_get_buffer (overlay), NULL))[3],
      ==, "sky blue");
  remove_scratch (labels);
}

static void
test_messages (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_new (
      device, "gpusegment model-file=\"%s\" render=none post-messages=true", gs_toy ("colours"));
  g_autoptr (GstBus) bus = gst_element_get_bus (rig->pipeline);
  g_autoptr (GstStructure) green = gst_structure_from_string (
      "class, id=(uint)2, name=(string)2, area=(uint)6144, x=128, y=32, width=64, height=96", NULL);

  for (int i = 0; i < 5; i++)
    gst_sample_unref (stripes (rig));
  gs_rig_finish (rig);

  for (guint64 i = 0, time; i < 5; i++) {
    g_autoptr (GstMessage) message = gst_bus_pop (bus);
    g_assert_nonnull (message);
    const GstStructure *fields = gst_message_get_structure (message);
    const GValue *classes = gst_structure_get_value (fields, "classes");
    g_assert_true (gst_structure_get_uint64 (fields, "timestamp", &time));
    g_assert_cmpuint (time, ==, i * GST_SECOND / 30);
    g_assert_cmpuint (gst_value_array_get_size (classes), ==, 4);
    g_assert_true (gst_structure_is_equal (
        gst_value_get_structure (gst_value_array_get_value (classes, 2)), green));
  }
}

static void
handle_slowly (GstBus *bus, GstMessage *message, atomic_int *handled)
{
  g_usleep (10000);
  ++*handled;
}

static void
test_slow_messages (GsDevice *device, gconstpointer data)
{
  enum { MOST_BEHIND = 16, COUNT = 3 * MOST_BEHIND };
  atomic_int handled = 0;
  g_autoptr (GsRig) rig = gs_rig_new (
      device, "gpusegment model-file=\"%s\" render=none post-messages=true", gs_toy ("colours"));
  g_autoptr (GstBus) bus = gst_element_get_bus (rig->pipeline);

  gst_bus_enable_sync_message_emission (bus);
  g_signal_connect (bus, "sync-message::element", G_CALLBACK (handle_slowly), &handled);
  for (int sent = 1; sent <= COUNT; sent++) {
    gst_sample_unref (stripes (rig));
    g_assert_cmpint (sent - handled, <=, MOST_BEHIND);
  }
  gs_rig_finish (rig);
  g_assert_cmpint (handled, ==, COUNT);
}

/* Frames keep coming, drawn the old way, until one is drawn the new way. */
static void
await_change (GsRig *rig, const int *colour, int component, int before, int after)
{
  for (int i = 0, value; (value = flat_result (rig, colour, component)) != after; i++) {
    g_assert_cmpint (value, ==, before);
    g_assert_cmpint (i, <, MAX_FRAMES_TO_LOAD);
    g_usleep (2000);
  }
}

static void
await_warning (GsRig *rig, const char *text, const int *colour, int component, int value)
{
  for (int i = 0; !gs_rig_has_warning (rig, text); i++) {
    g_assert_cmpint (flat_result (rig, colour, component), ==, value);
    g_assert_cmpint (i, <, MAX_FRAMES_TO_LOAD);
    g_usleep (2000);
  }
  g_assert_cmpint (flat_result (rig, colour, component), ==, value);
}

static void
test_model_changes (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig =
      gs_rig_new (device, "gpusegment name=s model-file=\"%s\" render=mask", gs_toy ("red"));

  g_assert_cmpint (flat_result (rig, gs_red, 0), ==, 255);
  gs_rig_set (rig, "s", "model-file", gs_toy ("green"));
  await_change (rig, gs_red, 0, 255, 0);
  gs_rig_set (rig, "s", "model-file", gs_toy ("unknown"));
  await_warning (rig, "Frobnicate", gs_green, 0, 255);

  /* New caps must not bring the bad file back. */
  g_autoptr (GstSample) resized = gs_rig_process (
      rig, gs_sample_paint ("format=RGBA,width=32,height=32", gs_paint_flat, gs_green));
  g_assert_cmpint (gs_sample_at (resized, 0, 5, 5), ==, 255);

  /* Clicks that are asked for with a model that cannot take them. */
  gs_rig_set (rig, "s", "model-file", gs_toy ("red"));
  gs_rig_set (rig, "s", "interactive", "true");
  await_change (rig, gs_red, 0, 0, 255);
  gs_rig_expect_warning (rig, "interactive is for SAM 2");
}

static void
test_background_changes (GsDevice *device, gconstpointer data)
{
  g_autofree char *path = write_scratch ("a \"b\" ! c.png", "not a picture", -1);
  g_autoptr (GdkPixbuf) picture = gdk_pixbuf_new (GDK_COLORSPACE_RGB, FALSE, 8, 30, 40);
  g_autoptr (GsRig) rig = gs_rig_new (device,
      "gpusegment name=s model-file=\"%s\" render=replace background-color=0xff002800",
      gs_toy ("red"));

  g_assert_cmpint (flat_result (rig, gs_blue, 1), ==, 0x28);
  gs_rig_set (rig, "s", "background-file", path);
  await_warning (rig, "neither a PNG nor a JPEG", gs_blue, 1, 0x28);

  gdk_pixbuf_fill (picture, 0x10c030ff);
  g_assert_true (gdk_pixbuf_save (picture, path, "png", NULL, NULL));
  gs_rig_set (rig, "s", "background-file", path);
  await_change (rig, gs_blue, 1, 0x28, 0xc0);
  remove_scratch (path);
}

static char *
write_green_video (int level)
{
  char *path = write_scratch ("film.mov", "", 0);
  g_autofree char *description = g_strdup_printf (
      "videotestsrc num-buffers=3 pattern=solid-color foreground-color=0xff00%02x00 ! "
      "video/x-raw,format=RGB,width=40,height=30 ! pngenc ! qtmux ! filesink location=\"%s\"",
      level, path);
  g_autoptr (GstElement) pipeline = gst_parse_launch (description, NULL);

  gst_element_set_state (pipeline, GST_STATE_PLAYING);
  g_autoptr (GstMessage) end = gst_bus_timed_pop_filtered (
      GST_ELEMENT_BUS (pipeline), GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
  g_assert_cmpint (GST_MESSAGE_TYPE (end), ==, GST_MESSAGE_EOS);
  gst_element_set_state (pipeline, GST_STATE_NULL);
  return path;
}

static void
test_background_videos_change (GsDevice *device, gconstpointer data)
{
  g_autofree char *dim = write_green_video (0x50), *bright = write_green_video (0xe0);
  g_autoptr (GsRig) rig = gs_rig_new (device,
      "gpusegment name=s model-file=\"%s\" render=replace background-color=0xff002800 ! "
      "gpuresize follow=true",
      gs_toy ("red"));

  g_assert_cmpint (flat_result (rig, gs_blue, 1), ==, 0x28);
  gs_rig_set (rig, "s", "background-file", dim);
  await_change (rig, gs_blue, 1, 0x28, 0x50);
  gs_rig_set (rig, "s", "background-file", bright);
  await_change (rig, gs_blue, 1, 0x50, 0xe0);

  g_autoptr (GstSample) resized = gs_rig_process (
      rig, gs_sample_paint ("format=RGBA,width=32,height=32", gs_paint_flat, gs_blue));
  g_assert_cmpint (gs_sample_at (resized, 1, 5, 5), ==, 0xe0);
  gs_rig_set (rig, "s", "background-file", "");
  await_change (rig, gs_blue, 1, 0xe0, 0x28);
  remove_scratch (dim);
  remove_scratch (bright);
}

static const char *
format_of (GstSample *sample)
{
  return gst_structure_get_string (
      gst_caps_get_structure (gst_sample_get_caps (sample), 0), "format");
}

static void
test_render_changes (GsDevice *device, gconstpointer data)
{
  const char *renders[] = { "none", "mask", "blur", "none", "labels", "alpha" };
  const char *formats[] = { "RGBA", "GRAY8", "RGBA", "RGBA", "GRAY8", "RGBA" };
  g_autoptr (GsRig) rig =
      gs_rig_new (device, "gpusegment name=s model-file=\"%s\"", gs_toy ("red"));

  for (guint i = 0; i < G_N_ELEMENTS (renders); i++) {
    gs_rig_set (rig, "s", "render", renders[i]);
    g_autoptr (GstSample) output = flat (rig, gs_red);
    g_assert_cmpstr (format_of (output), ==, formats[i]);
    g_assert_cmpint (
        gs_sample_at (output, 0, 5, 5), ==, g_str_equal (renders[i], "labels") ? 1 : 255);
  }

  g_autoptr (GsRig) fixed = gs_rig_new (device,
      "gpusegment name=s model-file=\"%s\" render=replace ! video/x-raw,format=RGBA",
      gs_toy ("red"));
  g_assert_cmpint (flat_result (fixed, gs_blue, 1), ==, 255);
  gs_rig_set (fixed, "s", "render", "mask");
  g_assert_cmpint (flat_result (fixed, gs_blue, 1), ==, 255);
  gs_rig_expect_warning (fixed, "render=replace stays");
}

static void
test_mask_asks_for_colour (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_parse (device,
      "videotestsrc num-buffers=1 pattern=red ! gpusegment model-file=\"%s\" render=mask ! "
      "video/x-raw,format=GRAY8 ! appsink name=out",
      gs_toy ("red"));

  gs_rig_start (rig);
  g_autoptr (GstSample) mask = gs_rig_pull (rig, "out");
  g_assert_cmpint (gs_sample_at (mask, 0, 5, 5), ==, 255);
}

static void
test_converts (GsDevice *device, gconstpointer data)
{
  const GsScene scene = { 0, 0, 64, 64, gs_red_yuv, gs_blue_yuv, NULL };
  g_autoptr (GsRig) rig =
      gs_rig_new (device, "gpusegment model-file=\"%s\" render=alpha", gs_toy ("red"));
  g_autoptr (GstSample) output = gs_rig_process (rig, gs_scene_sample (&scene, "NV12", 128, 64));

  g_assert_cmpstr (format_of (output), ==, "RGBA");
  g_assert_cmpint (gs_sample_at (output, 0, 10, 10), >=, 253);
  g_assert_cmpint (gs_sample_at (output, 3, 10, 10), ==, 255);
  g_assert_cmpint (gs_sample_at (output, 2, 110, 10), ==, 0);
  g_assert_cmpint (gs_sample_at (output, 3, 110, 10), ==, 0);
}

static void
expect_refusal (GsDevice *device, const char *model, const char *properties, const char *text)
{
  g_autoptr (GsRig) rig = gs_rig_parse (device,
      "videotestsrc num-buffers=3 ! gpusegment name=s model-file=\"%s\" %s ! fakesink", model,
      properties);

  gs_rig_start (rig);
  gs_rig_expect_error (rig, text);
  g_assert_cmpuint (gs_rig_stat (rig, "s", "frames"), ==, 0);
}

static void
expect_file_refused (GsDevice *device, const char *data, gssize size, const char *text)
{
  g_autofree char *path = write_scratch ("model.onnx", data, size);
  expect_refusal (device, path, "", text);
  remove_scratch (path);
}

static void
test_bad_models (GsDevice *device, gconstpointer data)
{
  g_autofree char *good = NULL;
  gsize size;

  g_assert_true (g_file_get_contents (gs_toy ("red"), &good, &size, NULL));
  expect_refusal (device, gs_toy ("unknown"), "", "Frobnicate");
  expect_file_refused (device, good, size / 2, "truncated");
  expect_file_refused (
      device, "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n", -1, "LFS");
  expect_file_refused (device, "<!DOCTYPE html>\n<html><body>Sign in</body></html>\n", -1, "HTML");
  expect_refusal (device, "/nowhere/model.onnx", "", "/nowhere/model.onnx");
  expect_refusal (device, "", "", "gpuseg fetch");
  expect_refusal (device, gs_toy ("red"), "objects=7", "gives a dense mask");
  expect_refusal (device, gs_toy ("red"), "classes=dog", "no class 'dog'");
  expect_refusal (device, gs_toy ("red"), "mean=\"<1,2>\"", "mean takes 1 or 3");
  expect_refusal (
      device, gs_toy ("red"), "background-file=/nowhere.png", "background-file /nowhere.png");
}

/* Only the first element's model finds anything in a red frame. */
static void
test_two_segmenters (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_new (device,
      "gpusegment render=none model-file=\"%s\" ! gpusegment render=none model-file=\"%s\"",
      gs_toy ("red"), gs_toy ("green"));
  g_autoptr (GstSample) frame = gs_rig_process (
      rig, gs_sample_paint ("format=RGBA,width=64,height=48", gs_paint_flat, gs_red));

  for (guint i = 0; i < 2; i++) {
    GstCustomMeta *meta = gst_gpuseg_mask_meta_nth (gst_sample_get_buffer (frame), i);
    guint8 value = 128;
    gst_buffer_extract (gst_gpuseg_mask_meta_get_matte (meta), 0, &value, 1);
    g_assert_cmpint (value, ==, i ? 0 : 255);
  }
}

int
main (int argc, char **argv)
{
  /* No default model is installed here. */
  g_setenv ("XDG_DATA_HOME", "/nowhere", TRUE);
  g_setenv ("XDG_DATA_DIRS", "/nowhere", TRUE);

  gs_rig_init (&argc, &argv);
  gs_test_add_per_backend ("/segment/letterbox", test_letterbox, NULL);
  gs_test_add_per_backend ("/segment/meta-travels", test_meta_travels, NULL);
  gs_test_add_per_backend ("/segment/two-segmenters", test_two_segmenters, NULL);
  gs_test_add_per_backend ("/segment/classes", test_classes, NULL);
  gs_test_add_per_backend ("/segment/messages", test_messages, NULL);
  gs_test_add_per_backend ("/segment/slow-messages", test_slow_messages, NULL);
  gs_test_add_per_backend ("/segment/model-changes", test_model_changes, NULL);
  gs_test_add_per_backend ("/segment/background-changes", test_background_changes, NULL);
  gs_test_add_per_backend (
      "/segment/background-videos-change", test_background_videos_change, NULL);
  gs_test_add_per_backend ("/segment/render-changes", test_render_changes, NULL);
  gs_test_add_on_cpu ("/segment/mask-asks-for-colour", test_mask_asks_for_colour, NULL);
  gs_test_add_per_backend ("/segment/converts", test_converts, NULL);
  gs_test_add_per_backend ("/segment/bad-models", test_bad_models, NULL);
  return g_test_run ();
}
