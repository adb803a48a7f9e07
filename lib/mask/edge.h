/* Shapes a matte's edge for one frame: refined onto the picture's own, grown, and feathered. */
#pragma once

#include "mask/matte.h"

/* Floats from 0 to 1 over the frame. */
typedef struct {
  const GsBuffer *values;
  GsExtent size;
  GsGridMap from_frame;
} GsField;

typedef struct {
  gboolean refine;
  float grow, feather; /* frame pixels */
} GsEdgeOptions;

typedef struct {
  GsField field;
  const GsBuffer *models; /* NULL, or one for each of the field's cells, which are the guide's */
} GsShapedEdge;

typedef struct GsEdge GsEdge;

/* @matte and @guide are borrowed. */
GsEdge *gs_edge_new (
    const GsStages *stages, const GsMatte *matte, const GsGuide *guide, GError **error);
void gs_edge_free (GsEdge *edge);

/* Whether the mask is coarse enough to be refined, by an up-to-date guide. */
gboolean gs_edge_can_refine (const GsEdge *edge);

/* @shaped lasts until the next call. */
gboolean gs_edge_shape (GsEdge *edge, const GsMaskRun *run, const GsEdgeOptions *options,
    GsShapedEdge *shaped, GError **error);

/* Gives the network's matte and the shaped one on the guide's cells. */
gboolean gs_edge_lay_on_cells (GsEdge *edge, const GsMaskRun *run, const GsShapedEdge *shaped,
    const GsBuffer **coarse, const GsBuffer **matte, GError **error);

/* The weights of a format's components in its luma. */
void gs_luma_weights (const GsFormat *format, float weights[3]);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsEdge, gs_edge_free)
