/* For the stages that touch a frame, in the frame's own format. The host defines, as constant
 * expressions: N_PLANES, HAS_ALPHA, IS_RGB, PLANE_BYTES (plane) for BLOCK_WIDTH pixels,
 * PLANE_SHIFT_Y (plane), and MAXIMUM (0 if absent), PLANE, OFFSET, STEP, SHIFT_X, SHIFT_Y and
 * BIT_SHIFT of a component. */

#define BLOCK_WIDTH 4
#define BLOCK_HEIGHT (1 << SHIFT_Y (1))
#define IS_DEEP(c) (MAXIMUM (c) > 255)

FUNCTION int
subsampled (int pixels, int shift)
{
  return (pixels + (1 << shift) - 1) >> shift;
}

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

FUNCTION float
get_luma (const Block *block, const GsComposeParams *p, int i, int j)
{
  return IS_RGB ? p->luma[0] * get_level (block, 0, i, j) +
          p->luma[1] * get_level (block, 1, i, j) + p->luma[2] * get_level (block, 2, i, j)
                : get_level (block, 0, i, j);
}

FUNCTION float
component_of (float4 colour, int c)
{
  return c == 0 ? colour.x : c == 1 ? colour.y : c == 2 ? colour.z : colour.w;
}

FUNCTION void
store_block (const Block *block, const GsComposeParams *p, GLOBAL uchar *out, int x, int y)
{
  FOR_BLOCK_ROWS (plane, row) {
    if (y * BLOCK_HEIGHT + row < p->size.height)
      store_row (out + locate (p, &p->out, x, y, plane, row), block->words[plane][row],
          PLANE_BYTES (plane), p->row_bytes[plane] - x * PLANE_BYTES (plane), p->out.alignment);
  }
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
      float value;
      if (refined) {
        const float4 model =
            sample_float4 ((GLOBAL const float4 *) grid, p->to_matte.stride, across, down);
        value = apply_model (model.x, model.y, get_luma (block, p, i, j));
      } else {
        value = sample_float ((GLOBAL const float *) grid, p->to_matte.stride, across, down);
      }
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

/* The mean of the matte over the sample of component @c that starts at pixel (i, j). */
FUNCTION float
cover_of (float matte[BLOCK_HEIGHT][BLOCK_WIDTH], int c, int i, int j)
{
  const int i1 = i | SHIFT_X (c), j1 = j | SHIFT_Y (c);
  return i1 == i && j1 == j
      ? matte[j][i]
      : 0.25f * ((matte[j][i] + matte[j][i1]) + (matte[j1][i] + matte[j1][i1]));
}
