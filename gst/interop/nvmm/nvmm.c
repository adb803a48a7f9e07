/* memory:NVMM. Mapping such a buffer gives a descriptor and no pixels, and the caps need tell
 * neither its layout nor its type of memory. */
#include "core/colorimetry.h"
#include "interop/kinds.h"
#include "interop/nvmm/surface.h"

static gboolean
is_usable (GstGpusegContext *context)
{
  return gs_nvbuf_get () != NULL;
}

static NvBufSurface *
find_surface (GstBuffer *buffer, GError **error)
{
  GstMapInfo map;

  /* Some pools give the memory the picture's size. The descriptor outlasts the map. */
  if (gst_buffer_n_memory (buffer) == 0 ||
      !gst_buffer_map_range (buffer, 0, 1, &map, GST_MAP_READ)) {
    g_set_error_literal (error, GS_ERROR, GS_ERROR_INVALID, "an NVMM buffer cannot be mapped");
    return NULL;
  }
  NvBufSurface *surface = map.size >= sizeof *surface ? (NvBufSurface *) map.data : NULL;
  gst_buffer_unmap (buffer, &map);
  if (!surface)
    g_set_error_literal (
        error, GS_ERROR, GS_ERROR_INVALID, "an NVMM buffer is too short to be an NvBufSurface");
  return surface;
}

static gboolean
check_surface (const NvBufSurface *surface, const GsFrameDesc *desc, GError **error)
{
  if (surface->batchSize != 1 || !surface->surfaceList)
    return gs_fail (error, GS_ERROR_UNSUPPORTED,
        "an NVMM buffer is a batch of %u frames, and only single frames are taken: put this "
        "element "
        "before nvstreammux or after nvstreamdemux",
        surface->batchSize);

  const NvBufSurfaceParams *picture = surface->surfaceList;
  const NvBufSurfacePlaneParams *planes = &picture->planeParams;
  const GsNvbufFormat *format = gs_nvbuf_format_find (picture->colorFormat);
  if (format && !g_str_equal (format->name, desc->format->name))
    return gs_fail (error, GS_ERROR_INVALID, "an NVMM surface is %s, but its caps say %s",
        format->name, desc->format->name);

  gboolean fits =
      planes->num_planes == desc->format->n_planes && picture->width >= (guint) desc->width;
  for (guint p = 0; fits && p < planes->num_planes; p++)
    fits = planes->pitch[p] >= gs_format_row_bytes (desc->format, p, desc->width) &&
        planes->height[p] >= (guint) gs_format_plane_rows (desc->format, p, desc->height);
  return fits ||
      gs_fail (error, GS_ERROR_INVALID,
          "an NVMM surface of %ux%u in %u planes does not hold its caps, %s %dx%d", picture->width,
          picture->height, planes->num_planes, desc->format->name, desc->width, desc->height);
}

static gboolean
view_through_egl (
    GsDevice *device, GstBuffer *buffer, NvBufSurface *surface, GstGpusegView *view, GError **error)
{
  const NvBufSurfacePlaneParams *planes = &surface->surfaceList->planeParams;
  const GsCudaImage *image =
      gs_nvbuf_get_image (gst_buffer_peek_memory (buffer, 0), surface, device, error);

  if (!image)
    return FALSE;
  if (image->n_planes != planes->num_planes)
    return gs_fail (error, GS_ERROR_UNSUPPORTED, "CUDA sees %u planes in an NVMM surface of %u",
        image->n_planes, planes->num_planes);
  for (guint p = 0; p < image->n_planes; p++) {
    view->planes[p] = image->planes[p];
    view->planes[p].stride = planes->pitch[p];
    view->sizes[p] = planes->psize[p];
  }
  return TRUE;
}

static gboolean
view_by_address (GsDevice *device, const NvBufSurface *surface, GstGpusegView *view, GError **error)
{
  const NvBufSurfaceParams *picture = surface->surfaceList;
  const NvBufSurfacePlaneParams *planes = &picture->planeParams;

  if ((int) surface->gpuId != gs_device_get_info (device)->id)
    return gs_fail (error, GS_ERROR_INVALID,
        "an NVMM surface is on GPU %u, and this element on %d: set device-id", surface->gpuId,
        gs_device_get_info (device)->id);
  for (guint p = 0; p < planes->num_planes; p++) {
    view->planes[p].address = (guintptr) picture->dataPtr + planes->offset[p];
    view->planes[p].stride = planes->pitch[p];
    view->sizes[p] = picture->dataSize - MIN (planes->offset[p], picture->dataSize);
  }
  return TRUE;
}

static gboolean
view_buffer (GstGpusegContext *context, const GstGpusegViewRequest *request, GstGpusegView *view,
    GError **error)
{
  GsDevice *device = gst_gpuseg_context_get_device (context);
  NvBufSurface *surface = find_surface (request->buffer, error);

  if (!surface || !check_surface (surface, request->desc, error))
    return FALSE;
  NvBufSurfaceMemType type = surface->memType;
  if (type == NVBUF_MEM_DEFAULT)
    type =
        gs_device_get_info (device)->integrated ? NVBUF_MEM_SURFACE_ARRAY : NVBUF_MEM_CUDA_DEVICE;

  view->reachable = TRUE;
  switch (type) {
    case NVBUF_MEM_SURFACE_ARRAY:
      return view_through_egl (device, request->buffer, surface, view, error);
    case NVBUF_MEM_CUDA_DEVICE:
    case NVBUF_MEM_CUDA_PINNED:
    case NVBUF_MEM_CUDA_UNIFIED:
      return view_by_address (device, surface, view, error);
    default:
      return gs_fail (
          error, GS_ERROR_UNSUPPORTED, "CUDA cannot reach an NVMM surface of memory type %d", type);
  }
}

static gboolean
read_colour (GstBuffer *buffer, GstVideoColorimetry *colorimetry)
{
  const NvBufSurface *surface = find_surface (buffer, NULL);
  const GsNvbufFormat *format = surface && surface->batchSize == 1 && surface->surfaceList
      ? gs_nvbuf_format_find (surface->surfaceList->colorFormat)
      : NULL;

  if (format)
    *colorimetry = gs_nvbuf_format_get_colorimetry (format);
  return format != NULL;
}

static void
fit_colour (const GsFormat *format, GstVideoColorimetry *colorimetry)
{
  GsColour colour;

  gst_gpuseg_colorimetry_describe (colorimetry, &colour);
  const GstVideoColorimetry named =
      gs_nvbuf_format_get_colorimetry (gs_nvbuf_format_choose (format, &colour));
  colorimetry->matrix = named.matrix;
  colorimetry->range = named.range;
}

static GstBufferPool *
new_pool (GstGpusegContext *context, const GstVideoInfo *info, const GsFrameDesc *desc,
    GstBufferPool *offered, GError **error)
{
  return gs_nvbuf_pool_new (desc, gs_device_get_info (gst_gpuseg_context_get_device (context))->id);
}

const GstGpusegForeign gst_gpuseg_nvmm = {
  .feature = "memory:NVMM",
  .formats = GS_NVBUF_FORMATS,
  /* NVIDIA's unqualified formats are BT.601 at every size. */
  .yuv_colorimetry = GST_VIDEO_COLORIMETRY_BT601,
  .own_fields = (const char *const[]){ "block-linear", "nvbuf-memory-type", "gpu-id", NULL },
  .is_usable = is_usable,
  .view = view_buffer,
  .read_colour = read_colour,
  .fit_colour = fit_colour,
  .new_pool = new_pool,
};
