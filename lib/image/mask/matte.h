/* One output of a network, as labels and a matte at the mask's own size, steady over time. */
#pragma once

#include "image/mask/stages.h"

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

/* The frame as small squares: each one's mean colour, and how much that has just changed. Smoothing
 * and refining both follow it. */
typedef struct {
  int cell; /* pixels on a side; even */
  GsExtent size;
  GsBuffer *cells;
} GsGuide;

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

/* Reads the tensor. With smoothing, @guide must be up to date. The two GRAY8 planes, of the mask's
 * size, start their buffers and have the same stride. */
gboolean gs_matte_update (GsMatte *matte, const GsMaskRun *run, const GsGuide *guide,
    const GsMatteOptions *options, const GsPlane *labels_out, const GsPlane *matte_out,
    GError **error);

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

/* A guide whose cells suit @matte. */
GsGuide *gs_guide_new (const GsStages *stages, const GsMatte *matte, GError **error);
void gs_guide_free (GsGuide *guide);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsMatte, gs_matte_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsGuide, gs_guide_free)
