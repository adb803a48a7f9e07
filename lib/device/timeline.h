/* Times the work of a device's queues for $GPUSEG_TRACE. Without it, GsDevice.timeline and
 * GsQueue.track are NULL, and tracing costs each command one test of a pointer. */
#pragma once

#include "base/trace.h"
#include "device/backend.h"

/* Takes @trace. */
GsTimeline *gs_timeline_new (GsTrace *trace);
void gs_timeline_free (GsTimeline *timeline);

GsTrack *gs_track_new (GsQueue *queue);

/* Writes what has ended, and drops the rest. */
void gs_track_free (GsTrack *track);

/* Takes the times of the commands that have ended. Never waits for the device. */
void gs_track_collect (GsTrack *track);

void gs_track_begin (GsTrack *track, const GsTraceSpan *what);

/* Returns @enqueued. */
gboolean gs_track_end (GsTrack *track, gboolean enqueued);

/* Gives the value of @command, a gboolean expression that enqueues one thing on @queue. The other
 * arguments initialise a GsTraceSpan. */
#define GS_TRACED(queue, command, ...) \
  (G_LIKELY (!(queue)->track) ? (command) \
                              : (gs_track_begin ((queue)->track, &(GsTraceSpan){ __VA_ARGS__ }), \
                                    gs_track_end ((queue)->track, command)))
