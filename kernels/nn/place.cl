/* From a step's rows and columns to those of its result.
 *
 * Expects:
 *   ROWS, COLUMNS                     of the step's work
 *   PHASES_Y, PHASES_X                only for a transposed convolution: its stride, and with it
 *   CROP_Y, CROP_X                    what padding takes off
 *   OUT_H, OUT_W, RESULT_H, RESULT_W  the grid of positions, and the result */

/* Finds where row @m and @column of a step's work lie in its result, and whether they do at all.
 * @row and @c are always safe to read. The columns of a transposed convolution cycle, a quad at a
 * time, through the pixels that one input position feeds. */
FUNCTION bool
NAME (place) (uint batch, uint m, uint column, uint *row, uint *c)
{
  const bool real = m < ROWS && column < COLUMNS;

  m = LESSER (m, ROWS - 1);
  column = LESSER (column, COLUMNS - 4);
#ifdef PHASES_X
  const uint phase = column / 4 % (PHASES_Y * PHASES_X);
  const uint y = m / OUT_W % OUT_H * PHASES_Y + phase / PHASES_X - CROP_Y;
  const uint x = m % OUT_W * PHASES_X + phase % PHASES_X - CROP_X;
  const bool inside = y < RESULT_H && x < RESULT_W;

  *row = inside ? (m / (OUT_W * OUT_H) * RESULT_H + y) * RESULT_W + x : 0;
  *c = column / (4 * PHASES_Y * PHASES_X) * 4;
  return real && inside;
#else
  *row = batch * ROWS + m;
  *c = column;
  return real;
#endif
}
