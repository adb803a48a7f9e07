/* The stand-in's streams, events, modules and graphs. */
#include "support/cuda-stand-in.h"

#include <string.h>
#include <time.h>

typedef struct {
  GsStandInObject object;
  GsOrderQueue *queue;
} Stream;

typedef struct {
  GsStandInObject object;
  gboolean timed;
  GsOrderMark *mark; /* once recorded */
  guint polls;
  double ms;
} Event;

/* Says "not ready" this often, so that the code that waits is run too. */
#define POLLS_UNTIL_READY 1

/* The build that stands in for libcuda.so.1 serves other libraries too, which use such streams. */
#ifndef ALLOWS_DEFAULT_STREAM
#define ALLOWS_DEFAULT_STREAM FALSE
#endif

GsOrderQueue *
gs_stand_in_queue (CuHandle stream)
{
  static GsOrderQueue *default_queue;

  if (stream)
    return ((Stream *) gs_stand_in_get ("stream", stream))->queue;
  if (!ALLOWS_DEFAULT_STREAM)
    gs_order_breach ("the default stream is used");
  if (!default_queue)
    default_queue = gs_order_queue_new ();
  return default_queue;
}

CuStatus
cuStreamCreate (CuHandle *stream, unsigned flags)
{
  GS_STAND_IN_ENTER ();
  if (!(flags & CU_STREAM_NON_BLOCKING) && !ALLOWS_DEFAULT_STREAM)
    gs_order_breach ("a stream waits for the default stream");
  Stream *self = *stream = gs_stand_in_new ("stream", sizeof *self);
  self->queue = gs_order_queue_new ();
  return CU_SUCCESS;
}

CuStatus
cuStreamDestroy_v2 (CuHandle stream)
{
  GS_STAND_IN_LOCK ();
  gs_order_queue_unref (gs_stand_in_queue (stream));
  gs_stand_in_free ("stream", stream);
  return CU_SUCCESS;
}

CuStatus
cuStreamSynchronize (CuHandle stream)
{
  GS_STAND_IN_LOCK ();
  GS_STAND_IN_UNSAFE_IN_CAPTURE ();
  gs_order_drain (gs_stand_in_queue (stream));
  return CU_SUCCESS;
}

/* The driver takes an event that was never recorded as complete. */
static Event *
recorded (CuHandle event)
{
  Event *self = gs_stand_in_get ("event", event);
  if (!self->mark)
    gs_order_breach ("an event is used before it is recorded");
  return self;
}

CuStatus
cuStreamWaitEvent (CuHandle stream, CuHandle event, unsigned flags)
{
  GS_STAND_IN_ENTER ();
  gs_order_wait (gs_stand_in_queue (stream), recorded (event)->mark);
  return CU_SUCCESS;
}

CuStatus
cuEventCreate (CuHandle *event, unsigned flags)
{
  GS_STAND_IN_ENTER ();
  Event *self = *event = gs_stand_in_new ("event", sizeof *self);
  self->timed = !(flags & CU_EVENT_DISABLE_TIMING);
  return CU_SUCCESS;
}

CuStatus
cuEventDestroy_v2 (CuHandle event)
{
  GS_STAND_IN_LOCK ();
  Event *self = gs_stand_in_get ("event", event);
  g_clear_pointer (&self->mark, gs_order_mark_free);
  gs_stand_in_free ("event", self);
  return CU_SUCCESS;
}

CuStatus
cuEventRecord (CuHandle event, CuHandle stream)
{
  GS_STAND_IN_ENTER ();
  Event *self = gs_stand_in_get ("event", event);
  struct timespec now;

  g_clear_pointer (&self->mark, gs_order_mark_free);
  self->mark = gs_order_mark (gs_stand_in_queue (stream));
  self->polls = self->timed ? POLLS_UNTIL_READY : 0;
  clock_gettime (CLOCK_MONOTONIC, &now);
  self->ms = now.tv_sec * 1e3 + now.tv_nsec / 1e6;
  return CU_SUCCESS;
}

/* A failure here is that of work which has ended. */
CuStatus
cuEventQuery (CuHandle event)
{
  GS_STAND_IN_LOCK ();
  GS_STAND_IN_UNSAFE_IN_CAPTURE ();
  Event *self = recorded (event);

  if (self->polls++ < POLLS_UNTIL_READY && gs_order_is_pending (self->mark))
    return CU_ERROR_NOT_READY;
  gs_order_see (self->mark);
  return gs_stand_in_next_status ();
}

CuStatus
cuEventElapsedTime (float *milliseconds, CuHandle from, CuHandle to)
{
  GS_STAND_IN_ENTER ();
  if (!recorded (from)->timed || !recorded (to)->timed)
    gs_order_breach ("an event without timing is timed");
  *milliseconds = recorded (to)->ms - recorded (from)->ms;
  return CU_SUCCESS;
}

