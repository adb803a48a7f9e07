/* Choosing, opening and closing a device, and its memory. */
#include "device/timeline.h"

/* A stream that switches among a few formats or sizes finds its programs still loaded. */
#define IDLE_PROGRAMS 32

static const struct {
  const char *name;
  const GsBackendOps *ops;
} backends[] = {
  [GS_BACKEND_AUTO] = { "auto", NULL },
  [GS_BACKEND_CUDA] = { "cuda", &gs_cuda_ops },
  [GS_BACKEND_OPENCL] = { "opencl", &gs_opencl_ops },
  [GS_BACKEND_CPU] = { "cpu", &gs_cpu_ops },
};

const char *
gs_backend_name (GsBackend backend)
{
  return backends[backend].name;
}

gboolean
gs_backend_parse (const char *name, GsBackend *backend, GError **error)
{
  for (guint i = 0; i < G_N_ELEMENTS (backends); i++) {
    if (g_ascii_strcasecmp (name, backends[i].name) == 0) {
      *backend = i;
      return TRUE;
    }
  }
  return gs_fail (
      error, GS_ERROR_INVALID, "'%s' is no back end: use auto, cuda, opencl or cpu", name);
}

gboolean
gs_backend_apply_environment (GsBackend *backend, GError **error)
{
  const char *name = g_getenv ("GPUSEG_BACKEND");
  if (*backend != GS_BACKEND_AUTO || !name || !*name || gs_backend_parse (name, backend, error))
    return TRUE;
  g_prefix_error (error, "GPUSEG_BACKEND: ");
  return FALSE;
}

/* Drivers register exit handlers as they start, so ours is renewed on both sides of that. */
static gboolean
begin_start (GsBackend backend, GError **error)
{
  gs_exit_come_first ();
  return backend == GS_BACKEND_CPU || gs_exit_hold (error);
}

static gboolean
end_start (GsBackend backend, gboolean result)
{
  gs_exit_come_first ();
  if (backend != GS_BACKEND_CPU)
    gs_exit_let_go ();
  return result;
}

/* Calls one of GsBackendOps before there is a device. */
#define START(backend, error, op, ...) \
  (begin_start (backend, error) && \
      end_start (backend, backends[backend].ops->op (__VA_ARGS__, error)))

GArray *
gs_backend_list_devices (GsBackend backend, GError **error)
{
  g_return_val_if_fail (backend != GS_BACKEND_AUTO, NULL);

  g_autoptr (GArray) infos = g_array_new (FALSE, TRUE, sizeof (GsDeviceInfo));
  if (!START (backend, error, list, infos))
    return NULL;
  for (guint i = 0; i < infos->len; i++) {
    g_array_index (infos, GsDeviceInfo, i).backend = backend;
    g_array_index (infos, GsDeviceInfo, i).id = i;
  }
  return g_steal_pointer (&infos);
}

static gboolean
find_device (GsBackend backend, int id, gboolean gpu_only, GsDeviceInfo *info, GError **error)
{
  g_autoptr (GArray) infos = gs_backend_list_devices (backend, error);
  if (!infos)
    return FALSE;
  if (id >= (int) infos->len)
    return gs_fail (error, GS_ERROR_NOT_FOUND,
        "there is no device %d; `gpuseg devices` lists the %u found", id, infos->len);
  *info = g_array_index (infos, GsDeviceInfo, MAX (id, 0));
  if (gpu_only && !info->is_gpu)
    return gs_fail (error, GS_ERROR_NOT_FOUND, "%s is no GPU", info->name);
  return TRUE;
}

static gboolean
wants_unified (const GsDeviceInfo *info)
{
  const char *wish = g_getenv ("GPUSEG_UNIFIED");

  if (info->backend == GS_BACKEND_CPU)
    return FALSE;
  return wish && *wish ? !g_str_equal (wish, "0") : info->is_gpu && info->integrated;
}

