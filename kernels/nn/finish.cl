/* Computes and stores a group's tile of the result, with neighbouring threads on neighbouring
 * quads, and adds up its channels for a later mean.
 *
 * Expects:
 *   ROWS, COLUMNS          of the result
 *   TILE_ROWS, TILE_QUADS  a group's share of the result
 *   CLUSTER                groups that divide those rows among them
 *   RESULT                 the step's ending
 *   STORE                  if the result is stored
 *   DEPTH_WARPS            if so many sums are in SCRATCH
 *   SPLITS, SPLIT_SUMS     or so many in that block
 *   POOLED, POOLED_SUMS    if a mean is wanted: its term, and the block for the sums */

#define FINISH_ROWS (TILE_ROWS / CLUSTER)
#define FINISH_SLICES (LESSER (THREADS / TILE_QUADS, FINISH_ROWS))
#define FINISH_TURNS DIVIDE_UP (FINISH_ROWS, FINISH_SLICES)

/* The core's value at row @r and quad @q of the tile, which is @row and @c of the result. */
FUNCTION float4
NAME (sum) (PARAMS, uint r, uint q, uint row, uint c)
{
  float4 sum = splat (0.0f);

#if defined(DEPTH_WARPS)
  UNROLL
  for (uint i = 0; i < DEPTH_WARPS; i++)
    sum += SCRATCH[(i * FINISH_ROWS + r) * (TILE_QUADS | 4) + q];
#elif defined(SPLIT_SUMS)
  UNROLL
  for (uint i = 0; i < SPLITS; i++)
    sum += load_quad_f32 (arena, SPLIT_SUMS, i * ROWS + row, c, COLUMNS);
#endif
  return sum;
}

FUNCTION void
NAME (finish) (PARAMS, uint batch, uint row_block, uint column_block)
{
  const uint q = THREAD % TILE_QUADS, slice = THREAD / TILE_QUADS;
  const uint column = (column_block * TILE_QUADS + q) * 4;
  float4 values[FINISH_TURNS], total = splat (0.0f);
  uint row, c;

  /* All loads come before all stores, which the compiler must assume to overlap them. */
  UNROLL
  for (uint turn = 0; turn < FINISH_TURNS; turn++) {
    const uint r = turn * FINISH_SLICES + slice;
    const bool real = NAME (place) (batch, row_block * FINISH_ROWS + r, column, &row, &c);

    values[turn] = RESULT (ARGS, row, c, NAME (sum) (ARGS, LESSER (r, FINISH_ROWS - 1), q, row, c));
#ifdef POOLED
    total = choose (real && r < FINISH_ROWS, total + POOLED (ARGS, row, c, values[turn]), total);
#endif
  }
#ifdef STORE
  UNROLL
  for (uint turn = 0; turn < FINISH_TURNS; turn++) {
    const uint r = turn * FINISH_SLICES + slice;

    if (NAME (place) (batch, row_block * FINISH_ROWS + r, column, &row, &c) &&
        slice < FINISH_SLICES && r < FINISH_ROWS)
      STORE (ARGS, row, c, values[turn]);
  }
#endif
#ifdef POOLED
  BARRIER ();
  total = sum_slices (SCRATCH, total, TILE_QUADS, FINISH_SLICES);
  if (slice == 0 && column < COLUMNS)
    store_quad_f32 (arena, POOLED_SUMS, row_block, column, COLUMNS, total);
#endif
}
