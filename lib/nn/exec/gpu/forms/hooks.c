#include "nn/exec/gpu/forms/hooks.h"

#include "nn/exec/gpu/expression.h"

void
gs_hooks_add (GsHooks *hooks, const char *name, const char *text)
{
  g_assert (hooks->count + 1 < G_N_ELEMENTS (hooks->macros));
  hooks->macros[hooks->count++] = GS_TEXT (name, text);
}

void
gs_hooks_add_operand (GsHooks *hooks, GsWriter *writer, const char *name, const GsNode *node)
{
  gs_hooks_add (hooks, name,
      gs_writer_within_item (writer, node, GS_RETURNS_QUAD, gs_write_quad (writer, node)));
}

void
gs_hooks_add_address (GsHooks *hooks, GsWriter *writer, const char *name, const GsNode *node)
{
  gs_hooks_add (hooks, name,
      gs_writer_within_item (writer, node, GS_RETURNS_ADDRESS, gs_write_address (writer, node)));
}

void
gs_hooks_add_ending (GsHooks *hooks, GsWriter *writer, const GsStep *step)
{
  if (step->root) {
    gs_hooks_add (hooks, "RESULT",
        gs_writer_within_item (
            writer, step->root, GS_MAPS_QUAD, gs_write_result (writer, step->root, step->core)));
    gs_hooks_add (hooks, "STORE",
        gs_writer_within_item (
            writer, step->root, GS_TAKES_QUAD, gs_write_store (writer, step->root)));
  } else {
    gs_hooks_add (hooks, "RESULT", gs_writer_function (writer, GS_MAPS_QUAD, "return own;"));
  }
  if (step->mean) {
    gs_hooks_add (hooks, "POOLED",
        gs_writer_within_item (writer, step->mean->inputs[0], GS_MAPS_QUAD,
            gs_write_given (writer, step->mean->inputs[0], step->root)));
    gs_hooks_add (hooks, "POOLED_SUMS",
        gs_writer_item_block (
            writer, step->mean, gs_writer_value (writer, step->mean)->sums_block));
  }
  if (step->resumes || step->tiling.partial_bytes) {
    const GsStep *maker = step->resumes ? gs_step_before (step) : step;

    gs_hooks_add (
        hooks, "SPLIT_SUMS", gs_writer_item_block (writer, step->core, maker->partial_block));
  }
}

void
gs_write_tiles (GsWriter *writer, const GsTiling *tiling, gint64 rows, gint64 columns, int splits)
{
  GS_DEFINE (writer, GS_NUMBER ("ROWS", rows), GS_NUMBER ("COLUMNS", columns),
      GS_NUMBER ("TILE_ROWS", tiling->rows), GS_NUMBER ("TILE_QUADS", tiling->quads),
      GS_NUMBER ("ROW_BLOCKS", tiling->row_blocks),
      GS_NUMBER ("COLUMN_BLOCKS", tiling->column_blocks), GS_NUMBER ("SPLITS", splits));
  gs_writer_include (writer, "nn/place.cl");
}
