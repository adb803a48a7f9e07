/* Puts the subject over a colour or another frame, on the CPU. Most runs of a row are one or the
 * other, and are copied. The rest are worked out a component at a time, for every pixel. */
#include "mask/host-matte.h"

/* A chunk that has to be worked out. */
#define CHUNK_WORKED CHUNK_MIXED

/* The numbers of a fringe that are spread over a row's pixels. */
#define FRINGE_FLOATS (4 * GS_FRINGE_SIZE)
#define FRINGE_AT(part, c) (4 * (part) + (c))

typedef struct {
  MatteRows rows;
  const GsComposeParams *p;
  const GsFormat *format;
  PlaneShape shapes[GS_MAX_PLANES];
  guint8 *colour_rows[GS_MAX_PLANES];

  /* The fringe's rows about the two in hand: slot n holds row n mod 3. */
  struct {
    int index;
    guint8 *is_near, *is_spread; /* for each chunk */
    float *values[FRINGE_FLOATS];
  } fringe[3];
  guint8 *is_near; /* for each chunk of the rows in hand */

  float *front[2], *behind[2]; /* the Layers of the rows in hand */
  float *own, *back, *cover;
} Work;

static gsize
lay_out (Work *w, const GsFrameDesc *picture, const GsComposition *job, gpointer memory)
{
  Scratch scratch = { memory, 0 };

  lay_out_matte (&w->rows, picture, job, &scratch);
  w->p = w->rows.p;
  w->format = picture->format;

  const gsize chunks = w->rows.n_chunks, pixels = chunks * CHUNK;
  for (guint i = 0; i < w->format->n_planes; i++) {
    w->shapes[i] = shape_of (picture, i);
    w->colour_rows[i] = take_row (&scratch, pixels);
  }
  for (int slot = 0; slot < 3; slot++) {
    w->fringe[slot].index = -1;
    w->fringe[slot].is_near = take_row (&scratch, chunks);
    w->fringe[slot].is_spread = take_row (&scratch, chunks);
    for (int k = 0; k < FRINGE_FLOATS; k++)
      w->fringe[slot].values[k] = take_row (&scratch, pixels);
  }
  w->is_near = take_row (&scratch, chunks);
  float **rows[] = { &w->front[0], &w->front[1], &w->behind[0], &w->behind[1], &w->own, &w->back,
    &w->cover };
  for (guint i = 0; i < G_N_ELEMENTS (rows); i++)
    *rows[i] = take_row (&scratch, pixels);
  return scratch.used;
}

static gsize
scratch_size (const GsFrameDesc *picture)
{
  Work w;
  return lay_out (&w, picture, NULL, NULL);
}

/* ---- Samples ---- */

FUNCTION void
write_levels (guint8 *restrict row, const float *restrict levels, const GsComponent c, int x0,
    int x1, gboolean deep, int shift, int step)
{
  const float scale = gs_component_max (&c);

  for (int i = x0 >> shift; i < gs_subsampled (x1, shift); i++) {
    const guint16 word = round_level (levels[i << shift] * scale) << (deep ? c.bit_shift : 0);
    if (deep)
      memcpy (row + i * step, &word, sizeof word);
    else
      row[i * step] = word;
  }
}

/* A subsampled component takes the level of its first pixel. */
static void
write_component (guint8 *row, const float *levels, const GsComponent c, int x0, int x1)
{
  if (c.depth > 8 && c.shift_x)
    WITH_CONSTANT (c.step, write_levels, row + c.offset, levels, c, x0, x1, TRUE, 1);
  else if (c.depth > 8)
    write_levels (row + c.offset, levels, c, x0, x1, TRUE, 0, 2);
  else if (c.shift_x)
    WITH_CONSTANT (c.step, write_levels, row + c.offset, levels, c, x0, x1, FALSE, 1);
  else
    WITH_CONSTANT (c.step, write_levels, row + c.offset, levels, c, x0, x1, FALSE, 0);
}

static void
read_behind (Work *w, int k, int y, int x0, int x1)
{
  float *restrict back = w->back;
  const float colour = w->p->colour[k];

  if (w->rows.job->background)
    read_component (back, w->format, w->rows.job->background, k, y, x0, x1);
  for (int x = x0; x < x1 && !w->rows.job->background; x++)
    back[x] = colour;
}

static void
paint_colour_rows (Work *w)
{
  const int pixels = w->rows.n_chunks * CHUNK;

  for (int k = 0; k < GS_MAX_COMPONENTS; k++) {
    const GsComponent c = w->format->components[k];
    if (c.depth) {
      read_behind (w, k, 0, 0, pixels);
      write_component (w->colour_rows[c.plane], w->back, c, 0, pixels);
    }
  }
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
  const GsComponent *c = &w->format->components[GS_ALPHA];
  const int count = min (CHUNK, w->rows.picture->width - chunk * CHUNK);

  for (int k = 0; frame && gs_format_has_alpha (w->format) && k < 2; k++) {
    const guint8 *alphas = gs_plane_row (&frame->planes[c->plane], rows[k]) + c->offset;
    if (!WITH_CONSTANT (c->step, all_opaque, alphas + chunk * CHUNK * c->step, count))
      return FALSE;
  }
  return TRUE;
}

