/* What the two tiled products share. A thread ends with THREAD_ROWS x THREAD_QUADS quads. */

/* They come in runs of ROW_RUN rows. */
#define ROW_OFFSET(i) ((i) / ROW_RUN * ROW_STRIDE + (i) % ROW_RUN)

/* The group's range of depth steps. Rows of taps that lie outside the input for the whole tile,
 * as many do under a wide dilation, are left out; the rest is divided among the splits. */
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

/* Stores sums[i][j], which is row @m + ROW_OFFSET (i) and column @column + j * COLUMN_STRIDE. */
FUNCTION void
NAME (finish) (PARAMS, uint m, uint column, float4 sums[THREAD_ROWS][THREAD_QUADS])
{
  const uint batch = SPLITS > 1 ? 0 : LAYER;
  uint row, c;

#if SPLITS == 1
  /* All loads come before all stores, which the compiler must assume to overlap them. */
  UNROLL
  for (uint n = 0; n < THREAD_ROWS * THREAD_QUADS; n++) {
    const uint i = n / THREAD_QUADS, j = n % THREAD_QUADS;

    NAME (place) (batch, m + ROW_OFFSET (i), column + j * COLUMN_STRIDE, &row, &c);
    sums[i][j] = RESULT (ARGS, row, c, sums[i][j]);
  }
#endif
  UNROLL
  for (uint n = 0; n < THREAD_ROWS * THREAD_QUADS; n++) {
    const uint i = n / THREAD_QUADS, j = n % THREAD_QUADS;

    if (!NAME (place) (batch, m + ROW_OFFSET (i), column + j * COLUMN_STRIDE, &row, &c))
      continue;
#if SPLITS == 1
    STORE (ARGS, row, c, sums[i][j]);
#else
    store_quad_f32 (arena, SPLIT_SUMS, LAYER * ROWS + row, c, COLUMNS, sums[i][j]);
#endif
  }
}
