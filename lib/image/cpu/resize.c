/* Makes a resize's rows, by the routes of GsRoute. */
#include "image/cpu/cpu.h"
#include "image/cpu/simd.h"

INLINE void
pick (guint8 *restrict to, const guint8 *restrict from, const GsTaps *taps, int bytes)
{
  const int *starts = taps->starts;

  for (int i = 0, count = taps->target.count; i < count; i++)
    memcpy (to + i * bytes, from + starts[i] * bytes, bytes);
}

INLINE void
gather_pairs (guint8 *const pairs[2], const guint8 *top, const guint8 *bottom, const GsTaps *taps,
    gsize ahead, int bytes)
{
  guint8 *restrict to_top = pairs[0], *restrict to_bottom = pairs[1];
  const int *starts = taps->starts;
  gsize step = 2 * gs_blend_step (bytes), count = taps->target.count;

#pragma GCC unroll 4
  for (gsize i = 0; i < count; i++) {
    gsize offset = (gsize) starts[i] * bytes;
    if (i % (4 / gs_blend_step (bytes)) == 0) {
      prefetch (top, ahead + offset);
      prefetch (bottom, ahead + offset);
    }
    memcpy (to_top + i * step, top + offset, 2 * bytes);
    memcpy (to_bottom + i * step, bottom + offset, 2 * bytes);
  }
}

static void
blend_rows (guint8 *to, const GsCpuRow *row, const guint8 *top, const guint8 *bottom, gsize ahead)
{
  const guint32 *windows = row->sampler->windows;
  const guint16 *picks = row->sampler->picks, *weights = row->sampler->weights;
  int count = row->across->target.count * gs_blend_step (row->texel->bytes);
  guint16 to_right = row->across->n_taps == 2 ? row->texel->bytes << 8 : 0;
  guint16 down = row->n_rows == 2 ? lrint (row->row_weights[1] * G_MAXUINT16) : 0;
  Words y_weight = (Words){ 0 } + down;

  for (int i = 0; i < count; i += GS_VECTOR_BYTES) {
    Words halves[2];
    for (int line = 0; line < 2 * GS_VECTOR_BYTES; line += CACHE_LINE) {
      prefetch (top, ahead + windows[0] + line);
      prefetch (bottom, ahead + windows[0] + line);
    }
    for (int h = 0; h < 2; h++, windows += LANES, picks += WORDS, weights += WORDS) {
      Words left = load_words (picks);
      halves[h] = blend (load_lanes (top, windows), load_lanes (bottom, windows), left,
          left + to_right, load_words (weights), y_weight);
    }
    store_some (to + i, narrow (halves[0], halves[1]), count - i);
  }
}

/* The lowest bit of the value in a deep texel's 16-bit words. */
static int
deep_shift (const GsTexel *texel)
{
  int position = -1;

  for (int c = 0; c < GS_MAX_COMPONENTS; c++)
    position = MAX (position, texel->position[c]);
  return position % 16;
}

/* Adds @n_rows rows, or with @first, starts with them. */
INLINE void
add_rows (float *restrict sums, const guint8 *restrict from, const GsCpuRow *row,
    const float *weights, int count, gboolean first, int bytes, int n_rows)
{
  int shift = bytes == 2 ? deep_shift (row->texel) : 0, mask = (1 << row->texel->depth) - 1;
  gsize stride = row->stride;

  for (int i = 0; i < count; i++) {
    float sum = first ? 0 : sums[i];
    for (int r = 0; r < n_rows; r++) {
      int value = load_texel (from + r * stride + i * bytes, bytes);
      sum += weights[r] * (float) (bytes == 2 ? value >> shift & mask : value);
    }
    sums[i] = sum;
  }
}

INLINE void
filter_down (float *sums, const guint8 *from, const GsCpuRow *row, int count, int bytes)
{
  const float *weights = row->row_weights;
  int r = row->n_rows % 4 ? row->n_rows % 4 : 4;

  FOR_1_TO_4 (r, add_rows, sums, from, row, weights, count, TRUE, bytes);
  for (; r < row->n_rows; r += 4)
    add_rows (sums, from + r * row->stride, row, weights + r, count, FALSE, bytes, 4);
}

INLINE Float4
load_float4 (const float *from)
{
  Float4 v;

  memcpy (&v, from, sizeof v);
  return v;
}

/* The channels of one output texel, in the first lanes. */
INLINE Float4
filter_texel (const float *sums, const float *weights, int n_taps, int channels)
{
  Float4 sum = { 0 };
  int t = 0;

  if (channels == 1) {
    for (; t + 4 <= n_taps; t += 4)
      sum += load_float4 (sums + t) * load_float4 (weights + t);
    sum = (Float4){ (sum[0] + sum[2]) + (sum[1] + sum[3]) };
  } else {
    Float4 odd = { 0 };
    for (; t + 2 <= n_taps; t += 2) {
      sum += load_float4 (sums + t * channels) * weights[t];
      odd += load_float4 (sums + (t + 1) * channels) * weights[t + 1];
    }
    sum += odd;
  }
  for (; t < n_taps; t++)
    sum += load_float4 (sums + t * channels) * weights[t];
  return sum;
}

