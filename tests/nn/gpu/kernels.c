/* Every kernel form against the reference executor. Tunings give PoCL the schedules of a large GPU,
 * and the tensor-core kernels through their portable primitives. */
#include "compare.h"
#include "device/backend.h"
#include "graphs.h"
#include "support/support.h"

#include <string.h>

#define LARGE "teams=1,units=132,waves=1,prefetch=1,moments=1,attention=2"
#define MATRIX LARGE ",matrix=1"
#define TILED MATRIX ",form=tiled,warpgroups=0"
#define UNFUSED "teams=1,lowering=0,epilogues=0,inlining=0,vectors=0,pooling=0,splitting=0"

typedef struct {
  const char *name;
  MakeFunc make;
  GsPrecision precision;
  const char *tuning;
  const char *step; /* part of the name of a step that it must have */
  gsize batch;
} Case;

static const Case cases[] = {
  { "direct", make_convolutions, GS_PRECISION_FP32, LARGE ",form=direct", "direct", 1 },
  { "direct-matrix", make_convolutions, GS_PRECISION_HALF, MATRIX ",form=direct", "direct", 1 },
  { "tiled-portable", make_wide_convolutions, GS_PRECISION_FP32, LARGE ",form=portable", "portable",
      1 },
  { "tiled-matrix", make_wide_convolutions, GS_PRECISION_HALF, TILED, "tiled", 1 },
  { "staged", make_convolutions, GS_PRECISION_HALF, MATRIX ",form=staged", "staged", 1 },
  { "staged-patches", make_patch_convolutions, GS_PRECISION_HALF, MATRIX ",form=staged,units=2",
      "patches", 1 },
  { "staged-in-place", make_moved_inputs, GS_PRECISION_HALF, MATRIX ",form=staged", "staged", 1 },
  { "strips", make_depthwise_layers, GS_PRECISION_FP32, LARGE ",form=strip", "strip", 1 },
  { "transformer", make_transformer_block, GS_PRECISION_HALF, MATRIX, "normalising", 1 },
  { "attention-masked", make_masked_attention, GS_PRECISION_HALF, MATRIX, "biased", 1 },
  { "attention-long", make_long_attention, GS_PRECISION_HALF, MATRIX, "[attention", 1 },
  { "attention-masked-portable", make_masked_attention, GS_PRECISION_FP32,
      LARGE ",form=portable-attention", "biased", 2 },
  { "matmul", make_matrix_products, GS_PRECISION_FP32, LARGE ",attention=0", "matmul", 1 },
  { "matmul-portable", make_matrix_products, GS_PRECISION_FP32, "teams=1,form=portable", "portable",
      1 },
  { "matmul-matrix", make_matrix_products, GS_PRECISION_HALF, MATRIX ",attention=0", "matmul", 1 },
  { "windows", make_windows, GS_PRECISION_FP32, LARGE, "map", 1 },
  { "lines", make_lines, GS_PRECISION_FP32, LARGE, "line", 1 },
  { "rankings", make_rankings, GS_PRECISION_HALF, LARGE ",threads=32", "rank", 1 },
  { "moves", make_moves, GS_PRECISION_HALF, LARGE, "map", 1 },
  { "elementwise", make_elementwise, GS_PRECISION_FP32, LARGE, "map", 1 },
  { "mobile", make_mobile_blocks, GS_PRECISION_HALF, MATRIX, "pooled", 1 },
  { "mobile-batch", make_mobile_blocks, GS_PRECISION_HALF, MATRIX ",staged=0", "pooled", 3 },
  { "gates-batch", make_gated_layers, GS_PRECISION_HALF, TILED, "tiled", 2 },
  { "gates-batch-portable", make_gated_layers, GS_PRECISION_FP32, LARGE ",form=portable",
      "portable", 2 },
  { "mobile-alone", make_mobile_blocks, GS_PRECISION_FP32, "teams=0", "line", 1 },
  { "mobile-unfused", make_mobile_blocks, GS_PRECISION_FP32, UNFUSED ",threads=64", "vector", 1 },
};

/* Emulated, these are slow, so they are for CUDA and for thorough runs. */
static const Case further_cases[] = {
  { "tiled-in-place", make_moved_inputs, GS_PRECISION_HALF, TILED, "tiled", 1 },
  { "staged-wide", make_wide_convolutions, GS_PRECISION_HALF, MATRIX ",form=staged", "staged", 1 },
  { "staged-gates-batch", make_gated_layers, GS_PRECISION_HALF, MATRIX ",form=staged", "staged",
      2 },
  { "transformer-batch", make_transformer_block, GS_PRECISION_HALF, MATRIX, "[attention", 2 },
  { "attention-long-portable", make_long_attention, GS_PRECISION_FP32,
      LARGE ",form=portable-attention", "portable-attention", 1 },
};

