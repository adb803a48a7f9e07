#include "nn/exec/cpu/onednn/dnnl.h"

#include "device/exit.h"
#include "nn/exec/cpu/layers/layers.h"
#include "nn/exec/cpu/onednn/describe.h"
#include "nn/exec/cpu/onednn/gpu.h"

#include <dnnl_debug.h>

/* These are bound when oneDNN's own are, and so to the same OpenMP, if it has one. A later look-up
 * might find another, such as PyTorch's. */
int omp_get_max_threads (void) __attribute__ ((weak));
void omp_set_num_threads (int count) __attribute__ ((weak));

/* Below these, converting to bf16 and leaving the stream of rows costs more than it saves. */
#define BF16_MIN_DEPTH 256
#define BF16_MIN_CHANNELS 64

#define LARGE_WEIGHTS (1 << 20)
#define LARGE_SIDE 16

typedef struct {
  GsDnnlPart part;
  GsDnnlPrimitive *main;
  GsDnnlPrimitive *convert; /* the source to bf16, or NULL */
  const float *weights;
} Block;

typedef struct {
  GsCpuLayer layer;
  const GsCpuDnnl *dnnl;
  Block *blocks;
  const float *bias;
} Layer;

/* Sets the calling thread's OpenMP team size, and returns the old one. oneDNN reads it when it
 * makes a primitive as well as when it runs one. */
static int
swap_team_size (const GsCpuDnnl *dnnl, int size)
{
  if (!dnnl->get_max_threads || !dnnl->set_num_threads)
    return 1;
  int old = dnnl->get_max_threads ();
  dnnl->set_num_threads (size);
  return old;
}

/* @data has the memory of each argument, in order. */
static gboolean
primitive_run (
    const GsDnnlPrimitive *self, const float *const data[GS_DNNL_MAX_ARGUMENTS], GError **error)
{
  dnnl_status_t status = dnnl_success;
  for (int i = 0; i < self->n_arguments && status == dnnl_success; i++) {
    /* Some versions clear a layout's padding when it is given memory, which shared weights need
     * only once. */
    gpointer old = NULL;
    dnnl_memory_get_data_handle (self->arguments[i].memory, &old);
    if (old != data[i])
      status = dnnl_memory_set_data_handle (self->arguments[i].memory, (gpointer) data[i]);
  }
  if (status == dnnl_success)
    status =
        dnnl_primitive_execute (self->primitive, self->stream, self->n_arguments, self->arguments);
  if (status == dnnl_success)
    status = dnnl_stream_wait (self->stream);
  return gs_dnnl_check (status, error);
}

/* ---- Layers ---- */

static void
run_block (const GsCpuLayer *layer, const GsCpuBand *band, int y)
{
  const Layer *self = (const Layer *) layer;
  const Block *block = &self->blocks[gs_cpu_find_block (layer, y)];
  const float *source = layer->operands[0].value->data + block->part.source_offset;
  const float *second = layer->n_operands > 1
      ? layer->operands[1].value->data + block->part.second_offset
      : block->weights;
  if (*band->error)
    return;

  int team = swap_team_size (self->dnnl, 1);
  if (block->convert) {
    float *converted = band->scratch + MAX (block->main->scratch, block->convert->scratch);
    primitive_run (block->convert,
        (const float *[GS_DNNL_MAX_ARGUMENTS]){ band->scratch, source, converted }, band->error);
    source = converted;
  }
  const float *data[] = { band->scratch, source, gs_cpu_get_output (layer, band, y), second,
    self->bias };
  if (!*band->error)
    primitive_run (block->main, data, band->error);
  swap_team_size (self->dnnl, team);
}

/* oneDNN falls back to plain loops where it has no kernel, as for most things on Arm. */
static gboolean
is_tuned (const GsDnnlPrimitive *self)
{
  const char *name = NULL;
  dnnl_primitive_desc_query (self->description, dnnl_query_impl_info_str, 0, (gpointer) &name);
  return name && !strstr (name, "ref");
}

static gboolean
make_primitives (GsCpuDnnl *dnnl, Block *block, gboolean bf16)
{
  GsDnnlOperation operation = block->part.operation;
  if (bf16)
    operation.source.type = operation.second.type = dnnl_bf16;

  block->main = gs_dnnl_primitive_new (dnnl, operation);
  if (block->main && bf16)
    block->convert = gs_dnnl_reorder_new (
        dnnl, &block->part.operation.source, gs_dnnl_primitive_layout (block->main, DNNL_ARG_SRC));
  return block->main && (!bf16 || block->convert);
}

