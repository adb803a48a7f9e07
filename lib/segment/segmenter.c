#include "segment/segmenter.h"

#include "segment/decode/scene.h"
#include "segment/views.h"

/* A subject that is shown may move by this many cells under a kept mask. One that is hidden may be
 * any change at all. */
#define SUBJECT_SLACK 2

struct GsSegmenter {
  GsSegmenterSpec spec;
  GsInput *input;
  const GsAnswerOps *ops;
  GsAnswer *answer;
  GPtrArray *legends; /* for each mask */
  GsNotices *notices;
  GsClassSet classes;

  /* Renders keep the format, so another one is reached first. */
  GsPass *convert;
  GsBuffer *converted_buffer, *background_buffer;
  GsFrame converted, background;

  GsStages *stages;
  GsGuide *guide;
  GsRender *render;

  double next_time; /* of a frame that does not say */
  gboolean has_past;
  gboolean knows_motion; /* the guide has seen the last inference's frame and every one since */
  guint since_inference; /* frames */
  /* Whether the last inference's masks can be kept, and the settings that they were made with. */
  gboolean can_keep, invert;
  double threshold;
};

gboolean
gs_segmenter_spec_get_view (const GsSegmenterSpec *spec, GsExtent *size, GError **error)
{
  GsRect region;

  if (!gs_views_find_region (spec->settings,
          (GsExtent){ spec->stream.in.width, spec->stream.in.height }, &region, error))
    return FALSE;
  *size = gs_orientation_turn_size (
      spec->stream.orientation, (GsExtent){ region.width, region.height });
  return TRUE;
}

/* The frames that the stages work on. */
static const GsFrameDesc *
get_picture (const GsSegmenterSpec *spec)
{
  return gs_render_is_grey (spec->render) ? &spec->stream.in : &spec->stream.out;
}

static GsStages *
new_stages (const GsSegmenterSpec *spec, GError **error)
{
  const GsNetwork *network = spec->runner->network;
  const GsExtent frame = { spec->stream.in.width, spec->stream.in.height };
  const GsStageExtras extras = network->head ? GS_STAGES_OBJECTS
      : network->sam                         ? GS_STAGES_FOLLOWING | GS_STAGES_SCENE
      : gs_views_are_whole (spec->settings, spec->runner->n_views, frame) ? 0
                                                                          : GS_STAGES_MOSAIC;

  return gs_stages_new (
      spec->device, get_picture (spec), extras | gs_render_get_extras (spec->render), error);
}

/* The stages take nearly as long to compile as a small network. The device keeps their programs
 * for the segmenter that follows. */
static gboolean
build_plans_or_stages (guint index, gpointer data, GError **error)
{
  const GsSegmenterSpec *spec = data;

  if (index == 0)
    return gs_runner_build (spec->runner, spec->device, error);
  g_autoptr (GsStages) stages = new_stages (spec, error);
  return stages != NULL;
}

GsRunner *
gs_segmenter_spec_new_runner (const GsSegmenterSpec *spec, GsModel *model, GsRenderKind render,
    guint n_threads, GError **error)
{
  GsSettings *settings = spec->settings;
  GsSegmenterSpec next = *spec;
  GsExtent view;
  g_autoptr (GsRunner) runner = gs_segmenter_spec_get_view (spec, &view, error)
      ? gs_runner_prepare (settings, model, view, n_threads, error)
      : NULL;

  next.runner = runner;
  /* With the wrong classes, a render would show what it is meant to hide. */
  if (!runner || !gs_runner_check_classes (runner, settings->classes, render, error) ||
      !gs_runner_check_objects (runner, settings->objects, error) ||
      !gs_device_build_all (spec->device, 2, build_plans_or_stages, &next, error))
    return NULL;
  return g_steal_pointer (&runner);
}

