/* A thread-safe table of values that are slow to make and shared by key: programs, weights. */
#pragma once

#include <glib.h>

typedef struct GsSharedTable GsSharedTable;

/* Returns a new value, or NULL with @error set. Called with no lock held. */
typedef gpointer (*GsSharedMakeFunc) (gpointer data, GError **error);

/* Up to @max_idle values that nobody holds are kept for the next user; the oldest goes first. */
GsSharedTable *gs_shared_table_new (guint max_idle);

/* Every acquired value must have been released. */
void gs_shared_table_free (GsSharedTable *table);

/* Returns the value for @key, calling @make if there is none. Blocks while another thread makes the
 * same one. Pair with gs_shared_table_release(). */
gpointer gs_shared_table_acquire (GsSharedTable *table, const char *key, GsSharedMakeFunc make,
    gpointer data, GDestroyNotify destroy, GError **error);

void gs_shared_table_release (GsSharedTable *table, gpointer value);
