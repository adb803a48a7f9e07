/* COCO's two forms of a mask. Both are exact, and take time in proportion to the outline. */
#pragma once

#include "mask/stages.h"
#include "segment/results/silhouette.h"

/* The `counts` of compressed RLE, as pycocotools writes them. */
char *gs_silhouette_to_rle (const GsSilhouette *silhouette, GsExtent frame);

/* A GArray of ints for each connected piece: x and y of each corner, along the edges of the pixels.
 * COCO's polygons have no holes, so a slit of no width joins each hole to the outline around it. */
GPtrArray *gs_silhouette_to_polygons (const GsSilhouette *silhouette);
