/* Element-by-element arithmetic on runs of floats. */
#include "nn/exec/cpu/simd/vector.h"

#define SIGN_BIT G_MININT32

INLINE Vec
absolute (Vec x)
{
  return (Vec) ((Mask) x & ~SIGN_BIT);
}

INLINE Vec
with_sign_of (Vec magnitude, Vec x)
{
  return (Vec) ((Mask) magnitude | ((Mask) x & SIGN_BIT));
}

/* Near zero, this and error_function() take Taylor's series, as 1 - y would lose the small digits.
 */
INLINE Vec
hyperbolic_tangent (Vec x)
{
  Vec a = absolute (x), s = x * x;
  Vec near = a * (((s * (-17.0f / 315) + 2.0f / 15) * s - 1.0f / 3) * s + 1);
  return with_sign_of (choose (a < 0.2f, near, 1 - 2 / (exponential (a + a) + 1)), x);
}

/* erfc (a) for a >= 0: Abramowitz and Stegun's formula 7.1.26, good to 1.5e-7. */
INLINE Vec
error_complement (Vec a)
{
  Vec t = 1 / (a * 0.3275911f + 1);
  Vec series = (t * 1.061405429f - 1.453152027f) * t + 1.421413741f;
  return ((series * t - 0.284496736f) * t + 0.254829592f) * t * exponential (-a * a);
}

INLINE Vec
error_function (Vec x)
{
  Vec a = absolute (x), s = x * x;
  Vec near = a * (float) M_2_SQRTPI * (((s * (-1.0f / 42) + 0.1f) * s - 1.0f / 3) * s + 1);
  return with_sign_of (choose (a < 0.25f, near, 1 - error_complement (a)), x);
}

INLINE Vec
gelu (Vec x)
{
  Vec tail = error_complement (absolute (x) * (float) M_SQRT1_2) * 0.5f;
  return x * choose (x < 0, tail, 1 - tail);
}

INLINE Vec
round_to_even (Vec x)
{
  Vec a = absolute (x);
  return with_sign_of (choose (a < 0x1p23f, a + 0x1p23f - 0x1p23f, a), x);
}

static float
softplus (float x)
{
  return fmaxf (x, 0) + log1pf (expf (-fabsf (x)));
}

/* Rare in segmenters, and so left to libm. */
static float (*const scalar_unaries[GS_N_UNARIES]) (float) = {
  [GS_UNARY_SOFTPLUS] = softplus,
  [GS_UNARY_SQRT] = sqrtf,
  [GS_UNARY_LOG] = logf,
  [GS_UNARY_SIN] = sinf,
  [GS_UNARY_COS] = cosf,
  [GS_UNARY_FLOOR] = floorf,
  [GS_UNARY_TRUNC] = truncf,
};

#define UNARY(kind, result) \
  case GS_UNARY_##kind: \
    for (gsize i = 0; i < size; i += LANES) { \
      Vec x = load (in + i); \
      store_some (out + i, result, size - i); \
    } \
    break

static void
unary (const GsActivation *activation, float *out, const float *in, gsize size)
{
  float alpha = activation->alpha, beta = activation->beta;
  switch (activation->kind) {
    UNARY (NONE, x);
    UNARY (CLIP, clip (x, alpha, beta));
    UNARY (LEAKY_RELU, prelu (x, splat (alpha)));
    UNARY (AFFINE, alpha * x + beta);
    UNARY (HARD_SIGMOID, clip (alpha * x + beta, 0, 1));
    UNARY (HARD_SWISH, hard_swish (x));
    UNARY (SIGMOID, 1 / (1 + exponential (-x)));
    UNARY (SILU, x / (1 + exponential (-x)));
    UNARY (TANH, hyperbolic_tangent (x));
    UNARY (GELU, gelu (x));
    UNARY (ELU, choose (x < 0, alpha * (exponential (x) - 1), x));
    UNARY (ROUND, round_to_even (x));
    UNARY (ABS, absolute (x));
    UNARY (EXP, exponential (x));
    UNARY (ERF, error_function (x));
    default:
      for (gsize i = 0; i < size; i++)
        out[i] = scalar_unaries[activation->kind](in[i]);
  }
}

INLINE Vec
truth (Mask mask)
{
  return (Vec) (mask & (Mask) splat (1));
}

#define BINARY(kind, result) \
  case GS_BINARY_##kind: \
    for (gsize i = 0; i < size; i += LANES) { \
      Vec x = a_step ? load (a + i) : splat (*a), y = b_step ? load (b + i) : splat (*b); \
      store_some (out + i, result, size - i); \
    } \
    break

static void
binary (
    GsBinary kind, float *out, const float *a, int a_step, const float *b, int b_step, gsize size)
{
  switch (kind) {
    BINARY (ADD, x + y);
    BINARY (SUB, x - y);
    BINARY (MUL, (x * y));
    BINARY (DIV, x / y);
    BINARY (MIN, minimum (x, y));
    BINARY (MAX, maximum (x, y));
    BINARY (PRELU, prelu (x, y));
    BINARY (EQUAL, truth (x == y));
    BINARY (LESS, truth (x < y));
    BINARY (LESS_EQUAL, truth (x <= y));
    default:
      for (gsize i = 0; i < size; i++)
        out[i] = (kind == GS_BINARY_POW ? powf : fmodf) (a[i * a_step], b[i * b_step]);
  }
}

#ifdef __AVX512F__
/* The levels fill four registers. An entry's top bits pick a word of those, and the rest its byte.
 */
static void
look_up (const GsCpuTable *table, float *out, const float *in, gsize size)
{
  const float per_step = table->per_step, step = table->step;
  const int zero = table->zero, least = table->least;
  __m512i quarters[4];

  memcpy (quarters, table->levels, sizeof quarters);
  for (gsize i = 0; i < size; i += LANES) {
    const Mask entry = to_low_bits (load (in + i) * per_step, zero);
    const __m512i place = (__m512i) (entry >> 2);
    const __m512i word =
        _mm512_mask_blend_epi32 (_mm512_test_epi32_mask ((__m512i) entry, _mm512_set1_epi32 (128)),
            _mm512_permutex2var_epi32 (quarters[0], place, quarters[1]),
            _mm512_permutex2var_epi32 (quarters[2], place, quarters[3]));
    const Mask level =
        (Mask) _mm512_rorv_epi32 (word, _mm512_slli_epi32 ((__m512i) entry, 3)) & 255;
    store_some (out + i, __builtin_convertvector(level + least, Vec) * step, size - i);
  }
}
#else
/* Plain loads, since many processors are slow to gather. */
static void
look_up (const GsCpuTable *table, float *out, const float *in, gsize size)
{
  const float per_step = table->per_step;
  const int zero = table->zero;

  for (gsize i = 0; i < size; i += LANES)
    store_some (out + i, (Vec) (to_low_bits (load (in + i) * per_step, zero) & 255), size - i);
#pragma GCC unroll 8
  for (gsize i = 0; i < size; i++) {
    guint32 entry;
    memcpy (&entry, out + i, sizeof entry);
    out[i] = table->values[entry];
  }
}
#endif

const GsCpuFlatKernels GS_ISA_NAME (gs_cpu_flat_kernels) = { unary, binary, look_up };
