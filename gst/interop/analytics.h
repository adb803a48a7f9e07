/* GStreamer's standard analytics metas. Boxes and tracks need a build with GStreamer 1.24, and
 * masks one with 1.26; the functions leave out what the build lacks. */
#pragma once

#include "segment/results/results.h"

#include <gst/gst.h>

gboolean gst_gpuseg_analytics_has_boxes (void);
gboolean gst_gpuseg_analytics_has_masks (void);

/* Describes the whole of @frame by @labels, which it takes: GRAY8 rows with no padding. */
void gst_gpuseg_analytics_attach (
    GstBuffer *frame, int width, int height, GstBuffer *labels, const char *const *class_names);

/* Comes before a frame's @count objects, even if there are none: GStreamer's overlays draw the last
 * frame's on a frame that has no meta. */
void gst_gpuseg_analytics_begin_objects (GstBuffer *frame, guint count);

/* Adds a box and a mask, and a track if @object has one. The times are running times. */
void gst_gpuseg_analytics_attach_object (
    GstBuffer *frame, const GsResult *object, GstClockTime first_seen, GstClockTime now);
