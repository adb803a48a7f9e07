#include "nn/exec/gpu/fusion.h"

#include "nn/exec/gpu/forms/table.h"
#include "nn/passes/rules.h"

/* Limits on one expression. They bound compile time, and the latency of a single thread. */
#define MAX_WORK 36
#define MAX_SIZE 112
#define MAX_SHARED_WORK 5 /* of one that several nodes read */
#define MAX_ENDING_NODES 8
#define MAX_VECTOR_QUADS 128
#define MAX_VECTOR_BYTES (48 * 1024)

/* A guess at the partial sums behind a mean, which are only counted with the tiles. */
#define TYPICAL_PARTS 16

typedef struct {
  const GsGraph *graph;
  const GsTarget *target;
  GsValue *values;
} Fusion;

/* ---- Kinds of node ---- */

static gboolean
is_channel_mean (const GsNode *node, int items)
{
  const GsNode *input = node->inputs[0];
  const GsWindow *window = &node->params.window;

  if (gs_node_rows (node) != items || gs_node_channels (node) != gs_node_channels (input))
    return FALSE;
  if (node->op == GS_OP_REDUCE)
    return node->params.reduce == GS_REDUCE_MEAN || node->params.reduce == GS_REDUCE_SUM;
  for (int axis = 0; axis < 2; axis++) {
    if (window->dilation[axis] != 1 ||
        window->kernel[axis] - window->pad_begin[axis] < input->shape.dims[1 + axis])
      return FALSE;
  }
  return node->params.pool == GS_POOL_AVERAGE;
}

static GsRole
conv_role (const GsNode *node, gboolean teams, int items)
{
  const GsProduct product = gs_product_describe (node);

  if (product.group_inputs == 1 && product.group_outputs == 1)
    return GS_ROLE_EXPRESSION;
  if (teams && product.rows == items && product.groups == 1 && gs_product_is_pointwise (&product))
    return GS_ROLE_DENSE;
  return GS_ROLE_PRODUCT;
}

static GsRole
find_role (const GsNode *node, gboolean teams, int items)
{
  switch (node->op) {
    case GS_OP_INPUT:
    case GS_OP_CONSTANT:
      return GS_ROLE_LEAF;
    case GS_OP_CONV:
      return conv_role (node, teams, items);
    case GS_OP_DECONV:
    case GS_OP_MATMUL:
      return GS_ROLE_PRODUCT;
    case GS_OP_POOL:
      return teams && is_channel_mean (node, items) ? GS_ROLE_MEAN : GS_ROLE_EXPRESSION;
    case GS_OP_REDUCE:
      return teams && is_channel_mean (node, items) ? GS_ROLE_MEAN : GS_ROLE_LINE;
    case GS_OP_SOFTMAX:
    case GS_OP_NORMALIZE:
      return GS_ROLE_LINE;
    case GS_OP_TOP_K:
      return GS_ROLE_RANKING;
    case GS_OP_ATTENTION:
      return GS_ROLE_ATTENTION;
    default:
      return GS_ROLE_EXPRESSION;
  }
}

/* How often one quad of @node reads operand @index. */
static float
count_reads (const GsNode *node, guint index)
{
  if (gs_node_mixes_lanes (node))
    return 4;
  if (index > 0)
    return 1;
  if (node->op == GS_OP_CONV || node->op == GS_OP_POOL)
    return (float) node->params.window.kernel[0] * (float) node->params.window.kernel[1];
  if (node->op == GS_OP_RESIZE && node->params.resize.bilinear)
    return gs_node_rows (node->inputs[0]) > 1 ? 4 : 1;
  if (node->op == GS_OP_RESIZE)
    return (float) gs_node_channels (node->inputs[GS_RESIZE_ROWS]) *
        (float) gs_node_channels (node->inputs[GS_RESIZE_COLUMNS]);
  return 1;
}

/* ---- Endings: elementwise nodes join the product or line that feeds them ---- */

static int
compare_ids (gconstpointer a, gconstpointer b)
{
  return (int) ((const GsNode *) a)->id - (int) ((const GsNode *) b)->id;
}

/* Adds the users of @node to @pending, and says whether they could all be part of an ending. */
static gboolean
follow_users (const Fusion *fusion, const GsNode *node, GSList **pending)
{
  const GsValue *value = &fusion->values[node->id];

  if (value->place == GS_PLACE_ARENA || node->n_uses > MAX_ENDING_NODES)
    return FALSE;
  for (const GSList *link = value->users; link; link = link->next) {
    const GsNode *user = link->data;
    const GsValue *other = &fusion->values[user->id];

    if (!gs_node_is_aligned (user, node) || other->items != value->items || other->in_ending ||
        other->core)
      return FALSE;
    if (!g_slist_find (*pending, user))
      *pending = g_slist_insert_sorted (*pending, link->data, compare_ids);
  }
  return TRUE;
}

