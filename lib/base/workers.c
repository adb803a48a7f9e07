#include "base/workers.h"

#include "base/cancel.h"

#include <sched.h>
#include <stdatomic.h>
#include <string.h>

/* Covers the gap between two layers of a network, and is nothing beside the gap between frames. */
#define LINGER_US 60
#define COPY_CHUNK (128 * 1024)
#define COPY_MAX_THREADS 6 /* memory bandwidth is spent by then */

typedef struct {
  GList link;
  GsTaskFunc func;
  gpointer data;
  const atomic_bool *cancel;
  guint n_tasks;
  guint n_slots;
  guint next_slot; /* under the lock; the run is in the open queue while this is below n_slots */
  atomic_uint next_task;
  atomic_uint helpers;
} Run;

struct GsWorkers {
  guint size;
  GMutex lock;
  GCond run_opened;
  GCond helper_left;
  GQueue open;
  atomic_uint n_open; /* the queue's length, for lingering threads to read without the lock */
  GPtrArray *threads;
  guint n_lingering;
  gboolean stopping;
};

static gint64
read_number (const char *folder, const char *name, guint index)
{
  g_autofree char *path = g_build_filename (folder, name, NULL);
  g_autofree char *text = NULL;
  if (!g_file_get_contents (path, &text, NULL, NULL))
    return 0;
  g_auto (GStrv) words = g_strsplit (text, " ", -1);
  return index < g_strv_length (words) ? g_ascii_strtoll (words[index], NULL, 10) : 0;
}

static guint
limit_by_quota (guint count, gint64 quota, gint64 period)
{
  return quota > 0 && period > 0 ? MIN (count, (quota + period - 1) / period) : count;
}

static guint
count_processors (void)
{
  cpu_set_t set;
  guint count = sched_getaffinity (0, sizeof set, &set) == 0 ? (guint) CPU_COUNT (&set)
                                                             : g_get_num_processors ();

  const char *v1 = "/sys/fs/cgroup/cpu";
  count = limit_by_quota (
      count, read_number (v1, "cpu.cfs_quota_us", 0), read_number (v1, "cpu.cfs_period_us", 0));

  /* In cgroup v2, any ancestor may hold the tightest quota. */
  g_autofree char *groups = NULL;
  g_file_get_contents ("/proc/self/cgroup", &groups, NULL, NULL);
  char *group = groups ? strstr (groups, "0::/") : NULL;
  if (group) {
    group += strlen ("0::");
    for (char *end = group + strcspn (group, "\n"); end; end = strrchr (group, '/')) {
      *end = '\0';
      g_autofree char *v2 = g_build_filename ("/sys/fs/cgroup", group, NULL);
      count =
          limit_by_quota (count, read_number (v2, "cpu.max", 0), read_number (v2, "cpu.max", 1));
    }
  }
  return MAX (count, 1);
}

/* Spins until @value's being zero equals @zero, for LINGER_US at most. */
static gboolean
linger (atomic_uint *value, gboolean zero)
{
  gint64 end = g_get_monotonic_time () + LINGER_US;
  while ((atomic_load (value) == 0) != zero) {
    if (g_get_monotonic_time () > end)
      return FALSE;
  }
  return TRUE;
}

static void
work (Run *run, guint slot)
{
  for (guint task; (task = atomic_fetch_add (&run->next_task, 1)) < run->n_tasks;)
    run->func (task, slot, run->data);
}

static void
close_run (GsWorkers *self, Run *run)
{
  run->next_slot = run->n_slots;
  g_queue_unlink (&self->open, &run->link);
  atomic_fetch_sub (&self->n_open, 1);
}

