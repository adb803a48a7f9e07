/* A convolution or matrix product seen as ROWS x depth times depth x COLUMNS. Depth runs through
 * SPAN channels of each tap in turn: all of them, or in a grouped convolution those that the
 * tile's columns depend on.
 *
 * Expects:
 *   ROWS                                 of the result
 *   TILE_QUADS                           a group's share of a row
 *   ROW_BLOCKS, COLUMN_BLOCKS            tiles down and across the result
 *   CLUSTER                              neighbouring groups that divide one tile's depth
 *   IN_H, IN_W, OUT_H, OUT_W             the input's and the result's sizes
 *   TAPS_Y, TAPS_X, STRIDE_Y, STRIDE_X, DILATION_Y, DILATION_X, PAD_Y, PAD_X
 *                                        the window
 *   POINTWISE                            row m reads just row m
 *   PHASE_COUNT                          pixels that a position feeds
 *   INPUT, IN_CHANNELS, INPUT_BATCHED    reads a quad; of so many; from each LAYER
 *   GROUPS, GROUP_INPUTS, GROUP_OUTPUTS  of a grouped convolution
 *   SPAN, UNIT                           channels of each tap, and their alignment
 *   MATRIX                               a convolution's weights; or for a matrix product
 *   RIGHT_QUAD, RIGHT_ELEMENT            which read its right operand
 *   RIGHT_H, RIGHT_W, RIGHT_BATCHED, RIGHT_TRANSPOSED
 *                                        how that lies */

#define TAPS (TAPS_Y * TAPS_X)
#define COLUMN_BLOCK (GROUP / CLUSTER % COLUMN_BLOCKS)
#define ROW_BLOCK (GROUP / CLUSTER / COLUMN_BLOCKS % ROW_BLOCKS)

/* The batch of a matrix product, or the share of the depth if that is split among groups. */
#define LAYER (CLUSTER > 1 ? GROUP % CLUSTER : GROUP / COLUMN_BLOCKS / ROW_BLOCKS)

/* Finds the input's row and channel for row @m at depth @k, and whether there is one. @row and @c
 * are always safe to read. */
FUNCTION bool
NAME (locate) (uint m, uint k, uint *row, uint *c)
{
  const uint tap = k / SPAN;
  const uint first_output = COLUMN_BLOCK * TILE_QUADS / PHASE_COUNT * 4;
  const uint first = GROUPS > 1 ? first_output / GROUP_OUTPUTS * GROUP_INPUTS / UNIT * UNIT : 0;
  const uint channel = first + k % SPAN;
  bool real = tap < TAPS && (GROUPS == 1 || channel < IN_CHANNELS);

  m = LESSER (m, ROWS - 1);
#if POINTWISE
  *row = INPUT_BATCHED ? LAYER * ROWS + m : m;
#else
  const uint y = (int) (m / OUT_W % OUT_H) * STRIDE_Y - PAD_Y + (int) (tap / TAPS_X) * DILATION_Y;
  const uint x = (int) (m % OUT_W) * STRIDE_X - PAD_X + (int) (tap % TAPS_X) * DILATION_X;

  real = real && y < IN_H && x < IN_W;
  *row = real ? (m / (OUT_W * OUT_H) * IN_H + y) * IN_W + x : 0;
#endif
  *c = GROUPS == 1 || real ? channel : 0;
  return real;
}

/* Depths @k to @k + 3 of row @m. */
FUNCTION float4
NAME (left) (PARAMS, uint m, uint k)
{
  uint row, c;
  const bool real = NAME (locate) (m, k, &row, &c);

  return choose (real, fill_tail (INPUT (ARGS, row, c), c, IN_CHANNELS, 0.0f), splat (0.0f));
}

#ifdef RIGHT_QUAD
/* The right operand of a matrix product: four elements from [@i][@j], along its rows or down its
 * columns as it lies in memory. */
FUNCTION float4
NAME (right_along) (PARAMS, uint i, uint j)
{
  const bool real = i < RIGHT_H && j < RIGHT_W;
  const uint row = (RIGHT_BATCHED ? LAYER * RIGHT_H : 0) + (real ? i : 0), c = real ? j : 0;

  return choose (real, fill_tail (RIGHT_QUAD (ARGS, row, c), c, RIGHT_W, 0.0f), splat (0.0f));
}

FUNCTION float
NAME (right_element) (PARAMS, uint i, uint j)
{
  const bool real = i < RIGHT_H && j < RIGHT_W;
  const uint row = (RIGHT_BATCHED ? LAYER * RIGHT_H : 0) + (real ? i : 0);
  const float value = RIGHT_ELEMENT (ARGS, row, real ? j : 0);

  return real ? value : 0.0f;
}

FUNCTION float4
NAME (right_down) (PARAMS, uint i, uint j)
{
  return make_float4 (NAME (right_element) (ARGS, i, j), NAME (right_element) (ARGS, i + 1, j),
      NAME (right_element) (ARGS, i + 2, j), NAME (right_element) (ARGS, i + 3, j));
}
#endif

/* Columns @column to @column + 3 at depth @k. */
FUNCTION float4
NAME (right) (PARAMS, uint k, uint column)
{
#ifndef RIGHT_QUAD
  return load_quad_f32 (MATRIX, 0, k, column, COLUMN_BLOCKS * TILE_QUADS * 4);
#elif RIGHT_TRANSPOSED
  return NAME (right_down) (ARGS, column, k);
#else
  return NAME (right_along) (ARGS, k, column);
#endif
}