/* The ending runs to the last node through which everything that the core feeds must pass. */
static void
grow_ending (Fusion *fusion, const GsNode *core)
{
  const GsNode *members[MAX_ENDING_NODES + 1] = { core };
  g_autoptr (GSList) pending = NULL;
  int count = 1, root = 0;

  while (fusion->target->epilogues && count <= MAX_ENDING_NODES &&
      follow_users (fusion, members[count - 1], &pending) && pending) {
    members[count] = pending->data;
    pending = g_slist_delete_link (pending, pending);
    if (!pending)
      root = count;
    count++;
  }
  for (int i = 0; i < root; i++)
    fusion->values[members[i]->id].in_ending = TRUE;
  fusion->values[members[root]->id].place = GS_PLACE_ARENA;
  fusion->values[members[root]->id].core = core;
}

/* ---- Inlining: expressions and vectors join their readers, where that is cheaper ---- */

/* Sums and vectors belong to one item, so a group that has to do with them must keep to one. */
static GsTask
settle_items (GsTask task)
{
  const gboolean apart = task.pooled || task.input.vector_quads || task.ending.vector_quads;

  task.items = apart ? task.values[task.root->id].items : 1;
  return task;
}

GsTask
gs_task_describe (const GsTarget *target, const GsValue *values, const GsNode *root)
{
  const GsValue *value = &values[root->id];
  const GsNode *core = value->core, *mean = value->mean;
  GsTask task = { target, values, value->role, root, core, .ending = value->cost,
    .pooled = mean != NULL };

  if (!core)
    return settle_items (task);
  task.role = values[core->id].role;
  task.input = gs_values_read_cost (values, core->inputs[0]);
  task.input_addressed = gs_values_has_addresses (target, values, core->inputs[0]);
  task.normalises = values[core->inputs[0]->id].absorbed;
  if (core->op == GS_OP_MATMUL)
    gs_cost_add (&task.ending, gs_values_read_cost (values, core->inputs[1]), 0);
  if (mean)
    gs_cost_add (&task.ending, gs_values_read_cost (values, mean->inputs[0]), 1);
  return settle_items (task);
}

static gboolean
can_store (const Fusion *fusion, const GsNode *node)
{
  const GsValue *value = &fusion->values[node->id];

  return (value->place == GS_PLACE_INLINE || value->place == GS_PLACE_LOCAL) && !value->in_ending &&
      !value->absorbed;
}

static gboolean
product_prefers_stored (const Fusion *fusion, const GsNode *node)
{
  const GsCost load = { .work = 1, .size = 1 };
  const GsCost cost = gs_values_read_cost (fusion->values, node->inputs[0]);
  GsTarget target = *fusion->target;
  const GsTask storing = { &target, fusion->values, GS_ROLE_EXPRESSION, node->inputs[0],
    .ending = cost, .items = 1 };
  const GsTask loading = { &target, fusion->values, GS_ROLE_PRODUCT, node, node, .input = load,
    .input_addressed = gs_target_stores_octets (&target, node->inputs[0]), .ending = load,
    .items = 1 };
  const GsTask inlining =
      settle_items ((GsTask){ &target, fusion->values, GS_ROLE_PRODUCT, node, node, .input = cost,
          .input_addressed = gs_values_has_addresses (&target, fusion->values, node->inputs[0]),
          .ending = load });

  if (!gs_product_fits (node))
    return TRUE;
  target.rank = 0;
  return gs_forms_choose (&storing).cycles + gs_forms_choose (&loading).cycles <
      gs_forms_choose (&inlining).cycles;
}

/* How many quads of operand @index are computed in all, if it is inlined in @node. */
static double
count_evaluations (const Fusion *fusion, const GsNode *node, guint index)
{
  const GsNode *operand = node->inputs[index];

  if (node->op == GS_OP_MATMUL) /* once for each tile of rows, and perhaps element by element */
    return gs_node_quads (operand) * GS_DIVIDE_UP (node->shape.dims[1], 32) *
        (node->params.transpose_b ? 1 : 4);
  if (node->op == GS_OP_SOFTMAX || node->op == GS_OP_NORMALIZE)
    return gs_node_quads (operand) * 3;
  if (fusion->values[node->id].role == GS_ROLE_EXPRESSION && node->op != GS_OP_CONCAT)
    return gs_node_quads (node) *
        (gs_node_mixes_lanes (operand) && gs_node_mixes_lanes (node) ? 1
                                                                     : count_reads (node, index));
  return gs_node_quads (operand) * (gs_node_mixes_lanes (node) || node->op == GS_OP_TOP_K ? 4 : 1);
}

