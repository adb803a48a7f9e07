/* Graphs for many items at once: each item must get what it gets alone. */
#include "nn/exec/plan.h"
#include "random-graph.h"
#include "segment/prepare.h"
#include "support/support.h"

#include <math.h>
#include <string.h>

#define BATCH 3

static const GsPlanOptions plain = { .engine = GS_ENGINE_REFERENCE,
  .skip_graph_passes = GS_GRAPH_PASS_ALL };
static const GsPlanOptions exact = { .precision = GS_PRECISION_FP32 };

static GsGraph *
batch_of (GsGraph *graph, guint batch)
{
  g_autoptr (GError) error = NULL;
  GsGraph *batched = gs_graph_batch (graph, batch, &error);

  g_assert_no_error (error);
  return batched;
}

static GsPlan *
new_plan (GsDevice *device, GsGraph *graph, const GsPlanOptions *options)
{
  g_autoptr (GError) error = NULL;
  GsPlan *plan = gs_plan_new (device, graph, options, &error);

  g_assert_no_error (error);
  return plan;
}

/* Runs @count items from @first on, each on noise of its own, and returns each output's floats. */
static GPtrArray *
run_items (GsDevice *device, GsPlan *plan, guint first, guint count)
{
  g_autoptr (GsQueue) queue = gs_queue_new (device, NULL);
  const GsGraph *graph = gs_plan_get_graph (plan);
  GPtrArray *results = g_ptr_array_new_with_free_func (g_free);

  for (guint i = 0; i < graph->inputs->len; i++) {
    const GsBinding *input = gs_plan_get_input (plan, i);
    const gsize size = gs_shape_count (&input->shape) / count;
    const GsPort *port = gs_graph_input (graph, i);
    const gboolean has_range = port->high > port->low; /* outside which fp16 may overflow */
    g_autofree float *values = g_new (float, size *count);

    for (guint item = 0; item < count; item++) {
      g_autoptr (GRand) random = g_rand_new_with_seed (100 * (first + item) + i);
      for (gsize j = 0; j < size; j++)
        values[item * size + j] = (float) g_rand_double_range (
            random, has_range ? port->low : -1, has_range ? port->high : 1);
    }
    g_assert_true (gs_binding_write (input, queue, GS_TYPE_F32, values, NULL));
  }
  g_assert_true (gs_plan_run (plan, queue, NULL));
  for (guint i = 0; i < graph->outputs->len; i++) {
    const GsBinding *output = gs_plan_get_output (plan, i);

    g_ptr_array_add (results, g_new (float, gs_shape_count (&output->shape)));
    g_assert_true (gs_binding_read (output, queue, GS_TYPE_F32, results->pdata[i], NULL));
  }
  return results;
}

/* The greatest relative L2 error of any item of any output. */
static double
compare_items (GsDevice *device, GsPlan *together, GsDevice *judge, GsPlan *alone)
{
  g_autoptr (GPtrArray) all = run_items (device, together, 0, BATCH);
  double worst = 0;

  for (guint item = 0; item < BATCH; item++) {
    g_autoptr (GPtrArray) one = run_items (judge, alone, item, 1);

    for (guint i = 0; i < one->len; i++) {
      const gsize size = gs_shape_count (&gs_plan_get_output (alone, i)->shape);
      const float *expected = one->pdata[i], *got = (float *) all->pdata[i] + item * size;
      double difference = 0, norm = 1e-2;

      g_assert_cmpint (gs_plan_get_output (together, i)->shape.dims[0], ==, BATCH);
      for (gsize j = 0; j < size; j++) {
        difference += pow (got[j] - expected[j], 2);
        norm += pow (expected[j], 2);
      }
      worst = isfinite (difference) ? MAX (worst, sqrt (difference / norm)) : INFINITY;
    }
  }
  return worst;
}

static guint
count_convolutions (const GsGraph *graph)
{
  guint count = 0;

  for (guint id = 0; id < graph->nodes->len; id++)
    count += gs_graph_node (graph, id)->op == GS_OP_CONV;
  return count;
}

static void
check_graph (GsDevice *device, GsGraph *graph, const GsPlanOptions *options)
{
  g_autoptr (GsDevice) cpu = gs_device_open (GS_BACKEND_CPU, -1, NULL);
  g_autoptr (GsGraph) single = batch_of (graph, 1);
  g_autoptr (GsGraph) batched = batch_of (graph, BATCH);
  g_autoptr (GsPlan) alone = new_plan (cpu, graph, &plain);
  g_autoptr (GsPlan) together = new_plan (device, batched, options);

  g_assert_cmpuint (count_convolutions (batched), ==, count_convolutions (single));
  g_assert_cmpfloat (compare_items (device, together, cpu, alone), <, 1e-4);
}

