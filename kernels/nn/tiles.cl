/* Tiles of halves in local memory, and their products on tensor cores.
 *
 * An octet is eight halves. A tile's rows are 2, 4 or 8 octets wide; a wider tile is several such
 * blocks, one after another. Each row's octets are shuffled so that those of any eight neighbouring
 * rows lie in different banks. That is the layout which Hopper's wgmma reads, where the tile is
 * aligned to 1024 bytes. */

#define SWIZZLE(i, width) ((i) ^ ((i) >> 3 & ((width) -1)))

/* These two fill a tile of @rows x @octets. @find (step, r, k, &row, &c) says where element k of
 * the tile's row r lies in a tensor of @channels, and whether it does; the rest is zeros. */

/* Starts copying from the @address of each octet. */
#define COPY_TILE(tile, rows, octets, width, find, step, address, channels) \
  do { \
    UNROLL \
    for (uint first = 0; first < (rows) * (octets); first += THREADS) { \
      const uint n = first + THREAD, block = (octets) == (width) ? 0 : n / ((rows) * (width)); \
      uint row, c; \
      if (first + THREADS > (rows) * (octets) && n >= (rows) * (octets)) \
        break; \
      const bool real = find ( \
          step, n / (width) -block * (rows), 8 * (block * (width) + THREAD % (width)), &row, &c); \
      const uint from = address (ARGS, row, c); \
      const uint bytes = DIVIDE_UP (channels, 4) % 2 && c + 4 >= (channels) ? 8 : 16; \
      copy_async (tile + first + SWIZZLE (THREAD + first % 64, width) - first % 64, \
          arena + (IS_NOWHERE (from) ? 0 : from), real && !IS_NOWHERE (from) ? bytes : 0); \
    } \
  } while (0)

/* Computes each quad as @input. A warp takes 16 channels at a time, which most joins keep together.
 */
#define COMPUTE_TILE(tile, rows, octets, width, find, step, input, channels, unroll) \
  do { \
    UNROLL_BY (DIVIDE_UP (unroll, DIVIDE_UP (4 * (rows), THREADS))) \
    for (uint pair = 0; pair < (octets) / 2; pair++) { \
      UNROLL_BY (unroll) \
      for (uint first = 0; first < (rows); first += THREADS / 4) { \
        const uint r = LESSER (first + THREAD / 4, (rows) -1), octet = 2 * pair + THREAD % 4 / 2; \
        const uint at = (octet / (width) * (rows) + r) * (width) + octet % (width); \
        uint row, c; \
        const bool real = find (step, r, 16 * pair + THREAD % 4 * 4, &row, &c); \
        const float4 x = \
            choose (real, fill_tail (input (ARGS, row, c), c, channels, 0.0f), splat (0.0f)); \
        if ((rows) % (THREADS / 4) == 0 || first + THREAD / 4 < (rows)) \
          ((LOCAL uint2 *) (tile + SWIZZLE (at, width)))[THREAD % 2] = \
              make_uint2 (pack_halves (x.x, x.y), pack_halves (x.z, x.w)); \
      } \
    } \
  } while (0)

/* ---- Warp by warp ---- */

/* The 16x16 block at octet @start, as multiply_fragments() wants its left operand. Its second eight
 * rows start @run octets after its first. */
FUNCTION uint4
load_block (
    LOCAL float4 *exchange, const LOCAL uint4 *tile, uint start, uint width, uint run, bool turned)
{
  const uint i = start + THREAD / 8 % 2 * run + THREAD % 8 * width + THREAD / 16 % 2;

  return load_fragments (exchange, tile + SWIZZLE (i, width), turned);
}

/* Adds @left[i] times a 16 x @columns matrix to the @columns / 8 @sums of each of @count blocks of
 * rows. The matrix's columns are the tile's rows, from their octet @start. */
