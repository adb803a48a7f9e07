#include "mask/render.h"

#include "mask/captions.h"
#include "mask/palette.h"

#include <math.h>

#define FLOAT4_SIZE (4 * sizeof (float))

/* The default radius is this share of the height: 24 pixels at 1080p. Blocks are twice that. */
#define RADIUS_PER_ROW (1.0 / 45)

/* The blur's grid is as coarse as leaves the disc at least this radius, so its cost hardly depends
 * on the radius in pixels. */
#define MIN_DISC_CELLS 2

/* The weight of cells beyond the disc, which count only where the subject fills it. */
#define WEIGHT_BEYOND_DISC 1e-3f

/* A mask that is not enlarged by this much has no detail to gain. */
#define MIN_REFINED_ENLARGEMENT 1.25
#define REFINE_REACH_IN_MASK_PIXELS 3.2

struct GsRender {
  GsRenderKind kind;
  GsFrameDesc picture;
  int upright_height;
  const GsMatte *matte;
  const GsGuide *guide;
  int fine_cell; /* for radii too small for the guide's cells */

  GsBuffer *gaps, *grown;    /* at the mask's size */
  GsBuffer *coarse, *models; /* at the guide's */
  GsBuffer *fine, *sums, *backdrop;
  GsBuffer *palette;
  GsBuffer *paint; /* how much of an overlay of objects shows, at the mask's size */
  GsCaptions *captions;
};

static GsExtent
frame_size (const GsRender *self)
{
  return (GsExtent){ self->picture.width, self->picture.height };
}

static gboolean
draws_objects (const GsRender *self)
{
  return self->kind == GS_RENDER_OVERLAY && self->matte->rims;
}

GsRender *
gs_render_new (const GsStages *stages, const GsRenderConfig *config, GError **error)
{
  GsDevice *device = gs_stages_get_device (stages);
  const GsFrameDesc *picture = gs_stages_get_picture (stages);
  const GsRenderKind kind = config->kind;
  const GsMatte *matte = config->matte;
  const GsGuide *guide = config->guide;
  g_autoptr (GsRender) self = g_new0 (GsRender, 1);

  *self = (GsRender){
    .kind = kind,
    .picture = *picture,
    .upright_height = config->orientation.transposed ? picture->width : picture->height,
    .matte = matte,
    .guide = guide,
    .fine_cell = MAX (guide->cell / 4 * 2, 2),
  };

  const gsize painted = draws_objects (self) ? gs_extent_area (matte->config.size) : 0;
  const gsize cells = gs_extent_area (guide->size);
  const gsize fine = kind == GS_RENDER_BLUR || kind == GS_RENDER_PIXELATE
      ? gs_extent_area (gs_extent_in_cells (frame_size (self), self->fine_cell))
      : 0;
  const struct {
    GsBuffer **buffer;
    gsize size;
  } buffers[] = {
    { &self->gaps, matte->values->size },
    { &self->grown, matte->values->size },
    { &self->coarse, cells * sizeof (float) },
    { &self->models, cells * FLOAT4_SIZE },
    { &self->fine, fine * GS_CELL_BYTES },
    { &self->sums, fine * FLOAT4_SIZE },
    { &self->backdrop, MAX (MAX (fine, cells), painted) * FLOAT4_SIZE },
    { &self->paint, painted * sizeof (float) },
  };
  for (guint i = 0; i < G_N_ELEMENTS (buffers); i++) {
    *buffers[i].buffer = gs_buffer_new (device, buffers[i].size, error);
    if (!*buffers[i].buffer)
      return NULL;
  }
  if (kind == GS_RENDER_OVERLAY && !(self->palette = gs_palette_new (device, picture, error)))
    return NULL;
  if (draws_objects (self) &&
      !(self->captions = gs_captions_new (
            stages, config->class_names, config->max_objects, config->orientation, error)))
    return NULL;
  return g_steal_pointer (&self);
}

void
gs_render_free (GsRender *self)
{
  if (!self)
    return;
  GsBuffer *buffers[] = { self->gaps, self->grown, self->coarse, self->models, self->fine,
    self->sums, self->backdrop, self->palette, self->paint };
  for (guint i = 0; i < G_N_ELEMENTS (buffers); i++)
    gs_buffer_free (buffers[i]);
  gs_captions_free (self->captions);
  g_free (self);
}

static gboolean
grows (const GsRender *self, const GsRenderOptions *options)
{
  return options->grow != 0 && self->kind != GS_RENDER_LABELS;
}

/* A grown edge is no longer one of the picture's, so there is nothing to refine it by. An outline
 * covers the edge anyway. */
static gboolean
refines (const GsRender *self, const GsRenderOptions *options)
{
  const GsGridMap *map = &self->matte->from_frame;
  return options->refine && !grows (self, options) && !draws_objects (self) &&
      MIN (map->x.scale, map->y.scale) * MIN_REFINED_ENLARGEMENT < 1;
}

