/* Text files as people and their editors save them. Errors do not name the file. */
#pragma once

#include "base/error.h"

/* To UTF-8 with plain newlines, spaces and minus signs, and no byte order mark. It takes UTF-8,
 * UTF-16, and Windows' code pages for Western Europe, Cyrillic, Chinese, Japanese and Korean. */
char *gs_text_decode (GBytes *bytes, GError **error);

/* The same for a file of up to @limit bytes. */
char *gs_text_load (const char *path, gsize limit, GError **error);
