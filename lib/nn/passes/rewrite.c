#include "nn/passes/rewrite.h"

#include "nn/eval/eval.h"

GsGraph *
gs_rewrite_begin (const GsGraph *old)
{
  GsGraph *graph = gs_graph_new ();
  g_array_append_vals (graph->states, old->states->data, old->states->len);
  graph->batch = old->batch;
  return graph;
}

void
gs_rewrite_copy_port (GsGraph *graph, GArray *ports, const GsPort *old, GsNode *node)
{
  GsPort port = *old;
  port.name = g_string_chunk_insert (graph->names, old->name);
  port.node = node;
  g_array_append_val (ports, port);
}

static GsNode *
apply_rules (GsGraph *graph, const GsNode *node, const GsNode *old, const GsRule *rules)
{
  GsNode *result = NULL;

  /* Rules compute new weights with the graph's own operators. */
  graph->fold = gs_eval_fold;
  for (; node->op != GS_OP_CONSTANT && *rules && !result && !graph->error; rules++)
    result = (*rules) (graph, node, old);
  graph->fold = NULL;
  return result ? result : gs_build_like (graph, node, node->inputs);
}

static GsNode *
rewrite_node (GsGraph *graph, const GsNode *old, GsNode *const *map, const GsRule *rules)
{
  g_autofree GsNode **inputs = g_new0 (GsNode *, old->n_inputs + 1);
  guint first_new = graph->nodes->len;
  GsNode node = *old;

  for (guint i = 0; i < old->n_inputs; i++)
    inputs[i] = old->inputs[i] ? map[old->inputs[i]->id] : NULL;
  node.inputs = inputs;

  GsNode *result = old->op == GS_OP_INPUT ? gs_build_input (graph, old->type, old->shape)
                                          : apply_rules (graph, &node, old, rules);
  if (!result)
    return NULL;
  /* A node that vanishes hands its readers to its operand, and stops being one itself. */
  result->n_uses += old->n_uses - (result->id < first_new && result == inputs[0]);
  result->precise |= old->precise;
  return result;
}

GsGraph *
gs_graph_rewrite (const GsGraph *old, const GsRule *rules)
{
  GsGraph *graph = gs_rewrite_begin (old);
  g_autofree GsNode **map = g_new0 (GsNode *, old->nodes->len + 1);

  for (guint id = 0; id < old->nodes->len && !graph->error; id++) {
    gs_graph_set_layer (graph, gs_graph_node (old, id)->name);
    map[id] = rewrite_node (graph, gs_graph_node (old, id), map, rules);
  }
  for (guint i = 0; i < old->inputs->len; i++)
    gs_rewrite_copy_port (
        graph, graph->inputs, gs_graph_input (old, i), map[gs_graph_input (old, i)->node->id]);
  for (guint i = 0; i < old->outputs->len; i++)
    gs_rewrite_copy_port (
        graph, graph->outputs, gs_graph_output (old, i), map[gs_graph_output (old, i)->node->id]);
  return graph;
}

gboolean
gs_node_is_uniform (const GsNode *node, float *value)
{
  gsize count = gs_shape_count (&node->shape);

  if (node->op != GS_OP_CONSTANT || count == 0)
    return FALSE;

  const float *values = gs_node_floats (node);
  for (gsize i = 0; i < count; i++)
    if (values[i] != values[0])
      return FALSE;
  *value = values[0];
  return TRUE;
}

gboolean
gs_node_is_per_channel (const GsNode *node, const GsNode *x)
{
  int last = x->shape.rank - 1;
  return node->op == GS_OP_CONSTANT && last >= 0 && gs_shape_span (&node->shape, 0, last) == 1 &&
      (node->shape.dims[last] == 1 || node->shape.dims[last] == x->shape.dims[last]);
}

GsNode *
gs_build_channel_vector (GsGraph *graph, GsNode *constant, const GsNode *x)
{
  GsShape flat = GS_SHAPE ((int) gs_shape_count (&constant->shape));
  return gs_build_expand (
      graph, gs_build_reshape (graph, constant, flat), GS_SHAPE (x->shape.dims[x->shape.rank - 1]));
}

gboolean
gs_node_is_plain_normalize (const GsNode *node)
{
  float scale, bias;
  return node->op == GS_OP_NORMALIZE && gs_node_is_uniform (node->inputs[1], &scale) &&
      scale == 1 && gs_node_is_uniform (node->inputs[2], &bias) && bias == 0;
}

GsNode *
gs_build_on (GsGraph *graph, const GsNode *node, GsNode *operand)
{
  g_autofree GsNode **inputs = g_memdup2 (node->inputs, node->n_inputs * sizeof (GsNode *));
  inputs[0] = operand;
  return gs_build_like (graph, node, inputs);
}
