#include "segment/switcher.h"

#include "segment/loader.h"
#include "segment/model/model.h"
#include "segment/views.h"

struct GsSwitcher {
  GsWarnFunc warn;
  gpointer warn_data;

  /* Holds references. There is no runner until the first configuration. */
  GsSegmenterSpec spec;
  GsModel *model;        /* until then */
  GsSettings *attempted; /* whose model and background were last loaded, or tried */
  char *classes;         /* the last list that made sense */
  char *objects;         /* likewise */
  GsSettings *wanted;    /* the spec's settings differ from it in a region that was refused */
  guint told;            /* the notices */

  GsSegmenter *segmenter;
  GsLoader *loader;
  GsSegmenter *prebuilt; /* the loader's */
};

static void G_GNUC_PRINTF (2, 3) warn (GsSwitcher *self, const char *format, ...)
{
  va_list arguments;
  va_start (arguments, format);
  g_autoptr (GError) warning = g_error_new_valist (GS_ERROR, GS_ERROR_INVALID, format, arguments);
  va_end (arguments);
  self->warn (warning, self->warn_data);
}

static void
set_text (char **slot, const char *text)
{
  g_free (*slot);
  *slot = g_strdup (text);
}

/* Reads the files that the first frame needs, unless that has been done. */
static gboolean
open_files (GsSwitcher *self, GError **error)
{
  GsSettings *settings = self->spec.settings;

  if (gs_settings_differ (self->attempted, settings, GS_SETTINGS_MODEL))
    g_clear_pointer (&self->model, gs_model_unref);
  if (gs_settings_differ (self->attempted, settings, GS_SETTINGS_BACKGROUND))
    g_clear_object (&self->spec.background);
  gs_settings_set (&self->attempted, settings);
  set_text (&self->classes, settings->classes);
  set_text (&self->objects, settings->objects);

  g_autoptr (GArray) prompts = gs_prompts_parse (settings->prompts, error);
  return prompts && gs_ids_parse (settings->objects, NULL, error) &&
      gs_views_count (settings, error) &&
      (self->model || (self->model = gs_model_open (settings->model_file, error))) &&
      (self->spec.background || !settings->background_file ||
          (self->spec.background =
                  gs_background_load (settings->background_file, self->spec.load_video, error)));
}

GsSwitcher *
gs_switcher_new (GsDevice *device, GsSettings *settings, GsVideoLoadFunc load_video,
    GsWarnFunc warn, gpointer data, GError **error)
{
  g_autoptr (GsSwitcher) self = g_new0 (GsSwitcher, 1);

  self->warn = warn;
  self->warn_data = data;
  self->spec.device = device;
  self->spec.load_video = load_video;
  self->spec.settings = gs_settings_ref (settings);
  self->attempted = gs_settings_ref (settings);
  self->wanted = gs_settings_ref (settings);
  return open_files (self, error) ? g_steal_pointer (&self) : NULL;
}

void
gs_switcher_free (GsSwitcher *self)
{
  g_clear_pointer (&self->loader, gs_loader_free);
  g_clear_pointer (&self->prebuilt, gs_segmenter_free);
  g_clear_pointer (&self->segmenter, gs_segmenter_free);
  g_clear_pointer (&self->spec.runner, gs_runner_unref);
  g_clear_pointer (&self->model, gs_model_unref);
  g_clear_object (&self->spec.background);
  gs_settings_unref (self->attempted);
  gs_settings_unref (self->spec.settings);
  gs_settings_unref (self->wanted);
  g_free (self->objects);
  g_free (self->classes);
  g_free (self);
}

static void
take_runner (GsSwitcher *self, GsRunner *runner)
{
  g_clear_pointer (&self->spec.runner, gs_runner_unref);
  self->spec.runner = runner;
}

