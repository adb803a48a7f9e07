#include "mask/matte.h"

#include <math.h>
#include <string.h>

/* smoothing=1 still lets a still picture's matte settle within a second or two. */
#define MAX_SMOOTHING 0.95f

#define SCRUB_WIDTH 1024

/* An enlarged edge keeps its place if it is straight across the pixels on either side. */
#define ENLARGED_RAMP 2.0f

/* Refining moves an edge by a few of the matte's pixels, and labels have to reach it. */
#define LABEL_REACH 4.0f

/* Mask pixels beside the frame, in a letterbox, are never sampled. */
static GsAxis
place_axis (double start, double length, int frame_size, int mask_size)
{
  double scale = length / frame_size;
  float first = CLAMP (ceil (start - 0.5), 0, mask_size - 1);
  float last = CLAMP (floor (start + length - 0.5), first, mask_size - 1);
  return (GsAxis){ scale, start + scale / 2 - 0.5, first, last };
}

GsMatte *
gs_matte_new (const GsStages *stages, const GsMatteConfig *config, GError **error)
{
  GsDevice *device = gs_stages_get_device (stages);
  const GsFrameDesc *picture = gs_stages_get_picture (stages);
  const gsize bytes = gs_extent_area (config->size) * sizeof (float);
  g_autoptr (GsMatte) self = g_new0 (GsMatte, 1);

  self->config = *config;
  self->from_frame = (GsGridMap){
    place_axis (config->left, config->width, picture->width, config->size.width),
    place_axis (config->top, config->height, picture->height, config->size.height),
    config->size.width,
  };
  if (!(self->values = gs_buffer_new (device, bytes, error)) ||
      !(self->labels = gs_buffer_new (device, bytes, error)) ||
      !(self->history = gs_buffer_new (device, bytes, error)) ||
      (!config->tensor && !(self->rims = gs_buffer_new (device, bytes, error))))
    return NULL;
  return g_steal_pointer (&self);
}

void
gs_matte_free (GsMatte *self)
{
  if (!self)
    return;
  gs_buffer_free (self->rims);
  gs_buffer_free (self->history);
  gs_buffer_free (self->labels);
  gs_buffer_free (self->values);
  g_free (self);
}

void
gs_matte_reset (GsMatte *self)
{
  self->has_history = FALSE;
}

void
gs_matte_get_matrix (const GsMatte *self, double matrix[9])
{
  const GsGridMap *map = &self->from_frame;
  const double rows[9] = { map->x.scale, 0, map->x.offset, 0, map->y.scale, map->y.offset, 0, 0,
    1 };
  memcpy (matrix, rows, sizeof rows);
}

static GsAxis
mask_to_cells (GsAxis from_frame, GsAxis to_cells)
{
  to_cells.scale /= from_frame.scale;
  to_cells.offset -= from_frame.offset * to_cells.scale;
  return to_cells;
}

static GsGridMap
map_to_cells (const GsMatte *self, const GsGuide *guide)
{
  const GsGridMap map = gs_grid_map_new (guide->size, guide->cell, guide->cell);
  return (GsGridMap){ mask_to_cells (self->from_frame.x, map.x),
    mask_to_cells (self->from_frame.y, map.y), map.stride };
}

static GsSmoothing
describe_smoothing (const GsMatte *self, const GsGuide *guide, const GsMatteOptions *options)
{
  return (GsSmoothing){ self->has_history ? MIN (options->smoothing, MAX_SMOOTHING) : 0,
    map_to_cells (self, guide) };
}

gboolean
gs_matte_update (GsMatte *self, const GsMaskRun *run, const GsGuide *guide,
    const GsMatteOptions *options, const GsMaskPlanes *out, const GsBuffer *notices, GError **error)
{
  GsScores *scores = &self->config.scores;

  if (memcmp (options->selected, self->last_options.selected, sizeof options->selected) != 0)
    gs_matte_reset (self);
  scores->bar = scores->kind == GS_SCORES_PROBABILITIES
      ? options->threshold
      : CLAMP (logf (options->threshold / (1 - options->threshold)), -G_MAXFLOAT, G_MAXFLOAT);

  GsDecodeParams params = {
    .items = self->config.size,
    .scores = *scores,
    .invert = options->invert,
    .threshold = options->threshold,
    .mosaic = self->config.mosaic,
    .smoothing = describe_smoothing (self, guide, options),
    .is_first = !self->has_history,
    .byte_stride = out->labels.stride,
  };
  memcpy (params.selected, options->selected, sizeof params.selected);

  self->last_options = *options;
  self->has_history = gs_stages_run (run,
      self->config.views ? GS_STAGE_decode_mosaic : GS_STAGE_decode, &params, sizeof params,
      (const GsBuffer *[GS_STAGE_BUFFERS]){ self->config.tensor, guide->cells, self->history,
          self->values, self->labels, out->labels.buffer, out->matte.buffer, notices,
          self->config.views },
      error);
  return self->has_history;
}

