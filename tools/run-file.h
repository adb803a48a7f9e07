/* An output file that appears whole or not at all. It has no name until it is published, so nothing
 * stays behind however the process ends. */
#pragma once

#include <glib.h>

typedef struct {
  char *path;
  int fd; /* for reading and writing */
} GsRunFile;

/* Starts the file that will be at @path, or where @path links to. */
GsRunFile *gs_run_file_new (const char *path, GError **error);

/* Replaces what is at the path, and keeps its permissions. */
gboolean gs_run_file_publish (GsRunFile *file, GError **error);

void gs_run_file_free (GsRunFile *file);

/* Whether both names lead to one existing file. */
gboolean gs_run_is_same_file (const char *a, const char *b);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsRunFile, gs_run_file_free)
