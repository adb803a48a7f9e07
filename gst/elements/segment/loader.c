#include "elements/segment/loader.h"

#include "base/cancel.h"

struct GsLoader {
  GThread *thread;
  GsEngineSpec spec; /* its inference and background are the result's */
  gboolean loads_model, loads_background;
  guint n_threads;
  GsLoaded result;
  atomic_bool done, abandoned;
};

static gboolean
load_model (GsLoader *self, GError **error)
{
  const GsEngineSpec *spec = &self->spec;
  guint32 selected[GS_MATTE_MAX_CLASSES / 32];
  g_autoptr (GsInference) inference =
      gs_inference_new (gst_gpuseg_context_get_device (spec->context), spec->settings, NULL,
          (GsExtent){ spec->in.width, spec->in.height }, self->n_threads, error);

  /* With the wrong classes, a render would show what it is meant to hide. */
  if (!inference ||
      !gs_select_classes (&inference->network->masks[0], spec->settings->classes, selected, error))
    return FALSE;
  gs_inference_unref (self->result.inference);
  self->result.inference = g_steal_pointer (&inference);
  return TRUE;
}

static gboolean
load_background (GsLoader *self, GError **error)
{
  const char *path = self->spec.settings->background_file;
  g_autoptr (GdkPixbuf) picture = path ? gs_background_load (path, error) : NULL;

  if (path && !picture)
    return FALSE;
  g_set_object (&self->result.background, picture);
  return TRUE;
}

static gboolean
build_engine (GsLoader *self, GError **error)
{
  self->spec.inference = self->result.inference;
  self->spec.background = self->result.background;
  self->result.engine = gs_segment_engine_new (&self->spec, error);
  return self->result.engine != NULL;
}

static gboolean
attempt (GsLoader *self, gboolean (*step) (GsLoader *, GError **))
{
  GError *error = NULL;

  if (self->abandoned)
    return FALSE;
  if (step (self, &error))
    return TRUE;
  g_ptr_array_add (self->result.errors, error);
  return FALSE;
}

static gpointer
load (gpointer data)
{
  GsLoader *self = data;

  gs_cancel_swap (&self->abandoned);
  gboolean has_model = self->loads_model && attempt (self, load_model);
  gboolean has_background = self->loads_background && attempt (self, load_background);

  if (has_model || has_background)
    attempt (self, build_engine);
  self->done = TRUE;
  return NULL;
}

GsLoader *
gs_loader_start (const GsEngineSpec *current, gboolean model, gboolean background, guint n_threads)
{
  GsLoader *self = g_new0 (GsLoader, 1);
  GError *error = NULL;

  self->spec = *current;
  gs_segment_settings_ref (current->settings);
  self->loads_model = model;
  self->loads_background = background;
  self->n_threads = n_threads;
  self->result.inference = gs_inference_ref (current->inference);
  g_set_object (&self->result.background, current->background);
  self->result.errors = g_ptr_array_new_with_free_func ((GDestroyNotify) g_error_free);

  self->thread = g_thread_try_new ("gpuseg-loader", load, self, &error);
  if (!self->thread) {
    g_ptr_array_add (self->result.errors, error);
    self->done = TRUE;
  }
  return self;
}

GsLoaded *
gs_loader_poll (GsLoader *self)
{
  return self->done ? &self->result : NULL;
}

void
gs_loader_free (GsLoader *self)
{
  self->abandoned = TRUE;
  if (self->thread)
    g_thread_join (self->thread);
  g_clear_pointer (&self->result.engine, gs_segment_engine_free);
  g_clear_pointer (&self->result.inference, gs_inference_unref);
  g_clear_object (&self->result.background);
  g_ptr_array_unref (self->result.errors);
  gs_segment_settings_unref (self->spec.settings);
  g_free (self);
}
