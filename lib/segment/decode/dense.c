/* Models that score every pixel: semantic segmentation and matting. */
#include "segment/decode/decoder.h"

#include <math.h>

/* A mosaic has at most this many times the pixels of its views' own masks. */
#define MAX_MOSAIC_GROWTH 4

G_STATIC_ASSERT (GS_MAX_CLASSES <= GS_MATTE_MAX_CLASSES);

typedef struct {
  GsAnswer answer;
  const GsMaskOutput *outputs;
  GsMatteOptions *options; /* for each mask */
} Dense;

static GsScores
describe_scores (const GsMaskOutput *output, const GsBinding *binding, GsOrientation orientation)
{
  static const GsScoresKind kinds[] = {
    [GS_MASK_PROBABILITIES] = GS_SCORES_PROBABILITIES,
    [GS_MASK_SIGMOID_LOGITS] = GS_SCORES_SIGMOID,
    [GS_MASK_SOFTMAX_LOGITS] = GS_SCORES_SOFTMAX,
    [GS_MASK_CLASS_IDS] = GS_SCORES_CLASS_IDS,
  };
  const GsExtent size = { binding->shape.dims[GS_AXIS_X], binding->shape.dims[GS_AXIS_Y] };
  const GsGridMap from_mask = {
    .x = { output->scale_x, output->offset_x, 0, size.width - 1 },
    .y = { output->scale_y, output->offset_y, 0, size.height - 1 },
  };

  return (GsScores){
    .tensor = gs_orientation_lay_tensor (orientation, gs_binding_map (binding), size),
    .from_mask = gs_orientation_lay_map (
        orientation, from_mask, (GsExtent){ output->width, output->height }),
    .resampled = size.width != output->width || size.height != output->height,
    .kind = kinds[output->kind],
    .channels = output->channels,
    .n_classes = output->n_classes,
    .independent = output->independent,
  };
}

/* Widens one view's mask to the whole frame, as fine as the finest view sees it. */
static void
make_mosaic (
    GsMatteConfig *config, const GsAnswerSetup *setup, GsRect covered, int view_stride, int outside)
{
  const GsInput *input = setup->input;
  const GsView *finest = &input->views[input->n_views - 1];
  const GsFrameDesc *frame = &setup->stream->in;
  const double to_own_x = (double) config->size.width / covered.width;
  const double to_own_y = (double) config->size.height / covered.height;
  const double width = frame->width * MIN (to_own_x / finest->scale_x, 1);
  const double height = frame->height * MIN (to_own_y / finest->scale_y, 1);
  const double most = (double) MAX_MOSAIC_GROWTH * input->n_views * gs_extent_area (config->size);
  const double scale = MIN (sqrt (most / (width * height)), 1);

  config->size = (GsExtent){ ceil (width * scale), ceil (height * scale) };
  config->left = config->top = 0;
  config->width = config->size.width;
  config->height = config->size.height;
  config->scores.resampled = TRUE;
  config->scores.from_mask.x.offset -= covered.x * to_own_x * config->scores.from_mask.x.scale;
  config->scores.from_mask.y.offset -= covered.y * to_own_y * config->scores.from_mask.y.scale;
  config->views = input->device_views;
  config->mosaic = (GsMosaic){ input->n_views, view_stride, frame->width / config->width,
    frame->height / config->height, to_own_x, to_own_y, outside };
}

