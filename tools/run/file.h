/* An output file that appears whole or not at all. It has no name until it is published, so nothing
 * stays behind however the process ends. Or a recording, which keeps whatever has been written. */
#pragma once

#include <glib.h>

typedef struct {
  char *path; /* NULL for the standard output */
  int fd;     /* for reading and writing */
  gboolean is_recording;
  GPid keeper;  /* of whole lines, or 0 */
  int lifeline; /* which the keeper waits to see closed */
} GsRunFile;

/* Starts the file that will be at @path, or where @path links to. */
GsRunFile *gs_run_file_new (const char *path, GError **error);

/* Fails if @path holds anything. A recording cannot be made again, so none is written over. */
gboolean gs_run_check_unused (const char *path, GError **error);

/* Starts a recording at @path, which must be unused. If it stays empty, freeing removes it. */
GsRunFile *gs_run_file_new_recording (const char *path, GError **error);

/* Has a process of its own cut off an unfinished last line, however this one ends. */
void gs_run_file_keep_lines_whole (GsRunFile *file);

/* Stands in for such a file, though what is written shows at once. */
GsRunFile *gs_run_file_new_stdout (void);

gboolean gs_run_file_write (GsRunFile *file, const guint8 *bytes, gsize size, GError **error);

/* Replaces what is at the path, and keeps its permissions. */
gboolean gs_run_file_publish (GsRunFile *file, GError **error);

void gs_run_file_free (GsRunFile *file);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsRunFile, gs_run_file_free)
