#include "segment/model/modelinfo.h"

#include "nn/import/import.h"
#include "segment/model/labels.h"
#include "segment/model/values.h"

#include <math.h>
#include <string.h>

/* GKeyFile finds groups and keys by walking lists. */
#define MAX_LINES 8192

static gboolean
parse_word (const char *word, const char *const *choices, int *choice, GError **error)
{
  for (*choice = 0; choices[*choice]; (*choice)++)
    if (g_ascii_strcasecmp (word, choices[*choice]) == 0)
      return TRUE;

  g_autofree char *shown = gs_printable (word, -1), *list = g_strjoinv (", ", (char **) choices);
  *choice = 0;
  return gs_fail (error, GS_ERROR_INVALID, "'%s' is not one of %s", shown, list);
}

gboolean
gs_channel_order_parse (const char *name, GsChannelOrder *order, GError **error)
{
  int choice;
  gboolean valid =
      parse_word (name, (const char *[]){ "auto", "rgb", "bgr", NULL }, &choice, error);

  *order = choice;
  return valid;
}

gboolean
gs_output_activation_parse (const char *name, GsOutputActivation *activation, GError **error)
{
  static const char *const names[] = { "auto", "none", "sigmoid", "softmax", NULL };
  int choice;
  gboolean valid = parse_word (name, names, &choice, error);

  *activation = choice;
  return valid;
}

/* ---- Keys ---- */

typedef struct {
  GsModelInfo *info;
  GsInfoSection *section;
  const char *value;
} Key;

static gboolean
read_version (Key key, GError **error)
{
  return (key.value[0] == '1' && !g_ascii_isdigit (key.value[1])) ||
      gs_fail (error, GS_ERROR_UNSUPPORTED, "only version 1 is supported");
}

static gboolean
read_direction (Key key, GError **error)
{
  int choice;
  gboolean valid =
      parse_word (key.value, (const char *[]){ "input", "output", NULL }, &choice, error);

  key.section->is_input = choice == 0;
  key.section->is_output = choice == 1;
  return valid;
}

static gboolean
to_size (double number, int least, int *size, GError **error)
{
  *size = (int) CLAMP (number, least, G_MAXINT);
  return *size == number || gs_fail (error, GS_ERROR_INVALID, "sizes must be whole numbers");
}

static gboolean
read_dims (Key key, GError **error)
{
  double dims[GS_MAX_RANK];
  GsShape *shape = &key.section->dims;

  shape->rank = (int) gs_text_to_numbers (key.value, (2 << GS_MAX_RANK) - 2, dims, error);
  for (int axis = 0; axis < shape->rank; axis++)
    if (!to_size (dims[axis], -1, &shape->dims[axis], error))
      return FALSE;
  return shape->rank > 0;
}

/* Each "min,max" maps the pixels 0 and 255. A fourth, for an alpha channel, is not used. */
static gboolean
read_ranges (Key key, GError **error)
{
  g_auto (GStrv) pairs = g_strsplit (key.value, ";", 6);
  GsInfoSection *section = key.section;
  guint n = g_strv_length (pairs);
  double mean[4], std[4];

  n -= n > 1 && !*g_strstrip (pairs[n - 1]);
  if (n != 1 && n != 3 && n != 4)
    return gs_fail (error, GS_ERROR_INVALID,
        "there must be one min,max pair, or three with semicolons between, and decimals need a "
        "point");
  for (guint c = 0; c < n; c++) {
    double range[2];

    if (!gs_text_to_numbers (pairs[c], 1 << 2, range, error))
      return FALSE;
    if (range[0] == range[1])
      return gs_fail (error, GS_ERROR_INVALID, "min and max must differ");
    std[c] = 255 / (range[1] - range[0]);
    mean[c] = 0 - range[0] * std[c];
  }
  section->n_mean = section->n_std = MIN (n, 3);
  memcpy (section->mean, mean, section->n_mean * sizeof (double));
  memcpy (section->std, std, section->n_std * sizeof (double));
  return TRUE;
}

static gboolean
read_mean (Key key, GError **error)
{
  key.section->n_mean = gs_text_to_numbers (key.value, GS_ONE_OR_THREE, key.section->mean, error);
  return key.section->n_mean > 0;
}

static gboolean
read_std (Key key, GError **error)
{
  key.section->n_std = gs_text_to_numbers (key.value, GS_ONE_OR_THREE, key.section->std, error);
  return key.section->n_std > 0;
}

static gboolean
read_channel_order (Key key, GError **error)
{
  return gs_channel_order_parse (key.value, &key.section->channel_order, error);
}

