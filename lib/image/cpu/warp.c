/* Makes a warp's rows in three steps over short runs: coordinates, in vectors; a copy of each
 * point's taps into dense arrays, which is also where the edges are handled; and interpolation of
 * those arrays, in vectors again. */
#include "image/cpu/cpu.h"
#include "image/cpu/simd.h"

#define RUN 128
#define MAX_TAPS 4
#define BEHIND (-2 * FAR) /* the x of a point behind the horizon */
#define AT_EDGE G_MAXUINT32

typedef struct {
  _Alignas(64) float x[RUN], y[RUN];
} Points;

/* Each point's first tap on one lattice, and how far past the nearest tap on the left it lies. */
typedef struct {
  _Alignas(64) int x[RUN], y[RUN];
  _Alignas(64) float x_fraction[RUN], y_fraction[RUN];
} Places;

typedef struct {
  const GsTexel *texel;
  const guint8 *origin;
  guint32 stride;
  int width, height;
  GsEdges edges;
  guint32 border;
  guint turn; /* counts the runs */
} Source;

/* Row r of point i's taps starts at bytes[r * TAP_ROW + i * slot]; the method sets the slot. */
#define TAP_ROW (RUN * MAX_TAPS * 4)
typedef struct {
  _Alignas(64) guint8 bytes[MAX_TAPS * TAP_ROW];
} Taps;

/* The run's point nearest the horizon is worked out in doubles, and the others from it in floats,
 * so that nothing cancels. */
INLINE void
map_points (Points *restrict points, const GsMapping *mapping, int x, int y, int count, int map)
{
  const double *m = mapping->matrix;
  float pivot = floor (limit (-(m[6] * x + m[7] * y + m[8]) / m[6] + 0.5, 0, count));

  x += (int) pivot;
  float x0 = m[0] * x + m[1] * y + m[2], y0 = m[3] * x + m[4] * y + m[5];
  float w0 = m[6] * x + m[7] * y + m[8], dx = m[0], dy = m[3], dw = m[6];
  Lens lens = mapping->lens;

  for (int i = 0; i < count; i++) {
    float step = (float) i - pivot, w = w0 + dw * step, inverse = 1 / w;
    Point p = { (x0 + dx * step) * inverse, (y0 + dy * step) * inverse };
    if (map != MAP_PERSPECTIVE)
      p = through_lens (map, &lens, p);
    points->x[i] = w > 0 ? limit (p.x, -FAR, FAR) : BEHIND;
    points->y[i] = limit (p.y, -FAR, FAR);
  }
}

INLINE void
fold_points (Points *restrict points, const GsRect *source, int count, int edges)
{
  float width = source->width, height = source->height;

  for (int i = 0; i < count; i++) {
    points->x[i] = points->x[i] == BEHIND ? BEHIND : fold_pixel (edges, points->x[i], width);
    points->y[i] = fold_pixel (edges, points->y[i], height);
  }
}

static void
find_points (Points *points, const GsCpuPass *pass, int job, int x, int y, int count)
{
  const GsPassConfig *config = &pass->base.scheme.config;
  const GsMapping *mapping = &pass->jobs[job].mapping;

  if (config->map == GS_MAP_PERSPECTIVE)
    map_points (points, mapping, x, y, count, MAP_PERSPECTIVE);
  else if (config->map == GS_MAP_PINHOLE)
    map_points (points, mapping, x, y, count, MAP_PINHOLE);
  else
    map_points (points, mapping, x, y, count, MAP_FISHEYE);

  if (config->edges == GS_EDGES_WRAP)
    fold_points (points, &pass->call->geometry->source, count, EDGES_WRAP);
  else if (config->edges == GS_EDGES_MIRROR)
    fold_points (points, &pass->call->geometry->source, count, EDGES_MIRROR);
}

INLINE void
place_axis (int *restrict taps, float *restrict fractions, const float *restrict pixels,
    SampleAxis axis, int n_taps, int count, gboolean has_slack)
{
  float rounding = n_taps == 1 ? 0.5F : 0;

  for (int i = 0; i < count; i++) {
    float sample = pixels[i] * axis.scale + axis.offset;
    sample = (has_slack ? take_up_slack (sample, axis) : sample) + rounding;
    float whole = floor (sample);
    taps[i] = (int) whole - (n_taps == 4);
    fractions[i] = sample - whole;
  }
}

