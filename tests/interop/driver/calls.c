#include "interop/driver/calls.h"

#include <dlfcn.h>

static gpointer
load (gpointer data)
{
  GsTestCuda *api = data;
  void *library = dlopen ("libcuda.so.1", RTLD_NOW);

  if (!library)
    g_error ("%s", dlerror ());
#define X(name, suffix, parameters) api->name##suffix = dlsym (library, #name #suffix);
  GS_CUDA_FUNCTIONS (X)
#undef X
#define X(name, parameters) api->name = dlsym (library, #name);
  GS_OTHER_CUDA_FUNCTIONS (X)
#undef X
  g_assert_cmpint (api->cuInit (0), ==, CU_SUCCESS);
  return api;
}

const GsTestCuda *
gs_test_cuda (void)
{
  static GsTestCuda api;
  static GOnce once = G_ONCE_INIT;
  return g_once (&once, load, &api);
}
