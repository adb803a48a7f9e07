/* What gpusegment draws, and how steady it is. */
#include "base/isa.h"
#include "core/gpuseg.h"
#include "gst/toys.h"
#include "mask/stages.h"

#include <math.h>

#define FOR_EACH_PIXEL(frame, x, y) \
  for (int (y) = 0; (y) < (frame).info.height; (y)++) \
    for (int (x) = 0; (x) < (frame).info.width; (x)++)

/* Kernels compile slowly on PoCL. These cover planar, semi-planar, packed and deep layouts. */
static gboolean
is_typical (const char *format)
{
  const char *typical[] = { "I420", "YUY2", "P010_10LE", "RGBA", NULL };
  return g_strv_contains (typical, format);
}

/* Smooth blobs with fine texture on top, over each component's range. */
static int
paint_blobs (int c, int x, int y, gconstpointer data)
{
  const GstVideoFormatInfo *format = data;
  double level = 0.5 + 0.4 * sin (x / (23.0 + 5 * c) + c) * cos (y / (17.0 - 3 * c)) +
      (x * 7 + y * 13) % 9 / 90.0;
  return level * ((1 << format->depth[c]) - 1);
}

/* Back ends round translucent YUV two levels apart for the network, which refining magnifies. */
static int
paint_cut_blobs (int c, int x, int y, gconstpointer format)
{
  const int level = paint_blobs (c, x, y, format);
  return c == 3 && GST_VIDEO_FORMAT_INFO_IS_YUV ((const GstVideoFormatInfo *) format)
      ? 255 * (level > 80)
      : level;
}

static GstSample *
painted (GsPaintFunc paint, const char *format, int width, int height)
{
  g_autofree char *fields = g_strdup_printf ("format=%s,width=%d,height=%d", format, width, height);
  return gs_sample_paint (
      fields, paint, gst_video_format_get_info (gst_video_format_from_string (format)));
}

static GstSample *
blobs (const char *format, int width, int height)
{
  return painted (paint_blobs, format, width, height);
}

static double
bilinear (const GstVideoFrame *mask, double x, double y)
{
  x = CLAMP (x, 0, mask->info.width - 1);
  y = CLAMP (y, 0, mask->info.height - 1);
  int x0 = x, y0 = y, x1 = ceil (x), y1 = ceil (y);
  double top =
      gs_frame_at (mask, 0, x0, y0) * (1 - (x - x0)) + gs_frame_at (mask, 0, x1, y0) * (x - x0);
  double bottom =
      gs_frame_at (mask, 0, x0, y1) * (1 - (x - x0)) + gs_frame_at (mask, 0, x1, y1) * (x - x0);
  return (top * (1 - (y - y0)) + bottom * (y - y0)) / 255;
}

/* The mean of the stretched mask times alpha, over the pixels that a sample covers. */
static double
cover_of (const GstVideoFrame *mask, const GstVideoFrame *frame, int c, int x, int y)
{
  const GstVideoInfo *info = &frame->info;
  const int across = 1 << info->finfo->w_sub[c], down = 1 << info->finfo->h_sub[c];
  double sum = 0;

  for (int i = 0; i < across * down; i++) {
    int px = MIN (x / across * across + i % across, info->width - 1);
    int py = MIN (y / down * down + i / across, info->height - 1);
    double alpha = GST_VIDEO_INFO_HAS_ALPHA (info) ? gs_frame_at (frame, 3, px, py) / 255.0 : 1;
    sum += alpha *
        bilinear (mask, (px + 0.5) * mask->info.width / info->width - 0.5,
            (py + 0.5) * mask->info.height / info->height - 0.5);
  }
  return sum / (across * down);
}

/* Replacing by black must give in * cover + black * (1 - cover), where the cover is the meta's
 * matte times the input's alpha. */
