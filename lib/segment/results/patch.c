#include "segment/results/patch.h"

#include <math.h>

/* The two indices that a position lies between, as the kernels find them. */
typedef struct {
  int low, high;
  float t;
} Tap;

static inline Tap
tap_at (GsAxis axis, float position)
{
  const float at = position * axis.scale + axis.offset;
  const float within = at > axis.first ? MIN (at, axis.last) : axis.first;
  const int low = within;

  return (Tap){ low, MIN (low + 1, (int) axis.last), within - low };
}

static inline float
lerp (float from, float to, float t)
{
  return from + (to - from) * t;
}

static inline float
sample_row (const GsPatch *patch, int row, Tap across)
{
  const float *scores = patch->scores + (gsize) row * patch->map.stride;
  return lerp (scores[across.low], scores[across.high], across.t);
}

static inline gboolean
is_between (double index, float low, float high)
{
  return index + 0.5 >= low && index + 0.5 < high;
}

/* ---- Under any matrix ---- */

static gboolean
holds (const GsPatch *patch, const double m[9], int column, int row)
{
  const double w = m[6] * column + m[7] * row + m[8];
  const double x = (m[0] * column + m[1] * row + m[2]) / w;
  const double y = (m[3] * column + m[4] * row + m[5]) / w;

  if (!(w > 0) || !is_between (x, patch->bounds.left, patch->bounds.right) ||
      !is_between (y, patch->bounds.top, patch->bounds.bottom))
    return FALSE;
  if (!patch->scores)
    return TRUE;

  const Tap across = tap_at (patch->map.x, x), down = tap_at (patch->map.y, y);
  return lerp (sample_row (patch, down.low, across), sample_row (patch, down.high, across),
             down.t) > 0;
}

static void
draw_warped (const GsPatch *patch, const double m[9], GsRect rect, GsSilhouette *out)
{
  g_autofree guint8 *pixels = g_malloc (rect.width);

  for (int y = rect.y; y < rect.y + rect.height; y++) {
    for (int i = 0; i < rect.width; i++)
      pixels[i] = holds (patch, m, rect.x + i, y);
    gs_silhouette_add_row (out, rect.x, y, pixels, rect.width);
  }
}

/* ---- Where rows stay rows ---- */

/* One of the patch's rows, at the frame's columns. It serves all the frame's rows near it. */
typedef struct {
  int row;
  float *scores;
} Widened;

/* Even and odd rows have a place each, since a pixel reads two that are neighbours. */
static const float *
widen (const GsPatch *patch, int row, const Tap *taps, int count, Widened kept[2])
{
  Widened *widened = &kept[row % 2];

  if (widened->row != row) {
    for (int i = 0; i < count; i++)
      widened->scores[i] = sample_row (patch, row, taps[i]);
    widened->row = row;
  }
  return widened->scores;
}

static void
mark_positive (const float *above, const float *below, float t, guint8 *restrict pixels, int count)
{
  for (int i = 0; i < count; i++)
    pixels[i] = lerp (above[i], below[i], t) > 0;
}

static void
draw_upright (const GsPatch *patch, const double m[9], GsRect rect, GsSilhouette *out)
{
  const GsBox bounds = patch->bounds;
  g_autofree Tap *taps = g_new (Tap, rect.width);
  g_autofree float *room = g_new (float, 2 * (gsize) rect.width);
  g_autofree guint8 *pixels = g_malloc (rect.width);
  Widened kept[2] = { { -1, room }, { -1, room + rect.width } };
  int first = 0, count = 0;

  for (int column = rect.x; column < rect.x + rect.width; column++) {
    const double x = (m[0] * column + m[2]) / m[8];
    if (is_between (x, bounds.left, bounds.right)) {
      first = count ? first : column;
      taps[count++] = tap_at (patch->map.x, x);
    }
  }
  memset (pixels, 1, count);
  for (int row = rect.y; row < rect.y + rect.height; row++) {
    const double y = (m[4] * row + m[5]) / m[8];
    const Tap down = tap_at (patch->map.y, y);

    if (!is_between (y, bounds.top, bounds.bottom))
      continue;
    if (patch->scores)
      mark_positive (widen (patch, down.low, taps, count, kept),
          widen (patch, down.high, taps, count, kept), down.t, pixels, count);
    gs_silhouette_add_row (out, first, row, pixels, count);
  }
}

GsSilhouette
gs_patch_draw (const GsPatch *patch, const GsViewport *viewport)
{
  const double *m = viewport->matrix;
  GsSilhouette silhouette = { 0 };
  GsBox reach;

  if (!gs_viewport_place_box (viewport, patch->bounds, &reach))
    return silhouette;

  const int x = floorf (reach.left), y = floorf (reach.top);
  const GsRect rect = { x, y, (int) ceilf (reach.right) - x, (int) ceilf (reach.bottom) - y };
  if (m[1] == 0 && m[3] == 0 && m[6] == 0 && m[7] == 0)
    draw_upright (patch, m, rect, &silhouette);
  else
    draw_warped (patch, m, rect, &silhouette);
  return silhouette;
}
