#include "nn/exec/gpu/expression.h"

#include "nn/exec/gpu/movement.h"
#include "nn/exec/gpu/weights.h"

/* ---- Memory ---- */

static const char *
type_suffix (const GsWriter *writer, const GsNode *node)
{
  return node->op != GS_OP_CONSTANT && gs_target_stores_half (&writer->schedule->target, node)
      ? "f16"
      : "f32";
}

/* The base and start that loads and stores take. */
static const char *
address_of (GsWriter *writer, const GsNode *node)
{
  const char *address = gs_writer_recall (writer, "constant", node->id);

  if (node->op != GS_OP_CONSTANT)
    return gs_writer_format (
        writer, "arena, %s", gs_writer_block (writer, gs_writer_value (writer, node)->block));
  if (address)
    return address;
  return gs_writer_remember (writer, "constant", node->id,
      gs_writer_format (writer, "%s, 0", gs_writer_pack (writer, gs_pack_tensor (node))));
}

static gboolean
is_literal (const GsNode *node)
{
  return node->op == GS_OP_CONSTANT && gs_shape_count (&node->shape) == 1;
}

static const char *
write_load (GsWriter *writer, const GsNode *node)
{
  if (is_literal (node)) {
    return gs_writer_function (writer, GS_RETURNS_QUAD, "return splat (%s);",
        gs_writer_float (writer, gs_node_floats (node)[0]));
  }
  return gs_writer_function (writer, GS_RETURNS_QUAD, "return load_quad_%s (%s, row, c, %d);",
      type_suffix (writer, node), address_of (writer, node), gs_node_pitch (node));
}

const char *
gs_write_store (GsWriter *writer, const GsNode *node)
{
  return gs_writer_function (writer, GS_TAKES_QUAD,
      "store_quad_%s (%s, row, c, %d, fill_tail (own, c, %d, 0.0f));", type_suffix (writer, node),
      address_of (writer, node), gs_node_pitch (node), gs_node_channels (node));
}

gboolean
gs_can_store_octets (const GsTarget *target, const GsNode *node)
{
  return gs_target_stores_half (target, node) && gs_node_channels (node) % 8 == 0;
}

const char *
gs_write_octet_store (GsWriter *writer, const GsNode *node)
{
  const char *name = gs_writer_new_name (writer);
  const GsValue *value = gs_writer_value (writer, node);

  g_string_append_printf (writer->text,
      "FUNCTION void %s (PARAMS, uint row, uint c, float4 low, float4 high)\n{\n"
      "  store_octet_f16 (arena, %s, row, c, %d, low, high);\n}\n",
      name, gs_writer_item_block (writer, node, value->block), gs_node_pitch (node));
  return name;
}

/* ---- Elementwise operators ---- */

static const char *
activate (GsWriter *writer, const GsActivation *activation, const char *value)
{
  if (activation->kind == GS_UNARY_NONE)
    return value;
  return gs_writer_format (writer, "unary_%s (%s, %s, %s)", gs_unary_name (activation->kind), value,
      gs_writer_float (writer, activation->alpha), gs_writer_float (writer, activation->beta));
}

static const char *
read_at (GsWriter *writer, const GsNode *node, const char *row)
{
  return gs_writer_format (writer, "%s (ARGS, %s, c)", gs_write_quad (writer, node), row);
}

static const char *
read_broadcast (GsWriter *writer, const GsNode *node, const GsNode *operand)
{
  gssize strides[GS_MAX_RANK];

  gs_node_row_strides (operand, strides);

  const char *row = gs_write_index (writer, &node->shape, strides);

  if (gs_node_channels (operand) == gs_node_channels (node))
    return read_at (writer, operand, row);
  return gs_writer_format (
      writer, "splat (%s (ARGS, %s, 0))", gs_write_element (writer, operand), row);
}

/* An expression for an elementwise @node, in which aligned operands are read through @given. */
static const char *
combine (GsWriter *writer, const GsNode *node, const GsNode *given)
{
  const GsParams *params = &node->params;
  const char *operands[3] = { NULL };

  for (guint i = 0; i < node->n_inputs; i++) {
    const GsNode *operand = node->inputs[i];

    if (!gs_node_is_aligned (node, operand))
      operands[i] = read_broadcast (writer, node, operand);
    else if (given)
      operands[i] = gs_writer_format (
          writer, "%s (ARGS, row, c, own)", gs_write_given (writer, operand, given));
    else
      operands[i] = read_at (writer, operand, "row");
  }
  if (node->op == GS_OP_SELECT) {
    return gs_writer_format (
        writer, "select_lanes (%s, %s, %s)", operands[0], operands[1], operands[2]);
  }
  if (node->op != GS_OP_BINARY)
    return activate (writer, &params->activation, operands[0]);

  const gboolean whole =
      params->binary == GS_BINARY_DIV && !gs_type_is_float (node->inputs[0]->type);

  return activate (writer, &params->activation,
      gs_writer_format (writer, "binary_%s (%s, %s)",
          whole ? "whole_div" : gs_binary_name (params->binary), operands[0], operands[1]));
}

