/* The rules of each operator: what operands it takes, and the shape and type of its result. Nothing
 * that passes here can make an executor read outside a tensor. */
#include "nn/ir/graph-private.h"

/* Each rule returns NULL, or what is wrong. The shape starts as the first operand's unless the
 * caller chooses it. */
typedef const char *(*Rule) (GsNode *node);

static int
saturate (gint64 size)
{
  return (int) CLAMP (size, -1, G_MAXINT);
}

static gboolean
is_constant (const GsNode *node, GsShape shape)
{
  return node && node->op == GS_OP_CONSTANT && gs_shape_equal (&node->shape, &shape);
}

static GsType
common_type (const GsNode *a, const GsNode *b)
{
  return gs_type_traits (a->type)->breadth >= gs_type_traits (b->type)->breadth ? a->type : b->type;
}

static const char *
infer_window (GsNode *node)
{
  const GsWindow *w = &node->params.window;

  if (node->shape.rank != 4 || gs_shape_count (&node->shape) == 0)
    return "the input must have four axes, none of them empty";
  for (int i = 0; i < 2; i++) {
    gint64 size = node->shape.dims[1 + i];
    gint64 reach = ((gint64) w->kernel[i] - 1) * w->dilation[i] + 1;
    gint64 pads = (gint64) w->pad_begin[i] + w->pad_end[i];

    if (w->kernel[i] < 1 || w->stride[i] < 1 || w->dilation[i] < 1)
      return "kernel sizes, strides and dilations must be positive";
    if (w->pad_begin[i] < 0 || (w->pad_end[i] < 0 && node->op != GS_OP_DECONV))
      return "the padding is negative";
    if (MAX (MAX (reach, w->pad_begin[i] + ABS ((gint64) w->pad_end[i])), w->stride[i]) > 1 << 24)
      return "the window is too large";
    if (node->op == GS_OP_DECONV)
      size = (size - 1) * w->stride[i] + reach - pads;
    else
      size = size + pads < reach ? 0 : (size + pads - reach) / w->stride[i] + 1;
    if (size < 1)
      return "the input is too small for the window";
    node->shape.dims[1 + i] = saturate (size);
  }
  return NULL;
}

static const char *
infer_conv (GsNode *node)
{
  const GsNode *weights = node->inputs[GS_CONV_WEIGHTS], *slopes = node->inputs[GS_CONV_SLOPES];
  const GsNode *residual = node->inputs[GS_CONV_RESIDUAL];
  const GsParams *p = &node->params;
  const char *fault = infer_window (node);
  int outputs = weights->shape.dims[0], inputs = node->shape.dims[3];

  if (fault)
    return fault;
  if (p->groups < 1 || inputs % p->groups || outputs % p->groups)
    return "the number of groups does not divide the channels";
  if (!is_constant (weights,
          GS_SHAPE (outputs, p->window.kernel[0], p->window.kernel[1], inputs / p->groups)))
    return "the weights do not fit the input's channels";
  if (!is_constant (node->inputs[GS_CONV_BIAS], GS_SHAPE (outputs)) ||
      (slopes && !is_constant (slopes, GS_SHAPE (outputs))))
    return "the bias does not fit the weights";
  node->shape.dims[3] = outputs;
  node->type = GS_TYPE_F32;
  return residual && !gs_shape_equal (&residual->shape, &node->shape) ? "the residual does not fit"
                                                                      : NULL;
}

static const char *
infer_pool (GsNode *node)
{
  const GsWindow *w = &node->params.window;
  const GsShape *in = &node->inputs[0]->shape;
  const char *fault = infer_window (node);

  for (int i = 0; i < 2 && !fault; i++) {
    gboolean padded = w->pad_begin[i] || w->pad_end[i];
    if (w->pad_begin[i] > (w->kernel[i] - 1) * w->dilation[i] ||
        (gint64) (node->shape.dims[1 + i] - 1) * w->stride[i] - w->pad_begin[i] >=
            in->dims[1 + i] ||
        (padded && w->dilation[i] > in->dims[1 + i]))
      fault = "a window holds nothing but padding";
  }
  if (node->params.pool == GS_POOL_AVERAGE)
    node->type = GS_TYPE_F32;
  if (node->params.pool == GS_POOL_ARGMAX)
    node->type = (gint64) w->kernel[0] * w->kernel[1] <= 256 ? GS_TYPE_U8 : GS_TYPE_I32;
  return fault;
}