static void
find_places (Places *places, const Points *points, const SampleAxis axes[2], int n_taps, int count)
{
  for (int a = 0; a < 2; a++) {
    int *taps = a ? places->y : places->x;
    float *fractions = a ? places->y_fraction : places->x_fraction;
    if (axes[a].slack > 0)
      place_axis (taps, fractions, a ? points->y : points->x, axes[a], n_taps, count, TRUE);
    else
      place_axis (taps, fractions, a ? points->y : points->x, axes[a], n_taps, count, FALSE);
  }
}

/* Returns whether any point has a tap outside the source. */
INLINE gboolean
find_offsets (guint32 *restrict offsets, const Places *places, const Source *source, int count,
    int n_taps, int bytes)
{
  guint32 columns = MAX (source->width - n_taps + 1, 0),
          rows = MAX (source->height - n_taps + 1, 0);
  guint32 stride = source->stride, any = 0;

  for (int i = 0; i < count; i++) {
    guint32 x = places->x[i], y = places->y[i];
    guint32 outside = ((x >= columns) | (y >= rows)) ? AT_EDGE : 0;
    offsets[i] = (y * stride + x * bytes) | outside;
    any |= outside;
  }
  return any != 0;
}

INLINE void
gather_at_edge (
    guint8 *to, const Source *source, int x, int y, gboolean behind, int n_taps, int bytes)
{
  gboolean clear_of_it = x <= -n_taps || x >= source->width || y <= -n_taps || y >= source->height;

  if (behind || (clear_of_it && source->edges == GS_EDGES_BORDER)) {
    for (int r = 0; r < n_taps; r++) {
      for (int t = 0; t < n_taps; t++)
        store_texel (to + r * TAP_ROW + t * bytes, source->border, bytes);
    }
    return;
  }
  for (int r = 0; r < n_taps; r++, to += TAP_ROW) {
    int row = fold_tap (source->edges, y + r, source->height);
    for (int t = 0; t < n_taps; t++) {
      int column = fold_tap (source->edges, x + t, source->width);
      guint32 texel = source->border;
      if (row >= 0 && column >= 0)
        texel = load_texel (source->origin + (gsize) row * source->stride + column * bytes, bytes);
      store_texel (to + t * bytes, texel, bytes);
    }
  }
}

/* Asks for some of the taps one run further along this line. Successive rows ask for others. */
INLINE void
prefetch_next_tile (const Source *source, const Places *places, const guint32 *offsets, int count,
    int n_taps, int bytes)
{
  gssize rows = places->y[count - 1] - places->y[0] + n_taps - 1;
  gssize ahead = rows * source->stride + (places->x[count - 1] - places->x[0]) * bytes;
  int spacing = 32 / gs_blend_step (bytes);

  for (int i = source->turn % spacing; i < count; i += spacing)
    prefetch (source->origin, ahead + offsets[i]);
}

/* Fills 16 bytes in a register: processors load faster than they store. */
INLINE void
copy_lane (guint8 *to, const guint8 *from, const guint32 *offsets, int bytes)
{
  guint16 __attribute__ ((vector_size (16))) halves = { 0 };
  guint32 __attribute__ ((vector_size (16))) words = { 0 };
  guint64 __attribute__ ((vector_size (16))) longs = { 0 };

  for (int i = 0; i < 16 / bytes; i++) {
    guint64 piece = 0;
    memcpy (&piece, from + offsets[i], bytes);
    if (bytes == 2)
      halves[i] = load_texel (from + offsets[i], 2);
    else if (bytes == 4)
      words[i] = load_texel (from + offsets[i], 4);
    else
      longs[i] = piece;
  }
  memcpy (to, bytes == 2 ? (void *) &halves : bytes == 4 ? (void *) &words : (void *) &longs, 16);
}