typedef struct {
  GsCpuDnnl *dnnl;
  const Block *block;
  const float *plain;
} Packing;

static gboolean
pack_weights (float *to, gconstpointer data, GError **error)
{
  const Packing *packing = data;
  const GsDnnlPrimitive *reorder =
      gs_dnnl_reorder_new (packing->dnnl, &packing->block->part.operation.second,
          gs_dnnl_primitive_layout (packing->block->main, DNNL_ARG_WEIGHTS));
  g_autofree float *scratch = reorder ? g_try_new (float, reorder->scratch + 1) : NULL;
  if (!scratch)
    return gs_fail (error, GS_ERROR_NO_MEMORY, "oneDNN could not pack a layer's weights");
  return primitive_run (
      reorder, (const float *[GS_DNNL_MAX_ARGUMENTS]){ scratch, packing->plain, to }, error);
}

/* oneDNN chooses the layout by the block's geometry, which therefore names the result. */
static const float *
share_weights (GsCpuProgram *program, const GsNode *node, const Block *block)
{
  GsDnnlLayout layout = gs_dnnl_primitive_layout (block->main, DNNL_ARG_WEIGHTS);
  const GsDnnlOperation *op = &block->part.operation;
  g_autofree char *tag = g_strdup_printf ("onednn-%d-%d-%d-%d", (int) op->target.dims[2],
      (int) op->source.dims[2], (int) op->pad_begin[0], (int) op->pad_end[0]);
  Packing packing = { program->dnnl, block, gs_node_floats (node->inputs[GS_CONV_WEIGHTS]) };
  return gs_cpu_share (program, node, tag, gs_dnnl_count_floats (layout), pack_weights, &packing);
}

static void
add_weights (GsCpuProgram *program, Layer *self, int n_blocks)
{
  const GsNode *node = self->layer.node;
  self->bias = gs_cpu_share_constant (program, node->inputs[GS_CONV_BIAS]);
  for (Block *block = self->blocks; block < self->blocks + n_blocks; block++) {
    for (const Block *other = self->blocks; other < block && !block->weights; other++) {
      if (dnnl_memory_desc_equal (gs_dnnl_primitive_layout (other->main, DNNL_ARG_WEIGHTS),
              gs_dnnl_primitive_layout (block->main, DNNL_ARG_WEIGHTS)))
        block->weights = other->weights;
    }
    if (!block->weights)
      block->weights = share_weights (program, node, block);
  }
}

static gboolean
processor_has_bf16 (void)
{
#ifdef __x86_64__
  /* oneDNN would also emulate it on plain AVX-512, more slowly than fp32. */
  return __builtin_cpu_supports ("avx512bf16") && gs_isa_supported (GS_ISA_AVX512);
#else
  return FALSE;
#endif
}

static gboolean
wants_bf16 (const GsCpuProgram *program, const GsNode *node)
{
  return program->setup.half && gs_node_is_conv (node) && processor_has_bf16 () &&
      !gs_node_needs_fp32 (node) && !gs_node_needs_fp32 (node->inputs[GS_CONV_INPUT]);
}

/* oneDNN blocks such a layer for the cache, whereas each of our rows reads all of its weights. */
static gboolean
is_large_product (const GsNode *node)
{
  return gs_node_is_pointwise_conv (node) &&
      gs_shape_count (&node->inputs[GS_CONV_WEIGHTS]->shape) >= LARGE_WEIGHTS &&
      node->shape.dims[1] >= LARGE_SIDE && node->shape.dims[2] >= LARGE_SIDE;
}

