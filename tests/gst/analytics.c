/* GStreamer's standard analytics metas, read back through GStreamer's own API. */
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
#define HAVE_MASKS GST_CHECK_VERSION (1, 26, 0)
#else
#define HAVE_MASKS 0
#endif

#if HAVE_MASKS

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

/* ---- Objects, from the toy "quadrants" ---- */

#ifdef GS_HAVE_ANALYTICS
static const GsScene red = { 32, 16, 64, 80, gs_red, gs_black, NULL };
static const GsScene blue = { 160, 176, 48, 64, gs_blue, gs_black, NULL };

static GstAnalyticsMtd
related (const GstAnalyticsMtd *from, GstAnalyticsRelTypes relation, GstAnalyticsMtdType type)
{
  GstAnalyticsMtd to;

  g_assert_true (gst_analytics_relation_meta_get_direct_related (
      from->meta, from->id, relation, type, NULL, &to));
  return to;
}

#if HAVE_MASKS
/* As segmentationoverlay reads it. Returns the number of its classes. */
static gsize
expect_instance (const GstAnalyticsMtd *box, const GsScene *scene, const char *name)
{
  GstAnalyticsMtd regions = related (
      box, GST_ANALYTICS_REL_TYPE_RELATE_TO, gst_analytics_segmentation_mtd_get_mtd_type ());
  GstAnalyticsMtd classes =
      related (&regions, GST_ANALYTICS_REL_TYPE_N_TO_N, gst_analytics_cls_mtd_get_mtd_type ());
  int x, y;
  guint width, height;
  g_autoptr (GstBuffer) mask =
      gst_analytics_segmentation_mtd_get_mask (&regions, &x, &y, &width, &height);
  const GstVideoMeta *layout = gst_buffer_get_video_meta (mask);
  guint8 corner, middle;
  gsize index;

  g_assert_cmpuint (
      related (&regions, GST_ANALYTICS_REL_TYPE_RELATE_TO, gst_analytics_od_mtd_get_mtd_type ()).id,
      ==, box->id);
  g_assert_true (x == scene->x && y == scene->y);
  g_assert_true ((int) width == scene->width && (int) height == scene->height);
  g_assert_true (layout->width == width && layout->stride[0] == (int) width);
  gst_buffer_extract (mask, 0, &corner, 1);
  gst_buffer_extract (mask, height / 2 * width + width / 2, &middle, 1);
  g_assert_true (corner == 0 && middle % 11 != 0);
  g_assert_true (gst_analytics_segmentation_mtd_get_region_index (&regions, &index, middle));
  g_assert_cmpuint (index, ==, middle);
  g_assert_cmpstr (g_quark_to_string (gst_analytics_cls_mtd_get_quark (&classes, index)), ==, name);
  return gst_analytics_cls_mtd_get_length (&classes);
}
#endif

static GstAnalyticsMtd
only_box (GstSample *output, const char *name, const int edges[4])
{
  GstAnalyticsRelationMeta *meta =
      gst_buffer_get_analytics_relation_meta (gst_sample_get_buffer (output));
  const GstAnalyticsMtdType type = gst_analytics_od_mtd_get_mtd_type ();
  GstAnalyticsMtd box, other;
  gpointer state = NULL;
  int x, y, width, height;
  float score;

  g_assert_true (gst_analytics_relation_meta_iterate (meta, &state, type, &box));
  g_assert_false (gst_analytics_relation_meta_iterate (meta, &state, type, &other));
  g_assert_cmpstr (g_quark_to_string (gst_analytics_od_mtd_get_obj_type (&box)), ==, name);
  gst_analytics_od_mtd_get_location (&box, &x, &y, &width, &height, &score);
  g_assert_cmpmem (((int[]){ x, y, x + width, y + height }), 4 * sizeof x, edges, 4 * sizeof x);
  g_assert_cmpfloat_with_epsilon (score, 0.982, 0.002);
  return box;
}

static void
expect_track (const GstAnalyticsMtd *box, guint64 id, int first_frame, int frame)
{
  GstAnalyticsMtd track =
      related (box, GST_ANALYTICS_REL_TYPE_RELATE_TO, gst_analytics_tracking_mtd_get_mtd_type ());
  GstClockTime first, last;
  gboolean is_lost;
  guint64 own_id;

  gst_analytics_tracking_mtd_get_info (&track, &own_id, &first, &last, &is_lost);
  g_assert_cmpuint (own_id, ==, id);
  g_assert_cmpuint (first, ==, first_frame * GST_SECOND / 30);
  g_assert_cmpuint (last, ==, frame * GST_SECOND / 30);
  g_assert_false (is_lost);
}

static void
test_objects (GsDevice *device, gconstpointer data)
{
  static const int red_box[] = { 0, 0, 141, 137 }, blue_box[] = { 138, 141, 245, 256 };
  g_autoptr (GsRig) rig =
      gs_rig_new (device, "gpusegment model-file=\"%s\" analytics-meta=true", gs_toy ("quadrants"));
  G_GNUC_UNUSED gsize lengths[2];

  /* The second object has no track until its second frame. */
  for (int frame = 0; frame < 5; frame++) {
    const gboolean is_blue = frame >= 2;
    const GsScene *scene = is_blue ? &blue : &red;
    const char *name = is_blue ? "blue" : "red";
    g_autoptr (GstSample) output = gs_rig_process (rig, gs_scene_sample (scene, "RGBA", 256, 256));
    const GstAnalyticsMtd box = only_box (output, name, is_blue ? blue_box : red_box);

    if (frame != 2)
      expect_track (&box, 1 + is_blue, 3 * is_blue, frame);
#if HAVE_MASKS
    lengths[is_blue] = expect_instance (&box, scene, name);
#endif
  }

  const GsScene nothing = { 0, 0, 1, 1, gs_black, gs_black, NULL };
  g_autoptr (GstSample) empty = gs_rig_process (rig, gs_scene_sample (&nothing, "RGBA", 256, 256));
  g_assert_cmpuint (gst_analytics_relation_get_length (
                        gst_buffer_get_analytics_relation_meta (gst_sample_get_buffer (empty))),
      ==, 0);
#if HAVE_MASKS
  g_assert_cmpuint (lengths[0], !=, lengths[1]);
#else
  gs_rig_expect_warning (rig, "for masks");
#endif
}

#else

static void
test_objects (GsDevice *device, gconstpointer data)
{
  g_test_skip ("the standard boxes and tracks need GStreamer 1.24");
}

#endif

int
main (int argc, char **argv)
{
  gs_rig_init (&argc, &argv);
  gs_test_add_per_backend ("/analytics/meta", test_meta, NULL);
  gs_test_add_per_backend ("/analytics/objects", test_objects, NULL);
#if HAVE_MASKS
  gs_test_add_on_cpu ("/analytics/meta-moves", test_meta_moves, NULL);
#endif
  return g_test_run ();
}