/* @to is a Taps, or with one tap, any run of texels. */
INLINE void
gather (guint8 *restrict to, const Source *source, const Points *points, const Places *places,
    int count, gsize slot, int n_taps, int bytes)
{
  _Alignas(64) guint32 offsets[RUN];
  const guint8 *origin = source->origin;
  gsize stride = source->stride;

  gboolean at_edge = find_offsets (offsets, places, source, count, n_taps, bytes);
  int i = 0;

  prefetch_next_tile (source, places, offsets, count, n_taps, bytes);

  if (!at_edge && slot == (gsize) n_taps * bytes && (slot == 2 || slot == 4 || slot == 8)) {
    for (; i + 16 / (int) slot <= count; i += 16 / slot) {
      for (int r = 0; r < n_taps; r++)
        copy_lane (to + r * TAP_ROW + slot * i, origin + r * stride, &offsets[i], slot);
    }
  }
  for (; i < count; i++) {
    if (G_LIKELY (offsets[i] != AT_EDGE)) {
      for (int r = 0; r < n_taps; r++)
        memcpy (to + r * TAP_ROW + slot * i, origin + r * stride + offsets[i], n_taps * bytes);
    } else {
      gather_at_edge (
          to + slot * i, source, places->x[i], places->y[i], points->x[i] == BEHIND, n_taps, bytes);
    }
  }
}

INLINE void
sample_nearest (guint8 *to, const Source *source, const Points *points, const Places *places,
    int count, int bytes)
{
  gather (to, source, points, places, count, bytes, 1, bytes);
}

INLINE void
sample_blended (guint8 *to, const Source *source, const Points *points, const Places *places,
    int count, int bytes)
{
  const int step = gs_blend_step (bytes);
  _Alignas(64) guint16 weights[2][RUN + 8];
  guint32 lanes[LANES];
  Words left, spread;
  Taps taps;

  gather (taps.bytes, source, points, places, count, 2 * step, 2, bytes);
  for (int i = 0; i < count; i++) {
    weights[0][i] = round_positive (places->x_fraction[i] * G_MAXUINT16);
    weights[1][i] = round_positive (places->y_fraction[i] * G_MAXUINT16);
  }
  /* A lane makes 8 bytes, from 8 / step pairs of texels and as many weights. */
  for (int i = 0; i < WORDS; i++) {
    int point = i % 8 / step;
    left[i] = (2 * step * point + MIN (i % step, bytes - 1)) << 8 | 0x80;
    spread[i] = (2 * point + 1) << 8 | 2 * point;
    lanes[i / 8] = i / 8 * 16 / step;
  }
  for (int i = 0; i < count * step; i += GS_VECTOR_BYTES) {
    Words halves[2];
    for (int h = 0; h < 2; h++) {
      int at = i + h * WORDS;
      Words w[2];
      for (int a = 0; a < 2; a++) {
        const guint8 *from = (const guint8 *) &weights[a][at / step];
        w[a] = step == 1 ? load_words (from) : shuffle (load_lanes (from, lanes), spread);
      }
      halves[h] =
          blend (load_words (&taps.bytes[2 * at]), load_words (&taps.bytes[TAP_ROW + 2 * at]), left,
              left + (guint16) (bytes << 8), w[0], w[1]);
    }
    store_some (to + i, narrow (halves[0], halves[1]), count * step - i);
  }
}

/* Puts each word of the points' rows of taps in an array of its own, a texel of 3 bytes as one. */
INLINE void
split_words (guint32 words[restrict MAX_TAPS][MAX_TAPS][RUN], const Taps *restrict taps, int count,
    int n_taps, int bytes)
{
  const int slot = n_taps * gs_blend_step (bytes);

  for (int r = 0; r < n_taps; r++) {
    for (int i = 0; i < count; i++) {
      for (int w = 0; w < slot / 4; w++)
        words[r][w][i] =
            load_texel (&taps->bytes[r * TAP_ROW + i * slot + w * (bytes == 3 ? 3 : 4)], 4);
    }
  }
}

