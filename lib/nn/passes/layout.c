/* Importers put a transposition on each side of every NCHW operator. This graph pass holds each
 * tensor in whatever order it arrives, and transposes only for an operator that cannot work in that
 * order. Ports take the order that suits the graph, so an NCHW network ends with no transposition.
 */
#include "nn/eval/eval.h"
#include "nn/passes/rewrite.h"

#include <string.h>

/* The original's axis a is held as axis at[a]. */
typedef struct {
  int at[GS_MAX_RANK];
} Order;

typedef struct {
  GsNode *node; /* in the new graph */
  Order order;
  Order wish; /* what its first reader would like */
  gboolean has_wish;
  GsNode *moved; /* the last transposition made of it, since readers tend to agree */
  Order moved_order;
} Held;

typedef struct {
  GsGraph *graph;
  Held *held; /* by the original's id */
} Layout;

static const Order natural = { { 0, 1, 2, 3, 4, 5, 6, 7 } };
G_STATIC_ASSERT (GS_MAX_RANK == 8);

static Order
invert (Order order)
{
  Order inverse = natural;
  for (int axis = 0; axis < GS_MAX_RANK; axis++)
    inverse.at[order.at[axis]] = axis;
  return inverse;
}

static GsShape
held_shape (const GsShape *shape, Order order)
{
  GsShape held = *shape;
  for (int axis = 0; axis < shape->rank; axis++)
    held.dims[order.at[axis]] = shape->dims[axis];
  return held;
}

/* Whether the two orders put the elements of @shape in the same sequence. */
static gboolean
equivalent (const GsShape *shape, Order a, Order b)
{
  for (int i = 0; i < shape->rank; i++)
    for (int j = 0; j < i; j++)
      if (shape->dims[i] > 1 && shape->dims[j] > 1 && (a.at[i] < a.at[j]) != (b.at[i] < b.at[j]))
        return FALSE;
  return TRUE;
}

static GsNode *
fetch (Layout *self, const GsNode *old, Order order)
{
  Held *held = &self->held[old->id];
  Order from = invert (order);
  int axes[GS_MAX_RANK];

  if (equivalent (&old->shape, held->order, order))
    return gs_build_reshape (self->graph, held->node, held_shape (&old->shape, order));
  if (held->moved && memcmp (&held->moved_order, &order, sizeof order) == 0)
    return held->moved;
  for (int axis = 0; axis < GS_MAX_RANK; axis++)
    axes[axis] = held->order.at[from.at[axis]];
  self->graph->fold = gs_eval_fold;
  held->moved = gs_build_transpose (self->graph, held->node, axes);
  held->moved_order = order;
  self->graph->fold = NULL;
  return held->moved;
}

/* ---- Wishes travel backwards, to choose where the data leaves a choice ---- */

static gboolean
works_in_any_order (const GsNode *node)
{
  /* Lists of indices go with the axes in their natural order. */
  return gs_op_traits (node->op)->any_order &&
      (node->op != GS_OP_GATHER || node->inputs[1]->shape.rank == 1);
}

/* How many of the first operands have the result's axes. The others keep their natural order. */
static guint
count_data_operands (const GsNode *node)
{
  return node->op == GS_OP_GATHER || node->op == GS_OP_NORMALIZE ? 1 : node->n_inputs;
}

static void
pass_wish_back (Layout *self, const GsNode *node)
{
  const Held *held = &self->held[node->id];
  Order wish = natural;

  if (node->op == GS_OP_RESHAPE || (works_in_any_order (node) && !held->has_wish))
    return;
  for (int axis = 0; works_in_any_order (node) && axis < node->shape.rank; axis++)
    wish.at[node->op == GS_OP_COPY ? node->params.walk.axes[axis] : axis] = held->wish.at[axis];
  for (guint i = 0; i < count_data_operands (node); i++) {
    if (node->inputs[i]) {
      self->held[node->inputs[i]->id].wish = wish;
      self->held[node->inputs[i]->id].has_wish = TRUE;
    }
  }
}

/* ---- Operators. Each sets the order in which it leaves its result. ---- */

/* The order of @operand, with its axes of size 1 where @node's readers want them if that is free.
 */
static Order
adopt_order (const Layout *self, const GsNode *node, const GsNode *operand)
{
  const Held *held = &self->held[node->id];
  Order order = self->held[operand->id].order;

  return held->has_wish && equivalent (&operand->shape, order, held->wish) ? held->wish : order;
}

