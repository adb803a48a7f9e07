/* An element with nothing to do, and with too much. The tests and bench-load share these. */
#pragma once

#include "gst/harness.h"

typedef struct {
  GsDevice *device;
  const char *caps;    /* fields, as "format=NV12,width=640,height=480" */
  const char *element; /* a description */
} GsLoad;

/* The process's time on all cores. */
double gs_cpu_seconds (void);

/* The share of a core that the process takes for @seconds, right after the element's last frame:
 * at PAUSED, or at PLAYING with a starved source. */
double gs_load_idle (const GsLoad *load, GstState state, double seconds);

/* Frames a second through the pipeline of gs_load_live(), when its sink does not sync. The sink
 * reads in the element's thread, so a GPU has only one frame at a time. */
double gs_load_capacity (const GsLoad *load, double seconds);

typedef struct {
  guint offered, shown;
  guint unprocessed;                /* shown frames that are the input itself */
  double median_delay, worst_delay; /* seconds from capture until the pixels could be read */
  double cpu_seconds;
} GsLiveResult;

/* Plays a live source at @rate frames a second into a sink that syncs and reads every frame. */
GsLiveResult gs_load_live (const GsLoad *load, double rate, double seconds);
