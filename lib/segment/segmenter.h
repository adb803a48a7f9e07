/* All that is done to frames of one kind with one model: input, runner, decoder, matte, render. */
#pragma once

#include "segment/background.h"
#include "segment/decode/decoder.h"
#include "segment/notices.h"
#include "segment/results/results.h"

/* What a segmenter is built for. Building touches nothing that a running segmenter uses, so it may
 * be done on any thread. */
typedef struct {
  GsDevice *device;
  GsSettings *settings; /* only the input group is used */
  GsRunner *runner;
  GdkPixbuf *background; /* may be NULL */
  GsVideoLoadFunc load_video;
  GsRenderKind render;
  GsStreamDesc stream;
} GsSegmenterSpec;

/* The upright size of the region that the network looks at, which a model's open sizes follow. */
gboolean gs_segmenter_spec_get_view (const GsSegmenterSpec *spec, GsExtent *size, GError **error);

/* Slow: a runner for @spec, whose own is ignored. @model is opened as the settings say if it is
 * NULL. Fails if their classes and objects do not suit it and @render. */
GsRunner *gs_segmenter_spec_new_runner (const GsSegmenterSpec *spec, GsModel *model,
    GsRenderKind render, guint n_threads, GError **error);

typedef struct GsSegmenter GsSegmenter;

/* Takes references of its own to what @spec points at, except the device. */
GsSegmenter *gs_segmenter_new (const GsSegmenterSpec *spec, GError **error);

/* Its queued work must have ended. */
void gs_segmenter_free (GsSegmenter *segmenter);

gboolean gs_segmenter_matches (const GsSegmenter *segmenter, const GsSegmenterSpec *spec);

/* Takes over the tracks of @earlier, which has done the stream's last frame; or, where they do not
 * fit, only the count of their ids. With the queue idle. */
gboolean gs_segmenter_succeed (GsSegmenter *segmenter, GsSegmenter *earlier, GError **error);

/* Sets the foreground, with the queue idle; on failure it stays as it was. If that is everything,
 * a render that hides the background hides it all. */
gboolean gs_segmenter_select (
    GsSegmenter *segmenter, const char *classes, const char *objects, GError **error);

/* Makes the next frame the first of a stream: no smoothing, recurrent state or tracks. The prompts
 * setting applies afresh. */
void gs_segmenter_reset (GsSegmenter *segmenter);

const GsSegmenterSpec *gs_segmenter_get_spec (const GsSegmenter *segmenter);

/* The same, but prompted objects stay, with the memory of their prompts. */
void gs_segmenter_seek (GsSegmenter *segmenter);

/* For the next frame. Fails if the model takes no prompts. */
gboolean gs_segmenter_add_cue (GsSegmenter *segmenter, const GsCue *cue, GError **error);

/* The stream has ended, which may leave a warning. */
void gs_segmenter_end (GsSegmenter *segmenter);

/* The next reason why a prompt has been ignored, or NULL. The caller frees it. */
GError *gs_segmenter_take_warning (GsSegmenter *segmenter);

/* The masks that each frame gets. */
const GsAnswer *gs_segmenter_get_answer (const GsSegmenter *segmenter);
GsNotices *gs_segmenter_get_notices (const GsSegmenter *segmenter);

/* How to read what the last frame has left for mask @index. */
GsResultsKey gs_segmenter_get_key (const GsSegmenter *segmenter, guint index);

/* The stages for further work on the mattes. */
GsStages *gs_segmenter_get_stages (const GsSegmenter *segmenter);

/* The background that is drawn, or NULL. */
GdkPixbuf *gs_segmenter_get_background (const GsSegmenter *segmenter);

/* A frame like the output, which stands in for the background. */
typedef struct {
  GsFrame frame;
  guint64 serial; /* differs when its picture does; 0 if there is none */
} GsBackdrop;

/* One frame. All memory is the caller's. */
typedef struct {
  GsQueue *queue;
  guint n_threads;
  const GsSettings *settings; /* only the frame group is used */
  const GsFrame *in;
  const GsFrame *out; /* unused if nothing is drawn or copied */
  GsBackdrop backdrop;
  const GsMaskPlanes *planes; /* for each mask */
  const GsBuffer *scene;      /* of the size that the answer gives, if it has objects */
  double frame_rate;          /* 0 if unknown */
  gboolean is_discontinuous;  /* frames are missing before it */
  gboolean has_time;          /* else frames are counted, from a reset */
  double time;                /* in the stream, in seconds, as prompts have it */
  gint64 stamp;               /* what a click names the frame by; it grows until a seek */
} GsSegmentJob;

/* Enqueues the frame's work, and neither allocates nor waits. */
gboolean gs_segmenter_process (GsSegmenter *segmenter, const GsSegmentJob *job, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsSegmenter, gs_segmenter_free)
