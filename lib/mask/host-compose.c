/* Mixes a frame with its backdrop, on the CPU. */
#include "mask/host-rows.h"

typedef enum {
  CHUNK_OUTSIDE,
  CHUNK_INSIDE,
  CHUNK_MIXED,
  CHUNK_LAYERED, /* a plain mix would get its alpha wrong */
} ChunkState;

typedef struct {
  PlaneShape shape;
  int *cell;     /* for each element: its backdrop column's index, in floats */
  float *toward; /* and how far it lies toward the next column */
  float *rows[2];
  int row_index[2]; /* the backdrop's rows, spread over the elements; slot n holds rows n mod 2 */
  float *mix[2];    /* the share of backdrop for each element, by ChunkState */
  gboolean is_kept[2], is_replaced[2]; /* that share is 0 throughout, or 1 */
} PlaneWork;

typedef struct {
  const GsFrameDesc *picture;
  const GsComposition *job;
  const GsComposeParams *p;
  int n_chunks;
  int next_column; /* floats from a backdrop's column to the one that it is blended with */
  PlaneWork planes[GS_MAX_PLANES];
  int grid_rows[2];                 /* the matte's rows that grid_state and models are for */
  guint8 *grid_state, *lower_state; /* for each chunk: of both those rows, and of the second */
  float *models[2][4];
  guint8 *state; /* of the rows in hand */
  float *matte[2];
  float *levels[GS_MAX_COMPONENTS];
  float *front[2], *behind[2]; /* the Layers of the rows in hand */
  float *mix, *back;
} Work;

static gsize
lay_out (Work *w, const GsFrameDesc *picture, gpointer memory)
{
  Scratch scratch = { memory, 0 };
  gsize widest = 0;

  w->picture = picture;
  w->n_chunks = (picture->width + CHUNK - 1) / CHUNK;
  gsize pixels = (gsize) w->n_chunks * CHUNK;
  for (guint i = 0; i < picture->format->n_planes; i++) {
    PlaneWork *plane = &w->planes[i];
    plane->shape = shape_of (picture, i);
    gsize n = (gsize) w->n_chunks * plane->shape.per_chunk;
    widest = MAX (widest, n);
    plane->cell = take_row (&scratch, n);
    plane->toward = take_row (&scratch, n);
    for (int k = 0; k < 2; k++) {
      plane->rows[k] = take_row (&scratch, n);
      plane->mix[k] = take_row (&scratch, n);
    }
  }
  for (int k = 0; k < 8; k++)
    w->models[k / 4][k % 4] = take_row (&scratch, pixels);
  for (int k = 0; k < 2; k++) {
    w->matte[k] = take_row (&scratch, pixels);
    w->front[k] = take_row (&scratch, pixels);
    w->behind[k] = take_row (&scratch, pixels);
  }
  for (int k = 0; k < GS_MAX_COMPONENTS; k++)
    w->levels[k] = take_row (&scratch, pixels);
  w->grid_state = take_row (&scratch, w->n_chunks);
  w->lower_state = take_row (&scratch, w->n_chunks);
  w->state = take_row (&scratch, w->n_chunks);
  w->mix = take_row (&scratch, widest);
  w->back = take_row (&scratch, widest);
  return scratch.used;
}

static gsize
scratch_size (const GsFrameDesc *picture)
{
  Work w;
  return lay_out (&w, picture, NULL);
}

/* ---- The matte of a row ---- */

/* Below half a level, a plain matte changes no sample. */
#define NEGLIGIBLE (1.0f / 1024)

static ChunkState
classify_cell (const GsComposeParams *p, const float *grid, int index)
{
  float value = grid[index];
  if (p->refined) {
    const float4 model = ((const float4 *) grid)[index];
    if (X (model) != 0 || Y (model) != 0 || Z (model) != 0)
      return CHUNK_MIXED;
    value = apply_model (model, 0, 0, 0);
  }
  return value < NEGLIGIBLE ? CHUNK_OUTSIDE : value > 1 - NEGLIGIBLE ? CHUNK_INSIDE : CHUNK_MIXED;
}

static void
classify_row (const Work *w, const float *grid, int row, guint8 *states)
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
static void
spread_models (Work *w, const float *grid, int chunk)
{
  const GsGridMap map = w->p->to_matte;

  for (int x = chunk * CHUNK; x < (chunk + 1) * CHUNK; x++) {
    const Tap tap = tap_at (map.x, x);
    for (int k = 0; k < 2; k++) {
      const int row = w->grid_rows[k] * map.stride;
      if (!w->p->refined) {
        w->models[k][3][x] = lerp_to (grid[row + tap.low], grid[row + tap.high], tap.t);
        continue;
      }
      const float4 *cells = (const float4 *) grid + row;
      const float4 model = cells[tap.low] + (cells[tap.high] - cells[tap.low]) * tap.t;
      for (int c = 0; c < 4; c++)
        w->models[k][c][x] = model[c];
    }
  }
}

