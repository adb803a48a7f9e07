#include "mask/render.h"

#include "mask/captions.h"
#include "mask/palette.h"

#include <math.h>

#define FLOAT4_SIZE (4 * sizeof (float))

/* The default radius is this share of the height: 24 pixels at 1080p. Blocks are twice that. */
#define RADIUS_PER_ROW (1.0 / 45)

/* What is to be hidden may be a face that fills the frame, and no more than a few blocks across a
 * face leave nothing to recognise. This is the share for both kinds. */
#define HIDING_RADIUS_PER_ROW (1.0 / 6)

/* In the matte's pixels: how far hidden objects are grown at least. */
#define HIDING_MARGIN 2.0f

/* The blur's grid is as coarse as leaves the disc at least this radius, so its cost hardly depends
 * on the radius in pixels. */
#define MIN_DISC_CELLS 2

/* The weight of cells beyond the disc, which count only where the subject fills it. */
#define WEIGHT_BEYOND_DISC 1e-3f

struct GsRender {
  GsRenderKind kind;
  GsFrameDesc picture;
  int upright_height;
  const GsMatte *matte;
  const GsGuide *guide;
  int fine_cell; /* for radii too small for the guide's cells */

  GsEdge *edge;
  GsBuffer *fringe, *background_cells;
  guint64 background_serial; /* that those cells are of */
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
  const gsize fringed = gs_render_get_extras (kind) & GS_STAGES_REPLACE ? cells : 0;
  const GsBufferRequest buffers[] = {
    { &self->fringe, fringed * GS_FRINGE_SIZE * FLOAT4_SIZE },
    { &self->fine, fine * GS_CELL_BYTES },
    { &self->sums, fine * FLOAT4_SIZE },
    { &self->backdrop, MAX (MAX (fine, cells), painted) * FLOAT4_SIZE },
    { &self->paint, painted * sizeof (float) },
  };
  if (!gs_buffers_new (device, buffers, G_N_ELEMENTS (buffers), error) ||
      !(self->edge = gs_edge_new (stages, matte, guide, error)) ||
      (kind == GS_RENDER_REPLACE &&
          !(self->background_cells =
                  gs_buffer_new_filled (device, NULL, cells * GS_CELL_BYTES, error))))
    return NULL;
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
  GsBuffer *buffers[] = { self->fringe, self->background_cells, self->fine, self->sums,
    self->backdrop, self->palette, self->paint };
  for (guint i = 0; i < G_N_ELEMENTS (buffers); i++)
    gs_buffer_free (buffers[i]);
  g_clear_pointer (&self->edge, gs_edge_free);
  gs_captions_free (self->captions);
  g_free (self);
}

/* Labels are neither grown nor soft, and an outline covers the edge that refining would move. */
static GsEdgeOptions
choose_edge (const GsRender *self, GsEdgeOptions options)
{
  if (self->kind == GS_RENDER_LABELS)
    options.grow = options.feather = 0;
  options.refine &= !draws_objects (self);

  /* Half of a soft edge lies within the subject, and a small one is nearly all edge. */
  const GsMatte *matte = self->matte;
  if (matte->last_options.invert && gs_render_hides (self->kind) && options.grow >= 0) {
    const float scale = MIN (matte->from_frame.x.scale, matte->from_frame.y.scale);
    options.grow = MAX (options.grow, HIDING_MARGIN / scale + options.feather);
  }
  return options;
}

