/* A mock of a Jetson: libnvbufsurface, the driver's EGL calls, and the elements nvvidconv,
 * nvarguscamerasrc and nvv4l2h264enc. It is one library, and a GStreamer plugin.
 *
 * Surfaces are pitched memory or CUDA arrays of libcuda.so.1's primary context. The process aborts
 * if a surface is used after its end, an EGLImage is mapped twice or unmapped while registered, a
 * surface is destroyed while mapped, or a registration is made or dropped outside its context. */
#pragma once

#include "nvbufsurface.h"

#include <gst/video/video.h>

typedef struct {
  /* Settings. */
  NvBufSurfaceMemType default_type;
  const char *failing_call; /* its name, or NULL */

  /* Counts. */
  _Atomic int live_surfaces;
  _Atomic int registrations; /* ever made */
} GsNvmmMock;

/* For tests, by dlsym(). */
extern __attribute__ ((visibility ("default"))) GsNvmmMock gs_nvmm_mock;

/* ---- For the mock's elements ---- */

/* The first that stands for @format. */
NvBufSurfaceColorFormat gs_nvmm_mock_find_format (GstVideoFormat format);

/* Copies into or out of @surface at once, as the hardware would: heeding no stream or event. */
void gs_nvmm_mock_copy (NvBufSurface *surface, GstVideoFrame *frame, gboolean to_surface);
