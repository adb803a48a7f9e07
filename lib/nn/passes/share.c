/* Merges nodes that compute the same thing from the same operands. */
#include "nn/passes/rewrite.h"

#include <string.h>

/* Larger constants are weights, which seldom repeat and are slow to compare. */
#define MAX_SHARED_CONSTANT_BYTES 16384

static guint
hash_bytes (guint hash, gconstpointer data, gsize size)
{
  for (gsize i = 0; i < size; i++)
    hash = (hash ^ ((const guint8 *) data)[i]) * 16777619u;
  return hash;
}

static guint
node_hash (gconstpointer key)
{
  const GsNode *node = key;
  guint hash = hash_bytes (node->op, node->inputs, node->n_inputs * sizeof (GsNode *));

  hash = hash_bytes (hash, node->shape.dims, node->shape.rank * sizeof (int));
  if (node->data)
    return hash ^ g_bytes_hash (node->data);
  return hash_bytes (hash, &node->params, sizeof node->params);
}

static gboolean
same_bytes (gconstpointer a, gconstpointer b, gsize size)
{
  return size == 0 || memcmp (a, b, size) == 0;
}

/* GsParams has only four-byte fields, so it has no padding to differ in. */
static gboolean
node_equal (gconstpointer first, gconstpointer second)
{
  const GsNode *a = first, *b = second;

  return a->op == b->op && a->type == b->type && a->n_inputs == b->n_inputs &&
      gs_shape_equal (&a->shape, &b->shape) &&
      same_bytes (a->inputs, b->inputs, a->n_inputs * sizeof (GsNode *)) &&
      same_bytes (&a->params, &b->params, sizeof a->params) &&
      (!a->data || g_bytes_equal (a->data, b->data));
}

static gboolean
can_share (const GsNode *node)
{
  return node->op != GS_OP_INPUT && !node->wide &&
      (!node->data || g_bytes_get_size (node->data) <= MAX_SHARED_CONSTANT_BYTES);
}

GsGraph *
gs_graph_pass_share (const GsGraph *old)
{
  GsGraph *graph = gs_graph_copy (old);
  g_autoptr (GHashTable) seen = g_hash_table_new (node_hash, node_equal);
  g_autofree GsNode **first = g_new (GsNode *, graph->nodes->len + 1);

  for (guint id = 0; id < graph->nodes->len; id++) {
    GsNode *node = first[id] = gs_graph_node (graph, id), *twin;

    for (guint i = 0; i < node->n_inputs; i++)
      node->inputs[i] = node->inputs[i] ? first[node->inputs[i]->id] : NULL;
    if (!can_share (node))
      continue;
    if ((twin = g_hash_table_lookup (seen, node))) {
      twin->precise |= node->precise;
      first[id] = twin;
    } else {
      g_hash_table_add (seen, node);
    }
  }
  for (guint i = 0; i < graph->outputs->len; i++)
    gs_graph_output (graph, i)->node = first[gs_graph_output (graph, i)->node->id];
  return graph;
}
