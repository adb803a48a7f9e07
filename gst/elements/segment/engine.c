#include "elements/segment/engine.h"

#include "core/mask-meta.h"
#include "core/pool.h"

#include <math.h>
#include <string.h>

/* The axes of a prepared network's pictures and masks. */
enum { AXIS_Y = 1, AXIS_X, AXIS_CHANNEL };

typedef struct {
  GsMatte *matte;
  guint32 selected[GS_MATTE_MAX_CLASSES / 32];
  GstBufferPool *pool, *packed_pool;
  GstBuffer *labels, *values; /* of the last inference */
} Mask;

struct GsSegmentEngine {
  GsEngineSpec spec;
  GsPass *input;
  GsGeometry placement; /* of the frame in the network's input */

  /* Renders keep the format, so another one is reached first. */
  GsPass *convert;
  GsBuffer *converted_buffer, *background_buffer;
  GsFrame converted, background;

  GsStages *stages;
  GsGuide *guide;
  GsRender *render;
  guint n_masks;
  Mask *masks;
  GstBufferPool *tally_pool;

  gboolean has_past;
  gboolean knows_motion; /* the guide has seen the last inference's frame and every one since */
  guint since_inference; /* frames */
};

static GsTensorMap
map_tensor (const GsBinding *binding)
{
  gboolean half = binding->type == GS_TYPE_F16;
  return (GsTensorMap){ binding->offset / (half ? 2 : 4), binding->strides[AXIS_X],
    binding->strides[AXIS_Y], binding->strides[AXIS_CHANNEL], half };
}

static GsRect
letterbox (const GsFrameDesc *frame, const GsPictureInput *input)
{
  double scale = MIN ((double) input->width / frame->width, (double) input->height / frame->height);
  int width = CLAMP (lround (frame->width * scale), 1, input->width);
  int height = CLAMP (lround (frame->height * scale), 1, input->height);
  return (GsRect){ (input->width - width) / 2, (input->height - height) / 2, width, height };
}

static gboolean
build_input (GsSegmentEngine *self, GsDevice *device, GError **error)
{
  const GsPictureInput *picture = &self->spec.inference->network->picture;
  const GsTensorMap tensor = map_tensor (gs_plan_get_input (self->spec.inference->plan, 0));
  GsPassConfig config = {
    .in = self->spec.in,
    .tensor = {
      .width = picture->width,
      .height = picture->height,
      .half = tensor.is_half,
      .channels = picture->channels == 1 ? GS_TENSOR_GRAY : picture->bgr ? GS_TENSOR_BGR : GS_TENSOR_RGB,
      .x_stride = tensor.x_stride,
      .y_stride = tensor.y_stride,
      .channel_stride = tensor.channel_stride,
    },
    .map = GS_MAP_RESIZE,
    .method = self->spec.settings->input_method,
  };

  memcpy (config.tensor.mean, picture->mean, sizeof picture->mean);
  memcpy (config.tensor.std, picture->std, sizeof picture->std);
  self->placement = gs_geometry_default (&config);
  if (self->spec.settings->fit == GS_FIT_LETTERBOX)
    self->placement.target = letterbox (&self->spec.in, picture);
  self->input = gs_pass_new (device, &config, error);
  return self->input != NULL;
}

static GsScores
describe_scores (const GsMaskOutput *output, const GsBinding *binding)
{
  static const GsScoresKind kinds[] = {
    [GS_MASK_PROBABILITIES] = GS_SCORES_PROBABILITIES,
    [GS_MASK_SIGMOID_LOGITS] = GS_SCORES_SIGMOID,
    [GS_MASK_SOFTMAX_LOGITS] = GS_SCORES_SOFTMAX,
    [GS_MASK_CLASS_IDS] = GS_SCORES_CLASS_IDS,
  };
  const int columns = binding->shape.dims[AXIS_X], rows = binding->shape.dims[AXIS_Y];

  return (GsScores){
    .tensor = map_tensor (binding),
    .from_mask.x = { output->scale_x, output->offset_x, 0, columns - 1 },
    .from_mask.y = { output->scale_y, output->offset_y, 0, rows - 1 },
    .resampled = columns != output->width || rows != output->height,
    .kind = kinds[output->kind],
    .channels = output->channels,
    .n_classes = output->n_classes,
  };
}

static GstBufferPool *
new_grey_pool (const GsEngineSpec *spec, int width, int height)
{
  GstVideoInfo info;
  gst_video_info_set_format (&info, GST_VIDEO_FORMAT_GRAY8, width, height);
  return gst_gpuseg_pool_new (spec->context, NULL, spec->alarm, &info, 0);
}

