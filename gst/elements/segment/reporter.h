/* Posts each frame's areas and boxes from a thread of its own, once the device has counted them. */
#pragma once

#include "core/meta/objects-meta.h"
#include "segment/decode/decoder.h"

#include <gst/base/gstbasetransform.h>

typedef struct GsReporter GsReporter;

GsReporter *gs_reporter_new (GstBaseTransform *element, GError **error);

/* Posts what is pending first. */
void gs_reporter_free (GsReporter *reporter);

/* Holds the report on @frame, which the streaming thread is handling. Takes @tallies. */
void gs_reporter_add_tallies (GsReporter *reporter, GstBuffer *frame, GsExtent frame_size,
    const GsMask *mask, GstBuffer *tallies);

/* The same for a frame with objects, of which it takes a reference. */
void gs_reporter_add_objects (
    GsReporter *reporter, GstBuffer *frame, const char *name, GstGpusegObjects *objects);

/* Hands over the reports that are held, once their frame is fenced, or drops them if it failed.
 * Sleeps if the thread has fallen far behind. */
void gs_reporter_release (GsReporter *reporter, gboolean post);
