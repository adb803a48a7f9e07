#include "core/alarm.h"

#include "base/error.h"
#include "base/escape.h"

#include <stdatomic.h>

struct GstGpusegAlarm {
  GRecMutex lock; /* held while posting; a bus handler may map a frame */
  GstElement *element;
  atomic_bool raised;
};

GstGpusegAlarm *
gst_gpuseg_alarm_new (GstElement *element)
{
  GstGpusegAlarm *self = g_atomic_rc_box_new0 (GstGpusegAlarm);
  g_rec_mutex_init (&self->lock);
  self->element = element;
  return self;
}

GstGpusegAlarm *
gst_gpuseg_alarm_ref (GstGpusegAlarm *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear (gpointer data)
{
  g_rec_mutex_clear (&((GstGpusegAlarm *) data)->lock);
}

void
gst_gpuseg_alarm_unref (GstGpusegAlarm *self)
{
  g_atomic_rc_box_release_full (self, clear);
}

void
gst_gpuseg_alarm_retire (GstGpusegAlarm *self)
{
  g_rec_mutex_lock (&self->lock);
  self->element = NULL;
  g_rec_mutex_unlock (&self->lock);
  gst_gpuseg_alarm_unref (self);
}

void
gst_gpuseg_alarm_raise (GstGpusegAlarm *self, const GError *error)
{
  g_autoptr (GRecMutexLocker) locker = g_rec_mutex_locker_new (&self->lock);

  if (!self->element || atomic_exchange (&self->raised, TRUE))
    return;
  g_autoptr (GError) posted = gst_gpuseg_error_translate (error);
  gst_element_post_message (
      self->element, gst_message_new_error (GST_OBJECT (self->element), posted, NULL));
}

/* Waits for a message that is being posted, so that the caller's flow error comes after it. */
gboolean
gst_gpuseg_alarm_is_raised (GstGpusegAlarm *self)
{
  if (!self->raised)
    return FALSE;
  g_rec_mutex_lock (&self->lock);
  g_rec_mutex_unlock (&self->lock);
  return TRUE;
}

void
gst_gpuseg_alarm_reset (GstGpusegAlarm *self)
{
  self->raised = FALSE;
}

GError *
gst_gpuseg_error_translate (const GError *error)
{
  GQuark domain = GST_RESOURCE_ERROR;
  int code = GST_RESOURCE_ERROR_FAILED;

  if (g_error_matches (error, GS_ERROR, GS_ERROR_NOT_FOUND) ||
      g_error_matches (error, G_FILE_ERROR, G_FILE_ERROR_NOENT)) {
    code = GST_RESOURCE_ERROR_NOT_FOUND;
  } else if (g_error_matches (error, GS_ERROR, GS_ERROR_NO_MEMORY)) {
    code = GST_RESOURCE_ERROR_NO_SPACE_LEFT;
  } else if (g_error_matches (error, GS_ERROR, GS_ERROR_INVALID)) {
    code = GST_RESOURCE_ERROR_SETTINGS;
  } else if (g_error_matches (error, GS_ERROR, GS_ERROR_UNSUPPORTED)) {
    domain = GST_STREAM_ERROR;
    code = GST_STREAM_ERROR_NOT_IMPLEMENTED;
  }

  g_autofree char *shown = gs_escape_lines (error->message);
  return g_error_new_literal (domain, code, shown);
}
