/* Builds a file as it is, with all of its own ports. */
#include "nn/import/import.h"

/* Marks the inputs that @node is computed from. Returns whether any of those is new and has data.
 */
static gboolean
mark_sources (const GsGraph *graph, const GsNode *node, const GsRawInput *inputs, gboolean *marked)
{
  g_autofree gboolean *needed = g_new0 (gboolean, graph->nodes->len);
  gboolean progress = FALSE;

  needed[node->id] = TRUE;
  for (guint id = node->id + 1; id-- > 0;) {
    const GsNode *reader = gs_graph_node (graph, id);
    for (guint i = 0; needed[id] && i < reader->n_inputs; i++)
      if (reader->inputs[i])
        needed[reader->inputs[i]->id] = TRUE;
  }
  for (guint i = 0; i < graph->inputs->len; i++)
    if (needed[gs_graph_input (graph, i)->node->id] && inputs[i].data && !marked[i])
      progress = marked[i] = TRUE;
  return progress;
}

GsGraph *
gs_model_file_build_raw (const GsModelFile *file, const GsRawInput *inputs, GError **error)
{
  gboolean constant[GS_MAX_PORTS] = { FALSE };
  GsNode *sources[GS_MAX_PORTS], *results[GS_MAX_PORTS] = { NULL };

  for (;;) {
    g_autoptr (GsGraph) graph = gs_graph_new ();
    GsImport import = { .graph = graph, .inputs = sources, .outputs = results };

    for (guint i = 0; i < file->inputs->len; i++) {
      const GsTensorInfo *info = gs_model_file_input (file, i);
      gboolean empty =
          gs_shape_is_valid (&inputs[i].shape) && gs_shape_count (&inputs[i].shape) == 0;

      sources[i] = gs_graph_add_input (
          graph, info->name, info->type, empty ? (GsShape){ 0 } : inputs[i].shape);
      if (constant[i] || empty)
        sources[i] = gs_build_constant (graph, info->type, inputs[i].shape, inputs[i].data);
    }
    gs_model_file_build (file, &import);
    if (import.not_constant && mark_sources (graph, import.not_constant, inputs, constant))
      continue;
    for (guint i = 0; i < file->outputs->len; i++)
      gs_graph_add_output (graph, gs_model_file_output (file, i)->name,
          gs_model_file_output (file, i)->type, results[i]);
    return gs_graph_finish (graph, error) ? g_steal_pointer (&graph) : NULL;
  }
}
