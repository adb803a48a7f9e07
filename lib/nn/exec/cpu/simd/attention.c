/* Attention with an online softmax. The lanes of a vector are queries, so keys and values are read
 * as they lie, and the softmax needs no sum across lanes. */
#include "nn/exec/cpu/simd/tile.h"

#include <float.h>

#define PANEL (PANEL_VECTORS * LANES)

/* Some queries. Each array's rows are as many vectors as they fill. */
typedef struct {
  int first, count;
  float *queries; /* a row for each channel */
  float *sums;    /* a row for each channel of the values */
  float *greatest, *total;
} Panel;

typedef struct {
  const GsCpuAttention *job;
  int first, count;
  float *values; /* a row for each key */
  float *scores; /* likewise, for one panel */
  float *bias;   /* likewise, if the queries differ in it */
} Block;

INLINE void
multiply_step (Tile tile, TileShape shape, const float *panel, const float *const *from, gssize at)
{
  Vec w[PANEL_VECTORS];
  FOR_VECTORS (shape, n)
    w[n] = load (panel + n * LANES);
  FOR_PIXELS (shape, m) {
    Vec in = splat (from[m][at]);
    FOR_VECTORS (shape, n)
      tile[m][n] += w[n] * in;
  }
}

/* A last tile that reaches past the keys repeats the last of them. */
INLINE void
score_keys (const Block *block, const Panel *panel, TileShape shape)
{
  const GsCpuAttention *job = block->job;
  const gssize row = shape.vectors * LANES, depth = job->depth;

  for (int key = 0; key < block->count; key += shape.pixels) {
    const float *keys[TILE_PIXELS];
    Tile tile;
    FOR_PIXELS (shape, m)
      keys[m] = job->keys.data + job->keys.offsets[block->first + MIN (key + m, block->count - 1)];
    FOR_TILE (shape, m, n)
      tile[m][n] = splat (0);
#pragma GCC unroll 4
    for (gssize k = 0; k < depth; k++)
      multiply_step (tile, shape, panel->queries + k * row, keys, k);
    FOR_TILE (shape, m, n)
      store (block->scores + (key + m) * row + n * LANES, tile[m][n]);
  }
}

INLINE void
add_bias (const Block *block, const Panel *panel, TileShape shape)
{
  const GsCpuAttention *job = block->job;
  const gssize row = shape.vectors * LANES;
  const float *bias = job->bias + panel->first * job->bias_stride + block->first;

  if (job->bias_stride) {
    GS_ISA_NAME (gs_cpu_transpose)
    (block->bias, row, bias, job->bias_stride, (GsCpuLines){ panel->count, block->count });
  }
  for (gssize key = 0; key < block->count; key++) {
    FOR_VECTORS (shape, n) {
      const gssize at = key * row + n * LANES;
      store (block->scores + at,
          load (block->scores + at) +
              (job->bias_stride ? load (block->bias + at) : splat (bias[key])));
    }
  }
}

/* Turns the scores into weights, and sets @fading to what the earlier blocks' now count for. */
INLINE void
weigh_keys (const Block *block, const Panel *panel, TileShape shape, Vec *fading)
{
  const gssize row = shape.vectors * LANES;
  Vec greatest[PANEL_VECTORS], total[PANEL_VECTORS];

  FOR_VECTORS (shape, n) {
    greatest[n] = load (panel->greatest + n * LANES);
    total[n] = splat (0);
  }
  for (gssize key = 0; key < block->count; key++) {
    FOR_VECTORS (shape, n)
      greatest[n] = maximum (load (block->scores + key * row + n * LANES), greatest[n]);
  }
  for (gssize key = 0; key < block->count; key++) {
    FOR_VECTORS (shape, n) {
      float *score = block->scores + key * row + n * LANES;
      Vec weight = decay (load (score) - greatest[n]);
      store (score, weight);
      total[n] += weight;
    }
  }
  FOR_VECTORS (shape, n) {
    fading[n] = decay (load (panel->greatest + n * LANES) - greatest[n]);
    store (panel->greatest + n * LANES, greatest[n]);
    store (panel->total + n * LANES, load (panel->total + n * LANES) * fading[n] + total[n]);
  }
}

/* A last tile that reaches past the channels fills spare rows. */
INLINE void
add_values (const Block *block, const Panel *panel, TileShape shape, const Vec *fading)
{
  const gssize row = shape.vectors * LANES, width = block->job->width, count = block->count;

  for (gssize channel = 0; channel < width; channel += shape.pixels) {
    const float *values = block->values + channel;
    Tile tile;
    FOR_TILE (shape, m, n)
      tile[m][n] = splat (0);
#pragma GCC unroll 4
    for (gssize key = 0; key < count; key++, values += width) {
      const float *from[TILE_PIXELS];
      OPAQUE (values);
      FOR_PIXELS (shape, m)
        from[m] = values + m;
      multiply_step (tile, shape, block->scores + key * row, from, 0);
    }
    FOR_TILE (shape, m, n) {
      float *sum = panel->sums + (channel + m) * row + n * LANES;
      store (sum, load (sum) * fading[n] + tile[m][n]);
    }
  }
}

