/* A model made ready for one device and frame size. Engines share it, one at a time. */
#pragma once

#include "elements/segment/settings.h"

typedef struct {
  GsSegmentSettings *settings; /* whose model group this was made from */
  guint n_threads;
  GsExtent frame;
  GsModel *model;
  GsNetwork *network;
  GsPlan *plan;
} GsInference;

/* Slow. @model is opened as @settings say if it is NULL. */
GsInference *gs_inference_new (GsDevice *device, GsSegmentSettings *settings, GsModel *model,
    GsExtent frame, guint n_threads, GError **error);

/* Returns the same model for frames of @frame: @inference itself, if its sizes do not follow them.
 */
GsInference *gs_inference_refit (
    GsInference *inference, GsDevice *device, GsExtent frame, guint n_threads, GError **error);

GsInference *gs_inference_ref (GsInference *inference);
void gs_inference_unref (GsInference *inference);

/* Sets the bit of each class of @mask that @classes lists, by name or id. NULL lists all but the
 * background. */
gboolean gs_select_classes (const GsMaskOutput *mask, const char *classes,
    guint32 selected[GS_MATTE_MAX_CLASSES / 32], GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsInference, gs_inference_unref)
