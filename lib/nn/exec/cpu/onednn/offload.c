#include "nn/exec/cpu/onednn/offload.h"

/* oneDNN takes a cl_mem and no offset, and sub-buffers are no answer: drivers differ in the
 * alignment that they ask, and NVIDIA's crashed on releasing them. So each tensor starts a whole
 * buffer. Those with one address on the host never live at once, and share it. */
struct GsCpuOffload {
  const GsCpuProgram *program;
  GHashTable *buffers;  /* by that address */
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

static void
make_room (const GsCpuOffload *self, GHashTable *sizes, const GsCpuValue *value)
{
  const gsize size = (value->size + GS_CPU_SLACK) * sizeof (float);

  if ((is_made_on_device (value) || g_hash_table_contains (self->crossing, value)) &&
      size > GPOINTER_TO_SIZE (g_hash_table_lookup (sizes, value->data)))
    g_hash_table_insert (sizes, value->data, GSIZE_TO_POINTER (size));
}

static const GsCpuValue *
input_value (const GsCpuProgram *program, guint index)
{
  return program->values[gs_graph_input (program->graph, index)->node->id];
}

static gboolean
make_buffers (GsCpuOffload *self, GsQueue *queue, GError **error)
{
  const GsCpuProgram *program = self->program;
  g_autoptr (GHashTable) sizes = g_hash_table_new (NULL, NULL);
  GHashTableIter all;
  gpointer address, size;

  for (guint i = 0; i < program->graph->inputs->len; i++)
    make_room (self, sizes, input_value (program, i));
  for (guint i = 0; i < program->layers->len; i++)
    make_room (self, sizes, gs_cpu_layer (program, i)->output);

  for (g_hash_table_iter_init (&all, sizes); g_hash_table_iter_next (&all, &address, &size);) {
    GsBuffer *buffer = gs_buffer_new (program->setup.device, GPOINTER_TO_SIZE (size), error);
    g_hash_table_insert (self->buffers, address, buffer);
    if (!buffer || !gs_queue_zero (queue, buffer, 0, buffer->size, error))
      return FALSE;
  }
  return gs_queue_finish (queue, error);
}

GsCpuOffload *
gs_cpu_offload_new (GsCpuProgram *program, GError **error)
{
  GsQueue *queue = gs_queue_new (program->setup.device, error);
  GsCpuOffload *self = g_new0 (GsCpuOffload, 1);

  self->program = program;
  self->buffers = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) gs_buffer_free);
  self->crossing = g_hash_table_new (NULL, NULL);
  find_crossings (self);
  const gboolean made = queue && make_buffers (self, queue, error);
  gs_queue_free (queue);
  if (!made)
    g_clear_pointer (&self, gs_cpu_offload_free);
  return self;
}

void
gs_cpu_offload_free (GsCpuOffload *self)
{
  g_hash_table_unref (self->crossing);
  g_hash_table_unref (self->buffers);
  g_free (self);
}

const GsBuffer *
gs_cpu_offload_locate (const GsCpuOffload *self, const GsCpuValue *value)
{
  return g_hash_table_lookup (self->buffers, value->data);
}

static gboolean
send_across (GsCpuOffload *self, const GsCpuValue *value, GsQueue *queue, GError **error)
{
  if (!g_hash_table_contains (self->crossing, value))
    return TRUE;

  const GsBuffer *buffer = gs_cpu_offload_locate (self, value);
  const gsize size = value->size * sizeof (float);
  return is_made_on_device (value) ? gs_queue_download (queue, value->data, buffer, 0, size, error)
                                   : gs_queue_upload (queue, buffer, 0, value->data, size, error);
}

gboolean
gs_cpu_offload_begin (GsCpuOffload *self, const GsCpuSweep *sweep, GsQueue *queue, GError **error)
{
  for (guint i = 0; sweep->first == 0 && i < self->program->graph->inputs->len; i++) {
    if (!send_across (self, input_value (self->program, i), queue, error))
      return FALSE;
  }
  return gs_cpu_sweep_is_on_device (self->program, sweep) || gs_queue_finish (queue, error);
}

gboolean
gs_cpu_offload_end (GsCpuOffload *self, const GsCpuSweep *sweep, GsQueue *queue, GError **error)
{
  for (guint i = sweep->first; i < sweep->end; i++) {
    const GsCpuLayer *layer = gs_cpu_layer (self->program, i);
    if ((layer->klass->enqueue && !layer->klass->enqueue (layer, queue, error)) ||
        !send_across (self, layer->output, queue, error))
      return FALSE;
  }
  return TRUE;
}
