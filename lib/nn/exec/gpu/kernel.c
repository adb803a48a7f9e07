#include "nn/exec/gpu/kernel.h"

#include "device/source.h"
#include "nn/exec/gpu/expression.h"

/* The functions that a form's template calls. Any may be missing. */
typedef struct {
  GsMacro macros[12];
  guint count;
} Hooks;

static void
add_hook (Hooks *hooks, const char *name, const char *text)
{
  hooks->macros[hooks->count++] = GS_TEXT (name, text);
}

static const char *
write_operand (GsWriter *writer, const GsNode *node)
{
  return gs_writer_within_item (writer, node, GS_RETURNS_QUAD, gs_write_quad (writer, node));
}

static void
add_ending (GsWriter *writer, const GsStep *step, Hooks *hooks)
{
  if (step->root) {
    add_hook (hooks, "RESULT",
        gs_writer_within_item (
            writer, step->root, GS_MAPS_QUAD, gs_write_result (writer, step->root, step->core)));
    add_hook (hooks, "STORE",
        gs_writer_within_item (
            writer, step->root, GS_TAKES_QUAD, gs_write_store (writer, step->root)));
  } else {
    add_hook (hooks, "RESULT", gs_writer_function (writer, GS_MAPS_QUAD, "return own;"));
  }
  if (step->mean) {
    add_hook (hooks, "POOLED",
        gs_writer_within_item (writer, step->mean->inputs[0], GS_MAPS_QUAD,
            gs_write_given (writer, step->mean->inputs[0], step->root)));
    add_hook (hooks, "POOLED_SUMS",
        gs_writer_item_block (
            writer, step->mean, gs_writer_value (writer, step->mean)->sums_block));
  }
  if (step->core && gs_writer_value (writer, step->core)->parts) {
    add_hook (hooks, "SPLIT_SUMS",
        gs_writer_item_block (
            writer, step->core, gs_writer_value (writer, step->core)->sums_block));
  }
}

static void
define_tile (GsWriter *writer, const GsTiling *tiling, gint64 rows, gint64 columns, int splits)
{
  GS_DEFINE (writer, GS_NUMBER ("ROWS", rows), GS_NUMBER ("COLUMNS", columns),
      GS_NUMBER ("TILE_ROWS", tiling->rows), GS_NUMBER ("TILE_QUADS", tiling->quads),
      GS_NUMBER ("COLUMN_BLOCKS", tiling->column_blocks), GS_NUMBER ("SPLITS", splits));
  gs_writer_include (writer, "nn/place.cl");
}

static void
write_map (GsWriter *writer, const GsStep *step, Hooks *hooks)
{
  const GsNode *node = step->root ? step->root : step->mean->inputs[0];

  gs_writer_define (writer, hooks->macros);
  define_tile (writer, &step->tiling, gs_node_rows (node) / step->tiling.items,
      4 * gs_node_row_quads (node), step->core ? gs_writer_value (writer, step->core)->parts : 1);
  gs_writer_include (writer, "nn/finish.cl");
  gs_writer_include (writer, "nn/map.cl");
}

static void
add_operands (GsWriter *writer, const GsStep *step, Hooks *hooks)
{
  const GsNode *node = step->core;
  const GsPack pack = { GS_PACK_MATRIX, node, step->tiling, .half = step->tiling.matrix };

  add_hook (hooks, "INPUT", write_operand (writer, node->inputs[0]));
  if (step->tiling.form == GS_FORM_TILED_MATRIX) {
    add_hook (hooks, "INPUT_START",
        gs_writer_item_block (
            writer, node->inputs[0], gs_writer_value (writer, node->inputs[0])->block));
  }
  if (node->op == GS_OP_MATMUL) {
    add_hook (hooks, "RIGHT_QUAD", write_operand (writer, node->inputs[1]));
    add_hook (hooks, "RIGHT_ELEMENT",
        gs_writer_within_item (writer, node->inputs[1], GS_RETURNS_ELEMENT,
            gs_write_element (writer, node->inputs[1])));
  } else {
    add_hook (hooks, "MATRIX", gs_writer_pack (writer, pack));
  }
}

