/* The base class of every element. It owns the context, queues, pools, fences and transfers, the
 * common properties, and the choice of output format. A subclass says what it does to a frame. */
#pragma once

#include "core/memory/frames.h"

#include <gst/base/gstbasetransform.h>

#define GST_TYPE_GPUSEG_BASE (gst_gpuseg_base_get_type ())
#define GST_GPUSEG_BASE(object) ((GstGpusegBase *) (object))
#define GST_GPUSEG_BASE_CLASS(klass) ((GstGpusegBaseClass *) (klass))
#define GST_GPUSEG_BASE_GET_CLASS(object) ((GstGpusegBaseClass *) G_OBJECT_GET_CLASS (object))

typedef enum {
  GST_GPUSEG_MODE_RENDER,      /* process() writes a new frame */
  GST_GPUSEG_MODE_ANNOTATE,    /* process() only reads, and adds metas to the frame as it is */
  GST_GPUSEG_MODE_PASSTHROUGH, /* the buffer goes on untouched, with no call to process() */
} GstGpusegMode;

/* One frame's work. Enqueue on the base's queue; the frames are ready in that queue's order. */
typedef struct {
  GstBuffer *in_buffer;
  GstBuffer *out_buffer; /* writable, with the input's timing, flags and the metas that stay true */
  GsFrame in;            /* as in_desc says */
  GsFrame out;           /* as out_desc says; only when rendering */
  GsRect source;         /* the picture within @in: its crop meta, else the caps' size */
  guint n_threads;
  GstGpusegFrames *frames; /* to write further buffers under the same fence */
} GstGpusegWork;

typedef struct {
  GstBaseTransform parent;

  /* Read-only, for the streaming thread and start(). */
  GsDevice *device;
  GsQueue *queue;
  GstGpusegAlarm *alarm; /* for pools; a new one after each stop */
  /* From the caps, with explicit colorimetry. in_desc has the size of the whole buffer, which is
   * larger than in_info's when a crop meta picks the picture. */
  GstVideoInfo in_info, out_info;
  GsFrameDesc in_desc, out_desc;
} GstGpusegBase;

typedef struct {
  GstBaseTransformClass parent_class;

  /* Whether the element moves pixels. If so it is given crop metas, and metas tagged with size or
   * orientation are left for process() to carry over. */
  gboolean changes_geometry;

  /* Optional. Whether the output is a mask, which has nothing of the input's colour. Called from
   * any thread. */
  gboolean (*draws_mask) (GstGpusegBase *base);

  /* Optional. Widens the size fields of @structure, which is from the pad of @direction, into what
   * the other pad can have. Called from any thread. */
  void (*open_size) (GstGpusegBase *base, GstPadDirection direction, GstStructure *structure);

  /* Optional. Fixates the size fields of @to, given the fixed @from on the pad of @direction. An
   * error is posted and ends negotiation. */
  gboolean (*fixate_size) (GstGpusegBase *base, GstPadDirection direction, const GstStructure *from,
      GstStructure *to, GError **error);

  /* The rest run on the streaming thread, and any error is posted for them. */

  /* Builds what frames need. Called for new caps, a new in_desc, and after
   * gst_gpuseg_base_invalidate(), always with the queue idle. It replaces what it built before. */
  gboolean (*configure) (GstGpusegBase *base, GError **error);

  /* Frees all that was built, if anything, at PAUSED to READY. The queue is idle. */
  void (*release) (GstGpusegBase *base);

  /* Optional. Called first for each frame, after controlled properties are synchronised: the place
   * to take a snapshot of properties, set the mode, or invalidate. */
  gboolean (*begin_frame) (GstGpusegBase *base, GstBuffer *buffer, GError **error);

  gboolean (*process) (GstGpusegBase *base, const GstGpusegWork *work, GError **error);
} GstGpusegBaseClass;

GType gst_gpuseg_base_get_type (void);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (GstGpusegBase, gst_object_unref)

/* Has configure() called again before the next process(). From any thread. */
void gst_gpuseg_base_invalidate (GstGpusegBase *base);

/* From configure() or begin_frame(). New caps reset the mode to rendering. The other modes need
 * gst_gpuseg_base_is_same_picture(), and a buffer with no crop meta if the class changes geometry.
 */
void gst_gpuseg_base_set_mode (GstGpusegBase *base, GstGpusegMode mode);

/* Whether the caps agree in format, size, colour and memory, so that an input is a valid output. */
gboolean gst_gpuseg_base_is_same_picture (GstGpusegBase *base);

/* Whether either caps name another party's device memory. Such a frame cannot be annotated: that
 * may take a copy of the buffer, which would outlast the memory that it only describes. */
gboolean gst_gpuseg_base_has_foreign_memory (GstGpusegBase *base);

/* Sleeps until @event has completed, or fails with GS_ERROR_CANCELLED at a flush. */
gboolean gst_gpuseg_base_wait (GstGpusegBase *base, GsEvent *event, GError **error);

/* The n-threads property. */
guint gst_gpuseg_base_get_n_threads (GstGpusegBase *base);

/* Borrowed; from NULL to READY until READY to NULL. */
GstGpusegContext *gst_gpuseg_base_get_context (GstGpusegBase *base);

/* Posts @error on the bus, unless the element has posted one since it started or flushed. */
void gst_gpuseg_base_post_error (GstGpusegBase *base, const GError *error);
void gst_gpuseg_base_post_warning (GstGpusegBase *base, const GError *error);

/* Returns the flow of a frame that has met @error, and posts it unless it is a flush. */
GstFlowReturn gst_gpuseg_base_fail_frame (GstGpusegBase *base, const GError *error);
