#include "elements/segment/inference.h"

#include <string.h>

#define MAX_NAMES_IN_ERROR 30

G_STATIC_ASSERT (GS_MAX_CLASSES <= GS_MATTE_MAX_CLASSES);

static gboolean
copy_channel_values (
    const char *name, const GsChannelValues *from, guint *count, double to[3], GError **error)
{
  if (from->count == 2 || from->count > 3)
    return gs_fail (error, GS_ERROR_INVALID, "%s takes 1 or 3 numbers, not %u", name, from->count);
  *count = from->count;
  memcpy (to, from->values, sizeof from->values);
  return TRUE;
}

static GsNetwork *
prepare (GsModel *model, const GsSegmentSettings *settings, GsExtent frame, GError **error)
{
  GsModelOverrides overrides = {
    .channel_order = settings->channel_order,
    .activation = settings->activation,
    .output_name = settings->output_name,
    .inputs = settings->inputs,
    .states = settings->states,
    .model_width = settings->model_width,
    .model_height = settings->model_height,
    .labels_file = settings->labels_file,
    .defer_upsampling = TRUE,
  };

  if (!copy_channel_values ("mean", &settings->mean, &overrides.n_mean, overrides.mean, error) ||
      !copy_channel_values ("std", &settings->std, &overrides.n_std, overrides.std, error))
    return NULL;
  return gs_model_prepare (model, &overrides, frame.width, frame.height, error);
}

GsInference *
gs_inference_new (GsDevice *device, GsSegmentSettings *settings, GsModel *model, GsExtent frame,
    guint n_threads, GError **error)
{
  const GsPlanOptions options = {
    .precision = settings->precision, .engine = settings->engine, .n_threads = n_threads
  };
  g_autoptr (GsInference) self = g_atomic_rc_box_new0 (GsInference);

  self->settings = gs_segment_settings_ref (settings);
  self->n_threads = n_threads;
  self->frame = frame;
  if (!(self->model = model ? gs_model_ref (model) : gs_model_open (settings->model_file, error)) ||
      !(self->network = prepare (self->model, settings, frame, error)))
    return NULL;
  if (!(self->plan = gs_plan_new (device, self->network->graph, &options, error))) {
    g_prefix_error (error, "%s: ", gs_model_get_path (self->model));
    return NULL;
  }
  return g_steal_pointer (&self);
}

GsInference *
gs_inference_refit (
    GsInference *self, GsDevice *device, GsExtent frame, guint n_threads, GError **error)
{
  gboolean same_frame = frame.width == self->frame.width && frame.height == self->frame.height;

  if ((same_frame || !self->network->follows_frame) &&
      (n_threads == self->n_threads || !gs_device_is_cpu (device)))
    return gs_inference_ref (self);
  return gs_inference_new (device, self->settings, self->model, frame, n_threads, error);
}

GsInference *
gs_inference_ref (GsInference *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear (gpointer data)
{
  GsInference *self = data;
  g_clear_pointer (&self->plan, gs_plan_free);
  g_clear_pointer (&self->network, gs_network_free);
  g_clear_pointer (&self->model, gs_model_unref);
  gs_segment_settings_unref (self->settings);
}

void
gs_inference_unref (GsInference *self)
{
  g_atomic_rc_box_release_full (self, clear);
}

static int
find_class (const GsMaskOutput *mask, const char *word)
{
  guint64 id;

  for (guint i = 0; i < mask->n_classes; i++) {
    if (g_ascii_strcasecmp (word, mask->class_names[i]) == 0)
      return i;
  }
  return g_ascii_string_to_unsigned (word, 10, 0, mask->n_classes - 1, &id, NULL) ? (int) id : -1;
}

static gboolean
refuse_class (const GsMaskOutput *mask, const char *word, GError **error)
{
  g_autoptr (GString) names = g_string_new (NULL);

  for (guint i = 0; i < MIN (mask->n_classes, MAX_NAMES_IN_ERROR); i++)
    g_string_append_printf (names, "%s%s", i ? ", " : "", mask->class_names[i]);
  return gs_fail (error, GS_ERROR_INVALID,
      "classes: the model has no class '%s'; its ids 0 to %u are %s%s", word, mask->n_classes - 1,
      names->str, mask->n_classes > MAX_NAMES_IN_ERROR ? " and more" : "");
}

gboolean
gs_select_classes (const GsMaskOutput *mask, const char *classes,
    guint32 selected[GS_MATTE_MAX_CLASSES / 32], GError **error)
{
  g_auto (GStrv) words = g_strsplit (classes ? classes : "", ",", -1);
  guint32 bits[GS_MATTE_MAX_CLASSES / 32] = { 0 };
  gboolean any = FALSE;

  for (char **word = words; *word; word++) {
    if (!*g_strstrip (*word))
      continue;
    int id = find_class (mask, *word);
    if (id < 0)
      return refuse_class (mask, *word, error);
    bits[id / 32] |= 1U << id % 32;
    any = TRUE;
  }
  for (int id = 0; !any && id < (int) mask->n_classes; id++)
    bits[id / 32] |= (guint32) (id != mask->background && id != mask->ignored) << id % 32;
  memcpy (selected, bits, sizeof bits);
  return TRUE;
}
