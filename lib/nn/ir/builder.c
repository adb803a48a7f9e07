/* The operators in the forms that importers and tests want. */
#include "nn/ir/graph-private.h"

#include <string.h>

/* Whether to go on, given an operand that the caller is about to look into. */
static gboolean
usable (GsGraph *graph, const GsNode *operand)
{
  if (!operand)
    gs_graph_fail (graph, GS_ERROR_INVALID, "an operand is missing");
  return operand && !graph->error;
}

static gboolean
has_axis (GsGraph *graph, const GsNode *x, int axis)
{
  if (usable (graph, x) && (axis < 0 || axis >= x->shape.rank))
    gs_graph_fail (graph, GS_ERROR_INVALID, "a tensor of %s has no axis %d",
        gs_shape_text (&x->shape).text, axis);
  return usable (graph, x);
}

GsWindow
gs_window_square (int kernel, int stride, int dilation, int pad)
{
  return (GsWindow){ { kernel, kernel }, { stride, stride }, { dilation, dilation }, { pad, pad },
    { pad, pad } };
}

GsNode *
gs_build_conv (
    GsGraph *graph, GsOp op, GsNode *x, GsNode *weights, GsNode *bias, GsWindow window, int groups)
{
  if (!usable (graph, weights))
    return NULL;

  GsParams params = { .window = window, .groups = groups };
  GsNode *inputs[GS_CONV_N_OPERANDS] = { x, weights, bias };
  params.window.kernel[0] = weights->shape.dims[1];
  params.window.kernel[1] = weights->shape.dims[2];
  if (!bias)
    inputs[GS_CONV_BIAS] =
        gs_build_constant (graph, GS_TYPE_F32, GS_SHAPE (weights->shape.dims[0]), NULL);
  return gs_build_node (graph, op, &params, inputs, GS_CONV_N_OPERANDS, NULL);
}

GsNode *
gs_build_pool (GsGraph *graph, GsPool pool, GsNode *x, GsWindow window)
{
  GsParams params = { .window = window, .pool = pool };
  return gs_build_node (graph, GS_OP_POOL, &params, &x, 1, NULL);
}

GsNode *
gs_build_unpool (GsGraph *graph, GsNode *values, GsNode *positions, int height, int width)
{
  GsParams params = { .window = { { height, width }, { height, width }, { 1, 1 }, { 0 }, { 0 } } };
  return gs_build_node (graph, GS_OP_UNPOOL, &params, (GsNode *[]){ values, positions }, 2, NULL);
}

GsNode *
gs_build_unary (GsGraph *graph, GsUnary kind, GsNode *x, float alpha, float beta)
{
  GsParams params = { .activation = { kind, alpha, beta } };
  return gs_build_node (graph, GS_OP_UNARY, &params, &x, 1, NULL);
}

GsNode *
gs_build_clip (GsGraph *graph, GsNode *x, float low, float high, float step)
{
  GsParams params = { .activation = { GS_UNARY_CLIP, low, high }, .step = step };
  return gs_build_node (graph, GS_OP_UNARY, &params, &x, 1, NULL);
}

GsNode *
gs_build_retype (GsGraph *graph, GsNode *x, GsType type)
{
  GsParams params = { .type = gs_type_is_float (type) ? GS_TYPE_F32 : type };
  return gs_build_node (graph, GS_OP_UNARY, &params, &x, 1, NULL);
}

GsNode *
gs_build_rank (GsGraph *graph, GsNode *x, int rank)
{
  if (!usable (graph, x) || x->shape.rank >= rank)
    return x;

  GsShape shape = { .rank = rank };
  int added = rank - x->shape.rank;
  for (int axis = 0; axis < rank; axis++)
    shape.dims[axis] = axis < added ? 1 : x->shape.dims[axis - added];
  return gs_build_reshape (graph, x, shape);
}

static GsNode *
build_broadcast (GsGraph *graph, GsOp op, const GsParams *params, GsNode **inputs, guint n_inputs)
{
  int rank = 0;

  for (guint i = 0; i < n_inputs && usable (graph, inputs[i]); i++)
    rank = MAX (rank, inputs[i]->shape.rank);
  for (guint i = 0; i < n_inputs; i++)
    inputs[i] = gs_build_rank (graph, inputs[i], rank);
  return gs_build_node (graph, op, params, inputs, n_inputs, NULL);
}

