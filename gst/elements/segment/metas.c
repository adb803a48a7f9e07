#include "elements/segment/metas.h"

#include "core/memory/pool.h"
#include "core/meta/mask-meta.h"
#include "elements/segment/reporter.h"
#include "elements/segment/sightings.h"
#include "interop/analytics.h"

/* Hands out GRAY8 buffers of one size. */
typedef struct {
  GstBufferPool *pool;
  GsExtent size;
} Supply;

typedef struct {
  Supply planes, packed;
  GstBuffer *labels, *matte; /* this frame's; borrowed from it */
} MaskSupplies;

struct GstGpusegMetas {
  GstGpusegBase *element;
  MaskSupplies masks[GS_MAX_MASKS];
  GsMaskPlanes planes[GS_MAX_MASKS];
  Supply tallies, scenes;
  GsPlane scene;
  GstBuffer *scene_buffer; /* this frame's; borrowed from it */
  GsReporter *reporter;

  /* For analytics-meta. */
  GstGpusegObjects *awaited; /* this frame's, until it ends */
  GstGpusegFrames *frames;
  GsSightings *sightings;
  gboolean warned_of_analytics;
};

GstGpusegMetas *
gst_gpuseg_metas_new (GstGpusegBase *element)
{
  GstGpusegMetas *self = g_new0 (GstGpusegMetas, 1);
  self->element = element;
  return self;
}

void
gst_gpuseg_metas_drop_pools (GstGpusegMetas *self)
{
  for (guint i = 0; i < G_N_ELEMENTS (self->masks); i++) {
    gst_gpuseg_pool_clear (&self->masks[i].planes.pool);
    gst_gpuseg_pool_clear (&self->masks[i].packed.pool);
  }
  gst_gpuseg_pool_clear (&self->tallies.pool);
  gst_gpuseg_pool_clear (&self->scenes.pool);
}

void
gst_gpuseg_metas_free (GstGpusegMetas *self)
{
  gst_gpuseg_metas_drain (self);
  gst_gpuseg_metas_forget_tracks (self);
  gst_gpuseg_metas_drop_pools (self);
  g_free (self);
}

/* Takes a buffer for this frame's work to write. It is borrowed from the frame, until its end. */
static GstBuffer *
take (GstGpusegMetas *self, Supply *supply, GsExtent size, const GstGpusegWork *work,
    GsPlane *plane, GError **error)
{
  GstVideoInfo info;
  GsFrame frame;

  if (!supply->pool || size.width != supply->size.width || size.height != supply->size.height) {
    gst_gpuseg_pool_clear (&supply->pool);
    gst_video_info_set_format (&info, GST_VIDEO_FORMAT_GRAY8, size.width, size.height);
    supply->pool = gst_gpuseg_pool_new (
        gst_gpuseg_base_get_context (self->element), NULL, self->element->alarm, &info, 0);
    supply->size = size;
  }

  g_autoptr (GstBuffer) buffer = gst_gpuseg_pool_take (supply->pool, error);
  if (!buffer || !gst_gpuseg_frames_write_kept (work->frames, buffer, &frame, error))
    return NULL;
  *plane = frame.planes[0];
  return buffer;
}

static void
check_analytics (GstGpusegMetas *self)
{
  if (gst_gpuseg_analytics_has_masks () || self->warned_of_analytics)
    return;

  g_autoptr (GError) warning = g_error_new (GS_ERROR, GS_ERROR_INVALID,
      "analytics-meta needs the plugin to be built with GStreamer 1.26 or later%s",
      gst_gpuseg_analytics_has_boxes () ? " for masks; objects get their boxes and tracks" : "");
  gst_gpuseg_base_post_warning (self->element, warning);
  self->warned_of_analytics = TRUE;
}

