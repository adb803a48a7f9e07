#include "random-graph.h"

#include "nn/exec/gpu/lower.h"

#include <math.h>

#define MAX_ELEMENTS 6000

/* Tensors are NCHW, as an ONNX file has them, so that the graph pass for layout has work. */
typedef struct {
  GsGraph *graph;
  GRand *random;
  GPtrArray *made;
} Maker;

typedef GsNode *(*Step) (Maker *m, GsNode *x);

static int
pick (Maker *m, int low, int high)
{
  return g_rand_int_range (m->random, low, high + 1);
}

static GsNode *
noise (Maker *m, GsShape shape, double low, double high)
{
  float *values = g_new (float, gs_shape_count (&shape));

  for (gsize i = 0; i < gs_shape_count (&shape); i++)
    values[i] = (float) g_rand_double_range (m->random, low, high);
  return gs_build_constant_take (m->graph, shape, values);
}

static GsNode *
nhwc (Maker *m, GsNode *x)
{
  return gs_build_transpose (m->graph, x, (int[]){ 0, 2, 3, 1 });
}

static GsNode *
nchw (Maker *m, GsNode *x)
{
  return gs_build_transpose (m->graph, x, (int[]){ 0, 3, 1, 2 });
}

static GsNode *
with_scalar (Maker *m, GsBinary kind, GsNode *x, double value)
{
  return gs_build_binary (m->graph, kind, x, gs_build_scalar (m->graph, value));
}

/* An earlier tensor of the same shape, or @x itself. */
static GsNode *
partner (Maker *m, GsNode *x)
{
  for (guint i = (guint) pick (m, 0, (int) m->made->len / 2); i < m->made->len; i++)
    if (gs_shape_equal (&((GsNode *) m->made->pdata[i])->shape, &x->shape))
      return m->made->pdata[i];
  return x;
}

static GsWindow
window (Maker *m, const GsNode *x, gboolean keep_size)
{
  GsWindow w = gs_window_square (1, 1, 1, 0);

  for (int i = 0; i < 2; i++) {
    w.kernel[i] = pick (m, 1, 3);
    w.dilation[i] = MIN (pick (m, 1, 2), x->shape.dims[2 + i]);
    w.stride[i] = keep_size ? 1 : pick (m, 1, 2);

    int reach = (w.kernel[i] - 1) * w.dilation[i];
    gboolean padded = keep_size || reach >= x->shape.dims[2 + i] || pick (m, 0, 1);
    w.pad_begin[i] = padded ? pick (m, 0, reach) : 0;
    w.pad_end[i] = padded ? reach - w.pad_begin[i] : 0;
  }
  return w;
}

static GsNode *
convolve (Maker *m, GsOp op, GsNode *x, int outputs, GsWindow w)
{
  int inputs = x->shape.dims[1], groups = pick (m, 0, 1) ? inputs : pick (m, 1, 3);

  groups = inputs % groups || outputs % groups ? 1 : groups;
  if (op == GS_OP_DECONV) {
    w.pad_begin[0] = w.pad_begin[1] = w.pad_end[0] = 0;
    w.pad_end[1] = -pick (m, 0, 1);
  }

  GsShape shape = GS_SHAPE (outputs, w.kernel[0], w.kernel[1], inputs / groups);
  double limit = 1.5 / sqrt ((double) gs_shape_span (&shape, 1, 4));
  GsNode *weights = noise (m, shape, -limit, limit);
  GsNode *bias = noise (m, GS_SHAPE (outputs), -0.5, 0.5);
  return nchw (m, gs_build_conv (m->graph, op, nhwc (m, x), weights, bias, w, groups));
}

static GsNode *
conv (Maker *m, GsNode *x)
{
  GsOp op = pick (m, 0, 4) ? GS_OP_CONV : GS_OP_DECONV;
  int outputs = pick (m, 0, 1) ? x->shape.dims[1] : pick (m, 1, 20);
  GsWindow w = pick (m, 0, 1) ? window (m, x, FALSE) : gs_window_square (1, 1, 1, 0);

  return convolve (m, op, x, outputs, w);
}

