/* Resizing and pooling. Both mix a few rows into one, and then a few of its pixels into each. */
#include "nn/exec/cpu/layers/layers.h"

typedef struct {
  GsCpuLayer layer;
  const float *row_weights; /* for one picture; NULL takes the maximum */
  GsCpuTaps columns;
} Blend;

static void
run_blend (const GsCpuLayer *layer, const GsCpuBand *band, int y)
{
  const Blend *self = (const Blend *) layer;
  const float *const *rows = gs_cpu_get_window (layer, band, y);
  const float *mixed = rows[0], *weights = self->row_weights;
  if (weights)
    weights += y % layer->node->shape.dims[1] * layer->window_taps;
  if (layer->window_taps > 1 || (weights && weights[0] != 1)) {
    layer->kernels->spatial->blend_rows (
        band->scratch, rows, weights, layer->window_taps, layer->temporary);
    mixed = band->scratch;
  }
  GsCpuTarget target;
  gs_cpu_get_target (layer, band, y, &target);
  layer->kernels->spatial->blend_columns (mixed, &self->columns, &target);
}

static GsCpuLayer *
add_picture_layer (GsCpuProgram *program, gsize struct_size, const GsCpuLayerClass *klass)
{
  const GsShape *shape = &program->node->shape;
  GsCpuLayer *layer = gs_cpu_append_layer (
      program, struct_size, klass, gs_shape_count (shape), gs_shape_span (shape, 2, 4));
  gs_cpu_layer_set_pixels (program, layer, shape->dims[3], 1);
  return layer;
}

static Blend *
add_blend (
    GsCpuProgram *program, const GsCpuLayerClass *klass, const int taps[2], GsCpuTapFunc func)
{
  const GsNode *input = program->node->inputs[0];
  GsCpuLayer *layer = add_picture_layer (program, sizeof (Blend), klass);
  gs_cpu_layer_read_window (program, layer, input, taps[0], func);
  layer->temporary = gs_shape_span (&input->shape, 2, 4);
  layer->row_cycles = 0.7 * taps[0] * layer->temporary / layer->kernels->lanes +
      (1.0 + taps[1]) * layer->width * gs_cpu_ceil_div (layer->channels, layer->kernels->lanes);
  return (Blend *) layer;
}

static gint64
find_resize_row (const GsCpuLayer *layer, int y, int tap)
{
  return gs_node_floats (layer->node->inputs[GS_RESIZE_ROWS])[y * layer->window_taps + tap];
}

GsCpuValue *
gs_cpu_lower_resize (GsCpuProgram *program, const GsNode *node)
{
  static const GsCpuLayerClass klass = { .name = "resize", .run = run_blend };
  const GsNode *columns = node->inputs[GS_RESIZE_COLUMNS];
  int taps[] = { node->inputs[GS_RESIZE_ROWS]->shape.dims[1], columns->shape.dims[1] };
  Blend *self = add_blend (program, &klass, taps, find_resize_row);

  gsize count = gs_shape_count (&columns->shape);
  int *offsets = gs_cpu_new (program, int, count);
  for (gsize i = 0; i < count; i++)
    offsets[i] = (int) gs_node_floats (columns)[i] * node->shape.dims[3];
  self->row_weights = gs_node_floats (node->inputs[GS_RESIZE_ROW_WEIGHTS]);
  self->columns =
      (GsCpuTaps){ taps[1], offsets, gs_node_floats (node->inputs[GS_RESIZE_COLUMN_WEIGHTS]) };
  return self->layer.output;
}

static gint64
tap_position (const GsWindow *window, int axis, int out, int tap)
{
  return (gint64) out * window->stride[axis] + (gint64) tap * window->dilation[axis] -
      window->pad_begin[axis];
}

/* The taps of one output's window that are inside the input. */
static GsCpuSpan
inside_taps (const GsNode *node, int axis, int out)
{
  const GsWindow *window = &node->params.window;
  gint64 start = tap_position (window, axis, out, 0), dilation = window->dilation[axis];
  gint64 last = (node->inputs[0]->shape.dims[1 + axis] - 1 - start) / dilation;
  return (GsCpuSpan){ start < 0 ? (dilation - 1 - start) / dilation : 0,
    MIN (last + 1, window->kernel[axis]) };
}

/* Every output gets the same number of taps: spare ones repeat the last, with no weight. */
static int
pool_tap (const GsNode *node, int axis, int out, int tap)
{
  GsCpuSpan inside = inside_taps (node, axis, out);
  return tap_position (&node->params.window, axis, out, MIN (inside.first + tap, inside.end - 1));
}

