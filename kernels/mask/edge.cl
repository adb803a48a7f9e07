/* Moving the matte's edge: by a distance, or onto the picture's own edge. */

#define FAR_AWAY 1e15f

/* How far the side that grows covers a pixel. */
FUNCTION float
growing_side (const GsGrowParams *p, float matte)
{
  return p->distance < 0.0f ? 1.0f - matte : matte;
}

/* How many pixels from the centre of one that is @inside the edge lies, toward its neighbour. */
FUNCTION float
edge_beyond (float inside, float neighbour)
{
  return (inside - 0.5f) / fmax (inside - neighbour, 1e-6f);
}

/* A Euclidean distance transform to the edge, between the pixels: first along rows and then along
 * columns. A pixel of the side that grows has a gap of 0. */
FUNCTION void
grow_across (int x, int y, const GsGrowParams *p, GLOBAL const float *RESTRICT matte,
    GLOBAL float *RESTRICT gaps)
{
  GLOBAL const float *row = matte + y * p->items.width;
  float gap = growing_side (p, row[x]) > 0.5f ? 0.0f : FAR_AWAY;

  for (int d = 1; d <= p->reach_x && gap == FAR_AWAY; d++) {
    for (int way = -1; way <= 1; way += 2) {
      const int at = x + way * d;
      if (at >= 0 && at < p->items.width && growing_side (p, row[at]) > 0.5f)
        gap = fmin (gap,
            (d - edge_beyond (growing_side (p, row[at]), growing_side (p, row[at - way]))) *
                    p->pixel_width +
                1e-6f);
    }
  }
  gaps[y * p->items.width + x] = gap;
}
STAGE (grow_across, GsGrowParams, (x, y, &p, BUFFER (0), BUFFER (1)))

FUNCTION void
grow_down (int x, int y, const GsGrowParams *p, GLOBAL const float *RESTRICT matte,
    GLOBAL const float *RESTRICT gaps, GLOBAL float *RESTRICT grown)
{
  const int width = p->items.width, i = y * width + x;
  const float own = growing_side (p, matte[i]);
  float least = gaps[i] * gaps[i];

  for (int row = max (y - p->reach_y, 0);
       own <= 0.5f && row <= min (y + p->reach_y, p->items.height - 1); row++) {
    const int at = row * width + x, nearer = row < y ? at + width : at - width;
    float down = fabs ((float) (row - y));
    if (gaps[at] == 0.0f && gaps[nearer] > 0.0f)
      down -= edge_beyond (growing_side (p, matte[at]), growing_side (p, matte[nearer]));
    least = fmin (least, gaps[at] * gaps[at] + down * down * p->pixel_height * p->pixel_height);
  }

  const float gap = own > 0.5f ? (0.5f - own) * p->softness : sqrt (least);
  grown[i] = growing_side (p, fmax (own, unit (0.5f + (fabs (p->distance) - gap) / p->softness)));
}
STAGE (grow_down, GsGrowParams, (x, y, &p, BUFFER (0), BUFFER (1), BUFFER (2)))

/* A Gaussian along one axis. */
FUNCTION void
feather (int x, int y, const GsFeatherParams *p, GLOBAL const float *RESTRICT matte,
    GLOBAL float *RESTRICT soft)
{
  const int width = p->items.width, height = p->items.height;
  const float falloff = fast_exp (p->falloff);
  float sum = matte[y * width + x], total = 1.0f, weight = 1.0f, ratio = falloff;

  for (int d = 1; d <= p->reach; d++) {
    const int across = d * p->step_x, down = d * p->step_y;
    weight *= ratio;
    ratio *= falloff * falloff;
    sum += weight *
        (matte[max (y - down, 0) * width + max (x - across, 0)] +
            matte[min (y + down, height - 1) * width + min (x + across, width - 1)]);
    total += 2.0f * weight;
  }
  soft[y * width + x] = sum / total;
}
STAGE (feather, GsFeatherParams, (x, y, &p, BUFFER (0), BUFFER (1)))

FUNCTION float4
model_of_level (float level, float gain)
{
  return make_float4 (0.0f, (level - 0.5f) * gain + 0.5f, 0.0f, 0.0f);
}

/* Brings the cells' models to an edge that has been grown, feathered, or both. */
FUNCTION void
remodel (int x, int y, const GsRemodelParams *p, GLOBAL const float *RESTRICT firm,
    GLOBAL const float *RESTRICT soft, GLOBAL float4 *RESTRICT models)
{
  const int i = y * p->items.width + x;
  float4 model = p->gain > 0.0f ? model_of_level (firm[i], p->gain) : models[i];

  if (p->softening > 0.0f)
    model += (model_of_level (soft[i], 1.0f) - model) * p->softening;
  models[i] = model;
}
STAGE (remodel, GsRemodelParams, (x, y, &p, BUFFER (0), BUFFER (1), BUFFER (2)))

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

