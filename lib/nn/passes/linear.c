/* Rules that rearrange linear layers. They compute new weights, and give up if fp16 would not hold
 * those. */
#include "nn/passes/rules.h"

/* Multiply-adds that are worth a layer of their own. */
#define MIN_SAVING 1e9

/* Multiply-adds that may be spent on one layer's new weights: about half a second. */
#define MAX_WEIGHT_WORK 1e9

static gboolean
are_usable (const GsNode *weights, const GsNode *bias)
{
  return weights && bias && weights->op == GS_OP_CONSTANT && bias->op == GS_OP_CONSTANT &&
      !gs_constant_needs_fp32 (weights);
}

/* The bias of the pointwise @conv, if the constant vector @shift is no longer added to its input.
 */
static GsNode *
build_shifted_bias (GsGraph *graph, const GsNode *conv, GsNode *shift)
{
  GsNode *bias = conv->inputs[GS_CONV_BIAS];
  GsNode *sum = gs_build_conv (graph, GS_OP_CONV, gs_build_rank (graph, shift, 4),
      conv->inputs[GS_CONV_WEIGHTS], bias, conv->params.window, 1);

  return gs_build_reshape (graph, sum, bias->shape);
}

/* ---- */

static gboolean
is_enlarged (const GsNode *part)
{
  return part->op == GS_OP_RESIZE && gs_node_is_private (part) &&
      2 * gs_shape_count (&part->inputs[0]->shape) <= gs_shape_count (&part->shape);
}

static double
count_saving (const GsNode *conv, const GsNode *part)
{
  if (!is_enlarged (part))
    return 0;
  return (double) (gs_shape_count (&part->shape) - gs_shape_count (&part->inputs[0]->shape)) *
      conv->shape.dims[3];
}

/* A part must be wide enough, since its enlargement now has the result's channels. */
static gboolean
goes_first (const GsNode *conv, const GsNode *part)
{
  return count_saving (conv, part) >= MIN_SAVING / 2 &&
      2 * part->shape.dims[3] >= conv->shape.dims[3];
}

GsNode *
gs_rule_convolve_parts_first (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  const GsNode *join = gs_node_is_pointwise_conv (node) ? node->inputs[0] : NULL;

  if (!join || join->op != GS_OP_CONCAT || join->params.axis != 3 || !gs_node_is_private (join) ||
      node->inputs[GS_CONV_RESIDUAL] || gs_node_needs_fp32 (join) || gs_node_needs_fp32 (node))
    return NULL;

  g_autofree GsNode **rest = g_new0 (GsNode *, join->n_inputs);
  g_autofree GsNode **rest_weights = g_new0 (GsNode *, join->n_inputs);
  GsNode *sum = NULL;
  double saving = 0;
  guint n_rest = 0;

  for (guint i = 0; i < join->n_inputs; i++)
    saving += goes_first (node, join->inputs[i]) ? count_saving (node, join->inputs[i]) : 0;
  if (saving < 2 * MIN_SAVING)
    return NULL;
  for (int i = 0, first = 0; i < (int) join->n_inputs; first += join->inputs[i++]->shape.dims[3]) {
    GsNode *part = join->inputs[i];
    GsNode *weights =
        gs_build_slice (graph, node->inputs[GS_CONV_WEIGHTS], 3, first, part->shape.dims[3], 1);

    if (!are_usable (weights, node->inputs[GS_CONV_BIAS]))
      return NULL;
    if (!goes_first (node, part) || (n_rest == 0 && i + 1 == (int) join->n_inputs)) {
      rest_weights[n_rest] = weights;
      rest[n_rest++] = part;
      continue;
    }
    part = gs_build_on (graph, part,
        gs_build_conv (graph, GS_OP_CONV, part->inputs[0], weights, NULL, node->params.window, 1));
    sum = sum ? gs_build_binary (graph, GS_BINARY_ADD, sum, part) : part;
  }

  GsNode conv = *node;
  GsNode *inputs[GS_CONV_N_OPERANDS] = { gs_build_concat (graph, rest, n_rest, 3),
    gs_build_concat (graph, rest_weights, n_rest, 3), node->inputs[GS_CONV_BIAS], sum,
    node->inputs[GS_CONV_SLOPES] };

  conv.params.residual_first = TRUE;
  return sum && are_usable (inputs[GS_CONV_WEIGHTS], inputs[GS_CONV_BIAS])
      ? gs_build_like (graph, &conv, inputs)
      : NULL;
}

/* ---- */

/* The pointwise @second's weights times @first's. The evaluator would take several times as long.
 */
