/* A mock of the interface of NVIDIA's nvbufsurface.h, with only the names that are used here. Its
 * layout and values are not NVIDIA's, so code that assumed those would fail. */
#pragma once

#include <stdint.h>

typedef enum {
  NVBUF_COLOR_FORMAT_INVALID = 100,
  NVBUF_COLOR_FORMAT_NV12,
  NVBUF_COLOR_FORMAT_NV12_ER,
  NVBUF_COLOR_FORMAT_NV12_709,
  NVBUF_COLOR_FORMAT_NV12_709_ER,
  NVBUF_COLOR_FORMAT_NV12_2020,
  NVBUF_COLOR_FORMAT_YUV420,
  NVBUF_COLOR_FORMAT_YUV420_ER,
  NVBUF_COLOR_FORMAT_YUV420_709,
  NVBUF_COLOR_FORMAT_YUV420_709_ER,
  NVBUF_COLOR_FORMAT_YUV420_2020,
  NVBUF_COLOR_FORMAT_NV12_10LE,
  NVBUF_COLOR_FORMAT_NV12_10LE_ER,
  NVBUF_COLOR_FORMAT_NV12_10LE_709,
  NVBUF_COLOR_FORMAT_NV12_10LE_709_ER,
  NVBUF_COLOR_FORMAT_NV12_10LE_2020,
  NVBUF_COLOR_FORMAT_YUV422,
  NVBUF_COLOR_FORMAT_YUV444,
  NVBUF_COLOR_FORMAT_YUV444_ER,
  NVBUF_COLOR_FORMAT_YUV444_709,
  NVBUF_COLOR_FORMAT_YUV444_709_ER,
  NVBUF_COLOR_FORMAT_YUV444_2020,
  NVBUF_COLOR_FORMAT_UYVY,
  NVBUF_COLOR_FORMAT_UYVY_ER,
  NVBUF_COLOR_FORMAT_UYVY_709,
  NVBUF_COLOR_FORMAT_UYVY_709_ER,
  NVBUF_COLOR_FORMAT_UYVY_2020,
  NVBUF_COLOR_FORMAT_YUYV,
  NVBUF_COLOR_FORMAT_YUYV_ER,
  NVBUF_COLOR_FORMAT_YVYU,
  NVBUF_COLOR_FORMAT_YVYU_ER,
  NVBUF_COLOR_FORMAT_RGBA,
  NVBUF_COLOR_FORMAT_BGRx,
  NVBUF_COLOR_FORMAT_GRAY8,
} NvBufSurfaceColorFormat;

typedef enum { NVBUF_LAYOUT_BLOCK_LINEAR = 200, NVBUF_LAYOUT_PITCH } NvBufSurfaceLayout;

typedef enum {
  NVBUF_MEM_SYSTEM = 300,
  NVBUF_MEM_SURFACE_ARRAY,
  NVBUF_MEM_CUDA_DEVICE,
  NVBUF_MEM_CUDA_PINNED,
  NVBUF_MEM_CUDA_UNIFIED,
  NVBUF_MEM_DEFAULT,
} NvBufSurfaceMemType;

typedef enum { NvBufSurfaceTag_VIDEO_CONVERT = 400 } NvBufSurfaceTag;

typedef struct {
  uint32_t psize[4], offset[4], pitch[4], height[4], num_planes;
} NvBufSurfacePlaneParams;

typedef struct {
  void *eglImage;
} NvBufSurfaceMappedAddr;

typedef struct {
  NvBufSurfaceMappedAddr mappedAddr;
  NvBufSurfacePlaneParams planeParams;
  void *dataPtr;
  uint64_t bufferDesc;
  uint32_t dataSize, height, width;
  NvBufSurfaceLayout layout;
  NvBufSurfaceColorFormat colorFormat;
} NvBufSurfaceParams;

typedef struct {
  NvBufSurfaceParams *surfaceList;
  NvBufSurfaceMemType memType;
  uint32_t numFilled, batchSize, gpuId;
} NvBufSurface;

typedef struct {
  NvBufSurfaceMemType memType;
  NvBufSurfaceLayout layout;
  NvBufSurfaceColorFormat colorFormat;
  uint32_t height, width, gpuId;
} NvBufSurfaceCreateParams;

typedef struct {
  NvBufSurfaceTag memtag;
  NvBufSurfaceCreateParams params;
} NvBufSurfaceAllocateParams;

#pragma GCC visibility push(default)
int NvBufSurfaceAllocate (
    NvBufSurface **surface, uint32_t batch, NvBufSurfaceAllocateParams *request);
int NvBufSurfaceDestroy (NvBufSurface *surface);
int NvBufSurfaceMapEglImage (NvBufSurface *surface, int index);
int NvBufSurfaceUnMapEglImage (NvBufSurface *surface, int index);
#pragma GCC visibility pop
