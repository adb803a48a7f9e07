/* gpuseg bench: the time of inferences that run back to back on one queue. */
#include "base/compare.h"
#include "commands.h"
#include "session.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define N_BATCHES 9
#define WHOLE_NETWORK G_MAXUINT
#define LAYER_SECONDS 0.02

typedef struct {
  double median_us, min_us, max_us;
  double cpu_us; /* of the whole process, for each run */
  guint n_runs;
} Timing;

static double
now_us (clockid_t clock)
{
  struct timespec time;
  clock_gettime (clock, &time);
  return (double) time.tv_sec * 1e6 + (double) time.tv_nsec / 1e3;
}

/* The queue is waited for only at the end, so launches overlap with the device's work. */
static gboolean
time_batch (GsSession *session, guint step, guint n_runs, double *us, GError **error)
{
  double start = now_us (CLOCK_MONOTONIC);

  for (guint i = 0; i < n_runs; i++)
    if (!(step == WHOLE_NETWORK ? gs_plan_run (session->plan, session->queue, error)
                                : gs_plan_run_step (session->plan, session->queue, step, error)))
      return FALSE;
  if (!gs_queue_finish (session->queue, error))
    return FALSE;
  *us = (now_us (CLOCK_MONOTONIC) - start) / n_runs;
  return TRUE;
}

/* Warms up with ever longer batches, until one takes its share of @seconds. */
static gboolean
measure (GsSession *session, guint step, double seconds, Timing *timing, GError **error)
{
  double batches[N_BATCHES], us;
  guint n_runs = 1;

  if (!time_batch (session, step, 1, &us, error))
    return FALSE;
  for (;; n_runs *= 2) {
    if (!time_batch (session, step, n_runs, &us, error))
      return FALSE;
    if (us * n_runs * 1.5 >= seconds * 1e6 / N_BATCHES || n_runs >= 1 << 16)
      break;
  }

  double cpu_start = now_us (CLOCK_PROCESS_CPUTIME_ID);
  for (guint i = 0; i < N_BATCHES; i++)
    if (!time_batch (session, step, n_runs, &batches[i], error))
      return FALSE;
  qsort (batches, N_BATCHES, sizeof *batches, gs_compare_doubles);
  n_runs *= N_BATCHES;
  *timing = (Timing){ batches[N_BATCHES / 2], batches[0], batches[N_BATCHES - 1],
    (now_us (CLOCK_PROCESS_CPUTIME_ID) - cpu_start) / n_runs, n_runs };
  return TRUE;
}

static void
print_json_text (const char *key, const char *text)
{
  g_autofree char *valid = g_utf8_make_valid (text, -1);

  printf ("\"%s\": \"", key);
  for (const char *c = valid; *c; c++)
    printf (*c == '"' || *c == '\\' ? "\\%c" : (guchar) *c < ' ' ? "\\u%04x" : "%c", *c);
  printf ("\", ");
}

static void
print_json (const GsSession *session, const Timing *whole, const Timing *layers)
{
  const GsDeviceInfo *device = gs_device_get_info (session->device);
  const GsPlanInfo *info = gs_plan_get_info (session->plan);

  printf ("{");
  print_json_text ("model", session->model->path);
  print_json_text ("backend", gs_backend_name (device->backend));
  print_json_text ("device", device->name);
  print_json_text ("engine", info->engine);
  print_json_text ("precision", gs_type_name (info->compute_type));
  printf ("\"threads\": %u, \"macs\": %" G_GUINT64_FORMAT ", \"steps\": %u, ",
      gs_workers_count (gs_device_get_workers (session->device), MAX (session->n_threads, 0)),
      gs_graph_count_macs (gs_plan_get_graph (session->plan)), info->n_steps);
  printf ("\"arena_bytes\": %" G_GSIZE_FORMAT ", \"weight_bytes\": %" G_GSIZE_FORMAT ", ",
      info->arena_bytes, info->weight_bytes);
  printf ("\"runs\": %u, \"median_us\": %.2f, \"min_us\": %.2f, \"max_us\": %.2f, \"cpu_us\": %.2f",
      whole->n_runs, whole->median_us, whole->min_us, whole->max_us, whole->cpu_us);
  for (guint step = 0; layers && step < info->n_steps; step++) {
    printf ("%s\n  {", step ? "," : ", \"layers\": [");
    print_json_text ("name", gs_plan_get_step_name (session->plan, step));
    printf ("\"median_us\": %.2f, \"min_us\": %.2f}%s", layers[step].median_us, layers[step].min_us,
        step + 1 == info->n_steps ? "]" : "");
  }
  printf ("}\n");
}

static void
print_text (const GsSession *session, const Timing *whole, const Timing *layers)
{
  const GsDeviceInfo *device = gs_device_get_info (session->device);
  const GsPlanInfo *info = gs_plan_get_info (session->plan);
  double macs = (double) gs_graph_count_macs (gs_plan_get_graph (session->plan));

  for (guint step = 0; layers && step < info->n_steps; step++)
    printf ("%4u %10.1f us  %s\n", step, layers[step].median_us,
        gs_plan_get_step_name (session->plan, step));
  printf ("%s on %s, %s engine, %s, %u steps\n", gs_backend_name (device->backend), device->name,
      info->engine, gs_type_name (info->compute_type), info->n_steps);
  printf ("%.1f us an inference (%.1f to %.1f, %u runs), %.1f GFLOP/s\n", whole->median_us,
      whole->min_us, whole->max_us, whole->n_runs, 2 * macs / whole->median_us / 1e3);
}

gboolean
gs_cmd_bench (int argc, char **argv, GError **error)
{
  g_auto (GsSession) session = { 0 };
  gboolean json = FALSE, by_layer = FALSE;
  double seconds = 1;
  const GOptionEntry entries[] = {
    { "json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON", NULL },
    { "layers", 'l', 0, G_OPTION_ARG_NONE, &by_layer, "Time each step alone too", NULL },
    { "seconds", 0, 0, G_OPTION_ARG_DOUBLE, &seconds, "About how long to measure (1)", "S" },
    { 0 },
  };
  Timing whole;

  if (!gs_session_parse (&session, "Times a model. An input with no file is seeded noise.", entries,
          argc, argv, error) ||
      !gs_session_start (&session, TRUE, error) ||
      !measure (&session, WHOLE_NETWORK, seconds, &whole, error))
    return FALSE;

  guint n_layers = by_layer ? gs_plan_get_info (session.plan)->n_steps : 0;
  g_autofree Timing *layers = g_new0 (Timing, n_layers);
  for (guint step = 0; step < n_layers; step++)
    if (!measure (&session, step, LAYER_SECONDS, &layers[step], error))
      return FALSE;
  (json ? print_json : print_text) (&session, &whole, layers);
  return TRUE;
}
