#include "nn/exec/gpu/movement.h"

void
gs_node_row_strides (const GsNode *node, gssize strides[GS_MAX_RANK])
{
  const GsShape *shape = &node->shape;

  for (int axis = 0; axis < GS_MAX_RANK; axis++) {
    strides[axis] = axis < shape->rank - 1 && shape->dims[axis] > 1
        ? (gssize) gs_shape_span (shape, axis + 1, shape->rank - 1)
        : 0;
  }
}

/* The position along axes @from to @to - 1, taken as one. The last axis stands alone. */
static const char *
position (GsWriter *writer, const GsShape *shape, int from, int to)
{
  if (to == shape->rank)
    return "c";

  const char *rows = gs_writer_format (
      writer, "row / %" G_GSIZE_FORMAT, gs_shape_span (shape, to, shape->rank - 1));

  if (gs_shape_span (shape, 0, from) == 1)
    return rows;
  return gs_writer_format (writer, "%s %% %" G_GSIZE_FORMAT, rows, gs_shape_span (shape, from, to));
}

const char *
gs_write_index (GsWriter *writer, const GsShape *shape, const gssize *strides)
{
  const char *sum = "0u";

  for (int from = 0, to = 1; from < shape->rank; from = to++) {
    gssize stride = strides[from];

    if (stride == 0 || shape->dims[from] == 1)
      continue;
    /* Axes that stay in order need no division between them. */
    for (; to < shape->rank - 1; to++) {
      if (shape->dims[to] > 1 && stride != strides[to] * shape->dims[to])
        break;
      stride /= shape->dims[to];
    }
    sum = gs_writer_format (
        writer, "%s + %s * %" G_GSSIZE_FORMAT, sum, position (writer, shape, from, to), stride);
  }
  return sum;
}

/* The body of a move's function, and what that returns. */
typedef struct {
  GsWriter *writer;
  const GsNode *node;
  GsSignature what;
  GsReadFunc read;
} Move;

static const char *
read_operand (const Move *move, guint index, const char *row, const char *c)
{
  const GsNode *operand = move->node->inputs[index];

  return gs_writer_format (
      move->writer, "%s (ARGS, %s, %s)", move->read (move->writer, operand, move->what), row, c);
}

static const char *
walk (const Move *move, const gssize *operand_strides)
{
  gssize strides[GS_MAX_RANK];
  const gssize start = gs_node_get_view (move->node, operand_strides, strides);

  return gs_writer_format (move->writer, "%s + %" G_GSSIZE_FORMAT,
      gs_write_index (move->writer, &move->node->shape, strides), start);
}

static const char *
write_copy (const Move *move)
{
  gssize row_strides[GS_MAX_RANK], channel_strides[GS_MAX_RANK] = { 0 };

  gs_node_row_strides (move->node->inputs[0], row_strides);
  channel_strides[MAX (move->node->shape.rank - 1, 0)] = 1;

  const char *row = walk (move, row_strides);

  return gs_writer_format (
      move->writer, "return %s;", read_operand (move, 0, row, walk (move, channel_strides)));
}

static const char *
write_reshape (const Move *move)
{
  const int from = gs_node_channels (move->node->inputs[0]), to = gs_node_channels (move->node);

  if (from == to)
    return gs_writer_format (move->writer, "return %s;", read_operand (move, 0, "row", "c"));
  /* Where the row and the channel stay apart, a loop over either keeps the other's arithmetic. */
  if (from % to == 0) {
    return gs_writer_format (move->writer,
        "const uint n = %d, i = row %% n * %d + c;\n  return %s;", from / to, to,
        read_operand (move, 0, "row / n", "i"));
  }
  if (to % from == 0) {
    return gs_writer_format (move->writer, "const uint n = %d, i = row * %d + c / n;\n  return %s;",
        from, to / from, read_operand (move, 0, "i", "c % n"));
  }
  return gs_writer_format (move->writer, "const uint i = row * %d + c, n = %d;\n  return %s;", to,
      from, read_operand (move, 0, "i / n", "i % n"));
}

/* Reads operand @index where the result is read, but at position i along the node's axis. */
static const char *
read_along_axis (const Move *move, guint index)
{
  const GsShape *shape = &move->node->shape;
  const int axis = move->node->params.axis;

  if (axis == shape->rank - 1)
    return read_operand (move, index, "row", "i");

  const int inner = (int) gs_shape_span (shape, axis + 1, shape->rank - 1);

  return read_operand (move, index,
      gs_writer_format (move->writer, "(row / %d * %d + i) * %d + row %% %d",
          inner * shape->dims[axis], move->node->inputs[index]->shape.dims[axis], inner, inner),
      "c");
}

