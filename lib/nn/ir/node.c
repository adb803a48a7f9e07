/* Adds constants and nodes to a graph, leaving out those that would do nothing. */
#include "nn/ir/graph-private.h"

#include <string.h>

/* Weights pass through a few folded operators each: conversion, transposition, scaling. */
#define FOLDS_PER_WEIGHT 8
/* Shape arithmetic is folded whatever the budget. */
#define ALWAYS_FOLDED 256
/* A tensor that is larger than its operands is kept only up to this many elements. */
#define MAX_FOLDED_GROWTH (4 << 20)

static gboolean
reserve (GsGraph *graph, const GsShape *shape)
{
  if (!gs_graph_check_shape (graph, shape))
    return FALSE;
  graph->constant_bytes += gs_shape_count (shape) * sizeof (float);
  if (graph->constant_bytes > GS_MAX_CONSTANT_BYTES)
    gs_graph_fail (graph, GS_ERROR_UNSUPPORTED, "the weights are past the limit of %u GiB",
        (guint) (GS_MAX_CONSTANT_BYTES >> 30));
  return !graph->error;
}

gpointer
gs_graph_allocate (GsGraph *graph, const GsShape *shape, gsize element_size)
{
  if (!reserve (graph, shape))
    return NULL;

  gpointer memory = g_try_malloc0_n (MAX (gs_shape_count (shape), 1), element_size);
  if (!memory)
    gs_graph_fail (
        graph, GS_ERROR_NO_MEMORY, "no memory for a tensor of %s", gs_shape_text (shape).text);
  return memory;
}

/* Takes the references to @data and @wide. */
static GsNode *
append_constant (GsGraph *graph, GsType type, GsShape shape, GBytes *data, GBytes *wide)
{
  GsNode constant = { .op = GS_OP_CONSTANT, .shape = shape, .data = data, .wide = wide };

  constant.type = gs_type_is_float (type) ? GS_TYPE_F32 : type;
  GsNode *node = graph->error ? NULL : gs_graph_append (graph, &constant);
  g_clear_pointer (&data, g_bytes_unref);
  g_clear_pointer (&wide, g_bytes_unref);
  return node;
}

GsNode *
gs_build_constant_take (GsGraph *graph, GsShape shape, float *values)
{
  if (!values)
    return NULL;
  return append_constant (graph, GS_TYPE_F32, shape,
      g_bytes_new_take (values, gs_shape_count (&shape) * sizeof (float)), NULL);
}

static GBytes *
widen (GsGraph *graph, GsType type, const GsShape *shape, gconstpointer data)
{
  double *values = gs_graph_allocate (graph, shape, sizeof (double));
  gsize count = gs_shape_count (shape);

  for (gsize i = 0; values && i < count; i++)
    values[i] = gs_type_load (type, data, i);
  return values ? g_bytes_new_take (values, count * sizeof (double)) : NULL;
}

GsNode *
gs_build_constant (GsGraph *graph, GsType type, GsShape shape, gconstpointer data)
{
  float *values = gs_graph_allocate (graph, &shape, sizeof (float));
  gboolean rounded = FALSE;

  if (!values)
    return NULL;

  gsize count = gs_shape_count (&shape);
  if (data && type == GS_TYPE_F32) {
    memcpy (values, data, count * sizeof (float));
  } else if (data) {
    for (gsize i = 0; i < count; i++) {
      double value = gs_type_load (type, data, i);
      values[i] = (float) value;
      rounded |= values[i] != value;
    }
  }
  graph->fold_budget += data ? (gint64) count * FOLDS_PER_WEIGHT : 0;
  return append_constant (graph, type, shape, g_bytes_new_take (values, count * sizeof (float)),
      rounded && !gs_type_is_float (type) ? widen (graph, type, &shape, data) : NULL);
}

GsNode *
gs_build_scalar (GsGraph *graph, double value)
{
  return gs_build_constant (graph, GS_TYPE_F64, (GsShape){ 0 }, &value);
}

double
gs_node_get_element (const GsNode *constant, gsize index)
{
  return constant->wide ? ((const double *) g_bytes_get_data (constant->wide, NULL))[index]
                        : gs_node_floats (constant)[index];
}

/* @constant's elements under @like's shape and type. */
static GsNode *
share_constant (GsGraph *graph, const GsNode *constant, const GsNode *like)
{
  gboolean wide = constant->wide && like->type != GS_TYPE_F32;
  return append_constant (graph, like->type, like->shape, g_bytes_ref (constant->data),
      wide ? g_bytes_ref (constant->wide) : NULL);
}

GsWalk
gs_walk_identity (int rank)
{
  GsWalk walk = { 0 };
  for (int axis = 0; axis < rank; axis++) {
    walk.axes[axis] = axis;
    walk.step[axis] = 1;
  }
  return walk;
}

gboolean
gs_node_is_transpose (const GsNode *node)
{
  const GsWalk *walk = &node->params.walk;

  for (int axis = 0; node->op == GS_OP_COPY && axis < node->shape.rank; axis++)
    if (walk->step[axis] != 1 ||
        node->shape.dims[axis] != node->inputs[0]->shape.dims[walk->axes[axis]])
      return FALSE;
  return node->op == GS_OP_COPY;
}

