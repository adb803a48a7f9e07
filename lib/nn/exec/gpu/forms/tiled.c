#include "nn/exec/gpu/forms/tiled.h"

#define MAX_SPLITS 16
#define MAX_SPLIT_ELEMENTS (1 << 24)

/* The ending is written out for each of a thread's sums. */
#define MAX_ENDINGS_SIZE 400

static void
offer_tile (GsSearch *search, const GsTiledKind *kind, const GsTile *tile, int splits)
{
  const int sums = tile->thread_rows * tile->thread_quads;
  GsTiling tiling = { .threads = tile->rows * tile->quads / sums,
    .rows = tile->rows,
    .quads = tile->quads,
    .matrix = kind->matrix,
    .thread_rows = tile->thread_rows,
    .thread_quads = tile->thread_quads,
    .splits = splits };

  gs_search_shape (search, &tiling, kind->unit, kind->step_depth);
  if ((splits > 1 && tiling.steps < 4 * splits) ||
      sums * search->task->ending.size > MAX_ENDINGS_SIZE)
    return;

  const double turns = GS_DIVIDE_UP (tiling.steps, splits);
  const int tile_quads = 4 * tiling.rows + 16 * tiling.quads;
  GsDemand demand = { .memory_bytes = turns * tile_quads * 16, .registers = 48 + 5 * sums };

  kind->price (search, &tiling, &demand, turns, tile_quads);
  gs_search_offer (search, tiling, demand);
}

void
gs_search_tiled (GsSearch *search, const GsTiledKind *kind)
{
  const GsProduct *product = &search->product;
  const gboolean splittable = search->target->splitting && product->node->op == GS_OP_CONV &&
      search->task->items * product->rows * product->columns <= MAX_SPLIT_ELEMENTS;

  for (guint i = 0; i < kind->n_tiles && search->target->teams; i++) {
    for (int splits = 1; splits <= (splittable ? MAX_SPLITS : 1); splits *= 2)
      offer_tile (search, kind, &kind->tiles[i], splits);
  }
}
