/* A tile is a few pixels by a few vectors of channels, held in registers from its first sum to its
 * store. All kernels that take a GsCpuTarget end the same way, here. */
#pragma once

#include "nn/exec/cpu/simd/vector.h"

#define TILE_PIXELS 8

/* A tile's sums, its weights and one input value fill the registers. */
#define MAX_PIXELS(vectors) MIN (TILE_PIXELS, (REGISTERS - 1) / (vectors) -1)

typedef Vec Tile[TILE_PIXELS][PANEL_VECTORS];

typedef struct {
  int pixels, vectors;  /* constants */
  int x, x_step;        /* the first pixel, and the distance to the next */
  int channel, last_at; /* where the first vector starts, and how far from there the last does */
  int sums;             /* a constant: how many partial sums each result has, if more than one */
} TileShape;

/* NOLINTBEGIN(bugprone-macro-parentheses): they declare their arguments. */
#define FOR_PIXELS(shape, m) \
  UNROLL \
  for (int m = 0; (m) < (shape).pixels; (m)++)
#define FOR_VECTORS(shape, n) \
  UNROLL \
  for (int n = 0; (n) < (shape).vectors; (n)++)
/* NOLINTEND(bugprone-macro-parentheses) */
#define FOR_TILE(shape, m, n) \
  FOR_PIXELS (shape, m) \
    FOR_VECTORS (shape, n)

/* The tile of a target with @channels that starts at its vector number @first. */
INLINE TileShape
tile_shape (int pixels, int vectors, int x, int first, int channels)
{
  int channel = gs_cpu_vector_start (first, channels, LANES);
  int last = gs_cpu_vector_start (first + vectors - 1, channels, LANES);
  return (TileShape){ pixels, vectors, x, 1, channel, last - channel, 1 };
}

/* Where vector @n starts, from the tile's first channel. */
INLINE gssize
tile_offset (TileShape shape, int n)
{
  return n > 0 && n == shape.vectors - 1 ? shape.last_at : n * LANES;
}

INLINE void
tile_combine (Tile tile, TileShape shape, const GsCpuStep *step, GsCpuStepKind kind)
{
  const float *pixel = step->operand + (gssize) shape.x * step->stride + shape.channel;
  FOR_PIXELS (shape, m) {
    OPAQUE (pixel);
    FOR_VECTORS (shape, n) {
      Vec a = tile[m][n], b = load (pixel + tile_offset (shape, n));
      tile[m][n] = kind == GS_CPU_STEP_ADD ? a + b : kind == GS_CPU_STEP_MUL ? a * b : prelu (a, b);
    }
    pixel += (gssize) shape.x_step * step->stride;
  }
}

INLINE void
tile_apply (Tile tile, TileShape shape, const GsCpuStep *step)
{
  if (step->kind == GS_CPU_STEP_RELU) {
    FOR_TILE (shape, m, n)
      tile[m][n] = maximum (splat (0), tile[m][n]);
  } else if (step->kind == GS_CPU_STEP_CLIP) {
    FOR_TILE (shape, m, n)
      tile[m][n] = clip (tile[m][n], step->low, step->high);
  } else if (step->kind == GS_CPU_STEP_ADD) {
    tile_combine (tile, shape, step, GS_CPU_STEP_ADD);
  } else if (step->kind == GS_CPU_STEP_PRELU) {
    tile_combine (tile, shape, step, GS_CPU_STEP_PRELU);
  } else if (step->kind == GS_CPU_STEP_MUL) {
    tile_combine (tile, shape, step, GS_CPU_STEP_MUL);
  } else if (step->kind == GS_CPU_STEP_QUANTISE) {
    FOR_TILE (shape, m, n)
      tile[m][n] = clip (tile[m][n], step->low, step->high);
    FOR_TILE (shape, m, n)
      tile[m][n] = round_small (tile[m][n] * step->per_unit) * step->unit;
  } else {
    FOR_TILE (shape, m, n)
      tile[m][n] = hard_swish (tile[m][n]);
  }
}

/* Whether whole vectors may be stored. A narrow pixel may spill into those after it, if they follow
 * without a gap and are still to be written. */
INLINE gboolean
tile_stores_whole (TileShape shape, const GsCpuTarget *target)
{
  return shape.vectors > 1 || target->channels >= LANES ||
      (shape.x_step == 1 && target->stride == target->channels &&
          (target->width - shape.x - shape.pixels + 1) * target->channels >= LANES);
}

INLINE void
tile_finish (Tile tile, TileShape shape, const GsCpuTarget *target)
{
  for (int i = 0; i < target->n_steps; i++)
    tile_apply (tile, shape, &target->steps[i]);

  float *pixel = target->data + (gssize) shape.x * target->stride + shape.channel;
  gssize stride = (gssize) shape.x_step * target->stride;
  if (G_LIKELY (tile_stores_whole (shape, target))) {
    FOR_PIXELS (shape, m) {
      OPAQUE (pixel);
      FOR_VECTORS (shape, n)
        store (pixel + tile_offset (shape, n), tile[m][n]);
      pixel += stride;
    }
    return;
  }
  float narrow[TILE_PIXELS][LANES];
  FOR_PIXELS (shape, m)
    store (narrow[m], tile[m][0]);
  for (int m = 0; m < shape.pixels; m++)
    store_some (pixel + m * stride, load (narrow[m]), target->channels);
}
