/* The CPU's form of the stage flatten, in flatten.cl. */
#pragma once

#include "mask/host-strips.h"

/* A strip of the matte while it is drawn. */
typedef struct {
  float depths[STRIP], rims[STRIP];
  uint labels[STRIP];
} Canvas;

/* So many strips of a row are drawn together. */
#define CANVASES 32

/* Sets the distances of a strip's pixels from the edge in a patch. */
FUNCTION void
measure_strip (const GsFlattenParams *p, const GsGridMap *map, const ushort *patch, int x, Tap down,
    float *restrict distances)
{
  const float pixel_x = (float) p->frame.width / p->size.width,
              pixel_y = (float) p->frame.height / p->size.height;
  const ushort *top = patch + down.low * map->stride, *bottom = patch + down.high * map->stride;
  uint left[STRIP], right[STRIP];
  Taps across;

  FOR_STRIP (i)
    set_tap (&across, i, tap_at (map->x, (x + i + 0.5f) * pixel_x - 0.5f));

  /* Patches are mostly coarser than the matte, so a strip's columns are few. */
  const int first = across.low[0], columns = across.high[STRIP - 1] - first + 1;
  if (columns <= STRIP) {
    uint pairs[STRIP];

    clear_strip (pairs);
    for (int i = 0; i < columns; i++)
      pairs[i] = top[first + i] | (uint) bottom[first + i] << 16;
    FOR_STRIP (i) {
      left[i] = pairs[across.low[i] - first];
      right[i] = pairs[across.high[i] - first];
    }
  } else {
    FOR_STRIP (i) {
      left[i] = top[across.low[i]] | (uint) bottom[across.low[i]] << 16;
      right[i] = top[across.high[i]] | (uint) bottom[across.high[i]] << 16;
    }
  }
  FOR_STRIP (i) {
    distances[i] = distance_among (as_float (left[i] << 16), as_float (right[i] << 16),
        as_float (left[i] & 0xffff0000), as_float (right[i] & 0xffff0000), across.t[i], down.t,
        map->x.scale * pixel_x, map->y.scale * pixel_y);
  }
}

/* As draw_object(), on the canvases that start at (left, y). */
static void
draw_on_canvases (const GsFlattenParams *p, Canvas *restrict canvases, int left, int y,
    GsBox bounds, const GsGridMap *map, const ushort *patch, uint label)
{
  const GsBox box = bounds_in_matte (p, bounds);
  const float inside_y = fmin (y + 0.5f - box.top, box.bottom - y - 0.5f), reach = p->reach;
  if (inside_y <= -reach || box_area (bounds) == 0.0f)
    return;

  const float right = min (left + CANVASES * STRIP, p->size.width);
  const int first = (int) clamp (box.left - reach, left, right), invert = p->invert;
  const int end = (int) clamp (box.right + reach + 1.0f, left, right);
  const Tap down = tap_at (map->y, (y + 0.5f) * ((float) p->frame.height / p->size.height) - 0.5f);

  for (int x = first / STRIP * STRIP; x < end; x += STRIP) {
    Canvas *canvas = &canvases[(x - left) / STRIP];
    float distances[STRIP];

    if (map->stride) {
      measure_strip (p, map, patch, x, down, distances);
    } else {
      FOR_STRIP (i)
        distances[i] = INFINITY;
    }
    FOR_STRIP (i) {
      const float in_box =
          fmin (inside_y, fmin (x + i + 0.5f - box.left, box.right - (x + i) - 0.5f));
      const float depth = limit_depth (in_box, distances[i], invert, reach), rim = rim_at (depth);

      canvas->labels[i] =
          claim_label (canvas->labels[i], label, canvas->depths[i], depth, canvas->rims[i], rim);
      canvas->rims[i] = fmax (canvas->rims[i], rim);
      canvas->depths[i] = fmax (canvas->depths[i], depth);
    }
  }
}

