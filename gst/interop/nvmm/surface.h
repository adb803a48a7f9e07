/* NVIDIA's NvBufSurface library, loaded at run time. Only its types come from the target's header,
 * whose structs differ between releases. */
#pragma once

#include "core/foreign/foreign.h"
#include "interop/nvmm/formats.h"

typedef struct {
  __typeof__ (NvBufSurfaceAllocate) *Allocate;
  __typeof__ (NvBufSurfaceDestroy) *Destroy;
  __typeof__ (NvBufSurfaceMapEglImage) *MapEglImage;
  __typeof__ (NvBufSurfaceUnMapEglImage) *UnMapEglImage;
} GsNvbuf;

/* Returns NULL if the library is absent. */
const GsNvbuf *gs_nvbuf_get (void);

/* Returns @surface's EGLImage on @device. It is registered on first use, and lasts as long as
 * @memory, which holds @surface. From any thread. */
const GsCudaImage *gs_nvbuf_get_image (
    GstMemory *memory, NvBufSurface *surface, GsDevice *device, GError **error);

/* Returns a configured pool of pitch-linear surfaces on GPU number @gpu. */
GstBufferPool *gs_nvbuf_pool_new (const GsFrameDesc *desc, int gpu);
