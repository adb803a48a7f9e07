/* The picture that replaces a background. */
#pragma once

#include "image/picture/picture.h"
#include "segment/stream.h"

/* gs_picture_load(), with an error that names the property. */
GdkPixbuf *gs_background_load (const char *path, GError **error);

/* Returns a new buffer with a frame like @stream's output, which @picture covers, upright as
 * shown. It gives its planes in @frame. Slow; it uses a queue of its own. */
GsBuffer *gs_background_cover (GdkPixbuf *picture, GsDevice *device, const GsStreamDesc *stream,
    GsFrame *frame, GError **error);
