#include "elements/upright.h"

#include "image/points.h"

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

/* Returns NULL if @turn does not do what @tag asks for. */
static const char *
what_remains (GstGpusegTurn turn, const char *tag)
{
  /* The side that each puts on top, as videoflip reads them. */
  static const char *const tags[][2] = {
    [GST_GPUSEG_SIDE_LEFT] = { "rotate-90", "flip-rotate-90" },
    [GST_GPUSEG_SIDE_BOTTOM] = { "rotate-180", "flip-rotate-180" },
    [GST_GPUSEG_SIDE_RIGHT] = { "rotate-270", "flip-rotate-270" },
  };

  if (g_strcmp0 (tag, tags[turn.to_top][0]) == 0)
    return "rotate-0";
  if (g_strcmp0 (tag, tags[turn.to_top][1]) == 0)
    return turn.mirrors ? "rotate-0" : "flip-rotate-0";
  return NULL;
}

GstEvent *
gst_gpuseg_turn_update_tags (GstGpusegTurn turn, GstEvent *event)
{
  GstTagList *tags;
  const char *tag;

  gst_event_parse_tag (event, &tags);
  if (!gst_tag_list_peek_string_index (tags, GST_TAG_IMAGE_ORIENTATION, 0, &tag) ||
      !(tag = what_remains (turn, tag)))
    return event;

  tags = gst_tag_list_copy (tags);
  gst_tag_list_add (tags, GST_TAG_MERGE_REPLACE, GST_TAG_IMAGE_ORIENTATION, tag, NULL);
  gst_event_unref (event);
  return gst_event_new_tag (tags);
}