static void
test_random (GsDevice *device, gconstpointer options)
{
  const guint32 usual = gs_device_is_cpu (device) ? 100 : gs_test_compiles_slowly (device) ? 2 : 6;

  for (guint32 seed = 0; seed < (g_test_thorough () ? 10 * usual : usual); seed++) {
    g_autoptr (GsGraph) graph = gs_random_graph_new (seed, 12);

    g_test_message ("seed %u", seed);
    check_graph (device, graph, options);
  }
}

static void
add_output (GsGraph *graph, GsNode *node)
{
  gs_graph_add_output (graph, "y", GS_TYPE_F32, node);
}

/* Scalars and vectors, operands that are the same for all, and products that broadcast. */
static void
test_odd_shapes (GsDevice *device, gconstpointer data)
{
  static const float numbers[] = { 3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3, 2, 3 };
  g_autoptr (GsGraph) g = gs_graph_new ();
  GsNode *scalar = gs_graph_add_input (g, "scalar", GS_TYPE_F32, (GsShape){ 0 });
  GsNode *vector = gs_graph_add_input (g, "vector", GS_TYPE_F32, GS_SHAPE (6));
  GsNode *stack = gs_graph_add_input (g, "stack", GS_TYPE_F32, GS_SHAPE (3, 2, 3));
  GsNode *table = gs_build_constant (g, GS_TYPE_F32, GS_SHAPE (3, 3, 2), numbers);
  GsNode *matrix = gs_build_reshape (g, vector, GS_SHAPE (1, 3, 2));

  add_output (g, gs_build_binary (g, GS_BINARY_MUL, scalar, scalar));
  add_output (g, gs_build_softmax (g, gs_build_binary (g, GS_BINARY_ADD, scalar, vector), 0, 1));
  add_output (g, table);
  add_output (g, stack);
  add_output (g, gs_build_transpose (g, stack, (int[]){ 2, 0, 1 }));
  add_output (g, gs_build_binary (g, GS_BINARY_SUB, matrix, table));
  add_output (g, gs_build_matmul (g, stack, matrix));
  add_output (g, gs_build_matmul (g, matrix, stack));
  add_output (g, gs_build_matmul (g, stack, table));
  add_output (g, gs_build_concat (g, (GsNode *[]){ table, matrix }, 2, 0));
  add_output (g,
      gs_build_gather (g, gs_build_reshape (g, table, GS_SHAPE (6, 3)),
          gs_build_top_k (g, vector, 0, 4, TRUE, NULL), 0));
  g_assert_true (gs_graph_finish (g, NULL));
  check_graph (device, g, &exact);
}

static void
test_no_axis_to_spare (GsDevice *device, gconstpointer data)
{
  const GsShape cube = GS_SHAPE (2, 2, 2, 2, 2, 2, 2, 3);
  g_autoptr (GsGraph) g = gs_graph_new ();
  GsNode *x = gs_graph_add_input (g, "x", GS_TYPE_F32, GS_SHAPE (1, 384));

  x = gs_build_softmax (g, gs_build_reshape (g, x, cube), 0, 1);
  x = gs_build_transpose (g, x, (int[]){ 7, 6, 5, 4, 3, 2, 1, 0 });
  add_output (g, gs_build_reshape (g, x, GS_SHAPE (1, 384)));
  g_assert_true (gs_graph_finish (g, NULL));
  check_graph (device, g, &exact);
}

/* The state is each item's running sum. */
static void
test_states (GsDevice *device, gconstpointer data)
{
  const float steps[BATCH] = { 1, 2, 4 };
  const GsState state = { 1, 0 };
  g_autoptr (GsGraph) g = gs_graph_new ();
  GsNode *x = gs_graph_add_input (g, "x", GS_TYPE_F32, GS_SHAPE (1, 1, 1));
  GsNode *sum = gs_graph_add_input (g, "sum", GS_TYPE_F32, GS_SHAPE (2, 3, 5));
  float sums[BATCH][30];

  add_output (g, gs_build_binary (g, GS_BINARY_ADD, sum, x));
  g_array_append_val (g->states, state);
  g_assert_true (gs_graph_finish (g, NULL));

  g_autoptr (GsGraph) batched = batch_of (g, BATCH);
  g_autoptr (GsPlan) plan = new_plan (device, batched, NULL);
  g_autoptr (GsQueue) queue = gs_queue_new (device, NULL);
  g_assert_true (gs_binding_write (gs_plan_get_input (plan, 0), queue, GS_TYPE_F32, steps, NULL));
  for (int frame = 0; frame < 3; frame++)
    g_assert_true (gs_plan_run (plan, queue, NULL) && gs_plan_carry_states (plan, queue, NULL));
  g_assert_true (gs_binding_read (gs_plan_get_output (plan, 0), queue, GS_TYPE_F32, sums, NULL));
  for (int i = 0; i < BATCH * 30; i++)
    g_assert_cmpfloat (sums[i / 30][i % 30], ==, 3 * steps[i / 30]);
}

