/* All that gpusegment does to frames of one kind, with one model: input, network, mattes, render.
 */
#pragma once

#include "core/base.h"
#include "elements/segment/background.h"
#include "elements/segment/inference.h"

/* What an engine is built for. Building touches nothing that a running engine uses, so it may be
 * done on any thread. */
typedef struct {
  GstGpusegContext *context;
  GstGpusegAlarm *alarm;
  GsSegmentSettings *settings; /* only the input group is used */
  GsInference *inference;
  GdkPixbuf *background; /* may be NULL */
  GsRenderKind render;
  gboolean copies; /* GS_RENDER_NONE fills the output even if it is described as the input is */
  GsFrameDesc in, out;
  double pixel_aspect;
} GsEngineSpec;

typedef struct GsSegmentEngine GsSegmentEngine;

/* Takes references of its own to what @spec points at, except the context and the alarm. */
GsSegmentEngine *gs_segment_engine_new (const GsEngineSpec *spec, GError **error);

/* Its queued work must have ended. */
void gs_segment_engine_free (GsSegmentEngine *engine);

gboolean gs_segment_engine_matches (const GsSegmentEngine *engine, const GsEngineSpec *spec);

/* Sets the foreground, as the classes property does; on failure it stays as it was. */
gboolean gs_segment_engine_select (GsSegmentEngine *engine, const char *classes, GError **error);

/* Makes the next frame the first of a stream: no smoothing, no recurrent state. */
void gs_segment_engine_reset (GsSegmentEngine *engine);

/* Enqueues one frame, and adds its mask metas. */
gboolean gs_segment_engine_process (GsSegmentEngine *engine, GsQueue *queue,
    const GsSegmentSettings *settings, const GstGpusegWork *work, GError **error);

/* The rest follow gs_segment_engine_process() within the frame, for the output number @mask. */

const GsMatte *gs_segment_engine_get_matte (const GsSegmentEngine *engine, guint mask);

/* Returns a buffer that will hold a GsClassTally for each class. */
GstBuffer *gs_segment_engine_measure (
    GsSegmentEngine *engine, guint mask, GsQueue *queue, const GstGpusegWork *work, GError **error);

/* Returns a buffer that will hold the labels that lie on the frame, in rows with no padding. */
GstBuffer *gs_segment_engine_pack_labels (
    GsSegmentEngine *engine, guint mask, GsQueue *queue, const GstGpusegWork *work, GError **error);