static gboolean
attach_labels (GstGpusegMetas *self, const GsMask *mask, Supply *supply, const GsMaskRun *run,
    const GstGpusegWork *work, GError **error)
{
  GsPlane plane;
  GsExtent size;
  GstBuffer *labels = take (self, supply, mask->matte->config.size, work, &plane, error);
  if (!labels || !gs_matte_pack_labels (mask->matte, run, plane.buffer, &size, error))
    return FALSE;

  GstVideoMeta *layout = gst_buffer_get_video_meta (labels);
  layout->width = layout->stride[0] = size.width;
  layout->height = size.height;
  gst_gpuseg_analytics_attach (work->out_buffer, work->source.width, work->source.height,
      gst_buffer_ref (labels), (const char *const *) mask->label_names);
  return TRUE;
}

/* The standard metas hold values of the host's, so they cannot be attached without waiting. */
static gboolean
attach_objects (GstGpusegMetas *self, GstGpusegObjects *objects, GstBuffer *out, GError **error)
{
  const GstSegment *segment = &GST_BASE_TRANSFORM (self->element)->segment;
  const GstClockTime now = segment->format == GST_FORMAT_TIME
      ? gst_segment_to_running_time (segment, GST_FORMAT_TIME, GST_BUFFER_PTS (out))
      : GST_CLOCK_TIME_NONE;
  const GsResults *results;

  if (!gst_gpuseg_base_wait (self->element, gst_gpuseg_frames_peek_fence (self->frames), error) ||
      !(results = gst_gpuseg_objects_read (objects, error)))
    return FALSE;
  if (!self->sightings)
    self->sightings = gs_sightings_new ();
  gst_gpuseg_analytics_begin_objects (out, results->count);
  for (guint i = 0; i < results->count; i++) {
    const GsResult *object = &results->objects[i];
    gst_gpuseg_analytics_attach_object (
        out, object, gs_sightings_note (self->sightings, object->id, now), now);
  }
  return TRUE;
}

static gboolean
report_labels (GstGpusegMetas *self, const GsMask *mask, const GsMaskRun *run,
    const GstGpusegWork *work, GError **error)
{
  const GsExtent size = { sizeof (GsClassTally), GS_MATTE_MAX_CLASSES };
  GstBuffer *tallies;
  GsPlane plane;

  if (!(tallies = take (self, &self->tallies, size, work, &plane, error)) ||
      !gs_matte_measure (mask->matte, run, plane.buffer, error))
    return FALSE;
  gs_reporter_add_tallies (self->reporter, work->in_buffer,
      (GsExtent){ work->source.width, work->source.height }, mask, gst_buffer_ref (tallies));
  return TRUE;
}

static gboolean
take_planes (
    GstGpusegMetas *self, const GsAnswer *answer, const GstGpusegWork *work, GError **error)
{
  for (guint i = 0; i < answer->n_masks; i++) {
    const GsExtent size = answer->masks[i].matte->config.size;
    MaskSupplies *own = &self->masks[i];

    if (!(own->labels = take (self, &own->planes, size, work, &self->planes[i].labels, error)) ||
        !(own->matte = take (self, &own->planes, size, work, &self->planes[i].matte, error)))
      return FALSE;
  }

  const GsExtent block = { GS_MAX_FRAME_SIZE,
    gs_scene_layout_get_size (answer->scene) / GS_MAX_FRAME_SIZE + 1 };
  self->scene = (GsPlane){ 0 };
  return !gs_answer_has_objects (answer) ||
      (self->scene_buffer = take (self, &self->scenes, block, work, &self->scene, error));
}

