/* Settles how pixels become a model's input, from what is written down. It is never guessed: a
 * wrong guess gives a wrong mask and no other sign. */
#include "segment/model/normalisation.h"

#include "segment/model/preparation.h"

#include <math.h>

#define MAX_SOURCES (7 + GS_N_HINTS)

/* The share of a quantised input's range by which calibration may have missed its ends. */
#define RANGE_TOLERANCE 0.05

static const GsConvention conventions[] = {
  { "0 to 1", 1, 1, { 0 }, { 255 }, FALSE },
  { "ImageNet", 3, 3, { GS_IMAGENET_MEAN }, { GS_IMAGENET_STD }, FALSE },
  { "-1 to 1", 1, 1, { 127.5 }, { 127.5 }, FALSE },
  { "0 to 255", 1, 1, { 0 }, { 1 }, FALSE },
  { "-0.5 to 0.5", 1, 1, { 127.5 }, { 255 }, FALSE },
  { "Caffe", 3, 1, { 123.68, 116.779, 103.939 }, { 1 }, TRUE },
  /* Training code that normalises, and then turns bytes into a tensor, divides twice. */
  { "ImageNet/255", 3, 3, { GS_IMAGENET_MEAN }, { 14891, 14566, 14631 }, TRUE },
};

const GsConvention *
gs_conventions (guint *n_conventions)
{
  *n_conventions = G_N_ELEMENTS (conventions);
  return conventions;
}

static void
append_numbers (GString *text, const double *values, guint n, gboolean reversed)
{
  char number[G_ASCII_DTOSTR_BUF_SIZE];

  for (guint i = 0; i < n; i++)
    g_string_append_printf (text, "%s%s", i ? "," : "",
        g_ascii_formatd (number, sizeof number, "%.7g", values[reversed ? n - 1 - i : i]));
}

char *
gs_convention_print (const GsConvention *self, gboolean bgr)
{
  GString *text = g_string_new ("mean=\"<");

  append_numbers (text, self->mean, self->n_mean, bgr);
  append_numbers (g_string_append (text, ">\" std=\"<"), self->std, self->n_std, bgr);
  g_string_append (text, bgr ? ">\" channel-order=bgr" : ">\"");
  return g_string_free (text, FALSE);
}

/* ---- Sources ---- */

/* For a quantised input: what a source's numbers lead to. */
typedef enum { UNITS_STORED, UNITS_REAL, UNITS_EITHER } Units;

typedef struct {
  const char *name;
  guint n_mean, n_std;
  const double *mean, *std;
  GsChannelOrder order;
  Units units;
} Source;

#define SOURCE(name, from, order, units) \
  ((Source){ name, (from)->n_mean, (from)->n_std, (from)->mean, (from)->std, order, units })

static double
channel (const double *values, guint n, guint c)
{
  return n == 0 ? 0 : values[n == 3 ? c : 0];
}

/* How far the least and greatest input are from @low and @high, as a share of that range. */
static double
misfit (const Source *mean, const Source *std, double low, double high)
{
  double least = INFINITY, most = -INFINITY;

  for (guint i = 0; i < 6; i++) {
    double value = (i % 2 * 255.0 - channel (mean->mean, mean->n_mean, i / 2)) /
        channel (std->std, std->n_std, i / 2);
    least = fmin (least, value);
    most = fmax (most, value);
  }
  return (fabs (least - low) + fabs (most - high)) / (high - low);
}

static double
real_misfit (const Source *mean, const Source *std, const GsTensorInfo *input)
{
  double low, high;

  gs_type_get_range (input->type, &low, &high);
  return misfit (mean, std, (low - input->zero_point) * input->scale,
      (high - input->zero_point) * input->scale);
}

static gboolean
takes_bytes (const GsTensorInfo *input)
{
  return input->type == GS_TYPE_U8 || input->type == GS_TYPE_I8;
}

/* Plain 8-bit numbers are pixels. A quantised input records the range that it saw in calibration,
 * and where that is a convention's which treats all colours alike, its steps are pixels too. */
