/* Decides what feeds each of a model's inputs: the picture, a constant, or one of its outputs. */
#include "segment/model/preparation.h"
#include "segment/model/values.h"

#include <string.h>

#define FOUR_CHANNELS 3 /* their score */

int
gs_channel_axis_score (const GsShape *shape, int axis)
{
  switch (shape->rank < 0 ? -1 : shape->dims[axis]) {
    case 3:
      return 4;
    case 4:
      return FOUR_CHANNELS;
    case 1:
      return 2;
    default:
      return shape->rank < 0 || shape->dims[axis] < 0;
  }
}

static int
picture_score (const GsShape *shape)
{
  if (shape->rank >= 0 && shape->rank < 3)
    return 0;
  return MAX (gs_channel_axis_score (shape, shape->rank - 3),
      gs_channel_axis_score (shape, shape->rank - 1));
}

typedef gboolean (*AssignFunc) (
    GsPreparation *self, GsFeed *input, const char *value, GError **error);

static gboolean
assign_constant (GsPreparation *self, GsFeed *input, const char *value, GError **error)
{
  input->role = GS_ROLE_CONSTANT;
  return gs_text_to_number (value, &input->value, error);
}

static gboolean
assign_state (GsPreparation *self, GsFeed *input, const char *value, GError **error)
{
  int output = gs_find_port (self->file->outputs, "output", value, error);

  input->role = GS_ROLE_STATE;
  input->output = MAX (output, 0);
  return output >= 0;
}

/* Reads "name=value,name=value". */
static gboolean
assign_listed (
    GsPreparation *self, const char *property, const char *list, AssignFunc assign, GError **error)
{
  g_auto (GStrv) items = g_strsplit_set (list ? list : "", ",;", -1);

  for (guint i = 0; items[i]; i++) {
    g_auto (GStrv) sides = g_strsplit (g_strstrip (items[i]), "=", 2);

    if (!sides[0])
      continue;
    if (!sides[1]) {
      g_autofree char *shown = gs_printable (list, -1);
      return gs_fail (error, GS_ERROR_INVALID,
          "%s: '%s' is not a list of name=value; write decimals with a point", property, shown);
    }

    int input = gs_find_port (self->file->inputs, "input", g_strstrip (sides[0]), error);
    if (input < 0 || !assign (self, &self->inputs[input], g_strstrip (sides[1]), error)) {
      g_prefix_error (error, "%s: ", property);
      return FALSE;
    }
  }
  return TRUE;
}

/* A name without what tells a state's input from its output: "r1i" and "r1o" are both "r1", as are
 * "prev_h" and "h_out:0" "h". */
static char *
name_stem (const char *name)
{
  static const char *const markers[] = { "in", "out", "input", "output", "i", "o", "prev",
    "previous", "next", "old", "new", "past", "present", "serving", "default", NULL };
  g_autofree char *lower = g_ascii_strdown (name, (gssize) strcspn (name, ":"));
  g_autoptr (GString) spaced = g_string_new (NULL);
  GString *stem = g_string_new (NULL);

  for (const char *c = lower; *c; c++) {
    if (c > lower && g_ascii_isdigit (*c) != g_ascii_isdigit (c[-1]))
      g_string_append_c (spaced, '_');
    g_string_append_c (spaced, *c);
  }

  g_auto (GStrv) words = g_strsplit_set (spaced->str, "_-./ ", -1);
  for (guint i = 0; words[i]; i++)
    if (!g_strv_contains (markers, words[i]))
      g_string_append (stem, words[i]);
  return g_string_free (stem, FALSE);
}

/* Also "hi" and "ho", where the marker is no word of its own. */
static gboolean
names_pair (const char *input, const char *output)
{
  g_autofree char *a = name_stem (input), *b = name_stem (output);
  gsize length = strlen (a);

  if (length > 1 && length == strlen (b) && a[length - 1] == 'i' && b[length - 1] == 'o')
    return strncmp (a, b, length - 1) == 0;
  return length > 0 && g_str_equal (a, b);
}

/* The output that feeds @input by its name, or -1. */
static int
find_pair (const GsPreparation *self, guint input)
{
  for (guint o = 0; o < self->file->outputs->len; o++)
    if (names_pair (gs_model_file_input (self->file, input)->name,
            gs_model_file_output (self->file, o)->name))
      return (int) o;
  return -1;
}

static gboolean
choose_picture (GsPreparation *self, GError **error)
{
  int best = 0, listed = -1;

  for (guint i = 0; i < self->file->inputs->len; i++) {
    int score = picture_score (&gs_model_file_input (self->file, i)->shape);

    if (self->inputs[i].role == GS_ROLE_NONE && score > best) {
      best = score;
      self->picture = i;
    }
    if (self->inputs[i].role == GS_ROLE_STATE && score == FOUR_CHANNELS && listed < 0)
      listed = (int) i;
  }
  /* The picture itself is listed as a state for the sake of its fourth channel. */
  if (listed >= 0 &&
      (best == 0 || (best < FOUR_CHANNELS && find_pair (self, self->picture) >= 0))) {
    best = FOUR_CHANNELS;
    self->picture = listed;
    self->inputs[listed].takes_matte = TRUE;
  }
  self->inputs[self->picture].role = GS_ROLE_PICTURE;
  return best > 0 ||
      gs_fail (error, GS_ERROR_UNSUPPORTED, "no input is a picture with 1, 3 or 4 channels");
}

static gboolean
assign_by_name (GsPreparation *self, guint input, GError **error)
{
  const char *name = gs_model_file_input (self->file, input)->name;

  if (g_str_equal (name, "downsample_ratio") && gs_is_video_matting (self->file)) {
    self->inputs[input] = (GsFeed){ .role = GS_ROLE_CONSTANT, .is_ratio = TRUE };
    return TRUE;
  }
  if (g_str_equal (name, "pixel_mask")) {
    self->inputs[input] = (GsFeed){ .role = GS_ROLE_CONSTANT, .value = 1, .is_pixel_mask = TRUE };
    return TRUE;
  }

  const int output = find_pair (self, input);
  if (output >= 0) {
    self->inputs[input] = (GsFeed){ .role = GS_ROLE_STATE, .output = output };
    return TRUE;
  }
  return gs_fail (error, GS_ERROR_INVALID,
      "nothing feeds input '%s'; give it a value with inputs=\"%s=VALUE\", or an output of the "
      "previous frame with states=\"%s=OUTPUT\"",
      name, name, name);
}

gboolean
gs_preparation_assign_inputs (GsPreparation *self, GError **error)
{
  if (!assign_listed (self, "inputs", self->overrides.inputs, assign_constant, error) ||
      !assign_listed (self, "states", self->overrides.states, assign_state, error) ||
      !choose_picture (self, error))
    return FALSE;
  for (guint i = 0; i < self->file->inputs->len; i++)
    if (self->inputs[i].role == GS_ROLE_NONE && !assign_by_name (self, i, error))
      return FALSE;
  return TRUE;
}

gboolean
gs_preparation_check_fourth_channel (const GsPreparation *self, GError **error)
{
  const char *name = gs_model_file_input (self->file, self->picture)->name;

  return self->network->picture.channels != 4 || self->inputs[self->picture].takes_matte ||
      self->model->known ||
      gs_fail (error, GS_ERROR_UNSUPPORTED,
          "nothing says what the fourth channel of input '%s' holds. If it is the previous frame's "
          "matte, set states=\"%s=%s\"; a trimap, depth or infrared cannot be given",
          name, name, gs_model_file_output (self->file, self->chosen[0])->name);
}
