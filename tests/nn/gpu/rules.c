/* How the GPU executor rewrites an optimised graph and orders its steps, judged on the CPU. */
#include "nn/passes/rules.h"
#include "../random-graph.h"
#include "compare.h"
#include "graphs.h"
#include "nn/exec/gpu/schedule.h"
#include "support/support.h"

static GsGraph *
rewrite (const GsGraph *graph)
{
  g_autoptr (GsGraph) optimised = gs_graph_optimise (graph, 0, NULL);

  return gs_lower_as_for_a_gpu (optimised);
}

static void
check (GsGraph *rewritten, GsGraph *graph, GsEngine engine)
{
  g_autoptr (GsDevice) cpu = gs_device_open (GS_BACKEND_CPU, -1, NULL);
  g_autoptr (GsPlan) plan =
      gs_plan_new (cpu, rewritten, &(GsPlanOptions){ .engine = engine }, NULL);

  g_assert_cmpfloat (measure_error (cpu, plan, graph), <, 1e-5);
}

static guint
count (const GsGraph *graph, const char *start)
{
  guint found = 0;

  for (guint id = 0; id < graph->nodes->len; id++) {
    g_autofree char *text = gs_node_describe (gs_graph_node (graph, id));

    found += g_str_has_prefix (text, start);
  }
  return found;
}

typedef struct {
  const char *name;
  MakeFunc make;
  guint attention, softmax;
} Case;

/* Weights that something else reads, and a fill that is too small to swallow a score. */
static void
make_lookalikes (Maker *maker)
{
  GsGraph *graph = maker->graph;
  GsNode *x = make_input (maker, GS_SHAPE (2, 6, 6));
  GsNode *shown = gs_build_softmax (graph, gs_build_matmul (graph, x, x), 2, 1);
  GsNode *y = gs_build_matmul (graph, shown, x);
  GsNode *negative = gs_build_binary (graph, GS_BINARY_LESS, x, gs_build_scalar (graph, 0));
  GsNode *filled =
      gs_build_select (graph, negative, gs_build_scalar (graph, -2), gs_build_matmul (graph, y, x));
  GsNode *down = gs_build_softmax (graph, gs_build_matmul (graph, x, y), 1, 1);

  make_output (maker, shown);
  make_output (maker, gs_build_matmul (graph, gs_build_softmax (graph, filled, 2, 1), x));
  make_output (maker, gs_build_matmul (graph, down, x));
}

static const Case cases[] = {
  { "block", make_transformer_block, 1, 0 },
  { "masked", make_masked_attention, 2, 0 },
  { "long", make_long_attention, 2, 0 },
  { "lookalikes", make_lookalikes, 0, 3 },
};

/* The CPU executor spells it out again. */
static void
test_attention (gconstpointer data)
{
  const Case *test = data;
  g_autoptr (GsGraph) graph = make_graph (test->make);
  g_autoptr (GsGraph) rewritten = rewrite (graph);

  g_assert_cmpuint (count (rewritten, "attention"), ==, test->attention);
  g_assert_cmpuint (count (rewritten, "softmax"), ==, test->softmax);
  check (rewritten, graph, GS_ENGINE_REFERENCE);
  check (rewritten, graph, GS_ENGINE_NATIVE);
}

static void
make_wide_attention (Maker *maker)
{
  GsNode *x = make_input (maker, GS_SHAPE (2, 6, 256));

  make_output (maker, gs_build_attention (maker->graph, x, x, x, NULL, 0.01F, FALSE));
}

static void
test_wide_attention (void)
{
  g_autoptr (GsGraph) graph = make_graph (make_wide_attention);
  g_autoptr (GsGraph) halved =
      gs_graph_rewrite (graph, (GsRule[]){ gs_rule_halve_wide_attention, NULL });

  g_assert_true (gs_graph_finish (halved, NULL));
  g_assert_cmpuint (count (halved, "attention"), ==, 2);
  check (halved, graph, GS_ENGINE_REFERENCE);
}

