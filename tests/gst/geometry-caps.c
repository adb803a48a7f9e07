/* gpuwarp and gpuresize: sizes, metas, events and errors, none of which depend on the back end. */
#include <gst/controller/controller.h>

#include "core/meta/mask-meta.h"
#include "gst/harness.h"

static const int white[4] = { 235, 128, 128, 255 };

static GstSample *
blank (const char *fields)
{
  return gs_sample_paint (fields, gs_paint_flat, white);
}

static GstVideoInfo
info_of (GstSample *sample)
{
  GstVideoInfo info;

  g_assert_true (gst_video_info_from_caps (&info, gst_sample_get_caps (sample)));
  return info;
}

static char *
shape_of (GstSample *sample)
{
  GstVideoInfo info = info_of (sample);

  return g_strdup_printf ("%dx%d %d/%d", info.width, info.height, info.par_n, info.par_d);
}

static void
assert_shape (GsRig *rig, const char *fields, const char *expected)
{
  g_autoptr (GstSample) out = gs_rig_process (rig, blank (fields));
  g_autofree char *shape = shape_of (out);

  g_assert_cmpstr (shape, ==, expected);
}

/* Every mixture of fixed, bounded and free fields gives videoscale's size and borders. */
static void
test_negotiates_like_videoscale (void)
{
  static const char *const inputs[] = { "width=64,height=48,pixel-aspect-ratio=1/1",
    "width=45,height=36,pixel-aspect-ratio=16/11", "width=30,height=50" };
  static const double shapes[] = { 64 / 48., 45 / 36. * 16 / 11, 30 / 50. };
  static const char *const widths[] = { "", ",width=100", ",width=[20,40]" };
  static const char *const heights[] = { "", ",height=26", ",height=[60,70]" };
  static const char *const aspects[] = { "", ",pixel-aspect-ratio=1/1", ",pixel-aspect-ratio=3/2",
    ",pixel-aspect-ratio=[1/2,9/10]" };

  for (int i = 0; i < 3 * 3 * 3 * 4; i++) {
    g_autofree char *fields = g_strconcat ("format=I420,", inputs[i % 3], NULL);
    GstSample *out[2];
    for (int ours = 0; ours < 2; ours++) {
      g_autoptr (GsRig) rig = gs_rig_new (NULL, "%s ! capsfilter caps=\"video/x-raw%s%s%s\"",
          ours ? "gpuresize" : "videoscale", widths[i / 3 % 3], heights[i / 9 % 3],
          aspects[i / 27]);
      out[ours] = gs_rig_process (rig, blank (fields));
    }
    g_autofree char *expected = shape_of (out[0]), *shape = shape_of (out[1]);
    g_test_message ("%s to %s%s%s", fields, widths[i / 3 % 3], heights[i / 9 % 3], aspects[i / 27]);
    /* Given a height and a pixel aspect ratio, videoscale 1.28 distorts the picture. */
    if (GST_CHECK_VERSION (1, 24, 0) && i / 9 == 2 * 3 + 1 && i / 3 % 3 != 1) {
      const GstVideoInfo info = info_of (out[1]);
      const double width = 26 * shapes[i % 3] / 1.5;
      g_assert_cmpfloat_with_epsilon (info.width, i / 3 % 3 ? CLAMP (width, 20, 40) : width, 1);
    } else {
      g_assert_cmpstr (shape, ==, expected);
      g_assert_cmpint (gs_sample_difference (out[0], out[1]), <=, 1);
    }
    gst_sample_unref (out[0]);
    gst_sample_unref (out[1]);
  }
}

