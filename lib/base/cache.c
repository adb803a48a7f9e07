#include "base/cache.h"

#include <string.h>

/* An entry is its value followed by the value's digest: drivers crash on damaged binaries. MD5
 * guards against accidents only, and is GLib's fastest. */
#define DIGEST_SIZE 16

static void
digest_of (gconstpointer data, gsize size, guint8 digest[DIGEST_SIZE])
{
  g_autoptr (GChecksum) sum = g_checksum_new (G_CHECKSUM_MD5);
  gsize length = DIGEST_SIZE;
  g_checksum_update (sum, data, size);
  g_checksum_get_digest (sum, digest, &length);
}

static char *
entry_path (const char *key)
{
  const char *folder = g_getenv ("GPUSEG_CACHE_DIR");
  if (folder && *folder)
    return g_build_filename (folder, key, NULL);
  return g_build_filename (g_get_user_cache_dir (), "gpuseg", key, NULL);
}

char *
gs_cache_key (const char *first, ...)
{
  g_autoptr (GChecksum) sum = g_checksum_new (G_CHECKSUM_SHA256);
  va_list parts;
  va_start (parts, first);
  for (const char *part = first; part; part = va_arg (parts, const char *))
    g_checksum_update (sum, (const guchar *) part, strlen (part) + 1);
  va_end (parts);
  return g_strdup (g_checksum_get_string (sum));
}

GBytes *
gs_cache_load (const char *key)
{
  g_autofree char *path = entry_path (key);
  g_autofree char *data = NULL;
  gsize size;
  if (!g_file_get_contents (path, &data, &size, NULL) || size <= DIGEST_SIZE)
    return NULL;

  guint8 digest[DIGEST_SIZE];
  size -= DIGEST_SIZE;
  digest_of (data, size, digest);
  if (memcmp (digest, data + size, DIGEST_SIZE) != 0)
    return NULL;
  return g_bytes_new_take (g_steal_pointer (&data), size);
}

void
gs_cache_store (const char *key, GBytes *value)
{
  g_autofree char *path = entry_path (key);
  g_autofree char *folder = g_path_get_dirname (path);
  gsize size;
  gconstpointer data = g_bytes_get_data (value, &size);
  g_autofree guint8 *entry = g_malloc (size + DIGEST_SIZE);

  memcpy (entry, data, size);
  digest_of (data, size, entry + size);
  if (g_mkdir_with_parents (folder, 0700) == 0)
    g_file_set_contents_full (path, (const char *) entry, size + DIGEST_SIZE,
        G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING, 0600, NULL);
}