/* The stage's buffers, in their order. */
typedef struct {
  const GsSceneTable *scene;
  const ushort *patches;
  const GsBox *covers;
  const float4 *cells;
  float *history, *matte;
  uint *labels;
  float *rims;
  uchar *labels_out, *matte_out;
} FlattenBuffers;

static void
draw_scene (
    const GsFlattenParams *p, const FlattenBuffers *buffers, Canvas *canvases, int left, int y)
{
  const GsSceneTable *scene = buffers->scene;
  const GsGridMap no_patch = { 0 };

  for (int n = 0; n < CANVASES && left + n * STRIP < p->size.width; n++) {
    clear_strip (canvases[n].rims);
    clear_strip (canvases[n].labels);
    FOR_STRIP (i)
      canvases[n].depths[i] = -p->reach;
  }
  for (int i = 0; i < scene->n_objects; i++) {
    const GsObject *object = GS_SCENE_OBJECTS (scene) + i;
    draw_on_canvases (p, canvases, left, y, object->bounds, &object->to_patch,
        buffers->patches + (ulong) object->slot * p->patch_size, label_of_object (p, object));
  }
  for (int i = 0; i < scene->n_covers; i++)
    draw_on_canvases (p, canvases, left, y, buffers->covers[i], &no_patch, buffers->patches, 0);
}

static void
enter_canvas (const GsFlattenParams *p, const FlattenBuffers *buffers, Smoother *smoother, int x,
    int y, Canvas *restrict canvas)
{
  const int count = min (STRIP, p->size.width - x), invert = p->invert;
  const gsize at = (gsize) y * p->size.width + x, byte_at = (gsize) y * p->byte_stride + x;
  const float shown = buffers->scene->has_no_number ? 0.0f : 1.0f, ramp = p->ramp;
  float past[STRIP], now[STRIP], shares[STRIP], values[STRIP];
  int own[STRIP], levels[STRIP];

  FOR_STRIP (i)
    now[i] = unit (0.5f + canvas->depths[i] / ramp);
  load_strip (past, buffers->history + at, count);
  smooth_strip (smoother, x, y, past, now, shares);
  if (p->keeps_hidden) {
    FOR_STRIP (i)
      shares[i] = fmax (shares[i], past[i]);
  }
  FOR_STRIP (i) {
    const float share = fmax (shares[i], invert ? now[i] : 0.0f);

    shares[i] = share;
    values[i] = shown * (invert ? 1.0f - share : share);
    levels[i] = (int) (values[i] * 255.0f + 0.5f);
    canvas->labels[i] = pack_drawn_labels (canvas->labels[i], share, invert);
    own[i] = UNPACK_LABEL (canvas->labels[i], LABEL_OWN);
  }

  copy_strip (buffers->history + at, shares, count, sizeof *shares);
  copy_strip (buffers->matte + at, values, count, sizeof *values);
  copy_strip (buffers->labels + at, canvas->labels, count, sizeof *canvas->labels);
  copy_strip (buffers->rims + at, canvas->rims, count, sizeof *canvas->rims);
  store_bytes (buffers->labels_out + byte_at, own, count);
  store_bytes (buffers->matte_out + byte_at, levels, count);
}

static void
flatten_rows (gconstpointer params, void *const *own, int first, int end)
{
  const GsFlattenParams *p = params;
  const FlattenBuffers buffers = { own[0], own[1], own[2], own[3], own[4], own[5], own[6], own[7],
    own[8], own[9] };
  Smoother smoothers[CANVASES] = { smoother_of (&p->smoothing, buffers.cells) };
  Canvas canvases[CANVASES];

  for (int n = 1; n < CANVASES; n++)
    smoothers[n] = smoothers[0];
  for (int y = first; y < end; y++) {
    for (int left = 0; left < p->size.width; left += CANVASES * STRIP) {
      draw_scene (p, &buffers, canvases, left, y);
      for (int n = 0; n < CANVASES && left + n * STRIP < p->size.width; n++)
        enter_canvas (p, &buffers, smoothers + n, left + n * STRIP, y, canvases + n);
    }
  }
}
