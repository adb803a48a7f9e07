#include "run/report.h"

#include "base/error.h"
#include "base/escape.h"
#include "base/json.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define BAR_WIDTH 30
#define LOG_SECONDS 5
#define LIVE_LOG_SECONDS 60

gboolean
gs_run_open_events (GsRunReport *report, const char *path, GError **error)
{
  report->events.fd = g_str_equal (path, "-")
      ? fcntl (STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
      : open (path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  return report->events.fd >= 0 ||
      gs_fail (error, GS_ERROR_INVALID, "cannot write %s: %s", path, g_strerror (errno));
}

static cJSON *
start_event (const char *name)
{
  cJSON *event = cJSON_CreateObject ();

  gs_json_add_text (event, "event", name);
  gs_json_add_real (event, "time", (double) g_get_real_time () / G_TIME_SPAN_SECOND, 3);
  return event;
}

/* The work goes on if nobody listens any more. */
static void
send_event (GsRunReport *report, const cJSON *event)
{
  g_autoptr (GString) line = g_string_new (NULL);

  gs_json_append (line, event);
  g_string_append_c (line, '\n');
  if (report->events.fd >= 0)
    gs_run_file_write (&report->events, (const guint8 *) line->str, line->len, NULL);
}

void
gs_run_close_events (GsRunReport *report, const GError *error)
{
  if (error)
    gs_run_report (report, "failed", "message", error->message, NULL);
  else
    gs_run_report (report, "done", NULL);
  if (report->events.fd >= 0)
    close (report->events.fd);
  report->events.fd = -1;
}

void
gs_run_report (GsRunReport *report, const char *name, ...)
{
  g_autoptr (cJSON) event = start_event (name);
  va_list pairs;

  va_start (pairs, name);
  for (const char *key; (key = va_arg (pairs, const char *));)
    gs_json_add_text (event, key, va_arg (pairs, const char *));
  va_end (pairs);
  send_event (report, event);
}

void
gs_run_say (GsRunReport *report, const char *event, const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  g_autofree char *message = g_strdup_vprintf (format, arguments);
  va_end (arguments);
  if (!report->is_quiet) {
    gs_run_erase_progress ();
    gs_print (stderr, "%s\n", message);
  }
  gs_run_report (report, event, "message", message, NULL);
}

static void
print_progress (const GsRunProgress *progress, gint64 now, gboolean stays)
{
  const double done = CLAMP (progress->done, 0, 1);
  const double seconds = (double) (now - progress->start) / G_TIME_SPAN_SECOND;
  g_autoptr (GString) line = g_string_new (isatty (STDERR_FILENO) ? "\r" : "");
  g_autofree char *bar = g_strnfill (done * BAR_WIDTH, '#');

  if (progress->done < 0)
    g_string_append_printf (
        line, "[%d:%02d:%02d]", (int) seconds / 3600, (int) seconds / 60 % 60, (int) seconds % 60);
  else
    g_string_append_printf (line, "[%-*s] %3d%%", BAR_WIDTH, bar, (int) (done * 100));
  g_string_append_printf (line, "  %" G_GUINT64_FORMAT " %s%s, %.1f a second", progress->count,
      progress->thing, progress->count == 1 ? "" : "s", progress->count / seconds);
  if (progress->dropped)
    g_string_append_printf (line, ", %" G_GUINT64_FORMAT " dropped", progress->dropped);
  fprintf (stderr, "%s %s", line->str, stays ? "\n" : "");
}

void
gs_run_show_progress (GsRunReport *report, GsRunProgress *progress, gboolean is_last)
{
  const gint64 now = g_get_monotonic_time ();
  const gint64 pause = (progress->done < 0 ? LIVE_LOG_SECONDS : LOG_SECONDS) * G_TIME_SPAN_SECOND;

  if (!report->is_quiet &&
      (is_last || isatty (STDERR_FILENO) ||
          now - MAX (progress->logged, progress->start) >= pause)) {
    print_progress (progress, now, is_last || !isatty (STDERR_FILENO));
    progress->logged = now;
  }
  if (is_last || now - MAX (progress->reported, progress->start) >= G_TIME_SPAN_SECOND) {
    g_autoptr (cJSON) event = start_event ("progress");

    gs_json_add_integer (event, "frames", progress->count);
    gs_json_add_integer (event, "dropped", progress->dropped);
    if (progress->done < 0)
      cJSON_AddNullToObject (event, "done");
    else
      gs_json_add_real (event, "done", MIN (progress->done, 1), 3);
    send_event (report, event);
    progress->reported = now;
  }
}

void
gs_run_erase_progress (void)
{
  if (isatty (STDERR_FILENO))
    fputs ("\r\033[K", stderr);
}
