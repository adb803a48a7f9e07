#include "image/reference.h"

#include <math.h>

#include "image/light.h"
#include "image/matrix.h"

/* One input component being sampled for one output component. */
typedef struct {
  const GsPassConfig *config;
  const GsFrameDesc *out;
  const GsFrame *in;
  const GsGeometry *geometry;
  int from, to;
  gboolean has_alpha; /* the input */
} Sampling;

/* How a component's samples lie along one axis of a rectangle. */
typedef struct {
  int spacing;       /* in pixels */
  double siting;     /* the pixel of sample 0 */
  int start, length; /* the rectangle's pixels */
  int first, last;   /* the samples that cover them */
} Line;

static Line
line_of (const GsFrameDesc *desc, int c, const GsRect *rect, int axis)
{
  const GsComponent *component = &desc->format->components[c];
  Line line = { .spacing = 1 << (axis ? component->shift_y : component->shift_x),
    .start = axis ? rect->y : rect->x,
    .length = axis ? rect->height : rect->width };

  if (line.spacing == 2 && !(axis ? desc->colour.cosited_y : desc->colour.cosited_x))
    line.siting = 0.5;
  line.first = line.start / line.spacing;
  line.last = (line.start + line.length - 1) / line.spacing;
  return line;
}

int
gs_reference_read (const GsFrameDesc *desc, const GsFrame *frame, int c, int x, int y)
{
  const GsComponent *component = &desc->format->components[c];
  const guint8 *bytes =
      gs_plane_row (&frame->planes[component->plane], y) + x * component->step + component->offset;
  int word = component->depth > 8 ? bytes[0] | bytes[1] << 8 : bytes[0];

  return word >> component->bit_shift & gs_component_max (component);
}

static double
read_input (const Sampling *s, int x, int y)
{
  if (s->from == GS_ALPHA && !s->has_alpha)
    return 255;
  return gs_reference_read (&s->config->in, s->in, s->from, x, y);
}

/* The mean alpha of the pixels that a sample covers. */
static double
read_alpha (const Sampling *s, int x, int y)
{
  const GsFrameDesc *in = &s->config->in;
  const GsComponent *component = &in->format->components[s->from];
  double sum = 0, count = 0;

  if (!s->has_alpha)
    return 255;
  for (int j = y << component->shift_y; j < MIN ((y + 1) << component->shift_y, in->height); j++) {
    for (int i = x << component->shift_x; i < MIN ((x + 1) << component->shift_x, in->width); i++) {
      sum += gs_reference_read (in, s->in, GS_ALPHA, i, j);
      count++;
    }
  }
  return sum / count;
}

/* Over the taps, each times its weight. */
typedef struct {
  double ones, values, alphas, products;
} Sums;

static void
add_tap (Sums *sums, double weight, double value, double alpha)
{
  sums->ones += weight;
  sums->values += weight * value;
  sums->alphas += weight * alpha;
  sums->products += weight * value * alpha;
}

static double
sinc (double x)
{
  return x == 0 ? 1 : sin (G_PI * x) / (G_PI * x);
}

static double
mitchell_netravali (double b, double c, double x)
{
  if (x < 1)
    return ((12 - 9 * b - 6 * c) * pow (x, 3) + (-18 + 12 * b + 6 * c) * x * x + 6 - 2 * b) / 6;
  return ((-b - 6 * c) * pow (x, 3) + (6 * b + 30 * c) * x * x - (12 * b + 48 * c) * x + 8 * b +
             24 * c) /
      6;
}

static double
kernel (GsMethod method, double distance)
{
  double x = fabs (distance);

  if (x >= 2)
    return 0;
  switch (method) {
    case GS_METHOD_4TAP:
    case GS_METHOD_SINC:
      return sinc (x);
    case GS_METHOD_LANCZOS:
      return sinc (x) * sinc (x / 2);
    case GS_METHOD_HERMITE:
      return mitchell_netravali (0, 0, x);
    case GS_METHOD_SPLINE:
      return mitchell_netravali (1, 0, x);
    case GS_METHOD_CATROM:
      return mitchell_netravali (0, 0.5, x);
    case GS_METHOD_MITCHELL:
      return mitchell_netravali (1.0 / 3, 1.0 / 3, x);
    case GS_METHOD_BICUBIC:
      return mitchell_netravali (0, 0.75, x);
    default:
      return fmax (1 - x, 0);
  }
}

