/* Plays a pipeline as an application would, and acts on it before given frames.
 *
 * usage: tool-prompter DESCRIPTION ['FRAME ACTION ARGUMENT...']...
 *
 * Frames are counted as they enter the element called "segment". The actions are its three signals,
 * `set PROPERTY VALUE`, `seek SECONDS`, a video sink's report `rendered SECONDS`, and `click BUTTON
 * X Y` and `key NAME`, which come from the element called "sink". It prints a line for each warning
 * and error, and for each frame that has reached that sink and been read: the seconds since the
 * start, and the device's counters. Results are printed too. */
#include "core/gpuseg.h"
#include "device/device.h"

#include <gst/base/gstbasetransform.h>
#include <gst/video/navigation.h>
#include <stdio.h>

typedef struct {
  GstElement *pipeline, *segment, *sink;
  char **actions;
  int frame;
  gint64 start;
  GThread *seeker;
  double seek_to;
} Play;

static double
number (char **words, guint index)
{
  g_assert_cmpuint (index, <, g_strv_length (words));
  return g_ascii_strtod (words[index], NULL);
}

static void
send_upstream (const Play *play, GstStructure *structure)
{
  g_autoptr (GstPad) pad = gst_element_get_static_pad (play->sink, "sink");
  gst_pad_push_event (pad, gst_event_new_navigation (structure));
}

static gpointer
seek (gpointer data)
{
  const Play *play = data;

  g_assert_true (gst_element_seek_simple (play->pipeline, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH,
      (gint64) (play->seek_to * GST_SECOND + 0.5)));
  return NULL;
}

/* Returns whether the frame is to go on. */
static gboolean
act (Play *play, GstPad *pad, char **w)
{
  if (g_str_equal (w[0], "add-point")) {
    g_signal_emit_by_name (play->segment, w[0], (int) number (w, 1), number (w, 2), number (w, 3),
        (gboolean) number (w, 4));
  } else if (g_str_equal (w[0], "add-box")) {
    g_signal_emit_by_name (play->segment, w[0], (int) number (w, 1), number (w, 2), number (w, 3),
        number (w, 4), number (w, 5));
  } else if (g_str_equal (w[0], "remove-object")) {
    g_signal_emit_by_name (play->segment, w[0], (int) number (w, 1));
  } else if (g_str_equal (w[0], "set")) {
    g_autofree char *value = g_strjoinv (" ", w + 2);
    gst_util_set_object_arg (G_OBJECT (play->segment), w[1], value);
  } else if (g_str_equal (w[0], "click")) {
    send_upstream (play,
        gst_structure_new ("application/x-gst-navigation", "event", G_TYPE_STRING,
            "mouse-button-press", "button", G_TYPE_INT, (int) number (w, 1), "pointer_x",
            G_TYPE_DOUBLE, number (w, 2), "pointer_y", G_TYPE_DOUBLE, number (w, 3), NULL));
  } else if (g_str_equal (w[0], "rendered")) {
    g_autoptr (GstPad) source = gst_element_get_static_pad (play->segment, "src");
    gst_pad_send_event (source,
        gst_event_new_qos (
            GST_QOS_TYPE_OVERFLOW, 0.5, -1, (GstClockTime) (number (w, 1) * GST_SECOND + 0.5)));
  } else if (g_str_equal (w[0], "key")) {
    send_upstream (play,
        gst_structure_new ("application/x-gst-navigation", "event", G_TYPE_STRING, "key-press",
            "key", G_TYPE_STRING, w[1], NULL));
  } else {
    g_assert_cmpstr (w[0], ==, "seek");
    g_clear_pointer (&play->seeker, g_thread_join);
    play->seek_to = number (w, 1);
    play->seeker = g_thread_new ("seek", seek, play);
    while (!GST_PAD_IS_FLUSHING (pad))
      g_usleep (1000);
    return FALSE;
  }
  return TRUE;
}

static GstPadProbeReturn
before_frame (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  Play *play = data;
  gboolean goes_on = TRUE;

  /* A parser may start early after a seek. Decoders drop such frames. */
  if (GST_BUFFER_PTS (info->data) < GST_BASE_TRANSFORM (play->segment)->segment.start)
    return GST_PAD_PROBE_DROP;
  for (char **action = play->actions; *action; action++) {
    g_auto (GStrv) words = g_strsplit (*action, " ", -1);

    if (number (words, 0) == play->frame)
      goes_on &= act (play, pad, words + 1);
  }
  play->frame++;
  return goes_on ? GST_PAD_PROBE_OK : GST_PAD_PROBE_DROP;
}

static GstPadProbeReturn
after_frame (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  const GsDeviceCounters counters = gs_device_counters ();
  g_autoptr (GstCaps) caps = gst_pad_get_current_caps (pad);
  GstMapInfo map;

  g_assert_true (gst_buffer_map (info->data, &map, GST_MAP_READ));
  if (gst_structure_has_name (gst_caps_get_structure (caps, 0), "application/x-ndjson"))
    printf ("result %.*s", (int) map.size, map.data);
  gst_buffer_unmap (info->data, &map);
  printf ("frame %.6f %u %u\n", (g_get_monotonic_time () - ((Play *) data)->start) / 1e6,
      counters.allocations, counters.builds);
  return GST_PAD_PROBE_OK;
}

static GstElement *
watch (Play *play, const char *name, GstPadProbeCallback callback)
{
  GstElement *element = gst_bin_get_by_name (GST_BIN (play->pipeline), name);
  g_autoptr (GstPad) pad = gst_element_get_static_pad (element, "sink");

  gst_pad_add_probe (pad, GST_PAD_PROBE_TYPE_BUFFER, callback, play, NULL);
  return element;
}

static gboolean
read_bus (GstBus *bus)
{
  for (;;) {
    g_autoptr (GstMessage) message = gst_bus_timed_pop_filtered (
        bus, GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR | GST_MESSAGE_WARNING);
    const gboolean is_error = message->type == GST_MESSAGE_ERROR;
    g_autoptr (GError) error = NULL;

    if (message->type == GST_MESSAGE_EOS)
      return TRUE;
    (is_error ? gst_message_parse_error : gst_message_parse_warning) (message, &error, NULL);
    printf ("%s %s\n", is_error ? "error" : "warning", error->message);
    if (is_error)
      return FALSE;
  }
}

int
main (int argc, char **argv)
{
  g_autoptr (GError) error = NULL;

  g_assert_cmpint (argc, >, 1);
  gst_init (NULL, NULL);
  gst_gpuseg_register (NULL);

  Play play = { gst_parse_launch (argv[1], &error), .actions = argv + 2,
    .start = g_get_monotonic_time () };
  g_assert_no_error (error);
  play.segment = watch (&play, "segment", before_frame);
  play.sink = watch (&play, "sink", after_frame);

  g_autoptr (GstBus) bus = gst_element_get_bus (play.pipeline);
  gst_element_set_state (play.pipeline, GST_STATE_PLAYING);
  const gboolean ok = read_bus (bus);
  g_clear_pointer (&play.seeker, g_thread_join);
  gst_element_set_state (play.pipeline, GST_STATE_NULL);
  gst_object_unref (play.sink);
  gst_object_unref (play.segment);
  gst_object_unref (play.pipeline);
  return !ok;
}
