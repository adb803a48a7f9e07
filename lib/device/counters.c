#include "device/backend.h"

static atomic_uint counters[GS_N_COUNTERS];

void
gs_counter_add (GsCounter counter, int amount)
{
  atomic_fetch_add (&counters[counter], amount);
}

GsDeviceCounters
gs_device_counters (void)
{
  return (GsDeviceCounters){
    .live_objects = counters[GS_COUNTER_LIVE_OBJECTS],
    .allocations = counters[GS_COUNTER_ALLOCATIONS],
    .builds = counters[GS_COUNTER_BUILDS],
    .compilations = counters[GS_COUNTER_COMPILATIONS],
  };
}

gpointer
gs_object_new (gsize size)
{
  gs_counter_add (GS_COUNTER_LIVE_OBJECTS, 1);
  return g_malloc0 (size);
}

void
gs_object_free (gpointer object)
{
  g_free (object);
  gs_counter_add (GS_COUNTER_LIVE_OBJECTS, -1);
}
