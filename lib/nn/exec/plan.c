#include "nn/exec/executor.h"

struct GsPlan {
  GsExecutorSetup setup;
  GsGraph *graph;
  char *key;
  const GsExecutor *executor;
  gpointer state;
  GsPlanInfo info;
  GsBinding *inputs, *outputs;
};

static const char *const precision_names[] = { "auto", "fp32", "half", NULL };
static const char *const engine_names[] = { "auto", "native", "onednn", "reference", NULL };

static int
parse_choice (const char *what, const char *const *names, const char *name, GError **error)
{
  for (int i = 0; names[i]; i++)
    if (g_str_equal (names[i], name))
      return i;

  g_autofree char *choices = g_strjoinv (", ", (char **) names);
  g_set_error (
      error, GS_ERROR, GS_ERROR_INVALID, "unknown %s '%s'; choose from %s", what, name, choices);
  return -1;
}

gboolean
gs_precision_parse (const char *name, GsPrecision *precision, GError **error)
{
  int choice = parse_choice ("precision", precision_names, name, error);
  *precision = MAX (choice, 0);
  return choice >= 0;
}

gboolean
gs_engine_parse (const char *name, GsEngine *engine, GError **error)
{
  int choice = parse_choice ("engine", engine_names, name, error);
  *engine = MAX (choice, 0);
  return choice >= 0;
}

static const GsExecutor *
choose_executor (const GsDevice *device, GsEngine engine, GError **error)
{
  if (engine == GS_ENGINE_REFERENCE) {
    if (gs_device_is_cpu (device))
      return &gs_reference_executor;
    g_set_error (error, GS_ERROR, GS_ERROR_UNSUPPORTED,
        "the reference engine runs only on the cpu back end");
    return NULL;
  }
  return engine == GS_ENGINE_ONEDNN || gs_device_is_cpu (device) ? &gs_cpu_executor
                                                                 : &gs_gpu_executor;
}

static GsBinding *
bind_ports (const GsPlan *self, const GArray *ports)
{
  GsBinding *bindings = g_new0 (GsBinding, ports->len);

  for (guint i = 0; i < ports->len; i++) {
    const GsPort *port = &g_array_index (ports, GsPort, i);
    GsBinding located = { .name = port->name, .shape = port->shape, .model_type = port->type };

    self->executor->locate (self->state, port->node, &located);
    bindings[i] = located;
    for (int axis = 0; axis < port->shape.rank; axis++)
      bindings[i].strides[axis] = located.strides[port->axes[axis]];
  }
  return bindings;
}

static gboolean
check_states (const GsPlan *self, GError **error)
{
  for (guint i = 0; i < self->graph->states->len; i++) {
    GsState state = g_array_index (self->graph->states, GsState, i);
    const GsBinding *input = &self->inputs[state.input], *output = &self->outputs[state.output];
    gboolean same = input->size == output->size && input->type == output->type;

    for (int axis = 0; axis < input->shape.rank; axis++)
      same &= input->shape.dims[axis] == 1 || input->strides[axis] == output->strides[axis];
    if (!same)
      return gs_fail (error, GS_ERROR_UNSUPPORTED,
          "the %s engine holds the states '%s' and '%s' in different layouts", self->info.engine,
          input->name, output->name);
  }
  return TRUE;
}

GsPlan *
gs_plan_new (GsDevice *device, GsGraph *graph, const GsPlanOptions *options, GError **error)
{
  GsPlanOptions chosen = options ? *options : (GsPlanOptions){ 0 };
  g_autoptr (GsPlan) self = g_new0 (GsPlan, 1);

  self->executor = choose_executor (device, chosen.engine, error);
  if (!self->executor)
    return NULL;
  self->graph = graph->optimised ? gs_graph_ref (graph)
                                 : gs_graph_optimise (graph, chosen.skip_graph_passes, error);
  if (!self->graph)
    return NULL;

  g_autofree char *identity =
      self->graph->key ? g_strdup (self->graph->key) : g_uuid_string_random ();
  self->key = g_strdup_printf (
      "%s/%s/%s", identity, engine_names[chosen.engine], precision_names[chosen.precision]);
  self->setup = (GsExecutorSetup){
    .device = gs_device_ref (device),
    .graph = self->graph,
    .half = chosen.precision == GS_PRECISION_HALF ||
        (chosen.precision == GS_PRECISION_AUTO && !gs_device_is_cpu (device)),
    .precision = chosen.precision,
    .bears_half = chosen.bears_half,
    .engine = chosen.engine,
    .n_threads = chosen.n_threads,
    .key = self->key,
  };
  self->state = self->executor->create (&self->setup, &self->info, error);
  if (!self->state) {
    if (self->graph->batch > 1)
      g_prefix_error (error, "for a batch of %u: ", self->graph->batch);
    return NULL;
  }
  self->inputs = bind_ports (self, self->graph->inputs);
  self->outputs = bind_ports (self, self->graph->outputs);
  return check_states (self, error) ? g_steal_pointer (&self) : NULL;
}

