#include "nn/exec/onednn/offload.h"

struct GsCpuOffload {
  const GsCpuProgram *program;
  const GsBuffer *host;
  GsBuffer *arena;
  GHashTable *crossing; /* the values that the other side needs */
};

static gboolean
is_made_on_device (const GsCpuValue *value)
{
  return value->maker ? value->maker->klass->enqueue != NULL : value->is_port;
}

static void
find_crossings (GsCpuOffload *self)
{
  for (guint i = 0; i < self->program->layers->len; i++) {
    const GsCpuLayer *layer = gs_cpu_layer (self->program, i);
    const gboolean on_device = is_made_on_device (layer->output);

    if (!on_device && layer->output->is_port)
      g_hash_table_add (self->crossing, layer->output);
    for (guint j = 0; j < layer->n_operands; j++) {
      if (is_made_on_device (layer->operands[j].value) != on_device)
        g_hash_table_add (self->crossing, layer->operands[j].value);
    }
  }
}

GsCpuOffload *
gs_cpu_offload_new (GsCpuProgram *program, const GsBuffer *host, GError **error)
{
  g_autoptr (GsQueue) queue = gs_queue_new (program->setup.device, error);
  GsCpuOffload *self = g_new0 (GsCpuOffload, 1);

  self->program = program;
  self->host = host;
  self->crossing = g_hash_table_new (NULL, NULL);
  find_crossings (self);
  if (!queue || !(self->arena = gs_buffer_new (program->setup.device, host->size, error)) ||
      !gs_queue_zero (queue, self->arena, 0, host->size, error) || !gs_queue_finish (queue, error))
    g_clear_pointer (&self, gs_cpu_offload_free);
  return self;
}

void
gs_cpu_offload_free (GsCpuOffload *self)
{
  g_hash_table_unref (self->crossing);
  gs_buffer_free (self->arena);
  g_free (self);
}

const GsBuffer *
gs_cpu_offload_get_arena (const GsCpuOffload *self)
{
  return self->arena;
}

static gboolean
send_across (GsCpuOffload *self, const GsCpuValue *value, GsQueue *queue, GError **error)
{
  if (!g_hash_table_contains (self->crossing, value))
    return TRUE;

  const gsize offset = (guint8 *) value->data - self->host->data,
              size = value->size * sizeof (float);
  return is_made_on_device (value)
      ? gs_queue_download (queue, value->data, self->arena, offset, size, error)
      : gs_queue_upload (queue, self->arena, offset, value->data, size, error);
}

gboolean
gs_cpu_offload_begin (GsCpuOffload *self, const GsCpuStage *stage, GsQueue *queue, GError **error)
{
  const GsGraph *graph = self->program->graph;

  for (guint i = 0; stage->first == 0 && i < graph->inputs->len; i++) {
    if (!send_across (
            self, self->program->values[gs_graph_input (graph, i)->node->id], queue, error))
      return FALSE;
  }
  return gs_cpu_stage_is_on_device (self->program, stage) || gs_queue_finish (queue, error);
}

gboolean
gs_cpu_offload_end (GsCpuOffload *self, const GsCpuStage *stage, GsQueue *queue, GError **error)
{
  for (guint i = stage->first; i < stage->end; i++) {
    const GsCpuLayer *layer = gs_cpu_layer (self->program, i);
    if ((layer->klass->enqueue && !layer->klass->enqueue (layer, queue, error)) ||
        !send_across (self, layer->output, queue, error))
      return FALSE;
  }
  return TRUE;
}