static GsNode *
activation (Maker *m, GsNode *x)
{
  GsUnary kind = pick (m, GS_UNARY_CLIP, GS_UNARY_ABS);
  gboolean clip = kind == GS_UNARY_CLIP;

  if (pick (m, 0, 4) == 0)
    return gs_build_binary (
        m->graph, GS_BINARY_PRELU, x, noise (m, GS_SHAPE (x->shape.dims[1], 1, 1), -0.5, 0.5));
  return gs_build_unary (
      m->graph, kind, x, clip ? -0.5f : 0.3f, clip && pick (m, 0, 1) ? INFINITY : 0.6f);
}

static GsNode *
residual (Maker *m, GsNode *x)
{
  GsNode *y = convolve (m, GS_OP_CONV, x, x->shape.dims[1], window (m, x, TRUE));

  y = pick (m, 0, 1) ? activation (m, y) : y;
  return gs_build_binary (m->graph, GS_BINARY_ADD, partner (m, x), y);
}

static GsNode *
per_channel (Maker *m, GsNode *x)
{
  GsBinary kind = pick (m, GS_BINARY_ADD, GS_BINARY_MAX);
  GsNode *k = noise (m, GS_SHAPE (pick (m, 0, 2) ? x->shape.dims[1] : 1, 1, 1), 0.7, 1.3);

  return kind == GS_BINARY_DIV || pick (m, 0, 1) ? gs_build_binary (m->graph, kind, x, k)
                                                 : gs_build_binary (m->graph, kind, k, x);
}

static GsNode *
spelt_out (Maker *m, GsNode *x)
{
  GsGraph *g = m->graph;
  int axis = pick (m, 1, 3);
  GsNode *y;

  switch (pick (m, 0, 5)) {
    case 0: /* hard-swish */
      y = gs_build_unary (g, GS_UNARY_CLIP, with_scalar (m, GS_BINARY_ADD, x, 3), 0, 6);
      return with_scalar (m, GS_BINARY_DIV, gs_build_binary (g, GS_BINARY_MUL, x, y), 6);
    case 1: /* GELU */
      y = gs_build_unary (g, GS_UNARY_ERF, with_scalar (m, GS_BINARY_DIV, x, G_SQRT2), 0, 0);
      return gs_build_binary (g, GS_BINARY_MUL, with_scalar (m, GS_BINARY_ADD, y, 1),
          with_scalar (m, GS_BINARY_MUL, x, 0.5));
    case 2: /* SiLU */
      return gs_build_binary (g, GS_BINARY_MUL, x, gs_build_unary (g, GS_UNARY_SIGMOID, x, 0, 0));
    case 3: /* leaky ReLU */
      return gs_build_binary (g, GS_BINARY_MAX, with_scalar (m, GS_BINARY_MUL, x, 0.1), x);
    case 4: /* softmax */
      y = gs_build_unary (g, GS_UNARY_EXP, gs_build_unary (g, GS_UNARY_TANH, x, 0, 0), 0, 0);
      return gs_build_binary (g, GS_BINARY_DIV, y, gs_build_reduce (g, GS_REDUCE_SUM, y, axis, 1));
    default: /* layer normalisation */
      x = gs_build_binary (g, GS_BINARY_SUB, x, gs_build_reduce (g, GS_REDUCE_MEAN, x, axis, 1));
      y = gs_build_reduce (g, GS_REDUCE_MEAN, with_scalar (m, GS_BINARY_POW, x, 2), axis, 1);
      return gs_build_binary (g, GS_BINARY_DIV, x,
          gs_build_unary (g, GS_UNARY_SQRT, with_scalar (m, GS_BINARY_ADD, y, 0.1), 0, 0));
  }
}

