#include "support/gate.h"

#include "device/cuda/cuda.h"
#include "device/opencl/opencl.h"

#include <dlfcn.h>

/* Within GS_EVENT_TIMEOUT_SECONDS, after which the device would be given up. */
#define PATIENCE (50 * G_TIME_SPAN_SECOND)

/* A g_atomic_rc_box. The keeper is the driver's own thread on CUDA, and one of ours on OpenCL. */
struct GsGate {
  GMutex lock;
  GCond opened;
  gboolean is_open, gave_way;
  cl_event event;
  GThread *keeper;
};

static void
keep (gpointer data)
{
  GsGate *self = data;
  const gint64 end = g_get_monotonic_time () + PATIENCE;

  g_mutex_lock (&self->lock);
  while (!self->is_open && !self->gave_way)
    self->gave_way = !g_cond_wait_until (&self->opened, &self->lock, end);
  g_mutex_unlock (&self->lock);
  g_atomic_rc_box_release (self);
}

static void
close_stream (GsGate *self, GsQueue *queue)
{
  const GsCuda *cuda = queue->device->handle;
  CuStatus (*launch) (CuHandle, void (*) (void *), void *) =
      dlsym (cuda->driver.library, "cuLaunchHostFunc");

  g_assert (launch != NULL);
  gs_cuda_enter (cuda);
  g_assert_cmpint (gs_cuda_leave (cuda, launch (gs_cuda_stream (queue), keep, self)), ==, 0);
}

static gpointer
keep_event (gpointer data)
{
  cl_event event = ((GsGate *) data)->event;

  keep (data);
  clSetUserEventStatus (event, CL_COMPLETE);
  clReleaseEvent (event);
  return NULL;
}

static void
close_queue (GsGate *self, cl_command_queue queue)
{
  cl_context context;

  clGetCommandQueueInfo (queue, CL_QUEUE_CONTEXT, sizeof (cl_context), &context, NULL);
  self->event = clCreateUserEvent (context, NULL);
  g_assert_cmpint (clEnqueueBarrierWithWaitList (queue, 1, &self->event, NULL), ==, CL_SUCCESS);
  self->keeper = g_thread_new ("gate", keep_event, self);
}

GsGate *
gs_gate_close (GsQueue *queue)
{
  GsGate *self = g_atomic_rc_box_acquire (g_atomic_rc_box_new0 (GsGate));

  if (queue->device->info.backend == GS_BACKEND_CUDA)
    close_stream (self, queue);
  else
    close_queue (self, queue->handle);
  return self;
}

void
gs_gate_open (GsGate *self)
{
  g_mutex_lock (&self->lock);
  if (self->gave_way)
    g_error ("something waited for the work behind a closed gate");
  self->is_open = TRUE;
  g_cond_signal (&self->opened);
  g_mutex_unlock (&self->lock);

  if (self->keeper)
    g_thread_join (self->keeper);
  g_atomic_rc_box_release (self);
}
