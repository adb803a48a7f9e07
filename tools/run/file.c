#include "run/file.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/wait.h>

static char *
scratch_name_beside (const char *path)
{
  g_autofree char *folder = g_path_get_dirname (path);
  g_autofree char *unique = g_uuid_string_random ();

  return g_strdup_printf ("%s/.gpuseg-%s", folder, unique);
}

static int
create (const char *path)
{
  return open (path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

GsRunFile *
gs_run_file_new (const char *path, GError **error)
{
  g_autoptr (GsRunFile) file = g_new0 (GsRunFile, 1);
  char *target = realpath (path, NULL);

  file->path = g_strdup (target ? target : path);
  free (target);
  g_autofree char *folder = g_path_get_dirname (file->path);
  g_autofree char *scratch = scratch_name_beside (file->path);

  /* FAT and network file systems lack O_TMPFILE. */
  file->fd = open (folder, O_RDWR | O_TMPFILE | O_CLOEXEC, 0666);
  if (file->fd < 0 && (file->fd = create (scratch)) >= 0)
    g_unlink (scratch);
  if (file->fd >= 0)
    return g_steal_pointer (&file);
  g_set_error (
      error, GS_ERROR, GS_ERROR_INVALID, "cannot write in %s: %s", folder, g_strerror (errno));
  return NULL;
}

gboolean
gs_run_check_unused (const char *path, GError **error)
{
  GStatBuf status;

  return g_stat (path, &status) != 0 || status.st_size == 0 ||
      gs_fail (error, GS_ERROR_INVALID, "%s exists, and a recording replaces no file", path);
}

GsRunFile *
gs_run_file_new_recording (const char *path, GError **error)
{
  if (!gs_run_check_unused (path, error))
    return NULL;

  const int fd = open (path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (fd >= 0 && flock (fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close (fd);
    g_set_error (error, GS_ERROR, GS_ERROR_INVALID, "%s is being recorded already", path);
  } else if (fd < 0) {
    g_set_error (
        error, GS_ERROR, GS_ERROR_INVALID, "cannot write %s: %s", path, g_strerror (errno));
  } else {
    const GsRunFile file = { .path = g_strdup (path), .fd = fd, .is_recording = TRUE };
    return g_memdup2 (&file, sizeof file);
  }
  return NULL;
}

/* The kernel may stop a write between two pages, for a kill or a full disk. This runs after a fork,
 * and so makes only system calls. */
static G_NORETURN void
trim_at_the_end (int fd, int lifeline)
{
  char byte;

  setsid ();
  signal (SIGTERM, SIG_IGN);
  if (dup2 (lifeline, STDIN_FILENO) < 0 || dup2 (fd, STDOUT_FILENO) < 0)
    _exit (EXIT_FAILURE);
  closefrom (STDERR_FILENO);
  while (read (STDIN_FILENO, &byte, 1) < 0 && errno == EINTR)
    continue;

  off_t end = lseek (STDOUT_FILENO, 0, SEEK_END);
  while (end > 0 && pread (STDOUT_FILENO, &byte, 1, end - 1) == 1 && byte != '\n')
    end--;
  _exit (ftruncate (STDOUT_FILENO, end) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

void
gs_run_file_keep_lines_whole (GsRunFile *file)
{
  int ends[2];

  if (pipe2 (ends, O_CLOEXEC) != 0)
    return;
  file->keeper = fork ();
  if (file->keeper == 0)
    trim_at_the_end (file->fd, ends[0]);
  close (ends[0]);
  file->lifeline = ends[1];
}

GsRunFile *
gs_run_file_new_stdout (void)
{
  return g_memdup2 (
      &(GsRunFile){ .fd = fcntl (STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) }, sizeof (GsRunFile));
}

gboolean
gs_run_file_write (GsRunFile *file, const guint8 *bytes, gsize size, GError **error)
{
  for (gssize count; size > 0; bytes += count, size -= count) {
    if ((count = write (file->fd, bytes, size)) < 0)
      return gs_fail (error, GS_ERROR_INVALID, "cannot write %s: %s",
          file->path ? file->path : "the standard output", g_strerror (errno));
  }
  return TRUE;
}

static gboolean
copy_to (const GsRunFile *file, const char *name)
{
  const int copy = create (name);
  off_t offset = 0;
  gssize count = copy < 0 ? -1 : 1;

  while (count > 0)
    count = sendfile (copy, file->fd, &offset, G_MAXINT);
  const gboolean ok = count == 0 && g_fsync (copy) == 0;
  return copy >= 0 && close (copy) == 0 && ok;
}

/* A file that has had a name cannot be linked again. */
static gboolean
give_name (const GsRunFile *file, const char *name)
{
  g_autofree char *handle = g_strdup_printf ("/proc/self/fd/%d", file->fd);

  return g_fsync (file->fd) == 0 &&
      (linkat (AT_FDCWD, handle, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0 || copy_to (file, name));
}

gboolean
gs_run_file_publish (GsRunFile *file, GError **error)
{
  if (!file->path)
    return TRUE;
  if (file->is_recording)
    return g_fsync (file->fd) == 0 ||
        gs_fail (error, GS_ERROR_INVALID, "cannot write %s: %s", file->path, g_strerror (errno));

  g_autofree char *scratch = scratch_name_beside (file->path);
  GStatBuf replaced;

  if (give_name (file, scratch)) {
    if (g_stat (file->path, &replaced) == 0)
      g_chmod (scratch, replaced.st_mode & 0777);
    if (g_rename (scratch, file->path) == 0)
      return TRUE;
  }
  g_set_error (
      error, GS_ERROR, GS_ERROR_INVALID, "cannot write %s: %s", file->path, g_strerror (errno));
  g_unlink (scratch);
  return FALSE;
}

void
gs_run_file_free (GsRunFile *file)
{
  if (file->keeper)
    close (file->lifeline);
  if (file->keeper > 0)
    waitpid (file->keeper, NULL, 0);
  if (file->is_recording && lseek (file->fd, 0, SEEK_END) == 0)
    g_unlink (file->path);
  if (file->fd >= 0)
    close (file->fd);
  g_free (file->path);
  g_free (file);
}
