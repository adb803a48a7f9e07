#include "nn/exec/gpu/weights.h"

#include <string.h>

static gsize
matrix_width (const GsTiling *tiling)
{
  return (gsize) tiling->column_blocks * tiling->quads * 4;
}

gsize
gs_pack_get_size (const GsPack *pack)
{
  const GsNode *node = pack->node;
  const GsTiling *tiling = &pack->tiling;

  switch (pack->kind) {
    case GS_PACK_TENSOR:
      return sizeof (float) * gs_node_rows (node) * gs_node_pitch (node);
    case GS_PACK_DEPTHWISE:
      return sizeof (float) * node->params.window.kernel[0] * node->params.window.kernel[1] * 4 *
          gs_node_row_quads (node);
    case GS_PACK_MATRIX:
      return matrix_width (tiling) * tiling->steps * tiling->step_depth * (pack->half ? 2 : 4);
    default:
      return sizeof (guint32);
  }
}

/* In every layout, an element's index is a function of its depth plus one of its column. The
 * tensor-core layouts are the fragments of direct.cl and tiled-matrix.cl. */
static gsize
depth_index (const GsTiling *tiling, gsize k)
{
  const gsize width = matrix_width (tiling);

  if (!tiling->matrix)
    return k * width;
  if (tiling->form == GS_FORM_DIRECT)
    return k / 16 * 16 * width + k / 4 % 4 * 8 + k % 4;
  return k / 32 * 32 * width + k / 4 % 2 * 512 + k / 8 % 4 * 8 + k / 2 % 2 * 4 + k % 2;
}

static gsize
column_index (const GsTiling *tiling, gsize n)
{
  if (!tiling->matrix)
    return n;
  if (tiling->form == GS_FORM_DIRECT)
    return n / 16 * 256 + n / 4 % 4 * 64 + n % 2 * 32 + n / 2 % 2 * 4;
  return n / 32 * 1024 + n / 2 % 2 * 256 + n / 4 % 8 * 32 + n % 2 * 2;
}

static void
fill_matrix (const GsPack *pack, gpointer to)
{
  const GsProduct product = gs_product_describe (pack->node);
  const GsTiling *tiling = &pack->tiling;

  for (gint64 column = 0; column < product.columns; column++) {
    const gint64 block_start = column - column % (4 * tiling->quads);
    const int group = gs_product_output (&product, column) / product.group_outputs;
    const int skipped = group * product.group_inputs -
        gs_product_first_channel (&product, block_start, tiling->unit);
    const gsize across = column_index (tiling, column);

    for (int tap = 0; tap < gs_product_taps (&product); tap++) {
      const float *from = gs_product_weights (&product, column, tap);

      for (int i = 0; from && i < product.group_inputs; i++) {
        const gsize index = across + depth_index (tiling, (gsize) tap * tiling->span + skipped + i);

        if (pack->half)
          ((guint16 *) to)[index] = gs_float_to_half (from[i]);
        else
          ((float *) to)[index] = from[i];
      }
    }
  }
}

static void
fill_depthwise (const GsNode *node, float *to)
{
  const GsNode *weights = node->inputs[GS_CONV_WEIGHTS];
  const float *from = gs_node_floats (weights);
  const gsize count = gs_shape_count (&weights->shape), taps = count / gs_node_channels (node);

  for (gsize i = 0; i < count; i++)
    to[i % taps * 4 * gs_node_row_quads (node) + i / taps] = from[i];
}

static void
fill_tensor (const GsNode *node, float *to)
{
  const gsize rows = gs_node_rows (node), channels = gs_node_channels (node);
  const gsize pitch = gs_node_pitch (node);
  const float *from = gs_node_floats (node);

  for (gsize row = 0; row < rows; row++)
    memcpy (to + row * pitch, from + row * channels, channels * sizeof (float));
}

void
gs_pack_fill (const GsSchedule *schedule, const GsPack *pack, guint8 *weights)
{
  gpointer to = weights + pack->offset;

  switch (pack->kind) {
    case GS_PACK_TENSOR:
      fill_tensor (pack->node, to);
      break;
    case GS_PACK_DEPTHWISE:
      fill_depthwise (pack->node, to);
      break;
    case GS_PACK_MATRIX:
      fill_matrix (pack, to);
      break;
    case GS_PACK_OFFSET:
      *(guint32 *) to = (guint32) (gs_schedule_block (schedule, pack->block)->offset / 16);
      break;
  }
}