GsNode *
gs_build_binary (GsGraph *graph, GsBinary kind, GsNode *a, GsNode *b)
{
  GsParams params = { .binary = kind };
  return build_broadcast (graph, GS_OP_BINARY, &params, (GsNode *[]){ a, b }, 2);
}

GsNode *
gs_build_select (GsGraph *graph, GsNode *condition, GsNode *a, GsNode *b)
{
  return build_broadcast (graph, GS_OP_SELECT, NULL, (GsNode *[]){ condition, a, b }, 3);
}

GsNode *
gs_build_reduce (GsGraph *graph, GsReduce kind, GsNode *x, int axis, int n_axes)
{
  GsParams params = { .reduce = kind, .axis = axis, .n_axes = n_axes };
  return gs_build_node (graph, GS_OP_REDUCE, &params, &x, 1, NULL);
}

GsNode *
gs_build_softmax (GsGraph *graph, GsNode *x, int axis, int n_axes)
{
  GsParams params = { .axis = axis, .n_axes = n_axes };
  return gs_build_node (graph, GS_OP_SOFTMAX, &params, &x, 1, NULL);
}

static GsNode *
build_filled (GsGraph *graph, GsShape shape, float value)
{
  float *values = gs_graph_allocate (graph, &shape, sizeof (float));
  for (gsize i = 0; values && i < gs_shape_count (&shape); i++)
    values[i] = value;
  return gs_build_constant_take (graph, shape, values);
}

GsNode *
gs_build_normalize (
    GsGraph *graph, GsNode *x, int axis, int n_axes, float epsilon, GsNode *scale, GsNode *bias)
{
  if (!has_axis (graph, x, axis))
    return NULL;

  GsParams params = { .axis = axis, .n_axes = n_axes, .epsilon = epsilon };
  GsShape last = GS_SHAPE (x->shape.dims[x->shape.rank - 1]);
  GsNode *inputs[] = { x, scale ? scale : build_filled (graph, last, 1),
    bias ? bias : build_filled (graph, last, 0) };
  return gs_build_node (graph, GS_OP_NORMALIZE, &params, inputs, 3, NULL);
}

/* A product with one constant matrix is a 1x1 convolution, which every executor does best. */
static GsNode *
multiply_by_weights (GsGraph *graph, GsNode *a, GsNode *b)
{
  int rank = a->shape.rank, depth = b->shape.dims[rank - 2], columns = b->shape.dims[rank - 1];
  GsNode *matrix = gs_build_reshape (graph, b, GS_SHAPE (depth, 1, 1, columns));
  GsNode *weights = gs_build_transpose (graph, matrix, (int[]){ 3, 1, 2, 0 });

  if (!weights || weights->op != GS_OP_CONSTANT)
    return NULL;
  if (rank != 4) {
    int rows = (int) gs_shape_span (&a->shape, 0, rank - 1);
    a = gs_build_reshape (graph, a, GS_SHAPE (1, 1, rows, a->shape.dims[rank - 1]));
  }
  return gs_build_conv (graph, GS_OP_CONV, a, weights, NULL, gs_window_square (1, 1, 1, 0), 1);
}

/* @x as [B, rows, columns], where B is 1 or covers all of @result's leading axes. */
static GsNode *
as_batch (GsGraph *graph, GsNode *x, const GsShape *result)
{
  int rank = result->rank;
  GsShape shape = x->shape;

  if (gs_shape_span (&shape, 0, rank - 2) != 1)
    memcpy (shape.dims, result->dims, (rank - 2) * sizeof (int));
  return gs_build_reshape (graph, gs_build_expand (graph, x, shape),
      GS_SHAPE (
          (int) gs_shape_span (&shape, 0, rank - 2), shape.dims[rank - 2], shape.dims[rank - 1]));
}

static void
remove_axis (GsShape *shape, int axis)
{
  for (int i = axis; i < shape->rank; i++)
    shape->dims[i] = i + 1 < shape->rank ? shape->dims[i + 1] : 0;
  shape->rank--;
}

