/* TopK on every executor, judged by the definition of its order. */
#include "nn/exec/plan.h"
#include "nn/ir/builder.h"
#include "support/support.h"

#include <math.h>

typedef struct {
  int lines, n, k;
  gboolean smallest;
} Case;

/* The first two are a detector's: they need one merge and two on a GPU. */
static const Case cases[] = { { 1, 8400, 300, FALSE }, { 2, 24000, 300, FALSE },
  { 3, 601, 601, TRUE }, { 70, 3, 1, FALSE }, { 2, 1, 1, TRUE } };

/* Mostly repeats of what fp16 holds exactly, and now and then something odd. */
static float
random_element (void)
{
  const float odd[] = { NAN, -NAN, INFINITY, -INFINITY, 0.0F, -0.0F };
  const guint choice = g_test_rand_int_range (0, 300);

  return choice < G_N_ELEMENTS (odd) ? odd[choice] : (float) g_test_rand_int_range (-999, 999) / 8;
}

static gboolean
goes_before (const float *line, int a, int b, gboolean smallest)
{
  const float high = line[smallest ? b : a], low = line[smallest ? a : b];

  if (high == low || (isnan (high) && isnan (low)))
    return a < b;
  return isnan (high) || high > low;
}

/* If the positions are in order, and just k - 1 of all go before the last, they are the k best. */
static void
check_line (const Case *test, const float *line, const int *positions, const float *values)
{
  int ahead = 0;

  for (int i = 0; i < test->k; i++) {
    g_assert_cmpuint (positions[i], <, test->n);
    g_assert_true (i == 0 || goes_before (line, positions[i - 1], positions[i], test->smallest));
    g_assert_true (
        isnan (values[i]) ? isnan (line[positions[i]]) : values[i] == line[positions[i]]);
  }
  for (int i = 0; i < test->n; i++)
    ahead += goes_before (line, i, positions[test->k - 1], test->smallest);
  g_assert_cmpint (ahead, ==, test->k - 1);
}

static void
check_case (GsPlan *plan, GsQueue *queue, guint index, gboolean all_equal)
{
  const Case *test = &cases[index];
  g_autofree float *x = g_new0 (float, test->lines * test->n);
  g_autofree float *values = g_new (float, test->lines * test->k);
  g_autofree int *positions = g_new (int, test->lines * test->k);

  for (int i = 0; i < test->lines * test->n && !all_equal; i++)
    x[i] = random_element ();
  g_assert_true (gs_binding_write (gs_plan_get_input (plan, index), queue, GS_TYPE_F32, x, NULL) &&
      gs_plan_run (plan, queue, NULL) &&
      gs_binding_read (gs_plan_get_output (plan, 2 * index), queue, GS_TYPE_I32, positions, NULL) &&
      gs_binding_read (gs_plan_get_output (plan, 2 * index + 1), queue, GS_TYPE_F32, values, NULL));
  for (int i = 0; i < test->lines; i++)
    check_line (test, x + i * test->n, positions + i * test->k, values + i * test->k);
}

static GsPlan *
new_plan (GsDevice *device, GsEngine engine)
{
  g_autoptr (GsGraph) graph = gs_graph_new ();
  g_autoptr (GError) error = NULL;

  for (const Case *test = cases; test < cases + G_N_ELEMENTS (cases); test++) {
    GsNode *x = gs_graph_add_input (graph, "x", GS_TYPE_F32, GS_SHAPE (test->lines, test->n));
    GsNode *values, *positions = gs_build_top_k (graph, x, 1, test->k, test->smallest, &values);

    gs_graph_add_output (graph, "positions", GS_TYPE_I32, positions);
    gs_graph_add_output (graph, "values", GS_TYPE_F32, values);
  }
  g_assert_true (gs_graph_finish (graph, NULL));

  GsPlan *plan = gs_plan_new (device, graph, &(GsPlanOptions){ .engine = engine }, &error);
  g_assert_no_error (error);
  return plan;
}

static void
test_order (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsPlan) plan = new_plan (device, GPOINTER_TO_INT (data));
  g_autoptr (GsQueue) queue = gs_queue_new (device, NULL);

  for (guint i = 0; i < 2 * G_N_ELEMENTS (cases); i++)
    check_case (plan, queue, i / 2, i % 2);
}

static void
test_reference (void)
{
  g_autoptr (GsDevice) cpu = gs_device_open (GS_BACKEND_CPU, -1, NULL);

  test_order (cpu, GINT_TO_POINTER (GS_ENGINE_REFERENCE));
}

static void
test_builds (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsPlan) plan = new_plan (device, GS_ENGINE_AUTO);

  g_assert_cmpint (gs_plan_get_output (plan, 0)->type, ==, GS_TYPE_F32);
}

/* ONNX's own example, turned on its side. */
static void
test_constant_along_first_axis (void)
{
  static const float numbers[] = { 0, 4, 11, 1, 5, 10, 2, 6, 9, 3, 7, 8 };
  static const float expected[][9] = { { 0, 0, 3, 1, 1, 2, 2, 2, 1 },
    { 0, 4, 8, 1, 5, 9, 2, 6, 10 } };
  g_autoptr (GsGraph) graph = gs_graph_new ();
  GsNode *x = gs_build_constant (graph, GS_TYPE_F32, GS_SHAPE (4, 3), numbers), *results[2];

  results[0] = gs_build_top_k (graph, x, 0, 3, TRUE, &results[1]);
  for (int i = 0; i < 2; i++)
    gs_graph_add_output (graph, "y", GS_TYPE_F32, results[i]);
  g_assert_true (gs_graph_finish (graph, NULL));

  g_autoptr (GsGraph) folded = gs_graph_optimise (graph, 0, NULL);
  for (int i = 0; i < 2; i++) {
    const GsNode *constant = gs_graph_output (folded, i)->node->inputs[0];
    g_assert_cmpmem (
        gs_node_floats (constant), sizeof expected[i], expected[i], sizeof expected[i]);
  }
}

static void
test_refuses_bad_sizes (void)
{
  static const int sizes[][2] = { { 5, 6 }, { 5, -1 }, { GS_MAX_EXACT_INTEGER + 1, 1 } };

  for (guint i = 0; i < G_N_ELEMENTS (sizes); i++) {
    g_autoptr (GsGraph) graph = gs_graph_new ();
    GsNode *x = gs_graph_add_input (graph, "x", GS_TYPE_F32, GS_SHAPE (sizes[i][0])), *values;

    g_assert_null (gs_build_top_k (graph, x, 0, sizes[i][1], FALSE, &values));
    g_assert_null (values);
    g_assert_error (graph->error, GS_ERROR, GS_ERROR_INVALID);
  }
}

int
main (int argc, char **argv)
{
  gs_test_init (&argc, &argv);
  g_test_add_func ("/top-k/reference", test_reference);
  g_test_add_func ("/top-k/constant", test_constant_along_first_axis);
  g_test_add_func ("/top-k/bad-sizes", test_refuses_bad_sizes);
  gs_test_add_per_backend ("/top-k/order", test_order, GINT_TO_POINTER (GS_ENGINE_AUTO));
  gs_test_add_cuda_build ("/top-k/builds", test_builds, NULL);
  return g_test_run ();
}
