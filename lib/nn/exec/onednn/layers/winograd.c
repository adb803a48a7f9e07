/* 3x3 convolutions by Winograd's F(4x4, 3x3): 36 products for a tile of 16 outputs, not 144.
 *
 * A block of rows is cut into tiles, whose pixels are one dilation apart. The inputs of all are
 * transformed, multiplied as 36 pointwise convolutions, and transformed back. */
#include "nn/exec/onednn/layers/layers.h"

#define SIDE 4
#define PLANES 36
#define MAX_WEIGHT_BYTES (40 << 20)
#define MAX_DILATION 64
/* A block reads all the weights, four times the plain ones, so it needs this many tiles to share
 * them among, unless they stay in the cache. */
#define ENOUGH_TILES 32
#define FEW_TILES 12
#define TRANSFORM_CYCLES 170 /* for one vector of a tile, either way */
#define CYCLES_PER_WEIGHT_BYTE 0.06

typedef struct {
  GsCpuLayer layer;
  int dilation, in_channels;
  gsize in_plane, out_plane, packed_size;
  const float *weights, *bias, *zeros;
} Winograd;

/* Tiles start at the first @dilation positions of every 4 * @dilation. */
static int
count_tiles (int size, int dilation)
{
  return size / (SIDE * dilation) * dilation + MIN (size % (SIDE * dilation), dilation);
}

static int
next_tile (int start, int dilation)
{
  return (start + 1) % dilation ? start + 1 : start + 1 + (SIDE - 1) * dilation;
}

static int
gather_block (const Winograd *self, const GsCpuBand *band, int y, int n_rows)
{
  const GsCpuLayer *layer = &self->layer;
  const float *const *window = gs_cpu_get_window (layer, band, y / layer->block), *rows[6];
  GsCpuSource source = { .rows = rows,
    .width = layer->node->inputs[GS_CONV_INPUT]->shape.dims[2],
    .channels = self->in_channels,
    .stride = self->in_channels,
    .dilation = self->dilation,
    .zeros = self->zeros };
  gsize n_tiles = 0;
  for (int top = 0; top < n_rows; top = next_tile (top, self->dilation)) {
    for (int r = 0; r < 6; r++)
      rows[r] = window[top + r * self->dilation];
    for (int x = 0; x < layer->width; x = next_tile (x, self->dilation)) {
      source.first = x - layer->node->params.window.pad_begin[1];
      layer->kernels->winograd->gather (
          &source, band->scratch + n_tiles++ * self->in_channels, self->in_plane);
    }
  }
  return n_tiles;
}

static void
scatter_block (
    const Winograd *self, const GsCpuBand *band, int y, int n_rows, const float *products)
{
  const GsCpuLayer *layer = &self->layer;
  for (int top = 0; top < n_rows; top = next_tile (top, self->dilation)) {
    GsCpuTarget targets[SIDE];
    int n_targets = MIN (SIDE, gs_cpu_ceil_div (n_rows - top, self->dilation));
    for (int r = 0; r < n_targets; r++)
      gs_cpu_get_target (layer, band, y + top + r * self->dilation, &targets[r]);
    for (int x = 0; x < layer->width; x = next_tile (x, self->dilation)) {
      layer->kernels->winograd->scatter (
          products, self->out_plane, self->bias, targets, n_targets, x, self->dilation);
      products += layer->channels;
    }
  }
}

static void
run_winograd (const GsCpuLayer *layer, const GsCpuBand *band, int y)
{
  const Winograd *self = (const Winograd *) layer;
  int n_rows = MIN (layer->block, layer->output->rows - y);
  int n_tiles = gather_block (self, band, y, n_rows);

  /* Each plane's products replace inputs that are used up, and so are still in the cache. */
  float *products = band->scratch + layer->temporary - PLANES * self->out_plane;
  GsCpuTarget target = { NULL, n_tiles, layer->channels, layer->channels, 0, { { 0 } } };
  for (int plane = PLANES - 1; plane >= 0; plane--) {
    const float *inputs = band->scratch + plane * self->in_plane;
    GsCpuSource source = gs_cpu_pointwise_source (&inputs, n_tiles, self->in_channels);
    target.data = products + plane * self->out_plane;
    layer->kernels->conv.dense (
        &source, self->weights + (PLANES - 1 - plane) * self->packed_size, self->zeros, &target);
  }
  scatter_block (self, band, y, n_rows, products);
}

