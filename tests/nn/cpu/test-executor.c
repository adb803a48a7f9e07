/* The CPU executor against the reference one, at every instruction set that this machine runs. */
#include "instance.h"
#include "operators.h"
#include "support/support.h"

#include <dlfcn.h>
#include <math.h>

#define BF16_ERROR 1e-2 /* relative L2; rounding inputs and weights to 8 bits gives about 3e-3 */

static void
set_up (Fixture *fixture, gconstpointer data)
{
  g_autoptr (GError) error = NULL;
  fixture->device = gs_device_open (GS_BACKEND_CPU, -1, &error);
  g_assert_no_error (error);
  fixture->queue = gs_queue_new (fixture->device, &error);
  g_assert_no_error (error);
}

static void
tear_down (Fixture *fixture, gconstpointer data)
{
  gs_queue_free (fixture->queue);
  gs_device_unref (fixture->device);
}

/* Takes @unfinished. */
static void
check_graph (Fixture *fixture, GsGraph *unfinished)
{
  g_autoptr (GsGraph) graph = finish (unfinished, g_test_rand_bit () ? 0 : GS_GRAPH_PASS_ALL);
  g_autoptr (Instance) reference = run_reference (fixture, graph);
  for (GsIsa isa = 0; isa < GS_ISA_COUNT; isa++) {
    if (!gs_isa_supported (isa))
      continue;
    g_autoptr (Instance) native =
        instance_new (fixture, graph, GS_ENGINE_NATIVE, FALSE, random_tuning (isa));
    g_assert_cmpstr (native->info.engine, ==, "native");
    check_instance (native, reference, TOLERANCE);
  }
  g_autoptr (Instance) onednn =
      instance_new (fixture, graph, GS_ENGINE_ONEDNN, FALSE, random_tuning (gs_isa_best ()));
  check_instance (onednn, reference, TOLERANCE);
  fixture->onednn_graphs += has_layer (onednn, "onednn");
}

static int
count_trials (int usual)
{
  return g_test_thorough () ? 10 * usual : usual;
}

static void
test_operator (Fixture *fixture, gconstpointer data)
{
  const Operator *op = data;
  for (int trial = 0; trial < count_trials (80); trial++) {
    GsGraph *graph = gs_graph_new ();
    gs_graph_add_output (graph, "out", GS_TYPE_F32, op->build (graph, add_random_picture (graph)));
    check_graph (fixture, graph);
  }
  if (op->onednn)
    g_assert_cmpuint (fixture->onednn_graphs, >, count_trials (80) / 5);
}

/* Winograd's rounding could move a result by a whole step, and so is left out. */
static void
test_integers (Fixture *fixture, gconstpointer data)
{
  int in_bytes = 0, in_shorts = 0;
  for (int trial = 0; trial < count_trials (200); trial++) {
    GsGraph *built = gs_graph_new ();
    gs_graph_add_output (
        built, "out", GS_TYPE_F32, add_quantised_conv (built, add_random_picture (built)));
    g_autoptr (GsGraph) graph = finish (built, g_test_rand_bit () ? 0 : GS_GRAPH_PASS_ALL);
    g_autoptr (Instance) reference = run_reference (fixture, graph);

    for (GsIsa isa = 0; isa < GS_ISA_COUNT; isa++) {
      if (!gs_isa_supported (isa))
        continue;
      GsCpuTuning tuning = random_tuning (isa);
      tuning.skip |= GS_CPU_OPTIMISE_WINOGRAD;
      g_autoptr (Instance) native = instance_new (fixture, graph, GS_ENGINE_NATIVE, FALSE, tuning);
      check_instance (native, reference, 1e-5);
      *(tuning.byte_products ? &in_bytes : &in_shorts) += has_layer (native, "integer");
    }
  }
  g_assert_cmpint (MIN (in_bytes, in_shorts), >, count_trials (200) / 20);
}

