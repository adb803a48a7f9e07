/* A mask's classes: their names, and which of them is the background. */
#include "segment/model/labels.h"
#include "segment/model/preparation.h"

#include <string.h>

#define IGNORED_ID 255 /* what data sets give to pixels of no class */

/* A model with more classes than this may well name all of a scene, and have no background. The
 * commonest that has one is trained on PASCAL VOC. */
#define FEW_CLASSES 8
#define VOC_CLASSES 21

/* ---- Names ---- */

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
find_labels (
    const GsPreparation *self, guint output, gboolean is_first, Labels *labels, GError **error)
{
  const GsModel *model = self->model;
  GBytes *embedded = gs_model_file_output (self->file, output)->labels;

  if (self->given.labels_file && *self->given.labels_file) {
    *labels = (Labels){ gs_labels_load (self->given.labels_file, error), "labels-file", is_first };
    return labels->names != NULL;
  }
  if (model->info &&
      (!labels_from_section (
           model->info, gs_preparation_output_section (self, output), labels, error) ||
          !labels_from_section (model->info, &model->info->general, labels, error)))
    return FALSE;
  if (!labels->names && model->known && model->known->classes) {
    g_auto (GStrv) lists = g_strsplit (model->known->classes, ";", -1);
    guint list = MIN (output, g_strv_length (lists) - 1);
    *labels = (Labels){ g_strsplit (lists[list], ",", -1), "the table of known models", FALSE };
  }
  if (!labels->names && embedded)
    *labels = (Labels){ gs_labels_from_bytes (embedded, NULL), "the model's metadata", FALSE };
  for (guint i = 0; i < GS_N_HINTS && !labels->names; i++)
    *labels = (Labels){ g_strdupv (model->hints[i].labels), model->hints[i].source, FALSE };
  return TRUE;
}

/* @names may be NULL. */
static void
name_classes (GsMaskOutput *mask, const char *const *names)
{
  guint n_names = names ? g_strv_length ((GStrv) names) : 0;
  gboolean one_score = mask->channels == 1 && mask->kind != GS_MASK_CLASS_IDS;
  guint first = one_score && n_names == 1;

  mask->class_names = g_new0 (char *, mask->n_classes + 1);
  for (guint label = 0; label < mask->n_classes; label++) {
    const char *name =
        names && label >= first && label - first < n_names ? names[label - first] : "";

    if (!*name && label == 0 && (one_score || (n_names > 0 && mask->channels > 0)))
      name = "background";
    mask->class_names[label] = *name ? g_strdup (name) : g_strdup_printf ("%u", label);
  }
}

static void
report_names (GsPreparation *self, const GsMaskOutput *mask, const char *source)
{
  g_autofree char *list = g_strjoinv (", ", mask->class_names);

  g_string_append_printf (self->report, "output '%s' has %u class%s", mask->name, mask->n_classes,
      mask->n_classes == 1 ? "" : "es");
  if (source)
    g_string_append_printf (self->report, " (from %s): %s\n", source, list);
  else
    g_string_append (self->report, ", without names\n");
}

gboolean
gs_preparation_set_classes (GsPreparation *self, guint index, GsRange range, GError **error)
{
  GsMaskOutput *mask = &self->network->masks[index];
  Labels labels = { 0 };

  if (!find_labels (self, self->chosen[index], index == 0, &labels, error))
    return FALSE;

  g_auto (GStrv) names = labels.names;
  guint n_names = names ? g_strv_length (names) : 0;
  mask->n_classes = MAX (mask->channels, 2);
  if (mask->kind == GS_MASK_CLASS_IDS && range.n_ids && range.high >= GS_MAX_CLASSES)
    return gs_fail (
        error, GS_ERROR_UNSUPPORTED, "output '%s' has over %d classes", mask->name, GS_MAX_CLASSES);
  if (mask->kind == GS_MASK_CLASS_IDS)
    mask->n_classes = range.n_ids ? (guint) MAX (range.high, 1) + 1
        : n_names > 1             ? MIN (n_names, GS_MAX_CLASSES)
                                  : GS_MAX_CLASSES;

  gboolean ignores = mask->kind == GS_MASK_CLASS_IDS && range.n_ids && range.n_ids < IGNORED_ID &&
      range.high == IGNORED_ID;
  mask->ignored = ignores ? IGNORED_ID : -1;

  /* With no label to spare for it, a table that starts at 1 names label 0 first. */
  const guint n_wanted = ignores && n_names < IGNORED_ID ? (guint) range.n_ids : mask->n_classes;
  const guint skipped = names && n_names == n_wanted + 1 && !*names[0];
  const gboolean fits = n_names - skipped == n_wanted ||
      (n_names == 1 && mask->channels == 1 && mask->kind != GS_MASK_CLASS_IDS);
  self->named[index] = fits;
  if (!fits && labels.binding)
    return gs_fail (error, GS_ERROR_INVALID, "%s names %u classes, but output '%s' has %u",
        labels.source, n_names, mask->name, mask->n_classes);
  name_classes (mask, names && fits ? (const char *const *) names + skipped : NULL);
  report_names (self, mask, fits ? labels.source : NULL);
  return TRUE;
}