/* A group reads its queries once, but every key and value, and a bias as large as the scores. */
static gboolean
attention_prefers_stored (const Fusion *fusion, const GsNode *node, guint index)
{
  const GsNode *operand = node->inputs[index];
  const GsCost cost = gs_values_read_cost (fusion->values, operand);

  if (index == GS_ATTENTION_QUERIES)
    return cost.work > 2 * MAX_SHARED_WORK;
  if (index == GS_ATTENTION_BIAS)
    return cost.work > MAX_SHARED_WORK || gs_node_mixes_lanes (operand);
  return !gs_values_has_addresses (fusion->target, fusion->values, operand) && cost.work > 2;
}

static gboolean
prefers_stored (const Fusion *fusion, const GsNode *node, guint index)
{
  const GsTarget *target = fusion->target;
  const GsNode *operand = node->inputs[index];
  const GsRole role = fusion->values[node->id].role;
  const GsCost cost = gs_values_read_cost (fusion->values, operand);
  const double evaluations = count_evaluations (fusion, node, index);

  if (cost.vector_quads > MAX_VECTOR_QUADS || cost.work > MAX_WORK || cost.size > MAX_SIZE ||
      (cost.vector_quads > 0 && (role == GS_ROLE_RANKING || role == GS_ROLE_ATTENTION)))
    return TRUE;
  /* Every group of the reader would compute the row again. */
  if (fusion->values[operand->id].place == GS_PLACE_LOCAL ||
      gs_node_rows (operand) == fusion->values[operand->id].items) {
    if (gs_load_cycles (target, gs_node_quads (node) / 1024 * cost.vector_bytes / 4) >
        target->launch_cycles)
      return TRUE;
    if (fusion->values[operand->id].place == GS_PLACE_LOCAL)
      return FALSE;
  }
  /* ARGMAX finds its maximum again, so both readings must give the same bits. */
  if (!target->inlining || (operand->n_uses > 1 && cost.work > MAX_SHARED_WORK) ||
      (node->op == GS_OP_REDUCE && node->params.reduce == GS_REDUCE_ARGMAX))
    return TRUE;
  if (role == GS_ROLE_PRODUCT && index == 0)
    return product_prefers_stored (fusion, node);
  if (role == GS_ROLE_ATTENTION)
    return attention_prefers_stored (fusion, node, index);
  if ((role == GS_ROLE_LINE || node->op == GS_OP_MATMUL) && cost.size > 12)
    return TRUE;
  return gs_load_cycles (target,
             evaluations * operand->n_uses * (cost.work - 1) -
                 gs_node_quads (operand) * (cost.work + 1)) > target->launch_cycles;
}

static GsCost
operand_cost (const Fusion *fusion, const GsNode *node, guint index)
{
  const GsNode *operand = node->inputs[index];
  const GsValue *value = &fusion->values[operand->id];
  float reads = count_reads (node, index);
  GsCost cost = { 0 };

  /* Chained moves pass single elements along. */
  if (gs_node_mixes_lanes (node) && value->place == GS_PLACE_INLINE &&
      gs_node_mixes_lanes (operand))
    reads = 1;
  gs_cost_add (&cost, gs_values_read_cost (fusion->values, operand), reads);
  if (node->op == GS_OP_CONCAT)
    cost.work /= (float) node->n_inputs;
  return cost;
}

/* The operands that count towards a node's own cost start here: a core reads the rest itself. */
static guint
first_counted (const Fusion *fusion, const GsNode *node)
{
  const GsRole role = fusion->values[node->id].role;

  if (role == GS_ROLE_PRODUCT)
    return 2;
  if (role == GS_ROLE_ATTENTION)
    return GS_ATTENTION_N_OPERANDS;
  return role == GS_ROLE_LINE || role == GS_ROLE_MEAN ? 1 : 0;
}