FUNCTION void
multiply_by_rows (LOCAL float4 *exchange, float4 *sums, const uint4 *left, uint count,
    const LOCAL uint4 *tile, uint start, uint width, uint columns)
{
  UNROLL
  for (uint j = 0; j < columns / 16; j++) {
    const uint4 b = load_block (exchange, tile + 16 * j * width, start, width, 8 * width, false);

    UNROLL
    for (uint n = 0; n < 2 * count; n++) {
      const uint at = n / 2 * (columns / 8) + 2 * j + n % 2;

      sums[at] = multiply_fragments (
          exchange, left[n / 2], n % 2 ? make_uint2 (b.y, b.w) : make_uint2 (b.x, b.z), sums[at]);
    }
  }
}

/* The same, where the matrix is the tile's first 16 rows. Its blocks lie @block octets apart. */
FUNCTION void
multiply_by_columns (LOCAL float4 *exchange, float4 *sums, const uint4 *left, uint count,
    const LOCAL uint4 *tile, uint block, uint width, uint columns)
{
  UNROLL
  for (uint j = 0; j < columns / 16; j++) {
    const uint4 b =
        load_block (exchange, tile + 2 * j / width * block, 2 * j % width, width, 8 * width, true);

    UNROLL
    for (uint n = 0; n < 2 * count; n++) {
      const uint at = n / 2 * (columns / 8) + 2 * j + n % 2;

      sums[at] = multiply_fragments (
          exchange, left[n / 2], n % 2 ? make_uint2 (b.z, b.w) : make_uint2 (b.x, b.y), sums[at]);
    }
  }
}

/* ---- Four warps together. The generator writes the instruction for each size. ---- */

#if GS_CUDA && GS_PTX_ARCH >= 90

/* Describes the matrix at octet @start of @tile, whose runs of eight rows start @run octets apart.
 */
FUNCTION ulong
describe_tile (const LOCAL uint4 *tile, uint start, uint width, uint run, uint block)
{
  const uint swizzle = width == 8 ? 1 : width == 4 ? 2 : 3;
  const uint low = ((uint) __cvta_generic_to_shared (tile) / 16 & 0x3fff) + start + (block << 16);

  return (ulong) (run | swizzle << 30) << 32 | low;
}

/* The warp's number divided by four, which the compiler then knows to be the same in every lane. */
FUNCTION uint
warpgroup (void)
{
  return __shfl_sync (0xffffffff, THREAD / 128, 0);
}

/* Keeps the compiler from moving any use of @sums across this point. */
FUNCTION void
pin_sums (float4 *sums, uint count)
{
  UNROLL
  for (uint i = 0; i < count; i++)
    asm volatile("" : "+f"(sums[i].x), "+f"(sums[i].y), "+f"(sums[i].z), "+f"(sums[i].w)::"memory");
}

/* Each thread shows the tensor cores what it has put into local memory, before a barrier. */
#define PUBLISH_TILES() asm volatile("fence.proxy.async.shared::cta;" ::: "memory")

#define BEGIN_PRODUCTS() asm volatile("wgmma.fence.sync.aligned;" ::: "memory")
#define END_PRODUCT_BATCH() asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory")
#define AWAIT_PRODUCTS(batches_left) \
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(batches_left) : "memory")

/* ---- Clusters of groups ---- */

#define CLUSTER_BARRIER() \
  asm volatile("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::: "memory")

/* Stores @x where the cluster's group @member has @to. */
FUNCTION void
store_in_member (LOCAL float4 *to, uint member, float4 x)
{
  asm volatile("{ .reg .u32 a; mapa.shared::cluster.u32 a, %0, %1; "
               "st.shared::cluster.v4.f32 [a], {%2, %3, %4, %5}; }" ::"r"(
                   (uint) __cvta_generic_to_shared (to)),
               "r"(member), "f"(x.x), "f"(x.y), "f"(x.z), "f"(x.w)
               : "memory");
}

#endif
