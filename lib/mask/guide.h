/* The frame as small squares: each one's mean colour, and how much that has changed. Smoothing,
 * refining and blurring all follow it. */
#pragma once

#include "mask/stages.h"

/* Read-only outside guide.c. */
typedef struct {
  int cell; /* pixels on a side; even */
  GsExtent size;
  GsBuffer *cells;
  GsBuffer *before; /* the cells at gs_guide_remember() */
  GsBuffer *marks;  /* as find_changes in motion.cl leaves them */
} GsGuide;

/* A guide whose cells suit a mask that the frame is mapped to by @to_mask. */
GsGuide *gs_guide_new (const GsStages *stages, const GsGridMap *to_mask, GError **error);
void gs_guide_free (GsGuide *guide);

/* Takes in the next frame. With @keep_motion, its motion is added to that of the frame before. */
gboolean gs_guide_update (GsGuide *guide, const GsMaskRun *run, const GsFrame *frame,
    gboolean keep_motion, GError **error);

gboolean gs_guide_remember (GsGuide *guide, const GsMaskRun *run, GError **error);

/* Marks what is new since gs_guide_remember(), or everything after a cut. What has moved by at most
 * @slack cells is not new. */
gboolean gs_guide_find_changes (GsGuide *guide, const GsMaskRun *run, int slack, GError **error);

/* Whether those changes were a cut, if that can be known without waiting: on the CPU. */
gboolean gs_guide_knows_of_cut (const GsGuide *guide);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsGuide, gs_guide_free)
