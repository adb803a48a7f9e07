/* A surface's colorFormat names its pixel format and, for YUV, its matrix and range. NVIDIA's
 * converters and encoders go by that, and not by the caps. */
#pragma once

#include "image/frame.h"

#include <gst/video/video.h>
#include <nvbufsurface.h>

#define GS_NVBUF_FORMATS "{NV12, I420, Y42B, Y444, P010_10LE, UYVY, YUY2, YVYU, RGBA, BGRx, GRAY8}"

typedef struct {
  NvBufSurfaceColorFormat id;
  const char *name; /* GStreamer's */
  GsColourMatrix matrix;
  gboolean full_range;
} GsNvbufFormat;

/* Returns NULL if @id is not known. */
const GsNvbufFormat *gs_nvbuf_format_find (NvBufSurfaceColorFormat id);

/* The one for @format, which is among GS_NVBUF_FORMATS, that is nearest to @colour. */
const GsNvbufFormat *gs_nvbuf_format_choose (const GsFormat *format, const GsColour *colour);

/* The standard that has @format's matrix, in @format's range. */
GstVideoColorimetry gs_nvbuf_format_get_colorimetry (const GsNvbufFormat *format);
