/* Turns a model into a network for one frame size. */
#include "segment/model/preparation.h"
#include "nn/passes/passes.h"

#include <math.h>

static const char *
first_set (const char *a, const char *b)
{
  return a && *a ? a : b;
}

static GsModelOverrides
merge_overrides (const GsModelOverrides *given, const GsModelInfo *info)
{
  GsModelOverrides merged = *given;

  if (!info)
    return merged;
  merged.decoder = first_set (given->decoder, info->decoder);
  merged.output_name = first_set (given->output_name, info->output_name);
  merged.inputs = first_set (given->inputs, info->inputs);
  merged.states = first_set (given->states, info->states);
  if (given->model_width <= 0 && given->model_height <= 0) {
    merged.model_width = info->model_width;
    merged.model_height = info->model_height;
  }
  return merged;
}

const GsInfoSection *
gs_preparation_input_section (const GsPreparation *self)
{
  const GsModelInfo *info = self->model->info;
  const char *name = gs_model_file_input (self->file, self->picture)->name;
  const GsInfoSection *section = gs_model_info_find (info, name, TRUE, TRUE);
  int owner = section ? gs_find_port (self->file->inputs, "input", section->name, NULL) : -1;

  return owner < 0 || owner == (int) self->picture ? section : NULL;
}

const GsInfoSection *
gs_preparation_output_section (const GsPreparation *self, guint output)
{
  return gs_model_info_find (self->model->info, gs_model_file_output (self->file, output)->name,
      FALSE, self->file->outputs->len == 1);
}

GsOutputActivation
gs_preparation_get_activation (const GsPreparation *self, guint output)
{
  const GsInfoSection *section = gs_preparation_output_section (self, output);

  if (self->given.activation || !self->model->info)
    return self->given.activation;
  return section && section->activation ? section->activation
                                        : self->model->info->general.activation;
}

gboolean
gs_preparation_feeds_state (const GsPreparation *self, guint output)
{
  for (guint i = 0; i < self->file->inputs->len; i++)
    if (self->inputs[i].role == GS_ROLE_STATE && self->inputs[i].output == output)
      return TRUE;
  return FALSE;
}

gboolean
gs_preparation_names_decoder (const GsPreparation *self)
{
  const char *name = self->overrides.decoder;
  return name && *name && g_ascii_strcasecmp (name, "auto") != 0;
}

char *
gs_preparation_list_outputs (const GsPreparation *self, const guint *outputs, guint n)
{
  GString *text = g_string_new (NULL);

  n = outputs ? n : self->file->outputs->len;
  for (guint i = 0; i < MIN (n, GS_MAX_LISTED_OUTPUTS); i++) {
    const guint o = outputs ? outputs[i] : i;
    const GsTensorInfo *port = gs_model_file_output (self->file, o);
    const GsShape *shape = self->sketches[o] ? &port->shape : &self->results[o]->shape;

    g_string_append_printf (text, "%s'%s' is %s", i ? ", " : "", port->name,
        shape->rank < 0 ? "of any shape" : gs_shape_text (shape).text);
  }
  return g_string_free (
      g_string_append (text, n > GS_MAX_LISTED_OUTPUTS ? ", and more" : ""), FALSE);
}

gboolean
gs_preparation_refuse (const GsPreparation *self, GError **error, const char *format, ...)
{
  g_autofree char *outputs = gs_preparation_list_outputs (self, NULL, 0);
  g_autoptr (GError) operators = NULL;
  va_list arguments;

  va_start (arguments, format);
  g_autofree char *reason = g_strdup_vprintf (format, arguments);
  va_end (arguments);
  gs_model_file_check_operators (self->file, &operators);
  return gs_fail (error, GS_ERROR_UNSUPPORTED, "%s (%s)%s%s", reason, outputs,
      operators ? "; " : "", operators ? operators->message : "");
}

static gboolean
find_chosen_outputs (GsPreparation *self, GError **error)
{
  const char *list = self->overrides.output_name;
  g_auto (GStrv) names = g_strsplit (list ? list : "", ",", GS_MAX_PORTS);

  for (guint i = 0; names[i]; i++) {
    if (!*g_strstrip (names[i]))
      continue;

    const int output = gs_find_port (self->file->outputs, "output", names[i], error);
    if (output < 0)
      return FALSE;
    self->chosen[self->n_chosen++] = output;
  }
  return TRUE;
}

static gboolean
check_section_name (const char *name, const GArray *ports, const char *direction, GError **error)
{
  if (gs_find_port (ports, direction, name, error) >= 0)
    return TRUE;
  g_prefix_error (error, "[%s] in its .modelinfo has an %s's keys, but ", name, direction);
  return FALSE;
}