static void
check_replacement (GstSample *input, GstSample *output)
{
  g_autoptr (GstSample) matte = gs_sample_mask (output, "matte");
  GstVideoFrame in, out, mask;

  gs_sample_map (input, &in);
  gs_sample_map (output, &out);
  gs_sample_map (matte, &mask);
  for (guint c = 0; c < in.info.finfo->n_components; c++) {
    const int scale = 1 << (in.info.finfo->depth[c] - 8);
    const int black = c == 3 ? 255 : GST_VIDEO_INFO_IS_YUV (&in.info) ? (c ? 128 : 16) * scale : 0;
    FOR_EACH_PIXEL (in, x, y) {
      double expected =
          black + (c < 3) * (gs_frame_at (&in, c, x, y) - black) * cover_of (&mask, &in, c, x, y);
      g_assert_cmpfloat_with_epsilon (gs_frame_at (&out, c, x, y), expected, 1.1 * scale);
    }
  }
  gst_video_frame_unmap (&mask);
  gst_video_frame_unmap (&out);
  gst_video_frame_unmap (&in);
}

static GsRig *
level_rig (GsDevice *device, const char *properties)
{
  return gs_rig_new (device,
      "gpusegment name=s model-file=\"%s\" activation=none precision=fp32 "
      "input-method=nearest-neighbour %s",
      gs_toy ("level"), properties);
}

static void
test_format (GsDevice *device, gconstpointer format)
{
  const int sizes[][2] = { { 203, 117 }, { 1, 1 }, { 6, 3 } };
  const char *renders[] = { "blur", "pixelate", "overlay", "mask" };
  const int scale = 1 << (gs_format_find (format)->components[0].depth - 8);
  g_autoptr (GsRig) rig =
      level_rig (device, "render=replace background-color=0xff000000 refine=false smoothing=0");

  for (guint i = 0; i < G_N_ELEMENTS (sizes); i++) {
    g_autoptr (GstSample) input = blobs (format, sizes[i][0], sizes[i][1]);
    g_autoptr (GstSample) output = gs_rig_process (rig, gst_sample_ref (input));
    check_replacement (input, output);
  }

  /* The kernels and each build of the SIMD form must draw the same. */
  g_setenv ("GPUSEG_ISA", "baseline", TRUE);
  g_autoptr (GsRig) plain = level_rig (NULL, "backend=cpu smoothing=0 blur-radius=9");
  gs_rig_set (rig, "s", "refine", "true");
  gs_rig_set (rig, "s", "blur-radius", "9");
  for (guint i = 0; i < G_N_ELEMENTS (renders); i++) {
    gs_rig_set (rig, "s", "render", renders[i]);
    gs_rig_set (plain, "s", "render", renders[i]);
    g_setenv ("GPUSEG_ISA", "baseline", TRUE);
    g_autoptr (GstSample) expected =
        gs_rig_process (plain, painted (paint_cut_blobs, format, 203, 117));
    g_setenv ("GPUSEG_ISA", gs_isa_name (i % 2 ? GS_ISA_AVX2 : GS_ISA_AVX512), TRUE);
    g_autoptr (GstSample) actual =
        gs_rig_process (rig, painted (paint_cut_blobs, format, 203, 117));
    /* One level's difference in the network's input grows along the contrast curve. */
    g_assert_cmpint (gs_sample_difference (actual, expected), <=, 4 * (i == 3 ? 1 : scale));
  }
  g_unsetenv ("GPUSEG_ISA");
}

static void
assert_colour (const GstVideoFrame *frame, int x, int y, const int *colour, int tolerance)
{
  for (int c = 0; c < 3; c++) {
    if (ABS (gs_frame_at (frame, c, x, y) - colour[c]) > tolerance)
      g_error ("component %d at (%d, %d) is %d, not %d", c, x, y, gs_frame_at (frame, c, x, y),
          colour[c]);
  }
}