static void
define_product (GsWriter *writer, const GsProduct *product, const GsTiling *tiling)
{
  const GsNode *node = product->node, *input = node->inputs[0], *right = node->inputs[1];
  const gboolean matmul = node->op == GS_OP_MATMUL;

  gs_writer_define_window (writer, product);
  GS_DEFINE (writer, GS_NUMBER ("POINTWISE", gs_product_is_pointwise (product)),
      GS_NUMBER ("IN_CHANNELS", product->channels), GS_NUMBER ("IN_PITCH", gs_node_pitch (input)),
      GS_NUMBER ("INPUT_BATCHED", matmul && input->shape.dims[0] > 1),
      GS_NUMBER ("GROUPS", product->groups), GS_NUMBER ("GROUP_INPUTS", product->group_inputs),
      GS_NUMBER ("GROUP_OUTPUTS", product->group_outputs),
      GS_NUMBER ("PHASE_COUNT", product->phases[0] * product->phases[1]),
      GS_NUMBER ("UNIT", tiling->unit), GS_NUMBER ("SPAN", tiling->span),
      GS_NUMBER ("STEPS", tiling->steps), GS_NUMBER ("STEP_DEPTH", tiling->step_depth));
  if (matmul) {
    GS_DEFINE (writer, GS_NUMBER ("RIGHT_BATCHED", right->shape.dims[0] > 1),
        GS_NUMBER ("RIGHT_H", right->shape.dims[1]), GS_NUMBER ("RIGHT_W", right->shape.dims[2]),
        GS_NUMBER ("RIGHT_TRANSPOSED", node->params.transpose_b));
  }
  if (node->op == GS_OP_DECONV) {
    GS_DEFINE (writer, GS_NUMBER ("PHASES_Y", product->phases[0]),
        GS_NUMBER ("PHASES_X", product->phases[1]), GS_NUMBER ("CROP_Y", product->crop[0]),
        GS_NUMBER ("CROP_X", product->crop[1]), GS_NUMBER ("RESULT_H", node->shape.dims[1]),
        GS_NUMBER ("RESULT_W", node->shape.dims[2]));
  }
  define_tile (writer, tiling, product->rows, product->columns, tiling->splits);
  gs_writer_include (writer, "nn/product.cl");
}

static void
include_register_ending (GsWriter *writer, int row_run, int row_stride, int column_stride)
{
  GS_DEFINE (writer, GS_NUMBER ("ROW_RUN", row_run), GS_NUMBER ("ROW_STRIDE", row_stride),
      GS_NUMBER ("COLUMN_STRIDE", column_stride));
  gs_writer_include (writer, "nn/finish-registers.cl");
}

static void
include_direct (GsWriter *writer, const GsTiling *tiling, gboolean shares_sums)
{
  GS_DEFINE (writer, GS_NUMBER ("MATRIX_CORES", tiling->matrix),
      GS_NUMBER ("SHARES_SUMS", shares_sums), GS_NUMBER ("DEPTH_WARPS", tiling->depth_warps),
      GS_NUMBER ("STEP_UNROLL", tiling->unroll));
  if (shares_sums)
    gs_writer_include (writer, "nn/finish.cl");
  else
    include_register_ending (writer, 1, 8, 16);
  gs_writer_include (writer, "nn/direct.cl");
}

static void
include_tiled (GsWriter *writer, const GsTiling *tiling)
{
  GS_DEFINE (writer, GS_NUMBER ("SLOTS", tiling->slots));
  if (tiling->matrix) {
    include_register_ending (writer, 2, 8, 32);
  } else {
    include_register_ending (writer, 4, 4 * tiling->rows / tiling->thread_rows,
        4 * tiling->quads / tiling->thread_quads);
  }
  gs_writer_include (writer, "nn/tiled.cl");
  gs_writer_include (writer, tiling->matrix ? "nn/tiled-matrix.cl" : "nn/tiled-portable.cl");
}

