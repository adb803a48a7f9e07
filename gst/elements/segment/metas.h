/* The buffers that a segmenter's masks go into, and the metas and messages that carry them. For the
 * streaming thread. */
#pragma once

#include "core/element/base.h"
#include "segment/segmenter.h"

typedef struct GstGpusegMetas GstGpusegMetas;

GstGpusegMetas *gst_gpuseg_metas_new (GstGpusegBase *element);

/* Posts the messages that are pending first. */
void gst_gpuseg_metas_free (GstGpusegMetas *metas);

/* Has @segmenter do the frame, and attaches what it finds. @job has only its backdrop and its
 * stamp. */
gboolean gst_gpuseg_metas_process (GstGpusegMetas *metas, GsSegmenter *segmenter,
    const GsSettings *settings, const GstGpusegWork *work, GsSegmentJob job, GError **error);

/* Follows each frame, once it is fenced or has failed with @flow, and returns its flow. This is
 * where analytics-meta waits for objects. */
GstFlowReturn gst_gpuseg_metas_end_frame (
    GstGpusegMetas *metas, GstBuffer *out, GstFlowReturn flow);

/* A pool keeps as many buffers as were ever out at once, even if no later frame needs it. */
void gst_gpuseg_metas_drop_pools (GstGpusegMetas *metas);

/* Says that ids count from 1 again. */
void gst_gpuseg_metas_forget_tracks (GstGpusegMetas *metas);

/* Returns once every frame's messages have been posted. */
void gst_gpuseg_metas_drain (GstGpusegMetas *metas);