static gboolean
has_step (const GsPlan *plan, const char *part)
{
  for (guint i = 0; i < gs_plan_get_info (plan)->n_steps; i++) {
    if (strstr (gs_plan_get_step_name (plan, i), part))
      return TRUE;
  }
  return FALSE;
}

static GsGraph *
make_case (const Case *test)
{
  g_autoptr (GsGraph) graph = make_graph (test->make);

  return test->batch > 1 ? gs_graph_batch (graph, test->batch, NULL) : g_steal_pointer (&graph);
}

static void
check (GsDevice *device, const Case *test, GsPrecision precision, int rank)
{
  g_autofree char *tuning = g_strdup_printf ("%s,guard=0,rank=%d", test->tuning, rank);
  g_autoptr (GsGraph) graph = make_case (test);
  g_autoptr (GsPlan) plan = new_tuned_plan (device, graph, precision, tuning);

  for (guint i = 0; i < gs_plan_get_info (plan)->n_steps && g_test_verbose (); i++)
    g_test_message ("%s", gs_plan_get_step_name (plan, i));
  g_test_message ("precision %d, %s", precision, tuning);
  /* The tiled forms need large groups, and other forms take their place. */
  if (precision == test->precision && gs_device_get_info (device)->max_group_size >= 256)
    g_assert_true (has_step (plan, test->step));
  g_assert_cmpfloat (
      measure_error (device, plan, graph), <, precision == GS_PRECISION_FP32 ? 1e-5 : 2e-3);
}

static void
test_matches (GsDevice *device, gconstpointer data)
{
  const Case *test = data;
  const gboolean has_tilings = strstr (test->tuning, "form") || strstr (test->tuning, "matrix");

  check (device, test, test->precision, 0);
  if (!g_test_thorough ())
    return;
  check (device, test, GS_PRECISION_FP32 + GS_PRECISION_HALF - test->precision, 0);
  for (int rank = 1; rank < 30 && has_tilings; rank += 1 + rank / 2)
    check (device, test, test->precision, rank);
}

static void
test_builds (GsDevice *device, gconstpointer data)
{
  const Case *test = data;
  g_autoptr (GsGraph) graph = make_case (test);
  g_autofree char *tuning = g_strconcat (test->tuning, ",guard=0", NULL);
  g_autoptr (GsPlan) plan = new_tuned_plan (device, graph, test->precision, tuning);

  g_assert_true (has_step (plan, test->step));
}

#define LOW_LIMIT 32

static const GsBackendOps *real_ops;

/* As Mali's driver does for a kernel with many registers. */
static gboolean
open_with_low_limit (GsKernel *kernel, GError **error)
{
  kernel->max_group_size = LOW_LIMIT;
  return real_ops->kernel_open (kernel, error);
}

static gboolean
launch_within_limit (GsQueue *queue, const GsLaunch *launch, GError **error)
{
  g_assert_cmpuint (launch->kernel->group_x * launch->kernel->group_y, <=, LOW_LIMIT);
  return real_ops->launch (queue, launch, error);
}

static void
test_kernels_own_limit (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsGraph) graph = make_graph (make_convolutions);
  GsBackendOps ops = *(real_ops = device->ops);

  ops.kernel_open = open_with_low_limit;
  ops.launch = launch_within_limit;
  device->ops = &ops;

  GsPlan *plan = new_tuned_plan (device, graph, GS_PRECISION_FP32, LARGE ",threads=64");
  for (guint i = 0; i < gs_plan_get_info (plan)->n_steps; i++)
    g_assert_nonnull (strstr (gs_plan_get_step_name (plan, i), "groups of 32"));
  g_assert_cmpfloat (measure_error (device, plan, graph), <, 1e-5);
  gs_plan_free (plan);
  device->ops = real_ops;
}

static void
add_case (const Case *test, gboolean everywhere)
{
  g_autofree char *matches = g_strconcat ("/gpu/matches/", test->name, NULL);
  g_autofree char *builds = g_strconcat ("/gpu/builds/", test->name, NULL);

  gs_test_add_on_backend (matches, GS_BACKEND_CUDA, NULL, test_matches, test);
  if (!everywhere)
    return;
  gs_test_add_on_backend (matches, GS_BACKEND_OPENCL, NULL, test_matches, test);
  gs_test_add_cuda_build (builds, test_builds, test);
}

int
main (int argc, char **argv)
{
  gs_test_init (&argc, &argv);
  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    add_case (&cases[i], TRUE);
  for (guint i = 0; i < G_N_ELEMENTS (further_cases); i++)
    add_case (&further_cases[i], g_test_thorough ());
  gs_test_add_per_gpu_backend ("/gpu/kernels-own-limit", test_kernels_own_limit, NULL);
  return g_test_run ();
}
