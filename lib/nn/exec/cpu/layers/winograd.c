/* 3x3 convolutions by Winograd's F(4x4, 3x3): 36 products for a tile of 16 outputs, not 144.
 *
 * A block of rows is cut into tiles, whose pixels are one dilation apart. A batch of them is
 * transformed, multiplied as 36 pointwise convolutions, and transformed back. */
#include "nn/exec/cpu/layers/layers.h"

#define SIDE 4
#define PLANES 36
#define MAX_WEIGHT_BYTES (40 << 20)
#define MAX_DILATION 64
/* A batch reads all the weights, four times the plain ones, so it needs this many tiles to share
 * them among, unless they stay in the cache. */
#define ENOUGH_TILES 32
#define FEW_TILES 12
#define TRANSFORM_CYCLES 170 /* for one vector of a tile, either way */
#define CALL_CYCLES 100
#define CYCLES_PER_WEIGHT_BYTE 0.06

typedef struct {
  GsCpuLayer layer;
  int dilation, in_channels;
  int across, batch; /* tiles in a row of them, and the most that are multiplied together */
  gsize in_plane, out_plane, packed_size;
  const float *weights, *bias, *zeros;
} Winograd;

/* Tiles start at the first @dilation positions of every 4 * @dilation. */
static int
count_tiles (int size, int dilation)
{
  return size / (SIDE * dilation) * dilation + MIN (size % (SIDE * dilation), dilation);
}

/* Where tile number @index starts. */
static int
tile_start (int index, int dilation)
{
  return dilation == 1 ? SIDE * index : index / dilation * SIDE * dilation + index % dilation;
}

/* Tiles first to end - 1 of the block at row y, numbered across and then down. */
typedef struct {
  int y, n_rows;
  int first, end;
} Batch;

static void
gather_batch (const Winograd *self, const GsCpuBand *band, Batch batch)
{
  const GsCpuLayer *layer = &self->layer;
  const float *rows[6];
  GsCpuSource source = { .rows = rows,
    .width = layer->node->inputs[GS_CONV_INPUT]->shape.dims[2],
    .channels = self->in_channels,
    .stride = self->in_channels,
    .dilation = self->dilation,
    .zeros = self->zeros };
  float *to = band->scratch;
  for (int tile = batch.first; tile < batch.end; tile++, to += self->in_channels) {
    int top = tile_start (tile / self->across, self->dilation);
    for (int r = 0; r < 6; r++)
      rows[r] = band->window[top + r * self->dilation];
    source.first =
        tile_start (tile % self->across, self->dilation) - layer->node->params.window.pad_begin[1];
    layer->kernels->winograd->gather (&source, to, self->in_plane);
  }
}

/* Each plane's products replace inputs that are used up, and so are still in the cache. */
static const float *
multiply_batch (const Winograd *self, const GsCpuBand *band, int n_tiles)
{
  const GsCpuLayer *layer = &self->layer;
  float *products = band->scratch + layer->temporary - PLANES * self->out_plane;
  GsCpuTarget target = { .width = n_tiles, .channels = layer->channels, .stride = layer->channels };
  for (int plane = PLANES - 1; plane >= 0; plane--) {
    const float *inputs = band->scratch + plane * self->in_plane;
    GsCpuSource source = gs_cpu_pointwise_source (&inputs, n_tiles, self->in_channels);
    target.data = products + plane * self->out_plane;
    layer->kernels->conv.dense (
        &source, self->weights + (PLANES - 1 - plane) * self->packed_size, self->zeros, &target);
  }
  return products;
}

