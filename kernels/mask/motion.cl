/* How far the past still holds: for smoothing, and for a mask that is kept between inferences. */

/* Between these changes of colour, and of the matte, smoothing lets go of the past. A change of the
 * matte alone is probably flicker, so it lets go only by half. */
#define MOTION_STILL (10.0f / 255)
#define MOTION_SURE (24.0f / 255)
#define CHANGE_SLIGHT 0.1f
#define CHANGE_STILL 0.25f
#define CHANGE_SURE 0.5f

/* Where this share of the picture has changed, the rest is alike only by chance. */
#define CUT_SHARE 0.4f

/* A colour this far from all that was near is something new, which reaches this many cells. */
#define NEW_COLOUR (16.0f / 255)
#define NEW_REACH 3

/* The share of the cells that has changed, by @n samples on each axis. */
FUNCTION float
changed_share (GLOBAL const float4 *cells, int width, int height, int n)
{
  float changed = 0.0f;

  for (int j = 0; j < n; j++) {
    GLOBAL const float4 *row = cells + (2 * j + 1) * height / (2 * n) * width;
    for (int i = 0; i < n; i++)
      changed += ramp (W (row[(2 * i + 1) * width / (2 * n)]), MOTION_STILL, MOTION_SURE);
  }
  return changed / (n * n);
}

/* A glance settles it for most frames. */
FUNCTION int
is_cut (GLOBAL const float4 *cells, int width, int height)
{
  return changed_share (cells, width, height, 4) > CUT_SHARE / 2 &&
      changed_share (cells, width, height, 12) > CUT_SHARE;
}

FUNCTION float
smooth (const GsDecodeParams *p, GLOBAL const float4 *cells, int x, int y, float past, float now)
{
  const GsGridMap *map = &p->to_cells;
  float change = fabs (now - past), release = 0.0f;

  if (change > 1.0f / 512) {
    Tap across = tap_at (map->x, x), down = tap_at (map->y, y);
    GLOBAL const float4 *top = cells + down.low * map->stride;
    GLOBAL const float4 *bottom = cells + down.high * map->stride;
    float motion = fmax (fmax (W (top[across.low]), W (top[across.high])),
        fmax (W (bottom[across.low]), W (bottom[across.high])));
    release = fmax (
        ramp (motion, MOTION_STILL, MOTION_SURE), 0.5f * ramp (change, CHANGE_STILL, CHANGE_SURE));
    if (change > CHANGE_SLIGHT && release < 1.0f &&
        is_cut (cells, map->stride, (int) map->y.last + 1))
      release = 1.0f;
  }
  /* Without the floor, a pixel that stays empty would decay into denormals, which are slow. */
  return change < 1e-6f ? now : lerp_to (now, past, p->smoothing * (1.0f - release));
}

/* Whether @colour lies outside the range that the cells within @reach of (x, y) had. Motion only
 * mixes those colours. */
FUNCTION int
is_new (float4 colour, GLOBAL const float4 *before, GsExtent size, int x, int y, int reach)
{
  float low[3] = { 1.0f, 1.0f, 1.0f }, high[3] = { -1.0f, -1.0f, -1.0f };

  for (int row = max (y - reach, 0); row <= min (y + reach, size.height - 1); row++) {
    for (int column = max (x - reach, 0); column <= min (x + reach, size.width - 1); column++) {
      const float4 step = before[row * size.width + column] - colour;
      const float steps[3] = { X (step), Y (step), Z (step) };
      UNROLL
      for (int c = 0; c < 3; c++) {
        low[c] = fmin (low[c], steps[c]);
        high[c] = fmax (high[c], steps[c]);
      }
    }
  }
  return fmax (fmax (low[0], low[1]), low[2]) > NEW_COLOUR ||
      fmin (fmin (high[0], high[1]), high[2]) < -NEW_COLOUR;
}

/* Marks the cells near anything that is new since the cells were @before. @marks starts as zeros.
 * Its first element tells of a cut, and the cells follow. */
FUNCTION void
find_changes (int x, int y, const GsChangeParams *p, GLOBAL const float4 *RESTRICT cells,
    GLOBAL const float4 *RESTRICT before, GLOBAL int *RESTRICT marks)
{
  const GsExtent size = p->items;
  const float4 colour = cells[y * size.width + x];

  if (x == 0 && y == 0)
    marks[0] = is_cut (cells, size.width, size.height);
  if (!is_new (colour, before, size, x, y, 0) || !is_new (colour, before, size, x, y, p->slack))
    return;
  for (int row = max (y - NEW_REACH, 0); row <= min (y + NEW_REACH, size.height - 1); row++) {
    for (int column = max (x - NEW_REACH, 0); column <= min (x + NEW_REACH, size.width - 1);
         column++)
      atomic_max (marks + 1 + row * size.width + column, 1);
  }
}
STAGE (find_changes, GsChangeParams, (x, y, &p, BUFFER (0), BUFFER (1), BUFFER (2)))

/* Puts what has changed on the side that renders hide, with the label 0. */
FUNCTION void
withhold (int x, int y, const GsWithholdParams *p, GLOBAL const int *RESTRICT marks,
    GLOBAL float *RESTRICT matte, GLOBAL uint *RESTRICT labels, GLOBAL uchar *RESTRICT labels_out,
    GLOBAL uchar *RESTRICT matte_out)
{
  const int i = y * p->items.width + x;
  const int cell =
      nearest_at (p->to_cells.y, y) * p->to_cells.stride + nearest_at (p->to_cells.x, x);

  if (marks[0] || marks[1 + cell]) {
    matte[i] = 0.0f;
    labels[i] = 0;
  }
  labels_out[y * p->byte_stride + x] = (uchar) UNPACK_LABEL (labels[i], LABEL_OWN);
  matte_out[y * p->byte_stride + x] = (uchar) (matte[i] * 255.0f + 0.5f);
}
STAGE (withhold, GsWithholdParams,
    (x, y, &p, BUFFER (0), BUFFER (1), BUFFER (2), BUFFER (3), BUFFER (4)))
