/* The CPU as a device: buffers are host memory, and a queue does each thing as it is asked. */
#include "device/backend.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

static void
read_name (GsDeviceInfo *info)
{
  g_autofree char *text = NULL;
  g_file_get_contents ("/proc/cpuinfo", &text, NULL, NULL);
  char *name = text ? strstr (text, "model name\t: ") : NULL;
  struct utsname system;

  if (name) {
    name = strchr (name, ':') + 2;
    name[strcspn (name, "\n")] = '\0';
    g_strlcpy (info->name, name, sizeof info->name);
  } else {
    g_snprintf (info->name, sizeof info->name, "%s CPU", uname (&system) ? "host" : system.machine);
  }
}

static gboolean
cpu_list (GArray *infos, GError **error)
{
  g_autoptr (GsWorkers) workers = gs_workers_new ();
  GsDeviceInfo info = {
    .integrated = TRUE,
    .compute_units = gs_workers_count (workers, 0),
    .memory = (guint64) sysconf (_SC_PHYS_PAGES) * sysconf (_SC_PAGESIZE),
  };
  info.max_buffer_size = info.memory;
  read_name (&info);
  g_array_append_val (infos, info);
  return TRUE;
}

static gboolean
cpu_open (GsDevice *device, GError **error)
{
  return TRUE;
}

static void
cpu_close (GsDevice *device)
{
}

static gboolean
cpu_buffer_alloc (GsBuffer *buffer, GError **error)
{
  if (posix_memalign (&buffer->handle, GS_BUFFER_ALIGNMENT, buffer->size) != 0)
    return gs_fail (error, GS_ERROR_NO_MEMORY, "out of memory");
  buffer->data = buffer->handle;
  return TRUE;
}

static void
cpu_buffer_release (GsBuffer *buffer)
{
  free (buffer->handle);
}

static gboolean
cpu_queue_open (GsQueue *queue, GError **error)
{
  return TRUE;
}

static void
cpu_queue_release (GsQueue *queue)
{
}

static gboolean
cpu_upload (GsQueue *queue, const GsBuffer *to, gsize offset, gconstpointer from, gsize size,
    GError **error)
{
  memcpy (to->data + offset, from, size);
  return TRUE;
}

static gboolean
cpu_download (
    GsQueue *queue, gpointer to, const GsBuffer *from, gsize offset, gsize size, GError **error)
{
  memcpy (to, from->data + offset, size);
  return TRUE;
}

static gboolean
cpu_copy (GsQueue *queue, const GsBuffer *to, gsize to_offset, const GsBuffer *from,
    gsize from_offset, gsize size, GError **error)
{
  memcpy (to->data + to_offset, from->data + from_offset, size);
  return TRUE;
}

static gboolean
cpu_zero (GsQueue *queue, const GsBuffer *buffer, gsize offset, gsize size, GError **error)
{
  memset (buffer->data + offset, 0, size);
  return TRUE;
}

static gboolean
cpu_signal_or_wait (GsQueue *queue, GsEvent *event, GError **error)
{
  return TRUE;
}

static gboolean
cpu_event_poll (GsEvent *event, GError **error)
{
  return TRUE;
}

static void
cpu_event_release (GsEvent *event)
{
}

const GsBackendOps gs_cpu_ops = {
  .list = cpu_list,
  .open = cpu_open,
  .close = cpu_close,
  .buffer_alloc = cpu_buffer_alloc,
  .buffer_release = cpu_buffer_release,
  .queue_open = cpu_queue_open,
  .queue_release = cpu_queue_release,
  .upload = cpu_upload,
  .download = cpu_download,
  .copy = cpu_copy,
  .zero = cpu_zero,
  .signal = cpu_signal_or_wait,
  .wait = cpu_signal_or_wait,
  .event_poll = cpu_event_poll,
  .event_release = cpu_event_release,
};
