/* The kinds of file that `gpuseg run` writes. */
#pragma once

#include <glib.h>

/* Each list ends in NULL. */
typedef struct {
  const char *extension;
  const char *muxer;         /* NULL for a picture */
  const char *const *codecs; /* by the names that --codec takes */
  const char *const *audio;  /* encoders, of which the first that is installed is taken */
  const char *subtitles;     /* caps, or NULL */
  gboolean is_mp4;           /* or QuickTime; any other video is Matroska */
} GsRunKind;

/* NULL past the last. */
const GsRunKind *gs_run_kind_nth (guint index);

/* The kind that @path's extension names. */
const GsRunKind *gs_run_kind_find (const char *path, GError **error);

/* Whether @path's extension is that of a picture that can be read. */
gboolean gs_run_names_picture (const char *path);
