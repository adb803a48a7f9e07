#include "gst/harness.h"

#include "core/element/base.h"

#include <string.h>

/* PoCL can take minutes over a network on a busy machine. */
#define PATIENCE (300 * G_TIME_SPAN_SECOND)
#define POLL_US 2000

void
gs_rig_init (int *argc, char ***argv)
{
  gs_test_init (argc, argv);
  gst_init (NULL, NULL);
  g_assert_true (gst_gpuseg_register (NULL));
  /* The leaks tracer reports there, with a warning that fails the program. */
  if (g_strcmp0 (g_getenv ("GST_TRACERS"), "leaks") == 0 && !g_test_subprocess ())
    atexit (gst_deinit);
}

static gboolean
is_ours (gpointer object)
{
  return G_TYPE_CHECK_INSTANCE_TYPE (object, GST_TYPE_GPUSEG_BASE);
}

static GstBusSyncReply
on_message (GstBus *bus, GstMessage *message, gpointer data)
{
  GsRig *rig = data;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&rig->lock);

  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_ERROR)
    g_ptr_array_add (rig->errors, gst_message_ref (message));
  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_WARNING)
    g_ptr_array_add (rig->warnings, gst_message_ref (message));
  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_EOS)
    rig->eos = TRUE;
  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_LATENCY)
    g_atomic_int_set (&rig->latency_changed, TRUE);
  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_ELEMENT)
    return GST_BUS_PASS;
  gst_message_unref (message);
  return GST_BUS_DROP;
}

static void
choose_backend (const GValue *item, gpointer device)
{
  GObject *element = g_value_get_object (item);
  int backend;

  if (!is_ours (element))
    return;
  g_object_get (element, "backend", &backend, NULL);
  if (backend == GS_BACKEND_AUTO)
    g_object_set (element, "backend", gs_device_get_info (device)->backend, NULL);
}

GsRig *
gs_rig_parse (GsDevice *device, const char *format, ...)
{
  va_list arguments;
  va_start (arguments, format);
  g_autofree char *description = g_strdup_vprintf (format, arguments);
  va_end (arguments);

  g_autoptr (GError) error = NULL;
  GsRig *rig = g_new0 (GsRig, 1);
  rig->pipeline = gst_object_ref_sink (gst_parse_launch (description, &error));
  g_assert_no_error (error);
  rig->errors = g_ptr_array_new_with_free_func ((GDestroyNotify) gst_message_unref);
  rig->warnings = g_ptr_array_new_with_free_func ((GDestroyNotify) gst_message_unref);
  g_mutex_init (&rig->lock);

  g_autoptr (GstBus) bus = gst_element_get_bus (rig->pipeline);
  gst_bus_set_sync_handler (bus, on_message, rig, NULL);
  if (device) {
    GstIterator *elements = gst_bin_iterate_recurse (GST_BIN (rig->pipeline));
    gst_iterator_foreach (elements, choose_backend, device);
    gst_iterator_free (elements);
  }
  return rig;
}

GsRig *
gs_rig_new (GsDevice *device, const char *format, ...)
{
  va_list arguments;
  va_start (arguments, format);
  g_autofree char *middle = g_strdup_vprintf (format, arguments);
  va_end (arguments);

  GsRig *rig = gs_rig_parse (device,
      "appsrc name=in format=time ! %s ! appsink name=out sync=false enable-last-sample=false "
      "wait-on-eos=false",
      middle);
  gs_rig_start (rig);
  return rig;
}

void
gs_rig_start (GsRig *rig)
{
  rig->eos = FALSE;
  gst_element_set_state (rig->pipeline, GST_STATE_PLAYING);
}

void
gs_rig_free (GsRig *rig)
{
  gst_element_set_state (rig->pipeline, GST_STATE_NULL);
  g_ptr_array_unref (rig->errors);
  g_ptr_array_unref (rig->warnings);
  gst_object_unref (rig->pipeline);
  g_mutex_clear (&rig->lock);
  g_free (rig);
}

GstElement *
gs_rig_element (GsRig *rig, const char *name)
{
  GstElement *element = gst_bin_get_by_name (GST_BIN (rig->pipeline), name);
  g_assert_nonnull (element);
  gst_object_unref (element);
  return element;
}

void
gs_rig_set (GsRig *rig, const char *name, const char *property, const char *value)
{
  GObject *element = G_OBJECT (gs_rig_element (rig, name));
  g_assert_nonnull (g_object_class_find_property (G_OBJECT_GET_CLASS (element), property));
  gst_util_set_object_arg (element, property, value);
}

