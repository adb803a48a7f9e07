#include "nn/import/lower.h"

#include <math.h>

#define MAX_CUMULATIVE_LENGTH 2048

static GsNode *
unary (GsGraph *graph, GsUnary kind, GsNode *x)
{
  return gs_build_unary (graph, kind, x, 0, 0);
}

static GsNode *
affine (GsGraph *graph, GsNode *x, double scale, double shift)
{
  return gs_build_unary (graph, GS_UNARY_AFFINE, x, (float) scale, (float) shift);
}

static GsNode *
scalar_like (GsGraph *graph, const GsNode *x, double value)
{
  return gs_build_retype (graph, gs_build_scalar (graph, value), x ? x->type : GS_TYPE_F32);
}

GsNode *
gs_lower_with_scalar (GsGraph *graph, GsMath kind, GsNode *x, double value)
{
  return gs_lower_math (graph, kind, x, scalar_like (graph, x, value));
}

static GsNode *
negate (GsGraph *graph, GsNode *x)
{
  return gs_build_binary (graph, GS_BINARY_MUL, x, scalar_like (graph, x, -1));
}

static GsNode *
logical_not (GsGraph *graph, GsNode *x)
{
  return gs_build_binary (graph, GS_BINARY_EQUAL, x, scalar_like (graph, x, 0));
}

/* With the remainder taken off first, even a GPU's approximate division rounds to the answer. */
static GsNode *
whole_quotient (GsGraph *graph, GsNode *a, GsNode *b, GsNode *remainder)
{
  GsNode *multiple = gs_build_binary (graph, GS_BINARY_SUB, a, remainder);
  return unary (graph, GS_UNARY_ROUND, gs_build_binary (graph, GS_BINARY_DIV, multiple, b));
}

/* The remainder with the divisor's sign. */
static GsNode *
floor_mod (GsGraph *graph, GsNode *a, GsNode *b)
{
  GsNode *remainder = gs_build_binary (graph, GS_BINARY_FMOD, a, b);
  GsNode *product = gs_build_binary (graph, GS_BINARY_MUL, remainder, b);
  GsNode *opposed = gs_build_binary (graph, GS_BINARY_LESS, product, scalar_like (graph, a, 0));

  return gs_build_select (
      graph, opposed, gs_build_binary (graph, GS_BINARY_ADD, remainder, b), remainder);
}

static GsNode *
sign (GsGraph *graph, GsNode *x)
{
  GsNode *zero = scalar_like (graph, x, 0);
  GsNode *positive = gs_build_binary (graph, GS_BINARY_LESS, zero, x);

  return gs_build_select (graph, gs_build_binary (graph, GS_BINARY_LESS, x, zero),
      scalar_like (graph, x, -1), gs_build_retype (graph, positive, x->type));
}

/* x / 2 * (1 + tanh (u)) is x * sigmoid (2 u), for u = sqrt (2 / pi) * (x + 0.044715 x^3). */
static GsNode *
gelu_tanh (GsGraph *graph, GsNode *x)
{
  double k = 2 * sqrt (2 / G_PI);
  GsNode *factor = affine (graph, gs_build_binary (graph, GS_BINARY_MUL, x, x), k * 0.044715, k);
  GsNode *gate = unary (graph, GS_UNARY_SIGMOID, gs_build_binary (graph, GS_BINARY_MUL, x, factor));

  return gs_build_binary (graph, GS_BINARY_MUL, x, gate);
}

static GsNode *
hyperbolic (GsGraph *graph, GsBinary kind, GsNode *x)
{
  GsNode *rising = unary (graph, GS_UNARY_EXP, x);
  GsNode *falling = unary (graph, GS_UNARY_EXP, negate (graph, x));
  return affine (graph, gs_build_binary (graph, kind, rising, falling), 0.5, 0);
}