static void
write_product (GsWriter *writer, const GsStep *step, Hooks *hooks)
{
  const GsTiling *tiling = &step->tiling;
  const GsProduct whole = gs_product_describe (step->core);
  const GsProduct product = gs_product_for_item (&whole, tiling->items);

  add_operands (writer, step, hooks);
  gs_writer_define (writer, hooks->macros);
  define_product (writer, &product, tiling);
  GS_DEFINE (writer, GS_NUMBER ("THREAD_ROWS", tiling->thread_rows),
      GS_NUMBER ("THREAD_QUADS", tiling->thread_quads));
  if (tiling->form == GS_FORM_DIRECT)
    include_direct (writer, tiling, tiling->depth_warps > 1 || step->mean);
  else
    include_tiled (writer, tiling);
}

static const char *
line_kind (const GsNode *node)
{
  static const char *const reductions[GS_N_REDUCES] = { [GS_REDUCE_SUM] = "LINE_SUM",
    [GS_REDUCE_MEAN] = "LINE_MEAN",
    [GS_REDUCE_MAX] = "LINE_MAX",
    [GS_REDUCE_MIN] = "LINE_MIN",
    [GS_REDUCE_PRODUCT] = "LINE_PRODUCT",
    [GS_REDUCE_ARGMAX] = "LINE_ARGMAX" };

  if (node->op == GS_OP_REDUCE)
    return reductions[node->params.reduce];
  return node->op == GS_OP_SOFTMAX ? "LINE_SOFTMAX" : "LINE_NORMALIZE";
}

static void
write_lines (GsWriter *writer, const GsStep *step, Hooks *hooks)
{
  const GsNode *node = step->core, *input = node->inputs[0];
  const GsLines lines = gs_lines_describe (node);

  add_hook (hooks, "INPUT", write_operand (writer, input));
  if (node->op == GS_OP_NORMALIZE) {
    add_hook (hooks, "SCALE", gs_write_quad (writer, node->inputs[1]));
    add_hook (hooks, "BIAS", gs_write_quad (writer, node->inputs[2]));
  }
  gs_writer_define (writer, hooks->macros);
  GS_DEFINE (writer, GS_NUMBER (line_kind (node), 1), GS_NUMBER ("ACROSS", lines.across),
      GS_NUMBER ("LINES", lines.count / step->tiling.items), GS_NUMBER ("LENGTH", lines.length),
      GS_NUMBER ("INNER_ROWS", lines.inner_rows), GS_NUMBER ("TEAM", step->tiling.team),
      GS_NUMBER ("CHANNELS", gs_node_channels (input)),
      GS_NUMBER ("QUADS", gs_node_row_quads (input)),
      GS_NUMBER ("ELEMENTS", (gint64) gs_node_get_extents (node).n),
      GS_TEXT ("EPSILON", gs_writer_float (writer, node->params.epsilon)));
  gs_writer_include (writer, "nn/line.cl");
}

static void
write_ranking (GsWriter *writer, const GsStep *step)
{
  const GsNode *node = step->core;
  const GsTiling *tiling = &step->tiling;
  const gboolean merges = tiling->fan > 1;

  if (merges) {
    GS_DEFINE (writer, GS_TEXT ("FROM", gs_writer_block (writer, step[-1].lists_block)),
        GS_NUMBER ("FROM_LISTS", step[-1].tiling.lists), GS_NUMBER ("FAN", tiling->fan),
        GS_NUMBER ("FIRST_LEAP", 1 << (g_bit_storage (tiling->run) - 1)));
  } else {
    GS_DEFINE (writer, GS_TEXT ("INPUT", gs_write_element (writer, node->inputs[0])),
        GS_NUMBER ("ELEMENTS", gs_node_channels (node->inputs[0])),
        GS_NUMBER ("SMALLEST", node->params.top_k.smallest));
  }
  GS_DEFINE (writer, GS_NUMBER ("LINES", gs_node_rows (node)), GS_NUMBER ("LISTS", tiling->lists),
      GS_NUMBER ("LENGTH", tiling->length), GS_NUMBER ("RUN", tiling->run),
      GS_NUMBER ("PITCH", gs_node_pitch (node)),
      GS_TEXT ("TO",
          gs_writer_block (
              writer, step->root ? gs_writer_value (writer, node)->block : step->lists_block)));
  gs_writer_include (writer, "nn/rank.cl");
  gs_writer_undefine (writer);
}

