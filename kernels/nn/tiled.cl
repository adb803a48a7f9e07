/* What the products share whose tiles go through local memory.
 *
 * Expects:
 *   STEPS, STEP_DEPTH, SPLITS  tiles along the depth; the depth of each; groups that divide them
 *   ROWS, TILE_ROWS, SPAN, IN_H, OUT_H, OUT_W, TAPS_Y, TAPS_X, STRIDE_Y, DILATION_Y, PAD_Y
 *                              as in product.cl
 *   PATCH_W                    if every step has all the taps */

/* The range of depth steps for a tiled product's group. Rows of taps that lie outside the input for
 * the whole tile, as many do under a wide dilation, are left out; the rest is divided among the
 * splits. */
FUNCTION void
NAME (depth_range) (uint *first, uint *end)
{
  uint from = 0, to = STEPS;

#if DILATION_Y > 1 && !defined(PATCH_W)
  const uint m = ROW_BLOCK * TILE_ROWS;
  const uint upper = m / OUT_W, lower = LESSER (m + TILE_ROWS - 1, ROWS - 1) / OUT_W;
  const bool one_image = ROWS == OUT_H * OUT_W || upper / OUT_H == lower / OUT_H;
  const int top = (int) (one_image ? upper % OUT_H : 0) * STRIDE_Y - PAD_Y;
  const int bottom = (int) (one_image ? lower % OUT_H : OUT_H - 1) * STRIDE_Y - PAD_Y;
  const uint above = clamp (DIVIDE_UP (-bottom, DILATION_Y), 0, TAPS_Y);
  const uint reached = clamp (DIVIDE_UP (IN_H - top, DILATION_Y), (int) above, TAPS_Y);

  from = above * TAPS_X * SPAN / STEP_DEPTH;
  to = DIVIDE_UP (reached * TAPS_X * SPAN, STEP_DEPTH);
#endif
  *first = SPLITS > 1 ? from + (to - from) * LAYER / SPLITS : from;
  *end = SPLITS > 1 ? from + (to - from) * (LAYER + 1) / SPLITS : to;
}
