/* The file that $GPUSEG_TRACE names, in the Trace Event format that Perfetto opens.
 *
 * All of a process's users share it: the first replaces the file, and later ones add to it. It is
 * whole JSON after every write, so nothing has to happen at exit. Safe across threads. */
#pragma once

#include "base/error.h"

typedef struct GsTrace GsTrace;

/* Sets *@trace, to NULL if the variable is unset. */
gboolean gs_trace_open (GsTrace **trace, GError **error);
void gs_trace_close (GsTrace *trace);

/* A row of the timeline, within a group of rows. */
typedef struct {
  guint group, row;
} GsTraceRow;

/* A number that no other group or row of this process has. */
guint gs_trace_new_id (void);

/* These add an event to @batch. Text may be anything, even invalid UTF-8. */

/* Names a row, or its group if its number is 0. */
void gs_trace_add_name (GString *batch, GsTraceRow row, const char *name);

typedef struct {
  const char *category, *name;
  gint64 start_ns, end_ns;
  const char *unit; /* what @amount counts, or NULL */
  guint64 amount;
} GsTraceSpan;

void gs_trace_add_span (GString *batch, GsTraceRow row, const GsTraceSpan *span);

/* Writes and empties @batch. Once the disk is full, the file keeps what it has. */
void gs_trace_write (GsTrace *trace, GString *batch);