GsNode *
gs_build_matmul (GsGraph *graph, GsNode *a, GsNode *b)
{
  if (!has_axis (graph, a, 0) || !has_axis (graph, b, 0))
    return NULL;

  gboolean a_is_vector = a->shape.rank == 1, b_is_vector = b->shape.rank == 1;
  int rank = MAX (MAX (a->shape.rank, b->shape.rank), 2);
  if (b_is_vector)
    b = gs_build_reshape (graph, b, GS_SHAPE (b->shape.dims[0], 1));
  a = gs_build_rank (graph, a, rank);
  b = gs_build_rank (graph, b, rank);
  if (!usable (graph, a) || !usable (graph, b))
    return NULL;

  GsShape shape = a->shape, other = b->shape;
  shape.dims[rank - 1] = other.dims[rank - 2] = 1;
  if (!gs_shape_broadcast (&shape, &other) || a->shape.dims[rank - 1] != b->shape.dims[rank - 2])
    return gs_graph_fail (graph, GS_ERROR_INVALID, "cannot multiply matrices of %s and %s",
        gs_shape_text (&a->shape).text, gs_shape_text (&b->shape).text);

  GsNode *product = NULL;
  if (a->shape.dims[rank - 1] == 0)
    product = gs_build_expand (graph, gs_build_scalar (graph, 0), shape);
  else if (b->op == GS_OP_CONSTANT && gs_shape_span (&b->shape, 0, rank - 2) == 1)
    product = multiply_by_weights (graph, a, b);
  if (!product) {
    GsNode *inputs[] = { as_batch (graph, a, &shape), as_batch (graph, b, &shape) };
    product = gs_build_node (graph, GS_OP_MATMUL, NULL, inputs, 2, NULL);
  }
  if (b_is_vector)
    remove_axis (&shape, rank - 1);
  if (a_is_vector)
    remove_axis (&shape, rank - 2);
  return gs_build_reshape (graph, product, shape);
}

GsNode *
gs_build_attention (GsGraph *graph, GsNode *queries, GsNode *keys, GsNode *values, GsNode *bias,
    float scale, gboolean zeroes_nan)
{
  const GsParams params = { .axis = 2, .attention = { scale, !!zeroes_nan } };
  GsNode *inputs[GS_ATTENTION_N_OPERANDS] = { queries, keys, values, bias };

  return gs_build_node (graph, GS_OP_ATTENTION, &params, inputs, GS_ATTENTION_N_OPERANDS, NULL);
}

GsNode *
gs_build_transpose (GsGraph *graph, GsNode *x, const int *axes)
{
  if (!usable (graph, x))
    return NULL;

  GsParams params = { .walk = gs_walk_identity (x->shape.rank) };
  GsShape shape = x->shape;
  for (int axis = 0; axis < shape.rank && has_axis (graph, x, axes[axis]); axis++) {
    params.walk.axes[axis] = axes[axis];
    shape.dims[axis] = x->shape.dims[axes[axis]];
  }
  return gs_build_node (graph, GS_OP_COPY, &params, &x, 1, &shape);
}

GsNode *
gs_build_slice (GsGraph *graph, GsNode *x, int axis, int start, int count, int step)
{
  if (!has_axis (graph, x, axis))
    return NULL;

  GsParams params = { .walk = gs_walk_identity (x->shape.rank) };
  GsShape shape = x->shape;
  params.walk.start[axis] = start;
  params.walk.step[axis] = step;
  shape.dims[axis] = count;
  return gs_build_node (graph, GS_OP_COPY, &params, &x, 1, &shape);
}

GsNode *
gs_build_expand (GsGraph *graph, GsNode *x, GsShape shape)
{
  x = gs_build_rank (graph, x, shape.rank);
  if (!usable (graph, x))
    return NULL;

  GsParams params = { .walk = gs_walk_identity (x->shape.rank) };
  GsShape result = x->shape;
  int added = result.rank - shape.rank;
  for (int axis = added; axis < result.rank; axis++) {
    int size = shape.dims[axis - added];
    if (result.dims[axis] == 1) {
      result.dims[axis] = size;
      params.walk.step[axis] = 0;
    } else if (size != 1 && size != result.dims[axis]) {
      return gs_graph_fail (graph, GS_ERROR_INVALID, "cannot expand %s to %s",
          gs_shape_text (&x->shape).text, gs_shape_text (&shape).text);
    }
  }
  return gs_build_node (graph, GS_OP_COPY, &params, &x, 1, &result);
}

