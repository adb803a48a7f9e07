/* What IN stands for: a file, a folder, or a stream. */
#pragma once

#include "run/file.h"

typedef struct {
  char *name; /* for messages: without a password or a query */
  char *path; /* NULL for a stream */
  char *uri;  /* NULL unless it is a stream */
  gboolean is_folder, is_picture;
  GsRunFile *copy; /* that @path names, if the file is another machine's */
} GsRunSource;

/* Fetches a file that a URI names, so that it can be read as any other. The copy lies beside the
 * path @beside or, if that is NULL, with the temporary files. */
GsRunSource *gs_run_source_open (const char *input, const char *beside, GError **error);
void gs_run_source_free (GsRunSource *source);

/* Whether @uri's scheme is one of cameras and broadcasts, and not of files. */
gboolean gs_run_is_broadcast (const char *uri);

/* @text without the passwords and queries of its URIs. */
char *gs_run_hide_secrets (const char *text);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsRunSource, gs_run_source_free)