static gboolean
build_mask (GsMask *mask, const GsAnswerSetup *setup, guint index, GError **error)
{
  const GsMaskOutput *output = &setup->runner->network->masks[index];
  const GsBinding *binding = gs_plan_get_output (setup->runner->plan, index);
  const GsOrientation orientation = setup->stream->orientation;
  const GsExtent size =
      gs_orientation_turn_size (orientation, (GsExtent){ output->width, output->height });
  const GsRect *target = &setup->input->placements[0].target;
  const GsPicturePart *part = &output->covered;
  const GsRect covered =
      gs_orientation_lay_rect (orientation, (GsRect){ part->x, part->y, part->width, part->height },
          gs_orientation_turn_size (orientation, setup->input->size));
  const double x = (double) size.width / covered.width, y = (double) size.height / covered.height;
  GsMatteConfig config = {
    .size = size,
    .scores = describe_scores (output, binding, orientation),
    .tensor = binding->buffer,
    .may_be_translucent = output->may_be_translucent,
    .left = (target->x - covered.x) * x,
    .top = (target->y - covered.y) * y,
    .width = target->width * x,
    .height = target->height * y,
  };

  mask->name = output->name;
  mask->first_class = output->independent;
  if (mask->first_class + output->n_classes > GS_MATTE_MAX_CLASSES)
    return gs_fail (error, GS_ERROR_UNSUPPORTED,
        "%u classes and a background are over the limit of %d", output->n_classes,
        GS_MATTE_MAX_CLASSES);
  mask->label_names =
      mask->first_class ? gs_label_names_new (output) : g_strdupv (output->class_names);
  if (!setup->input->is_whole)
    make_mosaic (&config, setup, covered, binding->strides[0],
        mask->first_class ? 0 : MAX (output->background, 0));
  return (mask->matte = gs_matte_new (setup->stages, &config, error)) != NULL;
}

static void
free_dense (GsAnswer *answer)
{
  for (guint i = 0; i < answer->n_masks; i++) {
    gs_matte_free (answer->masks[i].matte);
    g_strfreev (answer->masks[i].label_names);
  }
  g_free (answer->masks);
  g_free (((Dense *) answer)->options);
  g_free (answer);
}

static gboolean
select_classes (GsAnswer *answer, const char *classes, const char *objects, GError **error)
{
  Dense *self = (Dense *) answer;

  for (guint i = 0; i < answer->n_masks; i++) {
    guint32 *selected = self->options[i].selected;
    GsClassSet set;

    /* The list is written for the rendered output, and may mean nothing to the others. */
    if (!gs_class_set_parse (&set, &self->outputs[i], classes, NULL))
      gs_class_set_parse (&set, &self->outputs[i], NULL, NULL);
    memset (selected, 0, sizeof self->options[i].selected);
    for (guint id = 0, label = answer->masks[i].first_class; id < self->outputs[i].n_classes;
         id++, label++)
      selected[label / 32] |= (guint32) gs_class_set_has (&set, id) << label % 32;
  }
  return TRUE;
}

static GsAnswer *
create (const GsAnswerSetup *setup, GError **error)
{
  const GsNetwork *network = setup->runner->network;
  Dense *self = g_new0 (Dense, 1);

  self->answer =
      (GsAnswer){ .n_masks = network->n_masks, .masks = g_new0 (GsMask, network->n_masks) };
  self->outputs = network->masks;
  self->options = g_new0 (GsMatteOptions, network->n_masks);
  for (guint i = 0; i < network->n_masks; i++) {
    if (!build_mask (&self->answer.masks[i], setup, i, error)) {
      free_dense (&self->answer);
      return NULL;
    }
  }
  select_classes (&self->answer, NULL, NULL, NULL);
  return &self->answer;
}

static void
reset (GsAnswer *answer)
{
  for (guint i = 0; i < answer->n_masks; i++)
    gs_matte_reset (answer->masks[i].matte);
}

static gboolean
decode (GsAnswer *answer, const GsDecodeJob *job, GError **error)
{
  for (guint i = 0; i < answer->n_masks; i++) {
    GsMatteOptions options = ((Dense *) answer)->options[i];

    options.invert = job->settings->invert || (i == 0 && job->hides_all);
    options.threshold = job->settings->threshold;
    options.smoothing = job->smoothing;
    if (!gs_matte_update (answer->masks[i].matte, job->run, job->guide, &options, &job->planes[i],
            job->notices, error))
      return FALSE;
  }
  return TRUE;
}

static gboolean
keep (GsAnswer *answer, const GsDecodeJob *job, GError **error)
{
  for (guint i = 0; i < answer->n_masks; i++) {
    if (!gs_matte_keep (
            answer->masks[i].matte, job->run, job->guide, FALSE, &job->planes[i], error))
      return FALSE;
  }
  return TRUE;
}

const GsAnswerOps gs_dense_ops = {
  .create = create,
  .free = free_dense,
  .select = select_classes,
  .reset = reset,
  .decode = decode,
  .keep = keep,
};
