/* Orders the rows of one sweep, and gives each a place for as long as it is needed. */
#include "nn/exec/arena.h"
#include "nn/exec/cpu/schedule.h"

#define LINE_BYTES 64

static gboolean
is_empty (GsCpuSpan span)
{
  return span.first >= span.end;
}

GsCpuSpan
gs_cpu_find_reads (const GsCpuLayer *layer, const GsCpuOperand *operand, GsCpuSpan rows)
{
  if (operand->read == GS_CPU_READ_SPREAD)
    return (GsCpuSpan){ rows.first / operand->spread, (rows.end - 1) / operand->spread + 1 };
  if (operand->read == GS_CPU_READ_WINDOW)
    return (GsCpuSpan){ layer->reach[gs_cpu_find_block (layer, rows.first)].first,
      layer->reach[gs_cpu_find_block (layer, rows.end - 1)].end };
  return rows;
}

GsCpuSpan
gs_cpu_join_spans (const GsCpuLayer *layer, GsCpuSpan a, GsCpuSpan b)
{
  a = is_empty (a) ? b : a;
  b = is_empty (b) ? a : b;
  if (is_empty (a))
    return (GsCpuSpan){ 0, 0 };
  int end = MIN (MAX (a.end, b.end), layer->output->rows);
  return (GsCpuSpan){ gs_cpu_block_around (layer, MIN (a.first, b.first)).first,
    gs_cpu_block_around (layer, end - 1).end };
}

void
gs_cpu_add_needs (const GsCpuLayer *layer, GsCpuSpan rows, GsCpuSpan *needs, guint first)
{
  for (guint i = 0; i < layer->n_operands && !is_empty (rows); i++) {
    const GsCpuLayer *maker = layer->operands[i].value->maker;
    if (maker && maker->index >= first)
      needs[maker->index - first] = gs_cpu_join_spans (
          maker, needs[maker->index - first], gs_cpu_find_reads (layer, &layer->operands[i], rows));
  }
}

typedef struct {
  const GsCpuProgram *program;
  const GsCpuSweep *sweep;
  GsCpuSpan *own;  /* for each layer, the rows that this band stores in the tensor */
  GsCpuSpan *todo; /* and those that it has yet to make */
  GArray *calls;
  GArray *blocks; /* of GsArenaBlock: one for each row in the scratch memory */
  gint32 *places; /* at first, numbers of blocks */
} Router;

/* Makes @layer's rows up to @end - 1, each after those that it reads. */
static void
pull (Router *router, const GsCpuLayer *layer, int end)
{
  const GsCpuValue *output = layer->output;
  GsCpuSpan own = router->own[layer->index - router->sweep->first];
  GsCpuSpan *todo = &router->todo[layer->index - router->sweep->first];

  while (todo->first < MIN (end, todo->end)) {
    GsCpuSpan rows = gs_cpu_block_around (layer, todo->first);
    todo->first = rows.end;
    for (guint i = 0; i < layer->n_operands; i++) {
      const GsCpuValue *value = layer->operands[i].value;
      GsCpuSpan reads = gs_cpu_find_reads (layer, &layer->operands[i], rows);
      if (value->sweep == router->sweep && !is_empty (reads))
        pull (router, value->maker, reads.end);
    }

    guint now = router->calls->len;
    g_array_append_val (router->calls, ((GsCpuCall){ layer->index, rows.first }));
    for (guint i = 0; i < layer->n_operands; i++) {
      const GsCpuValue *value = layer->operands[i].value;
      GsCpuSpan reads = gs_cpu_find_reads (layer, &layer->operands[i], rows);
      for (int y = reads.first; value->sweep == router->sweep && y < reads.end; y++) {
        gint32 block = router->places[value->first_place + y];
        if (block >= 0)
          g_array_index (router->blocks, GsArenaBlock, block).last = now;
      }
    }
    for (int y = rows.first; y < rows.end && (y < own.first || y >= own.end); y++) {
      router->places[output->first_place + y] = router->blocks->len;
      g_array_append_val (
          router->blocks, ((GsArenaBlock){ output->row_size * sizeof (float), now, now, 0 }));
    }
  }
}