/* Sets the node's cost, and returns the dearest operand that could be stored instead. */
static const GsNode *
total_cost (Fusion *fusion, const GsNode *node)
{
  GsValue *value = &fusion->values[node->id];
  const GsNode *dearest = NULL;
  int highest = 0;

  value->cost = (GsCost){ .work = node->op == GS_OP_RESHAPE ? 0 : 0.25F, .size = 1 };
  for (guint i = first_counted (fusion, node); i < node->n_inputs; i++) {
    const GsNode *operand = node->inputs[i];

    if (!operand || (i > 0 && (node->op == GS_OP_RESIZE || value->absorbed)))
      continue;

    const GsCost cost = operand_cost (fusion, node, i);

    gs_cost_add (&value->cost, cost, 1);
    if (can_store (fusion, operand) && cost.size + cost.vector_quads > highest) {
      highest = cost.size + cost.vector_quads;
      dearest = operand;
    }
  }
  if (node->op == GS_OP_CONV && value->role == GS_ROLE_EXPRESSION)
    gs_cost_add (&value->cost, (GsCost){ .work = 0.25F, .size = 1 }, count_reads (node, 0));
  return dearest;
}

static void
place_vector (Fusion *fusion, const GsNode *node)
{
  GsValue *value = &fusion->values[node->id];
  const double bytes = value->cost.vector_bytes +
      (value->role == GS_ROLE_MEAN ? 4.0 * TYPICAL_PARTS
                                   : 2.0 * gs_node_channels (node->inputs[0])) *
          gs_node_channels (node);

  if (!fusion->target->vectors || bytes > MAX_VECTOR_BYTES)
    value->place = GS_PLACE_ARENA;
  if (value->place == GS_PLACE_ARENA)
    return;
  value->place = GS_PLACE_LOCAL;
  value->cost.vector_quads += gs_node_row_quads (node);
  value->cost.vector_bytes = (int) bytes;
}

static void
place_operands (Fusion *fusion, const GsNode *node)
{
  GsValue *value = &fusion->values[node->id];

  for (guint i = 0; i < node->n_inputs; i++) {
    const GsNode *operand = node->inputs[i];

    if (operand && can_store (fusion, operand) && prefers_stored (fusion, node, i))
      fusion->values[operand->id].place = GS_PLACE_ARENA;
  }
  if (value->absorbed && !gs_values_has_addresses (fusion->target, fusion->values, node)) {
    const GsNode *source = gs_node_behind_row_moves (node->inputs[0], FALSE);

    if (can_store (fusion, source))
      fusion->values[source->id].place = GS_PLACE_ARENA;
  }
  for (const GsNode *dearest; (dearest = total_cost (fusion, node));) {
    if (value->cost.work <= MAX_WORK && value->cost.size <= MAX_SIZE &&
        value->cost.vector_quads <= MAX_VECTOR_QUADS)
      break;
    fusion->values[dearest->id].place = GS_PLACE_ARENA;
  }
  /* Any excess that is left counts the same vectors twice, by two paths through an ending. */
  value->cost.vector_quads = MIN (value->cost.vector_quads, MAX_VECTOR_QUADS);
  if (value->role == GS_ROLE_MEAN || value->role == GS_ROLE_DENSE)
    place_vector (fusion, node);
}

/* ---- Absorbing: products normalise the rows that they read ---- */

static gboolean
can_absorb (const Fusion *fusion, const GsNode *node)
{
  const GsTarget *target = fusion->target;
  const GsValue *value = &fusion->values[node->id];
  const GsCost most = { .work = 1, .size = MAX_SIZE, .vector_quads = MAX_VECTOR_QUADS };

  if (!gs_node_is_plain_normalize (node) || node->params.axis != node->shape.rank - 1 ||
      value->place != GS_PLACE_INLINE || !gs_target_stores_octets (target, node->inputs[0]) ||
      !gs_target_rounds (target, gs_node_behind_row_moves (node->inputs[0], FALSE)))
    return FALSE;
  for (const GSList *link = value->users; link; link = link->next) {
    const GsNode *user = link->data;
    const GsTask task = { target, fusion->values, fusion->values[user->id].role, user, user,
      .input = most, .normalises = TRUE, .ending = most, .items = 1 };

    if (!gs_node_is_pointwise_conv (user) || user->inputs[GS_CONV_RESIDUAL] == node ||
        task.role != GS_ROLE_PRODUCT || !gs_product_fits (user))
      return FALSE;

    g_autoptr (GArray) tilings = gs_forms_propose (&task);

    if (tilings->len == 0)
      return FALSE;
  }
  return TRUE;
}

