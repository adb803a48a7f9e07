#include "nn/passes/rewrite.h"

/* Rules run with folding on, so building the node again is all that it takes. */
static GsNode *
rebuild (GsGraph *graph, const GsNode *node, const GsNode *old)
{
  return gs_build_like (graph, node, node->inputs);
}

static GsGraph *
fold_constants (const GsGraph *graph)
{
  return gs_graph_rewrite (graph, (GsRule[]){ rebuild, NULL });
}

static const struct {
  GsGraphPasses flag;
  GsGraph *(*run) (const GsGraph *graph);
} graph_passes[] = {
  { GS_GRAPH_PASS_CONSTANTS, fold_constants },
  { GS_GRAPH_PASS_SHARE, gs_graph_pass_share },
  { GS_GRAPH_PASS_IDIOMS, gs_graph_pass_idioms },
  { GS_GRAPH_PASS_LAYOUT, gs_graph_pass_layout },
  { GS_GRAPH_PASS_SIMPLIFY, gs_graph_pass_simplify },
  { GS_GRAPH_PASS_FOLD, gs_graph_pass_fold },
  { GS_GRAPH_PASS_FUSE, gs_graph_pass_fuse },
  { GS_GRAPH_PASS_SHARE, gs_graph_pass_share }, /* again, for the copies made since */
  { GS_GRAPH_PASS_RANGES, gs_graph_pass_ranges },
};

GsGraph *
gs_graph_optimise (const GsGraph *graph, GsGraphPasses skip, GError **error)
{
  g_autoptr (GsGraph) current = NULL;

  for (gsize i = 0; i < G_N_ELEMENTS (graph_passes); i++) {
    if (skip & graph_passes[i].flag)
      continue;

    GsGraph *next = graph_passes[i].run (current ? current : graph);
    g_clear_pointer (&current, gs_graph_unref);
    current = next;
    if (!gs_graph_finish (current, error))
      return NULL;
  }
  if (!current)
    current = gs_graph_copy (graph);
  current->optimised = TRUE;
  current->batch = 1; /* the axes may have moved */
  if (graph->key)
    current->key = g_strdup_printf ("%s/%x", graph->key, skip);
  return g_steal_pointer (&current);
}
