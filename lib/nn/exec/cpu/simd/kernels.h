/* The CPU executor's inner loops. Each call makes one row of pixels whose channels are adjacent.
 *
 * Kernels write only their results, but may read GS_CPU_SLACK floats past the end of any operand.
 * Sizes and strides count floats. */
#pragma once

#include "base/isa.h"
#include "nn/ir/graph.h"

#define GS_CPU_SLACK 16
#define GS_CPU_MAX_STEPS 6
#define GS_CPU_NARROW_FORMS 3

typedef enum {
  GS_CPU_STEP_ADD,
  GS_CPU_STEP_MUL,
  GS_CPU_STEP_PRELU,
  GS_CPU_STEP_RELU,
  GS_CPU_STEP_CLIP,
  GS_CPU_STEP_HARD_SWISH,
  GS_CPU_STEP_QUANTISE, /* a clip, and then rounding to a multiple of the unit */
} GsCpuStepKind;

/* Something that is done to a result while it is still in registers. */
typedef struct {
  GsCpuStepKind kind;
  int stride; /* between the operand's pixels; 0 if all share one */
  const float *operand;
  float low, high;
  float unit, per_unit;
} GsCpuStep;

/* The row to write, and the steps that lead to it. */
typedef struct {
  float *data;
  int width, channels, stride;
  int n_steps;
  GsCpuStep steps[GS_CPU_MAX_STEPS + 1]; /* one is for adding to a partial sum */
} GsCpuTarget;

/* The rows to read. Tap t of the target's pixel x is pixel first + x * step + t * dilation. */
typedef struct {
  const float *const *rows; /* NULL for one that is outside the picture */
  int n_rows;
  int width, channels, stride;
  int taps, first, step, dilation;
  const float *zeros; /* at least a pixel of them, if any tap is outside the row */
  const float *ahead; /* NULL, or weights that may be fetched into the cache meanwhile */
} GsCpuSource;

/* For each of the target's pixels, the offsets of its taps in a row, and their weights. */
typedef struct {
  int taps;
  const int *offsets;
  const float *weights; /* NULL takes the greatest tap */
} GsCpuTaps;

/* @count lines of @length floats. */
typedef struct {
  gsize count, length;
} GsCpuLines;

/* Some channels of pixels that are @stride long. */
typedef struct {
  int stride, first, channels;
} GsCpuPart;

typedef void GsCpuConvFunc (
    const GsCpuSource *source, const float *weights, const float *bias, const GsCpuTarget *target);

typedef struct {
  /* The weights are a [row, tap, source channel] by [target channel] matrix from gs_cpu_pack(). */
  GsCpuConvFunc *dense;
  /* The weights are [vector, row, tap, lane]. */
  GsCpuConvFunc *depthwise;
  /* For narrow pixels. Form i keeps 2 << i partial sums of each result side by side, at most a
   * vector of them, and the target takes that many pixels as one. That pixel is one whole vector,
   * or in form 0 up to three. The weights are [row, tap, source channel / sums, channel, sum]. */
  GsCpuConvFunc *narrow[GS_CPU_NARROW_FORMS];
} GsCpuConvKernels;

/* The two transforms of F(4x4, 3x3), for one tile. Its 36 transformed pixels lie @plane apart. */
typedef struct {
  /* From the source's 6 rows and 6 taps. May write a vector past each pixel. */
  void (*gather) (const GsCpuSource *source, float *to, gsize plane);
  /* To pixels x, x + x_step and so on of up to 4 targets, as far as they are wide. */
  void (*scatter) (const float *from, gsize plane, const float *bias, const GsCpuTarget *targets,
      int n_targets, int x, int x_step);
} GsCpuWinogradKernels;

typedef struct {
  /* Only the target's steps. */
  void (*map) (const float *in, int stride, const GsCpuTarget *target);
  /* The weighted sum of the rows, or without weights their maximum. */
  void (*blend_rows) (
      float *out, const float *const *rows, const float *weights, int n_rows, gsize size);
  void (*blend_columns) (const float *in, const GsCpuTaps *taps, const GsCpuTarget *target);
  void (*argmax_pool) (const GsCpuSource *source, const GsCpuTarget *target);
  /* Pixel x keeps the values of pixel x / step whose position is first + x % step. */
  void (*unpool) (
      const float *values, const float *positions, int first, int step, const GsCpuTarget *target);
} GsCpuSpatialKernels;

#define GS_CPU_TABLE_SIZE 256

/* A function of x, whose entry is number x * per_step + zero. Its values are also given as levels:
 * a value is (level + least) * step. */
typedef struct {
  float per_step, step;
  int zero, least;
  float values[GS_CPU_TABLE_SIZE];
  guint8 levels[GS_CPU_TABLE_SIZE];
} GsCpuTable;

typedef struct {
  void (*unary) (const GsActivation *activation, float *out, const float *in, gsize size);
  /* An operand whose step is 0 is a single number; else the step is 1. */
  void (*binary) (GsBinary kind, float *out, const float *a, int a_step, const float *b, int b_step,
      gsize size);
  void (*look_up) (const GsCpuTable *table, float *out, const float *in, gsize size);
} GsCpuFlatKernels;

/* These work within each line, which is at least a vector long; or down the lines, on each column.
 * A mean is left as a sum, and only reduce_down knows the product and the argmax. */