static gboolean
build_conversion (GsSegmenter *self, GError **error)
{
  const GsStreamDesc *stream = &self->spec.stream;
  const GsPassConfig config = {
    .in = stream->in, .out = stream->out, .map = GS_MAP_RESIZE, .method = GS_METHOD_BILINEAR
  };

  if (!(self->convert = gs_pass_new (self->spec.device, &config, error)))
    return FALSE;
  return self->spec.render == GS_RENDER_NONE ||
      (self->converted_buffer =
              gs_frame_allocate (self->spec.device, &config.out, &self->converted, error));
}

static gboolean
build_answer (GsSegmenter *self, GError **error)
{
  const GsSegmenterSpec *spec = &self->spec;
  const GsNetwork *network = spec->runner->network;
  const GsAnswerSetup setup = { self->stages, spec->runner, self->input, &spec->stream,
    spec->settings, spec->render };

  for (guint i = 0; i < network->n_masks; i++)
    g_ptr_array_add (
        self->legends, gs_legend_new (network->masks[i].name, network->masks[i].class_names));
  self->ops = spec->runner->network->decoder->ops;
  return gs_class_set_parse (&self->classes, &spec->runner->network->masks[0], NULL, error) &&
      (self->answer = self->ops->create (&setup, error));
}

static gboolean
build (GsSegmenter *self, GError **error)
{
  const GsSegmenterSpec *spec = &self->spec;
  const GsStreamDesc *stream = &spec->stream;
  const gboolean converts = !gs_frame_desc_equal (get_picture (spec), &stream->in) ||
      (spec->render == GS_RENDER_NONE && stream->copies);

  if (!(self->input = gs_input_new (spec->device, spec->runner, stream, spec->settings, error)) ||
      (converts && !build_conversion (self, error)) || !(self->stages = new_stages (spec, error)) ||
      !(self->notices = gs_notices_new (spec->device, error)) || !build_answer (self, error))
    return FALSE;

  const GsMatte *matte = self->answer->masks[0].matte;
  if (!(self->guide = gs_guide_new (self->stages, &matte->from_frame, error)))
    return FALSE;
  if (spec->render == GS_RENDER_REPLACE && spec->background &&
      !(self->background_buffer = gs_background_cover (
            spec->background, spec->device, stream, &self->background, error)))
    return FALSE;

  const GsRenderConfig render = { spec->render, matte, self->guide, stream->orientation,
    (const char *const *) spec->runner->network->masks[0].class_names,
    spec->settings->max_objects };
  return spec->render == GS_RENDER_NONE ||
      (self->render = gs_render_new (self->stages, &render, error));
}

GsSegmenter *
gs_segmenter_new (const GsSegmenterSpec *spec, GError **error)
{
  g_autoptr (GsSegmenter) self = g_new0 (GsSegmenter, 1);

  self->spec = *spec;
  self->legends = g_ptr_array_new_with_free_func ((GDestroyNotify) gs_legend_unref);
  gs_settings_ref (spec->settings);
  gs_runner_ref (spec->runner);
  if (spec->background)
    g_object_ref (spec->background);
  return build (self, error) ? g_steal_pointer (&self) : NULL;
}

void
gs_segmenter_free (GsSegmenter *self)
{
  gs_render_free (self->render);
  gs_guide_free (self->guide);
  if (self->answer)
    self->ops->free (self->answer);
  g_ptr_array_unref (self->legends);
  g_clear_pointer (&self->notices, gs_notices_free);
  gs_stages_free (self->stages);
  gs_buffer_free (self->background_buffer);
  gs_buffer_free (self->converted_buffer);
  g_clear_pointer (&self->convert, gs_pass_free);
  g_clear_pointer (&self->input, gs_input_free);
  g_clear_object (&self->spec.background);
  gs_runner_unref (self->spec.runner);
  gs_settings_unref (self->spec.settings);
  g_free (self);
}

gboolean
gs_segmenter_matches (const GsSegmenter *self, const GsSegmenterSpec *spec)
{
  const GsSegmenterSpec *own = &self->spec;
  return own->runner == spec->runner && own->background == spec->background &&
      own->render == spec->render && gs_stream_desc_equal (&own->stream, &spec->stream) &&
      !gs_settings_differ (own->settings, spec->settings, GS_SETTINGS_INPUT);
}

