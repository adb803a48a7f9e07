#include "nn/exec/gpu/forms/products.h"

#include "nn/exec/gpu/expression.h"
#include "nn/exec/gpu/forms/map.h"
#include "nn/exec/gpu/weights.h"

gboolean
gs_search_init (GsSearch *search, const GsForm *form, const GsTask *task, GArray *tilings)
{
  if (task->role != GS_ROLE_PRODUCT || (task->normalises && !form->normalises))
    return FALSE;

  const GsTarget *target = task->target;
  const GsNode *node = task->core;
  const GsProduct whole = gs_product_describe (node);

  *search = (GsSearch){
    .form = form,
    .task = task,
    .target = target,
    .product = gs_product_for_item (&whole, task->items),
    .matrix = target->matrix && gs_target_rounds (target, node) &&
        gs_target_rounds (target, node->inputs[0]) &&
        (node->op != GS_OP_MATMUL || gs_target_rounds (target, node->inputs[1])),
    .room = target->local_quads - task->input.vector_quads - task->ending.vector_quads,
    .found = tilings,
  };
  return TRUE;
}

void
gs_search_shape (const GsSearch *search, GsTiling *tiling, int unit, int step_depth)
{
  const GsProduct *product = &search->product;

  tiling->items = search->task->items;
  tiling->unit = unit;
  tiling->step_depth = step_depth;
  tiling->span = gs_product_span (product, 4 * tiling->quads, unit);
  tiling->steps = GS_DIVIDE_UP (gs_product_taps (product) * tiling->span, step_depth);
  gs_tiling_cover (tiling, product->rows, product->columns / 4, product->batches * tiling->splits);
}

void
gs_search_offer (GsSearch *search, GsTiling tiling, GsDemand demand)
{
  const GsTarget *target = search->target;
  const GsTask *task = search->task;
  const GsCost load = { .work = (float) tiling.splits, .size = tiling.splits };

  if (tiling.matrix && target->emulate)
    tiling.scratch_quads += 2 * tiling.threads;
  if (tiling.scratch_quads > search->room || tiling.threads > target->threads)
    return;
  gs_demand_add_vectors (&demand, &tiling, task->input);
  if (tiling.cluster > 1) {
    GsTiling share = tiling;

    share.rows /= tiling.cluster;
    gs_demand_add_ending (&demand, &share, task->ending, FALSE);
    tiling.cycles = task->pooled ? gs_map_estimate (task, load, TRUE) : 0;
  } else if (tiling.splits > 1) {
    GsCost ending = task->ending;

    ending.work += 2 * load.work;
    gs_demand_add_ending (&demand, &tiling, (GsCost){ .work = 1 }, FALSE);
    tiling.cycles = gs_map_estimate (task, ending, task->pooled);
    tiling.partial_bytes = (gsize) tiling.splits * (gsize) gs_node_quads (task->core) * 16;
    tiling.next_role = GS_ROLE_EXPRESSION;
  } else {
    tiling.cycles =
        gs_demand_add_ending (&demand, &tiling, task->ending, task->pooled && search->form->pools);
    if (task->pooled && !search->form->pools)
      tiling.cycles += gs_map_estimate (task, load, TRUE);
  }
  tiling.cycles += gs_demand_estimate (&search->form->pace, &demand, target, &tiling);
  g_array_append_val (search->found, tiling);
}

void
gs_hooks_add_product (GsHooks *hooks, GsWriter *writer, const GsStep *step)
{
  const GsNode *node = step->core, *right = node->inputs[1];
  const GsTiling *tiling = &step->tiling;

  gs_hooks_add_ending (hooks, writer, step);
  gs_hooks_add_operand (hooks, writer, "INPUT", node->inputs[0]);
  if (node->op == GS_OP_MATMUL) {
    gs_hooks_add_operand (hooks, writer, "RIGHT_QUAD", right);
    gs_hooks_add (hooks, "RIGHT_ELEMENT",
        gs_writer_within_item (
            writer, right, GS_RETURNS_ELEMENT, gs_write_element (writer, right)));
  } else {
    gs_hooks_add (hooks, "MATRIX",
        gs_writer_pack (writer, gs_pack_matrix (node, tiling, tiling->matrix, tiling->form->pack)));
  }
}

void
gs_write_product (GsWriter *writer, const GsStep *step, const GsHooks *hooks)
{
  const GsTiling *tiling = &step->tiling;
  const GsProduct whole = gs_product_describe (step->core);
  const GsProduct product = gs_product_for_item (&whole, tiling->items);
  const GsNode *node = product.node, *input = node->inputs[0], *right = node->inputs[1];
  const gboolean matmul = node->op == GS_OP_MATMUL;

  gs_writer_define (writer, hooks->macros);
  gs_writer_define_window (writer, &product);
  GS_DEFINE (writer, GS_NUMBER ("POINTWISE", gs_product_is_pointwise (&product)),
      GS_NUMBER ("IN_CHANNELS", product.channels),
      GS_NUMBER ("INPUT_BATCHED", matmul && input->shape.dims[0] > 1),
      GS_NUMBER ("GROUPS", product.groups), GS_NUMBER ("GROUP_INPUTS", product.group_inputs),
      GS_NUMBER ("GROUP_OUTPUTS", product.group_outputs),
      GS_NUMBER ("PHASE_COUNT", product.phases[0] * product.phases[1]),
      GS_NUMBER ("UNIT", tiling->unit), GS_NUMBER ("SPAN", tiling->span),
      GS_NUMBER ("STEPS", tiling->steps), GS_NUMBER ("STEP_DEPTH", tiling->step_depth));
  if (matmul) {
    GS_DEFINE (writer, GS_NUMBER ("RIGHT_BATCHED", right->shape.dims[0] > 1),
        GS_NUMBER ("RIGHT_H", right->shape.dims[1]), GS_NUMBER ("RIGHT_W", right->shape.dims[2]),
        GS_NUMBER ("RIGHT_TRANSPOSED", node->params.transpose_b));
  }
  if (node->op == GS_OP_DECONV) {
    GS_DEFINE (writer, GS_NUMBER ("PHASES_Y", product.phases[0]),
        GS_NUMBER ("PHASES_X", product.phases[1]), GS_NUMBER ("CROP_Y", product.crop[0]),
        GS_NUMBER ("CROP_X", product.crop[1]), GS_NUMBER ("RESULT_H", node->shape.dims[1]),
        GS_NUMBER ("RESULT_W", node->shape.dims[2]));
  }
  gs_write_tiles (writer, tiling, product.rows, product.columns, tiling->splits);
  gs_writer_include (writer, "nn/product.cl");
  GS_DEFINE (writer, GS_NUMBER ("THREAD_ROWS", tiling->thread_rows),
      GS_NUMBER ("THREAD_QUADS", tiling->thread_quads));
}

void
gs_write_register_ending (
    GsWriter *writer, int row_run, int row_stride, int column_run, int column_stride)
{
  GS_DEFINE (writer, GS_NUMBER ("ROW_RUN", row_run), GS_NUMBER ("ROW_STRIDE", row_stride),
      GS_NUMBER ("COLUMN_RUN", column_run), GS_NUMBER ("COLUMN_STRIDE", column_stride));
  gs_writer_include (writer, "nn/finish-registers.cl");
}