static gboolean
is_elementwise (const GsNode *node)
{
  return gs_op_traits (node->op)->elementwise ||
      (node->op == GS_OP_RESHAPE && gs_node_is_aligned (node, node->inputs[0]));
}

/* Maps a convolution's sum to its result. */
static const char *
write_conv_ending (GsWriter *writer, const GsNode *node)
{
  const GsNode *residual = node->inputs[GS_CONV_RESIDUAL], *slopes = node->inputs[GS_CONV_SLOPES];
  const char *value =
      gs_writer_format (writer, "own + %s", read_at (writer, node->inputs[GS_CONV_BIAS], "0"));
  const char *addend =
      residual ? gs_writer_format (writer, " + %s", read_at (writer, residual, "row")) : "";

  if (node->params.residual_first) {
    value = gs_writer_format (writer, "%s%s", value, addend);
    addend = "";
  }
  if (slopes)
    value =
        gs_writer_format (writer, "binary_prelu (%s, %s)", value, read_at (writer, slopes, "0"));
  else
    value = activate (writer, &node->params.activation, value);
  return gs_writer_function (writer, GS_MAPS_QUAD, "return %s%s;", value, addend);
}

/* ---- Windows ---- */

/* Writes a template's function of @input, for which the other macros are defined. */
static const char *
instantiate (GsWriter *writer, const char *file, const char *input)
{
  const char *name = gs_writer_new_name (writer);

  GS_DEFINE (writer, GS_TEXT ("SELF", name), GS_TEXT ("INPUT", input));
  gs_writer_include (writer, file);
  gs_writer_undefine (writer);
  return name;
}

static const char *
write_window (GsWriter *writer, const GsNode *node)
{
  static const char *const pool_results[GS_N_POOLS] = {
    [GS_POOL_MAX] = "best", [GS_POOL_AVERAGE] = "sum / count", [GS_POOL_ARGMAX] = "position"
  };
  const GsProduct product = gs_product_describe (node);
  const char *input = gs_write_quad (writer, node->inputs[0]);
  const char *file = "nn/depthwise.cl";

  if (node->op == GS_OP_POOL) {
    file = "nn/pool.cl";
    GS_DEFINE (writer, GS_TEXT ("POOL_RESULT", pool_results[node->params.pool]));
  } else if (node->op == GS_OP_UNPOOL) {
    file = "nn/unpool.cl";
    GS_DEFINE (writer, GS_TEXT ("POSITIONS", gs_write_quad (writer, node->inputs[1])));
  } else {
    const char *filter = gs_writer_pack (writer, gs_pack_depthwise (node));

    GS_DEFINE (writer, GS_TEXT ("ENDING", write_conv_ending (writer, node)),
        GS_TEXT ("FILTER", filter), GS_NUMBER ("FILTER_QUADS", product.columns / 4));
  }
  gs_writer_define_window (writer, &product);
  return instantiate (writer, file, input);
}

static const char *
write_resize (GsWriter *writer, const GsNode *node)
{
  static const char *const tables[GS_RESIZE_N_OPERANDS] = { [GS_RESIZE_ROWS] = "ROW_TAPS",
    [GS_RESIZE_ROW_WEIGHTS] = "ROW_WEIGHTS",
    [GS_RESIZE_COLUMNS] = "COLUMN_TAPS",
    [GS_RESIZE_COLUMN_WEIGHTS] = "COLUMN_WEIGHTS" };
  const GsResize *resize = &node->params.resize;
  const char *input = gs_write_quad (writer, node->inputs[0]);
  GsProduct product = gs_product_describe (node);

  for (int i = GS_RESIZE_ROWS; i < GS_RESIZE_N_OPERANDS && !resize->bilinear; i++)
    GS_DEFINE (writer, GS_TEXT (tables[i], gs_write_element (writer, node->inputs[i])));
  product.window.kernel[0] = gs_node_channels (node->inputs[GS_RESIZE_ROWS]);
  product.window.kernel[1] = gs_node_channels (node->inputs[GS_RESIZE_COLUMNS]);
  gs_writer_define_window (writer, &product);
  GS_DEFINE (writer, GS_NUMBER ("BILINEAR", resize->bilinear),
      GS_TEXT ("SCALE_Y", gs_writer_float (writer, resize->scale[0])),
      GS_TEXT ("SCALE_X", gs_writer_float (writer, resize->scale[1])),
      GS_TEXT ("OFFSET_Y", gs_writer_float (writer, resize->offset[0])),
      GS_TEXT ("OFFSET_X", gs_writer_float (writer, resize->offset[1])));
  return instantiate (writer, "nn/resize.cl", input);
}

