#include "device/exit.h"

#include "device/backend.h"

#include <stdlib.h>
#include <unistd.h>

/* A compiler may take long, and a driver on the CPU compiles in its queue too. Any other wait that
 * lasts is for something stuck. */
#define COMPILER_WAIT_US (30 * G_TIME_SPAN_SECOND)
#define BRIEF_WAIT_US G_TIME_SPAN_SECOND
#define POLL_US 1000

/* What the handlers after ours may take before our threads wake to find their calls refused. */
#define GRACE_US (500 * G_TIME_SPAN_MILLISECOND)

/* A registration cannot be undone, and libraries add their handlers in their first few uses. */
#define MAX_REGISTRATIONS 256

/* NOLINTBEGIN(bugprone-reserved-identifier): the C library's side of C++'s thread_local */
extern void *__dso_handle;
int __cxa_thread_atexit_impl (void (*destructor) (void *), void *data, void *library);
/* NOLINTEND(bugprone-reserved-identifier) */

static _Atomic pid_t process;
static atomic_uint n_holders;
static atomic_bool exiting, drained;
static _Atomic gint64 wake_time = G_MAXINT64;
static _Thread_local guint depth;
static _Thread_local gboolean is_exiting_thread;

static GMutex queues_lock;
static GQueue queues;

gboolean
gs_exit_hold (GError **error)
{
  if (depth++)
    return TRUE;
  n_holders++;
  if (G_LIKELY (!exiting))
    return TRUE;

  gs_exit_let_go ();
  while (!is_exiting_thread && g_get_monotonic_time () < wake_time)
    g_usleep (10 * POLL_US);
  return gs_fail (error, GS_ERROR_CANCELLED, "the process is ending");
}

void
gs_exit_let_go (void)
{
  if (--depth == 0)
    n_holders--;
}

void
gs_exit_add_queue (GsQueue *queue)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&queues_lock);
  queue->link.data = queue;
  g_queue_push_tail_link (&queues, &queue->link);
}

void
gs_exit_remove_queue (GsQueue *queue)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&queues_lock);
  g_queue_unlink (&queues, &queue->link);
}

gboolean
gs_exit_has_drained (void)
{
  return drained;
}

static gboolean
pause_before (gint64 deadline)
{
  g_usleep (POLL_US);
  return g_get_monotonic_time () < deadline;
}

/* The queue's own thread is outside the driver, and stays there. */
static gboolean
drain (GsQueue *queue, gint64 start)
{
  const GsDevice *device = queue->device;
  const gint64 deadline = start + (device->info.is_gpu ? BRIEF_WAIT_US : COMPILER_WAIT_US);
  g_autoptr (GError) failure = NULL;

  if (device->abandoned)
    return FALSE;
  queue->last = (GsEvent){ .device = queue->device };
  if (!device->ops->signal (queue, &queue->last, NULL))
    return FALSE;
  while (!device->ops->event_poll (&queue->last, &failure)) {
    if (!pause_before (deadline))
      return FALSE;
  }
  return !failure;
}

static gboolean
drain_all (void)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&queues_lock);
  const gint64 start = g_get_monotonic_time ();
  gboolean all = TRUE;

  for (const GList *link = queues.head; link; link = link->next)
    all &= drain (link->data, start);
  return all;
}

static void
handle_exit (void)
{
  /* A forked child has our counts, and neither our threads nor a driver that works. */
  if (getpid () != process || atomic_exchange (&exiting, TRUE))
    return;
  is_exiting_thread = TRUE;

  /* A signal handler may exit from inside a driver, whose locks the others then never get. */
  const guint own = depth > 0;
  const gint64 deadline = g_get_monotonic_time () + (own ? BRIEF_WAIT_US : COMPILER_WAIT_US);
  while (n_holders > own && pause_before (deadline))
    continue;
  drained = !own && g_get_monotonic_time () < deadline && drain_all ();
  wake_time = g_get_monotonic_time () + GRACE_US;
}

static void
register_handler (void)
{
  static atomic_uint count;

  if (count < MAX_REGISTRATIONS && atexit (handle_exit) == 0)
    count++;
}

/* Handlers run last in, first out, and a compiler adds some in the middle of a call. But exit()
 * begins with its thread's destructors, so one that is registered here runs first. */
static void
end_thread (void *data)
{
  if (gettid () == getpid ())
    atexit (handle_exit);
  else
    register_handler ();
}

void
gs_exit_come_first (void)
{
  static _Thread_local gboolean is_watched;

  process = getpid ();
  if (!is_watched)
    __cxa_thread_atexit_impl (end_thread, NULL, &__dso_handle);
  is_watched = TRUE;
  register_handler ();
}