static const char *
infer_unpool (GsNode *node)
{
  if (node->shape.rank != 4 || !gs_shape_equal (&node->shape, &node->inputs[1]->shape))
    return "values and positions must have the same four axes";
  for (int i = 0; i < 2; i++) {
    if (node->params.window.kernel[i] < 1)
      return "the kernel's size must be positive";
    node->shape.dims[1 + i] =
        saturate ((gint64) node->shape.dims[1 + i] * node->params.window.kernel[i]);
  }
  return NULL;
}

static const char *
infer_resize (GsNode *node)
{
  if (node->shape.rank != 4)
    return "the input must have four axes";
  for (int i = 0; i < 2; i++) {
    const GsNode *taps = node->inputs[1 + 2 * i], *weights = node->inputs[2 + 2 * i];
    if (taps->op != GS_OP_CONSTANT || taps->shape.rank != 2 || !is_constant (weights, taps->shape))
      return "the tap tables must be constant matrices";
    node->shape.dims[1 + i] = taps->shape.dims[0];
  }
  node->type = GS_TYPE_F32;
  return NULL;
}

static const char *
infer_unary (GsNode *node)
{
  GsUnary kind = node->params.activation.kind;

  if (kind == GS_UNARY_NONE)
    node->type = node->params.type;
  else if (!gs_unary_traits (kind)->keeps_type)
    node->type = GS_TYPE_F32;
  return NULL;
}

static const char *
infer_broadcast (GsNode *node)
{
  for (guint i = 1; i < node->n_inputs; i++)
    if (!gs_shape_broadcast (&node->shape, &node->inputs[i]->shape))
      return "the shapes do not broadcast";
  node->type = common_type (node->inputs[node->n_inputs - 2], node->inputs[node->n_inputs - 1]);
  if (gs_binary_traits (node->params.binary)->compares)
    node->type = GS_TYPE_BOOL;
  if (node->params.activation.kind != GS_UNARY_NONE)
    node->type = GS_TYPE_F32;
  return NULL;
}

static const char *
check_axes (const GsNode *node, int n_axes)
{
  int axis = node->params.axis;
  return axis < 0 || n_axes < 1 || axis > node->shape.rank - n_axes ? "the axis is out of range"
                                                                    : NULL;
}

static const char *
infer_reduce (GsNode *node)
{
  const GsParams *p = &node->params;
  const char *fault = check_axes (node, p->n_axes);

  for (int i = 0; i < p->n_axes && !fault; i++)
    node->shape.dims[p->axis + i] = 1;
  if (p->reduce == GS_REDUCE_ARGMAX)
    node->type = GS_TYPE_I32;
  else if (p->reduce == GS_REDUCE_MEAN)
    node->type = GS_TYPE_F32;
  else if (p->reduce != GS_REDUCE_MAX && p->reduce != GS_REDUCE_MIN && node->type != GS_TYPE_F32)
    node->type = GS_TYPE_I64;
  return fault;
}

static const char *
infer_along_axes (GsNode *node)
{
  const char *fault = check_axes (node, node->params.n_axes);

  for (guint i = 1; i < node->n_inputs && !fault; i++)
    if (!is_constant (node->inputs[i], GS_SHAPE (node->shape.dims[node->shape.rank - 1])))
      fault = "the scale and bias must be constants along the last axis";
  node->type = GS_TYPE_F32;
  return fault;
}

static const char *
infer_matmul (GsNode *node)
{
  const GsShape *a = &node->inputs[0]->shape, *b = &node->inputs[1]->shape;
  gboolean transposed = node->params.transpose_b;

  if (a->rank != 3 || b->rank != 3 || a->dims[2] != b->dims[transposed ? 2 : 1] ||
      (a->dims[0] != b->dims[0] && a->dims[0] != 1 && b->dims[0] != 1))
    return "the matrices do not fit";
  node->shape =
      GS_SHAPE (a->dims[0] == 1 ? b->dims[0] : a->dims[0], a->dims[1], b->dims[transposed ? 1 : 2]);
  node->type = GS_TYPE_F32;
  return NULL;
}

