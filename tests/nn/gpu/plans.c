/* What the GPU executor promises besides right answers: sharing, fusion and a safe fp16. */
#include "compare.h"
#include "graphs.h"
#include "support/support.h"

#include <math.h>
#include <string.h>

#define CHANNELS 8

/* relu (gain * x + shift), as a convolution that no graph pass merges with the next. */
static GsNode *
make_amplifier (Maker *maker, GsNode *x, float gain, float shift)
{
  GsGraph *graph = maker->graph;
  float weights[CHANNELS][CHANNELS] = { 0 }, bias[CHANNELS];

  for (int i = 0; i < CHANNELS; i++) {
    weights[i][(i + 1) % CHANNELS] = gain;
    bias[i] = shift;
  }
  x = gs_build_conv (graph, GS_OP_CONV, x,
      gs_build_constant (graph, GS_TYPE_F32, GS_SHAPE (CHANNELS, 1, 1, CHANNELS), weights),
      gs_build_constant (graph, GS_TYPE_F32, GS_SHAPE (CHANNELS), bias),
      gs_window_square (1, 1, 1, 0), 1);
  return gs_build_unary (graph, GS_UNARY_CLIP, x, 0, INFINITY);
}

/* Every weight suits fp16, and so do the first and last tensors. */
static void
make_detour (Maker *maker, float gain, float shift)
{
  GsNode *x = make_amplifier (maker, make_input (maker, GS_SHAPE (1, 9, 9, CHANNELS)), 1, 0);

  x = make_amplifier (maker, make_amplifier (maker, x, gain, 0), gain, shift);
  x = make_amplifier (maker, make_amplifier (maker, x, 1 / gain, -shift), 1 / gain, 0);
  make_output (maker, x);
}

static void
make_overflow (Maker *maker)
{
  make_detour (maker, 1024, 0);
}

static void
make_underflow (Maker *maker)
{
  make_detour (maker, 1.0F / 4096, 0);
}

static void
make_offset (Maker *maker)
{
  make_detour (maker, 1, 1000);
}

static void
make_harmless (Maker *maker)
{
  make_detour (maker, 1, 0);
}

static guint
count_precise_steps (const GsPlan *plan)
{
  guint count = 0;

  for (guint i = 0; i < gs_plan_get_info (plan)->n_steps; i++)
    count += strstr (gs_plan_get_step_name (plan, i), "precise") != NULL;
  return count;
}

static void
test_auto_rescues (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsGraph) graph = make_graph ((MakeFunc) data);
  g_autoptr (GsPlan) half = new_tuned_plan (device, graph, GS_PRECISION_HALF, "guard=0");
  g_autoptr (GsPlan) automatic = new_tuned_plan (device, graph, GS_PRECISION_AUTO, "");

  g_assert_cmpfloat (measure_error (device, half, graph), >, 0.05);
  g_assert_cmpfloat (measure_error (device, automatic, graph), <, 1e-3);
  g_assert_cmpuint (count_precise_steps (automatic), ==, 1);
}

static void
test_auto_leaves_no_trace (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsGraph) graph = make_graph (make_harmless);
  g_autoptr (GsPlan) plan = new_tuned_plan (device, graph, GS_PRECISION_AUTO, "");
  g_autoptr (GsQueue) queue = gs_queue_new (device, NULL);
  const float zeros[9 * 9 * CHANNELS] = { 0 };
  float input[G_N_ELEMENTS (zeros)];

  g_assert_cmpuint (count_precise_steps (plan), ==, 0);
  g_assert_true (gs_binding_read (gs_plan_get_input (plan, 0), queue, GS_TYPE_F32, input, NULL));
  g_assert_cmpmem (input, sizeof input, zeros, sizeof zeros);
}

static void
make_tower (Maker *maker)
{
  GsNode *x = make_input (maker, GS_SHAPE (1, 9, 9, CHANNELS));

  for (int i = 0; i < 200; i++)
    x = make_amplifier (maker, x, 1, 0.125F);
  make_output (maker, x);
}

/* Two plans of a deep network take one small program, one set of weights and two small arenas. */
static void
test_shares (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsGraph) built = make_graph (make_tower);
  g_autoptr (GsGraph) graph = gs_graph_optimise (built, 0, NULL);

  graph->key = g_strdup ("tower");

  const GsDeviceCounters before = gs_device_counters ();
  g_autoptr (GsPlan) first = new_tuned_plan (device, graph, GS_PRECISION_FP32, "");
  g_autoptr (GsPlan) second = new_tuned_plan (device, graph, GS_PRECISION_FP32, "");
  const GsDeviceCounters after = gs_device_counters ();

  g_assert_cmpuint (after.builds - before.builds, ==, 1);
  g_assert_cmpuint (after.allocations - before.allocations, ==, 3);
  /* On OpenCL, each step has a kernel object to keep its arguments. */
  g_assert_cmpuint (
      after.live_objects - before.live_objects, <, 12 + 2 * gs_plan_get_info (first)->n_steps);
  g_assert_cmpuint (gs_plan_get_info (first)->arena_bytes, <, 5 * sizeof (float[9][9][CHANNELS]));
  g_clear_pointer (&first, gs_plan_free);
  g_assert_cmpfloat (measure_error (device, second, built), <, 1e-6);
}

