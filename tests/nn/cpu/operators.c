#include "operators.h"

#include <math.h>

#define PICK(...) pick ((const int[]){ __VA_ARGS__ }, G_N_ELEMENTS (((const int[]){ __VA_ARGS__ })))

static int
between (int low, int high)
{
  return g_test_rand_int_range (low, high + 1);
}

static int
pick (const int *choices, int n)
{
  return choices[between (0, n - 1)];
}

static int
random_channels (void)
{
  return PICK (1, 2, 3, 4, 7, 8, 12, 16, 19, 24, 32, 40, 67);
}

static GsNode *
add_input (GsGraph *graph, GsShape shape)
{
  g_autofree char *name = g_strdup_printf ("in%u", graph->inputs->len);
  return gs_graph_add_input (graph, name, GS_TYPE_F32, shape);
}

GsNode *
add_random_picture (GsGraph *graph)
{
  return add_input (graph,
      GS_SHAPE (PICK (1, 1, 1, 2), PICK (1, 2, 5, 8, 11, 18), PICK (1, 3, 4, 8, 13, 16, 33),
          random_channels ()));
}

GsNode *
random_constant (GsGraph *graph, GsShape shape, gsize fan_in)
{
  gsize count = gs_shape_count (&shape);
  float *values = g_new (float, count);
  for (gsize i = 0; i < count; i++)
    values[i] = g_test_rand_double_range (-1.5, 1.5) / sqrt (fan_in);
  return gs_build_constant_take (graph, shape, values);
}

/* A constant or an input, which may need broadcasting to @shape. */
static GsNode *
random_operand (GsGraph *graph, GsShape shape)
{
  int form = between (0, 3);
  for (int axis = 0; axis < shape.rank; axis++) {
    if (form == 0 ? axis < shape.rank - 1 : form == 1 && g_test_rand_bit ())
      shape.dims[axis] = 1;
  }
  return g_test_rand_bit () ? random_constant (graph, shape, 1) : add_input (graph, shape);
}

/* One that fits @x. With @touching, each place of it holds at least one of x's pixels. */
static GsWindow
random_window (const GsNode *x, gboolean touching)
{
  int kernel = PICK (1, 2, 3, 3, 3, 5, 7), stride = PICK (1, 1, 2, 3), dilation = PICK (1, 1, 2, 4);
  GsWindow w = gs_window_square (kernel, stride, dilation, kernel / 2 * dilation);
  gboolean irregular = between (0, 2) == 0;
  for (int axis = 0; axis < 2; axis++) {
    int size = x->shape.dims[1 + axis];
    if (irregular) {
      w.kernel[axis] = between (1, 4);
      w.stride[axis] = between (1, 3);
      w.pad_begin[axis] = between (0, 4);
      w.pad_end[axis] = between (0, 4);
    }
    if (touching && w.dilation[axis] > size)
      w.dilation[axis] = 1;
    int reach = (w.kernel[axis] - 1) * w.dilation[axis];
    if (touching) {
      w.pad_begin[axis] = MIN (w.pad_begin[axis], reach);
      w.pad_end[axis] = MIN (w.pad_end[axis], reach);
    }
    w.pad_end[axis] = MAX (w.pad_end[axis], reach + 1 - size - w.pad_begin[axis]);
  }
  return w;
}

static GsNode *
build_conv (GsGraph *graph, GsOp op, GsNode *x, GsWindow w, int groups, int channels)
{
  GsShape shape = GS_SHAPE (channels, w.kernel[0], w.kernel[1], x->shape.dims[3] / groups);
  GsNode *weights = random_constant (graph, shape, gs_shape_span (&shape, 1, 4));
  return gs_build_conv (
      graph, op, x, weights, random_constant (graph, GS_SHAPE (channels), 1), w, groups);
}

static int
random_groups (const GsNode *x)
{
  int groups = PICK (1, 1, 1, 2, 4, x->shape.dims[3]);
  return x->shape.dims[3] % groups == 0 ? groups : 1;
}

static int
grouped_channels (int groups)
{
  return (random_channels () + groups - 1) / groups * groups;
}

static GsNode *
conv (GsGraph *graph, GsNode *x)
{
  int groups = random_groups (x);
  return build_conv (
      graph, GS_OP_CONV, x, random_window (x, FALSE), groups, grouped_channels (groups));
}

static GsNode *
pointwise (GsGraph *graph, GsNode *x)
{
  return build_conv (graph, GS_OP_CONV, x, gs_window_square (1, 1, 1, 0), 1, random_channels ());
}