/* The background stays blue right up to the square, and the square keeps its exact bytes. */
static void
check_no_halo (GsRig *rig, const char *format, int width, int height, int margin)
{
  const gboolean yuv = !g_str_equal (format, "RGBA");
  const int side = MIN (width, height) / 4 * 2;
  const GsScene scene = { (width - side) / 4 * 2, (height - side) / 4 * 2, side, side,
    yuv ? gs_red_yuv : gs_red, yuv ? gs_blue_yuv : gs_blue, NULL };
  g_autoptr (GstSample) output =
      gs_rig_process (rig, gs_scene_sample (&scene, format, width, height));
  GstVideoFrame frame;

  gs_sample_map (output, &frame);
  FOR_EACH_PIXEL (frame, x, y) {
    int distance = gs_scene_distance (&scene, x, y);
    if (distance >= MIN (margin, 4))
      assert_colour (&frame, x, y, scene.outside, yuv ? 4 : 8);
    else if (distance <= -margin)
      assert_colour (&frame, x, y, scene.inside, 0);
  }
  gst_video_frame_unmap (&frame);
}

static void
test_no_halo (GsDevice *device, gconstpointer format)
{
  const char *radii[] = { "1", "4", "300" };
  const gboolean yuv = !g_str_equal (format, "RGBA");
  g_autoptr (GsRig) rig = gs_rig_new (
      device, "gpusegment name=s model-file=\"%s\" render=blur smoothing=0", gs_toy ("red"));

  check_no_halo (rig, format, 1920, 1080, 16);

  const GsScene checkered = { 700, 300, 500, 500, yuv ? gs_red_yuv : gs_red,
    yuv ? gs_blue_yuv : gs_blue, yuv ? gs_green_yuv : gs_green };
  const int c = yuv ? 0 : 1, contrast = checkered.other[c] - checkered.outside[c];
  g_autoptr (GstSample) output =
      gs_rig_process (rig, gs_scene_sample (&checkered, format, 1920, 1080));
  GstVideoFrame frame;
  gs_sample_map (output, &frame);
  FOR_EACH_PIXEL (frame, x, y) {
    if (x >= 2 && gs_scene_distance (&checkered, x, y) >= 6)
      g_assert_cmpint (ABS (gs_frame_at (&frame, c, x, y) - gs_frame_at (&frame, c, x - 2, y)), <=,
          contrast / 10);
  }
  gst_video_frame_unmap (&frame);

  for (guint i = 0; i < G_N_ELEMENTS (radii); i++) {
    gs_rig_set (rig, "s", "blur-radius", radii[i]);
    check_no_halo (rig, format, 90, 160, 2);
    check_no_halo (rig, format, 16, 256, 2);
  }
}

static int
paint_noise (int c, int x, int y, gconstpointer data)
{
  GRand *random = (GRand *) data;
  if (c != 0)
    return c == 3 ? 255 : 0;
  double normal =
      sqrt (-2 * log (1 - g_rand_double (random))) * cos (2 * G_PI * g_rand_double (random));
  return lround (132 + 4 * normal);
}

/* Adds how many labels flip, and how far the matte moves, over a noisy still. */
static void
measure_flicker (GsDevice *device, const char *properties, guint64 *flips, guint64 *change)
{
  g_autoptr (GsRig) rig = gs_rig_new (
      device, "gpusegment model-file=\"%s\" render=mask %s", gs_toy ("red"), properties);
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  g_autoptr (GstSample) last = NULL;

  for (int i = 0; i < 100; i++) {
    GstSample *now = gs_rig_process (
        rig, gs_sample_paint ("format=RGBA,width=256,height=256", paint_noise, random));
    g_autoptr (GstSample) before = g_steal_pointer (&last);
    last = now;
    if (!before)
      continue;

    g_autoptr (GstSample) labels_now = gs_sample_mask (now, "labels");
    g_autoptr (GstSample) labels_before = gs_sample_mask (before, "labels");
    GstSample *samples[] = { now, before, labels_now, labels_before };
    GstVideoFrame f[4];
    for (int k = 0; k < 4; k++)
      gs_sample_map (samples[k], &f[k]);
    FOR_EACH_PIXEL (f[0], x, y) {
      *change += abs (gs_frame_at (&f[0], 0, x, y) - gs_frame_at (&f[1], 0, x, y));
      *flips += gs_frame_at (&f[2], 0, x, y) != gs_frame_at (&f[3], 0, x, y);
    }
    for (int k = 0; k < 4; k++)
      gst_video_frame_unmap (&f[k]);
  }
}