static gboolean
build_mask (GsSegmentEngine *self, guint index, GError **error)
{
  const GsNetwork *network = self->spec.inference->network;
  const GsMaskOutput *output = &network->masks[index];
  const GsBinding *binding = gs_plan_get_output (self->spec.inference->plan, index);
  const GsRect *target = &self->placement.target;
  const double x = (double) output->width / network->picture.width;
  const double y = (double) output->height / network->picture.height;
  const GsMatteConfig config = { { output->width, output->height },
    describe_scores (output, binding), binding->buffer, target->x * x, target->y * y,
    target->width * x, target->height * y };
  Mask *mask = &self->masks[index];

  gs_select_classes (output, NULL, mask->selected, NULL);
  mask->pool = new_grey_pool (&self->spec, output->width, output->height);
  mask->packed_pool = new_grey_pool (&self->spec, output->width, output->height);
  mask->matte = gs_matte_new (self->stages, &config, error);
  return mask->matte != NULL;
}

static gboolean
build_conversion (GsSegmentEngine *self, GsDevice *device, GError **error)
{
  const GsPassConfig config = {
    .in = self->spec.in, .out = self->spec.out, .map = GS_MAP_RESIZE, .method = GS_METHOD_BILINEAR
  };

  if (!(self->convert = gs_pass_new (device, &config, error)))
    return FALSE;
  return self->spec.render == GS_RENDER_NONE ||
      (self->converted_buffer = gs_frame_allocate (device, &config.out, &self->converted, error));
}

static gboolean
build (GsSegmentEngine *self, GError **error)
{
  const GsEngineSpec *spec = &self->spec;
  GsDevice *device = gst_gpuseg_context_get_device (spec->context);
  const gboolean draws_picture = spec->render != GS_RENDER_MASK && spec->render != GS_RENDER_LABELS;
  const GsFrameDesc *picture = draws_picture ? &spec->out : &spec->in;
  const gboolean converts =
      !gs_frame_desc_equal (picture, &spec->in) || (spec->render == GS_RENDER_NONE && spec->copies);

  if (!build_input (self, device, error) || (converts && !build_conversion (self, device, error)) ||
      !(self->stages = gs_stages_new (device, picture, error)))
    return FALSE;
  for (guint i = 0; i < self->n_masks; i++) {
    if (!build_mask (self, i, error))
      return FALSE;
  }
  if (!(self->guide = gs_guide_new (self->stages, self->masks[0].matte, error)))
    return FALSE;
  if (spec->render == GS_RENDER_REPLACE && spec->background &&
      !(self->background_buffer = gs_background_cover (
            spec->background, device, picture, spec->pixel_aspect, &self->background, error)))
    return FALSE;
  return spec->render == GS_RENDER_NONE ||
      (self->render =
              gs_render_new (self->stages, spec->render, self->masks[0].matte, self->guide, error));
}

GsSegmentEngine *
gs_segment_engine_new (const GsEngineSpec *spec, GError **error)
{
  GsSegmentEngine *self = g_new0 (GsSegmentEngine, 1);

  self->spec = *spec;
  gs_segment_settings_ref (spec->settings);
  gs_inference_ref (spec->inference);
  if (spec->background)
    g_object_ref (spec->background);
  self->n_masks = spec->inference->network->n_masks;
  self->masks = g_new0 (Mask, self->n_masks);
  self->tally_pool = new_grey_pool (spec, sizeof (GsClassTally), GS_MATTE_MAX_CLASSES);
  if (!build (self, error))
    g_clear_pointer (&self, gs_segment_engine_free);
  return self;
}

void
gs_segment_engine_free (GsSegmentEngine *self)
{
  gs_render_free (self->render);
  gs_guide_free (self->guide);
  for (Mask *mask = self->masks; mask < self->masks + self->n_masks; mask++) {
    gst_clear_buffer (&mask->labels);
    gst_clear_buffer (&mask->values);
    gst_gpuseg_pool_clear (&mask->pool);
    gst_gpuseg_pool_clear (&mask->packed_pool);
    gs_matte_free (mask->matte);
  }
  g_free (self->masks);
  gst_gpuseg_pool_clear (&self->tally_pool);
  gs_stages_free (self->stages);
  gs_buffer_free (self->background_buffer);
  gs_buffer_free (self->converted_buffer);
  g_clear_pointer (&self->convert, gs_pass_free);
  g_clear_pointer (&self->input, gs_pass_free);
  g_clear_object (&self->spec.background);
  gs_inference_unref (self->spec.inference);
  gs_segment_settings_unref (self->spec.settings);
  g_free (self);
}

