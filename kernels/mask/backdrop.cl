/* The small grids of colour that renders put behind, or over, the subject. */

/* The weights of a cell that is close to the subject, and of one that holds some of it. Each counts
 * only where nothing better is in reach, so the subject never glows into the blur. */
#define WEIGHT_CLOSE 1e-2f
#define WEIGHT_SUBJECT 1e-8f

/* How clear of the subject the square of @half_x by @half_y cells around a cell is, by its corners.
 */
FUNCTION float
clearance (
    const GsGridMap *map, GLOBAL const float *matte, int x, int y, float half_x, float half_y)
{
  const int left = nearest_at (map->x, x - half_x), right = nearest_at (map->x, x + half_x);
  GLOBAL const float *top = matte + nearest_at (map->y, y - half_y) * map->stride;
  GLOBAL const float *bottom = matte + nearest_at (map->y, y + half_y) * map->stride;
  float clear =
      unit (1.0f - 2.0f * fmax (fmax (top[left], top[right]), fmax (bottom[left], bottom[right])));
  return clear * clear;
}

/* Sums cells by weight, as (c0, c1, c2, 1) times the weight. */
FUNCTION void
gather (int x, int y, const GsGatherParams *p, GLOBAL const float4 *RESTRICT cells,
    GLOBAL const float *RESTRICT matte, GLOBAL float4 *RESTRICT sums)
{
  /* A cell's own extent, widened by the half pixel to which the mask places an edge. */
  const float half_x = 0.5f + 0.5f / p->to_mask.x.scale, half_y = 0.5f + 0.5f / p->to_mask.y.scale;
  float4 sum = splat (0.0f);

  for (int row = y * p->factor; row < min ((y + 1) * p->factor, p->cells.height); row++) {
    for (int column = x * p->factor; column < min ((x + 1) * p->factor, p->cells.width); column++) {
      float4 colour = cells[row * p->cells.width + column];
      float weight = clearance (&p->to_mask, matte, column, row, half_x, half_y);
      if (weight > 0.0f)
        weight *= WEIGHT_CLOSE +
            clearance (&p->to_mask, matte, column, row, 2.0f * half_x, 2.0f * half_y);

      /* A lens adds light, not code values, so highlights spread into discs. */
      float level = p->brightness < 0 ? 0.0f : p->brightness ? Y (colour) : X (colour);
      float alpha =
          p->has_alpha ? CELL_ALPHAS (cells, p->cells)[row * p->cells.width + column] : 1.0f;
      W (colour) = 1.0f;
      sum += colour *
          ((weight + WEIGHT_SUBJECT) * fmax (alpha, WEIGHT_SUBJECT) *
              (1.0f + 3.0f * level * level * level * level));
    }
  }
  sums[y * p->items.width + x] = sum;
}
STAGE (gather, GsGatherParams, (x, y, &p, BUFFER (0), BUFFER (1), BUFFER (2)))

FUNCTION float4
weighted_sum (
    const GsBlurParams *p, GLOBAL const float4 *centre, int left, int right, int top, int bottom)
{
  float4 total = splat (0.0f);

  for (int dy = top; dy <= bottom; dy++) {
    GLOBAL const float4 *row = centre + dy * p->items.width;
    float4 sum = splat (0.0f);
    for (int dx = left; dx <= right; dx++)
      sum += row[dx] * p->weights[abs (dy)][dx + GS_BLUR_REACH];
    total += sum;
  }
  return total;
}

/* The same for a whole window, which is symmetric. With a constant @reach it has no loops. */
FUNCTION float4
symmetric_sum (const GsBlurParams *p, GLOBAL const float4 *centre, int reach)
{
  float4 total = splat (0.0f);

  UNROLL
  for (int dy = 0; dy <= reach; dy++) {
    GLOBAL const float4 *above = centre - dy * p->items.width,
                        *below = centre + dy * p->items.width;
    float4 sum = (above[0] + below[0]) * p->weights[dy][GS_BLUR_REACH];
    UNROLL
    for (int dx = 1; dx <= reach; dx++)
      sum += ((above[-dx] + above[dx]) + (below[-dx] + below[dx])) *
          p->weights[dy][GS_BLUR_REACH + dx];
    total += sum * (dy ? 1.0f : 0.5f);
  }
  return total;
}

FUNCTION void
blur (int x, int y, const GsBlurParams *p, GLOBAL const float4 *RESTRICT sums,
    GLOBAL float4 *RESTRICT backdrop)
{
  const int i = y * p->items.width + x, reach = p->reach;
  const int left = min (reach, x), right = min (reach, p->items.width - 1 - x);
  const int top = min (reach, y), bottom = min (reach, p->items.height - 1 - y);
  const int whole = min (min (left, right), min (top, bottom)) == reach ? reach : 0;
  const float4 total = whole == 2 ? symmetric_sum (p, sums + i, 2)
      : whole == 3                ? symmetric_sum (p, sums + i, 3)
      : whole == 4                ? symmetric_sum (p, sums + i, 4)
                                  : weighted_sum (p, sums + i, -left, right, -top, bottom);

  backdrop[i] = total * (1.0f / W (total));
}
STAGE (blur, GsBlurParams, (x, y, &p, BUFFER (0), BUFFER (1)))

FUNCTION void
tint (int x, int y, const GsTintParams *p, GLOBAL const uint *RESTRICT labels,
    GLOBAL const float *RESTRICT matte, GLOBAL const float4 *RESTRICT palette,
    GLOBAL float4 *RESTRICT backdrop)
{
  /* Class ids name no likeliest class on the other side, so the colour comes from whichever of the
   * mask pixels around is most inside. */
  int best = nearest_at (p->to_mask.y, y) * p->to_mask.stride + nearest_at (p->to_mask.x, x);
  for (int corner = 0; corner < 4 && matte[best] < 0.5f; corner++) {
    int i = nearest_at (p->to_mask.y, y + (corner & 2) - 1) * p->to_mask.stride +
        nearest_at (p->to_mask.x, x + 2 * (corner & 1) - 1);
    best = matte[i] > matte[best] ? i : best;
  }

  backdrop[y * p->items.width + x] = palette[UNPACK_LABEL (labels[best], LABEL_INSIDE)];
}
STAGE (tint, GsTintParams, (x, y, &p, BUFFER (0), BUFFER (1), BUFFER (2), BUFFER (3)))