/* Other tools' keys for it, which may hold other things too. */
static gboolean
read_colour_format (Key key, GError **error)
{
  if (g_ascii_strncasecmp (key.value, "bgr", 3) == 0)
    key.section->channel_order = GS_CHANNELS_BGR;
  return TRUE;
}

static gboolean
read_activation (Key key, GError **error)
{
  return gs_output_activation_parse (key.value, &key.section->activation, error);
}

static gboolean
read_labels (Key key, GError **error)
{
  g_strfreev (key.section->labels);
  return (key.section->labels = gs_labels_parse (key.value, error)) != NULL;
}

static gboolean
read_size (const char *value, int *size, GError **error)
{
  double number;
  return gs_text_to_number (value, &number, error) && to_size (number, 0, size, error);
}

static gboolean
read_width (Key key, GError **error)
{
  return read_size (key.value, &key.info->model_width, error);
}

static gboolean
read_height (Key key, GError **error)
{
  return read_size (key.value, &key.info->model_height, error);
}

/* Other programs' keys are none of our business, but these look as if they should work. */
static gboolean
refuse_property (Key key, GError **error)
{
  return gs_fail (
      error, GS_ERROR_UNSUPPORTED, "it has no effect here; set gpusegment's property instead");
}

/* In the order in which they are read, so that mean and std replace ranges. */
static const struct {
  const char *name;
  gboolean (*read) (Key key, GError **error);
} keys[] = {
  { "version", read_version },
  { "dir", read_direction },
  { "dims", read_dims },
  { "range", read_ranges },
  { "ranges", read_ranges },
  { "means", read_mean },
  { "mean", read_mean },
  { "stds", read_std },
  { "stddev", read_std },
  { "std", read_std },
  { "color-format", read_colour_format },
  { "color-space", read_colour_format },
  { "colorspace", read_colour_format },
  { "channel-order", read_channel_order },
  { "activation", read_activation },
  { "class-names", read_labels },
  { "labels", read_labels },
  { "model-width", read_width },
  { "model-height", read_height },
  { "classes", refuse_property },
  { "fit", refuse_property },
  { "input-method", refuse_property },
  { "invert", refuse_property },
  { "threshold", refuse_property },
};

/* Returns NULL for a key that is absent or empty. */
static char *
get_value (GKeyFile *file, const char *group, const char *key)
{
  g_autofree char *value = g_key_file_get_value (file, group, key, NULL);
  return value && *gs_text_unquote (value) ? g_steal_pointer (&value) : NULL;
}

static void
read_text (GKeyFile *file, const char *group, const char *key, char **text)
{
  if (!*text)
    *text = get_value (file, group, key);
}

static gboolean
read_section (
    GsModelInfo *info, GKeyFile *file, const char *group, GsInfoSection *section, GError **error)
{
  read_text (file, group, "labels-file", &section->labels_file);
  read_text (file, group, "label-file", &section->labels_file);
  read_text (file, group, "decoder", &info->decoder);
  read_text (file, group, "output-name", &info->output_name);
  read_text (file, group, "inputs", &info->inputs);
  read_text (file, group, "states", &info->states);
  for (gsize i = 0; i < G_N_ELEMENTS (keys); i++) {
    g_autofree char *value = get_value (file, group, keys[i].name);

    if (value && !keys[i].read ((Key){ info, section, value }, error)) {
      g_autofree char *shown = gs_printable (group, -1);
      g_prefix_error (error, "[%s] %s: ", shown, keys[i].name);
      return FALSE;
    }
  }
  return TRUE;
}

/* ---- Files ---- */

/* Puts a line into GKeyFile's stricter form. Keys lose their case, and '_' in them means '-'. */
static void
append_line (GString *text, char *line)
{
  char *comment = strstr (line, " #");

  if (comment && !strchr (comment, '"'))
    *comment = 0;
  if (*g_strstrip (line) == ';')
    *line = '#';
  for (char *c = line; *line != '[' && *c && *c != '='; c++)
    *c = *c == '_' ? '-' : g_ascii_tolower (*c);
  g_string_append_printf (text, "%s\n", line);
}