static const char *
infer_attention (GsNode *node)
{
  const GsShape *keys = &node->inputs[GS_ATTENTION_KEYS]->shape;
  const GsShape *values = &node->inputs[GS_ATTENTION_VALUES]->shape;
  const GsNode *bias = node->inputs[GS_ATTENTION_BIAS];
  const int batches = node->shape.dims[0], rows = node->shape.dims[1], n = keys->dims[1];

  if (node->shape.rank != 3 || node->params.axis != 2 || n == 0 || node->shape.dims[2] == 0 ||
      !gs_shape_equal (keys, &GS_SHAPE (batches, n, node->shape.dims[2])) ||
      !gs_shape_equal (values, &GS_SHAPE (batches, n, values->dims[2])))
    return "the queries, keys and values do not fit";
  if (bias &&
      !gs_shape_equal (&bias->shape,
          &GS_SHAPE (
              bias->shape.dims[0] == 1 ? 1 : batches, bias->shape.dims[1] == 1 ? 1 : rows, n)))
    return "the bias does not fit";
  node->shape.dims[2] = values->dims[2];
  node->type = GS_TYPE_F32;
  return NULL;
}

static const char *
infer_copy (GsNode *node)
{
  const GsShape *in = &node->inputs[0]->shape;
  GsWalk *walk = &node->params.walk;
  guint seen = 0;

  if (in->rank != node->shape.rank)
    return "the rank changes";
  for (int axis = 0; axis < in->rank; axis++) {
    int from = walk->axes[axis], size = node->shape.dims[axis];
    if (from < 0 || from >= in->rank || seen & (1u << from))
      return "the axes are not a permutation";
    seen |= 1u << from;

    gint64 first = walk->start[axis], last = first + ((gint64) size - 1) * walk->step[axis];
    if (size > 0 && (MIN (first, last) < 0 || MAX (first, last) >= in->dims[from]))
      return "the range is outside the input";
    if (size <= 1)
      walk->step[axis] = 1;
  }
  return NULL;
}

static const char *
infer_reshape (GsNode *node)
{
  return gs_shape_count (&node->shape) != gs_shape_count (&node->inputs[0]->shape)
      ? "the number of elements changes"
      : NULL;
}

static const char *
infer_concat (GsNode *node)
{
  const char *fault = check_axes (node, 1);
  int axis = node->params.axis;

  for (guint i = 1; i < node->n_inputs && !fault; i++) {
    GsShape other = node->inputs[i]->shape;
    other.dims[axis] = node->shape.dims[axis] =
        saturate ((gint64) node->shape.dims[axis] + other.dims[axis]);
    node->type = common_type (node, node->inputs[i]);
    if (!gs_shape_equal (&other, &node->shape))
      fault = "the shapes differ off the joined axis";
  }
  return fault;
}

static const char *
infer_pad (GsNode *node)
{
  const GsShape *in = &node->inputs[0]->shape;

  for (int axis = 0; axis < in->rank; axis++) {
    int before = node->params.pad.before[axis];
    if (in->rank != node->shape.rank || before < 0 ||
        before > node->shape.dims[axis] - in->dims[axis])
      return "the padding is negative";
  }
  return NULL;
}

static const char *
infer_gather (GsNode *node)
{
  const GsShape *indices = &node->inputs[1]->shape;
  const char *fault = check_axes (node, 1);

  if (fault)
    return fault;
  if (indices->rank != 1 &&
      (indices->rank != 2 ||
          gs_shape_span (&node->shape, 0, node->params.axis) % MAX (indices->dims[0], 1) != 0))
    return "the lists of indices do not fit";

  const int m = indices->dims[indices->rank - 1];
  if (m > 0 && node->shape.dims[node->params.axis] == 0)
    return "there is nothing to gather from";
  node->shape.dims[node->params.axis] = m;
  return gs_shape_count (indices) == 0 && gs_shape_count (&node->shape) > 0 ? "there are no indices"
                                                                            : NULL;
}

