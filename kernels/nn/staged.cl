/* A convolution on tensor cores, both of whose operands pass through a ring of tiles (tiles.cl).
 *
 * A step is either a slice of the depth for each of the group's rows, or a slice of the channels
 * for a patch of the input. All the taps then read that one patch, each from another start, so an
 * input is fetched, or computed, little more than once. Under a stride, each row of the patch is
 * sorted by x % STRIDE_X, which keeps the pixels of one tap together.
 *
 * Warp w makes rows 16 w to 16 w + 15 of every THREADS / 2, in all the columns. The weights'
 * columns are permuted so that each lane ends with whole quads, in runs of COLUMN_RUN.
 *
 * Expects:
 *   TILE_ROWS, TILE_QUADS, STEPS, SPAN  as in product.cl
 *   THREAD_QUADS, COLUMN_RUN            a thread's share of a row
 *   STEP_OCTETS, STEP_TAPS              a step's channels, and its taps
 *   STAGED_ROWS, LEFT_OCTETS            the input's tile: its rows, and its room in a slot
 *   PATCH_W, PATCH_PLANE                for a patch: the tile's width in pixels of the result, and
 *                                       the input's in positions of one x % STRIDE_X
 *   IN_H, IN_W, TAPS_X, STRIDE_Y, STRIDE_X, DILATION_Y, DILATION_X, PAD_Y, PAD_X
 *                                       the window
 *   ROWS, POINTWISE, GROUPS             as in product.cl
 *   SLOTS, SLOT_SIZE, REFILLS           the ring: its slots; their octets; whether any serves twice
 *   AHEAD, EARLY                        steps in flight; those whose weights do not wait for the
 *                                       kernel before
 *   INPUT_ADDRESS                       if the input can be copied; or else
 *   INPUT, INPUT_UNROLL                 computes it
 *   IN_CHANNELS, MATRIX                 the input's; the weights
 *   WIDE_MULTIPLY                       if four warps multiply together: the instruction
 *   ROW_EPSILON                         if each row of the input is to be normalised
 *   CLUSTER                             groups that add their sums up among them */

#define ROW_TILES (2 * TILE_ROWS / THREADS)
#define TILE_SUMS (TILE_QUADS / 2)
#define TAP_OCTETS (4 * TILE_QUADS * STEP_OCTETS)
#define PATCH_PITCH (PATCH_PLANE * STRIDE_X)

/* For the tile's row @r, a multiple of 8, and @tap: the row of the staged input. */
FUNCTION uint
NAME (staged_row) (uint r, uint tap)
{
#ifdef PATCH_W
  const uint y = PATCH_Y (r) * STRIDE_Y + tap / TAPS_X * DILATION_Y, x = tap % TAPS_X * DILATION_X;

  return y * PATCH_PITCH + x % STRIDE_X * PATCH_PLANE + x / STRIDE_X + PATCH_X (r);
#else
  return r;
#endif
}

FUNCTION bool
NAME (find) (uint step, uint r, uint k, uint *row, uint *c)
{
  k += step * 8 * STEP_OCTETS;
#ifdef PATCH_W
  const uint across = r % PATCH_PITCH;
  const uint y = PATCH_TOP (ROW_BLOCK) * STRIDE_Y - PAD_Y + r / PATCH_PITCH;
  const uint x =
      (PATCH_LEFT (ROW_BLOCK) + across % PATCH_PLANE) * STRIDE_X - PAD_X + across / PATCH_PLANE;
  const bool inside = y < IN_H && x < IN_W, real = SPAN == IN_CHANNELS || k < IN_CHANNELS;

  *row = inside ? (PATCH_IMAGE (ROW_BLOCK) * IN_H + y) * IN_W + x : 0;
  *c = real ? k : 0;
  return inside && real;
#elif POINTWISE && GROUPS == 1
  const bool real = STEPS * 8 * STEP_OCTETS == IN_CHANNELS || k < IN_CHANNELS;

  r += ROW_BLOCK * TILE_ROWS;
  *row = ROWS % TILE_ROWS ? LESSER (r, ROWS - 1) : r;
  *c = real ? k : 0;
  return real;
#else
  return NAME (locate) (ROW_BLOCK * TILE_ROWS + r, k, row, c);
#endif
}

FUNCTION void
NAME (fetch_input) (PARAMS, uint step, LOCAL uint4 *slot)
{
#ifdef INPUT_ADDRESS
  COPY_TILE (
      slot, STAGED_ROWS, STEP_OCTETS, STEP_OCTETS, NAME (find), step, INPUT_ADDRESS, IN_CHANNELS);
#else
  COMPUTE_TILE (slot, STAGED_ROWS, STEP_OCTETS, STEP_OCTETS, NAME (find), step, INPUT, IN_CHANNELS,
      INPUT_UNROLL);
#endif
}

