#include "decoding.h"

/* gst-libav 1.22 gives FFmpeg 5 an empty read for the end of a file, so that its demuxers, such as
 * those of GIF and IVF, try again for ever. After a read that fails, they end the stream. */
static GstPadProbeReturn
fail_past_end (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  gint64 size;

  return gst_pad_peer_query_duration (pad, GST_FORMAT_BYTES, &size) &&
          info->offset >= (guint64) size
      ? GST_PAD_PROBE_HANDLED
      : GST_PAD_PROBE_PASS;
}

typedef struct {
  GstClockTime start, duration;
} Stamp;

/* Its GIF decoder gives every frame the first one's times. It holds no frame back, so the right
 * ones are those of its latest input. */
static GstPadProbeReturn
carry_stamp (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  Stamp *stamp = data;

  if (GST_PAD_IS_SINK (pad)) {
    *stamp = (Stamp){ GST_BUFFER_PTS (info->data), GST_BUFFER_DURATION (info->data) };
  } else {
    info->data = gst_buffer_make_writable (info->data);
    GST_BUFFER_PTS (info->data) = stamp->start;
    GST_BUFFER_DURATION (info->data) = stamp->duration;
  }
  return GST_PAD_PROBE_OK;
}

static void
mend_element (GstBin *decodebin, GstBin *parent, GstElement *element, gpointer data)
{
  GstElementFactory *factory = gst_element_get_factory (element);
  const char *name = factory ? GST_OBJECT_NAME (factory) : "";

  if (g_str_equal (name, "avdec_gif")) {
    Stamp *stamp = g_new0 (Stamp, 1);
    gst_pad_add_probe (
        element->sinkpads->data, GST_PAD_PROBE_TYPE_BUFFER, carry_stamp, stamp, NULL);
    gst_pad_add_probe (
        element->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, carry_stamp, stamp, g_free);
  }
  if (g_str_has_prefix (name, "avdemux_"))
    gst_pad_add_probe (element->sinkpads->data, GST_PAD_PROBE_TYPE_PULL | GST_PAD_PROBE_TYPE_BLOCK,
        fail_past_end, NULL, NULL);
}

void
gs_decodebin_mend (GstElement *decodebin)
{
  g_signal_connect (decodebin, "deep-element-added", G_CALLBACK (mend_element), NULL);
}

static int
compare_with_dead_end (gconstpointer item, gconstpointer unused)
{
  GstElement *element = g_value_get_object (item);
  g_autoptr (GstPad) sink = gst_element_get_static_pad (element, "sink");

  return !sink || gst_pad_get_task_state (sink) != GST_TASK_PAUSED || element->numsrcpads;
}

gboolean
gs_decodebin_has_given_up (GstElement *pipeline)
{
  g_autoptr (GstIterator) elements = gst_bin_iterate_recurse (GST_BIN (pipeline));
  g_auto (GValue) found = G_VALUE_INIT;

  return gst_iterator_find_custom (elements, compare_with_dead_end, &found, NULL);
}
