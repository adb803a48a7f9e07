/* The device vtable on OpenCL 1.2. */
#include "device/opencl/opencl.h"

#include <stdlib.h>
#include <unistd.h>

#define BUILD_OPTIONS "-cl-std=CL1.2 -w"

#define CALL(function, ...) gs_opencl_check (function (__VA_ARGS__), #function, error)

typedef struct {
  cl_device_id device;
  cl_context context;
  cl_command_queue housekeeping; /* maps and places new buffers; never on the frame path */
} Opencl;

static gboolean
opencl_list (GArray *infos, GError **error)
{
  g_autoptr (GPtrArray) devices = gs_opencl_find_devices (error);
  if (!devices)
    return FALSE;
  g_array_set_size (infos, devices->len);
  for (guint i = 0; i < devices->len; i++)
    gs_opencl_describe (devices->pdata[i], &g_array_index (infos, GsDeviceInfo, i));
  return TRUE;
}

static cl_command_queue
create_queue (const Opencl *cl, cl_command_queue_properties properties, GError **error)
{
  cl_int status;
  cl_command_queue queue = clCreateCommandQueue (cl->context, cl->device, properties, &status);
  return gs_opencl_check (status, "clCreateCommandQueue", error) ? queue : NULL;
}

static gboolean
opencl_identify (const GsNativeDevice *native, GsDeviceInfo *info, GError **error)
{
  size_t size = 0;
  if (!CALL (clGetContextInfo, native->context, CL_CONTEXT_DEVICES, 0, NULL, &size))
    return FALSE;

  g_autoptr (GPtrArray) members = g_ptr_array_new ();
  g_ptr_array_set_size (members, size / sizeof (cl_device_id));
  if (!CALL (clGetContextInfo, native->context, CL_CONTEXT_DEVICES, size, members->pdata, NULL))
    return FALSE;
  if (!g_ptr_array_find (members, native->device, NULL))
    return gs_fail (error, GS_ERROR_INVALID, "the OpenCL device is not one of the context's");

  /* A sub-device is in no list. */
  g_autoptr (GPtrArray) listed = gs_opencl_find_devices (NULL);
  guint id;
  info->id = listed && g_ptr_array_find (listed, native->device, &id) ? (int) id : -1;
  gs_opencl_describe (native->device, info);
  return TRUE;
}

static gboolean
create_context (GsDevice *device, GError **error)
{
  g_autoptr (GPtrArray) devices = gs_opencl_find_devices (error);
  if (!devices)
    return FALSE;
  if (device->info.id >= (int) devices->len)
    return gs_fail (error, GS_ERROR_NOT_FOUND, "%s has gone", device->info.name);

  cl_device_id id = devices->pdata[device->info.id];
  cl_int status;
  device->native.device = id;
  device->native.context = clCreateContext (NULL, 1, &id, NULL, NULL, &status);
  return gs_opencl_check (status, "clCreateContext", error);
}

static gboolean
opencl_open (GsDevice *device, GError **error)
{
  if (device->adopted ? !CALL (clRetainContext, device->native.context)
                      : !create_context (device, error))
    return FALSE;

  Opencl cl = { .device = device->native.device, .context = device->native.context };
  cl.housekeeping = create_queue (&cl, 0, error);
  if (!cl.housekeeping) {
    clReleaseContext (cl.context);
    return FALSE;
  }
  device->handle = g_memdup2 (&cl, sizeof cl);
  device->compiler = g_strdup ("OpenCL " BUILD_OPTIONS);
  return TRUE;
}

static void
opencl_close (GsDevice *device)
{
  Opencl *cl = device->handle;
  clReleaseCommandQueue (cl->housekeeping);
  clReleaseContext (cl->context);
  g_free (cl);
}

static void CL_CALLBACK
free_host_memory (cl_mem memory, void *data)
{
  free (data);
}

/* Drivers of integrated GPUs use whole pages of the host's in place. Unlike a mapped buffer, such a
 * one may be in use by a reader on the host and a kernel at once. */
