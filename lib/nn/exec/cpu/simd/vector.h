/* One vector of floats, at the width that this build of the templates is for. */
#pragma once

#include "nn/exec/cpu/simd/kernels.h"

#include <math.h>
#include <string.h>

#if defined(__AVX512F__)
#include <immintrin.h>
#define NATIVE(operation) _mm512_##operation##_ps
#elif defined(__AVX2__) && GS_VECTOR_BYTES == 32
#include <immintrin.h>
#define NATIVE(operation) _mm256_##operation##_ps
#elif defined(__SSE2__) && GS_VECTOR_BYTES == 16
#include <xmmintrin.h>
#define NATIVE(operation) _mm_##operation##_ps
#elif defined(GS_NEON)
#include <arm_neon.h>
#define NATIVE(operation) v##operation##q_f32
#endif

#define LANES (GS_VECTOR_BYTES / 4)
#if GS_VECTOR_BYTES == 64 || defined(__aarch64__)
#define REGISTERS 32
#else
#define REGISTERS 16
#endif
#define PANEL_VECTORS (REGISTERS == 32 ? 4 : 3)

/* Tiles are arrays that must end up in registers, so their bounds are constants after inlining, and
 * every loop over them is unrolled. A sanitizer would take minutes to compile that. */
#ifdef GS_SANITIZED
#define INLINE static __attribute__ ((noinline, unused))
#define UNROLL
#else
#define INLINE static inline __attribute__ ((always_inline))
#ifdef __clang__
#define UNROLL _Pragma ("clang loop unroll(full)")
#else
#define UNROLL _Pragma ("GCC unroll 32")
#endif
#endif

typedef float Vec __attribute__ ((vector_size (GS_VECTOR_BYTES)));
typedef gint32 Mask __attribute__ ((vector_size (GS_VECTOR_BYTES)));
typedef float Unaligned __attribute__ ((vector_size (GS_VECTOR_BYTES), aligned (4)));

GsCpuConvFunc GS_ISA_NAME (gs_cpu_depthwise);
GsCpuAttendFunc GS_ISA_NAME (gs_cpu_attend);
GsCpuTransposeFunc GS_ISA_NAME (gs_cpu_transpose);
extern const GsCpuWinogradKernels GS_ISA_NAME (gs_cpu_winograd_kernels);
extern const GsCpuSpatialKernels GS_ISA_NAME (gs_cpu_spatial_kernels);
extern const GsCpuFlatKernels GS_ISA_NAME (gs_cpu_flat_kernels);
extern const GsCpuAxisKernels GS_ISA_NAME (gs_cpu_axis_kernels);

/* Hides where a pointer came from. Compilers otherwise work out every address of a tile ahead of
 * the loop, and then have no registers to keep them in. */
#define OPAQUE(pointer) __asm__("" : "+r"(pointer))

INLINE Vec
splat (float value)
{
  return value - (Vec){ 0 };
}

INLINE Vec
load (const float *from)
{
  return *(const Unaligned *) from;
}

INLINE void
store (float *to, Vec value)
{
  *(Unaligned *) to = value;
}

/* Stores the first @count lanes, or all if there are no more. AVX2's masked store is slower than
 * these branches on AMD. */
INLINE void
store_some (float *to, Vec value, gsize count)
{
  if (G_LIKELY (count >= LANES)) {
    store (to, value);
    return;
  }
  float lanes[LANES];
  store (lanes, value);
  int done = 0;
  UNROLL
  for (int piece = LANES / 2; piece > 0; piece /= 2) {
    if (count & piece) {
      memcpy (to + done, lanes + done, piece * sizeof (float));
      done += piece;
    }
  }
}

INLINE Vec
choose (Mask mask, Vec yes, Vec no)
{
#if defined(__AVX2__) && GS_VECTOR_BYTES == 32
  return _mm256_blendv_ps (no, yes, (Vec) mask);
#else
  return (Vec) ((mask & (Mask) yes) | (~mask & (Mask) no));
#endif
}

/* Lane i is lane @picks[i] of a, then b. The picks must be constants after inlining. */
INLINE Vec
shuffle (Vec a, Vec b, Mask picks)
{
#ifdef __clang__
  Vec result;
  UNROLL
  for (int i = 0; i < LANES; i++)
    result[i] = (picks[i] < LANES ? a : b)[picks[i] % LANES];
  return result;
#else
  return __builtin_shuffle (a, b, picks);
#endif
}

