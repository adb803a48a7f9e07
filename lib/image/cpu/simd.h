/* The few vector operations that compilers do not find by themselves, for each instruction set.
 * Everything else in the templates is plain loops, written to vectorise. */
#pragma once

#include <string.h>

#include "base/isa.h"

#define INLINE static inline __attribute__ ((always_inline, unused))

/* A vector is made of 16-byte lanes, and bytes move only within their lane. */
#define LANES (GS_VECTOR_BYTES / 16)
#define WORDS (GS_VECTOR_BYTES / 2)

typedef guint16 Words __attribute__ ((vector_size (GS_VECTOR_BYTES)));
typedef float Float4 __attribute__ ((vector_size (16)));

/* load_lanes (base, offsets)  lane i from base + offsets[i]
 * shuffle (v, indices)        each byte from that byte of its lane, or 0 for index 0x80
 * multiply_high (a, b)        a * b >> 16
 * narrow (a, b)               the words of a and then b, all below 256, as bytes */

#if GS_VECTOR_BYTES > 16
#include <immintrin.h>

INLINE __m256i
load_two_lanes (const guint8 *base, const guint32 *offsets)
{
  return _mm256_loadu2_m128i (
      (const __m128i *) (base + offsets[1]), (const __m128i *) (base + offsets[0]));
}
#endif

#if GS_VECTOR_BYTES == 64

#define load_lanes(base, offsets) \
  ((Words) _mm512_inserti64x4 (_mm512_castsi256_si512 (load_two_lanes (base, offsets)), \
      load_two_lanes (base, (offsets) + 2), 1))
#define shuffle(v, indices) ((Words) _mm512_shuffle_epi8 ((__m512i) (v), (__m512i) (indices)))
#define multiply_high(a, b) ((Words) _mm512_mulhi_epu16 ((__m512i) (a), (__m512i) (b)))
#define narrow(a, b) \
  ((Words) _mm512_permutexvar_epi64 (_mm512_setr_epi64 (0, 2, 4, 6, 1, 3, 5, 7), \
      _mm512_packus_epi16 ((__m512i) (a), (__m512i) (b))))

#elif GS_VECTOR_BYTES == 32

#define load_lanes(base, offsets) ((Words) load_two_lanes (base, offsets))
#define shuffle(v, indices) ((Words) _mm256_shuffle_epi8 ((__m256i) (v), (__m256i) (indices)))
#define multiply_high(a, b) ((Words) _mm256_mulhi_epu16 ((__m256i) (a), (__m256i) (b)))
#define narrow(a, b) \
  ((Words) _mm256_permute4x64_epi64 (_mm256_packus_epi16 ((__m256i) (a), (__m256i) (b)), 0xD8))

#elif defined(GS_NEON)
#include <arm_neon.h>

#define load_lanes(base, offsets) ((Words) vld1q_u8 ((base) + (offsets)[0]))
#define shuffle(v, indices) ((Words) vqtbl1q_u8 ((uint8x16_t) (v), (uint8x16_t) (indices)))
#define narrow(a, b) ((Words) vuzp1q_u8 ((uint8x16_t) (a), (uint8x16_t) (b)))

INLINE Words
multiply_high (Words a, Words b)
{
  uint32x4_t low = vmull_u16 (vget_low_u16 ((uint16x8_t) a), vget_low_u16 ((uint16x8_t) b));
  uint32x4_t high = vmull_high_u16 ((uint16x8_t) a, (uint16x8_t) b);

  return (Words) vuzp2q_u16 ((uint16x8_t) low, (uint16x8_t) high);
}

#else

typedef guint8 Bytes __attribute__ ((vector_size (16)));

#define load_lanes(base, offsets) load_words ((base) + (offsets)[0])

INLINE Words
shuffle (Words v, Words indices)
{
  Bytes result = { 0 };

  for (int i = 0; i < 16; i++)
    result[i] = ((Bytes) indices)[i] < 16 ? ((Bytes) v)[((Bytes) indices)[i]] : 0;
  return (Words) result;
}

INLINE Words
multiply_high (Words a, Words b)
{
  for (int i = 0; i < WORDS; i++)
    a[i] = (guint32) a[i] * b[i] >> 16;
  return a;
}

INLINE Words
narrow (Words a, Words b)
{
  Bytes result = { 0 };

  for (int i = 0; i < WORDS; i++) {
    result[i] = a[i];
    result[WORDS + i] = b[i];
  }
  return (Words) result;
}

#endif

INLINE Words
load_words (const void *from)
{
  Words v;

  memcpy (&v, from, sizeof v);
  return v;
}

#define CACHE_LINE 64

/* The processor's own prefetching stops at every page, and cannot follow a slanted line. The
 * address may lie outside any buffer. */
INLINE void
prefetch (const void *base, gssize offset)
{
  __builtin_prefetch ((const void *) ((guintptr) base + offset), 0, 2);
}

/* Unlike lrintf(), this vectorises everywhere. What is below zero stays at or below it. */
INLINE int
round_positive (float value)
{
  float raised = value + 0.5F;

  return (int) raised;
}

/* Little-endian texels at any alignment. */
INLINE guint32
load_texel (const guint8 *from, int bytes)
{
  guint16 half;
  guint32 word;

  if (bytes == 1)
    return *from;
  if (bytes == 4) {
    memcpy (&word, from, 4);
    return word;
  }
  memcpy (&half, from, 2);
  return bytes == 3 ? half | from[2] << 16 : half;
}

INLINE void
store_texel (guint8 *to, guint32 word, int bytes)
{
  guint16 half = word;

  if (bytes == 1)
    *to = word;
  else if (bytes == 4)
    memcpy (to, &word, 4);
  else
    memcpy (to, &half, 2);
  if (bytes == 3)
    to[2] = word >> 16;
}

/* Calls @function (..., @n) with the last argument as a constant, to specialise it. */
#define FOR_1_TO_4(n, function, ...) \
  ((n) == 1          ? function (__VA_ARGS__, 1) \
          : (n) == 2 ? function (__VA_ARGS__, 2) \
          : (n) == 3 ? function (__VA_ARGS__, 3) \
                     : function (__VA_ARGS__, 4))

/* Bilinear interpolation of the bytes that @left and @right pick into the high halves of the words.
 * Weights are in 65535ths. The sum falls short by 3/256 of a level on average, which the rounding
 * makes up, so that halves round upwards and a weight of 0 copies. */
INLINE Words
blend (Words top, Words bottom, Words left, Words right, Words x_weight, Words y_weight)
{
  top = multiply_high (shuffle (top, left), ~x_weight) +
      multiply_high (shuffle (top, right), x_weight);
  bottom = multiply_high (shuffle (bottom, left), ~x_weight) +
      multiply_high (shuffle (bottom, right), x_weight);
  return (multiply_high (top, ~y_weight) + multiply_high (bottom, y_weight) + (128 + 6)) >> 8;
}

/* Stores the first @count bytes, or all if there are fewer. */
INLINE void
store_some (guint8 *to, Words v, int count)
{
  if (G_LIKELY (count >= GS_VECTOR_BYTES)) {
    memcpy (to, &v, sizeof v);
  } else {
    Words copy = v;
    memcpy (to, &copy, count);
  }
}
