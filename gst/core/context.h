/* The private side of GstGpusegContext, and the protocol by which elements share one. */
#pragma once

#include "core/gpuseg.h"
#include "device/device.h"

GST_DEBUG_CATEGORY_EXTERN (gst_gpuseg_debug);
#define GST_CAT_DEFAULT gst_gpuseg_debug

/* Borrowed. */
GsDevice *gst_gpuseg_context_get_device (GstGpusegContext *context);

/* Enqueues a download for a memory whose element may be long gone. The source must be complete, so
 * that one download never holds up another's. */
GsEvent *gst_gpuseg_context_download (GstGpusegContext *context, const GsBuffer *to,
    const GsBuffer *from, gsize size, GError **error);

/* Returns the first context that suits @backend and @id of: one set on @element, a neighbour's, the
 * application's, a new one. GS_BACKEND_AUTO and -1 are suited by any. Call with no lock held. */
GstGpusegContext *gst_gpuseg_context_find (
    GstElement *element, GsBackend backend, int id, GError **error);

/* Answers a context query, if it is of our type and @context (which may be NULL) suits it. */
gboolean gst_gpuseg_context_answer (GstGpusegContext *context, GstQuery *query);
