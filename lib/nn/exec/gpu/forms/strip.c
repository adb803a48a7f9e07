/* Depthwise convolutions that are stored, with a cell of pixels for each thread. */
#include "nn/exec/gpu/expression.h"
#include "nn/exec/gpu/forms/form.h"
#include "nn/exec/gpu/weights.h"

extern const GsForm gs_strip_form;

/* Of the loads and operators that a thread's code spells out. */
#define MAX_READS_SIZE 128
#define MAX_PRODUCTS 200

/* The depthwise convolution that @root is, or is a function of alone; or NULL. */
static const GsNode *
find_window (const GsValue *values, const GsNode *root)
{
  const GsNode *node = root;

  while (node->n_inputs == 1 && gs_node_is_aligned (node, node->inputs[0]) &&
      values[node->inputs[0]->id].place == GS_PLACE_INLINE)
    node = node->inputs[0];
  return node->op == GS_OP_CONV && values[node->id].role == GS_ROLE_EXPRESSION ? node : NULL;
}

static int
count_cells (const GsNode *node, const int *cell)
{
  const int *dims = node->shape.dims;

  return dims[0] * GS_DIVIDE_UP (dims[1], cell[0]) * GS_DIVIDE_UP (dims[2], cell[1]);
}

static double
find_reach (const GsWindow *w, const int *cell, int axis)
{
  return (cell[axis] - 1.0) * w->stride[axis] + (w->kernel[axis] - 1.0) * w->dilation[axis] + 1;
}

static void
offer_cell (const GsTask *task, const GsNode *node, const int *cell, GArray *tilings)
{
  const GsWindow *w = &node->params.window;
  const GsCost input = gs_values_read_cost (task->values, node->inputs[0]);
  const int quads = gs_node_row_quads (node), pixels = cell[0] * cell[1];
  const double taps = (double) w->kernel[0] * w->kernel[1];
  const double reads = find_reach (w, cell, 0) * find_reach (w, cell, 1);
  GsTiling tiling = { .threads = MIN (task->target->threads, 128),
    .quads = GS_DIVIDE_UP (quads, GS_DIVIDE_UP (quads, 16)),
    .items = 1,
    .scratch_quads = 1,
    .cell = { cell[0], cell[1] } };

  if (reads * input.size > MAX_READS_SIZE || pixels * taps > MAX_PRODUCTS || reads >= pixels * taps)
    return;
  tiling.rows = tiling.threads / tiling.quads;
  gs_tiling_cover (&tiling, count_cells (node, cell), quads, 1);

  const GsDemand demand = {
    .instructions =
        50 + reads * input.work * GS_LOAD_INSTRUCTIONS + taps + pixels * (4 * taps + 30),
    .trips = 2 + reads / 32,
    .memory_bytes =
        tiling.threads * 8.0 * (pixels + find_reach (w, cell, 0) * cell[1] * w->stride[1]),
    .local_bytes = tiling.threads * (reads * input.work * 12 + taps * 16),
    .registers = 56 + 4 * pixels + (int) MIN (2 * reads, 48),
  };

  tiling.cycles = gs_demand_estimate (&gs_strip_form.pace, &demand, task->target, &tiling);
  g_array_append_val (tilings, tiling);
}

static void
propose (const GsForm *form, const GsTask *task, GArray *tilings)
{
  static const int cells[][2] = { { 2, 1 }, { 2, 2 }, { 4, 1 }, { 4, 2 }, { 4, 4 } };
  const GsTarget *target = task->target;

  if (task->role != GS_ROLE_EXPRESSION || !target->strips || !target->teams || task->before ||
      task->pooled || task->ending.vector_quads)
    return;

  const GsNode *node = find_window (task->values, task->root);

  for (guint i = 0; node && i < G_N_ELEMENTS (cells); i++)
    offer_cell (task, node, cells[i], tilings);
}

static void
write_strip (GsWriter *writer, const GsStep *step)
{
  const GsTiling *tiling = &step->tiling;
  const GsNode *node = find_window (writer->schedule->values, step->root);
  const GsProduct product = gs_product_describe (node);
  const char *input = gs_write_quad (writer, node->inputs[0]);
  const char *result = gs_write_result (writer, step->root, node);
  const char *store = gs_write_store (writer, step->root);

  gs_writer_define_window (writer, &product);
  GS_DEFINE (writer, GS_TEXT ("INPUT", input), GS_TEXT ("RESULT", result), GS_TEXT ("STORE", store),
      GS_TEXT ("FILTER", gs_writer_pack (writer, gs_pack_depthwise (node))),
      GS_NUMBER ("CELL_H", tiling->cell[0]), GS_NUMBER ("CELL_W", tiling->cell[1]),
      GS_NUMBER ("CELLS", count_cells (node, tiling->cell)), GS_NUMBER ("TILE_ROWS", tiling->rows),
      GS_NUMBER ("TILE_QUADS", tiling->quads), GS_NUMBER ("COLUMN_BLOCKS", tiling->column_blocks),
      GS_NUMBER ("QUADS", gs_node_row_quads (node)));
  gs_writer_include (writer, "nn/strip.cl");
}

const GsForm gs_strip_form = {
  .name = "strip",
  .propose = propose,
  .write = write_strip,
  .pace = { .start = -800, .instruction = 1.4, .trip = 170 },
};
