/* The executor's GPU side against the reference executor, over the mock of intel-gpu-mock.c. */
#include "instance.h"
#include "operators.h"
#include "support/support.h"

#define TRIALS 20

/* Takes @unfinished, and returns whether any of it ran in the queue. */
static gboolean
check_graph (GsDevice *device, GsGraph *unfinished)
{
  g_autoptr (GsDevice) cpu = gs_device_open (GS_BACKEND_CPU, -1, NULL);
  g_autoptr (GsQueue) cpu_queue = gs_queue_new (cpu, NULL);
  g_autoptr (GsQueue) queue = gs_queue_new (device, NULL);
  g_autoptr (GsGraph) graph = finish (unfinished, g_test_rand_bit () ? 0 : GS_GRAPH_PASS_ALL);
  g_autoptr (Instance) reference = run_reference (&(Fixture){ cpu, cpu_queue, 0 }, graph);
  g_autoptr (Instance) instance = instance_new (&(Fixture){ device, queue, 0 }, graph,
      GS_ENGINE_ONEDNN, FALSE, random_tuning (gs_isa_best ()));

  check_instance (instance, reference, TOLERANCE);
  return has_layer (instance, "onednn-gpu");
}

static int
count_trials (void)
{
  return g_test_thorough () ? 20 * TRIALS : TRIALS;
}

static void
test_operators (GsDevice *device, gconstpointer data)
{
  for (const Operator *op = operators; op < operators + n_operators; op++) {
    int offloaded = 0;
    for (int trial = 0; trial < count_trials (); trial++) {
      GsGraph *graph = gs_graph_new ();
      gs_graph_add_output (
          graph, "out", GS_TYPE_F32, op->build (graph, add_random_picture (graph)));
      offloaded += check_graph (device, graph);
    }
    g_assert_true (offloaded || !op->onednn);
  }
}

static void
test_chains (GsDevice *device, gconstpointer data)
{
  for (int trial = 0; trial < 3 * count_trials (); trial++)
    check_graph (device, random_chain (trial));
}

static void
test_built_once (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsQueue) queue = gs_queue_new (device, NULL);
  g_autoptr (GsGraph) graph = gs_graph_new ();
  GsNode *x = gs_graph_add_input (graph, "in", GS_TYPE_F32, GS_SHAPE (1, 8, 8, 4));
  Fixture fixture = { device, queue, 0 };

  x = gs_build_conv (graph, GS_OP_CONV, x, random_constant (graph, GS_SHAPE (8, 3, 3, 4), 6), NULL,
      gs_window_square (3, 1, 1, 1), 1);
  gs_graph_add_output (graph, "out", GS_TYPE_F32, x);
  graph = finish (graph, 0);

  const guint before = gs_device_counters ().live_objects;
  g_autoptr (Instance) first =
      instance_new (&fixture, graph, GS_ENGINE_ONEDNN, FALSE, gs_cpu_tuning_detect ());
  const guint with_one = gs_device_counters ().live_objects;
  g_autoptr (Instance) second =
      instance_new (&fixture, graph, GS_ENGINE_ONEDNN, FALSE, gs_cpu_tuning_detect ());
  /* The weights and the bias are shared. */
  g_assert_cmpuint (gs_device_counters ().live_objects - with_one, ==, with_one - before - 2);

  const guint allocations = gs_device_counters ().allocations;
  run_on_noise (first, 1);
  check_instance (second, first, 0);
  g_assert_cmpuint (gs_device_counters ().allocations, ==, allocations);
}

int
main (int argc, char **argv)
{
  gs_test_init (&argc, &argv);
  gs_test_add_on_backend (
      "/nn/onednn-gpu/operators", GS_BACKEND_OPENCL, NULL, test_operators, NULL);
  gs_test_add_on_backend ("/nn/onednn-gpu/chains", GS_BACKEND_OPENCL, NULL, test_chains, NULL);
  gs_test_add_on_backend (
      "/nn/onednn-gpu/built-once", GS_BACKEND_OPENCL, NULL, test_built_once, NULL);
  return g_test_run ();
}
