/* The mock's libnvbufsurface and EGL calls. */
#include "interop/driver/calls.h"
#include "mock.h"

#define PITCH_ALIGNMENT 256
#define PLANE_ALIGNMENT 4096
#define NOT_AN_ADDRESS ((void *) 16)

#define REQUIRE(condition, text) \
  G_STMT_START \
  { \
    if (!(condition)) \
      g_error ("%s: %s", G_STRFUNC, text); \
  } \
  G_STMT_END

typedef struct {
  NvBufSurface public;
  NvBufSurfaceParams picture;
  GstVideoInfo info;
  int device; /* a test may spoil the public copy */
  CuHandle context, stream;
  CuAddress address;
  CuHandle arrays[3];
  int registrations;
} Surface;

typedef struct {
  Surface *surface;
  CuHandle context;
} Registration;

GsNvmmMock gs_nvmm_mock = { .default_type = NVBUF_MEM_SURFACE_ARRAY };

static GMutex lock;
static GList *surfaces, *registrations;

static const struct {
  NvBufSurfaceColorFormat first; /* of a run that ends where the next starts */
  GstVideoFormat format;
} formats[] = {
  { NVBUF_COLOR_FORMAT_NV12, GST_VIDEO_FORMAT_NV12 },
  { NVBUF_COLOR_FORMAT_YUV420, GST_VIDEO_FORMAT_I420 },
  { NVBUF_COLOR_FORMAT_NV12_10LE, GST_VIDEO_FORMAT_P010_10LE },
  { NVBUF_COLOR_FORMAT_YUV422, GST_VIDEO_FORMAT_Y42B },
  { NVBUF_COLOR_FORMAT_YUV444, GST_VIDEO_FORMAT_Y444 },
  { NVBUF_COLOR_FORMAT_UYVY, GST_VIDEO_FORMAT_UYVY },
  { NVBUF_COLOR_FORMAT_YUYV, GST_VIDEO_FORMAT_YUY2 },
  { NVBUF_COLOR_FORMAT_YVYU, GST_VIDEO_FORMAT_YVYU },
  { NVBUF_COLOR_FORMAT_RGBA, GST_VIDEO_FORMAT_RGBA },
  { NVBUF_COLOR_FORMAT_BGRx, GST_VIDEO_FORMAT_BGRx },
  { NVBUF_COLOR_FORMAT_GRAY8, GST_VIDEO_FORMAT_GRAY8 },
};

/* Each run has as many of these as it is long, in this order. */
static const struct {
  GstVideoColorMatrix matrix;
  GstVideoColorRange range;
} colours[] = {
  { GST_VIDEO_COLOR_MATRIX_BT601, GST_VIDEO_COLOR_RANGE_16_235 },
  { GST_VIDEO_COLOR_MATRIX_BT601, GST_VIDEO_COLOR_RANGE_0_255 },
  { GST_VIDEO_COLOR_MATRIX_BT709, GST_VIDEO_COLOR_RANGE_16_235 },
  { GST_VIDEO_COLOR_MATRIX_BT709, GST_VIDEO_COLOR_RANGE_0_255 },
  { GST_VIDEO_COLOR_MATRIX_BT2020, GST_VIDEO_COLOR_RANGE_16_235 },
};

static guint
find_run (NvBufSurfaceColorFormat format)
{
  for (guint i = G_N_ELEMENTS (formats); i-- > 0;) {
    if (format >= formats[i].first)
      return i;
  }
  g_error ("a surface has no valid format");
}

NvBufSurfaceColorFormat
gs_nvmm_mock_find_format (const GstVideoInfo *info)
{
  guint run = 0;

  while (formats[run].format != GST_VIDEO_INFO_FORMAT (info))
    REQUIRE (++run < G_N_ELEMENTS (formats), "no surface has that format");
  for (guint i = 0; GST_VIDEO_INFO_IS_YUV (info) && i < G_N_ELEMENTS (colours); i++) {
    if (find_run (formats[run].first + i) == run && colours[i].matrix == info->colorimetry.matrix &&
        colours[i].range == info->colorimetry.range)
      return formats[run].first + i;
  }
  return formats[run].first;
}

void
gs_nvmm_mock_read_colours (NvBufSurfaceColorFormat format, GstVideoInfo *info)
{
  const guint place = format - formats[find_run (format)].first;

  if (!GST_VIDEO_INFO_IS_YUV (info))
    return;
  info->colorimetry.matrix = colours[place].matrix;
  info->colorimetry.range = colours[place].range;
}

static gboolean
fails (const char *call)
{
  return g_strcmp0 (gs_nvmm_mock.failing_call, call) == 0;
}

static Surface *
live (gpointer surface)
{
  REQUIRE (g_list_find (surfaces, surface), "that is no live surface");
  return surface;
}

