/* One output of a network, as labels and a matte at the mask's own size, steady over time. */
#pragma once

#include "mask/guide.h"

#define GS_MATTE_MAX_CLASSES 256

typedef struct {
  GsExtent size;
  /* A dense mask's. With @views, they are those of the first, and the mask is their mosaic. A matte
   * with no tensor is drawn from scenes. */
  GsScores scores;
  const GsBuffer *tensor, *views;
  GsMosaic mosaic;
  gboolean may_be_translucent; /* it may be a matting model's */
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
  GsBuffer *values;      /* floats from 0 to 1 */
  GsBuffer *labels;      /* as PACK_LABELS in common.cl */
  GsBuffer *history;     /* the selected classes' smoothed probability */
  GsBuffer *rims;        /* of a scene: floats, which are 1 on the outlines of its objects */
  const GsBuffer *scene; /* the last */
  gboolean has_history;
  GsMatteOptions last_options;
} GsMatte;

GsMatte *gs_matte_new (const GsStages *stages, const GsMatteConfig *config, GError **error);
void gs_matte_free (GsMatte *matte);

/* Forgets the past, as a seek requires. */
void gs_matte_reset (GsMatte *matte);

/* Whether the mask's pixels have scores of their own, which can be enlarged instead of it. */
static inline gboolean
gs_matte_has_scores (const GsMatte *matte)
{
  return matte->config.tensor && !matte->config.views;
}

/* Row-major, from a pixel index of the frame to one of the mask. */
void gs_matte_get_matrix (const GsMatte *matte, double matrix[9]);

/* Reads the tensor. With smoothing, @guide must be up to date. @notices has an int
 * for each GsNotice. */
gboolean gs_matte_update (GsMatte *matte, const GsMaskRun *run, const GsGuide *guide,
    const GsMatteOptions *options, const GsMaskPlanes *out, const GsBuffer *notices,
    GError **error);

/* A scene, and where its objects' masks are. */
typedef struct {
  const GsBuffer *scene, *patches, *covers;
  int patch_size;
  gboolean has_labels;   /* its classes fit in a label; else every object has the label 1 */
  float reach;           /* frame pixels by which a render may grow it */
  gboolean is_predicted; /* an object may still be where it was, so that stays hidden too */
} GsSceneSource;

/* The same for a matte that has no tensor. The options' classes and threshold are unused. */
gboolean gs_matte_draw_scene (GsMatte *matte, const GsMaskRun *run, const GsGuide *guide,
    const GsMatteOptions *options, const GsSceneSource *source, const GsMaskPlanes *out,
    GError **error);

/* Keeps the matte for another frame, less what gs_guide_find_changes() has marked: all of that, or
 * @only_cuts. */
gboolean gs_matte_keep (GsMatte *matte, const GsMaskRun *run, const GsGuide *guide,
    gboolean only_cuts, const GsMaskPlanes *out, GError **error);

/* Writes the last matte, or zeros after a reset, to one channel of a network's input of @size,
 * which holds @view. */
gboolean gs_matte_feed_back (const GsMatte *matte, const GsMaskRun *run, const GsBuffer *input,
    GsTensorMap channel, GsExtent size, const GsView *view, GError **error);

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
