/* Reductions, softmax and normalisation, along lines or down them. */
#include "nn/exec/cpu/simd/vector.h"

/* Long sums go block by block, so that small terms are not lost beside a large total. */
#define BLOCK 256

/* The numbers that one result depends on: @count vectors, @stride floats apart. Along a line, the
 * last one holds only @tail lanes, and the lanes are folded together at the end. */
typedef struct {
  gsize count, stride;
  int tail;
  gboolean along;
} Run;

typedef enum { TERM_PLAIN, TERM_SQUARED_DISTANCE } Term;

INLINE Run
run_along (GsCpuLines lines)
{
  return (Run){ lines.length / LANES, LANES, lines.length % LANES, TRUE };
}

INLINE Run
run_down (GsCpuLines lines)
{
  return (Run){ lines.count, lines.length, 0, FALSE };
}

INLINE Vec
identity (GsReduce kind)
{
  return splat (kind == GS_REDUCE_MAX ? -INFINITY
          : kind == GS_REDUCE_MIN     ? INFINITY
                                      : kind == GS_REDUCE_PRODUCT);
}

INLINE Vec
combine (GsReduce kind, Vec a, Vec b)
{
  return kind == GS_REDUCE_MAX    ? maximum (a, b)
      : kind == GS_REDUCE_MIN     ? minimum (a, b)
      : kind == GS_REDUCE_PRODUCT ? a * b
                                  : a + b;
}

/* Leaves the combination of all lanes in each. */
INLINE Vec
fold (GsReduce kind, Vec x)
{
  UNROLL
  for (int distance = LANES / 2; distance > 0; distance /= 2)
    x = combine (kind, x, shuffle (x, x, lane_numbers () ^ distance));
  return x;
}

INLINE Vec
load_term (const float *in, Term term, Vec centre)
{
  Vec x = load (in);
  return term == TERM_PLAIN ? x : (x - centre) * (x - centre);
}

INLINE Vec
reduce_terms (GsReduce kind, const float *in, Run run, Term term, Vec centre)
{
  Vec total = identity (kind);
  gsize i = 0;
  while (i + 4 <= run.count) {
    Vec parts[4] = { identity (kind), identity (kind), identity (kind), identity (kind) };
    for (gsize end = MIN (i + BLOCK, run.count); i + 4 <= end; i += 4) {
      UNROLL
      for (int p = 0; p < 4; p++)
        parts[p] = combine (kind, parts[p], load_term (in + (i + p) * run.stride, term, centre));
    }
    total = combine (kind, total,
        combine (kind, combine (kind, parts[0], parts[1]), combine (kind, parts[2], parts[3])));
  }
  for (; i < run.count; i++)
    total = combine (kind, total, load_term (in + i * run.stride, term, centre));
  if (run.tail) {
    Vec last = load_term (in + i * run.stride, term, centre);
    total = combine (kind, total, choose (lane_numbers () < run.tail, last, identity (kind)));
  }
  return run.along ? fold (kind, total) : total;
}

INLINE Vec
reduce (GsReduce kind, const float *in, Run run)
{
  return reduce_terms (kind, in, run, TERM_PLAIN, splat (0));
}

INLINE Vec
find_greatest (const float *in, Run run)
{
  Vec best = load (in), position = { 0 };
  for (gsize i = 1; i < run.count; i++) {
    Vec value = load (in + i * run.stride);
    position = choose (value > best, splat (i), position);
    best = maximum (value, best);
  }
  return position;
}

INLINE Vec
reduce_any (GsReduce kind, const float *in, Run run)
{
  switch (kind) {
    case GS_REDUCE_MAX:
      return reduce (GS_REDUCE_MAX, in, run);
    case GS_REDUCE_MIN:
      return reduce (GS_REDUCE_MIN, in, run);
    case GS_REDUCE_PRODUCT:
      return reduce (GS_REDUCE_PRODUCT, in, run);
    case GS_REDUCE_ARGMAX:
      return find_greatest (in, run);
    default:
      return reduce (GS_REDUCE_SUM, in, run);
  }
}

static void
reduce_along (GsReduce kind, float *out, const float *in, GsCpuLines lines)
{
  for (gsize i = 0; i < lines.count; i++)
    out[i] = reduce_any (kind, in + i * lines.length, run_along (lines))[0];
}

static void
reduce_down (GsReduce kind, float *out, const float *in, GsCpuLines lines)
{
  for (gsize i = 0; i < lines.length; i += LANES)
    store_some (out + i, reduce_any (kind, in + i, run_down (lines)), lines.length - i);
}

/* Stores f (x - centre) * scale over the run, where f is the exponential or nothing. A run down the
 * lines has only @lanes columns. */
INLINE void
rescale (
    float *out, const float *in, Run run, gsize lanes, Vec centre, Vec scale, gboolean exponentiate)
{
  for (gsize i = 0; i < run.count + (run.tail > 0); i++) {
    Vec x = load (in + i * run.stride) - centre;
    store_some (out + i * run.stride, (exponentiate ? exponential (x) : x) * scale,
        i < run.count ? lanes : (gsize) run.tail);
  }
}

INLINE void
softmax (float *out, const float *in, Run run, gsize lanes)
{
  rescale (out, in, run, lanes, reduce (GS_REDUCE_MAX, in, run), splat (1), TRUE);
  rescale (out, out, run, lanes, splat (0), 1 / reduce (GS_REDUCE_SUM, out, run), FALSE);
}

static void
softmax_along (float *out, const float *in, GsCpuLines lines)
{
  for (gsize i = 0; i < lines.count * lines.length; i += lines.length)
    softmax (out + i, in + i, run_along (lines), LANES);
}

static void
softmax_down (float *out, const float *in, GsCpuLines lines)
{
  for (gsize i = 0; i < lines.length; i += LANES)
    softmax (out + i, in + i, run_down (lines), lines.length - i);
}

/* Returns 1 over the deviation. */
INLINE Vec
measure (const float *in, Run run, float count, float epsilon, Vec *mean)
{
  *mean = reduce (GS_REDUCE_SUM, in, run) / count;
  Vec spread =
      reduce_terms (GS_REDUCE_SUM, in, run, TERM_SQUARED_DISTANCE, *mean) / count + epsilon;
  for (int i = 0; i < (run.along ? 1 : LANES); i++)
    spread[i] = sqrtf (spread[i]);
  return run.along ? splat (1 / spread[0]) : 1 / spread;
}

static void
normalize_along (float *out, const float *in, GsCpuLines lines, float epsilon, const float *scales,
    const float *shifts)
{
  for (gsize line = 0; line < lines.count; line++, in += lines.length, out += lines.length) {
    Vec mean, factor = measure (in, run_along (lines), lines.length, epsilon, &mean);
    for (gsize i = 0; i < lines.length; i += LANES) {
      Vec x = (load (in + i) - mean) * factor;
      store_some (
          out + i, scales ? x * load (scales + i) + load (shifts + i) : x, lines.length - i);
    }
  }
}

static void
normalize_down (float *out, const float *in, GsCpuLines lines, float epsilon)
{
  for (gsize i = 0; i < lines.length; i += LANES) {
    Vec mean, factor = measure (in + i, run_down (lines), lines.count, epsilon, &mean);
    rescale (out + i, in + i, run_down (lines), lines.length - i, mean, factor, FALSE);
  }
}

const GsCpuAxisKernels GS_ISA_NAME (gs_cpu_axis_kernels) = { reduce_along, reduce_down,
  softmax_along, softmax_down, normalize_along, normalize_down };
