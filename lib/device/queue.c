/* Queues, and the copies and launches that go into them. */
#include "device/timeline.h"

#define TRACED_COPY(op, ...) \
  GS_TRACED (self, GS_DEVICE_CALL (self->device, error, op, self, __VA_ARGS__), \
      .category = "copy", .name = #op, .unit = "bytes", .amount = size)

GsQueue *
gs_queue_new (GsDevice *device, GError **error)
{
  GsQueue *self = gs_object_new (sizeof *self);
  self->device = device;
  if (!GS_DEVICE_CALL (device, error, queue_open, self)) {
    gs_object_free (self);
    return NULL;
  }
  if (device->timeline)
    self->track = gs_track_new (self);
  if (!gs_device_is_cpu (device))
    gs_exit_add_queue (self);
  return self;
}

GsQueue *
gs_queue_adopt (GsDevice *device, gpointer native, GError **error)
{
  if (gs_device_is_cpu (device)) {
    g_set_error_literal (error, GS_ERROR, GS_ERROR_UNSUPPORTED,
        "the cpu back end has no device memory or queues; map the frame instead");
    return NULL;
  }

  GsQueue *self = gs_object_new (sizeof *self);
  *self = (GsQueue){ .device = device, .native = native, .adopted = TRUE };
  if (!GS_DEVICE_CALL (device, error, queue_open, self))
    g_clear_pointer (&self, gs_object_free);
  return self;
}

gpointer
gs_queue_get_native (const GsQueue *self)
{
  return self->native;
}

void
gs_queue_free (GsQueue *self)
{
  if (!self)
    return;
  if (!self->adopted)
    gs_queue_finish (self, NULL);
  g_clear_pointer (&self->track, gs_track_free);
  if (self->link.data)
    gs_exit_remove_queue (self);
  GS_DEVICE_DO (self->device, queue_release, self);
  gs_object_free (self);
}

GsDevice *
gs_queue_get_device (const GsQueue *self)
{
  return self->device;
}

static gboolean
holds (const GsBuffer *buffer, gsize offset, gsize size)
{
  return !buffer->pinned && offset <= buffer->size && size <= buffer->size - offset;
}

gboolean
gs_queue_upload (
    GsQueue *self, const GsBuffer *to, gsize offset, gconstpointer from, gsize size, GError **error)
{
  g_return_val_if_fail (holds (to, offset, size), FALSE);
  return !size || TRACED_COPY (upload, to, offset, from, size);
}

gboolean
gs_queue_download (
    GsQueue *self, gpointer to, const GsBuffer *from, gsize offset, gsize size, GError **error)
{
  g_return_val_if_fail (holds (from, offset, size), FALSE);
  return !size || TRACED_COPY (download, to, from, offset, size);
}

gboolean
gs_queue_download_flags (GsQueue *self, const GsBuffer *to, const GsBuffer *from, GError **error)
{
  const gsize size = from->size;

  g_return_val_if_fail (to->pinned && to->size == size, FALSE);
  return GS_TRACED (self,
      GS_DEVICE_CALL (self->device, error, download, self, to->data, from, 0, size),
      .category = "copy", .name = "flags", .unit = "bytes", .amount = size);
}

gboolean
gs_queue_copy (GsQueue *self, const GsBuffer *to, gsize to_offset, const GsBuffer *from,
    gsize from_offset, gsize size, GError **error)
{
  g_return_val_if_fail (holds (to, to_offset, size) && holds (from, from_offset, size), FALSE);
  return !size || TRACED_COPY (copy, to, to_offset, from, from_offset, size);
}

gboolean
gs_queue_zero (GsQueue *self, const GsBuffer *buffer, gsize offset, gsize size, GError **error)
{
  g_return_val_if_fail (holds (buffer, offset, size), FALSE);
  return !size || TRACED_COPY (zero, buffer, offset, size);
}

static gboolean
is_empty (GsGrid grid)
{
  return !grid.x || !grid.y || !grid.z;
}

static gboolean
enqueue_launch (GsQueue *self, const GsLaunch *launch, GError **error)
{
  const GsGrid *grid = &launch->grid;

  if (GS_TRACED (self, GS_DEVICE_CALL (self->device, error, launch, self, launch),
          .category = "kernel", .name = launch->kernel->name, .unit = "groups",
          .amount = (guint64) grid->x * grid->y * grid->z))
    return TRUE;
  g_prefix_error (error, "cannot launch %s: ", launch->kernel->name);
  return FALSE;
}

gboolean
gs_queue_launch (
    GsQueue *self, GsKernel *kernel, GsGrid grid, const GsArg *args, guint n_args, GError **error)
{
  g_return_val_if_fail (n_args <= GS_MAX_ARGS, FALSE);
  return is_empty (grid) ||
      enqueue_launch (self, &(GsLaunch){ kernel, grid, args, n_args, FALSE }, error);
}

GsSequence *
gs_sequence_new (GsDevice *device)
{
  GsSequence *self = gs_object_new (sizeof *self);
  self->device = device;
  self->launches = g_array_new (FALSE, FALSE, sizeof (GsLaunch));
  self->storage = g_ptr_array_new_with_free_func (g_free);
  self->kernels = g_ptr_array_new_with_free_func ((GDestroyNotify) gs_kernel_free);
  return self;
}

static gpointer
keep (GsSequence *self, gconstpointer data, gsize size)
{
  gpointer copy = g_memdup2 (data, size);
  g_ptr_array_add (self->storage, copy);
  return copy;
}

void
gs_sequence_add (GsSequence *self, GsKernel *kernel, GsGrid grid, const GsArg *args, guint n_args)
{
  g_return_if_fail (!self->sealed && n_args <= GS_MAX_ARGS);
  if (is_empty (grid))
    return;

  GsArg *kept = keep (self, args, n_args * sizeof *args);
  for (guint i = 0; i < n_args; i++) {
    if (args[i].value)
      kept[i].value = keep (self, args[i].value, args[i].size);
  }
  GsLaunch launch = { kernel, grid, kept, n_args, FALSE };
  g_array_append_val (self->launches, launch);
}

void
gs_sequence_overlap_last (GsSequence *self)
{
  g_return_if_fail (!self->sealed && self->launches->len > 0);
  g_array_index (self->launches, GsLaunch, self->launches->len - 1).overlaps = TRUE;
}

/* An OpenCL kernel keeps its arguments, so with one for each launch they are set only once. */
static gboolean
copy_kernels (GsSequence *self, GError **error)
{
  for (guint i = 0; i < self->launches->len; i++) {
    GsLaunch *launch = &g_array_index (self->launches, GsLaunch, i);
    const GsKernel *kernel = launch->kernel;
    GsKernel *copy =
        gs_kernel_new (kernel->program, kernel->name, kernel->group_x, kernel->group_y, error);

    if (!copy)
      return FALSE;
    g_ptr_array_add (self->kernels, launch->kernel = copy);
  }
  return TRUE;
}

gboolean
gs_sequence_seal (GsSequence *self, GError **error)
{
  const GsBackendOps *ops = self->device->ops;

  g_return_val_if_fail (!self->sealed, FALSE);
  self->sealed = !self->launches->len ||
      (ops->sequence_seal ? GS_DEVICE_CALL (self->device, error, sequence_seal, self)
                          : copy_kernels (self, error));
  return self->sealed;
}

void
gs_sequence_free (GsSequence *self)
{
  if (!self)
    return;
  if (self->handle)
    GS_DEVICE_DO (self->device, sequence_release, self);
  g_array_unref (self->launches);
  g_ptr_array_unref (self->storage);
  g_ptr_array_unref (self->kernels);
  gs_object_free (self);
}

gboolean
gs_queue_run (GsQueue *self, GsSequence *sequence, GError **error)
{
  g_return_val_if_fail (sequence->sealed, FALSE);

  if (sequence->handle)
    return GS_TRACED (self, GS_DEVICE_CALL (self->device, error, sequence_run, self, sequence),
        .category = "kernel", .name = "network", .unit = "kernels",
        .amount = sequence->launches->len);
  for (guint i = 0; i < sequence->launches->len; i++) {
    GsLaunch *launch = &g_array_index (sequence->launches, GsLaunch, i);
    if (!enqueue_launch (self, launch, error))
      return FALSE;
    launch->n_args = 0; /* see copy_kernels() */
  }
  return TRUE;
}
