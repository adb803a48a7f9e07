/* Convolution in integers. A 32-bit word holds two channels of 16 bits, or with GS_BYTES four of 8,
 * and one instruction adds the products of a word's channels to a sum. */
#include "nn/exec/cpu/simd/tile.h"

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

/* GAIN is about how many times as fast as the dense kernel this one is. */
#if !defined(GS_BYTES)
typedef gint16 Element;
#define KERNELS gs_cpu_short_kernels
#if defined(__SSE2__) && GS_VECTOR_BYTES < 64
#define GAIN 1.6f
#else
#define GAIN 1.0f
#endif
#else
#ifdef GS_NEON
typedef gint8 Element;
#else
typedef guint8 Element;
#endif
#define KERNELS gs_cpu_byte_kernels
#define GAIN 3.5f
#endif

#define PER_WORD ((int) (4 / sizeof (Element)))

/* One register is left for the products, where they are not added at once. */
#define VECTORS (REGISTERS == 32 ? 4 : 2)
#define PIXELS 6

typedef gint32 Word __attribute__ ((may_alias));
typedef gint32 Words __attribute__ ((vector_size (GS_VECTOR_BYTES), aligned (4), may_alias));
typedef Element Elements __attribute__ ((vector_size (LANES * sizeof (Element))));
typedef Mask Sums[PIXELS][VECTORS];

INLINE Mask
add_products (Mask sum, Mask in, Mask weights)
{
#if defined(GS_BYTES) && defined(__AVX512VNNI__)
  return (Mask) _mm512_dpbusd_epi32 ((__m512i) sum, (__m512i) in, (__m512i) weights);
#elif defined(GS_BYTES) && defined(__AVXVNNI__)
  return (Mask) _mm256_dpbusd_avx_epi32 ((__m256i) sum, (__m256i) in, (__m256i) weights);
#elif defined(GS_BYTES) && defined(__ARM_FEATURE_DOTPROD)
  return (Mask) vdotq_s32 ((int32x4_t) sum, (int8x16_t) weights, (int8x16_t) in);
#elif !defined(GS_BYTES) && defined(__SSE2__)
#if GS_VECTOR_BYTES == 64
  sum += (Mask) _mm512_madd_epi16 ((__m512i) in, (__m512i) weights);
#elif GS_VECTOR_BYTES == 32
  sum += (Mask) _mm256_madd_epi16 ((__m256i) in, (__m256i) weights);
#else
  sum += (Mask) _mm_madd_epi16 ((__m128i) in, (__m128i) weights);
#endif
  /* Compilers otherwise regroup the additions, and run out of registers. */
  __asm__("" : "+v"(sum));
  return sum;
#else
  typedef guint32 Bits __attribute__ ((vector_size (GS_VECTOR_BYTES)));
  const int bits = 32 / PER_WORD, rest = 32 - bits;
  UNROLL
  for (int i = 0; i < PER_WORD; i++) {
    Bits top = (Bits) in << i * bits;
    sum += ((Element) -1 < 0 ? (Mask) top >> rest : (Mask) (top >> rest)) *
        ((Mask) ((Bits) weights << i * bits) >> rest);
  }
  return sum;
#endif
}

/* Adds the run of @depth words that starts at @pixel for the tile's first pixel. */
INLINE void
add_run (
    Sums sums, TileShape shape, const Word *pixel, gssize stride, const Word *weights, gssize depth)
{
  const Word *pixels[PIXELS];
  FOR_PIXELS (shape, m)
    pixels[m] = pixel + m * stride;
#pragma GCC unroll 2
  for (gssize k = 0; k < depth; k++) {
    Mask w[VECTORS];
    FOR_VECTORS (shape, n)
      w[n] = *(const Words *) (weights + (k * shape.vectors + n) * LANES);
    FOR_PIXELS (shape, m) {
      const Mask in = pixels[m][k] + (Mask){ 0 };
      FOR_VECTORS (shape, n)
        sums[m][n] = add_products (sums[m][n], in, w[n]);
    }
  }
}

INLINE void
add_window (Sums sums, TileShape shape, const GsCpuSource *source, const Word *weights)
{
  /* Taps that lie end to end count as one deep one. */
  const int runs = source->dilation == 1 ? 1 : source->taps;
  const gssize depth = (gssize) source->channels * (source->taps / runs);
  const gssize stride = (gssize) source->step * source->stride;

  for (int r = 0; r < source->n_rows; r++) {
    const Word *pixel = (const Word *) source->rows[r] + shape.x * stride;
    for (int t = 0; t < runs; t++, weights += depth * shape.vectors * LANES) {
      add_run (sums, shape, pixel, stride, weights, depth);
      pixel += (gssize) source->dilation * source->stride;
    }
  }
}

typedef struct {
  const GsCpuSource *source;
  const GsCpuIntegerWeights *weights;
  const GsCpuTarget *target;
  Word *totals; /* of each pixel's window, where the weights have offsets */
  const Word *panel;
  int first_vector; /* or -1, to find the totals */
} Job;

INLINE void
finish_sums (Sums sums, TileShape shape, const Job *job)
{
  const GsCpuIntegerWeights *weights = job->weights;
  Tile tile;

  FOR_VECTORS (shape, n) {
    const gssize channel = shape.channel + tile_offset (shape, n);
    const Vec scale = load (weights->scales + channel), bias = load (weights->bias + channel);
    if (PER_WORD == 4 && weights->ones) {
      FOR_PIXELS (shape, m)
        sums[m][n] += *(const Words *) (weights->offsets + channel) * job->totals[shape.x + m];
    }
    FOR_PIXELS (shape, m)
      tile[m][n] = __builtin_convertvector(sums[m][n], Vec) * scale + bias;
  }
  tile_finish (tile, shape, job->target);
}

