/* The executor for CUDA and OpenCL. docs/gpu-executor.md explains the whole. */
#include "nn/exec/gpu/forms/table.h"
#include "nn/exec/gpu/lower.h"
#include "nn/exec/gpu/precision.h"

typedef struct {
  const GsGraph *given; /* the launcher's graph is a lowered copy, with the same ports */
  GsLauncher *launcher;
  GsSequence *sequence;
  char **step_names;
} Executor;

static void
destroy (gpointer state)
{
  Executor *self = state;

  g_clear_pointer (&self->sequence, gs_sequence_free);
  gs_launcher_free (self->launcher);
  g_strfreev (self->step_names);
  g_free (self);
}

static GsLauncher *
new_launcher (const GsExecutorSetup *setup, GError **error)
{
  GsTarget target;

  if (!gs_target_init (&target, setup, error) || !gs_forms_check_target (&target, error))
    return NULL;

  g_autoptr (GsGraph) graph = gs_gpu_lower (setup->graph, &target, error);

  if (!graph)
    return NULL;
  if (target.half && target.guard && !setup->bears_half)
    return gs_launcher_new_guarded (setup, graph, &target, error);
  return gs_launcher_new (setup->device, graph, &target, setup->key, error);
}

static gpointer
create (const GsExecutorSetup *setup, GsPlanInfo *info, GError **error)
{
  GsLauncher *launcher = new_launcher (setup, error);

  if (!launcher)
    return NULL;

  const GsSchedule *schedule = launcher->schedule;
  Executor *self = g_new (Executor, 1);

  *self = (Executor){ setup->graph, launcher, gs_sequence_new (setup->device),
    g_new0 (char *, schedule->steps->len + 1) };
  for (guint i = 0; i < schedule->steps->len; i++)
    self->step_names[i] = gs_step_describe (gs_schedule_step (schedule, i));
  gs_launcher_record (launcher, self->sequence);
  if (!gs_sequence_seal (self->sequence, error)) {
    destroy (self);
    return NULL;
  }
  *info = (GsPlanInfo){
    .engine = "native",
    .compute_type = setup->half ? GS_TYPE_F16 : GS_TYPE_F32,
    .arena_bytes = schedule->arena_bytes,
    .weight_bytes = schedule->weight_bytes,
    .n_steps = schedule->steps->len,
  };
  return self;
}

static void
locate (gpointer state, const GsNode *node, GsBinding *binding)
{
  const Executor *self = state;
  const gboolean input = node->op == GS_OP_INPUT;
  const GArray *given = input ? self->given->inputs : self->given->outputs;
  const GArray *ours = input ? self->launcher->graph->inputs : self->launcher->graph->outputs;

  for (guint i = 0; i < given->len; i++) {
    if (g_array_index (given, GsPort, i).node == node)
      gs_launcher_locate (self->launcher, g_array_index (ours, GsPort, i).node, binding);
  }
}

static gboolean
run (gpointer state, GsQueue *queue, GError **error)
{
  return gs_queue_run (queue, ((Executor *) state)->sequence, error);
}

static const char *
get_step_name (gpointer state, guint step)
{
  return ((Executor *) state)->step_names[step];
}

static gboolean
run_step (gpointer state, GsQueue *queue, guint step, GError **error)
{
  return gs_launcher_launch (((Executor *) state)->launcher, queue, step, error);
}

const GsExecutor gs_gpu_executor = {
  .create = create,
  .destroy = destroy,
  .locate = locate,
  .run = run,
  .get_step_name = get_step_name,
  .run_step = run_step,
};
