/* A video buffer pool of our memory. It has no maximum, which would deadlock encoders. */
#pragma once

#include "core/memory/memory.h"

#include <gst/video/video.h>

/* Returns a pool that is configured for @info and @min_buffers, with video metas, but not active.
 * @transfers and @alarm may be NULL. */
GstBufferPool *gst_gpuseg_pool_new (GstGpusegContext *context, GstGpusegTransfers *transfers,
    GstGpusegAlarm *alarm, const GstVideoInfo *info, guint min_buffers);

/* Activates @pool if need be, and takes a buffer from it. */
GstBuffer *gst_gpuseg_pool_take (GstBufferPool *pool, GError **error);

/* Deactivates and drops *@pool, if there is one. Its buffers stay valid. */
void gst_gpuseg_pool_clear (GstBufferPool **pool);
