/* The parts of MP4 and QuickTime files that qtdemux and mp4mux pass over. */
#pragma once

#include <glib.h>

#define GS_MP4_MAX_CHAPTERS 255 /* that are written */

typedef struct {
  guint64 start; /* in nanoseconds */
  char *title;   /* valid UTF-8 */
} GsChapter;

/* @length may be -1. */
GsChapter *gs_chapter_new (guint64 start, const char *title, gssize length);
void gs_chapter_free (gpointer chapter);

typedef struct {
  gboolean is_cut;        /* the media go on past the end of the file */
  GPtrArray *chapters;    /* of GsChapter */
  GPtrArray *data_tracks; /* the printable types of those that are not picture, sound or text */
  guint n_videos;
  const char *orientation; /* of the longest video, as in the tag; NULL if it is upright */
  GArray *patches;
  guint64 duration; /* the true one in nanoseconds if that is patched, else 0 */
} GsMp4;

/* Returns NULL if @path is no such file. What is damaged counts as absent. */
GsMp4 *gs_mp4_open (const char *path);
void gs_mp4_free (GsMp4 *mp4);

/* Changes durations in the @size bytes that were read at @offset, for two faults of qtdemux. It
 * takes any track under a fifth of the movie for a preview, and skips it. And it compares the
 * movie's length with the tracks' untrimmed times, so a file that was trimmed at its start loses as
 * much of its end. */
void gs_mp4_patch (const GsMp4 *mp4, guint64 offset, guint8 *data, gsize size);

/* Adds Nero's list of chapters to a finished file whose movie box follows its media. */
gboolean gs_mp4_add_chapters (int fd, const GPtrArray *chapters, GError **error);