static gboolean
add_metas (GstGpusegMetas *self, const GsSegmenter *segmenter, guint index,
    const GsSettings *settings, const GsMaskRun *run, const GstGpusegWork *work, GError **error)
{
  const GsAnswer *answer = gs_segmenter_get_answer (segmenter);
  const GsMask *mask = &answer->masks[index];
  const GsResultsKey key = gs_segmenter_get_key (segmenter, index);
  MaskSupplies *own = &self->masks[index];
  g_autoptr (GstGpusegObjects) objects = gs_answer_has_objects (answer)
      ? gst_gpuseg_objects_new (&key, self->scene_buffer, NULL)
      : gst_gpuseg_objects_new (&key, own->labels, own->matte);
  double matrix[9];

  gs_matte_get_matrix (mask->matte, matrix);
  gst_gpuseg_mask_meta_add (work->out_buffer, mask->name, own->labels, own->matte,
      (const char *const *) mask->label_names, matrix);
  gst_gpuseg_objects_meta_add (work->out_buffer, objects);
  if (!gs_answer_has_objects (answer))
    return (!settings->analytics_meta || !gst_gpuseg_analytics_has_masks () ||
               attach_labels (self, mask, &own->packed, run, work, error)) &&
        (!settings->post_messages || report_labels (self, mask, run, work, error));

  if (settings->post_messages)
    gs_reporter_add_objects (self->reporter, work->in_buffer, mask->name, objects);
  if (settings->analytics_meta && gst_gpuseg_analytics_has_boxes ()) {
    self->awaited = g_steal_pointer (&objects);
    self->frames = work->frames;
  }
  return TRUE;
}

gboolean
gst_gpuseg_metas_process (GstGpusegMetas *self, GsSegmenter *segmenter, const GsSettings *settings,
    const GstGpusegWork *work, GsSegmentJob job, GError **error)
{
  const GsAnswer *answer = gs_segmenter_get_answer (segmenter);
  const GsMaskRun run = { gs_segmenter_get_stages (segmenter), self->element->queue,
    work->n_threads };
  const GstVideoInfo *info = &self->element->in_info;
  const GstClockTime duration = GST_BUFFER_DURATION (work->in_buffer);
  const GstSegment *segment = &GST_BASE_TRANSFORM (self->element)->segment;
  GstClockTime time = 0;
  /* A frame may lie before its segment, as after a seek. */
  const int sign = segment->format == GST_FORMAT_TIME
      ? gst_segment_to_stream_time_full (
            segment, GST_FORMAT_TIME, GST_BUFFER_PTS (work->in_buffer), &time)
      : 0;

  if (settings->analytics_meta)
    check_analytics (self);
  if (!take_planes (self, answer, work, error) ||
      (settings->post_messages && !self->reporter &&
          !(self->reporter = gs_reporter_new (GST_BASE_TRANSFORM (self->element), error))))
    return FALSE;

  job = (GsSegmentJob){
    .queue = run.queue,
    .n_threads = run.n_threads,
    .settings = settings,
    .in = &work->in,
    .out = &work->out,
    .backdrop = job.backdrop,
    .planes = self->planes,
    .scene = self->scene.buffer,
    .frame_rate = info->fps_n                            ? (double) info->fps_n / info->fps_d
        : duration && GST_CLOCK_TIME_IS_VALID (duration) ? (double) GST_SECOND / duration
                                                         : 0,
    .is_discontinuous = GST_BUFFER_IS_DISCONT (work->in_buffer),
    .has_time = sign != 0,
    .time = sign * (double) time / GST_SECOND,
    .stamp = job.stamp,
  };
  if (!gs_segmenter_process (segmenter, &job, error))
    return FALSE;
  /* A buffer lists its metas in the order of their adding. */
  for (guint i = 0; i < answer->n_masks; i++) {
    if (!add_metas (self, segmenter, i, settings, &run, work, error))
      return FALSE;
  }
  return TRUE;
}

GstFlowReturn
gst_gpuseg_metas_end_frame (GstGpusegMetas *self, GstBuffer *out, GstFlowReturn flow)
{
  g_autoptr (GstGpusegObjects) awaited = g_steal_pointer (&self->awaited);
  g_autoptr (GError) error = NULL;

  if (flow == GST_FLOW_OK && awaited && !attach_objects (self, awaited, out, &error))
    flow = gst_gpuseg_base_fail_frame (self->element, error);
  if (self->reporter)
    gs_reporter_release (self->reporter, flow == GST_FLOW_OK);
  return flow;
}

void
gst_gpuseg_metas_forget_tracks (GstGpusegMetas *self)
{
  g_clear_pointer (&self->sightings, gs_sightings_free);
}

void
gst_gpuseg_metas_drain (GstGpusegMetas *self)
{
  g_clear_pointer (&self->reporter, gs_reporter_free);
}
