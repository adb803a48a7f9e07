/* Convolutions, transposed convolutions and matrix products as one thing: rows x depth times
 * depth x columns. A row is a position of the window, and depth runs through each tap's channels.
 *
 * A transposed convolution becomes an ordinary one over its input, with columns for each of the
 * stride x stride output pixels (phases) that a position feeds. */
#pragma once

#include "nn/exec/gpu/target.h"

typedef struct {
  const GsNode *node;
  int batches; /* of a matrix product; a convolution's images are more rows */
  gint64 rows, columns;
  int channels; /* of the input */
  int groups, group_inputs, group_outputs;
  int in[2], out[2]; /* sizes of the input and of the grid of positions */
  GsWindow window;   /* a dilation may be negative, and so may pad_begin */
  int phases[2], crop[2];
} GsProduct;

/* Also describes the window of a POOL or a depthwise CONV. */
GsProduct gs_product_describe (const GsNode *node);

/* The share of one of @items, which lie one after another. */
GsProduct gs_product_for_item (const GsProduct *product, int items);

/* Whether every index of @node's product fits in an int. Only freak transposed convolutions fail.
 */
gboolean gs_product_fits (const GsNode *node);

static inline int
gs_product_taps (const GsProduct *product)
{
  return product->window.kernel[0] * product->window.kernel[1];
}

/* Whether row m of the product reads just row m of the input. */
gboolean gs_product_is_pointwise (const GsProduct *product);

/* The output channel of @column. */
int gs_product_output (const GsProduct *product, gint64 column);

/* The first input channel that columns from @column on depend on, rounded down to @unit. */
int gs_product_first_channel (const GsProduct *product, gint64 column, int unit);

/* The most channels, in whole @units, that a block of @width columns depends on. */
int gs_product_span (const GsProduct *product, int width, int unit);

/* The group_inputs weights of @column at @tap, or NULL if they are all zero. */
const float *gs_product_weights (const GsProduct *product, gint64 column, int tap);