/* ---- Resizes ---- */

typedef struct {
  GsMethod method;
  Line line;
  double centre, scale, stretch;
  int low, high; /* no tap outside these has a weight */
} Window;

static double
stretch_of (GsMethod method, double scale, const Line *in, const Line *out)
{
  switch (method) {
    case GS_METHOD_NEAREST:
    case GS_METHOD_BILINEAR:
    case GS_METHOD_4TAP:
    case GS_METHOD_BICUBIC:
      return out->spacing > in->spacing && out->siting == 0 ? 2 : 1;
    case GS_METHOD_BILINEAR2:
    case GS_METHOD_AREA:
      return fmax (scale, 1);
    default:
      return ceil (4 * fmax (scale, 1) - 1e-9) / 4;
  }
}

static Window
window_of (const Sampling *s, int axis, int index)
{
  Line in = line_of (&s->config->in, s->from, &s->geometry->source, axis);
  Line out = line_of (s->out, s->to, &s->geometry->target, axis);
  const GsRect shown = gs_geometry_get_window (s->geometry);
  double start = (double) (axis ? shown.y : shown.x) / GS_SUBPIXELS;
  double length = (double) (axis ? shown.height : shown.width) / GS_SUBPIXELS;
  double pixel = (index * out.spacing + out.siting - out.start + 0.5) * length / out.length;
  Window w = { .method = s->config->method,
    .line = in,
    .centre = (pixel + start - 0.5 - in.siting) / in.spacing,
    .scale = length * out.spacing / (out.length * in.spacing) };

  if (w.scale == 1 && fabs (w.centre - round (w.centre)) < 1e-9)
    w.method = GS_METHOD_NEAREST;
  w.stretch = stretch_of (w.method, w.scale, &in, &out);
  w.low = floor (w.centre - 2 * w.stretch);
  w.high = ceil (w.centre + 2 * w.stretch);
  /* Centres are multiples of at least 2^-24, so this margin changes only exact ties. */
  if (w.method == GS_METHOD_NEAREST)
    w.low = w.high = floor (w.centre + 0.5 + 1e-9);
  return w;
}

static double
window_weight (const Window *w, int tap)
{
  double distance = tap - w->centre;
  double gap = fmax (w->line.first - w->centre, w->centre - w->line.last);

  if (w->method == GS_METHOD_NEAREST)
    return 1;
  if (w->method == GS_METHOD_AREA)
    return fmax (fmin (distance + 0.5, w->scale / 2) - fmax (distance - 0.5, -w->scale / 2), 0);
  if (w->method == GS_METHOD_BILINEAR2 && (tap < w->line.first || tap > w->line.last) &&
      gap < w->stretch)
    return 0;
  return kernel (w->method, distance / w->stretch);
}

static Sums
resize_component (const Sampling *s, int x, int y)
{
  Window across = window_of (s, 0, x), down = window_of (s, 1, y);
  Sums sums = { 0 };

  for (int row = down.low; row <= down.high; row++) {
    double row_weight = window_weight (&down, row);
    for (int column = across.low; column <= across.high && row_weight != 0; column++) {
      int i = CLAMP (column, across.line.first, across.line.last);
      int j = CLAMP (row, down.line.first, down.line.last);
      add_tap (&sums, row_weight * window_weight (&across, column), read_input (s, i, j),
          read_alpha (s, i, j));
    }
  }
  return sums;
}

static gboolean
is_in_target (const Sampling *s, int x, int y)
{
  Line across = line_of (s->out, s->to, &s->geometry->target, 0);
  Line down = line_of (s->out, s->to, &s->geometry->target, 1);

  return x >= across.first && x <= across.last && y >= down.first && y <= down.last;
}

/* ---- Warps ---- */

