#include "nn/exec/gpu/tiling.h"

#include <math.h>

/* A typical multiprocessor. */
#define SCHEDULERS 4.0 /* warp instructions a cycle */
#define RESIDENT_THREADS 1536
#define REGISTERS 65536
#define MEMORY_LATENCY 450.0 /* of the shared cache, with the address arithmetic */
#define MEMORY_BYTES 28.0    /* a cycle from the shared cache */
#define LOCAL_BYTES 128.0    /* a cycle from local memory or the nearest cache */
#define MATRIX_MACS 1200.0   /* a cycle */
#define LOAD_INSTRUCTIONS 14.0
#define LONE_WARP_CYCLES 2.5 /* an instruction, with no other warp to fill the gaps */

double
gs_load_cycles (const GsTarget *target, double loads)
{
  return loads * LOAD_INSTRUCTIONS / 32 / SCHEDULERS / target->units;
}

/* What one group asks of its multiprocessor. */
typedef struct {
  double instructions; /* of each warp */
  double trips;        /* to memory, one after another */
  double memory_bytes, local_bytes, matrix_macs;
  int registers;
} Demand;

static void
count_groups (GsTiling *tiling, gint64 rows, gint64 quads, int layers)
{
  tiling->row_blocks = (int) GS_DIVIDE_UP (rows, tiling->rows);
  tiling->column_blocks = (int) GS_DIVIDE_UP (quads, tiling->quads);
  tiling->groups = (gint64) tiling->row_blocks * tiling->column_blocks * layers * tiling->items;
}

/* Groups that are resident together hide each other's latency, but share throughput. */
static double
estimate (const GsTarget *target, GsTiling *tiling, const Demand *demand)
{
  const double each = ceil ((double) tiling->groups / target->units);
  const int by_registers = REGISTERS / (CLAMP (demand->registers, 64, 255) * tiling->threads);
  const int by_memory = 4 * target->local_quads / tiling->scratch_quads;
  const int resident = CLAMP (MIN (by_registers, by_memory), 1, RESIDENT_THREADS / tiling->threads);
  const double latency = demand->trips * MEMORY_LATENCY + demand->instructions * LONE_WARP_CYCLES;
  const double issue = demand->instructions * tiling->threads / 32 / SCHEDULERS;
  const double limits[] = { each * issue, each * demand->memory_bytes / MEMORY_BYTES,
    each * demand->local_bytes / LOCAL_BYTES, each * demand->matrix_macs / MATRIX_MACS,
    ceil (each / resident) * latency };
  double sum = 0;

  /* One more leaves room for the next kernel to start up. */
  tiling->resident = (int) MIN (resident, each + 1);

  /* The limits overlap, but never perfectly. */
  for (guint i = 0; i < G_N_ELEMENTS (limits); i++)
    sum += limits[i] * limits[i];
  return target->launch_cycles + sqrt (sum);
}

static void
add_vectors (Demand *demand, const GsTiling *tiling, GsCost cost)
{
  if (cost.vector_quads == 0)
    return;
  demand->memory_bytes += cost.vector_bytes;
  demand->instructions += 100 + cost.vector_bytes / 8.0 / tiling->threads * LOAD_INSTRUCTIONS;
  demand->trips += 2 + cost.vector_bytes / 128.0 / tiling->threads;
}

/* The ending of a tile, and in later steps the adding up of its channel sums. */
static double
add_ending (Demand *demand, const GsTiling *tiling, GsCost cost, gboolean pooled)
{
  const double quads = (double) tiling->rows * tiling->quads;

  demand->instructions += 40 + ceil (quads / tiling->threads) * (cost.work + 2) * LOAD_INSTRUCTIONS;
  demand->local_bytes += quads * cost.work * 24;
  demand->memory_bytes += quads * 8 * (1 + MIN (cost.work, 2));
  demand->trips += 1 + cost.work / 32;
  add_vectors (demand, tiling, cost);
  return pooled ? 16.0 * tiling->row_blocks * tiling->column_blocks * tiling->quads / MEMORY_BYTES
                : 0;
}

