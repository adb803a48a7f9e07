#include "device/timeline.h"

/* Waits poll between sleeps. The drivers' own waits either spin a core or cannot time out. Each
 * sleep is a small share of the time already waited, which bounds both the delay and the polls. */
#define SLEEP_SHARE 64
#define SLEEP_MIN_US 10
#define SLEEP_MAX_US 2000

GsEvent *
gs_queue_signal (GsQueue *queue, GError **error)
{
  GsEvent *self = gs_object_new (sizeof *self);
  g_atomic_ref_count_init (&self->refs);
  self->device = queue->device;
  self->queue = queue->adopted ? NULL : queue;
  if (GS_DEVICE_CALL (self->device, error, signal, queue, self)) {
    if (queue->track)
      gs_track_collect (queue->track);
    return self;
  }

  GS_DEVICE_DO (self->device, queue_drain, queue);
  gs_object_free (self);
  return NULL;
}

GsEvent *
gs_event_ref (GsEvent *self)
{
  g_atomic_ref_count_inc (&self->refs);
  return self;
}

void
gs_event_unref (GsEvent *self)
{
  if (!g_atomic_ref_count_dec (&self->refs))
    return;
  GS_DEVICE_DO (self->device, event_release, self);
  g_clear_error (&self->failure);
  gs_object_free (self);
}

static void
take_failure (GsEvent *self, GError *failure)
{
  if (!g_atomic_pointer_compare_and_exchange (&self->failure, NULL, failure))
    g_error_free (failure);
}

/* This alone still reaches a device that was given up, whose earlier work may have ended. */
static gboolean
poll_event (GsEvent *self, GError **failure)
{
  const GsDevice *device = self->device;

  if (gs_device_is_cpu (device) || gs_exit_hold (failure))
    return gs_device_leave (device, device->ops->event_poll (self, failure));
  if (self->queue && gs_exit_has_drained ())
    g_clear_error (failure);
  return TRUE;
}

gboolean
gs_event_is_done (GsEvent *self)
{
  GError *failure = NULL;

  if (self->succeeded || g_atomic_pointer_get (&self->failure))
    return TRUE;
  const gint64 now = g_get_monotonic_time ();
  if (!poll_event (self, &failure)) {
    self->ended_after = now;
    return FALSE;
  }
  self->ended_by = now;
  if (failure)
    take_failure (self, failure);
  else
    self->succeeded = TRUE;
  return TRUE;
}

void
gs_event_get_end (const GsEvent *self, gint64 *after, gint64 *by)
{
  *after = self->ended_after;
  *by = self->ended_by;
}

static gboolean
check_failure (GsEvent *self, GError **error)
{
  const GError *failure = g_atomic_pointer_get (&self->failure);
  if (!failure)
    return TRUE;
  return gs_fail (error, failure->code == GS_ERROR_CANCELLED ? GS_ERROR_CANCELLED : GS_ERROR_DEVICE,
      "work on %s failed: %s", self->device->info.name, failure->message);
}

static void
time_out (GsEvent *self)
{
  self->device->abandoned = TRUE;
  take_failure (self,
      g_error_new (GS_ERROR, GS_ERROR_DEVICE,
          "it did not end within %u seconds; the device's memory stays taken until the process "
          "restarts",
          self->device->timeout_seconds));
}

gboolean
gs_event_wait_unless (GsEvent *self, const int *cancelled, GError **error)
{
  gint64 last = g_get_monotonic_time (), waited = 0;

  while (!gs_event_is_done (self)) {
    if (cancelled && g_atomic_int_get (cancelled))
      return gs_fail (error, GS_ERROR_CANCELLED, "the wait was cancelled");
    /* The time for which the process was stopped is not the device's. */
    const gint64 now = g_get_monotonic_time ();
    waited += MIN (now - last, G_TIME_SPAN_SECOND / 4);
    last = now;
    if (self->device->abandoned || waited > self->device->timeout_seconds * G_TIME_SPAN_SECOND)
      time_out (self);
    else
      g_usleep (CLAMP (waited / SLEEP_SHARE, SLEEP_MIN_US, SLEEP_MAX_US));
  }
  return check_failure (self, error);
}

gboolean
gs_event_wait (GsEvent *self, GError **error)
{
  return gs_event_wait_unless (self, NULL, error);
}

gboolean
gs_queue_wait (GsQueue *queue, GsEvent *event, GError **error)
{
  g_return_val_if_fail (event->device == queue->device, FALSE);

  return check_failure (event, error) &&
      (event->succeeded || event->queue == queue ||
          GS_DEVICE_CALL (queue->device, error, wait, queue, event));
}

gboolean
gs_queue_finish (GsQueue *queue, GError **error)
{
  if (!queue->adopted && gs_exit_has_drained ())
    return TRUE;

  g_autoptr (GsEvent) event = gs_queue_signal (queue, error);
  return event && gs_event_wait (event, error);
}
