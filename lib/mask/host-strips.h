/* What the CPU's decoder and flattener share. They work on strips of neighbouring pixels, in loops
 * without branches that the compiler vectorises. Included by host-grid.c, after the kernels. */
#pragma once

#define STRIP 32

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares its argument. */
#define FOR_STRIP(i) for (int i = 0; (i) < STRIP; (i)++)

/* The taps of a strip's pixels, along one axis. */
typedef struct {
  int low[STRIP], high[STRIP];
  float t[STRIP];
} Taps;

FUNCTION void
set_tap (Taps *taps, int i, Tap tap)
{
  taps->low[i] = tap.low;
  taps->high[i] = tap.high;
  taps->t[i] = tap.t;
}

/* Copies the first @count of a strip's elements of @size bytes. */
FUNCTION void
copy_strip (void *restrict to, const void *restrict from, int count, gsize size)
{
  if (count == STRIP)
    memcpy (to, from, STRIP * size);
  else
    memcpy (to, from, count * size);
}

/* In two halves: for a whole strip, compilers choose a string instruction, which is slow to start.
 */
FUNCTION void
clear_strip (void *strip)
{
  memset (strip, 0, STRIP / 2 * sizeof (float));
  memset ((float *) strip + STRIP / 2, 0, STRIP / 2 * sizeof (float));
}

/* Zeros follow the first @count. */
FUNCTION void
load_strip (float *to, const float *from, int count)
{
  if (count < STRIP)
    clear_strip (to);
  copy_strip (to, from, count, sizeof *to);
}

FUNCTION void
store_bytes (uchar *to, const int *from, int count)
{
  uchar bytes[STRIP];

  FOR_STRIP (i)
    bytes[i] = (uchar) from[i];
  copy_strip (to, bytes, count, 1);
}

/* A cut leaves no weight to the past wherever the matte has changed. */
typedef struct {
  const GsSmoothing *params;
  const float4 *cells;
  int is_cut;

  /* The motion is kept for as long as the strips lie between the same cells. */
  int x, low;
  float motion[STRIP];
} Smoother;

FUNCTION Smoother
smoother_of (const GsSmoothing *p, const float4 *cells)
{
  const GsGridMap *map = &p->to_cells;
  return (Smoother){ .params = p,
    .cells = cells,
    .is_cut = p->weight > 0.0f && is_cut (cells, map->stride, (int) map->y.last + 1),
    .x = -1 };
}

/* As smooth(), for the strip that starts at (x, y). */
FUNCTION void
smooth_strip (Smoother *restrict self, int x, int y, const float *restrict past,
    const float *restrict now, float *restrict out)
{
  const GsGridMap map = self->params->to_cells;
  const float weight = self->params->weight;
  const Tap down = tap_at (map.y, y);
  int changed = 0;

  if (!(weight > 0.0f)) {
    copy_strip (out, now, STRIP, sizeof *out);
    return;
  }
  FOR_STRIP (i)
    changed |= fabs (now[i] - past[i]) > CHANGE_NONE;
  if (changed && (self->x != x || self->low != down.low)) {
    Taps across;

    self->x = x;
    self->low = down.low;
    FOR_STRIP (i)
      set_tap (&across, i, tap_at (map.x, x + i));
    FOR_STRIP (i)
      self->motion[i] =
          motion_around (self->cells, map.stride, across.low[i], across.high[i], down);
  }

  const float cut_above = self->is_cut ? CHANGE_SLIGHT : INFINITY;
  FOR_STRIP (i) {
    const float change = fabs (now[i] - past[i]), own = release_by (self->motion[i], change);
    out[i] = mix_past (weight,
        change > cut_above         ? 1.0f
            : change > CHANGE_NONE ? own
                                   : 0.0f,
        past[i], now[i]);
  }
}
