/* Reading files that users name. Errors do not name the file. */
#pragma once

#include "base/error.h"

/* Whether the @size bytes at @head, which start a file, may be of the wanted kind. */
typedef gboolean (*GsHeadCheck) (const char *head, gsize size, GError **error);

#define GS_FILE_HEAD_BYTES 4096

/* Reads a regular file of up to @limit bytes; a larger one is refused unread. @check, unless it is
 * NULL, sees the first GS_FILE_HEAD_BYTES, and the rest is read only if they pass. */
GBytes *gs_read_file (const char *path, gsize limit, GsHeadCheck check, GError **error);

/* Whether both exist and are one file, under whatever names and links. */
gboolean gs_is_same_file (const char *a, const char *b);