void
gs_plan_free (GsPlan *self)
{
  if (!self)
    return;
  if (self->state)
    self->executor->destroy (self->state);
  g_clear_pointer (&self->setup.device, gs_device_unref);
  g_clear_pointer (&self->graph, gs_graph_unref);
  g_free (self->inputs);
  g_free (self->outputs);
  g_free (self->key);
  g_free (self);
}

const GsGraph *
gs_plan_get_graph (const GsPlan *self)
{
  return self->graph;
}

const GsBinding *
gs_plan_get_input (const GsPlan *self, guint index)
{
  return &self->inputs[index];
}

const GsBinding *
gs_plan_get_output (const GsPlan *self, guint index)
{
  return &self->outputs[index];
}

const GsPlanInfo *
gs_plan_get_info (const GsPlan *self)
{
  return &self->info;
}

gboolean
gs_plan_run (GsPlan *self, GsQueue *queue, GError **error)
{
  gs_queue_begin_host_work (queue, "network");
  const gboolean ok = self->executor->run (self->state, queue, error);
  gs_queue_end_host_work (queue);
  return ok;
}

gboolean
gs_plan_carry_states (GsPlan *self, GsQueue *queue, GError **error)
{
  for (guint i = 0; i < self->graph->states->len; i++) {
    GsState state = g_array_index (self->graph->states, GsState, i);
    const GsBinding *to = &self->inputs[state.input], *from = &self->outputs[state.output];

    if (!gs_queue_copy (queue, to->buffer, to->offset, from->buffer, from->offset, to->size, error))
      return FALSE;
  }
  return TRUE;
}

gboolean
gs_plan_reset_states (GsPlan *self, GsQueue *queue, GError **error)
{
  for (guint i = 0; i < self->graph->states->len; i++) {
    const GsBinding *input = &self->inputs[g_array_index (self->graph->states, GsState, i).input];

    if (!gs_queue_zero (queue, input->buffer, input->offset, input->size, error))
      return FALSE;
  }
  return TRUE;
}

const char *
gs_plan_get_step_name (const GsPlan *self, guint step)
{
  return self->executor->get_step_name (self->state, step);
}

gboolean
gs_plan_run_step (GsPlan *self, GsQueue *queue, guint step, GError **error)
{
  return self->executor->run_step (self->state, queue, step, error);
}

/* Where element @index of the dense tensor lies in the binding. */
static gsize
bound_index (const GsBinding *binding, gsize index)
{
  gssize bound = 0;
  for (int axis = binding->shape.rank - 1; axis >= 0; axis--) {
    bound += (gssize) (index % binding->shape.dims[axis]) * binding->strides[axis];
    index /= binding->shape.dims[axis];
  }
  return bound;
}

static gpointer
allocate_staging (const GsBinding *binding, GError **error)
{
  gpointer staging = g_try_malloc0 (binding->size);
  if (!staging)
    g_set_error (error, GS_ERROR, GS_ERROR_NO_MEMORY, "no memory to copy '%s'", binding->name);
  return staging;
}

gboolean
gs_binding_write (
    const GsBinding *binding, GsQueue *queue, GsType type, gconstpointer data, GError **error)
{
  g_autofree gpointer staging = allocate_staging (binding, error);
  gsize count = gs_shape_count (&binding->shape);

  if (!staging)
    return FALSE;
  for (gsize i = 0; i < count; i++)
    gs_type_store (binding->type, staging, bound_index (binding, i), gs_type_load (type, data, i));
  return gs_queue_upload (queue, binding->buffer, binding->offset, staging, binding->size, error) &&
      gs_queue_finish (queue, error);
}

gboolean
gs_binding_read (
    const GsBinding *binding, GsQueue *queue, GsType type, gpointer data, GError **error)
{
  g_autofree gpointer staging = allocate_staging (binding, error);
  gsize count = gs_shape_count (&binding->shape);

  if (!staging ||
      !gs_queue_download (queue, staging, binding->buffer, binding->offset, binding->size, error) ||
      !gs_queue_finish (queue, error))
    return FALSE;
  for (gsize i = 0; i < count; i++)
    gs_type_store (type, data, i, gs_type_load (binding->type, staging, bound_index (binding, i)));
  return TRUE;
}
