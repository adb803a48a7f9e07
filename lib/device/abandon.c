/* Giving up a device whose work does not end.
 *
 * No driver can cancel work. Releasing an object would wait for that work, or free memory that it
 * may yet write. So the device gets a vtable that refuses whatever is new and releases nothing. */
#include "device/backend.h"

static gboolean
refuse (const GsDevice *device, GError **error)
{
  return gs_fail (error, GS_ERROR_DEVICE,
      "the device was given up, because work on it did not end within %u seconds",
      device->timeout_seconds);
}

/* clang-format off */
static gboolean no_buffer (GsBuffer *buffer, GError **error) { return refuse (buffer->device, error); }
static gboolean no_queue (GsQueue *queue, GError **error) { return refuse (queue->device, error); }
static gboolean no_upload (GsQueue *queue, const GsBuffer *to, gsize offset, gconstpointer from, gsize size, GError **error) { return refuse (queue->device, error); }
static gboolean no_download (GsQueue *queue, gpointer to, const GsBuffer *from, gsize offset, gsize size, GError **error) { return refuse (queue->device, error); }
static gboolean no_copy (GsQueue *queue, const GsBuffer *to, gsize to_offset, const GsBuffer *from, gsize from_offset, gsize size, GError **error) { return refuse (queue->device, error); }
static gboolean no_zero (GsQueue *queue, const GsBuffer *buffer, gsize offset, gsize size, GError **error) { return refuse (queue->device, error); }
static gboolean no_event (GsQueue *queue, GsEvent *event, GError **error) { return refuse (queue->device, error); }
static gboolean no_compile (GsProgram *program, const char *source, GBytes **binary, GError **error) { return refuse (program->device, error); }
static gboolean no_load (GsProgram *program, GBytes *binary, GError **error) { return refuse (program->device, error); }
static gboolean no_kernel (GsKernel *kernel, GError **error) { return refuse (kernel->program->device, error); }
static gboolean no_launch (GsQueue *queue, const GsLaunch *launch, GError **error) { return refuse (queue->device, error); }
static gboolean no_seal (GsSequence *sequence, GError **error) { return refuse (sequence->device, error); }
static gboolean no_run (GsQueue *queue, GsSequence *sequence, GError **error) { return refuse (queue->device, error); }

static void keep_device (GsDevice *device) { }
static void keep_buffer (GsBuffer *buffer) { }
static void keep_queue (GsQueue *queue) { }
static void keep_event (GsEvent *event) { }
static void keep_program (GsProgram *program) { }
static void keep_kernel (GsKernel *kernel) { }
static void keep_sequence (GsSequence *sequence) { }
/* clang-format on */

void
gs_device_abandon (GsDevice *self)
{
  if (atomic_exchange (&self->abandoned, TRUE))
    return;

  GsBackendOps *ops = &self->abandoned_ops;
  *ops = *self->ops;
  ops->close = keep_device;
  ops->buffer_alloc = no_buffer;
  ops->buffer_release = keep_buffer;
  ops->queue_open = no_queue;
  ops->queue_release = ops->queue_drain = keep_queue;
  ops->upload = no_upload;
  ops->download = no_download;
  ops->copy = no_copy;
  ops->zero = no_zero;
  ops->signal = ops->wait = no_event;
  ops->event_release = keep_event;
  ops->program_compile = no_compile;
  ops->program_load = no_load;
  ops->program_release = keep_program;
  ops->kernel_open = no_kernel;
  ops->kernel_release = keep_kernel;
  ops->launch = no_launch;
  ops->sequence_seal = no_seal;
  ops->sequence_run = no_run;
  ops->sequence_release = keep_sequence;
  ops->span_stamp = NULL;
  ops->span_release = NULL;
  self->ops = ops;
}

gboolean
gs_device_is_abandoned (const GsDevice *self)
{
  return self->abandoned;
}