static Source
source_from_type (const GsTensorInfo *input)
{
  static const double zero = 0, one = 1, half = 128;
  const gboolean bytes = takes_bytes (input);
  const Source pixels = { "the input's type", 1, 1, input->type == GS_TYPE_I8 ? &half : &zero, &one,
    GS_CHANNELS_AUTO, UNITS_STORED };

  if (input->scale == 0)
    return bytes ? pixels : (Source){ 0 };
  for (const GsConvention *c = conventions; c < conventions + G_N_ELEMENTS (conventions); c++) {
    Source source = SOURCE ("the input's quantised range", c, GS_CHANNELS_AUTO, UNITS_REAL);

    if (!c->bgr && real_misfit (&source, &source, input) <= RANGE_TOLERANCE)
      return bytes && c->n_mean == 1 ? pixels : source;
  }
  return (Source){ 0 };
}

/* In order of precedence. */
static guint
list_sources (const GsPreparation *self, Source *sources)
{
  const GsTensorInfo *input = gs_model_file_input (self->file, self->picture);
  const GsModelInfo *info = self->model->info;
  const GsInfoSection *section = gs_preparation_input_section (self);
  const GsKnownModel *known = self->model->known;
  guint n = 0;

  sources[n++] = SOURCE ("the properties", &self->given, self->given.channel_order, UNITS_EITHER);
  if (section)
    sources[n++] = SOURCE ("the .modelinfo", section, section->channel_order, UNITS_EITHER);
  if (info)
    sources[n++] =
        SOURCE ("the .modelinfo", &info->general, info->general.channel_order, UNITS_EITHER);
  sources[n++] = SOURCE ("the model's metadata", input, GS_CHANNELS_AUTO, UNITS_REAL);
  if (known)
    sources[n++] = (Source){ "the table of known models", 3, 3, known->mean, known->std,
      known->bgr ? GS_CHANNELS_BGR : GS_CHANNELS_RGB, UNITS_STORED };
  for (guint i = 0; i <= GS_N_HINTS; i++) {
    const GsHints *hints = i < GS_N_HINTS ? &self->model->hints[i] : &self->family;

    sources[n++] = SOURCE (hints->source, hints, hints->order, UNITS_REAL);
    /* A model that takes plain bytes has these steps built in. */
    if (input->scale == 0 && takes_bytes (input))
      sources[n - 1].n_mean = sources[n - 1].n_std = 0;
  }
  sources[n++] = source_from_type (input);
  return n;
}

/* ---- Settling it ---- */

static GError *
explain_unknown (const GsPreparation *self, const Source *mean)
{
  g_autofree char *quoted = g_shell_quote (self->model->path), *path = gs_escape (quoted);
  g_autoptr (GString) text = g_string_new (NULL);

  if (mean->n_mean)
    g_string_append_printf (text, "it has a mean from %s, but no std", mean->name);
  else
    g_string_append (text, "nothing says how its input is normalised");
  for (guint i = 0; i < GS_N_HINTS; i++)
    if (self->model->hints[i].fault)
      g_string_append_printf (text, " (%s)", self->model->hints[i].fault);
  g_string_append (text, ". Set mean and std as in its training, which is usually one of\n");
  for (const GsConvention *c = conventions; c < conventions + G_N_ELEMENTS (conventions); c++) {
    g_autofree char *properties = gs_convention_print (c, c->bgr);
    g_string_append_printf (text, "  %-14s%s\n", c->name, properties);
  }
  return g_error_new (GS_ERROR, GS_ERROR_INVALID,
      "%sor choose by eye: gpuseg inspect %s --try PHOTO SHEET.png", text->str, path);
}

/* People give a quantised model the numbers of its float form as often as those for its stored
 * integers. Only one of the two readings fills the input's range. */
