#include "segment/objects/detector.h"

#include <math.h>

/* Work-items on a GPU that share a candidate's rivals, and the candidates that are taken at once.
 */
#define RIVAL_LANES 128
#define RIVAL_ROWS 512

static GsTableMap
map_fields (const GsRunner *runner, GsHeadFields fields)
{
  const GsBinding *binding = gs_plan_get_output (runner->plan, fields.output);
  const gboolean half = binding->type == GS_TYPE_F16;
  const int stride = fields.field_axis ? binding->strides[fields.field_axis] : 0;

  return (GsTableMap){ binding->offset / (half ? 2 : 4) + fields.first * stride,
    binding->strides[0], binding->strides[fields.row_axis], stride, half };
}

static GsHeadMap
map_head (const GsRunner *runner, const GsInput *input, GsOrientation orientation)
{
  const GsNetwork *network = runner->network;
  const GsHead *head = network->head;
  GsHeadMap map = {
    .rows = head->rows,
    .n_classes = network->masks[0].n_classes,
    .box_form = head->box_form,
    .rating = head->rating,
    .boxes = map_fields (runner, head->boxes),
    .scores = map_fields (runner, head->scores),
    .objectness = map_fields (runner, head->objectness),
    .class_ids = map_fields (runner, head->class_ids),
    .coefficients = map_fields (runner, head->coefficients),
    .has_objectness = head->has_objectness,
    .ignores_classes = head->ignores_classes,
    .weighs_by_mask = head->weighs_by_mask,
    .box_scale_x = head->box_scale_x,
    .box_scale_y = head->box_scale_y,
    .upright = { network->picture.width, network->picture.height },
    .transposed = orientation.transposed,
    .mirrored_x = orientation.mirrored_x,
    .mirrored_y = orientation.mirrored_y,
    .cell_width = 1,
    .cell_height = 1,
  };

  if (head->has_masks) {
    const GsBinding *masks = gs_plan_get_output (runner->plan, head->masks);
    const GsExtent grid = { masks->shape.dims[GS_AXIS_X], masks->shape.dims[GS_AXIS_Y] };

    map.masks = gs_orientation_lay_tensor (orientation, gs_binding_map (masks), grid);
    map.mask_view_stride = masks->strides[0];
    map.n_coefficients = head->n_coefficients;
    map.grid = gs_orientation_turn_size (orientation, grid);
    map.cell_width = (float) input->size.width / map.grid.width;
    map.cell_height = (float) input->size.height / map.grid.height;
  }
  return map;
}

/* A window's ends may each fall between two cells. */
static GsExtent
find_largest_patch (const GsHeadMap *head, const GsInput *input)
{
  GsExtent target = { 0 };

  for (guint i = 0; i < input->n_views; i++) {
    target.width = MAX (target.width, input->placements[i].target.width);
    target.height = MAX (target.height, input->placements[i].target.height);
  }
  return (GsExtent){ MIN (ceilf (target.width / head->cell_width) + 3, head->grid.width),
    MIN (ceilf (target.height / head->cell_height) + 3, head->grid.height) };
}

static gboolean
has_queries (const GsHeadMap *head)
{
  return head->grid.width && !head->n_coefficients;
}

static gboolean
allocate (GsDetector *self, GsDevice *device, GError **error)
{
  const GsFindParams *p = &self->params;
  const gsize views = p->n_views, candidates = views * p->capacity, found = views * p->max_found;
  const GsBufferRequest buffers[] = {
    { &self->surveys,
        has_queries (&p->head) * views * p->head.rows * p->head.grid.height * sizeof (GsMaskRow) },
    { &self->candidates, candidates * sizeof (GsDetection) },
    { &self->lists, MAX (3 * (candidates + views), found) * sizeof (int) },
    { &self->merged, (views > 1) * found * sizeof (GsDetection) },
    { &self->found, (found + p->max_found) * sizeof (GsDetection) },
    { &self->covers, candidates * sizeof (GsBox) },
    { &self->tally, sizeof (GsTally) },
  };

  if (candidates > GS_MAX_ELEMENTS / sizeof (GsDetection))
    return gs_fail (error, GS_ERROR_UNSUPPORTED,
        "%zu candidates for objects are over the limit of %zu", candidates,
        GS_MAX_ELEMENTS / sizeof (GsDetection));
  return gs_buffers_new (device, buffers, G_N_ELEMENTS (buffers), error);
}

GsDetector *
gs_detector_new (GsDevice *device, const GsRunner *runner, const GsInput *input,
    GsOrientation orientation, int max_found, GError **error)
{
  const GsHead *head = runner->network->head;
  const gboolean rates_pairs =
      head->rating == GS_RATING_SIGMOID || head->rating == GS_RATING_SOFTMAX;
  g_autoptr (GsDetector) self = g_new0 (GsDetector, 1);

  self->params = (GsFindParams){
    .head = map_head (runner, input, orientation),
    .n_views = input->n_views,
    .capacity = head->rows * (rates_pairs ? runner->network->masks[0].n_classes : 1),
    .max_found = max_found,
    .limit = head->limit ? head->limit : G_MAXINT,
  };
  /* A plan's outputs all lie in its arena. */
  self->tensors = gs_plan_get_output (runner->plan, 0)->buffer;
  self->views = input->device_views;
  self->patch = find_largest_patch (&self->params.head, input);
  self->list = input->n_views > 1 ? input->n_views : 0;
  return allocate (self, device, error) ? g_steal_pointer (&self) : NULL;
}

void
gs_detector_free (GsDetector *self)
{
  GsBuffer *buffers[] = { self->classes, self->surveys, self->candidates, self->lists, self->merged,
    self->tally, self->found, self->covers };

  for (guint i = 0; i < G_N_ELEMENTS (buffers); i++)
    gs_buffer_free (buffers[i]);
  g_free (self);
}

gboolean
gs_detector_select (GsDetector *self, const GsClassSet *classes, GError **error)
{
  return gs_buffer_replace (&self->classes,
      gs_buffer_new_filled (self->tally->device, classes->bits, sizeof classes->bits, error));
}

static const GsFindParams *
with_items (GsFindParams *params, int width, int height)
{
  params->items = (GsExtent){ width, height };
  return params;
}

gboolean
gs_detector_run (
    GsDetector *self, const GsMaskRun *run, float least_score, float nms_iou, GError **error)
{
  GsFindParams *p = &self->params;
  const int views = p->n_views, lanes = gs_stages_count_lanes (run->stages, RIVAL_LANES);

  p->least_score = least_score;
  p->nms_iou = nms_iou;
  return (!has_queries (&p->head) ||
             GS_RUN_STAGE (run, error, survey_masks,
                 *with_items (p, p->head.grid.height, views * p->head.rows), self->tensors,
                 self->surveys)) &&
      GS_RUN_STAGE (run, error, propose, *with_items (p, p->capacity, views), self->tensors,
          self->views, self->classes, self->surveys, self->tally, self->candidates) &&
      (nms_iou >= 1 ||
          GS_RUN_STAGE (run, error, find_rivals, *with_items (p, lanes, RIVAL_ROWS * views),
              self->tally, self->candidates)) &&
      GS_RUN_STAGE (run, error, suppress, *with_items (p, 1, views), self->tally, self->candidates,
          self->lists, self->found, self->covers) &&
      (views == 1 ||
          GS_RUN_STAGE (run, error, merge, *with_items (p, 1, 1), self->tally, self->views,
              self->found, self->lists, self->merged, self->covers));
}
