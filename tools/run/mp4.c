/* The boxes are those of ISO/IEC 14496-12. */
#include "run/mp4.h"

#include "base/error.h"
#include "base/escape.h"

#include <errno.h>
#include <gst/gst.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#define NERO_TICK 100 /* nanoseconds */
#define MAX_CHAPTERS_READ 10000
#define MAX_TITLE_BYTES 1024

/* A box's contents. Those of an absent box are empty. */
typedef struct {
  const guint8 *data;
  gsize size;
} Span;

typedef struct {
  guint64 offset;
  guint32 value;
} Patch;

/* A big-endian number, or 0 past the end. */
static guint64
number (Span span, guint64 offset, guint bytes)
{
  guint64 value = 0;

  for (guint i = 0; offset <= span.size && bytes <= span.size - offset && i < bytes; i++)
    value = value << 8 | span.data[offset + i];
  return value;
}

static Span
part (Span span, guint64 offset, guint64 size)
{
  if (offset >= span.size)
    return (Span){ 0 };
  return (Span){ span.data + offset, MIN (size, span.size - offset) };
}

/* Takes the first box off @rest, unless it is not whole. */
static gboolean
next_box (Span *rest, char type[5], Span *box)
{
  const guint64 given = number (*rest, 0, 4), header = given == 1 ? 16 : 8;
  const guint64 size = given == 1 ? number (*rest, 8, 8) : given ? given : rest->size;

  if (size < header || size > rest->size)
    return FALSE;
  memcpy (type, rest->data + 4, 4);
  type[4] = 0;
  *box = (Span){ rest->data + header, size - header };
  *rest = part (*rest, size, G_MAXUINT64);
  return TRUE;
}

/* @path is like "mdia/hdlr". */
static Span
find (Span parent, const char *path)
{
  char type[5];
  Span box;

  while (next_box (&parent, type, &box)) {
    if (strncmp (type, path, 4) == 0)
      return path[4] ? find (box, path + 5) : box;
  }
  return (Span){ 0 };
}

/* Version 1 of these boxes has times of 64 bits. @offset is version 0's, after @n_times of them. */
static guint64
header_field (Span box, guint offset, guint n_times)
{
  return number (box, offset + 4 * n_times * number (box, 0, 1), 4);
}

GsChapter *
gs_chapter_new (guint64 start, const char *title, gssize length)
{
  const GsChapter chapter = { start, g_utf8_make_valid (title ? title : "", length) };
  return g_memdup2 (&chapter, sizeof chapter);
}

void
gs_chapter_free (gpointer chapter)
{
  g_free (((GsChapter *) chapter)->title);
  g_free (chapter);
}

static void
read_nero_chapters (GPtrArray *chapters, Span list)
{
  gsize at = number (list, 0, 1) ? 8 : 4;

  for (guint count = number (list, at++, 1); count && at + 9 <= list.size; count--) {
    const Span title = part (list, at + 9, number (list, at + 8, 1));
    g_ptr_array_add (chapters,
        gs_chapter_new (number (list, at, 8) * NERO_TICK, (const char *) title.data, title.size));
    at += 9 + title.size;
  }
}

static GsChapter *
read_text_sample (guint64 start, Span sample)
{
  const Span text = part (sample, 2, MIN (number (sample, 0, 2), MAX_TITLE_BYTES));
  const char *bytes = (const char *) text.data;

  if (number (text, 0, 2) != 0xfeff && number (text, 0, 2) != 0xfffe)
    return gs_chapter_new (start, bytes, text.size);
  g_autofree char *title = g_convert (bytes, text.size, "UTF-8", "UTF-16", NULL, NULL, NULL);
  return gs_chapter_new (start, title, -1);
}

/* Apple's chapters are the samples of a text track. */
static void
read_chapter_track (GPtrArray *chapters, Span file, Span track)
{
  const Span table = find (track, "mdia/minf/stbl"), wide = find (table, "co64");
  const Span times = find (table, "stts"), sizes = find (table, "stsz");
  const Span runs = find (table, "stsc"), chunks = wide.size ? wide : find (table, "stco");
  const guint64 scale = header_field (find (track, "mdia/mdhd"), 12, 2);
  const guint count = scale ? MIN (number (sizes, 8, 4), MAX_CHAPTERS_READ) : 0;
  const guint width = wide.size ? 8 : 4;
  guint64 time = 0, offset = 0;
  guint chunk = 0, run = 0, left_in_chunk = 0, step = 0, in_step = 0;

  for (guint i = 0; i < count; i++, left_in_chunk--) {
    if (!left_in_chunk) {
      offset = number (chunks, 8 + width * chunk++, width);
      run += number (runs, 8 + 12 * (run + 1), 4) == chunk;
      left_in_chunk = number (runs, 12 + 12 * run, 4);
    }
    const guint64 size = number (sizes, number (sizes, 4, 4) ? 4 : 12 + 4 * i, 4);
    g_ptr_array_add (chapters,
        read_text_sample (
            gst_util_uint64_scale (time, GST_SECOND, scale), part (file, offset, size)));
    offset += size;
    time += number (times, 12 + 8 * step, 4);
    if (++in_step >= number (times, 8 + 8 * step, 4)) {
      step++;
      in_step = 0;
    }
  }
}

