/* GStreamer's standard segmentation meta, read back through GStreamer's own API. */
#include "gst/toys.h"

static GstSample *
segment_box (GsRig *rig)
{
  const GsScene box = { 960, 0, 960, 540, gs_red, gs_blue, NULL };
  return gs_rig_process (rig, gs_scene_sample (&box, "RGBA", 1920, 1080));
}

static GsRig *
new_rig (GsDevice *device)
{
  return gs_rig_new (device,
      "gpusegment model-file=\"%s\" fit=letterbox render=none analytics-meta=true",
      gs_toy ("colours"));
}

#ifdef GS_HAVE_ANALYTICS
#include <gst/analytics/analytics.h>

static void
test_meta (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = new_rig (device);
  g_autoptr (GstSample) output = segment_box (rig);
  GstAnalyticsRelationMeta *meta =
      gst_buffer_get_analytics_relation_meta (gst_sample_get_buffer (output));
  GstAnalyticsMtd regions, classes;
  gpointer state = NULL;
  int x, y;
  guint width, height;
  guint8 labels[36][64];

  g_assert_true (gst_analytics_relation_meta_iterate (
      meta, &state, gst_analytics_segmentation_mtd_get_mtd_type (), &regions));
  g_autoptr (GstBuffer) mask =
      gst_analytics_segmentation_mtd_get_mask (&regions, &x, &y, &width, &height);
  g_assert_true (x == 0 && y == 0 && width == 1920 && height == 1080);

  /* The letterbox's bars are cut off the model's 64 by 64. */
  const GstVideoMeta *layout = gst_buffer_get_video_meta (mask);
  g_assert_true (layout->width == 64 && layout->height == 36 && layout->stride[0] == 64);
  gst_buffer_extract (mask, 0, labels, sizeof labels);
  for (int i = 0; i < 36 * 64; i++)
    g_assert_cmpint (labels[i / 64][i % 64], ==, i / 64 < 18 && i % 64 >= 32 ? 1 : 3);

  g_assert_true (gst_analytics_relation_meta_get_direct_related (meta, regions.id,
      GST_ANALYTICS_REL_TYPE_N_TO_N, gst_analytics_cls_mtd_get_mtd_type (), NULL, &classes));
  g_assert_cmpuint (gst_analytics_cls_mtd_get_length (&classes), ==, 4);
  for (gsize i = 0; i < 4; i++)
    g_assert_cmpfloat (gst_analytics_cls_mtd_get_level (&classes, i), ==, -1);
}

/* It lies on the picture, or it is gone. */
static void
test_meta_moves (GsDevice *device, gconstpointer data)
{
  static const struct {
    const char *elements;
    int place[4];
  } cases[] = {
    { "gpuresize ! video/x-raw,width=320,height=180", { 0, 0, 320, 180 } },
    { "gpuresize ! video/x-raw,width=320,height=320,pixel-aspect-ratio=1/1",
        { 0, 70, GST_CHECK_VERSION (1, 28, 0) ? 320 : 0, 180 } },
    { "gpuwarp rotation=180", { 0 } },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (GsRig) rig =
        gs_rig_new (device, "gpusegment model-file=\"%s\" render=none analytics-meta=true ! %s",
            gs_toy ("colours"), cases[i].elements);
    g_test_message ("%s", cases[i].elements);
    g_autoptr (GstSample) output = segment_box (rig);
    GstAnalyticsRelationMeta *meta =
        gst_buffer_get_analytics_relation_meta (gst_sample_get_buffer (output));
    GstAnalyticsMtd regions;
    gpointer state = NULL;
    int place[4];

    g_assert_cmpint (meta != NULL, ==, cases[i].place[2] > 0);
    if (!meta)
      continue;
    g_assert_true (gst_analytics_relation_meta_iterate (
        meta, &state, gst_analytics_segmentation_mtd_get_mtd_type (), &regions));
    gst_buffer_unref (gst_analytics_segmentation_mtd_get_mask (
        &regions, &place[0], &place[1], (guint *) &place[2], (guint *) &place[3]));
    for (int k = 0; k < 4; k++)
      g_assert_cmpint (place[k], ==, cases[i].place[k]);
  }
}

#else

static void
test_meta (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = new_rig (device);

  gst_sample_unref (segment_box (rig));
  gs_rig_expect_warning (rig, "GStreamer 1.26");
  g_test_skip ("the segmentation meta needs GStreamer 1.26");
}

#endif

int
main (int argc, char **argv)
{
  gs_rig_init (&argc, &argv);
  gs_test_add_per_backend ("/analytics/meta", test_meta, NULL);
#ifdef GS_HAVE_ANALYTICS
  gs_test_add_on_cpu ("/analytics/meta-moves", test_meta_moves, NULL);
#endif
  return g_test_run ();
}