static void
distort (GsMapKind map, const GsLens *lens, double point[2])
{
  const double *k = lens->k;
  double x = point[0], y = point[1], r = hypot (x, y), u, v;

  if (map == GS_MAP_PINHOLE) {
    double radial = (1 + k[0] * pow (r, 2) + k[1] * pow (r, 4) + k[4] * pow (r, 6)) /
        (1 + k[5] * pow (r, 2) + k[6] * pow (r, 4) + k[7] * pow (r, 6));
    u = x * radial + 2 * k[2] * x * y + k[3] * (r * r + 2 * x * x);
    v = y * radial + k[2] * (r * r + 2 * y * y) + 2 * k[3] * x * y;
  } else {
    double a = atan (r);
    double bent = a + k[0] * pow (a, 3) + k[1] * pow (a, 5) + k[2] * pow (a, 7) + k[3] * pow (a, 9);
    u = r > 0 ? x * bent / r : 0;
    v = r > 0 ? y * bent / r : 0;
  }
  point[0] = lens->fx * u + lens->skew * v + lens->cx;
  point[1] = lens->fy * v + lens->cy;
}

/* Fails behind the horizon. */
static gboolean
map_sample (const Sampling *s, const int index[2], double point[2])
{
  for (int axis = 0; axis < 2; axis++) {
    Line out = line_of (s->out, s->to, &s->geometry->target, axis);
    point[axis] = index[axis] * out.spacing + out.siting;
  }
  if (!gs_matrix_apply (s->geometry->matrix, point, point))
    return FALSE;
  if (s->config->map != GS_MAP_PERSPECTIVE)
    distort (s->config->map, &s->geometry->lens, point);
  return TRUE;
}

/* Wraps or mirrors @x until it is within @margin of the range from 0 to @last. */
static double
fold (GsEdges edges, double x, int last, double margin)
{
  if (edges == GS_EDGES_WRAP)
    return x - (last + 1) * floor ((x + margin) / (last + 1));
  return last ? fabs (remainder (x, 2 * last)) : 0;
}

static gboolean
shares_lattice (const Sampling *s)
{
  for (int axis = 0; axis < 2; axis++) {
    Line in = line_of (&s->config->in, s->from, &s->geometry->source, axis);
    Line out = line_of (s->out, s->to, &s->geometry->target, axis);
    if (in.spacing != out.spacing || in.siting != out.siting)
      return FALSE;
  }
  return TRUE;
}

static gboolean
moves_samples_whole (const Sampling *s)
{
  const GsComponent *component = &s->config->in.format->components[s->from];

  return s->config->map == GS_MAP_PERSPECTIVE && shares_lattice (s) &&
      gs_matrix_turns_or_flips (s->geometry->matrix) &&
      (s->geometry->matrix[0] != 0 || component->shift_x == component->shift_y);
}

static gboolean
repeats (GsEdges edges)
{
  return edges == GS_EDGES_WRAP || edges == GS_EDGES_MIRROR;
}

/* From a pixel of the source to a position among its samples, counted from the first. */
static double
locate (const Sampling *s, const Line *line, int axis, double pixel)
{
  GsEdges edges = s->config->edges;
  int last = line->last - line->first;

  if (repeats (edges) && (pixel < -0.75 || pixel > line->length - 0.25))
    pixel = fold (edges, pixel, line->length - 1, 0.5);
  double sample = (pixel + line->start - line->siting) / line->spacing - line->first;
  if (moves_samples_whole (s)) {
    /* The output's first sample takes the sample that covers its first pixel. */
    const double *row = &s->geometry->matrix[3 * axis];
    Line across = line_of (s->out, s->to, &s->geometry->target, 0);
    Line down = line_of (s->out, s->to, &s->geometry->target, 1);
    double sited = row[0] * across.siting + row[1] * down.siting + row[2] - line->siting;
    sample +=
        floor ((row[2] + line->start) / line->spacing) - (sited + line->start) / line->spacing;
  }
  if (edges == GS_EDGES_BORDER && !shares_lattice (s))
    sample = sample < 0 ? fmin (sample + 0.5, 0)
        : sample > last ? fmax (sample - 0.5, last)
                        : sample;
  return sample;
}

/* Returns -1 for the border. */
static int
tap_index (GsEdges edges, const Line *line, int tap)
{
  int last = line->last - line->first;

  if (edges == GS_EDGES_BORDER && (tap < 0 || tap > last))
    return -1;
  return line->first + (repeats (edges) ? (int) fold (edges, tap, last, 0) : CLAMP (tap, 0, last));
}

