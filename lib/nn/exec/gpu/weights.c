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

GsPack
gs_pack_matrix (const GsNode *node, const GsTiling *tiling, gboolean half, GsPackFunc fill)
{
  return (GsPack){ .size = gs_tiling_columns (tiling) * tiling->steps * tiling->step_depth *
        (half ? 2 : 4),
    .fill = fill,
    .node = node,
    .tiling = *tiling,
    .half = half };
}

static float
find_mean (const float *values, int count)
{
  double sum = 0;

  for (int i = 0; i < count; i++)
    sum += values[i];
  return (float) (sum / count);
}

void
gs_pack_fill_matrix (
    const GsPack *pack, gpointer to, GsIndexFunc depth_index, GsIndexFunc column_index)
{
  const GsProduct product = gs_product_describe (pack->node);
  const GsTiling *tiling = &pack->tiling;
  const gsize depth = (gsize) tiling->steps * tiling->step_depth;
  g_autofree gsize *down = g_new0 (gsize, depth);

  for (gsize k = 0; k < depth; k++)
    down[k] = depth_index (tiling, k);
  for (gint64 column = 0; column < product.columns; column++) {
    const gint64 block_start = column - column % (4 * tiling->quads);
    const int group = gs_product_output (&product, column) / product.group_outputs;
    const int skipped = group * product.group_inputs -
        gs_product_first_channel (&product, block_start, tiling->unit);
    const gsize across = column_index (tiling, column);

    for (int tap = 0; tap < gs_product_taps (&product); tap++) {
      const float *from = gs_product_weights (&product, column, tap);
      const float mean = from && tiling->normalises ? find_mean (from, product.group_inputs) : 0;

      for (int i = 0; from && i < product.group_inputs; i++) {
        const gsize index = across + down[(gsize) tap * tiling->span + skipped + i];

        if (pack->half)
          ((guint16 *) to)[index] = gs_float_to_half (from[i] - mean);
        else
          ((float *) to)[index] = from[i];
      }
    }
  }
}

static gsize
row_start (const GsTiling *tiling, gsize k)
{
  return k * gs_tiling_columns (tiling);
}

static gsize
within_row (const GsTiling *tiling, gsize n)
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
