/* Large convolutions on tensor cores, whose input is stored in fp16. Where warps can multiply
 * together, the staged form does as well on any of them. */
#include "nn/exec/gpu/forms/tiled.h"
#include "nn/exec/gpu/weights.h"

static const GsTile tiles[] = { { 128, 32, 16, 2 }, { 128, 32, 8, 2 }, { 128, 16, 8, 2 },
  { 64, 32, 8, 2 }, { 64, 16, 8, 1 }, { 128, 8, 8, 1 }, { 32, 16, 4, 1 } };

static void
price (const GsSearch *search, GsTiling *tiling, GsDemand *demand, double turns, int tile_quads)
{
  const int sums = tiling->thread_rows * tiling->thread_quads;
  const double left = 4.0 * tiling->rows / tiling->threads;
  const double right = 16.0 * tiling->quads / tiling->threads;
  const int reads = tiling->thread_rows / 2 + 4 * tiling->thread_quads;
  const int room = search->room - (search->target->emulate ? 2 * tiling->threads : 0);

  tiling->slots = CLAMP (room / tile_quads, 2, 4);
  tiling->scratch_quads = tiling->slots * tile_quads;
  demand->instructions = turns * (20 + left * 10 + right * 2 + reads + 4 * sums);
  demand->trips = 1 + turns / (tiling->slots - 1) / 2;
  demand->local_bytes = turns * 16 * (tile_quads + reads * tiling->threads);
  demand->matrix_macs = turns * 32 * tiling->rows * 4 * tiling->quads;
}

static void
propose (const GsForm *form, const GsTask *task, GArray *tilings)
{
  static const GsTiledKind kind = { tiles, G_N_ELEMENTS (tiles), TRUE, 8, 32, price };
  GsSearch search;

  if (!task->target->warpgroups && gs_search_init (&search, form, task, tilings) && search.matrix &&
      gs_node_is_conv (task->core) && task->input_addressed)
    gs_search_tiled (&search, &kind);
}

static void
write_tiled (GsWriter *writer, const GsStep *step)
{
  const GsNode *input = step->core->inputs[0];
  GsHooks hooks = { 0 };

  gs_hooks_add_product (&hooks, writer, step);
  gs_hooks_add_address (&hooks, writer, "INPUT_ADDRESS", input);
  gs_write_product (writer, step, &hooks);
  GS_DEFINE (writer, GS_NUMBER ("SLOTS", step->tiling.slots));
  gs_write_register_ending (writer, 2, 8, 1, 32);
  gs_writer_include (writer, "nn/tiled.cl");
  gs_writer_include (writer, "nn/tiled-matrix.cl");
}

/* The weights are the fragments that nn/tiled-matrix.cl describes. */
static gsize
depth_index (const GsTiling *tiling, gsize k)
{
  return k / 32 * 32 * gs_tiling_columns (tiling) + k / 4 % 2 * 512 + k / 8 % 4 * 8 +
      k / 2 % 2 * 4 + k % 2;
}

static gsize
column_index (const GsTiling *tiling, gsize n)
{
  return n / 32 * 1024 + n / 2 % 2 * 256 + n / 4 % 8 * 32 + n % 2 * 2;
}

static void
pack_tiled (const GsPack *pack, gpointer to)
{
  gs_pack_fill_matrix (pack, to, depth_index, column_index);
}

const GsForm gs_tiled_matrix_form = {
  .name = "tiled",
  .propose = propose,
  .write = write_tiled,
  .pack = pack_tiled,
  .starts_late = TRUE,
  .pace = { .start = 610, .instruction = 0.39, .trip = 150 },
};
