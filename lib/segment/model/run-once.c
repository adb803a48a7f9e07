/* Runs a graph once on the CPU, so that what is learnt from it is the same for every back end. */
#include "nn/exec/plan.h"
#include "segment/model/preparation.h"

gboolean
gs_graph_run_once (GsGraph *graph, const float *input, guint output, float *result, GError **error)
{
  const GsPlanOptions options = { .precision = GS_PRECISION_FP32 };
  g_autoptr (GsDevice) device = gs_device_open (GS_BACKEND_CPU, -1, error);
  g_autoptr (GsPlan) plan = device ? gs_plan_new (device, graph, &options, error) : NULL;
  g_autoptr (GsQueue) queue = plan ? gs_queue_new (device, error) : NULL;

  return queue &&
      gs_binding_write (gs_plan_get_input (plan, 0), queue, GS_TYPE_F32, input, error) &&
      gs_plan_run (plan, queue, error) &&
      gs_binding_read (gs_plan_get_output (plan, output), queue, GS_TYPE_F32, result, error);
}
