/* The part of libgstcuda-1.0 that we call. It is declared here and loaded at run time, since its
 * headers need a CUDA toolkit, and linking it would bring OpenGL onto every machine. */
#pragma once

#include <gst/video/video.h>

#define GS_GSTCUDA_CONTEXT_TYPE "gst.cuda.context"
#define GS_GSTCUDA_MAP_DEVICE (GST_MAP_FLAG_LAST << 1)

/* The public beginnings of GstCudaMemory and GstCudaBufferPool. */
typedef struct {
  GstMemory parent;
  GstObject *context;
  GstVideoInfo info;
} GsGstCudaMemory;

typedef struct {
  GstBufferPool parent;
  GstObject *context;
} GsGstCudaPool;

typedef struct {
  gboolean (*load_library) (void);
  void (*memory_init_once) (void);
  gboolean (*is_memory) (GstMemory *memory);
  GType (*context_get_type) (void);
  GstObject *(*context_new_wrapped) (gpointer cu_context, int cu_device);
  gpointer (*context_get_handle) (GstObject *context);
  GType (*buffer_pool_get_type) (void);
  GstBufferPool *(*buffer_pool_new) (GstObject *context);

  /* NULL before 1.24, whose memory has no stream. */
  gpointer (*memory_get_stream) (GstMemory *memory);
  gpointer (*stream_get_handle) (gpointer stream);
} GsGstCuda;

/* Whether something in the process has loaded the library. It loads nothing. */
gboolean gs_gstcuda_is_loaded (void);

/* Returns NULL if the library is absent, or finds no driver. */
const GsGstCuda *gs_gstcuda_get (void);