static GsCpuValue *
add_layer (GsCpuProgram *program, const GsNode *node, gboolean bf16)
{
  static const GsCpuLayerClass klass = { "onednn", run_block, TRUE, NULL };
  static const GsCpuLayerClass bf16_class = { "onednn-bf16", run_block, TRUE, NULL };
  gsize size = gs_shape_count (&node->shape), temporary = 0;
  GsDnnlCut cut = gs_dnnl_cut (node, program->tuning.bands);
  const GsCpuLayer outline = { .block = cut.block, .height = cut.height };
  int n_blocks = gs_cpu_find_block (&outline, cut.rows);

  Block *blocks = gs_cpu_new (program, Block, n_blocks);
  for (int i = 0; i < n_blocks; i++) {
    Block *block = &blocks[i];
    GsCpuSpan span = gs_cpu_block_around (&outline, gs_cpu_block_start (&outline, i));
    if (!gs_dnnl_describe_part (node, span, &block->part) ||
        !make_primitives (program->dnnl, block, bf16) ||
        (program->setup.engine == GS_ENGINE_AUTO && !is_tuned (block->main)))
      return NULL;
    gsize converted =
        bf16 ? gs_dnnl_count_floats (gs_dnnl_primitive_layout (block->main, DNNL_ARG_SRC)) : 0;
    temporary =
        MAX (temporary, MAX (block->main->scratch, bf16 ? block->convert->scratch : 0) + converted);
  }

  Layer *self = gs_cpu_add_layer (program, Layer, bf16 ? &bf16_class : &klass, size, cut.row_size);
  GsCpuLayer *layer = &self->layer;
  self->dnnl = program->dnnl;
  self->blocks = blocks;
  layer->block = cut.block;
  layer->height = cut.height;
  layer->temporary = temporary;
  layer->row_cycles += gs_node_count_macs (node) / (2.0 * layer->kernels->lanes * cut.rows);
  for (guint i = 0; i < (gs_node_is_conv (node) ? 1 : node->n_inputs); i++)
    gs_cpu_layer_read (
        program, layer, gs_cpu_value (program, node->inputs[i]), GS_CPU_READ_WHOLE, 0);
  if (gs_node_is_conv (node))
    add_weights (program, self, n_blocks);
  program->dnnl->uses_bf16 |= bf16;
  return layer->output;
}

static gboolean
open_cpu_runtime (dnnl_engine_t *runtime, GError **error)
{
  dnnl_status_t status = dnnl_engine_create (runtime, dnnl_cpu, 0);
  return status == dnnl_success ||
      gs_fail (error, GS_ERROR_DEVICE, "oneDNN has no CPU runtime: %s", dnnl_status2str (status));
}

GsCpuDnnl *
gs_cpu_dnnl_new (GsDevice *device, GError **error)
{
  dnnl_engine_t runtime;
  GsDnnlGpu *gpu = NULL;
  if (gs_device_is_cpu (device) ? !open_cpu_runtime (&runtime, error)
                                : !(gpu = gs_dnnl_gpu_new (device, &runtime, error)))
    return NULL;

  GsCpuDnnl *dnnl = g_new0 (GsCpuDnnl, 1);
  dnnl->runtime = runtime;
  dnnl->gpu = gpu;
  dnnl->primitives = g_ptr_array_new_with_free_func ((GDestroyNotify) gs_dnnl_primitive_free);
  dnnl->get_max_threads = omp_get_max_threads;
  dnnl->set_num_threads = omp_set_num_threads;
  return dnnl;
}

static GsCpuValue *
lower_in_bands (GsCpuProgram *program, const GsNode *node)
{
  int team = swap_team_size (program->dnnl, 1);
  GsCpuValue *value = wants_bf16 (program, node) ? add_layer (program, node, TRUE) : NULL;
  if (!value && (program->setup.engine == GS_ENGINE_ONEDNN || is_large_product (node)))
    value = add_layer (program, node, FALSE);
  swap_team_size (program->dnnl, team);
  return value;
}

GsCpuValue *
gs_cpu_lower_dnnl (GsCpuProgram *program, const GsNode *node)
{
  if (!program->dnnl && !(program->dnnl = gs_cpu_dnnl_new (program->setup.device, &program->error)))
    return NULL;
  GsCpuValue *value =
      program->dnnl->gpu ? gs_dnnl_gpu_lower (program, node) : lower_in_bands (program, node);

  return value && node->op == GS_OP_BINARY ? gs_cpu_add_own_activation (program, value) : value;
}

gboolean
gs_cpu_dnnl_is_wanted (const GsCpuProgram *program, const GsNode *node)
{
  if (program->setup.engine != GS_ENGINE_AUTO)
    return program->setup.engine == GS_ENGINE_ONEDNN;
  if (is_large_product (node))
    return TRUE;
  return wants_bf16 (program, node) && node->op == GS_OP_CONV &&
      gs_shape_span (&node->inputs[GS_CONV_WEIGHTS]->shape, 1, 4) >= BF16_MIN_DEPTH &&
      node->shape.dims[3] / node->params.groups >= BF16_MIN_CHANNELS;
}

gboolean
gs_cpu_dnnl_uses_bf16 (const GsCpuDnnl *dnnl)
{
  return dnnl && dnnl->uses_bf16;
}

void
gs_cpu_dnnl_free (GsCpuDnnl *dnnl)
{
  if (!gs_exit_hold (NULL))
    return;
  g_ptr_array_unref (dnnl->primitives);
  g_clear_pointer (&dnnl->gpu, gs_dnnl_gpu_free);
  dnnl_engine_destroy (dnnl->runtime);
  g_free (dnnl);
  gs_exit_let_go ();
}
