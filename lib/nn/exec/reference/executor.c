/* Runs a graph node by node, on dense fp32 tensors. */
#include "nn/exec/executor.h"
#include "nn/eval/eval.h"
#include "nn/exec/arena.h"

#include <string.h>

typedef struct {
  const GsExecutorSetup *setup;
  GsBuffer *arena;
  GsArenaBlock *blocks; /* by node id */
  GPtrArray *steps;     /* of GsNode */
  GPtrArray *step_names;
} Reference;

static void
reference_destroy (gpointer state)
{
  Reference *self = state;
  g_clear_pointer (&self->arena, gs_buffer_free);
  g_ptr_array_unref (self->steps);
  g_ptr_array_unref (self->step_names);
  g_free (self->blocks);
  g_free (self);
}

static gpointer
reference_create (const GsExecutorSetup *setup, GsPlanInfo *info, GError **error)
{
  const GsGraph *graph = setup->graph;
  Reference *self = g_new0 (Reference, 1);

  self->setup = setup;
  self->blocks = gs_arena_blocks_for_nodes (graph);
  self->steps = g_ptr_array_new ();
  self->step_names = g_ptr_array_new_with_free_func (g_free);
  for (guint id = 0; id < graph->nodes->len; id++) {
    GsNode *node = gs_graph_node (graph, id);
    if (node->op == GS_OP_CONSTANT)
      info->weight_bytes += g_bytes_get_size (node->data);
    if (!gs_op_traits (node->op)->leaf) {
      g_ptr_array_add (self->steps, node);
      g_ptr_array_add (self->step_names, gs_node_describe (node));
    }
  }
  if (!gs_arena_place (self->blocks, graph->nodes->len, 16, &info->arena_bytes, error) ||
      !(self->arena = gs_buffer_new (setup->device, MAX (info->arena_bytes, 1), error))) {
    reference_destroy (self);
    return NULL;
  }
  memset (self->arena->data, 0, self->arena->size);
  info->engine = "reference";
  info->compute_type = GS_TYPE_F32;
  info->n_steps = self->steps->len;
  return self;
}

static void
reference_locate (gpointer state, const GsNode *node, GsBinding *binding)
{
  const Reference *self = state;
  binding->buffer = self->arena;
  binding->offset = self->blocks[node->id].offset;
  binding->size = self->blocks[node->id].size;
  binding->type = GS_TYPE_F32;
  gs_shape_strides (&node->shape, binding->strides);
}

static GsTensorData
tensor_of (const Reference *self, const GsNode *node)
{
  if (node->op == GS_OP_CONSTANT)
    return gs_eval_constant (node);
  return (GsTensorData){ (float *) (self->arena->data + self->blocks[node->id].offset), NULL };
}

static gboolean
reference_run_step (gpointer state, GsQueue *queue, guint step, GError **error)
{
  const Reference *self = state;
  const GsNode *node = g_ptr_array_index (self->steps, step);
  g_autofree GsTensorData *operands = g_new0 (GsTensorData, node->n_inputs);

  for (guint i = 0; i < node->n_inputs; i++)
    if (node->inputs[i])
      operands[i] = tensor_of (self, node->inputs[i]);
  gs_eval_node (node, operands, tensor_of (self, node), gs_device_get_workers (self->setup->device),
      self->setup->n_threads);
  return TRUE;
}

static gboolean
reference_run (gpointer state, GsQueue *queue, GError **error)
{
  const Reference *self = state;
  for (guint step = 0; step < self->steps->len; step++)
    reference_run_step (state, queue, step, error);
  return TRUE;
}

static const char *
reference_get_step_name (gpointer state, guint step)
{
  const Reference *self = state;
  return g_ptr_array_index (self->step_names, step);
}

const GsExecutor gs_reference_executor = {
  .create = reference_create,
  .destroy = reference_destroy,
  .locate = reference_locate,
  .run = reference_run,
  .get_step_name = reference_get_step_name,
  .run_step = reference_run_step,
};
