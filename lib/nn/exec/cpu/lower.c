/* From a graph to a program: picks each node's layers, and optimises them. */
#include "nn/exec/cpu/layers/layers.h"
#include "nn/exec/cpu/onednn/dnnl.h"
#include "nn/exec/cpu/optimisations.h"

static GsCpuValue *
lower_any_conv (GsCpuProgram *program, const GsNode *node)
{
  const gboolean integers =
      program->setup.engine != GS_ENGINE_ONEDNN && gs_cpu_integer_gain (program, node) > 1;
  GsCpuValue *sum = NULL;
  if (!integers && gs_cpu_dnnl_is_wanted (program, node))
    sum = gs_cpu_lower_dnnl (program, node);
  if (!sum && !(program->tuning.skip & GS_CPU_OPTIMISE_WINOGRAD))
    sum = gs_cpu_lower_winograd (program, node);
  if (!sum)
    sum = gs_cpu_lower_integer (program, node);
  return gs_cpu_end_conv (program, node, sum ? sum : gs_cpu_lower_conv (program, node));
}

static GsCpuValue *
lower_reshape (GsCpuProgram *program, const GsNode *node)
{
  return gs_cpu_value (program, node->inputs[0]);
}

static GsCpuLowerFunc *const lower_funcs[GS_N_OPS] = {
  [GS_OP_CONV] = lower_any_conv,
  [GS_OP_DECONV] = lower_any_conv,
  [GS_OP_POOL] = gs_cpu_lower_pool,
  [GS_OP_UNPOOL] = gs_cpu_lower_unpool,
  [GS_OP_RESIZE] = gs_cpu_lower_resize,
  [GS_OP_UNARY] = gs_cpu_lower_unary,
  [GS_OP_BINARY] = gs_cpu_lower_binary,
  [GS_OP_SELECT] = gs_cpu_lower_select,
  [GS_OP_REDUCE] = gs_cpu_lower_reduce,
  [GS_OP_SOFTMAX] = gs_cpu_lower_softmax,
  [GS_OP_NORMALIZE] = gs_cpu_lower_normalize,
  [GS_OP_MATMUL] = gs_cpu_lower_matmul,
  [GS_OP_ATTENTION] = gs_cpu_lower_attention,
  [GS_OP_COPY] = gs_cpu_lower_copy,
  [GS_OP_RESHAPE] = lower_reshape,
  [GS_OP_CONCAT] = gs_cpu_lower_concat,
  [GS_OP_PAD] = gs_cpu_lower_pad,
  [GS_OP_GATHER] = gs_cpu_lower_gather,
  [GS_OP_TOP_K] = gs_cpu_lower_top_k,
};

static void
lower_node (GsCpuProgram *program, const GsNode *node)
{
  GsCpuLowerFunc *lower = lower_funcs[node->op];
  if (!lower)
    return;
  program->node = node;
  const gboolean rounds =
      node->op == GS_OP_UNARY && node->params.step > 0 && gs_device_is_cpu (program->setup.device);
  GsCpuValue *value = gs_cpu_lower_table (program, node);
  if (!value && lower != lower_any_conv && !rounds && gs_cpu_dnnl_is_wanted (program, node))
    value = gs_cpu_lower_dnnl (program, node);
  program->values[node->id] = value ? value : lower (program, node);
}

/* An output that is only another name for an input, a constant or an earlier output gets a copy. */
static void
lower_output (GsCpuProgram *program, const GsNode *node)
{
  GsCpuValue *value = gs_cpu_value (program, node);
  program->node = node;
  if (value->is_port || !value->maker)
    value = program->values[node->id] = gs_cpu_add_slice (program, value, 1, 0, 1);
  value->is_port = TRUE;
}

GsCpuProgram *
gs_cpu_program_new (const GsExecutorSetup *setup, const GsCpuTuning *tuning, GError **error)
{
  GsGraph *graph = gs_cpu_rewrite (setup, tuning, error);
  if (!graph)
    return NULL;

  GsCpuProgram *program = g_new (GsCpuProgram, 1);
  *program = (GsCpuProgram){
    .setup = *setup,
    .tuning = *tuning,
    .n_threads = gs_workers_count (gs_device_get_workers (setup->device), setup->n_threads),
    .kernels = GS_ISA_SELECT (gs_cpu_kernels, tuning->isa),
    .graph = graph,
    .layers = g_ptr_array_new (),
    .memory = g_ptr_array_new_with_free_func (g_free),
    .shared = g_ptr_array_new (),
  };
  if (program->tuning.bands == 0)
    program->tuning.bands = program->n_threads;
  program->values = gs_cpu_new (program, GsCpuValue *, graph->nodes->len);

  if (!gs_device_is_cpu (setup->device))
    program->dnnl = gs_cpu_dnnl_new (setup->device, &program->error);
  for (guint i = 0; i < graph->inputs->len; i++)
    gs_cpu_value (program, gs_graph_input (graph, i)->node);
  for (guint i = 0; i < graph->nodes->len && !program->error; i++)
    lower_node (program, gs_graph_node (graph, i));
  for (guint i = 0; i < graph->outputs->len && !program->error; i++)
    lower_output (program, gs_graph_output (graph, i)->node);
  if (program->error) {
    g_propagate_error (error, program->error);
    gs_cpu_program_free (program);
    return NULL;
  }
  gs_cpu_drop_unread_layers (program);
  if (!(tuning->skip & GS_CPU_OPTIMISE_FUSE))
    gs_cpu_fuse_steps (program);
  if (!(tuning->skip & GS_CPU_OPTIMISE_ORDER))
    gs_cpu_order_layers (program);
  return program;
}

void
gs_cpu_program_free (GsCpuProgram *program)
{
  g_clear_pointer (&program->dnnl, gs_cpu_dnnl_free);
  for (guint i = 0; i < program->shared->len; i++)
    gs_shared_table_release (
        gs_device_get_shared (program->setup.device), program->shared->pdata[i]);
  g_ptr_array_unref (program->shared);
  g_ptr_array_unref (program->memory);
  g_ptr_array_unref (program->layers);
  gs_graph_unref (program->graph);
  g_free (program);
}
