/* What frames.h is for our own and ordinary memory, this is for foreign memory, which carries no
 * fence. For the streaming thread.
 *
 * An input is held until the device has read it, and let go by a thread of the bridge's, so that a
 * small pool never waits for another frame to arrive. An output is finished before it is pushed,
 * unless it has a stream that can wait in our place. */
#pragma once

#include "core/foreign/foreign.h"
#include "core/memory/frames.h"

typedef struct GstGpusegBridge GstGpusegBridge;

/* Both must outlive the bridge. */
GstGpusegBridge *gst_gpuseg_bridge_new (GstGpusegContext *context, GstGpusegFrames *frames);

/* The queue must be idle. */
void gst_gpuseg_bridge_free (GstGpusegBridge *bridge);

/* Gives the request's planes on the device, between the frames' begin and end, once for reading and
 * once for writing. What kernels cannot read in place is copied on the device. */
gboolean gst_gpuseg_bridge_open (GstGpusegBridge *bridge, const GstGpusegForeign *kind,
    const GstGpusegViewRequest *request, guint n_threads, GsFrame *frame, GError **error);

/* Follows every gst_gpuseg_frames_end(), even one that failed. After a success the output may be
 * pushed. */
gboolean gst_gpuseg_bridge_close (GstGpusegBridge *bridge, GError **error);

/* Sleeps until no buffer is held. */
void gst_gpuseg_bridge_drain (GstGpusegBridge *bridge);