GsTiling
gs_tile_map (const GsTarget *target, const GsNode *node, GsCost cost, gboolean pooled, int items)
{
  const int quads = gs_node_row_quads (node);
  GsTiling best = { .cycles = INFINITY };

  /* Narrow tiles span more rows, which share a window's taps and make fewer partial sums. */
  const int widest = MIN (pooled ? 8 : cost.work > 6 ? 16 : 64, target->threads / 2);

  for (int threads = MAX (target->threads / 2, 32); threads <= target->threads; threads *= 2) {
    for (int turns = 1; turns == 1 || (target->teams && turns <= 4 && turns * cost.size <= 64);
         turns *= 2) {
      GsTiling tiling = { GS_FORM_MAP, threads, .items = items,
        .scratch_quads = pooled ? threads : 1 };
      Demand demand = { .registers = 32 + 4 * (int) MIN (turns * cost.work, 24) };

      tiling.quads = GS_DIVIDE_UP (quads, GS_DIVIDE_UP (quads, widest));
      tiling.rows = threads / tiling.quads * turns;
      count_groups (&tiling, gs_node_rows (node) / items, quads, 1);
      tiling.cycles = add_ending (&demand, &tiling, cost, pooled);
      tiling.cycles += estimate (target, &tiling, &demand);
      if (tiling.cycles < best.cycles)
        best = tiling;
    }
  }
  return best;
}

GsTiling
gs_tile_lines (const GsTarget *target, gint64 lines, int length, gboolean across, int items)
{
  GsTiling tiling = { GS_FORM_LINE, target->threads, .scratch_quads = target->threads, .team = 1,
    .resident = 4, .items = items };

  /* A team grows until the device is full, and across channels until its loads coalesce. */
  while (target->teams && tiling.team < tiling.threads && 2 * tiling.team < length &&
      (lines * tiling.team < (gint64) target->units * RESIDENT_THREADS ||
          (across && tiling.team < 16)))
    tiling.team *= 2;
  tiling.groups = items * GS_DIVIDE_UP (lines / items, tiling.threads / tiling.team);
  return tiling;
}

GsTiling
gs_tile_vector (const GsTarget *target, int length, int terms, int items)
{
  GsTiling tiling = { GS_FORM_VECTOR, target->threads, 1, MIN (length, 4), .items = items,
    .scratch_quads = target->threads };

  while (tiling.quads < MIN (length, tiling.threads) &&
      (tiling.threads / tiling.quads >= 2 * terms ||
          items * length / tiling.quads > 2 * target->units))
    tiling.quads = MIN (2 * tiling.quads, MIN (length, tiling.threads));
  count_groups (&tiling, 1, length, 1);
  return tiling;
}

/* A thread searches all the lists of a merge at once, with two registers for each. */
#define MAX_FAN 40

GsTiling
gs_tile_ranking (const GsTarget *target, const GsNode *node, const GsTiling *before)
{
  const int n = gs_node_channels (node->inputs[0]);
  GsTiling tiling = { GS_FORM_RANK, target->threads, .scratch_quads = 1, .fan = 1, .items = 1 };
  int entries; /* of a group */

  if (before) {
    const double merges = ceil (log (before->lists) / log (MAX_FAN));

    tiling.fan = (int) ceil (pow (before->lists, 1 / merges));
    tiling.run = before->length;
    tiling.lists = GS_DIVIDE_UP (before->lists, tiling.fan);
    entries = tiling.threads = MIN (tiling.threads, 128);
  } else {
    tiling.run = MIN (GS_ROUND_UP (n, 4), tiling.threads);
    tiling.lists = GS_DIVIDE_UP (n, tiling.run);
    tiling.scratch_quads = tiling.threads / 4;
    entries = tiling.threads / tiling.run * tiling.run;
  }
  tiling.length = MIN (tiling.fan * tiling.run, gs_node_channels (node));
  tiling.groups =
      GS_DIVIDE_UP ((gint64) gs_node_rows (node) * tiling.lists * tiling.fan * tiling.run, entries);
  return tiling;
}

/* ---- Products ---- */

typedef struct {
  const GsTarget *target;
  const GsProduct *product;
  const GsDuties *duties;
  gboolean matrix;
  int room; /* for scratch, in quads */
  GArray *found;
} Search;

static void
shape_depth (const Search *search, GsTiling *tiling, int unit, int step_depth)
{
  const GsProduct *product = search->product;

  tiling->items = search->duties->items;
  tiling->unit = unit;
  tiling->step_depth = step_depth;
  tiling->span = gs_product_span (product, 4 * tiling->quads, unit);
  tiling->steps = GS_DIVIDE_UP (gs_product_taps (product) * tiling->span, step_depth);
  count_groups (tiling, product->rows, product->columns / 4, product->batches * tiling->splits);
}

