/* Writes each object's name and id into a frame. */
#pragma once

#include "mask/orientation.h"
#include "mask/stages.h"

typedef struct GsCaptions GsCaptions;

/* Names are spelt in ASCII. One that has no such spelling is shown as its class's id. */
GsCaptions *gs_captions_new (const GsStages *stages, const char *const *class_names,
    guint max_objects, GsOrientation orientation, GError **error);
void gs_captions_free (GsCaptions *captions);

gboolean gs_captions_write (GsCaptions *captions, const GsMaskRun *run, const GsBuffer *scene,
    const GsBuffer *palette, const GsFrame *frame, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsCaptions, gs_captions_free)