gboolean
gs_matte_draw_scene (GsMatte *self, const GsMaskRun *run, const GsGuide *guide,
    const GsMatteOptions *options, const GsSceneSource *source, const GsMaskPlanes *out,
    GError **error)
{
  const GsFrameDesc *picture = gs_stages_get_picture (run->stages);
  const GsExtent size = self->config.size;
  const GsFlattenParams params = {
    .items = size,
    .size = size,
    .frame = { picture->width, picture->height },
    .patch_size = source->patch_size,
    .ramp = size.width < picture->width || size.height < picture->height ? ENLARGED_RAMP : 1,
    .reach = LABEL_REACH + source->reach * MAX (self->from_frame.x.scale, self->from_frame.y.scale),
    .has_labels = source->has_labels,
    .invert = options->invert,
    .keeps_hidden = options->invert && source->is_predicted && self->has_history,
    .smoothing = describe_smoothing (self, guide, options),
    .byte_stride = out->labels.stride,
  };

  self->last_options = *options;
  self->scene = source->scene;
  self->has_history = GS_RUN_STAGE (run, error, flatten, params, source->scene, source->patches,
      source->covers, guide->cells, self->history, self->values, self->labels, self->rims,
      out->labels.buffer, out->matte.buffer);
  return self->has_history;
}

gboolean
gs_matte_keep (GsMatte *self, const GsMaskRun *run, const GsGuide *guide, gboolean only_cuts,
    const GsMaskPlanes *out, GError **error)
{
  const GsWithholdParams params = { self->config.size, map_to_cells (self, guide), only_cuts,
    out->labels.stride };

  return GS_RUN_STAGE (run, error, withhold, params, guide->marks, self->values, self->labels,
      out->labels.buffer, out->matte.buffer);
}

/* From a pixel index of a view, through the frame's, to the mask's. */
static GsAxis
view_to_mask (GsAxis from_frame, float scale, float offset, int mask_size)
{
  return (GsAxis){ scale * from_frame.scale,
    (scale / 2 + offset - 0.5f) * from_frame.scale + from_frame.offset, 0, mask_size - 1 };
}

gboolean
gs_matte_feed_back (const GsMatte *self, const GsMaskRun *run, const GsBuffer *input,
    GsTensorMap channel, GsExtent size, const GsView *view, GError **error)
{
  const GsExtent mask = self->config.size;
  const GsFeedBackParams params = { size, channel,
    { view_to_mask (self->from_frame.x, view->scale_x, view->offset_x, mask.width),
        view_to_mask (self->from_frame.y, view->scale_y, view->offset_y, mask.height),
        mask.width } };

  return (self->has_history ||
             gs_queue_zero (run->queue, self->history, 0, self->history->size, error)) &&
      GS_RUN_STAGE (run, error, feed_back, params, self->history, input);
}

gboolean
gs_matte_measure (
    const GsMatte *self, const GsMaskRun *run, const GsBuffer *tallies, GError **error)
{
  const GsGridMap *map = &self->from_frame;
  const GsMeasureParams params = { { 1, map->y.last - map->y.first + 1 }, self->config.size,
    map->x.first, map->x.last, map->y.first };

  return gs_queue_zero (run->queue, tallies, 0, tallies->size, error) &&
      GS_RUN_STAGE (run, error, measure, params, self->labels, tallies);
}

gboolean
gs_matte_pack_labels (
    const GsMatte *self, const GsMaskRun *run, const GsBuffer *out, GsExtent *size, GError **error)
{
  GsGridMap map = self->from_frame;

  *size = (GsExtent){ map.x.last - map.x.first + 1, map.y.last - map.y.first + 1 };
  map.x.scale = map.y.scale = 1;
  map.x.offset = map.x.first;
  map.y.offset = map.y.first;

  const GsLabelsParams params = { *size, { 0, size->width }, map, { .kind = GS_SCORES_CLASS_IDS },
    TRUE };
  return GS_RUN_STAGE (run, error, spread_labels, params, NULL, self->labels, out);
}

gboolean
gs_tensor_scrub (const GsMaskRun *run, const GsBuffer *tensor, gsize offset, gsize count,
    gboolean half, GError **error)
{
  const GsScrubParams params = { { SCRUB_WIDTH, (count + SCRUB_WIDTH - 1) / SCRUB_WIDTH }, offset,
    count, half };
  return GS_RUN_STAGE (run, error, scrub, params, tensor);
}
