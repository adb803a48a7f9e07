#include "nn/exec/cpu/onednn/describe.h"

static GsDnnlTensor
dense_tensor (GsShape shape)
{
  GsDnnlTensor tensor = { .rank = shape.rank, .type = dnnl_f32 };
  for (int axis = 0; axis < shape.rank; axis++) {
    tensor.dims[axis] = shape.dims[axis];
    tensor.strides[axis] = gs_shape_span (&shape, axis + 1, shape.rank);
  }
  return tensor;
}

/* oneDNN names a tensor's axes with the channels before the last @n_spatial, however they lie. */
static GsDnnlTensor
channels_first (GsShape shape, int n_spatial)
{
  GsDnnlTensor plain = dense_tensor (shape), tensor = plain;
  for (int i = 0, first = shape.rank - 1 - n_spatial; i <= n_spatial; i++) {
    int from = i == 0 ? shape.rank - 1 : first + i - 1;
    tensor.dims[first + i] = plain.dims[from];
    tensor.strides[first + i] = plain.strides[from];
  }
  return tensor;
}

/* The axis along which rows are counted: all before it are part of that count. */
static int
row_axis (const GsNode *node)
{
  if (node->op == GS_OP_SOFTMAX)
    return node->params.axis - 1;
  if (gs_node_is_conv (node) || node->op == GS_OP_POOL)
    return 1;
  int axis = 0, last = node->op == GS_OP_MATMUL ? 1 : node->shape.rank - 2;
  while (axis < last && node->shape.dims[axis] == 1)
    axis++;
  return node->shape.rank < 2 ? -1 : axis;
}

GsDnnlCut
gs_dnnl_cut (const GsNode *node, int n_bands)
{
  int axis = row_axis (node);
  int pictures = node->op != GS_OP_SOFTMAX && axis == 1 ? node->shape.dims[0] : 1;
  GsDnnlCut cut = { .row_size = gs_shape_span (&node->shape, axis + 1, node->shape.rank) };
  cut.rows = gs_shape_count (&node->shape) / cut.row_size;
  cut.height = cut.rows / pictures;
  cut.block = gs_cpu_ceil_div (cut.height, gs_cpu_ceil_div (n_bands, pictures));
  return cut;
}

/* The input rows that @rows read, which the padding is then fitted to. */
static GsCpuSpan
describe_window (const GsNode *node, GsCpuSpan rows, GsDnnlOperation *op)
{
  const GsWindow *window = &node->params.window;
  for (int axis = 0; axis < 2; axis++) {
    op->kernel[axis] = window->kernel[axis];
    op->strides[axis] = window->stride[axis];
    op->gaps[axis] = window->kernel[axis] > 1 ? window->dilation[axis] - 1 : 0;
    op->pad_begin[axis] = window->pad_begin[axis];
    op->pad_end[axis] = window->pad_end[axis];
  }

  gint64 stride = window->stride[0], pad = window->pad_begin[0];
  gint64 extent = (gint64) (window->kernel[0] - 1) * window->dilation[0] + 1;
  gint64 height = node->inputs[0]->shape.dims[1], first, end;
  if (node->op == GS_OP_DECONV) {
    first = MAX (rows.first + pad - extent + stride, 0) / stride;
    end = MIN ((rows.end - 1 + pad) / stride + 1, height);
    op->pad_begin[0] = rows.first + pad - first * stride;
    op->pad_end[0] = (end - 1) * stride + extent - pad - rows.end;
  } else {
    gint64 top = rows.first * stride - pad, bottom = (rows.end - 1) * stride - pad + extent;
    first = MAX (top, 0);
    end = MIN (bottom, height);
    op->pad_begin[0] = first - top;
    op->pad_end[0] = bottom - end;
  }
  return (GsCpuSpan){ first, end };
}

/* oneDNN's kernels take it that every window touches the input. */
static gboolean
has_ordinary_padding (const GsDnnlOperation *op)
{
  for (int axis = 0; axis < 2; axis++) {
    gint64 reach = (op->kernel[axis] - 1) * (op->gaps[axis] + 1);
    if (MIN (op->pad_begin[axis], op->pad_end[axis]) < 0 ||
        MAX (op->pad_begin[axis], op->pad_end[axis]) > reach)
      return FALSE;
  }
  return TRUE;
}

static gboolean
describe_pictures (const GsNode *node, GsCpuSpan rows, GsDnnlPart *part)
{
  GsDnnlOperation *op = &part->operation;
  GsShape source = node->inputs[0]->shape, target = node->shape;
  int height = target.dims[1], picture = rows.first / height;
  source.dims[0] = target.dims[0] = gs_cpu_ceil_div (rows.end - rows.first, height);
  rows = (GsCpuSpan){ rows.first % height, MIN (rows.end - picture * height, height) };
  GsCpuSpan reads = describe_window (node, rows, op);
  if (target.dims[0] > 1 && (reads.first > 0 || reads.end < source.dims[1]))
    return FALSE;
  source.dims[1] = reads.end - reads.first;
  target.dims[1] = rows.end - rows.first;
  op->source = channels_first (source, 2);
  op->target = channels_first (target, 2);
  part->source_offset = ((gsize) picture * node->inputs[0]->shape.dims[1] + reads.first) *
      gs_shape_span (&source, 2, 4);
  return source.dims[1] > 0 && has_ordinary_padding (op);
}

