/* The range of depth steps for a tiled product's group. Rows of taps that lie outside the input for
 * the whole tile, as many do under a wide dilation, are left out; the rest is divided among the
 * splits. */
FUNCTION void
NAME (depth_range) (uint *first, uint *end)
{
  uint from = 0, to = STEPS;

#if DILATION_Y > 1 && ROWS == OUT_H * OUT_W
  const uint m = ROW_BLOCK * TILE_ROWS;
  const int top = (int) (m / OUT_W) * STRIDE_Y - PAD_Y;
  const int bottom = (int) (LESSER (m + TILE_ROWS - 1, ROWS - 1) / OUT_W) * STRIDE_Y - PAD_Y;
  const uint above = clamp (DIVIDE_UP (-bottom, DILATION_Y), 0, TAPS_Y);
  const uint reached = clamp (DIVIDE_UP (IN_H - top, DILATION_Y), (int) above, TAPS_Y);

  from = above * TAPS_X * SPAN / STEP_DEPTH;
  to = DIVIDE_UP (reached * TAPS_X * SPAN, STEP_DEPTH);
#endif
  *first = SPLITS > 1 ? from + (to - from) * LAYER / SPLITS : from;
  *end = SPLITS > 1 ? from + (to - from) * (LAYER + 1) / SPLITS : to;
}