/* ---- The fringe ---- */

static const float4 *
fringe_row (const Work *w, int index)
{
  return (const float4 *) w->rows.job->cells->data + index * w->p->to_cells.stride * GS_FRINGE_SIZE;
}

/* Adds the chunks that the fringe's row @index touches to those that are near the edge. */
static void
note_fringe_row (Work *w, int index)
{
  guint8 *is_near = w->fringe[index % 3].is_near;
  const float4 *row = fringe_row (w, index);

  if (w->fringe[index % 3].index != index) {
    w->fringe[index % 3].index = index;
    memset (w->fringe[index % 3].is_spread, 0, w->rows.n_chunks);
    for (int chunk = 0; chunk < w->rows.n_chunks; chunk++) {
      const int last = tap_at (w->p->to_cells.x, chunk * CHUNK + CHUNK - 1).high;
      is_near[chunk] = FALSE;
      for (int x = tap_at (w->p->to_cells.x, chunk * CHUNK).low; x <= last; x++)
        is_near[chunk] |= W (row[x * GS_FRINGE_SIZE + GS_FRINGE_PULL]) > 0;
    }
  }
  for (int chunk = 0; chunk < w->rows.n_chunks; chunk++)
    w->is_near[chunk] |= is_near[chunk];
}

static float *const *
spread_fringe (Work *w, int index, int chunk)
{
  float *const *values = w->fringe[index % 3].values;
  const float4 *row = fringe_row (w, index);

  for (int x = chunk * CHUNK; x < (chunk + 1) * CHUNK && !w->fringe[index % 3].is_spread[chunk];
       x++) {
    const Tap tap = tap_at (w->p->to_cells.x, x);
    for (int part = 0; part < GS_FRINGE_SIZE; part++) {
      const float4 low = row[tap.low * GS_FRINGE_SIZE + part];
      const float4 value = low + (row[tap.high * GS_FRINGE_SIZE + part] - low) * tap.t;
      for (int c = 0; c < 3 + (part == GS_FRINGE_OWN); c++)
        values[FRINGE_AT (part, c)][x] = value[c];
    }
  }
  w->fringe[index % 3].is_spread[chunk] = TRUE;
  return values;
}

static void
clean_chunk (Work *w, int k, int y, int chunk, const float *restrict cover)
{
  const Tap down = tap_at (w->p->to_cells.y, y);
  float *const *top = spread_fringe (w, down.low, chunk),
               *const *bottom = spread_fringe (w, down.high, chunk);
  const int at[] = { FRINGE_AT (GS_FRINGE_OWN, k), FRINGE_AT (GS_FRINGE_PULL, k),
    FRINGE_AT (GS_FRINGE_OWN, 3), FRINGE_AT (GS_FRINGE_WRAP, k) };
  float *restrict own = w->own + chunk * CHUNK;
  float v[4][CHUNK];

  for (int i = 0; i < 4; i++) {
    for (int x = 0; x < CHUNK; x++)
      v[i][x] = lerp_to (top[at[i]][chunk * CHUNK + x], bottom[at[i]][chunk * CHUNK + x], down.t);
  }
  for (int x = 0; x < min (CHUNK, w->rows.picture->width - chunk * CHUNK); x++)
    own[x] = unit (
        clean_component (own[x], v[0][x], v[1][x], v[2][x], cover[chunk * CHUNK + x]) + v[3][x]);
}

/* ---- Layers ---- */