INLINE void
filter_across (float *restrict to, const float *restrict sums, const GsTaps *taps, int first,
    int count, int channels)
{
  const int *starts = taps->starts;
  int n_taps = taps->n_taps;

  for (int i = first; i < first + count; i++, to += channels) {
    Float4 sum = filter_texel (sums + (starts[i] - starts[0]) * channels,
        taps->weights + (gsize) i * n_taps, n_taps, channels);
    memcpy (to, &sum, sizeof sum);
  }
}

INLINE void
round_values (
    guint8 *restrict to, const float *restrict values, int count, const GsTexel *texel, int bytes)
{
  int shift = bytes == 2 ? deep_shift (texel) : 0, max = (1 << texel->depth) - 1;

  for (int i = 0; i < count; i++) {
    int code = round_positive (values[i]);
    code = MAX (code, 0);
    store_texel (to + i * bytes, MIN (code, max) << shift, bytes);
  }
}

/* Down first, where whole rows vectorise, and then across. @bytes is the size of one value. */
INLINE void
filter (guint8 *to, const GsCpuRow *row, float *sums, int bytes)
{
  enum { CHUNK = 256 };
  _Alignas(64) float values[4 * CHUNK + 4];
  const GsTaps *taps = row->across;
  int channels = row->texel->bytes / bytes, count = taps->target.count;
  int inputs = taps->starts[count - 1] + taps->n_taps - taps->starts[0];

  filter_down (sums, row->top + taps->starts[0] * row->texel->bytes, row, inputs * channels, bytes);
  for (int done = 0; done < count; done += CHUNK) {
    int n = MIN (count - done, CHUNK);
    FOR_1_TO_4 (channels, filter_across, values, sums, taps, done, n);
    round_values (to + done * row->texel->bytes, values, n * channels, row->texel, bytes);
  }
}

static gboolean
is_blended (GsRoute route)
{
  return route == GS_ROUTE_BLEND || route == GS_ROUTE_GATHER;
}

/* Returns the sampled texels, which are at @to unless the input already has them. */
static const guint8 *
sample (guint8 *to, const GsCpuRow *row, const GsScratch *scratch)
{
  const guint8 *bottom = row->top + (row->n_rows - 1) * row->stride;
  int bytes = row->texel->bytes;

  switch (row->sampler->route) {
    case GS_ROUTE_IN_PLACE:
      return row->top + row->across->starts[0] * bytes;
    case GS_ROUTE_PICK:
      FOR_1_TO_4 (bytes, pick, to, row->top, row->across);
      break;
    case GS_ROUTE_BLEND:
      blend_rows (to, row, row->top, bottom, row->ahead);
      break;
    case GS_ROUTE_GATHER:
      FOR_1_TO_4 (bytes, gather_pairs, scratch->pairs, row->top, bottom, row->across, row->ahead);
      blend_rows (to, row, scratch->pairs[0], scratch->pairs[1], 0);
      break;
    case GS_ROUTE_FILTER:
      if (row->texel->depth > 8)
        filter (to, row, scratch->sums, 2);
      else
        filter (to, row, scratch->sums, 1);
      break;
  }
  return to;
}

static GsCpuRow
find_row (const GsCpuPass *pass, int job, int source, int y)
{
  const GsTexel *texel = &pass->base.scheme.jobs[job].sources[source];
  const GsTaps *taps = pass->jobs[job].taps[texel->lattice], *down = &taps[1];
  const GsPlane *plane = &pass->call->in->planes[texel->plane];
  gsize index = y - down->target.first;
  int next = down->starts[MIN (index + 1, down->target.count - 1U)];

  return (GsCpuRow){ texel, &pass->jobs[job].samplers[source], &taps[0], down->starts[index],
    gs_plane_row (plane, down->starts[index]), plane->stride,
    (next - down->starts[index]) * plane->stride, down->n_taps,
    &down->weights[index * down->n_taps] };
}

/* Whether all pixels under @row's taps are opaque. Those above row @checked are known to be. */
static gboolean
has_opaque_taps (const GsCpuPass *pass, const GsCpuRow *row, int *checked)
{
  GsRect rect = gs_cpu_row_pixels (pass, row, 0, row->across->target.count);

  for (*checked = MAX (*checked, rect.y); *checked < rect.y + rect.height; ++*checked) {
    if (!gs_cpu_is_opaque (
            gs_cpu_alpha_texel (pass, rect.x, *checked), &pass->base.scheme.alpha, rect.width))
      return FALSE;
  }
  return TRUE;
}