/* With many outputs, or a window that is summed in pieces. */
static GsNode *
large_conv (GsGraph *graph, GsNode *x)
{
  const gboolean deep = g_test_rand_bit ();
  x = add_input (graph,
      GS_SHAPE (PICK (1, 2), between (1, 5), PICK (1, 3, 7),
          deep ? PICK (130, 350, 1027) : random_channels ()));

  const int kernel = PICK (1, 3), dilation = between (1, 2);
  const GsShape shape = GS_SHAPE (between (3, deep ? 36 : 200), kernel, kernel, x->shape.dims[3]);
  x = gs_build_conv (graph, GS_OP_CONV, x,
      random_constant (graph, shape, gs_shape_span (&shape, 1, 4)),
      random_constant (graph, GS_SHAPE (shape.dims[0]), 1),
      gs_window_square (kernel, PICK (1, 1, 2), dilation, kernel / 2 * dilation), 1);
  x = gs_build_binary (graph, GS_BINARY_ADD, x, random_operand (graph, x->shape));
  return gs_build_unary (graph, GS_UNARY_CLIP, x, 0, INFINITY);
}

static GsNode *
three_by_three (GsGraph *graph, GsNode *x)
{
  int dilation = PICK (1, 1, 1, 2, 3), side = MIN (x->shape.dims[1], x->shape.dims[2]);
  int pad = side > 2 * dilation && g_test_rand_bit () ? 0 : dilation;
  return build_conv (
      graph, GS_OP_CONV, x, gs_window_square (3, 1, dilation, pad), 1, random_channels ());
}

static GsNode *
depthwise (GsGraph *graph, GsNode *x)
{
  return build_conv (
      graph, GS_OP_CONV, x, random_window (x, FALSE), x->shape.dims[3], x->shape.dims[3]);
}

static GsNode *
deconv (GsGraph *graph, GsNode *x)
{
  GsWindow w = g_test_rand_bit () ? gs_window_square (2, 2, 1, 0) : random_window (x, FALSE);
  for (int axis = 0; axis < 2; axis++) {
    int reach = (w.kernel[axis] - 1) * w.dilation[axis];
    w.pad_begin[axis] = MIN (w.pad_begin[axis], reach / 2);
    w.pad_end[axis] = MIN (w.pad_end[axis], reach / 2) - PICK (0, 0, 0, 1);
  }
  int groups = random_groups (x);
  return build_conv (graph, GS_OP_DECONV, x, w, groups, grouped_channels (groups));
}

static GsNode *
pool (GsGraph *graph, GsNode *x)
{
  return gs_build_pool (graph, PICK (GS_POOL_MAX, GS_POOL_AVERAGE), x, random_window (x, TRUE));
}

static GsNode *
argmax_pool (GsGraph *graph, GsNode *x)
{
  GsWindow w = random_window (x, TRUE);
  return gs_build_unpool (graph, gs_build_pool (graph, GS_POOL_MAX, x, w),
      gs_build_pool (graph, GS_POOL_ARGMAX, x, w), w.kernel[0], w.kernel[1]);
}

static GsResizeAxis
random_resize_axis (int size)
{
  GsResizeAxis axis = { .size = PICK (between (1, 20), MIN (2 * size, 40)), .cubic_a = -0.75 };
  axis.scale = (double) size / axis.size;
  axis.offset = axis.scale / 2 - 0.5;
  axis.filter = PICK (GS_FILTER_NEAREST, GS_FILTER_LINEAR, GS_FILTER_LINEAR, GS_FILTER_CUBIC);
  axis.support = g_test_rand_bit () ? axis.scale : 1;
  if (between (0, 7) == 0) {
    axis.scale = -axis.scale;
    axis.offset = size - 1;
  }
  return axis;
}

static GsNode *
resize (GsGraph *graph, GsNode *x)
{
  GsResizeAxis rows = random_resize_axis (x->shape.dims[1]);
  return gs_build_resize (graph, x, rows, random_resize_axis (x->shape.dims[2]));
}

static GsNode *
activation (GsGraph *graph, GsNode *x)
{
  GsUnary kind = PICK (GS_UNARY_CLIP, between (GS_UNARY_CLIP, GS_UNARY_ABS));
  return gs_build_unary (graph, kind, x, 0.25f, 1.5f);
}

