#include "segment/runner.h"

#include "segment/classes.h"
#include "segment/decode/decoder.h"
#include "segment/prepare.h"
#include "segment/views.h"

#include <string.h>

static gboolean
copy_channel_values (
    const char *name, const GsNumbers *from, guint *count, double to[3], GError **error)
{
  if (from->count == 2 || from->count > 3)
    return gs_fail (error, GS_ERROR_INVALID, "%s takes 1 or 3 numbers, not %u", name, from->count);
  *count = from->count;
  memcpy (to, from->values, 3 * sizeof *to);
  return TRUE;
}

static GsNetwork *
prepare (GsModel *model, const GsSettings *settings, GsExtent frame, guint n_views, GError **error)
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
    .decoder = settings->decoder ? gs_decoder_get (settings->decoder - 1)->name : NULL,
    .batch = n_views,
  };

  if (!copy_channel_values ("mean", &settings->mean, &overrides.n_mean, overrides.mean, error) ||
      !copy_channel_values ("std", &settings->std, &overrides.n_std, overrides.std, error))
    return NULL;
  return gs_model_prepare (model, &overrides, frame.width, frame.height, error);
}

GsRunner *
gs_runner_prepare (
    GsSettings *settings, GsModel *model, GsExtent frame, guint n_threads, GError **error)
{
  g_autoptr (GsRunner) self = g_atomic_rc_box_new0 (GsRunner);

  self->settings = gs_settings_ref (settings);
  self->n_threads = n_threads;
  self->frame = frame;
  if (!(self->n_views = gs_views_count (settings, error)) ||
      !(self->model = model ? gs_model_ref (model) : gs_model_open (settings->model_file, error)) ||
      !(self->network = prepare (self->model, settings, frame, self->n_views, error)))
    return NULL;
  return g_steal_pointer (&self);
}

typedef struct {
  GsRunner *runner;
  GsDevice *device;
} Planning;

static gboolean
build_plan (guint index, gpointer data, GError **error)
{
  const Planning *planning = data;
  GsRunner *self = planning->runner;
  const GsNetwork *network = self->network;
  const GsPlanOptions options = { .bears_half = network->sam != NULL,
    .precision = self->settings->precision,
    .engine = self->settings->engine,
    .n_threads = self->n_threads };
  GsPlan **plan = index ? &self->further[index - 1] : &self->plan;

  *plan = gs_plan_new (
      planning->device, index ? network->further[index - 1] : network->graph, &options, error);
  if (!*plan)
    g_prefix_error (error, "%s: ", gs_model_get_path (self->model));
  return *plan != NULL;
}

gboolean
gs_runner_build (GsRunner *self, GsDevice *device, GError **error)
{
  guint n_further = 0;

  while (n_further < GS_MAX_FURTHER_GRAPHS && self->network->further[n_further])
    n_further++;
  return gs_device_build_all (
      device, 1 + n_further, build_plan, &(Planning){ self, device }, error);
}

GsRunner *
gs_runner_refit (GsRunner *self, GsDevice *device, GsExtent frame, guint n_threads, GError **error)
{
  gboolean same_frame = frame.width == self->frame.width && frame.height == self->frame.height;

  if ((same_frame || !self->network->follows_frame) &&
      (n_threads == self->n_threads || !gs_device_is_cpu (device)))
    return gs_runner_ref (self);

  g_autoptr (GsRunner) next =
      gs_runner_prepare (self->settings, self->model, frame, n_threads, error);
  return next && gs_runner_build (next, device, error) ? g_steal_pointer (&next) : NULL;
}

GsRunner *
gs_runner_ref (GsRunner *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear (gpointer data)
{
  GsRunner *self = data;
  for (guint i = 0; i < GS_MAX_FURTHER_GRAPHS; i++)
    gs_plan_free (self->further[i]);
  g_clear_pointer (&self->plan, gs_plan_free);
  g_clear_pointer (&self->network, gs_network_free);
  g_clear_pointer (&self->model, gs_model_unref);
  gs_settings_unref (self->settings);
}

void
gs_runner_unref (GsRunner *self)
{
  g_atomic_rc_box_release_full (self, clear);
}

gboolean
gs_runner_check_classes (
    const GsRunner *self, const char *classes, GsRenderKind render, GError **error)
{
  const GsMaskOutput *mask = &self->network->masks[0];
  GsClassSet set;

  return gs_class_set_parse (&set, mask, classes, error) &&
      (!gs_render_needs_background (render) ||
          gs_class_set_check_hides (&set, mask, gs_render_kind_name (render), error));
}

gboolean
gs_runner_check_objects (const GsRunner *self, const char *objects, GError **error)
{
  if (objects && !gs_network_has_objects (self->network))
    return gs_fail (error, GS_ERROR_INVALID,
        "objects chooses among tracked objects, but this model gives a dense mask; use classes");
  return gs_ids_parse (objects, NULL, error);
}

gboolean
gs_runner_check_prompts (const GsRunner *self, const GsSettings *settings, GError **error)
{
  return self->network->sam || (!settings->prompts && !settings->interactive) ||
      gs_fail (error, GS_ERROR_INVALID, "%s is for SAM 2, such as model-file=sam2-tiny",
          settings->prompts ? "prompts" : "interactive");
}

GsTensorMap
gs_binding_map (const GsBinding *binding)
{
  const gboolean half = binding->type == GS_TYPE_F16;
  return (GsTensorMap){ binding->offset / (half ? 2 : 4), binding->strides[GS_AXIS_X],
    binding->strides[GS_AXIS_Y], binding->strides[GS_AXIS_CHANNEL], half };
}

gboolean
gs_runner_run (GsRunner *self, const GsMaskRun *run, gboolean is_first, GError **error)
{
  return (!is_first || gs_plan_reset_states (self->plan, run->queue, error)) &&
      gs_plan_run (self->plan, run->queue, error);
}

gboolean
gs_runner_carry_states (GsRunner *self, const GsMaskRun *run, GError **error)
{
  const GArray *states = gs_plan_get_graph (self->plan)->states;

  if (!gs_plan_carry_states (self->plan, run->queue, error))
    return FALSE;
  /* One value that is not finite would otherwise spoil every later frame. */
  for (guint i = 0; i < states->len; i++) {
    const GsBinding *input =
        gs_plan_get_input (self->plan, g_array_index (states, GsState, i).input);
    const gsize size = input->type == GS_TYPE_F16 ? 2 : 4;
    if (!gs_tensor_scrub (
            run, input->buffer, input->offset / size, input->size / size, size == 2, error))
      return FALSE;
  }
  return TRUE;
}