static void
propose (Search *search, GsTiling tiling, Demand demand)
{
  const GsTarget *target = search->target;
  const GsDuties *duties = search->duties;
  const GsNode *node = search->product->node;
  const GsCost load = { .work = (float) tiling.splits, .size = tiling.splits };

  if (tiling.matrix && target->emulate)
    tiling.scratch_quads += 2 * tiling.threads;
  if (tiling.scratch_quads > search->room || tiling.threads > target->threads)
    return;
  add_vectors (&demand, &tiling, duties->input);
  if (tiling.splits > 1) {
    GsCost ending = duties->ending;

    ending.work += 2 * load.work;
    add_ending (&demand, &tiling, (GsCost){ .work = 1 }, FALSE);
    tiling.cycles = gs_tile_map (target, node, ending, duties->pooled, duties->items).cycles;
  } else {
    const gboolean pools = gs_tiling_pools (&tiling);

    tiling.cycles = add_ending (&demand, &tiling, duties->ending, duties->pooled && pools);
    if (duties->pooled && !pools)
      tiling.cycles += gs_tile_map (target, node, load, TRUE, duties->items).cycles;
  }
  tiling.cycles += estimate (target, &tiling, &demand);
  g_array_append_val (search->found, tiling);
}

static void
propose_direct (Search *search, int row_tiles, int column_tiles, int row_warps, int depth_warps)
{
  const GsProduct *product = search->product;
  const GsCost input = search->duties->input;
  const gboolean shares_sums = depth_warps > 1 || search->duties->pooled;
  const int warps = row_warps * depth_warps, tiles = row_tiles * column_tiles;
  GsTiling tiling = { GS_FORM_DIRECT, 32 * warps, 16 * row_tiles * row_warps, 4 * column_tiles,
    .matrix = search->matrix, .thread_rows = 2 * row_tiles, .thread_quads = column_tiles,
    .depth_warps = depth_warps, .splits = 1 };

  shape_depth (search, &tiling, 4, search->matrix ? 16 : 4);
  if (tiling.steps < depth_warps || (depth_warps > 1 && !search->target->teams) ||
      (tiling.rows > 32 && tiling.rows >= 2 * product->rows) || (row_tiles > 1 && input.size > 16))
    return;
  tiling.steps = GS_ROUND_UP (tiling.steps, depth_warps);
  tiling.scratch_quads =
      shares_sums ? MAX (depth_warps * tiling.rows * (tiling.quads | 4), tiling.threads) : 1;

  const int turns = tiling.steps / depth_warps;
  const double left = 2.0 * row_tiles * input.work;
  const double right =
      column_tiles * (!search->matrix || product->node->op == GS_OP_MATMUL ? 4 : 1);
  const double depth = (double) tiling.steps * tiling.step_depth;
  const double element = search->matrix ? 2 : 4;
  const double addressing = gs_product_is_pointwise (product) ? 2 : 12;

  tiling.unroll = CLAMP ((int) (32 / (2.0 * row_tiles * input.size + right)), 1, MIN (turns, 4));
  propose (search, tiling,
      (Demand){
          .instructions = turns *
                  (left * LOAD_INSTRUCTIONS + 2 * row_tiles * addressing + 2 * right +
                      tiles * (search->matrix ? 8 : 32)) +
              tiles * 6,
          .trips = ceil ((double) turns / tiling.unroll) * (1 + left / 32),
          .memory_bytes = element *
              (depth * 4 * tiling.quads +
                  tiling.rows * tiling.span * MIN (input.work, 3) *
                      MIN (gs_product_taps (product), 3)),
          .local_bytes = warps *
              (turns * (left * 768 + right * (search->matrix ? 512 : 256)) +
                  shares_sums * tiles * 2048),
          .matrix_macs = search->matrix ? depth * tiling.rows * 4 * tiling.quads : 0,
          .registers = 40 + 8 * tiles + (int) MIN (4 * tiling.unroll * (left + right), 96),
      });
}

static void
search_direct (Search *search)
{
  const int tiles = (int) GS_DIVIDE_UP (search->product->columns, 16);
  const int most = search->matrix ? 10 : search->target->teams ? 4 : 1;

  for (int across = 1; across <= MIN (tiles, most); across++) {
    /* A narrower tile that makes as few blocks would waste less. */
    if (GS_DIVIDE_UP (tiles, GS_DIVIDE_UP (tiles, across)) != across)
      continue;
    for (int down = 1; down <= 2 && down * across <= most; down++) {
      for (int warps = MAX (search->target->threads / 128, 1); warps <= 8; warps *= 2) {
        for (int depth_warps = 1; depth_warps <= warps && across <= 8 * warps; depth_warps *= 2)
          propose_direct (search, down, across, warps / depth_warps, depth_warps);
      }
    }
  }
}

/* A group's rows and quads, and a thread's. */
typedef struct {
  int rows, quads, thread_rows, thread_quads;
} Shape;

static const Shape matrix_shapes[] = { { 128, 32, 16, 2 }, { 128, 32, 8, 2 }, { 128, 16, 8, 2 },
  { 64, 32, 8, 2 }, { 64, 16, 8, 1 }, { 128, 8, 8, 1 }, { 32, 16, 4, 1 } };

