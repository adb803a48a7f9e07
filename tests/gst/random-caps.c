/* Whatever the neighbours' caps, negotiation ends in a frame that they take or in an error. */
#include "gst/toys.h"

#define PICK(array) (array)[g_test_rand_int_range (0, G_N_ELEMENTS (array))]
#define N_ROUNDS (g_test_thorough () ? 1500 : 40)

static const char *const formats[] = { "NV12", "I420", "RGBA", "BGRA", "GRAY8", "GRAY16_LE", "YUY2",
  "P010_10LE", "I420_10LE", "RGB", "v210" };
static const char *const colours[] = { "bt709", "bt601", "sRGB", "bt2020", "bt2100-pq",
  "bt2100-hlg", "1:0:0:0" };

static gboolean
one_in (int count)
{
  return g_test_rand_int_range (0, count) == 0;
}

static void
add_range (GString *text)
{
  static const int steps[] = { 1, 1, 2, 2, 3, 4, 16 };
  const int step = PICK (steps), low = g_test_rand_int_range (1, 1 + 32 / step);
  const int high = one_in (2) ? 16384 / step : low + g_test_rand_int_range (1, 1 + 64 / step);

  g_string_append_printf (text, "[%d,%d,%d]", low * step, high * step, step);
}

static void
add_size (GString *text, const char *field)
{
  if (one_in (4))
    return;
  g_string_append_printf (text, ",%s=(int)", field);
  if (one_in (6))
    g_string_append_printf (text, "%d", g_test_rand_int_range (1, 65));
  else if (one_in (6))
    g_string_append_printf (text, "{%d,48,96}", g_test_rand_int_range (1, 48));
  else
    add_range (text);
}

static void
add_names (GString *text, const char *field, const char *const *names, int count)
{
  const int first = g_test_rand_int_range (0, count), length = g_test_rand_int_range (1, 5);

  g_string_append_printf (text, ",%s=(string)%s", field, length > 1 ? "{" : "");
  for (int i = 0; i < length; i++)
    g_string_append_printf (text, "%s%s", i ? "," : "", names[(first + i) % count]);
  g_string_append (text, length > 1 ? "}" : "");
}

static GstCaps *
random_caps (void)
{
  static const char *const memories[] = { "", "", "", "", "", "", "(ANY)", "(memory:CUDAMemory)",
    "(memory:GLMemory)" };
  static const char *const others[] = { "", "", "", ",pixel-aspect-ratio=1/1",
    ",pixel-aspect-ratio=[1/2,3/1]", ",pixel-aspect-ratio={4/3,1/1}", ",framerate=[1/1,60/1]",
    ",chroma-site={jpeg,mpeg2}", ",interlace-mode={progressive,mixed}" };
  g_autoptr (GString) text = g_string_new (NULL);

  for (int n = g_test_rand_int_range (1, 5); n > 0; n--) {
    g_string_append_printf (text, "video/x-raw%s%s", PICK (memories), PICK (others));
    if (!one_in (3))
      add_names (text, "format", formats, G_N_ELEMENTS (formats));
    if (one_in (4))
      add_names (text, "colorimetry", colours, G_N_ELEMENTS (colours));
    add_size (text, "width");
    add_size (text, "height");
    g_string_append_c (text, ';');
  }
  g_test_message ("%s", text->str);
  return gst_caps_from_string (text->str);
}

/* Every answer must lie within its filter. */
static void
ask (GstElement *element)
{
  for (int i = 0; i < 4; i++) {
    g_autoptr (GstPad) pad = gst_element_get_static_pad (element, i % 2 ? "src" : "sink");
    g_autoptr (GstCaps) filter = i < 2 ? NULL : random_caps ();
    g_autoptr (GstCaps) answer = gst_pad_query_caps (pad, filter);

    for (guint k = 0; filter && k < gst_caps_get_size (answer); k++) {
      g_autoptr (GstCaps) one = gst_caps_copy_nth (answer, k);
      g_assert_true (gst_caps_can_intersect (one, filter));
    }
  }
}

/* Returns NULL after an error. */
static GstSample *
pull_or_fail (GsRig *rig)
{
  GstAppSink *sink = GST_APP_SINK (gs_rig_element (rig, "out"));
  const gint64 start = g_get_monotonic_time ();
  GstSample *frame = NULL;

  while (!frame && !gs_rig_has_error (rig)) {
    g_assert_cmpint (g_get_monotonic_time () - start, <, 60 * G_TIME_SPAN_SECOND);
    frame = gst_app_sink_try_pull_sample (sink, GST_MSECOND);
  }
  return frame;
}

