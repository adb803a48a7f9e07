#include "interop/analytics.h"

#include "core/meta/objects-meta.h"

#ifdef GS_HAVE_ANALYTICS
#include <gst/analytics/analytics.h>
#define HAVE_BOXES 1
#define HAVE_MASKS GST_CHECK_VERSION (1, 26, 0)
#else
#define HAVE_BOXES 0
#define HAVE_MASKS 0
#endif

gboolean
gst_gpuseg_analytics_has_boxes (void)
{
  return HAVE_BOXES;
}

gboolean
gst_gpuseg_analytics_has_masks (void)
{
  return HAVE_MASKS;
}

#if HAVE_BOXES
/* A box, a track, a mask and its classes; and about what those take. */
#define ITEMS_PER_OBJECT 4
#define BYTES_PER_OBJECT 1024

static GstAnalyticsRelationMeta *
meta_of (GstBuffer *frame)
{
  GstAnalyticsRelationMeta *meta = gst_buffer_get_analytics_relation_meta (frame);
  return meta ? meta : gst_buffer_add_analytics_relation_meta (frame);
}
#endif

#if HAVE_MASKS
#define UNKNOWN_CONFIDENCE (-1)

/* segmentationoverlay has this many colours by default, and draws nothing for the next value. */
#define N_COLOURS 10

/* The classes of a mask's values, from 0 on. */
typedef struct {
  guint count;
  GQuark *names;
  float confidence; /* of all but the first */
} Regions;

/* Takes @mask. */
static gboolean
add_mask (GstAnalyticsRelationMeta *meta, GstBuffer *mask, GstSegmentationType type, GsRect place,
    Regions regions, GstAnalyticsSegmentationMtd *added)
{
  g_autofree guint *ids = g_new (guint, regions.count);
  g_autofree float *confidences = g_new (float, regions.count);
  GstAnalyticsClsMtd classes;

  for (guint i = 0; i < regions.count; i++) {
    ids[i] = i;
    confidences[i] = i ? regions.confidence : UNKNOWN_CONFIDENCE;
  }
  /* GStreamer's documentation asks for one of the two relations, and its overlay for the other. */
  return gst_analytics_relation_meta_add_segmentation_mtd (meta, mask, type, regions.count, ids,
             place.x, place.y, place.width, place.height, added) &&
      gst_analytics_relation_meta_add_cls_mtd (
          meta, regions.count, confidences, regions.names, &classes) &&
      gst_analytics_relation_meta_set_relation (meta,
          GST_ANALYTICS_REL_TYPE_RELATE_TO | GST_ANALYTICS_REL_TYPE_N_TO_N, added->id, classes.id);
}

/* segmentationoverlay looks a mask's value up in its classes, and reads those again only when their
 * number changes. So every value but 0 has the object's class, and each class a number of its own.
 */
static void
add_instance (GstAnalyticsRelationMeta *meta, const GsResult *object, guint box)
{
  const guint count = 1 + N_COLOURS + object->class_id;
  const guint8 value = 1 + (object->id ? object->id - 1 : object->class_id) % N_COLOURS;
  const GQuark name = g_quark_from_string (object->name);
  const GsRect place = object->mask.rect;
  g_autofree GQuark *names = g_new (GQuark, count);
  GstAnalyticsSegmentationMtd mask;

  for (guint i = 0; i < count; i++)
    names[i] = i ? name : g_quark_from_static_string ("background");
  if (add_mask (meta, gst_gpuseg_silhouette_to_buffer (&object->mask, place, value),
          GST_SEGMENTATION_TYPE_INSTANCE, place, (Regions){ count, names, object->score }, &mask)) {
    gst_analytics_relation_meta_set_relation (meta, GST_ANALYTICS_REL_TYPE_RELATE_TO, box, mask.id);
    gst_analytics_relation_meta_set_relation (meta, GST_ANALYTICS_REL_TYPE_RELATE_TO, mask.id, box);
  }
}
#endif

void
gst_gpuseg_analytics_attach (
    GstBuffer *frame, int width, int height, GstBuffer *labels, const char *const *class_names)
{
#if HAVE_MASKS
  const guint count = g_strv_length ((char **) class_names);
  g_autofree GQuark *names = g_new (GQuark, count);
  GstAnalyticsSegmentationMtd mask;

  for (guint i = 0; i < count; i++)
    names[i] = g_quark_from_string (class_names[i]);
  add_mask (meta_of (frame), labels, GST_SEGMENTATION_TYPE_SEMANTIC,
      (GsRect){ 0, 0, width, height }, (Regions){ count, names, UNKNOWN_CONFIDENCE }, &mask);
#else
  gst_buffer_unref (labels);
#endif
}

/* The meta copies its square table of relations whenever that has to grow. */
void
gst_gpuseg_analytics_begin_objects (GstBuffer *frame, guint count)
{
#if HAVE_BOXES
  const gsize room = MAX (count, 1);
  GstAnalyticsRelationMetaInitParams sizes = { ITEMS_PER_OBJECT * room, BYTES_PER_OBJECT * room };

  if (!gst_buffer_get_analytics_relation_meta (frame))
    gst_buffer_add_analytics_relation_meta_full (frame, &sizes);
#endif
}

void
gst_gpuseg_analytics_attach_object (
    GstBuffer *frame, const GsResult *object, GstClockTime first_seen, GstClockTime now)
{
#if HAVE_BOXES
  GstAnalyticsRelationMeta *meta = meta_of (frame);
  const GsRect place = gs_result_round_box (object);
  GstAnalyticsODMtd box;
  GstAnalyticsTrackingMtd track;

  if (!gst_analytics_relation_meta_add_od_mtd (meta, g_quark_from_string (object->name), place.x,
          place.y, place.width, place.height, object->score, &box))
    return;
  if (object->id &&
      gst_analytics_relation_meta_add_tracking_mtd (meta, object->id, first_seen, &track)) {
    gst_analytics_tracking_mtd_update_last_seen (&track, now);
    gst_analytics_relation_meta_set_relation (
        meta, GST_ANALYTICS_REL_TYPE_RELATE_TO, box.id, track.id);
  }
#if HAVE_MASKS
  add_instance (meta, object, box.id);
#endif
#endif
}