/* qtdemux tells of a turn only after the caps, and before 1.24 not of a mirroring. A point (x, y)
 * is shown at (ax + cy, bx + dy). */
static const char *
read_orientation (Span header)
{
  const gint32 a = (gint32) header_field (header, 40, 3), b = (gint32) header_field (header, 44, 3);
  const gint32 c = (gint32) header_field (header, 52, 3), d = (gint32) header_field (header, 56, 3);

  if (fabs ((double) b) > fabs ((double) a))
    return b > 0 ? (c < 0 ? "rotate-90" : "flip-rotate-270")
                 : (c > 0 ? "rotate-270" : "flip-rotate-90");
  if (a < 0)
    return d < 0 ? "rotate-180" : "flip-rotate-0";
  return d < 0 ? "flip-rotate-180" : NULL;
}

static gboolean
is_listed (Span ids, guint64 id)
{
  for (gsize at = 0; at < ids.size; at += 4) {
    if (number (ids, at, 4) == id)
      return TRUE;
  }
  return FALSE;
}

static double
seconds_of (Span header)
{
  const guint64 version = number (header, 0, 1);
  return (double) number (header, 16 + 8 * version, version ? 8 : 4) /
      (double) MAX (header_field (header, 12, 2), 1);
}

/* @header is a movie's or a medium's. */
static void
patch_duration (GsMp4 *mp4, Span file, Span header, double seconds)
{
  const gsize offset = number (header, 0, 1) ? 28 : 16;

  if (header.size < offset + 4)
    return;
  const Patch patch = { header.data - file.data + offset,
    MIN (ceil (seconds * (double) header_field (header, 12, 2)), G_MAXINT32) };
  g_array_append_val (mp4->patches, patch);
}

static void
lengthen_if_short (GsMp4 *mp4, Span file, Span track, double seconds)
{
  const Span header = find (track, "mdia/mdhd");

  if (seconds_of (header) < seconds / 4 && number (find (track, "mdia/minf/stbl/stsz"), 8, 4))
    patch_duration (mp4, file, header, seconds);
}

/* Returns the movie's new length in seconds. */
static double
lengthen_movie (GsMp4 *mp4, Span file, Span movie)
{
  const Span header = find (movie, "mvhd");
  const double given = seconds_of (header);
  double longest = given;
  char type[5];
  Span track;

  for (Span rest = movie; given > 0 && next_box (&rest, type, &track);)
    longest = MAX (longest, seconds_of (find (track, "mdia/mdhd")));
  if (longest > given) {
    patch_duration (mp4, file, header, longest);
    mp4->duration = MIN (given, G_MAXINT32) * GST_SECOND;
  }
  return longest;
}

/* Some versions of qtdemux know only DNxHD's name, though one decoder reads DNxHR too. */
static void
rename_dnxhr (GsMp4 *mp4, Span file, Span track)
{
  const Span name = part (find (track, "mdia/minf/stbl/stsd"), 12, 4);

  if (name.size == 4 && memcmp (name.data, "AVdh", 4) == 0) {
    const Patch patch = { name.data - file.data, GST_READ_UINT32_BE ("AVdn") };
    g_array_append_val (mp4->patches, patch);
  }
}

void
gs_mp4_patch (const GsMp4 *mp4, guint64 offset, guint8 *data, gsize size)
{
  for (guint i = 0; i < mp4->patches->len; i++) {
    const Patch *patch = &g_array_index (mp4->patches, Patch, i);
    if (patch->offset >= offset && patch->offset + 4 <= offset + size)
      GST_WRITE_UINT32_BE (data + (patch->offset - offset), patch->value);
  }
}

static void
read_tracks (GsMp4 *mp4, Span file, Span movie)
{
  static const char *const exposed[] = { "soun", "text", "sbtl", "subt", "subp", "clcp", NULL };
  const double seconds = lengthen_movie (mp4, file, movie);
  Span track, video = { 0 }, chapter_ids = { 0 };
  char type[5];

  for (Span rest = movie; !chapter_ids.size && next_box (&rest, type, &track);)
    chapter_ids = part (find (track, "tref/chap"), 0, 64);
  for (Span rest = movie; next_box (&rest, type, &track);) {
    const Span name = part (find (track, "mdia/hdlr"), 8, 4);
    g_autofree char *handler = g_strndup ((const char *) name.data, name.size);

    if (!g_str_equal (type, "trak") || !handler)
      continue;
    if (g_str_equal (handler, "vide")) {
      if (!mp4->n_videos++ ||
          seconds_of (find (track, "mdia/mdhd")) > 2 * seconds_of (find (video, "mdia/mdhd")))
        video = track;
    } else if (is_listed (chapter_ids, header_field (find (track, "tkhd"), 12, 2))) {
      if (!mp4->chapters->len)
        read_chapter_track (mp4->chapters, file, track);
    } else if (g_strv_contains (exposed, handler)) {
      lengthen_if_short (mp4, file, track, seconds);
    } else {
      g_ptr_array_add (mp4->data_tracks, gs_escape (handler));
    }
  }
  lengthen_if_short (mp4, file, video, seconds);
  rename_dnxhr (mp4, file, video);
  mp4->orientation = read_orientation (find (video, "tkhd"));
}