static void
scatter_batch (const Winograd *self, const GsCpuBand *band, Batch batch, const float *products)
{
  const GsCpuLayer *layer = &self->layer;
  GsCpuTarget targets[SIDE];
  int n_targets = 0;
  for (int tile = batch.first; tile < batch.end; tile++, products += layer->channels) {
    if (tile == batch.first || tile % self->across == 0) {
      int top = tile_start (tile / self->across, self->dilation);
      n_targets = MIN (SIDE, gs_cpu_ceil_div (batch.n_rows - top, self->dilation));
      for (int r = 0; r < n_targets; r++)
        gs_cpu_get_target (layer, band, batch.y + top + r * self->dilation, &targets[r]);
    }
    layer->kernels->winograd->scatter (products, self->out_plane, self->bias, targets, n_targets,
        tile_start (tile % self->across, self->dilation), self->dilation);
  }
}

static void
run_winograd (const GsCpuLayer *layer, const GsCpuBand *band, int y)
{
  const Winograd *self = (const Winograd *) layer;
  Batch batch = { .y = y, .n_rows = gs_cpu_block_around (layer, y).end - y };
  int n_tiles = self->across * count_tiles (batch.n_rows, self->dilation);
  gs_cpu_get_window (layer, band, gs_cpu_find_block (layer, y));
  for (; batch.first < n_tiles; batch.first = batch.end) {
    batch.end = MIN (batch.first + self->batch, n_tiles);
    gather_batch (self, band, batch);
    scatter_batch (self, band, batch, multiply_batch (self, band, batch.end - batch.first));
  }
}