static void
test_still_person_is_steady (GsDevice *device, gconstpointer data)
{
  guint64 raw_flips = 0, raw_change = 0, flips = 0, change = 0;

  measure_flicker (device, "smoothing=0", &raw_flips, &raw_change);
  measure_flicker (device, "", &flips, &change);
  g_assert_cmpuint (raw_flips, >, 100000);
  g_assert_cmpuint (flips * 5, <=, raw_flips);
  g_assert_cmpuint (change * 3, <=, raw_change);
}

static void
assert_run (GstSample *mask, int y, int first, int length, int tolerance)
{
  GstVideoFrame frame;
  int left = -1, right = -1;

  gs_sample_map (mask, &frame);
  for (int x = 0; x < frame.info.width; x++) {
    if (gs_frame_at (&frame, 0, x, y) > 127) {
      left = left < 0 ? x : left;
      right = x;
    }
  }
  gst_video_frame_unmap (&frame);
  g_assert_cmpint (abs (left - first), <=, tolerance);
  g_assert_cmpint (abs (right - (first + length - 1)), <=, tolerance);
}

/* Grey 76 is as bright as red, so only colour shows the motion. */
static void
test_mask_follows_motion (GsDevice *device, gconstpointer data)
{
  const int grey[4] = { 76, 76, 76, 255 }, dull[4] = { 120, 0, 0, 255 },
            duller[4] = { 125, 0, 0, 255 };
  g_autoptr (GsRig) rig =
      gs_rig_new (device, "gpusegment name=s model-file=\"%s\" render=mask", gs_toy ("red"));

  for (int i = 0; i < 28; i++) {
    GsScene scene = { 10 + 20 * MAX (i % 14 - 5, 0), 100, 48, 48, gs_red, i < 14 ? gs_blue : grey,
      NULL };
    g_autoptr (GstSample) mask = gs_rig_process (rig, gs_scene_sample (&scene, "RGBA", 256, 256));
    assert_run (mask, 120, scene.x, 48, 2);
  }

  /* Too small a change to count as motion: only a flush makes the element forget the first. */
  const char *fields = "format=RGBA,width=256,height=256";
  gst_sample_unref (gs_rig_process (rig, gs_sample_paint (fields, gs_paint_flat, dull)));
  g_autoptr (GstSample) smoothed =
      gs_rig_process (rig, gs_sample_paint (fields, gs_paint_flat, duller));
  const int lagging = gs_sample_at (smoothed, 0, 9, 9);
  g_clear_pointer (&smoothed, gst_sample_unref);
  gst_element_send_event (gs_rig_element (rig, "in"), gst_event_new_flush_start ());
  gst_element_send_event (gs_rig_element (rig, "in"), gst_event_new_flush_stop (TRUE));
  g_autoptr (GstSample) flushed =
      gs_rig_process (rig, gs_sample_paint (fields, gs_paint_flat, duller));
  const int fresh = lround (255 / (1 + exp (-20 * (125 / 255.0 - 0.5))));
  g_assert_cmpint (lagging, <, fresh - 10);
  g_assert_cmpint (abs (gs_sample_at (flushed, 0, 9, 9) - fresh), <=, 1);
}

static GstSample *
draw_square (GsRig *rig, int x)
{
  const GsScene scene = { x, 160, 160, 160, gs_red, gs_blue, NULL };
  return gs_rig_process (rig, gs_scene_sample (&scene, "RGBA", 512, 512));
}

static void
test_grow_and_invert (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_new (
      device, "gpusegment name=s model-file=\"%s\" render=mask mask-grow=20", gs_toy ("red"));
  g_autoptr (GstSample) grown = draw_square (rig, 160);
  assert_run (grown, 240, 140, 200, 1);
  /* The corners are round: (143, 143) is 24 pixels from the square, and (148, 148) 17. */
  g_assert_cmpint (gs_sample_at (grown, 0, 143, 143), ==, 0);
  g_assert_cmpint (gs_sample_at (grown, 0, 148, 148), ==, 255);

  gs_rig_set (rig, "s", "mask-grow", "-20");
  g_autoptr (GstSample) shrunk = draw_square (rig, 160);
  assert_run (shrunk, 240, 180, 120, 1);

  gs_rig_set (rig, "s", "mask-grow", "20");
  gs_rig_set (rig, "s", "invert", "true");
  g_autoptr (GstSample) hidden = draw_square (rig, 160);
  g_assert_cmpint (gs_sample_at (hidden, 0, 145, 240), ==, 0);
  g_assert_cmpint (gs_sample_at (hidden, 0, 135, 240), ==, 255);
}

