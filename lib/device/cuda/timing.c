/* Times for the trace, from an event on each side of a command. */
#include "device/cuda/cuda.h"

#include <math.h>

/* The driver gives only differences, as floats, which past this would lose the microseconds. */
#define MAX_FROM_ANCHOR_NS 1000000000

gpointer
gs_cuda_span_stamp (GsQueue *queue)
{
  const GsCuda *cuda = queue->device->handle;
  CuHandle event;

  if (GS_CUDA_STATUS (cuda, cuEventCreate, &event, 0) != CU_SUCCESS)
    return NULL;
  if (GS_CUDA_STATUS (cuda, cuEventRecord, event, gs_cuda_stream (queue)) == CU_SUCCESS)
    return event;
  GS_CUDA_STATUS (cuda, cuEventDestroy, event);
  return NULL;
}

static gboolean
measure (const GsCuda *cuda, CuHandle from, CuHandle to, gint64 *ns)
{
  float ms = 0;
  CuStatus status = GS_CUDA_STATUS (cuda, cuEventElapsedTime, &ms, from, to);

  *ns = llround (ms * 1e6);
  return status == CU_SUCCESS;
}

/* The anchor may be another stream's, and later. The driver does not promise negative times. */
static gboolean
measure_either_way (const GsCuda *cuda, CuHandle from, CuHandle to, gint64 *ns)
{
  if (measure (cuda, from, to, ns) && *ns > 0)
    return TRUE;
  const gboolean measured = measure (cuda, to, from, ns);
  *ns = -*ns;
  return measured;
}

GsSpanState
gs_cuda_span_read (GsQueue *queue, GsSpan *span, gint64 *start_ns, gint64 *end_ns)
{
  GsCuda *cuda = queue->device->handle;
  gint64 since_anchor = 0, length;

  if (!span->before || !span->after)
    return GS_SPAN_LOST;
  if (GS_CUDA_STATUS (cuda, cuEventQuery, span->after) == CU_ERROR_NOT_READY)
    return GS_SPAN_PENDING;
  if (!measure (cuda, span->before, span->after, &length) ||
      (cuda->anchor && !measure_either_way (cuda, cuda->anchor, span->before, &since_anchor)))
    return GS_SPAN_LOST;
  *start_ns = cuda->anchor_ns + since_anchor;
  *end_ns = *start_ns + length;

  if (!cuda->anchor || since_anchor > MAX_FROM_ANCHOR_NS) {
    CuHandle old = cuda->anchor;
    cuda->anchor = span->before;
    cuda->anchor_ns = *start_ns;
    span->before = old;
  }
  return GS_SPAN_TIMED;
}

void
gs_cuda_span_release (GsQueue *queue, GsSpan *span)
{
  const GsCuda *cuda = queue->device->handle;

  if (span->before)
    GS_CUDA_STATUS (cuda, cuEventDestroy, span->before);
  if (span->after)
    GS_CUDA_STATUS (cuda, cuEventDestroy, span->after);
}
