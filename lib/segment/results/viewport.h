/* Where the frame that was segmented lies in the frame that results are wanted for.
 *
 * Boxes count from the edges of pixels: pixel x spans x to x + 1. */
#pragma once

#include "mask/stages.h"

typedef struct {
  GsExtent size;
  GsRect visible;   /* the rest is border, and shows nothing of the segmented frame */
  double matrix[9]; /* row-major, from a pixel index of this frame to one of the segmented frame */
} GsViewport;

/* What an element does to a picture. */
typedef struct {
  double new_to_old[9]; /* between pixel indices */
  GsExtent size;        /* of the new frame */
  GsRect source;        /* the part of the old frame that is used */
  GsRect target;        /* the part of the new frame that it may reach */
} GsMove;

/* The segmented frame itself. */
GsViewport gs_viewport_whole (GsExtent size);

GsViewport gs_viewport_move (const GsViewport *viewport, const GsMove *move);

/* Gives the upright box around what is visible of @box, which is in the segmented frame. Fails if
 * nothing is. */
gboolean gs_viewport_place_box (const GsViewport *viewport, GsBox box, GsBox *placed);
