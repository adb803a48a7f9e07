/* A product for small layers, where latency is everything: operands go from memory straight to
 * registers, and the group's warps split the depth as well as the rows.
 *
 * A warp makes THREAD_ROWS / 2 x THREAD_QUADS tiles of 16x16. In each, lane 4 g + t makes quad t of
 * rows g and g + 8. On tensor cores the depth and the columns are permuted so that the lane also
 * loads just quad t of those rows: each input is computed once, however costly its expression.
 *
 * Expects:
 *   TILE_ROWS, TILE_QUADS                 a group's share of the result
 *   THREAD_ROWS, THREAD_QUADS             a thread's share
 *   COLUMN_BLOCKS                         tiles across the result
 *   STEPS, STEP_UNROLL                    turns along the depth; how many to unroll
 *   DEPTH_WARPS                           warps that divide them
 *   SHARES_SUMS                           finish.cl ends it, and else finish-registers.cl
 *   MATRIX_CORES                          use tensor cores
 *   MATRIX, RIGHT_QUAD, RIGHT_TRANSPOSED  as in product.cl */

#if MATRIX_CORES
/* The lane's share of 16 depths by 16 columns: its four depths of two columns. */
FUNCTION uint4
NAME (fragment) (PARAMS, uint step, uint tile)
{
  const uint lane = THREAD % 32;
#ifdef RIGHT_QUAD
  const uint k = step * 16 + lane % 4 * 4, column = tile * 16 + lane / 8 * 4 + lane / 4 % 2;
#if RIGHT_TRANSPOSED
  const float4 a = NAME (right_along) (ARGS, column, k);
  const float4 b = NAME (right_along) (ARGS, column + 2, k);
#else
  const float4 a = NAME (right_down) (ARGS, k, column), b = NAME (right_down) (ARGS, k, column + 2);
#endif
  return make_uint4 (pack_halves (a.x, a.y), pack_halves (a.z, a.w), pack_halves (b.x, b.y),
      pack_halves (b.z, b.w));
#else
  return MATRIX[(step * (COLUMN_BLOCKS * THREAD_QUADS) + tile) * 32 + lane];
#endif
}

/* Here sums[2 i + h][j] holds columns 2 h and 2 h + 1 of the lane's quad, for both of its rows. */
FUNCTION void
NAME (advance) (PARAMS, uint m, uint step, float4 sums[THREAD_ROWS][THREAD_QUADS])
{
  uint4 left[THREAD_ROWS / 2];

  UNROLL
  for (uint i = 0; i < THREAD_ROWS / 2; i++) {
    const float4 a = NAME (left) (ARGS, m + 16 * i, step * 16 + THREAD % 4 * 4);
    const float4 b = NAME (left) (ARGS, m + 16 * i + 8, step * 16 + THREAD % 4 * 4);

    left[i] = make_uint4 (pack_halves (a.x, a.y), pack_halves (b.x, b.y), pack_halves (a.z, a.w),
        pack_halves (b.z, b.w));
  }
  UNROLL
  for (uint j = 0; j < THREAD_QUADS; j++) {
    const uint4 right = NAME (fragment) (ARGS, step, COLUMN_BLOCK * THREAD_QUADS + j);

    UNROLL
    for (uint i = 0; i < THREAD_ROWS / 2; i++) {
      sums[2 * i][j] = MULTIPLY (left[i], make_uint2 (right.x, right.y), sums[2 * i][j]);
      sums[2 * i + 1][j] = MULTIPLY (left[i], make_uint2 (right.z, right.w), sums[2 * i + 1][j]);
    }
  }
}
#else
FUNCTION void
NAME (advance) (PARAMS, uint m, uint step, float4 sums[THREAD_ROWS][THREAD_QUADS])
{
  float4 left[THREAD_ROWS];

  PRAGMA (unroll)
  for (uint i = 0; i < THREAD_ROWS; i++)
    left[i] = NAME (left) (ARGS, m + 8 * i, 4 * step);
  PRAGMA (unroll)
  for (uint j = 0; j < THREAD_QUADS; j++) {
    const uint column = (COLUMN_BLOCK * THREAD_QUADS + j) * 16 + THREAD % 4 * 4;

    PRAGMA (unroll)
    for (uint k = 0; k < 4; k++) {
      const float4 right = NAME (right) (ARGS, 4 * step + k, column);

      PRAGMA (unroll)
      for (uint i = 0; i < THREAD_ROWS; i++)
        sums[i][j] += right * lane_of (left[i], k);
    }
  }
}
#endif

FUNCTION void
NAME (core) (PARAMS)
{
  const uint warp = THREAD / 32, share = warp % DEPTH_WARPS;
  const uint r = warp / DEPTH_WARPS * 8 * THREAD_ROWS + THREAD % 32 / 4, q = THREAD % 4;
  float4 sums[THREAD_ROWS][THREAD_QUADS];

  PRAGMA (unroll)
  for (uint n = 0; n < THREAD_ROWS * THREAD_QUADS; n++)
    sums[n / THREAD_QUADS][n % THREAD_QUADS] = splat (0.0f);
  UNROLL_BY (STEP_UNROLL)
  for (uint i = 0; i < STEPS / DEPTH_WARPS; i++)
    NAME (advance) (ARGS, ROW_BLOCK * TILE_ROWS + r, i * DEPTH_WARPS + share, sums);
#if MATRIX_CORES
  UNROLL
  for (uint n = 0; n < THREAD_ROWS / 2 * THREAD_QUADS; n++) {
    const uint i = n / THREAD_QUADS * 2, j = n % THREAD_QUADS;
    const float4 a = sums[i][j], b = sums[i + 1][j];

    sums[i][j] = make_float4 (a.x, a.y, b.x, b.y);
    sums[i + 1][j] = make_float4 (a.z, a.w, b.z, b.w);
  }
#endif

#if SHARES_SUMS
  /* An odd multiple of four quads a row keeps these stores in different banks. */
  UNROLL
  for (uint n = 0; n < THREAD_ROWS * THREAD_QUADS; n++) {
    const uint i = n / THREAD_QUADS, j = n % THREAD_QUADS;

    SCRATCH[(share * TILE_ROWS + r + 8 * i) * (TILE_QUADS | 4) + 4 * j + q] = sums[i][j];
  }
  BARRIER ();
  NAME (finish) (ARGS, LAYER, ROW_BLOCK, COLUMN_BLOCK);
#else
  NAME (finish) (ARGS, ROW_BLOCK * TILE_ROWS + r, (COLUMN_BLOCK * TILE_QUADS + q) * 4, sums);
#endif
}
