#include "core/element/pacer.h"

#include "base/compare.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define N_ESTIMATES 9

/* When nobody waits for a fence, it tells only that the work took no longer than some time. The
 * estimate sinks meanwhile, until somebody has to wait again. */
#define DECAY 0.98

/* At exactly its capacity, an overloaded device would never work off a backlog. */
#define HEADROOM 1.1

/* What a video sink allows for processing by default, as its processing-deadline. */
#define FREE_LATENCY (15 * GST_MSECOND)
#define LATENCY_MARGIN 1.25

/* The latency falls only after this many cheap frames in a row, so that it cannot flap. */
#define CHEAP_FRAMES 60

/* A sink that syncs reports on every frame. After this many without a report, none does. */
#define UNREPORTED_FRAMES 16

typedef struct {
  gint64 begun, fenced;
  GsDevice *device; /* a later element's may be closed first */
  GsEvent *fence;
} Work;

struct GstGpusegPacer {
  atomic_bool active;
  atomic_int credit; /* how many more frames are paced without a report */
  _Atomic GstClockTime latency;

  GQueue unfinished; /* Work, oldest first */
  Work *current;     /* the last admitted frame's, which may still grow */
  gint64 last_end;
  guint n_estimates, n_cheap;
  GstClockTime cost;             /* their median */
  gint64 estimates[N_ESTIMATES]; /* microseconds, newest first */
  GstClockTime last_time;        /* running times: of the last frame offered, */
  GstClockTime busy_until;       /* and to which the admitted ones keep the device busy */
};

static void
work_free (gpointer data)
{
  Work *work = data;

  gs_event_unref (work->fence);
  gs_device_unref (work->device);
  g_free (work);
}

GstGpusegPacer *
gst_gpuseg_pacer_new (void)
{
  return g_new0 (GstGpusegPacer, 1);
}

void
gst_gpuseg_pacer_free (GstGpusegPacer *self)
{
  gst_gpuseg_pacer_reset (self);
  g_free (self);
}

gboolean
gst_gpuseg_pacer_stand_down (GstGpusegPacer *self)
{
  g_queue_clear_full (&self->unfinished, work_free);
  g_clear_pointer (&self->current, work_free);
  self->estimates[0] = self->n_estimates = self->n_cheap = 0;
  self->cost = self->last_time = self->busy_until = 0;
  return atomic_exchange (&self->latency, 0) != 0;
}

void
gst_gpuseg_pacer_reset (GstGpusegPacer *self)
{
  self->active = FALSE;
  gst_gpuseg_pacer_stand_down (self);
}

void
gst_gpuseg_pacer_note_report (GstGpusegPacer *self, gboolean late)
{
  self->credit = UNREPORTED_FRAMES;
  if (late)
    self->active = TRUE;
}

void
gst_gpuseg_pacer_suspend (GstGpusegPacer *self)
{
  self->credit = 0;
}

static void
estimate (GstGpusegPacer *self, const Work *work)
{
  gint64 after, by;
  gs_event_get_end (work->fence, &after, &by);

  const gint64 start = MAX (work->begun, self->last_end);
  const gint64 least = MAX (after, work->fenced) - start, most = by - start;
  const gint64 guess = MIN (self->estimates[0], (gint64) (self->cost / GST_USECOND)) * DECAY;

  for (guint i = N_ESTIMATES - 1; i > 0; i--)
    self->estimates[i] = self->estimates[i - 1];
  self->estimates[0] = MAX (MAX (MIN (guess, most), least), 0);
  self->n_estimates = MIN (self->n_estimates + 1, N_ESTIMATES);
  self->last_end = start + self->estimates[0];
}

static void
collect (GstGpusegPacer *self)
{
  if (self->current)
    g_queue_push_tail (&self->unfinished, g_steal_pointer (&self->current));
  for (Work *work;
       (work = g_queue_peek_head (&self->unfinished)) && gs_event_is_done (work->fence);) {
    estimate (self, work);
    work_free (g_queue_pop_head (&self->unfinished));
  }
}

/* The time between the end of @work and @next is no cost of ours: it may be a wait for a clock. */
static gint64
gap_after (const Work *work, gint64 next)
{
  gint64 after, by;

  if (!gs_event_is_done (work->fence))
    return 0;
  gs_event_get_end (work->fence, &after, &by);
  return MAX (next - MAX (after, work->fenced), 0);
}

void
gst_gpuseg_pacer_add_work (GstGpusegPacer *self, gint64 begun, GsDevice *device, GsEvent *fence)
{
  if (!self->active)
    return;
  if (self->current)
    begun = self->current->begun + gap_after (self->current, begun);
  g_clear_pointer (&self->current, work_free);

  const Work work = { begun, g_get_monotonic_time (), gs_device_ref (device),
    gs_event_ref (fence) };
  self->current = g_memdup2 (&work, sizeof work);
}

/* Gives the median estimate, and the highest but one: a single slow frame changes neither. */
static void
get_cost (const GstGpusegPacer *self, GstClockTime *usual, GstClockTime *high)
{
  const guint count = self->n_estimates;
  gint64 sorted[N_ESTIMATES];

  memcpy (sorted, self->estimates, sizeof sorted);
  qsort (sorted, count, sizeof *sorted, gs_compare_int64);
  *usual = count < 2 ? 0 : sorted[(count - 1) / 2] * GST_USECOND;
  *high = count < 2 ? 0 : sorted[count - 2] * GST_USECOND;
}

/* Each change makes the pipeline's sinks jump, so small ones are left out. */
static gboolean
follow_cost (GstGpusegPacer *self, GstClockTime cost)
{
  const GstClockTime wanted = cost > FREE_LATENCY ? cost : 0;

  self->n_cheap = cost < self->latency / 3 ? self->n_cheap + 1 : 0;
  if (wanted <= self->latency && self->n_cheap < CHEAP_FRAMES)
    return FALSE;
  self->n_cheap = 0;
  self->latency = wanted * LATENCY_MARGIN;
  return TRUE;
}

gboolean
gst_gpuseg_pacer_admit (GstGpusegPacer *self, GstClockTime running_time, GstClockTime duration,
    gboolean *latency_changed)
{
  *latency_changed = FALSE;
  collect (self);
  if (!self->active || !GST_CLOCK_TIME_IS_VALID (running_time))
    return TRUE;

  GstClockTime high_cost;
  get_cost (self, &self->cost, &high_cost);
  const GstClockTime cost = self->cost;
  *latency_changed = follow_cost (self, high_cost);

  if (running_time <= self->last_time || self->credit <= 0)
    self->busy_until = 0;
  if (!GST_CLOCK_TIME_IS_VALID (duration))
    duration = running_time - MIN (self->last_time, running_time);
  self->last_time = running_time;

  /* By the time that the device is free, there will be a newer frame. */
  if (running_time + duration < self->busy_until)
    return FALSE;
  if (self->credit > 0)
    self->credit--;
  self->busy_until = MAX (self->busy_until, running_time) +
      (cost > duration ? (GstClockTime) (cost * HEADROOM) : cost);
  return TRUE;
}

GstClockTime
gst_gpuseg_pacer_get_latency (const GstGpusegPacer *self)
{
  return self->latency;
}