/* Follows the largest operand that is not a constant, so that the least data moves. */
static Order
choose_order (const Layout *self, const GsNode *node)
{
  const Held *held = &self->held[node->id];
  const GsNode *leader = NULL;
  gsize best = 0;

  for (guint i = 0; i < count_data_operands (node); i++) {
    const GsNode *operand = node->inputs[i];
    gboolean suits =
        held->has_wish && equivalent (&operand->shape, self->held[operand->id].order, held->wish);
    gsize score = operand->op == GS_OP_CONSTANT ? 0 : gs_shape_count (&operand->shape) * 2 + suits;

    if (score > best) {
      best = score;
      leader = operand;
    }
  }
  return leader ? adopt_order (self, node, leader) : natural;
}

/* Whether the axes that @node works along stay together, and in sequence where that matters. Moves
 * them in @params. */
static gboolean
move_axes (const GsNode *node, Order order, GsParams *params)
{
  const gboolean commutes = node->op == GS_OP_REDUCE && params->reduce != GS_REDUCE_ARGMAX;
  const int *at = order.at + params->axis;
  int first = at[0];

  for (int i = 1; i < params->n_axes; i++)
    first = MIN (first, at[i]);
  for (int i = 0; i < params->n_axes; i++)
    if (commutes ? at[i] >= first + params->n_axes : at[i] != first + i)
      return FALSE;
  params->axis = first;
  return TRUE;
}

static GsNode *
build_in_order (Layout *self, const GsNode *node, const GsParams *params, Order order)
{
  g_autofree GsNode **inputs = g_new0 (GsNode *, node->n_inputs);
  GsShape shape = held_shape (&node->shape, order);

  for (guint i = 0; i < node->n_inputs; i++)
    if (node->inputs[i])
      inputs[i] = fetch (self, node->inputs[i], i < count_data_operands (node) ? order : natural);
  if (gs_node_is_plain_normalize (node))
    return gs_build_normalize (
        self->graph, inputs[0], params->axis, params->n_axes, params->epsilon, NULL, NULL);
  return gs_build_node (self->graph, node->op, params, inputs, node->n_inputs, &shape);
}

static GsNode *
place_flexible (Layout *self, const GsNode *node, Order *order)
{
  GsParams params = node->params;
  int last = node->shape.rank - 1;

  *order = choose_order (self, node);
  if (node->op == GS_OP_NORMALIZE && order->at[last] != last && !gs_node_is_plain_normalize (node))
    *order = natural;
  if (gs_op_traits (node->op)->has_axis && !move_axes (node, *order, &params))
    *order = natural;
  for (int axis = 0; axis <= last; axis++)
    params.pad.before[order->at[axis]] = node->params.pad.before[axis];
  return build_in_order (self, node, &params, *order);
}

/* Transposing is only noted. Slicing and repeating are done in the operand's order. */
static GsNode *
place_copy (Layout *self, const GsNode *node, Order *order)
{
  const GsNode *x = node->inputs[0];
  const GsWalk *walk = &node->params.walk;
  GsParams params = { .walk = gs_walk_identity (node->shape.rank) };
  Order from = adopt_order (self, x, x);

  for (int axis = 0; axis < node->shape.rank; axis++) {
    int at = order->at[axis] = from.at[walk->axes[axis]];
    params.walk.start[at] = walk->start[axis];
    params.walk.step[at] = walk->step[axis];
  }

  GsNode *operand = fetch (self, x, from);
  GsShape shape = held_shape (&node->shape, *order);
  return gs_build_node (self->graph, GS_OP_COPY, &params, &operand, 1, &shape);
}

/* Sorts the axes by @keys, stably. */
static Order
order_by (const int *keys, int rank)
{
  Order order = natural;

  for (int axis = 0; axis < rank; axis++) {
    order.at[axis] = 0;
    for (int other = 0; other < rank; other++)
      order.at[axis] += keys[other] < keys[axis] || (keys[other] == keys[axis] && other < axis);
  }
  return order;
}

/* A reshape splits into runs of axes that merge or divide among themselves. Runs may lie in any
 * order, so each is put where the operand has its outermost axis. Mostly nothing then moves. */
