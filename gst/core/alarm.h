/* Posts an element's one error. Its memories hold the alarm, so that a map which fails in another
 * element, on any thread, has the cause posted before that element can report the symptom. */
#pragma once

#include <gst/gst.h>

typedef struct GstGpusegAlarm GstGpusegAlarm;

/* Keeps no reference to @element, which must call gst_gpuseg_alarm_retire(). */
GstGpusegAlarm *gst_gpuseg_alarm_new (GstElement *element);
GstGpusegAlarm *gst_gpuseg_alarm_ref (GstGpusegAlarm *alarm);
void gst_gpuseg_alarm_unref (GstGpusegAlarm *alarm);

/* Drops the element's reference. Buffers that outlive its stream then raise nothing. */
void gst_gpuseg_alarm_retire (GstGpusegAlarm *alarm);

/* Posts @error unless one has been posted. Either way, the bus has one when this returns. */
void gst_gpuseg_alarm_raise (GstGpusegAlarm *alarm, const GError *error);

gboolean gst_gpuseg_alarm_is_raised (GstGpusegAlarm *alarm);
void gst_gpuseg_alarm_reset (GstGpusegAlarm *alarm);

/* @error in GStreamer's domains, for a message. */
GError *gst_gpuseg_error_translate (const GError *error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GstGpusegAlarm, gst_gpuseg_alarm_unref)
