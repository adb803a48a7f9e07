/* Draws a scene's objects into one matte. Its values follow the distance to the nearest edge, and
 * not the logits' own steepness, so that enlarging it leaves the edge smooth and in its place. */

/* Half the width of an outline, in the matte's pixels. */
#define RIM 1.25f

#define COLOUR_SHIFT 24

/* From the edge, at (u, v) among four logits, of whose cell a pixel is @step_x by @step_y. In the
 * matte's pixels, and positive inside. Not a number if a logit is none. */
FUNCTION float
distance_among (float a, float b, float c, float d, float u, float v, float step_x, float step_y)
{
  const float above = lerp_to (a, b, u), below = lerp_to (c, d, u);
  const float slope_x = lerp_to (b - a, d - c, v) * step_x, slope_y = (below - above) * step_y;

  return lerp_to (above, below, v) / sqrt (slope_x * slope_x + slope_y * slope_y + 1e-30f);
}

/* With no number, the pixel goes to the side that renders hide. */
FUNCTION float
limit_depth (float in_box, float distance, int invert, float reach)
{
  return (as_uint (distance) & 0x7fffffff) <= 0x7f800000 ? fmin (in_box, distance)
      : invert                                           ? in_box
                                                         : -reach;
}

FUNCTION float
rim_at (float depth)
{
  return unit (1.5f - 1.5f / RIM * fabs (depth));
}

FUNCTION uint
label_of_object (const GsFlattenParams *p, GLOBAL const GsObject *object)
{
  return (uint) colour_of_object (object) << COLOUR_SHIFT |
      (p->has_labels ? object->class_id + 1 : 1);
}

/* Objects come best first, and the first to hold a pixel labels it. */
FUNCTION uint
claim_label (uint packed, uint label, float old_depth, float depth, float old_rim, float rim)
{
  const int holds = (old_depth <= 0.0f) & (depth > old_depth);
  const int colours = (holds & (old_rim <= 0.0f)) | (rim > old_rim);

  return (colours ? label : packed) >> COLOUR_SHIFT << COLOUR_SHIFT |
      ((holds ? label : packed) & 255);
}

/* The labels are as PACK_LABELS, with a colour in the top byte. */
FUNCTION uint
pack_drawn_labels (uint drawn, float share, int invert)
{
  const int nearest = drawn & 255, label = share > 0.5f ? nearest : 0;
  return drawn >> COLOUR_SHIFT << COLOUR_SHIFT |
      PACK_LABELS (label, invert ? 0 : nearest, invert ? nearest : 0);
}

/* In the matte's pixels. A side at the frame's border is no edge. */
FUNCTION GsBox
bounds_in_matte (const GsFlattenParams *p, GsBox bounds)
{
  const float across = (float) p->size.width / p->frame.width,
              down = (float) p->size.height / p->frame.height;
  const float far = 2.0f * p->reach;

  return make_box (bounds.left * across - (bounds.left <= 0.0f) * far,
      bounds.top * down - (bounds.top <= 0.0f) * far,
      bounds.right * across + (bounds.right >= p->frame.width) * far,
      bounds.bottom * down + (bounds.bottom >= p->frame.height) * far);
}

#if GS_CUDA || GS_OPENCL
/* A pixel of the matte while it is drawn. */
typedef struct {
  float x, y;   /* its centre */
  GsBox around; /* in the frame: what lies outside leaves it as it is */
  float depth, rim;
  uint labels;
} MattePixel;

FUNCTION void
draw_object (const GsFlattenParams *p, MattePixel *pixel, GsBox bounds, const GsGridMap *map,
    GLOBAL const ushort *patch, uint label)
{
  const GsBox box = bounds_in_matte (p, bounds);
  const float pixel_x = (float) p->frame.width / p->size.width,
              pixel_y = (float) p->frame.height / p->size.height;
  float depth = fmin (fmin (pixel->y - box.top, box.bottom - pixel->y),
      fmin (pixel->x - box.left, box.right - pixel->x));

  if (depth <= -p->reach || box_area (bounds) == 0.0f)
    return;
  if (map->stride) {
    const Tap across = tap_at (map->x, pixel->x * pixel_x - 0.5f);
    const Tap down = tap_at (map->y, pixel->y * pixel_y - 0.5f);
    GLOBAL const ushort *top = patch + down.low * map->stride,
                        *bottom = patch + down.high * map->stride;
    const float own =
        distance_among (unpack_logit (top[across.low]), unpack_logit (top[across.high]),
            unpack_logit (bottom[across.low]), unpack_logit (bottom[across.high]), across.t, down.t,
            map->x.scale * pixel_x, map->y.scale * pixel_y);
    depth = limit_depth (depth, own, p->invert, p->reach);
  }

  const float rim = rim_at (depth);
  pixel->labels = claim_label (pixel->labels, label, pixel->depth, depth, pixel->rim, rim);
  pixel->rim = fmax (pixel->rim, rim);
  pixel->depth = fmax (pixel->depth, depth);
}

