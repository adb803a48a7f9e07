/* Programs, shared in memory and cached on disk, and their kernels. */
#include "base/cache.h"
#include "base/cancel.h"
#include "device/backend.h"
#include "device/source.h"

#include <string.h>

#define MAX_ERROR_LINE 300

typedef struct {
  GsDevice *device;
  const char *name;
  const char *source;
  const char *key;
} Recipe;

/* Compiler logs run to hundreds of lines, and the first error is the one that matters. */
static void
keep_first_error (GError *error)
{
  const char *log = error->message;
  const char *line = strstr (log, "error");

  if (!line)
    line = log;
  while (line > log && line[-1] != '\n')
    line--;
  char *first = g_strndup (line, MIN (strcspn (line, "\n"), MAX_ERROR_LINE));
  g_free (error->message);
  error->message = first;
}

static gboolean
compile (GsProgram *self, const char *source, GBytes **binary, GError **error)
{
  GError *failure = NULL;

  if (GS_DEVICE_CALL (self->device, &failure, program_compile, self, source, binary)) {
    self->device->has_compiled = TRUE;
    return TRUE;
  }
  if (failure->code == GS_ERROR_BUILD)
    keep_first_error (failure);
  g_propagate_prefixed_error (
      error, failure, "cannot build %s for %s: ", self->name, self->device->info.name);
  return FALSE;
}

static gboolean
load_or_compile (GsProgram *self, const Recipe *recipe, GError **error)
{
  g_autoptr (GBytes) cached = gs_cache_load (recipe->key);
  g_autoptr (GBytes) binary = NULL;

  gs_counter_add (GS_COUNTER_BUILDS, 1);
  if (cached && GS_DEVICE_CALL (self->device, NULL, program_load, self, cached))
    return TRUE;

  gs_counter_add (GS_COUNTER_COMPILATIONS, 1);
  if (!compile (self, recipe->source, &binary, error))
    return FALSE;
  if (binary)
    gs_cache_store (recipe->key, binary);
  return TRUE;
}

static void
program_free (gpointer data)
{
  GsProgram *self = data;
  if (self->handle)
    GS_DEVICE_DO (self->device, program_release, self);
  g_free (self->name);
  gs_object_free (self);
}

static gpointer
program_make (gpointer data, GError **error)
{
  const Recipe *recipe = data;
  GsProgram *self = gs_object_new (sizeof *self);

  self->device = recipe->device;
  self->name = g_strdup (recipe->name);
  if (!gs_cancel_check (error) || !load_or_compile (self, recipe, error))
    g_clear_pointer (&self, program_free);
  gs_exit_come_first ();
  return self;
}

static GString *
behind_prelude (const GsDevice *device, const char *source)
{
  GString *text = g_string_new (NULL);

  gs_source_define_int (text, "GS_PTX_ARCH", device->info.ptx_arch);
  gs_source_include (text, device->ops->prelude);
  g_string_append_printf (text, "#line 1 \"generated\"\n%s", source);
  return text;
}

/* Not through the disk cache, which would hide a compiler that has broken since. */
gboolean
gs_device_check_compiler (GsDevice *device, GError **error)
{
  if (gs_device_is_cpu (device) || device->has_compiled)
    return TRUE;

  g_autoptr (GString) text = behind_prelude (device, "KERNEL (1, 1) k (GLOBAL int *x) { *x = 0; }");
  g_autoptr (GBytes) binary = NULL;
  GsProgram *program = gs_object_new (sizeof *program);

  *program = (GsProgram){ .device = device, .name = g_strdup ("any kernel") };
  const gboolean works = compile (program, text->str, &binary, error);
  program_free (program);
  gs_exit_come_first ();
  return works;
}

GsProgram *
gs_program_acquire (GsDevice *device, const char *name, const char *source, GError **error)
{
  g_return_val_if_fail (!gs_device_is_cpu (device), NULL);

  g_autoptr (GString) text = behind_prelude (device, source);
  g_autofree char *key =
      gs_cache_key (text->str, device->compiler, device->info.name, device->info.driver, NULL);
  Recipe recipe = { device, name, text->str, key };
  return gs_shared_table_acquire (
      device->programs, key, program_make, &recipe, program_free, error);
}

typedef struct {
  GsBuildFunc build;
  gpointer data;
  GError **errors;
  atomic_uint end; /* an index that has failed, or the count */
} Builds;

static void
build_one (guint index, guint slot, gpointer data)
{
  Builds *builds = data;

  if (index < builds->end && !builds->build (index, builds->data, &builds->errors[index]))
    builds->end = index;
}

gboolean
gs_device_build_all (
    GsDevice *device, guint count, GsBuildFunc build, gpointer data, GError **error)
{
  g_autofree GError **errors = g_new0 (GError *, count);
  Builds builds = { build, data, errors, count };
  gboolean built = TRUE;

  gs_workers_run (device->workers, device->builds_in_parallel ? 0 : 1, count, build_one, &builds);
  for (guint i = 0; i < count; i++) {
    if (errors[i])
      g_propagate_error (built ? error : NULL, errors[i]);
    built = built && !errors[i];
  }
  return built;
}

typedef struct {
  GsDevice *device;
  const char *name;
  const char *const *sources;
  GsProgram **programs;
} Batch;

static gboolean
acquire_one (guint index, gpointer data, GError **error)
{
  const Batch *batch = data;

  batch->programs[index] =
      gs_program_acquire (batch->device, batch->name, batch->sources[index], error);
  return batch->programs[index] != NULL;
}

gboolean
gs_programs_acquire (GsDevice *device, const char *name, guint count, const char *const *sources,
    GsProgram **programs, GError **error)
{
  return gs_device_build_all (
      device, count, acquire_one, &(Batch){ device, name, sources, programs }, error);
}

void
gs_program_release (GsProgram *self)
{
  if (self)
    gs_shared_table_release (self->device->programs, self);
}

GsKernel *
gs_kernel_new (GsProgram *program, const char *name, guint group_x, guint group_y, GError **error)
{
  GsKernel *self = gs_object_new (sizeof *self);

  *self = (GsKernel){ .program = program,
    .name = g_strdup (name),
    .group_x = group_x,
    .group_y = group_y,
    .max_group_size = program->device->info.max_group_size };
  if (!GS_DEVICE_CALL (program->device, error, kernel_open, self)) {
    g_prefix_error (error, "cannot use kernel %s of %s on %s: ", name, program->name,
        program->device->info.name);
    g_clear_pointer (&self, gs_kernel_free);
  }
  return self;
}

gboolean
gs_kernel_fits (const GsKernel *self)
{
  return self->group_x * self->group_y <= self->max_group_size;
}

gboolean
gs_kernel_add_local_memory (GsKernel *self, gsize bytes, GError **error)
{
  GsDevice *device = self->program->device;

  g_return_val_if_fail (device->ops->kernel_grow && bytes <= device->info.most_local_memory, FALSE);
  self->local_bytes = (guint) bytes;
  return GS_DEVICE_CALL (device, error, kernel_grow, self);
}

void
gs_kernel_free (GsKernel *self)
{
  if (!self)
    return;
  if (self->handle)
    GS_DEVICE_DO (self->program->device, kernel_release, self);
  g_free (self->name);
  gs_object_free (self);
}
