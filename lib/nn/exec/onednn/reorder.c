/* Rewrites that trade a little rounding for less work on a CPU. */
#include "nn/exec/onednn/passes.h"
#include "nn/passes/rewrite.h"

static const int swap_last_two[] = { 0, 2, 1 };

static gboolean
is_transpose (const GsNode *node, const int *axes)
{
  const GsWalk *walk = &node->params.walk;
  for (int axis = 0; node->op == GS_OP_COPY && axis < node->shape.rank; axis++) {
    if (walk->axes[axis] != axes[axis] || walk->step[axis] != 1 ||
        node->shape.dims[axis] != node->inputs[0]->shape.dims[axes[axis]])
      return FALSE;
  }
  return node->op == GS_OP_COPY;
}

/* A product streams the rows of its first operand, and packs the second whole. So a b' becomes
 * (b a')' where b is much the larger, as the scores of channels-first attention are. */
static GsNode *
stream_the_larger_matrix (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  if (node->op != GS_OP_MATMUL || node->shape.dims[2] < 4 * node->shape.dims[1])
    return NULL;
  GsNode *a = node->inputs[0], *b = node->inputs[1];
  if (!node->params.transpose_b && !is_transpose (b, swap_last_two))
    return NULL;
  GsNode *operands[] = { node->params.transpose_b ? b : b->inputs[0], a };
  GsNode *product =
      gs_build_node (graph, GS_OP_MATMUL, &(GsParams){ .transpose_b = TRUE }, operands, 2, NULL);
  return gs_build_transpose (graph, product, swap_last_two);
}

GsGraph *
gs_cpu_reorder (const GsGraph *graph, GError **error)
{
  g_autoptr (GsGraph) result =
      gs_graph_rewrite (graph, (GsRule[]){ stream_the_larger_matrix, NULL });
  return gs_graph_finish (result, error) ? g_steal_pointer (&result) : NULL;
}