/* First one tensor is too large, and then all of them together. */
static void
test_limits (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsGraph) g = gs_graph_new ();
  g_autoptr (GError) error = NULL;
  GsNode *x = gs_graph_add_input (g, "x", GS_TYPE_F32, GS_SHAPE (1, 512, 512, 32));

  for (int i = 0; i < 4; i++)
    add_output (g, gs_build_unary (g, GS_UNARY_AFFINE, x, 2, (float) i));
  g_assert_true (gs_graph_finish (g, NULL));
  g_assert_null (gs_graph_batch (g, 65, &error));
  g_assert_error (error, GS_ERROR, GS_ERROR_UNSUPPORTED);
  g_assert_true (g_str_has_prefix (error->message, "for a batch of 65: a tensor of shape"));
  g_clear_error (&error);

  g_autoptr (GsGraph) batched = batch_of (g, 64);
  g_assert_null (gs_plan_new (device, batched, &exact, &error));
  g_assert_error (error, GS_ERROR, GS_ERROR_UNSUPPORTED);
  g_assert_true (g_str_has_prefix (error->message, "for a batch of 64: the activations need"));
}

/* ---- Trained models ---- */

typedef struct {
  const char *name, *path;
  gboolean small;
} Model;

static const Model models[] = {
  { "selfie", "models/selfie-landscape-tflite/model.tflite", TRUE },
  { "sinet", "models/sinet-onnx/model.onnx", FALSE },
  { "deeplab", "models/deeplab-voc-tflite/model.tflite", FALSE },
  { "twinlitenet", "models/twinlitenet-onnx/model.onnx", FALSE },
  { "yolo11", "objects/models/yolo11n-seg-fp16.onnx", FALSE },
};

static GsNetwork *
prepare (const char *path, guint batch)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (GsModel) model = gs_model_open (path, &error);
  const GsModelOverrides overrides = { .batch = batch, .defer_upsampling = TRUE };
  GsNetwork *network = model ? gs_model_prepare (model, &overrides, 640, 480, &error) : NULL;

  g_assert_no_error (error);
  return network;
}

/* In the device's usual precision. */
static void
test_model (GsDevice *device, gconstpointer data)
{
  const Model *model = data;
  const gboolean cpu = gs_device_is_cpu (device);
  g_autofree char *path = gs_test_corpus_path (model->path);

  if (!path)
    return;
  if (!model->small && gs_test_compiles_slowly (device)) {
    g_test_skip ("PoCL is slow to compile it; set GPUSEG_TEST_THOROUGH=1");
    return;
  }

  g_autoptr (GsNetwork) one = prepare (path, 1);
  g_autoptr (GsNetwork) many = prepare (path, BATCH);
  g_autoptr (GsPlan) alone = new_plan (device, one->graph, NULL);
  g_autoptr (GsPlan) together = new_plan (device, many->graph, NULL);

  g_assert_cmpstr (one->graph->key, !=, many->graph->key);
  g_assert_cmpuint (many->graph->batch, ==, BATCH);
  g_assert_cmpuint (count_convolutions (many->graph), ==, count_convolutions (one->graph));
  g_assert_cmpfloat (compare_items (device, together, device, alone), <, cpu ? 1e-4 : 2e-2);
}

int
main (int argc, char **argv)
{
  static const GsPlanOptions onednn = { .precision = GS_PRECISION_FP32,
    .engine = GS_ENGINE_ONEDNN };

  gs_test_init (&argc, &argv);
  gs_test_add_on_cpu ("/batch/reference", test_random, &plain);
  gs_test_add_on_cpu ("/batch/onednn", test_random, &onednn);
  gs_test_add_per_backend ("/batch/random", test_random, &exact);
  gs_test_add_per_backend ("/batch/odd-shapes", test_odd_shapes, NULL);
  gs_test_add_per_backend ("/batch/no-axis-to-spare", test_no_axis_to_spare, NULL);
  gs_test_add_per_backend ("/batch/states", test_states, NULL);
  gs_test_add_per_backend ("/batch/limits", test_limits, NULL);
  for (guint i = 0; i < G_N_ELEMENTS (models); i++) {
    g_autofree char *path = g_strconcat ("/batch/models/", models[i].name, NULL);
    gs_test_add_per_backend (path, test_model, &models[i]);
  }
  return g_test_run ();
}