/* Both sums become residuals, and both normalisations lose their scales. */
static void
test_block (void)
{
  g_autoptr (GsGraph) graph = make_graph (make_transformer_block);
  g_autoptr (GsGraph) rewritten = rewrite (graph);

  g_assert_cmpuint (count (rewritten, "conv 1x1 add"), ==, 2);
  for (guint id = 0; id < rewritten->nodes->len; id++) {
    const GsNode *node = gs_graph_node (rewritten, id);

    g_assert_true (node->op != GS_OP_NORMALIZE || gs_node_is_plain_normalize (node));
  }
}

static void
test_pyramid (void)
{
  g_autoptr (GsGraph) graph = make_graph (make_pyramid_head);
  g_autoptr (GsGraph) rewritten = rewrite (graph);

  g_assert_cmpuint (count (rewritten, "concat"), ==, 0);
  g_assert_cmpuint (gs_graph_count_macs (rewritten), <, gs_graph_count_macs (graph) / 50);
  check (rewritten, graph, GS_ENGINE_NATIVE);
}

static gboolean
uses_bytes_of (const GsSchedule *schedule, const GsStep *step, guint block)
{
  const GsArenaBlock *a = gs_schedule_block (schedule, block);

  for (guint i = 0; i < step->n_blocks; i++) {
    const GsArenaBlock *b = gs_schedule_block (schedule, step->blocks[i]);

    if (a->offset < b->offset + b->size && b->offset < a->offset + a->size)
      return TRUE;
  }
  return FALSE;
}

static void
assert_undisturbed (const GsSchedule *schedule, const GsStep *step, const GsStep *other)
{
  if (other->root)
    g_assert_false (uses_bytes_of (schedule, step, schedule->values[other->root->id].block));
  if (other->mean)
    g_assert_false (uses_bytes_of (schedule, step, schedule->values[other->mean->id].sums_block));
  if (other->tiling.partial_bytes)
    g_assert_false (uses_bytes_of (schedule, step, other->partial_block));
}

/* Only a GPU runs a wave's steps at once, and even there a clash would seldom show. */
static void
test_waves (void)
{
  const GsTarget target = { .half = TRUE,
    .batch = 1,
    .units = 132,
    .threads = 256,
    .local_quads = 3072,
    .large_quads = 3072,
    .unit_quads = 12288,
    .teams = TRUE,
    .matrix = TRUE,
    .epilogues = TRUE,
    .vectors = TRUE,
    .pooling = TRUE,
    .splitting = TRUE,
    .waves = TRUE };
  guint pairs = 0;

  for (guint32 seed = 0; seed < 100; seed++) {
    g_autoptr (GsGraph) graph = gs_random_graph_new (seed, 20);
    g_autoptr (GsGraph) lowered = rewrite (graph);
    g_autoptr (GsSchedule) schedule = gs_schedule_new (lowered, &target, NULL);

    for (guint i = 0; i < schedule->steps->len; i++) {
      const GsStep *step = gs_schedule_step (schedule, i);

      for (const GsStep *other = step; other->joins; other--, pairs++) {
        assert_undisturbed (schedule, step, other - 1);
        assert_undisturbed (schedule, other - 1, step);
      }
    }
  }
  g_assert_cmpuint (pairs, >, 100);
}

int
main (int argc, char **argv)
{
  gs_test_init (&argc, &argv);
  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autofree char *path = g_strconcat ("/rules/attention/", cases[i].name, NULL);

    g_test_add_data_func (path, &cases[i], test_attention);
  }
  g_test_add_func ("/rules/attention/wide", test_wide_attention);
  g_test_add_func ("/rules/block", test_block);
  g_test_add_func ("/rules/pyramid", test_pyramid);
  g_test_add_func ("/rules/waves", test_waves);
  return g_test_run ();
}