/* Component p lies in plane p, in all of these formats. */
static gsize
texel_bytes (const GstVideoInfo *info, guint p)
{
  return GST_VIDEO_INFO_COMP_PSTRIDE (info, p);
}

static gsize
row_bytes (const GstVideoInfo *info, guint p)
{
  return GST_VIDEO_INFO_COMP_WIDTH (info, p) * texel_bytes (info, p);
}

static void
lay_out (Surface *self)
{
  NvBufSurfacePlaneParams *planes = &self->picture.planeParams;

  planes->num_planes = GST_VIDEO_INFO_N_PLANES (&self->info);
  for (guint p = 0; p < planes->num_planes; p++) {
    planes->height[p] = GST_VIDEO_INFO_COMP_HEIGHT (&self->info, p);
    planes->pitch[p] = GST_ROUND_UP_N (row_bytes (&self->info, p), PITCH_ALIGNMENT);
    planes->psize[p] = GST_ROUND_UP_N (planes->pitch[p] * planes->height[p], PLANE_ALIGNMENT);
    planes->offset[p] = self->picture.dataSize;
    self->picture.dataSize += planes->psize[p];
  }
}

static void
allocate (Surface *self)
{
  GS_CU (cuDevicePrimaryCtxRetain, &self->context, self->device);
  GS_CU (cuCtxPushCurrent_v2, self->context);
  GS_CU (cuStreamCreate, &self->stream, CU_STREAM_NON_BLOCKING);
  if (self->picture.layout == NVBUF_LAYOUT_PITCH)
    GS_CU (cuMemAlloc_v2, &self->address, self->picture.dataSize);
  for (guint p = 0; !self->address && p < self->picture.planeParams.num_planes; p++) {
    const CuArrayShape shape = { GST_VIDEO_INFO_COMP_WIDTH (&self->info, p),
      self->picture.planeParams.height[p], 1, texel_bytes (&self->info, p) };
    GS_CU (cuArrayCreate_v2, &self->arrays[p], &shape);
  }
  gs_test_cuda_leave ();
}

int
NvBufSurfaceAllocate (NvBufSurface **surface, uint32_t batch, NvBufSurfaceAllocateParams *request)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  const NvBufSurfaceCreateParams *wish = &request->params;

  if (fails (G_STRFUNC))
    return -1;
  REQUIRE (batch == 1 && request->memtag == NvBufSurfaceTag_VIDEO_CONVERT, "a wrong request");
  Surface *self = g_new0 (Surface, 1);
  self->public = (NvBufSurface){ .surfaceList = &self->picture,
    .memType = wish->memType == NVBUF_MEM_DEFAULT ? gs_nvmm_mock.default_type : wish->memType,
    .batchSize = 1,
    .gpuId = wish->gpuId };
  /* As the numbers of file descriptors are, this is reused. */
  self->picture = (NvBufSurfaceParams){ .bufferDesc = 3 + g_list_length (surfaces),
    .width = wish->width,
    .height = wish->height,
    .layout = wish->layout,
    .colorFormat = wish->colorFormat };
  gst_video_info_set_format (
      &self->info, formats[find_run (wish->colorFormat)].format, wish->width, wish->height);
  self->device = wish->gpuId;
  lay_out (self);
  allocate (self);
  self->picture.dataPtr = self->public.memType == NVBUF_MEM_SURFACE_ARRAY
      ? NOT_AN_ADDRESS
      : GSIZE_TO_POINTER (self->address);
  surfaces = g_list_prepend (surfaces, self);
  gs_nvmm_mock.live_surfaces++;
  *surface = &self->public;
  return 0;
}

int
NvBufSurfaceDestroy (NvBufSurface *surface)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  Surface *self = live (surface);

  REQUIRE (!self->picture.mappedAddr.eglImage, "its EGLImage is still mapped");
  GS_CU (cuCtxPushCurrent_v2, self->context);
  if (self->address)
    GS_CU (cuMemFree_v2, self->address);
  for (guint p = 0; p < G_N_ELEMENTS (self->arrays) && self->arrays[p]; p++)
    GS_CU (cuArrayDestroy, self->arrays[p]);
  GS_CU (cuStreamDestroy_v2, self->stream);
  gs_test_cuda_leave ();
  GS_CU (cuDevicePrimaryCtxRelease_v2, self->device);
  surfaces = g_list_remove (surfaces, self);
  g_free (self);
  gs_nvmm_mock.live_surfaces--;
  return 0;
}

/* An EGLImage is the address just after its surface's. */
int
NvBufSurfaceMapEglImage (NvBufSurface *surface, int index)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  Surface *self = live (surface);

  REQUIRE (surface->memType == NVBUF_MEM_SURFACE_ARRAY, "this type of memory has no EGLImage");
  REQUIRE (index == 0 && !self->picture.mappedAddr.eglImage, "it is mapped already");
  if (fails (G_STRFUNC))
    return -1;
  self->picture.mappedAddr.eglImage = (char *) self + 1;
  return 0;
}

