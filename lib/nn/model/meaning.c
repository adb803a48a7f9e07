/* Works out what a mask's numbers mean from the range that the graph gives them. */
#include "nn/model/model-private.h"
#include "nn/model/ranges.h"
#include "nn/model/text.h"

#include <math.h>

#define SLACK 0.01     /* quantised ranges overshoot a little */
#define IGNORED_ID 255 /* what data sets give to pixels of no class */

static gboolean
spans (GsRange range, double low, double high)
{
  return fabs (range.low - low) <= SLACK && fabs (range.high - high) <= SLACK;
}

/* A matte that runs to 255 or from -1, or is a logarithm, is brought to 0..1 in the graph. */
static GsMaskKind
infer_kind (GsGraph *graph, GsPort *port, GsRange range)
{
  int channels = port->shape.dims[3];

  if (channels == 1 && range.n_ids)
    return GS_MASK_CLASS_IDS;
  if (range.low >= -SLACK && range.high <= 1 + SLACK)
    return GS_MASK_PROBABILITIES;
  if (channels == 1 && (spans (range, 0, 255) || spans (range, -1, 1))) {
    double scale = 1 / round (range.high - range.low);
    port->node = gs_build_unary (
        graph, GS_UNARY_AFFINE, port->node, (float) scale, range.low < -0.5 ? 0.5f : 0);
    return GS_MASK_PROBABILITIES;
  }
  if (channels == 1 && range.high <= SLACK && isinf (range.low)) {
    port->node = gs_build_unary (graph, GS_UNARY_EXP, port->node, 0, 0);
    return GS_MASK_PROBABILITIES;
  }
  if (!range.raw && isinf (range.high) && port->node->type == GS_TYPE_F32)
    return GS_MASK_PROBABILITIES;
  if (channels > 1)
    return GS_MASK_SOFTMAX_LOGITS;
  if (port->node->type != GS_TYPE_F32)
    return GS_MASK_CLASS_IDS;
  /* Logits that are never negative would make everything foreground. */
  return range.low >= 0 ? GS_MASK_PROBABILITIES : GS_MASK_SIGMOID_LOGITS;
}

static const GsInfoSection *
mask_section (const GsPreparation *self, const GsMaskOutput *mask)
{
  return gs_model_info_find (self->model->info, mask->name, FALSE, self->file->outputs->len == 1);
}

static GsOutputActivation
chosen_activation (const GsPreparation *self, const GsMaskOutput *mask)
{
  const GsInfoSection *section = mask_section (self, mask);

  if (self->given->activation || !self->model->info)
    return self->given->activation;
  return section && section->activation ? section->activation
                                        : self->model->info->general.activation;
}

static gboolean
set_kind (GsPreparation *self, guint index, GsRange range, GError **error)
{
  static const GsMaskKind kinds[] = {
    [GS_OUTPUT_ACTIVATION_NONE] = GS_MASK_PROBABILITIES,
    [GS_OUTPUT_ACTIVATION_SIGMOID] = GS_MASK_SIGMOID_LOGITS,
    [GS_OUTPUT_ACTIVATION_SOFTMAX] = GS_MASK_SOFTMAX_LOGITS,
  };
  static const char *const names[] = { "probabilities", "logits for a sigmoid",
    "logits for a softmax", "class ids" };
  GsMaskOutput *mask = &self->network->masks[index];
  GsOutputActivation activation = chosen_activation (self, mask);
  GsGraph *graph = self->network->graph;

  if (activation == GS_OUTPUT_ACTIVATION_SOFTMAX && mask->channels == 1)
    return gs_fail (error, GS_ERROR_INVALID,
        "activation is softmax, but output '%s' has one channel", mask->name);
  if (activation <= GS_OUTPUT_ACTIVATION_NONE)
    mask->kind = infer_kind (graph, gs_graph_output (graph, index), range);
  if (activation && mask->kind != GS_MASK_CLASS_IDS)
    mask->kind = kinds[activation];
  g_string_append_printf (self->report, "output '%s' holds %s (%s)\n", mask->name,
      names[mask->kind], activation ? "as activation says" : "from the graph");
  return TRUE;
}

/* ---- Class names ---- */

typedef struct {
  GStrv names; /* or NULL */
  const char *source;
  gboolean binding; /* the user gave them for this output, so a wrong count is an error */
} Labels;

static gboolean
labels_from_section (
    const GsModelInfo *info, const GsInfoSection *section, Labels *labels, GError **error)
{
  if (labels->names || !section || (!section->labels && !section->labels_file))
    return TRUE;

  g_autofree char *folder = g_path_get_dirname (info->path);
  g_autofree char *absolute = g_canonicalize_filename (folder, NULL);
  g_autofree char *path =
      section->labels ? NULL : g_canonicalize_filename (section->labels_file, absolute);
  *labels = (Labels){ path ? gs_labels_load (path, error) : g_strdupv (section->labels),
    "the .modelinfo", TRUE };
  return labels->names != NULL;
}

