/* The matte of a frame's rows, on the CPU. */
#pragma once

#include "mask/host-rows.h"

typedef enum { CHUNK_OUTSIDE, CHUNK_INSIDE, CHUNK_MIXED } ChunkState;

typedef struct {
  const GsFrameDesc *picture;
  const GsComposition *job;
  const GsComposeParams *p;
  int n_chunks;
  int grid_rows[2];                 /* the matte's rows that grid_state and models are for */
  guint8 *grid_state, *lower_state; /* for each chunk: of both those rows, and of the second */
  float *models[2][2];              /* each row's slopes and offsets, for each pixel */
  float *luma;

  /* Of the rows in hand. The matte is only there in the mixed chunks. */
  guint8 *state;
  float *matte[2];
} MatteRows;

static inline void
lay_out_matte (MatteRows *w, const GsFrameDesc *picture, const GsComposition *job, Scratch *scratch)
{
  const int n_chunks = (picture->width + CHUNK - 1) / CHUNK;

  *w = (MatteRows){ .picture = picture,
    .job = job,
    .p = job ? &job->params : NULL,
    .n_chunks = n_chunks,
    .grid_rows = { -1, -1 } };
  for (int k = 0; k < 2; k++) {
    w->models[k][0] = take_row (scratch, (gsize) n_chunks * CHUNK);
    w->models[k][1] = take_row (scratch, (gsize) n_chunks * CHUNK);
    w->matte[k] = take_row (scratch, (gsize) n_chunks * CHUNK);
  }
  w->luma = take_row (scratch, (gsize) n_chunks * CHUNK);
  w->grid_state = take_row (scratch, n_chunks);
  w->lower_state = take_row (scratch, n_chunks);
  w->state = take_row (scratch, n_chunks);
}

/* Below half a level, a plain matte changes no sample. */
#define NEGLIGIBLE (1.0f / 1024)

static inline ChunkState
classify_cell (const GsComposeParams *p, const float *grid, int index)
{
  float value = grid[index];
  if (p->refined) {
    const float4 model = ((const float4 *) grid)[index];
    if (X (model) != 0)
      return CHUNK_MIXED;
    value = Y (model);
  }
  return value < NEGLIGIBLE ? CHUNK_OUTSIDE : value > 1 - NEGLIGIBLE ? CHUNK_INSIDE : CHUNK_MIXED;
}

static inline void
classify_row (const MatteRows *w, const float *grid, int row, guint8 *states)
{
  const GsGridMap *map = &w->p->to_matte;

  for (int chunk = 0; chunk < w->n_chunks; chunk++) {
    const int low = tap_at (map->x, chunk * CHUNK).low;
    const int high = tap_at (map->x, chunk * CHUNK + CHUNK - 1).high;
    ChunkState state = classify_cell (w->p, grid, row * map->stride + low);

    for (int x = low + 1; x <= high && state != CHUNK_MIXED; x++) {
      if (classify_cell (w->p, grid, row * map->stride + x) != state)
        state = CHUNK_MIXED;
    }
    states[chunk] = state;
  }
}

/* Interpolates the grid's two rows across a chunk, so that each row of pixels needs one more step.
 */
static inline void
spread_models (MatteRows *w, const float *grid, int chunk)
{
  const GsGridMap map = w->p->to_matte;

  for (int x = chunk * CHUNK; x < (chunk + 1) * CHUNK; x++) {
    const Tap tap = tap_at (map.x, x);
    for (int k = 0; k < 2; k++) {
      const int row = w->grid_rows[k] * map.stride;
      if (!w->p->refined) {
        w->models[k][1][x] = lerp_to (grid[row + tap.low], grid[row + tap.high], tap.t);
        continue;
      }
      const float4 *cells = (const float4 *) grid + row;
      const float4 model = cells[tap.low] + (cells[tap.high] - cells[tap.low]) * tap.t;
      for (int c = 0; c < 2; c++)
        w->models[k][c][x] = model[c];
    }
  }
}

static inline void
enter_grid_rows (MatteRows *w, Tap down)
{
  const float *grid = (const float *) w->job->matte->data;

  if (down.low == w->grid_rows[1])
    memcpy (w->grid_state, w->lower_state, w->n_chunks);
  else
    classify_row (w, grid, down.low, w->grid_state);
  classify_row (w, grid, down.high, w->lower_state);
  w->grid_rows[0] = down.low;
  w->grid_rows[1] = down.high;
  for (int chunk = 0; chunk < w->n_chunks; chunk++) {
    if (w->grid_state[chunk] != w->lower_state[chunk])
      w->grid_state[chunk] = CHUNK_MIXED;
    if (w->grid_state[chunk] == CHUNK_MIXED)
      spread_models (w, grid, chunk);
  }
}