/* ---- Pooling: the step that completes a tensor also adds up its channels ---- */

/* Finds the latest node that the expression @node takes from memory, and whether every path to it
 * is aligned. */
static void
find_latest (const Fusion *fusion, const GsNode *node, gboolean aligned, const GsNode **latest,
    gboolean *always_aligned)
{
  const GsPlace place = fusion->values[node->id].place;

  if (place == GS_PLACE_INLINE) {
    for (guint i = 0; i < node->n_inputs; i++) {
      if (node->inputs[i]) {
        find_latest (fusion, node->inputs[i], aligned && gs_node_is_aligned (node, node->inputs[i]),
            latest, always_aligned);
      }
    }
  } else if (*latest == node) {
    *always_aligned = *always_aligned && aligned;
  } else if (place != GS_PLACE_WEIGHTS && (!*latest || node->id > (*latest)->id)) {
    *latest = node;
    *always_aligned = aligned;
  }
}

static void
find_host (Fusion *fusion, const GsNode *mean)
{
  const GsNode *latest = NULL;
  gboolean aligned = FALSE;

  find_latest (fusion, mean->inputs[0], TRUE, &latest, &aligned);
  if (!latest || !aligned)
    return;

  GsValue *host = &fusion->values[latest->id];
  const gboolean tiles_rows =
      host->core ? host->core->op == GS_OP_CONV : host->role == GS_ROLE_EXPRESSION;

  if (tiles_rows && !host->mean && host->items == fusion->values[mean->id].items)
    host->mean = mean;
}

/* ---- */

static void
link_nodes (Fusion *fusion)
{
  const GsGraph *graph = fusion->graph;

  for (guint id = 0; id < graph->nodes->len; id++) {
    GsNode *node = gs_graph_node (graph, id);
    GsValue *value = &fusion->values[id];

    value->items = node->op == GS_OP_INPUT ? (int) graph->batch : 1;
    for (guint i = 0; i < node->n_inputs; i++) {
      GsValue *operand = node->inputs[i] ? &fusion->values[node->inputs[i]->id] : NULL;

      if (operand) {
        operand->users = g_slist_prepend (operand->users, node);
        value->items = MAX (value->items, operand->items);
      }
    }
  }
}

static void
describe_nodes (Fusion *fusion)
{
  const GsGraph *graph = fusion->graph;

  for (guint id = 0; id < graph->nodes->len; id++) {
    GsNode *node = gs_graph_node (graph, id);
    GsValue *value = &fusion->values[id];

    value->role = find_role (node, fusion->target->teams, value->items);
    if (value->role == GS_ROLE_LEAF)
      value->place = node->op == GS_OP_INPUT ? GS_PLACE_ARENA : GS_PLACE_WEIGHTS;
    if (node->keep && value->role == GS_ROLE_EXPRESSION)
      value->place = GS_PLACE_ARENA;
    if (value->role == GS_ROLE_RANKING || value->role == GS_ROLE_ATTENTION) {
      value->place = GS_PLACE_ARENA;
      value->core = node;
    }
  }
  for (guint i = 0; i < graph->outputs->len; i++)
    fusion->values[gs_graph_output (graph, i)->node->id].place = GS_PLACE_ARENA;
}

GsValue *
gs_fuse (const GsGraph *graph, const GsTarget *target)
{
  const guint count = graph->nodes->len;
  Fusion fusion = { graph, target, g_new0 (GsValue, count) };

  link_nodes (&fusion);
  describe_nodes (&fusion);
  for (guint id = 0; id < count && target->absorbing; id++) {
    if (can_absorb (&fusion, gs_graph_node (graph, id))) {
      fusion.values[id].absorbed = TRUE;
      fusion.values[id].role = GS_ROLE_EXPRESSION;
    }
  }

  /* Backwards, so that a sum of two products joins the later, whose step need not be delayed. */
  for (guint id = count; id-- > 0;) {
    if (fusion.values[id].role == GS_ROLE_PRODUCT || fusion.values[id].role == GS_ROLE_LINE)
      grow_ending (&fusion, gs_graph_node (graph, id));
  }
  for (guint id = 0; id < count; id++) {
    if (fusion.values[id].role != GS_ROLE_LEAF)
      place_operands (&fusion, gs_graph_node (graph, id));
  }
  for (guint id = 0; id < count && target->pooling; id++) {
    if (fusion.values[id].role == GS_ROLE_MEAN)
      find_host (&fusion, gs_graph_node (graph, id));
  }
  return fusion.values;
}
