/* What the decoders whose answer is a scene of objects share. */
#pragma once

#include "segment/decode/decoder.h"

/* A matte for the frame, as fine as the finest view sees it. */
GsMatte *gs_scene_matte_new (const GsAnswerSetup *setup, GError **error);

/* @has_labels is as in GsSceneSource. */
gboolean gs_scene_draw (GsMatte *matte, const GsDecodeJob *job, GsSceneSource source,
    gboolean has_labels, GError **error);

/* The frames in a second, or else a usual number. */
double gs_decode_job_get_rate (const GsDecodeJob *job);

/* The frames for which a lost object's mask stays. */
int gs_decode_job_get_hold (const GsDecodeJob *job);
