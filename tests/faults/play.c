#include "faults/play.h"

#include "core/element/base.h"
#include "core/gpuseg.h"

#define PATIENCE (300 * G_TIME_SPAN_SECOND)

static gboolean
append (GByteArray *bytes, GstBuffer *buffer)
{
  GstMapInfo map;

  if (!gst_buffer_map (buffer, &map, GST_MAP_READ))
    return FALSE;
  g_byte_array_append (bytes, map.data, map.size);
  gst_buffer_unmap (buffer, &map);
  return TRUE;
}

static void
read_frame (GsRig *rig, GstBuffer *buffer, GsOutcome *outcome, const GsOutcome *expected)
{
  g_autoptr (GByteArray) bytes = g_byte_array_new ();
  GstCustomMeta *meta = gst_gpuseg_mask_meta_find (buffer, NULL);

  if (!append (bytes, buffer) || (meta && !append (bytes, gst_gpuseg_mask_meta_get_matte (meta)))) {
    if (!gs_rig_has_error (rig))
      g_error ("a map failed before our element had posted its error");
    return;
  }
  GBytes *frame = g_byte_array_free_to_bytes (g_steal_pointer (&bytes));
  g_ptr_array_add (outcome->frames, frame);
  if (expected && !g_bytes_equal (frame, expected->frames->pdata[GST_BUFFER_OFFSET (buffer)]))
    g_error ("frame %" G_GUINT64_FORMAT " is wrong", GST_BUFFER_OFFSET (buffer));
}

static void
read_frames (GsRig *rig, GsOutcome *outcome, const GsOutcome *expected)
{
  GstAppSink *sink = GST_APP_SINK (gs_rig_element (rig, "out"));

  for (gint64 start = g_get_monotonic_time ();;) {
    const gboolean failed = gs_rig_has_error (rig);
    g_autoptr (GstSample) sample = gst_app_sink_try_pull_sample (sink, failed ? 0 : GST_MSECOND);
    if (sample)
      read_frame (rig, gst_sample_get_buffer (sample), outcome, expected);
    else if (failed || gst_app_sink_is_eos (sink))
      return;
    g_assert_cmpint (g_get_monotonic_time () - start, <, PATIENCE);
  }
}

static guint
count_messages (GsRig *rig)
{
  g_autoptr (GstBus) bus = gst_element_get_bus (rig->pipeline);
  guint count = 0;

  for (GstMessage *message; (message = gst_bus_pop (bus)); gst_message_unref (message))
    count += gst_message_has_name (message, "gpusegment");
  return count;
}

static char *
take_error (GsRig *rig)
{
  g_autoptr (GHashTable) ours = g_hash_table_new (NULL, NULL);
  char *first = NULL;

  for (guint i = 0; i < rig->errors->len; i++) {
    GstObject *source = GST_MESSAGE_SRC (rig->errors->pdata[i]);
    const gboolean is_ours = G_TYPE_CHECK_INSTANCE_TYPE (source, GST_TYPE_GPUSEG_BASE);
    g_autoptr (GError) error = NULL;

    gst_message_parse_error (rig->errors->pdata[i], &error, NULL);
    if (is_ours ? !g_hash_table_add (ours, source) : i == 0)
      g_error ("error %u is from %s: %s", i + 1, GST_OBJECT_NAME (source), error->message);
    if (i == 0)
      first = g_strdup (error->message);
  }
  g_ptr_array_set_size (rig->errors, 0);
  return first;
}

GsOutcome *
gs_play (GsRig *rig, const GsOutcome *expected)
{
  GsOutcome *self = g_new0 (GsOutcome, 1);

  self->frames = g_ptr_array_new_with_free_func ((GDestroyNotify) g_bytes_unref);
  if (gst_element_set_state (rig->pipeline, GST_STATE_PLAYING) == GST_STATE_CHANGE_FAILURE)
    g_assert_true (gs_rig_has_error (rig));
  read_frames (rig, self, expected);
  self->n_messages = count_messages (rig);

  const gboolean failed = gs_rig_has_error (rig);
  g_assert_cmpint (
      gst_element_set_state (rig->pipeline, GST_STATE_NULL), ==, GST_STATE_CHANGE_SUCCESS);
  self->error = take_error (rig);
  self->late = self->error && !failed;
  if (expected && !failed) {
    g_assert_cmpuint (self->frames->len, ==, expected->frames->len);
    g_assert_cmpuint (self->n_messages, ==, expected->n_messages);
  }
  return self;
}

void
gs_outcome_free (GsOutcome *self)
{
  g_ptr_array_unref (self->frames);
  g_free (self->error);
  g_free (self);
}

gboolean
gs_device_is_real (GsDevice *device)
{
  return !g_str_has_prefix (gs_device_get_info (device)->name, "stand-in");
}
