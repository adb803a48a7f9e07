/* Cuts each object's logits out of the network's masks, so that they outlast its tensors. */

/* Where no part of an object lies. */
#define EMPTY_LOGIT (-8.0f)

/* From a frame's pixel index to the cells of a view's masks. */
FUNCTION GsAxis
axis_to_cells (float scale, float offset, float cell, int cells)
{
  const GsAxis axis = { 1.0f / (scale * cell), (0.5f - offset) / (scale * cell) - 0.5f, 0.0f,
    cells - 1.0f };
  return axis;
}

FUNCTION GsGridMap
map_to_cells (const GsHeadMap *head, GsView view)
{
  const GsGridMap map = { axis_to_cells (
                              view.scale_x, view.offset_x, head->cell_width, head->grid.width),
    axis_to_cells (view.scale_y, view.offset_y, head->cell_height, head->grid.height), 0 };
  return map;
}

/* Narrows an axis to the cells that are read between two edges. */
FUNCTION GsAxis
window_axis (GsAxis axis, float low, float high)
{
  const int first = tap_at (axis, low - 0.5f).low, last = tap_at (axis, high - 0.5f).high;

  axis.offset -= first;
  axis.last = max (last - first, 0);
  return axis;
}

/* An axis of at most @most cells, no finer than @scale, between two edges. */
FUNCTION GsAxis
fresh_axis (float scale, float low, float high, int most)
{
  const float step = fmin (scale, (most - 1) / fmax (high - low, 1.0f));
  const GsAxis axis = { step, (0.5f - low) * step, 0.0f,
    clamp (-floor ((low - high) * step), 0.0f, most - 1.0f) };
  return axis;
}

/* One view's object keeps that view's own cells. A union gets a grid of its own. */
FUNCTION GsGridMap
lay_out_patch (
    const GsPatchParams *p, GLOBAL const GsDetection *detection, GLOBAL const GsView *views)
{
  const GsBox bounds = detection->bounds;
  GsGridMap map = map_to_cells (&p->head, views[detection->view]);

  if (detection->next < 0) {
    map.x = window_axis (map.x, bounds.left, bounds.right);
    map.y = window_axis (map.y, bounds.top, bounds.bottom);
  } else {
    map.x = fresh_axis (map.x.scale, bounds.left, bounds.right, p->patch.width);
    map.y = fresh_axis (map.y.scale, bounds.top, bounds.bottom, p->patch.height);
  }
  map.stride = p->head.grid.width ? (int) map.x.last + 1 : 0;
  return map;
}

FUNCTION float
logit_of_cell (const GsHeadMap *head, GLOBAL const void *tensors, int view, int row, int x, int y)
{
  float sums[4] = { 0.0f, 0.0f, 0.0f, 0.0f }; /* so that one addition need not wait for another */
  int i = 0;

  if (!head->n_coefficients)
    return mask_at (head, tensors, view, x, y, row);
  for (; i + 4 <= head->n_coefficients; i += 4) {
    UNROLL
    for (int j = 0; j < 4; j++)
      sums[j] += table_at (&head->coefficients, tensors, view, row, i + j) *
          mask_at (head, tensors, view, x, y, i + j);
  }
  for (; i < head->n_coefficients; i++)
    sums[0] += table_at (&head->coefficients, tensors, view, row, i) *
        mask_at (head, tensors, view, x, y, i);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* The greatest logit at the frame's pixel index (x, y), of the parts from @part on. */
FUNCTION float
logit_of_union (const GsHeadMap *head, GLOBAL const void *tensors, GLOBAL const GsView *views,
    GLOBAL const GsDetection *found, int part, float x, float y)
{
  float greatest = EMPTY_LOGIT;

  for (; part >= 0; part = found[part].next) {
    const GsBox bounds = found[part].bounds;
    const GsGridMap map = map_to_cells (head, views[found[part].view]);
    const Tap across = tap_at (map.x, x), down = tap_at (map.y, y);
    const float margin_x = 1.0f / map.x.scale, margin_y = 1.0f / map.y.scale;
    float logit = 0.0f;

    if (x < bounds.left - margin_x || x > bounds.right + margin_x || y < bounds.top - margin_y ||
        y > bounds.bottom + margin_y)
      continue;
    for (int corner = 0; corner < 4; corner++)
      logit += (corner & 1 ? across.t : 1.0f - across.t) * (corner & 2 ? down.t : 1.0f - down.t) *
          logit_of_cell (head, tensors, found[part].view, found[part].row,
              corner & 1 ? across.high : across.low, corner & 2 ? down.high : down.low);
    greatest = fmax (greatest, logit) + poison_of (logit);
  }
  return greatest;
}

/* Fills the patches of the objects that have just been detected, and copies those that are reported
 * to @result: a scene with room for max_objects, and then their patches. A row of items shares
 * every so many objects. */
FUNCTION void
cut_patches (int lane, int y, const GsPatchParams *p, GLOBAL const void *RESTRICT tensors,
    GLOBAL const GsView *RESTRICT views, GLOBAL const GsDetection *RESTRICT found,
    GLOBAL GsSceneTable *RESTRICT scene, GLOBAL GsTracks *RESTRICT state,
    GLOBAL ushort *RESTRICT patches, GLOBAL GsSceneTable *RESTRICT result,
    GLOBAL int *RESTRICT notices)
{
  const int size = p->patch.width * p->patch.height;
  GLOBAL ushort *copies = (GLOBAL ushort *) (GS_SCENE_OBJECTS (result) + p->max_objects);

  if (lane == 0 && y == 0)
    *result = *scene;
  for (int i = y; i < scene->n_objects; i += p->items.height) {
    GLOBAL GsObject *object = GS_SCENE_OBJECTS (scene) + i;
    GLOBAL const GsDetection *detection = found + max (object->detection, 0);
    GLOBAL ushort *patch = patches + (ulong) object->slot * size;
    const int is_new = object->detection >= 0, is_reported = i < scene->n_reported;
    const GsGridMap map = is_new ? lay_out_patch (p, detection, views) : object->to_patch;
    const GsGridMap cells = map_to_cells (&p->head, views[is_new ? detection->view : 0]);
    const int left = (int) (cells.x.offset - map.x.offset + 0.5f);
    const int top = (int) (cells.y.offset - map.y.offset + 0.5f);

    for (int k = lane; k < map.stride * ((int) map.y.last + 1); k += p->items.width) {
      const int column = k % map.stride, row = k / map.stride;
      if (is_new) {
        const float logit = detection->next < 0
            ? logit_of_cell (
                  &p->head, tensors, detection->view, detection->row, left + column, top + row)
            : logit_of_union (&p->head, tensors, views, found, detection->next,
                  (column - map.x.offset) / map.x.scale, (row - map.y.offset) / map.y.scale);
        patch[k] = pack_logit (logit - p->bar);
        if (!is_finite (logit))
          atomic_max (notices + GS_NOTICE_NO_NUMBER, 1);
      }
      if (is_reported)
        copies[(ulong) i * size + k] = patch[k];
    }

    if (lane == 0 && is_new) {
      object->to_patch = map;
      if (object->slot < p->max_tracks)
        GS_TRACKS (state)[object->slot].object.to_patch = map;
    }
    if (lane == 0 && is_reported)
      GS_SCENE_OBJECTS (result)[i] = *object;
  }
}
STAGE (cut_patches, GsPatchParams,
    (x, y, &p, BUFFER (0), BUFFER (1), BUFFER (2), BUFFER (3), BUFFER (4), BUFFER (5), BUFFER (6),
        BUFFER (7)))
