#include "nn/exec/gpu/cost.h"

#include <math.h>

/* A typical multiprocessor. */
#define SCHEDULERS 4.0 /* warp instructions a cycle */
#define REGISTERS 65536
#define MEMORY_LATENCY 450.0 /* of the shared cache, with the address arithmetic */
#define MEMORY_BYTES 28.0    /* a cycle from the shared cache */
#define LOCAL_BYTES 128.0    /* a cycle from local memory or the nearest cache */
#define MATRIX_MACS 1200.0   /* a cycle */
#define WARPGROUP_MACS 2048.0
#define RESERVED_QUADS 72    /* of local memory, for each group */
#define LONE_WARP_CYCLES 2.5 /* an instruction, with no other warp to fill the gaps */

double
gs_load_cycles (const GsTarget *target, double loads)
{
  return loads * GS_LOAD_INSTRUCTIONS / 32 / SCHEDULERS / target->units;
}

void
gs_tiling_cover (GsTiling *tiling, gint64 rows, gint64 quads, int layers)
{
  tiling->row_blocks = (int) GS_DIVIDE_UP (rows, tiling->rows);
  tiling->column_blocks = (int) GS_DIVIDE_UP (quads, tiling->quads);
  tiling->groups = (gint64) tiling->row_blocks * tiling->column_blocks * layers * tiling->items;
}

/* Groups that are resident together hide each other's latency, but share throughput. */
double
gs_demand_estimate (const GsDemand *demand, const GsTarget *target, GsTiling *tiling)
{
  const double each = ceil ((double) tiling->groups / target->units);
  const int by_registers = REGISTERS / (CLAMP (demand->registers, 64, 255) * tiling->threads);
  const int by_memory = target->staged && target->large_quads > target->local_quads
      ? (target->large_quads + RESERVED_QUADS) / (tiling->scratch_quads + RESERVED_QUADS)
      : 4 * target->local_quads / tiling->scratch_quads;
  const int resident =
      CLAMP (MIN (by_registers, by_memory), 1, GS_RESIDENT_THREADS / tiling->threads);
  const double latency = demand->trips * MEMORY_LATENCY + demand->instructions * LONE_WARP_CYCLES;
  const double issue = demand->instructions * tiling->threads / 32 / SCHEDULERS;
  const double limits[] = { each * issue, each * demand->memory_bytes / MEMORY_BYTES,
    each * demand->local_bytes / LOCAL_BYTES,
    each * demand->matrix_macs / (tiling->warpgroups ? WARPGROUP_MACS : MATRIX_MACS),
    ceil (each / resident) * latency };
  double sum = 0;

  /* One more leaves room for the next kernel to start up. */
  tiling->resident = (int) MIN (resident, each + 1);

  /* The limits overlap, but never perfectly. */
  for (guint i = 0; i < G_N_ELEMENTS (limits); i++)
    sum += limits[i] * limits[i];
  return target->launch_cycles + sqrt (sum);
}

void
gs_demand_add_vectors (GsDemand *demand, const GsTiling *tiling, GsCost cost)
{
  if (cost.vector_quads == 0)
    return;
  demand->memory_bytes += cost.vector_bytes;
  demand->instructions += 100 + cost.vector_bytes / 8.0 / tiling->threads * GS_LOAD_INSTRUCTIONS;
  demand->trips += 2 + cost.vector_bytes / 128.0 / tiling->threads;
}

double
gs_demand_add_ending (GsDemand *demand, const GsTiling *tiling, GsCost cost, gboolean pooled)
{
  const double quads = (double) tiling->rows * tiling->quads;

  demand->instructions +=
      40 + ceil (quads / tiling->threads) * (cost.work + 2) * GS_LOAD_INSTRUCTIONS;
  demand->local_bytes += quads * cost.work * 24;
  demand->memory_bytes += quads * 8 * (1 + MIN (cost.work, 2));
  demand->trips += 1 + cost.work / 32;
  gs_demand_add_vectors (demand, tiling, cost);
  return pooled ? 16.0 * tiling->row_blocks * tiling->column_blocks * tiling->quads / MEMORY_BYTES
                : 0;
}