/* The reference's doubles may round the other way only where a result is all but half a step. */
static void
assert_same_levels (const Instance *self, const Instance *reference, float step)
{
  const GsPort *port = gs_graph_output (self->setup.graph, 0);
  g_autofree float *got = read_port (self, port);
  g_autofree float *expected = read_port (reference, port);
  const gsize count = gs_shape_count (&port->shape);
  gsize moved = 0;

  for (gsize i = 0; i < count; i++) {
    g_assert_cmpint (!isnan (got[i]), ==, !isnan (expected[i]));
    g_assert_false (fabsf (got[i] - expected[i]) > 1.001f * step);
    moved += fabsf (got[i] - expected[i]) > step / 1000;
  }
  g_assert_cmpuint (moved, <=, 2 + count / 10);
}

static void
test_tables (Fixture *fixture, gconstpointer data)
{
  const float step = 0.0171f;
  int tables = 0;
  for (int trial = 0; trial < count_trials (200); trial++) {
    GsGraph *built = gs_graph_new ();
    gs_graph_add_output (built, "out", GS_TYPE_F32,
        add_quantised_function (built, add_random_picture (built), step));
    g_autoptr (GsGraph) graph = finish (built, g_test_rand_bit () ? 0 : GS_GRAPH_PASS_ALL);
    g_autoptr (Instance) reference = run_reference (fixture, graph);

    for (GsIsa isa = 0; isa < GS_ISA_COUNT; isa++) {
      if (!gs_isa_supported (isa))
        continue;
      g_autoptr (Instance) native =
          instance_new (fixture, graph, GS_ENGINE_NATIVE, FALSE, random_tuning (isa));
      run_on_noise (native, 1);
      assert_same_levels (native, reference, step);
      tables += has_layer (native, "table");
    }
  }
  g_assert_cmpint (tables, >, count_trials (200) / 10);
}

static void
test_chains (Fixture *fixture, gconstpointer data)
{
  for (int trial = 0; trial < count_trials (200); trial++)
    check_graph (fixture, random_chain (trial));
}

/* Large enough that oneDNN would start a team for it, and that `auto` would take it to bf16. */
static GsGraph *
make_heavy_graph (void)
{
  GsGraph *graph = gs_graph_new ();
  GsNode *x = gs_graph_add_input (graph, "in", GS_TYPE_F32, GS_SHAPE (1, 24, 24, 64));
  for (int i = 0; i < 2; i++) {
    GsNode *weights = random_constant (graph, GS_SHAPE (96, 3, 3, x->shape.dims[3]), 600);
    x = gs_build_conv (graph, GS_OP_CONV, x, weights, NULL, gs_window_square (3, 1 + i, 1, 1), 1);
    x = gs_build_unary (graph, GS_UNARY_CLIP, x, 0, INFINITY);
  }
  gs_graph_add_output (graph, "out", GS_TYPE_F32, x);
  return finish (graph, 0);
}

static double
relative_error (const Instance *self, const Instance *reference)
{
  const GsPort *port = gs_graph_output (self->setup.graph, 0);
  g_autofree float *got = read_port (self, port);
  g_autofree float *expected = read_port (reference, port);
  double error = 0, norm = 0;
  for (gsize i = gs_shape_count (&port->shape); i-- > 0;) {
    error += pow (got[i] - expected[i], 2);
    norm += pow (expected[i], 2);
  }
  return sqrt (error / norm);
}

static void
test_bf16 (Fixture *fixture, gconstpointer data)
{
  g_autoptr (GsGraph) graph = make_heavy_graph ();
  g_autoptr (Instance) reference = run_reference (fixture, graph);
  gboolean ran = FALSE;
  for (GsEngine engine = GS_ENGINE_AUTO; engine <= GS_ENGINE_ONEDNN; engine++) {
    g_autoptr (Instance) half =
        instance_new (fixture, graph, engine, TRUE, gs_cpu_tuning_detect ());
    gboolean bf16 = half->info.compute_type == GS_TYPE_BF16;
    run_on_noise (half, 1);
    double error = relative_error (half, reference);
    g_test_message ("%s: relative error %.1e", half->info.engine, error);
    g_assert_cmpfloat (error, <=, bf16 ? BF16_ERROR : TOLERANCE);
    ran |= bf16;
  }
  if (!ran)
    g_test_skip ("this processor has no bf16, and half gave fp32 results");
}

