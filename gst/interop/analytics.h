/* GStreamer's standard segmentation meta, where the build found GStreamer 1.26 or later. */
#pragma once

#include <gst/gst.h>

gboolean gst_gpuseg_analytics_available (void);

/* Describes the whole of @frame by @labels, which it takes: GRAY8 rows with no padding. */
void gst_gpuseg_analytics_attach (
    GstBuffer *frame, int width, int height, GstBuffer *labels, const char *const *class_names);