INLINE Mask
lane_numbers (void)
{
#if LANES == 4
  return (Mask){ 0, 1, 2, 3 };
#elif LANES == 8
  return (Mask){ 0, 1, 2, 3, 4, 5, 6, 7 };
#else
  return (Mask){ 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };
#endif
}

/* The sums of neighbouring lanes: a's, then b's. */
INLINE Vec
add_pairs (Vec a, Vec b)
{
#if defined(__AVX2__) && GS_VECTOR_BYTES == 32
  Vec sums = _mm256_shuffle_ps (a, b, 0x88) + _mm256_shuffle_ps (a, b, 0xDD);
  return (Vec) _mm256_permute4x64_pd ((__m256d) sums, 0xD8);
#else
  return shuffle (a, b, 2 * lane_numbers ()) + shuffle (a, b, 2 * lane_numbers () + 1);
#endif
}

/* The @count floats at @from, over and over. */
INLINE Vec
load_repeated (const float *from, int count)
{
  typedef gint64 Pairs __attribute__ ((vector_size (GS_VECTOR_BYTES)));
  if (count == 1)
    return splat (*from);
  if (count == 2) {
    gint64 pair;
    memcpy (&pair, from, sizeof pair);
    return (Vec) (pair + (Pairs){ 0 });
  }
#if defined(__AVX512F__)
  return count == 4 ? _mm512_broadcast_f32x4 (_mm_loadu_ps (from))
                    : _mm512_broadcast_f32x8 (_mm256_loadu_ps (from));
#elif defined(__AVX2__) && GS_VECTOR_BYTES == 32
  return count == 4 ? (Vec) _mm256_broadcast_ps ((const __m128 *) from) : load (from);
#else
  return shuffle (load (from), load (from), lane_numbers () % count);
#endif
}

/* Both pass on a NaN in @b. */
INLINE Vec
maximum (Vec a, Vec b)
{
#ifdef NATIVE
  return NATIVE (max) (a, b);
#else
  return choose (a > b, a, b);
#endif
}

INLINE Vec
minimum (Vec a, Vec b)
{
#ifdef NATIVE
  return NATIVE (min) (a, b);
#else
  return choose (a < b, a, b);
#endif
}

INLINE Vec
clip (Vec x, float low, float high)
{
  return minimum (splat (high), maximum (splat (low), x));
}

/* Under 2^22. Halves go to even. */
INLINE Vec
round_small (Vec x)
{
  return x + 0x1.8p23f - 0x1.8p23f;
}

/* Adding 1.5 * 2^23 leaves the whole number nearest to @x + @offset in the low bits. */
INLINE Mask
to_low_bits (Vec x, int offset)
{
  return (Mask) (x + (0x1.8p23f + offset));
}

INLINE Vec
prelu (Vec x, Vec slope)
{
#if defined(__AVX2__) && GS_VECTOR_BYTES == 32
  return _mm256_blendv_ps (x, x * slope, x);
#else
  return choose (x < 0, x * slope, x);
#endif
}

INLINE Vec
hard_swish (Vec x)
{
  return x * clip (x * (1.0f / 6) + 0.5f, 0, 1);
}

/* 2^n * 2^r, where n is whole and |r| <= 1 / 2, with a polynomial fitted to 2^r within 1e-7. */
INLINE Vec
exponential_in_range (Vec x)
{
  /* Adding this leaves n + 127, the exponent field of 2^n, in the low bits. */
  const float shifter = 0x1.8p23f + 127;

  Vec shifted = x * (float) M_LOG2E + shifter;
  Vec r = x * (float) M_LOG2E - (shifted - shifter);
  Vec series = ((r * 0.00132647273f + 0.00967151305f) * r + 0.0555073375f) * r + 0.240222421f;
  return ((series * r + 0.693146978f) * r + 1) * (Vec) ((Mask) shifted << 23);
}

/* Results under 1.7e-38 become 0, and those over 2.4e38 infinite. */
INLINE Vec
exponential (Vec x)
{
  return exponential_in_range (clip (x, -88, 88.8f));
}

/* The same where @x is not positive. */
INLINE Vec
decay (Vec x)
{
  return exponential_in_range (maximum (splat (-88), x));
}
