#include "segment/model/ranges.h"

#include "nn/ir/builder.h"

#include <math.h>

static const GsRange anything = { .low = -INFINITY, .high = INFINITY };

static GsRange
join (GsRange a, GsRange b)
{
  return (GsRange){
    .low = fmin (a.low, b.low), .high = fmax (a.high, b.high), .n_ids = MAX (a.n_ids, b.n_ids)
  };
}

static GsRange
between (double a, double b)
{
  return isnan (a) || isnan (b) ? anything : (GsRange){ .low = fmin (a, b), .high = fmax (a, b) };
}

static GsRange
activation_range (GsActivation f, GsRange x)
{
  switch (f.kind) {
    case GS_UNARY_NONE:
    case GS_UNARY_FLOOR:
    case GS_UNARY_TRUNC:
    case GS_UNARY_ROUND:
      return x;
    case GS_UNARY_CLIP:
      return (GsRange){ .low = CLAMP (x.low, f.alpha, f.beta),
        .high = CLAMP (x.high, f.alpha, f.beta),
        .n_ids = x.n_ids };
    case GS_UNARY_AFFINE:
      return between (f.alpha * x.low + f.beta, f.alpha * x.high + f.beta);
    case GS_UNARY_SIGMOID:
    case GS_UNARY_HARD_SIGMOID:
      return between (0, 1);
    case GS_UNARY_TANH:
      return between (x.low >= 0 ? 0 : -1, 1);
    case GS_UNARY_EXP:
      return between (0, exp (x.high));
    case GS_UNARY_SOFTPLUS:
      return between (0, INFINITY);
    case GS_UNARY_ABS:
      return between (0, fmax (-x.low, x.high));
    case GS_UNARY_LOG:
      return between (log (fmax (x.low, 0)), log (x.high));
    default:
      return anything;
  }
}

static gboolean
compares (GsBinary kind)
{
  return kind == GS_BINARY_EQUAL || kind == GS_BINARY_LESS || kind == GS_BINARY_LESS_EQUAL;
}

static GsRange
binary_range (GsBinary kind, GsRange a, GsRange b)
{
  switch (kind) {
    case GS_BINARY_ADD:
      return between (a.low + b.low, a.high + b.high);
    case GS_BINARY_SUB:
      return between (a.low - b.high, a.high - b.low);
    case GS_BINARY_MUL:
      return join (
          between (a.low * b.low, a.low * b.high), between (a.high * b.low, a.high * b.high));
    case GS_BINARY_DIV:
      return a.low == a.high && b.low > 0 ? between (a.low / b.low, a.low / b.high) : anything;
    case GS_BINARY_MIN:
      return between (fmin (a.low, b.low), fmin (a.high, b.high));
    case GS_BINARY_MAX:
      return between (fmax (a.low, b.low), fmax (a.high, b.high));
    default:
      return compares (kind) ? between (0, 1) : anything;
  }
}

static GsRange
constant_range (const GsNode *node)
{
  const float *values = gs_node_floats (node);
  GsRange range = gs_shape_count (&node->shape) ? between (values[0], values[0]) : anything;

  for (gsize i = gs_shape_count (&node->shape); i-- > 1;) {
    range.low = MIN (range.low, values[i]);
    range.high = MAX (range.high, values[i]);
  }
  return range;
}

/* Before the node's activation. */
static GsRange
operator_range (const GsNode *node, const GsRange *ranges)
{
  GsRange x = node->n_inputs ? ranges[node->inputs[0]->id] : anything;

  switch (node->op) {
    case GS_OP_CONSTANT:
      return constant_range (node);
    case GS_OP_SOFTMAX:
      return between (0, 1);
    case GS_OP_BINARY:
      return binary_range (node->params.binary, x, ranges[node->inputs[1]->id]);
    case GS_OP_SELECT:
      return join (ranges[node->inputs[1]->id], ranges[node->inputs[2]->id]);
    case GS_OP_CONCAT:
      for (guint i = 1; i < node->n_inputs; i++)
        x = join (x, ranges[node->inputs[i]->id]);
      return x;
    case GS_OP_PAD:
      return join (x, between (node->params.pad.value, node->params.pad.value));
    case GS_OP_REDUCE:
      if (node->params.reduce == GS_REDUCE_ARGMAX) {
        int n = (int) MIN (gs_node_get_extents (node).n, G_MAXINT);
        return (GsRange){ .high = n - 1, .n_ids = n };
      }
      return node->params.reduce == GS_REDUCE_SUM || node->params.reduce == GS_REDUCE_PRODUCT
          ? anything
          : x;
    case GS_OP_UNARY:
    case GS_OP_COPY:
    case GS_OP_RESHAPE:
    case GS_OP_RESIZE:
    case GS_OP_POOL:
    case GS_OP_GATHER:
      return x;
    default:
      return anything;
  }
}