static void
enter_grid_rows (Work *w, Tap down)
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

static void
refine_span (Work *w, float *restrict matte, int y, float t, int x0, int x1)
{
  for (int k = 0; k < 3; k++) {
    const GsComponent c = w->picture->format->components[k];
    const guint8 *row = gs_plane_row (&w->job->in->planes[c.plane], y >> c.shift_y) + c.offset;
    if (c.depth > 8)
      read_levels (w->levels[k], row, c, x0, x1, TRUE, c.step / 2);
    else if (c.depth)
      WITH_CONSTANT (c.step, read_levels, w->levels[k], row, c, x0, x1, FALSE);
    else
      memset (w->levels[k] + x0, 0, (x1 - x0) * sizeof (float));
  }

  float *const *top = w->models[0], *const *bottom = w->models[1], *const *levels = w->levels;
  for (int x = x0; x < x1; x++) {
    float value = lerp_to (top[3][x], bottom[3][x], t);
    for (int k = 0; k < 3; k++)
      value += lerp_to (top[k][x], bottom[k][x], t) * levels[k][x];
    matte[x] = contrast_curve (value);
  }
}

static int
end_of_run (const guint8 *states, int chunk, int n_chunks)
{
  int end = chunk + 1;
  while (end < n_chunks && states[end] == states[chunk])
    end++;
  return end;
}

/* Fills @matte for the mixed chunks of row @y, and leaves the row's states in grid_state. */
static void
find_matte (Work *w, float *restrict matte, int y)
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
        matte[x] = lerp_to (w->models[0][3][x], w->models[1][3][x], down.t);
    }
    if (x1 % 2)
      matte[x1] = matte[x1 - 1];
  }
}

/* Fills in a chunk that find_matte() left out. */
static void
fill_chunk (float *matte, int chunk, ChunkState state)
{
  for (int x = 0; x < CHUNK && state != CHUNK_MIXED; x++)
    matte[chunk * CHUNK + x] = state == CHUNK_INSIDE;
}

/* ---- Mixing ---- */

static const float *
backdrop_grid (const Work *w)
{
  return w->p->backdrop == GS_BACKDROP_COLOUR ? w->p->colour
                                              : (const float *) w->job->backdrop->data;
}

static Tap
backdrop_tap (const GsComposeParams *p, GsAxis axis, float position)
{
  if (p->backdrop == GS_BACKDROP_SMOOTH)
    return tap_at (axis, position);
  int nearest = p->backdrop == GS_BACKDROP_BLOCKS ? nearest_at (axis, position) : 0;
  return (Tap){ nearest, nearest, 0 };
}

static void
prepare_planes (Work *w)
{
  const GsFormat *format = w->picture->format;
  const GsComposeParams *p = w->p;

  w->next_column = p->backdrop == GS_BACKDROP_SMOOTH && p->to_backdrop.stride > 1 ? 4 : 0;
  for (guint i = 0; i < format->n_planes; i++) {
    PlaneWork *plane = &w->planes[i];
    const gsize bytes = (gsize) w->n_chunks * plane->shape.per_chunk * sizeof (float);
    plane->row_index[0] = plane->row_index[1] = -1;
    plane->is_kept[0] = plane->is_kept[1] = plane->is_replaced[0] = plane->is_replaced[1] = TRUE;
    /* A packed row of odd width ends with a sample that belongs to no pixel. */
    memset (plane->cell, 0, bytes);
    memset (plane->toward, 0, bytes);
    memset (plane->mix[0], 0, bytes);
    memset (plane->mix[1], 0, bytes);
  }
  for (int k = 0; k < GS_MAX_COMPONENTS; k++) {
    const GsComponent c = format->components[k];
    PlaneWork *plane = &w->planes[c.plane];
    const int bytes = gs_component_bytes (&c), step = c.step / bytes;
    const int n = c.depth ? gs_subsampled (w->picture->width, c.shift_x) : 0;

    for (int x = 0, i = c.offset / bytes; x < n; x++, i += step) {
      Tap tap = backdrop_tap (p, p->to_backdrop.x, (x << c.shift_x) + 0.5f * c.shift_x);
      /* The last column is reached from the one before, so that a next one always exists. */
      const int back = w->next_column && tap.high == tap.low;
      plane->cell[i] = 4 * (tap.low - back) + k;
      plane->toward[i] = back ? 1 : tap.t;
      plane->mix[CHUNK_OUTSIDE][i] = p->mix[k];
      plane->mix[CHUNK_INSIDE][i] = p->mix[k] + p->mix_slope[k];
    }
    for (int inside = 0; inside < 2 && n; inside++) {
      plane->is_kept[inside] &= p->mix[k] + inside * p->mix_slope[k] == 0;
      plane->is_replaced[inside] &= p->mix[k] + inside * p->mix_slope[k] == 1;
    }
  }
}

