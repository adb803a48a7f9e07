#include "image/reference.h"

#include <math.h>

#include "image/matrix.h"

/* One input component being sampled for one output component. */
typedef struct {
  const GsPassConfig *config;
  const GsFrameDesc *out;
  const GsFrame *in;
  const GsGeometry *geometry;
  int from, to;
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
  if (s->from == GS_ALPHA && !gs_format_has_alpha (s->config->in.format))
    return 255;
  return gs_reference_read (&s->config->in, s->in, s->from, x, y);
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
  double pixel = (index * out.spacing + out.siting - out.start + 0.5) * in.length / out.length;
  Window w = { .method = s->config->method,
    .line = in,
    .centre = (pixel + in.start - 0.5 - in.siting) / in.spacing,
    .scale = (double) (in.length * out.spacing) / (out.length * in.spacing) };

  if (w.scale == 1 && fabs (w.centre - round (w.centre)) < 1e-9)
    w.method = GS_METHOD_NEAREST;
  w.stretch = stretch_of (w.method, w.scale, &in, &out);
  w.low = floor (w.centre - 2 * w.stretch);
  w.high = ceil (w.centre + 2 * w.stretch);
  /* Centres are multiples of at least 2^-16, so this margin changes only exact ties. */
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

static double
resize_component (const Sampling *s, int x, int y)
{
  Window across = window_of (s, 0, x), down = window_of (s, 1, y);
  double sum = 0, total = 0;

  for (int row = down.low; row <= down.high; row++) {
    double row_weight = window_weight (&down, row);
    for (int column = across.low; column <= across.high && row_weight != 0; column++) {
      double weight = row_weight * window_weight (&across, column);
      sum += weight *
          read_input (s, CLAMP (column, across.line.first, across.line.last),
              CLAMP (row, down.line.first, down.line.last));
      total += weight;
    }
  }
  return sum / total;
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

/* From a pixel of the source to a position among its samples, counted from the first. */
static double
locate (const Sampling *s, const Line *line, int axis, double pixel)
{
  GsEdges edges = s->config->edges;
  int last = line->last - line->first;

  if (edges >= GS_EDGES_WRAP && (pixel < -0.75 || pixel > line->length - 0.25))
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
  return line->first +
      (edges >= GS_EDGES_WRAP ? (int) fold (edges, tap, last, 0) : CLAMP (tap, 0, last));
}

static double
border_code (const GsFrameDesc *desc, guint32 argb, int c)
{
  double codes[GS_MAX_COMPONENTS];

  gs_colour_encode (desc->format, &desc->colour, argb, codes);
  if (c == GS_ALPHA)
    return argb >> 24;
  return CLAMP (round (codes[c]), 0, gs_component_max (&desc->format->components[0]));
}

static double
warp_component (const Sampling *s, int x, int y, const double nudge[2])
{
  double border = border_code (&s->config->in, s->geometry->border, s->from);
  gboolean nearest = s->config->method == GS_METHOD_NEAREST;
  double at[2], sum = 0;
  Line lines[2];

  if (!map_sample (s, (int[]){ x, y }, at))
    return border;
  for (int axis = 0; axis < 2; axis++) {
    if (!(fabs (at[axis]) <= GS_MAX_FRAME_SIZE))
      return NAN;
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
    sum += weight * (column < 0 || row < 0 ? border : read_input (s, column, row));
  }
  return sum;
}

/* ---- Conversion ---- */

static double
sample_component (Sampling *s, int from, int x, int y, const double nudge[2])
{
  int max = from == GS_ALPHA ? 255 : gs_component_max (&s->config->in.format->components[from]);

  s->from = from;
  double value = s->config->map == GS_MAP_RESIZE ? resize_component (s, x, y)
                                                 : warp_component (s, x, y, nudge);
  return CLAMP (value, 0, max);
}

double
gs_reference_sample (const GsPassConfig *config, const GsFrame *in, const GsGeometry *geometry,
    int c, int x, int y, const double nudge[2])
{
  GsFrameDesc out = config->out;

  if (!out.format) {
    out.format = gs_format_find (config->tensor.channels == GS_TENSOR_GRAY ? "GRAY8" : "RGB");
    out.colour = (GsColour){ .matrix = GS_MATRIX_BT601, .full_range = TRUE };
    c = config->tensor.channels == GS_TENSOR_BGR ? 2 - c : c;
  }
  Sampling s = { config, &out, in, geometry, 0, c };
  if (config->map == GS_MAP_RESIZE && !is_in_target (&s, x, y))
    return border_code (&out, geometry->border, c);
  if (c == GS_ALPHA)
    return sample_component (&s, GS_ALPHA, x, y, nudge);

  GsColourMap to_rgb = gs_colour_to_rgb (config->in.format, &config->in.colour);
  GsColourMap from_rgb = gs_colour_from_rgb (out.format, &out.colour);
  GsColourMap map = gs_colour_map_then (&to_rgb, &from_rgb);
  double code = map.m[c][3];
  for (int from = 0; from < 3; from++) {
    if (map.m[c][from] != 0)
      code += map.m[c][from] * sample_component (&s, from, x, y, nudge);
  }
  return CLAMP (code, 0, gs_component_max (&out.format->components[c]));
}