static const char *
write_concat (const Move *move)
{
  const GsNode *node = move->node;
  const int axis = node->params.axis;
  g_autoptr (GString) body = g_string_new (NULL);

  g_string_printf (body, "uint i = %s;\n", position (move->writer, &node->shape, axis, axis + 1));
  for (guint i = 0; i + 1 < node->n_inputs; i++) {
    const int size = node->inputs[i]->shape.dims[axis];

    g_string_append_printf (
        body, "  if (i < %d)\n    return %s;\n  i -= %d;\n", size, read_along_axis (move, i), size);
  }
  return gs_writer_format (
      move->writer, "%s  return %s;", body->str, read_along_axis (move, node->n_inputs - 1));
}

static const char *
write_gather (const Move *move)
{
  const GsNode *node = move->node;
  const int axis = node->params.axis;
  const char *indices = move->read (move->writer, node->inputs[1], GS_RETURNS_ELEMENT);
  const int lists = gs_node_rows (node->inputs[1]);
  const char *list =
      lists == 1 ? "0" : gs_writer_format (move->writer, "row / %d", gs_node_rows (node) / lists);

  return gs_writer_format (move->writer,
      "const uint i = min ((uint) clamp (%s (ARGS, %s, %s), 0.0f, 1e9f), %du);\n  return %s;",
      indices, list, position (move->writer, &node->shape, axis, axis + 1),
      node->inputs[0]->shape.dims[axis] - 1, read_along_axis (move, 0));
}

static const char *
write_pad (const Move *move)
{
  GsWriter *writer = move->writer;
  const GsNode *node = move->node, *operand = node->inputs[0];
  const int *before = node->params.pad.before;
  const char *inside = "true", *fill = gs_writer_float (writer, node->params.pad.value);
  gssize strides[GS_MAX_RANK], shift = 0;

  gs_node_row_strides (operand, strides);
  for (int axis = 0; axis < node->shape.rank; axis++) {
    if (node->shape.dims[axis] == operand->shape.dims[axis])
      continue;
    shift += before[axis] * strides[axis];
    inside = gs_writer_format (writer, "%s && %s - %d < %d", inside,
        position (writer, &node->shape, axis, axis + 1), before[axis], operand->shape.dims[axis]);
  }

  const char *row = gs_writer_format (writer, "inside ? %s - %" G_GSSIZE_FORMAT " : 0",
      gs_write_index (writer, &node->shape, strides), shift);
  const char *c = gs_writer_format (writer, "inside ? c - %d : 0", before[node->shape.rank - 1]);
  const char *value = read_operand (move, 0, row, c);

  writer->reads_padding |= move->what == GS_RETURNS_ADDRESS;
  return gs_writer_format (writer,
      move->what == GS_RETURNS_QUAD
          ? "const bool inside = %s;\n  return choose (inside, %s, splat (%s));"
          : "const bool inside = %s;\n  return inside ? %s : %s;",
      inside, value, move->what == GS_RETURNS_ADDRESS ? "NOWHERE" : fill);
}

const char *
gs_write_move (GsWriter *writer, const GsNode *node, GsSignature what, GsReadFunc read)
{
  static const char *(*const bodies[GS_N_OPS]) (const Move *) = {
    [GS_OP_COPY] = write_copy,
    [GS_OP_RESHAPE] = write_reshape,
    [GS_OP_CONCAT] = write_concat,
    [GS_OP_PAD] = write_pad,
    [GS_OP_GATHER] = write_gather,
  };
  const Move move = { writer, node, what, read };

  if (what != GS_RETURNS_QUAD || !gs_node_mixes_lanes (node))
    return gs_writer_function (writer, what, "%s", bodies[node->op](&move));

  const char *element = gs_write_move (writer, node, GS_RETURNS_ELEMENT, read);
  const int channels = gs_node_channels (node);
  const char *lanes[4];

  for (int i = 0; i < 4; i++) {
    const char *c = channels % 4 == 0
        ? gs_writer_format (writer, "c + %d", i)
        : gs_writer_format (writer, "LESSER (c + %d, %d)", i, channels - 1);

    lanes[i] = i < channels ? gs_writer_format (writer, "%s (ARGS, row, %s)", element, c) : "0.0f";
  }
  return gs_writer_function (writer, GS_RETURNS_QUAD, "return make_float4 (%s, %s, %s, %s);",
      lanes[0], lanes[1], lanes[2], lanes[3]);
}