FUNCTION void
flatten (int x, int y, const GsFlattenParams *p, GLOBAL const GsSceneTable *RESTRICT scene,
    GLOBAL const ushort *RESTRICT patches, GLOBAL const GsBox *RESTRICT covers,
    GLOBAL const float4 *RESTRICT cells, GLOBAL float *RESTRICT history,
    GLOBAL float *RESTRICT matte, GLOBAL uint *RESTRICT labels, GLOBAL float *RESTRICT rims,
    GLOBAL uchar *RESTRICT labels_out, GLOBAL uchar *RESTRICT matte_out)
{
  const int at = y * p->size.width + x;
  const float across = (float) p->frame.width / p->size.width,
              down = (float) p->frame.height / p->size.height;
  const GsGridMap no_patch = { { 0.0f, 0.0f, 0.0f, 0.0f }, { 0.0f, 0.0f, 0.0f, 0.0f }, 0 };
  MattePixel pixel = { x + 0.5f, y + 0.5f,
    make_box ((x - p->reach) * across, (y - p->reach) * down, (x + 1 + p->reach) * across,
        (y + 1 + p->reach) * down),
    -p->reach, 0.0f, 0 };

  for (int i = 0; i < scene->n_objects; i++) {
    GLOBAL const GsObject *object = GS_SCENE_OBJECTS (scene) + i;
    if (boxes_touch (pixel.around, object->bounds)) {
      const GsGridMap map = object->to_patch;
      draw_object (p, &pixel, object->bounds, &map, patches + (ulong) object->slot * p->patch_size,
          label_of_object (p, object));
    }
  }
  for (int i = 0; i < scene->n_covers; i++) {
    if (boxes_touch (pixel.around, covers[i]))
      draw_object (p, &pixel, covers[i], &no_patch, patches, 0);
  }

  const float now = unit (0.5f + pixel.depth / p->ramp);
  float share =
      p->smoothing.weight > 0.0f ? smooth (&p->smoothing, cells, x, y, history[at], now) : now;
  /* What is to be hidden is hidden at once. */
  share = p->invert ? fmax (share, now) : share;
  share = p->keeps_hidden ? fmax (share, history[at]) : share;

  const float value = scene->has_no_number ? 0.0f : p->invert ? 1.0f - share : share;
  const uint packed = pack_drawn_labels (pixel.labels, share, p->invert);
  history[at] = share;
  matte[at] = value;
  rims[at] = pixel.rim;
  labels[at] = packed;
  labels_out[y * p->byte_stride + x] = (uchar) UNPACK_LABEL (packed, LABEL_OWN);
  matte_out[y * p->byte_stride + x] = (uchar) (value * 255.0f + 0.5f);
}
STAGE (flatten, GsFlattenParams,
    (x, y, &p, BUFFER (0), BUFFER (1), BUFFER (2), BUFFER (3), BUFFER (4), BUFFER (5), BUFFER (6),
        BUFFER (7), BUFFER (8), BUFFER (9)))
#endif

/* An overlay's colour, and how much of it shows. */
FUNCTION void
outline (int x, int y, const GsOutlineParams *p, GLOBAL const uint *RESTRICT labels,
    GLOBAL const float *RESTRICT matte, GLOBAL const float *RESTRICT rims,
    GLOBAL const float4 *RESTRICT palette, GLOBAL float4 *RESTRICT backdrop,
    GLOBAL float *RESTRICT paint)
{
  const int i = y * p->items.width + x;

  backdrop[i] = palette[p->invert && rims[i] == 0.0f ? 0 : labels[i] >> COLOUR_SHIFT];
  paint[i] = fmax (p->opacity * matte[i], rims[i]);
}
STAGE (outline, GsOutlineParams,
    (x, y, &p, BUFFER (0), BUFFER (1), BUFFER (2), BUFFER (3), BUFFER (4), BUFFER (5)))
