/* A thread for each quad of an expression, which may add up a split product's sums. */
#include "nn/exec/gpu/forms/map.h"

#include "nn/exec/gpu/forms/hooks.h"

#include <math.h>

extern const GsForm gs_map_form;

static void
list_tilings (const GsTask *task, GsCost cost, gboolean pooled, GArray *tilings)
{
  const GsTarget *target = task->target;
  const int quads = gs_node_row_quads (task->root);

  /* Narrow tiles span more rows, which share a window's taps and make fewer partial sums. */
  const int widest = MIN (pooled ? 8 : cost.work > 6 ? 16 : 64, target->threads / 2);

  for (int threads = MAX (target->threads / 2, 32); threads <= target->threads; threads *= 2) {
    for (int turns = 1; turns == 1 || (target->teams && turns <= 4 && turns * cost.size <= 64);
         turns *= 2) {
      GsTiling tiling = {
        .threads = threads, .items = task->items, .scratch_quads = pooled ? threads : 1
      };
      GsDemand demand = { .registers = 32 + 4 * (int) MIN (turns * cost.work, 24) };

      tiling.quads = GS_DIVIDE_UP (quads, GS_DIVIDE_UP (quads, widest));
      tiling.rows = threads / tiling.quads * turns;
      gs_tiling_cover (&tiling, gs_node_rows (task->root) / task->items, quads, 1);
      tiling.cycles = gs_demand_add_ending (&demand, &tiling, cost, pooled);
      tiling.cycles += gs_demand_estimate (&gs_map_form.pace, &demand, target, &tiling);
      g_array_append_val (tilings, tiling);
    }
  }
}

double
gs_map_estimate (const GsTask *task, GsCost cost, gboolean pooled)
{
  g_autoptr (GArray) tilings = g_array_sized_new (FALSE, FALSE, sizeof (GsTiling), 6);
  double least = INFINITY;

  list_tilings (task, cost, pooled, tilings);
  for (guint i = 0; i < tilings->len; i++)
    least = MIN (least, g_array_index (tilings, GsTiling, i).cycles);
  return least;
}

static void
propose (const GsForm *form, const GsTask *task, GArray *tilings)
{
  const int splits = task->before ? task->before->splits : 0;
  GsCost cost = task->ending;

  cost.work += (float) splits;
  cost.size += splits;
  if (task->role == GS_ROLE_EXPRESSION)
    list_tilings (task, cost, task->pooled, tilings);
}

static void
write_map (GsWriter *writer, const GsStep *step)
{
  const GsNode *node = step->root ? step->root : step->mean->inputs[0];
  GsHooks hooks = { 0 };

  gs_hooks_add_ending (&hooks, writer, step);
  gs_writer_define (writer, hooks.macros);
  gs_write_tiles (writer, &step->tiling, gs_node_rows (node) / step->tiling.items,
      4 * gs_node_row_quads (node), step->resumes ? gs_step_before (step)->tiling.splits : 1);
  gs_writer_include (writer, "nn/finish.cl");
  gs_writer_include (writer, "nn/map.cl");
}

const GsForm gs_map_form = {
  .name = "map",
  .propose = propose,
  .write = write_map,
  .pools = TRUE,
  .pace = { .start = -720, .instruction = 0.97, .trip = 160 },
};