static const char *
infer_top_k (GsNode *node)
{
  const int last = node->shape.rank - 1, k = node->params.top_k.k;

  if (last < 0 || node->params.axis != last || node->params.n_axes != 1)
    return "the axis must be the last";
  if (k < 0 || k > node->shape.dims[last])
    return "k must be from 0 to the length of the axis";
  if (node->shape.dims[last] > GS_MAX_EXACT_INTEGER)
    return "the axis is past the limit of 2^24 elements";
  node->shape.dims[last] = k;
  node->type = GS_TYPE_I32;
  return NULL;
}

static const struct {
  Rule infer;
  guint n_operands, n_optional; /* 0 operands: any number */
  gboolean shape_is_given;
} rules[GS_N_OPS] = {
  [GS_OP_CONV] = { infer_conv, GS_CONV_N_OPERANDS, 2, FALSE },
  [GS_OP_DECONV] = { infer_conv, GS_CONV_N_OPERANDS, 2, FALSE },
  [GS_OP_POOL] = { infer_pool, 1, 0, FALSE },
  [GS_OP_UNPOOL] = { infer_unpool, 2, 0, FALSE },
  [GS_OP_RESIZE] = { infer_resize, GS_RESIZE_N_OPERANDS, 0, FALSE },
  [GS_OP_UNARY] = { infer_unary, 1, 0, FALSE },
  [GS_OP_BINARY] = { infer_broadcast, 2, 0, FALSE },
  [GS_OP_SELECT] = { infer_broadcast, 3, 0, FALSE },
  [GS_OP_REDUCE] = { infer_reduce, 1, 0, FALSE },
  [GS_OP_SOFTMAX] = { infer_along_axes, 1, 0, FALSE },
  [GS_OP_NORMALIZE] = { infer_along_axes, 3, 0, FALSE },
  [GS_OP_MATMUL] = { infer_matmul, 2, 0, FALSE },
  [GS_OP_ATTENTION] = { infer_attention, GS_ATTENTION_N_OPERANDS, 1, FALSE },
  [GS_OP_COPY] = { infer_copy, 1, 0, TRUE },
  [GS_OP_RESHAPE] = { infer_reshape, 1, 0, TRUE },
  [GS_OP_CONCAT] = { infer_concat, 0, 0, FALSE },
  [GS_OP_PAD] = { infer_pad, 1, 0, TRUE },
  [GS_OP_GATHER] = { infer_gather, 2, 0, FALSE },
  [GS_OP_TOP_K] = { infer_top_k, 1, 0, FALSE },
};

static gboolean
has_operands (const GsNode *node)
{
  guint expected = rules[node->op].n_operands;

  if (!rules[node->op].infer || node->n_inputs == 0 || (expected && node->n_inputs != expected))
    return FALSE;
  for (guint i = 0; i < node->n_inputs - rules[node->op].n_optional; i++)
    if (!node->inputs[i])
      return FALSE;
  return TRUE;
}

static void
report (GsGraph *graph, const GsNode *node, const char *fault)
{
  g_autoptr (GString) shapes = g_string_new (NULL);

  for (guint i = 0; i < MIN (node->n_inputs, 4) && node->inputs[i]; i++)
    g_string_append_printf (
        shapes, "%s%s", i ? ", " : "", gs_shape_text (&node->inputs[i]->shape).text);
  if (rules[node->op].shape_is_given)
    g_string_append_printf (shapes, " to %s", gs_shape_text (&node->shape).text);
  gs_graph_fail (
      graph, GS_ERROR_INVALID, "%s (%s of %s)", fault, gs_op_name (node->op), shapes->str);
}

gboolean
gs_node_infer (GsGraph *graph, GsNode *node)
{
  if (!has_operands (node)) {
    gs_graph_fail (graph, GS_ERROR_INVALID, "%s lacks an operand", gs_op_name (node->op));
    return FALSE;
  }
  node->type = node->inputs[0]->type;
  if (!rules[node->op].shape_is_given)
    node->shape = node->inputs[0]->shape;
  if (!gs_graph_check_shape (graph, &node->shape))
    return FALSE;

  const char *fault = rules[node->op].infer (node);
  if (fault)
    report (graph, node, fault);
  return gs_graph_check_shape (graph, &node->shape);
}