int
NvBufSurfaceUnMapEglImage (NvBufSurface *surface, int index)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  Surface *self = live (surface);

  REQUIRE (index == 0 && self->picture.mappedAddr.eglImage, "it is not mapped");
  REQUIRE (!self->registrations, "it is still registered with CUDA");
  self->picture.mappedAddr.eglImage = NULL;
  return 0;
}

static CuCopySide
side_of (const Surface *self, guint p)
{
  const NvBufSurfacePlaneParams *planes = &self->picture.planeParams;

  if (self->arrays[p])
    return (CuCopySide){ .type = CU_MEMORY_ARRAY, .array = self->arrays[p] };
  return (CuCopySide){
    .type = CU_MEMORY_DEVICE, .device = self->address + planes->offset[p], .pitch = planes->pitch[p]
  };
}

void
gs_nvmm_mock_copy (NvBufSurface *surface, GstVideoFrame *frame, gboolean to_surface)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  const Surface *self = live (surface);

  REQUIRE (surface->numFilled == 1, "the surface is not marked as filled");
  REQUIRE (self->info.finfo == frame->info.finfo && self->info.width == frame->info.width &&
          self->info.height == frame->info.height,
      "the surface is not what the caps say");
  GS_CU (cuCtxPushCurrent_v2, self->context);
  for (guint p = 0; p < GST_VIDEO_FRAME_N_PLANES (frame); p++) {
    const CuCopySide host = {
      .type = CU_MEMORY_HOST, .host = frame->data[p], .pitch = frame->info.stride[p]
    };
    const CuCopy2d copy = { to_surface ? host : side_of (self, p),
      to_surface ? side_of (self, p) : host, row_bytes (&self->info, p),
      self->picture.planeParams.height[p] };
    GS_CU (cuMemcpy2DAsync_v2, &copy, self->stream);
  }
  GS_CU (cuStreamSynchronize, self->stream);
  gs_test_cuda_leave ();
}

/* ---- The driver's calls ---- */

#pragma GCC visibility push(default)
CuStatus cuGraphicsEGLRegisterImage (CuHandle *resource, void *image, unsigned flags);
CuStatus cuGraphicsResourceGetMappedEglFrame (
    CuEglFrame *frame, CuHandle resource, unsigned index, unsigned level);
CuStatus cuGraphicsUnregisterResource (CuHandle resource);
#pragma GCC visibility pop

enum { INVALID_VALUE = 1 };

static CuHandle
current_context (void)
{
  CuHandle context;

  GS_CU (cuCtxPopCurrent_v2, &context);
  GS_CU (cuCtxPushCurrent_v2, context);
  return context;
}

static Registration *
registered (CuHandle resource)
{
  Registration *self = resource;

  REQUIRE (g_list_find (registrations, self), "that is no registered resource");
  REQUIRE (self->context == current_context (), "it was registered in another context");
  return self;
}

CuStatus
cuGraphicsEGLRegisterImage (CuHandle *resource, void *image, unsigned flags)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  Registration made = { live ((char *) image - 1), current_context () };

  REQUIRE (made.surface->picture.mappedAddr.eglImage, "the EGLImage is unmapped");
  if (fails (G_STRFUNC))
    return INVALID_VALUE;
  made.surface->registrations++;
  gs_nvmm_mock.registrations++;
  *resource = g_memdup2 (&made, sizeof made);
  registrations = g_list_prepend (registrations, *resource);
  return CU_SUCCESS;
}

CuStatus
cuGraphicsResourceGetMappedEglFrame (
    CuEglFrame *frame, CuHandle resource, unsigned index, unsigned level)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  const Surface *self = registered (resource)->surface;
  const NvBufSurfacePlaneParams *planes = &self->picture.planeParams;

  if (fails (G_STRFUNC))
    return INVALID_VALUE;
  *frame = (CuEglFrame){ .width = self->picture.width,
    .height = self->picture.height,
    .pitch = self->address ? planes->pitch[0] : 0,
    .n_planes = planes->num_planes,
    .type = self->address ? CU_EGL_FRAME_PITCH : CU_EGL_FRAME_ARRAY };
  for (guint p = 0; p < planes->num_planes; p++)
    frame->planes[p] =
        self->address ? GSIZE_TO_POINTER (self->address + planes->offset[p]) : self->arrays[p];
  return CU_SUCCESS;
}

CuStatus
cuGraphicsUnregisterResource (CuHandle resource)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);

  registered (resource)->surface->registrations--;
  registrations = g_list_remove (registrations, resource);
  g_free (resource);
  return CU_SUCCESS;
}
