#include "interop/nvmm/surface.h"

#include <dlfcn.h>

static gpointer
load (gpointer data)
{
  GsNvbuf *api = data;
  /* DeepStream's has no version. */
  void *library = dlopen ("libnvbufsurface.so.1.0.0", RTLD_NOW | RTLD_LOCAL);

  if (!library && !(library = dlopen ("libnvbufsurface.so", RTLD_NOW | RTLD_LOCAL))) {
    GST_WARNING ("no memory:NVMM: %s", dlerror ());
    return NULL;
  }
#define FIND(name) (api->name = dlsym (library, "NvBufSurface" #name))
  if (FIND (Allocate) && FIND (Destroy) && FIND (MapEglImage) && FIND (UnMapEglImage))
    return api;
#undef FIND
  GST_WARNING ("no memory:NVMM: %s", dlerror ());
  return NULL;
}

const GsNvbuf *
gs_nvbuf_get (void)
{
  static GsNvbuf api;
  static GOnce once = G_ONCE_INIT;
  return g_once (&once, load, &api);
}

/* One surface's registrations. They hang on its memory, whose data is destroyed while the surface
 * still exists, and not on its file descriptor, whose number gets reused. */
typedef struct {
  GMutex lock;
  NvBufSurface *surface;
  guint64 descriptor;
  gpointer own_egl_image; /* NULL if somebody else mapped it */
  GSList *images;         /* GsCudaImage, one for each device */
} Registry;

static void
registry_free (gpointer data)
{
  Registry *self = data;

  g_slist_free_full (self->images, (GDestroyNotify) gs_cuda_image_free);
  if (self->own_egl_image && self->surface->surfaceList->mappedAddr.eglImage == self->own_egl_image)
    gs_nvbuf_get ()->UnMapEglImage (self->surface, 0);
  g_mutex_clear (&self->lock);
  g_free (self);
}

static Registry *
registry_of (GstMemory *memory)
{
  static GMutex creation;
  GQuark quark = g_quark_from_static_string ("gpuseg-nvmm-registry");
  Registry *self = gst_mini_object_get_qdata (GST_MINI_OBJECT (memory), quark);
  if (self)
    return self;

  /* Behind a tee, two elements may meet a memory at once. */
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&creation);
  if (!(self = gst_mini_object_get_qdata (GST_MINI_OBJECT (memory), quark))) {
    self = g_new0 (Registry, 1);
    g_mutex_init (&self->lock);
    gst_mini_object_set_qdata (GST_MINI_OBJECT (memory), quark, self, registry_free);
  }
  return self;
}

/* A producer may put another surface in a memory that it has got back. The old one may be gone, so
 * its EGLImage is left to its owner. */
static void
follow_surface (Registry *self, NvBufSurface *surface)
{
  if (self->surface == surface && self->descriptor == surface->surfaceList->bufferDesc)
    return;
  g_clear_slist (&self->images, (GDestroyNotify) gs_cuda_image_free);
  self->own_egl_image = NULL;
  self->surface = surface;
  self->descriptor = surface->surfaceList->bufferDesc;
}

const GsCudaImage *
gs_nvbuf_get_image (GstMemory *memory, NvBufSurface *surface, GsDevice *device, GError **error)
{
  Registry *self = registry_of (memory);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  const NvBufSurfaceMappedAddr *mapped = &surface->surfaceList->mappedAddr;

  follow_surface (self, surface);
  for (const GSList *link = self->images; link; link = link->next) {
    if (((const GsCudaImage *) link->data)->device == device)
      return link->data;
  }

  if (!mapped->eglImage) {
    if (gs_nvbuf_get ()->MapEglImage (surface, 0) != 0 || !mapped->eglImage) {
      g_set_error_literal (error, GS_ERROR, GS_ERROR_DEVICE,
          "NvBufSurfaceMapEglImage failed; under a forwarded or virtual display, unset DISPLAY");
      return NULL;
    }
    self->own_egl_image = mapped->eglImage;
  }
  GsCudaImage *image = gs_cuda_image_new (device, mapped->eglImage, error);
  if (image)
    self->images = g_slist_prepend (self->images, image);
  return image;
}