static gboolean
load_keys (GKeyFile *file, GBytes *bytes, GError **error)
{
  g_autofree char *decoded = gs_text_decode_typed (bytes, error);
  g_auto (GStrv) lines = decoded ? g_strsplit (decoded, "\n", -1) : NULL;
  g_autoptr (GString) text = g_string_new (NULL);
  g_autoptr (GError) syntax = NULL;

  if (!lines)
    return FALSE;
  if (g_strv_length (lines) > MAX_LINES)
    return gs_fail (error, GS_ERROR_UNSUPPORTED, "it is past the limit of %d lines", MAX_LINES);
  for (guint i = 0; lines[i]; i++)
    append_line (text, lines[i]);
  if (g_key_file_load_from_data (file, text->str, text->len, G_KEY_FILE_NONE, &syntax))
    return TRUE;

  g_autofree char *shown = gs_printable (syntax->message, -1);
  return gs_fail (error, GS_ERROR_INVALID, "%s", shown);
}

static void
section_clear (gpointer data)
{
  GsInfoSection *section = data;
  g_free (section->name);
  g_free (section->labels_file);
  g_strfreev (section->labels);
}

GsModelInfo *
gs_model_info_parse (GBytes *bytes, GError **error)
{
  g_autoptr (GKeyFile) file = g_key_file_new ();
  g_autoptr (GsModelInfo) self = g_new0 (GsModelInfo, 1);

  self->tensors = g_array_new (FALSE, TRUE, sizeof (GsInfoSection));
  g_array_set_clear_func (self->tensors, section_clear);
  if (!load_keys (file, bytes, error))
    return NULL;

  g_auto (GStrv) groups = g_key_file_get_groups (file, NULL);
  for (guint i = 0; groups[i]; i++) {
    g_autofree char *name = gs_text_unquote (g_strdup (groups[i]));
    GsInfoSection *section = &self->general;

    if (g_ascii_strcasecmp (name, "modelinfo") != 0) {
      g_array_set_size (self->tensors, self->tensors->len + 1);
      section = &g_array_index (self->tensors, GsInfoSection, self->tensors->len - 1);
      section->name = gs_printable (name, -1);
    }
    if (!read_section (self, file, groups[i], section, error))
      return NULL;
  }
  return g_steal_pointer (&self);
}

void
gs_model_info_free (GsModelInfo *self)
{
  section_clear (&self->general);
  g_array_unref (self->tensors);
  g_free (self->decoder);
  g_free (self->output_name);
  g_free (self->inputs);
  g_free (self->states);
  g_free (self->path);
  g_free (self);
}

static char *
find_beside (const char *model_path)
{
  const char *dot = strrchr (model_path, '.');
  int lengths[] = { (int) strlen (model_path),
    dot && !strchr (dot, '/') ? (int) (dot - model_path) : -1 };

  for (gsize i = 0; i < G_N_ELEMENTS (lengths) && lengths[i] >= 0; i++) {
    g_autofree char *path = g_strdup_printf ("%.*s.modelinfo", lengths[i], model_path);
    if (g_file_test (path, G_FILE_TEST_EXISTS))
      return g_steal_pointer (&path);
  }
  return NULL;
}

gboolean
gs_model_info_load (const char *model_path, GsModelInfo **info, GError **error)
{
  g_autofree char *path = find_beside (model_path);
  g_autoptr (GBytes) bytes = path ? gs_read_file (path, GS_MAX_TEXT_BYTES, NULL, error) : NULL;

  *info = bytes ? gs_model_info_parse (bytes, error) : NULL;
  if (path && !*info) {
    g_autofree char *shown = gs_escape (path);
    g_prefix_error (error, "%s: ", shown);
    return FALSE;
  }
  if (*info)
    (*info)->path = g_steal_pointer (&path);
  return TRUE;
}

gboolean
gs_info_section_describes_input (const GsInfoSection *section)
{
  return section->n_mean || section->n_std || section->channel_order;
}

gboolean
gs_info_section_describes_output (const GsInfoSection *section)
{
  return section->activation || section->labels || section->labels_file;
}

static gboolean
has_direction (const GsInfoSection *section, gboolean is_input)
{
  if (section->is_input || section->is_output)
    return section->is_input == is_input;
  return is_input ? gs_info_section_describes_input (section)
                  : gs_info_section_describes_output (section);
}

const GsInfoSection *
gs_model_info_find (const GsModelInfo *self, const char *name, gboolean is_input, gboolean only)
{
  const GsInfoSection *candidate = NULL;
  guint n_candidates = 0;

  for (guint i = 0; self && i < self->tensors->len; i++) {
    const GsInfoSection *section = &g_array_index (self->tensors, GsInfoSection, i);

    if (g_str_equal (section->name, name))
      return section;
    if (has_direction (section, is_input)) {
      candidate = section;
      n_candidates++;
    }
  }
  return only && n_candidates == 1 ? candidate : NULL;
}