/* Whether @node is x - min (x). */
static gboolean
starts_at_zero (const GsNode *node)
{
  if (node->op != GS_OP_BINARY || node->params.binary != GS_BINARY_SUB)
    return FALSE;
  for (node = node->inputs[1]; node->op == GS_OP_RESHAPE || node->op == GS_OP_COPY;)
    node = node->inputs[0];
  return node->op == GS_OP_REDUCE && node->params.reduce == GS_REDUCE_MIN;
}

static gboolean
operator_is_raw (const GsNode *node, const GsRange *ranges)
{
  gboolean any = FALSE;

  for (guint i = node->op == GS_OP_SELECT; i < node->n_inputs; i++)
    any |= node->inputs[i] && ranges[node->inputs[i]->id].raw;
  switch (node->op) {
    case GS_OP_INPUT:
    case GS_OP_CONV:
    case GS_OP_DECONV:
    case GS_OP_MATMUL:
    case GS_OP_NORMALIZE:
      return TRUE;
    case GS_OP_SOFTMAX:
      return FALSE;
    case GS_OP_BINARY:
      /* Scores over their own span are normalised. */
      if (node->params.binary == GS_BINARY_DIV && starts_at_zero (node->inputs[0]))
        return FALSE;
      return any && !compares (node->params.binary);
    default:
      return any;
  }
}

static gboolean
is_raw (const GsNode *node, const GsRange *ranges)
{
  const GsUnary kind = node->params.activation.kind;

  if (kind == GS_UNARY_SIGMOID || kind == GS_UNARY_HARD_SIGMOID || kind == GS_UNARY_EXP)
    return FALSE;
  return kind == GS_UNARY_LOG || operator_is_raw (node, ranges);
}

static int
count_shares (const GsNode *node, const GsRange *ranges)
{
  const GsUnary kind = node->params.activation.kind;

  if (node->op == GS_OP_SOFTMAX)
    return (int) gs_node_get_extents (node).n;
  return node->op == GS_OP_RESHAPE || node->op == GS_OP_RESIZE || gs_node_is_transpose (node) ||
          (node->op == GS_OP_UNARY && (kind == GS_UNARY_NONE || kind == GS_UNARY_CLIP))
      ? ranges[node->inputs[0]->id].n_shares
      : 0;
}

static gboolean
has_pixels (const GsNode *node, const GsRange *ranges)
{
  gboolean any = FALSE;

  for (guint i = 0; i < node->n_inputs; i++)
    any |= node->inputs[i] && ranges[node->inputs[i]->id].has_pixels;
  return any && node->op != GS_OP_CONV && node->op != GS_OP_DECONV && node->op != GS_OP_MATMUL;
}

GsRange *
gs_graph_find_ranges (const GsGraph *graph)
{
  GsRange *ranges = g_new0 (GsRange, graph->nodes->len);

  for (guint id = 0; id < graph->nodes->len; id++) {
    const GsNode *node = gs_graph_node (graph, id);
    gboolean ends_with_residual = (node->op == GS_OP_CONV || node->op == GS_OP_DECONV) &&
        node->inputs[GS_CONV_RESIDUAL] && !node->params.residual_first;

    ranges[id] = activation_range (node->params.activation, operator_range (node, ranges));
    if (ends_with_residual)
      ranges[id] =
          binary_range (GS_BINARY_ADD, ranges[id], ranges[node->inputs[GS_CONV_RESIDUAL]->id]);
    ranges[id].raw = ends_with_residual || is_raw (node, ranges);
    ranges[id].n_shares = count_shares (node, ranges);
    ranges[id].has_pixels = node == gs_graph_input (graph, 0)->node || has_pixels (node, ranges);
  }
  return ranges;
}