gboolean
gs_segmenter_succeed (GsSegmenter *self, GsSegmenter *earlier, GError **error)
{
  const GsStreamDesc *own = &self->spec.stream, *other = &earlier->spec.stream;
  const gboolean is_same_scene = self->spec.runner->model == earlier->spec.runner->model &&
      own->in.width == other->in.width && own->in.height == other->in.height;

  self->next_time = earlier->next_time;
  return !self->ops->succeed ||
      self->ops->succeed (self->answer, earlier->answer, is_same_scene, error);
}

gboolean
gs_segmenter_select (GsSegmenter *self, const char *classes, const char *objects, GError **error)
{
  self->can_keep = FALSE;
  return gs_class_set_parse (
             &self->classes, &self->spec.runner->network->masks[0], classes, error) &&
      self->ops->select (self->answer, classes, objects, error);
}

void
gs_segmenter_reset (GsSegmenter *self)
{
  self->has_past = self->can_keep = FALSE;
  self->next_time = 0;
  self->ops->reset (self->answer);
}

const GsSegmenterSpec *
gs_segmenter_get_spec (const GsSegmenter *self)
{
  return &self->spec;
}

void
gs_segmenter_seek (GsSegmenter *self)
{
  self->has_past = self->can_keep = FALSE;
  (self->ops->seek ? self->ops->seek : self->ops->reset) (self->answer);
}

gboolean
gs_segmenter_add_cue (GsSegmenter *self, const GsCue *cue, GError **error)
{
  if (!self->answer->agenda)
    return gs_fail (error, GS_ERROR_INVALID,
        "points and boxes are for SAM 2, such as model-file=sam2-tiny; this model ignores them");
  gs_agenda_add_cue (self->answer->agenda, cue);
  return TRUE;
}

void
gs_segmenter_end (GsSegmenter *self)
{
  if (self->answer->agenda)
    gs_agenda_end (self->answer->agenda);
}

GError *
gs_segmenter_take_warning (GsSegmenter *self)
{
  return self->answer->agenda ? gs_agenda_take_warning (self->answer->agenda) : NULL;
}

const GsAnswer *
gs_segmenter_get_answer (const GsSegmenter *self)
{
  return self->answer;
}

GsNotices *
gs_segmenter_get_notices (const GsSegmenter *self)
{
  return self->notices;
}

GsResultsKey
gs_segmenter_get_key (const GsSegmenter *self, guint index)
{
  const GsMask *mask = &self->answer->masks[index];
  const GsFrameDesc *frame = &self->spec.stream.in;

  return (GsResultsKey){ self->legends->pdata[index], { frame->width, frame->height },
    self->answer->scene.max_objects, self->answer->scene.patch_size, mask->matte->from_frame,
    mask->first_class, mask->matte->last_options };
}

GsStages *
gs_segmenter_get_stages (const GsSegmenter *self)
{
  return self->stages;
}

GdkPixbuf *
gs_segmenter_get_background (const GsSegmenter *self)
{
  return self->background_buffer ? self->spec.background : NULL;
}

/* Returns the frame in the format that is drawn. */
static const GsFrame *
convert (GsSegmenter *self, const GsSegmentJob *job, GError **error)
{
  const GsFrame *to = self->converted_buffer ? &self->converted : job->out;
  const GsRect whole = { 0, 0, self->spec.stream.in.width, self->spec.stream.in.height };
  /* What a format without alpha shows where the input is transparent. */
  const guint32 behind = self->spec.render == GS_RENDER_REPLACE && !self->background_buffer
      ? job->settings->background_color
      : 0;
  const GsGeometry geometry = { .source = whole, .target = whole, .border = behind };

  if (!self->convert)
    return job->in;
  return gs_pass_enqueue (self->convert, job->queue, job->in, to, &geometry, job->n_threads, error)
      ? to
      : NULL;
}

