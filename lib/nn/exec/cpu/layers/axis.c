/* Reductions, softmax and normalisation, on a tensor seen as [outer, n, inner]. */
#include "nn/exec/cpu/layers/layers.h"

/* A few long items each get a row, so that the threads can share them. */
#define FEW_ITEMS 256
#define LONG_ITEM 1024

typedef struct {
  GsCpuLayer layer;
  gsize n, inner;
  gsize out_n;
  gboolean turned;              /* lines that are too short for a vector are worked on as columns */
  const float *scales, *shifts; /* of a normalisation that applies them itself */
} Axis;

static void
apply (const GsCpuLayer *layer, gboolean along, float *out, const float *in, GsCpuLines lines)
{
  const Axis *self = (const Axis *) layer;
  const GsCpuAxisKernels *kernels = layer->kernels->axis;
  const GsParams *params = &layer->node->params;
  if (layer->node->op == GS_OP_REDUCE)
    (along ? kernels->reduce_along : kernels->reduce_down) (params->reduce, out, in, lines);
  else if (layer->node->op == GS_OP_SOFTMAX)
    (along ? kernels->softmax_along : kernels->softmax_down) (out, in, lines);
  else if (along)
    kernels->normalize_along (out, in, lines, params->epsilon, self->scales, self->shifts);
  else
    kernels->normalize_down (out, in, lines, params->epsilon);
}

static void
apply_turned (const Axis *self, float *out, const float *in, gsize count, float *turned)
{
  GsCpuTransposeFunc *transpose = self->layer.kernels->transpose;
  const GsCpuLines columns = { self->n, count };

  transpose (turned, count, in, self->n, (GsCpuLines){ count, self->n });
  apply (&self->layer, FALSE, self->out_n == 1 ? out : turned, turned, columns);
  if (self->out_n > 1)
    transpose (out, self->n, turned, count, columns);
}

static void
run_axis (const GsCpuLayer *layer, const GsCpuBand *band, int y)
{
  const Axis *self = (const Axis *) layer;
  const float *in = gs_cpu_get_input (layer, band, 0, y);
  float *out = gs_cpu_get_output (layer, band, y);
  gsize in_size = self->n * self->inner, out_size = self->out_n * self->inner;
  gsize count = gs_cpu_row_size (layer->output, y) / out_size;

  if (self->turned) {
    apply_turned (self, out, in, count, band->scratch);
  } else if (self->inner == 1) {
    apply (layer, TRUE, out, in, (GsCpuLines){ count, self->n });
  } else {
    for (gsize i = 0; i < count; i++)
      apply (
          layer, FALSE, out + i * out_size, in + i * in_size, (GsCpuLines){ self->n, self->inner });
  }
}

/* Each row takes @width of the outer items. */
static GsCpuValue *
add_axis (GsCpuProgram *program, GsCpuValue *x, gsize n, gsize inner, gsize width)
{
  static const GsCpuLayerClass classes[] = {
    [GS_OP_REDUCE] = { .name = "reduce", .run = run_axis },
    [GS_OP_SOFTMAX] = { .name = "softmax", .run = run_axis },
    [GS_OP_NORMALIZE] = { .name = "normalize", .run = run_axis },
  };
  const GsNode *node = program->node;
  gsize out_n = node->op == GS_OP_REDUCE ? 1 : n, lanes = program->kernels->lanes;
  Axis *self = gs_cpu_add_layer (
      program, Axis, &classes[node->op], x->size / n * out_n, width * out_n * inner);
  GsCpuLayer *layer = &self->layer;
  gs_cpu_layer_read (program, layer, x, GS_CPU_READ_ROW, width * n * inner);
  self->n = n;
  self->inner = inner;
  self->out_n = out_n;
  self->turned = inner == 1 &&
      (n < lanes || (node->op == GS_OP_REDUCE && node->params.reduce == GS_REDUCE_ARGMAX));
  layer->temporary = self->turned ? width * n : 0;

  double vector_cycles = node->op == GS_OP_REDUCE ? 1 : node->op == GS_OP_SOFTMAX ? 12 : 4;
  layer->row_cycles = width * n * inner * (vector_cycles / lanes + (self->turned ? 2 : 0));
  return layer->output;
}

gsize
gs_cpu_pick_lines (const GsCpuProgram *program, const GsCpuValue *x, GsExtents extents)
{
  gsize item = extents.n * extents.inner;
  return extents.outer < FEW_ITEMS && item > LONG_ITEM ? 1
                                                       : gs_cpu_pick_width (program, x, item, item);
}

static GsCpuValue *
add_whole_axis (GsCpuProgram *program, const GsNode *node)
{
  GsExtents extents = gs_node_get_extents (node);
  GsCpuValue *x = gs_cpu_value (program, node->inputs[0]);
  return add_axis (program, x, extents.n, extents.inner, gs_cpu_pick_lines (program, x, extents));
}

GsCpuValue *
gs_cpu_lower_reduce (GsCpuProgram *program, const GsNode *node)
{
  GsExtents extents = gs_node_get_extents (node);
  GsCpuValue *x = gs_cpu_value (program, node->inputs[0]), *result;

  /* Global pooling: each row is reduced while it is in the cache, and then the rows' results. */
  gsize width = gs_cpu_pick_width (program, x, extents.inner, extents.inner);
  if (node->params.reduce != GS_REDUCE_ARGMAX && extents.inner > 1 && extents.n > width &&
      extents.n % width == 0) {
    result = add_axis (program, x, width, extents.inner, 1);
    result = add_axis (program, result, extents.n / width, extents.inner, 1);
  } else {
    result = add_whole_axis (program, node);
  }

  GsActivation divide = { GS_UNARY_AFFINE, 1.0f / extents.n, 0 };
  return node->params.reduce == GS_REDUCE_MEAN ? gs_cpu_add_activation (program, result, divide)
                                               : result;
}

GsCpuValue *
gs_cpu_lower_softmax (GsCpuProgram *program, const GsNode *node)
{
  return add_whole_axis (program, node);
}

GsCpuValue *
gs_cpu_lower_normalize (GsCpuProgram *program, const GsNode *node)
{
  GsCpuValue *x = add_whole_axis (program, node);
  Axis *self = (Axis *) x->maker;
  if (self->inner == 1 && !self->turned && gs_shape_count (&node->inputs[1]->shape) == self->n &&
      !(program->tuning.skip & GS_CPU_OPTIMISE_FUSE)) {
    self->scales = gs_cpu_share_constant (program, node->inputs[1]);
    self->shifts = gs_cpu_share_constant (program, node->inputs[2]);
    return x;
  }
  x = gs_cpu_add_binary (program, GS_BINARY_MUL, x, node->inputs[1]);
  return gs_cpu_add_binary (program, GS_BINARY_ADD, x, node->inputs[2]);
}
