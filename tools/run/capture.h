/* One connection to a stream: a pipeline of its own, so that the job outlives it. */
#pragma once

#include "run/feed.h"

typedef struct {
  GsRunJob *job;
  GsRunFeed *feed;
  int is_stopping; /* atomic; ends the connection */

  /* The first frame sets these. */
  gboolean is_built, has_sound;
  gboolean has_length; /* it is a recording, and is not started again */
  guint n_connections; /* that have given a frame */
} GsRunStream;

/* Connects, and feeds the job until the stream ends, is stopped or is lost. The last is a failure;
 * so is any end of a camera's stream. */
gboolean gs_run_capture (GsRunStream *stream, GError **error);