static GsNode *
place_reshape (Layout *self, const GsNode *node, Order *order)
{
  const GsShape *in = &node->inputs[0]->shape, *out = &node->shape;
  const Held *held = &self->held[node->id];
  Order from = self->held[node->inputs[0]->id].order;
  int in_keys[GS_MAX_RANK] = { 0 }, out_keys[GS_MAX_RANK] = { 0 };
  int i = 0, o = 0;

  while (i < in->rank && o < out->rank) {
    int first_in = i, first_out = o, key = GS_MAX_RANK;
    gsize in_count = in->dims[i++], out_count = out->dims[o++];

    while (in_count != out_count) {
      if (in_count < out_count)
        in_count *= in->dims[i++];
      else
        out_count *= out->dims[o++];
    }
    for (int axis = first_in; axis < i; axis++)
      key = in->dims[axis] > 1 || in_count == 1 ? MIN (key, from.at[axis]) : key;
    while (first_in < i)
      in_keys[first_in++] = key;
    while (first_out < o)
      out_keys[first_out++] = key;
  }
  *order = order_by (out_keys, out->rank);
  if (held->has_wish && equivalent (out, *order, held->wish))
    *order = held->wish;
  return gs_build_reshape (self->graph, fetch (self, node->inputs[0], order_by (in_keys, in->rank)),
      held_shape (out, *order));
}

static GsNode *
place_matmul (Layout *self, const GsNode *node)
{
  static const Order swapped = { { 0, 2, 1, 3, 4, 5, 6, 7 } };
  const GsNode *b = node->inputs[1];
  gboolean swap = self->held[b->id].order.at[1] > self->held[b->id].order.at[2];
  GsParams params = { .transpose_b = node->params.transpose_b != swap };
  GsNode *inputs[] = { fetch (self, node->inputs[0], natural),
    fetch (self, b, swap ? swapped : natural) };

  return gs_build_node (self->graph, GS_OP_MATMUL, &params, inputs, 2, NULL);
}

static GsNode *
place (Layout *self, const GsNode *node, Order *order)
{
  switch (node->op) {
    case GS_OP_INPUT:
      *order = self->held[node->id].has_wish ? self->held[node->id].wish : natural;
      return gs_build_input (self->graph, node->type, held_shape (&node->shape, *order));
    case GS_OP_CONSTANT:
      return gs_build_like (self->graph, node, NULL);
    case GS_OP_COPY:
      return place_copy (self, node, order);
    case GS_OP_RESHAPE:
      return place_reshape (self, node, order);
    case GS_OP_MATMUL:
      return place_matmul (self, node);
    default:
      return works_in_any_order (node) ? place_flexible (self, node, order)
                                       : build_in_order (self, node, &node->params, natural);
  }
}

static void
add_port (Layout *self, GArray *ports, const GsPort *old, GsNode *node, Order order)
{
  GsPort port = *old;

  for (int axis = 0; axis < port.shape.rank; axis++)
    port.axes[axis] = order.at[old->axes[axis]];
  gs_rewrite_copy_port (self->graph, ports, &port, node);
}

static void
add_ports (Layout *self, const GsGraph *old)
{
  g_autofree const GsNode **fed = g_new0 (const GsNode *, old->outputs->len + 1);

  for (guint i = 0; i < old->inputs->len; i++) {
    const Held *held = &self->held[gs_graph_input (old, i)->node->id];
    add_port (self, self->graph->inputs, gs_graph_input (old, i), held->node, held->order);
  }
  for (guint i = 0; i < old->states->len; i++) {
    GsState state = g_array_index (old->states, GsState, i);
    fed[state.output] = gs_graph_input (old, state.input)->node;
  }
  for (guint i = 0; i < old->outputs->len; i++) {
    const GsPort *port = gs_graph_output (old, i);
    Order order = self->held[(fed[i] ? fed[i] : port->node)->id].order;
    add_port (self, self->graph->outputs, port, fetch (self, port->node, order), order);
  }
}

GsGraph *
gs_graph_pass_layout (const GsGraph *old)
{
  g_autofree Held *held = g_new0 (Held, old->nodes->len + 1);
  Layout self = { gs_rewrite_begin (old), held };

  for (guint id = old->nodes->len; id-- > 0;)
    pass_wish_back (&self, gs_graph_node (old, id));
  for (guint id = 0; id < old->nodes->len && !self.graph->error; id++) {
    const GsNode *node = gs_graph_node (old, id);

    gs_graph_set_layer (self.graph, node->name);
    held[id].order = natural;
    held[id].node = place (&self, node, &held[id].order);
    if (held[id].node)
      held[id].node->precise |= node->precise;
  }
  if (!self.graph->error)
    add_ports (&self, old);
  return self.graph;
}
