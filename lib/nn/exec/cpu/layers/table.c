/* Element-wise operators that lead from one quantised tensor to another, as a single look-up. A
 * quantised SiLU, say, is a sigmoid, a product and two roundings of a number with 256 levels. */
#include "nn/exec/cpu/layers/layers.h"
#include "nn/ir/levels.h"

#include <math.h>

#define MAX_CHAIN 6
#define CYCLES_PER_ELEMENT 1.0

typedef struct {
  GsCpuLayer layer;
  GsCpuTable table;
} Table;

static gboolean
find_few_levels (const GsNode *node, GsLevels *levels)
{
  return gs_node_find_levels (node, levels) && levels->high - levels->low < GS_CPU_TABLE_SIZE;
}

static gboolean
is_number (const GsNode *node)
{
  return node->op == GS_OP_CONSTANT && gs_shape_count (&node->shape) == 1;
}

/* The earliest tensor of few levels, at most @depth nodes back, on which alone each element of
 * @node depends; or NULL. Sets @is_slow if some operator on the way could not be a step. */
static const GsNode *
find_source (const GsNode *node, int depth, gboolean *is_slow)
{
  const gboolean is_elementwise = node->op == GS_OP_UNARY || node->op == GS_OP_BINARY;
  gboolean slow = !gs_cpu_is_step (node->params.activation.kind);
  const GsNode *source = NULL;
  GsLevels levels;

  for (guint i = 0; is_elementwise && depth > 0 && i < node->n_inputs; i++) {
    if (is_number (node->inputs[i]))
      continue;
    const GsNode *other = find_source (node->inputs[i], depth - 1, &slow);
    source = !source || source == other ? other : NULL;
    if (!source)
      break;
  }
  *is_slow |= source && slow;
  return source ? source : find_few_levels (node, &levels) ? node : NULL;
}

typedef struct {
  const GsCpuFlatKernels *kernels;
  const GsNode *source;
  GsLevels levels; /* the source's */
} Chain;

/* What @node is for each of the source's levels, from the lowest. */
static void
evaluate (const Chain *chain, const GsNode *node, float *values)
{
  const GsParams *params = &node->params;

  if (node == chain->source || is_number (node)) {
    for (int i = 0; i < GS_CPU_TABLE_SIZE; i++)
      values[i] = is_number (node)
          ? gs_node_floats (node)[0]
          : MIN (chain->levels.low + i, chain->levels.high) * chain->levels.step;
    return;
  }
  evaluate (chain, node->inputs[0], values);
  if (node->op == GS_OP_BINARY) {
    float others[GS_CPU_TABLE_SIZE];
    evaluate (chain, node->inputs[1], others);
    chain->kernels->binary (params->binary, values, values, 1, others, 1, GS_CPU_TABLE_SIZE);
  }
  chain->kernels->unary (&params->activation, values, values, GS_CPU_TABLE_SIZE);
  for (int i = 0; params->step > 0 && i < GS_CPU_TABLE_SIZE; i++)
    values[i] = rintf (values[i] * (1 / params->step)) * params->step;
}

/* FALSE if a result is not a number. */
static gboolean
fill_table (GsCpuTable *table, const Chain *chain, const GsNode *node, GsLevels results)
{
  table->per_step = 1 / chain->levels.step;
  table->zero = -chain->levels.low;
  table->step = results.step;
  table->least = results.low;
  evaluate (chain, node, table->values);
  for (int i = 0; i < GS_CPU_TABLE_SIZE; i++) {
    if (isnan (table->values[i]))
      return FALSE;
    table->levels[i] = lrint (table->values[i] / results.step) - results.low;
  }
  return TRUE;
}

static void
run_table (const GsCpuLayer *layer, const GsCpuBand *band, int y)
{
  layer->kernels->flat->look_up (&((const Table *) layer)->table,
      gs_cpu_get_output (layer, band, y), gs_cpu_get_input (layer, band, 0, y),
      gs_cpu_row_size (layer->output, y));
}

GsCpuValue *
gs_cpu_lower_table (GsCpuProgram *program, const GsNode *node)
{
  static const GsCpuLayerClass klass = { .name = "table", .run = run_table };
  Chain chain = { .kernels = program->kernels->flat };
  gboolean is_slow = FALSE;
  GsCpuTable table;
  GsLevels results;

  if (program->tuning.skip & GS_CPU_OPTIMISE_TABLES || !gs_device_is_cpu (program->setup.device) ||
      node->params.step == 0 || !find_few_levels (node, &results))
    return NULL;
  chain.source = find_source (node, MAX_CHAIN, &is_slow);
  if (!is_slow || !find_few_levels (chain.source, &chain.levels) ||
      !fill_table (&table, &chain, node, results))
    return NULL;

  GsCpuValue *x = gs_cpu_value (program, chain.source);
  const gsize row_size = gs_cpu_pick_flat_row (program, x);
  Table *self = gs_cpu_add_layer (program, Table, &klass, x->size, row_size);

  self->table = table;
  self->layer.row_cycles = CYCLES_PER_ELEMENT * row_size;
  gs_cpu_layer_read (program, &self->layer, x, GS_CPU_READ_ROW, row_size);
  return self->layer.output;
}
