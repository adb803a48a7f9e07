/* Demuxers end a file that is cut short as they end a whole one. */
#include "run/job.h"

#include <fcntl.h>
#include <gst/base/gstbytereader.h>
#include <sys/stat.h>

#define EBML_HEADER 0x1A45DFA3
#define MATROSKA_SEGMENT 0x18538067

/* Reads the head of an element that is to have @id. Returns its size, or -1 if that is unknown. */
static gint64
read_ebml_size (GstByteReader *reader, guint32 id)
{
  guint32 found;
  guint8 byte;

  if (!gst_byte_reader_get_uint32_be (reader, &found) || found != id ||
      !gst_byte_reader_get_uint8 (reader, &byte) || !byte)
    return -1;
  int length = 1;
  while (length < 8 && !(byte & 0x100 >> length))
    length++;
  gint64 size = byte & 0xff >> length;
  for (int i = 1; i < length && gst_byte_reader_get_uint8 (reader, &byte); i++)
    size = size << 8 | byte;
  return size == ((gint64) 1 << 7 * length) - 1 ? -1 : size;
}

/* Where a Matroska file says that it ends, or -1. */
static gint64
find_matroska_end (int fd)
{
  guint8 head[256];
  const gssize count = pread (fd, head, sizeof head, 0);
  GstByteReader reader;

  gst_byte_reader_init (&reader, head, MAX (count, 0));
  gint64 size = read_ebml_size (&reader, EBML_HEADER);
  if (size < 0 || !gst_byte_reader_skip (&reader, MIN (size, G_MAXINT)) ||
      (size = read_ebml_size (&reader, MATROSKA_SEGMENT)) < 0)
    return -1;
  return gst_byte_reader_get_pos (&reader) + size;
}

/* The same for AVI, which has a further RIFF chunk for each gigabyte. */
static gint64
find_avi_end (int fd)
{
  guint8 head[8];
  gint64 end = 0;

  while (pread (fd, head, sizeof head, end) == sizeof head && memcmp (head, "RIFF", 4) == 0) {
    const guint32 size = GST_READ_UINT32_LE (head + 4);
    if (size == 0 || size == G_MAXUINT32)
      return -1;
    end += (gint64) sizeof head + size;
  }
  return end ? end : -1;
}

/* One stream may be shorter than the others by design, but not all of them. MPEG's streams state
 * no length, so theirs is a guess. */
static gboolean
ends_early (const GsRunJob *job)
{
  return job->demuxer && job->reached + GST_SECOND / 2 < job->duration &&
      !g_regex_match_simple ("^(ts|mpegps)demux$", GST_OBJECT_NAME (job->demuxer), 0, 0);
}

static gboolean
is_cut (const GsRunJob *job)
{
  struct stat status;

  if (job->mp4)
    return job->mp4->is_cut;
  const int fd =
      job->demuxer && job->source->path ? open (job->source->path, O_RDONLY | O_CLOEXEC) : -1;
  if (fd < 0)
    return FALSE;
  const gint64 matroska = find_matroska_end (fd), end = matroska < 0 ? find_avi_end (fd) : matroska;
  const gboolean has_end = end >= 0 && fstat (fd, &status) == 0;
  close (fd);
  return has_end ? end > status.st_size : ends_early (job);
}

gboolean
gs_run_check_whole (const GsRunJob *job, GError **error)
{
  if (!is_cut (job))
    return TRUE;
  g_autofree char *whole = job->duration > job->reached
      ? g_strdup_printf (" of its %.1f s", (double) job->duration / GST_SECOND)
      : g_strdup ("");
  return gs_fail (error, GS_ERROR_INVALID, "the input is cut short; the first %.1f s%s are written",
      (double) job->reached / GST_SECOND, whole);
}