static gpointer
worker_main (gpointer data)
{
  GsWorkers *self = data;

  g_mutex_lock (&self->lock);
  while (!self->stopping) {
    Run *run = g_queue_peek_head (&self->open);
    if (!run) {
      g_cond_wait (&self->run_opened, &self->lock);
      continue;
    }
    guint slot = run->next_slot++;
    if (run->next_slot == run->n_slots)
      close_run (self, run);
    atomic_fetch_add (&run->helpers, 1);
    g_mutex_unlock (&self->lock);

    gs_cancel_swap (run->cancel);
    work (run, slot);

    g_mutex_lock (&self->lock);
    if (run->next_slot < run->n_slots)
      close_run (self, run);
    /* The run lives on its caller's stack, and may be gone after this. */
    atomic_fetch_sub (&run->helpers, 1);
    g_cond_broadcast (&self->helper_left);
    self->n_lingering++;
    g_mutex_unlock (&self->lock);

    linger (&self->n_open, FALSE);

    g_mutex_lock (&self->lock);
    self->n_lingering--;
  }
  g_mutex_unlock (&self->lock);
  return NULL;
}

GsWorkers *
gs_workers_new (void)
{
  GsWorkers *self = g_new0 (GsWorkers, 1);
  self->size = count_processors ();
  self->threads = g_ptr_array_new ();
  g_mutex_init (&self->lock);
  g_cond_init (&self->run_opened);
  g_cond_init (&self->helper_left);
  return self;
}

void
gs_workers_free (GsWorkers *self)
{
  g_mutex_lock (&self->lock);
  self->stopping = TRUE;
  g_cond_broadcast (&self->run_opened);
  g_mutex_unlock (&self->lock);

  for (guint i = 0; i < self->threads->len; i++)
    g_thread_join (self->threads->pdata[i]);
  g_ptr_array_unref (self->threads);
  g_cond_clear (&self->helper_left);
  g_cond_clear (&self->run_opened);
  g_mutex_clear (&self->lock);
  g_free (self);
}

guint
gs_workers_count (const GsWorkers *self, guint max_threads)
{
  return max_threads ? MIN (max_threads, self->size) : self->size;
}

static void
open_run (GsWorkers *self, Run *run)
{
  guint wanted = run->n_slots - 1;

  g_mutex_lock (&self->lock);
  g_queue_push_tail_link (&self->open, &run->link);
  atomic_fetch_add (&self->n_open, 1);

  /* Concurrent runs each want threads of their own. One that cannot start leaves its share to the
   * caller. */
  guint target = self->open.length > 1 ? self->size - 1 : wanted;
  while (self->threads->len < target) {
    GThread *thread = g_thread_try_new ("gpuseg-worker", worker_main, self, NULL);
    if (!thread)
      break;
    g_ptr_array_add (self->threads, thread);
  }
  for (guint i = self->n_lingering; i < wanted; i++)
    g_cond_signal (&self->run_opened);
  g_mutex_unlock (&self->lock);
}

void
gs_workers_run (GsWorkers *self, guint max_threads, guint n_tasks, GsTaskFunc func, gpointer data)
{
  Run run = { .link.data = &run, .func = func, .data = data, .n_tasks = n_tasks, .next_slot = 1 };
  run.n_slots = MIN (gs_workers_count (self, max_threads), n_tasks);
  if (run.n_slots <= 1) {
    work (&run, 0);
    return;
  }

  run.cancel = gs_cancel_get ();
  open_run (self, &run);
  work (&run, 0);

  g_mutex_lock (&self->lock);
  if (run.next_slot < run.n_slots)
    close_run (self, &run);
  g_mutex_unlock (&self->lock);

  if (linger (&run.helpers, TRUE))
    return;
  g_mutex_lock (&self->lock);
  while (atomic_load (&run.helpers))
    g_cond_wait (&self->helper_left, &self->lock);
  g_mutex_unlock (&self->lock);
}

typedef struct {
  guint8 *to;
  const guint8 *from;
  gsize size;
} Copy;

static void
copy_chunk (guint task, guint slot, gpointer data)
{
  const Copy *copy = data;
  gsize start = (gsize) task * COPY_CHUNK;
  memcpy (copy->to + start, copy->from + start, MIN (COPY_CHUNK, copy->size - start));
}

void
gs_workers_copy (GsWorkers *self, guint max_threads, gpointer to, gconstpointer from, gsize size)
{
  Copy copy = { to, from, size };
  guint threads = MIN (gs_workers_count (self, max_threads), COPY_MAX_THREADS);
  gs_workers_run (self, threads, (size + COPY_CHUNK - 1) / COPY_CHUNK, copy_chunk, &copy);
}
