/* The picture that replaces a background. */
#pragma once

#include "image/picture/picture.h"
#include "segment/stream.h"

/* Gives a video's first frame. Videos are for the caller to decode. */
typedef GdkPixbuf *(*GsVideoLoadFunc) (const char *path, GError **error);

/* Reads a picture, or else a video's first frame. The error names the property. */
GdkPixbuf *gs_background_load (const char *path, GsVideoLoadFunc load_video, GError **error);

/* The path of the video that @background is the first frame of, or NULL. */
const char *gs_background_get_video (GdkPixbuf *background);

/* The largest centred part of a picture of @size that is @aspect times as wide as high. */
GsRect gs_background_crop (GsExtent size, double aspect);

/* Returns a new buffer with a frame like @stream's output, which @picture covers, upright as
 * shown. It gives its planes in @frame. Slow; it uses a queue of its own. */
GsBuffer *gs_background_cover (GdkPixbuf *picture, GsDevice *device, const GsStreamDesc *stream,
    GsFrame *frame, GError **error);
