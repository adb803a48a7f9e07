/* The input and output transforms of Winograd's F(4x4, 3x3), at the points 0, ±1, ±2 and infinity.
 */
#include "nn/exec/cpu/simd/tile.h"

INLINE void
transform_inputs (Vec d[6])
{
  Vec even_1 = d[4] - 4 * d[2], odd_1 = d[3] - 4 * d[1];
  Vec even_2 = d[4] - d[2], odd_2 = d[3] - d[1];
  d[0] = 4 * (d[0] - d[2]) + even_2;
  d[5] = d[5] - d[3] - 4 * odd_2;
  d[1] = even_1 + odd_1;
  d[2] = even_1 - odd_1;
  d[3] = even_2 + 2 * odd_2;
  d[4] = even_2 - 2 * odd_2;
}

/* Leaves four results at the start. */
INLINE void
transform_products (Vec m[6])
{
  Vec even_1 = m[1] + m[2], odd_1 = m[1] - m[2], even_2 = m[3] + m[4], odd_2 = m[3] - m[4];
  m[0] = m[0] + even_1 + even_2;
  m[1] = odd_1 + 2 * odd_2;
  m[2] = even_1 + 4 * even_2;
  m[3] = odd_1 + 8 * odd_2 + m[5];
}

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument. */
#define FOR_SIX(i) \
  UNROLL \
  for (int i = 0; (i) < 6; (i)++)
/* NOLINTEND(bugprone-macro-parentheses) */

static void
gather (const GsCpuSource *source, float *to, gsize plane)
{
  const float *pixels[6][6];
  FOR_SIX (t) {
    guint x = source->first + t * source->dilation;
    FOR_SIX (r)
      pixels[r][t] = source->rows[r] && x < (guint) source->width
          ? source->rows[r] + (gsize) x * source->stride
          : source->zeros;
  }

  for (int vector = 0; vector * LANES < source->channels; vector++) {
    int channel = gs_cpu_vector_start (vector, source->channels, LANES);
    Vec across[6][6];
    for (int r = 0; r < 6; r++) {
      Vec d[6];
      FOR_SIX (t)
        d[t] = load (pixels[r][t] + channel);
      transform_inputs (d);
      FOR_SIX (t)
        across[t][r] = d[t];
    }
    for (int t = 0; t < 6; t++) {
      Vec d[6];
      FOR_SIX (r)
        d[r] = across[t][r];
      transform_inputs (d);
      FOR_SIX (r)
        store (to + (r * 6 + t) * plane + channel, d[r]);
    }
  }
}

INLINE void
finish_pixels (
    const Vec *values, int pixels, int vector, const GsCpuTarget *target, int x, int x_step)
{
  TileShape shape = tile_shape (pixels, 1, x, vector, target->channels);
  shape.x_step = x_step;
  Tile tile;
  FOR_PIXELS (shape, m)
    tile[m][0] = values[m];
  tile_finish (tile, shape, target);
}

static void
scatter (const float *from, gsize plane, const float *bias, const GsCpuTarget *targets,
    int n_targets, int x, int x_step)
{
  int channels = targets->channels, width = targets->width;
  for (int vector = 0; vector * LANES < channels; vector++) {
    int channel = gs_cpu_vector_start (vector, channels, LANES);
    Vec down[4][6];
    for (int t = 0; t < 6; t++) {
      Vec m[6];
      FOR_SIX (r)
        m[r] = load (from + (r * 6 + t) * plane + channel);
      transform_products (m);
      UNROLL
      for (int r = 0; r < 4; r++)
        down[r][t] = m[r];
    }
    for (int r = 0; r < n_targets; r++) {
      Vec m[6];
      FOR_SIX (t)
        m[t] = down[r][t];
      /* Every result has this product once. */
      m[1] += load (bias + channel);
      transform_products (m);
      if (G_LIKELY (x + 3 * x_step < width)) {
        finish_pixels (m, 4, vector, &targets[r], x, x_step);
        continue;
      }
      Vec edge[] = { m[0], m[1], m[2] };
      for (int t = 0; x + t * x_step < width; t++)
        finish_pixels (&edge[t], 1, vector, &targets[r], x + t * x_step, x_step);
    }
  }
}

const GsCpuWinogradKernels GS_ISA_NAME (gs_cpu_winograd_kernels) = { gather, scatter };
