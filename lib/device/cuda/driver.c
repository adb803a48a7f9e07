#include "device/cuda/driver.h"

#include <dlfcn.h>

static const struct {
  const char *name;
  gsize offset;
} symbols[] = {
#define X(name, suffix, parameters) { #name #suffix, offsetof (GsCudaDriver, name) },
  GS_CUDA_FUNCTIONS (X)
#undef X
};

gboolean
gs_cuda_driver_load (GsCudaDriver *self, GError **error)
{
  const char *name = g_getenv ("GPUSEG_CUDA_DRIVER");

  self->library = dlopen (name && *name ? name : "libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!self->library)
    return gs_fail (error, GS_ERROR_NOT_FOUND, "NVIDIA's driver is missing (%s)", dlerror ());

  for (guint i = 0; i < G_N_ELEMENTS (symbols); i++) {
    void *symbol = dlsym (self->library, symbols[i].name);
    if (!symbol)
      return gs_fail (error, GS_ERROR_UNSUPPORTED,
          "NVIDIA's driver is older than CUDA 11.4: it lacks %s", symbols[i].name);
    G_STRUCT_MEMBER (void *, self, symbols[i].offset) = symbol;
  }
  return gs_cuda_check (self, self->cuInit (0), "cuInit", error) &&
      gs_cuda_check (self, self->cuDriverGetVersion (&self->version), "cuDriverGetVersion", error);
}

/* The errors after which NVIDIA's manual says that all further work fails: uncorrectable memory
 * errors, a kernel's illegal access, timeout, assertion or trap. */
static gboolean
is_sticky (CuStatus status)
{
  return status == 214 || status == 226 || status == 700 || status == 702 || status == 710 ||
      (status >= 714 && status <= 719) || status == 721;
}

gboolean
gs_cuda_check (const GsCudaDriver *self, CuStatus status, const char *call, GError **error)
{
  const char *text = NULL;

  if (status == CU_SUCCESS)
    return TRUE;
  self->cuGetErrorString (status, &text);
  return gs_fail (error, status == CU_ERROR_OUT_OF_MEMORY ? GS_ERROR_NO_MEMORY : GS_ERROR_DEVICE,
      "%s: %s (CUDA error %d)%s", call, text ? text : "failed", status,
      is_sticky (status) ? "; CUDA does not recover from this, so restart the process" : "");
}
