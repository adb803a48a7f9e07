#include "mask/edge.h"

#include <math.h>

/* A mask that is not enlarged by this much has no detail to gain. */
#define MIN_REFINED_ENLARGEMENT 1.25
#define REFINE_REACH_IN_MASK_PIXELS 3.2

/* A grown edge rises over two cells, which keeps it in place between them. It is drawn over this
 * share of one. */
#define GROWN_EDGE_IN_CELLS 0.5f

/* From a tenth to nine tenths, an edge is this many deviations of its Gaussian wide; and one that
 * is only interpolated, this many cells. */
#define WIDTH_IN_DEVIATIONS 2.56f
#define WIDTH_IN_CELLS 1.5f

struct GsEdge {
  const GsMatte *matte;
  const GsGuide *guide;
  GsBuffer *coarse, *levels, *models; /* at the guide's size */
  GsBuffer *between, *grown, *soft;   /* at that or the mask's */
};

GsEdge *
gs_edge_new (const GsStages *stages, const GsMatte *matte, const GsGuide *guide, GError **error)
{
  const gsize cells = gs_extent_area (guide->size) * sizeof (float),
              either = MAX (cells, matte->values->size);
  g_autoptr (GsEdge) self = g_new0 (GsEdge, 1);
  const GsBufferRequest buffers[] = { { &self->coarse, cells }, { &self->levels, cells },
    { &self->models, 4 * cells }, { &self->between, either }, { &self->grown, either },
    { &self->soft, either } };

  self->matte = matte;
  self->guide = guide;
  if (!gs_buffers_new (gs_stages_get_device (stages), buffers, G_N_ELEMENTS (buffers), error))
    return NULL;
  return g_steal_pointer (&self);
}

void
gs_edge_free (GsEdge *self)
{
  GsBuffer *buffers[] = { self->coarse, self->levels, self->models, self->between, self->grown,
    self->soft };

  for (guint i = 0; i < G_N_ELEMENTS (buffers); i++)
    gs_buffer_free (buffers[i]);
  g_free (self);
}

gboolean
gs_edge_can_refine (const GsEdge *self)
{
  const GsGridMap *map = &self->matte->from_frame;
  return MIN (map->x.scale, map->y.scale) * MIN_REFINED_ENLARGEMENT < 1;
}

void
gs_luma_weights (const GsFormat *format, float weights[3])
{
  const gboolean is_rgb = format->model == GS_MODEL_RGB;

  weights[0] = is_rgb ? 0.299f : 1;
  weights[1] = is_rgb ? 0.587f : 0;
  weights[2] = is_rgb ? 0.114f : 0;
}

static gboolean
resample (
    GsEdge *self, const GsMaskRun *run, const GsBuffer *from, const GsBuffer *to, GError **error)
{
  const GsResampleParams params = { self->guide->size,
    gs_grid_map_from_cells (self->matte->from_frame, self->guide->cell) };
  return GS_RUN_STAGE (run, error, resample, params, from, to);
}

static gboolean
refine (GsEdge *self, const GsMaskRun *run, GsShapedEdge *shaped, GError **error)
{
  const GsGuide *guide = self->guide;
  const GsMatte *matte = self->matte;
  const double mask_pixels_per_cell =
      guide->cell * sqrt (matte->from_frame.x.scale * matte->from_frame.y.scale);
  GsRefineParams params = {
    .items = guide->size,
    .radius = CLAMP (lround (REFINE_REACH_IN_MASK_PIXELS / mask_pixels_per_cell), 2, 4),
    .hides = matte->last_options.invert,
    .keeps_haze = matte->config.may_be_translucent && !matte->last_options.invert,
  };

  gs_luma_weights (gs_stages_get_picture (run->stages)->format, params.luma);
  *shaped = (GsShapedEdge){ { self->levels, guide->size,
                                gs_grid_map_new (guide->size, guide->cell, guide->cell) },
    self->models };
  return resample (self, run, matte->values, self->coarse, error) &&
      GS_RUN_STAGE (
          run, error, refine, params, guide->cells, self->coarse, self->models, self->levels);
}

