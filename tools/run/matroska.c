/* What matroskamux cannot write. Its output is changed on its way to the file, but never in length,
 * so that all its sizes and indices stay true.
 *
 * WebM's alpha is the luma of a second stream, each frame of which is an addition to the colour's
 * block. The muxer is given a blank of the size of both, and then that block is replaced. */
#include "run/job.h"

#include <string.h>

enum {
  BLOCK_GROUP = 0xA0,
  BLOCK = 0xA1,
  SIMPLE_BLOCK = 0xA3,
  BLOCK_ADDITIONAL = 0xA5,
  BLOCK_MORE = 0xA6,
  BLOCK_DURATION = 0x9B,
  BLOCK_ADD_ID = 0xEE,
  VOID = 0xEC,
  REFERENCE_BLOCK = 0xFB,
  BLOCK_ADDITIONS = 0x75A1,
  TAG_STRING = 0x4487,
};

#define BLOCK_HEAD 4 /* the track, the time and the flags */
#define SIZE_BYTES 4 /* as put_head() writes a size */
#define SPARE 64     /* more than a group needs beside its two frames */

/* The pipeline owns it. */
typedef struct {
  GsRunJob *job;
  GstElement *alpha; /* its appsink, or NULL */
  GstBuffer *head;   /* of the block whose data come next */
  gboolean has_tracks;
  GstClockTime last_time;
} Mender;

/* It hangs on a blank's memory. */
typedef struct {
  GstBuffer *colour;
  GstSample *alpha;
  gboolean is_key;
} Pair;

static GQuark
pair_quark (void)
{
  return g_quark_from_static_string ("gpuseg-run-pair");
}

/* ---- From the encoders ---- */

static GstPadProbeReturn
show_alpha (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  g_autoptr (GstCaps) caps = gst_pad_get_current_caps (pad);
  GstVideoFrame from, to;
  GstVideoInfo layout;

  if (!gst_video_info_from_caps (&layout, caps) ||
      !gst_video_frame_map (&from, &layout, info->data, GST_MAP_READ))
    return GST_PAD_PROBE_DROP;
  GstBuffer *grey = gst_buffer_new_allocate (NULL, layout.size, NULL);
  gst_buffer_copy_into (grey, info->data, GST_BUFFER_COPY_TIMESTAMPS, 0, -1);
  gst_buffer_memset (grey, 0, 128, layout.size);
  if (gst_video_frame_map (&to, &layout, grey, GST_MAP_WRITE)) {
    for (gsize y = 0; y < (gsize) layout.height; y++)
      memcpy ((guint8 *) to.data[0] + y * to.info.stride[0],
          (guint8 *) from.data[GST_VIDEO_COMP_A] + y * from.info.stride[GST_VIDEO_COMP_A],
          layout.width);
    gst_video_frame_unmap (&to);
  }
  gst_video_frame_unmap (&from);
  gst_buffer_unref (info->data);
  info->data = grey;
  return GST_PAD_PROBE_OK;
}

static void
free_pair (gpointer data)
{
  Pair *pair = data;

  gst_buffer_unref (pair->colour);
  gst_sample_unref (pair->alpha);
  g_free (pair);
}

/* Each encoder gives one frame for each, at once. */
static GstPadProbeReturn
make_blank (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  const Mender *mender = data;
  Pair pair = { .colour = info->data };

  g_signal_emit_by_name (mender->alpha, "pull-sample", &pair.alpha);
  if (!pair.alpha)
    return GST_PAD_PROBE_DROP;
  GstBuffer *alpha = gst_sample_get_buffer (pair.alpha);
  GstBuffer *blank = gst_buffer_new_allocate (
      NULL, gst_buffer_get_size (pair.colour) + gst_buffer_get_size (alpha) + SPARE, NULL);

  pair.is_key =
      !((GST_BUFFER_FLAGS (pair.colour) | GST_BUFFER_FLAGS (alpha)) & GST_BUFFER_FLAG_DELTA_UNIT);
  gst_buffer_memset (blank, 0, 0, gst_buffer_get_size (blank));
  gst_buffer_copy_into (blank, pair.colour, GST_BUFFER_COPY_TIMESTAMPS, 0, -1);
  if (!pair.is_key)
    GST_BUFFER_FLAG_SET (blank, GST_BUFFER_FLAG_DELTA_UNIT);
  gst_mini_object_set_qdata (GST_MINI_OBJECT (gst_buffer_peek_memory (blank, 0)), pair_quark (),
      g_memdup2 (&pair, sizeof pair), free_pair);
  info->data = blank;
  return GST_PAD_PROBE_OK;
}

