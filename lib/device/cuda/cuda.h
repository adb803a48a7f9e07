/* Shared by the CUDA back end's files. */
#pragma once

#include "device/backend.h"
#include "device/cuda/driver.h"
#include "device/cuda/nvrtc.h"

/* A GsDevice's handle. */
typedef struct {
  GsCudaDriver driver;
  GsNvrtc *nvrtc;
  int device;
  CuHandle context;
  CuHandle anchor; /* when tracing: a past event, and its time */
  gint64 anchor_ns;
} GsCuda;

/* Calls a driver function between gs_cuda_enter() and gs_cuda_leave(). */
#define GS_CUDA_STATUS(cuda, function, ...) \
  gs_cuda_leave (cuda, (gs_cuda_enter (cuda), (cuda)->driver.function (__VA_ARGS__)))

/* The same, giving TRUE or a GError. */
#define GS_CUDA_CALL(cuda, error, function, ...) \
  gs_cuda_check (&(cuda)->driver, GS_CUDA_STATUS (cuda, function, __VA_ARGS__), #function, error)

/* Makes our context current, if there is one yet, and lets the thread make any call while the
 * application captures a graph. They do not nest. */
void gs_cuda_enter (const GsCuda *cuda);

/* Leaves the thread as it was, and returns @status. */
CuStatus gs_cuda_leave (const GsCuda *cuda, CuStatus status);

/* stream.c */
CuHandle gs_cuda_stream (const GsQueue *queue);
gboolean gs_cuda_queue_open (GsQueue *queue, GError **error);
void gs_cuda_queue_release (GsQueue *queue);
void gs_cuda_queue_drain (GsQueue *queue);
gboolean gs_cuda_signal (GsQueue *queue, GsEvent *event, GError **error);
gboolean gs_cuda_wait (GsQueue *queue, GsEvent *event, GError **error);
gboolean gs_cuda_event_poll (GsEvent *event, GError **error);
void gs_cuda_event_release (GsEvent *event);

/* timing.c */
gpointer gs_cuda_span_stamp (GsQueue *queue);
GsSpanState gs_cuda_span_read (GsQueue *queue, GsSpan *span, gint64 *start_ns, gint64 *end_ns);
void gs_cuda_span_release (GsQueue *queue, GsSpan *span);

/* graph.c */
gboolean gs_cuda_launch (GsQueue *queue, const GsLaunch *launch, GError **error);
gboolean gs_cuda_sequence_seal (GsSequence *sequence, GError **error);
gboolean gs_cuda_sequence_run (GsQueue *queue, GsSequence *sequence, GError **error);
void gs_cuda_sequence_release (GsSequence *sequence);
