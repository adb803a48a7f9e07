/* A pooling window at one position.
 *
 * Expects:
 *   SELF, INPUT               its own name; reads a quad
 *   IN_H, IN_W, OUT_H, OUT_W  the input's and the result's sizes
 *   TAPS_Y, TAPS_X, STRIDE_Y, STRIDE_X, DILATION_Y, DILATION_X, PAD_Y, PAD_X
 *                             the window
 *   ROW_UNROLL                rows of taps to unroll
 *   POOL_RESULT               an expression of its variables */

FUNCTION float4
SELF (PARAMS, uint row, uint c)
{
  const uint image = row / (OUT_W * OUT_H);
  const int top = (int) (row / OUT_W % OUT_H) * STRIDE_Y - PAD_Y;
  const int left = (int) (row % OUT_W) * STRIDE_X - PAD_X;
  float4 best = splat (-INFINITY), position = splat (0.0f), sum = splat (0.0f);
  float count = 0.0f;

  UNROLL_BY (ROW_UNROLL)
  for (int ky = 0; ky < TAPS_Y; ky++) {
    UNROLL_BY (7)
    for (int kx = 0; kx < TAPS_X; kx++) {
      const uint y = top + ky * DILATION_Y, x = left + kx * DILATION_X;
      const bool inside = y < IN_H && x < IN_W;
      const uint source = (image * IN_H + LESSER (y, IN_H - 1)) * IN_W + LESSER (x, IN_W - 1);
      const float4 value = INPUT (ARGS, source, c);
      const float4 rival = choose (inside, value, splat (-INFINITY));

      position = select_lanes (binary_less (best, rival), splat (ky * TAPS_X + kx), position);
      best = binary_max (best, rival);
      sum = choose (inside, sum + value, sum);
      count += inside ? 1.0f : 0.0f;
    }
  }
  return POOL_RESULT;
}
