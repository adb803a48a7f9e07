/* Output for a reader that cannot use our memory. Such a frame is rendered as usual and then copied
 * on the host, so the streaming thread waits for it. */
#pragma once

#include <gst/video/video.h>

/* Returns an active pool of what the allocation @answer asks for, if that is memory with a file
 * descriptor, padded rows, or more alignment than ours has. Otherwise returns NULL: a pool that is
 * merely offered is declined, since its memory cannot carry a fence. */
GstBufferPool *gst_gpuseg_delivery_pool_new (GstQuery *answer);

/* Copies the picture that @info describes, on the host. The layouts may differ. */
gboolean gst_gpuseg_delivery_copy (
    GstBuffer *to, GstBuffer *from, const GstVideoInfo *info, GError **error);
