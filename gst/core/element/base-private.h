/* Shared by the base class's files: base.c (properties and states), base-negotiate.c (caps and
 * allocation), base-stream.c (frames and events) and base-qos.c (overload). */
#pragma once

#include "core/element/base.h"
#include "core/element/pacer.h"
#include "core/foreign/bridge.h"

typedef struct {
  /* Under the object lock. */
  GsBackend backend;
  int device_id;
  guint n_threads;
  GstGpusegContext *context;
  GstGpusegTransfers *transfers;
  GstGpusegFrames *frames; /* the streaming thread reads this without the lock */
  const char *backend_name;
  char *device_name;
  guint usable_kinds; /* of foreign memory, while there is a context */

  GstGpusegPacer *pacer;
  GstPadChainFunction parent_chain;
  _Atomic guint64 n_frames;
  atomic_bool stale;      /* configure() is due */
  atomic_bool stopped;    /* from the beginning of a stop to the end of the next start */
  _Atomic gint64 started; /* monotonic time */

  /* The streaming thread's. */
  GstGpusegMode mode;
  gboolean negotiating;
  GstCaps *in_caps, *out_caps;       /* what the settings are for; NULL if they are for nothing */
  GstVideoColorimetry memory_colour; /* what the last foreign input named itself, or zero */
  GstBufferPool *pool;
  GstBufferPool *delivery;                    /* see delivery.h */
  const GstGpusegForeign *in_kind, *out_kind; /* NULL for plain caps */
  GstGpusegBridge *bridge;                    /* from the first foreign caps on */
  GstBufferPool *offered;                     /* downstream's, with foreign caps */
  guint peer_holds;                           /* frames */
  gboolean peer_reads_on_device;
  gboolean peer_reads_video_meta;
} GstGpusegBasePrivate;

GstGpusegBasePrivate *gst_gpuseg_base_private (gpointer base);

/* GstBaseTransform's own methods, to chain up to. */
GstBaseTransformClass *gst_gpuseg_base_parent (void);

/* An empty buffer may stand for a gap in time. It holds no frame to misread. */
static inline gboolean
gst_gpuseg_buffer_is_gap (GstBuffer *buffer)
{
  return GST_BUFFER_FLAG_IS_SET (buffer, GST_BUFFER_FLAG_GAP) && gst_buffer_get_size (buffer) == 0;
}

/* Calls configure() once the queue is idle. A stop ends it between two programs' builds, with
 * GS_ERROR_CANCELLED. */
gboolean gst_gpuseg_base_configure (GstGpusegBase *base, GError **error);

/* For each frame, before any renegotiation. Asks for one if @buffer's memory names other colours
 * than were assumed. */
void gst_gpuseg_base_follow_memory (GstGpusegBase *base, GstBuffer *buffer);

/* For each frame, after any renegotiation. Sees that the settings are for the caps that the pads
 * have, and posts the error if they cannot be. */
GstFlowReturn gst_gpuseg_base_follow_pads (GstGpusegBase *base);

/* Wakes a streaming thread that sleeps on a fence. From any thread. */
void gst_gpuseg_base_set_flushing (GstGpusegBase *base, gboolean flushing);

gboolean gst_gpuseg_base_query_sink_caps (GstBaseTransform *transform, GstQuery *query);

/* Counts a frame's work, which began at the monotonic time @begun, towards the thread's pace. */
void gst_gpuseg_base_note_work (GstGpusegBase *base, gint64 begun, GsEvent *fence);

void gst_gpuseg_base_init_qos (GstGpusegBase *base);
void gst_gpuseg_base_install_qos (GstBaseTransformClass *klass);
void gst_gpuseg_base_install_negotiation (GstBaseTransformClass *klass);
void gst_gpuseg_base_install_streaming (GstBaseTransformClass *klass);