static void
test_threshold (GsDevice *device, gconstpointer data)
{
  const int levels[] = { 0, 51, 153, 255 }, expected[] = { 0, 128, 191, 255 };
  g_autoptr (GsRig) rig = level_rig (device, "render=mask threshold=0.2 smoothing=0");

  for (guint i = 0; i < G_N_ELEMENTS (levels); i++) {
    g_autoptr (GstSample) mask = gs_rig_process (rig,
        gs_sample_paint (
            "format=RGBA,width=64,height=64", gs_paint_flat, (int[]){ levels[i], 0, 0, 255 }));
    g_assert_cmpint (abs (gs_sample_at (mask, 0, 5, 5) - expected[i]), <=, 1);
  }
}

static void
test_interval (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_new (device,
      "gpusegment name=s model-file=\"%s\" render=mask refine=false interval=3", gs_toy ("red"));

  for (int i = 0; i < 7; i++) {
    g_autoptr (GstSample) mask = draw_square (rig, 20 + 2 * i);
    assert_run (mask, 240, 20 + 2 * (i / 3 * 3), 160, 0);
  }
  gs_rig_set (rig, "s", "invert", "true");
  g_autoptr (GstSample) inverted = draw_square (rig, 32);
  g_assert_cmpint (gs_sample_at (inverted, 0, 5, 5), ==, 255);
}

/* With neither smoothing nor refine, nothing watches for motion. The square goes back to where it
 * was last watched, which must not be taken for standing still. */
static void
test_smoothing_resumes (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_new (
      device, "gpusegment name=s model-file=\"%s\" render=mask refine=false", gs_toy ("red"));
  g_autoptr (GstSample) first = draw_square (rig, 20);

  gs_rig_set (rig, "s", "smoothing", "0");
  gst_sample_unref (draw_square (rig, 300));
  gs_rig_set (rig, "s", "smoothing", "0.5");
  g_autoptr (GstSample) again = draw_square (rig, 20);
  g_assert_cmpint (gs_sample_difference (again, first), ==, 0);
}

/* The compositor, which knows nothing of us, must blend it as the matte says. */
static void
test_alpha_is_straight (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_new (device,
      "gpusegment model-file=\"%s\" activation=none render=alpha ! video/x-raw,format=RGBA ! "
      "compositor background=white ! video/x-raw,format=RGBA",
      gs_toy ("level"));

  gs_rig_push (rig,
      gs_sample_paint (
          "format=RGBA,width=64,height=64", gs_paint_flat, (int[4]){ 102, 0, 200, 255 }));
  gs_rig_finish (rig);
  g_autoptr (GstSample) output = gs_rig_pull (rig, "out");
  const int expected[] = { 194, 153, 233 }; /* 0.4 of the colour and 0.6 of white */
  for (int c = 0; c < 3; c++)
    g_assert_cmpint (abs (gs_sample_at (output, c, 9, 9) - expected[c]), <=, 2);
}

/* Where the network gives no number, the picture is hidden, inverted or not; and it recovers. */
static void
test_fails_closed (GsDevice *device, gconstpointer data)
{
  const GsScene scene = { 0, 0, 64, 128, gs_red, gs_green, NULL };
  g_autoptr (GsRig) rig = gs_rig_new (device,
      "gpusegment name=s model-file=\"%s\" render=replace background-color=0xff0000ff",
      gs_toy ("nan"));

  for (int invert = 0; invert < 2; invert++) {
    gs_rig_set (rig, "s", "invert", invert ? "true" : "false");
    g_autoptr (GstSample) output = gs_rig_process (rig, gs_scene_sample (&scene, "RGBA", 128, 128));
    g_assert_cmpint (gs_sample_at (output, 0, 10, 10), ==, invert ? 0 : 255);
    g_assert_cmpint (gs_sample_at (output, 1, 100, 10), ==, 0);
    g_assert_cmpint (gs_sample_at (output, 2, 100, 10), ==, 255);
  }
  gs_rig_set (rig, "s", "invert", "false");
  g_autoptr (GstSample) output = gs_rig_process (
      rig, gs_sample_paint ("format=RGBA,width=128,height=128", gs_paint_flat, gs_red));
  g_assert_cmpint (gs_sample_at (output, 0, 100, 10), ==, 255);
}