/* The estimates themselves must choose these forms, which the random graphs mostly force. */
static void
test_chosen_layers (Fixture *fixture, gconstpointer data)
{
  static const struct {
    int side, channels, kernel;
    const char *layer;
  } cases[] = {
    { 32, 32, 3, "winograd" },
#ifdef __x86_64__
    { 16, 1024, 1, "onednn" },
#endif
  };
  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    int side = cases[i].side, channels = cases[i].channels, kernel = cases[i].kernel;
    GsGraph *built = gs_graph_new ();
    GsNode *x = gs_graph_add_input (built, "in", GS_TYPE_F32, GS_SHAPE (1, side, side, channels));
    GsNode *weights = random_constant (built, GS_SHAPE (channels, kernel, kernel, channels), 512);
    GsWindow window = gs_window_square (kernel, 1, 1, kernel / 2);
    gs_graph_add_output (
        built, "out", GS_TYPE_F32, gs_build_conv (built, GS_OP_CONV, x, weights, NULL, window, 1));

    g_autoptr (GsGraph) graph = finish (built, 0);
    g_autoptr (Instance) reference = run_reference (fixture, graph);
    g_autoptr (Instance) instance =
        instance_new (fixture, graph, GS_ENGINE_AUTO, FALSE, gs_cpu_tuning_detect ());
    g_assert_true (has_layer (instance, cases[i].layer));
    check_instance (instance, reference, TOLERANCE);
  }
}

static void
test_too_many_rows (Fixture *fixture, gconstpointer data)
{
  GsGraph *built = gs_graph_new ();
  GsNode *x = gs_graph_add_input (built, "in", GS_TYPE_F32, GS_SHAPE (1, 1 << 28, 1, 1));
  gs_graph_set_layer (built, "tall");
  x = gs_build_pool (built, GS_POOL_MAX, x, gs_window_square (3, 1, 1, 1));
  gs_graph_add_output (built, "out", GS_TYPE_F32, x);
  g_autoptr (GsGraph) graph = finish (built, 0);

  g_autoptr (GError) error = NULL;
  GsExecutorSetup setup = { .device = fixture->device, .graph = graph, .key = "tall" };
  g_assert_null (gs_cpu_executor.create (&setup, &(GsPlanInfo){ 0 }, &error));
  g_assert_error (error, GS_ERROR, GS_ERROR_UNSUPPORTED);
  g_assert_nonnull (strstr (error->message, "layer 'tall'"));
}

static guint
count_threads (void)
{
  g_autoptr (GDir) tasks = g_dir_open ("/proc/self/task", 0, NULL);
  guint count = 0;
  while (g_dir_read_name (tasks))
    count++;
  return count;
}

static void
idle_task (guint task, guint slot, gpointer data)
{
}

static void
test_no_openmp_team (Fixture *fixture, gconstpointer data)
{
  int (*get_max_threads) (void) = dlsym (RTLD_DEFAULT, "omp_get_max_threads");
  void (*set_num_threads) (int) = dlsym (RTLD_DEFAULT, "omp_set_num_threads");
  if (!get_max_threads || !set_num_threads) {
    g_test_skip ("this oneDNN does not use OpenMP");
    return;
  }
  gs_workers_run (gs_device_get_workers (fixture->device), 0, 4096, idle_task, NULL);
  guint threads = count_threads ();
  set_num_threads (7);

  g_autoptr (GsGraph) graph = make_heavy_graph ();
  g_autoptr (Instance) instance =
      instance_new (fixture, graph, GS_ENGINE_ONEDNN, FALSE, gs_cpu_tuning_detect ());
  g_assert_cmpstr (instance->info.engine, ==, "onednn");
  run_on_noise (instance, 1);
  g_assert_cmpuint (count_threads (), <=, threads);
  g_assert_cmpint (get_max_threads (), ==, 7);
}

