/* The mask stages that touch a frame, in the frame's own format. The host defines, as constant
 * expressions: N_PLANES, HAS_ALPHA, PLANE_BYTES (plane) for BLOCK_WIDTH pixels, PLANE_SHIFT_Y
 * (plane), and MAXIMUM (0 if absent), PLANE, OFFSET, STEP, SHIFT_X, SHIFT_Y and BIT_SHIFT of a
 * component. */

#define BLOCK_WIDTH 4
#define BLOCK_HEIGHT (1 << SHIFT_Y (1))
#define IS_DEEP(c) (MAXIMUM (c) > 255)

FUNCTION int
subsampled (int pixels, int shift)
{
  return (pixels + (1 << shift) - 1) >> shift;
}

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

/* A work-item's pixels, as the words that hold them. Every index is a constant once loops are
 * unrolled, so this lives in registers. */
typedef struct {
  uint words[N_PLANES][BLOCK_HEIGHT][4];
} Block;

/* Loops over each row that a block has in each plane. */
#define FOR_BLOCK_ROWS(plane, row) \
  UNROLL \
  for (int plane = 0; plane < N_PLANES; plane++) \
    UNROLL \
  for (int row = 0; row < BLOCK_HEIGHT; row++) \
    if (row < BLOCK_HEIGHT >> PLANE_SHIFT_Y (plane))

FUNCTION void
load_row (uint words[4], GLOBAL const uchar *from, int bytes, int left, int alignment)
{
  words[0] = words[1] = words[2] = words[3] = 0;
  if (left < bytes || alignment < 4) {
    UNROLL
    for (int i = 0; i < 16; i++)
      words[i / 4] |= i < bytes && i < left ? (uint) from[i] << i % 4 * 8 : 0;
  } else if (bytes == 2) {
    words[0] = *(GLOBAL const ushort *) from;
  } else if (bytes == 16 && alignment == 16) {
    uint4 all = *(GLOBAL const uint4 *) from;
    words[0] = all.x, words[1] = all.y, words[2] = all.z, words[3] = all.w;
  } else {
    UNROLL
    for (int i = 0; i < 4; i++)
      words[i] = i < bytes / 4 ? ((GLOBAL const uint *) from)[i] : 0;
  }
}

FUNCTION void
store_row (GLOBAL uchar *to, const uint words[4], int bytes, int left, int alignment)
{
  if (left < bytes || alignment < 4) {
    UNROLL
    for (int i = 0; i < 16; i++) {
      if (i < bytes && i < left)
        to[i] = (uchar) (words[i / 4] >> i % 4 * 8);
    }
  } else if (bytes == 2) {
    *(GLOBAL ushort *) to = (ushort) words[0];
  } else if (bytes == 16 && alignment == 16) {
    *(GLOBAL uint4 *) to = make_uint4 (words[0], words[1], words[2], words[3]);
  } else {
    UNROLL
    for (int i = 0; i < 4; i++) {
      if (i < bytes / 4)
        ((GLOBAL uint *) to)[i] = words[i];
    }
  }
}

/* The offset of a block's row. Below the frame, it is the last row's. */
FUNCTION ulong
locate (const GsComposeParams *p, const GsFrameMap *map, int x, int y, int plane, int row)
{
  int line = min (y * BLOCK_HEIGHT + row, p->size.height - 1) >> PLANE_SHIFT_Y (plane);
  return map->planes[plane].offset + (ulong) line * map->planes[plane].stride +
      x * PLANE_BYTES (plane);
}

FUNCTION void
load_block (Block *block, const GsComposeParams *p, const GsFrameMap *map,
    GLOBAL const uchar *frame, int x, int y)
{
  FOR_BLOCK_ROWS (plane, row) {
    load_row (block->words[plane][row], frame + locate (p, map, x, y, plane, row),
        PLANE_BYTES (plane), p->row_bytes[plane] - x * PLANE_BYTES (plane), map->alignment);
  }
}