static guint
count_steps (GsDevice *device, GsGraph *graph, const char *tuning)
{
  g_autofree char *unguarded = g_strconcat (tuning, ",guard=0", NULL);
  g_autoptr (GsPlan) plan = new_tuned_plan (device, graph, GS_PRECISION_HALF, unguarded);

  return gs_plan_get_info (plan)->n_steps;
}

static void
test_fusion_saves_launches (GsDevice *device, gconstpointer data)
{
  static const char *const tunings[] = { "inlining=0", "vectors=0", "pooling=0" };
  g_autoptr (GsGraph) graph = make_graph (make_mobile_blocks);
  const guint fused = count_steps (device, graph, "inlining=1");

  for (guint i = 0; i < G_N_ELEMENTS (tunings); i++)
    g_assert_cmpuint (count_steps (device, graph, tunings[i]), >, fused);
}

static void
test_batch_stays_fused (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsGraph) graph = make_graph (make_mobile_blocks);
  g_autoptr (GsGraph) batched = gs_graph_batch (graph, 4, NULL);
  const guint fused = count_steps (device, batched, "inlining=1");

  g_assert_cmpuint (count_steps (device, batched, "vectors=0"), >, fused);
  g_assert_cmpuint (count_steps (device, batched, "pooling=0"), >, fused);
}

static void
test_batch_is_rescued (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsGraph) graph = make_graph (make_offset);
  g_autoptr (GsGraph) batched = gs_graph_batch (graph, 8, NULL);
  g_autoptr (GsPlan) plan = new_tuned_plan (device, batched, GS_PRECISION_AUTO, "");

  g_assert_cmpfloat (measure_error (device, plan, batched), <, 1e-3);
  g_assert_cmpuint (count_precise_steps (plan), ==, 1);
}

/* Faint queries weigh all the keys alike. */
static void
make_even_attention (Maker *maker)
{
  GsNode *x = make_input (maker, GS_SHAPE (1, 24, 16));
  GsNode *means = gs_build_attention (maker->graph, x, x, x, NULL, 1e-4F, FALSE);

  make_output (maker, gs_build_binary (maker->graph, GS_BINARY_ADD, x, means));
}

static void
test_even_attention_stays_half (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsGraph) graph = make_graph (make_even_attention);
  g_autoptr (GsPlan) plan = new_tuned_plan (device, graph, GS_PRECISION_AUTO, "");

  g_assert_cmpfloat (measure_error (device, plan, graph), <, 1e-3);
  g_assert_cmpuint (count_precise_steps (plan), ==, 0);
}

static void
test_bad_tuning (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsGraph) graph = make_graph (make_harmless);
  g_autoptr (GError) error = NULL;
  g_autofree char *tuning = g_strconcat ("pooling=0,", data, NULL);

  g_setenv ("GPUSEG_GPU_TUNING", tuning, TRUE);
  g_assert_null (gs_plan_new (device, graph, NULL, &error));
  g_assert_error (error, GS_ERROR, GS_ERROR_INVALID);
  g_assert_nonnull (strstr (error->message, data));
}

int
main (int argc, char **argv)
{
  gs_test_init (&argc, &argv);
  gs_test_add_per_gpu_backend ("/gpu/auto/overflow", test_auto_rescues, make_overflow);
  gs_test_add_per_gpu_backend ("/gpu/auto/underflow", test_auto_rescues, make_underflow);
  gs_test_add_per_gpu_backend ("/gpu/auto/offset", test_auto_rescues, make_offset);
  gs_test_add_per_gpu_backend ("/gpu/auto/harmless", test_auto_leaves_no_trace, NULL);
  gs_test_add_per_gpu_backend ("/gpu/auto/batch", test_batch_is_rescued, NULL);
  gs_test_add_per_gpu_backend ("/gpu/auto/attention", test_even_attention_stays_half, NULL);
  gs_test_add_per_gpu_backend ("/gpu/shares", test_shares, NULL);
  gs_test_add_per_gpu_backend ("/gpu/bad-tuning/number", test_bad_tuning, "threads=7");
  gs_test_add_per_gpu_backend ("/gpu/bad-tuning/form", test_bad_tuning, "form=none");
  gs_test_add_cuda_build ("/gpu/fusion-saves-launches", test_fusion_saves_launches, NULL);
  gs_test_add_cuda_build ("/gpu/batch-stays-fused", test_batch_stays_fused, NULL);
  return g_test_run ();
}
