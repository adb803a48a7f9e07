/* The graph passes, arenas and plans, on graphs that are built here. */
#include "nn/exec/arena.h"
#include "nn/exec/plan.h"
#include "random-graph.h"
#include "support/support.h"

#include <math.h>

#define N_STEPS 12

static const GsPlanOptions plain = { .engine = GS_ENGINE_REFERENCE,
  .skip_graph_passes = GS_GRAPH_PASS_ALL };

/* Every output's elements, one after another, for a seeded first input. */
static GArray *
run (GsDevice *device, GsGraph *graph, const GsPlanOptions *options)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (GsPlan) plan = gs_plan_new (device, graph, options, &error);
  g_assert_no_error (error);

  g_autoptr (GsQueue) queue = gs_queue_new (device, &error);
  g_autoptr (GRand) random = g_rand_new_with_seed (7);
  const GsBinding *input = gs_plan_get_input (plan, 0);
  g_autofree double *values = g_new (double, gs_shape_count (&input->shape));
  GArray *results = g_array_new (FALSE, FALSE, sizeof (double));

  for (gsize i = 0; i < gs_shape_count (&input->shape); i++)
    values[i] = g_rand_double_range (random, -1, 1);
  g_assert_true (gs_binding_write (input, queue, GS_TYPE_F64, values, &error));
  g_assert_true (gs_plan_run (plan, queue, &error));
  for (guint i = 0; i < graph->outputs->len; i++) {
    const GsBinding *output = gs_plan_get_output (plan, i);
    guint first = results->len;

    g_array_set_size (results, first + gs_shape_count (&output->shape));
    g_assert_true (gs_binding_read (
        output, queue, GS_TYPE_F64, &g_array_index (results, double, first), &error));
  }
  return results;
}

/* Fails the test unless @actual is @expected, which is what @graph gives. */
static gboolean
agrees (const GArray *actual, const GArray *expected, const GsGraph *graph, guint32 seed,
    GsGraphPasses skip)
{
  for (guint i = 0; i < expected->len; i++) {
    double want = g_array_index (expected, double, i), got = g_array_index (actual, double, i);
    if (fabs (got - want) <= 2e-4 * MAX (fabs (want), 1))
      continue;

    g_autofree char *listing = gs_graph_print (graph);
    g_printerr ("%s", listing);
    g_test_fail_printf (
        "seed %u, skipping %#x: element %u is %g, not %g", seed, skip, i, got, want);
    return FALSE;
  }
  return TRUE;
}

static void
check_seed (
    GsDevice *device, guint32 seed, const GsGraphPasses *skips, guint n_skips, GsEngine engine)
{
  g_autoptr (GsDevice) cpu = gs_device_open (GS_BACKEND_CPU, -1, NULL);
  g_autoptr (GsGraph) graph = gs_random_graph_new (seed, N_STEPS);
  g_autoptr (GArray) expected = run (cpu, graph, &plain);

  for (guint s = 0; s < n_skips; s++) {
    GsPlanOptions options = {
      .precision = GS_PRECISION_FP32, .engine = engine, .skip_graph_passes = skips[s]
    };
    g_autoptr (GArray) actual = run (device ? device : cpu, graph, &options);

    if (!agrees (actual, expected, graph, seed, skips[s]))
      return;
  }
}

/* All graph passes, none, each one off, and each one alone. */
static guint
list_skips (GsGraphPasses *skips)
{
  guint n = 0;

  skips[n++] = 0;
  skips[n++] = GS_GRAPH_PASS_ALL;
  for (guint pass = 1; pass < GS_GRAPH_PASS_ALL; pass <<= 1)
    skips[n++] = pass;
  for (guint pass = 1; pass < GS_GRAPH_PASS_ALL; pass <<= 1)
    skips[n++] = GS_GRAPH_PASS_ALL ^ pass;
  return n;
}

static void
test_passes_keep_results (void)
{
  GsGraphPasses skips[32];
  guint n_skips = list_skips (skips);

  for (guint32 seed = 0; seed < (g_test_thorough () ? 3000 : 250) && !g_test_failed (); seed++)
    check_seed (NULL, seed, skips, n_skips, GS_ENGINE_REFERENCE);
}