static gboolean
fit_runner (GsSwitcher *self, guint n_threads, GError **error)
{
  const GsSegmenterSpec *spec = &self->spec;
  g_autoptr (GsRunner) runner = NULL;
  GsExtent frame;

  if (!gs_segmenter_spec_get_view (spec, &frame, error))
    return FALSE;
  if (spec->runner) {
    runner = gs_runner_refit (spec->runner, spec->device, frame, n_threads, error);
  } else if (open_files (self, error)) {
    runner = gs_segmenter_spec_new_runner (spec, self->model, spec->render, n_threads, error);
    if (runner && !gs_runner_check_prompts (runner, spec->settings, error))
      return FALSE;
  }
  if (!runner)
    return FALSE;
  take_runner (self, g_steal_pointer (&runner));
  g_clear_pointer (&self->model, gs_model_unref);
  return TRUE;
}

static gboolean
renew_segmenter (GsSwitcher *self, GError **error)
{
  g_autoptr (GsSegmenter) next = g_steal_pointer (&self->prebuilt);

  if (next && !gs_segmenter_matches (next, &self->spec))
    g_clear_pointer (&next, gs_segmenter_free);
  if (!next && self->segmenter && gs_segmenter_matches (self->segmenter, &self->spec))
    return TRUE;
  if ((!next && !(next = gs_segmenter_new (&self->spec, error))) ||
      (self->segmenter && !gs_segmenter_succeed (next, self->segmenter, error)))
    return FALSE;
  g_clear_pointer (&self->segmenter, gs_segmenter_free);
  self->segmenter = g_steal_pointer (&next);
  return TRUE;
}

GsSegmenter *
gs_switcher_configure (GsSwitcher *self, const GsStreamDesc *stream, GsRenderKind render,
    guint n_threads, GError **error)
{
  const gboolean is_new_render = render != self->spec.render;
  g_autoptr (GError) flaw = NULL;

  gs_switcher_pass_on_notices (self);
  self->spec.stream = *stream;
  self->spec.render = render;
  if (!fit_runner (self, n_threads, error))
    return NULL;
  if (is_new_render && !gs_runner_check_classes (self->spec.runner, self->classes, render, &flaw))
    warn (self, "%s; until then, everything is hidden", flaw->message);

  if (!renew_segmenter (self, error) ||
      !gs_segmenter_select (self->segmenter, self->classes, self->objects, error))
    return NULL;
  return self->segmenter;
}

static void
warn_of_idle_prompts (GsSwitcher *self, const GsRunner *runner)
{
  g_autoptr (GError) error = NULL;

  if (!gs_runner_check_prompts (runner, self->spec.settings, &error))
    warn (self, "%s; this model ignores it", error->message);
}

/* Returns whether the loader has built a segmenter. */
static gboolean
collect_load (GsSwitcher *self)
{
  GsLoaded *loaded = self->loader ? gs_loader_poll (self->loader) : NULL;
  const gboolean has_built = loaded && loaded->segmenter;

  if (!loaded)
    return FALSE;
  for (guint i = 0; i < loaded->errors->len; i++)
    warn (self, "%s; the previous one stays", ((GError *) loaded->errors->pdata[i])->message);
  if (has_built) {
    if (loaded->runner->model != self->spec.runner->model) {
      set_text (&self->classes, loaded->runner->settings->classes);
      self->told = 0;
      warn_of_idle_prompts (self, loaded->runner);
    }
    take_runner (self, g_steal_pointer (&loaded->runner));
    g_set_object (&self->spec.background, loaded->background);
    g_clear_pointer (&self->prebuilt, gs_segmenter_free);
    self->prebuilt = g_steal_pointer (&loaded->segmenter);
  }
  g_clear_pointer (&self->loader, gs_loader_free);
  return has_built;
}

static void
follow_foreground (GsSwitcher *self, gboolean with_classes)
{
  const GsSettings *settings = self->spec.settings;
  g_autoptr (GError) error = NULL;

  if (with_classes &&
      !gs_runner_check_classes (self->spec.runner, settings->classes, self->spec.render, &error)) {
    warn (self, "%s; the previous classes stay", error->message);
    g_clear_error (&error);
  } else if (with_classes) {
    set_text (&self->classes, settings->classes);
  }
  /* Ids that come with a new model are checked with it. */
  if (with_classes ? gs_runner_check_objects (self->spec.runner, settings->objects, &error)
                   : gs_ids_parse (settings->objects, NULL, &error))
    set_text (&self->objects, settings->objects);
  else
    warn (self, "%s; the previous objects stay", error->message);
}

