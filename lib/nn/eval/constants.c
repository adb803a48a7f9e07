/* Computes constants at build time. */
#include "nn/eval/eval.h"

GsTensorData
gs_eval_constant (const GsNode *constant)
{
  return (GsTensorData){ (float *) gs_node_floats (constant),
    constant->wide ? (double *) g_bytes_get_data (constant->wide, NULL) : NULL };
}

gboolean
gs_eval_fold (GsNode *node)
{
  g_autofree GsTensorData *operands = g_new0 (GsTensorData, node->n_inputs);
  gsize count = gs_shape_count (&node->shape);
  gboolean wide = !gs_type_traits (node->type)->fits_float;
  GsTensorData result = { g_try_new (float, count), wide ? g_try_new (double, count) : NULL };

  if (!result.floats || (wide && !result.doubles)) {
    g_free (result.floats);
    g_free (result.doubles);
    return FALSE;
  }
  for (guint i = 0; i < node->n_inputs; i++)
    if (node->inputs[i])
      operands[i] = gs_eval_constant (node->inputs[i]);
  gs_eval_node (node, operands, result, NULL, 1);
  node->data = g_bytes_new_take (result.floats, count * sizeof (float));
  node->wide = wide ? g_bytes_new_take (result.doubles, count * sizeof (double)) : NULL;
  return TRUE;
}