static void
test_random_caps (gconstpointer elements)
{
  g_autoptr (GString) description = g_string_new (elements);
  g_autofree char *segmenter = g_strdup_printf ("gpusegment model-file=\"%s\"", gs_toy ("red"));
  int n_frames = 0;

  g_string_replace (description, "gpusegment", segmenter, 0);
  for (int round = 0; round < N_ROUNDS; round++) {
    g_autoptr (GsRig) rig = gs_rig_parse (NULL,
        "videotestsrc num-buffers=1 ! capsfilter name=before ! %s name=e ! capsfilter name=after ! "
        "appsink name=out sync=false",
        description->str);
    g_autoptr (GstCaps) before = one_in (3) ? gst_caps_new_any () : random_caps ();
    g_autoptr (GstCaps) after = random_caps ();

    g_object_set (gs_rig_element (rig, "before"), "caps", before, NULL);
    g_object_set (gs_rig_element (rig, "after"), "caps", after, NULL);
    ask (gs_rig_element (rig, "e"));
    gs_rig_start (rig);
    g_autoptr (GstSample) frame = pull_or_fail (rig);
    if (frame) {
      GstVideoInfo info;
      g_assert_true (gst_caps_can_intersect (gst_sample_get_caps (frame), after));
      g_assert_true (gst_video_info_from_caps (&info, gst_sample_get_caps (frame)));
      g_assert_cmpuint (gst_buffer_get_size (gst_sample_get_buffer (frame)), ==, info.size);
      n_frames++;
    }
  }
  g_test_message ("%d frames", n_frames);
  g_assert_cmpint (n_frames, >, N_ROUNDS / 8);
}

/* What an encoder of 4:2:0 asks for. The network must still be given colour. */
static void
test_mask_into_even_sizes (void)
{
  g_autoptr (GsRig) rig = gs_rig_parse (NULL,
      "videotestsrc num-buffers=1 pattern=red ! video/x-raw,width=65,height=49 ! gpusegment "
      "model-file=\"%s\" render=mask ! gpuresize add-borders=false ! "
      "video/x-raw,format=I420,width=[2,16384,2],height=[2,16384,2] ! appsink name=out",
      gs_toy ("red"));

  gs_rig_start (rig);
  g_autoptr (GstSample) frame = gs_rig_pull (rig, "out");
  g_assert_cmpint (gs_sample_at (frame, 0, 63, 47), ==, 235);
}

static void
test_unnamed_pixels_are_square (void)
{
  g_autoptr (GsRig) rig = gs_rig_new (NULL,
      "gpusegment model-file=\"%s\" ! gpuresize ! video/x-raw,height=24,pixel-aspect-ratio=1/1",
      gs_toy ("red"));
  g_autoptr (GstSample) frame = gs_rig_process (
      rig, gs_sample_paint ("format=RGB,width=64,height=48", gs_paint_flat, gs_red));
  GstVideoInfo info;

  g_assert_true (gst_video_info_from_caps (&info, gst_sample_get_caps (frame)));
  g_assert_cmpint (info.width, ==, 32);
}

int
main (int argc, char **argv)
{
  static const char *const cases[][2] = {
    { "resize", "gpuresize" },
    { "warp", "gpuwarp rotation=10" },
    { "expanding-warp", "gpuwarp rotation=30 expand=true" },
    { "overlay", "gpusegment render=overlay" },
    { "blur", "gpusegment render=blur" },
    { "pixelate", "gpusegment render=pixelate" },
    { "replace", "gpusegment render=replace" },
    { "alpha", "gpusegment render=alpha" },
    { "mask", "gpusegment render=mask" },
    { "labels", "gpusegment render=labels" },
    { "none", "gpusegment render=none" },
    { "mask-then-resize", "gpusegment render=mask ! gpuresize" },
    { "all-three", "gpuresize ! gpuwarp rotation=90 expand=true ! gpusegment render=labels" },
  };

  g_setenv ("GPUSEG_BACKEND", "cpu", TRUE);
  gs_rig_init (&argc, &argv);
  g_test_add_func ("/caps/mask-into-even-sizes", test_mask_into_even_sizes);
  g_test_add_func ("/caps/unnamed-pixels-are-square", test_unnamed_pixels_are_square);
  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autofree char *path = g_strconcat ("/caps/random/", cases[i][0], NULL);
    g_test_add_data_func (path, cases[i][1], test_random_caps);
  }
  return g_test_run ();
}
