/* Turns a graph for one item into a graph for many.
 *
 * A tensor that depends on an input becomes its items one after another, so that a reshape shows it
 * in either of two ways. Merged, the items lengthen axis 0: that suits every operator which treats
 * the positions along that axis alike and apart, as convolutions do. For any other they are lifted
 * onto a new axis in front. All other tensors, the weights among them, stay single. */
#include "nn/passes/rewrite.h"

/* An operand in the new graph. */
typedef struct {
  GsNode *node;
  gboolean varies;
  GsShape item;
} Operand;

typedef struct {
  GsGraph *graph;
  int batch;
} Batcher;

/* ---- Ways of showing a tensor ---- */

static GsShape
lifted (GsShape item, int count)
{
  GsShape shape = GS_SHAPE (count, 1);

  for (int axis = 0; axis < item.rank; axis++)
    shape.dims[axis + 1] = item.dims[axis];
  shape.rank = MAX (item.rank, 1) + 1;
  return shape;
}

static GsShape
merged (GsShape item, int count)
{
  if (item.rank < 2)
    return lifted (item, count);
  item.dims[0] = (int) MIN ((gint64) item.dims[0] * count, G_MAXINT);
  return item;
}

static GsNode *
keep_precise (GsNode *node, const GsNode *like)
{
  if (node && like)
    node->precise |= like->precise;
  return node;
}

static GsNode *
show (GsGraph *graph, GsNode *x, GsShape shape)
{
  if (!x || gs_shape_equal (&x->shape, &shape))
    return x;
  return keep_precise (gs_build_reshape (graph, x, shape), x);
}

/* @operand for every item, whether it varies or not, and @copies times for each. */
static GsNode *
spread (const Batcher *self, const Operand *operand, int copies)
{
  if (operand->varies && copies == 1)
    return operand->node;

  const int last = MAX (operand->item.rank - 1, 0);
  const int rows = (int) gs_shape_span (&operand->item, 0, last);
  const int channels = MAX (operand->item.dims[last], 1);
  GsNode *x = show (
      self->graph, operand->node, GS_SHAPE (operand->varies ? self->batch : 1, 1, rows, channels));

  return keep_precise (
      gs_build_expand (self->graph, x, GS_SHAPE (self->batch, copies, rows, channels)),
      operand->node);
}

/* ---- Operators ---- */

/* Weights and tables of taps, which every item shares as they are. */
static gboolean
is_parameter (const GsNode *node, guint index)
{
  if (gs_node_is_conv (node))
    return index != GS_CONV_INPUT && index != GS_CONV_RESIDUAL;
  return index > 0 && (node->op == GS_OP_RESIZE || node->op == GS_OP_NORMALIZE);
}

static gboolean
works_merged (const GsNode *node, const Operand *operands)
{
  const GsParams *params = &node->params;
  const gboolean same_length = node->shape.dims[0] == operands[0].item.dims[0];

  if (node->op == GS_OP_RESHAPE)
    return TRUE;
  if (node->shape.rank < 2)
    return FALSE;
  for (guint i = 0; gs_op_traits (node->op)->elementwise && i < node->n_inputs; i++)
    if (operands[i].item.dims[0] != (operands[i].varies ? node->shape.dims[0] : 1))
      return FALSE;
  if (node->op == GS_OP_COPY)
    return same_length && params->walk.axes[0] == 0 && params->walk.step[0] == 1;
  if (node->op == GS_OP_PAD)
    return same_length;
  return !gs_op_traits (node->op)->has_axis || params->axis > 0;
}

static GsParams
lift_params (const GsNode *node)
{
  const GsWalk *walk = &node->params.walk;
  GsParams params = node->params;

  params.axis += gs_op_traits (node->op)->has_axis;
  params.pad.before[0] = 0;
  if (node->op == GS_OP_COPY)
    params.walk = gs_walk_identity (MAX (node->shape.rank, 1) + 1);
  for (int axis = 0; axis < node->shape.rank; axis++) {
    params.pad.before[axis + 1] = node->params.pad.before[axis];
    if (node->op == GS_OP_COPY) {
      params.walk.axes[axis + 1] = walk->axes[axis] + 1;
      params.walk.start[axis + 1] = walk->start[axis];
      params.walk.step[axis + 1] = walk->step[axis];
    }
  }
  return params;
}

