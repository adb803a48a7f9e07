/* The thread pool behind all CPU parallelism. Threads start on first use and sleep when idle. */
#pragma once

#include <glib.h>

typedef struct GsWorkers GsWorkers;

/* Runs task number @task. @slot is below the run's thread count, and no two tasks of one run hold
 * the same slot at once, so it can index scratch memory. Slot 0 is the calling thread. */
typedef void (*GsTaskFunc) (guint task, guint slot, gpointer data);

/* Sized to the processors this process may use, within its affinity mask and cgroup quota. */
GsWorkers *gs_workers_new (void);

/* Joins the threads. No run may be in progress. */
void gs_workers_free (GsWorkers *workers);

/* The most threads, the caller included, that a run limited to @max_threads (0: no limit) uses. */
guint gs_workers_count (const GsWorkers *workers, guint max_threads);

/* Runs tasks 0 to @n_tasks - 1, handed out in order, and returns when all have finished. The caller
 * works too, so a run never waits for a free thread. Any number of threads may call this at once.
 * Workers linger for some tens of microseconds, so back-to-back runs pay no wake-up. */
void gs_workers_run (
    GsWorkers *workers, guint max_threads, guint n_tasks, GsTaskFunc func, gpointer data);

/* memcpy(), split across threads when that pays. */
void gs_workers_copy (
    GsWorkers *workers, guint max_threads, gpointer to, gconstpointer from, gsize size);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsWorkers, gs_workers_free)
