/* An output file that appears whole or not at all. It has no name until it is published, so nothing
 * stays behind however the process ends. */
#pragma once

#include <glib.h>

typedef struct {
  char *path; /* NULL for the standard output */
  int fd;     /* for reading and writing */
} GsRunFile;

/* Starts the file that will be at @path, or where @path links to. */
GsRunFile *gs_run_file_new (const char *path, GError **error);

/* Stands in for such a file, though what is written shows at once. */
GsRunFile *gs_run_file_new_stdout (void);

gboolean gs_run_file_write (GsRunFile *file, const guint8 *bytes, gsize size, GError **error);

/* Replaces what is at the path, and keeps its permissions. */
gboolean gs_run_file_publish (GsRunFile *file, GError **error);

void gs_run_file_free (GsRunFile *file);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsRunFile, gs_run_file_free)
