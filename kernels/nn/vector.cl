/* A group computes its item's ROW of a tensor, or its share of one: the mean of partial channel
 * sums, or a dense layer. Each quad is a sum of TERMS terms, which slices of the group divide among
 * them.
 *
 * Expects:
 *   SELF, TERM                  its own name, and its term's
 *   ROW, LENGTH                 the row, and its quads
 *   WIDTH, FIRST_ROUND, ROUNDS  quads at a time, and which of those the group takes
 *   TERMS, TERM_UNROLL          of each sum; how many to unroll
 *   PARTIAL_SUMS                a mean's block; or for a dense layer
 *   INPUT, IN_CHANNELS, MATRIX, LOAD_MATRIX
 *                               its input and its weights
 *   ENDING, PUT                 maps a sum to the result; keeps that */

FUNCTION float4
NAME (TERM) (PARAMS, uint i, uint c)
{
#ifdef MATRIX
  const float4 x = fill_tail (INPUT (ARGS, ROW, 4 * i), 4 * i, IN_CHANNELS, 0.0f);
  float4 sum = splat (0.0f);

  UNROLL
  for (uint k = 0; k < 4; k++)
    sum += LOAD_MATRIX (MATRIX, 0, 4 * i + k, c, 4 * LENGTH) * lane_of (x, k);
  return sum;
#else
  return load_quad_f32 (arena, PARTIAL_SUMS, i, c, 4 * LENGTH);
#endif
}

FUNCTION void
SELF (PARAMS)
{
  const uint slices = LESSER (THREADS / WIDTH, TERMS), slice = THREAD / WIDTH;

  for (uint round = 0; round < ROUNDS; round++) {
    const uint quad = (FIRST_ROUND + round) * WIDTH + THREAD % WIDTH;
    const uint c = 4 * LESSER (quad, LENGTH - 1);
    float4 sum = splat (0.0f);

    UNROLL_BY (TERM_UNROLL)
    for (uint turn = 0; turn < DIVIDE_UP (TERMS, slices); turn++) {
      const uint i = turn * slices + slice;

      sum = choose (i < TERMS, sum + NAME (TERM) (ARGS, LESSER (i, TERMS - 1), c), sum);
    }
    sum = sum_slices (SCRATCH, sum, WIDTH, slices);
    if (slice == 0 && quad < LENGTH)
      PUT (ARGS, ROW, c, ENDING (ARGS, ROW, c, sum));
    BARRIER ();
  }
}