/* Component @c of the border, in the code values of @desc. */
static double
border_code (const Sampling *s, const GsFrameDesc *desc, int c)
{
  double codes[GS_MAX_COMPONENTS];

  if (c == GS_ALPHA)
    return gs_format_has_alpha (s->out->format) ? s->geometry->border >> 24 : 255;
  gs_colour_encode_before (
      desc->format, &desc->colour, &s->out->colour, s->geometry->border, codes);
  return CLAMP (round (codes[c]), 0, gs_component_max (&desc->format->components[0]));
}

static Sums
warp_component (const Sampling *s, int x, int y, const double nudge[2])
{
  double border = border_code (s, &s->config->in, s->from);
  double border_alpha = border_code (s, &s->config->in, GS_ALPHA), at[2];
  gboolean nearest = s->config->method == GS_METHOD_NEAREST;
  Sums sums = { 0 };
  Line lines[2];

  if (!map_sample (s, (int[]){ x, y }, at)) {
    add_tap (&sums, 1, border, border_alpha);
    return sums;
  }
  for (int axis = 0; axis < 2; axis++) {
    if (!(fabs (at[axis]) <= GS_MAX_FRAME_SIZE))
      return (Sums){ NAN, NAN, NAN, NAN };
    lines[axis] = line_of (&s->config->in, s->from, &s->geometry->source, axis);
    at[axis] = locate (s, &lines[axis], axis, at[axis] + (nudge ? nudge[axis] : 0));
    at[axis] = nearest ? floor (at[axis] + 0.5) : at[axis];
  }
  for (int i = 0; i < 16; i++) {
    int tap_x = floor (at[0]) - 1 + i % 4, tap_y = floor (at[1]) - 1 + i / 4;
    double weight =
        kernel (s->config->method, tap_x - at[0]) * kernel (s->config->method, tap_y - at[1]);
    if (weight == 0)
      continue;
    int column = tap_index (s->config->edges, &lines[0], tap_x);
    int row = tap_index (s->config->edges, &lines[1], tap_y);
    if (column < 0 || row < 0)
      add_tap (&sums, weight, border, border_alpha);
    else
      add_tap (&sums, weight, read_input (s, column, row), read_alpha (s, column, row));
  }
  return sums;
}

/* ---- Alpha and conversion ---- */

/* Colour counts by its alpha, unless none of it shows. @alpha gets the alpha of its taps. */
static double
sample_component (Sampling *s, int from, int x, int y, const double nudge[2], double *alpha)
{
  int max = from == GS_ALPHA ? 255 : gs_component_max (&s->config->in.format->components[from]);

  s->from = from;
  Sums sums = s->config->map == GS_MAP_RESIZE ? resize_component (s, x, y)
                                              : warp_component (s, x, y, nudge);
  *alpha = sums.alphas / sums.ones;
  double value =
      from != GS_ALPHA && *alpha >= 0.5 ? sums.products / sums.alphas : sums.values / sums.ones;
  return CLAMP (value, 0, max);
}

/* From the input's code values to one of the output's. */
typedef struct {
  const Sampling *sampling;
  gboolean changes_light;
  GsColourMap first; /* all of it, unless the light changes */
  GsLightMap light;
  GsColourMap last;
} Conversion;

static Conversion
conversion_of (const Sampling *s)
{
  const GsFrameDesc *in = &s->config->in;
  Conversion conversion = { s, gs_light_differs (&in->colour, &s->out->colour),
    gs_colour_to_rgb (in->format, &in->colour),
    .last = gs_colour_from_rgb (s->out->format, &s->out->colour) };

  if (conversion.changes_light)
    conversion.light = gs_light_map (&in->colour, &s->out->colour);
  else
    conversion.first = gs_colour_map_then (&conversion.first, &conversion.last);
  return conversion;
}

static double
convert (const Conversion *conversion, const double in[3])
{
  const Sampling *s = conversion->sampling;
  double out[3];

  gs_colour_map_apply (&conversion->first, in, out);
  if (conversion->changes_light) {
    gs_light_map_apply (&conversion->light, out);
    gs_colour_map_apply (&conversion->last, out, out);
  }
  return CLAMP (out[s->to], 0, gs_component_max (&s->out->format->components[s->to]));
}