/* Operand @index as @node wants it, where its result is lifted or else merged. */
static GsNode *
prepare (const Batcher *self, const GsNode *node, guint index, const Operand *x, gboolean lift)
{
  GsShape item = x->item;
  int copies = 1;

  if (!x->node || is_parameter (node, index))
    return x->node;
  if (gs_op_traits (node->op)->elementwise && !x->varies)
    return lift ? show (self->graph, x->node, lifted (item, 1)) : x->node;
  if (node->op == GS_OP_GATHER && index == 1) {
    if (!x->varies && item.rank == 1)
      return x->node;
    lift = FALSE; /* each item brings its lists */
  }
  if (item.dims[0] == 1 &&
      (node->op == GS_OP_MATMUL || (node->op == GS_OP_ATTENTION && index == GS_ATTENTION_BIAS))) {
    if (!x->varies)
      return x->node;
    copies = item.dims[0] = node->shape.dims[0];
  }
  return show (self->graph, spread (self, x, copies), (lift ? lifted : merged) (item, self->batch));
}

static GsNode *
build_together (const Batcher *self, const GsNode *node, const Operand *operands, gboolean lift)
{
  g_autofree GsNode **inputs = g_new0 (GsNode *, node->n_inputs);
  const GsParams params = lift ? lift_params (node) : node->params;
  const GsShape shape = (lift ? lifted : merged) (node->shape, self->batch);

  for (guint i = 0; i < node->n_inputs; i++)
    inputs[i] = prepare (self, node, i, &operands[i], lift);
  return gs_build_node (self->graph, node->op, &params, inputs, node->n_inputs, &shape);
}

/* Operand @x of item @index alone. */
static GsNode *
take_item (const Batcher *self, const Operand *x, int index)
{
  if (!x->varies)
    return x->node;

  GsNode *all =
      show (self->graph, x->node, GS_SHAPE (self->batch, (int) gs_shape_count (&x->item)));
  GsNode *one = keep_precise (gs_build_slice (self->graph, all, 0, index, 1, 1), x->node);
  return show (self->graph, one, x->item);
}

static GsNode *
build_alone (const Batcher *self, const GsNode *node, const Operand *operands, int index)
{
  g_autofree GsNode **inputs = g_new0 (GsNode *, node->n_inputs + 1);

  for (guint i = 0; i < node->n_inputs; i++)
    inputs[i] = take_item (self, &operands[i], index);
  return keep_precise (gs_build_like (self->graph, node, inputs), node);
}

/* For a tensor with no axis to spare. The graph then has tensors that hold only one item. */
static GsNode *
build_one_by_one (const Batcher *self, const GsNode *node, const Operand *operands)
{
  g_autofree GsNode **results = g_new0 (GsNode *, self->batch);

  self->graph->batch = 1;
  for (int i = 0; i < self->batch; i++)
    results[i] = build_alone (self, node, operands, i);
  return gs_build_concat (self->graph, results, self->batch, 0);
}

static Operand
build (const Batcher *self, const GsNode *node, const Operand *done)
{
  g_autofree Operand *operands = g_new0 (Operand, node->n_inputs + 1);
  Operand result = { .item = node->shape };

  for (guint i = 0; i < node->n_inputs; i++) {
    if (node->inputs[i])
      operands[i] = done[node->inputs[i]->id];
    result.varies |= operands[i].varies;
  }
  if (!result.varies)
    result.node = build_alone (self, node, operands, 0);
  else if (works_merged (node, operands))
    result.node = build_together (self, node, operands, FALSE);
  else if (node->shape.rank < GS_MAX_RANK)
    result.node = build_together (self, node, operands, TRUE);
  else
    result.node = build_one_by_one (self, node, operands);
  keep_precise (result.node, node);
  return result;
}

