/* Takes a frame's cells, mixes it with a grid of colours, or draws its matte. */

/* Samples are weighted by their alpha, if @c is a colour and there is one. */
FUNCTION float
cell_mean (int x, int y, const GsReduceParams *p, GLOBAL const uchar *frame, int c)
{
  if (!MAXIMUM (c))
    return 0.0f;

  const int across = p->cell >> SHIFT_X (c), down = p->cell >> SHIFT_Y (c);
  const int columns = min (across, subsampled (p->size.width, SHIFT_X (c)) - x * across);
  const int rows = min (down, subsampled (p->size.height, SHIFT_Y (c)) - y * down);
  const GsBytePlane plane = p->in.planes[PLANE (c)], alpha_plane = p->in.planes[PLANE (3)];
  GLOBAL const uchar *row =
      frame + plane.offset + (ulong) (y * down) * plane.stride + x * across * STEP (c) + OFFSET (c);
  GLOBAL const uchar *alphas = frame + alpha_plane.offset +
      (ulong) (y * p->cell) * alpha_plane.stride + x * p->cell * STEP (3) + OFFSET (3);
  uint sum = 0, weights = 0;

  for (int j = 0; j < rows; j++, row += plane.stride, alphas += alpha_plane.stride << SHIFT_Y (c)) {
    for (int i = 0; i < columns; i++) {
      const uint weight = HAS_ALPHA && c < 3 ? alphas[(i << SHIFT_X (c)) * STEP (3)] : 1;
      sum += weight *
          (IS_DEEP (c) ? (row[i * STEP (c)] | row[i * STEP (c) + 1] << 8) >> BIT_SHIFT (c)
                       : row[i * STEP (c)]);
      weights += weight;
    }
  }
  return (float) sum / (fmax ((float) weights, 1.0f) * MAXIMUM (c));
}

/* The same for all four components, where a pixel is one aligned word. */
FUNCTION float4
packed_means (int x, int y, const GsReduceParams *p, GLOBAL const uchar *frame)
{
  const int columns = min (p->cell, p->size.width - x * p->cell);
  const int rows = min (p->cell, p->size.height - y * p->cell);
  const GsBytePlane plane = p->in.planes[0];
  GLOBAL const uchar *row = frame + plane.offset + (ulong) (y * p->cell) * plane.stride;
  uint sums[3] = { 0, 0, 0 }, weights = 0;

  for (int j = 0; j < rows; j++, row += plane.stride) {
    for (int i = 0; i < columns; i++) {
      const uint pixel = ((GLOBAL const uint *) row)[x * p->cell + i];
      const uint weight = HAS_ALPHA ? pixel >> 8 * OFFSET (3) & 255 : 255;
      UNROLL
      for (int c = 0; c < 3; c++)
        sums[c] += weight * (pixel >> 8 * OFFSET (c) & 255);
      weights += weight;
    }
  }
  const float scale = 1.0f / (fmax ((float) weights, 1.0f) * 255.0f);
  return make_float4 (
      sums[0] * scale, sums[1] * scale, sums[2] * scale, weights / (255.0f * (rows * columns)));
}

FUNCTION void
reduce (int x, int y, const GsReduceParams *p, GLOBAL const uchar *RESTRICT frame,
    GLOBAL float4 *RESTRICT cells)
{
  const int i = y * p->items.width + x;
  const float4 mean = N_PLANES == 1 && STEP (0) == 4 && p->in.alignment >= 4
      ? packed_means (x, y, p, frame)
      : make_float4 (cell_mean (x, y, p, frame, 0), cell_mean (x, y, p, frame, 1),
            cell_mean (x, y, p, frame, 2), HAS_ALPHA ? cell_mean (x, y, p, frame, 3) : 1.0f);

  cells[i] = update_cell (cells[i], mean.x, mean.y, mean.z, p->keep_motion);
  if (HAS_ALPHA)
    CELL_ALPHAS (cells, p->items)[i] = mean.w;
}
STAGE (reduce, GsReduceParams, (x, y, &p, BUFFER (0), BUFFER (1)))

