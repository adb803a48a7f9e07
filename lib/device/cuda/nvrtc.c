#include "device/cuda/nvrtc.h"

#include <dlfcn.h>

#define LANGUAGE_OPTION "--std=c++14"

/* NVRTC returns its log, machine code and PTX through pairs of calls like this. */
typedef struct {
  int (*get_size) (void *program, size_t *size);
  int (*get) (void *program, char *data);
} Output;

struct GsNvrtc {
  int (*version) (int *major, int *minor);
  int (*count_archs) (int *count);
  int (*get_archs) (int *archs);
  int (*create) (void **program, const char *source, const char *name, int n_headers,
      const char *const *headers, const char *const *names);
  int (*compile) (void *program, int n_options, const char *const *options);
  int (*destroy) (void **program);
  const char *(*error_string) (int status);
  Output log, cubin, ptx;

  int major, minor;
  int arch;
  gboolean native; /* FALSE: the GPU is newer than this NVRTC, so the driver finishes from PTX */
  char target[48];
};

static const struct {
  const char *name;
  gsize offset;
} symbols[] = {
  { "nvrtcVersion", offsetof (GsNvrtc, version) },
  { "nvrtcGetNumSupportedArchs", offsetof (GsNvrtc, count_archs) },
  { "nvrtcGetSupportedArchs", offsetof (GsNvrtc, get_archs) },
  { "nvrtcCreateProgram", offsetof (GsNvrtc, create) },
  { "nvrtcCompileProgram", offsetof (GsNvrtc, compile) },
  { "nvrtcDestroyProgram", offsetof (GsNvrtc, destroy) },
  { "nvrtcGetErrorString", offsetof (GsNvrtc, error_string) },
  { "nvrtcGetProgramLogSize", offsetof (GsNvrtc, log.get_size) },
  { "nvrtcGetProgramLog", offsetof (GsNvrtc, log.get) },
  { "nvrtcGetCUBINSize", offsetof (GsNvrtc, cubin.get_size) },
  { "nvrtcGetCUBIN", offsetof (GsNvrtc, cubin.get) },
  { "nvrtcGetPTXSize", offsetof (GsNvrtc, ptx.get_size) },
  { "nvrtcGetPTX", offsetof (GsNvrtc, ptx.get) },
};

static const char *const libraries[] = { "libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2",
  "libnvrtc.so" };
static const char *const folders[] = { "", "/usr/local/cuda/lib64/" };

static gboolean
choose_target (GsNvrtc *self, int arch)
{
  int count = 0, best = 0;

  self->count_archs (&count);
  g_autofree int *archs = g_new0 (int, count + 1);
  self->get_archs (archs);
  for (int i = 0; i < count; i++) {
    if (archs[i] <= arch)
      best = MAX (best, archs[i]);
  }
  self->arch = best;
  self->native = best == arch;
  g_snprintf (self->target, sizeof self->target, "--gpu-architecture=%s_%d%s",
      self->native ? "sm" : "compute", best, gs_nvrtc_has_warpgroups (self) ? "a" : "");
  return best > 0;
}

static gboolean
bind_symbols (GsNvrtc *self, const char *path)
{
  void *library = dlopen (path, RTLD_NOW | RTLD_LOCAL);

  for (guint i = 0; i < G_N_ELEMENTS (symbols); i++) {
    void *symbol = library ? dlsym (library, symbols[i].name) : NULL;
    if (!symbol)
      return FALSE;
    G_STRUCT_MEMBER (void *, self, symbols[i].offset) = symbol;
  }
  return self->version (&self->major, &self->minor) == 0;
}

/* NVRTC opens this library by its bare name, and release 13 has no RUNPATH to find it beside
 * itself. A library that is loaded already answers to its name. */
