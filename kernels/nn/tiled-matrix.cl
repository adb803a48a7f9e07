/* A product for large layers on tensor cores, through a ring of SLOTS tiles in local memory, each
 * 32 deep. The input is stored in fp16.
 *
 * The weights are the instruction's left operand, packed as its fragments, and eight rows of input
 * are its right. With the depth permuted, a lane's share of either is 16 adjacent bytes, so plain
 * loads fetch both without bank conflicts. Lane 4 g + t ends with quad g of rows 2 t and 2 t + 1 in
 * every block of 8 rows by 32 columns.
 *
 * Expects:
 *   TILE_ROWS, TILE_QUADS               a group's share of the result
 *   THREAD_ROWS, THREAD_QUADS           a thread's share
 *   COLUMN_BLOCKS                       tiles across the result
 *   SLOTS                               tiles in the ring
 *   INPUT_ADDRESS, IN_CHANNELS          finds an octet of the input; of so many channels
 *   MATRIX                              the weights */

#define SLOT_OCTETS (4 * TILE_ROWS + 16 * TILE_QUADS)

FUNCTION void
NAME (fetch) (PARAMS, uint step, LOCAL uint4 *slot)
{
  const GLOBAL uint4 *block = MATRIX + (step * COLUMN_BLOCKS + COLUMN_BLOCK) * (16 * TILE_QUADS);

  UNROLL
  for (uint i = 0; i < 4 * TILE_ROWS; i += THREADS) {
    const uint m = ROW_BLOCK * TILE_ROWS + (i + THREAD) / 4;
    uint row, c;
    const bool real = NAME (locate) (m, step * 32 + THREAD % 4 * 8, &row, &c);
    const uint bytes = DIVIDE_UP (IN_CHANNELS, 4) % 2 && c + 4 >= IN_CHANNELS ? 8 : 16;
    const uint from = INPUT_ADDRESS (ARGS, row, c);

    copy_async (slot + i + THREAD, arena + (IS_NOWHERE (from) ? 0 : from),
        real && !IS_NOWHERE (from) ? bytes : 0);
  }
  UNROLL
  for (uint i = 0; i < 16 * TILE_QUADS; i += THREADS) {
    if (16 * TILE_QUADS % THREADS == 0 || i + THREAD < 16 * TILE_QUADS)
      copy_async (slot + 4 * TILE_ROWS + i + THREAD, block + i + THREAD, 16);
  }
}

/* Here sums[2 i + h][j] holds columns 2 h and 2 h + 1 of the lane's quad, for both of its rows. */
FUNCTION void
NAME (advance) (PARAMS, const LOCAL uint4 *inputs, const LOCAL uint4 *fragments,
    float4 sums[THREAD_ROWS][THREAD_QUADS])
{
  uint4 input[THREAD_ROWS / 2];

  UNROLL
  for (uint i = 0; i < THREAD_ROWS / 2; i++)
    input[i] = inputs[32 * i];
  UNROLL
  for (uint n = 0; n < 4 * THREAD_QUADS; n++) {
    const uint4 fragment = fragments[32 * n];

    UNROLL
    for (uint i = 0; i < THREAD_ROWS / 2; i++) {
      const uint2 depths =
          n / 2 % 2 ? make_uint2 (input[i].z, input[i].w) : make_uint2 (input[i].x, input[i].y);

      sums[2 * i + n % 2][n / 4] = MULTIPLY (fragment, depths, sums[2 * i + n % 2][n / 4]);
    }
  }
}

FUNCTION void
NAME (core) (PARAMS)
{
  LOCAL uint4 *ring = (LOCAL uint4 *) SCRATCH;
  const uint lane = THREAD % 32, column_warps = TILE_QUADS / (8 * THREAD_QUADS);
  const uint r = THREAD / 32 / column_warps * 4 * THREAD_ROWS;
  const uint q = THREAD / 32 % column_warps * 8 * THREAD_QUADS;
  float4 sums[THREAD_ROWS][THREAD_QUADS];
  uint first, end, reading = 0, writing = SLOTS - 1;

  NAME (depth_range) (&first, &end);
  UNROLL
  for (uint i = 0; i < SLOTS - 1; i++) {
    if (first + i < end)
      NAME (fetch) (ARGS, first + i, ring + i * SLOT_OCTETS);
    END_COPY_BATCH ();
  }
  UNROLL
  for (uint n = 0; n < THREAD_ROWS * THREAD_QUADS; n++)
    sums[n / THREAD_QUADS][n % THREAD_QUADS] = splat (0.0f);

  UNROLL_BY (1)
  for (uint step = first; step < end; step++) {
    const LOCAL uint4 *slot = ring + reading * SLOT_OCTETS + lane;

    AWAIT_COPIES (SLOTS - 2);
    BARRIER ();
    if (step + SLOTS - 1 < end)
      NAME (fetch) (ARGS, step + SLOTS - 1, ring + writing * SLOT_OCTETS);
    END_COPY_BATCH ();
    NAME (advance) (ARGS, slot + 4 * r, slot + 4 * TILE_ROWS + 16 * q, sums);
    writing = reading;
    reading = reading + 1 < SLOTS ? reading + 1 : 0;
  }

  UNROLL
  for (uint n = 0; n < THREAD_ROWS / 2 * THREAD_QUADS; n++) {
    const uint i = n / THREAD_QUADS * 2, j = n % THREAD_QUADS;
    const float4 a = sums[i][j], b = sums[i + 1][j];

    sums[i][j] = make_float4 (a.x, a.z, b.x, b.z);
    sums[i + 1][j] = make_float4 (a.y, a.w, b.y, b.w);
  }
  NAME (finish)
  (ARGS, ROW_BLOCK * TILE_ROWS + r + lane % 4 * 2, (COLUMN_BLOCK * TILE_QUADS + q + lane / 4) * 4,
      sums);
}
