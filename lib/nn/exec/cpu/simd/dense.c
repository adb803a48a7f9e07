/* Convolution as a matrix product read straight from the rows, with no im2col copy. */
#include "nn/exec/cpu/simd/tile.h"

/* So many tiles fetch as many weights ahead as each of them reads. */
#define FETCH_TILES 16

/* That pays with AVX-512. With AVX2 it costs a little. */
#define FETCHES (LANES == 16)

typedef struct {
  const GsCpuSource *source;
  const GsCpuTarget *target;
  const float *weights, *bias;
  int first_vector;
} Panel;

INLINE void
accumulate_step (
    Tile tile, TileShape shape, const float *const *pixels, const float *weights, gssize k)
{
  Vec w[PANEL_VECTORS];
  FOR_VECTORS (shape, n)
    w[n] = load (weights + k * (shape.vectors * LANES / shape.sums) + n * LANES);
  FOR_PIXELS (shape, m) {
    Vec in = load_repeated (pixels[m] + k, shape.sums);
    FOR_VECTORS (shape, n)
      tile[m][n] += w[n] * in;
  }
}

INLINE void
accumulate (
    Tile tile, TileShape shape, const float *const *pixels, const float *weights, gssize depth)
{
  gssize k = 0;
  do
    accumulate_step (tile, shape, pixels, weights, k);
  while ((k += shape.sums) < depth);
}

/* A window's runs can be too short to pay for unrolling, but a pointwise layer's one run is not. */
INLINE void
accumulate_unrolled (
    Tile tile, TileShape shape, const float *const *pixels, const float *weights, gssize depth)
{
#pragma GCC unroll 4
  for (gssize k = 0; k < depth; k += shape.sums)
    accumulate_step (tile, shape, pixels, weights, k);
}

/* The same, and fetches weights from @ahead. Returns how far it got. */
INLINE const float *
accumulate_fetching (Tile tile, TileShape shape, const float *const *pixels, const float *weights,
    gssize depth, const float *ahead)
{
  for (gssize k = 0; k < depth; k += 4) {
    __builtin_prefetch (ahead, 0, 2);
    ahead += 4 * shape.vectors * LANES / FETCH_TILES;
    UNROLL
    for (int i = 0; i < 4; i++)
      accumulate_step (tile, shape, pixels, weights, k + i);
  }
  return ahead;
}

INLINE void
find_pixels (
    const float **pixels, TileShape shape, const GsCpuSource *source, const float *row, int x)
{
  FOR_PIXELS (shape, m)
    pixels[m] = row + (gssize) x * source->stride + (gssize) m * source->step * source->stride;
}

/* One row of the window, for a tile whose first tap is at @x. */
INLINE void
accumulate_row (Tile tile, TileShape shape, const GsCpuSource *source, const float *row, int x,
    const float *weights)
{
  int reach = (shape.pixels - 1) * source->step;
  int taps = source->taps, depth = source->channels;
  if (source->dilation == 1 && source->stride == depth && x >= 0 &&
      x + reach + taps <= source->width) {
    /* The taps lie end to end, and so count as one deep one. */
    depth *= taps;
    taps = MIN (taps, 1);
  }
  for (int t = 0; t < taps; t++, x += source->dilation) {
    const float *tap_weights = weights + (gssize) t * depth * (shape.vectors * LANES / shape.sums);
    const float *pixels[TILE_PIXELS];
    if (G_LIKELY (x >= 0 && x + reach < source->width)) {
      find_pixels (pixels, shape, source, row, x);
      accumulate (tile, shape, pixels, tap_weights, depth);
    } else if (x + reach >= 0 && x < source->width) {
      FOR_PIXELS (shape, m) {
        guint at = x + m * source->step;
        pixels[m] = at < (guint) source->width ? row + (gsize) at * source->stride : source->zeros;
      }
      accumulate (tile, shape, pixels, tap_weights, depth);
    }
  }
}

/* Adds up the partial sums, which leaves fewer and wider pixels. */
INLINE void
finish_narrow (Tile partial, TileShape shape, const Panel *panel)
{
  Vec flat[TILE_PIXELS * PANEL_VECTORS];
  FOR_TILE (shape, m, n)
    flat[m * shape.vectors + n] = partial[m][n];
  UNROLL
  for (int round = 1; round <= GS_CPU_NARROW_FORMS; round++) {
    int count = shape.sums >> round ? shape.pixels * shape.vectors >> round : 0;
    UNROLL
    for (int i = 0; i < count; i++)
      flat[i] = add_pairs (flat[2 * i], flat[2 * i + 1]);
  }

  TileShape wide = tile_shape (
      shape.pixels / shape.sums, shape.vectors, shape.x / shape.sums, 0, shape.vectors * LANES);
  Tile tile;
  FOR_TILE (wide, m, n)
    tile[m][n] = flat[m * wide.vectors + n] + load (panel->bias + n * LANES);
  tile_finish (tile, wide, panel->target);
}

