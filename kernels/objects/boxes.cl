/* What the stages of objects share. */

FUNCTION GsBox
make_box (float left, float top, float right, float bottom)
{
  GsBox box = { left, top, right, bottom };
  return box;
}

FUNCTION GsBox
common_box (GsBox a, GsBox b)
{
  return make_box (fmax (a.left, b.left), fmax (a.top, b.top), fmin (a.right, b.right),
      fmin (a.bottom, b.bottom));
}

FUNCTION GsBox
box_around (GsBox a, GsBox b)
{
  return make_box (fmin (a.left, b.left), fmin (a.top, b.top), fmax (a.right, b.right),
      fmax (a.bottom, b.bottom));
}

FUNCTION float
box_area (GsBox box)
{
  return fmax (box.right - box.left, 0.0f) * fmax (box.bottom - box.top, 0.0f);
}

FUNCTION float
box_iou (GsBox a, GsBox b)
{
  const float common = box_area (common_box (a, b));
  return common > 0.0f ? common / (box_area (a) + box_area (b) - common) : 0.0f;
}

/* Whether they come within a pixel. It has no branch, so that a loop can load many boxes at once.
 */
FUNCTION int
boxes_touch (GsBox a, GsBox b)
{
  return (a.left < b.right + 1.0f) & (b.left < a.right + 1.0f) & (a.top < b.bottom + 1.0f) &
      (b.top < a.bottom + 1.0f);
}

/* From the pixels of the network's input to the frame's. */
FUNCTION GsBox
place_box (GsView view, GsBox box)
{
  return make_box (box.left * view.scale_x + view.offset_x, box.top * view.scale_y + view.offset_y,
      box.right * view.scale_x + view.offset_x, box.bottom * view.scale_y + view.offset_y);
}

FUNCTION ushort
pack_logit (float logit)
{
  return (ushort) ((as_uint (logit) + (is_finite (logit) ? 0x8000 : 0)) >> 16);
}

FUNCTION float
unpack_logit (ushort bits)
{
  return as_float ((uint) bits << 16);
}

FUNCTION float
table_at (const GsTableMap *map, GLOBAL const void *tensors, int view, int row, int i)
{
  return read_tensor (tensors, map->is_half,
      map->offset + view * map->view_stride + row * map->row_stride + i * map->stride);
}

FUNCTION float
mask_at (const GsHeadMap *head, GLOBAL const void *tensors, int view, int x, int y, int channel)
{
  const GsTensorMap *map = &head->masks;
  return read_tensor (tensors, map->is_half,
      map->offset + view * head->mask_view_stride + y * map->y_stride + x * map->x_stride +
          channel * map->channel_stride);
}

/* A total order, so that results repeat however the device has listed them. */
FUNCTION int
is_better (GLOBAL const GsDetection *a, GLOBAL const GsDetection *b)
{
  if (a->score != b->score)
    return a->score > b->score;
  return a->view != b->view ? a->view < b->view
      : a->row != b->row    ? a->row < b->row
                            : a->class_id < b->class_id;
}

/* The bits of a candidate's state, less 1, that suggest a rival. */
#define RIVAL_BITS 20
#define RIVAL_MASK ((1 << RIVAL_BITS) - 1)

/* Whether @a suppresses @b, if it is kept itself. */
FUNCTION int
beats (const GsFindParams *p, GLOBAL const GsDetection *a, GLOBAL const GsDetection *b)
{
  return (a->class_id == b->class_id || p->head.ignores_classes) && is_better (a, b) &&
      box_iou (a->box, b->box) > p->nms_iou;
}

/* Puts a detection at its place in a list that is best first. Past the end, its box is a cover. */
FUNCTION void
file_detection (const GsFindParams *p, GsDetection detection, int rank, GLOBAL GsDetection *list,
    GLOBAL GsTally *tally, GLOBAL GsBox *covers)
{
  if (rank < p->max_found)
    list[rank] = detection;
  else
    covers[atomic_add (&tally->n_covers, 1)] = detection.bounds;
}

/* Each track has a colour, and so has each class for objects with no track. Colour 0 is unused. */
FUNCTION int
colour_of_object (GLOBAL const GsObject *object)
{
  return (object->id ? object->id - 1 : object->class_id) % 255 + 1;
}