void
gs_run_join_alpha (GsRunJob *job, GstElement *encoder)
{
  Mender *mender = g_object_get_data (G_OBJECT (job->pipeline), "mender");

  mender->alpha = gs_run_find (encoder, "alpha-out");
  gst_pad_add_probe (gs_run_find (encoder, "alpha-in")->sinkpads->data, GST_PAD_PROBE_TYPE_BUFFER,
      show_alpha, NULL, NULL);
  gst_pad_add_probe (encoder->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, make_blank, mender, NULL);
}

/* ---- From the muxer ---- */

static void
put_number (GByteArray *bytes, guint32 number, int length)
{
  guint8 big_endian[4];

  GST_WRITE_UINT32_BE (big_endian, number);
  g_byte_array_append (bytes, big_endian + 4 - length, length);
}

static void
put_head (GByteArray *bytes, guint id, gsize size)
{
  put_number (bytes, id, id > 0xff ? 2 : 1);
  put_number (bytes, 1 << 28 | size, SIZE_BYTES);
}

static void
put_buffer (GByteArray *bytes, GstBuffer *buffer, gsize offset, gsize size)
{
  g_byte_array_set_size (bytes, bytes->len + size);
  gst_buffer_extract (buffer, offset, bytes->data + bytes->len - size, size);
}

static GstBuffer *
make_group (Mender *mender, const Pair *pair, gsize size)
{
  GstBuffer *alpha = gst_sample_get_buffer (pair->alpha);
  const gsize n_colour = gst_buffer_get_size (pair->colour), n_alpha = gst_buffer_get_size (alpha);
  const gsize head = 1 + SIZE_BYTES, more = (head + 1) + (head + n_alpha);
  const GstClockTime time = GST_BUFFER_PTS (pair->colour);
  GByteArray *bytes = g_byte_array_sized_new (size);

  put_head (bytes, BLOCK_GROUP, size - head);
  put_head (bytes, BLOCK, BLOCK_HEAD + n_colour);
  put_buffer (bytes, mender->head, gst_buffer_get_size (mender->head) - BLOCK_HEAD, BLOCK_HEAD - 1);
  put_number (bytes, 0, 1);
  put_buffer (bytes, pair->colour, 0, n_colour);
  put_head (bytes, BLOCK_ADDITIONS, head + more);
  put_head (bytes, BLOCK_MORE, more);
  put_head (bytes, BLOCK_ADD_ID, 1);
  put_number (bytes, 1, 1);
  put_head (bytes, BLOCK_ADDITIONAL, n_alpha);
  put_buffer (bytes, alpha, 0, n_alpha);
  if (!pair->is_key) {
    put_head (bytes, REFERENCE_BLOCK, 4);
    put_number (bytes, GST_TIME_AS_MSECONDS (mender->last_time) - GST_TIME_AS_MSECONDS (time), 4);
  }
  if (GST_BUFFER_DURATION_IS_VALID (pair->colour)) {
    put_head (bytes, BLOCK_DURATION, 4);
    put_number (bytes, GST_TIME_AS_MSECONDS (GST_BUFFER_DURATION (pair->colour)), 4);
  }
  put_head (bytes, VOID, size - bytes->len - head);
  while (bytes->len < size)
    put_number (bytes, 0, 1);
  mender->last_time = time;
  return gst_buffer_new_wrapped (g_byte_array_free (bytes, FALSE), size);
}