/* @native may be NULL. */
static GsDevice *
open_described (
    const GsDeviceInfo *info, const GsNativeDevice *native, GsTimeline *timeline, GError **error)
{
  GsDevice *self = gs_object_new (sizeof *self);
  self->ops = backends[info->backend].ops;
  self->info = *info;
  self->unified = wants_unified (info);
  self->builds_in_parallel = info->is_gpu;
  self->adopted = native != NULL;
  if (native)
    self->native = *native;
  self->timeline = timeline;
  self->timeout_seconds = GS_EVENT_TIMEOUT_SECONDS;
  if (!START (info->backend, error, open, self)) {
    gs_object_free (self);
    return NULL;
  }
  g_atomic_ref_count_init (&self->refs);
  self->workers = gs_workers_new ();
  self->programs = gs_shared_table_new (IDLE_PROGRAMS);
  self->shared = gs_shared_table_new (0);
  return self;
}

static GsDevice *
open_named (GsBackend backend, int id, gboolean gpu_only, GsTimeline *timeline, GError **error)
{
  GsDeviceInfo info;
  GsDevice *self = find_device (backend, id, gpu_only, &info, error)
      ? open_described (&info, NULL, timeline, error)
      : NULL;

  if (!self)
    g_prefix_error (error, "cannot use %s: ", backends[backend].name);
  return self;
}

/* A failure ends with the device closed and its timeline left to the caller. */
static GsDevice *
open_if_it_compiles (GsBackend backend, int id, GsTimeline *timeline, GError **error)
{
  GsDevice *self = open_named (backend, id, backend != GS_BACKEND_CPU, timeline, error);

  if (!self || gs_device_check_compiler (self, error))
    return self;
  g_prefix_error (error, "cannot use %s: ", backends[backend].name);
  self->timeline = NULL;
  gs_device_unref (self);
  return NULL;
}

static GsDevice *
open_first (int id, GsTimeline *timeline, GError **error)
{
  g_autoptr (GString) reasons = g_string_new (NULL);
  for (GsBackend backend = GS_BACKEND_CUDA; backend <= GS_BACKEND_CPU; backend++) {
    g_autoptr (GError) reason = NULL;
    GsDevice *self = open_if_it_compiles (backend, id, timeline, &reason);
    if (self) {
      self->fallback_reason = reasons->len ? g_strdup (reasons->str) : NULL;
      return self;
    }
    g_string_append_printf (reasons, "%s%s", reasons->len ? "; " : "", reason->message);
  }
  g_set_error_literal (error, GS_ERROR, GS_ERROR_NOT_FOUND, reasons->str);
  return NULL;
}

GsDevice *
gs_device_open (GsBackend backend, int id, GError **error)
{
  GsTrace *trace;

  if (!gs_trace_open (&trace, error))
    return NULL;
  GsTimeline *timeline = trace ? gs_timeline_new (trace) : NULL;
  GsDevice *self = backend == GS_BACKEND_AUTO ? open_first (id, timeline, error)
                                              : open_named (backend, id, FALSE, timeline, error);
  if (!self && timeline)
    gs_timeline_free (timeline);
  return self;
}

GsDevice *
gs_device_adopt (const GsNativeDevice *native, GError **error)
{
  GsDeviceInfo info = { .backend = native->backend };
  GsTrace *trace;

  if (!START (native->backend, error, identify, native, &info) || !gs_trace_open (&trace, error))
    return NULL;
  GsTimeline *timeline = trace ? gs_timeline_new (trace) : NULL;
  GsDevice *self = open_described (&info, native, timeline, error);
  if (!self && timeline)
    gs_timeline_free (timeline);
  return self;
}

void
gs_device_notify_on_close (GsDevice *self, GDestroyNotify notify, gpointer data)
{
  self->notify = notify;
  self->notify_data = data;
}