gboolean
gs_render_needs_guide (const GsRender *self, const GsRenderOptions *options)
{
  return refines (self, options) || self->kind == GS_RENDER_BLUR ||
      self->kind == GS_RENDER_PIXELATE;
}

static gboolean
grow_matte (GsRender *self, const GsMaskRun *run, float grow, GError **error)
{
  const GsMatte *matte = self->matte;
  /* It is the selected classes that grow, on whichever side of the matte they are. */
  const float distance = matte->last_options.invert ? -grow : grow;
  const GsExtent size = matte->config.size;
  const float across = 1 / matte->from_frame.x.scale, down = 1 / matte->from_frame.y.scale;
  const float reach = fabsf (distance) + MAX (across, down);
  const GsGrowParams params = { size, across, down, distance, MIN (reach / across + 1, size.width),
    MIN (reach / down + 1, size.height) };

  return GS_RUN_STAGE (run, error, grow_across, params, matte->values, self->gaps) &&
      GS_RUN_STAGE (run, error, grow_down, params, matte->values, self->gaps, self->grown);
}

static gboolean
refine_matte (GsRender *self, const GsMaskRun *run, GsComposition *job, GError **error)
{
  const GsGuide *guide = self->guide;
  const GsResampleParams resample = { guide->size,
    gs_grid_map_from_cells (self->matte->from_frame, guide->cell) };
  const double mask_pixels_per_cell = sqrt (resample.to_mask.x.scale * resample.to_mask.y.scale);
  const GsRefineParams refine = { guide->size,
    CLAMP (lround (REFINE_REACH_IN_MASK_PIXELS / mask_pixels_per_cell), 2, 4) };

  job->matte = self->models;
  job->params.refined = TRUE;
  job->params.to_matte = gs_grid_map_new (guide->size, guide->cell, guide->cell);
  return GS_RUN_STAGE (run, error, resample, resample, self->matte->values, self->coarse) &&
      GS_RUN_STAGE (run, error, refine, refine, guide->cells, self->coarse, self->models);
}

/* Mixes the colour components in by @outside where the matte is 0, and @inside where it is 1. */
static void
set_mix (GsComposeParams *params, float outside, float inside)
{
  for (int c = 0; c < GS_ALPHA; c++) {
    params->mix[c] = outside;
    params->mix_slope[c] = inside - outside;
  }
}

static void
use_grid (const GsRender *self, GsComposition *job, GsBackdropKind kind, int cell)
{
  job->backdrop = self->backdrop;
  job->params.backdrop = kind;
  job->params.to_backdrop =
      gs_grid_map_new (gs_extent_in_cells (frame_size (self), cell), cell, cell);
}

static void
draw_disc (GsBlurParams *params, float radius)
{
  params->reach = CLAMP ((int) ceilf (radius - 0.5f), MIN_DISC_CELLS, GS_BLUR_REACH);
  for (int dy = 0; dy <= GS_BLUR_REACH; dy++) {
    for (int dx = -GS_BLUR_REACH; dx <= GS_BLUR_REACH; dx++)
      params->weights[dy][dx + GS_BLUR_REACH] =
          CLAMP (radius + 0.5f - hypotf (dx, dy), WEIGHT_BEYOND_DISC, 1);
  }
}

/* Leaves the background, without the subject, in blocks or blurred. */
static gboolean
obscure (GsRender *self, const GsMaskRun *run, const GsRenderOptions *options,
    const GsBuffer *matte, GsComposition *job, GError **error)
{
  const gboolean blurs = self->kind == GS_RENDER_BLUR;
  const float automatic = self->upright_height * RADIUS_PER_ROW * (blurs ? 1 : 2);
  const float radius = options->radius > 0 ? options->radius : automatic;
  const float block = blurs ? radius / MIN_DISC_CELLS : radius;
  const gboolean is_fine = block < self->guide->cell && self->fine_cell < self->guide->cell;
  const int cell = is_fine ? self->fine_cell : self->guide->cell;
  const int factor = MAX ((int) (block / cell + (blurs ? 0 : 0.5f)), 1);

  const GsGatherParams gather = {
    .items = gs_extent_in_cells (frame_size (self), cell * factor),
    .cells = gs_extent_in_cells (frame_size (self), cell),
    .factor = factor,
    .to_mask = gs_grid_map_from_cells (self->matte->from_frame, cell),
    .brightness = blurs ? self->picture.format->model == GS_MODEL_RGB : -1,
    .has_alpha = gs_format_has_alpha (self->picture.format),
  };
  GsBlurParams blur = { .items = gather.items, .weights[0][GS_BLUR_REACH] = 1 };
  if (blurs)
    draw_disc (&blur, radius / (cell * factor));

  /* The grid itself blurs by a cell, so a smaller radius is had by mixing in less of it. */
  set_mix (&job->params, blurs && options->radius > 0 ? MIN (radius / cell, 1) : 1, 0);
  use_grid (self, job, blurs ? GS_BACKDROP_SMOOTH : GS_BACKDROP_BLOCKS, cell * factor);
  return (!is_fine || gs_stages_reduce (run, job->in, cell, FALSE, self->fine, error)) &&
      GS_RUN_STAGE (run, error, gather, gather, is_fine ? self->fine : self->guide->cells, matte,
          self->sums) &&
      GS_RUN_STAGE (run, error, blur, blur, self->sums, self->backdrop);
}

