/* Max-unpooling at one position.
 *
 * Expects:
 *   SELF, INPUT               its own name; reads a quad
 *   IN_H, IN_W, OUT_H, OUT_W  the input's and the result's sizes
 *   TAPS_Y, TAPS_X            the window
 *   POSITIONS                 reads a quad of those */

FUNCTION float4
SELF (PARAMS, uint row, uint c)
{
  const uint image = row / (OUT_W * OUT_H), y = row / OUT_W % OUT_H, x = row % OUT_W;
  const uint source = (image * IN_H + y / TAPS_Y) * IN_W + x / TAPS_X;
  const float4 here = splat (y % TAPS_Y * TAPS_X + x % TAPS_X);

  return select_lanes (
      binary_equal (POSITIONS (ARGS, source, c), here), INPUT (ARGS, source, c), splat (0.0f));
}