gboolean
gs_segment_engine_matches (const GsSegmentEngine *self, const GsEngineSpec *spec)
{
  const GsEngineSpec *own = &self->spec;
  return own->inference == spec->inference && own->background == spec->background &&
      own->render == spec->render && own->copies == spec->copies &&
      gs_frame_desc_equal (&own->in, &spec->in) && gs_frame_desc_equal (&own->out, &spec->out) &&
      own->pixel_aspect == spec->pixel_aspect &&
      !gs_segment_settings_differ (own->settings, spec->settings, GS_SETTINGS_INPUT);
}

gboolean
gs_segment_engine_select (GsSegmentEngine *self, const char *classes, GError **error)
{
  const GsMaskOutput *outputs = self->spec.inference->network->masks;

  if (!gs_select_classes (&outputs[0], classes, self->masks[0].selected, error))
    return FALSE;
  /* The list is written for the rendered output, and may mean nothing to the others. */
  for (guint i = 1; i < self->n_masks; i++) {
    if (!gs_select_classes (&outputs[i], classes, self->masks[i].selected, NULL))
      gs_select_classes (&outputs[i], NULL, self->masks[i].selected, NULL);
  }
  return TRUE;
}

void
gs_segment_engine_reset (GsSegmentEngine *self)
{
  self->has_past = FALSE;
  for (guint i = 0; i < self->n_masks; i++)
    gs_matte_reset (self->masks[i].matte);
}

/* Takes a buffer from @pool for this frame's work to write. The frame keeps it until its end. */
static GstBuffer *
take_for_writing (GstBufferPool *pool, const GstGpusegWork *work, GsPlane *plane, GError **error)
{
  g_autoptr (GstBuffer) buffer = gst_gpuseg_pool_take (pool, error);
  GsFrame frame;

  if (!buffer || !gst_gpuseg_frames_write_kept (work->frames, buffer, &frame, error))
    return NULL;
  *plane = frame.planes[0];
  return g_steal_pointer (&buffer);
}

static gboolean
update_mask (GsSegmentEngine *self, Mask *mask, const GsMaskRun *run,
    const GsSegmentSettings *settings, const GstGpusegWork *work, GError **error)
{
  GsMatteOptions options = {
    .invert = settings->invert,
    .threshold = settings->threshold,
    .smoothing = self->knows_motion ? settings->smoothing : 0,
  };
  GsPlane labels, values;

  memcpy (options.selected, mask->selected, sizeof options.selected);
  gst_clear_buffer (&mask->labels);
  gst_clear_buffer (&mask->values);
  return (mask->labels = take_for_writing (mask->pool, work, &labels, error)) &&
      (mask->values = take_for_writing (mask->pool, work, &values, error)) &&
      gs_matte_update (mask->matte, run, self->guide, &options, &labels, &values, error);
}

/* One value that is not finite would otherwise spoil every later frame. */
static gboolean
carry_states (GsPlan *plan, const GsMaskRun *run, GError **error)
{
  const GArray *states = gs_plan_get_graph (plan)->states;

  if (!gs_plan_carry_states (plan, run->queue, error))
    return FALSE;
  for (guint i = 0; i < states->len; i++) {
    const GsBinding *input = gs_plan_get_input (plan, g_array_index (states, GsState, i).input);
    const gsize size = input->type == GS_TYPE_F16 ? 2 : 4;
    if (!gs_tensor_scrub (
            run, input->buffer, input->offset / size, input->size / size, size == 2, error))
      return FALSE;
  }
  return TRUE;
}

static gboolean
fill_input (GsSegmentEngine *self, const GsMaskRun *run, const GsFrame *frame, GError **error)
{
  const GsPictureInput *picture = &self->spec.inference->network->picture;
  const GsBinding *binding = gs_plan_get_input (self->spec.inference->plan, 0);
  const GsFrame tensor = { { { binding->buffer, binding->offset, 0 } } };
  GsTensorMap fourth = map_tensor (binding);

  fourth.offset += 3 * fourth.channel_stride;
  return gs_pass_enqueue (
             self->input, run->queue, frame, &tensor, &self->placement, run->n_threads, error) &&
      (picture->channels < 4 ||
          gs_matte_feed_back (self->masks[0].matte, run, binding->buffer, fourth,
              (GsExtent){ picture->width, picture->height }, error));
}

static gboolean
infer (GsSegmentEngine *self, const GsMaskRun *run, const GsSegmentSettings *settings,
    const GstGpusegWork *work, GError **error)
{
  GsPlan *plan = self->spec.inference->plan;

  if ((!self->has_past && !gs_plan_reset_states (plan, run->queue, error)) ||
      !fill_input (self, run, &work->in, error) || !gs_plan_run (plan, run->queue, error))
    return FALSE;
  for (guint i = 0; i < self->n_masks; i++) {
    if (!update_mask (self, &self->masks[i], run, settings, work, error))
      return FALSE;
  }
  return carry_states (plan, run, error);
}