static GsNode *
pool (Maker *m, GsNode *x)
{
  GsWindow w = window (m, x, FALSE);
  return nchw (m, gs_build_pool (m->graph, pick (m, GS_POOL_MAX, GS_POOL_AVERAGE), nhwc (m, x), w));
}

/* The positions come from a constant, where rounding cannot move them. */
static GsNode *
unpool (Maker *m, GsNode *x)
{
  const int *d = x->shape.dims;
  GsNode *guide = noise (m, GS_SHAPE (d[0], 2 * d[2], 2 * d[3], d[1]), 0, 1);
  GsNode *positions =
      gs_build_pool (m->graph, GS_POOL_ARGMAX, guide, gs_window_square (2, 2, 1, 0));

  return nchw (m, gs_build_unpool (m->graph, nhwc (m, x), positions, 2, 2));
}

static GsNode *
gate (Maker *m, GsNode *x)
{
  GsWindow whole = gs_window_square (x->shape.dims[2], 1, 1, 0);

  whole.kernel[1] = x->shape.dims[3];

  GsNode *y = nchw (m, gs_build_pool (m->graph, GS_POOL_AVERAGE, nhwc (m, x), whole));
  y = convolve (m, GS_OP_CONV, y, x->shape.dims[1], gs_window_square (1, 1, 1, 0));
  y = gs_build_unary (m->graph, GS_UNARY_SIGMOID, y, 0, 0);
  if (pick (m, 0, 1))
    y = nchw (m, gs_build_bilinear (m->graph, nhwc (m, y), whole.kernel[0], whole.kernel[1]));
  return gs_build_binary (m->graph, GS_BINARY_MUL, x, y);
}

static GsNode *
resize (Maker *m, GsNode *x)
{
  GsResizeFilter filter =
      pick (m, 0, 1) ? GS_FILTER_LINEAR : pick (m, GS_FILTER_NEAREST, GS_FILTER_CUBIC);
  GsResizeAxis axes[2];

  for (int i = 0; i < 2; i++) {
    int size = pick (m, 1, 14);
    axes[i] =
        (GsResizeAxis){ size, (double) x->shape.dims[2 + i] / size, -0.2, filter, -0.75, 0, FALSE };
  }
  return nchw (m, gs_build_resize (m->graph, nhwc (m, x), axes[0], axes[1]));
}

static GsNode *
along_axes (Maker *m, GsNode *x)
{
  int axis = pick (m, 0, 3), n_axes = pick (m, 1, 4 - axis), form = pick (m, 0, 2);
  GsNode *scale = pick (m, 0, 1) ? noise (m, GS_SHAPE (x->shape.dims[3]), 0.5, 1.5) : NULL;

  if (form == 0)
    return gs_build_softmax (m->graph, x, axis, n_axes);
  if (form == 1)
    return gs_build_normalize (m->graph, x, axis, n_axes, 0.1f, scale, scale);
  return gs_build_binary (m->graph, GS_BINARY_SUB, x,
      gs_build_reduce (m->graph, pick (m, GS_REDUCE_MEAN, GS_REDUCE_MIN), x, axis, n_axes));
}

static GsNode *
combine (Maker *m, GsNode *x)
{
  GsNode *other = partner (m, x);

  if (pick (m, 0, 1))
    return gs_build_concat (m->graph, (GsNode *[]){ x, other, x }, pick (m, 2, 3), pick (m, 0, 3));
  return gs_build_select (m->graph, gs_build_binary (m->graph, GS_BINARY_LESS, x, other), x, other);
}

