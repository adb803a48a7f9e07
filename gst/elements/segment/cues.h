/* gpusegment's action signals and mouse clicks, on their way to the streaming thread. */
#pragma once

#include "segment/segmenter.h"

#include <gst/gst.h>

/* For any threads at once. */
typedef struct GsCues GsCues;

GsCues *gs_cues_new (void);
void gs_cues_free (GsCues *cues);

void gs_cues_add (GsCues *cues, const GsCue *cue);

/* Sees each event that goes upstream, and adds the clicks among them. */
void gs_cues_watch (GsCues *cues, GstEvent *event, gboolean is_playing);

/* Forgets which frame is on show, as a flush requires; and what is waiting, if it is @stopping. */
void gs_cues_flush (GsCues *cues, gboolean stopping);

/* Gives what is waiting to @segmenter, before the frame of @running_time, and returns that frame's
 * stamp. @warning is set if any had to be dropped. */
gint64 gs_cues_deliver (
    GsCues *cues, GsSegmenter *segmenter, GstClockTime running_time, GError **warning);

/* Says that the last of those frames goes downstream now. */
void gs_cues_note_push (GsCues *cues);
