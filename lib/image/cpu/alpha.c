/* Transparency. The samplers take no notice of it, and their results are put right here, only where
 * there is any. Every format with alpha has 8 bits, in texels of 1 or 4 bytes. */
#include "image/cpu/cpu.h"
#include "image/cpu/simd.h"

/* A resize looks for uneven alpha under this many samples at a time. */
#define STRETCH 32

typedef int Int4 __attribute__ ((vector_size (16)));

static const Int4 byte_shifts = { 0, 8, 16, 24 };

gboolean
gs_cpu_is_opaque (const guint8 *texels, const GsTexel *texel, int count)
{
  enum { STEP = 4 * GS_VECTOR_BYTES };
  guint32 mask = 255U << texel->position[GS_ALPHA], common = G_MAXUINT32;
  Words all = ~(Words){ 0 };
  int i = 0;

  if (texel->bytes == 1)
    return texels[0] == 255 && memcmp (texels, texels + 1, count - 1) == 0;
  for (; i + STEP <= 4 * count; i += STEP) {
    for (int v = 0; v < STEP; v += GS_VECTOR_BYTES)
      all &= load_words (texels + i + v);
  }
  for (int w = 0; w < GS_VECTOR_BYTES; w += 4)
    common &= load_texel ((const guint8 *) &all + w, 4);
  for (; i < 4 * count; i += 4)
    common &= load_texel (texels + i, 4);
  return (common & mask) == mask;
}

INLINE gboolean
is_uneven (const GsCpuPass *pass, GsRect rect, int bytes)
{
  guint32 first = load_texel (gs_cpu_alpha_texel (pass, rect.x, rect.y), bytes), changes = 0;

  for (int y = rect.y; y < rect.y + rect.height; y++) {
    const guint8 *texels = gs_cpu_alpha_texel (pass, rect.x, y);
    for (int i = 0; i < rect.width; i++)
      changes |= load_texel (texels + i * bytes, bytes) ^ first;
  }
  return (changes >> pass->base.scheme.alpha.position[GS_ALPHA] & 255) != 0;
}

gboolean
gs_cpu_is_uneven (const GsCpuPass *pass, GsRect rect)
{
  return pass->base.scheme.alpha.bytes == 4 ? is_uneven (pass, rect, 4) : is_uneven (pass, rect, 1);
}

/* ---- Weighing a resize's taps ---- */

/* Sums @count columns of taps from @first, with a lane for each byte. Lane @lane sums the weights.
 */
INLINE void
weigh_down (Float4 *restrict sums, const GsCpuPass *pass, const GsCpuRow *row, int first, int count,
    int lane, int bytes)
{
  gboolean is_chroma = row->texel->lattice == GS_LATTICE_CHROMA;
  guint32 keep = ~(255U << 8 * lane), one = 1U << 8 * lane;

  memset (sums, 0, count * sizeof *sums);
  for (int r = 0; r < row->n_rows; r++) {
    const guint8 *texels = row->top + r * row->stride + first * bytes;
    const guint8 *alphas = gs_cpu_alpha_texel (pass, first, row->y + r);
    float weight = row->row_weights[r];
    for (int i = 0; i < count; i++) {
      float alpha = bytes == 4 ? texels[4 * i + lane]
          : is_chroma          ? gs_cpu_alpha_under (pass, first + i, row->y + r)
                               : alphas[i];
      int word = (load_texel (texels + i * bytes, bytes) & keep) | one;
      Int4 values = ((Int4){ 0 } + word) >> byte_shifts & 255;
      sums[i] += __builtin_convertvector(values, Float4) * (weight * alpha);
    }
  }
}

INLINE void
weigh_stretch (guint8 *to, const GsCpuPass *pass, const GsCpuRow *row, Float4 *sums, int first,
    int count, int bytes)
{
  const GsTaps *taps = row->across;
  int lane = bytes == 4 ? row->texel->position[GS_ALPHA] / 8 : 3, n_taps = taps->n_taps;
  int left = taps->starts[first];
  guint32 keep = 255U << 8 * lane;
  _Alignas(64) float totals[STRETCH], values[STRETCH][4];

  weigh_down (sums, pass, row, left, taps->starts[first + count - 1] + n_taps - left, lane, bytes);
  for (int i = 0; i < count; i++) {
    const Float4 *from = &sums[taps->starts[first + i] - left];
    const float *weights = &taps->weights[(gsize) (first + i) * n_taps];
    Float4 sum = { 0 };
    for (int t = 0; t < n_taps; t++)
      sum += from[t] * weights[t];
    memcpy (values[i], &sum, sizeof sum);
    totals[i] = values[i][lane];
  }
  for (int i = 0; i < count; i++, to += bytes) {
    guint32 plain = load_texel (to, bytes), word = 0;
    float inverse = 1 / MAX (totals[i], 0.5F);
    for (int b = 0; b < bytes; b++)
      word |= (guint32) round_positive (limit (values[i][b] * inverse, 0, 255)) << 8 * b;
    store_texel (to, totals[i] < 0.5F ? plain : (word & ~keep) | (plain & keep), bytes);
  }
}

INLINE void
weigh_row (guint8 *to, const GsCpuPass *pass, const GsCpuRow *row, Float4 *sums, int bytes)
{
  for (int first = 0; first < row->across->target.count; first += STRETCH) {
    int count = MIN (row->across->target.count - first, STRETCH);
    if (gs_cpu_is_uneven (pass, gs_cpu_row_pixels (pass, row, first, count)))
      weigh_stretch (to + first * bytes, pass, row, sums, first, count, bytes);
  }
}

void
gs_cpu_weigh_row (guint8 *texels, const GsCpuPass *pass, const GsCpuRow *row, float *sums)
{
  if (row->texel->bytes == 4)
    weigh_row (texels, pass, row, (Float4 *) sums, 4);
  else
    weigh_row (texels, pass, row, (Float4 *) sums, 1);
}

/* ---- Flattening ---- */

INLINE void
flatten (guint8 *texels, const guint8 *alphas, int position, guint32 behind, int count, int bytes)
{
  for (int i = 0; i < count; i++) {
    guint32 word = load_texel (texels + i * bytes, bytes), result = 0;
    guint32 alpha = bytes == 4 ? word >> position & 255 : alphas[i];
    /* Two bytes at a time. (x + 128) * 257 >> 16 is x / 255, rounded. */
    for (int odd = 0; odd < MIN (bytes, 2); odd++) {
      guint32 sums = (word >> 8 * odd & 0xFF00FF) * alpha +
          (behind >> 8 * odd & 0xFF00FF) * (255 - alpha) + 0x800080;
      result |= ((sums + (sums >> 8 & 0xFF00FF)) >> 8 & 0xFF00FF) << 8 * odd;
    }
    store_texel (texels + i * bytes, bytes == 4 ? result | 255U << position : result, bytes);
  }
}

void
gs_cpu_flatten (const GsCpuPass *pass, const GsJob *job, guint8 *const *texels, int count)
{
  const guint8 *alphas = texels[job->alpha_source];
  int position = job->sources[job->alpha_source].position[GS_ALPHA];

  if (job->sources[0].bytes == 4) {
    flatten (texels[0], NULL, position, gs_texel_pack (&job->sources[0], pass->backdrop), count, 4);
    return;
  }
  for (int s = 0; s < job->alpha_source; s++)
    flatten (texels[s], alphas, 0, gs_texel_pack (&job->sources[s], pass->backdrop), count, 1);
}
