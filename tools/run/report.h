/* What `gpuseg run` tells: to people on the standard error, and with --events to programs, as lines
 * of JSON. All but opening and closing may be called from any thread. */
#pragma once

#include "run/file.h"

typedef struct {
  GsRunFile events;  /* whose fd is -1 if there are none */
  gboolean is_quiet; /* nothing is printed */
} GsRunReport;

typedef struct {
  const char *thing; /* that is counted */
  gint64 start;      /* a monotonic time */
  guint64 count, dropped;
  double done; /* from 0 to 1, or -1 if there is no end */

  gint64 logged, reported; /* the times of the last line of each */
} GsRunProgress;

/* Events are added to the file at @path, or for "-" to the standard output. */
gboolean gs_run_open_events (GsRunReport *report, const char *path, GError **error);

/* Writes the last event. @error is NULL for a success. */
void gs_run_close_events (GsRunReport *report, const GError *error);

/* An event with pairs of a key and a text. */
void gs_run_report (GsRunReport *report, const char *event, ...) G_GNUC_NULL_TERMINATED;

/* Prints a line, which is also the "message" of an event. */
void gs_run_say (GsRunReport *report, const char *event, const char *format, ...)
    G_GNUC_PRINTF (3, 4);

/* May be called often. A log gets only a line now and then, and the last. */
void gs_run_show_progress (GsRunReport *report, GsRunProgress *progress, gboolean is_last);
void gs_run_erase_progress (void);
