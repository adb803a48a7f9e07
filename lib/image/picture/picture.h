/* Still pictures from files. */
#pragma once

#include <gdk-pixbuf/gdk-pixbuf.h>

/* A pixbuf option, present on the first frame of an animation. */
#define GS_PICTURE_ANIMATED "gpuseg::animated"

/* Reads a PNG or JPEG file as it is shown: upright, in sRGB, at 8 bits, and with black wherever its
 * straight alpha is 0. A file whose pixels are cut short or damaged is refused. Errors start with
 * @path. */
GdkPixbuf *gs_picture_load (const char *path, GError **error);
