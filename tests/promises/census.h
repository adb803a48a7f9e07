/* What the process holds, for finding leaks. */
#pragma once

#include <glib.h>

typedef struct {
  guint threads, descriptors, device_objects;
  gint64 heap; /* bytes in use from malloc; 0 under a sanitizer, which has its own heap */
} GsCensus;

/* First lets GStreamer's idle threads end, so it suits a process that is at rest. */
GsCensus gs_census_take (void);

#define GS_CENSUS_HEAP_SLACK 1000000

/* Returns what has grown from @before to @after, or NULL. The heap may grow by less than the slack
 * above, and the device objects by @object_slack. */
char *gs_census_find_growth (const GsCensus *before, const GsCensus *after, guint object_slack);