static GsNode *
multiply_weights (GsGraph *graph, const GsNode *second, const GsNode *first)
{
  const gsize middle = first->shape.dims[0], depth = gs_shape_count (&first->shape) / middle;
  const float *factors = gs_node_floats (second), *rows = gs_node_floats (first);
  GsShape shape = first->shape;

  shape.dims[0] = second->shape.dims[0];

  float *product = gs_graph_allocate (graph, &shape, sizeof (float));

  for (gsize i = 0; product && i < gs_shape_count (&second->shape); i++) {
    float *restrict to = product + i / middle * depth;
    const float *restrict from = rows + i % middle * depth;
    const float factor = factors[i];

    for (gsize k = 0; k < depth; k++)
      to[k] += factor * from[k];
  }
  return gs_build_constant_take (graph, shape, product);
}

GsNode *
gs_rule_merge_convolutions (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  if (!gs_node_is_pointwise_conv (node) || gs_node_needs_fp32 (node))
    return NULL;

  const GsNode *first = gs_node_behind_row_moves (node->inputs[0], TRUE);

  if (!gs_node_is_pointwise_conv (first) || !gs_node_is_private (first) ||
      first->params.activation.kind != GS_UNARY_NONE || first->inputs[GS_CONV_RESIDUAL] ||
      gs_node_needs_fp32 (first) || gs_node_needs_fp32 (first->inputs[0]))
    return NULL;

  const double inputs = first->inputs[0]->shape.dims[3], middle = first->shape.dims[3];

  if (inputs > middle || inputs * middle * node->shape.dims[3] > MAX_WEIGHT_WORK)
    return NULL;

  GsNode *operands[GS_CONV_N_OPERANDS] = { gs_build_row_moves (
                                               graph, first, node->inputs[0], first->inputs[0]),
    multiply_weights (graph, node->inputs[GS_CONV_WEIGHTS], first->inputs[GS_CONV_WEIGHTS]),
    build_shifted_bias (graph, node, first->inputs[GS_CONV_BIAS]), node->inputs[GS_CONV_RESIDUAL],
    node->inputs[GS_CONV_SLOPES] };

  return are_usable (operands[GS_CONV_WEIGHTS], operands[GS_CONV_BIAS])
      ? gs_build_like (graph, node, operands)
      : NULL;
}

/* ---- */

static gboolean
is_layer_norm (const GsNode *node)
{
  return node->op == GS_OP_NORMALIZE && node->params.axis == node->shape.rank - 1 &&
      !gs_node_needs_fp32 (node) && !gs_node_needs_fp32 (node->inputs[0]);
}

/* @weights with each input channel's multiplied by @scale's. */
static GsNode *
scale_weights (GsGraph *graph, const GsNode *weights, const GsNode *scale)
{
  const gsize depth = weights->shape.dims[3], count = gs_shape_count (&weights->shape);
  const float *from = gs_node_floats (weights), *factors = gs_node_floats (scale);
  float *scaled = gs_graph_allocate (graph, &weights->shape, sizeof (float));

  for (gsize row = 0; scaled && row < count; row += depth) {
    for (gsize k = 0; k < depth; k++)
      scaled[row + k] = from[row + k] * factors[k];
  }
  return gs_build_constant_take (graph, weights->shape, scaled);
}

/* Here n_uses of a normalisation is 0 if it may be stripped. */
static GsNode *
take_scale_and_bias (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  if (!gs_node_is_pointwise_conv (node))
    return NULL;

  const GsNode *norm = gs_node_behind_row_moves (node->inputs[0], FALSE);

  if (!is_layer_norm (norm) || gs_node_behind_row_moves (old->inputs[0], FALSE)->n_uses > 0)
    return NULL;

  GsNode *x = gs_build_row_moves (graph, norm, node->inputs[0], norm->inputs[0]);
  GsNode *operands[GS_CONV_N_OPERANDS] = { gs_build_normalize (
                                               graph, x, 3, 1, norm->params.epsilon, NULL, NULL),
    scale_weights (graph, node->inputs[GS_CONV_WEIGHTS], norm->inputs[1]),
    build_shifted_bias (graph, node, norm->inputs[2]), node->inputs[GS_CONV_RESIDUAL],
    node->inputs[GS_CONV_SLOPES] };

  return are_usable (operands[GS_CONV_WEIGHTS], operands[GS_CONV_BIAS])
      ? gs_build_like (graph, node, operands)
      : NULL;
}

/* Only a normalisation that nothing else reads is stripped, or it would be computed twice. */
GsGraph *
gs_graph_pass_strip_normalisations (const GsGraph *graph)
{
  g_autoptr (GsGraph) counted = gs_graph_copy (graph);

  for (guint id = counted->nodes->len; id-- > 0;) {
    const GsNode *node = gs_graph_node (counted, id);

    if (gs_node_moves_rows (node) ? node->n_uses == 0
                                  : gs_node_is_pointwise_conv (node) && !gs_node_needs_fp32 (node))
      node->inputs[0]->n_uses--;
  }
  return gs_graph_rewrite (counted, (GsRule[]){ take_scale_and_bias, NULL });
}
