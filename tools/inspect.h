/* The files that `gpuseg inspect` writes. */
#pragma once

#include "nn/model/model-private.h"

/* Saves @settings and what @network shows as MODEL.modelinfo, unless the model has one. */
gboolean gs_inspect_write_modelinfo (const GsModel *model, const GsModelOverrides *settings,
    const GsNetwork *network, GError **error);

typedef struct {
  const char *photo, *sheet;
  const GsModelOverrides *settings;
  gboolean has_normalisation; /* the settings, or the model, give one */
} GsTrial;

/* Draws gpusegment's overlay of the photo under each usual normalisation. */
gboolean gs_inspect_try (
    const GsModel *model, const GsNetwork *network, const GsTrial *trial, GError **error);
