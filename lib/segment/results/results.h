/* What the host makes of the memory that a segmenter has written for one frame and mask. */
#pragma once

#include "mask/matte.h"
#include "segment/results/legend.h"
#include "segment/results/patch.h"

/* How to read that memory. It refers to no segmenter, so it may be kept for as long as the memory.
 */
typedef struct {
  GsLegend *legend; /* whoever keeps the key takes a reference */
  GsExtent frame;
  int max_objects,
      patch_size; /* as in GsSceneLayout; zeros for a dense mask, which the rest is for */
  GsGridMap to_mask;
  guint first_class;
  GsMatteOptions options;
} GsResultsKey;

/* In the viewport's frame. */
typedef struct {
  int id; /* of its track, or 0 */
  int class_id;
  const char *name;
  float score;
  GsBox box;
  GsSilhouette mask; /* never empty */
} GsResult;

/* The box in whole pixels, and at least one. */
GsRect gs_result_round_box (const GsResult *result);

/* It refers to none of what it was read from, and never changes. */
typedef struct {
  GsLegend *legend;
  guint count;
  GsResult *objects;
} GsResults;

/* The reported objects of the block @scene, best first, whose masks show in @viewport. Boxes are
 * clipped to it. */
GsResults *gs_results_read_scene (
    const GsResultsKey *key, const void *scene, const GsViewport *viewport);

/* An object for each class of the foreground that shows in @viewport, in the order of their ids.
 * They share out the pixels whose matte, before any inversion, is over a half. A score is the mean
 * of that matte, and a box is the mask's. The planes have rows of @stride bytes. */
GsResults *gs_results_read_dense (const GsResultsKey *key, const guint8 *labels,
    const guint8 *matte, gsize stride, const GsViewport *viewport);

void gs_results_free (GsResults *results);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsResults, gs_results_free)
