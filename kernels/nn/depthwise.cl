/* A depthwise convolution at one position.
 *
 * Expects:
 *   SELF, INPUT               its own name; reads a quad
 *   IN_H, IN_W, OUT_H, OUT_W  the input's and the result's sizes
 *   TAPS_Y, TAPS_X, STRIDE_Y, STRIDE_X, DILATION_Y, DILATION_X, PAD_Y, PAD_X
 *                             the window
 *   ROW_UNROLL                rows of taps to unroll
 *   FILTER, FILTER_QUADS      the weights, and the length of a tap
 *   ENDING                    bias, activation and residual */

FUNCTION float4
SELF (PARAMS, uint row, uint c)
{
  const uint image = row / (OUT_W * OUT_H);
  const int top = (int) (row / OUT_W % OUT_H) * STRIDE_Y - PAD_Y;
  const int left = (int) (row % OUT_W) * STRIDE_X - PAD_X;
  float4 sum = splat (0.0f);

  UNROLL_BY (ROW_UNROLL)
  for (int ky = 0; ky < TAPS_Y; ky++) {
    UNROLL_BY (7)
    for (int kx = 0; kx < TAPS_X; kx++) {
      const uint y = top + ky * DILATION_Y, x = left + kx * DILATION_X;
      const float4 weight = load_quad_f32 (FILTER + (ky * TAPS_X + kx) * FILTER_QUADS, 0, 0, c, 4);

      /* Reading somewhere harmless, rather than branching, keeps all the taps' loads in flight. */
      const uint source = (image * IN_H + LESSER (y, IN_H - 1)) * IN_W + LESSER (x, IN_W - 1);
      sum = choose (y < IN_H && x < IN_W, sum + INPUT (ARGS, source, c) * weight, sum);
    }
  }
  return ENDING (ARGS, row, c, sum);
}
