/* Our metas behind other parties' elements: they lie on the picture, or they are gone. */
#include "core/meta/mask-meta.h"
#include "core/meta/objects-meta.h"
#include "gst/toys.h"
#include "image/matrix.h"

#define WIDTH 200
#define HEIGHT 120

static const GsScene box = { 40, 24, 32, 16, gs_red, gs_black, NULL };

static void
add_box_as_object (GstBuffer *frame)
{
  const GsBox edges = { box.x, box.y, box.x + box.width, box.y + box.height };
  const struct {
    GsSceneTable table;
    GsObject object;
  } block = { { .n_reported = 1 }, { .box = edges, .bounds = edges } };
  g_autoptr (GstBuffer) scene = gst_buffer_new_memdup (&block, sizeof block);
  g_autoptr (GsLegend) legend = gs_legend_new ("mask", (char *[]){ "box", NULL });
  const GsResultsKey key = { .legend = legend, .frame = { WIDTH, HEIGHT }, .max_objects = 1 };
  g_autoptr (GstGpusegObjects) objects = gst_gpuseg_objects_new (&key, scene, NULL);

  gst_gpuseg_objects_meta_add (frame, objects);
}

/* Its mask's pixels are the frame's. */
static GstSample *
frame_with_meta (void)
{
  g_autoptr (GstSample) plain = gs_scene_sample (&box, "RGBA", WIDTH, HEIGHT);
  g_autoptr (GstBuffer) buffer = gst_buffer_copy (gst_sample_get_buffer (plain));
  g_autoptr (GstBuffer) mask = gst_buffer_new_allocate (NULL, 1, NULL);

  gst_gpuseg_mask_meta_add (
      buffer, "mask", mask, mask, (const char *[]){ NULL }, (double[]) GS_MATRIX_IDENTITY);
  add_box_as_object (buffer);
  return gst_sample_new (buffer, gst_sample_get_caps (plain), NULL, NULL);
}

static void
find_box (GstSample *sample, double centre[2])
{
  GstVideoFrame frame;
  double sum = 0;

  centre[0] = centre[1] = 0;
  gs_sample_map (sample, &frame);
  for (int y = 0; y < frame.info.height; y++) {
    for (int x = 0; x < frame.info.width; x++) {
      const int red = gs_frame_at (&frame, 0, x, y);
      sum += red;
      centre[0] += red * x;
      centre[1] += red * y;
    }
  }
  gst_video_frame_unmap (&frame);
  centre[0] /= sum;
  centre[1] /= sum;
}

/* The edge of the picture's box is blurred. */
static void
expect_object_on_box (GstSample *sample)
{
  GstCustomMeta *meta = gst_gpuseg_objects_meta_find (gst_sample_get_buffer (sample), NULL);
  g_autoptr (GstBuffer) mask = gst_gpuseg_objects_meta_get_mask (meta, 0);
  GstVideoFrame frame;
  GstMapInfo map;

  gs_sample_map (sample, &frame);
  g_assert_true (gst_buffer_map (mask, &map, GST_MAP_READ));
  g_assert_cmpuint (map.size, ==, (gsize) frame.info.width * frame.info.height);
  for (gsize i = 0; i < map.size; i++) {
    const int red = gs_frame_at (&frame, 0, i % frame.info.width, i / frame.info.width);
    g_assert_cmpint (ABS (red - map.data[i]), <, 230);
  }
  gst_buffer_unmap (mask, &map);
  gst_video_frame_unmap (&frame);
}

#define TO(size) " ! video/x-raw,pixel-aspect-ratio=1/1," size
#define SCALE "videoscale method=bilinear2"