/* The sample of component @c that covers the block's pixel (i, j). */
FUNCTION float
get_sample (const Block *block, int c, int i, int j)
{
  const int byte = (i >> SHIFT_X (c)) * STEP (c) + OFFSET (c);
  const uint word = block->words[PLANE (c)][j >> SHIFT_Y (c)][byte / 4] >> byte % 4 * 8;
  return (float) ((word & (IS_DEEP (c) ? 0xffff : 0xff)) >> BIT_SHIFT (c));
}

FUNCTION void
set_sample (Block *block, int c, int i, int j, float value)
{
  const int byte = (i >> SHIFT_X (c)) * STEP (c) + OFFSET (c);
  const uint field = (IS_DEEP (c) ? 0xffffu : 0xffu) >> BIT_SHIFT (c);
  const int shift = byte % 4 * 8 + BIT_SHIFT (c);
  uint *word = &block->words[PLANE (c)][j >> SHIFT_Y (c)][byte / 4];
  *word = (*word & ~(field << shift)) | (uint) (value + 0.5f) << shift;
}

FUNCTION float
get_level (const Block *block, int c, int i, int j)
{
  return MAXIMUM (c) ? get_sample (block, c, i, j) * (1.0f / max (MAXIMUM (c), 1)) : 0.0f;
}

/* Each choice by an argument is made outside the unrolled loops, which pass it on as a constant.
 * The compiler can then share their loads, and have them all in flight at once. */

FUNCTION void
sample_matte (float matte[BLOCK_HEIGHT][BLOCK_WIDTH], const GsComposeParams *p, const Block *block,
    GLOBAL const void *grid, int x, int y, int refined)
{
  UNROLL
  for (int j = 0; j < BLOCK_HEIGHT; j++) {
    const Tap down = tap_at (p->to_matte.y, min (y * BLOCK_HEIGHT + j, p->size.height - 1));
    UNROLL
    for (int i = 0; i < BLOCK_WIDTH; i++) {
      const Tap across = tap_at (p->to_matte.x, x * BLOCK_WIDTH + i);
      const float value = refined
          ? apply_model (
                sample_float4 ((GLOBAL const float4 *) grid, p->to_matte.stride, across, down),
                get_level (block, 0, i, j), get_level (block, 1, i, j), get_level (block, 2, i, j))
          : sample_float ((GLOBAL const float *) grid, p->to_matte.stride, across, down);
      /* The last chroma sample of an odd width covers a pixel that is not there. */
      matte[j][i] =
          SHIFT_X (1) && i % 2 && x * BLOCK_WIDTH + i >= p->size.width ? matte[j][i & ~1] : value;
    }
  }
}

FUNCTION void
find_matte (float matte[BLOCK_HEIGHT][BLOCK_WIDTH], const GsComposeParams *p, const Block *block,
    GLOBAL const void *grid, int x, int y)
{
  if (p->refined)
    sample_matte (matte, p, block, grid, x, y, 1);
  else
    sample_matte (matte, p, block, grid, x, y, 0);
}

/* Loops over a block's samples: component @c of the pixel (i, j) at which each starts. */
#define FOR_SAMPLES(c, i, j) \
  UNROLL \
  for (int j = 0; j < BLOCK_HEIGHT; j++) \
    UNROLL \
  for (int i = 0; i < BLOCK_WIDTH; i++) \
    UNROLL \
  for (int c = 0; c < 4; c++) \
    if (MAXIMUM (c) && !(i & SHIFT_X (c)) && !(j & SHIFT_Y (c)))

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
    back->codes[j][i][c] = (c == 0          ? colour.x
                                   : c == 1 ? colour.y
                                   : c == 2 ? colour.z
                                            : colour.w) *
        MAXIMUM (c);
  }
}

