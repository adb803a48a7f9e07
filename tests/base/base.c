/* The thread pool and the shared table. */
#include "base/shared.h"
#include "base/workers.h"
#include "support/support.h"

#include <stdatomic.h>

#define N_TASKS 37

typedef struct {
  atomic_int runs[N_TASKS];
  atomic_int in_slot[N_TASKS];
  guint n_slots;
} Tally;

static void
count_task (guint task, guint slot, gpointer data)
{
  Tally *tally = data;
  g_assert_cmpuint (slot, <, tally->n_slots);
  g_assert_cmpint (tally->in_slot[slot]++, ==, 0);
  tally->runs[task]++;
  tally->in_slot[slot]--;
}

static gpointer
run_many (gpointer workers)
{
  for (guint round = 0; round < 2000; round++) {
    guint max_threads = round % 4, n_tasks = round % N_TASKS;
    Tally tally = { .n_slots = gs_workers_count (workers, max_threads) };
    gs_workers_run (workers, max_threads, n_tasks, count_task, &tally);
    for (guint i = 0; i < N_TASKS; i++)
      g_assert_cmpint (tally.runs[i], ==, i < n_tasks);
  }
  return NULL;
}

static void
in_four_threads (GThreadFunc func, gpointer data)
{
  GThread *threads[4];
  for (guint i = 0; i < G_N_ELEMENTS (threads); i++)
    threads[i] = g_thread_new ("test", func, data);
  for (guint i = 0; i < G_N_ELEMENTS (threads); i++)
    g_thread_join (threads[i]);
}

static void
test_each_task_runs_once (void)
{
  g_autoptr (GsWorkers) workers = gs_workers_new ();
  in_four_threads (run_many, workers);
}

static void
test_copy (void)
{
  g_autoptr (GsWorkers) workers = gs_workers_new ();
  const gsize size = 3000001;
  g_autofree guint8 *from = g_malloc (size);
  g_autofree guint8 *to = g_malloc0 (size + 1);

  for (gsize i = 0; i < size; i++)
    from[i] = i % 251 + 1;
  gs_workers_copy (workers, 0, to, from, size);
  g_assert_cmpmem (to, size, from, size);
  g_assert_cmpint (to[size], ==, 0);
}

static atomic_int made, destroyed;

static gpointer
make_slowly (gpointer data, GError **error)
{
  g_usleep (20000);
  made++;
  return g_strdup (data);
}

static void
destroy_value (gpointer value)
{
  destroyed++;
  g_free (value);
}

static void
use (GsSharedTable *table, char *key)
{
  char *value = gs_shared_table_acquire (table, key, make_slowly, key, destroy_value, NULL);
  g_assert_cmpstr (value, ==, key);
  gs_shared_table_release (table, value);
}

static gpointer
use_first (gpointer table)
{
  use (table, "first");
  return NULL;
}

static void
test_shared_table (void)
{
  GsSharedTable *table = gs_shared_table_new (1);

  in_four_threads (use_first, table);
  g_assert_cmpint (made, ==, 1);
  g_assert_cmpint (destroyed, ==, 0);
  use (table, "second");
  g_assert_cmpint (destroyed, ==, 1);
  gs_shared_table_free (table);
  g_assert_cmpint (destroyed, ==, 2);
}

int
main (int argc, char **argv)
{
  gs_test_init (&argc, &argv);
  g_test_add_func ("/workers/each-task-runs-once", test_each_task_runs_once);
  g_test_add_func ("/workers/copy", test_copy);
  g_test_add_func ("/shared-table/makes-once-and-evicts", test_shared_table);
  return g_test_run ();
}