typedef struct {
  void (*reduce_along) (GsReduce kind, float *out, const float *in, GsCpuLines lines);
  void (*reduce_down) (GsReduce kind, float *out, const float *in, GsCpuLines lines);
  void (*softmax_along) (float *out, const float *in, GsCpuLines lines);
  void (*softmax_down) (float *out, const float *in, GsCpuLines lines);
  /* It goes on to scale and shift, by a number for each place in a line, unless those are NULL. */
  void (*normalize_along) (float *out, const float *in, GsCpuLines lines, float epsilon,
      const float *scales, const float *shifts);
  void (*normalize_down) (float *out, const float *in, GsCpuLines lines, float epsilon);
} GsCpuAxisKernels;

/* Element i of line j becomes element j of line i. */
typedef void GsCpuTransposeFunc (
    float *out, gssize out_stride, const float *in, gssize in_stride, GsCpuLines lines);

/* The most queries in one call, and the keys that they take at a time: whole tiles of any height.
 */
#define GS_CPU_ATTENTION_QUERIES 128
#define GS_CPU_ATTENTION_KEYS 96

/* Keys whose bias is this far under another's have no weight, and need not be read. */
#define GS_CPU_HIDING_BIAS 1e7f

typedef struct {
  const float *data;
  const int *offsets; /* of each row */
  int count;
} GsCpuRows;

/* See GS_OP_ATTENTION. */
typedef struct {
  GsCpuRows queries, keys, values;
  int depth, width; /* the channels of a key, and of a value */
  float scale;
  const float *bias;  /* NULL, or a number for each key */
  gssize bias_stride; /* between the queries' biases; 0 if they share one */
  gboolean zeroes_nan;
} GsCpuAttention;

/* @scratch is of gs_cpu_attention_scratch(). */
typedef void GsCpuAttendFunc (const GsCpuAttention *job, float *out, float *scratch);

typedef struct {
  int lanes;
  int panel_vectors; /* the most in one panel of packed weights */
  GsCpuConvKernels conv;
  const GsCpuWinogradKernels *winograd;
  const GsCpuSpatialKernels *spatial;
  const GsCpuFlatKernels *flat;
  const GsCpuAxisKernels *axis;
  GsCpuAttendFunc *attend;
  GsCpuTransposeFunc *transpose;
} GsCpuKernels;

GS_ISA_DECLARE (const GsCpuKernels, gs_cpu_kernels);

/* All but the last two hold 32-bit integers. A result is
 *   (start + SUM in * weight + offset * SUM in) * scale + bias. */
typedef struct {
  const void *panels; /* words, as gs_cpu_pack() lays them out */
  const void *ones;   /* a panel that sums the inputs; NULL if all offsets are 0 */
  const float *starts, *offsets, *scales, *bias;
} GsCpuIntegerWeights;

/* These work on words of 32 bits, each of a few channels. A pixel is whole words. */
typedef struct {
  int per_word;
  int least; /* of an input; weights are signed */
  int panel_vectors;
  float gain; /* the speed, in the dense kernel's */
  /* Stores in * per_step + zero, rounded. It must fit. */
  void (*narrow) (float *words, const float *in, GsCpuLines pixels, float per_step, int zero);
  /* The same for a part of each pixel, which is whole vectors. The results are @pitch apart. */
  void (*narrow_part) (float *words, int pitch, const float *in, GsCpuPart part, gsize width,
      float per_step, int zero);
  /* The source counts words, and has all its padding. @scratch has a word for each pixel. */
  void (*convolve) (const GsCpuSource *source, const GsCpuIntegerWeights *weights,
      const GsCpuTarget *target, float *scratch);
} GsCpuIntegerKernels;

/* The byte kernels need gs_isa_has_byte_products(), but for the baseline's, which are slow. */
GS_ISA_DECLARE (const GsCpuIntegerKernels, gs_cpu_short_kernels);
GS_ISA_DECLARE (const GsCpuIntegerKernels, gs_cpu_byte_kernels);

static inline int
gs_cpu_ceil_div (gsize a, gsize b)
{
  return (a + b - 1) / b;
}

/* A block's scores, bias and values, and each query with its sums and some spare ones. */
static inline gsize
gs_cpu_attention_scratch (const GsCpuKernels *kernels, gsize depth, gsize width)
{
  gsize panel = kernels->panel_vectors * kernels->lanes;
  return GS_CPU_ATTENTION_KEYS * (2 * panel + MAX (depth, width)) + panel +
      GS_CPU_ATTENTION_QUERIES * (depth + width + 16);
}

/* The first channel of a pixel's vector number @index. The last vector steps back to overlap the
 * one before it, so only pixels narrower than a vector need partial stores. */
static inline int
gs_cpu_vector_start (int index, int channels, int lanes)
{
  return MAX (MIN (index * lanes, channels - lanes), 0);
}

/* A row as tiles of small + 1 pixels up to the split, and of small pixels after it. One short tile
 * at the end would have too few independent sums to hide the multiplier's latency. */
typedef struct {
  int small, split;
} GsCpuCover;

static inline GsCpuCover
gs_cpu_cover_row (guint width, guint most)
{
  guint n_tiles = (width + most - 1) / most, small = width / n_tiles;
  return (GsCpuCover){ small, width % n_tiles * (small + 1) };
}

/* How many of @total items to take next, so that all the takes are even and none is above @most. */
static inline int
gs_cpu_even_share (int total, int most)
{
  return total <= most       ? total
      : total >= most * most ? most
                             : gs_cpu_ceil_div (total, gs_cpu_ceil_div (total, most));
}