FUNCTION float4
pick4 (const float *from, const int *at)
{
  return make_float4 (from[at[0]], from[at[1]], from[at[2]], from[at[3]]);
}

static const float *
backdrop_row (const Work *w, PlaneWork *plane, int index)
{
  float *restrict out = plane->rows[index % 2];

  if (plane->row_index[index % 2] != index) {
    const float *row = backdrop_grid (w) + 4 * index * w->p->to_backdrop.stride;
    const float *next = row + w->next_column;
    const int *cell = plane->cell;
    const float *toward = plane->toward, maximum = plane->shape.maximum;
    /* Rows are padded to whole chunks. Four neighbours often share their cell. */
    for (int i = 0; i < plane->shape.n_elements; i += 4) {
      const int *at = cell + i;
      const gboolean same = at[0] == at[3] && at[1] == at[3] && at[2] == at[3];
      const float4 from = same ? splat (row[at[0]]) : pick4 (row, at);
      const float4 to = same ? splat (next[at[0]]) : pick4 (next, at);
      *(float4 *) (out + i) = (from + (to - from) * *(const float4 *) (toward + i)) * maximum;
    }
    plane->row_index[index % 2] = index;
  }
  return out;
}

FUNCTION void
spread_mix (float *restrict mix, const float *top, const float *bottom, float base, float slope,
    int shift_x, int x0, int x1, int step)
{
  if (!shift_x) {
    for (int x = x0; x < x1; x++)
      mix[x * step] = base + slope * top[x];
    return;
  }
  for (int i = x0 / 2; i < (x1 + 1) / 2; i++)
    mix[i * step] = base +
        slope * (0.25f * ((top[2 * i] + top[2 * i + 1]) + (bottom[2 * i] + bottom[2 * i + 1])));
}

/* The share of backdrop for the elements of a plane's row that pixels @x0 to @x1 cover. */
static void
find_mix (const Work *w, guint plane, const float *top, const float *bottom, int x0, int x1)
{
  for (int k = 0; k < GS_MAX_COMPONENTS; k++) {
    const GsComponent *c = &w->picture->format->components[k];
    const int bytes = gs_component_bytes (c);
    if (c->depth && c->plane == plane)
      WITH_CONSTANT (c->step / bytes, spread_mix, w->mix + c->offset / bytes, top, bottom,
          w->p->mix[k], w->p->mix_slope[k], c->shift_x, x0, x1);
  }
}

/* The backdrop of a row is between @top and @bottom. */
typedef struct {
  const guint8 *in;
  guint8 *out;
  const float *top, *bottom;
  float t;
} Row;

/* With @replace, @mix is taken to be 1, and the input is not read. */
FUNCTION void
blend (const Row row, const float *restrict mix, int first, int end, int bit_shift, int bytes,
    gboolean replace)
{
  const guint8 *restrict in = row.in;
  guint8 *restrict out = row.out;

  for (int i = first; i < end; i++) {
    const float back = lerp_to (row.top[i], row.bottom[i], row.t);
    const int value = round_level (
        replace ? back : lerp_to (read_element (in, i, bytes == 2, bit_shift), back, mix[i]));
    const guint16 word = value << bit_shift;
    if (bytes == 2)
      memcpy (out + 2 * i, &word, sizeof word);
    else
      out[i] = value;
  }
}

static Row
open_row (Work *w, guint index, int y)
{
  PlaneWork *plane = &w->planes[index];
  const PlaneShape shape = plane->shape;
  Row row = {
    .in = gs_plane_row (&w->job->in->planes[index], y >> shape.shift_y),
    .out = gs_plane_row (&w->job->out->planes[index], y >> shape.shift_y),
    .top = w->back,
    .bottom = w->back,
  };

  if (w->p->backdrop == GS_BACKDROP_FRAME) {
    const guint8 *from = gs_plane_row (&w->job->background->planes[index], y >> shape.shift_y);
    float *restrict back = w->back;
    for (int i = 0; i < shape.n_elements; i++)
      back[i] = read_element (from, i, shape.deep, shape.bit_shift);
  } else {
    const Tap down = backdrop_tap (w->p, w->p->to_backdrop.y, y + 0.5f * shape.shift_y);
    row.top = backdrop_row (w, plane, down.low);
    row.bottom = backdrop_row (w, plane, down.high);
    row.t = down.t;
  }
  return row;
}