GsDevice *
gs_device_ref (GsDevice *self)
{
  g_atomic_ref_count_inc (&self->refs);
  return self;
}

void
gs_device_unref (GsDevice *self)
{
  if (!g_atomic_ref_count_dec (&self->refs))
    return;
  gs_shared_table_free (self->shared);
  gs_shared_table_free (self->programs);
  gs_workers_free (self->workers);
  if (gs_device_enter (self, NULL)) {
    self->ops->close (self);
    if (self->notify)
      self->notify (self->notify_data);
    gs_device_leave (self, TRUE);
  }
  g_clear_pointer (&self->timeline, gs_timeline_free);
  g_free (self->compiler);
  g_free (self->fallback_reason);
  gs_object_free (self);
}

/* No driver can cancel work that does not end. Releasing an object would wait for that work, or
 * free memory that it may yet write. */
gboolean
gs_device_enter (const GsDevice *self, GError **error)
{
  if (self->abandoned)
    return gs_fail (error, GS_ERROR_DEVICE,
        "the device was given up, because work on it did not end within %u seconds",
        self->timeout_seconds);
  return gs_device_is_cpu (self) || gs_exit_hold (error);
}

gboolean
gs_device_leave (const GsDevice *self, gboolean result)
{
  if (!gs_device_is_cpu (self))
    gs_exit_let_go ();
  return result;
}

gboolean
gs_device_is_abandoned (const GsDevice *self)
{
  return self->abandoned;
}

const GsDeviceInfo *
gs_device_get_info (const GsDevice *self)
{
  return &self->info;
}

const GsNativeDevice *
gs_device_get_native (const GsDevice *self)
{
  return &self->native;
}

gboolean
gs_device_is_unified (const GsDevice *self)
{
  return self->unified;
}

const char *
gs_device_get_fallback_reason (const GsDevice *self)
{
  return self->fallback_reason;
}

GsWorkers *
gs_device_get_workers (GsDevice *self)
{
  return self->workers;
}

GsSharedTable *
gs_device_get_shared (GsDevice *self)
{
  return self->shared;
}

static gboolean
allocate (GsBuffer *buffer, GError **error)
{
  const GsDevice *device = buffer->device;
  if (buffer->size > device->info.max_buffer_size)
    return gs_fail (
        error, GS_ERROR_NO_MEMORY, "the limit is %" G_GUINT64_FORMAT, device->info.max_buffer_size);
  return GS_DEVICE_CALL (device, error, buffer_alloc, buffer);
}

static GsBuffer *
buffer_new (GsBuffer wanted, GError **error)
{
  GsBuffer *self = gs_object_new (sizeof *self);
  *self = wanted;
  /* Drivers refuse empty buffers. */
  self->size = MAX (wanted.size, 1);
  if (!allocate (self, error)) {
    g_prefix_error (error, "cannot allocate %" G_GSIZE_FORMAT " %sbytes on %s: ", wanted.size,
        wanted.pinned ? "pinned " : "", wanted.device->info.name);
    gs_object_free (self);
    return NULL;
  }
  gs_counter_add (GS_COUNTER_ALLOCATIONS, 1);
  return self;
}

GsBuffer *
gs_buffer_new (GsDevice *device, gsize size, GError **error)
{
  return buffer_new ((GsBuffer){ .device = device, .size = size }, error);
}

GsBuffer *
gs_buffer_new_pinned (GsDevice *device, gsize size, GError **error)
{
  return buffer_new ((GsBuffer){ .device = device, .size = size, .pinned = TRUE }, error);
}

GsBuffer *
gs_buffer_new_unified (GsDevice *device, gsize size, GError **error)
{
  return buffer_new ((GsBuffer){ .device = device, .size = size, .unified = TRUE }, error);
}

void
gs_buffer_free (GsBuffer *self)
{
  if (!self)
    return;
  GS_DEVICE_DO (self->device, buffer_release, self);
  gs_object_free (self);
}