static GsNode *
unary (GsGraph *graph, GsNode *x)
{
  x = gs_build_unary (graph, GS_UNARY_AFFINE, x, PICK (1, 4, 64), 0);
  return gs_build_unary (graph, between (GS_UNARY_CLIP, GS_N_UNARIES - 1), x, 0.25f, 1.5f);
}

static GsNode *
build_binary (GsGraph *graph, GsBinary kind, GsNode *x)
{
  GsNode *other = random_operand (graph, x->shape);
  return g_test_rand_bit () ? gs_build_binary (graph, kind, x, other)
                            : gs_build_binary (graph, kind, other, x);
}

static GsNode *
arithmetic (GsGraph *graph, GsNode *x)
{
  return build_binary (
      graph, PICK (GS_BINARY_ADD, GS_BINARY_SUB, GS_BINARY_MUL, GS_BINARY_PRELU), x);
}

static GsNode *
binary (GsGraph *graph, GsNode *x)
{
  return build_binary (graph, between (0, GS_N_BINARIES - 1), x);
}

static GsNode *
select_between (GsGraph *graph, GsNode *x)
{
  GsNode *condition = gs_build_binary (
      graph, GS_BINARY_LESS, random_operand (graph, x->shape), gs_build_scalar (graph, 0));
  return gs_build_select (graph, condition, x, random_operand (graph, x->shape));
}

static GsNode *
residual (GsGraph *graph, GsNode *x)
{
  int channels = x->shape.dims[3], groups = g_test_rand_bit () ? channels : 1;
  GsNode *y = build_conv (graph, GS_OP_CONV, x, gs_window_square (3, 1, 1, 1), groups, channels);
  if (g_test_rand_bit ())
    return activation (graph, gs_build_binary (graph, GS_BINARY_ADD, y, x));
  return gs_build_binary (graph, GS_BINARY_ADD, activation (graph, y), x);
}

static GsNode *
squeeze_and_excite (GsGraph *graph, GsNode *x)
{
  GsNode *gate = pointwise (graph, gs_build_reduce (graph, GS_REDUCE_MEAN, x, 1, 2));
  gate = build_conv (graph, GS_OP_CONV, gate, gs_window_square (1, 1, 1, 0), 1, x->shape.dims[3]);
  return gs_build_binary (
      graph, GS_BINARY_MUL, x, gs_build_unary (graph, GS_UNARY_SIGMOID, gate, 0, 0));
}

static GsNode *
mean_of_enlarged_sum (GsGraph *graph, GsNode *x)
{
  GsNode *large =
      gs_build_bilinear (graph, x, PICK (2 * x->shape.dims[1], 7), 2 * x->shape.dims[2]);
  GsNode *sum = gs_build_binary (graph, GS_BINARY_ADD, add_input (graph, large->shape), large);
  return gs_build_reduce (graph, GS_REDUCE_MEAN, sum, 1, 2);
}

static GsNode *
pooling_pyramid (GsGraph *graph, GsNode *x)
{
  GsNode *parts[] = { x, pointwise (graph, x), x };
  GsNode *pooled = gs_build_reduce (graph, GS_REDUCE_MEAN, x, 1, 2);
  parts[between (0, 2)] = gs_build_expand (graph, pooled, x->shape);
  return activation (graph, pointwise (graph, gs_build_concat (graph, parts, between (2, 3), 3)));
}

static GsNode *
reduce (GsGraph *graph, GsNode *x)
{
  int axis = PICK (0, 1, 1, 2, 3, 3);
  return gs_build_reduce (graph, between (0, GS_N_REDUCES - 1), x, axis, between (1, 4 - axis));
}

static GsNode *
softmax (GsGraph *graph, GsNode *x)
{
  int axis = PICK (0, 1, 2, 3, 3, 3);
  return gs_build_softmax (graph, x, axis, between (1, 4 - axis));
}

static GsNode *
normalize (GsGraph *graph, GsNode *x)
{
  int axis = PICK (1, 1, 2, 3, 3);
  GsNode *scale = random_constant (graph, GS_SHAPE (x->shape.dims[3]), 1);
  GsNode *bias = random_constant (graph, GS_SHAPE (x->shape.dims[3]), 1);
  return gs_build_normalize (graph, x, axis, between (1, 4 - axis), 0.1f, scale, bias);
}

/* To @levels multiples of @step, with any zero point. */
static GsNode *
quantise (GsGraph *graph, GsNode *x, float step, int levels)
{
  const int low = -PICK (0, levels / 2, between (0, levels - 1));
  return gs_build_clip (graph, x, low * step, (low + levels - 1) * step, step);
}