static void
test_gpu_rules_keep_results (void)
{
  g_autoptr (GsDevice) cpu = gs_device_open (GS_BACKEND_CPU, -1, NULL);
  guint changed = 0;

  for (guint32 seed = 0; seed < (g_test_thorough () ? 10000 : 500) && !g_test_failed (); seed++) {
    g_autoptr (GsGraph) graph = gs_random_graph_new (seed, N_STEPS);
    g_autoptr (GsGraph) optimised = gs_graph_optimise (graph, 0, NULL);
    g_autoptr (GsGraph) lowered = gs_lower_as_for_a_gpu (optimised);
    g_autoptr (GArray) expected = run (cpu, graph, &plain);
    g_autoptr (GArray) actual = run (cpu, lowered, &plain);

    changed += lowered->nodes->len != optimised->nodes->len;
    agrees (actual, expected, graph, seed, 0);
  }
  g_assert_cmpuint (changed, >, 100);
}

/* A GPU compiles each graph's kernels, so there each seed tries one choice of graph passes. */
static void
test_executor_agrees (GsDevice *device, gconstpointer data)
{
  GsGraphPasses skips[32];
  guint n_skips = (list_skips (skips) + 2) / 2;
  gboolean cpu = gs_device_is_cpu (device);
  guint32 n_seeds = g_test_thorough ()   ? 10 * (cpu ? 100 : n_skips)
      : cpu                              ? 100
      : gs_test_compiles_slowly (device) ? 4
                                         : n_skips;

  for (guint32 seed = 0; seed < n_seeds && !g_test_failed (); seed++)
    check_seed (
        device, seed, skips + (cpu ? 0 : seed % n_skips), cpu ? n_skips : 1, GS_ENGINE_AUTO);
}

/* The operators that are left, joined by "; ". */
static char *
optimised_form (GsGraph *graph, GsNode *result)
{
  GString *form = g_string_new (NULL);

  gs_graph_add_output (graph, "y", GS_TYPE_F32, result);
  g_assert_true (gs_graph_finish (graph, NULL));

  g_autoptr (GsGraph) optimised = gs_graph_optimise (graph, 0, NULL);
  for (guint id = 0; id < optimised->nodes->len; id++) {
    g_autofree char *text = gs_node_describe (gs_graph_node (optimised, id));
    if (!gs_op_traits (gs_graph_node (optimised, id)->op)->leaf)
      g_string_append_printf (form, "%s%s", form->len ? "; " : "", text);
  }
  return g_string_free (form, FALSE);
}

/* Padding, convolution, batch normalisation, hard-swish and a shortcut, all NCHW and spelt out. */
static void
test_block_becomes_one_convolution (void)
{
  static const float numbers[] = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 8, 7, 6, 5, 4, 3, 2, 1, 2 };
  static const int border[] = { 0, 0, 1, 1 };
  g_autoptr (GsGraph) g = gs_graph_new ();
  GsNode *x = gs_graph_add_input (g, "x", GS_TYPE_F32, GS_SHAPE (1, 2, 5, 6));
  GsNode *vector = gs_build_constant (g, GS_TYPE_F32, GS_SHAPE (2, 1, 1), numbers);
  GsNode *y = gs_build_transpose (g, gs_build_pad (g, x, border, border, 0), (int[]){ 0, 2, 3, 1 });

  y = gs_build_conv (g, GS_OP_CONV, y,
      gs_build_constant (g, GS_TYPE_F32, GS_SHAPE (2, 3, 3, 1), numbers), NULL,
      gs_window_square (3, 1, 1, 0), 2);
  y = gs_build_binary (g, GS_BINARY_MUL, gs_build_transpose (g, y, (int[]){ 0, 3, 1, 2 }), vector);
  y = gs_build_binary (g, GS_BINARY_ADD, y, vector);

  GsNode *ramp = gs_build_unary (
      g, GS_UNARY_CLIP, gs_build_binary (g, GS_BINARY_ADD, y, gs_build_scalar (g, 3)), 0, 6);
  y = gs_build_binary (
      g, GS_BINARY_DIV, gs_build_binary (g, GS_BINARY_MUL, y, ramp), gs_build_scalar (g, 6));

  g_autofree char *form = optimised_form (g, gs_build_binary (g, GS_BINARY_ADD, x, y));
  g_assert_cmpstr (form, ==, "conv 3x3 groups 2 hard_swish add -> 1x5x6x2");
}

