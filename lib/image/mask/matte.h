/* One output of a network, as labels and a matte at the mask's own size, steady over time. */
#pragma once

#include "image/mask/guide.h"

#define GS_MATTE_MAX_CLASSES 256

typedef struct {
  GsExtent size;
  GsScores scores;
  const GsBuffer *tensor;
  /* The part of the mask that the whole frame covers, in mask pixels; its edges may be fractional.
   */
  double left, top, width, height;
} GsMatteConfig;

typedef struct {
  guint32 selected[GS_MATTE_MAX_CLASSES / 32]; /* a bit for each class of the foreground */
  gboolean invert;
  float threshold;
  float smoothing; /* 0 to 1 */
} GsMatteOptions;

/* Where a frame's mask goes: two GRAY8 planes of the mask's size, which start their buffers and
 * have the same stride. */
typedef struct {
  GsPlane labels, matte;
} GsMaskPlanes;

/* Read-only outside matte.c. */
typedef struct {
  GsMatteConfig config;
  GsGridMap from_frame;
  GsBuffer *values;  /* floats from 0 to 1 */
  GsBuffer *labels;  /* as PACK_LABELS in common.cl */
  GsBuffer *history; /* the selected classes' smoothed probability */
  gboolean has_history;
  GsMatteOptions last_options;
} GsMatte;

GsMatte *gs_matte_new (const GsStages *stages, const GsMatteConfig *config, GError **error);
void gs_matte_free (GsMatte *matte);

/* Forgets the past, as a seek requires. */
void gs_matte_reset (GsMatte *matte);

/* Row-major, from a pixel index of the frame to one of the mask. */
void gs_matte_get_matrix (const GsMatte *matte, double matrix[9]);

/* Reads the tensor. With smoothing, @guide must be up to date. The int that starts @no_number
 * becomes 1 if a score is not finite. */
gboolean gs_matte_update (GsMatte *matte, const GsMaskRun *run, const GsGuide *guide,
    const GsMatteOptions *options, const GsMaskPlanes *out, const GsBuffer *no_number,
    GError **error);

/* Keeps the matte for another frame, less what gs_guide_find_changes() has marked. */
gboolean gs_matte_keep (GsMatte *matte, const GsMaskRun *run, const GsGuide *guide,
    const GsMaskPlanes *out, GError **error);

/* Writes the last matte, or zeros after a reset, to one channel of a network's input of @size. */
gboolean gs_matte_feed_back (const GsMatte *matte, const GsMaskRun *run, const GsBuffer *input,
    GsTensorMap channel, GsExtent size, GError **error);

/* Fills @tallies with a GsClassTally for each class, of the labels that lie on the frame. */
gboolean gs_matte_measure (
    const GsMatte *matte, const GsMaskRun *run, const GsBuffer *tallies, GError **error);

/* Writes the labels that lie on the frame to @out, in rows with no padding, and gives their @size.
 */
gboolean gs_matte_pack_labels (const GsMatte *matte, const GsMaskRun *run, const GsBuffer *out,
    GsExtent *size, GError **error);

/* Replaces what is not finite among @count elements from element @offset with zero. */
gboolean gs_tensor_scrub (const GsMaskRun *run, const GsBuffer *tensor, gsize offset, gsize count,
    gboolean half, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsMatte, gs_matte_free)
