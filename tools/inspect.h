/* The files that `gpuseg inspect` writes. */
#pragma once

#include "segment/prepare.h"

/* Saves @overrides and what @network shows as MODEL.modelinfo, unless the model has one. */
gboolean gs_inspect_write_modelinfo (const GsModel *model, const GsModelOverrides *overrides,
    const GsNetwork *network, GError **error);

typedef struct {
  const char *photo, *sheet;
  const GsModelOverrides *overrides;
  gboolean has_normalisation; /* the overrides, or the model, give one */
} GsTryOptions;

/* Draws gpusegment's overlay of the photo under each usual normalisation. */
gboolean gs_inspect_try (
    const GsModel *model, const GsNetwork *network, const GsTryOptions *trial, GError **error);
