/* Keeps a job connected to its stream, on a thread of its own. */
#include "run/capture.h"

#define FIRST_DELAY_MS 500
#define LONGEST_DELAY_MS 15000
/* A camera that goes again sooner than this is given longer each time. */
#define STEADY_SECONDS 10

struct GsRunLive {
  GsRunStream stream;
  GThread *thread;
  GError *error; /* that has cut a recording short */
};

static void
rest (GsRunLive *live, int milliseconds)
{
  for (; milliseconds > 0 && !g_atomic_int_get (&live->stream.is_stopping); milliseconds -= 50)
    g_usleep (50 * G_TIME_SPAN_MILLISECOND);
}

/* Returns once there is no point in trying again. What has never answered is more likely mistyped
 * than down. */
static gboolean
keep_connected (GsRunLive *live, GError **error)
{
  GsRunStream *stream = &live->stream;
  const char *name = stream->job->source->name;

  for (int delay = FIRST_DELAY_MS; !g_atomic_int_get (&stream->is_stopping);
       delay = MIN (2 * delay, LONGEST_DELAY_MS)) {
    const guint before = stream->n_connections;
    const gint64 start = g_get_monotonic_time ();
    g_autoptr (GError) loss = NULL;

    if (gs_run_capture (stream, &loss) || g_atomic_int_get (&stream->is_stopping))
      break;
    if (!stream->n_connections || stream->has_length) {
      g_propagate_prefixed_error (error, g_steal_pointer (&loss), "cannot read %s: ", name);
      return FALSE;
    }

    const gboolean was_connected = stream->n_connections != before;
    if (was_connected && g_get_monotonic_time () - start > STEADY_SECONDS * G_TIME_SPAN_SECOND)
      delay = FIRST_DELAY_MS;
    if (was_connected)
      gs_run_say (stream->job->request->report, "lost", "Lost %s: %s; reconnecting in %g s.", name,
          loss->message, delay / 1000.0);
    else
      gs_run_say (stream->job->request->report, "retry", "Still no %s: %s; trying again in %g s.",
          name, loss->message, delay / 1000.0);
    rest (live, delay);
  }
  return TRUE;
}

static gpointer
run_thread (gpointer data)
{
  GsRunLive *live = data;

  keep_connected (live, &live->error);
  if (!gs_run_feed_end (live->stream.feed) && live->error)
    gs_run_fail (live->stream.job, live->error);
  return NULL;
}

GsRunLive *
gs_run_live_start (GsRunJob *job)
{
  GsRunLive *live = g_new (GsRunLive, 1);

  *live = (GsRunLive){ .stream = { .job = job, .feed = gs_run_feed_new (job) } };
  live->thread = g_thread_new ("gpuseg-live", run_thread, live);
  return live;
}

gboolean
gs_run_live_stop (GsRunLive *live)
{
  g_atomic_int_set (&live->stream.is_stopping, TRUE);
  return gs_run_feed_end (live->stream.feed);
}

gboolean
gs_run_live_finish (GsRunLive *live, GError **error)
{
  gs_run_live_stop (live);
  g_thread_join (live->thread);
  gs_run_feed_free (live->stream.feed);

  const gboolean ok = !live->error;
  if (!ok)
    g_propagate_error (error, live->error);
  g_free (live);
  return ok;
}
