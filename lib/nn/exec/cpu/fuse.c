/* Hands the steps of a plain map to the layer that makes its input, which then never exists. */
#include "nn/exec/cpu/layers/layers.h"
#include "nn/exec/cpu/optimisations.h"

static gboolean
can_take_steps (const GsCpuLayer *maker, const GsCpuLayer *map)
{
  if (maker->channels != map->channels || maker->output->n_uses > 1 || maker->output->is_port ||
      maker->output->row_size != map->output->row_size ||
      maker->n_steps + map->n_steps > GS_CPU_MAX_STEPS)
    return FALSE;
  /* Only constants can be repeated to suit a widened pixel. */
  for (guint i = 1; i < map->n_operands; i++) {
    if (map->operands[i].read == GS_CPU_READ_SPREAD && maker->repeat > 1)
      return FALSE;
  }
  return TRUE;
}

static void
take_steps (GsCpuProgram *program, GsCpuLayer *maker, const GsCpuLayer *map)
{
  for (int i = 0; i < map->n_steps; i++) {
    const GsCpuOperand *operand =
        map->steps[i].operand >= 0 ? &map->operands[map->steps[i].operand] : NULL;
    gs_cpu_layer_add_step (program, maker, map->steps[i], operand);
    if (operand)
      operand->value->n_uses--;
  }
  maker->output = map->output;
  maker->output->maker = maker;
}

static void
close_gaps (GsCpuProgram *program)
{
  GsCpuLayer **layers = (GsCpuLayer **) program->layers->pdata;
  guint kept = 0;
  for (guint i = 0; i < program->layers->len; i++) {
    if (layers[i]) {
      layers[i]->index = kept;
      layers[kept++] = layers[i];
    }
  }
  g_ptr_array_set_size (program->layers, kept);
}

void
gs_cpu_fuse_steps (GsCpuProgram *program)
{
  GsCpuLayer **layers = (GsCpuLayer **) program->layers->pdata;
  for (guint i = 0; i < program->layers->len; i++) {
    GsCpuLayer *map = gs_cpu_get_plain_map (layers[i]->output);
    GsCpuLayer *maker = map ? map->operands[0].value->maker : NULL;
    if (maker && can_take_steps (maker, map)) {
      take_steps (program, maker, map);
      /* A step's operand may be made between the two, so the maker moves to the map's place. */
      layers[maker->index] = NULL;
      layers[i] = maker;
      maker->index = i;
    }
  }
  close_gaps (program);
}

void
gs_cpu_drop_unread_layers (GsCpuProgram *program)
{
  GsCpuLayer **layers = (GsCpuLayer **) program->layers->pdata;
  for (guint i = program->layers->len; i-- > 0;) {
    if (layers[i]->output->n_uses > 0 || layers[i]->output->is_port || layers[i]->klass->enqueue)
      continue;
    for (guint j = 0; j < layers[i]->n_operands; j++)
      layers[i]->operands[j].value->n_uses--;
    layers[i] = NULL;
  }
  close_gaps (program);
}
