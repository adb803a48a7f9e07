/* Where a buffer's planes lie. */
#pragma once

#include "image/frame.h"

#include <gst/video/video.h>

typedef struct {
  guint n_planes;
  struct {
    gsize offset; /* in the buffer */
    gsize stride;
    gsize size; /* from the first sample to the last */
  } planes[GS_MAX_PLANES];
} GstGpusegLayout;

/* Takes the layout of a @desc from @buffer's video meta, else from @info. Fails if the meta
 * contradicts the caps or a plane leaves the buffer. */
gboolean gst_gpuseg_layout_read (GstGpusegLayout *layout, GstBuffer *buffer,
    const GstVideoInfo *info, const GsFrameDesc *desc, GError **error);

/* Whether a reader that ignores video metas finds @buffer's planes. */
gboolean gst_gpuseg_layout_is_default (GstBuffer *buffer, const GstVideoInfo *info);
