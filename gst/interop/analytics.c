#include "interop/analytics.h"

#ifdef GS_HAVE_ANALYTICS
#include <gst/analytics/analytics.h>

/* A class id is given for each pixel, and no score for a class. */
#define UNKNOWN_CONFIDENCE (-1)

gboolean
gst_gpuseg_analytics_available (void)
{
  return TRUE;
}

void
gst_gpuseg_analytics_attach (
    GstBuffer *frame, int width, int height, GstBuffer *labels, const char *const *class_names)
{
  const guint count = g_strv_length ((char **) class_names);
  g_autofree guint *ids = g_new (guint, count);
  g_autofree float *confidences = g_new (float, count);
  g_autofree GQuark *names = g_new (GQuark, count);
  GstAnalyticsRelationMeta *meta = gst_buffer_get_analytics_relation_meta (frame);
  GstAnalyticsSegmentationMtd regions;
  GstAnalyticsClsMtd classes;

  for (guint i = 0; i < count; i++) {
    ids[i] = i;
    confidences[i] = UNKNOWN_CONFIDENCE;
    names[i] = g_quark_from_string (class_names[i]);
  }
  if (!meta)
    meta = gst_buffer_add_analytics_relation_meta (frame);
  /* GStreamer's documentation asks for one of the two relations, and its overlay for the other. */
  if (gst_analytics_relation_meta_add_segmentation_mtd (meta, labels,
          GST_SEGMENTATION_TYPE_SEMANTIC, count, ids, 0, 0, width, height, &regions) &&
      gst_analytics_relation_meta_add_cls_mtd (meta, count, confidences, names, &classes))
    gst_analytics_relation_meta_set_relation (meta,
        GST_ANALYTICS_REL_TYPE_RELATE_TO | GST_ANALYTICS_REL_TYPE_N_TO_N, regions.id, classes.id);
}

#else

gboolean
gst_gpuseg_analytics_available (void)
{
  return FALSE;
}

void
gst_gpuseg_analytics_attach (
    GstBuffer *frame, int width, int height, GstBuffer *labels, const char *const *class_names)
{
  gst_buffer_unref (labels);
}

#endif