/* @x0 is even, and @levels has room for a whole last pair. */
FUNCTION void
read_levels (float *restrict levels, const guint8 *restrict row, const GsComponent c, int x0,
    int x1, gboolean deep, int step)
{
  const float scale = 1.0f / gs_component_max (&c);

  if (!c.shift_x) {
    for (int x = x0; x < x1; x++)
      levels[x] = read_element (row, x * step, deep, c.bit_shift) * scale;
    return;
  }
  for (int i = x0 / 2; i < (x1 + 1) / 2; i++)
    levels[2 * i] = levels[2 * i + 1] = read_element (row, i * step, deep, c.bit_shift) * scale;
}

/* Gives component @k of row @y, from 0 to 1, for each pixel from @x0 to @x1. */
static inline void
read_component (
    float *levels, const GsFormat *format, const GsFrame *frame, int k, int y, int x0, int x1)
{
  const GsComponent c = format->components[k];
  const guint8 *row = gs_plane_row (&frame->planes[c.plane], y >> c.shift_y) + c.offset;

  if (c.depth > 8)
    WITH_CONSTANT (c.step / 2, read_levels, levels, row, c, x0, x1, TRUE);
  else if (c.step == 3)
    read_levels (levels, row, c, x0, x1, FALSE, 3);
  else
    WITH_CONSTANT (c.step, read_levels, levels, row, c, x0, x1, FALSE);
}

static inline void
refine_span (MatteRows *w, float *restrict matte, int y, float t, int x0, int x1)
{
  const GsFormat *format = w->picture->format;
  float *const *top = w->models[0], *const *bottom = w->models[1];
  float *restrict luma = w->luma;

  read_component (luma, format, w->job->in, 0, y, x0, x1);
  for (int k = 1; k < 3 && format->model == GS_MODEL_RGB; k++) {
    const float so_far = k == 1 ? w->p->luma[0] : 1, weight = w->p->luma[k];
    read_component (matte, format, w->job->in, k, y, x0, x1);
    for (int x = x0; x < x1; x++)
      luma[x] = luma[x] * so_far + matte[x] * weight;
  }
  for (int x = x0; x < x1; x++)
    matte[x] = apply_model (
        lerp_to (top[0][x], bottom[0][x], t), lerp_to (top[1][x], bottom[1][x], t), luma[x]);
}

static inline int
end_of_run (const guint8 *states, int chunk, int n_chunks)
{
  int end = chunk + 1;
  while (end < n_chunks && states[end] == states[chunk])
    end++;
  return end;
}

/* Fills @matte for the mixed chunks of row @y, and leaves the row's states in grid_state. */
static inline void
find_matte (MatteRows *w, float *restrict matte, int y)
{
  const Tap down = tap_at (w->p->to_matte.y, y);
  const int width = w->picture->width;

  if (down.low != w->grid_rows[0] || down.high != w->grid_rows[1])
    enter_grid_rows (w, down);
  for (int chunk = 0, end; chunk < w->n_chunks; chunk = end) {
    end = end_of_run (w->grid_state, chunk, w->n_chunks);
    const int x0 = chunk * CHUNK, x1 = min (end * CHUNK, width);
    if (w->grid_state[chunk] != CHUNK_MIXED)
      continue;
    if (w->p->refined) {
      refine_span (w, matte, y, down.t, x0, x1);
    } else {
      for (int x = x0; x < x1; x++)
        matte[x] = lerp_to (w->models[0][1][x], w->models[1][1][x], down.t);
    }
    if (x1 % 2)
      matte[x1] = matte[x1 - 1];
  }
}

/* Fills in a chunk that find_matte() left out. */
static inline void
fill_chunk (float *matte, int chunk, ChunkState state)
{
  for (int x = 0; x < CHUNK && state != CHUNK_MIXED; x++)
    matte[chunk * CHUNK + x] = state == CHUNK_INSIDE;
}

/* Takes row @y, which is even, and the next in hand. Returns the next, or @y if there is none. */
static inline int
find_matte_of_pair (MatteRows *w, int y)
{
  const int second = min (y + 1, w->picture->height - 1);

  find_matte (w, w->matte[0], y);
  memcpy (w->state, w->grid_state, w->n_chunks);
  find_matte (w, w->matte[1], second);
  for (int chunk = 0; chunk < w->n_chunks; chunk++) {
    if (w->state[chunk] == w->grid_state[chunk])
      continue;
    fill_chunk (w->matte[0], chunk, w->state[chunk]);
    fill_chunk (w->matte[1], chunk, w->grid_state[chunk]);
    w->state[chunk] = CHUNK_MIXED;
  }
  return second;
}