/* The stored layers advance in step, so that none holds the others' rows back for long. */
static void
order_rows (Router *router, int band)
{
  const GsCpuSweep *sweep = router->sweep;
  gint64 n_steps = 1;
  for (guint i = sweep->end - sweep->first; i-- > 0;) {
    const GsCpuLayer *layer = gs_cpu_layer (router->program, sweep->first + i);
    gint64 n_blocks =
        gs_cpu_is_stored (layer->output, sweep->end) ? gs_cpu_count_blocks (layer) : 0;
    router->own[i] = (GsCpuSpan){ gs_cpu_block_start (layer, n_blocks * band / sweep->n_bands),
      gs_cpu_block_start (layer, n_blocks * (band + 1) / sweep->n_bands) };
    router->todo[i] = gs_cpu_join_spans (layer, router->own[i], router->todo[i]);
    gs_cpu_add_needs (layer, router->todo[i], router->todo, sweep->first);
    n_steps = MAX (n_steps, router->own[i].end - router->own[i].first);
  }

  for (gint64 step = 1; step <= n_steps; step++) {
    for (guint i = 0; i < sweep->end - sweep->first; i++) {
      GsCpuSpan own = router->own[i];
      int done = (own.end - own.first) * step / n_steps;
      if (done > 0)
        pull (router, gs_cpu_layer (router->program, sweep->first + i), own.first + done);
    }
  }
}

static gboolean
route_band (GsCpuProgram *program, GsCpuSweep *sweep, int band, gsize n_places, gsize temporary,
    GError **error)
{
  g_autofree GsCpuSpan *own = g_new0 (GsCpuSpan, sweep->end - sweep->first);
  g_autofree GsCpuSpan *todo = g_new0 (GsCpuSpan, sweep->end - sweep->first);
  g_autoptr (GArray) calls = g_array_new (FALSE, FALSE, sizeof (GsCpuCall));
  g_autoptr (GArray) blocks = g_array_new (FALSE, FALSE, sizeof (GsArenaBlock));
  gint32 *places = memset (gs_cpu_new (program, gint32, n_places), 0xFF, n_places * sizeof *places);
  order_rows (&(Router){ program, sweep, own, todo, calls, blocks, places }, band);

  gsize bytes;
  if (!gs_arena_place ((GsArenaBlock *) blocks->data, blocks->len, LINE_BYTES, &bytes, error))
    return FALSE;
  sweep->scratch = MAX (sweep->scratch, temporary + bytes / sizeof (float));
  if (sweep->scratch > G_MAXINT32)
    return gs_fail (error, GS_ERROR_UNSUPPORTED, "layer %s needs too much memory",
        gs_cpu_layer (program, sweep->first)->node->name);
  for (gsize i = 0; i < n_places; i++) {
    if (places[i] >= 0)
      places[i] =
          temporary + g_array_index (blocks, GsArenaBlock, places[i]).offset / sizeof (float);
  }

  GsCpuRoute *route = &sweep->bands[band];
  *route = (GsCpuRoute){ gs_cpu_new (program, GsCpuCall, calls->len), calls->len, places };
  if (calls->len > 0)
    memcpy (route->calls, calls->data, calls->len * sizeof (GsCpuCall));
  return TRUE;
}

gboolean
gs_cpu_route_bands (GsCpuProgram *program, GsCpuSweep *sweep, GError **error)
{
  gsize n_places = 0, temporary = 0, line = LINE_BYTES / sizeof (float);
  for (guint i = sweep->first; i < sweep->end; i++) {
    const GsCpuLayer *layer = gs_cpu_layer (program, i);
    layer->output->sweep = sweep;
    layer->output->first_place = n_places;
    n_places += layer->output->rows;
    temporary = MAX (temporary, (layer->temporary + line - 1) / line * line);
  }

  sweep->bands = gs_cpu_new (program, GsCpuRoute, sweep->n_bands);
  for (int band = 0; band < sweep->n_bands; band++) {
    if (!route_band (program, sweep, band, n_places, temporary, error))
      return FALSE;
  }
  return TRUE;
}
