/* Draws a mask at a frame's size from its scores, so that the edge is as smooth as they are. */
#pragma once

#include "segment/results/silhouette.h"
#include "segment/results/viewport.h"

/* A pixel belongs to it if its centre is within the bounds, and the scores, interpolated
 * bilinearly, are over 0 there. */
typedef struct {
  GsBox bounds;        /* in the segmented frame */
  GsGridMap map;       /* from a pixel index of that frame */
  const float *scores; /* NULL fills the bounds */
} GsPatch;

/* Takes time in proportion to the part of @viewport that the bounds cover. */
GsSilhouette gs_patch_draw (const GsPatch *patch, const GsViewport *viewport);