static void
add_metas (const GsSegmentEngine *self, GstBuffer *buffer)
{
  /* A buffer lists its metas in the order of their adding. */
  for (guint i = 0; i < self->n_masks; i++) {
    const GsMaskOutput *output = &self->spec.inference->network->masks[i];
    const Mask *mask = &self->masks[i];
    double matrix[9];

    gs_matte_get_matrix (mask->matte, matrix);
    gst_gpuseg_mask_meta_add (buffer, output->name, mask->labels, mask->values,
        (const char *const *) output->class_names, matrix);
  }
}

/* A mask that is kept between inferences must not outlast the properties that it was made with. */
static gboolean
is_outdated (const Mask *mask, const GsSegmentSettings *settings)
{
  const GsMatteOptions *last = &mask->matte->last_options;
  return last->invert != settings->invert || last->threshold != (float) settings->threshold ||
      memcmp (last->selected, mask->selected, sizeof last->selected) != 0;
}

/* Returns the frame in the format that is drawn. */
static const GsFrame *
convert (GsSegmentEngine *self, const GsMaskRun *run, const GstGpusegWork *work, GError **error)
{
  const GsFrame *to = self->converted_buffer ? &self->converted : &work->out;
  const GsGeometry whole = { .source = work->source, .target = work->source };

  if (!self->convert)
    return &work->in;
  return gs_pass_enqueue (self->convert, run->queue, &work->in, to, &whole, run->n_threads, error)
      ? to
      : NULL;
}

gboolean
gs_segment_engine_process (GsSegmentEngine *self, GsQueue *queue, const GsSegmentSettings *settings,
    const GstGpusegWork *work, GError **error)
{
  const GsMaskRun run = { self->stages, queue, work->n_threads };
  const GsRenderOptions options = {
    .refine = settings->refine,
    .grow = settings->mask_grow,
    .radius = settings->blur_radius,
    .opacity = settings->opacity,
    .colour = settings->background_color,
    .background = self->background_buffer ? &self->background : NULL,
  };
  const gboolean needs_guide =
      settings->smoothing > 0 || (self->render && gs_render_needs_guide (self->render, &options));
  const gboolean skipped_one = self->since_inference > 0;
  const gboolean infers = !self->has_past || ++self->since_inference >= settings->interval ||
      is_outdated (&self->masks[0], settings);
  const GsFrame *picture = convert (self, &run, work, error);

  self->knows_motion &= needs_guide;
  if (!picture ||
      (needs_guide &&
          !gs_stages_reduce (
              &run, picture, self->guide->cell, skipped_one, self->guide->cells, error)) ||
      (infers && !infer (self, &run, settings, work, error)) ||
      (self->render &&
          !gs_render_enqueue (self->render, &run, &options, picture, &work->out, error))) {
    gs_segment_engine_reset (self);
    return FALSE;
  }
  self->has_past = TRUE;
  if (infers) {
    self->since_inference = 0;
    self->knows_motion = needs_guide;
  }
  add_metas (self, work->out_buffer);
  return TRUE;
}

const GsMatte *
gs_segment_engine_get_matte (const GsSegmentEngine *self, guint mask)
{
  return self->masks[mask].matte;
}

GstBuffer *
gs_segment_engine_measure (
    GsSegmentEngine *self, guint mask, GsQueue *queue, const GstGpusegWork *work, GError **error)
{
  const GsMaskRun run = { self->stages, queue, work->n_threads };
  GsPlane plane;
  g_autoptr (GstBuffer) buffer = take_for_writing (self->tally_pool, work, &plane, error);

  if (!buffer || !gs_matte_measure (self->masks[mask].matte, &run, plane.buffer, error))
    return NULL;
  return g_steal_pointer (&buffer);
}

GstBuffer *
gs_segment_engine_pack_labels (
    GsSegmentEngine *self, guint mask, GsQueue *queue, const GstGpusegWork *work, GError **error)
{
  const GsMaskRun run = { self->stages, queue, work->n_threads };
  GsPlane plane;
  GsExtent size;
  g_autoptr (GstBuffer) buffer =
      take_for_writing (self->masks[mask].packed_pool, work, &plane, error);

  if (!buffer || !gs_matte_pack_labels (self->masks[mask].matte, &run, plane.buffer, &size, error))
    return NULL;

  GstVideoMeta *meta = gst_buffer_get_video_meta (buffer);
  meta->width = meta->stride[0] = size.width;
  meta->height = size.height;
  return g_steal_pointer (&buffer);
}
