/* The disk cache, in $GPUSEG_CACHE_DIR or else the user's cache folder. It is only ever a shortcut:
 * a damaged entry reads as absent, and one that cannot be written is dropped. Safe across threads
 * and processes. */
#pragma once

#include <glib.h>

/* Returns a file-name-safe digest of the strings, which end with NULL. */
char *gs_cache_key (const char *first, ...) G_GNUC_NULL_TERMINATED;

/* Returns NULL when there is no whole entry. */
GBytes *gs_cache_load (const char *key);

void gs_cache_store (const char *key, GBytes *value);
