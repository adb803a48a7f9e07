/* Layers that copy pixels and apply steps on the way: slices and joins of channels, and the
 * element-wise operators that are steps. */
#include "nn/exec/cpu/layers/layers.h"

/* Part i comes from operand i. */
typedef struct {
  GsCpuLayer layer;
  int n_parts;
  GsCpuPart *parts;
} Map;

static void
run_map (const GsCpuLayer *layer, const GsCpuBand *band, int y)
{
  const Map *self = (const Map *) layer;
  GsCpuTarget target;
  gs_cpu_get_target (layer, band, y, &target);
  for (int i = 0; i < self->n_parts; i++) {
    const GsCpuPart *part = &self->parts[i];
    target.channels = part->channels * layer->repeat;
    layer->kernels->spatial->map (
        gs_cpu_get_input (layer, band, i, y) + part->first, part->stride * layer->repeat, &target);
    gs_cpu_target_narrow (&target, target.channels, 0, 0, 1);
  }
}

static const GsCpuLayerClass map_class = { .name = "map", .run = run_map };
static const GsCpuLayerClass slice_class = { .name = "slice", .run = run_map };
static const GsCpuLayerClass concat_class = { .name = "concat", .run = run_map };

static Map *
add_map (GsCpuProgram *program, const GsCpuLayerClass *klass, GsCpuValue *guide, int stride,
    int channels, int n_parts)
{
  gsize width = gs_cpu_pick_width (program, guide, stride, channels);
  Map *self =
      gs_cpu_add_layer (program, Map, klass, guide->size / stride * channels, width * channels);
  self->parts = gs_cpu_new (program, GsCpuPart, n_parts);
  gs_cpu_layer_set_pixels (program, &self->layer, channels, 1);
  return self;
}

static void
add_part (GsCpuProgram *program, Map *self, GsCpuValue *value, GsCpuPart part)
{
  self->parts[self->n_parts++] = part;
  gs_cpu_layer_read (
      program, &self->layer, value, GS_CPU_READ_ROW, (gsize) self->layer.width * part.stride);
}

GsCpuValue *
gs_cpu_add_slice (GsCpuProgram *program, GsCpuValue *x, int stride, int first, int channels)
{
  Map *self =
      add_map (program, channels == stride ? &map_class : &slice_class, x, stride, channels, 1);
  add_part (program, self, x, (GsCpuPart){ stride, first, channels });
  return self->layer.output;
}

GsCpuLayer *
gs_cpu_get_plain_map (const GsCpuValue *value)
{
  return value->maker && value->maker->klass == &map_class ? value->maker : NULL;
}

const GsCpuPart *
gs_cpu_get_parts (const GsCpuValue *value, int channels)
{
  const GsCpuLayer *maker = value->maker;
  return maker && (maker->klass == &slice_class || maker->klass == &concat_class) &&
          maker->channels == channels && maker->n_steps == 0
      ? ((const Map *) maker)->parts
      : NULL;
}

GsCpuValue *
gs_cpu_lower_concat (GsCpuProgram *program, const GsNode *node)
{
  gsize outer = gs_node_get_extents (node).outer;
  GsCpuValue *first = gs_cpu_value (program, node->inputs[0]);
  Map *self = add_map (program, &concat_class, first, first->size / outer,
      gs_shape_count (&node->shape) / outer, node->n_inputs);
  for (guint i = 0; i < node->n_inputs; i++) {
    GsCpuValue *value = gs_cpu_value (program, node->inputs[i]);
    add_part (program, self, value, (GsCpuPart){ value->size / outer, 0, value->size / outer });
  }
  return self->layer.output;
}

void
gs_cpu_layer_add_step (
    GsCpuProgram *program, GsCpuLayer *layer, GsCpuLayerStep step, const GsCpuOperand *operand)
{
  g_assert (layer->n_steps < GS_CPU_MAX_STEPS);
  int channels = layer->channels * layer->repeat;
  step.operand = -1;
  if (operand) {
    gboolean whole_rows = operand->read == GS_CPU_READ_ROW;
    step.operand = gs_cpu_layer_read (program, layer, operand->value, operand->read,
        whole_rows ? layer->output->row_size : (gsize) layer->channels);
    layer->operands[step.operand].spread = operand->spread;
    step.step.stride = whole_rows ? channels : 0;
  } else if (step.own) {
    float *repeated = gs_cpu_new (program, float, channels);
    for (int i = 0; i < channels; i++)
      repeated[i] = step.own[i % layer->channels];
    step.step.operand = repeated;
  }
  layer->steps[layer->n_steps++] = step;
  layer->row_cycles += 0.7 * layer->output->row_size / layer->kernels->lanes;
}
