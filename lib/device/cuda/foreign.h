/* Pictures in memory that others allocated. Every function needs a device of the CUDA back end. */
#pragma once

#include "device/device.h"

/* Rows at an address, or a CUarray, which is tiled and has none. */
typedef struct {
  guintptr address;
  gsize stride;
  gpointer array;
} GsCudaPlane;

/* Presents @size bytes at @address, which is a multiple of GS_BUFFER_ALIGNMENT, as a buffer. There
 * is nothing to free. */
static inline GsBuffer
gs_cuda_wrap (GsDevice *device, guintptr address, gsize size)
{
  return (GsBuffer){ .device = device, .size = size, .handle = GSIZE_TO_POINTER (address) };
}

/* Enqueues a copy of the first @row_bytes of @rows rows. */
gboolean gs_cuda_copy_plane (GsQueue *queue, const GsCudaPlane *to, const GsCudaPlane *from,
    gsize row_bytes, gsize rows, GError **error);

/* Whether the @size bytes at @address are known to lie within one allocation. */
gboolean gs_cuda_is_allocated (GsDevice *device, guintptr address, gsize size);

/* Waits for every stream of @device's context, whoever made it. */
gboolean gs_cuda_finish_all (GsDevice *device, GError **error);

/* Whether @device's driver is the process's libcuda.so.1, which other libraries load too. */
gboolean gs_cuda_has_usual_driver (const GsDevice *device);

#define GS_CUDA_IMAGE_PLANES 3

/* An EGLImage that is registered with a device. Read-only. */
typedef struct {
  GsDevice *device;
  gpointer resource;
  guint n_planes;
  GsCudaPlane planes[GS_CUDA_IMAGE_PLANES]; /* with no strides: the driver tells only the first */
} GsCudaImage;

/* Slow. The result holds a reference to @device. */
GsCudaImage *gs_cuda_image_new (GsDevice *device, gpointer egl_image, GError **error);

/* From any thread, after the work that uses @image and before the EGLImage is destroyed. */
void gs_cuda_image_free (GsCudaImage *image);