static gpointer
run_repeatedly (gpointer instance)
{
  for (int seed = 10; seed > 0; seed--)
    run_on_noise (instance, seed);
  return NULL;
}

/* The plan that packed the weights is gone by the time that the others use them. */
static void
test_other_threads (Fixture *fixture, gconstpointer data)
{
  g_autoptr (GsGraph) graph = make_heavy_graph ();
  g_autoptr (Instance) reference = run_reference (fixture, graph);
  for (GsEngine engine = GS_ENGINE_NATIVE; engine <= GS_ENGINE_ONEDNN; engine++) {
    Instance *instances[4];
    GThread *threads[G_N_ELEMENTS (instances)];
    for (guint i = 0; i < G_N_ELEMENTS (instances); i++) {
      GsCpuTuning tuning = gs_cpu_tuning_detect ();
      tuning.bands = 1 + i % 3;
      instances[i] = instance_new (fixture, graph, engine, FALSE, tuning);
    }
    instance_free (instances[0]);
    for (guint i = 1; i < G_N_ELEMENTS (instances); i++)
      threads[i] = g_thread_new ("instance", run_repeatedly, instances[i]);
    for (guint i = 1; i < G_N_ELEMENTS (instances); i++) {
      g_thread_join (threads[i]);
      assert_same_outputs (instances[i], reference, TOLERANCE);
      instance_free (instances[i]);
    }
  }
}

static void
test_weights_are_shared (Fixture *fixture, gconstpointer data)
{
  g_autoptr (GsGraph) graph = make_heavy_graph ();
  GsExecutorSetup setup = { .device = fixture->device, .graph = graph, .key = "heavy" };
  GsCpuTuning tuning = gs_cpu_tuning_detect ();
  for (setup.engine = GS_ENGINE_NATIVE; setup.engine <= GS_ENGINE_ONEDNN; setup.engine++) {
    GsCpuProgram *a = gs_cpu_program_new (&setup, &tuning, NULL);
    GsCpuProgram *b = gs_cpu_program_new (&setup, &tuning, NULL);
    g_assert_cmpuint (a->shared->len, >, 0);
    g_assert_cmpmem (a->shared->pdata, a->shared->len * sizeof (gpointer), b->shared->pdata,
        b->shared->len * sizeof (gpointer));
    gs_cpu_program_free (a);
    gs_cpu_program_free (b);
  }
}

static void
test_caller_keeps_denormals (Fixture *fixture, gconstpointer data)
{
  g_autoptr (GsGraph) graph = make_heavy_graph ();
  g_autoptr (Instance) instance =
      instance_new (fixture, graph, GS_ENGINE_AUTO, FALSE, gs_cpu_tuning_detect ());
  run_on_noise (instance, 1);
  volatile float least = G_MINFLOAT;
  g_assert_cmpfloat (least / 4, >, 0);
}

static void
add_test (const char *name, void (*func) (Fixture *, gconstpointer), gconstpointer data)
{
  g_autofree char *path = g_strconcat ("/nn/cpu/", name, NULL);
  g_test_add (path, Fixture, data, set_up, func, tear_down);
}

int
main (int argc, char **argv)
{
  gs_test_init (&argc, &argv);
  add_test ("no-openmp-team", test_no_openmp_team, NULL);
  for (guint i = 0; i < n_operators; i++)
    add_test (operators[i].name, test_operator, &operators[i]);
  add_test ("integers", test_integers, NULL);
  add_test ("tables", test_tables, NULL);
  add_test ("chains", test_chains, NULL);
  add_test ("chosen-layers", test_chosen_layers, NULL);
  add_test ("too-many-rows", test_too_many_rows, NULL);
  add_test ("bf16", test_bf16, NULL);
  add_test ("other-threads", test_other_threads, NULL);
  add_test ("weights-are-shared", test_weights_are_shared, NULL);
  add_test ("caller-keeps-denormals", test_caller_keeps_denormals, NULL);
  return g_test_run ();
}