static gboolean
tint (GsRender *self, const GsMaskRun *run, float opacity, GsComposition *job, GError **error)
{
  const GsTintParams params = { self->guide->size,
    gs_grid_map_from_cells (self->matte->from_frame, self->guide->cell) };

  set_mix (&job->params, 0, opacity);
  use_grid (self, job, GS_BACKDROP_SMOOTH, self->guide->cell);
  return GS_RUN_STAGE (run, error, tint, params, self->matte->labels, self->matte->values,
      self->palette, self->backdrop);
}

static gboolean
outline (GsRender *self, const GsMaskRun *run, float opacity, GsComposition *job, GError **error)
{
  const GsMatte *matte = self->matte;
  const GsOutlineParams params = { matte->config.size, opacity, matte->last_options.invert };
  const GsBuffer *values = job->matte;

  set_mix (&job->params, 0, 1);
  job->matte = self->paint;
  job->backdrop = self->backdrop;
  job->params.backdrop = GS_BACKDROP_SMOOTH;
  job->params.to_backdrop = matte->from_frame;
  return GS_RUN_STAGE (run, error, outline, params, matte->labels, values, matte->rims,
      self->palette, self->backdrop, self->paint);
}

static void
replace (const GsRender *self, guint32 colour, const GsFrame *background, GsComposition *job)
{
  GsComposeParams *params = &job->params;

  params->layered = gs_format_has_alpha (self->picture.format);
  gs_palette_encode (&self->picture, 0, params->black);
  gs_palette_encode (&self->picture,
      params->layered && colour >> 24 < GS_LEAST_ALPHA * 255 ? 0 : colour, params->colour);
  job->background = background;
  params->backdrop = background ? GS_BACKDROP_FRAME : GS_BACKDROP_COLOUR;
  set_mix (params, 1, 0);
  params->mix[GS_ALPHA] = params->layered;
  params->mix_slope[GS_ALPHA] = -params->layered;
}

static gboolean
spread_labels (
    GsRender *self, const GsMaskRun *run, gboolean from_scores, const GsPlane *out, GError **error)
{
  const GsMatte *matte = self->matte;
  const GsLabelsParams params = { frame_size (self), { out->offset, out->stride },
    matte->from_frame, matte->config.scores, from_scores };

  return GS_RUN_STAGE (
      run, error, spread_labels, params, matte->config.tensor, matte->labels, out->buffer);
}

static gboolean
prepare_backdrop (GsRender *self, const GsMaskRun *run, const GsRenderOptions *options,
    const GsBuffer *matte, GsComposition *job, GError **error)
{
  switch (self->kind) {
    case GS_RENDER_OVERLAY:
      return (draws_objects (self) ? outline : tint) (self, run, options->opacity, job, error);
    case GS_RENDER_BLUR:
    case GS_RENDER_PIXELATE:
      return obscure (self, run, options, matte, job, error);
    case GS_RENDER_REPLACE:
      replace (self, options->colour, options->background, job);
      return TRUE;
    case GS_RENDER_ALPHA:
      replace (self, 0, NULL, job);
      return TRUE;
    default:
      job->matte_only = TRUE;
      return TRUE;
  }
}

gboolean
gs_render_enqueue (GsRender *self, const GsMaskRun *run, const GsRenderOptions *options,
    const GsFrame *in, const GsFrame *out, GError **error)
{
  const gboolean labels = self->kind == GS_RENDER_LABELS;
  const GsBuffer *matte = grows (self, options) ? self->grown : self->matte->values;
  GsComposition job = {
    .in = in, .out = out, .matte = matte, .params.to_matte = self->matte->from_frame
  };

  /* Class ids have no scores for a matte to refine or smooth. */
  if (labels && gs_matte_has_scores (self->matte) &&
      (self->matte->config.scores.kind == GS_SCORES_CLASS_IDS ||
          (!options->refine && self->matte->last_options.smoothing == 0)))
    return spread_labels (self, run, TRUE, &out->planes[0], error);

  return (!grows (self, options) || grow_matte (self, run, options->grow, error)) &&
      (!refines (self, options) || refine_matte (self, run, &job, error)) &&
      prepare_backdrop (self, run, options, matte, &job, error) &&
      gs_stages_compose (run, &job, error) &&
      (!self->captions ||
          gs_captions_write (self->captions, run, self->matte->scene, self->palette, out, error)) &&
      (!labels || spread_labels (self, run, FALSE, &out->planes[0], error));
}
