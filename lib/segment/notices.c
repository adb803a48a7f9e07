#include "segment/notices.h"

#include "mask/stages.h"

/* A copy costs as much as a small kernel, so a fast stream does not make one for every frame. */
#define MICROSECONDS_BETWEEN_FETCHES 20000

#define FLAGS_SIZE (GS_N_NOTICES * sizeof (int))

struct GsNotices {
  GsBuffer *flags, *copy;
  GsEvent *copied; /* while a fetch is under way */
  gint64 next_fetch;
  guint raised;
};

GsNotices *
gs_notices_new (GsDevice *device, GError **error)
{
  g_autoptr (GsNotices) self = g_new0 (GsNotices, 1);

  if (!(self->flags = gs_buffer_new_filled (device, NULL, FLAGS_SIZE, error)) ||
      !(self->copy = gs_buffer_new_pinned (device, FLAGS_SIZE, error)))
    return NULL;
  memset (self->copy->data, 0, FLAGS_SIZE);
  return g_steal_pointer (&self);
}

void
gs_notices_free (GsNotices *self)
{
  g_clear_pointer (&self->copied, gs_event_unref);
  gs_buffer_free (self->copy);
  gs_buffer_free (self->flags);
  g_free (self);
}

const GsBuffer *
gs_notices_get_flags (const GsNotices *self)
{
  return self->flags;
}

GsEvent *
gs_notices_fetch (GsNotices *self, GsQueue *queue, GError **error)
{
  g_clear_pointer (&self->copied, gs_event_unref);
  self->next_fetch = g_get_monotonic_time () + MICROSECONDS_BETWEEN_FETCHES;
  if (gs_queue_download_flags (queue, self->copy, self->flags, error))
    self->copied = gs_queue_signal (queue, error);
  return self->copied;
}

gboolean
gs_notices_follow (GsNotices *self, GsQueue *queue, GError **error)
{
  const gboolean is_due = gs_device_is_cpu (self->flags->device) ||
      (!self->copied && g_get_monotonic_time () >= self->next_fetch);
  return !is_due || gs_notices_fetch (self, queue, error);
}

guint
gs_notices_poll (GsNotices *self)
{
  if (self->copied && gs_event_is_done (self->copied)) {
    g_clear_pointer (&self->copied, gs_event_unref);
    for (guint i = 0; i < GS_N_NOTICES; i++)
      self->raised |= (((const int *) self->copy->data)[i] != 0) << i;
  }
  return self->raised;
}

const char *
gs_notice_get_text (GsNotice notice)
{
  static const char *const texts[GS_N_NOTICES] = {
    [GS_NOTICE_NO_NUMBER] = "the model's output is not a finite number everywhere, and the picture "
                            "is hidden where it is not; check mean and std, or try precision=fp32",
    [GS_NOTICE_TOO_MANY_OBJECTS] =
        "a frame has more objects than max-objects, so only the best are reported",
  };
  return texts[notice];
}
