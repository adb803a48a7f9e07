#include "bench/calls.h"

#include "device/backend.h"

#include <time.h>

/* X (the call, its arguments, its parameters before the GError) */
#define CALLS(X) \
  X (upload, (queue, to, offset, from, size, error), GsQueue *queue, const GsBuffer *to, \
      gsize offset, gconstpointer from, gsize size) \
  X (download, (queue, to, from, offset, size, error), GsQueue *queue, gpointer to, \
      const GsBuffer *from, gsize offset, gsize size) \
  X (launch, (queue, launch, error), GsQueue *queue, const GsLaunch *launch) \
  X (sequence_run, (queue, sequence, error), GsQueue *queue, GsSequence *sequence) \
  X (signal, (queue, event, error), GsQueue *queue, GsEvent *event) \
  X (wait, (queue, event, error), GsQueue *queue, GsEvent *event) \
  X (event_poll, (event, error), GsEvent *event)

typedef struct {
  const char *name;
  gint64 count, ns;
} Tally;

static const GsBackendOps *real;
static _Thread_local gboolean is_counting;

gint64
gs_now_ns (void)
{
  struct timespec now;
  clock_gettime (CLOCK_MONOTONIC, &now);
  return now.tv_sec * G_GINT64_CONSTANT (1000000000) + now.tv_nsec;
}

static void
note (Tally *tally, gint64 start)
{
  if (!is_counting)
    return;
  tally->ns += gs_now_ns () - start;
  tally->count++;
}

#define DEFINE(call, arguments, ...) \
  static Tally call##_tally = { #call, 0, 0 }; \
  static gboolean time_##call (__VA_ARGS__, GError **error) \
  { \
    const gint64 start = gs_now_ns (); \
    const gboolean result = real->call arguments; \
    note (&call##_tally, start); \
    return result; \
  }
CALLS (DEFINE)

static Tally event_release_tally = { "event_release", 0, 0 };

static void
time_event_release (GsEvent *event)
{
  const gint64 start = gs_now_ns ();
  real->event_release (event);
  note (&event_release_tally, start);
}

void
gs_calls_install (GsDevice *device)
{
  static GsBackendOps ops;

  real = device->ops;
  ops = *real;
#define INSTALL(call, ...) ops.call = ops.call ? time_##call : NULL;
  CALLS (INSTALL)
  INSTALL (event_release, )
  device->ops = &ops;
}

void
gs_calls_count (gboolean counting)
{
  is_counting = counting;
}

char *
gs_calls_report (guint n_frames)
{
#define ADDRESS(call, ...) &call##_tally,
  const Tally *tallies[] = { CALLS (ADDRESS) ADDRESS (event_release, ) };
  GString *text = g_string_new ("{");

  for (guint i = 0; i < G_N_ELEMENTS (tallies); i++) {
    if (tallies[i]->count)
      g_string_append_printf (text, "%s\"%s\": [%.1f, %.1f]", text->len > 1 ? ", " : "",
          tallies[i]->name, (double) tallies[i]->count / n_frames, tallies[i]->ns / 1e3 / n_frames);
  }
  return g_string_free (g_string_append_c (text, '}'), FALSE);
}
