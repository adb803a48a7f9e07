/* A product for small layers, where latency is everything: operands go from memory straight to
 * registers, and the group's warps split the depth as well as the rows.
 *
 * A warp makes ROW_TILES x COLUMN_TILES tiles of 16x16. In each, lane 4 g + t makes quad t of rows
 * g and g + 8. On tensor cores the depth and the columns are permuted so that the lane also loads
 * just quad t of those rows: each input is computed once, however costly its expression. */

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
  return MATRIX[(step * (COLUMN_BLOCKS * COLUMN_TILES) + tile) * 32 + lane];
#endif
}

/* Here sums[i][0] holds the lane's first two columns of both rows, and sums[i][1] the others. */
FUNCTION void
NAME (advance) (PARAMS, uint m, uint step, float4 sums[ROW_TILES * COLUMN_TILES][2])
{
  uint4 left[ROW_TILES];

  UNROLL
  for (uint i = 0; i < ROW_TILES; i++) {
    const float4 a = NAME (left) (ARGS, m + 16 * i, step * 16 + THREAD % 4 * 4);
    const float4 b = NAME (left) (ARGS, m + 16 * i + 8, step * 16 + THREAD % 4 * 4);

    left[i] = make_uint4 (pack_halves (a.x, a.y), pack_halves (b.x, b.y), pack_halves (a.z, a.w),
        pack_halves (b.z, b.w));
  }
  UNROLL
  for (uint j = 0; j < COLUMN_TILES; j++) {
    const uint4 right = NAME (fragment) (ARGS, step, COLUMN_BLOCK * COLUMN_TILES + j);

    UNROLL
    for (uint i = 0; i < ROW_TILES; i++) {
      float4 *sum = sums[i * COLUMN_TILES + j];

      sum[0] = MULTIPLY (left[i], make_uint2 (right.x, right.y), sum[0]);
      sum[1] = MULTIPLY (left[i], make_uint2 (right.z, right.w), sum[1]);
    }
  }
}
#else
FUNCTION void
NAME (advance) (PARAMS, uint m, uint step, float4 sums[ROW_TILES * COLUMN_TILES][2])
{
  float4 left[2 * ROW_TILES];

  UNROLL
  for (uint i = 0; i < 2 * ROW_TILES; i++)
    left[i] = NAME (left) (ARGS, m + 8 * i, 4 * step);
  UNROLL
  for (uint j = 0; j < COLUMN_TILES; j++) {
    const uint column = (COLUMN_BLOCK * COLUMN_TILES + j) * 16 + THREAD % 4 * 4;

    UNROLL
    for (uint k = 0; k < 4; k++) {
      const float4 right = NAME (right) (ARGS, 4 * step + k, column);

      UNROLL
      for (uint i = 0; i < 2 * ROW_TILES; i++)
        sums[i / 2 * COLUMN_TILES + j][i % 2] += right * lane_of (left[i], k);
    }
  }
}
#endif

FUNCTION void
NAME (core) (PARAMS)
{
  const uint warp = THREAD / 32, share = warp % DEPTH_WARPS;
  const uint r = warp / DEPTH_WARPS * ROW_TILES * 16 + THREAD % 32 / 4;
  float4 sums[ROW_TILES * COLUMN_TILES][2];

  UNROLL
  for (uint i = 0; i < ROW_TILES * COLUMN_TILES; i++)
    sums[i][0] = sums[i][1] = splat (0.0f);
  UNROLL_BY (STEP_UNROLL)
  for (uint i = 0; i < STEPS / DEPTH_WARPS; i++)
    NAME (advance) (ARGS, ROW_BLOCK * TILE_ROWS + r, i * DEPTH_WARPS + share, sums);

  /* An odd multiple of four quads a row keeps these stores in different banks. */
  UNROLL
  for (uint i = 0; i < ROW_TILES * COLUMN_TILES; i++) {
    const float4 a = sums[i][0], b = sums[i][1];
    LOCAL float4 *to = SCRATCH +
        (share * TILE_ROWS + r + i / COLUMN_TILES * 16) * (TILE_QUADS | 4) + i % COLUMN_TILES * 4 +
        THREAD % 4;

    to[0] = MATRIX_CORES ? make_float4 (a.x, a.y, b.x, b.y) : a;
    to[8 * (TILE_QUADS | 4)] = MATRIX_CORES ? make_float4 (a.z, a.w, b.z, b.w) : b;
  }
  BARRIER ();
  NAME (finish) (ARGS, LAYER, ROW_BLOCK, COLUMN_BLOCK);
}
