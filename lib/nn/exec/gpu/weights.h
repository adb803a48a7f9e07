/* Lays a schedule's constants out as its kernels read them. */
#pragma once

#include "nn/exec/gpu/step.h"

/* A constant, in fp32 at its pitch. */
GsPack gs_pack_tensor (const GsNode *constant);

/* A depthwise convolution's weights as [tap][channel], in fp32. */
GsPack gs_pack_depthwise (const GsNode *node);

/* A product's weights, padded to @tiling's depth and columns, in the order that @fill gives them.
 */
GsPack gs_pack_matrix (const GsNode *node, const GsTiling *tiling, gboolean half, GsPackFunc fill);

/* The columns of such a matrix. */
static inline gsize
gs_tiling_columns (const GsTiling *tiling)
{
  return (gsize) tiling->column_blocks * tiling->quads * 4;
}

/* Where a matrix's element lies is a function of its depth plus a function of its column. */
typedef gsize (*GsIndexFunc) (const GsTiling *tiling, gsize at);

void gs_pack_fill_matrix (
    const GsPack *pack, gpointer to, GsIndexFunc depth_index, GsIndexFunc column_index);

/* The matrix as [depth][column]. */
void gs_pack_fill_rows (const GsPack *pack, gpointer to);

/* Writes the pack at its offset in @weights, which starts as zeros. */
void gs_pack_fill (const GsSchedule *schedule, const GsPack *pack, guint8 *weights);