static gboolean
infer (GsSegmenter *self, const GsDecodeJob *job, GError **error)
{
  GsRunner *runner = self->spec.runner;

  self->since_inference = 0;
  self->can_keep = job->settings->interval > 1;
  self->invert = job->settings->invert;
  self->threshold = job->settings->threshold;
  return (self->ops->runs_network ||
             (gs_input_fill (
                  self->input, job->run, job->frame, self->answer->masks[0].matte, error) &&
                 gs_runner_run (runner, job->run, !self->has_past, error))) &&
      self->ops->decode (self->answer, job, error) &&
      gs_runner_carry_states (runner, job->run, error) &&
      (!self->can_keep || gs_guide_remember (self->guide, job->run, error));
}

static gboolean
may_keep (const GsSegmenter *self, const GsSegmentJob *job)
{
  const GsSettings *settings = job->settings;
  return self->can_keep && !job->is_discontinuous &&
      self->since_inference + 1 < settings->interval && self->invert == settings->invert &&
      self->threshold == settings->threshold;
}

static gboolean
find_masks (GsSegmenter *self, const GsMaskRun *run, const GsSegmentJob *job, GError **error)
{
  const GsDecodeJob decoding = {
    .run = run,
    .settings = job->settings,
    .guide = self->guide,
    .smoothing = self->knows_motion ? job->settings->smoothing : 0,
    .hides_all = self->classes.is_everything && gs_render_needs_background (self->spec.render),
    .planes = job->planes,
    .scene = job->scene,
    .frame_rate = job->frame_rate,
    .notices = gs_notices_get_flags (self->notices),
    .frame = job->in,
    .time = job->has_time ? job->time : self->next_time,
    .stamp = job->stamp,
  };
  gboolean must_infer = FALSE;

  self->next_time = decoding.time + 1 / gs_decode_job_get_rate (&decoding);
  if (self->ops->begin && !self->ops->begin (self->answer, &decoding, &must_infer, error))
    return FALSE;
  if (must_infer || !may_keep (self, job))
    return infer (self, &decoding, error);
  if (!gs_guide_find_changes (self->guide, run, self->invert ? 0 : SUBJECT_SLACK, error))
    return FALSE;
  if (gs_guide_knows_of_cut (self->guide))
    return infer (self, &decoding, error);
  self->since_inference++;
  return self->ops->keep (self->answer, &decoding, error);
}

gboolean
gs_segmenter_process (GsSegmenter *self, const GsSegmentJob *job, GError **error)
{
  const GsSettings *settings = job->settings;
  const GsMaskRun run = { self->stages, job->queue, job->n_threads };
  const GsRenderOptions options = {
    .edge = { settings->refine, settings->mask_grow, settings->feather },
    .light_wrap = settings->light_wrap,
    .background_serial = 1 + job->backdrop.serial,
    .radius = settings->blur_radius,
    .opacity = settings->opacity,
    .colour = settings->background_color,
    .background = job->backdrop.serial ? &job->backdrop.frame
        : self->background_buffer      ? &self->background
                                       : NULL,
  };
  const gboolean needs_guide = settings->smoothing > 0 || settings->interval > 1 ||
      (self->render && gs_render_needs_guide (self->render, &options));
  const GsFrame *picture = convert (self, job, error);

  self->knows_motion &= needs_guide;
  if (!picture ||
      (needs_guide &&
          !gs_guide_update (self->guide, &run, picture, self->since_inference > 0, error)) ||
      !find_masks (self, &run, job, error) ||
      (self->render &&
          !gs_render_enqueue (self->render, &run, &options, picture, job->out, error)) ||
      !gs_notices_follow (self->notices, job->queue, error)) {
    gs_segmenter_seek (self);
    return FALSE;
  }
  self->has_past = TRUE;
  self->knows_motion = needs_guide;
  return TRUE;
}