static gboolean
grow (GsEdge *self, const GsMaskRun *run, float distance, GsShapedEdge *shaped, GError **error)
{
  GsField *field = &shaped->field;
  const GsBuffer *from = field->values;
  const float across = 1 / field->from_frame.x.scale, down = 1 / field->from_frame.y.scale;
  const float softness = MAX (across, down) * (shaped->models ? 2 : 1),
              reach = fabsf (distance) + softness;
  /* It is the selected classes that grow, on whichever side of the matte they are. */
  const GsGrowParams params = { field->size, across, down,
    self->matte->last_options.invert ? -distance : distance,
    MIN (reach / across + 1, field->size.width), MIN (reach / down + 1, field->size.height),
    softness };

  field->values = self->grown;
  return GS_RUN_STAGE (run, error, grow_across, params, from, self->between) &&
      GS_RUN_STAGE (run, error, grow_down, params, from, self->between, self->grown);
}

/* Below a deviation of about half a step, the Gaussian's samples have less than its variance. */
static GsFeatherParams
describe_feather (GsExtent size, gboolean across, float deviation)
{
  const float variance = MAX (deviation * deviation, 1e-6f);
  const float falloff = variance < 0.3f ? logf (variance / (2 - 2 * variance)) : -0.5f / variance;

  return (GsFeatherParams){ size, across, !across, ceilf (2.5f * deviation), falloff };
}

static gboolean
feather (GsEdge *self, const GsMaskRun *run, float width, GsField *field, GError **error)
{
  const float deviation = width / WIDTH_IN_DEVIATIONS;
  const GsFeatherParams across =
      describe_feather (field->size, TRUE, deviation * field->from_frame.x.scale);
  const GsFeatherParams down =
      describe_feather (field->size, FALSE, deviation * field->from_frame.y.scale);
  const GsBuffer *from = field->values;

  field->values = self->soft;
  return GS_RUN_STAGE (run, error, feather, across, from, self->between) &&
      GS_RUN_STAGE (run, error, feather, down, self->between, self->soft);
}

gboolean
gs_edge_shape (GsEdge *self, const GsMaskRun *run, const GsEdgeOptions *options,
    GsShapedEdge *shaped, GError **error)
{
  const GsMatte *matte = self->matte;

  *shaped = (GsShapedEdge){ .field = { matte->values, matte->config.size, matte->from_frame } };
  if ((options->refine && gs_edge_can_refine (self) && !refine (self, run, shaped, error)) ||
      (options->grow != 0 && !grow (self, run, options->grow, shaped, error)))
    return FALSE;

  /* A refined edge gets the first of its softness by falling back on the cells. */
  const GsBuffer *firm = shaped->field.values;
  const float given = shaped->models ? WIDTH_IN_CELLS * self->guide->cell : 0;
  if (options->feather > given &&
      !feather (self, run, sqrtf (options->feather * options->feather - given * given),
          &shaped->field, error))
    return FALSE;
  if (!shaped->models || (options->grow == 0 && options->feather == 0))
    return TRUE;

  const GsRemodelParams params = { self->guide->size,
    options->grow != 0 ? 2 / GROWN_EDGE_IN_CELLS : 0, sqrtf (MIN (options->feather / given, 1)) };
  return GS_RUN_STAGE (run, error, remodel, params, firm, shaped->field.values, self->models);
}

gboolean
gs_edge_lay_on_cells (GsEdge *self, const GsMaskRun *run, const GsShapedEdge *shaped,
    const GsBuffer **coarse, const GsBuffer **matte, GError **error)
{
  const gboolean is_plain = shaped->field.values == self->matte->values;

  *coarse = self->coarse;
  *matte = shaped->models ? shaped->field.values : is_plain ? self->coarse : self->levels;
  return shaped->models ||
      (resample (self, run, self->matte->values, self->coarse, error) &&
          (is_plain || resample (self, run, shaped->field.values, self->levels, error)));
}
