/* The kinds of file that `gpuseg run` writes, and the elements that write each. */
#pragma once

#include <glib.h>

typedef struct {
  const char *caps; /* of its input, but for the size */
  const char *description;
} GsRunEncoder;

/* Each list is best first and ends in NULL. The first entry that is installed is taken. */
typedef struct {
  const char *extension;
  const char *muxer;                 /* NULL for a picture */
  const GsRunEncoder *const *video;  /* 8 bits */
  const GsRunEncoder *const *deep;   /* 10 bits; may be NULL */
  const GsRunEncoder *const *labels; /* as exact as the kind can be */
  const char *const *audio;
  const char *subtitles; /* caps, or NULL */
  gboolean is_mp4;       /* or QuickTime */
  gboolean has_alpha;
  gboolean is_always_lossy;
} GsRunKind;

/* The kind that @path's extension names. */
const GsRunKind *gs_run_kind_find (const char *path, GError **error);
