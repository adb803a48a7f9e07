/* Objects that a model follows by itself: moving its tensors, and making a scene of its masks. */

/* An object's extents are kept in these parts of a cell. */
#define EXTENT_STEPS 1024.0f
#define FAR_CELLS 4096.0f

FUNCTION int
index_in (const GsTensorMap *map, int x, int y, int channel)
{
  return map->offset + y * map->y_stride + x * map->x_stride + channel * map->channel_stride;
}

FUNCTION void
copy_tensor (int i, int y, const GsCopyParams *p, GLOBAL void *RESTRICT to,
    GLOBAL const void *RESTRICT from, GLOBAL const void *RESTRICT gate)
{
  const int x = (uint) i / p->channels, channel = i - x * p->channels;
  const float value = read_tensor (from, p->from.is_half, index_in (&p->from, x, y, channel));

  if (p->is_gated && !(read_tensor (gate, p->gate.is_half, p->gate.offset) > 0.0f))
    return;
  write_tensor (to, p->to.is_half, index_in (&p->to, x, y, channel),
      p->scrubs && !is_finite (value) ? 0.0f : value);
}
STAGE (copy_tensor, GsCopyParams, (x, y, &p, BUFFER (0), BUFFER (1), BUFFER (2)))

FUNCTION void
fill_tensor (const GsFillParams *p, GLOBAL void *RESTRICT to)
{
  UNROLL
  for (int i = 0; i < GS_MAX_NUMBERS; i++) {
    if (i < p->count)
      write_tensor (to, p->to.is_half, index_in (&p->to, 0, 0, i), (float) p->numbers[i]);
  }
}
STAGE (fill_tensor, GsFillParams, (&p, BUFFER (0)))

FUNCTION ushort
followed_logit (const GsCutParams *p, GLOBAL const void *tensors, int x, int y)
{
  return pack_logit (
      read_tensor (tensors, p->mask.is_half, index_in (&p->mask, x, y, 0)) - p->bars.edge);
}

/* Keeps the mask of an object that shows, and measures it. One that does not keeps its last. */
FUNCTION void
cut_followed (int x, int y, const GsCutParams *p, GLOBAL const void *RESTRICT tensors,
    GLOBAL GsFollowed *RESTRICT states, GLOBAL ushort *RESTRICT patches)
{
  GLOBAL GsFollowed *state = states + p->slot;
  const float presence = read_tensor (tensors, p->presence.is_half, p->presence.offset);
  const ushort bits = followed_logit (p, tensors, x, y);
  const float logit = unpack_logit (bits);

  if (x == 0 && y == 0)
    state->presence = presence;
  if (!is_finite (presence) || !is_finite (logit))
    atomic_max (&state->has_no_number, 1);
  if (!(presence > p->bars.presence))
    return;
  patches[((ulong) p->slot * p->items.height + y) * p->items.width + x] = bits;

  /* The outermost points of a bilinear surface's edge lie between two neighbouring cells. */
  for (int side = 0; side < 4 && logit > 0.0f; side++) {
    const int step = side < 2 ? -1 : 1, is_vertical = side & 1;
    const int next_x = x + (is_vertical ? 0 : step), next_y = y + (is_vertical ? step : 0);
    float reach = FAR_CELLS / 2;

    if (next_x >= 0 && next_y >= 0 && next_x < p->items.width && next_y < p->items.height) {
      const float beyond = unpack_logit (followed_logit (p, tensors, next_x, next_y));
      if (beyond > 0.0f)
        continue;
      reach = step * (is_vertical ? y : x) + unit (logit / (logit - beyond));
    }
    atomic_max (state->extents + side, (int) ((reach + FAR_CELLS) * EXTENT_STEPS));
  }
}
STAGE (cut_followed, GsCutParams, (x, y, &p, BUFFER (0), BUFFER (1), BUFFER (2)))

