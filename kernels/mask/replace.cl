/* Puts the subject over a colour or another frame. */

FUNCTION float4
sample_fringe (GLOBAL const float4 *fringe, int stride, Tap x, Tap y, int part)
{
  x.low *= GS_FRINGE_SIZE;
  x.high *= GS_FRINGE_SIZE;
  return sample_float4 (fringe + part, stride * GS_FRINGE_SIZE, x, y);
}

FUNCTION int
is_near_edge (const GsComposeParams *p, GLOBAL const float4 *fringe, int x, int y)
{
  const GsGridMap *map = &p->to_cells;
  const int top = tap_at (map->y, y * BLOCK_HEIGHT).low;
  const int bottom = tap_at (map->y, y * BLOCK_HEIGHT + BLOCK_HEIGHT - 1).high;
  const int left = tap_at (map->x, x * BLOCK_WIDTH).low;
  const int right = tap_at (map->x, x * BLOCK_WIDTH + BLOCK_WIDTH - 1).high;
  float near = 0.0f;

  for (int row = top; row <= bottom; row++) {
    for (int column = left; column <= right; column++)
      near += fringe[(row * map->stride + column) * GS_FRINGE_SIZE + GS_FRINGE_PULL].w;
  }
  return near > 0.0f;
}

FUNCTION void
clean_block (Block *block, const GsComposeParams *p, float matte[BLOCK_HEIGHT][BLOCK_WIDTH],
    GLOBAL const float4 *fringe, int x, int y)
{
  FOR_SAMPLES (c, i, j) {
    if (c < 3) {
      const Tap across = tap_at (p->to_cells.x, x * BLOCK_WIDTH + i);
      const Tap down = tap_at (p->to_cells.y, y * BLOCK_HEIGHT + j);
      const float4 own = sample_fringe (fringe, p->to_cells.stride, across, down, GS_FRINGE_OWN);
      const float4 pull = sample_fringe (fringe, p->to_cells.stride, across, down, GS_FRINGE_PULL);
      const float4 wrap = sample_fringe (fringe, p->to_cells.stride, across, down, GS_FRINGE_WRAP);
      const float level = clean_component (get_level (block, c, i, j), component_of (own, c),
          component_of (pull, c), own.w, cover_of (matte, c, i, j));
      set_sample (block, c, i, j, unit (level + component_of (wrap, c)) * MAXIMUM (c));
    }
  }
}

FUNCTION float
get_behind (const Block *behind, const GsComposeParams *p, int c, int i, int j)
{
  return p->has_background ? get_sample (behind, c, i, j) : p->colour[c] * MAXIMUM (c);
}

/* The pixels from a block's column @i that share their chroma. With @is_last, only their first
 * column exists. */
FUNCTION void
layer_pixels (Block *block, const Block *behind, const GsComposeParams *p,
    float matte[BLOCK_HEIGHT][BLOCK_WIDTH], int i, int is_last)
{
  Layers all = { 0.0f, 0.0f };

  UNROLL
  for (int k = 0; k < BLOCK_HEIGHT << SHIFT_X (1); k++) {
    const int x = i + (k & SHIFT_X (1)), y = k >> SHIFT_X (1);
    const Layers own = weigh_layers (
        matte[y][x] * get_level (block, 3, x, y), get_behind (behind, p, 3, x, y) * (1.0f / 255));
    const float counts = x > i && is_last ? 0.0f : 1.0f;

    all.front += own.front * counts;
    all.back += own.back * counts;
    set_sample (block, 3, x, y, (own.front + own.back) * 255.0f);
    set_sample (block, 0, x, y,
        blend_layers (own, get_sample (block, 0, x, y), get_behind (behind, p, 0, x, y),
            p->black[0] * 255.0f));
  }
  UNROLL
  for (int c = 1; c < 3; c++)
    set_sample (block, c, i, 0,
        blend_layers (all, get_sample (block, c, i, 0), get_behind (behind, p, c, i, 0),
            p->black[c] * 255.0f));
}

FUNCTION void
replace (int x, int y, const GsComposeParams *p, GLOBAL const uchar *RESTRICT in,
    GLOBAL const void *RESTRICT grid, GLOBAL const float4 *RESTRICT fringe,
    GLOBAL uchar *RESTRICT out, GLOBAL const uchar *RESTRICT background)
{
  Block block, behind;
  float matte[BLOCK_HEIGHT][BLOCK_WIDTH], most = 0.0f;

  load_block (&block, p, &p->in, in, x, y);
  behind = block;
  if (p->has_background)
    load_block (&behind, p, &p->background, background, x, y);
  find_matte (matte, p, &block, grid, x, y);
  FOR_SAMPLES (c, i, j)
    most = fmax (most, matte[j][i]);
  if (p->has_fringe && most > 0.0f && is_near_edge (p, fringe, x, y))
    clean_block (&block, p, matte, fringe, x, y);

  if (HAS_ALPHA) {
    UNROLL
    for (int i = 0; i < BLOCK_WIDTH; i += 1 + SHIFT_X (1))
      layer_pixels (&block, &behind, p, matte, i, x * BLOCK_WIDTH + i + 1 >= p->size.width);
  } else {
    FOR_SAMPLES (c, i, j)
      set_sample (&block, c, i, j,
          lerp_to (get_behind (&behind, p, c, i, j), get_sample (&block, c, i, j),
              cover_of (matte, c, i, j)));
  }
  store_block (&block, p, out, x, y);
}
STAGE (replace, GsComposeParams,
    (x, y, &p, BUFFER (0), BUFFER (1), BUFFER (2), BUFFER (3), BUFFER (4)))