INLINE void
attend_to_block (const Block *block, const Panel *panel, int vectors)
{
  const TileShape shape = { .pixels = MAX_PIXELS (vectors), .vectors = vectors };
  Vec fading[PANEL_VECTORS];

  score_keys (block, panel, shape);
  if (block->job->bias)
    add_bias (block, panel, shape);
  weigh_keys (block, panel, shape, fading);
  add_values (block, panel, shape, fading);
}

#define DEFINE_BLOCK(vectors) \
  static void attend_##vectors (const Block *block, const Panel *panel) \
  { \
    attend_to_block (block, panel, MIN (vectors, PANEL_VECTORS)); \
  }
DEFINE_BLOCK (1)
DEFINE_BLOCK (2)
DEFINE_BLOCK (3)
DEFINE_BLOCK (4)

static int
row_of (const Panel *panel)
{
  return gs_cpu_ceil_div (panel->count, LANES) * LANES;
}

/* Returns the end of the panel's memory, which starts at @memory. @spare has room for its queries.
 */
static float *
start_panel (const GsCpuAttention *job, Panel *panel, float *memory, float *spare)
{
  const gssize row = row_of (panel), depth = job->depth;

  panel->queries = memory;
  panel->greatest = panel->queries + depth * row;
  panel->total = panel->greatest + row;
  panel->sums = panel->total + row;
  for (int i = 0; i < row; i++) {
    const float *query =
        job->queries.data + job->queries.offsets[panel->first + MIN (i, panel->count - 1)];
    for (gssize k = 0; k < depth; k += LANES)
      store (spare + i * depth + k, load (query + k) * job->scale);
    panel->greatest[i] = -FLT_MAX;
  }
  GS_ISA_NAME (gs_cpu_transpose) (panel->queries, row, spare, depth, (GsCpuLines){ row, depth });

  float *end = panel->sums + (job->width + TILE_PIXELS) * row;
  memset (panel->total, 0, (end - panel->total) * sizeof (float));
  return end;
}

static void
finish_panel (const GsCpuAttention *job, const Panel *panel, float *out)
{
  const gssize row = row_of (panel);

  for (int i = 0; i < row; i += LANES) {
    const Vec total = load (panel->total + i), share = 1 / total;
    const Mask kept = job->zeroes_nan ? total > 0 : ~(Mask){ 0 };
    for (float *sum = panel->sums + i; sum < panel->sums + job->width * row; sum += row)
      store (sum, (Vec) (kept & (Mask) (load (sum) * share)));
  }
  GS_ISA_NAME (gs_cpu_transpose)
  (out + (gssize) panel->first * job->width, job->width, panel->sums, row,
      (GsCpuLines){ job->width, panel->count });
}

static float
greatest_of (const float *values, int count)
{
  float greatest = -INFINITY;
  for (int i = 0; i < count; i++)
    greatest = values[i] <= greatest ? greatest : isnan (values[i]) ? INFINITY : values[i];
  return greatest;
}

void
GS_ISA_NAME (gs_cpu_attend) (const GsCpuAttention *job, float *out, float *scratch)
{
  static void (*const attend[]) (
      const Block *, const Panel *) = { attend_1, attend_2, attend_3, attend_4 };
  Panel panels[GS_CPU_ATTENTION_QUERIES / PANEL + 1];
  Block block = { .job = job, .scores = scratch, .bias = scratch + GS_CPU_ATTENTION_KEYS * PANEL };
  int n_panels = 0;

  block.values = block.bias + GS_CPU_ATTENTION_KEYS * PANEL;
  float *memory = block.values + GS_CPU_ATTENTION_KEYS * MAX (job->width, job->depth) + PANEL;
  for (int first = 0; first < job->queries.count; first += panels[n_panels++].count) {
    const int left = job->queries.count - first;
    const int vectors = gs_cpu_even_share (gs_cpu_ceil_div (left, LANES), PANEL_VECTORS);
    panels[n_panels] = (Panel){ .first = first, .count = MIN (vectors * LANES, left) };
    memory = start_panel (job, &panels[n_panels], memory, block.values);
  }

  const gboolean masks_keys = job->bias && !job->bias_stride;
  const float hidden =
      masks_keys ? greatest_of (job->bias, job->keys.count) - GS_CPU_HIDING_BIAS : 0;
  for (; block.first < job->keys.count; block.first += block.count) {
    block.count = MIN (job->keys.count - block.first, GS_CPU_ATTENTION_KEYS);
    if (masks_keys && greatest_of (job->bias + block.first, block.count) < hidden)
      continue;
    for (gssize key = 0; key < block.count; key++) {
      const float *value = job->values.data + job->values.offsets[block.first + key];
      for (int i = 0; i < job->width; i += LANES)
        store (block.values + key * job->width + i, load (value + i));
    }
    for (int i = 0; i < n_panels; i++)
      attend[(guint) (panels[i].count - 1) / LANES % G_N_ELEMENTS (attend)](&block, &panels[i]);
  }
  for (int i = 0; i < n_panels; i++)
    finish_panel (job, &panels[i], out);
}