/* ---- Kernels. A function's handle is its module's, so it is stale once that is unloaded. ---- */

/* The assembler judges an instruction by the text's own target, whatever the device. */
static gboolean
is_past_its_target (const char *ptx)
{
  const char *target = strstr (ptx, ".target sm_");
  return target && g_ascii_strtoll (target + strlen (".target sm_"), NULL, 10) < 90 &&
      strstr (ptx, "griddepcontrol");
}

CuStatus
cuModuleLoadData (CuHandle *module, const void *image)
{
  GS_STAND_IN_ENTER ();
  if (memcmp (image, "\177ELF", 4) != 0 && !strstr (image, ".version"))
    return CU_ERROR_INVALID_VALUE;
  if (is_past_its_target (image))
    return CU_ERROR_INVALID_PTX;
  *module = gs_stand_in_new ("module", sizeof (GsStandInObject));
  return CU_SUCCESS;
}

static GsOrderAccess
use_of (CuHandle object)
{
  return (GsOrderAccess){ .object = object, .size = 1 };
}

CuStatus
cuModuleUnload (CuHandle module)
{
  GS_STAND_IN_LOCK ();
  gs_order_check_unused ("a module is unloaded", use_of (module));
  gs_stand_in_free ("module", module);
  return CU_SUCCESS;
}

CuStatus
cuModuleGetFunction (CuHandle *function, CuHandle module, const char *name)
{
  GS_STAND_IN_ENTER ();
  *function = gs_stand_in_get ("module", module);
  return CU_SUCCESS;
}

CuStatus
cuFuncSetAttribute (CuHandle function, int attribute, int value)
{
  GS_STAND_IN_ENTER ();
  gs_stand_in_get ("module", function);
  if (attribute == CU_FUNCTION_PREFERRED_SHARED_PERCENT)
    return value >= -1 && value <= 100 ? CU_SUCCESS : CU_ERROR_INVALID_VALUE;
  return attribute == CU_FUNCTION_MAX_DYNAMIC_SHARED_BYTES && value >= 0 ? CU_SUCCESS
                                                                         : CU_ERROR_INVALID_VALUE;
}

static gboolean
is_valid (const CuKernelNode *kernel)
{
  const unsigned *grid = kernel->grid, *block = kernel->block;

  gs_stand_in_get ("module", kernel->function);
  return grid[0] && grid[1] && grid[2] && grid[1] <= 65535 && grid[2] <= 65535 &&
      block[0] * block[1] * block[2] - 1 < 1024;
}

static void
enqueue_launch (CuHandle stream, CuHandle code)
{
  const GsOrderAccess use = use_of (code);
  gs_order_enqueue (gs_stand_in_queue (stream), "a launch", &use, 1, NULL, NULL);
}

CuStatus
cuLaunchKernel (CuHandle function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
    unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes, CuHandle stream,
    void **parameters, void **extra)
{
  GS_STAND_IN_ENTER ();
  if (!is_valid (&(CuKernelNode){ .function = function,
          .grid = { grid_x, grid_y, grid_z },
          .block = { block_x, block_y, block_z } }))
    return CU_ERROR_INVALID_VALUE;
  enqueue_launch (stream, function);
  return CU_SUCCESS;
}

CuStatus
cuGraphCreate (CuHandle *graph, unsigned flags)
{
  GS_STAND_IN_ENTER ();
  *graph = gs_stand_in_new ("graph", sizeof (GsStandInObject));
  return CU_SUCCESS;
}

CuStatus
cuGraphDestroy (CuHandle graph)
{
  GS_STAND_IN_LOCK ();
  gs_stand_in_free ("graph", graph);
  return CU_SUCCESS;
}

CuStatus
cuGraphAddKernelNode (CuHandle *node, CuHandle graph, const CuHandle *after, size_t n_after,
    const CuKernelNode *kernel)
{
  GS_STAND_IN_ENTER ();
  *node = gs_stand_in_get ("graph", graph);
  return is_valid (kernel) ? CU_SUCCESS : CU_ERROR_INVALID_VALUE;
}

CuStatus
cuGraphInstantiateWithFlags (CuHandle *executable, CuHandle graph, unsigned long long flags)
{
  GS_STAND_IN_ENTER ();
  gs_stand_in_get ("graph", graph);
  *executable = gs_stand_in_new ("executable graph", sizeof (GsStandInObject));
  return CU_SUCCESS;
}

CuStatus
cuGraphExecDestroy (CuHandle executable)
{
  GS_STAND_IN_LOCK ();
  gs_order_check_unused ("a graph is destroyed", use_of (executable));
  gs_stand_in_free ("executable graph", executable);
  return CU_SUCCESS;
}

CuStatus
cuGraphLaunch (CuHandle executable, CuHandle stream)
{
  GS_STAND_IN_ENTER ();
  enqueue_launch (stream, gs_stand_in_get ("executable graph", executable));
  return CU_SUCCESS;
}
