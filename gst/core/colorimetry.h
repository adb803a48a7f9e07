/* Colour in caps: what it means, and which of the colours that a peer takes an output gets. */
#pragma once

#include "image/frame.h"

#include <gst/video/video.h>

/* GStreamer's defaults change from standard to high definition above this many rows. */
#define GST_GPUSEG_SD_ROWS 576

/* Reads the `colorimetry` of caps, or NULL. Only what it leaves unknown takes a default. */
GstVideoColorimetry gst_gpuseg_colorimetry_read (
    const GsFormat *format, int rows, const char *text);

/* Sets all of @colour but the chroma siting. */
void gst_gpuseg_colorimetry_describe (const GstVideoColorimetry *colorimetry, GsColour *colour);

/* Whether its transfer or its primaries are other than ordinary video's: it is HDR, has a wide
 * gamut, or is linear. */
gboolean gst_gpuseg_colorimetry_is_wide (const GstVideoColorimetry *colorimetry);

/* What an output is made of. */
typedef struct {
  const GsFormat *format;
  GstVideoColorimetry colorimetry;
} GstGpusegSource;

/* The colorimetry of @source in @format, where nothing else is asked for. HDR and wide gamuts stay
 * if @format is fit for them, and are otherwise brought to its usual colours. */
GstVideoColorimetry gst_gpuseg_colorimetry_follow (
    const GstGpusegSource *source, const GsFormat *format, int rows);

typedef enum {
  GST_GPUSEG_LIGHT_KEPT,
  GST_GPUSEG_LIGHT_OTHER_PRIMARIES,
  GST_GPUSEG_LIGHT_OTHER_TRANSFER,
  GST_GPUSEG_LIGHT_TOO_SHALLOW, /* HDR in too few bits, which is never made */
} GstGpusegLightChange;

GstGpusegLightChange gst_gpuseg_colorimetry_compare (
    const GstGpusegSource *source, const GsFormat *format, const GstVideoColorimetry *colorimetry);

/* Returns the text of @wanted if @allowed, a field of caps or NULL, has it, else the nearest that
 * it has. */
char *gst_gpuseg_colorimetry_choose (const GstGpusegSource *source, const GsFormat *format,
    int rows, const GstVideoColorimetry *wanted, const GValue *allowed);
