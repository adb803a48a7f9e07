/* The storage behind our GstMemory: a device side and a pinned host side, each allocated on first
 * use, and the events that order their use. All functions are thread-safe.
 *
 * On an integrated GPU both sides are one buffer. Its uploads and downloads only hand it over, and
 * are not reported.
 *
 * Since a block waits for its own events before it is rewritten or freed, nobody needs to keep a
 * buffer alive until the device has read it. */
#pragma once

#include "core/context.h"

typedef struct GstGpusegBlock GstGpusegBlock;

/* @context must outlive the block. */
GstGpusegBlock *gst_gpuseg_block_new (GstGpusegContext *context, gsize size);

/* Sleeps until the device has finished with the block. */
void gst_gpuseg_block_free (GstGpusegBlock *block);

gsize gst_gpuseg_block_get_size (const GstGpusegBlock *block);

/* Forgets the contents, and any failure, before the block holds another frame. */
void gst_gpuseg_block_discard (GstGpusegBlock *block);

/* Sleeps until the host side is current, and returns it. Sets @downloaded if that took a copy.
 * Fails if the work that wrote the block failed. */
guint8 *gst_gpuseg_block_map (
    GstGpusegBlock *block, gboolean write, gboolean *downloaded, GError **error);

/* Says that the host side has changed. */
void gst_gpuseg_block_touch (GstGpusegBlock *block);

/* The rest never block. Each returns the device side, usable from this point in @queue, and is
 * followed by its _end with an event from after that use. */

/* If the device side is stale, uploads on @upload_queue and sets @uploaded. */
const GsBuffer *gst_gpuseg_block_begin_read (GstGpusegBlock *block, GsQueue *queue,
    GsQueue *upload_queue, gboolean *uploaded, GError **error);
void gst_gpuseg_block_end_read (GstGpusegBlock *block, GsEvent *fence);

const GsBuffer *gst_gpuseg_block_begin_write (
    GstGpusegBlock *block, GsQueue *queue, GError **error);
void gst_gpuseg_block_end_write (GstGpusegBlock *block, GsEvent *fence);

/* If the host side is stale, enqueues a download, and sets @downloaded. */
gboolean gst_gpuseg_block_prefetch (
    GstGpusegBlock *block, GsQueue *queue, gboolean *downloaded, GError **error);
