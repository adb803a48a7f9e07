#include "nn/import/cut.h"

#include <string.h>

static void
free_sketch (gpointer sketch)
{
  g_free (((GsNode *) sketch)->inputs);
  g_free (sketch);
}

GsCut *
gs_cut_new (void)
{
  GsCut *self = g_new0 (GsCut, 1);

  self->sketches = g_hash_table_new_full (NULL, NULL, free_sketch, NULL);
  return self;
}

void
gs_cut_free (GsCut *self)
{
  g_hash_table_unref (self->sketches);
  g_free (self);
}

gboolean
gs_cut_has (const GsCut *self, const GsNode *node)
{
  return self && g_hash_table_contains (self->sketches, node);
}

GsNode *
gs_cut_sketch (GsCut *self, GsLayerKind kind, GsNode *const *operands, guint n_operands)
{
  gboolean is_past = kind != GS_LAYER_SUPPORTED;

  for (guint i = 0; i < n_operands; i++)
    is_past |= gs_cut_has (self, operands[i]);
  if (!self || !is_past)
    return NULL;

  GsNode *sketch = g_new0 (GsNode, 1);
  sketch->op = GS_OP_INPUT;
  sketch->n_inputs = MAX (n_operands, GS_SUPPRESSION_N_OPERANDS);
  sketch->inputs = g_new0 (GsNode *, sketch->n_inputs);
  memcpy (sketch->inputs, operands, n_operands * sizeof (GsNode *));
  g_hash_table_add (self->sketches, sketch);
  if (kind == GS_LAYER_SUPPRESSION && !self->suppression && sketch->inputs[GS_SUPPRESSION_BOXES] &&
      sketch->inputs[GS_SUPPRESSION_SCORES])
    self->suppression = sketch;
  return sketch;
}