/* Mixes the row of a plane that starts at pixel row @y, whose matte is @top and @bottom. */
static void
mix_row (Work *w, guint index, int y, const float *top, const float *bottom)
{
  const PlaneWork *plane = &w->planes[index];
  const PlaneShape shape = plane->shape;
  const Row row = open_row (w, index, y);

  for (int chunk = 0, next; chunk < w->n_chunks; chunk = next) {
    next = end_of_run (w->state, chunk, w->n_chunks);
    const ChunkState state = w->state[chunk];
    const int first = chunk * shape.per_chunk, end = min (next * shape.per_chunk, shape.n_elements);

    if (state == CHUNK_LAYERED)
      continue;
    if (state != CHUNK_MIXED && plane->is_kept[state]) {
      memcpy (row.out + (first << shape.deep), row.in + (first << shape.deep),
          (end - first) << shape.deep);
      continue;
    }
    if (state == CHUNK_MIXED) {
      memset (w->mix + max (end - 4, first), 0, min (end - first, 4) * sizeof (float));
      find_mix (w, index, top, bottom, chunk * CHUNK, min (next * CHUNK, w->picture->width));
    }
    const float *mix = state == CHUNK_MIXED ? w->mix : plane->mix[state];
    if (shape.deep)
      blend (row, mix, first, end, shape.bit_shift, 2, FALSE);
    else if (state != CHUNK_MIXED && plane->is_replaced[state])
      blend (row, mix, first, end, 0, 1, TRUE);
    else
      blend (row, mix, first, end, 0, 1, FALSE);
  }
}

/* ---- Layers with alpha; all such formats have 8 bits ---- */

static const guint8 *
samples_of (const Work *w, const GsFrame *frame, int k, int y)
{
  const GsComponent *c = &w->picture->format->components[k];
  return gs_plane_row (&frame->planes[c->plane], y >> c->shift_y) + c->offset;
}

FUNCTION gboolean
all_opaque (const guint8 *alphas, int count, int step)
{
  guint8 all = 255;
  for (int x = 0; x < count; x++)
    all &= alphas[x * step];
  return all == 255;
}

static gboolean
is_opaque (const Work *w, const GsFrame *frame, int chunk, const int rows[2])
{
  const int step = w->picture->format->components[GS_ALPHA].step;
  const int count = min (CHUNK, w->picture->width - chunk * CHUNK);

  for (int k = 0; frame && k < 2; k++) {
    if (!WITH_CONSTANT (step, all_opaque,
            samples_of (w, frame, GS_ALPHA, rows[k]) + chunk * CHUNK * step, count))
      return FALSE;
  }
  return TRUE;
}

/* Gives component @k of the input and of the backdrop, from 0 to 1, in levels[0] and levels[1]. */
static void
read_layers (Work *w, int k, int y, int x0, int x1)
{
  const GsComponent c = w->picture->format->components[k];

  WITH_CONSTANT (
      c.step, read_levels, w->levels[0], samples_of (w, w->job->in, k, y), c, x0, x1, FALSE);
  if (w->job->background) {
    WITH_CONSTANT (c.step, read_levels, w->levels[1], samples_of (w, w->job->background, k, y), c,
        x0, x1, FALSE);
    return;
  }
  for (int x = x0; x < x1; x++)
    w->levels[1][x] = w->p->colour[k];
}

static void
weigh_row (Work *w, int slot, int y, int x0, int x1)
{
  float *restrict front = w->front[slot], *restrict behind = w->behind[slot];
  const float *matte = w->matte[slot], *own = w->levels[0], *back = w->levels[1];

  read_layers (w, GS_ALPHA, y, x0, x1);
  for (int x = x0; x < x1; x++) {
    const Layers layers = weigh_layers (matte[x] * own[x], back[x]);
    front[x] = layers.front;
    behind[x] = layers.back;
  }
  if (x1 % 2) {
    front[x1] = front[x1 - 1];
    behind[x1] = behind[x1 - 1];
  }
}

FUNCTION void
write_levels (guint8 *restrict out, const float *restrict levels, int first, int end, int step)
{
  for (int i = first; i < end; i++)
    out[i * step] = round_level (levels[i] * 255);
}

