#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Reads the first *@size bytes, or lowers it to what the file has. */
static gboolean
read_start (int fd, char *data, gsize *size, GError **error)
{
  for (gsize done = 0; done < *size;) {
    gssize count = pread (fd, data + done, *size - done, (off_t) done);

    if (count < 0 && errno != EINTR)
      return gs_fail (error, GS_ERROR_INVALID, "%s", g_strerror (errno));
    if (count == 0)
      *size = done;
    done += MAX (count, 0);
  }
  return TRUE;
}

static gboolean
judge (int fd, gsize limit, GsHeadCheck check, gsize *size, GError **error)
{
  char head[GS_FILE_HEAD_BYTES];
  gsize head_size = sizeof head;
  struct stat status;

  if (fstat (fd, &status) != 0 || !S_ISREG (status.st_mode))
    return gs_fail (error, GS_ERROR_INVALID, "it is not a regular file");
  *size = status.st_size;

  g_autofree char *excess = (guint64) status.st_size <= limit
      ? NULL
      : g_strdup_printf (
            "its size is past the limit of %" G_GSIZE_FORMAT " MiB", (limit + 1) >> 20);
  if (check && !(read_start (fd, head, &head_size, error) && check (head, head_size, error))) {
    if (excess)
      g_prefix_error (error, "%s, and ", excess);
    return FALSE;
  }
  return !excess || gs_fail (error, GS_ERROR_UNSUPPORTED, "%s", excess);
}

static GBytes *
read_whole (int fd, gsize size, GError **error)
{
  g_autofree char *data = g_try_malloc (size + 1);

  if (!data)
    g_set_error (error, GS_ERROR, GS_ERROR_NO_MEMORY, "there is no memory to read it into");
  if (!data || !read_start (fd, data, &size, error))
    return NULL;
  return g_bytes_new_take (g_steal_pointer (&data), size);
}

GBytes *
gs_read_file (const char *path, gsize limit, GsHeadCheck check, GError **error)
{
  /* Opening a named pipe would otherwise wait for a writer. */
  int fd = open (path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  gsize size = 0;

  if (fd < 0) {
    g_set_error (error, GS_ERROR, errno == ENOENT ? GS_ERROR_NOT_FOUND : GS_ERROR_INVALID, "%s",
        g_strerror (errno));
    return NULL;
  }

  GBytes *bytes = judge (fd, limit, check, &size, error) ? read_whole (fd, size, error) : NULL;
  close (fd);
  return bytes;
}

gboolean
gs_is_same_file (const char *a, const char *b)
{
  struct stat first, second;

  return stat (a, &first) == 0 && stat (b, &second) == 0 && first.st_dev == second.st_dev &&
      first.st_ino == second.st_ino;
}