typedef struct {
  float codes[BLOCK_HEIGHT][BLOCK_WIDTH][4];
} Samples;

FUNCTION void
sample_backdrop (
    Samples *back, const GsGridMap *map, GLOBAL const float4 *grid, int x, int y, int in_blocks)
{
  FOR_SAMPLES (c, i, j) {
    const float at_x = x * BLOCK_WIDTH + i + 0.5f * SHIFT_X (c);
    const float at_y = y * BLOCK_HEIGHT + j + 0.5f * SHIFT_Y (c);
    const float4 colour = in_blocks
        ? grid[nearest_at (map->y, at_y) * map->stride + nearest_at (map->x, at_x)]
        : sample_float4 (grid, map->stride, tap_at (map->x, at_x), tap_at (map->y, at_y));
    back->codes[j][i][c] = component_of (colour, c) * MAXIMUM (c);
  }
}

FUNCTION void
mix_block (Block *block, const GsComposeParams *p, float matte[BLOCK_HEIGHT][BLOCK_WIDTH],
    const Samples *back)
{
  FOR_SAMPLES (c, i, j) {
    const float cover = cover_of (matte, c, i, j);
    set_sample (block, c, i, j,
        lerp_to (get_sample (block, c, i, j), back->codes[j][i][c],
            p->mix[c] + p->mix_slope[c] * cover));
  }
}

FUNCTION void
compose (int x, int y, const GsComposeParams *p, GLOBAL const uchar *RESTRICT in,
    GLOBAL const void *RESTRICT grid, GLOBAL const float4 *RESTRICT backdrop,
    GLOBAL uchar *RESTRICT out)
{
  Block block;
  Samples back;
  float matte[BLOCK_HEIGHT][BLOCK_WIDTH];

  load_block (&block, p, &p->in, in, x, y);
  find_matte (matte, p, &block, grid, x, y);
  if (p->backdrop == GS_BACKDROP_BLOCKS)
    sample_backdrop (&back, &p->to_cells, backdrop, x, y, 1);
  else
    sample_backdrop (&back, &p->to_cells, backdrop, x, y, 0);
  mix_block (&block, p, matte, &back);
  store_block (&block, p, out, x, y);
}
STAGE (compose, GsComposeParams, (x, y, &p, BUFFER (0), BUFFER (1), BUFFER (2), BUFFER (3)))

/* Writes the matte itself, as GRAY8. */
FUNCTION void
draw_matte (int x, int y, const GsComposeParams *p, GLOBAL const uchar *RESTRICT in,
    GLOBAL const void *RESTRICT grid, GLOBAL uchar *RESTRICT out)
{
  Block block;
  float matte[BLOCK_HEIGHT][BLOCK_WIDTH];
  const GsBytePlane plane = p->out.planes[0];

  load_block (&block, p, &p->in, in, x, y);
  find_matte (matte, p, &block, grid, x, y);
  UNROLL
  for (int j = 0; j < BLOCK_HEIGHT; j++) {
    uint words[4] = { 0, 0, 0, 0 };
    UNROLL
    for (int i = 0; i < BLOCK_WIDTH; i++)
      words[0] |= (uint) (matte[j][i] * 255.0f + 0.5f) << 8 * i;
    if (y * BLOCK_HEIGHT + j < p->size.height)
      store_row (
          out + plane.offset + (ulong) (y * BLOCK_HEIGHT + j) * plane.stride + x * BLOCK_WIDTH,
          words, BLOCK_WIDTH, p->size.width - x * BLOCK_WIDTH, p->out.alignment);
  }
}
STAGE (draw_matte, GsComposeParams, (x, y, &p, BUFFER (0), BUFFER (1), BUFFER (3)))
