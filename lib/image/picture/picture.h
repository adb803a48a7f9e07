/* Still pictures from files. */
#pragma once

#include <gdk-pixbuf/gdk-pixbuf.h>

/* Pixbuf options, present if the file has further frames or pages, and if it has over 8 bits. */
#define GS_PICTURE_ANIMATED "gpuseg::animated"
#define GS_PICTURE_DEEP "gpuseg::deep"

/* Whether @path is a readable file that does not begin as any picture that is read here. */
gboolean gs_picture_is_other_file (const char *path);

/* Reads a PNG, JPEG, WebP or TIFF file as it is shown: upright, in sRGB, at 8 bits, and with black
 * wherever its straight alpha is 0. A file whose pixels are cut short or damaged is refused. Errors
 * start with
 * @path. */
GdkPixbuf *gs_picture_load (const char *path, GError **error);
