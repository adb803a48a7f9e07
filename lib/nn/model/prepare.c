/* Turns a model into a network for one frame size, and settles its picture's normalisation. */
#include "nn/model/model-private.h"
#include "nn/passes/passes.h"

#include <math.h>

static const char *
first_set (const char *a, const char *b)
{
  return a && *a ? a : b;
}

static GsModelOverrides
merge_settings (const GsModelOverrides *given, const GsModelInfo *info)
{
  GsModelOverrides settings = *given;

  if (!info)
    return settings;
  settings.output_name = first_set (given->output_name, info->output_name);
  settings.inputs = first_set (given->inputs, info->inputs);
  settings.states = first_set (given->states, info->states);
  if (given->model_width <= 0 && given->model_height <= 0) {
    settings.model_width = info->model_width;
    settings.model_height = info->model_height;
  }
  return settings;
}

/* ---- Normalisation ---- */

/* What one source says of it. */
typedef struct {
  const char *name;
  guint n_mean, n_std;
  const double *mean, *std;
  GsChannelOrder order;
  gboolean real; /* it gives a quantised input's real values, not its stored ones */
} Source;

#define SOURCE(name, from, order, real) \
  ((Source){ name, (from)->n_mean, (from)->n_std, (from)->mean, (from)->std, order, real })
#define MAX_SOURCES 6

/* In order of precedence. The last says everything. */
static guint
list_sources (const GsPreparation *self, Source *sources)
{
  static const double zero = 0, one = 1, half = 128, full = 255;
  const GsTensorInfo *input = gs_model_file_input (self->file, self->picture);
  const GsModelInfo *info = self->model->info;
  const GsInfoSection *section = gs_model_info_find (info, input->name, TRUE, TRUE);
  const GsKnownModel *known = self->model->known;
  guint n = 0;

  sources[n++] = SOURCE ("the properties", self->given, self->given->channel_order, FALSE);
  if (section)
    sources[n++] = SOURCE ("the .modelinfo", section, section->channel_order, FALSE);
  if (info)
    sources[n++] = SOURCE ("the .modelinfo", &info->general, info->general.channel_order, FALSE);
  sources[n++] =
      SOURCE ("the model's metadata", input, input->bgr ? GS_CHANNELS_BGR : GS_CHANNELS_AUTO, TRUE);
  if (known)
    sources[n++] = (Source){ "the table of known models", 3, 3, known->mean, known->std,
      known->bgr ? GS_CHANNELS_BGR : GS_CHANNELS_RGB, FALSE };
  if (input->type == GS_TYPE_U8 || input->type == GS_TYPE_I8)
    sources[n++] = (Source){ "the input's type", 1, 1, input->type == GS_TYPE_I8 ? &half : &zero,
      &one, GS_CHANNELS_RGB, FALSE };
  else
    sources[n++] = (Source){ NULL, 1, 1, &zero, &full, GS_CHANNELS_RGB, TRUE };
  return n;
}

static void
append_numbers (GString *text, const char *name, const float *values, int n)
{
  char number[G_ASCII_DTOSTR_BUF_SIZE];

  g_string_append (text, name);
  for (int i = 0; i < n; i++)
    g_string_append_printf (
        text, "%s%s", i ? "," : " ", g_ascii_formatd (number, sizeof number, "%.7g", values[i]));
}

static void
report_picture (GsPreparation *self, const Source *mean, const Source *std)
{
  const GsPictureInput *picture = &self->network->picture;
  const char *name = gs_model_file_input (self->file, self->picture)->name;
  int n = MIN (picture->channels, 3);

  g_string_append_printf (self->report,
      "input '%s' is %s: the picture at %dx%d, %s, channels %s%s\n", name,
      gs_shape_text (&self->inputs[self->picture].shape).text, picture->width, picture->height,
      n == 1             ? "grey"
          : picture->bgr ? "BGR"
                         : "RGB",
      self->planar ? "first" : "last",
      picture->channels == 4 ? ", the fourth being the previous matte" : "");
  g_string_append_printf (self->report, "input '%s' has ", name);
  append_numbers (self->report, "mean", picture->mean, n);
  g_string_append_printf (
      self->report, " (%s%s) and ", mean->name ? "from " : "", mean->name ? mean->name : "assumed");
  append_numbers (self->report, "std", picture->std, n);
  g_string_append_printf (
      self->report, " (%s%s)\n", std->name ? "from " : "", std->name ? std->name : "assumed");
}

static char *
warn_about_normalisation (const GsPreparation *self, const Source *mean, const Source *std)
{
  const GsPictureInput *picture = &self->network->picture;
  g_autofree char *shown = g_filename_display_name (self->model->path);

  if (!mean->name && !std->name)
    return g_strdup_printf ("%s does not say how its input is normalised, so %s from 0 to 1 is "
                            "assumed; set mean and std, or add a .modelinfo",
        shown, picture->bgr ? "BGR" : "RGB");
  if (picture->mean[0] > 0 && picture->mean[0] < 1 && picture->std[0] > 0 && picture->std[0] < 1)
    return g_strdup_printf ("%s has a mean and std below 1, but both are on the scale of 0 to 255; "
                            "multiply values meant for 0 to 1 by 255",
        shown);
  return NULL;
}