static const Shape portable_shapes[] = { { 128, 32, 8, 2 }, { 128, 16, 8, 2 }, { 64, 16, 8, 1 },
  { 64, 16, 4, 1 }, { 128, 8, 8, 1 } };

static void
propose_tiled (Search *search, const Shape *shape, gboolean matrix, int splits)
{
  const int sums = shape->thread_rows * shape->thread_quads;
  GsTiling tiling = { matrix ? GS_FORM_TILED_MATRIX : GS_FORM_TILED_PORTABLE,
    shape->rows * shape->quads / sums, shape->rows, shape->quads, .matrix = matrix,
    .thread_rows = shape->thread_rows, .thread_quads = shape->thread_quads, .splits = splits };
  Demand demand = { .registers = 48 + 5 * sums };

  shape_depth (search, &tiling, matrix ? 8 : 4, matrix ? 32 : 16);
  if ((splits > 1 && tiling.steps < 4 * splits) || sums * search->duties->ending.size > 400)
    return;

  const double turns = GS_DIVIDE_UP (tiling.steps, splits);
  const int slot = 4 * tiling.rows + 16 * tiling.quads;
  const double left = 4.0 * tiling.rows / tiling.threads,
               right = 16.0 * tiling.quads / tiling.threads;

  demand.memory_bytes = turns * slot * 16;
  if (matrix) {
    const int reads = shape->thread_rows / 2 + 4 * shape->thread_quads;
    const int room = search->room - (search->target->emulate ? 2 * tiling.threads : 0);

    tiling.slots = CLAMP (room / slot, 2, 4);
    tiling.scratch_quads = tiling.slots * slot;
    demand.instructions = turns * (20 + left * 10 + right * 2 + reads + 4 * sums);
    demand.trips = 1 + turns / (tiling.slots - 1) / 2;
    demand.local_bytes = turns * 16 * (slot + reads * tiling.threads);
    demand.matrix_macs = turns * 32 * tiling.rows * 4 * tiling.quads;
  } else {
    const int reads = 16 * (shape->thread_rows / 4 + shape->thread_quads);

    tiling.scratch_quads = slot + 16;
    demand.instructions = turns *
        (20 + left * (search->duties->input.work + 1) * LOAD_INSTRUCTIONS + 4 * right + reads +
            64 * sums);
    demand.trips = 1 + turns / 4;
    demand.local_bytes = turns * 8 * (4 * slot + reads * tiling.threads);
  }
  propose (search, tiling, demand);
}

static void
search_tiled (Search *search, gboolean matrix)
{
  const GsProduct *product = search->product;
  const Shape *shapes = matrix ? matrix_shapes : portable_shapes;
  const guint n_shapes = matrix ? G_N_ELEMENTS (matrix_shapes) : G_N_ELEMENTS (portable_shapes);
  const gboolean splittable = search->target->splitting && product->node->op == GS_OP_CONV &&
      search->duties->items * product->rows * product->columns <= 1 << 24;

  for (guint i = 0; i < n_shapes; i++) {
    for (int splits = 1; splits <= (splittable ? 16 : 1); splits *= 2)
      propose_tiled (search, &shapes[i], matrix, splits);
  }
}

static int
compare_cycles (gconstpointer a, gconstpointer b)
{
  const GsTiling *x = a, *y = b;
  return (x->cycles > y->cycles) - (x->cycles < y->cycles);
}

GsTiling
gs_tile_product (const GsTarget *target, const GsProduct *product, const GsDuties *duties)
{
  const GsNode *node = product->node, *input = node->inputs[0];
  const gboolean packed = node->op != GS_OP_MATMUL;
  const GsProduct share = gs_product_for_item (product, duties->items);
  g_autoptr (GArray) found = g_array_new (FALSE, FALSE, sizeof (GsTiling));
  Search search = {
    .target = target,
    .product = &share,
    .duties = duties,
    .matrix = target->matrix && gs_target_rounds (target, node) &&
        gs_target_rounds (target, input) && (packed || gs_target_rounds (target, node->inputs[1])),
    .room = target->local_quads - duties->input.vector_quads - duties->ending.vector_quads,
    .found = found,
  };

  const gboolean tiled = target->teams && target->form != GS_FORM_DIRECT;

  if (tiled && search.matrix && packed && duties->input_stored &&
      gs_target_stores_half (target, input) && gs_node_pitch (input) % 8 == 0)
    search_tiled (&search, TRUE);
  if (tiled && !search.matrix && duties->input.size <= 16)
    search_tiled (&search, FALSE);
  if (found->len == 0 || target->form <= GS_FORM_DIRECT)
    search_direct (&search);
  g_array_sort (found, compare_cycles);
  return g_array_index (found, GsTiling, target->rank % found->len);
}