static void
test_wide_values_are_marked (void)
{
  g_autoptr (GsGraph) g = gs_graph_new ();
  GsNode *x = gs_graph_add_input (g, "x", GS_TYPE_F32, GS_SHAPE (4));
  GsNode *y = gs_build_binary (g, GS_BINARY_MUL, x, gs_build_scalar (g, 1e6));

  g_autofree char *form = optimised_form (g, gs_build_unary (g, GS_UNARY_TANH, y, 0, 0));
  g_assert_cmpstr (form, ==, "unary affine -> 4 precise; unary tanh -> 4");
}

/* Both ways of placing: short lists go by size, and long ones in order. */
static void
test_arena (gconstpointer data)
{
  guint n = GPOINTER_TO_UINT (data);
  g_autofree GsArenaBlock *blocks = g_new0 (GsArenaBlock, n);
  gsize total;

  for (guint i = 0; i < n; i++)
    blocks[i] =
        (GsArenaBlock){ g_test_rand_int_range (1, 1000), i, i + g_test_rand_int_range (0, 8), 0 };
  g_assert_true (gs_arena_place (blocks, n, 64, &total, NULL));
  g_assert_cmpuint (total, <=, 20000);
  for (guint i = 0; i < n; i++) {
    g_assert_true (blocks[i].offset % 64 == 0 && blocks[i].offset + blocks[i].size <= total);
    for (guint j = i + 1; j < n && j <= blocks[i].last; j++)
      g_assert_true (blocks[i].offset + blocks[i].size <= blocks[j].offset ||
          blocks[j].offset + blocks[j].size <= blocks[i].offset);
  }
}

/* The state counts the runs since it was last reset. */
static void
test_states (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsGraph) g = gs_graph_new ();
  GsNode *count = gs_graph_add_input (g, "in", GS_TYPE_F32, GS_SHAPE (1, 3, 2, 2));
  GsState state = { 0, 0 };
  float values[12];

  gs_graph_add_output (g, "out", GS_TYPE_F32, gs_build_unary (g, GS_UNARY_AFFINE, count, 1, 1));
  g_array_append_val (g->states, state);
  g_assert_true (gs_graph_finish (g, NULL));

  g_autoptr (GsPlan) plan = gs_plan_new (device, g, NULL, NULL);
  g_autoptr (GsQueue) queue = gs_queue_new (device, NULL);
  for (int frame = 0; frame < 5; frame++) {
    g_assert_true (frame != 3 || gs_plan_reset_states (plan, queue, NULL));
    g_assert_true (gs_plan_run (plan, queue, NULL) && gs_plan_carry_states (plan, queue, NULL));
    g_assert_true (
        gs_binding_read (gs_plan_get_output (plan, 0), queue, GS_TYPE_F32, values, NULL));
    g_assert_cmpfloat (values[11], ==, frame % 3 + 1);
  }
}

static void
test_half_conversion (void)
{
  g_assert_cmpfloat (gs_half_to_float (0x7bff), ==, 65504);
  g_assert_cmpfloat (gs_half_to_float (0x8001), ==, -0x1p-24f);
  g_assert_cmphex (gs_float_to_half (65520), ==, 0x7c00);
  for (guint16 half = 0; half < 0x7bff; half++) {
    float value = gs_half_to_float (half), midpoint = (value + gs_half_to_float (half + 1)) / 2;
    g_assert_cmphex (gs_float_to_half (-value), ==, half | 0x8000);
    g_assert_cmphex (gs_float_to_half (midpoint), ==, half + half % 2);
  }
}

int
main (int argc, char **argv)
{
  gs_test_init (&argc, &argv);
  g_test_add_func ("/compiler/half", test_half_conversion);
  g_test_add_data_func ("/compiler/arena/short", GUINT_TO_POINTER (500), test_arena);
  g_test_add_data_func ("/compiler/arena/long", GUINT_TO_POINTER (200000), test_arena);
  g_test_add_func ("/compiler/passes/block", test_block_becomes_one_convolution);
  g_test_add_func ("/compiler/passes/ranges", test_wide_values_are_marked);
  g_test_add_func ("/compiler/passes/random", test_passes_keep_results);
  g_test_add_func ("/compiler/passes/gpu-rules", test_gpu_rules_keep_results);
  gs_test_add_per_backend ("/compiler/random", test_executor_agrees, NULL);
  gs_test_add_per_backend ("/compiler/states", test_states, NULL);
  return g_test_run ();
}