/* A contrast in luma well under twice the root of this is more texture than edge. */
#define LUMA_RIDGE 5e-3f

/* How much a refined edge is steepened. */
#define GAIN 2.5f

/* A matte that spans this much within a window has an edge there, and with less it is a haze. */
#define SPAN_OF_HAZE 0.5f
#define SPAN_OF_EDGE 0.75f

/* Weighted moments of (c0, c1, c2, matte) over a window. */
typedef struct {
  float4 mean;
  float4 with_c0, with_c1, with_c2, with_matte; /* rows of the covariance */
  float least, most;                            /* of the matte */
} Moments;

FUNCTION Moments
window_moments (int x, int y, const GsRefineParams *p, GLOBAL const float4 *cells,
    GLOBAL const float *coarse, float4 origin)
{
  const int width = p->items.width;
  Moments m = { splat (0.0f), splat (0.0f), splat (0.0f), splat (0.0f), splat (0.0f), 1.0f, 0.0f };
  float total = 0.0f;

  for (int row = max (y - p->radius, 0); row <= min (y + p->radius, p->items.height - 1); row++) {
    for (int column = max (x - p->radius, 0); column <= min (x + p->radius, width - 1); column++) {
      float4 v = cells[row * width + column] - origin;
      float lean = 2.0f * coarse[row * width + column] - 1.0f;
      float weight = lean * lean * lean * lean + 1e-3f;
      W (v) = unit (lean + 0.5f);
      float4 weighted = v * weight;
      m.least = fmin (m.least, coarse[row * width + column]);
      m.most = fmax (m.most, coarse[row * width + column]);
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

/* A guided filter: the matte as a linear function of colour, near each cell. Unlike the plain
 * filter, it learns from the cells that the network is sure of, which lets it correct an edge that
 * is out of place; and it falls back to the matte as far as colour fails to explain it.
 *
 * Colour places the edge among the cells, but within a cell the matte follows luma alone. Most
 * video has had coarse chroma at some time, whose blocks would become steps. @levels takes the
 * share of each cell that the subject covers. */
FUNCTION void
refine (int x, int y, const GsRefineParams *p, GLOBAL const float4 *RESTRICT cells,
    GLOBAL const float *RESTRICT coarse, GLOBAL float4 *RESTRICT models,
    GLOBAL float *RESTRICT levels)
{
  const int width = p->items.width, i = y * width + x;
  const float around = 0.125f *
      (4.0f * coarse[i] + coarse[i - (x > 0)] + coarse[i + (x + 1 < width)] +
          coarse[i - (y > 0 ? width : 0)] + coarse[i + (y + 1 < p->items.height ? width : 0)]);
  const float doubt = fmin (around, 1.0f - around);
  float level = coarse[i], slope = 0.0f, gain = GAIN, luma = 0.0f;

  if (doubt > SETTLED) {
    /* Colours are taken from this cell's, or fp32 would lose the variance of a bright window. */
    const Moments m = window_moments (x, y, p, cells, coarse, cells[i]);
    const float4 weights = make_float4 (p->luma[0], p->luma[1], p->luma[2], 0.0f);
    const float4 with_luma =
        m.with_c0 * X (weights) + m.with_c1 * Y (weights) + m.with_c2 * Z (weights);
    const float4 slopes = solve_slopes (m);
    const float variance = dot3 (weights, with_luma);
    const float firmness =
        p->keeps_haze ? ramp (m.most - m.least, SPAN_OF_HAZE, SPAN_OF_EDGE) : 1.0f;
    const float trust = unit (dot3 (slopes, m.with_matte) / (W (m.with_matte) + 1e-4f)) *
        ramp (doubt, SETTLED, UNSETTLED) * firmness;

    level = lerp_to (level, W (m.mean) - dot3 (slopes, m.mean), trust);
    slope = trust * dot3 (slopes, with_luma) * variance /
        (variance * variance + LUMA_RIDGE * LUMA_RIDGE);
    gain = lerp_to (1.0f, GAIN, firmness);
    luma = dot3 (weights, cells[i]);
  }
  models[i] = model_of_level (level, gain) + make_float4 (1.0f, -luma, 0.0f, 0.0f) * (slope * gain);
  levels[i] = fmin (unit ((level - 0.5f) * fmin (gain, 1.25f) + 0.5f), p->hides ? coarse[i] : 1.0f);
}
STAGE (refine, GsRefineParams, (x, y, &p, BUFFER (0), BUFFER (1), BUFFER (2), BUFFER (3)))