/* Puts right what was sampled with no notice of alpha. It ends up at @to. */
static void
heed_alpha (const GsCpuPass *pass, const GsJob *job, const GsCpuRow *rows, GsRun *runs,
    guint8 *const *to, int n_sources, const GsScratch *scratch)
{
  int count = rows[0].across->target.count;

  for (int s = 0; s < n_sources; s++) {
    if (runs[s].texels != to[s])
      runs[s].texels = memcpy (to[s], runs[s].texels, (gsize) count * runs[s].step);
    if (rows[s].n_rows * rows[s].across->n_taps > 1 && gs_texel_has_colour (rows[s].texel))
      gs_cpu_weigh_row (to[s], pass, &rows[s], scratch->sums);
  }
  if (pass->base.scheme.flattens)
    gs_cpu_flatten (pass, job, to, count);
}

/* For texels that hold both colour and alpha. Transparency shows in the sampled @run, which is less
 * to read than its taps, unless negative weights hide it. */
static gboolean
needs_heed (const GsCpuPass *pass, const GsCpuRow *row, const GsRun *run, int *checked)
{
  GsRoute route = row->sampler->route;

  if (route == GS_ROUTE_FILTER)
    return !has_opaque_taps (pass, row, checked);
  return (is_blended (route) || pass->base.scheme.flattens) &&
      !gs_cpu_is_opaque (run->texels, row->texel, row->across->target.count);
}

/* A plane of alpha is read through first, and need not be sampled if it is opaque. @checked is by
 * lattice. */
static void
resize_row (const GsCpuPass *pass, int index, GsSampleRange columns, int y,
    const GsScratch *scratch, int *checked)
{
  const GsJob *job = &pass->base.scheme.jobs[index];
  gboolean direct = pass->jobs[index].direct, heeds = FALSE;
  gboolean has_plane = gs_scheme_has_alpha_plane (&pass->base.scheme);
  int n_sources = job->n_sources;
  GsCpuRow rows[GS_MAX_COMPONENTS];
  GsRun runs[GS_MAX_COMPONENTS];
  guint8 *to[GS_MAX_COMPONENTS];

  for (int s = 0; s < n_sources; s++) {
    rows[s] = find_row (pass, index, s, y);
    heeds |= !pass->is_opaque && has_plane &&
        !has_opaque_taps (pass, &rows[s], &checked[rows[s].texel->lattice]);
  }
  for (int s = 0; s < n_sources; s++) {
    int bytes = rows[s].texel->bytes;
    runs[s].step = is_blended (rows[s].sampler->route) ? gs_blend_step (bytes) : bytes;
    /* A texel of 3 bytes is its job's only source, so no other has been written yet. */
    direct = direct && runs[s].step == bytes;

    gboolean has_sink = direct && s < job->n_sinks;
    gboolean is_known = has_plane && !heeds && s == job->alpha_source;
    to[s] = has_sink ? gs_cpu_target (pass, &job->sinks[s], columns.first, y) : scratch->sampled[s];
    runs[s].texels = is_known ? pass->opaque_row : sample (to[s], &rows[s], scratch);
    if (has_sink && runs[s].texels != to[s])
      runs[s].texels = memcpy (to[s], runs[s].texels, (gsize) columns.count * bytes);
    heeds |= !pass->is_opaque && !has_plane && needs_heed (pass, &rows[s], &runs[s], checked);
  }
  if (heeds)
    heed_alpha (pass, job, rows, runs, to, n_sources, scratch);
  if (!direct)
    gs_cpu_store (pass, job, runs, columns.first, y, columns.count);
}

static void
resize_rows (const GsCpuPass *pass, int index, int first, int end, const GsScratch *scratch)
{
  const GsJob *job = &pass->base.scheme.jobs[index];
  const GsSpacing *spacings = pass->base.scheme.out[job->lattice];
  GsSampleRange columns = gs_spacing_cover (&spacings[0], &pass->call->geometry->target, 0);
  GsSampleRange rows = gs_spacing_cover (&spacings[1], &pass->call->geometry->target, 1);
  int right = columns.first + columns.count, checked[GS_N_LATTICES] = { 0 };

  for (int y = first; y < end; y++) {
    if (y < rows.first || y >= rows.first + rows.count) {
      gs_cpu_fill (pass, job, 0, y, job->size[0]);
    } else {
      gs_cpu_fill (pass, job, 0, y, columns.first);
      resize_row (pass, index, columns, y, scratch, checked);
      gs_cpu_fill (pass, job, right, y, job->size[0] - right);
    }
  }
}

const GsRowsFunc GS_ISA_NAME (gs_cpu_resize_rows) = resize_rows;