static void
layer_component (Work *w, int k, int slot, int y, int x0, int x1)
{
  const GsComponent c = w->picture->format->components[k];
  const float *front = w->front[slot], *behind = w->behind[slot];
  const float *own = w->levels[0], *back = w->levels[1], black = w->p->black[k];
  float *restrict result = w->levels[2];

  read_layers (w, k, y, x0, x1);
  if (k == GS_ALPHA) {
    for (int x = x0; x < x1; x++)
      result[x] = front[x] + behind[x];
  } else if (!c.shift_x) {
    for (int x = x0; x < x1; x++)
      result[x] = blend_layers ((Layers){ front[x], behind[x] }, own[x], back[x], black);
  } else {
    for (int x = x0; x < x1; x += 2) {
      const Layers sum = { front[x] + front[x + 1] + w->front[1][x] + w->front[1][x + 1],
        behind[x] + behind[x + 1] + w->behind[1][x] + w->behind[1][x + 1] };
      result[x / 2] = blend_layers (sum, own[x], back[x], black);
    }
  }
  WITH_CONSTANT (c.step, write_levels, (guint8 *) samples_of (w, w->job->out, k, y), result,
      x0 >> c.shift_x, gs_subsampled (x1, c.shift_x));
}

/* Draws the chunks of two rows that a plain mix would get wrong, and marks them as done. */
static void
layer_pair (Work *w, const int rows[2])
{
  for (int chunk = 0; chunk < w->n_chunks; chunk++) {
    const ChunkState state = w->state[chunk];
    if (state != CHUNK_MIXED &&
        is_opaque (w, state == CHUNK_INSIDE ? w->job->in : w->job->background, chunk, rows))
      continue;
    fill_chunk (w->matte[0], chunk, state);
    fill_chunk (w->matte[1], chunk, state);
    w->state[chunk] = CHUNK_LAYERED;
  }
  for (int chunk = 0, next; chunk < w->n_chunks; chunk = next) {
    next = end_of_run (w->state, chunk, w->n_chunks);
    const int x0 = chunk * CHUNK, x1 = min (next * CHUNK, w->picture->width);
    if (w->state[chunk] != CHUNK_LAYERED)
      continue;
    weigh_row (w, 0, rows[0], x0, x1);
    weigh_row (w, 1, rows[1], x0, x1);
    for (int k = 0; k < GS_MAX_COMPONENTS; k++) {
      layer_component (w, k, 0, rows[0], x0, x1);
      if (!w->picture->format->components[k].shift_y)
        layer_component (w, k, 1, rows[1], x0, x1);
    }
  }
}

/* ---- Rows ---- */

/* Row @y, which is even, and the next if there is one. */
static void
compose_pair (Work *w, int y)
{
  const gboolean has_second = y + 1 < w->picture->height;

  find_matte (w, w->matte[0], y);
  memcpy (w->state, w->grid_state, w->n_chunks);
  find_matte (w, w->matte[1], y + has_second);
  for (int chunk = 0; chunk < w->n_chunks; chunk++) {
    if (w->state[chunk] == w->grid_state[chunk])
      continue;
    fill_chunk (w->matte[0], chunk, w->state[chunk]);
    fill_chunk (w->matte[1], chunk, w->grid_state[chunk]);
    w->state[chunk] = CHUNK_MIXED;
  }
  if (w->p->layered)
    layer_pair (w, (int[]){ y, y + has_second });

  for (guint i = 0; i < w->picture->format->n_planes; i++) {
    const int shift = w->planes[i].shape.shift_y;
    mix_row (w, i, y, w->matte[0], w->matte[shift]);
    if (has_second && !shift)
      mix_row (w, i, y + 1, w->matte[1], w->matte[1]);
  }
}

static void
draw_matte_row (Work *w, int y)
{
  guint8 *restrict out = gs_plane_row (&w->job->out->planes[0], y);
  const float *matte = w->matte[0];
  const int width = w->picture->width;

  find_matte (w, w->matte[0], y);
  for (int chunk = 0; chunk < w->n_chunks; chunk++)
    fill_chunk (w->matte[0], chunk, w->grid_state[chunk]);
  for (int x = 0; x < width; x++)
    out[x] = round_level (matte[x] * 255);
}

static void
compose (const GsFrameDesc *picture, const GsComposition *job, gpointer scratch, int first, int end)
{
  Work w = { .job = job, .p = &job->params, .grid_rows = { -1, -1 } };

  lay_out (&w, picture, scratch);
  if (job->matte_only) {
    for (int y = first; y < end; y++)
      draw_matte_row (&w, y);
    return;
  }
  prepare_planes (&w);
  for (int y = first; y < end; y += 2)
    compose_pair (&w, y);
}

const GsHostComposer GS_ISA_NAME (gs_host_composer) = { scratch_size, compose };
