#include "instance.h"

#include "operators.h"

#include <math.h>

#define MAX_CHAIN_ELEMENTS 30000

Instance *
instance_new (Fixture *fixture, GsGraph *graph, GsEngine engine, gboolean half, GsCpuTuning tuning)
{
  g_autoptr (GError) error = NULL;
  Instance *self = g_new0 (Instance, 1);
  self->queue = fixture->queue;
  self->setup = (GsExecutorSetup){ .device = fixture->device,
    .graph = graph,
    .half = half,
    .engine = engine,
    .key = g_strdup_printf ("%p/%d/%d", (gpointer) graph, engine, half) };
  self->executor = engine == GS_ENGINE_REFERENCE ? &gs_reference_executor : &gs_cpu_executor;
  self->state = engine == GS_ENGINE_REFERENCE
      ? gs_reference_executor.create (&self->setup, &self->info, &error)
      : gs_cpu_executor_new (&self->setup, &tuning, &self->info, &error);
  g_assert_no_error (error);
  return self;
}

void
instance_free (Instance *self)
{
  self->executor->destroy (self->state);
  g_free ((char *) self->setup.key);
  g_free (self);
}

static GsBinding
locate (const Instance *self, const GsPort *port)
{
  GsBinding binding = { 0 };
  self->executor->locate (self->state, port->node, &binding);
  return binding;
}

float *
read_port (const Instance *self, const GsPort *port)
{
  const GsBinding at = locate (self, port);
  float *data = g_malloc (at.size);
  g_assert_true (gs_queue_download (self->queue, data, at.buffer, at.offset, at.size, NULL) &&
      gs_queue_finish (self->queue, NULL));
  return data;
}

void
run_on_noise (const Instance *self, guint32 seed)
{
  g_autoptr (GRand) rand = g_rand_new_with_seed (seed);
  for (guint i = 0; i < self->setup.graph->inputs->len; i++) {
    const GsPort *port = gs_graph_input (self->setup.graph, i);
    const GsBinding at = locate (self, port);
    g_autofree float *data = g_malloc0 (at.size);
    for (gsize j = gs_shape_count (&port->shape); j-- > 0;)
      data[j] = g_rand_int_range (rand, -1200, 1200) / 1024.0f;
    g_assert_true (gs_queue_upload (self->queue, at.buffer, at.offset, data, at.size, NULL) &&
        gs_queue_finish (self->queue, NULL));
  }
  g_autoptr (GError) error = NULL;
  self->executor->run (self->state, self->queue, &error);
  g_assert_no_error (error);
}

static void
report_and_abort (const Instance *self, guint output, gsize index, float got, float expected)
{
  g_autofree char *text = gs_graph_print (self->setup.graph);
  g_printerr ("%s", text);
  for (guint step = 0; step < self->info.n_steps; step++)
    g_printerr ("sweep: %s\n", self->executor->get_step_name (self->state, step));
  g_error ("output %u has %g at %" G_GSIZE_FORMAT ", not %g", output, got, index, expected);
}

/* Errors are measured against the number itself, or the tensor's usual size if that is greater. */
void
assert_same_outputs (const Instance *self, const Instance *reference, double tolerance)
{
  for (guint i = 0; i < self->setup.graph->outputs->len; i++) {
    const GsPort *port = gs_graph_output (self->setup.graph, i);
    g_autofree float *got = read_port (self, port);
    g_autofree float *expected = read_port (reference, port);
    gsize count = gs_shape_count (&port->shape);
    double usual = 1e-3;
    for (gsize j = 0; j < count; j++)
      usual += fmin (fabsf (expected[j]), 100) / count;
    for (gsize j = 0; j < count; j++) {
      gboolean huge = fabsf (expected[j]) > 1e38f && got[j] * expected[j] > 1e38f;
      if (!huge && !(isnan (got[j]) && isnan (expected[j])) &&
          !(fabsf (got[j] - expected[j]) <= tolerance * fmax (fabsf (expected[j]), usual)))
        report_and_abort (self, i, j, got[j], expected[j]);
    }
  }
}

/* The first run leaves other numbers wherever the second might forget to write. */
void
check_instance (const Instance *self, const Instance *reference, double tolerance)
{
  run_on_noise (self, 2);
  run_on_noise (self, 1);
  assert_same_outputs (self, reference, tolerance);
}

Instance *
run_reference (Fixture *fixture, GsGraph *graph)
{
  Instance *reference =
      instance_new (fixture, graph, GS_ENGINE_REFERENCE, FALSE, (GsCpuTuning){ 0 });
  run_on_noise (reference, 1);
  return reference;
}

GsCpuTuning
random_tuning (GsIsa isa)
{
  GsCpuTuning tuning = gs_cpu_tuning_detect ();
  tuning.isa = isa;
  tuning.byte_products =
      (isa == GS_ISA_BASELINE || gs_isa_has_byte_products (isa)) && g_test_rand_bit ();
  tuning.bands = g_test_rand_int_range (1, 6);
  tuning.stress = g_test_rand_int_range (0, 4) > 0;
  tuning.skip = g_test_rand_bit () ? 0 : g_test_rand_int () & GS_CPU_OPTIMISE_ALL;
  return tuning;
}

GsGraph *
finish (GsGraph *graph, GsGraphPasses skip)
{
  g_autoptr (GError) error = NULL;
  gs_graph_finish (graph, &error);
  g_assert_no_error (error);
  GsGraph *optimised = gs_graph_optimise (graph, skip, &error);
  g_assert_no_error (error);
  gs_graph_unref (graph);
  return optimised;
}

gboolean
has_layer (const Instance *self, const char *name)
{
  for (guint step = 0; step < self->info.n_steps; step++) {
    if (strstr (self->executor->get_step_name (self->state, step), name))
      return TRUE;
  }
  return FALSE;
}

GsGraph *
random_chain (int trial)
{
  GsGraph *graph = gs_graph_new ();
  GsNode *x = add_random_picture (graph);
  for (int i = 0; i < 8 && gs_shape_count (&x->shape) < MAX_CHAIN_ELEMENTS;) {
    const Operator *op = &operators[g_test_rand_int_range (0, n_operators)];
    if (!op->smooth)
      continue;
    x = op->build (graph, x);
    g_assert_no_error (graph->error);
    if (i++ == trial % 16)
      gs_graph_add_output (graph, "middle", GS_TYPE_F32, x);
  }
  gs_graph_add_output (graph, "out", GS_TYPE_F32, x);
  return graph;
}
