/* The processor time of one inference, flat out and at a camera's pace, as JSON.
 * usage: bench-nn-paced MODEL THREADS */
#include "nn/exec/plan.h"
#include "segment/prepare.h"

#include <time.h>

#define FRAME_US (G_USEC_PER_SEC / 30)
#define N_FRAMES 45

static gint64
process_time_us (void)
{
  struct timespec now;
  clock_gettime (CLOCK_PROCESS_CPUTIME_ID, &now);
  return now.tv_sec * G_USEC_PER_SEC + now.tv_nsec / 1000;
}

static gboolean
measure (GsPlan *plan, GsQueue *queue, gint64 period_us, gint64 *cpu_us, GError **error)
{
  gint64 start = process_time_us ();
  for (int frame = 0; frame < N_FRAMES; frame++) {
    gint64 next = g_get_monotonic_time () + period_us;
    if (!gs_plan_run (plan, queue, error))
      return FALSE;
    gint64 idle = next - g_get_monotonic_time ();
    if (idle > 0)
      g_usleep (idle);
  }
  *cpu_us = (process_time_us () - start) / N_FRAMES;
  return TRUE;
}

static gboolean
report (const char *path, guint n_threads, GError **error)
{
  g_autoptr (GsDevice) device = gs_device_open (GS_BACKEND_CPU, -1, error);
  g_autoptr (GsQueue) queue = device ? gs_queue_new (device, error) : NULL;
  g_autoptr (GsModel) model = queue ? gs_model_open (path, error) : NULL;
  g_autoptr (GsNetwork) network = model ? gs_model_prepare (model, NULL, 1280, 720, error) : NULL;
  GsPlanOptions options = { .n_threads = n_threads };
  g_autoptr (GsPlan) plan = network ? gs_plan_new (device, network->graph, &options, error) : NULL;

  gint64 flat_out, paced;
  if (!plan || !gs_plan_run (plan, queue, error) || !measure (plan, queue, 0, &flat_out, error) ||
      !measure (plan, queue, FRAME_US, &paced, error))
    return FALSE;
  g_print ("{\"flat_out_cpu_us\": %" G_GINT64_FORMAT ", \"paced_cpu_us\": %" G_GINT64_FORMAT "}\n",
      flat_out, paced);
  return TRUE;
}

int
main (int argc, char **argv)
{
  g_autoptr (GError) error = NULL;
  if (argc == 3 && report (argv[1], g_ascii_strtoull (argv[2], NULL, 10), &error))
    return 0;
  g_printerr ("%s\n", error ? error->message : "usage: bench-nn-paced MODEL THREADS");
  return 1;
}