static void
write_core (GsWriter *writer, const GsStep *step)
{
  Hooks hooks = { 0 };

  if (step->tiling.form == GS_FORM_VECTOR) {
    const char *name = gs_write_vector (writer, step->root, &step->tiling, 0);

    g_string_append_printf (
        writer->text, "FUNCTION void NAME (core) (PARAMS) { %s (ARGS); }\n", name);
    return;
  }
  if (step->tiling.form == GS_FORM_RANK) {
    write_ranking (writer, step);
    return;
  }
  add_ending (writer, step, &hooks);
  if (step->tiling.form == GS_FORM_MAP)
    write_map (writer, step, &hooks);
  else if (step->tiling.form == GS_FORM_LINE)
    write_lines (writer, step, &hooks);
  else
    write_product (writer, step, &hooks);
  gs_writer_undefine (writer);
}

/* These are known only once the rest has been written, but go before it. */
static void
define_step (GsWriter *writer, const GsStep *step)
{
  const GsTiling *tiling = &step->tiling;
  const char *params = "", *args = "";

  for (guint i = 0; i < step->n_blocks; i++) {
    params = gs_writer_format (writer, "%s, uint offset%u", params, i);
    args = gs_writer_format (writer, "%s, offset%u", args, i);
  }
  GS_DEFINE (writer,
      GS_NUMBER ("ITEM_GROUPS", tiling->items > 1 ? tiling->groups / tiling->items : 0),
      GS_NUMBER ("THREADS", tiling->threads),
      GS_NUMBER ("RESIDENT_GROUPS", MAX (tiling->resident, 1)),
      GS_NUMBER ("VECTOR_QUADS", writer->vector_quads),
      GS_NUMBER (
          "SCRATCH_QUADS", MAX (tiling->scratch_quads, writer->vector_quads ? tiling->threads : 0)),
      GS_TEXT ("OFFSET_PARAMS", gs_writer_format (writer, "uint weights_offset%s", params)),
      GS_TEXT ("PARAMS",
          gs_writer_format (writer,
              "GLOBAL uint4 *arena, const GLOBAL uint4 *weights, LOCAL float4 *nearby%s", params)),
      GS_TEXT ("ARGS", gs_writer_format (writer, "arena, weights, nearby%s", args)));
}

char *
gs_kernel_write (GsSchedule *schedule, guint index)
{
  const GsStep *step = gs_schedule_step (schedule, index);
  GsWriter writer;

  gs_writer_init (&writer, schedule, index);
  write_core (&writer, step);

  g_autofree char *body = g_strdup (writer.text->str);

  g_string_truncate (writer.text, 0);
  define_step (&writer, step);
  g_string_append_printf (writer.text, "%sFUNCTION void NAME (vectors) (PARAMS)\n{\n%s}\n", body,
      writer.vector_calls->str);
  gs_writer_include (&writer, "nn/step.cl");
  gs_writer_undefine (&writer);

  char *text = g_strdup (writer.text->str);

  gs_writer_clear (&writer);
  return text;
}

char *
gs_kernel_join (const GsSchedule *schedule, guint first, guint stride)
{
  GString *source = g_string_new (NULL);

  gs_source_define_int (source, "ROLLED_LOOPS", !schedule->target.unrolling);
  gs_source_define_int (source, "EMULATE_MATRIX", schedule->target.emulate);
  gs_source_include (source, "nn/base.cl");
  gs_source_include (source, "nn/operators.cl");
  gs_source_include (source, "nn/matrix.cl");
  if (first == 0)
    gs_source_include (source, "nn/survey.cl");
  for (guint i = first; i < schedule->kernels->len; i += stride) {
    g_string_append_printf (source, "#define NAME(name) JOIN (k%u_, name)\n%s#undef NAME\n", i,
        (const char *) schedule->kernels->pdata[i]);
  }
  return g_string_free (source, FALSE);
}

char *
gs_kernel_name (guint kernel)
{
  return g_strdup_printf ("k%u_run", kernel);
}