static Span
span_of (GMappedFile *file)
{
  return (
      Span){ (const guint8 *) g_mapped_file_get_contents (file), g_mapped_file_get_length (file) };
}

static gboolean
is_cut (Span file)
{
  char type[5];
  Span box;

  while (next_box (&file, type, &box))
    continue;
  /* Phones append data of their own, which is no box. */
  return file.size >= 8 &&
      (memcmp (file.data + 4, "mdat", 4) == 0 || memcmp (file.data + 4, "moof", 4) == 0);
}

GsMp4 *
gs_mp4_open (const char *path)
{
  g_autoptr (GMappedFile) mapped = g_mapped_file_new (path, FALSE, NULL);
  const Span file = mapped ? span_of (mapped) : (Span){ 0 }, movie = find (file, "moov");

  if (!movie.size)
    return NULL;
  GsMp4 *mp4 = g_new0 (GsMp4, 1);
  mp4->is_cut = is_cut (file);
  mp4->chapters = g_ptr_array_new_with_free_func (gs_chapter_free);
  mp4->data_tracks = g_ptr_array_new_with_free_func (g_free);
  mp4->patches = g_array_new (FALSE, FALSE, sizeof (Patch));
  read_nero_chapters (mp4->chapters, find (movie, "udta/chpl"));
  /* A full list may be the start of a longer track. */
  if (mp4->chapters->len == GS_MP4_MAX_CHAPTERS && find (movie, "trak/tref/chap").size)
    g_ptr_array_set_size (mp4->chapters, 0);
  read_tracks (mp4, file, movie);
  return mp4;
}

void
gs_mp4_free (GsMp4 *mp4)
{
  g_ptr_array_unref (mp4->chapters);
  g_ptr_array_unref (mp4->data_tracks);
  g_array_unref (mp4->patches);
  g_free (mp4);
}

/* Returns where it starts, for end_box(). */
static guint
begin_box (GByteArray *bytes, const char *type)
{
  g_byte_array_set_size (bytes, bytes->len + 4);
  g_byte_array_append (bytes, (const guint8 *) type, 4);
  return bytes->len - 8;
}

static void
end_box (GByteArray *bytes, guint start)
{
  GST_WRITE_UINT32_BE (bytes->data + start, bytes->len - start);
}

static void
append_nero_chapters (GByteArray *bytes, const GPtrArray *chapters)
{
  const guint start = begin_box (bytes, "chpl"), count = MIN (chapters->len, GS_MP4_MAX_CHAPTERS);

  g_byte_array_append (bytes, (const guint8[9]){ [0] = 1, [8] = count }, 9);
  for (guint i = 0; i < count; i++) {
    const GsChapter *chapter = chapters->pdata[i];
    const char *end;
    guint8 head[9];

    g_utf8_validate_len (chapter->title, strnlen (chapter->title, G_MAXUINT8), &end);
    GST_WRITE_UINT64_BE (head, chapter->start / NERO_TICK);
    head[8] = end - chapter->title;
    g_byte_array_append (bytes, head, sizeof head);
    g_byte_array_append (bytes, (const guint8 *) chapter->title, head[8]);
  }
  end_box (bytes, start);
}

gboolean
gs_mp4_add_chapters (int fd, const GPtrArray *chapters, GError **error)
{
  g_autoptr (GMappedFile) mapped = g_mapped_file_new_from_fd (fd, FALSE, error);
  if (!mapped)
    return FALSE;
  const Span file = span_of (mapped), movie = find (file, "moov"), user = find (movie, "udta");
  if (!movie.size || find (file, "mdat").data > movie.data)
    return gs_fail (error, GS_ERROR_INVALID, "the muxer left no room for chapters");

  const gsize offset = movie.data - file.data;
  const Span after = part (file, offset + movie.size, G_MAXUINT64);
  g_autoptr (GByteArray) tail = g_byte_array_new ();
  char type[5];
  Span box;

  begin_box (tail, "moov");
  for (Span rest = movie; next_box (&rest, type, &box);) {
    if (box.data != user.data)
      g_byte_array_append (tail, box.data - 8, box.size + 8);
  }
  const guint user_start = begin_box (tail, "udta");
  g_byte_array_append (tail, user.data, user.size);
  append_nero_chapters (tail, chapters);
  end_box (tail, user_start);
  end_box (tail, 0);
  g_byte_array_append (tail, after.data, after.size);

  errno = ENOSPC; /* if it writes only a part */
  return pwrite (fd, tail->data, tail->len, (off_t) offset - 8) == (gssize) tail->len ||
      gs_fail (error, GS_ERROR_INVALID, "cannot write the chapters: %s", g_strerror (errno));
}
