/* A resize at one position. Bilinear taps are computed, which spares a dependent load.
 *
 * Expects:
 *   SELF, INPUT                 its own name; reads a quad
 *   IN_H, IN_W, OUT_H, OUT_W    the input's and the result's sizes
 *   BILINEAR, SCALE_Y, SCALE_X, OFFSET_Y, OFFSET_X
 *                               as in GsResize; or else
 *   ROW_TAPS, ROW_WEIGHTS, COLUMN_TAPS, COLUMN_WEIGHTS
 *                               read the tables
 *   TAPS_Y, TAPS_X, ROW_UNROLL  their widths; rows of taps to unroll */

FUNCTION float4
SELF (PARAMS, uint row, uint c)
{
  const uint image = row / (OUT_W * OUT_H), y = row / OUT_W % OUT_H, x = row % OUT_W;

#if BILINEAR
  const float v = clamp (y * SCALE_Y + OFFSET_Y, 0.0f, (float) (IN_H - 1));
  const float u = clamp (x * SCALE_X + OFFSET_X, 0.0f, (float) (IN_W - 1));
  const uint top = IN_H > 1 ? (uint) v : 0, left = IN_W > 1 ? (uint) u : 0;
  const uint upper = (image * IN_H + top) * IN_W;
  const uint lower = top + 1 < IN_H ? upper + IN_W : upper;
  const uint right = left + 1 < IN_W ? left + 1 : left;
  const float down = v - top, across = u - left;

  return (INPUT (ARGS, upper + left, c) * (1.0f - across) +
             INPUT (ARGS, upper + right, c) * across) *
      (1.0f - down) +
      (INPUT (ARGS, lower + left, c) * (1.0f - across) + INPUT (ARGS, lower + right, c) * across) *
      down;
#else
  float4 sum = splat (0.0f);

  UNROLL_BY (ROW_UNROLL)
  for (uint j = 0; j < TAPS_Y; j++) {
    const uint start = (image * IN_H + (uint) ROW_TAPS (ARGS, y, j)) * IN_W;

    UNROLL_BY (4)
    for (uint i = 0; i < TAPS_X; i++) {
      sum += INPUT (ARGS, start + (uint) COLUMN_TAPS (ARGS, x, i), c) *
          (ROW_WEIGHTS (ARGS, y, j) * COLUMN_WEIGHTS (ARGS, x, i));
    }
  }
  return sum;
#endif
}
