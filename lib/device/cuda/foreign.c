#include "device/cuda/foreign.h"

#include "device/cuda/cuda.h"
#include "device/timeline.h"

#include <dlfcn.h>

static CuCopySide
describe_side (const GsCudaPlane *plane)
{
  if (plane->array)
    return (CuCopySide){ .type = CU_MEMORY_ARRAY, .array = plane->array };
  return (CuCopySide){ .type = CU_MEMORY_DEVICE, .device = plane->address, .pitch = plane->stride };
}

gboolean
gs_cuda_copy_plane (GsQueue *queue, const GsCudaPlane *to, const GsCudaPlane *from, gsize row_bytes,
    gsize rows, GError **error)
{
  const GsCuda *cuda = queue->device->handle;
  const CuCopy2d copy = { describe_side (from), describe_side (to), row_bytes, rows };
  return GS_TRACED (queue,
      gs_device_enter (queue->device, error) &&
          gs_device_leave (queue->device,
              GS_CUDA_CALL (cuda, error, cuMemcpy2DAsync, &copy, gs_cuda_stream (queue))),
      .category = "copy", .name = "copy", .unit = "bytes", .amount = row_bytes * rows);
}

gboolean
gs_cuda_is_allocated (GsDevice *device, guintptr address, gsize size)
{
  const GsCuda *cuda = device->handle;
  CuAddress start = 0;
  size_t length = 0;

  return gs_device_enter (device, NULL) &&
      gs_device_leave (
          device, GS_CUDA_CALL (cuda, NULL, cuMemGetAddressRange, &start, &length, address)) &&
      address + size <= start + length;
}

gboolean
gs_cuda_finish_all (GsDevice *device, GError **error)
{
  const GsCuda *cuda = device->handle;

  return gs_device_enter (device, error) &&
      gs_device_leave (device, GS_CUDA_CALL (cuda, error, cuCtxSynchronize, ));
}

gboolean
gs_cuda_has_usual_driver (const GsDevice *device)
{
  const GsCuda *cuda = device->handle;
  void *usual = dlopen ("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);

  if (usual)
    dlclose (usual);
  return usual == cuda->driver.library;
}

/* Not every driver has the EGL calls, so they are not in its table. They are found as the linker
 * would find them, which lets a library that the program links stand in for them. */
static void *
find_call (const GsCuda *cuda, const char *name)
{
  void *call = dlsym (RTLD_DEFAULT, name);
  return call ? call : dlsym (cuda->driver.library, name);
}

static void
unregister (const GsCuda *cuda, CuHandle resource)
{
  CuStatus (*call) (CuHandle) = find_call (cuda, "cuGraphicsUnregisterResource");

  gs_cuda_enter (cuda);
  gs_cuda_leave (cuda, call (resource));
}

static CuHandle
register_image (const GsCuda *cuda, gpointer egl_image, CuEglFrame *frame, GError **error)
{
  CuStatus (*add) (CuHandle *, void *, unsigned) = find_call (cuda, "cuGraphicsEGLRegisterImage");
  CuStatus (*read) (CuEglFrame *, CuHandle, unsigned, unsigned) =
      find_call (cuda, "cuGraphicsResourceGetMappedEglFrame");
  CuHandle resource = NULL;

  if (!add || !read) {
    g_set_error_literal (error, GS_ERROR, GS_ERROR_UNSUPPORTED, "NVIDIA's driver has no EGL calls");
    return NULL;
  }
  gs_cuda_enter (cuda);
  CuStatus status = gs_cuda_leave (cuda, add (&resource, egl_image, 0));
  if (!gs_cuda_check (&cuda->driver, status, "cuGraphicsEGLRegisterImage", error))
    return NULL;
  gs_cuda_enter (cuda);
  status = gs_cuda_leave (cuda, read (frame, resource, 0, 0));
  if (gs_cuda_check (&cuda->driver, status, "cuGraphicsResourceGetMappedEglFrame", error))
    return resource;
  unregister (cuda, resource);
  return NULL;
}

GsCudaImage *
gs_cuda_image_new (GsDevice *device, gpointer egl_image, GError **error)
{
  CuEglFrame frame = { 0 };
  if (!gs_device_enter (device, error))
    return NULL;
  CuHandle resource = register_image (device->handle, egl_image, &frame, error);
  if (!gs_device_leave (device, resource != NULL))
    return NULL;

  GsCudaImage *self = gs_object_new (sizeof *self);
  *self = (GsCudaImage){ .device = gs_device_ref (device),
    .resource = resource,
    .n_planes = MIN (frame.n_planes, GS_CUDA_IMAGE_PLANES) };
  for (guint p = 0; p < self->n_planes; p++) {
    if (frame.type == CU_EGL_FRAME_ARRAY)
      self->planes[p].array = frame.planes[p];
    else
      self->planes[p].address = (guintptr) frame.planes[p];
  }
  return self;
}

void
gs_cuda_image_free (GsCudaImage *self)
{
  if (gs_exit_hold (NULL)) {
    unregister (self->device->handle, self->resource);
    gs_exit_let_go ();
  }
  gs_device_unref (self->device);
  gs_object_free (self);
}
