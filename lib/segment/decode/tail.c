#include "segment/decode/tail.h"

#include "nn/eval/eval.h"
#include "nn/ir/builder.h"

#include <math.h>

static gboolean
is_unary (const GsNode *node, GsUnary kind)
{
  return node->op == GS_OP_UNARY && node->params.activation.kind == kind;
}

static gboolean
is_product (const GsNode *node)
{
  return node->op == GS_OP_CONV || node->op == GS_OP_DECONV || node->op == GS_OP_MATMUL;
}

/* A dynamically quantised layer makes whole sums, and scales them by what it finds as it runs. */
static gboolean
scales_whole_sums (const GsNode *node)
{
  if (node->op != GS_OP_BINARY || node->params.binary != GS_BINARY_MUL ||
      !is_unary (node->inputs[0], GS_UNARY_NONE) || node->inputs[0]->inputs[0]->type != GS_TYPE_I32)
    return FALSE;
  node = node->inputs[0];
  while (is_unary (node, GS_UNARY_NONE) || is_unary (node, GS_UNARY_ROUND) ||
      node->op == GS_OP_COPY || node->op == GS_OP_RESHAPE)
    node = node->inputs[0];
  return is_product (node);
}

gboolean
gs_node_has_weights (const GsNode *node)
{
  const gboolean adds_bias = node->op == GS_OP_BINARY && node->params.binary == GS_BINARY_ADD &&
      node->inputs[1]->op == GS_OP_CONSTANT;
  return is_product (node) || scales_whole_sums (adds_bias ? node->inputs[0] : node);
}

static gboolean
is_argmax (const GsNode *node)
{
  return node->op == GS_OP_REDUCE && node->params.reduce == GS_REDUCE_ARGMAX;
}

static gboolean
is_choice (const GsNode *node)
{
  return is_argmax (node) || node->op == GS_OP_TOP_K;
}

typedef struct {
  const GsNode *node;
  guint n_done; /* of its operands */
} Visit;

/* The operands of a node that passes @ends are not followed. */
static GPtrArray *
list (const GsNode *last, gboolean (*ends) (const GsNode *node))
{
  g_autoptr (GHashTable) seen = g_hash_table_new (NULL, NULL);
  g_autoptr (GArray) stack = g_array_new (FALSE, FALSE, sizeof (Visit));
  GPtrArray *nodes = g_ptr_array_new ();
  Visit visit = { last, 0 };

  g_array_append_val (stack, visit);
  while (stack->len > 0) {
    Visit *top = &g_array_index (stack, Visit, stack->len - 1);

    if (top->n_done == top->node->n_inputs || ends (top->node)) {
      g_ptr_array_add (nodes, (gpointer) top->node);
      g_array_set_size (stack, stack->len - 1);
      continue;
    }
    visit.node = top->node->inputs[top->n_done++];
    if (visit.node && g_hash_table_add (seen, (gpointer) visit.node))
      g_array_append_val (stack, visit);
  }
  return nodes;
}

GPtrArray *
gs_tail_list (const GsNode *node)
{
  return list (node, gs_node_has_weights);
}

GsTail
gs_tail_survey (const GsNode *last)
{
  g_autoptr (GPtrArray) nodes = gs_tail_list (last);
  GsTail tail = { 0 };

  for (guint i = 0; i < nodes->len; i++) {
    const GsNode *node = nodes->pdata[i];

    tail.n_layers += gs_node_has_weights (node);
    tail.has_sigmoid |= is_unary (node, GS_UNARY_SIGMOID) || node->op == GS_OP_SOFTMAX;
    tail.has_exp |= is_unary (node, GS_UNARY_EXP);
    tail.has_choice |= is_choice (node);
    tail.has_argmax |= is_argmax (node);
    if (node->op == GS_OP_CONSTANT)
      tail.largest_constant = MAX (tail.largest_constant, gs_shape_count (&node->shape));
  }
  return tail;
}

/* ---- At rest ---- */

static gboolean
has_own_rest (const GsNode *node)
{
  return node->op == GS_OP_INPUT || gs_node_has_weights (node) || is_choice (node) ||
      is_unary (node, GS_UNARY_SIGMOID);
}

static GsNode *
build_own_rest (GsGraph *graph, const GsNode *node)
{
  const gsize count = gs_shape_count (&node->shape);
  float *values = gs_graph_allocate (graph, &node->shape, sizeof (float));

  if (values && is_unary (node, GS_UNARY_SIGMOID)) {
    for (gsize i = 0; i < count; i++)
      values[i] = GS_RESTING_PROBABILITY;
  } else if (values && is_choice (node)) {
    const double last = (double) gs_node_get_extents (node).n - 1;

    for (gsize i = 0; i < count; i++)
      values[i] = (float) (count > 1 ? round (last * (double) i / (double) (count - 1)) : last);
  }
  return gs_build_retype (graph, gs_build_constant_take (graph, node->shape, values), node->type);
}

static GsNode *
build_rest (GsGraph *graph, const GsNode *node, GHashTable *rests)
{
  if (has_own_rest (node))
    return build_own_rest (graph, node);

  g_autofree GsNode **operands = g_new0 (GsNode *, node->n_inputs + 1);
  for (guint i = 0; i < node->n_inputs; i++)
    operands[i] = g_hash_table_lookup (rests, node->inputs[i]);
  /* A quantised tensor's range is that of its values in use, which need not include these. */
  if (is_unary (node, GS_UNARY_CLIP) && node->type == GS_TYPE_F32)
    return operands[0];
  return gs_build_like (graph, node, operands);
}

GBytes *
gs_tail_rest (const GsNode *last)
{
  g_autoptr (GPtrArray) nodes = list (last, has_own_rest);
  g_autoptr (GHashTable) rests = g_hash_table_new (NULL, NULL);
  g_autoptr (GsGraph) graph = gs_graph_new ();
  GsNode *rest = NULL;
  gsize n_elements = 0;

  for (guint i = 0; i < nodes->len; i++)
    n_elements += gs_shape_count (&((const GsNode *) nodes->pdata[i])->shape);
  if (n_elements > GS_MAX_ELEMENTS)
    return NULL;
  graph->fold = gs_eval_fold;
  graph->fold_budget = (gint64) 4 * GS_MAX_ELEMENTS;
  for (guint i = 0; i < nodes->len; i++) {
    rest = build_rest (graph, nodes->pdata[i], rests);
    if (!rest || rest->op != GS_OP_CONSTANT)
      return NULL;
    g_hash_table_insert (rests, nodes->pdata[i], rest);
  }
  return rest ? g_bytes_ref (rest->data) : NULL;
}
