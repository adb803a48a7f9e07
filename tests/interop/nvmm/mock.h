/* A mock of a Jetson: libnvbufsurface, the driver's EGL calls, and the elements nvvidconv,
 * nvv4l2decoder, nvarguscamerasrc and nvv4l2h264enc. It is one library, and a GStreamer plugin.
 *
 * Surfaces are pitched memory or CUDA arrays of libcuda.so.1's primary context. The process aborts
 * if a surface is used after its end, an EGLImage is mapped twice or unmapped while registered, a
 * surface is destroyed while mapped, or a registration is made or dropped outside its context.
 *
 * From a Python test, `from interop import jetson`, and run a command with
 * `env=os.environ | jetson.variables(tmp_path, missing)`. decodebin then picks nvv4l2decoder, and
 * the plugin is the one built with NVMM. Where `jetson.HAS_GPU` is false, CUDA is the stand-in,
 * whose kernels write nothing. To judge pictures there, add GPUSEG_BACKEND=cpu, which needs
 * nvvidconv to bring frames out of NVMM. */
#pragma once

#include "nvbufsurface.h"

#include <gst/video/video.h>

#define GS_NVMM_CAPS "video/x-raw(memory:NVMM)"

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

/* The one that names @info's matrix and range, else the plain one, of limited-range BT.601. */
NvBufSurfaceColorFormat gs_nvmm_mock_find_format (const GstVideoInfo *info);

/* Sets @info's matrix and range to those that @format names. */
void gs_nvmm_mock_read_colours (NvBufSurfaceColorFormat format, GstVideoInfo *info);

/* Copies into or out of @surface at once, as the hardware would: heeding no stream or event. */
void gs_nvmm_mock_copy (NvBufSurface *surface, GstVideoFrame *frame, gboolean to_surface);

/* Puts a pool of @count surfaces for @info in place of those in the allocation @query. */
void gs_nvmm_mock_set_pool (
    GstQuery *query, const GstVideoInfo *info, gboolean block_linear, guint count);

/* One side of a conversion. In NVMM, the surface decides the colours. */
typedef struct {
  GstVideoInfo info;
  gboolean is_nvmm;
} GsMockPort;

gboolean gs_mock_port_read (GsMockPort *port, const GstCaps *caps);

/* Scales and converts. */
void gs_mock_convert (const GsMockPort *from, GstBuffer *in, const GsMockPort *to, GstBuffer *out);

/* Gives @klass its metadata, and a pad template for each of the caps that is not NULL. */
void gs_mock_describe (
    GstElementClass *klass, const char *kind, const char *sink_caps, const char *source_caps);

GType gs_mock_converter_get_type (void);
GType gs_mock_decoder_get_type (void);
