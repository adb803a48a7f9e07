#include "image/taps.h"

#include <math.h>
#include <string.h>

typedef enum {
  WIDTH_FIXED,
  WIDTH_SCALED,     /* stretched by the reduction, as PIL does */
  WIDTH_WHOLE_TAPS, /* the same, rounded up to whole taps, as videoscale does */
  WIDTH_BOX,        /* one output sample, plus one input sample */
} Width;

typedef struct Filter Filter;
struct Filter {
  double (*shape) (const Filter *filter, double distance);
  int width; /* in input samples, before any stretching */
  Width rule;
  double b, c; /* Mitchell and Netravali's parameters */
};

/* Output sample i lies at input sample (step * i + origin) / unit. Whole numbers keep nearest
 * neighbours, and the ends of every window, exact at any size. */
typedef struct {
  gint64 step, origin, unit;
  gint64 width; /* of the filter, in 1 / unit */
  GsSampleRange source;
  const Filter *filter;
} Axis;

static double
flat (const Filter *filter, double distance)
{
  return 1;
}

static double
triangle (const Filter *filter, double distance)
{
  return 1 - distance;
}

static double
sinc (const Filter *filter, double distance)
{
  return distance == 0 ? 1 : sin (G_PI * distance) / (G_PI * distance);
}

static double
lanczos (const Filter *filter, double distance)
{
  return sinc (filter, distance) * sinc (filter, distance / 2);
}

static double
cubic (const Filter *filter, double d)
{
  double b = filter->b, c = filter->c;

  if (d < 1)
    return ((12 - 9 * b - 6 * c) * d + (12 * b + 6 * c - 18)) * d * d + (6 - 2 * b);
  return (((-b - 6 * c) * d + (6 * b + 30 * c)) * d - (12 * b + 48 * c)) * d + (8 * b + 24 * c);
}

static const Filter filters[GS_N_METHODS] = {
  [GS_METHOD_NEAREST] = { flat, 1, WIDTH_FIXED, 0, 0 },
  [GS_METHOD_BILINEAR] = { triangle, 2, WIDTH_FIXED, 0, 0 },
  [GS_METHOD_4TAP] = { sinc, 4, WIDTH_FIXED, 0, 0 },
  [GS_METHOD_LANCZOS] = { lanczos, 4, WIDTH_WHOLE_TAPS, 0, 0 },
  [GS_METHOD_BILINEAR2] = { triangle, 2, WIDTH_SCALED, 0, 0 },
  [GS_METHOD_SINC] = { sinc, 4, WIDTH_WHOLE_TAPS, 0, 0 },
  [GS_METHOD_HERMITE] = { cubic, 4, WIDTH_WHOLE_TAPS, 0, 0 },
  [GS_METHOD_SPLINE] = { cubic, 4, WIDTH_WHOLE_TAPS, 1, 0 },
  [GS_METHOD_CATROM] = { cubic, 4, WIDTH_WHOLE_TAPS, 0, 0.5 },
  [GS_METHOD_MITCHELL] = { cubic, 4, WIDTH_WHOLE_TAPS, 1.0 / 3, 1.0 / 3 },
  [GS_METHOD_BICUBIC] = { cubic, 4, WIDTH_FIXED, 0, 0.75 },
  [GS_METHOD_AREA] = { NULL, 1, WIDTH_BOX, 0, 0 },
};

static gint64
floor_divide (gint64 a, gint64 b)
{
  return a / b - (a % b < 0);
}

/* Chroma that is subsampled onto every other pixel would skip the pixels between. */
static int
fixed_width (const Filter *filter, const GsSpacing *in, const GsSpacing *out)
{
  gboolean skips = out->shift > in->shift && out->offset == 0 && filter->width > 1;

  return filter->width << skips;
}

static gint64
filter_width (const Axis *axis, const GsSpacing *in, const GsSpacing *out)
{
  gint64 stretched = axis->filter->width * MAX (axis->step, axis->unit);

  switch (axis->filter->rule) {
    case WIDTH_SCALED:
      return stretched;
    case WIDTH_WHOLE_TAPS:
      return (stretched + axis->unit - 1) / axis->unit * axis->unit;
    case WIDTH_BOX:
      return axis->step + axis->unit;
    default:
      return fixed_width (axis->filter, in, out) * axis->unit;
  }
}

static Axis
make_axis (GsMethod method, const GsSpacing *in, const GsSpacing *out, const GsGeometry *geometry,
    int index)
{
  const GsRect from = gs_geometry_get_window (geometry), *to = &geometry->target;
  gint64 from_start = index ? from.y : from.x, from_size = index ? from.height : from.width;
  gint64 to_start = index ? to->y : to->x, to_size = index ? to->height : to->width;
  Axis axis = {
    .step = 2 * from_size << out->shift,
    .origin = ((gint64) (2 * out->offset) - 2 * to_start + 1) * from_size +
        (2 * from_start - (1 + (gint64) (2 * in->offset)) * GS_SUBPIXELS) * to_size,
    .unit = 2 * to_size * GS_SUBPIXELS << in->shift,
    .source = gs_spacing_cover (in, &geometry->source, index),
  };
  gboolean copies = axis.step == axis.unit && axis.origin % axis.unit == 0;

  axis.filter = &filters[copies ? GS_METHOD_NEAREST : method];
  axis.width = filter_width (&axis, in, out);
  return axis;
}

