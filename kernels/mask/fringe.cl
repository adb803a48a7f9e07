/* The subject's own colour along its edge, and the light that a new background spills on it. */

/* A cell looks at every STRIDE-th cell, up to REACH of them away. */
#define FRINGE_STRIDE 2
#define FRINGE_REACH 3

/* Past the first of these doubts of the network's, the old background may be mixed into a cell. */
#define DOUBT_NONE 0.0005f
#define DOUBT_SOME 0.01f

#define TEXTURE_WEIGHT 8.0f

#define FOR_WINDOW(dx, dy) \
  for (int dy = -FRINGE_REACH; dy <= FRINGE_REACH; dy++) \
    for (int dx = -FRINGE_REACH; dx <= FRINGE_REACH; dx++)

FUNCTION int
cell_near (GsExtent size, int x, int y, int dx, int dy)
{
  return min (max (y + dy, 0), size.height - 1) * size.width +
      min (max (x + dx, 0), size.width - 1);
}

FUNCTION float
nearness (int dx, int dy)
{
  const float near = unit (1.0f - (dx * dx + dy * dy) * (1.0f / (FRINGE_REACH * FRINGE_REACH + 5)));
  return near * near;
}

/* The least and the greatest of nine cells, @step apart. */
FUNCTION void
find_span (
    GLOBAL const float *matte, GsExtent size, int x, int y, int step, float *least, float *most)
{
  UNROLL
  for (int k = 0; k < 9; k++) {
    const float value = matte[cell_near (size, x, y, (k % 3 - 1) * step, (k / 3 - 1) * step)];
    *least = fmin (*least, value);
    *most = fmax (*most, value);
  }
}

/* Takes both colours from beyond the edge, and the more from the cells that lie deeper. Their
 * fourth components are the variance of the subject's, and how surely the background has been seen.
 */
FUNCTION void
find_colours (int x, int y, GsExtent size, GLOBAL const float4 *cells, GLOBAL const float *coarse,
    float4 *own, float4 *old)
{
  float inward_x = 0.0f, inward_y = 0.0f, own_weight = 0.0f, old_weight = 0.0f;
  float4 origin = cells[y * size.width + x];

  FOR_WINDOW (dx, dy)
  {
    const float matte = coarse[cell_near (size, x, y, dx * FRINGE_STRIDE, dy * FRINGE_STRIDE)];
    inward_x += matte * dx;
    inward_y += matte * dy;
  }
  const float scale = 1.0f / sqrt (inward_x * inward_x + inward_y * inward_y + 25.0f);

  *own = *old = splat (0.0f);
  FOR_WINDOW (dx, dy)
  {
    const int i = cell_near (size, x, y, dx * FRINGE_STRIDE, dy * FRINGE_STRIDE);
    const float depth = (dx * inward_x + dy * inward_y) * scale,
                near = 1.0f / (1.0f + (dx * dx + dy * dy) * (dx * dx + dy * dy));
    const float inside = coarse[i] * coarse[i], outside = (1.0f - coarse[i]) * (1.0f - coarse[i]);
    const float in = near * inside * inside * (0.05f + fmax (depth, 0.0f) * depth) + 1e-9f;
    const float out = near * outside * outside * (0.05f + fmin (depth, 0.0f) * depth) + 1e-9f;
    float4 colour = cells[i] - origin;

    W (colour) = dot3 (colour, colour);
    *own += colour * in;
    *old += colour * out;
    own_weight += in;
    old_weight += out;
  }

  float4 mean = *own * (1.0f / own_weight);
  W (origin) = -dot3 (mean, mean);
  *own = mean + origin;
  *old = *old * (1.0f / old_weight) + origin;
  W (*old) = ramp (old_weight, 0.01f, 0.1f);
}

/* How much of the old background a cell holds, as far as the subject's texture lets that be told.
 */
FUNCTION float
find_mixture (float4 colour, float4 own, float4 pull)
{
  const float4 offset = colour - own;
  const float contrast = dot3 (pull, pull), along = dot3 (offset, pull) / (contrast + 1e-4f);
  const float stray = fmax (dot3 (offset, offset) - along * along * contrast, 0.0f);

  return unit (2.0f * along) * contrast / (contrast + 16.0f * (stray + W (own)) + 1e-3f);
}

FUNCTION float4
find_wrap (int x, int y, const GsFringeParams *p, GLOBAL const float *matte,
    GLOBAL const float4 *background, float4 own)
{
  float4 light = splat (0.0f);
  float total = 0.0f;

  FOR_WINDOW (dx, dy)
  {
    const int i = cell_near (p->items, x, y, dx, dy);
    const float4 colour = p->has_background
        ? background[cell_near (p->items, x, y, dx * FRINGE_STRIDE, dy * FRINGE_STRIDE)]
        : make_float4 (p->colour[0], p->colour[1], p->colour[2], 0.0f);
    light += (colour - own) * (nearness (dx, dy) * (1.0f - matte[i]));
    total += nearness (dx, dy);
  }
  return light * (p->wrap / total);
}

/* @coarse is the network's matte, and @matte the one that is drawn. Leaves the GsFringeParts. */
FUNCTION void
find_fringe (int x, int y, const GsFringeParams *p, GLOBAL const float4 *RESTRICT cells,
    GLOBAL const float *RESTRICT coarse, GLOBAL const float *matte,
    GLOBAL const float4 *RESTRICT background, GLOBAL float4 *RESTRICT fringe)
{
  const int i = y * p->items.width + x;
  float4 own = cells[i], pull = splat (0.0f), wrap = splat (0.0f);
  float surest = 0.0f, least_sure = 1.0f, most = 0.0f, least = 1.0f, mixture = 0.0f;

  find_span (matte, p->items, x, y, 1, &least, &most);
  if (most > 0.02f) {
    find_span (coarse, p->items, x, y, 1, &least_sure, &surest);
    if (p->wrap > 0.0f)
      find_span (matte, p->items, x, y, FRINGE_REACH, &least, &most);
  }

  const float doubt = ramp (1.0f - least_sure, DOUBT_NONE, DOUBT_SOME);
  const int cleans = p->cleans && most > 0.02f && (doubt > 0.0f || least < 0.98f);
  const int wraps = p->wrap > 0.0f && most > 0.02f && least < 0.98f;
  if (cleans || wraps) {
    find_colours (x, y, p->items, cells, coarse, &own, &pull);
    const float sureness = cleans ? W (pull) : 0.0f;
    pull -= own;
    mixture = doubt * find_mixture (cells[i], own, pull);
    /* A subject whose own colours vary as much is better left alone. */
    pull *= sureness * dot3 (pull, pull) / (dot3 (pull, pull) + TEXTURE_WEIGHT * W (own) + 1e-6f);
    wrap = wraps ? find_wrap (x, y, p, matte, background, own) : wrap;
  }

  W (own) = mixture;
  W (pull) = wraps || (cleans && (mixture * dot3 (pull, pull) > 1e-5f || least < 0.98f));
  fringe[i * GS_FRINGE_SIZE + GS_FRINGE_OWN] = own;
  fringe[i * GS_FRINGE_SIZE + GS_FRINGE_PULL] = W (pull) > 0.0f ? pull : splat (0.0f);
  fringe[i * GS_FRINGE_SIZE + GS_FRINGE_WRAP] = wrap;
}
STAGE (find_fringe, GsFringeParams,
    (x, y, &p, BUFFER (0), BUFFER (1), BUFFER (2), BUFFER (3), BUFFER (4)))