static gboolean
is_real (const Source *source, const Source *mean, const Source *std, const GsTensorInfo *input)
{
  double low, high;

  if (input->scale == 0 || source->units != UNITS_EITHER)
    return input->scale != 0 && source->units == UNITS_REAL;
  gs_type_get_range (input->type, &low, &high);
  return real_misfit (mean, std, input) < misfit (mean, std, low, high);
}

static gboolean
apply (GsPreparation *self, const Source *mean, const Source *std, GError **error)
{
  const GsTensorInfo *input = gs_model_file_input (self->file, self->picture);
  const double first_mean = channel (mean->mean, mean->n_mean, 0);
  GsPictureInput *picture = &self->network->picture;

  if (first_mean > 0 && first_mean < 1 && std->std[0] > 0 && std->std[0] < 1)
    return gs_fail (error, GS_ERROR_INVALID,
        "mean and std, from %s, are below 1, but both are on the scale of 0 to 255; multiply "
        "values "
        "meant for 0 to 1 by 255",
        mean->name);
  for (guint c = 0; c < 3; c++) {
    double m = channel (mean->mean, mean->n_mean, c), s = channel (std->std, std->n_std, c);

    s *= is_real (std, mean, std, input) ? input->scale : 1;
    m -= is_real (mean, mean, std, input) ? input->zero_point * s : 0;
    picture->mean[c] = (float) m;
    picture->std[c] = (float) s;
    if (!isfinite (picture->mean[c]) || !isnormal (picture->std[c]))
      return gs_fail (error, GS_ERROR_INVALID, "mean and std must be finite, and std not zero");
  }
  return TRUE;
}

static void
report_numbers (GsPreparation *self, const char *name, const float *values, const Source *source)
{
  g_string_append_printf (self->report, " %s ", name);
  append_numbers (self->report, (double[]){ values[0], values[1], values[2] },
      self->network->picture.channels == 1 ? 1 : 3, FALSE);
  g_string_append_printf (self->report, " (from %s)", source->name);
}

gboolean
gs_preparation_set_normalisation (GsPreparation *self, GError **error)
{
  const char *name = gs_model_file_input (self->file, self->picture)->name;
  GsPictureInput *picture = &self->network->picture;
  Source sources[MAX_SOURCES];
  const Source *last = sources + list_sources (self, sources) - 1;
  const Source *mean = sources, *std = sources, *order = sources;

  while (mean < last && mean->n_mean == 0)
    mean++;
  while (std < last && std->n_std == 0)
    std++;
  while (order < last && order->order == GS_CHANNELS_AUTO)
    order++;
  picture->bgr = order->order == GS_CHANNELS_BGR;
  g_string_append_printf (self->report,
      "input '%s' is %s: the picture at %dx%d, %s, channels %s%s\n", name,
      gs_shape_text (&self->inputs[self->picture].shape).text, picture->width, picture->height,
      picture->channels == 1 ? "grey"
          : picture->bgr     ? "BGR"
                             : "RGB",
      self->planar ? "first" : "last",
      picture->channels == 4 ? ", the fourth being the previous matte" : "");

  /* Any numbers will do to learn the rest, which may hold a better reason to refuse the model. */
  if (std->n_std == 0) {
    const Source any = SOURCE (NULL, conventions, GS_CHANNELS_AUTO, UNITS_REAL);
    self->unknown_normalisation = explain_unknown (self, mean);
    return apply (self, &any, &any, error);
  }

  /* A std alone only divides. One that suits a quantised input's real values needs no offset. */
  const GsTensorInfo *input = gs_model_file_input (self->file, self->picture);
  const Source no_mean = { .name = std->name, .units = std->units };
  if (mean->n_mean == 0 ||
      (mean == last && std != last && input->scale != 0 &&
          real_misfit (&no_mean, std, input) <= RANGE_TOLERANCE))
    mean = &no_mean;
  if (!apply (self, mean, std, error))
    return FALSE;
  g_string_append_printf (self->report, "input '%s' has", name);
  report_numbers (self, "mean", picture->mean, mean);
  report_numbers (self, "and std", picture->std, std);
  g_string_append_c (self->report, '\n');
  return TRUE;
}