/* Adds one component of every point to @texels. */
INLINE void
filter_component (guint32 *restrict texels, guint32 words[restrict MAX_TAPS][MAX_TAPS][RUN],
    float weights[restrict 2][MAX_TAPS][RUN], int position, int max, int count, int n_taps,
    int step)
{
  for (int i = 0; i < count; i++) {
    float sum = 0.5F;
#pragma GCC unroll 4
    for (int r = 0; r < n_taps; r++) {
      float row = 0;
#pragma GCC unroll 4
      for (int t = 0; t < n_taps; t++) {
        int bit = 8 * step * t;
        guint32 word = words[r][bit / 32][i];
        row += weights[0][t][i] * (float) (int) (word >> (bit % 32 + position) & max);
      }
      sum += weights[1][r][i] * row;
    }
    int code = MAX ((int) sum, 0);
    texels[i] |= (guint32) MIN (code, max) << position;
  }
}

INLINE void
find_weights (
    float weights[restrict 2][MAX_TAPS][RUN], const Places *restrict places, int count, int n_taps)
{
  for (int a = 0; a < 2; a++) {
    const float *f = a ? places->y_fraction : places->x_fraction;
    for (int i = 0; i < count; i++) {
#pragma GCC unroll 4
      for (int t = 0; t < n_taps; t++)
        weights[a][t][i] = n_taps == 4 ? cubic_weight (t, f[i]) : t ? f[i] : 1 - f[i];
    }
  }
}

INLINE guint32
common_bits (guint32 words[MAX_TAPS][MAX_TAPS][RUN], int count)
{
  guint32 common = G_MAXUINT32;

  for (int i = 0; i < count; i++) {
#pragma GCC unroll 16
    for (int t = 0; t < MAX_TAPS * MAX_TAPS; t++)
      common &= words[t / MAX_TAPS][t % MAX_TAPS][i];
  }
  return common;
}

/* With a cubic and texels of 4 bytes, @common gets the bits that all taps have. It may be NULL. */
INLINE void
sample_filtered (guint8 *to, const Source *source, const Points *points, const Places *places,
    guint32 *common, int count, int n_taps, int bytes)
{
  const int step = gs_blend_step (bytes);
  _Alignas(64) float weights[2][MAX_TAPS][RUN];
  _Alignas(64) guint32 words[MAX_TAPS][MAX_TAPS][RUN], texels[RUN] = { 0 };
  Taps taps;

  gather (taps.bytes, source, points, places, count, n_taps * step, n_taps, bytes);
  split_words (words, &taps, count, n_taps, bytes);
  find_weights (weights, places, count, n_taps);
  if (n_taps == 4 && bytes == 4 && common)
    *common = common_bits (words, count);
  for (int c = 0; c < GS_MAX_COMPONENTS; c++) {
    if (source->texel->position[c] >= 0) {
      filter_component (texels, words, weights, source->texel->position[c],
          (1 << source->texel->depth) - 1, count, n_taps, step);
    }
  }
  for (int i = 0; i < count; i++)
    store_texel (to + i * step, texels[i], step);
}

static void
sample (guint8 *to, const Source *source, const Points *points, const Places *places, int count,
    int n_taps, guint32 *common)
{
  int bytes = source->texel->bytes;

  if (n_taps == 1)
    FOR_1_TO_4 (bytes, sample_nearest, to, source, points, places, count);
  else if (n_taps == 4)
    FOR_1_TO_4 (bytes, sample_filtered, to, source, points, places, common, count, 4);
  else if (source->texel->depth == 8)
    FOR_1_TO_4 (bytes, sample_blended, to, source, points, places, count);
  else if (bytes == 2)
    sample_filtered (to, source, points, places, NULL, count, 2, 2);
  else
    sample_filtered (to, source, points, places, NULL, count, 2, 4);
}

/* ---- Where there is transparency ---- */

/* For each tap of each point. */
typedef struct {
  _Alignas(64) guint32 words[MAX_TAPS * MAX_TAPS][RUN];
} Texels;

typedef struct {
  _Alignas(64) float shares[MAX_TAPS * MAX_TAPS][RUN]; /* of each tap in the point's colour */
  _Alignas(64) guint32 applies[RUN];                   /* all bits, or none */
} Weighing;

