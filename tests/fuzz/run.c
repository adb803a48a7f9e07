/* Runs a small graph on zeros with the reference operators, for the sanitizers' sake alone. */
#include "nn/eval/eval.h"
#include "segment/decode/decoder.h"
#include "segment/model/preparation.h"

#include <string.h>

#define MAX_WORK 200000

/* No frame is decoded. */
const GsAnswerOps gs_dense_ops, gs_objects_ops, gs_prompted_ops;

static double
count_work (const GsGraph *graph)
{
  double work = 0;

  for (guint id = 0; id < graph->nodes->len; id++)
    work += gs_node_estimate_work (gs_graph_node (graph, id));
  return work;
}

/* Each tensor has a block of its own, so that a sanitizer sees any step outside one. */
gboolean
gs_graph_run_once (GsGraph *graph, const float *input, guint output, float *result, GError **error)
{
  g_autoptr (GPtrArray) tensors = g_ptr_array_new_with_free_func (g_free);

  if (result)
    memset (result, 0, gs_shape_count (&gs_graph_output (graph, output)->shape) * sizeof (float));
  if (count_work (graph) > MAX_WORK)
    return TRUE;
  for (guint id = 0; id < graph->nodes->len; id++) {
    const GsNode *node = gs_graph_node (graph, id);
    g_autofree GsTensorData *operands = g_new0 (GsTensorData, node->n_inputs);
    gsize size = gs_shape_count (&node->shape) * sizeof (float);
    float *tensor = node->data ? g_memdup2 (gs_node_floats (node), size) : g_malloc0 (size);

    for (guint i = 0; i < node->n_inputs; i++)
      operands[i].floats = node->inputs[i] ? tensors->pdata[node->inputs[i]->id] : NULL;
    if (node->n_inputs > 0)
      gs_eval_node (node, operands, (GsTensorData){ tensor, NULL }, NULL, 1);
    g_ptr_array_add (tensors, tensor);
  }
  return TRUE;
}
