#include "compare.h"

#include <math.h>

GsPlan *
new_tuned_plan (GsDevice *device, GsGraph *graph, GsPrecision precision, const char *tuning)
{
  g_autoptr (GError) error = NULL;

  g_setenv ("GPUSEG_GPU_TUNING", tuning, TRUE);

  GsPlan *plan = gs_plan_new (device, graph, &(GsPlanOptions){ .precision = precision }, &error);

  g_assert_no_error (error);
  return plan;
}

/* Inputs are multiples of 1/64 between -1 and 1, which fp16 holds exactly. */
static void
write_inputs (GsPlan *plan, GsQueue *queue, guint32 seed)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (seed);

  for (guint i = 0; i < gs_plan_get_graph (plan)->inputs->len; i++) {
    const GsBinding *input = gs_plan_get_input (plan, i);
    g_autofree float *values = g_new (float, gs_shape_count (&input->shape));

    for (gsize j = 0; j < gs_shape_count (&input->shape); j++)
      values[j] = (float) g_rand_int_range (random, -64, 65) / 64;
    g_assert_true (gs_binding_write (input, queue, GS_TYPE_F32, values, NULL));
  }
}

/* Returns an array of floats for each output. A run on other inputs comes first, so that a step
 * which reads too early finds stale values. */
static GPtrArray *
infer (GsDevice *device, GsPlan *plan)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (GsQueue) queue = gs_queue_new (device, &error);
  GPtrArray *results = g_ptr_array_new_with_free_func (g_free);

  for (guint32 seed = gs_device_get_info (device)->is_gpu ? 0 : 1; seed < 2; seed++) {
    write_inputs (plan, queue, seed);
    gs_plan_run (plan, queue, &error);
    g_assert_no_error (error);
  }
  for (guint i = 0; i < gs_plan_get_graph (plan)->outputs->len; i++) {
    const GsBinding *output = gs_plan_get_output (plan, i);
    float *values = g_new (float, gs_shape_count (&output->shape));

    gs_binding_read (output, queue, GS_TYPE_F32, values, &error);
    g_assert_no_error (error);
    g_ptr_array_add (results, values);
  }
  return results;
}

static double
relative_error (const float *got, const float *expected, gsize count)
{
  double difference = 0, norm = 0;

  for (gsize i = 0; i < count; i++) {
    difference += pow ((double) got[i] - expected[i], 2);
    norm += pow (expected[i], 2);
  }
  return isfinite (difference) ? sqrt (difference / norm) : INFINITY;
}

double
measure_error (GsDevice *device, GsPlan *plan, GsGraph *graph)
{
  const GsPlanOptions plain = { .engine = GS_ENGINE_REFERENCE,
    .skip_graph_passes = GS_GRAPH_PASS_ALL };
  g_autoptr (GsDevice) cpu = gs_device_open (GS_BACKEND_CPU, -1, NULL);
  g_autoptr (GsPlan) reference = gs_plan_new (cpu, graph, &plain, NULL);
  g_autoptr (GPtrArray) expected = infer (cpu, reference);
  g_autoptr (GPtrArray) got = infer (device, plan);
  double worst = 0;

  for (guint i = 0; i < got->len; i++) {
    const gsize count = gs_shape_count (&gs_plan_get_output (plan, i)->shape);
    const double error = relative_error (got->pdata[i], expected->pdata[i], count);

    if (!(error <= worst)) {
      g_test_message ("output %u has an error of %g", i, error);
      worst = error;
    }
  }
  return worst;
}
