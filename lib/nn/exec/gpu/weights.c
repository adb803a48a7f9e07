#include "nn/exec/gpu/weights.h"

#include "nn/exec/gpu/product.h"

#include <string.h>

static void
fill_tensor (const GsPack *pack, gpointer data)
{
  const GsNode *node = pack->node;
  const gsize rows = gs_node_rows (node), channels = gs_node_channels (node);
  const gsize pitch = gs_node_pitch (node);
  const float *from = gs_node_floats (node);
  float *to = data;

  for (gsize row = 0; row < rows; row++)
    memcpy (to + row * pitch, from + row * channels, channels * sizeof (float));
}

GsPack
gs_pack_tensor (const GsNode *constant)
{
  return (GsPack){ .size = sizeof (float) * gs_node_rows (constant) * gs_node_pitch (constant),
    .fill = fill_tensor,
    .node = constant };
}

static void
fill_depthwise (const GsPack *pack, gpointer data)
{
  const GsNode *node = pack->node, *weights = node->inputs[GS_CONV_WEIGHTS];
  const float *from = gs_node_floats (weights);
  const gsize count = gs_shape_count (&weights->shape), taps = count / gs_node_channels (node);
  float *to = data;

  for (gsize i = 0; i < count; i++)
    to[i % taps * 4 * gs_node_row_quads (node) + i / taps] = from[i];
}

GsPack
gs_pack_depthwise (const GsNode *node)
{
  const int *kernel = node->params.window.kernel;

  return (GsPack){ .size = sizeof (float) * kernel[0] * kernel[1] * 4 * gs_node_row_quads (node),
    .fill = fill_depthwise,
    .node = node };
}

static gsize
matrix_width (const GsTiling *tiling)
{
  return (gsize) tiling->column_blocks * tiling->quads * 4;
}

GsPack
gs_pack_matrix (const GsNode *node, const GsTiling *tiling, gboolean half, GsPackFunc fill)
{
  return (
      GsPack){ .size = matrix_width (tiling) * tiling->steps * tiling->step_depth * (half ? 2 : 4),
    .fill = fill,
    .node = node,
    .tiling = *tiling,
    .half = half };
}

void
gs_pack_fill_matrix (
    const GsPack *pack, gpointer to, GsIndexFunc depth_index, GsIndexFunc column_index)
{
  const GsProduct product = gs_product_describe (pack->node);
  const GsTiling *tiling = &pack->tiling;
  const gsize width = matrix_width (tiling), depth = (gsize) tiling->steps * tiling->step_depth;
  g_autofree gsize *down = g_new0 (gsize, depth);

  for (gsize k = 0; k < depth; k++)
    down[k] = depth_index (k, width);
  for (gint64 column = 0; column < product.columns; column++) {
    const gint64 block_start = column - column % (4 * tiling->quads);
    const int group = gs_product_output (&product, column) / product.group_outputs;
    const int skipped = group * product.group_inputs -
        gs_product_first_channel (&product, block_start, tiling->unit);
    const gsize across = column_index (column, width);

    for (int tap = 0; tap < gs_product_taps (&product); tap++) {
      const float *from = gs_product_weights (&product, column, tap);

      for (int i = 0; from && i < product.group_inputs; i++) {
        const gsize index = across + down[(gsize) tap * tiling->span + skipped + i];

        if (pack->half)
          ((guint16 *) to)[index] = gs_float_to_half (from[i]);
        else
          ((float *) to)[index] = from[i];
      }
    }
  }
}

static gsize
row_start (gsize k, gsize columns)
{
  return k * columns;
}

static gsize
within_row (gsize n, gsize columns)
{
  return n;
}

void
gs_pack_fill_rows (const GsPack *pack, gpointer to)
{
  gs_pack_fill_matrix (pack, to, row_start, within_row);
}

void
gs_pack_fill (const GsSchedule *schedule, const GsPack *pack, guint8 *weights)
{
  gpointer to = weights + pack->offset;

  if (pack->fill)
    pack->fill (pack, to);
  else
    *(guint32 *) to = (guint32) (gs_schedule_block (schedule, pack->block)->offset / 16);
}