FUNCTION void
NAME (fetch_weights) (PARAMS, uint step, LOCAL uint4 *slot)
{
  const uint count = STEP_TAPS * TAP_OCTETS;
  const GLOBAL uint4 *from = MATRIX + ((COLUMN_BLOCK * STEPS + step) * count + THREAD);

  UNROLL
  for (uint i = 0; i < count; i += THREADS) {
    if (i + THREADS <= count || i + THREAD < count)
      copy_async (slot + LEFT_OCTETS + i + SWIZZLE (THREAD, STEP_OCTETS), from + i, 16);
  }
}

/* @r is the first row of the warp, or of its four. */
FUNCTION void
NAME (advance) (PARAMS, const LOCAL uint4 *slot, uint r, float4 *sums)
{
  const uint run = NAME (staged_row) (8, 0) * STEP_OCTETS;

  UNROLL
  for (uint n = 0; n < STEP_TAPS * STEP_OCTETS / 2; n++) {
    const uint tap = n / (STEP_OCTETS / 2), k = n % (STEP_OCTETS / 2) * 2;
    const LOCAL uint4 *right = slot + LEFT_OCTETS + tap * TAP_OCTETS;
    uint4 left[ROW_TILES];

    UNROLL
    for (uint i = 0; i < ROW_TILES; i++) {
      const uint start =
          (NAME (staged_row) (r, 0) + NAME (staged_row) (i * THREADS / 2, tap)) * STEP_OCTETS + k;
#ifdef WIDE_MULTIPLY
      WIDE_MULTIPLY (sums + i * TILE_SUMS, describe_tile (slot, start, STEP_OCTETS, run, 1),
          describe_tile (slot, right - slot + k, STEP_OCTETS, 8 * STEP_OCTETS, 1), true);
#else
      left[i] = load_block (EXCHANGE, slot, start, STEP_OCTETS, run, false);
#endif
    }
#ifndef WIDE_MULTIPLY
    multiply_by_rows (EXCHANGE, sums, left, ROW_TILES, right, k, STEP_OCTETS, 4 * TILE_QUADS);
#endif
  }
}

#ifdef ROW_EPSILON
/* The weights of a normalised input add up to zero, so its mean drops out of the product and only
 * its deviation is left to divide by. Each of a row's four lanes adds a quarter of its elements to
 * a sum and a sum of squares: x and y for the lane's upper row, z and w for its lower. */
FUNCTION float4
NAME (add_moments) (const LOCAL uint4 *slot, uint r, float4 moments)
{
  float totals[4] = { moments.x, moments.y, moments.z, moments.w };

  UNROLL
  for (uint n = 0; n < STEP_OCTETS / 2; n++) {
    const uint at = (r + n % 2 * 8) * STEP_OCTETS + THREAD % 4 * (STEP_OCTETS / 4) + n / 2;
    const uint4 octet = slot[SWIZZLE (at, STEP_OCTETS)];
    const uint pairs[4] = { octet.x, octet.y, octet.z, octet.w };

    UNROLL
    for (uint i = 0; i < 4; i++) {
      const float2 x = unpack_halves (pairs[i]);

      totals[n % 2 * 2] += x.x + x.y;
      totals[n % 2 * 2 + 1] = x.x * x.x + (x.y * x.y + totals[n % 2 * 2 + 1]);
    }
  }
  return make_float4 (totals[0], totals[1], totals[2], totals[3]);
}

FUNCTION float
NAME (row_gain) (PARAMS, float sum, float squares)
{
  UNROLL
  for (uint mask = 1; mask < 4; mask *= 2) {
    sum += swap_lanes (EXCHANGE, sum, mask);
    squares += swap_lanes (EXCHANGE, squares, mask);
  }
  sum *= 1.0f / IN_CHANNELS;
  return rsqrt (fmax (squares * (1.0f / IN_CHANNELS) - sum * sum, 0.0f) + ROW_EPSILON);
}
#endif

/* @sums are those of the thread's rows @r and @r + 8, which are first multiplied by @gains. */
FUNCTION void
NAME (finish_rows) (PARAMS, uint r, const float4 *sums, float2 gains)
{
  float4 quads[2][THREAD_QUADS];

  UNROLL
  for (uint j = 0; j < THREAD_QUADS; j++) {
    const float4 a = sums[2 * j], b = sums[2 * j + 1];

    quads[0][j] = make_float4 (a.x, a.y, b.x, b.y) * gains.x;
    quads[1][j] = make_float4 (a.z, a.w, b.z, b.w) * gains.y;
  }
#if CLUSTER > 1
  UNROLL
  for (uint n = 0; n < 2 * THREAD_QUADS; n++) {
    const uint row = r + n % 2 * 8, at = LAYER * FINISH_ROWS + row % FINISH_ROWS;

    store_in_member (SCRATCH + at * (TILE_QUADS | 4) + n / 2 * 4 + THREAD % 4, row / FINISH_ROWS,
        quads[n % 2][n / 2]);
  }
#else
  const uint column = (COLUMN_BLOCK * TILE_QUADS + THREAD % 4 * COLUMN_RUN) * 4;

  NAME (finish) (ARGS, ROW_BLOCK * TILE_ROWS + r, column, quads);
#endif
}