/* The input samples with a weight: those past the filter's left end, and before its right end. */
static GsSampleRange
window (const Axis *axis, int i)
{
  gint64 twice = 2 * (axis->step * i + axis->origin);
  int first = floor_divide (twice - axis->width, 2 * axis->unit) + 1;
  int last = floor_divide (twice + axis->width - 1, 2 * axis->unit);

  return (GsSampleRange){ first, MAX (last - first + 1, 1) };
}

static double
weight (const Axis *axis, int i, int sample)
{
  const Filter *filter = axis->filter;
  double distance = ABS (sample * axis->unit - axis->step * i - axis->origin);

  if (filter->rule == WIDTH_BOX)
    return MIN (axis->width / 2.0 - distance, MIN (axis->step, axis->unit));
  return filter->shape (filter, distance * filter->width / axis->width);
}

/* Taps outside the source go to its edge, except that PIL's filter drops them. */
static int
fill_weights (const Axis *axis, int i, int n_taps, float *weights)
{
  int low = axis->source.first, high = low + axis->source.count - 1;
  GsSampleRange taps = window (axis, i);
  int start = CLAMP (taps.first, low, high + 1 - n_taps);
  gboolean drops =
      axis->filter->rule == WIDTH_SCALED && taps.first <= high && taps.first + taps.count > low;
  double sum = 0, run = 0;

  memset (weights, 0, n_taps * sizeof *weights);
  for (int sample = taps.first; sample < taps.first + taps.count; sample++) {
    int inside = CLAMP (sample, low, high);
    double w = drops && inside != sample ? 0 : weight (axis, i, sample);
    run = (sample > low && sample <= high ? 0 : run) + w;
    weights[inside - start] = run;
    sum += w;
  }
  for (int t = 0; t < n_taps; t++)
    weights[t] /= sum;
  return start;
}

static void
init_axis (GsTaps *taps, const GsScheme *scheme, const GsJob *job, int lattice, int axis)
{
  const Filter *filter = &filters[scheme->config.method];
  const GsSpacing *in = &scheme->in[lattice][axis], *out = &scheme->out[job->lattice][axis];
  gsize inputs =
      gs_subsampled (axis ? scheme->config.in.height : scheme->config.in.width, in->shift);

  taps->max_count = job->size[axis];
  taps->max_weights = taps->max_count * (fixed_width (filter, in, out) + 1);
  /* Stretched windows cover the input `width` times. Odd rectangles add two chroma samples. */
  if (filter->rule != WIDTH_FIXED)
    taps->max_weights += inputs * (filter->width + 2);
  taps->starts = g_new (int, taps->max_count);
  taps->weights = g_new (float, taps->max_weights);
}

static void
update_axis (GsTaps *taps, const GsScheme *scheme, const GsJob *job, int lattice, int axis,
    const GsGeometry *geometry)
{
  const GsSpacing *out = &scheme->out[job->lattice][axis];
  Axis line = make_axis (scheme->config.method, &scheme->in[lattice][axis], out, geometry, axis);

  taps->target = gs_spacing_cover (out, &geometry->target, axis);
  taps->n_taps = 1;
  for (int i = 0; i < taps->target.count; i++) {
    int count = window (&line, taps->target.first + i).count;
    taps->n_taps = CLAMP (count, taps->n_taps, line.source.count);
  }
  g_assert ((gsize) taps->target.count * taps->n_taps <= taps->max_weights);
  for (int i = 0; i < taps->target.count; i++) {
    taps->starts[i] = fill_weights (
        &line, taps->target.first + i, taps->n_taps, &taps->weights[(gsize) i * taps->n_taps]);
  }
}

void
gs_job_taps_init (GsTaps taps[GS_N_LATTICES][2], const GsScheme *scheme, const GsJob *job)
{
  for (int lattice = 0; lattice < GS_N_LATTICES; lattice++) {
    for (int axis = 0; axis < 2 && gs_job_reads (job, lattice); axis++)
      init_axis (&taps[lattice][axis], scheme, job, lattice, axis);
  }
}

void
gs_job_taps_update (GsTaps taps[GS_N_LATTICES][2], const GsScheme *scheme, const GsJob *job,
    const GsGeometry *geometry)
{
  for (int lattice = 0; lattice < GS_N_LATTICES; lattice++) {
    for (int axis = 0; axis < 2 && gs_job_reads (job, lattice); axis++)
      update_axis (&taps[lattice][axis], scheme, job, lattice, axis, geometry);
  }
}

void
gs_job_taps_clear (GsTaps taps[GS_N_LATTICES][2])
{
  for (int lattice = 0; lattice < GS_N_LATTICES; lattice++) {
    for (int axis = 0; axis < 2; axis++) {
      g_clear_pointer (&taps[lattice][axis].starts, g_free);
      g_clear_pointer (&taps[lattice][axis].weights, g_free);
    }
  }
}

int
gs_scheme_fixed_taps (const GsScheme *scheme)
{
  const Filter *filter = &filters[scheme->config.method];
  const GsJob *last = &scheme->jobs[scheme->n_jobs - 1];
  int finest = gs_job_reads (last, GS_LATTICE_FULL) ? GS_LATTICE_FULL : GS_LATTICE_CHROMA;

  if (filter->rule != WIDTH_FIXED)
    return 0;
  return fixed_width (filter, &scheme->in[finest][0], &scheme->out[last->lattice][0]);
}

gboolean
gs_taps_same_geometry (const GsGeometry *a, const GsGeometry *b)
{
  return memcmp (&a->source, &b->source, sizeof a->source) == 0 &&
      memcmp (&a->window, &b->window, sizeof a->window) == 0 &&
      memcmp (&a->target, &b->target, sizeof a->target) == 0;
}