static GsNode *
move (Maker *m, GsNode *x)
{
  int axis = pick (m, 0, 3), size = x->shape.dims[axis], form = pick (m, 0, 3);
  int axes[] = { 0, 1, 2, 3 }, before[4] = { 0 }, after[4] = { 0 }, other = pick (m, 1, 3);

  if (form == 0)
    return gs_build_slice (m->graph, x, axis, size - 1, (size + 1) / 2, -pick (m, 1, 2));
  if (form == 1) {
    GsNode *places =
        gs_build_unary (m->graph, GS_UNARY_FLOOR, noise (m, GS_SHAPE (5), 0, size), 0, 0);
    return gs_build_gather (m->graph, x, gs_build_retype (m->graph, places, GS_TYPE_I32), axis);
  }
  before[axis] = pick (m, 0, 2);
  after[other] = pick (m, 0, 2);
  axes[axis] = other;
  axes[other] = axis;
  return form == 2 ? gs_build_transpose (m->graph, x, axes)
                   : gs_build_pad (m->graph, x, before, after, pick (m, 0, 3) ? 0 : 0.5f);
}

/* Only the values go on, since rounding may swap the positions. */
static GsNode *
top_k (Maker *m, GsNode *x)
{
  int axis = pick (m, 0, 3), k = pick (m, 1, x->shape.dims[axis]);

  gs_build_top_k (m->graph, x, axis, k, pick (m, 0, 1), &x);
  return x;
}

/* By indices that the input itself decides, before anything can be rounded. */
static GsNode *
gather_at_run_time (Maker *m, GsNode *x)
{
  GsNode *input = gs_graph_input (m->graph, 0)->node;
  int axis = pick (m, 0, 3), count = (int) gs_shape_count (&input->shape);
  int n = MIN (count, x->shape.dims[axis]);
  GsNode *scores =
      gs_build_slice (m->graph, gs_build_reshape (m->graph, input, GS_SHAPE (count)), 0, 0, n, 1);

  return gs_build_gather (
      m->graph, x, gs_build_top_k (m->graph, scores, 0, pick (m, 1, n), FALSE, NULL), axis);
}

/* Splits the channels, moves the new axis anywhere and merges it there: a shuffle, or depth to
 * space. */
static GsNode *
shuffle (Maker *m, GsNode *x)
{
  const int *d = x->shape.dims;
  int factor = d[1] % 2 ? d[1] : 2, target = pick (m, 1, 3), axes[5] = { 0 };
  GsShape merged = GS_SHAPE (d[0], d[1] / factor, d[2], d[3]);

  for (int axis = 1; axis < 5; axis++)
    axes[axis] = axis == target + 1 ? 1 : axis + (axis <= target);
  merged.dims[target] *= factor;
  x = gs_build_reshape (m->graph, x, GS_SHAPE (d[0], factor, d[1] / factor, d[2], d[3]));
  return gs_build_reshape (m->graph, gs_build_transpose (m->graph, x, axes), merged);
}

/* As one operator, or spelt out; and with no bias, a constant one, or one from the tokens. Its
 * choices are drawn from the shape, and so leave the rest of the graph as the seed has it. */
static GsNode *
attend (Maker *m, GsNode *queries, GsNode *tokens)
{
  GsGraph *g = m->graph;
  const int *d = tokens->shape.dims, form = (d[1] + d[2] + (int) m->made->len) % 6;
  GsNode *columns = gs_build_transpose (g, tokens, (int[]){ 0, 2, 1 });
  GsNode *bias = form / 2 == 0 ? NULL : gs_build_slice (g, columns, 1, 0, 1, 1);

  if (form / 2 == 2) {
    g_autofree float *ramp = g_new (float, (gsize) d[1] * d[1]);

    for (int i = 0; i < d[1] * d[1]; i++)
      ramp[i] = (float) (i % 7) / 4;
    bias = gs_build_constant (g, GS_TYPE_F32, GS_SHAPE (1, d[1], d[1]), ramp);
  }
  if (form % 2)
    return gs_build_attention (g, queries, tokens, tokens, bias, 0.8f, form == 3);

  GsNode *scores = gs_build_matmul (g, queries, columns);

  if (bias)
    scores = with_scalar (m, GS_BINARY_MUL, gs_build_binary (g, GS_BINARY_ADD, bias, scores), 0.8);
  return gs_build_matmul (g, gs_build_softmax (g, scores, 2, 1), tokens);
}