/* A known file's names replace its metadata's, so that every release of a model has the same. */
static gboolean
find_labels (const GsPreparation *self, guint index, Labels *labels, GError **error)
{
  const GsModel *model = self->model;
  GBytes *embedded = gs_model_file_output (self->file, self->masks[index])->labels;

  if (self->given->labels_file && *self->given->labels_file) {
    *labels =
        (Labels){ gs_labels_load (self->given->labels_file, error), "labels-file", index == 0 };
    return labels->names != NULL;
  }
  if (model->info &&
      (!labels_from_section (
           model->info, mask_section (self, &self->network->masks[index]), labels, error) ||
          !labels_from_section (model->info, &model->info->general, labels, error)))
    return FALSE;
  if (!labels->names && model->known) {
    g_auto (GStrv) lists = g_strsplit (model->known->classes, ";", -1);
    guint output = MIN (self->masks[index], g_strv_length (lists) - 1);
    *labels = (Labels){ g_strsplit (lists[output], ",", -1), "the table of known models", FALSE };
  }
  if (!labels->names && embedded)
    *labels = (Labels){ gs_labels_from_bytes (embedded, NULL), "the model's metadata", FALSE };
  return TRUE;
}

static int
find_background (const GsMaskOutput *mask, gboolean named)
{
  static const char *const words[] = { "background", "bg", "__background__", "_background_",
    "unlabeled", "unlabelled", "void", "none", NULL };

  for (guint label = 0; label < mask->n_classes; label++) {
    g_autofree char *name = g_ascii_strdown (mask->class_names[label], -1);
    if (g_strv_contains (words, name))
      return (int) label;
  }
  return named && mask->n_classes > 2 ? -1 : 0;
}

static void
name_classes (GsMaskOutput *mask, const char *const *names, guint n_names)
{
  gboolean one_score = mask->channels == 1 && mask->kind != GS_MASK_CLASS_IDS;
  guint first = one_score && n_names == 1;

  mask->class_names = g_new0 (char *, mask->n_classes + 1);
  for (guint label = 0; label < mask->n_classes; label++) {
    const char *name = label >= first && label - first < n_names ? names[label - first] : "";

    if (!*name && label == 0 && (one_score || n_names > 0))
      name = "background";
    mask->class_names[label] = *name ? g_strdup (name) : g_strdup_printf ("%u", label);
  }
  mask->background = find_background (mask, n_names > 0);
}

static gboolean
set_classes (GsPreparation *self, guint index, GsRange range, GError **error)
{
  GsMaskOutput *mask = &self->network->masks[index];
  Labels labels = { 0 };

  if (!find_labels (self, index, &labels, error))
    return FALSE;

  g_auto (GStrv) names = labels.names;
  guint n_names = names ? g_strv_length (names) : 0;
  mask->n_classes = MAX (mask->channels, 2);
  if (mask->kind == GS_MASK_CLASS_IDS && range.n_ids && range.high >= GS_MAX_CLASSES)
    return gs_fail (
        error, GS_ERROR_UNSUPPORTED, "output '%s' has over %d classes", mask->name, GS_MAX_CLASSES);
  if (mask->kind == GS_MASK_CLASS_IDS)
    mask->n_classes = range.n_ids ? (guint) MAX (range.high, 1) + 1
        : n_names > 1             ? n_names
                                  : GS_MAX_CLASSES;

  gboolean ignores = mask->kind == GS_MASK_CLASS_IDS && range.n_ids && range.n_ids < IGNORED_ID &&
      range.high == IGNORED_ID;
  mask->ignored = ignores ? IGNORED_ID : -1;

  gboolean fits = n_names == mask->n_classes || (ignores && n_names == (guint) range.n_ids) ||
      (n_names == 1 && mask->channels == 1 && mask->kind != GS_MASK_CLASS_IDS);
  if (!fits && labels.binding)
    return gs_fail (error, GS_ERROR_INVALID, "%s names %u classes, but output '%s' has %u",
        labels.source, n_names, mask->name, mask->n_classes);
  name_classes (mask, (const char *const *) names, fits ? n_names : 0);

  g_autofree char *list = g_strjoinv (", ", mask->class_names);
  g_string_append_printf (self->report, "output '%s' has %u classes", mask->name, mask->n_classes);
  if (fits)
    g_string_append_printf (self->report, " (from %s): %s\n", labels.source, list);
  else
    g_string_append (self->report, ", without names\n");
  return TRUE;
}

/* ---- The last enlargement ---- */

static void
defer_upsampling (GsMaskOutput *mask, GsPort *port)
{
  const GsNode *resize = port->node;
  const GsResize *map = &resize->params.resize;

  if (resize->op != GS_OP_RESIZE || !map->bilinear || mask->kind == GS_MASK_CLASS_IDS ||
      port->axes[1] != 1 || port->axes[2] != 2 || map->scale[0] > 1 || map->scale[1] > 1)
    return;
  port->node = resize->inputs[0];
  for (int axis = 1; axis <= 2; axis++)
    port->shape.dims[axis] = port->node->shape.dims[axis];
  mask->scale_y = map->scale[0];
  mask->offset_y = map->offset[0];
  mask->scale_x = map->scale[1];
  mask->offset_x = map->offset[1];
}

gboolean
gs_preparation_interpret_masks (GsPreparation *self, GError **error)
{
  GsGraph *graph = self->network->graph;
  g_autofree GsRange *ranges = gs_graph_find_ranges (graph);

  for (guint i = 0; i < self->network->n_masks && !graph->error; i++) {
    GsRange range = ranges[gs_graph_output (graph, i)->node->id];

    if (!set_kind (self, i, range, error) || !set_classes (self, i, range, error))
      return FALSE;
    if (self->settings.defer_upsampling && !graph->error)
      defer_upsampling (&self->network->masks[i], gs_graph_output (graph, i));
  }
  return gs_graph_finish (graph, error);
}