INLINE void
gather_texels_as (Texels *restrict to, const Source *source, const Points *points,
    const Places *places, int count, int n_taps, int bytes)
{
  const int slot = n_taps * gs_blend_step (bytes);
  Taps taps;

  gather (taps.bytes, source, points, places, count, slot, n_taps, bytes);
  for (int r = 0; r < n_taps; r++) {
    for (int i = 0; i < count; i++) {
      for (int t = 0; t < n_taps; t++)
        to->words[r * n_taps + t][i] =
            load_texel (&taps.bytes[r * TAP_ROW + i * slot + t * bytes], bytes);
    }
  }
}

static void
gather_texels (Texels *to, const Source *source, const Points *points, const Places *places,
    int count, int n_taps)
{
  if (n_taps == 2)
    FOR_1_TO_4 (source->texel->bytes, gather_texels_as, to, source, points, places, count, 2);
  else
    FOR_1_TO_4 (source->texel->bytes, gather_texels_as, to, source, points, places, count, 4);
}

/* The alpha of each of @source's taps, where no source holds it. */
static void
find_alphas (Weighing *weighing, const GsCpuPass *pass, const Source *source, const Points *points,
    const Places *places, int count, int n_taps)
{
  const GsRect *rect = &pass->call->geometry->source;

  for (int tap = 0; tap < n_taps * n_taps; tap++) {
    for (int i = 0; i < count; i++) {
      int x = fold_tap (source->edges, places->x[i] + tap % n_taps, source->width);
      int y = fold_tap (source->edges, places->y[i] + tap / n_taps, source->height);
      weighing->shares[tap][i] = points->x[i] == BEHIND || (x | y) < 0 ? pass->backdrop[GS_ALPHA]
          : pass->is_opaque                                            ? 255
                            : gs_cpu_alpha_under (pass, rect->x / 2 + x, rect->y / 2 + y);
    }
  }
}

/* Turns the taps' alphas into their shares. They apply where alpha is uneven and anything shows. */
INLINE void
find_shares (Weighing *restrict weighing, const Places *restrict places, int count, int n_taps)
{
  _Alignas(64) float weights[2][MAX_TAPS][RUN];

  find_weights (weights, places, count, n_taps);
  for (int i = 0; i < count; i++) {
    float total = 0, first = weighing->shares[0][i];
    int is_uneven = 0;
#pragma GCC unroll 16
    for (int tap = 0; tap < n_taps * n_taps; tap++) {
      is_uneven |= weighing->shares[tap][i] != first;
      weighing->shares[tap][i] *= weights[0][tap % n_taps][i] * weights[1][tap / n_taps][i];
      total += weighing->shares[tap][i];
    }
    weighing->applies[i] = (is_uneven & (total >= 0.5F)) ? G_MAXUINT32 : 0;
    float inverse = 1 / MAX (total, 0.5F);
#pragma GCC unroll 16
    for (int tap = 0; tap < n_taps * n_taps; tap++)
      weighing->shares[tap][i] *= inverse;
  }
}

INLINE void
weigh_component (guint8 *restrict to, const Weighing *restrict weighing,
    const Texels *restrict taps, int position, int max, int count, int n_taps, int step)
{
  for (int i = 0; i < count; i++) {
    float sum = 0;
#pragma GCC unroll 16
    for (int tap = 0; tap < n_taps * n_taps; tap++)
      sum += weighing->shares[tap][i] * (float) (int) (taps->words[tap][i] >> position & max);
    guint32 code = (guint32) round_positive (limit (sum, 0, max)) << position;
    guint32 mask = (guint32) max << position & weighing->applies[i];
    store_texel (to + i * step, (load_texel (to + i * step, step) & ~mask) | (code & mask), step);
  }
}

