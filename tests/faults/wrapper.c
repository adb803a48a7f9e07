#include "faults/wrapper.h"

#include "device/backend.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
extern const GsBackendOps __real_gs_cuda_ops, __real_gs_opencl_ops, __real_gs_cpu_ops;
GsBackendOps __wrap_gs_cuda_ops, __wrap_gs_opencl_ops, __wrap_gs_cpu_ops;
/* NOLINTEND(bugprone-reserved-identifier) */

static const struct {
  const GsBackendOps *real;
  GsBackendOps *wrapped;
} tables[] = {
  [GS_BACKEND_CUDA] = { &__real_gs_cuda_ops, &__wrap_gs_cuda_ops },
  [GS_BACKEND_OPENCL] = { &__real_gs_opencl_ops, &__wrap_gs_opencl_ops },
  [GS_BACKEND_CPU] = { &__real_gs_cpu_ops, &__wrap_gs_cpu_ops },
};

static GMutex lock;
static guint countdown;
static gboolean is_lasting;
static const char *first_failure;
static atomic_bool kernels_broken;

static _Atomic gint64 launch_cost;
static gint64 busy_until;
static GHashTable *deadlines; /* of events, while slowed down */

/* Real frames vary, above all on a busy CPU. */
static gint64
next_cost (void)
{
  static const double shares[] = { 1, 0.6, 1.4, 1.3, 0.7, 1.1, 0.8, 0.9, 1.5, 0.7, 1 };
  static atomic_uint count;
  return launch_cost * shares[count++ % G_N_ELEMENTS (shares)];
}

static const GsBackendOps *
real (const GsDevice *device)
{
  return tables[device->info.backend].real;
}

/* Counts a call, and fails it if that is due. */
static gboolean
passes (const char *call, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);

  if (first_failure ? !is_lasting : !countdown || --countdown)
    return TRUE;
  if (!first_failure)
    first_failure = call;
  return gs_fail (error, g_str_equal (call, "buffer_alloc") ? GS_ERROR_NO_MEMORY : GS_ERROR_DEVICE,
      "injected fault in %s", call);
}

/* X (the call, its device, its arguments, its parameters before the GError) */
#define PLAIN_CALLS(X) \
  X (open, device, (device, error), GsDevice *device) \
  X (buffer_alloc, buffer->device, (buffer, error), GsBuffer *buffer) \
  X (queue_open, queue->device, (queue, error), GsQueue *queue) \
  X (upload, queue->device, (queue, to, offset, from, size, error), GsQueue *queue, \
      const GsBuffer *to, gsize offset, gconstpointer from, gsize size) \
  X (download, queue->device, (queue, to, from, offset, size, error), GsQueue *queue, gpointer to, \
      const GsBuffer *from, gsize offset, gsize size) \
  X (copy, queue->device, (queue, to, to_offset, from, from_offset, size, error), GsQueue *queue, \
      const GsBuffer *to, gsize to_offset, const GsBuffer *from, gsize from_offset, gsize size) \
  X (zero, queue->device, (queue, buffer, offset, size, error), GsQueue *queue, \
      const GsBuffer *buffer, gsize offset, gsize size) \
  X (wait, queue->device, (queue, event, error), GsQueue *queue, GsEvent *event) \
  X (kernel_open, kernel->program->device, (kernel, error), GsKernel *kernel) \
  X (sequence_seal, sequence->device, (sequence, error), GsSequence *sequence) \
  X (sequence_run, queue->device, (queue, sequence, error), GsQueue *queue, GsSequence *sequence)

#define DEFINE(call, device, arguments, ...) \
  static gboolean wrap_##call (__VA_ARGS__, GError **error) \
  { \
    return passes (#call, error) && real (device)->call arguments; \
  }
PLAIN_CALLS (DEFINE)

static gboolean
wrap_program_load (GsProgram *program, GBytes *binary, GError **error)
{
  return !kernels_broken && passes ("program_load", error) &&
      real (program->device)->program_load (program, binary, error);
}

static gboolean
wrap_program_compile (GsProgram *program, const char *source, GBytes **binary, GError **error)
{
  g_autofree char *text = g_strconcat (
      source, kernels_broken ? "\nfirst_typo first;\nsecond_typo second;\n" : "", NULL);
  return passes ("program_compile", error) &&
      real (program->device)->program_compile (program, text, binary, error);
}

static gboolean
wrap_launch (GsQueue *queue, const GsLaunch *launch, GError **error)
{
  g_mutex_lock (&lock);
  busy_until = MAX (busy_until, g_get_monotonic_time ()) + next_cost ();
  g_mutex_unlock (&lock);
  return passes ("launch", error) && real (queue->device)->launch (queue, launch, error);
}

static gboolean
wrap_signal (GsQueue *queue, GsEvent *event, GError **error)
{
  if (launch_cost && gs_device_is_cpu (queue->device))
    g_usleep (next_cost ());
  g_mutex_lock (&lock);
  if (launch_cost)
    g_hash_table_insert (deadlines, event, g_memdup2 (&busy_until, sizeof busy_until));
  g_mutex_unlock (&lock);
  return passes ("signal", error) && real (queue->device)->signal (queue, event, error);
}

static gboolean
is_held_back (const GsEvent *event)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  const gint64 *deadline = g_hash_table_lookup (deadlines, event);
  return deadline && g_get_monotonic_time () < *deadline;
}

static gboolean
wrap_event_poll (GsEvent *event, GError **error)
{
  if (is_held_back (event) || !real (event->device)->event_poll (event, error))
    return FALSE;
  if (!*error)
    passes ("event_poll", error);
  return TRUE;
}

void
gs_wrapper_install (void)
{
  deadlines = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  for (GsBackend backend = GS_BACKEND_CUDA; backend <= GS_BACKEND_CPU; backend++) {
    GsBackendOps *ops = tables[backend].wrapped;
    *ops = *tables[backend].real;
#define INSTALL(call, ...) ops->call = ops->call ? wrap_##call : NULL;
    PLAIN_CALLS (INSTALL)
    INSTALL (program_load, )
    INSTALL (program_compile, )
    INSTALL (launch, )
    INSTALL (signal, )
    INSTALL (event_poll, )
  }
}

void
gs_wrapper_fail (guint nth, gboolean lasting)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  countdown = nth;
  is_lasting = lasting;
  first_failure = NULL;
}

const char *
gs_wrapper_heal (void)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  countdown = 0;
  return g_steal_pointer (&first_failure);
}

void
gs_wrapper_break_kernels (gboolean broken)
{
  kernels_broken = broken;
}

void
gs_wrapper_slow_down (gint64 microseconds)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  launch_cost = microseconds;
  g_hash_table_remove_all (deadlines);
}
