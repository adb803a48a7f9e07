#include "nn/ir/graph.h"

static void
describe_window (GString *text, const GsParams *params)
{
  const GsWindow *window = &params->window;

  g_string_append_printf (text, " %dx%d", window->kernel[0], window->kernel[1]);
  if (window->stride[0] > 1 || window->stride[1] > 1)
    g_string_append_printf (text, "/%d", MAX (window->stride[0], window->stride[1]));
  if (window->dilation[0] > 1 || window->dilation[1] > 1)
    g_string_append_printf (text, " dilation %d", MAX (window->dilation[0], window->dilation[1]));
  if (params->groups > 1)
    g_string_append_printf (text, " groups %d", params->groups);
}

static void
describe_ending (GString *text, const GsNode *node)
{
  gboolean conv = gs_node_is_conv (node);
  gboolean residual = conv && node->inputs[GS_CONV_RESIDUAL];

  if (residual && node->params.residual_first)
    g_string_append (text, " add");
  if (conv && node->inputs[GS_CONV_SLOPES])
    g_string_append (text, " prelu");
  else if (node->params.activation.kind != GS_UNARY_NONE)
    g_string_append_printf (text, " %s", gs_unary_name (node->params.activation.kind));
  if (residual && !node->params.residual_first)
    g_string_append (text, " add");
}

char *
gs_node_describe (const GsNode *node)
{
  const GsParams *params = &node->params;
  GString *text = g_string_new (gs_op_name (node->op));

  if (node->op == GS_OP_BINARY)
    g_string_assign (text, gs_binary_name (params->binary));
  if (node->op == GS_OP_POOL)
    g_string_append_printf (text, " %s", gs_pool_name (params->pool));
  if (node->op == GS_OP_REDUCE)
    g_string_append_printf (text, " %s", gs_reduce_name (params->reduce));
  if (node->op == GS_OP_ATTENTION) {
    g_string_append_printf (text, " to %d keys%s", node->inputs[GS_ATTENTION_KEYS]->shape.dims[1],
        node->inputs[GS_ATTENTION_BIAS] ? " biased" : "");
  }
  if (params->top_k.smallest)
    g_string_append (text, " smallest");
  if (params->window.kernel[0])
    describe_window (text, params);
  if (params->n_axes > 1)
    g_string_append_printf (text, " axes %d-%d", params->axis, params->axis + params->n_axes - 1);
  else if (gs_op_traits (node->op)->has_axis)
    g_string_append_printf (text, " axis %d", params->axis);
  describe_ending (text, node);
  g_string_append_printf (text, " -> %s", gs_shape_text (&node->shape).text);
  if (node->type != GS_TYPE_F32)
    g_string_append_printf (text, " %s", gs_type_name (node->type));
  if (node->precise)
    g_string_append (text, " precise");
  return g_string_free (text, FALSE);
}

static void
print_ports (GString *text, const char *direction, const GArray *ports)
{
  for (guint i = 0; i < ports->len; i++) {
    const GsPort *port = &g_array_index (ports, GsPort, i);
    g_string_append_printf (text, "%s '%s' %s %s is %%%u\n", direction, port->name,
        gs_type_name (port->type), gs_shape_text (&port->shape).text, port->node->id);
  }
}

char *
gs_graph_print (const GsGraph *graph)
{
  GString *text = g_string_new (NULL);

  print_ports (text, "input", graph->inputs);
  for (guint id = 0; id < graph->nodes->len; id++) {
    const GsNode *node = gs_graph_node (graph, id);
    g_autofree char *description = gs_node_describe (node);

    g_string_append_printf (text, "%%%u = %s", id, description);
    for (guint i = 0; i < node->n_inputs; i++)
      if (node->inputs[i])
        g_string_append_printf (text, "%s%%%u", i ? " " : " of ", node->inputs[i]->id);
    g_string_append_printf (text, "%s%s\n", *node->name ? "  # " : "", node->name);
  }
  print_ports (text, "output", graph->outputs);
  return g_string_free (text, FALSE);
}