/* Makes the colour that was sampled into @to again, for the sources on @lattice. */
INLINE void
weigh_lattice (guint8 *const *to, const GsCpuPass *pass, const GsJob *job, const Source *sources,
    int lattice, const Points *points, const Places *places, int count, int n_taps)
{
  int holder = lattice == GS_LATTICE_FULL ? job->alpha_source : -1, first = 0;
  Weighing weighing = { 0 };
  Texels taps;

  while (job->sources[first].lattice != lattice)
    first++;
  if (holder < 0) {
    find_alphas (&weighing, pass, &sources[first], points, places, count, n_taps);
  } else {
    int position = job->sources[holder].position[GS_ALPHA];
    gather_texels (&taps, &sources[holder], points, places, count, n_taps);
    for (int tap = 0; tap < n_taps * n_taps; tap++) {
      for (int i = 0; i < count; i++)
        weighing.shares[tap][i] = (int) (taps.words[tap][i] >> position & 255);
    }
  }
  find_shares (&weighing, places, count, n_taps);
  for (int s = first; s < job->n_sources; s++) {
    const GsTexel *texel = &job->sources[s];
    if (texel->lattice != lattice || !gs_texel_has_colour (texel))
      continue;
    if (s != holder)
      gather_texels (&taps, &sources[s], points, places, count, n_taps);
    for (int c = 0; c < 3; c++) {
      if (texel->position[c] >= 0) {
        FOR_1_TO_4 (gs_blend_step (texel->bytes), weigh_component, to[s], &weighing, &taps,
            texel->position[c], (1 << texel->depth) - 1, count, n_taps);
      }
    }
  }
}

/* Whether any point has taps both inside and outside a source of @axes. */
static gboolean
crosses_edge (const Places *places, const SampleAxis axes[2], int count, int n_taps)
{
  int width = axes[0].count, height = axes[1].count, any = 0;

  for (int i = 0; i < count; i++) {
    int x = places->x[i], y = places->y[i];
    any |= ((x < 0) | (x > width - n_taps) | (y < 0) | (y > height - n_taps)) & (x > -n_taps) &
        (x < width) & (y > -n_taps) & (y < height);
  }
  return any;
}

/* Looks at the rectangle around the points' taps, unless that would cost more than weighing them.
 */
static gboolean
may_be_uneven (const GsCpuPass *pass, int lattice, const Places *places, const SampleAxis axes[2],
    int count, int n_taps)
{
  const GsSpacing *spacings = pass->base.scheme.in[lattice];
  const GsRect *source = &pass->call->geometry->source;
  int left = G_MAXINT, top = G_MAXINT, right = G_MININT, bottom = G_MININT;

  if (pass->is_opaque)
    return crosses_edge (places, axes, count, n_taps);
  for (int i = 0; i < count; i++) {
    left = MIN (left, places->x[i]);
    top = MIN (top, places->y[i]);
    right = MAX (right, places->x[i] + n_taps);
    bottom = MAX (bottom, places->y[i] + n_taps);
  }
  if (left < 0 || top < 0 || right > axes[0].count || bottom > axes[1].count)
    return pass->base.scheme.config.edges != GS_EDGES_BORDER ||
        (right > 0 && bottom > 0 && left < axes[0].count && top < axes[1].count);

  GsRect taps = { left + (source->x >> spacings[0].shift), top + (source->y >> spacings[1].shift),
    right - left, bottom - top };
  return taps.width * taps.height > RUN * count ||
      gs_cpu_is_uneven (pass, gs_cpu_pixels_under (pass, lattice, taps));
}

/* Puts right the runs at @to, which were sampled with no notice of alpha. */
static void
heed_alpha (guint8 *const *to, const GsCpuPass *pass, int index, const Source *sources,
    const Points *points, int count)
{
  const GsScheme *scheme = &pass->base.scheme;
  const GsJob *job = &scheme->jobs[index];
  int n_taps = gs_warp_taps (scheme->config.method);
  Places places;

  for (int lattice = 0; lattice < GS_N_LATTICES && scheme->weighs; lattice++) {
    const SampleAxis *axes = pass->jobs[index].mapping.axes[lattice];
    if (!gs_job_reads (job, lattice))
      continue;
    find_places (&places, points, axes, n_taps, count);
    if (!may_be_uneven (pass, lattice, &places, axes, count, n_taps))
      continue;
    if (n_taps == 2)
      weigh_lattice (to, pass, job, sources, lattice, points, &places, count, 2);
    else
      weigh_lattice (to, pass, job, sources, lattice, points, &places, count, 4);
  }
  if (scheme->flattens)
    gs_cpu_flatten (pass, job, to, count);
}

/* Transparency shows in the alpha that was sampled into @to, unless negative weights hide it or it
 * lies under chroma. @common is the bits that all taps of a cubic have. */