static void
load_builtins (const GsNvrtc *self)
{
  Dl_info library;

  if (!dladdr ((const void *) self->version, &library))
    return;
  g_autofree char *folder = g_path_get_dirname (library.dli_fname);
  g_autofree char *path =
      g_strdup_printf ("%s/libnvrtc-builtins.so.%d.%d", folder, self->major, self->minor);
  dlopen (path, RTLD_NOW | RTLD_LOCAL);
}

static GPtrArray *
list_candidates (const char *named)
{
  GPtrArray *paths = g_ptr_array_new_with_free_func (g_free);

  if (named)
    g_ptr_array_add (paths, g_strdup (named));
  for (guint l = 0; !named && l < G_N_ELEMENTS (libraries); l++) {
    for (guint f = 0; f < G_N_ELEMENTS (folders); f++)
      g_ptr_array_add (paths, g_strconcat (folders[f], libraries[l], NULL));
  }
  return paths;
}

GsNvrtc *
gs_nvrtc_new (guint arch, int driver_version, GError **error)
{
  const char *setting = g_getenv ("GPUSEG_NVRTC"), *named = setting && *setting ? setting : NULL;
  g_autoptr (GPtrArray) paths = list_candidates (named);
  GsNvrtc self = { 0 };

  for (guint i = 0; i < paths->len; i++) {
    if (bind_symbols (&self, paths->pdata[i]) && self.major <= driver_version / 1000 &&
        choose_target (&self, arch)) {
      load_builtins (&self);
      return g_memdup2 (&self, sizeof self);
    }
  }
  if (self.major)
    g_set_error (error, GS_ERROR, GS_ERROR_UNSUPPORTED,
        "NVRTC %d.%d cannot compile for compute capability %u.%u under a CUDA %d driver",
        self.major, self.minor, arch / 10, arch % 10, driver_version / 1000);
  else if (named)
    g_set_error (error, GS_ERROR, GS_ERROR_NOT_FOUND,
        "GPUSEG_NVRTC names %s, which is no NVRTC library of release 11.2 or later", named);
  else
    g_set_error_literal (error, GS_ERROR, GS_ERROR_NOT_FOUND,
        "NVRTC (libnvrtc.so, from the CUDA toolkit 11.2 or later) is missing");
  return NULL;
}

void
gs_nvrtc_free (GsNvrtc *self)
{
  g_free (self);
}

guint
gs_nvrtc_get_arch (const GsNvrtc *self)
{
  return self->arch;
}

gboolean
gs_nvrtc_has_warpgroups (const GsNvrtc *self)
{
  return self->native && self->arch == 90 && self->major >= 12;
}

char *
gs_nvrtc_describe (const GsNvrtc *self)
{
  return g_strdup_printf (
      "NVRTC %d.%d %s " LANGUAGE_OPTION, self->major, self->minor, self->target);
}

/* The data is followed by a NUL. */
static GBytes *
read_output (const Output *output, void *program)
{
  size_t size = 0;
  output->get_size (program, &size);
  char *data = g_malloc0 (size + 2);
  output->get (program, data);
  return g_bytes_new_take (data, size + 1);
}

GBytes *
gs_nvrtc_compile (const GsNvrtc *self, const char *source, GError **error)
{
  const char *options[] = { self->target, LANGUAGE_OPTION, "--disable-warnings" };
  void *program = NULL;
  GBytes *image = NULL;

  int status = self->create (&program, source, "program", 0, NULL, NULL);
  if (status != 0) {
    g_set_error (error, GS_ERROR, GS_ERROR_BUILD, "%s", self->error_string (status));
    return NULL;
  }
  status = self->compile (program, G_N_ELEMENTS (options), options);
  if (status == 0) {
    image = read_output (self->native ? &self->cubin : &self->ptx, program);
  } else {
    g_autoptr (GBytes) log = read_output (&self->log, program);
    const char *text = g_bytes_get_data (log, NULL);
    g_set_error (error, GS_ERROR, GS_ERROR_BUILD, "%s", *text ? text : self->error_string (status));
  }
  self->destroy (&program);
  return image;
}