INLINE void
run_tiles (const Panel *panel, int x, int end, int pixels, int vectors, int sums)
{
  const GsCpuSource *source = panel->source;
  TileShape shape = tile_shape (pixels, vectors, x, panel->first_vector, panel->target->channels);
  shape.sums = sums;
  gssize row_weights = (gssize) source->taps * source->channels * (vectors * LANES / sums);
  gboolean pointwise = source->n_rows == 1 && source->taps == 1 && source->rows[0] &&
      source->first == 0 && (end - 1) * source->step < source->width;
  const float *ahead = FETCHES ? source->ahead : NULL;

  if (ahead)
    ahead += x / pixels * row_weights / FETCH_TILES;
  for (; shape.x < end; shape.x += pixels) {
    Tile tile;
    FOR_TILE (shape, m, n)
      tile[m][n] =
          sums > 1 ? splat (0) : load (panel->bias + shape.channel + tile_offset (shape, n));
    int first = source->first + shape.x * source->step;
    if (pointwise) {
      const float *inputs[TILE_PIXELS];
      find_pixels (inputs, shape, source, source->rows[0], first);
      if (sums == 1 && vectors >= PANEL_VECTORS - 1 && ahead && source->channels % 4 == 0)
        ahead = accumulate_fetching (tile, shape, inputs, panel->weights, source->channels, ahead);
      else
        accumulate_unrolled (tile, shape, inputs, panel->weights, source->channels);
    } else {
      for (int r = 0; r < source->n_rows; r++) {
        if (source->rows[r])
          accumulate_row (
              tile, shape, source, source->rows[r], first, panel->weights + r * row_weights);
      }
    }
    if (sums > 1)
      finish_narrow (tile, shape, panel);
    else
      tile_finish (tile, shape, panel->target);
  }
}

typedef void (*TilesFunc) (const Panel *panel, int x, int end);

#define DEFINE_TILES(pixels, vectors) \
  static void tiles_##pixels##x##vectors (const Panel *panel, int x, int end) \
  { \
    if ((vectors) <= PANEL_VECTORS && (pixels) <= MAX_PIXELS (vectors)) \
      run_tiles (panel, x, end, pixels, MIN (vectors, PANEL_VECTORS), 1); \
  }
#define LIST_TILES(pixels, vectors) tiles_##pixels##x##vectors,
#define EACH_HEIGHT(F, vectors) \
  F (1, vectors) \
  F (2, vectors) \
  F (3, vectors) F (4, vectors) F (5, vectors) F (6, vectors) F (7, vectors) F (8, vectors)
#define EACH_SHAPE(F) EACH_HEIGHT (F, 1) EACH_HEIGHT (F, 2) EACH_HEIGHT (F, 3) EACH_HEIGHT (F, 4)

EACH_SHAPE (DEFINE_TILES)

static const TilesFunc tile_funcs[] = { EACH_SHAPE (LIST_TILES) };

static void
run_panel (const Panel *panel, int vectors)
{
  static const guint8 max_pixels[] = { MAX_PIXELS (1), MAX_PIXELS (2), MAX_PIXELS (3),
    MAX_PIXELS (4) };
  const TilesFunc *funcs = tile_funcs + (vectors - 1) * TILE_PIXELS;
  GsCpuCover cover = gs_cpu_cover_row (panel->target->width, max_pixels[vectors - 1]);
  if (cover.split > 0)
    funcs[cover.small](panel, 0, cover.split);
  funcs[cover.small - 1](panel, cover.split, panel->target->width);
}

static void
dense (
    const GsCpuSource *source, const float *weights, const float *bias, const GsCpuTarget *target)
{
  Panel panel = { source, target, weights, bias, 0 };
  gssize depth = (gssize) source->n_rows * source->taps * source->channels;
  for (int left = gs_cpu_ceil_div (target->channels, LANES); left > 0;) {
    int vectors = gs_cpu_even_share (left, PANEL_VECTORS);
    run_panel (&panel, vectors);
    panel.weights += depth * vectors * LANES;
    panel.first_vector += vectors;
    left -= vectors;
  }
}

INLINE void
run_narrow (const Panel *panel, int vectors, int sums)
{
  int pixels = MAX_PIXELS (vectors) / sums * sums, width = panel->target->width * sums;
  run_tiles (panel, 0, width / pixels * pixels, pixels, vectors, sums);
  if (pixels > sums)
    run_tiles (panel, width / pixels * pixels, width, sums, vectors, sums);
}

#define DEFINE_NARROW(sums) \
  static void narrow_##sums (const GsCpuSource *source, const float *weights, const float *bias, \
      const GsCpuTarget *target) \
  { \
    Panel panel = { source, target, weights, bias, 0 }; \
    if ((sums) > 2 || target->channels == LANES) \
      run_narrow (&panel, 1, MIN (sums, LANES)); \
    else if (target->channels == 2 * LANES) \
      run_narrow (&panel, 2, 2); \
    else \
      run_narrow (&panel, 3, 2); \
  }

DEFINE_NARROW (2)
DEFINE_NARROW (4)
DEFINE_NARROW (8)

const GsCpuKernels GS_ISA_NAME (gs_cpu_kernels) = {
  .lanes = LANES,
  .panel_vectors = PANEL_VECTORS,
  .conv = { dense, GS_ISA_NAME (gs_cpu_depthwise), { narrow_2, narrow_4, narrow_8 } },
  .winograd = &GS_ISA_NAME (gs_cpu_winograd_kernels),
  .spatial = &GS_ISA_NAME (gs_cpu_spatial_kernels),
  .flat = &GS_ISA_NAME (gs_cpu_flat_kernels),
  .axis = &GS_ISA_NAME (gs_cpu_axis_kernels),
  .attend = GS_ISA_NAME (gs_cpu_attend),
  .transpose = GS_ISA_NAME (gs_cpu_transpose),
};