static gboolean
transform_weights (float *to, gconstpointer data, GError **error)
{
  static const float g[6][3] = { { 1 / 4.0f, 0, 0 }, { -1 / 6.0f, -1 / 6.0f, -1 / 6.0f },
    { -1 / 6.0f, 1 / 6.0f, -1 / 6.0f }, { 1 / 24.0f, 1 / 12.0f, 1 / 6.0f },
    { 1 / 24.0f, -1 / 12.0f, 1 / 6.0f }, { 0, 0, 1 } };
  const Winograd *self = data;
  gsize depth = self->in_channels, channels = self->layer.channels, count = depth * channels;
  g_autofree float *matrix = g_new (float, count);
  /* A copy, for the slack that kernels may read. */
  g_autofree float *weights = g_new0 (float, 9 * count + GS_CPU_SLACK);
  memcpy (weights, gs_node_floats (self->layer.node->inputs[GS_CONV_WEIGHTS]),
      9 * count * sizeof (float));

  for (int plane = PLANES - 1; plane >= 0; plane--, to += self->packed_size) {
    float factors[9];
    for (int tap = 0; tap < 9; tap++)
      factors[tap] = g[plane / 6][tap / 3] * g[plane % 6][tap % 3];
    for (gsize o = 0; o < channels; o++) {
      const float *taps[9];
      for (int tap = 0; tap < 9; tap++)
        taps[tap] = weights + (o * 9 + tap) * depth;
      self->layer.kernels->spatial->blend_rows (matrix + o * depth, taps, factors, 9, depth);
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
  return node->op == GS_OP_CONV && node->params.groups == 1 && w->kernel[0] == 3 &&
      w->kernel[1] == 3 && w->stride[0] == 1 && w->stride[1] == 1 &&
      w->dilation[0] == w->dilation[1] && w->dilation[0] <= MAX_DILATION;
}

/* Floats for one plane: whole cache lines, and an odd number, so that planes fall in different
 * sets. */
static gsize
plane_size (gsize floats)
{
  return (gs_cpu_ceil_div (floats + GS_CPU_SLACK, 16) | 1) * 16;
}

/* How the work is cut up. It must not depend on the thread count, or the results would. */
typedef struct {
  int across, block, batch;
  double weight_bytes, cycles;
} Cut;

static Cut
choose_cut (const GsCpuProgram *program, const GsNode *node)
{
  const GsCpuKernels *kernels = program->kernels;
  int height = node->shape.dims[1], channels = node->shape.dims[3];
  int depth = node->inputs[GS_CONV_INPUT]->shape.dims[3],
      dilation = node->params.window.dilation[0];
  Cut cut = { .across = count_tiles (node->shape.dims[2], dilation),
    .weight_bytes = PLANES * gs_cpu_packed_size (kernels, depth, channels) * sizeof (float) };

  gboolean cached = cut.weight_bytes < program->tuning.cache_size / 2.0;
  int wanted = cached ? FEW_TILES : ENOUGH_TILES, unit = SIDE * dilation;
  cut.block =
      unit * MIN (gs_cpu_ceil_div (wanted, cut.across * dilation), MAX (height / unit / 4, 1));
  g_assert (cut.block > 0);
  int n_tiles = cut.across * count_tiles (cut.block, dilation),
      n_batches = MAX (n_tiles / wanted, 1);
  cut.batch = gs_cpu_ceil_div (gs_cpu_ceil_div (n_tiles, n_batches), 4) * 4;

  int vectors =
      gs_cpu_ceil_div (depth, kernels->lanes) + gs_cpu_ceil_div (channels, kernels->lanes);
  double tile_cycles =
      PLANES * gs_cpu_dense_cycles (kernels, depth, channels) + vectors * TRANSFORM_CYCLES;
  double batch_cycles =
      PLANES * CALL_CYCLES + (cached ? 0 : cut.weight_bytes * CYCLES_PER_WEIGHT_BYTE);
  cut.cycles = tile_cycles * cut.across * count_tiles (height, dilation) +
      batch_cycles * n_batches * gs_cpu_ceil_div (height, cut.block);
  return cut;
}

/* Blocks must be few enough rows for the threads to share. */
static gboolean
pays (const GsCpuProgram *program, const GsNode *node, Cut cut)
{
  gsize depth = gs_shape_span (&node->inputs[GS_CONV_WEIGHTS]->shape, 1, 4);
  double direct = gs_shape_span (&node->shape, 1, 3) *
      gs_cpu_dense_cycles (program->kernels, depth, node->shape.dims[3]);
  return cut.weight_bytes <= MAX_WEIGHT_BYTES &&
      (program->tuning.stress ||
          (cut.cycles < 0.75 * direct / gs_cpu_integer_gain (program, node) &&
              4 * cut.block <= node->shape.dims[1]));
}

GsCpuValue *
gs_cpu_lower_winograd (GsCpuProgram *program, const GsNode *node)
{
  static const GsCpuLayerClass klass = { .name = "winograd", .run = run_winograd };
  if (!applies (node))
    return NULL;
  Cut cut = choose_cut (program, node);
  if (!pays (program, node, cut))
    return NULL;

  const GsNode *input = node->inputs[GS_CONV_INPUT];
  gsize depth = input->shape.dims[3], channels = node->shape.dims[3];
  Winograd *self = gs_cpu_add_layer (
      program, Winograd, &klass, gs_shape_count (&node->shape), gs_shape_span (&node->shape, 2, 4));
  GsCpuLayer *layer = &self->layer;
  gs_cpu_layer_set_pixels (program, layer, channels, 1);
  self->dilation = node->params.window.dilation[0];
  self->in_channels = depth;
  self->across = cut.across;
  self->batch = cut.batch;
  self->in_plane = plane_size (cut.batch * depth);
  self->out_plane = plane_size (cut.batch * channels);
  self->packed_size = gs_cpu_packed_size (layer->kernels, depth, channels);
  self->weights =
      gs_cpu_share (program, node, "winograd", PLANES * self->packed_size, transform_weights, self);
  self->bias = gs_cpu_share_constant (program, node->inputs[GS_CONV_BIAS]);
  self->zeros = gs_cpu_share_zeros (program, MAX (depth, channels));
  layer->block = cut.block;
  layer->temporary =
      PLANES * MAX (self->in_plane, self->out_plane) + MIN (self->in_plane, self->out_plane);
  layer->row_cycles = cut.cycles / node->shape.dims[1];
  layer->weight_bytes = cut.weight_bytes;
  gs_cpu_layer_read_window (program, layer, input, cut.block + 2 * self->dilation, find_tap_row);
  return layer->output;
}
