/* Still pictures from files. */
#pragma once

#include <gdk-pixbuf/gdk-pixbuf.h>

/* Reads a PNG or JPEG file, turned upright as its EXIF data says. Errors start with @path. */
GdkPixbuf *gs_picture_load (const char *path, GError **error);
