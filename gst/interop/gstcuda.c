#include "interop/gstcuda.h"

#include "core/context.h"

#include <dlfcn.h>

#define LIBRARY "libgstcuda-1.0.so.0"

gboolean
gs_gstcuda_is_loaded (void)
{
  void *library = dlopen (LIBRARY, RTLD_LAZY | RTLD_NOLOAD);

  if (library)
    dlclose (library);
  return library != NULL;
}

/* The library is never closed, since it registers types. */
static gpointer
load (gpointer data)
{
  GsGstCuda *api = data;
  void *library = dlopen (LIBRARY, RTLD_LAZY | RTLD_LOCAL);

  if (!library) {
    GST_INFO ("no memory:CUDAMemory: %s", dlerror ());
    return NULL;
  }
#define FIND(name) (api->name = dlsym (library, "gst_cuda_" #name))
  api->is_memory = dlsym (library, "gst_is_cuda_memory");
  if (!api->is_memory || !FIND (load_library) || !FIND (memory_init_once) ||
      !FIND (context_get_type) || !FIND (context_new_wrapped) || !FIND (context_get_handle) ||
      !FIND (buffer_pool_get_type) || !FIND (buffer_pool_new) || !api->load_library ()) {
    GST_INFO ("no memory:CUDAMemory: " LIBRARY " lacks a function, or finds no driver");
    return NULL;
  }
  if (FIND (stream_get_handle))
    FIND (memory_get_stream);
#undef FIND
  api->memory_init_once ();
  return api;
}

const GsGstCuda *
gs_gstcuda_get (void)
{
  static GsGstCuda api;
  static GOnce once = G_ONCE_INIT;
  return g_once (&once, load, &api);
}
