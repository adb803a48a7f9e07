#include "run/guard.h"

#include "base/error.h"

#include <glib/gstdio.h>

/* A file that is yet to be made is known by its folder and its name. */
static char *
identify (const char *path)
{
  g_autofree char *folder = g_path_get_dirname (path), *name = g_path_get_basename (path);
  GStatBuf status;
  const gboolean exists = g_stat (path, &status) == 0;

  if (!exists && g_stat (folder, &status) != 0)
    return g_strdup (path);
  return g_strdup_printf ("%" G_GUINT64_FORMAT ":%" G_GUINT64_FORMAT "/%s", (guint64) status.st_dev,
      (guint64) status.st_ino, exists ? "" : name);
}

GsRunGuard *
gs_run_guard_new (void)
{
  return g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
}

void
gs_run_guard_add (GsRunGuard *guard, const char *path, const char *role)
{
  g_hash_table_insert (guard, identify (path), (gpointer) role);
}

gboolean
gs_run_guard_check (GsRunGuard *guard, const char *path, GError **error)
{
  g_autofree char *identity = identify (path);
  const char *role = g_hash_table_lookup (guard, identity);
  GStatBuf status;

  if (role)
    return gs_fail (error, GS_ERROR_INVALID, "%s would overwrite %s", path, role);
  return g_stat (path, &status) != 0 || S_ISREG (status.st_mode) ||
      gs_fail (error, GS_ERROR_INVALID, "%s is not a regular file", path);
}
