/* A stream's image-orientation tag asks the player to turn the picture upright. Once a warp has
 * done that, the tag must stop asking. Any other warp leaves it, and shows on top of the player's
 * turn. */
#pragma once

#include "image/pass.h"

#include <gst/gst.h>

typedef enum {
  GST_GPUSEG_SIDE_TOP,
  GST_GPUSEG_SIDE_LEFT,
  GST_GPUSEG_SIDE_BOTTOM,
  GST_GPUSEG_SIDE_RIGHT,
} GstGpusegSide;

/* Zero leaves every tag as it is. */
typedef struct {
  GstGpusegSide to_top; /* the side of the input that ends up on top */
  gboolean mirrors;
} GstGpusegTurn;

/* What @geometry does in the middle of its target; zero if that is not near a quarter or half turn.
 */
GstGpusegTurn gst_gpuseg_turn_measure (GsMapKind map, const GsGeometry *geometry);

/* Takes the tag @event, and returns the one that is true after @turn. */
GstEvent *gst_gpuseg_turn_update_tags (GstGpusegTurn turn, GstEvent *event);