static gboolean
alloc_unified (const Opencl *cl, GsBuffer *buffer, GError **error)
{
  const gsize page = sysconf (_SC_PAGESIZE), size = (buffer->size + page - 1) / page * page;
  cl_int status;

  if (!(buffer->data = aligned_alloc (page, size)))
    return gs_fail (error, GS_ERROR_NO_MEMORY, "out of memory");
  buffer->handle = clCreateBuffer (
      cl->context, CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, size, buffer->data, &status);
  if (gs_opencl_check (status, "clCreateBuffer", error) &&
      CALL (clSetMemObjectDestructorCallback, buffer->handle, free_host_memory, buffer->data))
    return TRUE;
  if (buffer->handle)
    clReleaseMemObject (buffer->handle);
  free (buffer->data);
  return FALSE;
}

static gboolean
opencl_buffer_alloc (GsBuffer *buffer, GError **error)
{
  const Opencl *cl = buffer->device->handle;
  if (buffer->unified)
    return alloc_unified (cl, buffer, error);

  cl_int status;
  cl_mem memory =
      clCreateBuffer (cl->context, CL_MEM_READ_WRITE | (buffer->pinned ? CL_MEM_ALLOC_HOST_PTR : 0),
          buffer->size, NULL, &status);
  if (!gs_opencl_check (status, "clCreateBuffer", error))
    return FALSE;

  if (buffer->pinned) {
    /* OpenCL has no call for pinned memory, but drivers pin a buffer that stays mapped. */
    buffer->data = clEnqueueMapBuffer (cl->housekeeping, memory, CL_TRUE,
        CL_MAP_READ | CL_MAP_WRITE, 0, buffer->size, 0, NULL, NULL, &status);
  } else {
    /* Drivers otherwise allocate, and fail, at the first use. */
    status = clEnqueueMigrateMemObjects (
        cl->housekeeping, 1, &memory, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, NULL, NULL);
    if (status == CL_SUCCESS)
      status = clFinish (cl->housekeeping);
  }
  if (!gs_opencl_check (status, "placing a buffer", error)) {
    clReleaseMemObject (memory);
    return FALSE;
  }
  buffer->handle = memory;
  return TRUE;
}

static void
opencl_buffer_release (GsBuffer *buffer)
{
  const Opencl *cl = buffer->device->handle;
  if (buffer->pinned) {
    clEnqueueUnmapMemObject (cl->housekeeping, buffer->handle, buffer->data, 0, NULL, NULL);
    clFinish (cl->housekeeping);
  }
  clReleaseMemObject (buffer->handle);
}

