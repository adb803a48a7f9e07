/* Depthwise convolution. For the usual windows, a tile loads each input once for all its taps. */
#include "nn/exec/cpu/simd/tile.h"

#define MAX_TAPS 7

/* A window's taps and step as constants, or zeros for any window. */
typedef struct {
  int taps, step;
} Form;

/* @x is the tile's first tap, which is at @pixel. At an @edge, the outer taps / 2 inputs of each
 * end may be outside the row. */
INLINE void
slide_row (Tile tile, TileShape shape, Form form, gboolean edge, const GsCpuSource *source,
    const float *pixel, int x, const float *weights)
{
  Vec w[MAX_TAPS];
  UNROLL
  for (int t = 0; t < form.taps; t++)
    w[t] = load (weights + t * LANES);

  int n_inputs = (shape.pixels - 1) * form.step + form.taps;
  gssize stride = (gssize) shape.x_step * source->stride;
  UNROLL
  for (int i = 0; i < n_inputs; i++) {
    if (i % 2 == 0)
      OPAQUE (pixel);
    const float *from = pixel + i % 2 * stride;
    pixel += i % 2 * 2 * stride;
    if (edge && i < form.taps / 2 && x + i * shape.x_step < 0)
      continue;
    if (edge && i >= n_inputs - form.taps / 2 && x + i * shape.x_step >= source->width)
      continue;
    Vec in = load (from);
    FOR_PIXELS (shape, m) {
      int t = i - m * form.step;
      if (t >= 0 && t < form.taps)
        tile[m][0] += in * w[t];
    }
  }
}

INLINE void
gather_row (Tile tile, TileShape shape, const GsCpuSource *source, const float *row, int x,
    const float *weights)
{
  for (int t = 0; t < source->taps; t++, x += source->dilation) {
    Vec w = load (weights + t * LANES);
    FOR_PIXELS (shape, m) {
      guint at = x + m * source->step;
      if (at < (guint) source->width)
        tile[m][0] += w * load (row + (gsize) at * source->stride);
    }
  }
}

typedef struct {
  GsCpuSource source;
  const float *weights, *bias;
  const GsCpuTarget *target;
  int last_start; /* of a pixel's last vector */
} Job;

INLINE void
run_tile (const Job *job, Form form, gboolean edge, int pixels, int x, int x_step)
{
  const GsCpuSource *source = &job->source;
  int first = source->first + x * source->step;
  const float *weights = job->weights;
  for (int start = 0; start < source->channels; start += LANES) {
    TileShape shape = { pixels, 1, x, x_step, MIN (start, job->last_start), 0, 1 };
    gssize offset = (gssize) first * source->stride + shape.channel;
    Tile tile;
    FOR_PIXELS (shape, m)
      tile[m][0] = load (job->bias + shape.channel);
    for (int r = 0; r < source->n_rows; r++) {
      const float *row = source->rows[r];
      if (G_LIKELY (row) && form.taps)
        slide_row (tile, shape, form, edge, source, row + offset, first, weights);
      else if (row)
        gather_row (tile, shape, source, row + shape.channel, first, weights);
      weights += (form.taps ? form.taps : source->taps) * LANES;
    }
    tile_finish (tile, shape, job->target);
  }
}

/* Runs as many tiles as fit from pixel @x on, and returns the first pixel that is left. */
INLINE int
run_tiles (const Job *job, Form form, int pixels, int x, int x_step)
{
  const GsCpuSource *source = &job->source;
  int reach = ((pixels - 1) * form.step + form.taps - 1) * x_step;
  for (int end = job->target->width - (pixels - 1) * x_step; x < end; x += pixels * x_step) {
    int first = source->first + x * source->step;
    if (form.taps && pixels == TILE_PIXELS && first >= 0 && first + reach < source->width)
      run_tile (job, form, FALSE, pixels, x, x_step);
    else
      run_tile (job, form, TRUE, pixels, x, x_step);
  }
  return x;
}

/* Pixels one dilation apart share their inputs, so a tile is made of those. */
INLINE void
run_row (const Job *shared, Form form)
{
  Job job = *shared;
  int x_step = form.step == 1 ? job.source.dilation : 1;
  for (int phase = 0; phase < MIN (x_step, job.target->width); phase++) {
    int x = run_tiles (&job, form, TILE_PIXELS, phase, x_step);
    x = run_tiles (&job, form, 3, x, x_step);
    run_tiles (&job, form, 1, x, x_step);
  }
}

#define DEFINE_FORM(taps, step) \
  static void row_##taps##_##step (const Job *job) \
  { \
    run_row (job, (Form){ taps, step }); \
  }
#define LIST_FORM(taps, step) { { taps, step }, row_##taps##_##step },
#define EACH_FORM(F) F (3, 1) F (3, 2) F (5, 1) F (5, 2) F (7, 1) F (0, 0)

EACH_FORM (DEFINE_FORM)

static const struct {
  Form form;
  void (*run) (const Job *job);
} forms[] = { EACH_FORM (LIST_FORM) };

static gboolean
can_slide (const GsCpuSource *source, int width)
{
  int centre = source->first + source->taps / 2 * source->dilation;
  return (source->step == 1 || source->dilation == 1) && centre >= 0 &&
      centre + (width - 1) * source->step < source->width;
}

void
GS_ISA_NAME (gs_cpu_depthwise) (
    const GsCpuSource *source, const float *weights, const float *bias, const GsCpuTarget *target)
{
  guint any = G_N_ELEMENTS (forms) - 1, i = can_slide (source, target->width) ? 0 : any;
  while (i < any && (forms[i].form.taps != source->taps || forms[i].form.step != source->step))
    i++;
  forms[i].run (&(Job){ *source, weights, bias, target, MAX (source->channels - LANES, 0) });
}
