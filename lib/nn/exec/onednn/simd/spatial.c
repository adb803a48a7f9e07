/* Kernels that move and mix whole pixels: resampling, pooling and plain copies with steps. */
#include "nn/exec/onednn/simd/tile.h"

INLINE int
map_tiles (const float *in, gssize stride, const GsCpuTarget *target, int x, int pixels)
{
  int n_vectors = gs_cpu_ceil_div (target->channels, LANES);
  for (; x + pixels <= target->width; x += pixels) {
    for (int vector = 0; vector < n_vectors; vector++) {
      TileShape shape = tile_shape (pixels, 1, x, vector, target->channels);
      Tile tile;
      FOR_PIXELS (shape, m)
        tile[m][0] = load (in + (x + m) * stride + shape.channel);
      tile_finish (tile, shape, target);
    }
  }
  return x;
}

static void
map (const float *in, int stride, const GsCpuTarget *target)
{
  int x = map_tiles (in, stride, target, 0, TILE_PIXELS);
  x = map_tiles (in, stride, target, x, 4);
  map_tiles (in, stride, target, x, 1);
}

INLINE gsize
blend_span (float *out, const float *const *rows, const float *weights, int n_rows, gsize i,
    gsize size, int vectors)
{
  for (; i + (vectors - 1) * LANES < size; i += vectors * LANES) {
    TileShape shape = { .vectors = vectors };
    Vec sums[4];
    FOR_VECTORS (shape, n)
      sums[n] = load (rows[0] + i + n * LANES) * (weights ? weights[0] : 1);
    for (int r = 1; r < n_rows; r++) {
      FOR_VECTORS (shape, n) {
        Vec in = load (rows[r] + i + n * LANES);
        sums[n] = weights ? sums[n] + in * weights[r] : maximum (sums[n], in);
      }
    }
    FOR_VECTORS (shape, n)
      store_some (out + i + n * LANES, sums[n], n < vectors - 1 ? LANES : size - i - n * LANES);
  }
  return i;
}

static void
blend_rows (float *out, const float *const *rows, const float *weights, int n_rows, gsize size)
{
  gsize done = weights ? blend_span (out, rows, weights, n_rows, 0, size, 4)
                       : blend_span (out, rows, NULL, n_rows, 0, size, 4);
  blend_span (out, rows, weights, n_rows, done, size, 1);
}

INLINE void
blend_tile (const float *in, GsCpuTaps taps, const GsCpuTarget *target, TileShape shape)
{
  Tile tile;
  FOR_TILE (shape, m, n)
    tile[m][n] = splat (taps.weights ? -0.0f : -INFINITY);
  for (int t = 0; t < taps.taps; t++) {
    FOR_TILE (shape, m, n) {
      gssize tap = (gssize) (shape.x + m) * taps.taps + t;
      Vec value = load (in + taps.offsets[tap] + shape.channel + tile_offset (shape, n));
      tile[m][n] =
          taps.weights ? tile[m][n] + value * taps.weights[tap] : maximum (tile[m][n], value);
    }
  }
  tile_finish (tile, shape, target);
}

INLINE int
blend_tiles (const float *in, GsCpuTaps taps, const GsCpuTarget *target, int x, int pixels)
{
  int channels = target->channels, n_vectors = gs_cpu_ceil_div (channels, LANES);
  for (; x + pixels <= target->width; x += pixels) {
    int vector = 0;
    for (; n_vectors - vector == 3 || n_vectors - vector > 4; vector += 3)
      blend_tile (in, taps, target, tile_shape (pixels, 3, x, vector, channels));
    for (; n_vectors - vector >= 2; vector += 2)
      blend_tile (in, taps, target, tile_shape (pixels, 2, x, vector, channels));
    if (vector < n_vectors)
      blend_tile (in, taps, target, tile_shape (pixels, 1, x, vector, channels));
  }
  return x;
}

static void
blend_columns (const float *in, const GsCpuTaps *taps, const GsCpuTarget *target)
{
  int x;
  if (!taps->weights)
    x = blend_tiles (in, (GsCpuTaps){ taps->taps, taps->offsets, NULL }, target, 0, 4);
  else if (taps->taps == 2)
    x = blend_tiles (in, (GsCpuTaps){ 2, taps->offsets, taps->weights }, target, 0, 4);
  else
    x = blend_tiles (in, *taps, target, 0, 4);
  blend_tiles (in, *taps, target, x, 1);
}

INLINE Vec
find_greatest_tap (const GsCpuSource *source, int x, int channel)
{
  Vec best = { 0 }, position = { 0 };
  Mask none = ~(Mask){ 0 };
  for (int r = 0; r < source->n_rows; r++) {
    for (int t = 0; source->rows[r] && t < source->taps; t++) {
      guint at = source->first + x * source->step + t * source->dilation;
      if (at >= (guint) source->width)
        continue;
      Vec value = load (source->rows[r] + (gsize) at * source->stride + channel);
      Mask better = none | (value > best);
      best = choose (better, value, best);
      position = choose (better, splat (r * source->taps + t), position);
      none = (Mask){ 0 };
    }
  }
  return position;
}

static void
argmax_pool (const GsCpuSource *source, const GsCpuTarget *target)
{
  for (int x = 0; x < target->width; x++) {
    for (int vector = 0; vector * LANES < target->channels; vector++) {
      TileShape shape = tile_shape (1, 1, x, vector, target->channels);
      Tile tile;
      tile[0][0] = find_greatest_tap (source, x, shape.channel);
      tile_finish (tile, shape, target);
    }
  }
}

INLINE int
unpool_tiles (const float *values, const float *positions, int first, int step,
    const GsCpuTarget *target, int x, int pixels)
{
  int channels = target->channels;
  for (; (x + pixels) * step <= target->width; x += pixels) {
    for (int phase = 0; phase < step; phase++) {
      for (int vector = 0; vector * LANES < channels; vector++) {
        TileShape shape = tile_shape (pixels, 1, x * step + phase, vector, channels);
        shape.x_step = step;
        Tile tile;
        FOR_PIXELS (shape, m) {
          gssize at = (gssize) (x + m) * channels + shape.channel;
          Mask kept = load (positions + at) == splat (first + phase);
          tile[m][0] = (Vec) (kept & (Mask) load (values + at));
        }
        tile_finish (tile, shape, target);
      }
    }
  }
  return x;
}

static void
unpool (const float *values, const float *positions, int first, int step, const GsCpuTarget *target)
{
  int x = unpool_tiles (values, positions, first, step, target, 0, TILE_PIXELS);
  unpool_tiles (values, positions, first, step, target, x, 1);
}

const GsCpuSpatialKernels GS_ISA_NAME (
    gs_cpu_spatial_kernels) = { map, blend_rows, blend_columns, argmax_pool, unpool };
