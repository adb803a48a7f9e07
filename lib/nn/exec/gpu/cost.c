#include "nn/exec/gpu/cost.h"

#include <math.h>

/* A typical multiprocessor. */
#define SCHEDULERS 4.0 /* warp instructions a cycle */
#define REGISTERS 65536
#define RESERVED_QUADS 72     /* of local memory, for each group */
#define SUM_BYTES 28.0        /* of partial sums, read in a cycle */
#define WARPGROUP_MACS 2300.0 /* a cycle */
#define CLUSTERED_SHARE 0.91  /* of the multiprocessors: those that large clusters can fill */

/* Fitted. These limit a multiprocessor's throughput. */
#define ISSUE_CYCLES 0.72 /* for an instruction of four warps */
#define GROUP_CYCLES 210.0
#define LOCAL_BYTES 130.0  /* a cycle from local memory or the nearest cache */
#define MATRIX_MACS 790.0  /* a cycle */
#define MEMORY_BYTES 120.0 /* a cycle from the shared cache, while all of them read */
#define STORE_CYCLES 0.07
#define LOAD_CYCLES 0.13

/* Fitted. These make up the time for which a group waits. */
#define LONE_CYCLES 0.39     /* for an instruction; and */
#define LOCKSTEP_CYCLES 0.33 /* for each four warps */
#define RESULT_CYCLES 0.072
#define CLUSTER_CYCLES 680.0
#define EXCHANGE_CYCLES 0.46 /* for a quad */

/* Fitted. Groups that start early crowd onto the multiprocessors that are free first. */
#define CROWDING 0.77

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

static int
count_resident (const GsDemand *demand, const GsTarget *target, const GsTiling *tiling)
{
  const int by_registers = REGISTERS / (CLAMP (demand->registers, 64, 255) * tiling->threads);
  const int by_memory =
      (target->unit_quads + RESERVED_QUADS) / (tiling->scratch_quads + RESERVED_QUADS);

  return CLAMP (MIN (by_registers, by_memory), 1, GS_RESIDENT_THREADS / tiling->threads);
}

static double
find_latency (const GsPace *pace, const GsDemand *demand, const GsTiling *tiling)
{
  const double exchange = CLUSTER_CYCLES + EXCHANGE_CYCLES * tiling->rows * tiling->quads;

  return demand->trips * pace->trip +
      demand->instructions * pace->instruction *
      (LONE_CYCLES + LOCKSTEP_CYCLES * tiling->threads / 128) +
      demand->results * RESULT_CYCLES + (tiling->cluster > 1 ? exchange : 0);
}

/* Groups that are resident together hide each other's latency, but share throughput. */
double
gs_demand_estimate (
    const GsPace *pace, const GsDemand *demand, const GsTarget *target, GsTiling *tiling)
{
  const double share = (double) tiling->groups / target->units;
  const double each = ceil (share / (tiling->cluster > 2 ? CLUSTERED_SHARE : 1));
  const int resident = count_resident (demand, target, tiling);
  const double most = each + (target->overlap && resident > each ? CROWDING * MIN (share, 1) : 0);
  const double issue = demand->instructions * pace->instruction * tiling->threads / 128;
  const double limits[] = {
    most * (issue * ISSUE_CYCLES + GROUP_CYCLES),
    most * demand->local_bytes / LOCAL_BYTES,
    most * demand->matrix_macs / (tiling->warpgroups ? WARPGROUP_MACS : MATRIX_MACS),
    share *
        (demand->memory_bytes / MEMORY_BYTES + demand->results * STORE_CYCLES +
            demand->ending_loads * LOAD_CYCLES),
  };
  double sum = 0;

  /* One more leaves room for the next kernel to start up. */
  tiling->resident = (int) MIN (resident, each + 1);

  /* The limits overlap, but never perfectly. */
  for (guint i = 0; i < G_N_ELEMENTS (limits); i++)
    sum += limits[i] * limits[i] * limits[i];
  return target->launch_cycles + pace->start +
      ceil (each / resident) * find_latency (pace, demand, tiling) + cbrt (sum);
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
  demand->results = quads;
  demand->ending_loads = quads * cost.work;
  gs_demand_add_vectors (demand, tiling, cost);
  return pooled ? 16.0 * tiling->row_blocks * tiling->column_blocks * tiling->quads / SUM_BYTES : 0;
}
