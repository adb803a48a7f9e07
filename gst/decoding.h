/* What the elements and the command both ask of a decodebin. */
#pragma once

#include <gst/gst.h>

#define GS_UNREADABLE_PIXELS \
  "GStreamer cannot read the pixels of this video; convert it to another format"

/* GstAutoplugSelectResult, which no header declares. */
enum { GS_AUTOPLUG_TRY, GS_AUTOPLUG_EXPOSE, GS_AUTOPLUG_SKIP };

/* Makes up for faults of the elements that @decodebin may choose. Before it starts. */
void gs_decodebin_mend (GstElement *decodebin);

/* Whether a demuxer in @pipeline has stopped without giving a stream. decodebin loses the error of
 * one that fails at once, and then neither ends nor fails. */
gboolean gs_decodebin_has_given_up (GstElement *pipeline);
