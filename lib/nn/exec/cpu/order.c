/* Orders the layers so that large tensors are used while they are in the cache. One that shrinks
 * its operand runs straight after that is made. One that enlarges it runs just before its first
 * reader, and so does one of a single row, which would otherwise end a sweep early. */
#include "nn/exec/cpu/optimisations.h"

typedef struct {
  GsCpuLayer *layer;
  guint place; /* the number of the layer that it runs beside */
} Entry;

/* Makers have lower numbers than their readers, which settles ties. */
static int
by_place (gconstpointer left, gconstpointer right)
{
  const Entry *a = left, *b = right;
  guint first = a->place == b->place ? a->layer->index : a->place;
  guint second = a->place == b->place ? b->layer->index : b->place;
  return (first > second) - (first < second);
}

static gboolean
runs_late (const GsCpuLayer *layer)
{
  gboolean moves = layer->node->op == GS_OP_RESIZE || layer->node->op == GS_OP_COPY;
  return layer->output->rows == 1 ||
      (moves && layer->output->size > layer->operands[0].value->size);
}

static gboolean
runs_early (const GsCpuLayer *layer)
{
  return layer->node->op == GS_OP_REDUCE && layer->n_operands == 1 &&
      layer->operands[0].value->maker && !runs_late (layer);
}

void
gs_cpu_order_layers (GsCpuProgram *program)
{
  guint n_layers = program->layers->len;
  g_autofree Entry *entries = g_new0 (Entry, n_layers + 1);
  for (guint i = 0; i < n_layers; i++) {
    GsCpuLayer *layer = program->layers->pdata[i];
    entries[i] = (Entry){ layer, runs_late (layer) ? G_MAXUINT : i };
  }
  for (guint i = n_layers; i-- > 0;) {
    for (guint j = 0; j < entries[i].layer->n_operands; j++) {
      const GsCpuLayer *maker = entries[i].layer->operands[j].value->maker;
      if (maker)
        entries[maker->index].place = MIN (entries[maker->index].place, entries[i].place);
    }
  }
  for (guint i = 0; i < n_layers; i++) {
    if (runs_early (entries[i].layer))
      entries[i].place = entries[entries[i].layer->operands[0].value->maker->index].place;
  }

  qsort (entries, n_layers, sizeof *entries, by_place);
  for (guint i = 0; i < n_layers; i++) {
    program->layers->pdata[i] = entries[i].layer;
    entries[i].layer->index = i;
  }
}