static gboolean
adopt_queue (GsQueue *queue, GError **error)
{
  const Opencl *cl = queue->device->handle;
  cl_context context = NULL;
  cl_command_queue_properties properties = 0;

  if (!CALL (clGetCommandQueueInfo, queue->native, CL_QUEUE_CONTEXT, sizeof (cl_context), &context,
          NULL) ||
      !CALL (clGetCommandQueueInfo, queue->native, CL_QUEUE_PROPERTIES, sizeof properties,
          &properties, NULL))
    return FALSE;
  if (context != cl->context)
    return gs_fail (error, GS_ERROR_INVALID, "the queue belongs to another OpenCL context");
  if (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
    return gs_fail (error, GS_ERROR_INVALID, "the queue must run its commands in order");
  queue->handle = queue->native;
  return CALL (clRetainCommandQueue, queue->native);
}

static gboolean
opencl_queue_open (GsQueue *queue, GError **error)
{
  if (queue->adopted)
    return adopt_queue (queue, error);
  queue->handle = queue->native = create_queue (
      queue->device->handle, queue->device->timeline ? CL_QUEUE_PROFILING_ENABLE : 0, error);
  return queue->handle != NULL;
}

static void
opencl_queue_release (GsQueue *queue)
{
  clReleaseCommandQueue (queue->handle);
}

static void
opencl_queue_drain (GsQueue *queue)
{
  clFinish (queue->handle);
}

/* Where the command that is being enqueued leaves its event, if it is traced. */
static cl_event *
span_event (GsQueue *queue)
{
  return queue->span ? (cl_event *) &queue->span->after : NULL;
}

static GsSpanState
opencl_span_read (GsQueue *queue, GsSpan *span, gint64 *start_ns, gint64 *end_ns)
{
  cl_int state = -1;

  clGetEventInfo (span->after, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
  if (state > CL_COMPLETE)
    return GS_SPAN_PENDING;
  if (state < CL_COMPLETE ||
      clGetEventProfilingInfo (span->after, CL_PROFILING_COMMAND_START, sizeof *start_ns, start_ns,
          NULL) != CL_SUCCESS ||
      clGetEventProfilingInfo (
          span->after, CL_PROFILING_COMMAND_END, sizeof *end_ns, end_ns, NULL) != CL_SUCCESS)
    return GS_SPAN_LOST;
  return GS_SPAN_TIMED;
}

static void
opencl_span_release (GsQueue *queue, GsSpan *span)
{
  if (span->after)
    clReleaseEvent (span->after);
}

static gboolean
opencl_upload (GsQueue *queue, const GsBuffer *to, gsize offset, gconstpointer from, gsize size,
    GError **error)
{
  return CALL (clEnqueueWriteBuffer, queue->handle, to->handle, CL_FALSE, offset, size, from, 0,
      NULL, span_event (queue));
}

static gboolean
opencl_download (
    GsQueue *queue, gpointer to, const GsBuffer *from, gsize offset, gsize size, GError **error)
{
  return CALL (clEnqueueReadBuffer, queue->handle, from->handle, CL_FALSE, offset, size, to, 0,
      NULL, span_event (queue));
}

static gboolean
opencl_copy (GsQueue *queue, const GsBuffer *to, gsize to_offset, const GsBuffer *from,
    gsize from_offset, gsize size, GError **error)
{
  return CALL (clEnqueueCopyBuffer, queue->handle, from->handle, to->handle, from_offset, to_offset,
      size, 0, NULL, span_event (queue));
}

static gboolean
opencl_zero (GsQueue *queue, const GsBuffer *buffer, gsize offset, gsize size, GError **error)
{
  const cl_uint zero = 0;
  gsize width = (offset | size) % sizeof zero ? 1 : sizeof zero;
  return CALL (clEnqueueFillBuffer, queue->handle, buffer->handle, &zero, width, offset, size, 0,
      NULL, span_event (queue));
}

static gboolean
opencl_signal (GsQueue *queue, GsEvent *event, GError **error)
{
  cl_event marker;
  if (!CALL (clEnqueueMarkerWithWaitList, queue->handle, 0, NULL, &marker))
    return FALSE;
  /* Until it is flushed, neither a poll nor another queue need ever see the event complete. */
  if (!CALL (clFlush, queue->handle)) {
    clReleaseEvent (marker);
    return FALSE;
  }
  event->handle = marker;
  return TRUE;
}

static gboolean
opencl_wait (GsQueue *queue, GsEvent *event, GError **error)
{
  cl_event marker = event->handle;
  return CALL (clEnqueueBarrierWithWaitList, queue->handle, 1, &marker, NULL);
}

static gboolean
opencl_event_poll (GsEvent *event, GError **error)
{
  cl_int state;
  if (!CALL (clGetEventInfo, event->handle, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state,
          NULL))
    return TRUE;
  if (state < 0)
    gs_opencl_check (state, "a command", error);
  return state <= CL_COMPLETE;
}

static void
opencl_event_release (GsEvent *event)
{
  clReleaseEvent (event->handle);
}

/* Takes @handle, and gives it to @program if it builds. */
static gboolean
build (GsProgram *program, cl_program handle, GError **error)
{
  const Opencl *cl = program->device->handle;
  cl_int status = clBuildProgram (handle, 1, &cl->device, BUILD_OPTIONS, NULL, NULL);
  if (status == CL_SUCCESS) {
    program->handle = handle;
    return TRUE;
  }

  size_t size = 0;
  clGetProgramBuildInfo (handle, cl->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
  g_autofree char *log = g_malloc0 (size + 1);
  clGetProgramBuildInfo (handle, cl->device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
  clReleaseProgram (handle);
  if (*g_strstrip (log))
    return gs_fail (error, GS_ERROR_BUILD, "%s", log);
  return gs_opencl_check (status, "clBuildProgram", error);
}

static GBytes *
read_binary (cl_program handle)
{
  size_t size = 0;
  if (clGetProgramInfo (handle, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL) != CL_SUCCESS ||
      !size)
    return NULL;
  g_autofree guint8 *data = g_malloc (size);
  if (clGetProgramInfo (handle, CL_PROGRAM_BINARIES, sizeof data, &data, NULL) != CL_SUCCESS)
    return NULL;
  return g_bytes_new_take (g_steal_pointer (&data), size);
}

static gboolean
opencl_program_compile (GsProgram *program, const char *source, GBytes **binary, GError **error)
{
  const Opencl *cl = program->device->handle;
  cl_int status;
  cl_program handle = clCreateProgramWithSource (cl->context, 1, &source, NULL, &status);
  if (!gs_opencl_check (status, "clCreateProgramWithSource", error) ||
      !build (program, handle, error))
    return FALSE;
  *binary = read_binary (handle);
  return TRUE;
}

static gboolean
opencl_program_load (GsProgram *program, GBytes *binary, GError **error)
{
  const Opencl *cl = program->device->handle;
  size_t size;
  const guint8 *data = g_bytes_get_data (binary, &size);
  cl_int status;
  cl_program handle =
      clCreateProgramWithBinary (cl->context, 1, &cl->device, &size, &data, NULL, &status);
  return gs_opencl_check (status, "clCreateProgramWithBinary", error) &&
      build (program, handle, error);
}

static void
opencl_program_release (GsProgram *program)
{
  clReleaseProgram (program->handle);
}

static gboolean
opencl_kernel_open (GsKernel *kernel, GError **error)
{
  const Opencl *cl = kernel->program->device->handle;
  size_t limit = 0;
  cl_int status;

  kernel->handle = clCreateKernel (kernel->program->handle, kernel->name, &status);
  if (!gs_opencl_check (status, "clCreateKernel", error) ||
      !CALL (clGetKernelWorkGroupInfo, kernel->handle, cl->device, CL_KERNEL_WORK_GROUP_SIZE,
          sizeof limit, &limit, NULL))
    return FALSE;
  kernel->max_group_size = MIN (kernel->max_group_size, limit);
  return TRUE;
}

static void
opencl_kernel_release (GsKernel *kernel)
{
  clReleaseKernel (kernel->handle);
}

static gboolean
opencl_launch (GsQueue *queue, const GsLaunch *launch, GError **error)
{
  const GsKernel *kernel = launch->kernel;
  for (guint i = 0; i < launch->n_args; i++) {
    const GsArg *arg = &launch->args[i];
    cl_mem memory = arg->buffer ? arg->buffer->handle : NULL;
    if (!CALL (clSetKernelArg, kernel->handle, i, arg->value ? arg->size : sizeof memory,
            arg->value ? arg->value : &memory))
      return FALSE;
  }
  const size_t local[] = { kernel->group_x, kernel->group_y, 1 };
  const size_t global[] = { launch->grid.x * local[0], launch->grid.y * local[1], launch->grid.z };
  return CALL (clEnqueueNDRangeKernel, queue->handle, kernel->handle, 3, NULL, global, local, 0,
      NULL, span_event (queue));
}

const GsBackendOps gs_opencl_ops = {
  .list = opencl_list,
  .identify = opencl_identify,
  .open = opencl_open,
  .close = opencl_close,
  .buffer_alloc = opencl_buffer_alloc,
  .buffer_release = opencl_buffer_release,
  .queue_open = opencl_queue_open,
  .queue_release = opencl_queue_release,
  .queue_drain = opencl_queue_drain,
  .upload = opencl_upload,
  .download = opencl_download,
  .copy = opencl_copy,
  .zero = opencl_zero,
  .signal = opencl_signal,
  .wait = opencl_wait,
  .event_poll = opencl_event_poll,
  .event_release = opencl_event_release,
  .prelude = "prelude/opencl.cl",
  .program_compile = opencl_program_compile,
  .program_load = opencl_program_load,
  .program_release = opencl_program_release,
  .kernel_open = opencl_kernel_open,
  .kernel_release = opencl_kernel_release,
  .launch = opencl_launch,
  .span_read = opencl_span_read,
  .span_release = opencl_span_release,
};