static gboolean
may_be_transparent (
    const GsCpuPass *pass, const GsJob *job, guint8 *const *to, guint32 common, int count)
{
  const GsScheme *scheme = &pass->base.scheme;

  if (!scheme->weighs && !scheme->flattens)
    return FALSE;
  if (pass->is_opaque || gs_scheme_has_alpha_plane (scheme))
    return !pass->is_opaque || pass->backdrop[GS_ALPHA] != 255;
  if (scheme->config.method == GS_METHOD_BICUBIC)
    return !gs_cpu_is_opaque ((const guint8 *) &common, &scheme->alpha, 1);
  return !gs_cpu_is_opaque (to[job->alpha_source], &scheme->alpha, count);
}

/* ---- Rows ---- */

static Source
find_source (const GsCpuPass *pass, int job, int index)
{
  const GsTexel *texel = &pass->base.scheme.jobs[job].sources[index];
  const GsMapping *mapping = &pass->jobs[job].mapping;
  const SampleAxis *axes = mapping->axes[texel->lattice];
  Source source = { texel, pass->opaque_row, 0, axes[0].count, axes[1].count,
    pass->base.scheme.config.edges, mapping->borders[index], 0 };

  if (gs_texel_has_colour (texel) || !pass->is_opaque) {
    const GsPlane *plane = &pass->call->in->planes[texel->plane];
    source.origin = plane->buffer->data + mapping->origins[index];
    source.stride = plane->stride;
  }
  return source;
}

static void
warp_run (const GsCpuPass *pass, int index, Source *sources, int x, int y, int count)
{
  const GsJob *job = &pass->base.scheme.jobs[index];
  int n_taps = gs_warp_taps (pass->base.scheme.config.method);
  const GsTexel *placed = NULL;
  gboolean direct = pass->jobs[index].direct && (n_taps == 1 || job->sources[0].bytes != 3);
  _Alignas(64) guint8 sampled[GS_MAX_COMPONENTS][4 * RUN];
  guint8 *to[GS_MAX_COMPONENTS];
  GsRun runs[GS_MAX_COMPONENTS];
  guint32 common = 0;
  Points points;
  Places places;

  for (const GsTexel *sink = job->sinks; sink < job->sinks + job->n_sinks; sink++) {
    for (int i = 0; i < RUN * sink->bytes; i += CACHE_LINE)
      prefetch (gs_cpu_target (pass, sink, x, y), RUN * sink->bytes + i);
  }
  find_points (&points, pass, index, x, y, count);
  for (int s = 0; s < job->n_sources; s++) {
    const GsTexel *texel = sources[s].texel;
    to[s] = direct && s < job->n_sinks ? gs_cpu_target (pass, &job->sinks[s], x, y) : sampled[s];
    runs[s] = (GsRun){ to[s], n_taps == 1 ? texel->bytes : gs_blend_step (texel->bytes) };
    if (sources[s].origin == pass->opaque_row && sources[s].border == 255) {
      memset (to[s], 255, count);
      continue;
    }
    if (!placed || texel->lattice != placed->lattice)
      find_places (&places, &points, pass->jobs[index].mapping.axes[texel->lattice], n_taps, count);
    placed = texel;
    sources[s].turn++;
    sample (to[s], &sources[s], &points, &places, count, n_taps, pass->is_opaque ? NULL : &common);
  }
  if (may_be_transparent (pass, job, to, common, count))
    heed_alpha (to, pass, index, sources, &points, count);
  if (!direct)
    gs_cpu_store (pass, job, runs, x, y, count);
}

static void
warp_rows (const GsCpuPass *pass, int index, int first, int end, const GsScratch *scratch)
{
  const GsJob *job = &pass->base.scheme.jobs[index];
  Source sources[GS_MAX_COMPONENTS];

  for (int s = 0; s < job->n_sources; s++)
    sources[s] = find_source (pass, index, s);
  for (int x = 0; x < job->size[0]; x += RUN) {
    for (int y = first; y < end; y++)
      warp_run (pass, index, sources, x, y, MIN (job->size[0] - x, RUN));
  }
}

const GsRowsFunc GS_ISA_NAME (gs_cpu_warp_rows) = warp_rows;
