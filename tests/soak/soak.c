/* The soak: many streams with random restarts, size changes and property changes, and every frame
 * checked. Between rounds all streams come to rest, and what the process holds is counted. */
#include "core/context.h"
#include "promises/card-source.h"
#include "promises/census.h"
#include "soak/stream.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A resting stream holds the events of whichever frames were unfinished when it last looked. */
#define OBJECT_SLACK_A_STREAM 16

/* Stalled frames are found sooner; this is for a change of state that never returns. */
#define HANG_SECONDS 400

static struct {
  char *backend;
  double seconds, fps;
  int streams, private_streams, rounds, max_size, seed;
} options = {
  .seconds = 180, .fps = 30, .streams = 32, .private_streams = -1, .rounds = 10, .max_size = 320
};

typedef struct {
  GsStream *stream;
  gint64 end;
  GThread *thread;
} Turn;

static gpointer
take_turn (gpointer data)
{
  const Turn *turn = data;
  gs_stream_run (turn->stream, turn->end);
  return NULL;
}

static void
run_round (GPtrArray *streams)
{
  const double seconds = options.seconds / options.rounds;
  const gint64 end = g_get_monotonic_time () + (gint64) (seconds * G_USEC_PER_SEC);
  g_autofree Turn *turns = g_new0 (Turn, streams->len);

  alarm (seconds + HANG_SECONDS);
  for (guint i = 0; i < streams->len; i++) {
    turns[i] = (Turn){ streams->pdata[i], end, NULL };
    turns[i].thread = g_thread_new ("soak", take_turn, &turns[i]);
  }
  for (guint i = 0; i < streams->len; i++)
    g_thread_join (turns[i].thread);
}

static void
do_nothing (guint task, guint slot, gpointer data)
{
}

/* The pool starts its threads on demand, which might first come after the warm-up. */
static void
start_workers (GstGpusegContext *context)
{
  GsWorkers *workers = gs_device_get_workers (gst_gpuseg_context_get_device (context));
  gs_workers_run (workers, 0, gs_workers_count (workers, 0), do_nothing, NULL);
}

static void
run_rounds (GsSoak *soak)
{
  g_autoptr (GPtrArray) streams = g_ptr_array_new_with_free_func ((GDestroyNotify) gs_stream_free);
  const int lasting = (options.streams + 7) / 8, warm_up = (options.rounds + 4) / 5;
  GsCensus warm = { 0 };

  for (int i = 0; i < options.streams; i++) {
    const GsStreamKind kind = i < lasting       ? GS_STREAM_LASTING
        : i < lasting + options.private_streams ? GS_STREAM_PRIVATE
                                                : GS_STREAM_RESTARTING;
    g_ptr_array_add (streams, gs_stream_new (soak, i, kind, options.seed));
  }

  puts ("round     frames  starts  threads  descriptors  device objects  heap, kB");
  for (int round = 1; round <= options.rounds; round++) {
    const guint compilations = gs_device_counters ().compilations;
    run_round (streams);
    /* With a cold kernel cache the warm-up may take longer, up to half of the rounds. */
    const gboolean warms_up = round <= warm_up ||
        (round <= options.rounds / 2 && gs_device_counters ().compilations != compilations);
    const GsCensus now = gs_census_take ();
    printf ("%5d %10.0f %7.0f %8u %12u %15u %9.0f%s\n", round, (double) soak->frames,
        (double) soak->starts, now.threads, now.descriptors, now.device_objects, now.heap / 1e3,
        warms_up ? "  warm-up" : "");
    if (warms_up)
      warm = now;
    g_autofree char *growth = gs_census_find_growth (&warm, &now, lasting * OBJECT_SLACK_A_STREAM);
    if (growth)
      gs_soak_report (soak, "%s", growth);
  }
}

