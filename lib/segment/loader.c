#include "segment/loader.h"

#include "base/cancel.h"

struct GsLoader {
  GThread *thread;
  GsSegmenterSpec spec; /* its runner and background are the result's */
  gboolean loads_model, loads_background;
  guint n_threads;
  GsLoaded result;
  atomic_bool done, abandoned;
};

static gboolean
load_model (GsLoader *self, GError **error)
{
  const GsSegmenterSpec *spec = &self->spec;
  g_autoptr (GsRunner) runner =
      gs_segmenter_spec_new_runner (spec, NULL, spec->settings->render, self->n_threads, error);

  if (!runner)
    return FALSE;
  gs_runner_unref (self->result.runner);
  self->result.runner = g_steal_pointer (&runner);
  return TRUE;
}

static gboolean
load_background (GsLoader *self, GError **error)
{
  const char *path = self->spec.settings->background_file;
  g_autoptr (GdkPixbuf) picture =
      path ? gs_background_load (path, self->spec.load_video, error) : NULL;

  if (path && !picture)
    return FALSE;
  g_set_object (&self->result.background, picture);
  return TRUE;
}

static gboolean
build_segmenter (GsLoader *self, GError **error)
{
  self->spec.runner = self->result.runner;
  self->spec.background = self->result.background;
  self->result.segmenter = gs_segmenter_new (&self->spec, error);
  return self->result.segmenter != NULL;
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
    attempt (self, build_segmenter);
  self->done = TRUE;
  return NULL;
}

GsLoader *
gs_loader_start (
    const GsSegmenterSpec *current, gboolean model, gboolean background, guint n_threads)
{
  GsLoader *self = g_new0 (GsLoader, 1);
  GError *error = NULL;

  self->spec = *current;
  gs_settings_ref (current->settings);
  self->loads_model = model;
  self->loads_background = background;
  self->n_threads = n_threads;
  self->result.runner = gs_runner_ref (current->runner);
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
  g_clear_pointer (&self->result.segmenter, gs_segmenter_free);
  g_clear_pointer (&self->result.runner, gs_runner_unref);
  g_clear_object (&self->result.background);
  g_ptr_array_unref (self->result.errors);
  gs_settings_unref (self->spec.settings);
  g_free (self);
}
