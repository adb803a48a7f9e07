#include "base/trace.h"

#include "base/escape.h"
#include "base/json.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

/* Each event starts with a comma, and each write replaces the tail. */
#define HEAD "[{\"ph\":\"M\",\"name\":\"writer\",\"pid\":0,\"args\":{\"name\":\"gpuseg\"}}"
#define TAIL "\n]\n"

/* Kept for the life of the process, so that a restarted pipeline adds to its earlier timeline. */
struct GsTrace {
  GsTrace *next;
  char *path;
  guint users;
  int fd;       /* while there are users */
  off_t length; /* without the tail */
  gboolean full;
};

static GMutex lock;
static GsTrace *traces;

static gboolean
write_at (int fd, const char *data, gsize size, off_t offset)
{
  while (size) {
    ssize_t written = pwrite (fd, data, size, offset);
    if (written < 0 && errno == EINTR)
      continue;
    if (written <= 0)
      return FALSE;
    data += written;
    offset += written;
    size -= written;
  }
  return TRUE;
}

static gboolean
open_file (GsTrace *self, GError **error)
{
  const off_t tail = strlen (TAIL);

  /* Without O_NONBLOCK, a named pipe would hang here instead of failing below. */
  self->fd = open (self->path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
  if (self->fd >= 0 && self->length && lseek (self->fd, 0, SEEK_END) == self->length + tail)
    return TRUE;

  self->length = strlen (HEAD);
  self->full = FALSE;
  if (self->fd >= 0 && ftruncate (self->fd, 0) == 0 &&
      write_at (self->fd, HEAD TAIL, self->length + tail, 0))
    return TRUE;

  const char *reason = errno == EINVAL ? "it is no regular file" : g_strerror (errno);
  if (self->fd >= 0)
    close (self->fd);
  self->length = 0;
  return gs_fail (error, GS_ERROR_INVALID, "GPUSEG_TRACE: cannot write %s: %s", self->path, reason);
}

gboolean
gs_trace_open (GsTrace **trace, GError **error)
{
  const char *path = g_getenv ("GPUSEG_TRACE");

  *trace = NULL;
  if (!path || !*path)
    return TRUE;

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  GsTrace *self = traces;
  while (self && !g_str_equal (self->path, path))
    self = self->next;
  if (!self) {
    self = g_new (GsTrace, 1);
    *self = (GsTrace){ .next = traces, .path = g_strdup (path) };
    traces = self;
  }
  if (!self->users && !open_file (self, error))
    return FALSE;
  self->users++;
  *trace = self;
  return TRUE;
}

void
gs_trace_close (GsTrace *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  if (--self->users == 0)
    close (self->fd);
}

guint
gs_trace_new_id (void)
{
  static atomic_uint last;
  return ++last;
}

static cJSON *
new_event (const char *phase, GsTraceRow row, const char *name)
{
  cJSON *event = cJSON_CreateObject ();

  gs_json_add_text (event, "ph", phase);
  gs_json_add_integer (event, "pid", row.group);
  gs_json_add_integer (event, "tid", row.row);
  gs_json_add_text (event, "name", name);
  return event;
}

static void
add_microseconds (cJSON *event, const char *key, gint64 ns)
{
  gs_json_add_real (event, key, (double) MAX (ns, 0) / 1000, 3);
}

void
gs_trace_add_name (GString *batch, GsTraceRow row, const char *name)
{
  g_autoptr (cJSON) event = new_event ("M", row, row.row ? "thread_name" : "process_name");

  gs_json_add_text (gs_json_add_object (event, "args"), "name", name);
  gs_json_append (g_string_append (batch, ",\n"), event);
}

void
gs_trace_add_span (GString *batch, GsTraceRow row, const GsTraceSpan *span)
{
  g_autoptr (cJSON) event = new_event ("X", row, span->name);

  gs_json_add_text (event, "cat", span->category);
  add_microseconds (event, "ts", span->start_ns);
  add_microseconds (event, "dur", span->end_ns - span->start_ns);
  if (span->unit)
    gs_json_add_integer (gs_json_add_object (event, "args"), span->unit, (gint64) span->amount);
  gs_json_append (g_string_append (batch, ",\n"), event);
}

static void
cut_short (GsTrace *self)
{
  const char *reason = g_strerror (errno);
  g_autofree char *shown = gs_escape (self->path);

  g_message ("GPUSEG_TRACE: %s ends early: %s", shown, reason);
  self->full = TRUE;
  if (ftruncate (self->fd, self->length + strlen (TAIL)) == 0)
    write_at (self->fd, TAIL, strlen (TAIL), self->length);
}

void
gs_trace_write (GsTrace *self, GString *batch)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  const gsize size = batch->len;

  if (size && !self->full) {
    g_string_append (batch, TAIL);
    if (write_at (self->fd, batch->str, batch->len, self->length))
      self->length += size;
    else
      cut_short (self);
  }
  g_string_truncate (batch, 0);
}