static gboolean
parse (int argc, char **argv, GError **error)
{
  const GOptionEntry entries[] = {
    { "backend", 0, 0, G_OPTION_ARG_STRING, &options.backend, "The back end", "auto" },
    { "seconds", 0, 0, G_OPTION_ARG_DOUBLE, &options.seconds, "How long to play", "180" },
    { "streams", 0, 0, G_OPTION_ARG_INT, &options.streams, "Pipelines at once", "32" },
    { "private", 0, 0, G_OPTION_ARG_INT, &options.private_streams,
        "How many of them open the device anew at each start (2; on OpenCL 0)", "N" },
    { "fps", 0, 0, G_OPTION_ARG_DOUBLE, &options.fps, "Each stream's pace (0: flat out)", "30" },
    { "max-size", 0, 0, G_OPTION_ARG_INT, &options.max_size, "The largest width and height",
        "320" },
    { "rounds", 0, 0, G_OPTION_ARG_INT, &options.rounds,
        "Times to stop and count; the first fifth are the warm-up", "10" },
    { "seed", 0, 0, G_OPTION_ARG_INT, &options.seed, "Of the random choices (0: any)", "0" },
    { 0 },
  };
  g_autoptr (GOptionContext) parser = g_option_context_new (NULL);

  g_option_context_add_main_entries (parser, entries, NULL);
  if (!g_option_context_parse (parser, &argc, &argv, error))
    return FALSE;
  if (argc > 1)
    return gs_fail (error, GS_ERROR_INVALID, "'%s' is no option; see --help", argv[1]);
  if (!(options.seconds > 0) || options.streams < 1 || options.rounds < 1)
    return gs_fail (error, GS_ERROR_INVALID, "--seconds, --streams and --rounds must be positive");
  if (options.max_size < 64 || options.max_size > 4096)
    return gs_fail (error, GS_ERROR_INVALID, "--max-size must be from 64 to 4096");
  if (!options.seed)
    options.seed = g_random_int_range (1, G_MAXINT32);
  return TRUE;
}

/* Freed blocks that GLib or malloc keep for a thread count as in use, and so look like growth. Both
 * read their settings before main(). */
static void
start_without_caches (char **argv)
{
  if (g_getenv ("G_SLICE") && g_getenv ("GLIBC_TUNABLES"))
    return;
  g_setenv ("G_SLICE", "always-malloc", FALSE);
  g_setenv ("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0", FALSE);
  execv ("/proc/self/exe", argv);
}

int
main (int argc, char **argv)
{
  g_autoptr (GError) error = NULL;
  GstGpusegContext *context = NULL;

  start_without_caches (argv);
  setvbuf (stdout, NULL, _IOLBF, 0);
  g_log_set_always_fatal (G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
  gst_init (NULL, NULL);
  gst_gpuseg_register (NULL);
  gs_card_source_register ();
  if (!parse (argc, argv, &error) ||
      !(context =
              gst_gpuseg_context_new (options.backend ? options.backend : "auto", -1, &error))) {
    fprintf (stderr, "%s\n", error->message);
    return 2;
  }

  GsSoak soak = { .backend = gst_gpuseg_context_get_backend (context),
    .context = gst_gpuseg_context_pack (context, TRUE),
    .fps = options.fps,
    .max_size = options.max_size };
  printf ("%d streams on %s (%s), --seed=%d\n", options.streams, soak.backend,
      gst_gpuseg_context_get_device_name (context), options.seed);
  /* PoCL's compiler keeps a part of every program that it has ever loaded. */
  if (options.private_streams < 0)
    options.private_streams = g_str_equal (soak.backend, "opencl") ? 0 : 2;
  start_workers (context);
  run_rounds (&soak);
  gst_context_unref (soak.context);
  gst_object_unref (context);

  const guint left = gs_census_take ().device_objects;
  if (left)
    gs_soak_report (&soak, "%u device objects are left at the end", left);
  if (!soak.frames)
    gs_soak_report (&soak, "no frame came through");
  printf (
      "%.0f frames, %.0f starts, %.0f ends of stream, %.0f size changes, %.0f property changes: "
      "%.0f findings\n",
      (double) soak.frames, (double) soak.starts, (double) soak.endings, (double) soak.size_changes,
      (double) soak.property_changes, (double) soak.findings);
  return soak.findings ? EXIT_FAILURE : EXIT_SUCCESS;
}
