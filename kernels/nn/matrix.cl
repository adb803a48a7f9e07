/* Tensor cores and asynchronous copies. The portable forms are slow: they are here so that the
 * kernels built on these primitives can be tested without the hardware.
 *
 * Expects:
 *   EMULATE_MATRIX  take the portable forms
 *   SCRATCH_QUADS   which use the end of SCRATCH */

#if GS_PTX_ARCH >= 80 && !EMULATE_MATRIX

/* Returns d + a * b for one warp's 16x16 a and 16x8 b, in halves, and 16x8 d. Lane 4 g + t holds:
 *   a.x, a.z  row g, columns 2 t, 2 t + 1 and 2 t + 8, 2 t + 9;  a.y, a.w  the same of row g + 8
 *   b.x, b.y  column g, rows 2 t, 2 t + 1 and 2 t + 8, 2 t + 9
 *   d.x, d.y  row g, columns 2 t, 2 t + 1;                       d.z, d.w  the same of row g + 8 */
FUNCTION float4
multiply_fragments (LOCAL float4 *exchange, uint4 a, uint2 b, float4 d)
{
  float x = d.x, y = d.y, z = d.z, w = d.w;
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+f"(x), "+f"(y), "+f"(z), "+f"(w)
               : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
  return make_float4 (x, y, z, w);
}

FUNCTION uint
local_address (const LOCAL void *at)
{
#if GS_CUDA
  return (uint) __cvta_generic_to_shared (at);
#else
  return (uint) (size_t) at;
#endif
}

/* Lanes 8 i to 8 i + 7 each point at a row of the 8x8 matrix i. Lane 4 g + t gets, of each matrix,
 * elements 2 t and 2 t + 1 of row g; or of column g, if it is @turned. */
FUNCTION uint4
load_fragments (LOCAL float4 *exchange, const LOCAL uint4 *row, bool turned)
{
  uint x, y, z, w;

  if (turned) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
                 : "r"(local_address (row))
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
                 : "r"(local_address (row))
                 : "memory");
  }
  return make_uint4 (x, y, z, w);
}

/* As shuffle_lanes(). */
FUNCTION float
swap_lanes (LOCAL float4 *exchange, float x, uint mask)
{
  return shuffle_lanes (x, mask);
}

/* Starts copying @bytes (0, 8 or 16), and zeroing the rest of the 16. */
FUNCTION void
copy_async (LOCAL uint4 *to, const GLOBAL uint4 *from, uint bytes)
{
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(local_address (to)),
               "l"((ulong) from), "r"(bytes)
               : "memory");
}

#define END_COPY_BATCH() asm volatile("cp.async.commit_group;" ::: "memory")
#define AWAIT_COPIES(batches_left) \
  asm volatile("cp.async.wait_group %0;" ::"n"(batches_left) : "memory")

#else

FUNCTION float
dot_halves (uint a, uint b)
{
  const float2 x = unpack_halves (a), y = unpack_halves (b);
  return x.x * y.x + x.y * y.y;
}

/* @exchange holds two quads a thread. The whole group must call it together. */
FUNCTION float4
multiply_fragments (LOCAL float4 *exchange, uint4 a, uint2 b, float4 d)
{
  LOCAL uint4 *warp = (LOCAL uint4 *) exchange + THREAD / 32 * 64;
  const uint lane = THREAD % 32;

  warp[lane] = a;
  warp[32 + lane] = make_uint4 (b.x, b.y, 0, 0);
  BARRIER ();
  for (uint t = 0; t < 4; t++) {
    const uint4 rows = warp[lane / 4 * 4 + t];
    const uint4 even = warp[32 + lane % 4 * 8 + t], odd = warp[36 + lane % 4 * 8 + t];

    d += make_float4 (dot_halves (rows.x, even.x) + dot_halves (rows.z, even.y),
        dot_halves (rows.x, odd.x) + dot_halves (rows.z, odd.y),
        dot_halves (rows.y, even.x) + dot_halves (rows.w, even.y),
        dot_halves (rows.y, odd.x) + dot_halves (rows.w, odd.y));
  }
  BARRIER ();
  return d;
}

FUNCTION uint4
load_fragments (LOCAL float4 *exchange, const LOCAL uint4 *row, bool turned)
{
  const LOCAL ushort *halves = (const LOCAL ushort *) (exchange + THREAD / 32 * 32);
  const uint g = THREAD % 32 / 4, t = THREAD % 4;
  const uint first = turned ? 16 * t + g : 8 * g + 2 * t, second = first + (turned ? 8 : 1);
  uint pairs[4];

  ((LOCAL uint4 *) exchange)[THREAD] = *row;
  BARRIER ();
  for (uint i = 0; i < 4; i++)
    pairs[i] = halves[64 * i + first] | (uint) halves[64 * i + second] << 16;
  BARRIER ();
  return make_uint4 (pairs[0], pairs[1], pairs[2], pairs[3]);
}

FUNCTION float
swap_lanes (LOCAL float4 *exchange, float x, uint mask)
{
  ((LOCAL float *) exchange)[THREAD] = x;
  BARRIER ();
  x = ((LOCAL float *) exchange)[THREAD ^ mask];
  BARRIER ();
  return x;
}

FUNCTION void
copy_async (LOCAL uint4 *to, const GLOBAL uint4 *from, uint bytes)
{
  const uint4 data = bytes ? *from : make_uint4 (0, 0, 0, 0);
  *to = make_uint4 (data.x, data.y, bytes > 8 ? data.z : 0, bytes > 8 ? data.w : 0);
}

#define END_COPY_BATCH()
#define AWAIT_COPIES(batches_left)

#endif

#define EXCHANGE (SCRATCH + SCRATCH_QUADS - 2 * THREADS)
#define MULTIPLY(a, b, d) multiply_fragments (EXCHANGE, a, b, d)
