#include "base/escape.h"
#include "nn/ir/graph-private.h"

#include <string.h>

#define INITIAL_FOLD_BUDGET (4 << 20)

static void
node_free (gpointer data)
{
  GsNode *node = data;
  g_clear_pointer (&node->data, g_bytes_unref);
  g_clear_pointer (&node->wide, g_bytes_unref);
  g_free (node->inputs);
  g_free (node);
}

GsGraph *
gs_graph_new (void)
{
  GsGraph *self = g_atomic_rc_box_new0 (GsGraph);
  self->nodes = g_ptr_array_new ();
  self->inputs = g_array_new (FALSE, TRUE, sizeof (GsPort));
  self->outputs = g_array_new (FALSE, TRUE, sizeof (GsPort));
  self->states = g_array_new (FALSE, TRUE, sizeof (GsState));
  self->names = g_string_chunk_new (4096);
  self->batch = 1;
  self->layer = "";
  self->fold_budget = INITIAL_FOLD_BUDGET;
  return self;
}

GsGraph *
gs_graph_ref (GsGraph *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
graph_clear (gpointer data)
{
  GsGraph *self = data;
  g_ptr_array_set_free_func (self->nodes, node_free);
  g_ptr_array_unref (self->nodes);
  g_array_unref (self->inputs);
  g_array_unref (self->outputs);
  g_array_unref (self->states);
  g_string_chunk_free (self->names);
  g_clear_error (&self->error);
  g_free (self->key);
}

void
gs_graph_unref (GsGraph *self)
{
  g_atomic_rc_box_release_full (self, graph_clear);
}

void
gs_graph_set_layer (GsGraph *self, const char *name)
{
  g_autofree char *shown = gs_printable (name, -1);
  self->layer = g_string_chunk_insert (self->names, shown);
}

GsNode *
gs_graph_fail (GsGraph *self, GsError code, const char *format, ...)
{
  va_list args;

  va_start (args, format);
  if (!self->error)
    self->error = g_error_new_valist (GS_ERROR, code, format, args);
  va_end (args);
  return NULL;
}

gboolean
gs_graph_check_shape (GsGraph *self, const GsShape *shape)
{
  if (!gs_shape_is_valid (shape))
    gs_graph_fail (self, GS_ERROR_UNSUPPORTED,
        "a tensor of shape %s has a negative size or is past the limit of %d elements",
        gs_shape_text (shape).text, GS_MAX_ELEMENTS);
  return !self->error;
}

GsNode *
gs_graph_append (GsGraph *self, const GsNode *node)
{
  if (self->nodes->len >= GS_MAX_NODES)
    return gs_graph_fail (
        self, GS_ERROR_UNSUPPORTED, "the graph is past the limit of %d operations", GS_MAX_NODES);

  GsNode *copy = g_memdup2 (node, sizeof *node);
  copy->id = self->nodes->len;
  copy->name = self->layer;
  copy->n_uses = 0;
  copy->inputs = g_memdup2 (node->inputs, node->n_inputs * sizeof (GsNode *));
  copy->data = node->data ? g_bytes_ref (node->data) : NULL;
  copy->wide = node->wide ? g_bytes_ref (node->wide) : NULL;
  g_ptr_array_add (self->nodes, copy);
  return copy;
}

static void
add_port (GsGraph *self, GArray *ports, const char *name, GsType type, GsNode *node)
{
  GsPort port = {
    .name = g_string_chunk_insert (self->names, name),
    .type = type,
    .shape = node->shape,
    .node = node,
  };

  for (int axis = 0; axis < node->shape.rank; axis++)
    port.axes[axis] = axis;
  g_array_append_val (ports, port);
}

GsNode *
gs_build_input (GsGraph *self, GsType type, GsShape shape)
{
  GsNode input = { .op = GS_OP_INPUT, .shape = shape };

  input.type = gs_type_is_float (type) ? GS_TYPE_F32 : type;
  return gs_graph_check_shape (self, &shape) ? gs_graph_append (self, &input) : NULL;
}

GsNode *
gs_graph_add_input (GsGraph *self, const char *name, GsType type, GsShape shape)
{
  gs_graph_set_layer (self, name);

  GsNode *node = gs_build_input (self, type, shape);
  if (node)
    add_port (self, self->inputs, name, type, node);
  return node;
}

void
gs_graph_add_output (GsGraph *self, const char *name, GsType type, GsNode *node)
{
  if (!self->error)
    add_port (self, self->outputs, name, type, node);
}

/* Executors write each output to memory of its own, so it needs an operator of its own. */
static void
separate_outputs (GsGraph *self)
{
  g_autoptr (GHashTable) taken = g_hash_table_new (NULL, NULL);

  for (guint i = 0; i < self->outputs->len && !self->error; i++) {
    GsPort *port = gs_graph_output (self, i);
    GsNode *node = port->node;

    if (!gs_op_traits (node->op)->leaf && g_hash_table_add (taken, node))
      continue;
    GsNode copy = { .op = GS_OP_COPY, .shape = node->shape, .type = node->type, .n_inputs = 1 };
    copy.inputs = &node;
    copy.precise = node->precise;
    copy.params.walk = gs_walk_identity (node->shape.rank);
    gs_graph_set_layer (self, port->name);
    port->node = gs_graph_append (self, &copy);
  }
}

static void
count_uses (GsGraph *self)
{
  for (guint id = 0; id < self->nodes->len; id++)
    gs_graph_node (self, id)->n_uses = 0;
  for (guint i = 0; i < self->outputs->len; i++)
    gs_graph_output (self, i)->node->n_uses++;
  for (guint id = self->nodes->len; id-- > 0;) {
    const GsNode *node = gs_graph_node (self, id);
    for (guint i = 0; node->n_uses > 0 && i < node->n_inputs; i++)
      if (node->inputs[i])
        node->inputs[i]->n_uses++;
  }
}

static void
drop_unused (GsGraph *self)
{
  guint n_kept = 0;

  for (guint id = 0; id < self->nodes->len; id++) {
    GsNode *node = gs_graph_node (self, id);
    if (node->n_uses == 0 && node->op != GS_OP_INPUT) {
      node_free (node);
      continue;
    }
    if (gs_shape_count (&node->shape) == 0)
      gs_graph_fail (self, GS_ERROR_UNSUPPORTED, "tensor '%s' is empty (%s)", node->name,
          gs_shape_text (&node->shape).text);
    node->id = n_kept;
    self->nodes->pdata[n_kept++] = node;
  }
  g_ptr_array_set_size (self->nodes, (gint) n_kept);
}

gboolean
gs_graph_finish (GsGraph *self, GError **error)
{
  separate_outputs (self);
  if (!self->error) {
    count_uses (self);
    drop_unused (self);
  }
  if (self->error)
    g_propagate_error (error, g_error_copy (self->error));
  return !self->error;
}

static void
copy_ports (GsGraph *self, GArray *to, const GArray *from)
{
  for (guint i = 0; i < from->len; i++) {
    GsPort port = g_array_index (from, GsPort, i);
    port.name = g_string_chunk_insert (self->names, port.name);
    port.node = gs_graph_node (self, port.node->id);
    g_array_append_val (to, port);
  }
}

GsGraph *
gs_graph_copy (const GsGraph *graph)
{
  GsGraph *self = gs_graph_new ();

  for (guint id = 0; id < graph->nodes->len; id++) {
    const GsNode *node = gs_graph_node (graph, id);
    self->layer = g_string_chunk_insert (self->names, node->name);
    GsNode *copy = gs_graph_append (self, node);
    copy->n_uses = node->n_uses;
    for (guint i = 0; i < node->n_inputs; i++)
      copy->inputs[i] = node->inputs[i] ? gs_graph_node (self, node->inputs[i]->id) : NULL;
  }
  copy_ports (self, self->inputs, graph->inputs);
  copy_ports (self, self->outputs, graph->outputs);
  g_array_append_vals (self->states, graph->states->data, graph->states->len);
  self->optimised = graph->optimised;
  self->batch = graph->batch;
  return self;
}

GsExtents
gs_node_get_extents (const GsNode *node)
{
  const GsShape *shape = node->op == GS_OP_CONCAT ? &node->shape : &node->inputs[0]->shape;
  int from = node->params.axis, to = from + MAX (node->params.n_axes, 1);

  return (GsExtents){
    gs_shape_span (shape, 0, from),
    gs_shape_span (shape, from, to),
    gs_shape_span (shape, to, shape->rank),
  };
}

gssize
gs_node_get_view (const GsNode *node, const gssize *input_strides, gssize *strides)
{
  const GsWalk *walk = &node->params.walk;
  gssize offset = 0;

  for (int axis = 0; axis < node->shape.rank; axis++) {
    offset += walk->start[axis] * input_strides[walk->axes[axis]];
    strides[axis] = walk->step[axis] * input_strides[walk->axes[axis]];
  }
  return offset;
}

guint64
gs_node_count_macs (const GsNode *node)
{
  guint64 count = gs_shape_count (&node->shape);

  if (node->op == GS_OP_MATMUL)
    return count * node->inputs[0]->shape.dims[2];
  if (node->op == GS_OP_ATTENTION) {
    return (count + gs_shape_count (&node->inputs[GS_ATTENTION_QUERIES]->shape)) *
        node->inputs[GS_ATTENTION_KEYS]->shape.dims[1];
  }
  if (!gs_node_is_conv (node))
    return 0;

  const GsShape *pixels = node->op == GS_OP_CONV ? &node->shape : &node->inputs[0]->shape;
  return (guint64) gs_shape_span (pixels, 0, 3) *
      gs_shape_count (&node->inputs[GS_CONV_WEIGHTS]->shape);
}

guint64
gs_graph_count_macs (const GsGraph *self)
{
  guint64 macs = 0;
  for (guint id = 0; id < self->nodes->len; id++)
    macs += gs_node_count_macs (gs_graph_node (self, id));
  return macs;
}

double
gs_node_estimate_work (const GsNode *node)
{
  const int *kernel = node->params.window.kernel;
  double taps = MAX ((double) kernel[0] * kernel[1], 1);

  if (node->op == GS_OP_TOP_K)
    return (double) gs_shape_count (&node->inputs[0]->shape) *
        g_bit_storage (gs_node_get_extents (node).n);
  if (node->op == GS_OP_RESIZE)
    taps = (double) node->inputs[GS_RESIZE_ROWS]->shape.dims[1] *
        node->inputs[GS_RESIZE_COLUMNS]->shape.dims[1];
  /* A multiply-add in a dot product is far cheaper than a visit. */
  return (double) gs_shape_count (&node->shape) * taps + (double) gs_node_count_macs (node) / 4;
}