/* The most that the result moves when each of @codes is off by its @errors. */
static double
find_spread (const Conversion *conversion, const double codes[3], const double errors[3])
{
  double centre = convert (conversion, codes), spread = 0;

  for (int corner = 0; corner < 8; corner++) {
    double moved[3];
    for (int c = 0; c < 3; c++)
      moved[c] = codes[c] + (corner >> c & 1 ? errors[c] : -errors[c]);
    spread = fmax (spread, fabs (convert (conversion, moved) - centre));
  }
  return spread;
}

static double
sample_colour (Sampling *s, int x, int y, const double nudge[2], double *spread)
{
  const GsFormat *in = s->config->in.format;
  Conversion conversion = conversion_of (s);
  double codes[3] = { 0 }, errors[3] = { 0 }, alpha, shown = 1;

  if (s->has_alpha && !gs_format_has_alpha (s->out->format))
    shown = sample_component (s, GS_ALPHA, x, y, nudge, &alpha) / 255;
  for (int from = 0; from < 3 && in->components[from].depth; from++) {
    if (!conversion.changes_light && conversion.first.m[s->to][from] == 0)
      continue;
    codes[from] = shown * sample_component (s, from, x, y, nudge, &alpha);
    if (shown != 1)
      codes[from] += (1 - shown) * border_code (s, &s->config->in, from);
    /* Dividing by a small alpha magnifies errors, and at 0.5 the result jumps. */
    errors[from] = alpha < 0.4 ? 0 : shown * (alpha < 0.6 ? 255 : fmax (32 / alpha - 1, 0));
    errors[from] += conversion.changes_light + (shown != 1);
  }
  if (isnan (codes[0] + codes[1] + codes[2]))
    return NAN;
  if (spread)
    *spread = find_spread (&conversion, codes, errors);
  return convert (&conversion, codes);
}

static gboolean
has_alpha (const GsPassConfig *config, const GsFrame *in)
{
  const GsFrameDesc *desc = &config->in;
  int any = 0;

  if (config->out.format || !gs_format_has_alpha (desc->format))
    return gs_format_has_alpha (desc->format);
  for (int j = 0; j < GS_ALPHA_PROBES; j++) {
    for (int i = 0; i < GS_ALPHA_PROBES; i++) {
      any |= gs_reference_read (desc, in, GS_ALPHA, (i + 0.5) / GS_ALPHA_PROBES * desc->width,
          (j + 0.5) / GS_ALPHA_PROBES * desc->height);
    }
  }
  return any != 0;
}

static double
sample_output (const GsPassConfig *config, const GsFrame *in, const GsGeometry *geometry, int c,
    int x, int y, const double nudge[2], double *spread)
{
  GsFrameDesc out = config->out;
  double alpha;

  if (!out.format) {
    out.format = gs_format_find (config->tensor.channels == GS_TENSOR_GRAY ? "GRAY8" : "RGB");
    out.colour = (GsColour){ .matrix = GS_MATRIX_BT601, .full_range = TRUE };
    c = config->tensor.channels == GS_TENSOR_BGR ? 2 - c : c;
  }
  Sampling s = { config, &out, in, geometry, 0, c, has_alpha (config, in) };
  if (config->map == GS_MAP_RESIZE && !is_in_target (&s, x, y))
    return border_code (&s, &out, c);
  if (c != GS_ALPHA)
    return sample_colour (&s, x, y, nudge, spread);
  return gs_format_has_alpha (out.format) ? sample_component (&s, c, x, y, nudge, &alpha) : 255;
}

double
gs_reference_sample (const GsPassConfig *config, const GsFrame *in, const GsGeometry *geometry,
    int c, int x, int y, const double nudge[2])
{
  return sample_output (config, in, geometry, c, x, y, nudge, NULL);
}

double
gs_reference_spread (const GsPassConfig *config, const GsFrame *in, const GsGeometry *geometry,
    int c, int x, int y, const double nudge[2])
{
  double spread = 0;

  sample_output (config, in, geometry, c, x, y, nudge, &spread);
  return spread;
}
