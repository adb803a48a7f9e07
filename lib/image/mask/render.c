#include "image/mask/render.h"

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
  GsBuffer *palette; /* a float4 for each label */
};

static GsExtent
frame_size (const GsRender *self)
{
  return (GsExtent){ self->picture.width, self->picture.height };
}

/* The colour 0xAARRGGBB as components from 0 to 1. */
static void
encode_colour (const GsFrameDesc *picture, guint32 argb, float levels[GS_MAX_COMPONENTS])
{
  double codes[GS_MAX_COMPONENTS];

  gs_colour_encode (picture->format, &picture->colour, argb, codes);
  for (int c = 0; c < GS_MAX_COMPONENTS; c++) {
    const GsComponent *component = &picture->format->components[c];
    levels[c] = component->depth ? CLAMP (codes[c] / gs_component_max (component), 0, 1) : 0;
  }
}

/* Steps of the golden ratio keep any run of labels far apart in hue. Label 1 is green. */
static guint32
colour_of_label (int label)
{
  const double peak = label / 8 % 2 ? 0.6 : 1, pale = label / 16 % 3 * 0.3;
  guint32 argb = 0xff;

  for (int c = 0; c < 3; c++) {
    const double hue = fmod (0.715 + 0.618034 * label + (3 - c) / 3.0, 1);
    const double pure = CLAMP (fabs (6 * hue - 3) - 1, 0, 1);
    argb = argb << 8 | lround ((pure * (1 - pale) + pale) * peak * 255);
  }
  return argb;
}

static GsBuffer *
new_palette (GsDevice *device, const GsFrameDesc *picture, GError **error)
{
  float colours[GS_MATTE_MAX_CLASSES][GS_MAX_COMPONENTS];

  for (int label = 0; label < GS_MATTE_MAX_CLASSES; label++)
    encode_colour (picture, colour_of_label (label), colours[label]);
  return gs_buffer_new_filled (device, colours, sizeof colours, error);
}

GsRender *
gs_render_new (const GsStages *stages, GsRenderKind kind, const GsMatte *matte,
    const GsGuide *guide, gboolean on_its_side, GError **error)
{
  g_autoptr (GsRender) self = g_new0 (GsRender, 1);

  *self = (GsRender){
    .kind = kind,
    .picture = *gs_stages_get_picture (stages),
    .upright_height = on_its_side ? gs_stages_get_picture (stages)->width
                                  : gs_stages_get_picture (stages)->height,
    .matte = matte,
    .guide = guide,
    .fine_cell = MAX (guide->cell / 4 * 2, 2),
  };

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
    { &self->backdrop, MAX (fine, cells) * FLOAT4_SIZE },
  };
  for (guint i = 0; i < G_N_ELEMENTS (buffers); i++) {
    *buffers[i].buffer = gs_buffer_new (gs_stages_get_device (stages), buffers[i].size, error);
    if (!*buffers[i].buffer)
      return NULL;
  }
  if (kind == GS_RENDER_OVERLAY &&
      !(self->palette = new_palette (gs_stages_get_device (stages), &self->picture, error)))
    return NULL;
  return g_steal_pointer (&self);
}

void
gs_render_free (GsRender *self)
{
  if (!self)
    return;
  GsBuffer *buffers[] = { self->gaps, self->grown, self->coarse, self->models, self->fine,
    self->sums, self->backdrop, self->palette };
  for (guint i = 0; i < G_N_ELEMENTS (buffers); i++)
    gs_buffer_free (buffers[i]);
  g_free (self);
}

static gboolean
grows (const GsRender *self, const GsRenderOptions *options)
{
  return options->grow != 0 && self->kind != GS_RENDER_LABELS;
}

/* A grown edge is no longer one of the picture's, so there is nothing to refine it by. */
static gboolean
refines (const GsRender *self, const GsRenderOptions *options)
{
  const GsGridMap *map = &self->matte->from_frame;
  return options->refine && !grows (self, options) &&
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

static void
replace (const GsRender *self, guint32 colour, const GsFrame *background, GsComposition *job)
{
  GsComposeParams *params = &job->params;

  params->layered = gs_format_has_alpha (self->picture.format);
  encode_colour (&self->picture, 0, params->black);
  encode_colour (&self->picture,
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
      return tint (self, run, options->opacity, job, error);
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
  if (labels &&
      (self->matte->config.scores.kind == GS_SCORES_CLASS_IDS ||
          (!options->refine && self->matte->last_options.smoothing == 0)))
    return spread_labels (self, run, TRUE, &out->planes[0], error);

  return (!grows (self, options) || grow_matte (self, run, options->grow, error)) &&
      (!refines (self, options) || refine_matte (self, run, &job, error)) &&
      prepare_backdrop (self, run, options, matte, &job, error) &&
      gs_stages_compose (run, &job, error) &&
      (!labels || spread_labels (self, run, FALSE, &out->planes[0], error));
}