FUNCTION void
find_backdrop (Samples *back, const GsComposeParams *p, GLOBAL const void *backdrop, int x, int y)
{
  if (p->backdrop == GS_BACKDROP_FRAME) {
    Block behind;
    load_block (&behind, p, &p->background, (GLOBAL const uchar *) backdrop, x, y);
    FOR_SAMPLES (c, i, j)
      back->codes[j][i][c] = get_sample (&behind, c, i, j);
  } else if (p->backdrop == GS_BACKDROP_COLOUR) {
    FOR_SAMPLES (c, i, j)
      back->codes[j][i][c] = p->colour[c] * MAXIMUM (c);
  } else if (p->backdrop == GS_BACKDROP_BLOCKS) {
    sample_backdrop (back, &p->to_backdrop, (GLOBAL const float4 *) backdrop, x, y, 1);
  } else {
    sample_backdrop (back, &p->to_backdrop, (GLOBAL const float4 *) backdrop, x, y, 0);
  }
}

FUNCTION void
mix_block (Block *block, const GsComposeParams *p, float matte[BLOCK_HEIGHT][BLOCK_WIDTH],
    const Samples *back)
{
  FOR_SAMPLES (c, i, j) {
    const int i1 = i | SHIFT_X (c), j1 = j | SHIFT_Y (c);
    const float cover = i1 == i && j1 == j
        ? matte[j][i]
        : 0.25f * ((matte[j][i] + matte[j][i1]) + (matte[j1][i] + matte[j1][i1]));
    set_sample (block, c, i, j,
        lerp_to (get_sample (block, c, i, j), back->codes[j][i][c],
            p->mix[c] + p->mix_slope[c] * cover));
  }
}

/* The pixels from a block's column @i that share their chroma. With @is_last, only their first
 * column exists. */
FUNCTION void
layer_pixels (Block *block, const GsComposeParams *p, float matte[BLOCK_HEIGHT][BLOCK_WIDTH],
    const Samples *back, int i, int is_last)
{
  Layers all = { 0.0f, 0.0f };

  UNROLL
  for (int k = 0; k < BLOCK_HEIGHT << SHIFT_X (1); k++) {
    const int x = i + (k & SHIFT_X (1)), y = k >> SHIFT_X (1);
    const Layers own = weigh_layers (
        matte[y][x] * get_level (block, 3, x, y), back->codes[y][x][3] * (1.0f / 255));
    const float counts = x > i && is_last ? 0.0f : 1.0f;

    all.front += own.front * counts;
    all.back += own.back * counts;
    set_sample (block, 3, x, y, (own.front + own.back) * 255.0f);
    set_sample (block, 0, x, y,
        blend_layers (
            own, get_sample (block, 0, x, y), back->codes[y][x][0], p->black[0] * 255.0f));
  }
  UNROLL
  for (int c = 1; c < 3; c++)
    set_sample (block, c, i, 0,
        blend_layers (
            all, get_sample (block, c, i, 0), back->codes[0][i][c], p->black[c] * 255.0f));
}

FUNCTION void
compose (int x, int y, const GsComposeParams *p, GLOBAL const uchar *RESTRICT in,
    GLOBAL const void *RESTRICT grid, GLOBAL const void *RESTRICT backdrop,
    GLOBAL uchar *RESTRICT out)
{
  Block block;
  Samples back;
  float matte[BLOCK_HEIGHT][BLOCK_WIDTH];

  load_block (&block, p, &p->in, in, x, y);
  find_matte (matte, p, &block, grid, x, y);
  find_backdrop (&back, p, backdrop, x, y);
  if (HAS_ALPHA && p->layered) {
    UNROLL
    for (int i = 0; i < BLOCK_WIDTH; i += 1 + SHIFT_X (1))
      layer_pixels (&block, p, matte, &back, i, x * BLOCK_WIDTH + i + 1 >= p->size.width);
  } else {
    mix_block (&block, p, matte, &back);
  }
  FOR_BLOCK_ROWS (plane, row) {
    if (y * BLOCK_HEIGHT + row < p->size.height)
      store_row (out + locate (p, &p->out, x, y, plane, row), block.words[plane][row],
          PLANE_BYTES (plane), p->row_bytes[plane] - x * PLANE_BYTES (plane), p->out.alignment);
  }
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