static void
test_sizes (void)
{
  static const char *const cases[][3] = {
    { "gpuwarp rotation=30", "format=RGB,width=101,height=51", "101x51 1/1" },
    /* 101 cos 30 + 51 sin 30 = 112.97, and 101 sin 30 + 51 cos 30 = 94.67. */
    { "gpuwarp rotation=30 expand=true", "format=RGB,width=101,height=51", "113x95 1/1" },
    { "gpuwarp rotation=30 expand=true", "format=NV12,width=101,height=51", "114x96 1/1" },
    { "gpuwarp rotation=30 expand=true", "format=YUY2,width=101,height=51", "114x95 1/1" },
    { "gpuwarp rotation=30 expand=true ! video/x-raw,format=I420", "format=RGB,width=101,height=51",
        "114x96 1/1" },
    { "gpuwarp rotation=270 expand=true", "format=NV12,width=101,height=51", "51x101 1/1" },
    { "gpuwarp rotation=90 expand=true", "format=NV12,width=40,height=30,pixel-aspect-ratio=4/3",
        "30x40 3/4" },
    /* It is shown as 80x30, so the box is 77.8 square, in pixels twice as wide as high. */
    { "gpuwarp rotation=45 expand=true", "format=RGB,width=40,height=30,pixel-aspect-ratio=2/1",
        "39x78 2/1" },
    { "gpuwarp zoom=1.1 expand=true", "format=RGB,width=100,height=50", "110x55 1/1" },
    { "gpuwarp matrix=\"<0.5,0,9,0,2,9>\" expand=true", "format=RGB,width=100,height=50",
        "200x25 1/1" },
    { "gpuwarp corners=\"<0,0,9,0,9,9,0,9>\"", "format=RGB,width=100,height=50", "100x50 1/1" },
    { "gpuresize crop=\"<1,2,30,20>\" ! video/x-raw,width=60,pixel-aspect-ratio=1/1",
        "format=RGB,width=100,height=50", "60x40 1/1" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (GsRig) rig = gs_rig_new (NULL, "%s", cases[i][0]);
    assert_shape (rig, cases[i][1], cases[i][2]);
  }
}

/* Rises by @rate a second from 0. */
static void
animate (GsRig *rig, const char *property, double rate)
{
  GstObject *element = GST_OBJECT (gs_rig_element (rig, "w"));
  g_autoptr (GstControlSource) source = gst_interpolation_control_source_new ();

  g_object_set (source, "mode", GST_INTERPOLATION_MODE_LINEAR, NULL);
  gst_timed_value_control_source_set (GST_TIMED_VALUE_CONTROL_SOURCE (source), 0, 0);
  gst_timed_value_control_source_set (GST_TIMED_VALUE_CONTROL_SOURCE (source), GST_SECOND, rate);
  gst_object_add_control_binding (
      element, gst_direct_control_binding_new_absolute (element, property, source));
}

static void
test_controlled_properties (void)
{
  g_autoptr (GsRig) turning = gs_rig_new (NULL, "gpuwarp name=w expand=true");
  g_autoptr (GsRig) sliding = gs_rig_new (NULL, "gpuwarp name=w");

  animate (turning, "rotation", 900);
  animate (sliding, "translation-x", 30);
  for (int n = 0; n < 5; n++) {
    assert_shape (turning, "format=NV12,width=40,height=30", "50x50 1/1");
    g_autoptr (GstSample) out = gs_rig_process (sliding, blank ("format=GRAY8,width=8,height=2"));
    g_assert_false (
        gst_base_transform_is_passthrough (GST_BASE_TRANSFORM (gs_rig_element (sliding, "w"))));
    for (int x = 0; x < 8; x++)
      g_assert_cmpint (gs_sample_at (out, 0, x, 0), ==, x < n ? 0 : 235);
  }
}

static void
test_passthrough (void)
{
  g_autoptr (GsRig) rig =
      gs_rig_new (NULL, "gpuwarp name=w rotation=360 ! gpuresize method=spline");
  g_autoptr (GstSample) in = blank ("format=NV12,width=64,height=48");

  for (int n = 0; n < 4; n++) {
    gs_rig_set (rig, "w", "zoom", n % 2 ? "2" : "1");
    g_autoptr (GstSample) out = gs_rig_process (rig, gst_sample_ref (in));
    g_assert_cmpint (gst_buffer_peek_memory (gst_sample_get_buffer (out), 0) ==
            gst_buffer_peek_memory (gst_sample_get_buffer (in), 0),
        ==, n % 2 == 0);
  }
}

/* Where the box 20,10 to 40,30 of a 100x50 frame goes, and the pointer at its top left corner. */
static const struct {
  const char *elements;
  int box[4];
  double corner[2];
} moves[] = {
  { "gpuresize ! video/x-raw,width=50,height=50,pixel-aspect-ratio=1/1", { 10, 17, 10, 10 },
      { 10, 17 } },
  { "gpuresize crop=\"<30,0,70,50>\"", { 0, 10, 10, 20 }, { -10, 10 } },
  { "gpuwarp rotation=90 expand=true", { 10, 60, 20, 20 }, { 10, 80 } },
  { "gpuwarp translation-x=90", { 0 }, { 110, 10 } },
};

static GstSample *
process_with_metas (GsRig *rig)
{
  static const double identity[9] = { 1, 0, 0, 0, 1, 0, 0, 0, 1 };
  GstSample *in = blank ("format=GRAY8,width=100,height=50");
  GstBuffer *buffer = gst_sample_get_buffer (in);
  g_autoptr (GstBuffer) mask = gst_buffer_new_allocate (NULL, 1, NULL);
  GstVideoRegionOfInterestMeta *region =
      gst_buffer_add_video_region_of_interest_meta (buffer, "face", 20, 10, 20, 20);

  region->id = 7;
  gst_video_region_of_interest_meta_add_param (region, gst_structure_new_empty ("detection"));
  gst_gpuseg_mask_meta_add (buffer, "mask", mask, mask, (const char *[]){ NULL }, identity);
  return gs_rig_process (rig, in);
}

static void
test_metas_move (void)
{
  for (guint i = 0; i < G_N_ELEMENTS (moves); i++) {
    g_autoptr (GsRig) rig = gs_rig_new (NULL, "%s", moves[i].elements);
    g_autoptr (GstSample) out = process_with_metas (rig);
    GstBuffer *buffer = gst_sample_get_buffer (out);
    GstVideoRegionOfInterestMeta *region =
        gst_buffer_get_video_region_of_interest_meta_id (buffer, 7);
    double m[9], x = moves[i].corner[0] - 0.5, y = moves[i].corner[1] - 0.5;

    gst_gpuseg_mask_meta_get_matrix (gst_gpuseg_mask_meta_find (buffer, NULL), m);
    g_assert_cmpfloat_with_epsilon (m[0] * x + m[1] * y + m[2], 19.5, 1e-6);
    g_assert_cmpfloat_with_epsilon (m[3] * x + m[4] * y + m[5], 9.5, 1e-6);
    g_assert_cmpuint (gst_buffer_get_n_meta (buffer, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE),
        ==, moves[i].box[2] > 0);
    if (region) {
      int box[4] = { region->x, region->y, region->w, region->h };
      g_assert_cmpmem (box, sizeof box, moves[i].box, sizeof box);
      g_assert_nonnull (gst_video_region_of_interest_meta_get_param (region, "detection"));
    }
  }
}

static GstPadProbeReturn
note_pointer (GstPad *pad, GstPadProbeInfo *info, gpointer point)
{
  GstEvent *event = gst_pad_probe_info_get_event (info);

  if (GST_EVENT_TYPE (event) == GST_EVENT_NAVIGATION)
    gst_navigation_event_parse_mouse_move_event (event, point, (double *) point + 1);
  return GST_PAD_PROBE_OK;
}

static void
send_pointer (GsRig *rig, const double at[2], double arrived[2])
{
  g_autoptr (GstPad) pad = gst_element_get_static_pad (gs_rig_element (rig, "in"), "src");
  gulong probe =
      gst_pad_add_probe (pad, GST_PAD_PROBE_TYPE_EVENT_UPSTREAM, note_pointer, arrived, NULL);

  gst_element_send_event (gs_rig_element (rig, "out"),
      gst_event_new_navigation (
          gst_structure_new ("application/x-gst-navigation", "event", G_TYPE_STRING, "mouse-move",
              "pointer_x", G_TYPE_DOUBLE, at[0], "pointer_y", G_TYPE_DOUBLE, at[1], NULL)));
  gst_pad_remove_probe (pad, probe);
}

static void
test_pointer_moves (void)
{
  for (guint i = 0; i < G_N_ELEMENTS (moves); i++) {
    g_autoptr (GsRig) rig = gs_rig_new (NULL, "%s", moves[i].elements);
    double arrived[2] = { 0 };

    gst_sample_unref (process_with_metas (rig));
    send_pointer (rig, moves[i].corner, arrived);
    g_assert_cmpfloat_with_epsilon (arrived[0], 20, 1e-6);
    g_assert_cmpfloat_with_epsilon (arrived[1], 10, 1e-6);
  }
}

/* At this size the focal length is 29 across, and a ray at distance r lands at 29 atan (r / 29). */
static void
test_metas_through_a_lens (void)
{
  g_autofree char *path = gs_test_source_path ("tests/image/data/wide-fisheye.yaml");
  g_autoptr (GsRig) rig = gs_rig_new (NULL, "gpuwarp name=w");
  double arrived[2] = { 0 };

  gs_rig_set (rig, "w", "calibration-file", path);
  g_autoptr (GstSample) out = process_with_metas (rig);
  GstBuffer *buffer = gst_sample_get_buffer (out);
  GstVideoRegionOfInterestMeta *region =
      gst_buffer_get_video_region_of_interest_meta_id (buffer, 7);
  g_assert_null (gst_gpuseg_mask_meta_find (buffer, NULL));
  g_assert_cmpuint (region->x + region->w, ==, 40); /* 50 - 29 tan (10 / 29) = 39.6 */
  g_assert_cmpuint (region->x, ==, 0);
  send_pointer (rig, (double[]){ 79, 25 }, arrived);
  g_assert_cmpfloat_with_epsilon (arrived[0], 50 + 29 * G_PI / 4, 1e-3);
  g_assert_cmpfloat_with_epsilon (arrived[1], 25, 1e-3);
}

static void
send_orientation (GsRig *rig, const char *orientation)
{
  /* appsrc would send it ahead of its caps. */
  gst_sample_unref (gs_rig_process (rig, blank ("format=GRAY8,width=8,height=8")));
  gst_element_send_event (gs_rig_element (rig, "in"),
      gst_event_new_tag (gst_tag_list_new (GST_TAG_IMAGE_ORIENTATION, orientation, NULL)));
}

static void
assert_orientation (GsRig *rig, const char *expected)
{
  g_autoptr (GstSample) out = gs_rig_process (rig, blank ("format=GRAY8,width=8,height=8"));
  g_autoptr (GstPad) pad = gst_element_get_static_pad (gs_rig_element (rig, "out"), "sink");
  g_autoptr (GstEvent) event = gst_pad_get_sticky_event (pad, GST_EVENT_TAG, 0);
  g_autofree char *orientation = NULL;
  GstTagList *tags;

  gst_event_parse_tag (event, &tags);
  gst_tag_list_get_string (tags, GST_TAG_IMAGE_ORIENTATION, &orientation);
  g_assert_cmpstr (orientation, ==, expected);
}

/* The tag's turns are clockwise, and gpuwarp's anticlockwise. */
static void
test_orientation_tag (void)
{
  static const char *const cases[][3] = {
    { "rotate-90", "gpuresize ! video/x-raw,width=20,height=4", "rotate-90" },
    { "rotate-90", "gpuwarp rotation=5 zoom=2", "rotate-90" },
    { "rotate-90", "gpuwarp rotation=90", "rotate-90" },
    { "rotate-0", "gpuwarp rotation=90", "rotate-0" },
    { "rotate-90", "gpuwarp rotation=-90 expand=true", "rotate-0" },
    { "rotate-270", "gpuwarp rotation=93", "rotate-0" },
    { "rotate-180", "gpuwarp rotation=180", "rotate-0" },
    { "flip-rotate-180", "gpuwarp matrix=\"<1,0,0,0,-1,7>\"", "rotate-0" },
    { "flip-rotate-180", "gpuwarp rotation=180", "flip-rotate-0" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (GsRig) rig = gs_rig_new (NULL, "%s", cases[i][1]);
    send_orientation (rig, cases[i][0]);
    assert_orientation (rig, cases[i][2]);
  }

  g_autoptr (GsRig) rig = gs_rig_new (NULL, "gpuwarp name=w");
  send_orientation (rig, "rotate-90");
  for (int n = 0; n < 3; n++) {
    gs_rig_set (rig, "w", "rotation", n % 2 ? "270" : "0");
    assert_orientation (rig, n % 2 ? "rotate-0" : "rotate-90");
  }
}

static void
test_errors (void)
{
  static const char *const cases[][2] = {
    { "gpuwarp matrix=\"<1,2,0,2,4,0>\"", "singular" },
    { "gpuwarp matrix=\"<0.1,0.2,0.3,0.4,0.5,0.6,0.7,0.8,0.9>\"", "singular" },
    { "gpuwarp matrix=\"<1,0,nan,0,1,0>\"", "finite" },
    { "gpuwarp matrix=\"<inf,0,0,0,1,0>\"", "finite" },
    { "gpuwarp matrix=\"<1,0,x,0,1,0>\"", "finite" },
    { "gpuwarp matrix=\"<1,0,2,5,0,1,0>\"", "not 6 or 9" },
    { "gpuwarp zoom=0", "zoom" },
    { "gpuwarp corners=\"<0,0,63,0,0,47,63,47>\"", "crossed" },
    { "gpuwarp corners=\"<0,0,10,0,20,0,0,47>\"", "convex" },
    { "gpuwarp corners=\"<0,0,63,0>\"", "8 finite numbers" },
    { "gpuwarp expand=true matrix-direction=input-to-output matrix=\"<1,0,0,0,1,0,-0.02,0,1>\"",
        "unbounded" },
    { "gpuwarp expand=true zoom=300", "over the limit" },
    { "gpuwarp calibration-file=no-such-file.yaml", "no-such-file.yaml" },
    { "gpuresize crop=\"<60,0,5,5>\"", "outside the 64x48 frame" },
    { "gpuresize crop=\"<0,0,0,5>\"", "empty" },
    { "gpuresize crop=\"<0,0,5.5,5>\"", "whole numbers" },
    { "gpuresize ! video/x-raw,width=16385,height=2", "over the limit" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_test_message ("%s", cases[i][0]);
    g_autoptr (GsRig) rig = gs_rig_new (NULL, "%s", cases[i][0]);
    gs_rig_push (rig, blank ("format=NV12,width=64,height=48"));
    gs_rig_expect_error (rig, cases[i][1]);
  }
}

static void
test_errors_while_playing (void)
{
  for (int is_short = 0; is_short < 2; is_short++) {
    g_autoptr (GsRig) rig = gs_rig_new (NULL, "gpuwarp name=w rotation=3");
    GstSample *next = blank ("format=NV12,width=64,height=48");

    assert_shape (rig, "format=NV12,width=64,height=48", "64x48 1/1");
    if (is_short)
      gst_buffer_set_size (gst_sample_get_buffer (next), 64 * 48);
    else
      gs_rig_set (rig, "w", "matrix", "<0,0,0,0,0,0>");
    gs_rig_push (rig, next);
    gs_rig_expect_error (rig, is_short ? "short" : "singular");
  }
}

static void
test_new_size_is_refused (void)
{
  g_autoptr (GsRig) rig = gs_rig_new (NULL, "gpuwarp name=w expand=true ! video/x-raw,width=64");

  assert_shape (rig, "format=NV12,width=64,height=48", "64x48 1/1");
  gs_rig_set (rig, "w", "rotation", "90");
  gs_rig_push (rig, blank ("format=NV12,width=64,height=48"));
  gs_rig_expect_error (rig, "downstream refuses");
}

/* It is appsrc's default. A critical message would fail the test. */
static void
test_segment_in_bytes (void)
{
  g_autoptr (GsRig) rig = gs_rig_parse (
      NULL, "appsrc name=in ! gpuwarp rotation=90 expand=true ! appsink name=out sync=false");

  gs_rig_start (rig);
  assert_shape (rig, "format=NV12,width=64,height=48", "48x64 1/1");
}

static GstSample *
frame_of_width (int width)
{
  g_autofree char *fields = g_strdup_printf ("format=RGBA,width=%d,height=8", width);
  return blank (fields);
}

static gboolean
send_caps (GstPad *pad, GstSample *frame)
{
  return gst_pad_send_event (pad, gst_event_new_caps (gst_sample_get_caps (frame)));
}

static GstPadActivateModeFunction activate_source;

/* A stop has shut the source pad and not yet cleared its caps, while upstream still runs. */
static gboolean
change_caps_while_stopping (GstPad *pad, GstObject *element, GstPadMode mode, gboolean active)
{
  GstPad *sink = GST_BASE_TRANSFORM_SINK_PAD (element);
  g_autoptr (GstSample) old = frame_of_width (8), new = frame_of_width (9);

  if (!active) {
    g_assert_false (send_caps (sink, new));
    g_assert_true (send_caps (sink, old));
    g_assert_cmpint (
        gst_pad_chain (sink, gst_buffer_ref (gst_sample_get_buffer (old))), ==, GST_FLOW_FLUSHING);
  }
  return activate_source (pad, element, mode, active);
}

/* Only the element has taken the new caps, so GstBaseTransform sees no change when the old return.
 */
static void
test_caps_return_during_a_stop (void)
{
  g_autoptr (GsRig) rig = gs_rig_new (NULL, "gpuwarp name=w rotation=5");
  GstPad *source = GST_BASE_TRANSFORM_SRC_PAD (gs_rig_element (rig, "w"));

  gst_sample_unref (gs_rig_process (rig, frame_of_width (8)));
  activate_source = GST_PAD_ACTIVATEMODEFUNC (source);
  gst_pad_set_activatemode_function (source, change_caps_while_stopping);
  gst_pad_set_active (source, FALSE);
  g_assert_false (gs_rig_has_error (rig));
}

static void
test_interlaced_is_refused (void)
{
  g_autoptr (GstCaps) caps = gst_caps_from_string (
      "video/x-raw,format=NV12,width=64,height=48,framerate=30/1,interlace-mode=interleaved");

  for (int i = 0; i < 2; i++) {
    g_autoptr (GstElement) element = gst_element_factory_make (i ? "gpuwarp" : "gpuresize", NULL);
    g_autoptr (GstPad) pad = gst_element_get_static_pad (element, "sink");
    g_assert_false (gst_pad_query_accept_caps (pad, caps));
  }
}

int
main (int argc, char **argv)
{
  g_setenv ("GPUSEG_BACKEND", "cpu", TRUE);
  gs_rig_init (&argc, &argv);
  g_test_add_func ("/geometry/negotiates-like-videoscale", test_negotiates_like_videoscale);
  g_test_add_func ("/geometry/sizes", test_sizes);
  g_test_add_func ("/geometry/controlled-properties", test_controlled_properties);
  g_test_add_func ("/geometry/passthrough", test_passthrough);
  g_test_add_func ("/geometry/metas-move", test_metas_move);
  g_test_add_func ("/geometry/pointer-moves", test_pointer_moves);
  g_test_add_func ("/geometry/metas-through-a-lens", test_metas_through_a_lens);
  g_test_add_func ("/geometry/orientation-tag", test_orientation_tag);
  g_test_add_func ("/geometry/errors", test_errors);
  g_test_add_func ("/geometry/errors-while-playing", test_errors_while_playing);
  g_test_add_func ("/geometry/new-size-is-refused", test_new_size_is_refused);
  g_test_add_func ("/geometry/segment-in-bytes", test_segment_in_bytes);
  g_test_add_func ("/geometry/caps-return-during-a-stop", test_caps_return_during_a_stop);
  g_test_add_func ("/geometry/interlaced-is-refused", test_interlaced_is_refused);
  return g_test_run ();
}
