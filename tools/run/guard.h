/* The files that `gpuseg run` must not write over, under whatever name. */
#pragma once

#include <glib.h>

typedef GHashTable GsRunGuard;

GsRunGuard *gs_run_guard_new (void);

/* @path need not exist yet. @role is static, and reads as "the input". */
void gs_run_guard_add (GsRunGuard *guard, const char *path, const char *role);

/* Fails if @path is guarded, or is there and is no regular file. */
gboolean gs_run_guard_check (GsRunGuard *guard, const char *path, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsRunGuard, g_hash_table_unref)
