/* YOLO's boxes are offsets from the centres of the cells of a few grids, finest first. So at rest
 * they lie on those centres, and nothing else's do. */
#pragma once

#include "segment/decode/heads.h"

typedef struct {
  GsBoxForm form;
  gboolean in_fractions; /* of the picture; else in its pixels */
  gboolean has_shapes;   /* each cell has several boxes */
} GsAnchors;

/* Whether the first four fields of @table, whose elements at rest are @rest, are such boxes. */
gboolean gs_anchors_find (
    const GsPictureInput *picture, const GsTable *table, GBytes *rest, GsAnchors *anchors);

/* The boxes to a cell, 1 or 3, with which the usual grids over @picture give @rows; or 0. */
int gs_anchors_count_per_cell (const GsPictureInput *picture, int rows);