static gboolean
describe_conv (const GsNode *node, GsCpuSpan rows, GsDnnlPart *part)
{
  GsDnnlOperation *op = &part->operation;
  gboolean plain = node->op == GS_OP_CONV;
  GsShape weights = node->inputs[GS_CONV_WEIGHTS]->shape;
  int groups = node->params.groups, *dims = weights.dims;
  op->kind = plain ? GS_DNNL_CONVOLUTION : GS_DNNL_DECONVOLUTION;
  op->algorithm = plain ? dnnl_convolution_direct : dnnl_deconvolution_direct;
  op->second = channels_first (
      groups > 1 ? GS_SHAPE (groups, dims[0] / groups, dims[1], dims[2], dims[3]) : weights, 2);
  op->bias = dense_tensor (GS_SHAPE (dims[0]));
  return describe_pictures (node, rows, part);
}

static gboolean
describe_pool (const GsNode *node, GsCpuSpan rows, GsDnnlPart *part)
{
  GsDnnlOperation *op = &part->operation;
  op->kind = GS_DNNL_POOLING;
  op->algorithm =
      node->params.pool == GS_POOL_MAX ? dnnl_pooling_max : dnnl_pooling_avg_exclude_padding;
  return node->params.pool != GS_POOL_ARGMAX && describe_pictures (node, rows, part);
}

/* @rows of an operand, or all of it where it is broadcast along the row axis. */
static GsDnnlTensor
cut_operand (const GsNode *node, const GsNode *operand, GsCpuSpan rows, gsize *offset)
{
  GsShape shape = operand->shape.rank ? operand->shape : GS_SHAPE (1);
  int axis = row_axis (node);
  if (axis >= 0 && shape.dims[axis] > 1) {
    shape.dims[axis] = rows.end - rows.first;
    *offset = rows.first * gs_shape_span (&shape, axis + 1, shape.rank);
  }
  return dense_tensor (shape);
}

static gboolean
describe_matmul (const GsNode *node, GsCpuSpan rows, GsDnnlPart *part)
{
  GsDnnlOperation *op = &part->operation;
  GsShape b = node->inputs[1]->shape;
  if (b.dims[0] > 1) {
    b.dims[0] = rows.end - rows.first;
    part->second_offset = rows.first * gs_shape_span (&b, 1, 3);
  }
  op->kind = GS_DNNL_MATMUL;
  op->source = cut_operand (node, node->inputs[0], rows, &part->source_offset);
  op->second = channels_first (b, node->params.transpose_b ? 1 : 0);
  op->target = cut_operand (node, node, rows, &(gsize){ 0 });
  return TRUE;
}

static gboolean
describe_softmax (const GsNode *node, GsCpuSpan rows, GsDnnlPart *part)
{
  GsExtents extents = gs_node_get_extents (node);
  GsShape shape = GS_SHAPE (rows.end - rows.first, extents.n, extents.inner);
  shape.rank -= extents.inner == 1;
  part->operation.kind = GS_DNNL_SOFTMAX;
  part->operation.source = part->operation.target = dense_tensor (shape);
  part->source_offset = rows.first * extents.n * extents.inner;
  return TRUE;
}

static gboolean
describe_unary (const GsNode *node, GsCpuSpan rows, GsDnnlPart *part)
{
  /* Where oneDNN 3 wants factors that the operator does not have, they are here. */
  static const struct {
    dnnl_alg_kind_t algorithm;
    float alpha, beta;
  } forms[GS_N_UNARIES] = {
    [GS_UNARY_CLIP] = { dnnl_eltwise_clip, 0, 0 },
    [GS_UNARY_LEAKY_RELU] = { dnnl_eltwise_relu, 0, 0 },
    [GS_UNARY_AFFINE] = { dnnl_eltwise_linear, 0, 0 },
    [GS_UNARY_HARD_SWISH] = { dnnl_eltwise_hardswish, 1.0f / 6, 0.5f },
    [GS_UNARY_SIGMOID] = { dnnl_eltwise_logistic, 0, 0 },
    [GS_UNARY_SILU] = { dnnl_eltwise_swish, 1, 0 },
    [GS_UNARY_TANH] = { dnnl_eltwise_tanh, 0, 0 },
    [GS_UNARY_GELU] = { dnnl_eltwise_gelu_erf, 0, 0 },
    [GS_UNARY_ELU] = { dnnl_eltwise_elu, 0, 0 },
    [GS_UNARY_SOFTPLUS] = { dnnl_eltwise_soft_relu, 1, 0 },
    [GS_UNARY_ABS] = { dnnl_eltwise_abs, 0, 0 },
    [GS_UNARY_SQRT] = { dnnl_eltwise_sqrt, 0, 0 },
    [GS_UNARY_EXP] = { dnnl_eltwise_exp, 0, 0 },
    [GS_UNARY_LOG] = { dnnl_eltwise_log, 0, 0 },
    [GS_UNARY_ROUND] = { dnnl_eltwise_round, 0, 0 },
  };
  GsDnnlOperation *op = &part->operation;
  const GsActivation *activation = &node->params.activation;
  gboolean fixed = forms[activation->kind].alpha != 0;
  op->kind = GS_DNNL_ELTWISE;
  op->algorithm = forms[activation->kind].algorithm;
  op->alpha = fixed ? forms[activation->kind].alpha : activation->alpha;
  op->beta = fixed ? forms[activation->kind].beta : activation->beta;
  op->source = op->target = cut_operand (node, node, rows, &part->source_offset);
  return op->algorithm != dnnl_alg_kind_undef;
}

