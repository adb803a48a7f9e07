/* Moving the matte's edge: by a distance, or onto the picture's own edge. */

#define FAR_AWAY 1e15f

/* How far the side that grows covers a pixel. */
FUNCTION float
growing_side (const GsGrowParams *p, float matte)
{
  return p->distance < 0.0f ? 1.0f - matte : matte;
}

/* The squared distance from a pixel's centre to the rim of another, @steps away. */
FUNCTION float
squared_gap (int steps, float pixel)
{
  float gap = fmax (fabs ((float) steps) - 0.5f, 0.0f) * pixel;
  return gap * gap;
}

/* A Euclidean distance transform, first along rows and then along columns. */
FUNCTION void
grow_across (int x, int y, const GsGrowParams *p, GLOBAL const float *RESTRICT matte,
    GLOBAL float *RESTRICT gaps)
{
  GLOBAL const float *row = matte + y * p->items.width;
  float gap = FAR_AWAY;

  for (int d = 0; d <= p->reach_x && gap == FAR_AWAY; d++) {
    if (growing_side (p, row[max (x - d, 0)]) > 0.5f ||
        growing_side (p, row[min (x + d, p->items.width - 1)]) > 0.5f)
      gap = squared_gap (d, p->pixel_width);
  }
  gaps[y * p->items.width + x] = gap;
}
STAGE (grow_across, GsGrowParams, (x, y, &p, BUFFER (0), BUFFER (1)))

FUNCTION void
grow_down (int x, int y, const GsGrowParams *p, GLOBAL const float *RESTRICT matte,
    GLOBAL const float *RESTRICT gaps, GLOBAL float *RESTRICT grown)
{
  const int width = p->items.width;
  float gap = FAR_AWAY;

  for (int row = max (y - p->reach_y, 0); row <= min (y + p->reach_y, p->items.height - 1); row++)
    gap = fmin (gap, gaps[row * width + x] + squared_gap (row - y, p->pixel_height));

  float softness = fmax (p->pixel_width, p->pixel_height);
  float reached = gap == 0.0f ? unit (fabs (p->distance) / softness + 0.5f)
                              : unit ((fabs (p->distance) - sqrt (gap)) / softness + 0.5f);
  grown[y * width + x] = growing_side (p, fmax (reached, growing_side (p, matte[y * width + x])));
}
STAGE (grow_down, GsGrowParams, (x, y, &p, BUFFER (0), BUFFER (1), BUFFER (2)))

FUNCTION void
resample (int x, int y, const GsResampleParams *p, GLOBAL const float *RESTRICT matte,
    GLOBAL float *RESTRICT out)
{
  out[y * p->items.width + x] =
      sample_float (matte, p->to_mask.stride, tap_at (p->to_mask.x, x), tap_at (p->to_mask.y, y));
}
STAGE (resample, GsResampleParams, (x, y, &p, BUFFER (0), BUFFER (1)))

/* Keeps a flat window from fitting its noise: the square of about 4 levels. */
#define RIDGE 3e-4f

/* Closer than SETTLED to 0 or 1, the matte is left as it is, so no texture is printed into it. */
#define SETTLED 0.03f
#define UNSETTLED 0.12f

/* Weighted moments of (c0, c1, c2, matte) over a window. */
typedef struct {
  float4 mean;
  float4 with_c0, with_c1, with_c2, with_matte; /* rows of the covariance */
} Moments;

FUNCTION Moments
window_moments (int x, int y, const GsRefineParams *p, GLOBAL const float4 *cells,
    GLOBAL const float *coarse, float4 origin)
{
  const int width = p->items.width;
  Moments m = { splat (0.0f), splat (0.0f), splat (0.0f), splat (0.0f), splat (0.0f) };
  float total = 0.0f;

  for (int row = max (y - p->radius, 0); row <= min (y + p->radius, p->items.height - 1); row++) {
    for (int column = max (x - p->radius, 0); column <= min (x + p->radius, width - 1); column++) {
      float4 v = cells[row * width + column] - origin;
      float lean = 2.0f * coarse[row * width + column] - 1.0f;
      float weight = lean * lean * lean * lean + 1e-3f;
      W (v) = unit (lean + 0.5f);
      float4 weighted = v * weight;
      total += weight;
      m.mean += weighted;
      m.with_c0 += weighted * X (v);
      m.with_c1 += weighted * Y (v);
      m.with_c2 += weighted * Z (v);
      m.with_matte += weighted * W (v);
    }
  }
  const float scale = 1.0f / total;
  m.mean *= scale;
  m.with_c0 = m.with_c0 * scale - m.mean * X (m.mean);
  m.with_c1 = m.with_c1 * scale - m.mean * Y (m.mean);
  m.with_c2 = m.with_c2 * scale - m.mean * Z (m.mean);
  m.with_matte = m.with_matte * scale - m.mean * W (m.mean);
  return m;
}

/* The least-squares slopes of the matte over the three components, by Cramer's rule. */
FUNCTION float4
solve_slopes (Moments m)
{
  const float a = X (m.with_c0) + RIDGE, b = Y (m.with_c0), c = Z (m.with_c0);
  const float d = Y (m.with_c1) + RIDGE, e = Z (m.with_c1), f = Z (m.with_c2) + RIDGE;
  const float4 first = make_float4 (d * f - e * e, c * e - b * f, b * e - c * d, 0.0f);
  const float4 second = make_float4 (Y (first), a * f - c * c, b * c - a * e, 0.0f);
  const float4 third = make_float4 (Z (first), Z (second), a * d - b * b, 0.0f);
  const float determinant = a * X (first) + b * Y (first) + c * Z (first);

  return (first * X (m.with_matte) + second * Y (m.with_matte) + third * Z (m.with_matte)) *
      (1.0f / fmax (determinant, RIDGE * RIDGE * RIDGE));
}

FUNCTION float
dot3 (float4 a, float4 b)
{
  return X (a) * X (b) + Y (a) * Y (b) + Z (a) * Z (b);
}

/* A guided filter's coefficients: the matte as a linear function of colour, near each cell. Unlike
 * the plain filter, it learns from the cells that the network is sure of, which lets it correct an
 * edge that is out of place; and it falls back to the matte as far as colour fails to explain it.
 */
FUNCTION void
refine (int x, int y, const GsRefineParams *p, GLOBAL const float4 *RESTRICT cells,
    GLOBAL const float *RESTRICT coarse, GLOBAL float4 *RESTRICT models)
{
  const int width = p->items.width, i = y * width + x;
  const float around = 0.125f *
      (4.0f * coarse[i] + coarse[i - (x > 0)] + coarse[i + (x + 1 < width)] +
          coarse[i - (y > 0 ? width : 0)] + coarse[i + (y + 1 < p->items.height ? width : 0)]);
  const float doubt = fmin (around, 1.0f - around);
  float4 model = make_float4 (0.0f, 0.0f, 0.0f, coarse[i]);

  if (doubt > SETTLED) {
    /* Colours are taken from this cell's, or fp32 would lose the variance of a bright window. */
    const float4 origin = cells[i];
    const Moments m = window_moments (x, y, p, cells, coarse, origin);
    float4 fitted = solve_slopes (m);
    float explained = unit (dot3 (fitted, m.with_matte) / (W (m.with_matte) + 1e-4f));

    W (fitted) = W (m.mean) - dot3 (fitted, m.mean + origin);
    model += (fitted - model) * (explained * unit ((doubt - SETTLED) / (UNSETTLED - SETTLED)));
  }
  models[i] = model;
}
STAGE (refine, GsRefineParams, (x, y, &p, BUFFER (0), BUFFER (1), BUFFER (2)))
