#include "nn/exec/gpu/waves.h"

/* Steps that run early keep their results for longer. The arena may grow by half, and this. */
#define SPARE_BYTES (16 << 20)

static guint
port_block (const GsSchedule *schedule, const GArray *ports, guint index)
{
  return schedule->values[g_array_index (ports, GsPort, index).node->id].block;
}

/* Ports share their bytes with nothing, so that their padding stays zero. */
static void
keep_ports (GsSchedule *schedule, const GArray *ports)
{
  for (guint i = 0; i < ports->len; i++) {
    GsArenaBlock *block = gs_schedule_block (schedule, port_block (schedule, ports, i));

    block->first = 0;
    block->last = G_MAXUINT;
  }
}

/* A block lives from the first to the last of the @waves, by step, that use it. */
static gboolean
place_blocks (GsSchedule *schedule, const guint *waves, GError **error)
{
  for (guint i = 0; i < schedule->blocks->len; i++) {
    gs_schedule_block (schedule, i)->first = G_MAXUINT;
    gs_schedule_block (schedule, i)->last = 0;
  }
  for (guint i = 0; i < schedule->uses->len; i++) {
    const GsUse use = g_array_index (schedule->uses, GsUse, i);
    GsArenaBlock *block = gs_schedule_block (schedule, use.block);

    block->first = MIN (block->first, waves[use.step]);
    block->last = MAX (block->last, waves[use.step]);
  }
  keep_ports (schedule, schedule->graph->inputs);
  keep_ports (schedule, schedule->graph->outputs);
  return gs_arena_place (gs_schedule_block (schedule, 0), schedule->blocks->len,
      GS_BUFFER_ALIGNMENT, &schedule->arena_bytes, error);
}

/* Returns the earliest wave for each step. The first step to use a block, but an input, makes it.
 */
static guint *
find_waves (const GsSchedule *schedule)
{
  const guint unmade = G_MAXUINT, given = G_MAXUINT - 1;
  g_autofree guint *makers = g_new (guint, schedule->blocks->len);
  guint *waves = g_new0 (guint, schedule->steps->len);

  for (guint i = 0; i < schedule->blocks->len; i++)
    makers[i] = unmade;
  for (guint i = 0; i < schedule->graph->inputs->len; i++)
    makers[port_block (schedule, schedule->graph->inputs, i)] = given;
  for (guint i = 0; i < schedule->uses->len; i++) {
    const GsUse use = g_array_index (schedule->uses, GsUse, i);

    if (makers[use.block] == unmade)
      makers[use.block] = use.step;
    else if (makers[use.block] != given)
      waves[use.step] = MAX (waves[use.step], waves[makers[use.block]] + 1);
  }
  return waves;
}

static int
compare_waves (gconstpointer a, gconstpointer b, gpointer data)
{
  const guint *waves = data, x = waves[*(const guint *) a], y = waves[*(const guint *) b];

  return (x > y) - (x < y);
}

/* GLib's sort is stable. */
static void
sort_steps (GsSchedule *schedule, guint *order, guint *waves)
{
  const guint count = schedule->steps->len;
  g_autofree GsStep *steps = g_memdup2 (schedule->steps->data, count * sizeof (GsStep));

  g_qsort_with_data (order, (int) count, sizeof *order, compare_waves, waves);
  for (guint i = 0; i < count; i++) {
    steps[order[i]].joins = i > 0 && waves[order[i]] == waves[order[i - 1]];
    *gs_schedule_step (schedule, i) = steps[order[i]];
  }
}

gboolean
gs_schedule_arrange (GsSchedule *schedule, GError **error)
{
  g_autofree guint *order = g_new (guint, schedule->steps->len);

  for (guint i = 0; i < schedule->steps->len; i++)
    order[i] = i;
  if (!place_blocks (schedule, order, error))
    return FALSE;
  if (!schedule->target.waves)
    return TRUE;

  const gsize allowed = schedule->arena_bytes + schedule->arena_bytes / 2 + SPARE_BYTES;
  g_autofree guint *waves = find_waves (schedule);

  if (!place_blocks (schedule, waves, NULL) || schedule->arena_bytes > allowed)
    return place_blocks (schedule, order, error);
  sort_steps (schedule, order, waves);
  return TRUE;
}