static const struct {
  const char *name, *elements;
  gboolean needs_matrix; /* GStreamer 1.28's transform */
} cases[] = {
  { "convert", "videoconvert ! video/x-raw,format=BGRx", !GST_CHECK_VERSION (1, 22, 0) },
  { "scale", SCALE TO ("width=100,height=60"), FALSE },
  { "scale-pixels", SCALE " ! video/x-raw,width=100,height=120", FALSE },
  { "scale-with-borders", SCALE TO ("width=100,height=100"), TRUE },
  { "stretch", SCALE " add-borders=false" TO ("width=100,height=120"), TRUE },
  { "right", "videoflip video-direction=90r", TRUE },
  { "left", "videoflip video-direction=90l", TRUE },
  { "half-turn", "videoflip video-direction=180", TRUE },
  { "mirror", "videoflip video-direction=horiz", TRUE },
  { "upside-down", "videoflip video-direction=vert", TRUE },
  { "diagonal", "videoflip video-direction=ul-lr", TRUE },
  { "other-diagonal", "videoflip video-direction=ur-ll", TRUE },
  { "crop", "videocrop left=10 top=4 right=20", TRUE },
  { "crop-meta", "videocrop left=10 top=4 ! gpuresize" TO ("width=380,height=232"), TRUE },
  { "box", "videobox left=-10 top=4 right=20 bottom=-6", TRUE },
  { "compositor",
      "compositor background=black sink_0::xpos=30 sink_0::ypos=-6 sink_0::width=400 "
      "sink_0::height=120 ! video/x-raw,format=RGBA",
      TRUE },
  { "cut-and-pad", "videocrop left=50 ! videobox left=-50", TRUE },
  { "in-turn",
      "videoflip video-direction=90r ! gpuwarp rotation=10 ! videocrop top=8 ! " SCALE TO (
          "width=300,height=192"),
      TRUE },
};

static void
test_follows (gconstpointer data)
{
  const guint i = GPOINTER_TO_UINT (data);
  g_autofree char *first = g_strndup (cases[i].elements, strcspn (cases[i].elements, " "));
  g_autoptr (GstElementFactory) factory = gst_element_factory_find (first);
  double matrix[9], centre[2];

  if (!factory) {
    g_autofree char *reason = g_strdup_printf ("the element %s is not installed", first);
    gs_test_missing ("codecs", reason);
    return;
  }
  g_autoptr (GsRig) rig = gs_rig_new (NULL, "%s", cases[i].elements);
  gs_rig_push (rig, frame_with_meta ());
  gst_app_src_end_of_stream (GST_APP_SRC (gs_rig_element (rig, "in")));
  g_autoptr (GstSample) out = gs_rig_pull (rig, "out");
  GstCustomMeta *meta = gst_gpuseg_mask_meta_nth (gst_sample_get_buffer (out), 0);

  if (!meta && cases[i].needs_matrix && !GST_CHECK_VERSION (1, 28, 0))
    return;
  g_assert_nonnull (meta);
  g_assert_null (gst_gpuseg_mask_meta_nth (gst_sample_get_buffer (out), 1));
  expect_object_on_box (out);
  if (g_str_has_prefix (cases[i].name, "cut"))
    return;
  gst_gpuseg_mask_meta_get_matrix (meta, matrix);
  find_box (out, centre);
  g_assert_true (gs_matrix_apply (matrix, centre, centre));
  g_assert_cmpfloat_with_epsilon (centre[0], box.x + (box.width - 1) / 2.0, 0.3);
  g_assert_cmpfloat_with_epsilon (centre[1], box.y + (box.height - 1) / 2.0, 0.3);
}

/* As an element does that scales or turns frames, and copies all of their metas. */
static void
test_copy_onto_another_size (void)
{
  static const int sizes[][3] = { { WIDTH, HEIGHT, TRUE }, { WIDTH, HEIGHT - 8, TRUE },
    { HEIGHT, WIDTH, FALSE }, { WIDTH / 2, HEIGHT / 2, FALSE } };
  g_autoptr (GstSample) frame = frame_with_meta ();
  GstBuffer *from = gst_sample_get_buffer (frame);

  gst_buffer_add_video_meta (from, 0, GST_VIDEO_FORMAT_RGBA, WIDTH, HEIGHT);
  for (guint i = 0; i < G_N_ELEMENTS (sizes); i++) {
    g_autoptr (GstBuffer) to = gst_buffer_new ();
    gst_buffer_add_video_meta (to, 0, GST_VIDEO_FORMAT_RGBA, sizes[i][0], sizes[i][1]);
    gst_buffer_copy_into (to, from, GST_BUFFER_COPY_METADATA, 0, -1);
    g_assert_cmpint (gst_gpuseg_mask_meta_find (to, NULL) != NULL, ==, sizes[i][2]);
  }
}

int
main (int argc, char **argv)
{
  g_setenv ("GPUSEG_BACKEND", "cpu", TRUE);
  gs_rig_init (&argc, &argv);
  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autofree char *path = g_strconcat ("/placed-meta/", cases[i].name, NULL);
    g_test_add_data_func (path, GUINT_TO_POINTER (i), test_follows);
  }
  g_test_add_func ("/placed-meta/copy-onto-another-size", test_copy_onto_another_size);
  return g_test_run ();
}