/* The edge of the last pixel within an extent, which is measured towards @step. */
FUNCTION float
extent_in_frame (int extent, GsAxis axis, float step)
{
  const float cell = step * (extent / EXTENT_STEPS - FAR_CELLS);
  return floor ((cell - axis.offset) / axis.scale) + 1.0f;
}

FUNCTION void
update_followed (const GsListParams *p, GLOBAL GsFollowed *state, int is_cut)
{
  if (!is_cut) {
    state->n_missed += state->n_missed > 0;
    return;
  }
  state->is_broken = state->has_no_number;
  state->has_no_number = 0;
  state->n_missed = state->extents[0] ? 0 : min (state->n_missed, 1 << 30) + 1;
  if (state->n_missed)
    return;
  state->box = make_box (extent_in_frame (state->extents[0], p->to_patch.x, -1.0f),
      extent_in_frame (state->extents[1], p->to_patch.y, -1.0f),
      extent_in_frame (state->extents[2], p->to_patch.x, 1.0f),
      extent_in_frame (state->extents[3], p->to_patch.y, 1.0f));
  for (int side = 0; side < 4; side++)
    state->extents[side] = 0;
}

FUNCTION GsObject
describe_followed (const GsListParams *p, GLOBAL const GsFollowed *state, int id, int slot)
{
  const GsBox box = state->box;
  const float margin_x = 1.0f / p->to_patch.x.scale, margin_y = 1.0f / p->to_patch.y.scale;
  const GsBox bounds = make_box (
      box.left - margin_x, box.top - margin_y, box.right + margin_x, box.bottom + margin_y);
  const GsObject object = { common_box (box, p->source), common_box (bounds, p->source),
    p->to_patch, id, 0, sigmoid (state->presence), slot, -1 };

  return object;
}

/* Those that show come first, and are reported. Then come those that are held. */
FUNCTION void
list_followed (const GsListParams *p, GLOBAL GsFollowed *RESTRICT states,
    GLOBAL GsSceneTable *RESTRICT scene, GLOBAL GsSceneTable *RESTRICT result,
    GLOBAL int *RESTRICT notices)
{
  GsSceneTable table = { 0, 0, 0, 0 };

  for (int is_held = 0; is_held < 2; is_held++) {
    for (int i = 0; i < p->count; i++) {
      const GsFollowEntry entry = p->entries[i];
      GLOBAL GsFollowed *state = states + entry.slot;

      if (!is_held)
        update_followed (p, state, entry.is_cut);
      table.has_no_number |= state->is_broken;
      if (!entry.is_listed || state->n_missed > p->hold || (state->n_missed > 0) != is_held ||
          box_area (state->box) == 0.0f)
        continue;

      const GsObject object = describe_followed (p, state, entry.id, entry.slot);
      GS_SCENE_OBJECTS (scene)[table.n_objects++] = object;
      if (!is_held && table.n_reported < p->max_objects)
        GS_SCENE_OBJECTS (result)[table.n_reported++] = object;
    }
  }
  if (table.has_no_number)
    atomic_max (notices + GS_NOTICE_NO_NUMBER, 1);
  *scene = table;
  *result = table;
}
STAGE (list_followed, GsListParams, (&p, BUFFER (0), BUFFER (1), BUFFER (2), BUFFER (3)))

/* Copies the patch of each object of @result behind its table. */
FUNCTION void
report_followed (int lane, int i, const GsReportParams *p, GLOBAL const ushort *RESTRICT patches,
    GLOBAL GsSceneTable *RESTRICT result)
{
  GLOBAL ushort *copies = (GLOBAL ushort *) (GS_SCENE_OBJECTS (result) + p->max_objects);

  if (i >= result->n_reported)
    return;

  GLOBAL const ushort *patch = patches + (ulong) GS_SCENE_OBJECTS (result)[i].slot * p->patch_size;
  for (int k = lane; k < p->patch_size; k += p->items.width)
    copies[(ulong) i * p->patch_size + k] = patch[k];
}
STAGE (report_followed, GsReportParams, (x, y, &p, BUFFER (0), BUFFER (1)))
