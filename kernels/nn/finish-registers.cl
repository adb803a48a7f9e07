/* Computes and stores the result straight from each thread's THREAD_ROWS x THREAD_QUADS sums.
 *
 * Expects:
 *   ROWS, COLUMNS                       of the result
 *   THREAD_ROWS, THREAD_QUADS           a thread's share
 *   ROW_RUN, ROW_STRIDE, COLUMN_RUN, COLUMN_STRIDE
 *                                       how that share lies
 *   RESULT, STORE                       the step's ending, and its store
 *   STORE_OCTET                         if it can store a run of two quads at once
 *   SPLITS, SPLIT_SUMS                  above 1, sums go to that block instead */

/* A thread's rows come in runs of ROW_RUN, and its quads in runs of COLUMN_RUN. */
#define COLUMN_OFFSET(j) ((j) / COLUMN_RUN * COLUMN_STRIDE + (j) % COLUMN_RUN * 4)
#define ROW_OFFSET(i) ((i) / ROW_RUN * ROW_STRIDE + (i) % ROW_RUN)

/* Stores sums[i][j], which is row @m + ROW_OFFSET (i) and column @column + COLUMN_OFFSET (j). */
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

    NAME (place) (batch, m + ROW_OFFSET (i), column + COLUMN_OFFSET (j), &row, &c);
    sums[i][j] = RESULT (ARGS, row, c, sums[i][j]);
  }
#endif
  UNROLL
  for (uint n = 0; n < THREAD_ROWS * THREAD_QUADS; n++) {
    const uint i = n / THREAD_QUADS, j = n % THREAD_QUADS;

    if (!NAME (place) (batch, m + ROW_OFFSET (i), column + COLUMN_OFFSET (j), &row, &c))
      continue;
#if defined(STORE_OCTET)
    if (j % 2 == 0)
      STORE_OCTET (ARGS, row, c, sums[i][j], sums[i][j + 1]);
#elif SPLITS == 1
    STORE (ARGS, row, c, sums[i][j]);
#else
    store_quad_f32 (arena, SPLIT_SUMS, LAYER * ROWS + row, c, COLUMNS, sums[i][j]);
#endif
  }
}