INLINE void
run_tiles (const Job *job, int x, int end, int pixels, int vectors)
{
  const gboolean totals = PER_WORD == 4 && vectors == 1 && job->first_vector < 0;
  TileShape shape = tile_shape (pixels, vectors, x, job->first_vector, job->target->channels);

  for (; shape.x < end; shape.x += pixels) {
    Sums sums;
    FOR_TILE (shape, m, n)
      sums[m][n] = totals
          ? (Mask){ 0 }
          : (Mask) load (job->weights->starts + shape.channel + tile_offset (shape, n));
    add_window (sums, shape, job->source, job->panel);
    if (totals) {
      FOR_PIXELS (shape, m)
        job->totals[shape.x + m] = sums[m][0][0];
    } else {
      finish_sums (sums, shape, job);
    }
  }
}

#define DEFINE_TILES(pixels, vectors) \
  static void sums_##pixels##x##vectors (const Job *job, int x, int end) \
  { \
    if ((vectors) <= VECTORS) \
      run_tiles (job, x, end, pixels, MIN (vectors, VECTORS)); \
  }
#define LIST_TILES(pixels, vectors) sums_##pixels##x##vectors,
#define EACH_HEIGHT(F, vectors) \
  F (1, vectors) F (2, vectors) F (3, vectors) F (4, vectors) F (5, vectors) F (6, vectors)
#define EACH_SHAPE(F) EACH_HEIGHT (F, 1) EACH_HEIGHT (F, 2) EACH_HEIGHT (F, 3) EACH_HEIGHT (F, 4)

EACH_SHAPE (DEFINE_TILES)

static void
run_panel (const Job *job, int vectors)
{
  static void (*const funcs[]) (const Job *, int, int) = { EACH_SHAPE (LIST_TILES) };
  const GsCpuCover cover = gs_cpu_cover_row (job->target->width, PIXELS);

  if (cover.split > 0)
    funcs[(vectors - 1) * PIXELS + cover.small](job, 0, cover.split);
  funcs[(vectors - 1) * PIXELS + cover.small - 1](job, cover.split, job->target->width);
}

static void
convolve (const GsCpuSource *source, const GsCpuIntegerWeights *weights, const GsCpuTarget *target,
    float *scratch)
{
  const gssize depth = (gssize) source->n_rows * source->taps * source->channels;
  Job job = { source, weights, target, (Word *) scratch, weights->ones, -1 };

  if (weights->ones)
    run_panel (&job, 1);
  job.panel = weights->panels;
  job.first_vector = 0;
  for (int left = gs_cpu_ceil_div (target->channels, LANES); left > 0;) {
    const int vectors = gs_cpu_even_share (left, VECTORS);
    run_panel (&job, vectors);
    job.panel += depth * vectors * LANES;
    job.first_vector += vectors;
    left -= vectors;
  }
}

INLINE Elements
narrow_vector (Vec x, float per_step, int zero)
{
  const Mask whole = to_low_bits (x * per_step, zero);

#if defined(GS_BYTES) && defined(__AVX512F__)
  return (Elements) _mm512_cvtepi32_epi8 ((__m512i) whole);
#else
  /* GCC converts one lane at a time unless each step halves the width. */
  typedef gint16 Shorts __attribute__ ((vector_size (GS_VECTOR_BYTES / 2)));
  return __builtin_convertvector(__builtin_convertvector(whole, Shorts), Elements);
#endif
}

static void
narrow (float *words, const float *in, GsCpuLines pixels, float per_step, int zero)
{
  if (pixels.length % PER_WORD == 0)
    pixels = (GsCpuLines){ 1, pixels.count * pixels.length };

  const gsize pitch = (gsize) gs_cpu_ceil_div (pixels.length, PER_WORD) * PER_WORD;
  Element *out = (Element *) words;

  /* A picture's pixels are so small that a vector takes several. */
  for (; pixels.length == 3 && pixels.count >= LANES / 4; pixels.count -= LANES / 4) {
    const Vec spread = shuffle (load (in), load (in), lane_numbers () - lane_numbers () / 4);
    const Elements whole = narrow_vector (spread, per_step, zero);
    memcpy (out, &whole, sizeof whole);
    in += LANES / 4 * 3;
    out += LANES;
  }

  /* A vector may spill into the pixels that are yet to be written. */
  for (gsize room = pixels.count * pitch; room > 0;
       room -= pitch, out += pitch, in += pixels.length) {
    gsize i = 0;
    for (const gsize end = MIN (pitch, room - MIN (room, LANES - 1)); i < end; i += LANES) {
      const Elements whole = narrow_vector (load (in + i), per_step, zero);
      memcpy (out + i, &whole, sizeof whole);
    }
    if (i < pitch) {
      const Elements last = narrow_vector (load (in + i), per_step, zero);
      memcpy (out + i, &last, (pitch - i) * sizeof (Element));
    }
  }
}

static void
narrow_part (
    float *words, int pitch, const float *in, GsCpuPart part, gsize width, float per_step, int zero)
{
  for (gsize x = 0; x < width; x++, words += pitch, in += part.stride) {
    for (gssize i = 0; i < part.channels; i += LANES) {
      const Elements whole = narrow_vector (load (in + part.first + i), per_step, zero);
      memcpy ((Element *) words + i, &whole, sizeof whole);
    }
  }
}

const GsCpuIntegerKernels GS_ISA_NAME (KERNELS) = {
  .per_word = PER_WORD,
  .least = PER_WORD == 2 ? G_MININT16
      : (Element) -1 < 0 ? G_MININT8
                         : 0,
  .panel_vectors = VECTORS,
  .gain = GAIN,
  .narrow = narrow,
  .narrow_part = narrow_part,
  .convolve = convolve,
};