FUNCTION void
NAME (start) (PARAMS)
{
  uint first, end;

  NAME (depth_range) (&first, &end);
  UNROLL
  for (uint i = 0; i < EARLY; i++) {
    if (first + i < end)
      NAME (fetch_weights) (ARGS, first + i, (LOCAL uint4 *) SCRATCH + i * SLOT_SIZE);
  }
}

FUNCTION void
NAME (fetch) (PARAMS, uint step, uint end, uint slot, bool weights_too)
{
  LOCAL uint4 *to = (LOCAL uint4 *) SCRATCH + slot * SLOT_SIZE;

  if (step < end) {
    if (weights_too)
      NAME (fetch_weights) (ARGS, step, to);
    NAME (fetch_input) (ARGS, step, to);
  }
  END_COPY_BATCH ();
}

FUNCTION void
NAME (core) (PARAMS)
{
  const uint r = THREAD / 32 * 16 + THREAD % 32 / 4;
  float4 sums[ROW_TILES * TILE_SUMS], moments[ROW_TILES];
  uint first, end, reading = 0, writing = AHEAD;

  NAME (depth_range) (&first, &end);
  UNROLL
  for (uint i = 0; i < AHEAD; i++)
    NAME (fetch) (ARGS, first + i, end, i, i >= EARLY);
  UNROLL
  for (uint n = 0; n < ROW_TILES * TILE_SUMS; n++)
    sums[n] = moments[n / TILE_SUMS] = splat (0.0f);
#ifdef WIDE_MULTIPLY
  const uint first_row = THREADS > 128 ? 64 * warpgroup () : 0;

  pin_sums (sums, ROW_TILES * TILE_SUMS);
#endif

  UNROLL_BY (1)
  for (uint step = first; step < end; step++) {
    const LOCAL uint4 *slot = (LOCAL uint4 *) SCRATCH + reading * SLOT_SIZE;

    AWAIT_COPIES (AHEAD - 1);
#ifdef WIDE_MULTIPLY
    /* The products go on meanwhile, in the slots that the ring has beyond those in flight. */
    PUBLISH_TILES ();
    if (REFILLS)
      AWAIT_PRODUCTS (REFILLS ? SLOTS - AHEAD - 1 : 0);
    BARRIER ();
    BEGIN_PRODUCTS ();
    NAME (advance) (ARGS, slot, first_row, sums);
    END_PRODUCT_BATCH ();
    NAME (fetch) (ARGS, step + AHEAD, REFILLS ? end : 0, writing, true);
#else
    BARRIER ();
    NAME (fetch) (ARGS, step + AHEAD, REFILLS ? end : 0, writing, true);
    NAME (advance) (ARGS, slot, THREAD / 32 * 16, sums);
#endif
#ifdef ROW_EPSILON
    UNROLL
    for (uint i = 0; i < ROW_TILES; i++)
      moments[i] = NAME (add_moments) (slot, i * THREADS / 2 + r, moments[i]);
#endif
    reading = reading + 1 < SLOTS ? reading + 1 : 0;
    writing = writing + 1 < SLOTS ? writing + 1 : 0;
  }
#ifdef WIDE_MULTIPLY
  AWAIT_PRODUCTS (0);
  pin_sums (sums, ROW_TILES * TILE_SUMS);
#endif

#if CLUSTER > 1
  CLUSTER_BARRIER ();
#endif
  UNROLL
  for (uint i = 0; i < ROW_TILES; i++) {
    float2 gains = make_float2 (1.0f, 1.0f);

#ifdef ROW_EPSILON
    gains.x = NAME (row_gain) (ARGS, moments[i].x, moments[i].y);
    gains.y = NAME (row_gain) (ARGS, moments[i].z, moments[i].w);
#endif
    NAME (finish_rows) (ARGS, i * THREADS / 2 + r, sums + i * TILE_SUMS, gains);
  }
#if CLUSTER > 1
  CLUSTER_BARRIER ();
  NAME (finish) (ARGS, 0, ROW_BLOCK * CLUSTER + LAYER, COLUMN_BLOCK);
#endif
}
