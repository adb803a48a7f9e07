#include "elements/upright.h"

#include "image/points.h"

#include <gst/video/video.h>
#include <math.h>

/* A turn often levels the horizon as well: this is the tangent of 20 degrees. */
#define MAX_SLANT 0.364

GstGpusegTurn
gst_gpuseg_turn_measure (GsMapKind map, const GsGeometry *geometry)
{
  const GsRect *target = &geometry->target;
  const double x = target->x + target->width / 2.0, y = target->y + target->height / 2.0;
  double middle[2], above[2], right[2];

  if (!gs_geometry_to_input (map, geometry, (double[]){ x, y }, middle) ||
      !gs_geometry_to_input (map, geometry, (double[]){ x, y - 1 }, above) ||
      !gs_geometry_to_input (map, geometry, (double[]){ x + 1, y }, right))
    return (GstGpusegTurn){ 0 };

  const double dx = above[0] - middle[0], dy = above[1] - middle[1];
  const gboolean mirrors = (right[0] - middle[0]) * dy > (right[1] - middle[1]) * dx;
  if (fabs (dy) < MAX_SLANT * fabs (dx))
    return (GstGpusegTurn){ dx < 0 ? GST_GPUSEG_SIDE_LEFT : GST_GPUSEG_SIDE_RIGHT, mirrors };
  if (fabs (dx) < MAX_SLANT * dy)
    return (GstGpusegTurn){ GST_GPUSEG_SIDE_BOTTOM, mirrors };
  return (GstGpusegTurn){ 0 };
}

/* Returns NULL if @turn does not do what @tags ask for. */
static const char *
what_remains (GstGpusegTurn turn, GstTagList *tags)
{
  static const GstGpusegTurn turns[] = {
    [GST_VIDEO_ORIENTATION_90R] = { GST_GPUSEG_SIDE_LEFT, FALSE },
    [GST_VIDEO_ORIENTATION_180] = { GST_GPUSEG_SIDE_BOTTOM, FALSE },
    [GST_VIDEO_ORIENTATION_90L] = { GST_GPUSEG_SIDE_RIGHT, FALSE },
    [GST_VIDEO_ORIENTATION_VERT] = { GST_GPUSEG_SIDE_BOTTOM, TRUE },
    [GST_VIDEO_ORIENTATION_UL_LR] = { GST_GPUSEG_SIDE_LEFT, TRUE },
    [GST_VIDEO_ORIENTATION_UR_LL] = { GST_GPUSEG_SIDE_RIGHT, TRUE },
  };
  GstVideoOrientationMethod asked;

  if (turn.to_top == GST_GPUSEG_SIDE_TOP || !gst_video_orientation_from_tag (tags, &asked) ||
      asked >= G_N_ELEMENTS (turns) || turns[asked].to_top != turn.to_top)
    return NULL;
  return turns[asked].mirrors && !turn.mirrors ? "flip-rotate-0" : "rotate-0";
}

GstEvent *
gst_gpuseg_turn_update_tags (GstGpusegTurn turn, GstEvent *event)
{
  GstTagList *tags;

  gst_event_parse_tag (event, &tags);
  const char *tag = what_remains (turn, tags);
  if (!tag)
    return event;

  tags = gst_tag_list_copy (tags);
  gst_tag_list_add (tags, GST_TAG_MERGE_REPLACE, GST_TAG_IMAGE_ORIENTATION, tag, NULL);
  gst_event_unref (event);
  return gst_event_new_tag (tags);
}
