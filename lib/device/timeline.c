#include "device/timeline.h"

#include <time.h>

/* Writes are rare enough not to disturb what they record, and a killed process loses little. */
#define BATCH_BYTES 65536
#define BATCH_NS (200 * 1000 * 1000)

struct GsTimeline {
  GsTrace *trace;
  guint id;
  GMutex lock; /* for the rest, and for GsBackendOps.span_read */
  gboolean started;
  gint64 clock_offset; /* from the device's clock to the host's */
};

struct GsTrack {
  GsQueue *queue;
  GsTimeline *timeline;
  GsTraceRow row;
  char *name;     /* until it has been written */
  guint depth;    /* of nested begins; only the outermost counts */
  GQueue pending; /* Command, oldest first */
  GString *batch;
  gint64 written_at;
};

typedef struct {
  GsSpan span;
  GsTraceSpan event; /* with the host's times, until the device's are known */
  char *name;
} Command;

static gint64
host_ns (void)
{
  struct timespec now;
  clock_gettime (CLOCK_MONOTONIC, &now);
  return now.tv_sec * G_GINT64_CONSTANT (1000000000) + now.tv_nsec;
}

GsTimeline *
gs_timeline_new (GsTrace *trace)
{
  GsTimeline *self = g_new0 (GsTimeline, 1);
  self->trace = trace;
  self->id = gs_trace_new_id ();
  g_mutex_init (&self->lock);
  return self;
}

void
gs_timeline_free (GsTimeline *self)
{
  gs_trace_close (self->trace);
  g_mutex_clear (&self->lock);
  g_free (self);
}

GsTrack *
gs_track_new (GsQueue *queue)
{
  GsTrack *self = g_new0 (GsTrack, 1);
  self->queue = queue;
  self->timeline = queue->device->timeline;
  self->row = (GsTraceRow){ self->timeline->id, gs_trace_new_id () };
  self->name = g_strdup ("set-up");
  self->batch = g_string_new (NULL);
  return self;
}

void
gs_queue_set_name (GsQueue *queue, const char *name)
{
  if (!queue->track)
    return;
  g_free (queue->track->name);
  queue->track->name = g_strdup (name);
}

static void
drop (GsTrack *self, Command *command)
{
  GS_DEVICE_DO (self->queue->device, span_release, self->queue, &command->span);
  g_free (command->name);
  g_free (command);
}

void
gs_track_free (GsTrack *self)
{
  gs_track_collect (self);
  gs_trace_write (self->timeline->trace, self->batch);
  for (Command *command; (command = g_queue_pop_head (&self->pending));)
    drop (self, command);
  g_string_free (self->batch, TRUE);
  g_free (self->name);
  g_free (self);
}

static gpointer
stamp (GsQueue *queue)
{
  const GsDevice *device = queue->device;

  if (!device->ops->span_stamp || !gs_device_enter (device, NULL))
    return NULL;
  gpointer event = device->ops->span_stamp (queue);
  gs_device_leave (device, TRUE);
  return event;
}

void
gs_track_begin (GsTrack *self, const GsTraceSpan *what)
{
  if (self->depth++)
    return;
  Command *command = g_new0 (Command, 1);
  command->event = *what;
  /* A kernel may be freed before its launch is collected. */
  command->event.name = command->name = g_strdup (what->name);
  command->event.start_ns = host_ns ();
  g_queue_push_tail (&self->pending, command);
  self->queue->span = &command->span;
  command->span.before = stamp (self->queue);
}

gboolean
gs_track_end (GsTrack *self, gboolean enqueued)
{
  Command *command = g_queue_peek_tail (&self->pending);

  if (--self->depth)
    return enqueued;
  if (!command->span.after)
    command->span.after = stamp (self->queue);
  command->event.end_ns = host_ns ();
  self->queue->span = NULL;
  if (!enqueued)
    drop (self, g_queue_pop_tail (&self->pending));
  return enqueued;
}

void
gs_queue_begin_host_work (GsQueue *queue, const char *name)
{
  if (queue->track && gs_device_is_cpu (queue->device))
    gs_track_begin (queue->track, &(GsTraceSpan){ .category = "kernel", .name = name });
}

void
gs_queue_end_host_work (GsQueue *queue)
{
  if (queue->track && gs_device_is_cpu (queue->device))
    gs_track_end (queue->track, TRUE);
}

/* One offset serves all of a device's queues, so their times compare exactly. It is taken from the
 * first command, which finds the device idle and starts about when it is enqueued. */
static GsSpanState
read_times (GsTrack *self, Command *command)
{
  const GsBackendOps *ops = self->queue->device->ops;
  GsTimeline *timeline = self->timeline;
  gint64 start, end;

  if (!ops->span_read)
    return GS_SPAN_TIMED;
  if (!gs_exit_hold (NULL))
    return GS_SPAN_LOST;

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&timeline->lock);
  const GsSpanState state = ops->span_read (self->queue, &command->span, &start, &end);
  gs_exit_let_go ();
  if (state != GS_SPAN_TIMED)
    return state;
  if (!timeline->started)
    timeline->clock_offset = command->event.start_ns - start;
  timeline->started = TRUE;
  command->event.start_ns = start + timeline->clock_offset;
  command->event.end_ns = end + timeline->clock_offset;
  return GS_SPAN_TIMED;
}

/* Queues that stay idle get no row. */
static void
add_names (GsTrack *self)
{
  const GsDeviceInfo *info = &self->queue->device->info;
  g_autofree char *device = g_strdup_printf ("%s: %s", gs_backend_name (info->backend), info->name);

  gs_trace_add_name (self->batch, (GsTraceRow){ self->row.group, 0 }, device);
  gs_trace_add_name (self->batch, self->row, self->name);
  g_clear_pointer (&self->name, g_free);
}

void
gs_track_collect (GsTrack *self)
{
  for (Command *command; !self->depth && (command = g_queue_peek_head (&self->pending));) {
    const GsSpanState state = read_times (self, command);
    if (state == GS_SPAN_PENDING)
      break;
    if (state == GS_SPAN_TIMED) {
      if (self->name)
        add_names (self);
      gs_trace_add_span (self->batch, self->row, &command->event);
    }
    drop (self, g_queue_pop_head (&self->pending));
  }

  const gint64 now = host_ns ();
  if (self->batch->len >= BATCH_BYTES || (self->batch->len && now - self->written_at > BATCH_NS)) {
    gs_trace_write (self->timeline->trace, self->batch);
    self->written_at = now;
  }
}