gboolean
gs_node_keeps_order (const GsNode *node)
{
  int previous = -1;

  if (!gs_node_is_transpose (node))
    return node->op == GS_OP_RESHAPE;
  for (int axis = 0; axis < node->shape.rank; axis++) {
    if (node->shape.dims[axis] == 1)
      continue;
    if (node->params.walk.axes[axis] < previous)
      return FALSE;
    previous = node->params.walk.axes[axis];
  }
  return TRUE;
}

gboolean
gs_window_is_pointwise (const GsWindow *w)
{
  return w->kernel[0] == 1 && w->kernel[1] == 1 && w->stride[0] == 1 && w->stride[1] == 1 &&
      !w->pad_begin[0] && !w->pad_begin[1] && !w->pad_end[0] && !w->pad_end[1];
}

gboolean
gs_node_is_pointwise_conv (const GsNode *node)
{
  return node->op == GS_OP_CONV && node->params.groups == 1 &&
      gs_window_is_pointwise (&node->params.window);
}

/* A copy of a copy is one copy, and a reshape of a reshape one reshape. */
static void
absorb_operand (GsNode *node, GsNode **operand)
{
  const GsNode *first = *operand;

  if (first->op != node->op || (node->op != GS_OP_COPY && node->op != GS_OP_RESHAPE))
    return;
  for (int axis = 0; node->op == GS_OP_COPY && axis < node->shape.rank; axis++) {
    const GsWalk *inner = &first->params.walk;
    GsWalk *walk = &node->params.walk;
    int middle = walk->axes[axis];

    walk->axes[axis] = inner->axes[middle];
    walk->start[axis] = inner->start[middle] + walk->start[axis] * inner->step[middle];
    walk->step[axis] = node->shape.dims[axis] == 1 ? 1 : walk->step[axis] * inner->step[middle];
  }
  *operand = first->inputs[0];
}

static gboolean
only_retypes (const GsNode *node)
{
  return node->op == GS_OP_UNARY && node->params.activation.kind == GS_UNARY_NONE;
}

static gboolean
changes_nothing (const GsNode *node)
{
  const GsNode *x = node->inputs[0];

  if (!gs_shape_equal (&node->shape, &x->shape) || node->type != x->type)
    return FALSE;
  return gs_node_keeps_order (node) || only_retypes (node) || node->op == GS_OP_PAD ||
      node->op == GS_OP_CONCAT;
}

static gboolean
should_fold (GsGraph *graph, const GsNode *node)
{
  guint64 count = gs_shape_count (&node->shape), operands = 0;

  for (guint i = 0; i < node->n_inputs; i++) {
    if (node->inputs[i] && node->inputs[i]->op != GS_OP_CONSTANT)
      return FALSE;
    operands += node->inputs[i] ? gs_shape_count (&node->inputs[i]->shape) : 0;
  }

  double work = MAX (gs_node_estimate_work (node), (double) operands);
  if (work > ALWAYS_FOLDED &&
      (work > (double) graph->fold_budget || count > MAX (operands, MAX_FOLDED_GROWTH)))
    return FALSE;
  graph->fold_budget -= (gint64) work;
  return TRUE;
}

static GsNode *
fold (GsGraph *graph, GsNode *node)
{
  if (!reserve (graph, &node->shape))
    return NULL;
  if (!graph->fold (node))
    return gs_graph_fail (graph, GS_ERROR_NO_MEMORY, "no memory for a tensor of %s",
        gs_shape_text (&node->shape).text);
  return append_constant (graph, node->type, node->shape, node->data, node->wide);
}

GsNode *
gs_build_node (GsGraph *graph, GsOp op, const GsParams *params, GsNode *const *inputs,
    guint n_inputs, const GsShape *shape)
{
  GsNode node = { .op = op, .n_inputs = n_inputs, .inputs = (GsNode **) inputs };

  if (graph->error)
    return NULL;
  if (params)
    node.params = *params;
  if (shape)
    node.shape = *shape;
  if (!gs_node_infer (graph, &node))
    return NULL;
  if (gs_shape_count (&node.shape) == 0)
    return gs_build_constant (graph, node.type, node.shape, NULL);

  GsNode *operand = inputs[0];
  if (n_inputs == 1) {
    absorb_operand (&node, &operand);
    node.inputs = &operand;
  }
  if (changes_nothing (&node))
    return operand;
  if (operand->op == GS_OP_CONSTANT && (gs_node_keeps_order (&node) || only_retypes (&node)))
    return share_constant (graph, operand, &node);
  if (graph->fold && should_fold (graph, &node))
    return fold (graph, &node);
  return gs_graph_append (graph, &node);
}

GsNode *
gs_build_like (GsGraph *graph, const GsNode *node, GsNode *const *inputs)
{
  if (node->op != GS_OP_CONSTANT)
    return gs_build_node (graph, node->op, &node->params, inputs, node->n_inputs, &node->shape);
  graph->fold_budget += (gint64) gs_shape_count (&node->shape) * FOLDS_PER_WEIGHT;
  return share_constant (graph, node, node);
}
