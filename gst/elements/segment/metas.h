/* The buffers that a segmenter's masks go into, and the metas and messages that carry them. For the
 * streaming thread. */
#pragma once

#include "core/element/base.h"
#include "segment/segmenter.h"

typedef struct GstGpusegMetas GstGpusegMetas;

GstGpusegMetas *gst_gpuseg_metas_new (GstGpusegBase *element);

/* Posts the messages that are pending first. */
void gst_gpuseg_metas_free (GstGpusegMetas *metas);

/* Has @segmenter do the frame, and attaches what it finds. */
gboolean gst_gpuseg_metas_process (GstGpusegMetas *metas, GsSegmenter *segmenter,
    const GsSettings *settings, const GstGpusegWork *work, GError **error);

/* Follows each frame, once it is fenced or has failed. */
void gst_gpuseg_metas_end_frame (GstGpusegMetas *metas, gboolean succeeded);

/* Returns once every frame's messages have been posted. */
void gst_gpuseg_metas_drain (GstGpusegMetas *metas);