static GsNode *
lower_one_operand (GsGraph *graph, GsMath kind, GsNode *x)
{
  switch (kind) {
    case GS_MATH_RELU:
      return gs_build_unary (graph, GS_UNARY_CLIP, x, 0, INFINITY);
    case GS_MATH_NEGATE:
      return negate (graph, x);
    case GS_MATH_CEIL:
      return negate (graph, unary (graph, GS_UNARY_FLOOR, negate (graph, x)));
    case GS_MATH_SIGN:
      return sign (graph, x);
    case GS_MATH_RSQRT:
      x = unary (graph, GS_UNARY_SQRT, x);
      G_GNUC_FALLTHROUGH;
    case GS_MATH_RECIPROCAL:
      return gs_build_binary (graph, GS_BINARY_DIV, gs_build_scalar (graph, 1), x);
    case GS_MATH_SQUARE:
      return gs_build_binary (graph, GS_BINARY_MUL, x, x);
    case GS_MATH_TAN:
      return gs_build_binary (
          graph, GS_BINARY_DIV, unary (graph, GS_UNARY_SIN, x), unary (graph, GS_UNARY_COS, x));
    case GS_MATH_SINH:
      return hyperbolic (graph, GS_BINARY_SUB, x);
    case GS_MATH_COSH:
      return hyperbolic (graph, GS_BINARY_ADD, x);
    case GS_MATH_SOFTSIGN:
      return gs_build_binary (
          graph, GS_BINARY_DIV, x, affine (graph, unary (graph, GS_UNARY_ABS, x), 1, 1));
    case GS_MATH_MISH:
      return gs_build_binary (graph, GS_BINARY_MUL, x,
          unary (graph, GS_UNARY_TANH, unary (graph, GS_UNARY_SOFTPLUS, x)));
    case GS_MATH_GELU_TANH:
      return gelu_tanh (graph, x);
    case GS_MATH_IS_NAN:
      return logical_not (graph, gs_build_binary (graph, GS_BINARY_EQUAL, x, x));
    default:
      return logical_not (graph, x);
  }
}

static GsNode *
lower_composite (GsGraph *graph, GsMath kind, GsNode *a, GsNode *b)
{
  switch (kind) {
    case GS_MATH_GREATER:
      return gs_build_binary (graph, GS_BINARY_LESS, b, a);
    case GS_MATH_GREATER_EQUAL:
      return gs_build_binary (graph, GS_BINARY_LESS_EQUAL, b, a);
    case GS_MATH_NOT_EQUAL:
      return logical_not (graph, gs_build_binary (graph, GS_BINARY_EQUAL, a, b));
    case GS_MATH_FLOOR_DIV:
      return whole_quotient (graph, a, b, floor_mod (graph, a, b));
    case GS_MATH_FLOOR_MOD:
      return floor_mod (graph, a, b);
    case GS_MATH_SQUARED_DIFFERENCE:
      return lower_one_operand (
          graph, GS_MATH_SQUARE, gs_build_binary (graph, GS_BINARY_SUB, a, b));
    default:
      return lower_one_operand (graph, kind, a);
  }
}

GsNode *
gs_lower_math (GsGraph *graph, GsMath kind, GsNode *a, GsNode *b)
{
  if (!a)
    return gs_graph_fail (graph, GS_ERROR_INVALID, "an operand is missing");
  if (kind & GS_MATH_UNARY)
    return unary (graph, (GsUnary) (kind ^ GS_MATH_UNARY), a);
  if (!(kind & GS_MATH_BINARY))
    return lower_composite (graph, kind, a, b);

  GsBinary binary = (GsBinary) (kind ^ GS_MATH_BINARY);
  if (a->type != GS_TYPE_F32 && binary == GS_BINARY_DIV)
    return whole_quotient (graph, a, b, gs_build_binary (graph, GS_BINARY_FMOD, a, b));
  if (a->type != GS_TYPE_F32 && binary == GS_BINARY_POW && b) {
    GsUnary rounding = b->type == GS_TYPE_F32 ? GS_UNARY_TRUNC : GS_UNARY_ROUND;
    return gs_build_retype (
        graph, unary (graph, rounding, gs_build_binary (graph, binary, a, b)), a->type);
  }
  return gs_build_binary (graph, binary, a, b);
}

