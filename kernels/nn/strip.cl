/* A depthwise convolution in which a thread makes one quad of a cell of pixels, and so reads each
 * input and each weight once for them all.
 *
 * Expects:
 *   CELL_H, CELL_W, CELLS     a cell's size; how many there are
 *   TILE_ROWS, TILE_QUADS     a group's cells, and its quads
 *   COLUMN_BLOCKS, QUADS      tiles across a row, and its quads
 *   IN_H, IN_W, OUT_H, OUT_W  the input's and the result's sizes
 *   TAPS_Y, TAPS_X, STRIDE_Y, STRIDE_X, DILATION_Y, DILATION_X, PAD_Y, PAD_X
 *                             the window
 *   INPUT, FILTER             reads a quad; the weights
 *   RESULT, STORE             the step's ending, and its store */

#define CELLS_ACROSS DIVIDE_UP (OUT_W, CELL_W)
#define CELLS_DOWN DIVIDE_UP (OUT_H, CELL_H)
#define REACH_Y ((CELL_H - 1) * STRIDE_Y + (TAPS_Y - 1) * DILATION_Y + 1)
#define REACH_X ((CELL_W - 1) * STRIDE_X + (TAPS_X - 1) * DILATION_X + 1)

/* Adds @value, which is @j rows and @i columns into the cell's reach, wherever a tap meets it. */
FUNCTION void
NAME (spread) (PARAMS, int j, int i, uint c, float4 value, float4 *sums)
{
  UNROLL
  for (int n = 0; n < CELL_H * CELL_W; n++) {
    const int down = j - n / CELL_W * STRIDE_Y, across = i - n % CELL_W * STRIDE_X;
    const int ky = down / DILATION_Y, kx = across / DILATION_X;

    if (down >= 0 && across >= 0 && down % DILATION_Y == 0 && across % DILATION_X == 0 &&
        ky < TAPS_Y && kx < TAPS_X)
      sums[n] += value * load_quad_f32 (FILTER + (ky * TAPS_X + kx) * QUADS, 0, 0, c, 4);
  }
}

FUNCTION void
NAME (core) (PARAMS)
{
  const uint quad = GROUP % COLUMN_BLOCKS * TILE_QUADS + THREAD % TILE_QUADS, c = 4 * quad;
  const uint cell = GROUP / COLUMN_BLOCKS * TILE_ROWS + THREAD / TILE_QUADS;
  const uint image = cell / (CELLS_ACROSS * CELLS_DOWN);
  const uint top = cell / CELLS_ACROSS % CELLS_DOWN * CELL_H, left = cell % CELLS_ACROSS * CELL_W;
  float4 sums[CELL_H * CELL_W];

  if (THREAD >= TILE_ROWS * TILE_QUADS || cell >= CELLS || quad >= QUADS)
    return;
  UNROLL
  for (uint n = 0; n < CELL_H * CELL_W; n++)
    sums[n] = splat (0.0f);
  UNROLL
  for (int j = 0; j < REACH_Y; j++) {
    UNROLL
    for (int i = 0; i < REACH_X; i++) {
      const uint y = top * STRIDE_Y - PAD_Y + j, x = left * STRIDE_X - PAD_X + i;
      const uint source = (image * IN_H + LESSER (y, IN_H - 1)) * IN_W + LESSER (x, IN_W - 1);
      const float4 value = choose (y < IN_H && x < IN_W, INPUT (ARGS, source, c), splat (0.0f));

      NAME (spread) (ARGS, j, i, c, value, sums);
    }
  }

  /* All loads come before all stores, which the compiler must assume to overlap them. */
  UNROLL
  for (uint n = 0; n < CELL_H * CELL_W; n++) {
    const uint y = LESSER (top + n / CELL_W, OUT_H - 1), x = LESSER (left + n % CELL_W, OUT_W - 1);

    sums[n] = RESULT (ARGS, (image * OUT_H + y) * OUT_W + x, c, sums[n]);
  }
  UNROLL
  for (uint n = 0; n < CELL_H * CELL_W; n++) {
    const uint y = top + n / CELL_W, x = left + n % CELL_W;

    if ((OUT_H % CELL_H == 0 || y < OUT_H) && (OUT_W % CELL_W == 0 || x < OUT_W))
      STORE (ARGS, (image * OUT_H + y) * OUT_W + x, c, sums[n]);
  }
}
