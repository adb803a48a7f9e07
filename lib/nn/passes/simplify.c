/* Gives operators their cheapest form, and reorders those that commute. */
#include "nn/passes/rewrite.h"

/* Flattening copies the operand list, so a long chain of joins would take quadratic time. */
#define MAX_FLATTENED_OPERANDS 16

static GsNode *
global_pool (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  const GsWindow *w = &node->params.window;

  if (node->op != GS_OP_POOL || node->params.pool == GS_POOL_ARGMAX)
    return NULL;
  if (gs_window_is_pointwise (w))
    return gs_build_retype (graph, node->inputs[0], node->type);
  for (int i = 0; i < 2; i++)
    if (node->shape.dims[1 + i] != 1 || w->dilation[i] != 1 ||
        w->kernel[i] - w->pad_begin[i] < node->inputs[0]->shape.dims[1 + i])
      return NULL;
  return gs_build_reduce (graph, node->params.pool == GS_POOL_MAX ? GS_REDUCE_MAX : GS_REDUCE_MEAN,
      node->inputs[0], 1, 2);
}

static GsNode *
resize_of_one_pixel (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  if (node->op != GS_OP_RESIZE || gs_shape_span (&node->inputs[0]->shape, 1, 3) != 1)
    return NULL;
  return gs_build_expand (graph, gs_build_retype (graph, node->inputs[0], node->type), node->shape);
}

static GsNode *
pointwise_deconv (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  if (node->op != GS_OP_DECONV || !gs_window_is_pointwise (&node->params.window))
    return NULL;
  return gs_build_node (graph, GS_OP_CONV, &node->params, node->inputs, node->n_inputs, NULL);
}

/* A resize's weights sum to 1, so a pointwise convolution may go first, on fewer pixels. */
static GsNode *
convolve_before_enlarging (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  if (node->op != GS_OP_CONV || !gs_window_is_pointwise (&node->params.window) ||
      node->params.activation.kind != GS_UNARY_NONE || node->inputs[GS_CONV_RESIDUAL])
    return NULL;

  const GsNode *resize = node->inputs[0];
  if (resize->op != GS_OP_RESIZE || !gs_node_is_private (resize) ||
      gs_shape_count (&resize->inputs[0]->shape) >= gs_shape_count (&resize->shape) ||
      node->shape.dims[3] > 2 * resize->shape.dims[3])
    return NULL;
  return gs_build_on (graph, resize, gs_build_on (graph, node, resize->inputs[0]));
}

static gboolean
only_repeats (const GsNode *node)
{
  const GsWalk *walk = &node->params.walk;

  for (int axis = 0; node->op == GS_OP_COPY && axis < node->shape.rank; axis++) {
    int size = node->inputs[0]->shape.dims[axis];
    if (walk->axes[axis] != axis ||
        (size != 1 && (size != node->shape.dims[axis] || walk->step[axis] != 1)))
      return FALSE;
  }
  return node->op == GS_OP_COPY;
}

static GsNode *
broadcast_instead_of_expanding (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  for (int i = 0; i < 2 && node->op == GS_OP_BINARY; i++) {
    GsNode *inputs[] = { node->inputs[0], node->inputs[1] };

    if (only_repeats (inputs[i]) && gs_shape_equal (&inputs[1 - i]->shape, &node->shape)) {
      inputs[i] = inputs[i]->inputs[0];
      return gs_build_like (graph, node, inputs);
    }
  }
  return NULL;
}

static GsNode *
copy_that_moves_nothing (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  return gs_node_keeps_order (node) ? gs_build_reshape (graph, node->inputs[0], node->shape) : NULL;
}

static gboolean
is_nested_concat (const GsNode *node, const GsNode *part)
{
  return part->op == GS_OP_CONCAT && part->params.axis == node->params.axis &&
      gs_node_is_private (part) && part->n_inputs + node->n_inputs <= MAX_FLATTENED_OPERANDS;
}

static GsNode *
flatten_concat (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  if (node->op != GS_OP_CONCAT)
    return NULL;

  g_autoptr (GPtrArray) parts = g_ptr_array_new ();
  for (guint i = 0; i < node->n_inputs; i++) {
    GsNode *part = node->inputs[i];
    gboolean nested = is_nested_concat (node, part);

    for (guint j = 0; j < (nested ? part->n_inputs : 1); j++)
      g_ptr_array_add (parts, nested ? part->inputs[j] : part);
  }
  return gs_build_concat (graph, (GsNode **) parts->pdata, parts->len, node->params.axis);
}

/* What @node reshapes, if that has four axes and the same last one; else NULL. */
static GsNode *
behind_reshape (const GsNode *node)
{
  GsNode *x = node->op == GS_OP_RESHAPE && node->shape.rank > 0 ? node->inputs[0] : NULL;
  return x && gs_node_is_private (node) && x->shape.rank == 4 &&
          x->shape.dims[3] == node->shape.dims[node->shape.rank - 1]
      ? x
      : NULL;
}

/* @operand of @node, for the same operator in @shape; or NULL if it would not broadcast there. */
static GsNode *
reshape_operand (GsGraph *graph, const GsNode *node, GsNode *operand, GsShape shape)
{
  int last = node->shape.rank - 1;

  if (gs_shape_equal (&operand->shape, &node->shape))
    return gs_build_reshape (graph, operand, shape);
  if (gs_shape_span (&operand->shape, 0, last) == 1)
    return gs_build_reshape (graph, operand, GS_SHAPE (1, 1, 1, operand->shape.dims[last]));
  return NULL;
}

/* A matrix product is a convolution and a reshape. Its bias, activation and residual go before the
 * reshape, where they can be fused. */
static GsNode *
sink_reshape (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  for (guint i = 0; i < node->n_inputs && (node->op == GS_OP_UNARY || node->op == GS_OP_BINARY);
       i++) {
    GsNode *x = behind_reshape (node->inputs[i]), *inputs[2] = { x, x };

    if (!x || !gs_shape_equal (&node->inputs[i]->shape, &node->shape))
      continue;
    if (node->op == GS_OP_BINARY &&
        !(inputs[1 - i] = reshape_operand (graph, node, node->inputs[1 - i], x->shape)))
      continue;
    return gs_build_reshape (graph, gs_build_like (graph, node, inputs), node->shape);
  }
  return NULL;
}

GsGraph *
gs_graph_pass_simplify (const GsGraph *graph)
{
  return gs_graph_rewrite (graph,
      (GsRule[]){ global_pool, resize_of_one_pixel, pointwise_deconv, convolve_before_enlarging,
          broadcast_instead_of_expanding, copy_that_moves_nothing, flatten_concat, sink_reshape,
          NULL });
}
