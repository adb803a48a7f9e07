/* Kernels that move and mix whole pixels: resampling, pooling and plain copies with steps. */
#include "nn/exec/cpu/simd/tile.h"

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

/* Where a tile's pixels come from: their taps, or with none, a row of pixels @stride apart. */
typedef struct {
  const float *row;
  GsCpuTaps taps;
  gssize stride;
} Feed;

INLINE void
load_tile (Tile tile, TileShape shape, Feed feed)
{
  const float *pixel = feed.row + shape.x * feed.stride + shape.channel;
  FOR_PIXELS (shape, m) {
    OPAQUE (pixel);
    FOR_VECTORS (shape, n)
      tile[m][n] = load (pixel + tile_offset (shape, n));
    pixel += feed.stride;
  }
}

INLINE void
blend_tap (Tile tile, TileShape shape, Feed feed, int t, gboolean first)
{
  const float *weights = feed.taps.weights;
  FOR_PIXELS (shape, m) {
    gssize tap = (gssize) (shape.x + m) * feed.taps.taps + t;
    const float *pixel = feed.row + shape.channel + feed.taps.offsets[tap];
    OPAQUE (pixel);
    FOR_VECTORS (shape, n) {
      Vec value = load (pixel + tile_offset (shape, n));
      if (weights)
        tile[m][n] = first ? value * weights[tap] : tile[m][n] + value * weights[tap];
      else
        tile[m][n] = first ? value : maximum (tile[m][n], value);
    }
  }
}

INLINE void
feed_tile (Feed feed, const GsCpuTarget *target, TileShape shape)
{
  Tile tile;
  if (feed.taps.taps == 0)
    load_tile (tile, shape, feed);
  else
    blend_tap (tile, shape, feed, 0, TRUE);
  for (int t = 1; t < feed.taps.taps; t++)
    blend_tap (tile, shape, feed, t, FALSE);
  tile_finish (tile, shape, target);
}

/* Runs as many tiles as fit from pixel @x on, and returns the first pixel that is left. */
INLINE int
feed_tiles (Feed feed, const GsCpuTarget *target, int x, int pixels)
{
  int channels = target->channels, n_vectors = gs_cpu_ceil_div (channels, LANES);
  int width = target->width;
  if (n_vectors == 1) {
    for (pixels = pixels > 1 ? TILE_PIXELS : 1; x + pixels <= width; x += pixels)
      feed_tile (feed, target, tile_shape (pixels, 1, x, 0, channels));
  } else if (n_vectors == 2) {
    for (; x + pixels <= width; x += pixels)
      feed_tile (feed, target, tile_shape (pixels, 2, x, 0, channels));
  } else {
    for (; x + pixels <= width; x += pixels) {
      int vector = 0;
      for (; n_vectors - vector == 3 || n_vectors - vector > 4; vector += 3)
        feed_tile (feed, target, tile_shape (pixels, 3, x, vector, channels));
      for (; vector < n_vectors; vector += 2)
        feed_tile (feed, target, tile_shape (pixels, 2, x, vector, channels));
    }
  }
  return x;
}

static void
map (const float *in, int stride, const GsCpuTarget *target)
{
  Feed feed = { .row = in, .stride = stride };
  feed_tiles (feed, target, feed_tiles (feed, target, 0, 4), 1);
}

static void
blend_columns (const float *in, const GsCpuTaps *taps, const GsCpuTarget *target)
{
  Feed any = { in, *taps, 0 }, linear = { in, { 2, taps->offsets, taps->weights }, 0 };
  int x = taps->weights && taps->taps == 2 ? feed_tiles (linear, target, 0, 4)
                                           : feed_tiles (any, target, 0, 4);
  feed_tiles (any, target, x, 1);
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

typedef float Quad __attribute__ ((vector_size (16), aligned (4)));

INLINE void
transpose_square (float *out, gssize out_stride, const float *in, gssize in_stride)
{
  const Quad a = *(const Quad *) in, b = *(const Quad *) (in + in_stride);
  const Quad c = *(const Quad *) (in + 2 * in_stride), d = *(const Quad *) (in + 3 * in_stride);
  const Quad ab_low = { a[0], b[0], a[1], b[1] }, ab_high = { a[2], b[2], a[3], b[3] };
  const Quad cd_low = { c[0], d[0], c[1], d[1] }, cd_high = { c[2], d[2], c[3], d[3] };

  *(Quad *) out = (Quad){ ab_low[0], ab_low[1], cd_low[0], cd_low[1] };
  *(Quad *) (out + out_stride) = (Quad){ ab_low[2], ab_low[3], cd_low[2], cd_low[3] };
  *(Quad *) (out + 2 * out_stride) = (Quad){ ab_high[0], ab_high[1], cd_high[0], cd_high[1] };
  *(Quad *) (out + 3 * out_stride) = (Quad){ ab_high[2], ab_high[3], cd_high[2], cd_high[3] };
}

void
GS_ISA_NAME (gs_cpu_transpose) (
    float *out, gssize out_stride, const float *in, gssize in_stride, GsCpuLines lines)
{
  const gssize count = lines.count, length = lines.length;
  const gssize whole_count = count / 4 * 4, whole_length = length / 4 * 4;

  for (gssize j = 0; j < whole_count; j += 4) {
    for (gssize i = 0; i < whole_length; i += 4)
      transpose_square (out + i * out_stride + j, out_stride, in + j * in_stride + i, in_stride);
  }
  for (gssize j = whole_length < length ? 0 : whole_count; j < count; j++) {
    for (gssize i = j < whole_count ? whole_length : 0; i < length; i++)
      out[i * out_stride + j] = in[j * in_stride + i];
  }
}

const GsCpuSpatialKernels GS_ISA_NAME (
    gs_cpu_spatial_kernels) = { map, blend_rows, blend_columns, argmax_pool, unpool };
