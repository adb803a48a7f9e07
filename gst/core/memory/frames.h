/* An element's way from GstBuffers to frames on its device: its queues, the staging for ordinary
 * memory, and the fences of the frames in flight. For the streaming thread, unless stated.
 *
 * A frame goes: begin, any reads and writes, enqueue the work, end. On the CPU back end reads and
 * writes are plain maps, which last until the end. */
#pragma once

#include "core/memory/memory.h"
#include "image/frame.h"

#include <gst/video/video.h>

/* The most frames that an element has enqueued and the device has not finished. */
#define GST_GPUSEG_FRAMES_IN_FLIGHT 3

typedef struct GstGpusegFrames GstGpusegFrames;

GstGpusegFrames *gst_gpuseg_frames_new (
    GstGpusegContext *context, GstGpusegTransfers *transfers, GError **error);

/* Sleeps until all work has ended. */
void gst_gpuseg_frames_free (GstGpusegFrames *frames);

/* Names the queues in $GPUSEG_TRACE. */
void gst_gpuseg_frames_set_name (GstGpusegFrames *frames, const char *name);

GsQueue *gst_gpuseg_frames_get_queue (GstGpusegFrames *frames);

/* While set, begin and drain fail with GS_ERROR_CANCELLED instead of sleeping. From any thread. */
void gst_gpuseg_frames_set_flushing (GstGpusegFrames *frames, gboolean flushing);

/* Sleeps until @fence has completed, unless flushing. */
gboolean gst_gpuseg_frames_wait (GstGpusegFrames *frames, GsEvent *fence, GError **error);

/* Sleeps while too many frames are in flight. Fails if the oldest one failed. */
gboolean gst_gpuseg_frames_begin (GstGpusegFrames *frames, GError **error);

/* Gives @buffer's planes on the device, uploading if need be; at most once a frame. Nothing keeps
 * the buffer: ordinary memory has been copied when this returns, and ours guards itself. @info
 * gives the layout of a buffer with no video meta. */
gboolean gst_gpuseg_frames_read (GstGpusegFrames *frames, GstBuffer *buffer,
    const GstVideoInfo *info, const GsFrameDesc *desc, guint n_threads, GsFrame *frame,
    GError **error);

/* The same for a buffer from a pool of ours, whose contents the work replaces. */
gboolean gst_gpuseg_frames_write (
    GstGpusegFrames *frames, GstBuffer *buffer, GsFrame *frame, GError **error);

/* The same, and keeps a reference to @buffer until the end, so that the caller may drop its own. */
gboolean gst_gpuseg_frames_write_kept (
    GstGpusegFrames *frames, GstBuffer *buffer, GsFrame *frame, GError **error);

/* Fences all that was read and written. It follows every successful begin, even if the work could
 * not be enqueued, and comes before any of the buffers is dropped. */
gboolean gst_gpuseg_frames_end (GstGpusegFrames *frames, GError **error);

/* The fence of the frame that has just ended well. Borrowed. */
GsEvent *gst_gpuseg_frames_peek_fence (GstGpusegFrames *frames);

/* Starts @buffer's download, if it is on our device only, for a reader on the host. */
gboolean gst_gpuseg_frames_prefetch (GstGpusegFrames *frames, GstBuffer *buffer, GError **error);

/* Sleeps until no frame is in flight. Fails if one failed. */
gboolean gst_gpuseg_frames_drain (GstGpusegFrames *frames, GError **error);
