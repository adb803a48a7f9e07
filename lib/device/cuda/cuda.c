/* The device vtable on the CUDA driver API: devices, memory, copies and modules. */
#include "device/cuda/cuda.h"

static _Thread_local int callers_capture_mode;

/* While any thread captures a stream in the global mode, as PyTorch does, a poll or an allocation
 * in the default mode fails and spoils that capture. Ours concern only streams of our own. */
void
gs_cuda_enter (const GsCuda *cuda)
{
  callers_capture_mode = CU_CAPTURE_RELAXED;
  cuda->driver.cuThreadExchangeStreamCaptureMode (&callers_capture_mode);
  if (cuda->context)
    cuda->driver.cuCtxPushCurrent (cuda->context);
}

CuStatus
gs_cuda_leave (const GsCuda *cuda, CuStatus status)
{
  CuHandle ours;

  if (cuda->context)
    cuda->driver.cuCtxPopCurrent (&ours);
  cuda->driver.cuThreadExchangeStreamCaptureMode (&callers_capture_mode);
  return status;
}

static guint
attribute (const GsCudaDriver *driver, int device, int which)
{
  int value = 0;
  driver->cuDeviceGetAttribute (&value, which, device);
  return value;
}

static gboolean
describe (const GsCudaDriver *driver, int ordinal, GsDeviceInfo *info, GError **error)
{
  int device;
  size_t memory = 0;

  if (!gs_cuda_check (driver, driver->cuDeviceGet (&device, ordinal), "cuDeviceGet", error))
    return FALSE;
  driver->cuDeviceGetName (info->name, sizeof info->name, device);
  driver->cuDeviceTotalMem (&memory, device);
  g_snprintf (info->driver, sizeof info->driver, "CUDA %d.%d", driver->version / 1000,
      driver->version % 1000 / 10);
  info->is_gpu = TRUE;
  info->integrated = attribute (driver, device, CU_ATTRIBUTE_INTEGRATED) != 0;
  info->ptx_arch = attribute (driver, device, CU_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
      attribute (driver, device, CU_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  info->compute_units = attribute (driver, device, CU_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  info->clock_mhz = attribute (driver, device, CU_ATTRIBUTE_CLOCK_RATE) / 1000;
  info->max_group_size = attribute (driver, device, CU_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  info->local_memory = attribute (driver, device, CU_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
  info->most_local_memory = MAX (info->local_memory,
      attribute (driver, device, CU_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
  info->memory = info->max_buffer_size = memory;
  return TRUE;
}

static gboolean
cuda_list (GArray *infos, GError **error)
{
  GsCudaDriver driver;
  int count = 0;

  if (!gs_cuda_driver_load (&driver, error) ||
      !gs_cuda_check (&driver, driver.cuDeviceGetCount (&count), "cuDeviceGetCount", error))
    return FALSE;
  if (count == 0)
    return gs_fail (error, GS_ERROR_NOT_FOUND, "NVIDIA's driver finds no GPU");
  g_array_set_size (infos, count);
  for (int i = 0; i < count; i++) {
    if (!describe (&driver, i, &g_array_index (infos, GsDeviceInfo, i), error))
      return FALSE;
  }
  return TRUE;
}

static gboolean
cuda_identify (const GsNativeDevice *native, GsDeviceInfo *info, GError **error)
{
  GsCudaDriver driver;
  CuHandle context = native->context;

  if (!gs_cuda_driver_load (&driver, error) ||
      !gs_cuda_check (&driver, driver.cuCtxPushCurrent (context), "cuCtxPushCurrent", error))
    return FALSE;
  /* A CUdevice is its ordinal. */
  const CuStatus status = driver.cuCtxGetDevice (&info->id);
  driver.cuCtxPopCurrent (&context);
  return gs_cuda_check (&driver, status, "cuCtxGetDevice", error) &&
      describe (&driver, info->id, info, error);
}

static gboolean
cuda_open (GsDevice *device, GError **error)
{
  GsCuda cuda = { .context = device->native.context };
  GsCudaDriver *driver = &cuda.driver;

  if (!gs_cuda_driver_load (driver, error) ||
      !gs_cuda_check (
          driver, driver->cuDeviceGet (&cuda.device, device->info.id), "cuDeviceGet", error))
    return FALSE;
  cuda.nvrtc = gs_nvrtc_new (device->info.ptx_arch, driver->version, error);
  if (!cuda.nvrtc)
    return FALSE;
  /* The primary context is the one that the runtime API, and so the application, uses too. */
  if (!device->adopted &&
      !GS_CUDA_CALL (
          &cuda, error, cuDevicePrimaryCtxRetain, &device->native.context, cuda.device)) {
    gs_nvrtc_free (cuda.nvrtc);
    return FALSE;
  }
  cuda.context = device->native.context;
  device->info.ptx_arch = gs_nvrtc_get_arch (cuda.nvrtc);
  device->info.warpgroups = gs_nvrtc_has_warpgroups (cuda.nvrtc);
  device->handle = g_memdup2 (&cuda, sizeof cuda);
  device->compiler = gs_nvrtc_describe (cuda.nvrtc);
  return TRUE;
}

static void
cuda_close (GsDevice *device)
{
  GsCuda *cuda = device->handle;
  if (cuda->anchor)
    GS_CUDA_STATUS (cuda, cuEventDestroy, cuda->anchor);
  cuda->context = NULL;
  if (!device->adopted)
    GS_CUDA_STATUS (cuda, cuDevicePrimaryCtxRelease, cuda->device);
  gs_nvrtc_free (cuda->nvrtc);
  g_free (cuda);
}

static CuAddress
address (const GsBuffer *buffer, gsize offset)
{
  return (guintptr) buffer->handle + offset;
}

static gboolean
cuda_buffer_alloc (GsBuffer *buffer, GError **error)
{
  const GsCuda *cuda = buffer->device->handle;
  CuAddress start = 0;

  if (buffer->pinned)
    return GS_CUDA_CALL (cuda, error, cuMemHostAlloc, (void **) &buffer->data, buffer->size, 0);
  if (buffer->unified) {
    /* Not managed memory, which a Jetson's CPU may not touch while any kernel runs. */
    gboolean ok = GS_CUDA_CALL (
        cuda, error, cuMemHostAlloc, &buffer->handle, buffer->size, CU_HOST_ALLOC_DEVICE_MAP);
    buffer->data = buffer->handle;
    return ok;
  }
  if (!GS_CUDA_CALL (cuda, error, cuMemAlloc, &start, buffer->size))
    return FALSE;
  buffer->handle = GSIZE_TO_POINTER (start);
  return TRUE;
}

static void
cuda_buffer_release (GsBuffer *buffer)
{
  const GsCuda *cuda = buffer->device->handle;
  if (buffer->pinned || buffer->unified)
    GS_CUDA_STATUS (cuda, cuMemFreeHost, buffer->data);
  else
    GS_CUDA_STATUS (cuda, cuMemFree, address (buffer, 0));
}

#define ENQUEUE(function, ...) \
  GS_CUDA_CALL ((const GsCuda *) queue->device->handle, error, function, __VA_ARGS__, \
      gs_cuda_stream (queue))

static gboolean
is_own_data (const GsBuffer *buffer, gsize offset, gconstpointer data)
{
  return buffer->unified && data == buffer->data + offset;
}

static gboolean
cuda_upload (GsQueue *queue, const GsBuffer *to, gsize offset, gconstpointer from, gsize size,
    GError **error)
{
  return is_own_data (to, offset, from) ||
      ENQUEUE (cuMemcpyHtoDAsync, address (to, offset), from, size);
}

static gboolean
cuda_download (
    GsQueue *queue, gpointer to, const GsBuffer *from, gsize offset, gsize size, GError **error)
{
  return is_own_data (from, offset, to) ||
      ENQUEUE (cuMemcpyDtoHAsync, to, address (from, offset), size);
}

static gboolean
cuda_copy (GsQueue *queue, const GsBuffer *to, gsize to_offset, const GsBuffer *from,
    gsize from_offset, gsize size, GError **error)
{
  return ENQUEUE (cuMemcpyDtoDAsync, address (to, to_offset), address (from, from_offset), size);
}

static gboolean
cuda_zero (GsQueue *queue, const GsBuffer *buffer, gsize offset, gsize size, GError **error)
{
  return ENQUEUE (cuMemsetD8Async, address (buffer, offset), 0, size);
}

static gboolean
cuda_program_load (GsProgram *program, GBytes *binary, GError **error)
{
  const GsCuda *cuda = program->device->handle;
  CuHandle module;

  if (!GS_CUDA_CALL (cuda, error, cuModuleLoadData, &module, g_bytes_get_data (binary, NULL)))
    return FALSE;
  program->handle = module;
  return TRUE;
}

static gboolean
cuda_program_compile (GsProgram *program, const char *source, GBytes **binary, GError **error)
{
  const GsCuda *cuda = program->device->handle;
  *binary = gs_nvrtc_compile (cuda->nvrtc, source, error);
  return *binary && cuda_program_load (program, *binary, error);
}

static void
cuda_program_release (GsProgram *program)
{
  const GsCuda *cuda = program->device->handle;
  GS_CUDA_STATUS (cuda, cuModuleUnload, program->handle);
}

static gboolean
cuda_kernel_open (GsKernel *kernel, GError **error)
{
  const GsCuda *cuda = kernel->program->device->handle;
  return GS_CUDA_CALL (
      cuda, error, cuModuleGetFunction, &kernel->handle, kernel->program->handle, kernel->name);
}

static gboolean
cuda_kernel_grow (GsKernel *kernel, GError **error)
{
  const GsCuda *cuda = kernel->program->device->handle;
  return GS_CUDA_CALL (cuda, error, cuFuncSetAttribute, kernel->handle,
             CU_FUNCTION_MAX_DYNAMIC_SHARED_BYTES, (int) kernel->local_bytes) &&
      GS_CUDA_CALL (cuda, error, cuFuncSetAttribute, kernel->handle,
          CU_FUNCTION_PREFERRED_SHARED_PERCENT, 100);
}

const GsBackendOps gs_cuda_ops = {
  .list = cuda_list,
  .identify = cuda_identify,
  .open = cuda_open,
  .close = cuda_close,
  .buffer_alloc = cuda_buffer_alloc,
  .buffer_release = cuda_buffer_release,
  .queue_open = gs_cuda_queue_open,
  .queue_release = gs_cuda_queue_release,
  .queue_drain = gs_cuda_queue_drain,
  .upload = cuda_upload,
  .download = cuda_download,
  .copy = cuda_copy,
  .zero = cuda_zero,
  .signal = gs_cuda_signal,
  .wait = gs_cuda_wait,
  .event_poll = gs_cuda_event_poll,
  .event_release = gs_cuda_event_release,
  .prelude = "prelude/cuda.cl",
  .program_compile = cuda_program_compile,
  .program_load = cuda_program_load,
  .program_release = cuda_program_release,
  .kernel_open = cuda_kernel_open,
  .kernel_grow = cuda_kernel_grow,
  .launch = gs_cuda_launch,
  .sequence_seal = gs_cuda_sequence_seal,
  .sequence_run = gs_cuda_sequence_run,
  .sequence_release = gs_cuda_sequence_release,
  .span_stamp = gs_cuda_span_stamp,
  .span_read = gs_cuda_span_read,
  .span_release = gs_cuda_span_release,
};