/* The Video element's size has eight bytes, four of which make room for AlphaMode. */
static gboolean
announce_alpha (guint8 *bytes, gsize size)
{
  static const guint8 video[] = { 0xE0, 1, 0, 0, 0, 0, 0, 0 };
  guint8 *found = size ? memmem (bytes, size - 1, video, sizeof video) : NULL;

  if (found) {
    const guint length = found[sizeof video] + 4;
    const guint8 marked[] = { 0xE0, 0x10, 0, length >> 8, length, 0x53, 0xC0, 0x81, 1 };
    memcpy (found, marked, sizeof marked);
  }
  return found != NULL;
}

/* GStreamer 1.22.0 writes a tag's text quoted and escaped. Text may be padded with zeros. */
static void
unquote_tag (guint8 *bytes, gsize size)
{
  const gsize start = size > 3 && bytes[2] ? 2 + 9 - g_bit_storage (bytes[2]) : size;

  if (start >= size || GST_READ_UINT16_BE (bytes) != TAG_STRING || bytes[start] != '"')
    return;
  g_autofree char *quoted = g_strndup ((char *) bytes + start, size - start);
  g_auto (GValue) text = G_VALUE_INIT;
  g_autofree char *again = gst_value_deserialize (g_value_init (&text, G_TYPE_STRING), quoted)
      ? gst_value_serialize (&text)
      : NULL;
  if (g_strcmp0 (again, quoted) == 0) {
    memset (bytes + start, 0, size - start);
    g_strlcpy ((char *) bytes + start, g_value_get_string (&text), size - start);
  }
}

static GstBuffer *
mend_other (Mender *mender, GstBuffer *buffer)
{
  GstMapInfo map;

  buffer = gst_buffer_make_writable (buffer);
  if (gst_buffer_map (buffer, &map, GST_MAP_READWRITE)) {
    if (mender->alpha && !mender->has_tracks)
      mender->has_tracks = announce_alpha (map.data, map.size);
    unquote_tag (map.data, map.size);
    gst_buffer_unmap (buffer, &map);
  }
  return buffer;
}

/* The muxer sends a block as two buffers: all that comes before the frame, and the frame. */
static GstPadProbeReturn
mend (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  Mender *mender = data;
  GstBuffer *buffer = info->data;
  const Pair *pair = gst_buffer_n_memory (buffer)
      ? gst_mini_object_get_qdata (
            GST_MINI_OBJECT (gst_buffer_peek_memory (buffer, 0)), pair_quark ())
      : NULL;
  guint8 id = 0;

  if (pair && mender->head && mender->has_tracks) {
    info->data = make_group (
        mender, pair, gst_buffer_get_size (mender->head) + gst_buffer_get_size (buffer));
    gst_clear_buffer (&mender->head);
    gst_buffer_unref (buffer);
  } else if (pair) {
    g_autoptr (GError) error = g_error_new_literal (GS_ERROR, GS_ERROR_UNSUPPORTED,
        "this GStreamer's Matroska muxer cannot be made to carry alpha; write a .mov");
    gs_run_fail (mender->job, error);
  } else if (mender->head) {
    info->data = gst_buffer_append (g_steal_pointer (&mender->head), buffer);
  } else if (gst_buffer_extract (buffer, 0, &id, 1) && (id == SIMPLE_BLOCK || id == BLOCK_GROUP)) {
    mender->head = gst_buffer_ref (buffer);
    return GST_PAD_PROBE_DROP;
  } else {
    info->data = mend_other (mender, buffer);
  }
  return GST_PAD_PROBE_OK;
}

static void
free_mender (gpointer data)
{
  gst_clear_buffer (&((Mender *) data)->head);
  g_free (data);
}

void
gs_run_mend_matroska (GsRunJob *job)
{
  Mender *mender = g_memdup2 (&(Mender){ .job = job }, sizeof (Mender));

  g_object_set_data_full (G_OBJECT (job->pipeline), "mender", mender, free_mender);
  gst_pad_add_probe (job->output->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, mend, mender, NULL);
}
