/* Finds functions that exporters spell out in arithmetic. Operations with a scalar first become
 * AFFINE or CLIP, so that every spelling of a function reaches the same few patterns. */
#include "nn/passes/rewrite.h"

#include <math.h>

static gboolean
near (double value, double expected)
{
  return fabs (value - expected) <= 1e-6 * MAX (fabs (expected), 1);
}

/* scale * x + shift. */
typedef struct {
  GsNode *x;
  double scale, shift;
} Affine;

static Affine
as_affine (GsNode *node)
{
  if (gs_node_is_unary (node, GS_UNARY_AFFINE))
    return (Affine){ node->inputs[0], node->params.activation.alpha, node->params.activation.beta };
  return (Affine){ node, 1, 0 };
}

/* Whether @node is limit * hard_sigmoid (gate), for a positive limit. */
static gboolean
as_ramp (GsNode *node, Affine *gate, double *limit)
{
  const GsActivation *f = &node->params.activation;
  gboolean clip = gs_node_is_unary (node, GS_UNARY_CLIP) && node->params.step == 0 &&
      f->alpha == 0 && f->beta > 0 && isfinite (f->beta);

  if (!clip && !gs_node_is_unary (node, GS_UNARY_HARD_SIGMOID))
    return FALSE;

  Affine in = as_affine (node->inputs[0]);
  double scale = clip ? 1.0 / f->beta : f->alpha, shift = clip ? 0 : f->beta;
  *gate = (Affine){ in.x, in.scale * scale, in.shift * scale + shift };
  *limit = clip ? f->beta : 1;
  return TRUE;
}

static GsNode *
build_affine (GsGraph *graph, GsNode *x, double scale, double shift)
{
  Affine in, gate;
  double limit;

  if (!x)
    return NULL;
  in = as_affine (x);
  shift += scale * in.shift;
  scale *= in.scale;
  if (near (scale, 1) && shift == 0)
    return gs_build_retype (graph, in.x, GS_TYPE_F32);
  if (shift == 0 && as_ramp (in.x, &gate, &limit) && near (scale * limit, 1))
    return gs_build_unary (
        graph, GS_UNARY_HARD_SIGMOID, gate.x, (float) gate.scale, (float) gate.shift);
  return gs_build_unary (graph, GS_UNARY_AFFINE, in.x, (float) scale, (float) shift);
}

static GsNode *
build_clip (GsGraph *graph, GsNode *x, float low, float high, float step)
{
  const GsActivation *f = &x->params.activation;

  if (gs_node_is_unary (x, GS_UNARY_CLIP) && low <= high && f->alpha <= f->beta &&
      (x->params.step == 0 || x->params.step == step))
    return gs_build_clip (
        graph, x->inputs[0], CLAMP (f->alpha, low, high), CLAMP (f->beta, low, high), step);
  if (gs_node_is_unary (x, GS_UNARY_AFFINE) && low == 0 && high == 1 && step == 0)
    return gs_build_unary (graph, GS_UNARY_HARD_SIGMOID, x->inputs[0], f->alpha, f->beta);
  return gs_build_clip (graph, x, low, high, step);
}

static GsNode *
merge_unaries (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  const GsActivation *f = &node->params.activation;

  if (gs_node_is_unary (node, GS_UNARY_AFFINE))
    return build_affine (graph, node->inputs[0], f->alpha, f->beta);
  if (gs_node_is_unary (node, GS_UNARY_CLIP))
    return build_clip (graph, node->inputs[0], f->alpha, f->beta, node->params.step);
  return NULL;
}

/* @first tells whether the scalar @k is the first operand. */
static GsNode *
build_with_scalar (GsGraph *graph, GsBinary kind, GsNode *x, float k, gboolean first)
{
  switch (kind) {
    case GS_BINARY_ADD:
      return build_affine (graph, x, 1, k);
    case GS_BINARY_SUB:
      return first ? build_affine (graph, x, -1, k) : build_affine (graph, x, 1, -k);
    case GS_BINARY_MUL:
      return build_affine (graph, x, k, 0);
    case GS_BINARY_DIV:
      return first || !isnormal (k) ? NULL : build_affine (graph, x, 1.0 / k, 0);
    case GS_BINARY_MIN:
      return build_clip (graph, x, -INFINITY, k, 0);
    case GS_BINARY_MAX:
      return build_clip (graph, x, k, INFINITY, 0);
    case GS_BINARY_PRELU:
      return first ? NULL : gs_build_unary (graph, GS_UNARY_LEAKY_RELU, x, k, 0);
    case GS_BINARY_POW:
      if (first || (k != 0.5f && k != 2))
        return NULL;
      return k == 2 ? gs_build_binary (graph, GS_BINARY_MUL, x, x)
                    : gs_build_unary (graph, GS_UNARY_SQRT, x, 0, 0);
    default:
      return NULL;
  }
}

static GsNode *
scalar_operand (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  if (!gs_node_is_binary (node, node->params.binary) || node->type != GS_TYPE_F32)
    return NULL;
  for (int i = 0; i < 2; i++) {
    GsNode *x = node->inputs[i];
    float k;

    if (x->type == GS_TYPE_F32 && gs_shape_equal (&x->shape, &node->shape) &&
        gs_node_is_uniform (node->inputs[1 - i], &k) && isfinite (k))
      return build_with_scalar (graph, node->params.binary, x, k, i == 1);
  }
  return NULL;
}

