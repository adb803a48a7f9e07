/* A product for large layers on any GPU, in fp32. Tiles 16 deep pass through local memory, while
 * the next ones wait in registers. The input's tile is kept transposed, so that a thread reads
 * four rows at once.
 *
 * Expects:
 *   TILE_ROWS, TILE_QUADS      a group's share of the result
 *   THREAD_ROWS, THREAD_QUADS  a thread's share
 *   ROW_STRIDE, COLUMN_STRIDE  how that share lies
 *   STEPS                      tiles along the depth */

#define LEFT_PITCH (TILE_ROWS / 4 + 1)
#define LEFT_LOADS (4 * TILE_ROWS / THREADS)
#define RIGHT_LOADS DIVIDE_UP (16 * TILE_QUADS, THREADS)

FUNCTION void
NAME (fetch) (PARAMS, uint step, float4 left[LEFT_LOADS], float4 right[RIGHT_LOADS])
{
  UNROLL
  for (uint i = 0; i < LEFT_LOADS; i++) {
    left[i] = NAME (left) (
        ARGS, ROW_BLOCK * TILE_ROWS + (i * THREADS + THREAD) / 4, step * 16 + THREAD % 4 * 4);
  }
  UNROLL
  for (uint i = 0; i < RIGHT_LOADS; i++) {
    right[i] = NAME (right) (ARGS, step * 16 + (i * THREADS + THREAD) / TILE_QUADS % 16,
        (COLUMN_BLOCK * TILE_QUADS + THREAD % TILE_QUADS) * 4);
  }
}

FUNCTION void
NAME (deposit) (PARAMS, const float4 left[LEFT_LOADS], const float4 right[RIGHT_LOADS])
{
  UNROLL
  for (uint i = 0; i < 4 * LEFT_LOADS; i++) {
    const uint k = THREAD % 4 * 4 + i % 4, r = (i / 4 * THREADS + THREAD) / 4;

    ((LOCAL float *) (SCRATCH + k * LEFT_PITCH))[r] = lane_of (left[i / 4], i % 4);
  }
  UNROLL
  for (uint i = 0; i < RIGHT_LOADS; i++) {
    if (16 * TILE_QUADS >= THREADS || THREAD < 16 * TILE_QUADS)
      SCRATCH[16 * LEFT_PITCH + i * THREADS + THREAD] = right[i];
  }
}

FUNCTION void
NAME (core) (PARAMS)
{
  const uint q = THREAD % (COLUMN_STRIDE / 4), r = THREAD / (COLUMN_STRIDE / 4);
  float4 sums[THREAD_ROWS][THREAD_QUADS], left[LEFT_LOADS], right[RIGHT_LOADS];
  uint first, end;

  UNROLL
  for (uint n = 0; n < THREAD_ROWS * THREAD_QUADS; n++)
    sums[n / THREAD_QUADS][n % THREAD_QUADS] = splat (0.0f);
  NAME (depth_range) (&first, &end);
  NAME (fetch) (ARGS, LESSER (first, STEPS - 1), left, right);

  UNROLL_BY (1)
  for (uint step = first; step < end; step++) {
    NAME (deposit) (ARGS, left, right);
    BARRIER ();
    NAME (fetch) (ARGS, LESSER (step + 1, STEPS - 1), left, right);
    UNROLL
    for (uint k = 0; k < 16; k++) {
      PRAGMA (unroll)
      for (uint n = 0; n < THREAD_ROWS * THREAD_QUADS; n++) {
        const uint i = n / THREAD_QUADS, j = n % THREAD_QUADS;
        const float4 a = SCRATCH[k * LEFT_PITCH + i / 4 * (ROW_STRIDE / 4) + r];
        const float4 b = SCRATCH[16 * LEFT_PITCH + k * TILE_QUADS + j * (COLUMN_STRIDE / 4) + q];

        sums[i][j] += b * lane_of (a, i % 4);
      }
    }
    BARRIER ();
  }
  NAME (finish) (ARGS, ROW_BLOCK * TILE_ROWS + 4 * r, (COLUMN_BLOCK * TILE_QUADS + q) * 4, sums);
}
