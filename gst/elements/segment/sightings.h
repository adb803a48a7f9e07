/* When each track was first seen, which GStreamer's tracking meta tells. */
#pragma once

#include <gst/gst.h>

typedef struct GsSightings GsSightings;

GsSightings *gs_sightings_new (void);
void gs_sightings_free (GsSightings *sightings);

/* Notes that track @id is seen at @now, and returns when it first was. Past a few thousand tracks,
 * the one that has not been seen for longest is forgotten. */
GstClockTime gs_sightings_note (GsSightings *sightings, int id, GstClockTime now);