static gboolean
transform_weights (float *to, gconstpointer data, GError **error)
{
  static const float g[6][3] = { { 1 / 4.0f, 0, 0 }, { -1 / 6.0f, -1 / 6.0f, -1 / 6.0f },
    { -1 / 6.0f, 1 / 6.0f, -1 / 6.0f }, { 1 / 24.0f, 1 / 12.0f, 1 / 6.0f },
    { 1 / 24.0f, -1 / 12.0f, 1 / 6.0f }, { 0, 0, 1 } };
  const Winograd *self = data;
  const float *weights = gs_node_floats (self->layer.node->inputs[GS_CONV_WEIGHTS]);
  gsize depth = self->in_channels, channels = self->layer.channels;
  g_autofree float *matrix = g_new (float, depth *channels);

  for (int plane = PLANES - 1; plane >= 0; plane--, to += self->packed_size) {
    for (gsize o = 0; o < channels; o++) {
      const float *taps[9];
      float factors[9];
      for (int tap = 0; tap < 9; tap++) {
        taps[tap] = weights + (o * 9 + tap) * depth;
        factors[tap] = g[plane / 6][tap / 3] * g[plane % 6][tap % 3];
      }
      for (gsize i = 0; i < depth; i++) {
        float sum = 0;
        for (int tap = 0; tap < 9; tap++)
          sum += factors[tap] * taps[tap][i];
        matrix[o * depth + i] = sum;
      }
    }
    gs_cpu_pack (self->layer.kernels, to, &(GsCpuMatrix){ matrix, depth, channels, 1, depth });
  }
  return TRUE;
}

static gint64
find_tap_row (const GsCpuLayer *layer, int y, int tap)
{
  return y + tap - layer->node->params.window.pad_begin[0];
}

static gboolean
applies (const GsNode *node)
{
  const GsWindow *w = &node->params.window;
  return node->op == GS_OP_CONV && node->params.groups == 1 && node->shape.dims[0] == 1 &&
      w->kernel[0] == 3 && w->kernel[1] == 3 && w->stride[0] == 1 && w->stride[1] == 1 &&
      w->dilation[0] == w->dilation[1] && w->dilation[0] <= MAX_DILATION;
}

/* Floats for one plane: whole cache lines, and an odd number, so that planes fall in different
 * sets. */
static gsize
plane_size (gsize floats)
{
  return (gs_cpu_ceil_div (floats + GS_CPU_SLACK, 16) | 1) * 16;
}

GsCpuValue *
gs_cpu_lower_winograd (GsCpuProgram *program, const GsNode *node)
{
  static const GsCpuLayerClass klass = { .name = "winograd", .run = run_winograd };
  const GsCpuKernels *kernels = program->kernels;
  const GsNode *input = node->inputs[GS_CONV_INPUT];
  int height = node->shape.dims[1], width = node->shape.dims[2], channels = node->shape.dims[3];
  int depth = input->shape.dims[3], dilation = node->params.window.dilation[0];
  double bytes = PLANES * gs_cpu_packed_size (kernels, depth, channels) * sizeof (float);
  if (!applies (node) || bytes > MAX_WEIGHT_BYTES)
    return NULL;

  /* Nothing here may depend on the thread count, or the results would. */
  gboolean cached = bytes < program->tuning.cache_size / 2.0;
  int across = count_tiles (width, dilation), unit = SIDE * dilation;
  int units = gs_cpu_ceil_div (cached ? FEW_TILES : ENOUGH_TILES, across * dilation);
  int block = unit * MIN (units, MAX (height / unit / 4, 1));
  int vectors =
      gs_cpu_ceil_div (depth, kernels->lanes) + gs_cpu_ceil_div (channels, kernels->lanes);
  double cycles = (double) across * count_tiles (height, dilation) *
          (PLANES * gs_cpu_dense_cycles (kernels, depth, channels) + vectors * TRANSFORM_CYCLES) +
      gs_cpu_ceil_div (height, block) *
          (PLANES * 100 + (cached ? 0 : bytes * CYCLES_PER_WEIGHT_BYTE));
  double direct = (double) height * width * gs_cpu_dense_cycles (kernels, 9 * depth, channels);
  if (!program->tuning.stress && (cycles > 0.8 * direct || 4 * block > height))
    return NULL;

  Winograd *self = gs_cpu_add_layer (
      program, Winograd, &klass, gs_shape_count (&node->shape), (gsize) width * channels);
  GsCpuLayer *layer = &self->layer;
  gs_cpu_layer_set_pixels (program, layer, channels, 1);
  gsize n_tiles = (gsize) across * count_tiles (block, dilation);
  self->dilation = dilation;
  self->in_channels = depth;
  self->in_plane = plane_size (n_tiles * depth);
  self->out_plane = plane_size (n_tiles * channels);
  self->packed_size = gs_cpu_packed_size (layer->kernels, depth, channels);
  self->weights =
      gs_cpu_share (program, node, "winograd", PLANES * self->packed_size, transform_weights, self);
  self->bias = gs_cpu_share_constant (program, node->inputs[GS_CONV_BIAS]);
  self->zeros = gs_cpu_share_zeros (program, MAX (depth, channels));
  layer->block = block;
  layer->temporary =
      MAX (PLANES * self->in_plane + self->out_plane, PLANES * self->out_plane + self->in_plane);
  layer->row_cycles = cycles / height;
  layer->weight_bytes = bytes;
  gs_cpu_layer_read_window (program, layer, input, block + 2 * dilation, find_tap_row);
  return layer->output;
}