/* ---- Vectors ---- */

static const char *
prepare_mean (GsWriter *writer, const GsNode *node)
{
  const gboolean sum = node->op == GS_OP_REDUCE && node->params.reduce == GS_REDUCE_SUM;
  const char *ending =
      gs_writer_function (writer, GS_MAPS_QUAD, "return binary_%s (own, splat (%d));",
          gs_type_is_float (node->inputs[0]->type) ? "div" : "whole_div",
          sum ? 1 : gs_node_rows (node->inputs[0]) / gs_node_rows (node));

  GS_DEFINE (writer, GS_TEXT ("ENDING", ending),
      GS_TEXT ("PARTIAL_SUMS",
          gs_writer_item_block (writer, node, gs_writer_value (writer, node)->sums_block)));
  return "none";
}

static const char *
prepare_dense (GsWriter *writer, const GsNode *node)
{
  const int depth = gs_node_row_quads (node->inputs[0]), length = gs_node_row_quads (node);
  const GsTiling whole = { .quads = length,
    .column_blocks = 1,
    .unit = 4,
    .span = 4 * depth,
    .steps = depth,
    .step_depth = 4 };
  const GsPack pack = gs_pack_matrix (
      node, &whole, gs_target_rounds (&writer->schedule->target, node), gs_pack_fill_rows);
  const char *input = gs_write_quad (writer, node->inputs[0]);
  const char *ending = write_conv_ending (writer, node);

  GS_DEFINE (writer, GS_TEXT ("ENDING", ending), GS_TEXT ("MATRIX", gs_writer_pack (writer, pack)),
      GS_TEXT ("LOAD_MATRIX", pack.half ? "load_quad_f16" : "load_quad_f32"),
      GS_NUMBER ("IN_CHANNELS", gs_node_channels (node->inputs[0])));
  return input;
}

const char *
gs_write_vector (GsWriter *writer, const GsNode *node, const GsTiling *tiling, int local_quad)
{
  const GsTiling *own = &gs_schedule_step (writer->schedule, writer->step)->tiling;
  const int threads = own->threads, items = gs_writer_value (writer, node)->items;
  const int length = gs_node_row_quads (node);
  const int width = tiling ? tiling->quads : MIN (length, threads);
  const gboolean mean = gs_writer_value (writer, node)->role == GS_ROLE_MEAN;
  const char *put = tiling
      ? gs_write_store (writer, node)
      : gs_writer_function (writer, GS_TAKES_QUAD, "nearby[%d + c / 4] = own;", local_quad);
  const char *input = mean ? prepare_mean (writer, node) : prepare_dense (writer, node);

  g_assert (items == 1 || items == own->items);
  GS_DEFINE (writer, GS_TEXT ("ROW", items > 1 ? "ITEM" : "0"), GS_TEXT ("PUT", put),
      GS_NUMBER ("LENGTH", length), GS_NUMBER ("WIDTH", width),
      GS_NUMBER ("TERMS", gs_values_count_terms (writer->schedule->values, node)),
      GS_TEXT ("TERM", gs_writer_format (writer, "term%u", writer->n_functions)),
      GS_NUMBER ("TERM_UNROLL", mean ? 8 : 4), GS_TEXT ("FIRST_ROUND", tiling ? "GROUP" : "0"),
      GS_NUMBER ("ROUNDS", tiling ? 1 : GS_DIVIDE_UP (length, width)));
  return instantiate (writer, "nn/vector.cl", input);
}

static const char *
write_local (GsWriter *writer, const GsNode *node)
{
  const int start = writer->vector_quads;

  writer->vector_quads += gs_node_row_quads (node);

  /* This adds the calls for any vectors that the node reads, which must come first. */
  const char *fill = gs_write_vector (writer, node, NULL, start);

  g_string_append_printf (writer->vector_calls, "  %s (ARGS);\n", fill);
  return gs_writer_function (writer, GS_RETURNS_QUAD, "return nearby[%d + c / 4];", start);
}

