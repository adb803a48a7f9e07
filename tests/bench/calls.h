/* Where a thread's time goes among the device's calls. */
#pragma once

#include "device/device.h"

/* Nanoseconds on the monotonic clock. */
gint64 gs_now_ns (void);

/* Wraps the calls of the frame path. For one device, and one counting thread, in a process. */
void gs_calls_install (GsDevice *device);

/* Counts this thread's calls from now on, or stops. */
void gs_calls_count (gboolean counting);

/* A JSON object: for each call that was counted, [how many, microseconds] a frame. */
char *gs_calls_report (guint n_frames);