/* ---- Ports ---- */

/* Returns @old for all the items, and the shape that its node must have. Wherever the old node has
 * the axis of 1 that the items take over, it may move to the front without moving an element. */
static GsPort
batch_port (const Batcher *self, const GsPort *old, GsShape *held)
{
  const int rank = old->shape.rank;
  const gboolean takes_over = rank > 1 && old->shape.dims[0] == 1;
  GsPort port = *old;

  *held = old->node->shape;
  if (!takes_over && rank == GS_MAX_RANK) {
    gs_graph_fail (self->graph, GS_ERROR_UNSUPPORTED,
        "'%s' has no axis for the batch, and is at the limit of %d", old->name, GS_MAX_RANK);
    return port;
  }
  port.shape = (takes_over ? merged : lifted) (old->shape, self->batch);
  port.axes[0] = 0;
  for (int axis = 1; axis < port.shape.rank; axis++) {
    port.axes[axis] =
        takes_over ? old->axes[axis] + (old->axes[axis] < old->axes[0]) : old->axes[axis - 1] + 1;
  }
  held->rank = port.shape.rank;
  for (int axis = 0; axis < port.shape.rank; axis++)
    held->dims[port.axes[axis]] = port.shape.dims[axis];
  return port;
}

static Operand
add_input (const Batcher *self, const GsPort *old)
{
  GsShape held;
  const GsPort port = batch_port (self, old, &held);

  gs_graph_set_layer (self->graph, old->name);

  GsNode *node = keep_precise (gs_build_input (self->graph, old->node->type, held), old->node);
  gs_rewrite_copy_port (self->graph, self->graph->inputs, &port, node);
  return (Operand){ node, TRUE, old->node->shape };
}

static void
add_output (const Batcher *self, const GsPort *old, const Operand *result)
{
  GsShape held;
  const GsPort port = batch_port (self, old, &held);

  gs_graph_set_layer (self->graph, old->name);
  gs_rewrite_copy_port (
      self->graph, self->graph->outputs, &port, show (self->graph, spread (self, result, 1), held));
}

static GsGraph *
batch_graph (const GsGraph *old, int batch)
{
  const Batcher self = { gs_rewrite_begin (old), batch };
  g_autofree Operand *done = g_new0 (Operand, old->nodes->len + 1);

  self.graph->batch = batch;
  for (guint i = 0; i < old->inputs->len; i++)
    done[gs_graph_input (old, i)->node->id] = add_input (&self, gs_graph_input (old, i));
  for (guint id = 0; id < old->nodes->len && !self.graph->error; id++) {
    const GsNode *node = gs_graph_node (old, id);

    gs_graph_set_layer (self.graph, node->name);
    if (node->op != GS_OP_INPUT)
      done[id] = build (&self, node, done);
  }
  for (guint i = 0; i < old->outputs->len && !self.graph->error; i++)
    add_output (&self, gs_graph_output (old, i), &done[gs_graph_output (old, i)->node->id]);
  return self.graph;
}

GsGraph *
gs_graph_batch (GsGraph *graph, guint batch, GError **error)
{
  g_autoptr (GsGraph) single =
      graph->optimised ? gs_graph_ref (graph) : gs_graph_optimise (graph, 0, error);

  if (!single || batch <= 1)
    return g_steal_pointer (&single);

  g_autoptr (GsGraph) result = batch_graph (single, (int) MIN (batch, G_MAXINT));
  if (!gs_graph_finish (result, error)) {
    g_prefix_error (error, "for a batch of %u: ", batch);
    return NULL;
  }
  result->optimised = TRUE;
  if (single->key)
    result->key = g_strdup_printf ("%s/batch %u", single->key, batch);
  return g_steal_pointer (&result);
}
