/* The picture that replaces a background. */
#pragma once

#include "image/frame.h"
#include "image/mask/picture.h"

/* gs_picture_load(), with an error that names the property. */
GdkPixbuf *gs_background_load (const char *path, GError **error);

/* Returns a new buffer with a frame of @desc, whose pixels are @pixel_aspect times as wide as high,
 * and gives its planes in @frame. Slow; it uses a queue of its own. */
GsBuffer *gs_background_cover (GdkPixbuf *picture, GsDevice *device, const GsFrameDesc *desc,
    double pixel_aspect, GsFrame *frame, GError **error);

/* Returns a new buffer for a frame of @desc, and gives its planes in @frame. */
GsBuffer *gs_frame_allocate (
    GsDevice *device, const GsFrameDesc *desc, GsFrame *frame, GError **error);
