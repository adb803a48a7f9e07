/* Keeps an overloaded element current. It does nothing until a sink has said that a frame was late.
 *
 * GstBaseTransform's QoS drops only frames that are already late. The next one then waits behind
 * work that the sink will throw away, and under half of the frames are shown. So the pacer measures
 * what a frame costs, and skips those for which there is no time. It also gives that cost as
 * latency, or else a sink would find every frame late.
 *
 * The costs of elements that share a thread add up, so the first of them paces for all that get
 * its frames: it is given their work too.
 *
 * For the streaming thread, unless stated. */
#pragma once

#include "device/device.h"

#include <gst/gst.h>

typedef struct GstGpusegPacer GstGpusegPacer;

GstGpusegPacer *gst_gpuseg_pacer_new (void);
void gst_gpuseg_pacer_free (GstGpusegPacer *pacer);

/* Forgets everything, and drops its fences. */
void gst_gpuseg_pacer_reset (GstGpusegPacer *pacer);

/* From any thread: a sink has reported on a frame. Frames are skipped only while such reports come.
 */
void gst_gpuseg_pacer_note_report (GstGpusegPacer *pacer, gboolean late);

/* From any thread. Skips no more frames until the next report: for a flush or a pause. */
void gst_gpuseg_pacer_suspend (GstGpusegPacer *pacer);

/* Forgets the cost, for an element that has no work to pace. Returns whether its latency changed.
 */
gboolean gst_gpuseg_pacer_stand_down (GstGpusegPacer *pacer);

/* Whether there is time for the frame at @running_time. Sets @latency_changed. */
gboolean gst_gpuseg_pacer_admit (GstGpusegPacer *pacer, GstClockTime running_time,
    GstClockTime duration, gboolean *latency_changed);

/* Adds to the last admitted frame's cost the work that began at the monotonic time @begun, and has
 * just been fenced on @device. */
void gst_gpuseg_pacer_add_work (
    GstGpusegPacer *pacer, gint64 begun, GsDevice *device, GsEvent *fence);

/* From any thread. */
GstClockTime gst_gpuseg_pacer_get_latency (const GstGpusegPacer *pacer);