GsNode *
gs_lower_cast (GsGraph *graph, GsNode *x, GsType type)
{
  if (x && type == GS_TYPE_BOOL && x->type != GS_TYPE_BOOL)
    return logical_not (graph, logical_not (graph, x));
  if (x && !gs_type_is_float (type) && x->type == GS_TYPE_F32)
    x = unary (graph, GS_UNARY_TRUNC, x);
  return gs_build_retype (graph, x, type);
}

GsNode *
gs_lower_reduce (GsGraph *graph, GsReduce kind, GsNode *x, guint mask, gboolean keep_axes)
{
  for (int axis = 0; axis < GS_MAX_RANK; axis++) {
    int n_axes = 0;

    while (mask & (1u << (axis + n_axes)))
      n_axes++;
    if (n_axes > 0)
      x = gs_build_reduce (graph, kind, x, axis, n_axes);
    axis += n_axes;
  }
  return keep_axes ? x : gs_lower_squeeze (graph, x, mask);
}

GsNode *
gs_lower_arg_extreme (
    GsGraph *graph, GsNode *x, int axis, gboolean least, gboolean last, gboolean keep_axis)
{
  int top = x->shape.dims[axis] - 1;

  if (last)
    x = gs_build_slice (graph, x, axis, top, top + 1, -1);
  x = gs_lower_reduce (
      graph, GS_REDUCE_ARGMAX, least ? negate (graph, x) : x, 1u << axis, keep_axis);
  return last ? gs_build_binary (graph, GS_BINARY_SUB, scalar_like (graph, x, top), x) : x;
}

GsNode *
gs_lower_top_k (GsGraph *graph, GsNode *x, int axis, const GsList *count, gboolean least,
    GsType type, GsNode **indices)
{
  GsNode *values;

  if (count->n != 1)
    return gs_graph_fail (graph, GS_ERROR_INVALID, "its k must be one number");
  *indices =
      gs_build_retype (graph, gs_build_top_k (graph, x, axis, count->v[0], least, &values), type);
  return values;
}

GsNode *
gs_lower_log_softmax (GsGraph *graph, GsNode *x, int axis, int n_axes)
{
  GsNode *greatest = gs_build_reduce (graph, GS_REDUCE_MAX, x, axis, n_axes);
  GsNode *shifted = gs_build_binary (graph, GS_BINARY_SUB, x, greatest);
  GsNode *sum =
      gs_build_reduce (graph, GS_REDUCE_SUM, unary (graph, GS_UNARY_EXP, shifted), axis, n_axes);

  return gs_build_binary (graph, GS_BINARY_SUB, shifted, unary (graph, GS_UNARY_LOG, sum));
}

/* A product with a triangle of ones. */
GsNode *
gs_lower_cumulative_sum (GsGraph *graph, GsNode *x, int axis, gboolean exclusive, gboolean reverse)
{
  int n = x->shape.dims[axis], last = x->shape.rank - 1, swap[GS_MAX_RANK] = { 0 };

  if (n > MAX_CUMULATIVE_LENGTH)
    return gs_graph_fail (graph, GS_ERROR_UNSUPPORTED, "the axis is past the limit of %d elements",
        MAX_CUMULATIVE_LENGTH);
  for (int i = 0; i <= last; i++)
    swap[i] = i == axis ? last : i == last ? axis : i;

  GsNode *to = gs_lower_sequence (graph, GS_TYPE_I32, 0, reverse ? -1 : 1, n);
  GsNode *triangle = gs_build_binary (graph, exclusive ? GS_BINARY_LESS : GS_BINARY_LESS_EQUAL,
      gs_lower_along (graph, to, 0, 2), to);
  GsNode *sums = gs_build_matmul (
      graph, gs_build_transpose (graph, x, swap), gs_build_retype (graph, triangle, GS_TYPE_F32));
  return gs_build_retype (graph, gs_build_transpose (graph, sums, swap), x->type);
}