static const float *
make_pool_weights (GsCpuProgram *program, const GsNode *node, int axis, int taps)
{
  if (node->params.pool == GS_POOL_MAX)
    return NULL;
  float *weights = gs_cpu_new (program, float, node->shape.dims[1 + axis] * taps);
  for (int out = 0; out < node->shape.dims[1 + axis]; out++) {
    GsCpuSpan inside = inside_taps (node, axis, out);
    for (int tap = 0; tap < inside.end - inside.first; tap++)
      weights[out * taps + tap] = 1.0f / (inside.end - inside.first);
  }
  return weights;
}

static gint64
find_pool_row (const GsCpuLayer *layer, int y, int tap)
{
  return pool_tap (layer->node, 0, y, tap);
}

static gint64
find_argmax_row (const GsCpuLayer *layer, int y, int tap)
{
  return tap_position (&layer->node->params.window, 0, y, tap);
}

static void
run_argmax (const GsCpuLayer *layer, const GsCpuBand *band, int y)
{
  const GsWindow *window = &layer->node->params.window;
  GsCpuSource source = { gs_cpu_get_window (layer, band, y), window->kernel[0],
    layer->node->inputs[0]->shape.dims[2], layer->channels, layer->channels, window->kernel[1],
    -window->pad_begin[1], window->stride[1], window->dilation[1], NULL, NULL };
  GsCpuTarget target;
  gs_cpu_get_target (layer, band, y, &target);
  layer->kernels->spatial->argmax_pool (&source, &target);
}

static GsCpuValue *
lower_argmax (GsCpuProgram *program, const GsNode *node)
{
  static const GsCpuLayerClass klass = { .name = "argmax-pool", .run = run_argmax };
  const int *kernel = node->params.window.kernel;
  GsCpuLayer *layer = add_picture_layer (program, sizeof *layer, &klass);
  gs_cpu_layer_read_window (program, layer, node->inputs[0], kernel[0], find_argmax_row);
  layer->row_cycles *= (double) kernel[0] * kernel[1];
  return layer->output;
}

GsCpuValue *
gs_cpu_lower_pool (GsCpuProgram *program, const GsNode *node)
{
  static const GsCpuLayerClass klass = { .name = "pool", .run = run_blend };
  if (node->params.pool == GS_POOL_ARGMAX)
    return lower_argmax (program, node);

  const int *kernel = node->params.window.kernel, *dims = node->inputs[0]->shape.dims;
  int taps[] = { MIN (kernel[0], dims[1]), MIN (kernel[1], dims[2]) }, width = node->shape.dims[2];
  Blend *self = add_blend (program, &klass, taps, find_pool_row);
  if (!gs_cpu_check_limit (program, "window's columns", (gsize) width * taps[1], GS_CPU_MAX_TABLE))
    return self->layer.output;

  int *offsets = gs_cpu_new (program, int, width *taps[1]);
  for (int i = 0; i < width * taps[1]; i++)
    offsets[i] = pool_tap (node, 1, i / taps[1], i % taps[1]) * dims[3];
  self->row_weights = make_pool_weights (program, node, 0, taps[0]);
  self->columns = (GsCpuTaps){ taps[1], offsets, make_pool_weights (program, node, 1, taps[1]) };
  return self->layer.output;
}

static gint64
find_unpool_row (const GsCpuLayer *layer, int y, int tap)
{
  return y / layer->node->params.window.kernel[0];
}

static void
run_unpool (const GsCpuLayer *layer, const GsCpuBand *band, int y)
{
  const int *kernel = layer->node->params.window.kernel;
  GsCpuTarget target;
  gs_cpu_get_target (layer, band, y, &target);
  layer->kernels->spatial->unpool (gs_cpu_get_input (layer, band, 0, layer->window[y]),
      gs_cpu_get_input (layer, band, 1, layer->window[y]), y % kernel[0] * kernel[1], kernel[1],
      &target);
}

GsCpuValue *
gs_cpu_lower_unpool (GsCpuProgram *program, const GsNode *node)
{
  static const GsCpuLayerClass klass = { .name = "unpool", .run = run_unpool };
  GsCpuLayer *layer = add_picture_layer (program, sizeof *layer, &klass);
  gs_cpu_layer_read_window (program, layer, node->inputs[0], 1, find_unpool_row);
  gs_cpu_layer_read (program, layer, gs_cpu_value (program, node->inputs[1]), GS_CPU_READ_WINDOW,
      layer->operands[0].row_size);
  return layer->output;
}
