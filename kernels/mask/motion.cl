/* How far the past still holds, by the motion of the guide's cells. */

/* Between these changes of colour, and of the matte, smoothing lets go of the past. A change of the
 * matte alone is probably flicker, so it lets go only by half. */
#define MOTION_STILL (10.0f / 255)
#define MOTION_SURE (24.0f / 255)
#define CHANGE_NONE (1.0f / 512)
#define CHANGE_SLIGHT 0.1f
#define CHANGE_STILL 0.25f
#define CHANGE_SURE 0.5f

/* Where this share of the picture has changed, the rest is alike only by chance. */
#define CUT_SHARE 0.4f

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
motion_around (GLOBAL const float4 *cells, int stride, int left, int right, Tap down)
{
  GLOBAL const float4 *top = cells + down.low * stride, *bottom = cells + down.high * stride;
  return fmax (fmax (W (top[left]), W (top[right])), fmax (W (bottom[left]), W (bottom[right])));
}

FUNCTION float
release_by (float motion, float change)
{
  return fmax (
      ramp (motion, MOTION_STILL, MOTION_SURE), 0.5f * ramp (change, CHANGE_STILL, CHANGE_SURE));
}

/* Without the floor, a pixel that stays empty would decay into denormals, which are slow. */
FUNCTION float
mix_past (float weight, float release, float past, float now)
{
  return fabs (now - past) < 1e-6f ? now : lerp_to (now, past, weight * (1.0f - release));
}

FUNCTION float
smooth (const GsSmoothing *p, GLOBAL const float4 *cells, int x, int y, float past, float now)
{
  const GsGridMap *map = &p->to_cells;
  float change = fabs (now - past), release = 0.0f;

  if (change > CHANGE_NONE) {
    const Tap across = tap_at (map->x, x);
    release = release_by (
        motion_around (cells, map->stride, across.low, across.high, tap_at (map->y, y)), change);
    if (change > CHANGE_SLIGHT && release < 1.0f &&
        is_cut (cells, map->stride, (int) map->y.last + 1))
      release = 1.0f;
  }
  return mix_past (p->weight, release, past, now);
}