/* A key that would change the result is not passed over for being in the wrong section. */
static gboolean
check_sections (const GsPreparation *self, GError **error)
{
  const GsModelInfo *info = self->model->info;
  const GsInfoSection *input = gs_preparation_input_section (self);
  const GsInfoSection *output = gs_preparation_output_section (self, 0);

  for (guint i = 0; info && i < info->tensors->len; i++) {
    const GsInfoSection *section = &g_array_index (info->tensors, GsInfoSection, i);
    const char *name = section->name;

    if ((gs_info_section_describes_input (section) && section != input &&
            !check_section_name (name, self->file->inputs, "input", error)) ||
        (gs_info_section_describes_output (section) && section != output &&
            !check_section_name (name, self->file->outputs, "output", error)))
      return FALSE;
  }
  return TRUE;
}

void
gs_picture_set_range (const GsPictureInput *picture, GsPort *port)
{
  port->low = picture->channels == 4 ? 0 : INFINITY;
  port->high = picture->channels == 4 ? 1 : -INFINITY;
  for (int i = 0; i < 6; i++) {
    float value = ((i % 2 ? 255.0f : 0) - picture->mean[i / 2]) / picture->std[i / 2];
    port->low = MIN (port->low, value);
    port->high = MAX (port->high, value);
  }
}

static void
report_other_inputs (GsPreparation *self)
{
  char number[G_ASCII_DTOSTR_BUF_SIZE];

  for (guint i = 0; i < self->file->inputs->len; i++) {
    const GsFeed *input = &self->inputs[i];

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
void
gs_preparation_set_key (GsPreparation *self)
{
  g_autofree char *text = g_strdup_printf (
      "%s\n%d\n%s", self->model->identity, self->overrides.defer_upsampling, self->report->str);

  g_free (self->network->graph->key);
  self->network->graph->key = g_compute_checksum_for_string (G_CHECKSUM_SHA256, text, -1);
}

static gboolean
add_states (GsPreparation *self, GError **error)
{
  GsGraph *graph = self->graph;

  for (guint i = 0, port = 1; i < self->file->inputs->len && !graph->error; i++) {
    const GsFeed *input = &self->inputs[i];
    GsState state = { port, graph->outputs->len };

    if (input->role != GS_ROLE_STATE)
      continue;

    GsType type = gs_graph_input (graph, port++)->node->type;
    gs_graph_add_output (graph, gs_model_file_output (self->file, input->output)->name, type,
        gs_build_retype (graph, self->results[input->output], type));
    g_array_append_val (graph->states, state);
  }
  return gs_graph_finish (graph, error);
}

GsPreparation *
gs_preparation_new (const GsModel *model, const GsModelOverrides *overrides, int frame_width,
    int frame_height, GError **error)
{
  g_autoptr (GsPreparation) self = g_new0 (GsPreparation, 1);

  self->model = model;
  self->file = model->file;
  if (overrides)
    self->given = *overrides;
  self->overrides = merge_overrides (&self->given, model->info);
  self->frame_width = MAX (frame_width, 1);
  self->frame_height = MAX (frame_height, 1);
  self->network = g_new0 (GsNetwork, 1);
  self->report = g_string_new (NULL);
  if (!gs_preparation_assign_inputs (self, error) || !check_sections (self, error) ||
      !find_chosen_outputs (self, error) || !gs_preparation_build (self, error))
    return NULL;
  return g_steal_pointer (&self);
}

void
gs_preparation_free (GsPreparation *self)
{
  gs_network_free (self->network);
  g_string_free (self->report, TRUE);
  g_clear_pointer (&self->graph, gs_graph_unref);
  g_clear_pointer (&self->cut, gs_cut_free);
  g_clear_error (&self->unknown_normalisation);
  g_free (self);
}

GsNetwork *
gs_preparation_finish (GsPreparation *self, const GsReader *reader, GError **error)
{
  GsNetwork *network = self->network;

  if (!reader->add_outputs (self, error) || !gs_preparation_check_fourth_channel (self, error))
    return NULL;

  /* The decoder has a say in the input, but the report begins with that. */
  g_autofree char *about_outputs = g_strdup (self->report->str);
  g_string_truncate (self->report, 0);
  if (!gs_preparation_set_normalisation (self, error))
    return NULL;
  report_other_inputs (self);
  g_string_append (self->report, about_outputs);
  gs_picture_set_range (&network->picture, gs_graph_input (self->graph, 0));
  if (!add_states (self, error) || !(network->graph = gs_graph_optimise (self->graph, 0, error)) ||
      (reader->interpret && !reader->interpret (self, error)))
    return NULL;
  gs_preparation_set_key (self);
  network->report = g_strdup (self->report->str);
  return g_steal_pointer (&self->network);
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
  for (guint i = 0; i < GS_MAX_FURTHER_GRAPHS; i++)
    g_clear_pointer (&self->further[i], gs_graph_unref);
  g_free (self->sam);
  g_free (self->head);
  g_free (self->report);
  g_free (self);
}