/* Signed with a step for each output, or unsigned with a zero point. Some outputs are dead. */
static GsNode *
quantised_weights (GsGraph *graph, GsShape shape)
{
  const gsize depth = gs_shape_span (&shape, 1, 4);
  const int zero = PICK (128, 128, between (0, 255));
  float *values = g_new (float, gs_shape_count (&shape)), step = 0;
  for (gsize i = 0; i < gs_shape_count (&shape); i++) {
    step = i % depth ? step : PICK (0, 1, 1, 2, 2, 2) / 2048.0f;
    values[i] = (between (0, 255) - zero) * step;
  }
  return gs_build_constant_take (graph, shape, values);
}

/* Joins some of @x's channels to all of them, in parts that are often whole vectors. */
static GsNode *
rejoin (GsGraph *graph, GsNode *x)
{
  const int channels = x->shape.dims[3], wanted = PICK (3, 8, 16, 16),
            count = MIN (wanted, channels);
  GsNode *parts[] = { gs_build_slice (graph, x, 3, between (0, channels - count), count, 1), x,
    gs_build_slice (graph, x, 3, 0, count, 1) };
  return gs_build_concat (graph, parts, between (1, 3), 3);
}

GsNode *
add_quantised_conv (GsGraph *graph, GsNode *x)
{
  x = quantise (graph, x, 1.0f / 128, PICK (256, 256, 256, 16, 400));
  if (between (0, 3) == 0)
    x = gs_build_pool (graph, GS_POOL_MAX, x, gs_window_square (3, 1, 1, 1));
  for (int joins = PICK (0, 0, 0, 1, 1, 2); joins > 0; joins--)
    x = rejoin (graph, x);
  if (between (0, 2) == 0)
    x = quantise (graph, x, PICK (1, 1, 2) / 128.0f, 256);

  const GsWindow w = between (0, 2) ? random_window (x, FALSE) : gs_window_square (1, 1, 1, 0);
  const int outputs = random_channels ();
  GsNode *weights =
      quantised_weights (graph, GS_SHAPE (outputs, w.kernel[0], w.kernel[1], x->shape.dims[3]));
  GsNode *bias = gs_build_reshape (
      graph, quantised_weights (graph, GS_SHAPE (1, 1, 1, outputs)), GS_SHAPE (outputs));

  x = gs_build_conv (graph, GS_OP_CONV, x, weights, bias, w, 1);
  return g_test_rand_bit () ? quantise (graph, x, 1.0f / 32, 256) : x;
}

GsNode *
add_quantised_function (GsGraph *graph, GsNode *x, float step)
{
  const GsUnary kind = PICK (GS_UNARY_SIGMOID, GS_UNARY_TANH, GS_UNARY_GELU, GS_UNARY_SQRT);
  GsNode *other = quantise (graph, add_input (graph, x->shape), 1.0f / 64, 256);

  x = quantise (graph, gs_build_unary (graph, GS_UNARY_AFFINE, x, 4, 0), 1.0f / 32,
      PICK (256, 256, 256, 16, 400));
  GsNode *y = gs_build_unary (graph, kind, x, 0, 0);
  if (g_test_rand_bit ())
    y = gs_build_binary (graph, GS_BINARY_SUB, random_constant (graph, GS_SHAPE (1), 1), y);
  if (g_test_rand_bit ())
    y = gs_build_binary (graph, GS_BINARY_MUL, between (0, 3) ? x : other, y);
  return quantise (graph, y, step, PICK (256, 256, 256, 16, 400));
}

static GsNode *
matmul (GsGraph *graph, GsNode *x)
{
  const int *dims = x->shape.dims;
  int batch = PICK (1, dims[0] * dims[1]), rows = dims[0] * dims[1] * dims[2] / batch;
  int b_batch = batch > 1 ? PICK (1, batch) : PICK (1, 3), columns = random_channels ();
  GsParams params = { .transpose_b = g_test_rand_bit () };
  GsShape b_shape = params.transpose_b ? GS_SHAPE (b_batch, columns, dims[3])
                                       : GS_SHAPE (b_batch, dims[3], columns);
  GsNode *operands[] = { gs_build_reshape (graph, x, GS_SHAPE (batch, rows, dims[3])),
    add_input (graph, b_shape) };
  GsNode *y = gs_build_node (graph, GS_OP_MATMUL, &params, operands, 2, NULL);
  return gs_build_reshape (graph, y, GS_SHAPE (1, MAX (batch, b_batch), rows, columns));
}