gboolean
gs_render_needs_guide (const GsRender *self, const GsRenderOptions *options)
{
  return (choose_edge (self, options->edge).refine && gs_edge_can_refine (self->edge)) ||
      gs_render_hides (self->kind);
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
  job->cells = self->backdrop;
  job->params.backdrop = kind;
  job->params.to_cells = gs_grid_map_new (gs_extent_in_cells (frame_size (self), cell), cell, cell);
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
obscure (GsRender *self, const GsMaskRun *run, const GsRenderOptions *options, const GsField *matte,
    GsComposition *job, GError **error)
{
  const gboolean blurs = self->kind == GS_RENDER_BLUR;
  const float automatic = self->upright_height *
      (self->matte->last_options.invert ? HIDING_RADIUS_PER_ROW : RADIUS_PER_ROW * (blurs ? 1 : 2));
  const float radius = options->radius > 0 ? options->radius : automatic;
  const float block = blurs ? radius / MIN_DISC_CELLS : radius;
  const gboolean is_fine = block < self->guide->cell && self->fine_cell < self->guide->cell;
  const int cell = is_fine ? self->fine_cell : self->guide->cell;
  const int factor = MAX ((int) (block / cell + (blurs ? 0 : 0.5f)), 1);

  const GsGatherParams gather = {
    .items = gs_extent_in_cells (frame_size (self), cell * factor),
    .cells = gs_extent_in_cells (frame_size (self), cell),
    .factor = factor,
    .to_mask = gs_grid_map_from_cells (matte->from_frame, cell),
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
      GS_RUN_STAGE (run, error, gather, gather, is_fine ? self->fine : self->guide->cells,
          matte->values, self->sums) &&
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
  job->cells = self->backdrop;
  job->params.backdrop = GS_BACKDROP_SMOOTH;
  job->params.to_cells = matte->from_frame;
  return GS_RUN_STAGE (run, error, outline, params, matte->labels, values, matte->rims,
      self->palette, self->backdrop, self->paint);
}

/* A matte that has been grown shows some of the old background on purpose. */
static gboolean
find_fringe (GsRender *self, const GsMaskRun *run, const GsRenderOptions *options,
    const GsShapedEdge *edge, GsComposition *job, GError **error)
{
  const gboolean widens =
      options->edge.grow != 0 && (options->edge.grow > 0) != self->matte->last_options.invert;
  const GsGuide *guide = self->guide;
  const GsBuffer *coarse, *matte;
  GsFringeParams params = {
    .items = guide->size,
    .cleans = options->edge.refine && !widens,
    .wrap = job->background || job->params.colour[GS_ALPHA] > 0 ||
            !gs_format_has_alpha (self->picture.format)
        ? options->light_wrap
        : 0,
    .has_background = job->background != NULL,
  };

  memcpy (params.colour, job->params.colour, sizeof params.colour);
  job->cells = self->fringe;
  job->params.to_cells = gs_grid_map_new (guide->size, guide->cell, guide->cell);
  if (!(job->params.has_fringe = params.cleans || params.wrap > 0))
    return TRUE;
  if (params.wrap > 0 && job->background && self->background_serial != options->background_serial) {
    if (!gs_stages_reduce (run, job->background, guide->cell, FALSE, self->background_cells, error))
      return FALSE;
    self->background_serial = options->background_serial;
  }
  return gs_edge_lay_on_cells (self->edge, run, edge, &coarse, &matte, error) &&
      GS_RUN_STAGE (run, error, find_fringe, params, guide->cells, coarse, matte,
          self->background_cells, self->fringe);
}

static void
replace (const GsRender *self, guint32 colour, const GsFrame *background, GsComposition *job)
{
  const gboolean is_void =
      gs_format_has_alpha (self->picture.format) && colour >> 24 < GS_LEAST_ALPHA * 255;

  gs_palette_encode (&self->picture, 0, job->params.black);
  gs_palette_encode (&self->picture, is_void ? 0 : colour, job->params.colour);
  job->kind = GS_COMPOSE_REPLACE;
  job->background = background;
  job->params.has_background = background != NULL;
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
    const GsShapedEdge *edge, GsComposition *job, GError **error)
{
  switch (self->kind) {
    case GS_RENDER_OVERLAY:
      return (draws_objects (self) ? outline : tint) (self, run, options->opacity, job, error);
    case GS_RENDER_BLUR:
    case GS_RENDER_PIXELATE: {
      /* The network's own matte is the wider, and so keeps more of the subject out of the blur. */
      const GsField own = { self->matte->values, self->matte->config.size,
        self->matte->from_frame };
      return obscure (
          self, run, options, options->edge.grow != 0 ? &edge->field : &own, job, error);
    }
    case GS_RENDER_REPLACE:
      replace (self, options->colour, options->background, job);
      return find_fringe (self, run, options, edge, job, error);
    case GS_RENDER_ALPHA:
      replace (self, 0, NULL, job);
      return find_fringe (self, run, options, edge, job, error);
    default:
      job->kind = GS_COMPOSE_MATTE;
      return TRUE;
  }
}

gboolean
gs_render_enqueue (GsRender *self, const GsMaskRun *run, const GsRenderOptions *options,
    const GsFrame *in, const GsFrame *out, GError **error)
{
  const gboolean labels = self->kind == GS_RENDER_LABELS;
  const GsEdgeOptions edge_options = choose_edge (self, options->edge);
  GsShapedEdge edge;

  /* Class ids have no scores for a matte to refine or smooth. */
  if (labels && gs_matte_has_scores (self->matte) &&
      (self->matte->config.scores.kind == GS_SCORES_CLASS_IDS ||
          (!options->edge.refine && self->matte->last_options.smoothing == 0)))
    return spread_labels (self, run, TRUE, &out->planes[0], error);
  if (!gs_edge_shape (self->edge, run, &edge_options, &edge, error))
    return FALSE;

  GsComposition job = {
    .in = in,
    .out = out,
    .matte = edge.models ? edge.models : edge.field.values,
    .params = { .to_matte = edge.field.from_frame, .refined = edge.models != NULL },
  };
  gs_luma_weights (self->picture.format, job.params.luma);
  return prepare_backdrop (self, run, options, &edge, &job, error) &&
      gs_stages_compose (run, &job, error) &&
      (!self->captions ||
          gs_captions_write (self->captions, run, self->matte->scene, self->palette, out, error)) &&
      (!labels || spread_labels (self, run, FALSE, &out->planes[0], error));
}