/* Flat frames reach the network in the colours that their range and matrix say. */
static void
test_input_colour (GsDevice *device, gconstpointer data)
{
  const struct {
    const char *colorimetry;
    int yuv[4], red;
  } cases[] = {
    { "bt601", { 16, 128, 128 }, 0 },
    { "1:4:0:0", { 16, 128, 128 }, 16 },
    { "bt709", { 51, 109, 212 }, 191 },
    { "bt601", { 65, 100, 212 }, 191 },
    { "1:0:0:0", { 16, 128, 128 }, 16 },
  };
  g_autoptr (GsRig) rig = level_rig (device, "render=mask smoothing=0 refine=false");

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autofree char *fields = g_strconcat (
        "format=NV12,width=128,height=720,colorimetry=(string)", cases[i].colorimetry, NULL);
    g_autoptr (GstSample) mask =
        gs_rig_process (rig, gs_sample_paint (fields, gs_paint_flat, cases[i].yuv));
    g_assert_cmpint (abs (gs_sample_at (mask, 0, 60, 300) - cases[i].red), <=, 2);
  }
}

static void
test_stages_build (GsDevice *device, gconstpointer data)
{
  const GsFormat *format;

  for (guint i = 0; (format = gs_format_nth (i)); i++) {
    g_autoptr (GError) error = NULL;
    g_autoptr (GsStages) stages = gs_stages_new (device, &(GsFrameDesc){ format, 64, 64, { 0 } },
        GS_STAGES_REPLACE | (i ? 0 : GS_STAGES_MOSAIC | GS_STAGES_OBJECTS), &error);
    g_assert_no_error (error);
  }
}

static void
test_rare_format (GsDevice *device, gconstpointer name)
{
  if (gs_test_compiles_slowly (device))
    g_test_skip ("PoCL is slow to compile it; set GPUSEG_TEST_THOROUGH=1");
  else
    test_format (device, name);
}

int
main (int argc, char **argv)
{
  const GsFormat *format;

  gs_rig_init (&argc, &argv);
  for (guint i = 0; (format = gs_format_nth (i)); i++) {
    g_autofree char *path = g_strconcat ("/segment/format/", format->name, NULL);
    gs_test_add_per_backend (
        path, is_typical (format->name) ? test_format : test_rare_format, format->name);
  }
  gs_test_add_per_backend ("/segment/no-halo/RGBA", test_no_halo, "RGBA");
  gs_test_add_per_backend ("/segment/no-halo/NV12", test_no_halo, "NV12");
  gs_test_add_per_backend ("/segment/still-person-is-steady", test_still_person_is_steady, NULL);
  gs_test_add_per_backend ("/segment/mask-follows-motion", test_mask_follows_motion, NULL);
  gs_test_add_per_backend ("/segment/grow-and-invert", test_grow_and_invert, NULL);
  gs_test_add_per_backend ("/segment/threshold", test_threshold, NULL);
  gs_test_add_per_backend ("/segment/smoothing-resumes", test_smoothing_resumes, NULL);
  gs_test_add_per_backend ("/segment/interval", test_interval, NULL);
  gs_test_add_per_backend ("/segment/alpha-is-straight", test_alpha_is_straight, NULL);
  gs_test_add_per_backend ("/segment/fails-closed", test_fails_closed, NULL);
  gs_test_add_per_backend ("/segment/input-colour", test_input_colour, NULL);
  gs_test_add_cuda_build ("/segment/stages-build", test_stages_build, NULL);
  return g_test_run ();
}