GsNode *
gs_build_reshape (GsGraph *graph, GsNode *x, GsShape shape)
{
  return gs_build_node (graph, GS_OP_RESHAPE, NULL, &x, 1, &shape);
}

GsNode *
gs_build_concat (GsGraph *graph, GsNode *const *inputs, guint n_inputs, int axis)
{
  g_autofree GsNode **kept = g_new0 (GsNode *, n_inputs + 1);
  GsParams params = { .axis = axis };
  guint n_kept = 0;

  for (guint i = 0; i < n_inputs && usable (graph, inputs[i]); i++)
    if (gs_shape_count (&inputs[i]->shape) > 0)
      kept[n_kept++] = inputs[i];
  if (n_kept == 0)
    return gs_build_node (graph, GS_OP_CONCAT, &params, inputs, n_inputs, NULL);
  return gs_build_node (graph, GS_OP_CONCAT, &params, kept, n_kept, NULL);
}

GsNode *
gs_build_pad (GsGraph *graph, GsNode *x, const int *before, const int *after, float value)
{
  if (!usable (graph, x))
    return NULL;

  GsParams params = { .pad.value = value };
  GsShape shape = x->shape;
  for (int axis = 0; axis < shape.rank; axis++) {
    gint64 size = (gint64) shape.dims[axis] + before[axis] + after[axis];
    params.pad.before[axis] = before[axis];
    shape.dims[axis] = (int) CLAMP (size, -1, G_MAXINT);
  }
  return gs_build_node (graph, GS_OP_PAD, &params, &x, 1, &shape);
}

GsNode *
gs_build_gather (GsGraph *graph, GsNode *x, GsNode *indices, int axis)
{
  if (!has_axis (graph, x, axis) || !usable (graph, indices))
    return NULL;
  if (x->shape.rank + indices->shape.rank - 1 > GS_MAX_RANK)
    return gs_graph_fail (
        graph, GS_ERROR_UNSUPPORTED, "a tensor is past the limit of %d axes", GS_MAX_RANK);

  GsShape shape = { 0 };
  for (int i = 0; i < x->shape.rank; i++) {
    for (int j = 0; i == axis && j < indices->shape.rank; j++)
      shape.dims[shape.rank++] = indices->shape.dims[j];
    if (i != axis)
      shape.dims[shape.rank++] = x->shape.dims[i];
  }

  GsParams params = { .axis = axis };
  GsShape flat = GS_SHAPE ((int) gs_shape_count (&indices->shape));
  GsNode *inputs[] = { x, gs_build_reshape (graph, indices, flat) };
  return gs_build_reshape (
      graph, gs_build_node (graph, GS_OP_GATHER, &params, inputs, 2, NULL), shape);
}

/* Takes each line of @positions, along the last axis, from the same line of @x. */
static GsNode *
gather_from_lines (GsGraph *graph, GsNode *x, GsNode *positions)
{
  if (!usable (graph, positions))
    return NULL;

  const int last = x->shape.rank - 1, m = positions->shape.dims[last];
  const int lines = (int) gs_shape_span (&x->shape, 0, last);
  GsNode *inputs[] = { x,
    gs_build_reshape (graph, positions, lines == 1 ? GS_SHAPE (m) : GS_SHAPE (lines, m)) };

  return gs_build_node (graph, GS_OP_GATHER, &(GsParams){ .axis = last }, inputs, 2, NULL);
}

GsNode *
gs_build_top_k (GsGraph *graph, GsNode *x, int axis, int k, gboolean smallest, GsNode **values)
{
  if (values)
    *values = NULL;
  if (!has_axis (graph, x, axis))
    return NULL;

  const int last = x->shape.rank - 1;
  const GsParams params = { .axis = last, .n_axes = 1, .top_k = { k, !!smallest } };
  GsWalk swap = gs_walk_identity (x->shape.rank);

  swap.axes[axis] = last;
  swap.axes[last] = axis;
  x = gs_build_transpose (graph, x, swap.axes);

  GsNode *positions = gs_build_node (graph, GS_OP_TOP_K, &params, &x, 1, NULL);
  if (values)
    *values = gs_build_transpose (graph, gather_from_lines (graph, x, positions), swap.axes);
  return gs_build_transpose (graph, positions, swap.axes);
}