/* Written channels first, as PyTorch models have it, with the scores transposed. */
static GsNode *
attention (GsGraph *graph, GsNode *x)
{
  const int *dims = x->shape.dims, swap[] = { 0, 2, 1 };
  if (dims[1] * dims[2] > 200)
    return x;
  GsNode *tokens = gs_build_reshape (graph, x, GS_SHAPE (dims[0], dims[1] * dims[2], dims[3]));
  tokens = gs_build_unary (graph, GS_UNARY_AFFINE, tokens, 1 / sqrtf (dims[3]), 0);
  GsNode *turned = gs_build_transpose (graph, tokens, swap);
  GsNode *scores = gs_build_softmax (graph, gs_build_matmul (graph, tokens, turned), 2, 1);
  GsNode *y = gs_build_matmul (graph, turned, gs_build_transpose (graph, scores, swap));
  return gs_build_reshape (graph, gs_build_transpose (graph, y, swap), x->shape);
}

/* Hides runs of keys, as a memory that is not yet full does; now and then all of them. */
static GsNode *
key_mask (GsGraph *graph, GsShape shape, gboolean may_hide_all)
{
  const float hidden = PICK (0, 1) ? -INFINITY : PICK (0, 1) ? -1e9f : -G_MAXFLOAT;
  const int keys = shape.dims[2], run = PICK (1, 7, 100, 250);
  float *values = g_new (float, gs_shape_count (&shape));
  gboolean hides = FALSE;
  for (gsize i = 0; i < gs_shape_count (&shape); i++) {
    hides = i % keys % run == 0 ? g_test_rand_bit () : hides;
    values[i] = hides && (may_hide_all || (int) (i % keys) < keys - 1) ? hidden : 0;
  }
  return gs_build_constant_take (graph, shape, values);
}

/* [heads, rows, channels], cut from rows of all the heads' channels, or from their transpose. */
static GsNode *
add_heads (GsGraph *graph, int heads, int rows, int channels)
{
  if (between (0, 3) == 0)
    return gs_build_transpose (
        graph, add_input (graph, GS_SHAPE (heads, channels, rows)), (int[]){ 0, 2, 1 });
  GsNode *x = add_input (graph, GS_SHAPE (rows, 2 * heads * channels));
  x = gs_build_slice (graph, x, 1, between (0, heads * channels), heads * channels, 1);
  x = gs_build_reshape (graph, x, GS_SHAPE (rows, heads, channels));
  return gs_build_transpose (graph, x, (int[]){ 1, 0, 2 });
}

static GsNode *
attention_of_heads (GsGraph *graph, GsNode *x)
{
  const int heads = PICK (1, 1, 2, 9), depth = PICK (1, 6, 16, 33);
  const int queries = heads > 2 ? PICK (1, 4, 49) : PICK (3, 16, 40, 150);
  const int keys = heads > 2 ? PICK (1, 16, 49) : PICK (5, 96, 97, 330), form = between (0, 2);
  const gboolean zeroes_nan = g_test_rand_bit ();
  const GsShape bias_shape = GS_SHAPE (PICK (1, heads), PICK (1, queries), keys);
  GsNode *bias = form == 0 ? NULL
      : form == 1          ? add_input (graph, bias_shape)
                           : key_mask (graph, bias_shape, zeroes_nan);
  GsNode *q = add_heads (graph, heads, queries, depth), *k = add_heads (graph, heads, keys, depth);
  return gs_build_attention (graph, q, k, add_heads (graph, heads, keys, PICK (1, 5, 8, 26)), bias,
      PICK (1, 8) / sqrtf (depth), zeroes_nan);
}

static GsNode *
transpose (GsGraph *graph, GsNode *x)
{
  int axes[4] = { 0 };
  for (int i = 1; i < 4; i++) {
    int j = between (1, i);
    axes[i] = axes[j];
    axes[j] = i;
  }
  return gs_build_transpose (graph, x, axes);
}

static GsNode *
shuffle_channels (GsGraph *graph, GsNode *x)
{
  const int *dims = x->shape.dims;
  int groups = dims[3] % 2 ? 1 : 2;
  GsNode *y = build_conv (graph, GS_OP_CONV, x, gs_window_square (1, 1, 1, 0), groups, dims[3]);
  y = gs_build_reshape (graph, y, GS_SHAPE (dims[0], dims[1], dims[2], groups, dims[3] / groups));
  y = gs_build_transpose (graph, y, (int[]){ 0, 1, 2, 4, 3 });
  return gs_build_reshape (graph, y, x->shape);
}