/* ---- Any node ---- */

static const char *
write_read (GsWriter *writer, const GsNode *node, GsSignature what)
{
  if (what == GS_RETURNS_ADDRESS)
    return gs_write_address (writer, node);
  return what == GS_RETURNS_QUAD ? gs_write_quad (writer, node) : gs_write_element (writer, node);
}

static const char *
write_computation (GsWriter *writer, const GsNode *node)
{
  if (gs_writer_value (writer, node)->absorbed)
    return gs_write_quad (writer, node->inputs[0]);
  if (is_elementwise (node))
    return gs_writer_function (writer, GS_RETURNS_QUAD, "return %s;", combine (writer, node, NULL));
  if (gs_op_traits (node->op)->moves)
    return gs_write_move (writer, node, GS_RETURNS_QUAD, write_read);
  return node->op == GS_OP_RESIZE ? write_resize (writer, node) : write_window (writer, node);
}

const char *
gs_write_quad (GsWriter *writer, const GsNode *node)
{
  const GsPlace place = gs_writer_value (writer, node)->place;
  const char *name = gs_writer_recall (writer, "quad", node->id);

  if (name)
    return name;
  if (place == GS_PLACE_INLINE)
    name = write_computation (writer, node);
  else
    name = place == GS_PLACE_LOCAL ? write_local (writer, node) : write_load (writer, node);
  return gs_writer_remember (writer, "quad", node->id, name);
}

const char *
gs_write_element (GsWriter *writer, const GsNode *node)
{
  const GsPlace place = gs_writer_value (writer, node)->place;
  const char *name = gs_writer_recall (writer, "element", node->id);

  if (name)
    return name;
  if (place == GS_PLACE_INLINE && gs_op_traits (node->op)->moves) {
    name = gs_write_move (writer, node, GS_RETURNS_ELEMENT, write_read);
  } else if (place == GS_PLACE_INLINE || place == GS_PLACE_LOCAL || is_literal (node)) {
    name = gs_writer_function (writer, GS_RETURNS_ELEMENT,
        "return lane_of (%s (ARGS, row, c / 4 * 4), c);", gs_write_quad (writer, node));
  } else {
    name = gs_writer_function (writer, GS_RETURNS_ELEMENT, "return load_%s (%s, row, c, %d);",
        type_suffix (writer, node), address_of (writer, node), gs_node_pitch (node));
  }
  return gs_writer_remember (writer, "element", node->id, name);
}

const char *
gs_write_address (GsWriter *writer, const GsNode *node)
{
  const GsValue *value = gs_writer_value (writer, node);
  const char *name = gs_writer_recall (writer, "address", node->id);

  if (name)
    return name;
  if (value->absorbed) {
    name = gs_write_address (writer, node->inputs[0]);
  } else if (value->place == GS_PLACE_INLINE) {
    name = gs_write_move (writer, node, GS_RETURNS_ADDRESS, write_read);
  } else {
    name = gs_writer_function (writer, GS_RETURNS_ADDRESS, "return %s + c / 8 + row * %d;",
        gs_writer_block (writer, value->block), gs_node_pitch (node) / 8);
  }
  return gs_writer_remember (writer, "address", node->id, name);
}

const char *
gs_write_given (GsWriter *writer, const GsNode *node, const GsNode *given)
{
  const char *kind = gs_writer_format (writer, "given %d", given ? (int) given->id : -1);
  const char *name = gs_writer_recall (writer, kind, node->id);
  const char *value = "own";

  if (name)
    return name;
  if (node != given) {
    value = gs_writer_value (writer, node)->place == GS_PLACE_INLINE && is_elementwise (node)
        ? combine (writer, node, given)
        : read_at (writer, node, "row");
  }
  return gs_writer_remember (
      writer, kind, node->id, gs_writer_function (writer, GS_MAPS_QUAD, "return %s;", value));
}

const char *
gs_write_result (GsWriter *writer, const GsNode *root, const GsNode *core)
{
  if (!core) {
    return gs_writer_function (
        writer, GS_MAPS_QUAD, "return %s (ARGS, row, c);", write_computation (writer, root));
  }

  const char *ending = gs_node_is_conv (core)
      ? gs_writer_format (writer, "own = %s (ARGS, row, c, own);", write_conv_ending (writer, core))
      : "";

  return gs_writer_function (writer, GS_MAPS_QUAD, "%s\n  return %s;", ending,
      root == core ? "own" : combine (writer, root, core));
}