guint64
gs_rig_stat (GsRig *rig, const char *name, const char *field)
{
  g_autoptr (GstStructure) stats = NULL;
  guint64 value = 0;

  g_object_get (gs_rig_element (rig, name), "stats", &stats, NULL);
  g_assert_true (gst_structure_get_uint64 (stats, field, &value));
  return value;
}

static char *
describe (GstMessage *message)
{
  g_autoptr (GError) error = NULL;
  g_autofree char *debug = NULL;

  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_ERROR)
    gst_message_parse_error (message, &error, &debug);
  else
    gst_message_parse_warning (message, &error, &debug);
  return g_strdup_printf (
      "%s: %s %s", GST_MESSAGE_SRC_NAME (message), error->message, debug ? debug : "");
}

void
gs_rig_check (GsRig *rig, gint64 start)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&rig->lock);

  if (rig->errors->len)
    g_error ("%s", describe (rig->errors->pdata[0]));
  if (g_get_monotonic_time () - start > PATIENCE)
    g_error ("the pipeline hangs");
}

void
gs_rig_push (GsRig *rig, GstSample *frame)
{
  GstAppSrc *source = GST_APP_SRC (gs_rig_element (rig, "in"));
  GstBuffer *buffer = gst_buffer_ref (gst_sample_get_buffer (frame));

  gst_app_src_set_caps (source, gst_sample_get_caps (frame));
  gst_sample_unref (frame);
  if (!GST_BUFFER_PTS_IS_VALID (buffer)) {
    buffer = gst_buffer_make_writable (buffer);
    GST_BUFFER_PTS (buffer) = rig->pushed * GST_SECOND / 30;
    GST_BUFFER_DURATION (buffer) = GST_SECOND / 30;
  }
  rig->pushed++;
  gst_app_src_push_buffer (source, buffer);
}

GstSample *
gs_rig_pull (GsRig *rig, const char *name)
{
  GstAppSink *sink = GST_APP_SINK (gs_rig_element (rig, name));

  for (gint64 start = g_get_monotonic_time ();; gs_rig_check (rig, start)) {
    GstSample *sample = gst_app_sink_try_pull_sample (sink, 50 * GST_MSECOND);
    if (sample)
      return sample;
    if (gst_app_sink_is_eos (sink)) {
      gs_rig_check (rig, start);
      return NULL;
    }
  }
}

GstSample *
gs_rig_process (GsRig *rig, GstSample *frame)
{
  gs_rig_push (rig, frame);
  GstSample *result = gs_rig_pull (rig, "out");
  g_assert_nonnull (result);
  return result;
}

static gboolean
has_ended (GsRig *rig)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&rig->lock);
  return rig->eos;
}

void
gs_rig_finish (GsRig *rig)
{
  g_autoptr (GstElement) source = gst_bin_get_by_name (GST_BIN (rig->pipeline), "in");
  gint64 start = g_get_monotonic_time ();

  if (source && GST_IS_APP_SRC (source))
    gst_app_src_end_of_stream (GST_APP_SRC (source));
  for (; !has_ended (rig); g_usleep (POLL_US))
    gs_rig_check (rig, start);
  gs_rig_check (rig, start);
}

static gboolean
has_message (GsRig *rig, const GPtrArray *messages, const char *text)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&rig->lock);

  for (guint i = 0; i < messages->len; i++) {
    g_autofree char *description = describe (messages->pdata[i]);
    if (strstr (description, text))
      return TRUE;
  }
  return FALSE;
}

void
gs_rig_expect_error (GsRig *rig, const char *text)
{
  for (gint64 start = g_get_monotonic_time (); !has_message (rig, rig->errors, "");
       g_usleep (POLL_US))
    g_assert_cmpint (g_get_monotonic_time () - start, <, PATIENCE);
  gst_element_set_state (rig->pipeline, GST_STATE_NULL);

  for (guint i = 0; i < rig->errors->len; i++) {
    GstMessage *message = rig->errors->pdata[i];
    g_autofree char *description = describe (message);
    if (is_ours (GST_MESSAGE_SRC (message)) != (i == 0) || (i == 0 && !strstr (description, text)))
      g_error ("expected one error with '%s', but error %u is %s", text, i + 1, description);
  }
  g_ptr_array_set_size (rig->errors, 0);
}

gboolean
gs_rig_has_error (GsRig *rig)
{
  return has_message (rig, rig->errors, "");
}

gboolean
gs_rig_has_warning (GsRig *rig, const char *text)
{
  return has_message (rig, rig->warnings, text);
}

void
gs_rig_expect_warning (GsRig *rig, const char *text)
{
  for (gint64 start = g_get_monotonic_time (); !has_message (rig, rig->warnings, text);
       g_usleep (POLL_US))
    gs_rig_check (rig, start);
}
