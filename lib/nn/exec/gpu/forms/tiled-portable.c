/* Large products without tensor cores. */
#include "nn/exec/gpu/forms/tiled.h"
#include "nn/exec/gpu/weights.h"

static const GsTile tiles[] = { { 128, 32, 8, 2 }, { 128, 16, 8, 2 }, { 64, 16, 8, 1 },
  { 64, 16, 4, 1 }, { 128, 8, 8, 1 } };

static void
price (const GsSearch *search, GsTiling *tiling, GsDemand *demand, double turns, int tile_quads)
{
  const int sums = tiling->thread_rows * tiling->thread_quads;
  const double left = 4.0 * tiling->rows / tiling->threads;
  const double right = 16.0 * tiling->quads / tiling->threads;
  const int reads = 16 * (tiling->thread_rows / 4 + tiling->thread_quads);

  tiling->scratch_quads = tile_quads + 16;
  demand->instructions = turns *
      (20 + left * (search->task->input.work + 1) * GS_LOAD_INSTRUCTIONS + 4 * right + reads +
          64 * sums);
  demand->trips = 1 + turns / 4;
  demand->local_bytes = turns * 8 * (4 * tile_quads + reads * tiling->threads);
}

static void
propose (const GsForm *form, const GsTask *task, GArray *tilings)
{
  static const GsTiledKind kind = { tiles, G_N_ELEMENTS (tiles), FALSE, 4, 16, price };
  GsSearch search;

  if (gs_search_init (&search, form, task, tilings) && !search.matrix && task->input.size <= 16)
    gs_search_tiled (&search, &kind);
}

static void
write_portable (GsWriter *writer, const GsStep *step)
{
  const GsTiling *tiling = &step->tiling;
  GsHooks hooks = { 0 };

  gs_hooks_add_product (&hooks, writer, step);
  gs_write_product (writer, step, &hooks);
  gs_write_register_ending (writer, 4, 4 * tiling->rows / tiling->thread_rows, 1,
      4 * tiling->quads / tiling->thread_quads);
  gs_writer_include (writer, "nn/tiled.cl");
  gs_writer_include (writer, "nn/tiled-portable.cl");
}

const GsForm gs_tiled_portable_form = {
  .name = "portable",
  .propose = propose,
  .write = write_portable,
  .pack = gs_pack_fill_rows,
  .starts_late = TRUE,
  .pace = { .start = -250, .instruction = 1.1, .trip = 350 },
};
