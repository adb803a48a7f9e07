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

/* Returns a new buffer for a frame of @desc, and gives its planes in @frame. */
GsBuffer *gs_frame_allocate (
    GsDevice *device, const GsFrameDesc *desc, GsFrame *frame, GError **error);