/* Closes the gaps that sparse ids leave. The result borrows the names. */
static const char **
list_given_names (GStrv names, guint *count)
{
  const char **given = g_new0 (const char *, (names ? g_strv_length (names) : 0) + 1);

  for (*count = 0; names && *names; names++)
    if (**names)
      given[(*count)++] = *names;
  return given;
}

guint
gs_preparation_count_names (const GsPreparation *self, guint output)
{
  Labels labels = { 0 };
  guint count;

  find_labels (self, output, TRUE, &labels, NULL);
  g_free (list_given_names (labels.names, &count));
  g_strfreev (labels.names);
  return count;
}

/* A data set's ids may be sparse, while the model counts only its classes. A model with a sigmoid
 * for each id may have one to spare. */
gboolean
gs_preparation_name_objects (GsPreparation *self, guint output, GError **error)
{
  GsMaskOutput *mask = self->network->masks;
  Labels labels = { 0 };
  guint n_given;

  if (!find_labels (self, output, TRUE, &labels, error))
    return FALSE;

  g_auto (GStrv) names = labels.names;
  g_autofree const char **given = list_given_names (names, &n_given);
  const guint n_ids = names ? g_strv_length (names) : 0;
  const gboolean by_id = n_ids == mask->n_classes ||
      (n_ids > 0 && n_ids + 1 == mask->n_classes &&
          self->network->head->rating == GS_RATING_SIGMOID);
  const gboolean fits = by_id || n_given == mask->n_classes;

  if (!fits && labels.binding)
    return gs_fail (error, GS_ERROR_INVALID, "%s names %u classes, but output '%s' has %u",
        labels.source, n_given, mask->name, mask->n_classes);
  name_classes (mask, !fits ? NULL : by_id ? (const char *const *) names : given);
  report_names (self, mask, fits ? labels.source : NULL);
  return TRUE;
}

int
gs_mask_find_class (const GsMaskOutput *mask, const char *word)
{
  const gsize length = strlen (word);
  int synonym = -1;
  guint64 id;

  for (guint label = 0; label < mask->n_classes; label++) {
    const char *name = mask->class_names[label];

    if (g_ascii_strcasecmp (word, name) == 0)
      return (int) label;
    if (synonym < 0 && strcspn (name, ",;") == length &&
        g_ascii_strncasecmp (word, name, length) == 0)
      synonym = (int) label;
  }
  return g_ascii_string_to_unsigned (word, 10, 0, mask->n_classes - 1, &id, NULL) ? (int) id
                                                                                  : synonym;
}

/* ---- The background ---- */

static int
find_name (const GsMaskOutput *mask, const char *pattern)
{
  for (guint label = 0; label < mask->n_classes; label++)
    if (g_regex_match_simple (pattern, mask->class_names[label], G_REGEX_CASELESS, 0))
      return (int) label;
  return -1;
}

/* Where a whole scene has names, what is left unlabelled is a few stray pixels. */
static int
find_named_background (const GsMaskOutput *mask, guint n_classes)
{
  int label = find_name (mask, "^_*(back[ _-]?ground|bg)_*$");

  return label >= 0 || (n_classes > FEW_CLASSES && n_classes != VOC_CLASSES)
      ? label
      : find_name (mask, "^(unlabell?ed|void|none)$");
}

static gboolean
find_background (GsPreparation *self, guint index, GsRange range, GError **error)
{
  GsMaskOutput *mask = &self->network->masks[index];
  const gboolean are_ids = mask->kind == GS_MASK_CLASS_IDS;
  const guint n_classes = are_ids && range.n_ids ? (guint) range.n_ids : mask->n_classes;
  const gboolean count_is_known = !are_ids || range.n_ids;

  if ((mask->background = find_named_background (mask, n_classes)) >= 0)
    return TRUE;
  if (mask->channels > 1 && mask->kind != GS_MASK_SOFTMAX_LOGITS &&
      range.n_shares != mask->channels &&
      !gs_network_probe_independence (self->network, index, error))
    return FALSE;
  if (!mask->independent &&
      (n_classes <= 2 ||
          (!self->named[index] &&
              (!count_is_known || n_classes <= FEW_CLASSES || n_classes == VOC_CLASSES))))
    mask->background = 0;
  return TRUE;
}

gboolean
gs_preparation_find_backgrounds (GsPreparation *self, GError **error)
{
  const GsGraph *graph = self->network->graph;
  g_autofree GsRange *ranges = gs_graph_find_ranges (graph);

  for (guint i = 0; i < self->network->n_masks; i++) {
    const GsMaskOutput *mask = &self->network->masks[i];

    if (!find_background (self, i, ranges[gs_graph_output (graph, i)->node->id], error))
      return FALSE;
    g_string_append_printf (self->report, "output '%s' ", mask->name);
    if (mask->background >= 0)
      g_string_append_printf (self->report, "has class %d as its background\n", mask->background);
    else if (mask->independent)
      g_string_append (self->report,
          "scores each class alone, and its background is where none is over the threshold\n");
    else
      g_string_append (self->report, "has no class that is known to be the background\n");
  }
  return TRUE;
}