static GsNode *
attention (Maker *m, GsNode *x)
{
  GsGraph *g = m->graph;
  const int *d = x->shape.dims, swap[] = { 0, 2, 1 };

  if (d[2] * d[3] > 150)
    return x;

  GsNode *columns = gs_build_reshape (g, x, GS_SHAPE (d[0], d[1], d[2] * d[3]));
  GsNode *tokens = gs_build_transpose (g, columns, swap);
  GsNode *queries =
      gs_build_matmul (g, tokens, noise (m, GS_SHAPE (d[1], d[1]), -1.0 / d[1], 1.0 / d[1]));
  queries = gs_build_binary (g, GS_BINARY_ADD, queries, noise (m, GS_SHAPE (d[1]), -0.2, 0.2));
  queries = gs_build_unary (g, GS_UNARY_TANH, queries, 0, 0);

  GsNode *y = attend (m, queries, tokens);
  return gs_build_reshape (g, gs_build_transpose (g, y, swap), x->shape);
}

/* Within strips of the picture, which stand along axis 0 meanwhile. */
static GsNode *
windowed_attention (Maker *m, GsNode *x)
{
  const int *d = x->shape.dims, strips = d[2] % 2 ? d[2] : 2, swap[] = { 0, 2, 1, 3, 4 };
  GsNode *y = gs_build_reshape (m->graph, x, GS_SHAPE (d[0], d[1], strips, d[2] / strips, d[3]));

  y = gs_build_transpose (m->graph, y, swap);

  GsShape apart = y->shape;
  y = attention (
      m, gs_build_reshape (m->graph, y, GS_SHAPE (d[0] * strips, d[1], d[2] / strips, d[3])));
  y = gs_build_transpose (m->graph, gs_build_reshape (m->graph, y, apart), swap);
  return gs_build_reshape (m->graph, y, x->shape);
}

GsGraph *
gs_random_graph_new (guint32 seed, guint n_steps)
{
  static const Step steps[] = { conv, conv, conv, residual, activation, activation, per_channel,
    per_channel, spelt_out, pool, unpool, gate, resize, along_axes, combine, move, move, shuffle,
    attention, windowed_attention, top_k, gather_at_run_time };
  g_autoptr (GRand) random = g_rand_new_with_seed (seed);
  g_autoptr (GPtrArray) made = g_ptr_array_new ();
  Maker m = { gs_graph_new (), random, made };
  GsShape shape = GS_SHAPE (pick (&m, 0, 5) ? 1 : 2, 0, 0, 0);

  for (int axis = 1; axis < 4; axis++)
    shape.dims[axis] = pick (&m, 1, 12);

  GsNode *x = gs_graph_add_input (m.graph, "x", GS_TYPE_F32, shape);
  while (made->len < n_steps) {
    GsNode *y = steps[pick (&m, 0, G_N_ELEMENTS (steps) - 1)](&m, x);

    g_assert_no_error (m.graph->error);
    g_ptr_array_add (made, x);
    x = gs_shape_count (&y->shape) <= MAX_ELEMENTS ? y : x;
  }
  gs_graph_add_output (m.graph, "last", GS_TYPE_F32, x);
  gs_graph_add_output (m.graph, "any", GS_TYPE_F32, made->pdata[pick (&m, 0, (int) n_steps - 1)]);
  g_assert_true (gs_graph_finish (m.graph, NULL));
  return m.graph;
}

GsGraph *
gs_lower_as_for_a_gpu (const GsGraph *graph)
{
  const GsTarget target = { .half = TRUE,
    .teams = TRUE,
    .matrix = TRUE,
    .lowering = TRUE,
    .attention = 2,
    .algebra = TRUE,
    .moves = TRUE,
    .moments = TRUE,
    .absorbing = TRUE };
  g_autoptr (GError) error = NULL;
  GsGraph *lowered = gs_gpu_lower (graph, &target, &error);

  g_assert_no_error (error);
  lowered->optimised = TRUE;
  return lowered;
}