/* Acts on what has changed in the model, background and classes since the last attempt, and returns
 * whether the foreground has. Classes that come with a new model are meant for it, and may be what
 * it was refused for. */
static gboolean
follow_slow_settings (GsSwitcher *self, guint n_threads)
{
  const GsSettings *now = self->spec.settings, *before = self->attempted;
  const gboolean classes = gs_settings_differ (before, now, GS_SETTINGS_CLASSES);
  const gboolean background = gs_settings_differ (before, now, GS_SETTINGS_BACKGROUND);
  const gboolean is_new = gs_settings_differ (before, now, GS_SETTINGS_MODEL);
  const gboolean model = is_new ||
      (classes && gs_settings_differ (self->spec.runner->settings, now, GS_SETTINGS_MODEL));

  if (model || background)
    self->loader = gs_loader_start (&self->spec, model, background, n_threads);
  gs_settings_set (&self->attempted, self->spec.settings);
  if (classes)
    follow_foreground (self, !is_new);
  return classes;
}

/* Those that come with a new model are meant for it. */
static void
check_new_prompts (GsSwitcher *self, const GsSettings *before)
{
  const GsSettings *now = self->spec.settings;
  const GsRunner *runner = self->spec.runner;

  if (runner && !gs_settings_differ (runner->settings, now, GS_SETTINGS_MODEL) &&
      (g_strcmp0 (before->prompts, now->prompts) != 0 || before->interactive != now->interactive))
    warn_of_idle_prompts (self, runner);
}

/* Takes the settings, but for a region that does not suit the frames. Returns whether they call for
 * another segmenter. */
static gboolean
take_settings (GsSwitcher *self, GsSettings *settings)
{
  g_autoptr (GsSettings) before = g_steal_pointer (&self->spec.settings);
  g_autoptr (GError) error = NULL;
  GsExtent view;

  self->spec.settings = gs_settings_ref (settings);
  if (self->spec.runner && !gs_segmenter_spec_get_view (&self->spec, &view, &error)) {
    if (gs_settings_differ (self->wanted, settings, GS_SETTINGS_INPUT))
      warn (self, "%s; the previous region stays", error->message);
    gs_settings_unref (self->spec.settings);
    self->spec.settings = gs_settings_copy (settings);
    self->spec.settings->roi = before->roi;
  }
  check_new_prompts (self, before);
  gs_settings_set (&self->wanted, settings);
  return gs_settings_differ (before, self->spec.settings, GS_SETTINGS_INPUT);
}

gboolean
gs_switcher_follow (GsSwitcher *self, GsSettings *settings, guint n_threads)
{
  gboolean is_due = settings != self->wanted && take_settings (self, settings);

  if (!self->spec.runner)
    return is_due;

  is_due |= collect_load (self);
  if (!self->loader && self->attempted != self->spec.settings)
    is_due |= follow_slow_settings (self, n_threads);
  return is_due ||
      (gs_device_is_cpu (self->spec.device) && self->spec.runner->n_threads != n_threads);
}

gboolean
gs_switcher_delays_render (const GsSwitcher *self, const GsSettings *settings, GsRenderKind render)
{
  if (!self->spec.runner || settings->render != GS_RENDER_REPLACE || !settings->background_file)
    return FALSE;
  /* If the picture cannot be used, the colour is still better than hiding nothing. */
  return self->loader || gs_settings_differ (self->attempted, settings, GS_SETTINGS_BACKGROUND) ||
      (!self->spec.background && gs_render_hides (render));
}

void
gs_switcher_pass_on_notices (GsSwitcher *self)
{
  const guint raised =
      self->segmenter ? gs_notices_poll (gs_segmenter_get_notices (self->segmenter)) : 0;

  for (guint notice = 0; notice < GS_N_NOTICES; notice++) {
    if ((raised & ~self->told) >> notice & 1)
      warn (self, "%s", gs_notice_get_text (notice));
  }
  self->told |= raised;
  for (GError *warning;
       self->segmenter && (warning = gs_segmenter_take_warning (self->segmenter));) {
    self->warn (warning, self->warn_data);
    g_error_free (warning);
  }
}