/* x * (1 / k) may fall just short of a whole x / k, so a quotient that is rounded stays one. */
static GsNode *
rounded_quotient (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  float k;

  if (node->op != GS_OP_UNARY || !gs_unary_traits (node->params.activation.kind)->rounds ||
      !gs_node_is_binary (old->inputs[0], GS_BINARY_DIV) ||
      !gs_node_is_uniform (old->inputs[0]->inputs[1], &k) ||
      !gs_node_is_unary (node->inputs[0], GS_UNARY_AFFINE))
    return NULL;

  Affine quotient = as_affine (node->inputs[0]);
  GsNode *dividend = build_affine (graph, quotient.x, quotient.scale * k, quotient.shift * k);
  return gs_build_on (
      graph, node, gs_build_binary (graph, GS_BINARY_DIV, dividend, gs_build_scalar (graph, k)));
}

/* The activation f for which x * @gate is @factor * f (x), or none. */
static GsUnary
match_gate (GsNode *x, Affine gate, double *factor)
{
  Affine ramp;
  double limit;

  *factor = gate.scale;
  if (gate.shift == 0 && gs_node_is_unary (gate.x, GS_UNARY_SIGMOID) && gate.x->inputs[0] == x)
    return GS_UNARY_SILU;
  if (gate.shift == 0 && as_ramp (gate.x, &ramp, &limit) && ramp.x == x &&
      near (ramp.scale, 1.0 / 6) && near (ramp.shift, 0.5)) {
    *factor *= limit;
    return GS_UNARY_HARD_SWISH;
  }
  if (gs_node_is_unary (gate.x, GS_UNARY_ERF) && near (gate.scale, gate.shift)) {
    Affine argument = as_affine (gate.x->inputs[0]);
    *factor *= 2;
    if (argument.x == x && near (argument.scale, 1 / G_SQRT2) && argument.shift == 0)
      return GS_UNARY_GELU;
  }
  return GS_UNARY_NONE;
}

static GsNode *
gated_activation (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  for (int i = 0; i < 2 && gs_node_is_binary (node, GS_BINARY_MUL); i++) {
    Affine value = as_affine (node->inputs[i]);
    double factor;
    GsUnary kind = match_gate (value.x, as_affine (node->inputs[1 - i]), &factor);

    if (kind != GS_UNARY_NONE && value.shift == 0)
      return build_affine (
          graph, gs_build_unary (graph, kind, value.x, 0, 0), value.scale * factor, 0);
  }
  return NULL;
}

/* max (x, a * x). */
static GsNode *
leaky_relu (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  for (int i = 0; i < 2 && gs_node_is_binary (node, GS_BINARY_MAX); i++) {
    Affine leak = as_affine (node->inputs[1 - i]);
    if (leak.x == node->inputs[i] && leak.shift == 0 && leak.scale < 1)
      return gs_build_unary (graph, GS_UNARY_LEAKY_RELU, leak.x, (float) leak.scale, 0);
  }
  return NULL;
}

static gboolean
is_reduce_of (const GsNode *node, GsReduce kind, const GsNode *x)
{
  return node->op == GS_OP_REDUCE && node->params.reduce == kind && (!x || node->inputs[0] == x);
}

/* d / sqrt (mean (d * d) + epsilon), where d = x - mean (x). */
static GsNode *
layer_norm (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  if (!gs_node_is_binary (node, GS_BINARY_DIV) ||
      !gs_node_is_unary (node->inputs[1], GS_UNARY_SQRT))
    return NULL;

  const GsNode *centred = node->inputs[0];
  Affine variance = as_affine (node->inputs[1]->inputs[0]);
  if (!gs_node_is_binary (centred, GS_BINARY_SUB) || variance.scale != 1 ||
      !is_reduce_of (centred->inputs[1], GS_REDUCE_MEAN, centred->inputs[0]) ||
      !is_reduce_of (variance.x, GS_REDUCE_MEAN, NULL))
    return NULL;

  const GsNode *square = variance.x->inputs[0];
  const GsParams *axes = &centred->inputs[1]->params;
  if (!gs_node_is_binary (square, GS_BINARY_MUL) || square->inputs[0] != centred ||
      square->inputs[1] != centred || variance.x->params.axis != axes->axis ||
      variance.x->params.n_axes != axes->n_axes)
    return NULL;
  return gs_build_normalize (
      graph, centred->inputs[0], axes->axis, axes->n_axes, (float) variance.shift, NULL, NULL);
}

/* e / sum (e), where e = exp (x). */
static GsNode *
softmax (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  if (!gs_node_is_binary (node, GS_BINARY_DIV) ||
      !gs_node_is_unary (node->inputs[0], GS_UNARY_EXP) ||
      !is_reduce_of (node->inputs[1], GS_REDUCE_SUM, node->inputs[0]))
    return NULL;

  const GsParams *axes = &node->inputs[1]->params;
  return gs_build_softmax (graph, node->inputs[0]->inputs[0], axes->axis, axes->n_axes);
}

GsGraph *
gs_graph_pass_idioms (const GsGraph *graph)
{
  return gs_graph_rewrite (graph,
      (GsRule[]){ scalar_operand, merge_unaries, rounded_quotient, gated_activation, leaky_relu,
          layer_norm, softmax, NULL });
}
