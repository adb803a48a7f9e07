/* gpuseg bench: the time of inferences that run back to back on one queue. */
#include "base/compare.h"
#include "base/json.h"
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
print_json (const GsSession *session, const Timing *whole, const Timing *layers)
{
  const GsDeviceInfo *device = gs_device_get_info (session->device);
  const GsPlanInfo *info = gs_plan_get_info (session->plan);
  g_autoptr (cJSON) report = cJSON_CreateObject ();
  g_autoptr (GString) text = g_string_new (NULL);

  gs_json_add_text (report, "model", gs_model_get_path (session->model));
  gs_json_add_text (report, "backend", gs_backend_name (device->backend));
  gs_json_add_text (report, "device", device->name);
  gs_json_add_text (report, "engine", info->engine);
  gs_json_add_text (report, "precision", gs_type_name (info->compute_type));
  gs_json_add_integer (report, "threads",
      gs_workers_count (gs_device_get_workers (session->device), MAX (session->n_threads, 0)));
  gs_json_add_integer (
      report, "macs", (gint64) gs_graph_count_macs (gs_plan_get_graph (session->plan)));
  gs_json_add_integer (report, "steps", info->n_steps);
  gs_json_add_integer (report, "arena_bytes", (gint64) info->arena_bytes);
  gs_json_add_integer (report, "weight_bytes", (gint64) info->weight_bytes);
  gs_json_add_integer (report, "runs", whole->n_runs);
  gs_json_add_real (report, "median_us", whole->median_us, 2);
  gs_json_add_real (report, "min_us", whole->min_us, 2);
  gs_json_add_real (report, "max_us", whole->max_us, 2);
  gs_json_add_real (report, "cpu_us", whole->cpu_us, 2);

  cJSON *list = layers ? gs_json_add_array (report, "layers") : NULL;
  for (guint step = 0; layers && step < info->n_steps; step++) {
    cJSON *layer = gs_json_add_object (list, NULL);

    gs_json_add_text (layer, "name", gs_plan_get_step_name (session->plan, step));
    gs_json_add_real (layer, "median_us", layers[step].median_us, 2);
    gs_json_add_real (layer, "min_us", layers[step].min_us, 2);
  }
  gs_json_append (text, report);
  puts (text->str);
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
    { "batch", 0, 0, G_OPTION_ARG_INT, &session.batch, "Pictures in each inference (1)", "N" },
    { "part", 0, 0, G_OPTION_ARG_STRING, &session.part,
        "Of SAM 2: encoder, recall, decode or refine", "P" },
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
