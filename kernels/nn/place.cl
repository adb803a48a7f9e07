/* From a step's rows and columns to those of its result.
 *
 * Expects:
 *   ROWS, COLUMNS, TILE_QUADS         of the step's work, and of a group's
 *   PHASES_Y, PHASES_X                only for a transposed convolution: its stride, and with it
 *   CROP_Y, CROP_X                    what padding takes off
 *   OUT_H, OUT_W, RESULT_H, RESULT_W  the grid of positions, and the result
 *   PATCH_W, TILE_ROWS                only if a tile is a rectangle: its width, and its pixels */

/* A rectangle is made of squares of 8x8, each of which is 64 neighbouring rows of the tile. */
#define PATCH_H (TILE_ROWS / PATCH_W)
#define PATCH_X(r) ((r) / 64 * 8 % PATCH_W + (r) % 8)
#define PATCH_Y(r) ((r) / (8 * PATCH_W) * 8 + (r) / 8 % 8)
#define PATCHES_ACROSS DIVIDE_UP (OUT_W, PATCH_W)
#define PATCHES_DOWN DIVIDE_UP (OUT_H, PATCH_H)
#define PATCH_LEFT(tile) ((tile) % PATCHES_ACROSS * PATCH_W)
#define PATCH_TOP(tile) ((tile) / PATCHES_ACROSS % PATCHES_DOWN * PATCH_H)
#define PATCH_IMAGE(tile) ((tile) / (PATCHES_ACROSS * PATCHES_DOWN))

/* Finds where row @m and @column of a step's work lie in its result, and whether they do at all.
 * @row and @c are always safe to read. The columns of a transposed convolution cycle, a quad at a
 * time, through the pixels that one input position feeds. */
FUNCTION bool
NAME (place) (uint batch, uint m, uint column, uint *row, uint *c)
{
#ifdef PATCH_W
  const uint tile = m / TILE_ROWS, r = m % TILE_ROWS;
  const uint down = PATCH_TOP (tile) + PATCH_Y (r), across = PATCH_LEFT (tile) + PATCH_X (r);

  m = down < OUT_H && across < OUT_W ? (PATCH_IMAGE (tile) * OUT_H + down) * OUT_W + across : ROWS;
#endif
  const bool real = m < ROWS && (COLUMNS % (4 * TILE_QUADS) == 0 || column < COLUMNS);

  m = LESSER (m, ROWS - 1);
  if (COLUMNS % (4 * TILE_QUADS) != 0)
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