static void
weigh_row (Work *w, int slot, int y, int x0, int x1)
{
  float *restrict front = w->front[slot], *restrict behind = w->behind[slot];
  const float *matte = w->rows.matte[slot], *own = w->own, *back = w->back;

  read_component (w->own, w->format, w->rows.job->in, GS_ALPHA, y, x0, x1);
  read_behind (w, GS_ALPHA, y, x0, x1);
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

/* The mean over each sample of component @c, at its first pixel. It may be one of the @rows. */
static const float *
cover_samples (float *restrict cover, float *const rows[2], int slot, GsComponent c, int x0, int x1)
{
  const float *top = rows[slot], *bottom = rows[slot | c.shift_y];

  if (!c.shift_x)
    return top;
  for (int i = x0 / 2; i < (x1 + 1) / 2; i++)
    cover[2 * i] = cover[2 * i + 1] =
        0.25f * ((top[2 * i] + top[2 * i + 1]) + (bottom[2 * i] + bottom[2 * i + 1]));
  return cover;
}

static void
layer_levels (Work *w, int k, int slot, int x0, int x1)
{
  const GsComponent c = w->format->components[k];
  const float *front = cover_samples (w->cover, w->front, slot, c, x0, x1);
  const float *behind = cover_samples (w->rows.luma, w->behind, slot, c, x0, x1);
  const float *back = w->back, black = w->p->black[k];
  float *restrict own = w->own;

  if (k == GS_ALPHA) {
    for (int x = x0; x < x1; x++)
      own[x] = front[x] + behind[x];
    return;
  }
  for (int x = x0; x < x1; x++)
    own[x] = blend_layers ((Layers){ front[x], behind[x] }, own[x], back[x], black);
}

static void
work_component (Work *w, int k, int slot, int y, int x0, int x1)
{
  const GsComponent c = w->format->components[k];
  const float *cover = cover_samples (w->cover, w->rows.matte, slot, c, x0, x1), *back = w->back;

  read_component (w->own, w->format, w->rows.job->in, k, y, x0, x1);
  read_behind (w, k, y, x0, x1);
  for (int chunk = x0 / CHUNK; k != GS_ALPHA && chunk * CHUNK < x1; chunk++) {
    if (w->is_near[chunk])
      clean_chunk (w, k, y, chunk, cover);
  }
  if (gs_format_has_alpha (w->format)) {
    layer_levels (w, k, slot, x0, x1);
  } else {
    float *restrict own = w->own;
    for (int x = x0; x < x1; x++)
      own[x] = lerp_to (back[x], own[x], cover[x]);
  }
  write_component (
      gs_plane_row (&w->rows.job->out->planes[c.plane], y >> c.shift_y), w->own, c, x0, x1);
}

static void
work_run (Work *w, const int rows[2], int x0, int x1)
{
  for (int slot = 0; slot < 2 && gs_format_has_alpha (w->format); slot++)
    weigh_row (w, slot, rows[slot], x0, x1);
  for (int k = 0; k < GS_MAX_COMPONENTS; k++) {
    const GsComponent *c = &w->format->components[k];
    for (int slot = 0; c->depth && slot < (c->shift_y ? 1 : 2); slot++)
      work_component (w, k, slot, rows[slot], x0, x1);
  }
}

static void
copy_run (const Work *w, const int rows[2], int chunk, int next, gboolean is_inside)
{
  const GsComposition *job = w->rows.job;
  const GsFrame *from = is_inside ? job->in : job->background;

  for (guint i = 0; i < w->format->n_planes; i++) {
    const PlaneShape shape = w->shapes[i];
    const gsize first = (gsize) chunk * shape.per_chunk << shape.deep;
    const gsize end = (gsize) min (next * shape.per_chunk, shape.n_elements) << shape.deep;

    for (int slot = 0; slot < 2 - shape.shift_y; slot++) {
      const int y = rows[slot] >> shape.shift_y;
      const guint8 *row = from ? gs_plane_row (&from->planes[i], y) : w->colour_rows[i];
      memcpy (gs_plane_row (&job->out->planes[i], y) + first, row + first, end - first);
    }
  }
}

static void
replace_pair (Work *w, int y)
{
  const int rows[2] = { y, find_matte_of_pair (&w->rows, y) };
  const int n_chunks = w->rows.n_chunks;
  const GsComposition *job = w->rows.job;
  guint8 *states = w->rows.state;

  memset (w->is_near, 0, n_chunks);
  if (w->p->has_fringe) {
    for (int i = tap_at (w->p->to_cells.y, y).low; i <= tap_at (w->p->to_cells.y, rows[1]).high;
         i++)
      note_fringe_row (w, i);
  }
  for (int chunk = 0; chunk < n_chunks; chunk++) {
    const gboolean is_inside = states[chunk] == CHUNK_INSIDE;
    if (states[chunk] == CHUNK_MIXED ||
        (!(is_inside && w->is_near[chunk]) &&
            is_opaque (w, is_inside ? job->in : job->background, chunk, rows)))
      continue;
    fill_chunk (w->rows.matte[0], chunk, states[chunk]);
    fill_chunk (w->rows.matte[1], chunk, states[chunk]);
    states[chunk] = CHUNK_WORKED;
  }
  for (int chunk = 0, next; chunk < n_chunks; chunk = next) {
    next = end_of_run (states, chunk, n_chunks);
    if (states[chunk] == CHUNK_WORKED)
      work_run (w, rows, chunk * CHUNK, min (next * CHUNK, w->rows.picture->width));
    else
      copy_run (w, rows, chunk, next, states[chunk] == CHUNK_INSIDE);
  }
}

static void
replace (const GsFrameDesc *picture, const GsComposition *job, gpointer scratch, int first, int end)
{
  Work w;

  lay_out (&w, picture, job, scratch);
  if (!job->background)
    paint_colour_rows (&w);
  for (int y = first; y < end; y += 2)
    replace_pair (&w, y);
}

const GsHostComposer GS_ISA_NAME (gs_host_replacer) = { scratch_size, replace };
