/* Small products, whose operands go straight to registers; and any that no other form takes. */
#include "nn/exec/gpu/forms/products.h"
#include "nn/exec/gpu/weights.h"

#include <math.h>

static void
propose_direct (GsSearch *search, int row_tiles, int column_tiles, int row_warps, int depth_warps)
{
  const GsProduct *product = &search->product;
  const GsCost input = search->task->input;
  const gboolean shares_sums = depth_warps > 1 || search->task->pooled;
  const int warps = row_warps * depth_warps, tiles = row_tiles * column_tiles;
  GsTiling tiling = { .threads = 32 * warps,
    .rows = 16 * row_tiles * row_warps,
    .quads = 4 * column_tiles,
    .matrix = search->matrix,
    .thread_rows = 2 * row_tiles,
    .thread_quads = column_tiles,
    .depth_warps = depth_warps,
    .splits = 1 };

  gs_search_shape (search, &tiling, 4, search->matrix ? 16 : 4);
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
  gs_search_offer (search, tiling,
      (GsDemand){
          .instructions = turns *
                  (left * GS_LOAD_INSTRUCTIONS + 2 * row_tiles * addressing + 2 * right +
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
search_direct (GsSearch *search)
{
  const int tiles = (int) GS_DIVIDE_UP (search->product.columns, 16);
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

static void
propose (const GsForm *form, const GsTask *task, GArray *tilings)
{
  GsSearch search;

  if (gs_search_init (&search, form, task, tilings))
    search_direct (&search);
}

static void
write_direct (GsWriter *writer, const GsStep *step)
{
  const GsTiling *tiling = &step->tiling;
  const gboolean shares_sums = tiling->depth_warps > 1 || step->mean;
  GsHooks hooks = { 0 };

  gs_hooks_add_product (&hooks, writer, step);
  gs_write_product (writer, step, &hooks);
  GS_DEFINE (writer, GS_NUMBER ("MATRIX_CORES", tiling->matrix),
      GS_NUMBER ("SHARES_SUMS", shares_sums), GS_NUMBER ("DEPTH_WARPS", tiling->depth_warps),
      GS_NUMBER ("STEP_UNROLL", tiling->unroll));
  if (shares_sums)
    gs_writer_include (writer, "nn/finish.cl");
  else
    gs_write_register_ending (writer, 1, 8, 1, 16);
  gs_writer_include (writer, "nn/direct.cl");
}

/* For tensor cores, the weights are the fragments that nn/direct.cl describes. */
static gsize
depth_index (const GsTiling *tiling, gsize k)
{
  return k / 16 * 16 * gs_tiling_columns (tiling) + k / 4 % 4 * 8 + k % 4;
}

static gsize
column_index (const GsTiling *tiling, gsize n)
{
  return n / 16 * 256 + n / 4 % 4 * 64 + n % 2 * 32 + n / 2 % 2 * 4;
}

static void
pack_direct (const GsPack *pack, gpointer to)
{
  if (pack->tiling.matrix)
    gs_pack_fill_matrix (pack, to, depth_index, column_index);
  else
    gs_pack_fill_rows (pack, to);
}

const GsForm gs_direct_form = {
  .name = "direct",
  .propose = propose,
  .write = write_direct,
  .pack = pack_direct,
  .pools = TRUE,
  .pace = { .start = -1070, .instruction = 0.59, .trip = 510 },
};
