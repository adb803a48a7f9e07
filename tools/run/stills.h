/* Puts pictures of any sizes through one gpusegment, one at a time and on the caller's thread. Each
 * starts afresh, and one that fails does not harm the next. */
#pragma once

#include "run/kind.h"
#include "run/request.h"

typedef struct GsRunStills GsRunStills;

/* Opens the device and the model. */
GsRunStills *gs_run_stills_new (const GsRunRequest *request, GError **error);
void gs_run_stills_free (GsRunStills *stills);

/* Returns the rendered frame, with its metas. */
GstSample *gs_run_stills_segment (GsRunStills *stills, GstSample *picture, GError **error);

/* Each returns bytes for a file, from such a @frame. */
GstSample *gs_run_stills_describe (
    GsRunStills *stills, GstSample *frame, const char *source, GError **error);
GstSample *gs_run_stills_encode (
    GsRunStills *stills, GstSample *frame, const GsRunKind *kind, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsRunStills, gs_run_stills_free)