static gboolean
set_normalisation (GsPreparation *self, GError **error)
{
  const GsTensorInfo *input = gs_model_file_input (self->file, self->picture);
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
  for (guint c = 0; c < 3; c++) {
    double m = mean->mean[mean->n_mean == 3 ? c : 0], s = std->std[std->n_std == 3 ? c : 0];

    s *= std->real && input->scale != 0 ? input->scale : 1;
    m -= mean->real && input->scale != 0 ? input->zero_point * s : 0;
    picture->mean[c] = (float) m;
    picture->std[c] = (float) s;
    if (!isfinite (picture->mean[c]) || !isnormal (picture->std[c]))
      return gs_fail (error, GS_ERROR_INVALID, "mean and std must be finite, and std not zero");
  }
  self->network->warning = warn_about_normalisation (self, mean, std);
  report_picture (self, mean, std);
  return TRUE;
}

static void
set_picture_range (const GsPictureInput *picture, GsPort *port)
{
  port->low = picture->channels == 4 ? 0 : INFINITY;
  port->high = picture->channels == 4 ? 1 : -INFINITY;
  for (int i = 0; i < 6; i++) {
    float value = ((i % 2 ? 255.0f : 0) - picture->mean[i / 2]) / picture->std[i / 2];
    port->low = MIN (port->low, value);
    port->high = MAX (port->high, value);
  }
}

/* ---- The whole ---- */

static void
report_other_inputs (GsPreparation *self)
{
  char number[G_ASCII_DTOSTR_BUF_SIZE];

  for (guint i = 0; i < self->file->inputs->len; i++) {
    const GsInputPlan *input = &self->inputs[i];

    if (i == self->picture)
      continue;
    g_string_append_printf (self->report,
        "input '%s' is %s: ", gs_model_file_input (self->file, i)->name,
        gs_shape_text (&input->shape).text);
    if (input->role == GS_ROLE_STATE)
      g_string_append_printf (self->report, "the previous frame's '%s'\n",
          gs_model_file_output (self->file, input->output)->name);
    else
      g_string_append_printf (self->report, "the constant %s\n",
          g_ascii_formatd (number, sizeof number, "%.9g", input->value));
  }
}

/* The report names every choice that shapes the graph. */
static char *
make_key (const GsPreparation *self)
{
  g_autofree char *text = g_strdup_printf (
      "%s\n%d\n%s", self->model->identity, self->settings.defer_upsampling, self->report->str);
  return g_compute_checksum_for_string (G_CHECKSUM_SHA256, text, -1);
}

static gboolean
prepare (GsPreparation *self, int frame_width, int frame_height, GError **error)
{
  GsNetwork *network = self->network;

  if (!gs_preparation_assign_inputs (self, error) ||
      !gs_preparation_build (self, frame_width, frame_height, error) ||
      !set_normalisation (self, error))
    return FALSE;
  report_other_inputs (self);
  set_picture_range (&network->picture, gs_graph_input (self->graph, 0));
  if (!gs_preparation_add_outputs (self, error) ||
      !(network->graph = gs_graph_optimise (self->graph, 0, error)) ||
      !gs_preparation_interpret_masks (self, error))
    return FALSE;
  network->graph->key = make_key (self);
  return TRUE;
}

GsNetwork *
gs_model_prepare (GsModel *model, const GsModelOverrides *overrides, int frame_width,
    int frame_height, GError **error)
{
  static const GsModelOverrides none = { 0 };
  g_autofree GsPreparation *self = g_new0 (GsPreparation, 1);
  g_autoptr (GsNetwork) network = g_new0 (GsNetwork, 1);

  self->model = model;
  self->file = model->file;
  self->given = overrides ? overrides : &none;
  self->settings = merge_settings (self->given, model->info);
  self->network = network;
  self->report = g_string_new (NULL);

  gboolean prepared = prepare (self, frame_width, frame_height, error);
  network->report = g_string_free (self->report, FALSE);
  g_clear_pointer (&self->graph, gs_graph_unref);
  return prepared ? g_steal_pointer (&network) : gs_model_blame (model, error);
}

void
gs_network_free (GsNetwork *self)
{
  if (!self)
    return;
  for (guint i = 0; i < self->n_masks; i++) {
    g_free (self->masks[i].name);
    g_strfreev (self->masks[i].class_names);
  }
  g_clear_pointer (&self->graph, gs_graph_unref);
  g_free (self->masks);
  g_free (self->warning);
  g_free (self->report);
  g_free (self);
}
