#include "promises/census.h"

#include "device/device.h"

#include <malloc.h>

/* A pool's thread waits half a second for another task before it counts as unused. */
#define LINGER_US 600000
#define EXIT_US 50000

static guint
count_entries (const char *folder)
{
  g_autoptr (GDir) dir = g_dir_open (folder, 0, NULL);
  guint count = 0;

  g_assert_nonnull (dir);
  while (g_dir_read_name (dir))
    count++;
  return count;
}

GsCensus
gs_census_take (void)
{
  GsCensus census = { 0 };
  guint earlier;

  do {
    earlier = census.threads;
    g_usleep (LINGER_US);
    g_thread_pool_stop_unused_threads ();
    g_usleep (EXIT_US);
    census.threads = count_entries ("/proc/self/task");
  } while (census.threads != earlier || g_thread_pool_get_num_unused_threads ());

  const struct mallinfo2 heap = mallinfo2 ();
  census.heap = heap.uordblks + heap.hblkhd;
  census.descriptors = count_entries ("/proc/self/fd");
  census.device_objects = gs_device_counters ().live_objects;
  return census;
}

char *
gs_census_find_growth (const GsCensus *before, const GsCensus *after, guint object_slack)
{
  const struct {
    const char *name;
    gint64 from, to, slack;
  } counts[] = {
    { "threads", before->threads, after->threads, 0 },
    { "descriptors", before->descriptors, after->descriptors, 0 },
    { "device objects", before->device_objects, after->device_objects, object_slack },
    { "bytes of heap", before->heap, after->heap, GS_CENSUS_HEAP_SLACK - 1 },
  };

  for (guint i = 0; i < G_N_ELEMENTS (counts); i++) {
    if (counts[i].to > counts[i].from + counts[i].slack)
      return g_strdup_printf ("the %s grew from %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT,
          counts[i].name, counts[i].from, counts[i].to);
  }
  return NULL;
}