GsNode *
gs_lower_quantise (GsGraph *graph, GsNode *x, GsNode *scale, GsNode *zero_point, GsType type)
{
  double low, high;

  gs_type_get_range (type, &low, &high);
  x = gs_build_binary (graph, GS_BINARY_DIV, gs_build_retype (graph, x, GS_TYPE_F32), scale);
  x = unary (graph, GS_UNARY_ROUND, x);
  if (zero_point)
    x = gs_build_binary (graph, GS_BINARY_ADD, x, gs_build_retype (graph, zero_point, GS_TYPE_F32));
  return gs_build_retype (
      graph, gs_build_unary (graph, GS_UNARY_CLIP, x, (float) low, (float) high), type);
}

GsNode *
gs_lower_dequantise (GsGraph *graph, GsNode *x, GsNode *scale, GsNode *zero_point)
{
  x = gs_build_retype (graph, x, GS_TYPE_F32);
  if (zero_point)
    x = gs_build_binary (graph, GS_BINARY_SUB, x, gs_build_retype (graph, zero_point, GS_TYPE_F32));
  return gs_build_binary (graph, GS_BINARY_MUL, x, scale);
}

GsNode *
gs_lower_quantised_range (GsGraph *graph, GsNode *x, double scale, double zero_point, GsType type)
{
  double low, high;

  gs_type_get_range (type, &low, &high);
  return gs_build_clip (graph, gs_build_retype (graph, x, GS_TYPE_F32),
      (float) ((low - zero_point) * scale), (float) ((high - zero_point) * scale),
      gs_type_size (type) <= 2 && isnormal ((float) scale) ? (float) scale : 0);
}

gboolean
gs_window_check (GsGraph *graph, const GsWindow *window)
{
  for (int i = 0; i < 2; i++)
    if (MIN (window->kernel[i], MIN (window->stride[i], window->dilation[i])) < 1 ||
        MAX ((gint64) window->kernel[i] * window->dilation[i], window->stride[i]) > 1 << 24 ||
        MAX (ABS (window->pad_begin[i]), ABS (window->pad_end[i])) > 1 << 24)
      gs_graph_fail (
          graph, GS_ERROR_INVALID, "a kernel size, stride, dilation or padding is out of range");
  return !graph->error;
}

void
gs_window_pad_same (GsWindow *window, int i, int size, gboolean odd_first)
{
  int reach = (window->kernel[i] - 1) * window->dilation[i] + 1;
  int total = MAX ((size - 1) / window->stride[i] * window->stride[i] + reach - size, 0);

  window->pad_begin[i] = (total + (odd_first ? 1 : 0)) / 2;
  window->pad_end[i] = total - window->pad_begin[i];
}

GsNode *
gs_lower_deconv (
    GsGraph *graph, GsNode *x, GsNode *weights, GsNode *bias, GsWindow window, int groups)
{
  int before[4] = { 0, MAX (-window.pad_begin[0], 0), MAX (-window.pad_begin[1], 0), 0 };

  if (before[1] == 0 && before[2] == 0)
    return gs_build_conv (graph, GS_OP_DECONV, x, weights, bias, window, groups);
  window.pad_begin[0] += before[1];
  window.pad_begin[1] += before[2];
  x = gs_build_conv (graph, GS_OP_DECONV, x, weights, NULL, window, groups);
  x = gs_build_pad (graph, x, before, (int[4]){ 0 }, 0);
  return bias ? gs_build_binary (graph, GS_BINARY_ADD, x, bias) : x;
}