static GsNode *
slice (GsGraph *graph, GsNode *x)
{
  int axis = PICK (0, 1, 2, 3, 3), step = PICK (1, 1, 2, -1), size = x->shape.dims[axis];
  int start = between (0, size - 1), room = step > 0 ? (size - 1 - start) / step : start;
  return gs_build_slice (graph, x, axis, start, between (1, room + 1), step);
}

static GsNode *
concat (GsGraph *graph, GsNode *x)
{
  int axis = PICK (0, 1, 2, 3, 3, 3);
  GsShape shape = x->shape;
  shape.dims[axis] = axis == 3 ? random_channels () : 1;
  GsNode *parts[] = { x, gs_build_expand (graph, random_operand (graph, shape), shape),
    activation (graph, x) };
  return gs_build_concat (graph, parts, between (2, 3), axis);
}

static GsNode *
pad (GsGraph *graph, GsNode *x)
{
  int before[GS_MAX_RANK] = { 0 }, after[GS_MAX_RANK] = { 0 };
  for (int axis = between (0, 3); axis >= 0; axis--) {
    before[axis] = PICK (0, 0, 1);
    after[axis] = axis > 0 ? PICK (0, 1, 2) : 0;
  }
  return gs_build_pad (graph, x, before, after, PICK (0, -3));
}

static GsNode *
gather (GsGraph *graph, GsNode *x)
{
  int axis = between (1, 3), size = x->shape.dims[axis];
  GsShape shape = GS_SHAPE (between (1, 9));
  float indices[9];
  for (int i = 0; i < 9; i++)
    indices[i] = between (0, size - 1);
  GsNode *picks = g_test_rand_bit ()
      ? gs_build_constant (graph, GS_TYPE_F32, shape, indices)
      : gs_build_unary (graph, GS_UNARY_FLOOR,
            gs_build_unary (graph, GS_UNARY_AFFINE, add_input (graph, shape), size, 0), 0, 0);
  return gs_build_gather (graph, x, picks, axis);
}

static GsNode *
top_k (GsGraph *graph, GsNode *x)
{
  int axis = PICK (0, 1, 2, 3, 3), k = between (1, x->shape.dims[axis]);
  GsNode *values, *positions = gs_build_top_k (graph, x, axis, k, g_test_rand_bit (), &values);
  return gs_build_binary (graph, GS_BINARY_ADD, positions, values);
}

const Operator operators[] = {
  { "conv", conv, TRUE, TRUE },
  { "pointwise", pointwise, TRUE, TRUE },
  { "three-by-three", three_by_three, TRUE, TRUE },
  { "large-conv", large_conv, FALSE, TRUE },
  { "depthwise", depthwise, TRUE, TRUE },
  { "deconv", deconv, TRUE, TRUE },
  { "pool", pool, TRUE, TRUE },
  { "argmax-pool", argmax_pool, FALSE, TRUE },
  { "resize", resize, TRUE, FALSE },
  { "activation", activation, TRUE, TRUE },
  { "unary", unary, FALSE, TRUE },
  { "arithmetic", arithmetic, TRUE, TRUE },
  { "binary", binary, FALSE, TRUE },
  { "select", select_between, TRUE, FALSE },
  { "residual", residual, TRUE, TRUE },
  { "squeeze-and-excite", squeeze_and_excite, TRUE, TRUE },
  { "mean-of-enlarged-sum", mean_of_enlarged_sum, TRUE, TRUE },
  { "pooling-pyramid", pooling_pyramid, TRUE, TRUE },
  { "reduce", reduce, FALSE, FALSE },
  { "softmax", softmax, TRUE, TRUE },
  { "normalize", normalize, TRUE, FALSE },
  { "matmul", matmul, TRUE, TRUE },
  { "attention", attention, TRUE, TRUE },
  { "attention-of-heads", attention_of_heads, FALSE, TRUE },
  { "transpose", transpose, TRUE, FALSE },
  { "shuffle-channels", shuffle_channels, TRUE, TRUE },
  { "slice", slice, TRUE, FALSE },
  { "concat", concat, TRUE, FALSE },
  { "pad", pad, TRUE, FALSE },
  { "gather", gather, TRUE, FALSE },
  { "top-k", top_k, FALSE, FALSE },
};
const guint n_operators = G_N_ELEMENTS (operators);
