/* One stream of the soak: a pipeline of all three elements, and the random things done to it. */
#pragma once

#include "core/gpuseg.h"

#include <stdatomic.h>

/* Shared by all streams. */
typedef struct {
  const char *backend;
  GstContext *context;
  double fps; /* of each stream; 0: flat out */
  int max_size;
  _Atomic guint64 frames, starts, endings, size_changes, property_changes, findings;
} GsSoak;

/* Prints and counts a fault. From any thread. */
void gs_soak_report (GsSoak *soak, const char *format, ...) G_GNUC_PRINTF (2, 3);

typedef enum {
  GS_STREAM_RESTARTING, /* on the shared context */
  GS_STREAM_PRIVATE,    /* restarts too, and opens the device for itself each time */
  GS_STREAM_LASTING,    /* never restarts, so that what only a stop would free counts as growth */
} GsStreamKind;

typedef struct GsStream GsStream;

GsStream *gs_stream_new (GsSoak *soak, guint index, GsStreamKind kind, guint32 seed);

/* Plays until the monotonic time @end, and comes to rest: a lasting stream is paused with the same
 * sizes and properties every time, and another has no pipeline. */
void gs_stream_run (GsStream *stream, gint64 end);

/* Ends a lasting stream with an EOS, and checks that it lost no frame. */
void gs_stream_free (GsStream *stream);
