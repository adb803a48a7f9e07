/* Matrix products, which are pointwise convolutions whose weights are packed as the graph runs. */
#include "nn/exec/cpu/layers/layers.h"

#include <string.h>

gsize
gs_cpu_packed_size (const GsCpuKernels *kernels, gsize depth, gsize channels)
{
  return depth * gs_cpu_ceil_div (channels, kernels->lanes) * kernels->lanes;
}

/* Panel after panel, each as [depth, vector, lane]: the order in which a tile reads them. */
void
gs_cpu_pack (const GsCpuKernels *kernels, float *to, const GsCpuMatrix *from)
{
  int lanes = kernels->lanes, used = MIN ((gsize) lanes, from->channels);
  int n_vectors = gs_cpu_ceil_div (from->channels, lanes);
  for (int first = 0, count; first < n_vectors; first += count) {
    count = gs_cpu_even_share (n_vectors - first, kernels->panel_vectors);
    for (gsize k = 0; k < from->depth; k++) {
      for (int vector = first; vector < first + count; vector++, to += lanes) {
        const float *in = from->data + k * from->depth_stride +
            gs_cpu_vector_start (vector, from->channels, lanes) * from->channel_stride;
        for (int lane = 0; lane < lanes; lane++)
          to[lane] = lane < used ? in[lane * from->channel_stride] : 0;
      }
    }
  }
}

double
gs_cpu_dense_cycles (const GsCpuKernels *kernels, gsize depth, gsize channels)
{
  /* Two multiply-adds a cycle, unless a tile is one vector wide and waits for its loads. */
  int vectors = gs_cpu_ceil_div (channels, kernels->lanes);
  return vectors * (depth * (vectors == 1 ? 0.9 : 0.5) + 2.5);
}

typedef struct {
  GsCpuLayer layer;
  GsCpuMatrix matrix;
} Pack;

static void
run_pack (const GsCpuLayer *layer, const GsCpuBand *band, int y)
{
  GsCpuMatrix matrix = ((const Pack *) layer)->matrix;
  matrix.data = gs_cpu_get_input (layer, band, 0, y);
  gs_cpu_pack (layer->kernels, gs_cpu_get_output (layer, band, y), &matrix);
}

typedef struct {
  GsCpuLayer layer;
  int depth, batch_rows;
  gsize batch_stride; /* of the packed matrices */
  const float *zeros;
} Product;

static void
run_product (const GsCpuLayer *layer, const GsCpuBand *band, int y)
{
  const Product *self = (const Product *) layer;
  GsCpuTarget target;
  gs_cpu_get_target (layer, band, y, &target);
  const float *row = gs_cpu_get_input (layer, band, 0, y);

  /* A row may straddle two matrices of the batch. */
  for (int at = y * layer->width, end = at + target.width; at < end;) {
    int batch = at / self->batch_rows;
    target.width = MIN (end, (batch + 1) * self->batch_rows) - at;
    GsCpuSource source = gs_cpu_pointwise_source (&row, target.width, self->depth);
    layer->kernels->conv.dense (
        &source, layer->operands[1].value->data + batch * self->batch_stride, self->zeros, &target);
    at += target.width;
    row += target.width * self->depth;
    gs_cpu_target_narrow (&target, 0, target.channels, target.width, 1);
  }
}

GsCpuValue *
gs_cpu_lower_matmul (GsCpuProgram *program, const GsNode *node)
{
  static const GsCpuLayerClass pack_class = { .name = "pack", .run = run_pack };
  static const GsCpuLayerClass product_class = { .name = "matmul", .run = run_product };
  const GsNode *b = node->inputs[1];
  int rows = node->shape.dims[1], channels = node->shape.dims[2];
  int depth = node->inputs[0]->shape.dims[2];

  gsize packed = gs_cpu_packed_size (program->kernels, depth, channels);
  Pack *pack = gs_cpu_add_layer (program, Pack, &pack_class, b->shape.dims[0] * packed, packed);
  pack->matrix = node->params.transpose_b ? (GsCpuMatrix){ NULL, depth, channels, 1, depth }
                                          : (GsCpuMatrix){ NULL, depth, channels, channels, 1 };
  pack->layer.row_cycles = packed;
  gs_cpu_layer_read (
      program, &pack->layer, gs_cpu_value (program, b), GS_CPU_READ_ROW, depth * channels);

  GsCpuValue *a =
      gs_cpu_add_broadcast (program, node->inputs[0], &GS_SHAPE (node->shape.dims[0], rows, depth));
  int width = gs_cpu_pick_width (program, a, depth, channels);
  Product *self = gs_cpu_add_layer (
      program, Product, &product_class, gs_shape_count (&node->shape), (gsize) width * channels);
  GsCpuLayer *layer = &self->layer;
  gs_cpu_layer_read (program, layer, a, GS_CPU_READ_ROW, (gsize) width * depth);
  gs_cpu_layer_read (program, layer, pack->layer.output, GS_CPU_READ_WHOLE, 0);
  gs_cpu_layer_set_pixels (program, layer, channels, 1);
  layer->kernels = pack->layer.kernels;
  layer->row_cycles = width * gs_cpu_dense_cycles (layer->kernels, depth, channels);
  layer->weight_bytes = packed * sizeof (float);
  self->depth = depth;
  self->batch_rows = rows;
  self->batch_stride = b->shape.dims[0] > 1 ? packed : 0;
  self->zeros = gs_cpu_share_zeros (program, channels);
  return layer->output;
}
