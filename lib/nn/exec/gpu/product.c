#include "nn/exec/gpu/product.h"

static GsProduct
describe_matmul (const GsNode *node)
{
  const int depth = gs_node_channels (node->inputs[0]);

  return (GsProduct){
    .node = node,
    .batches = node->shape.dims[0],
    .rows = node->shape.dims[1],
    .columns = 4 * gs_node_row_quads (node),
    .channels = depth,
    .groups = 1,
    .group_inputs = depth,
    .group_outputs = gs_node_channels (node),
    .in = { 1, node->shape.dims[1] },
    .out = { 1, node->shape.dims[1] },
    .window = { .kernel = { 1, 1 }, .stride = { 1, 1 }, .dilation = { 1, 1 } },
    .phases = { 1, 1 },
  };
}

/* Output Y takes input y through tap k where Y + pad = y * stride + k * dilation. With
 * Y + pad = q * stride + phase, that is input q - j through the tap at phase + j * stride. */
static void
transpose_axis (GsProduct *product, int axis)
{
  const GsWindow *given = &product->node->params.window;
  const int stride = given->stride[axis], pad = given->pad_begin[axis];
  GsWindow *window = &product->window;

  product->phases[axis] = stride;
  product->crop[axis] = pad % stride;
  product->out[axis] = (int) GS_DIVIDE_UP ((gint64) product->out[axis] + pad % stride, stride);
  window->stride[axis] = 1;
  window->pad_begin[axis] = -(pad / stride);
  window->dilation[axis] = stride == 1 ? -given->dilation[axis] : -1;
  if (stride > 1)
    window->kernel[axis] = (given->kernel[axis] - 1) * given->dilation[axis] / stride + 1;
}

GsProduct
gs_product_describe (const GsNode *node)
{
  if (node->op == GS_OP_MATMUL)
    return describe_matmul (node);

  const GsNode *input = node->inputs[0];
  const int groups = MAX (node->params.groups, 1);
  GsProduct product = {
    .node = node,
    .batches = 1,
    .channels = gs_node_channels (input),
    .groups = groups,
    .group_inputs = gs_node_channels (input) / groups,
    .group_outputs = gs_node_channels (node) / groups,
    .in = { input->shape.dims[1], input->shape.dims[2] },
    .out = { node->shape.dims[1], node->shape.dims[2] },
    .window = node->params.window,
    .phases = { 1, 1 },
  };

  for (int axis = 0; axis < 2 && node->op == GS_OP_DECONV; axis++)
    transpose_axis (&product, axis);
  product.rows = (gint64) node->shape.dims[0] * product.out[0] * product.out[1];
  product.columns = (gint64) MIN (
      4.0 * gs_node_row_quads (node) * product.phases[0] * product.phases[1], (double) G_MAXUINT);
  return product;
}

GsProduct
gs_product_for_item (const GsProduct *product, int items)
{
  GsProduct share = *product;

  if (product->node->op == GS_OP_MATMUL)
    share.batches /= items;
  else
    share.rows /= items;
  return share;
}

gboolean
gs_product_fits (const GsNode *node)
{
  const GsProduct product = gs_product_describe (node);
  const double depth =
      (double) product.window.kernel[0] * product.window.kernel[1] * (product.group_inputs + 8);

  return node->op == GS_OP_MATMUL ||
      (depth * (double) product.columns < G_MAXINT / 2 &&
          (double) product.rows * (double) product.columns / 4 < G_MAXINT);
}

gboolean
gs_product_is_pointwise (const GsProduct *product)
{
  for (int axis = 0; axis < 2; axis++) {
    if (product->window.kernel[axis] != 1 || product->window.stride[axis] != 1 ||
        product->window.pad_begin[axis] != 0 || product->in[axis] != product->out[axis])
      return FALSE;
  }
  return TRUE;
}

int
gs_product_output (const GsProduct *product, gint64 column)
{
  return (int) (column / 4 / (product->phases[0] * product->phases[1]) * 4 + column % 4);
}

int
gs_product_first_channel (const GsProduct *product, gint64 column, int unit)
{
  const int group = gs_product_output (product, column) / product->group_outputs;

  return product->groups > 1 ? group * product->group_inputs / unit * unit : 0;
}

int
gs_product_span (const GsProduct *product, int width, int unit)
{
  int span = 0;

  if (product->groups == 1)
    return GS_ROUND_UP (product->channels, unit);
  for (gint64 column = 0; column < product->columns; column += width) {
    const int last = gs_product_output (product, MIN (column + width, product->columns) - 1);
    const int groups = MIN (last / product->group_outputs + 1, product->groups);

    span = MAX (
        span, groups * product->group_inputs - gs_product_first_channel (product, column, unit));
  }
  return GS_ROUND_UP (span, unit);
}

/* The model's tap behind @tap of the product on @axis, or -1. */
static int
source_tap (const GsProduct *product, int axis, int phase, int tap)
{
  const GsWindow *given = &product->node->params.window;
  const int reach = phase + tap * product->phases[axis];

  if (product->phases[axis] == 1)
    return tap;
  if (reach % given->dilation[axis] != 0 || reach / given->dilation[axis] >= given->kernel[axis])
    return -1;
  return reach / given->dilation[axis];
}

const float *
gs_product_weights (const GsProduct *product, gint64 column, int tap)
{
  const GsNode *weights = product->node->inputs[GS_CONV_WEIGHTS];
  const int *dims = weights->shape.dims;
  const int output = gs_product_output (product, column);
  const int phase = (int) (column / 4 % (product->phases[0] * product->phases[1]));
  const int y =
      source_tap (product, 0, phase / product->phases[1], tap / product->window.kernel[1]);
  const int x =
      source_tap (product, 1, phase % product->phases[1], tap % product->window.kernel[1]);

  if (output >= dims[0] || y < 0 || x < 0)
    return NULL;
  return gs_node_floats (weights) + (((gsize) output * dims[1] + y) * dims[2] + x) * dims[3];
}