static gboolean
describe_binary (const GsNode *node, GsCpuSpan rows, GsDnnlPart *part)
{
  static const dnnl_alg_kind_t algorithms[GS_N_BINARIES] = {
    [GS_BINARY_ADD] = dnnl_binary_add,
    [GS_BINARY_SUB] = dnnl_binary_sub,
    [GS_BINARY_MUL] = dnnl_binary_mul,
    [GS_BINARY_DIV] = dnnl_binary_div,
    [GS_BINARY_MIN] = dnnl_binary_min,
    [GS_BINARY_MAX] = dnnl_binary_max,
  };
  GsDnnlOperation *op = &part->operation;
  op->kind = GS_DNNL_BINARY;
  op->algorithm = algorithms[node->params.binary];
  op->source = op->target = cut_operand (node, node, rows, &part->source_offset);
  op->second = cut_operand (node, node->inputs[1], rows, &part->second_offset);
  return op->algorithm != dnnl_alg_kind_undef &&
      gs_shape_equal (&node->inputs[0]->shape, &node->shape);
}

gboolean
gs_dnnl_describe_part (const GsNode *node, GsCpuSpan rows, GsDnnlPart *part)
{
  static gboolean (*const funcs[GS_N_OPS]) (const GsNode *, GsCpuSpan, GsDnnlPart *) = {
    [GS_OP_CONV] = describe_conv,
    [GS_OP_DECONV] = describe_conv,
    [GS_OP_POOL] = describe_pool,
    [GS_OP_MATMUL] = describe_matmul,
    [GS_OP_SOFTMAX] = describe_softmax,
    [GS_OP_UNARY] = describe_unary,
    [GS_OP_BINARY] = describe_binary,
  };
  *part = (GsDnnlPart){ 0 };
  return funcs[node->op] && funcs[node->op](node, rows, part);
}

static gboolean
describe_mean (const GsNode *node, GsDnnlOperation *op)
{
  const GsExtents extents = gs_node_get_extents (node);

  *op = (GsDnnlOperation){ .kind = GS_DNNL_POOLING,
    .algorithm = dnnl_pooling_avg_exclude_padding,
    .source = channels_first (GS_SHAPE (extents.outer, 1, extents.n, extents.inner), 2),
    .target = channels_first (GS_SHAPE (extents.outer, 1, 1, extents.inner), 2),
    .kernel = { 1, extents.n },
    .strides = { 1, 1 } };
  return node->params.reduce == GS_REDUCE_MEAN;
}

/* oneDNN knows only pixel centres, at the ratio of the sizes. */
static gboolean
describe_resize (const GsNode *node, GsDnnlOperation *op)
{
  const GsResize *resize = &node->params.resize;
  const GsShape *source = &node->inputs[GS_RESIZE_INPUT]->shape;
  gboolean fits = resize->bilinear;

  for (int axis = 0; axis < 2; axis++) {
    const double scale = (double) source->dims[1 + axis] / node->shape.dims[1 + axis];
    fits = fits && scale <= 1 && G_APPROX_VALUE (resize->scale[axis], scale, 1e-7) &&
        G_APPROX_VALUE (resize->offset[axis], (scale - 1) / 2, 1e-7);
  }
  *op = (GsDnnlOperation){ .kind = GS_DNNL_RESAMPLING,
    .algorithm = dnnl_resampling_linear,
    .source = channels_first (*source, 2),
    .target = channels_first (node->shape, 2) };
  return fits;
}

gboolean
gs_dnnl_describe_whole (const GsNode *node, GsDnnlOperation *operation)
{
  GsDnnlPart part;

  if (node->op == GS_OP_REDUCE)
    return describe_mean (node, operation);
  if (node->op == GS_OP_RESIZE)
    return describe_resize (node, operation);
  const gboolean known =
      gs_dnnl_describe_part (node, (GsCpuSpan){ 0, gs_dnnl_cut (node, 1).rows }, &part);
  *operation = part.operation;
  return known && !part.source_offset && !part.second_offset;
}
