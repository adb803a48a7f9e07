/* Mixes a frame with a grid of colours, or draws its matte, on the CPU. */
#include "mask/host-matte.h"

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
  MatteRows rows;
  const GsComposeParams *p;
  int next_column; /* floats from a backdrop's column to the one that it is blended with */
  PlaneWork planes[GS_MAX_PLANES];
  float *mix;
} Work;

static gsize
lay_out (Work *w, const GsFrameDesc *picture, const GsComposition *job, gpointer memory)
{
  Scratch scratch = { memory, 0 };
  gsize widest = 0;

  lay_out_matte (&w->rows, picture, job, &scratch);
  w->p = w->rows.p;
  for (guint i = 0; i < picture->format->n_planes; i++) {
    PlaneWork *plane = &w->planes[i];
    plane->shape = shape_of (picture, i);
    gsize n = (gsize) w->rows.n_chunks * plane->shape.per_chunk;
    widest = MAX (widest, n);
    plane->cell = take_row (&scratch, n);
    plane->toward = take_row (&scratch, n);
    for (int k = 0; k < 2; k++) {
      plane->rows[k] = take_row (&scratch, n);
      plane->mix[k] = take_row (&scratch, n);
    }
  }
  w->mix = take_row (&scratch, widest);
  return scratch.used;
}

static gsize
scratch_size (const GsFrameDesc *picture)
{
  Work w;
  return lay_out (&w, picture, NULL, NULL);
}

static Tap
backdrop_tap (const GsComposeParams *p, GsAxis axis, float position)
{
  if (p->backdrop == GS_BACKDROP_SMOOTH)
    return tap_at (axis, position);
  int nearest = nearest_at (axis, position);
  return (Tap){ nearest, nearest, 0 };
}

static void
prepare_planes (Work *w)
{
  const GsFormat *format = w->rows.picture->format;
  const GsComposeParams *p = w->p;

  w->next_column = p->backdrop == GS_BACKDROP_SMOOTH && p->to_cells.stride > 1 ? 4 : 0;
  for (guint i = 0; i < format->n_planes; i++) {
    PlaneWork *plane = &w->planes[i];
    const gsize bytes = (gsize) w->rows.n_chunks * plane->shape.per_chunk * sizeof (float);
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
    const int n = c.depth ? gs_subsampled (w->rows.picture->width, c.shift_x) : 0;

    for (int x = 0, i = c.offset / bytes; x < n; x++, i += step) {
      Tap tap = backdrop_tap (p, p->to_cells.x, (x << c.shift_x) + 0.5f * c.shift_x);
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
    const float *row = (const float *) w->rows.job->cells->data + 4 * index * w->p->to_cells.stride;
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
    const GsComponent *c = &w->rows.picture->format->components[k];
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
  const int shift = plane->shape.shift_y;
  const Tap down = backdrop_tap (w->p, w->p->to_cells.y, y + 0.5f * shift);

  return (Row){ gs_plane_row (&w->rows.job->in->planes[index], y >> shift),
    gs_plane_row (&w->rows.job->out->planes[index], y >> shift), backdrop_row (w, plane, down.low),
    backdrop_row (w, plane, down.high), down.t };
}

/* Mixes the row of a plane that starts at pixel row @y, whose matte is @top and @bottom. */
static void
mix_row (Work *w, guint index, int y, const float *top, const float *bottom)
{
  const PlaneWork *plane = &w->planes[index];
  const PlaneShape shape = plane->shape;
  const Row row = open_row (w, index, y);

  for (int chunk = 0, next; chunk < w->rows.n_chunks; chunk = next) {
    next = end_of_run (w->rows.state, chunk, w->rows.n_chunks);
    const ChunkState state = w->rows.state[chunk];
    const int first = chunk * shape.per_chunk, end = min (next * shape.per_chunk, shape.n_elements);

    if (state != CHUNK_MIXED && plane->is_kept[state]) {
      memcpy (row.out + (first << shape.deep), row.in + (first << shape.deep),
          (end - first) << shape.deep);
      continue;
    }
    if (state == CHUNK_MIXED) {
      memset (w->mix + max (end - 4, first), 0, min (end - first, 4) * sizeof (float));
      find_mix (w, index, top, bottom, chunk * CHUNK, min (next * CHUNK, w->rows.picture->width));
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

/* Row @y, which is even, and the next if there is one. */
static void
compose_pair (Work *w, int y)
{
  const int second = find_matte_of_pair (&w->rows, y);
  float *const *matte = w->rows.matte;

  for (guint i = 0; i < w->rows.picture->format->n_planes; i++) {
    const int shift = w->planes[i].shape.shift_y;
    mix_row (w, i, y, matte[0], matte[shift]);
    if (second != y && !shift)
      mix_row (w, i, second, matte[1], matte[1]);
  }
}

static void
draw_matte_row (MatteRows *rows, int y)
{
  guint8 *restrict out = gs_plane_row (&rows->job->out->planes[0], y);
  const float *matte = rows->matte[0];
  const int width = rows->picture->width;

  find_matte (rows, rows->matte[0], y);
  for (int chunk = 0; chunk < rows->n_chunks; chunk++)
    fill_chunk (rows->matte[0], chunk, rows->grid_state[chunk]);
  for (int x = 0; x < width; x++)
    out[x] = round_level (matte[x] * 255);
}

static void
compose (const GsFrameDesc *picture, const GsComposition *job, gpointer scratch, int first, int end)
{
  Work w;

  lay_out (&w, picture, job, scratch);
  if (job->kind == GS_COMPOSE_MATTE) {
    for (int y = first; y < end; y++)
      draw_matte_row (&w.rows, y);
    return;
  }
  prepare_planes (&w);
  for (int y = first; y < end; y += 2)
    compose_pair (&w, y);
}

const GsHostComposer GS_ISA_NAME (gs_host_composer) = { scratch_size, compose };
