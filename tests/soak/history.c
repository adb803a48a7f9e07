#include "soak/history.h"

#define N_LINES 48

typedef struct {
  gint64 time;
  gpointer thread;
  char text[100];
} Line;

struct GsSoakHistory {
  GMutex lock;
  guint count;
  Line lines[N_LINES];
};

GsSoakHistory *
gs_soak_history_new (void)
{
  GsSoakHistory *self = g_new0 (GsSoakHistory, 1);

  g_mutex_init (&self->lock);
  return self;
}

void
gs_soak_history_free (GsSoakHistory *self)
{
  g_mutex_clear (&self->lock);
  g_free (self);
}

void
gs_soak_history_add (GsSoakHistory *self, const char *format, ...)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  Line *line = &self->lines[self->count++ % N_LINES];
  va_list arguments;

  line->time = g_get_monotonic_time ();
  line->thread = g_thread_self ();
  va_start (arguments, format);
  g_vsnprintf (line->text, sizeof line->text, format, arguments);
  va_end (arguments);
}

static GstPadProbeReturn
on_event (GstPad *pad, GstPadProbeInfo *info, gpointer self)
{
  GstCaps *caps;

  if (GST_EVENT_TYPE (info->data) != GST_EVENT_CAPS)
    return GST_PAD_PROBE_OK;
  gst_event_parse_caps (info->data, &caps);
  g_autofree char *text = gst_caps_to_string (caps);
  gs_soak_history_add (self, "%s gets %s", GST_OBJECT_NAME (GST_PAD_PARENT (pad)), text);
  return GST_PAD_PROBE_OK;
}

void
gs_soak_history_follow (GsSoakHistory *self, GstElement *pipeline)
{
  for (const GList *child = GST_BIN_CHILDREN (pipeline); child; child = child->next) {
    g_autoptr (GstPad) pad = gst_element_get_static_pad (child->data, "sink");
    if (pad)
      gst_pad_add_probe (pad, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, on_event, self, NULL);
  }
}

char *
gs_soak_history_take (GsSoakHistory *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  GString *text = g_string_new (NULL);
  const gint64 now = g_get_monotonic_time ();

  for (guint i = MAX (self->count, N_LINES) - N_LINES; i < self->count; i++) {
    const Line *line = &self->lines[i % N_LINES];
    g_string_append_printf (text, "\n  %9" G_GINT64_FORMAT " us, thread %p: %s", line->time - now,
        line->thread, line->text);
  }
  self->count = 0;
  return g_string_free (text, FALSE);
}
