/* What every network kernel shares. A tensor is rows of channels (its last axis), and is worked on
 * in quads: four channels from a multiple of four. Lanes past the last channel hold anything in
 * registers, and zero in memory.
 *
 * Expects:
 *   ROLLED_LOOPS                 for a CPU
 *   ITEM_GROUPS                  0, unless groups keep to one item
 *   READS_PADDING                some address of the step may be NOWHERE
 *   VECTOR_QUADS                 local memory for the step's vectors
 *   NAME, PARAMS, ARGS, THREADS  in every template: makes a name unique; what each function
 *                                takes, and hands on; the group's size */

#define PRAGMA(text) _Pragma (#text)

/* Only the innermost loops of products, which say PRAGMA (unroll), are unrolled on a CPU. */
#if ROLLED_LOOPS
#undef UNROLL
#define UNROLL
#define UNROLL_BY(count)
#else
#define UNROLL_BY(count) PRAGMA (unroll count)
#endif

/* Where launches overlap, the next kernel starts up once every group of this one has let it. */
#if GS_CUDA && GS_PTX_ARCH >= 90
#define AWAIT_EARLIER_KERNELS() asm volatile("griddepcontrol.wait;" ::: "memory")
#define LET_NEXT_KERNEL_START() asm volatile("griddepcontrol.launch_dependents;" ::: "memory")
#else
#define AWAIT_EARLIER_KERNELS()
#define LET_NEXT_KERNEL_START()
#endif

/* Asks for a line of 128 bytes to be brought into the shared cache. */
#if GS_PTX_ARCH
#define PREFETCH(from) asm volatile("prefetch.global.L2 [%0];" ::"l"((ulong) (from)))
#else
#define PREFETCH(from)
#endif

/* Told how few groups a multiprocessor need hold, the compiler spends registers on issuing loads
 * early. Otherwise it saves them, and each load waits for the one before. */
#if GS_CUDA
#define EAGER_KERNEL(threads, groups) extern "C" __global__ void __launch_bounds__ (threads, groups)
#else
#define EAGER_KERNEL(threads, groups) KERNEL (threads, 1)
#endif

#define JOIN(a, b) a##b
#define DIVIDE_UP(a, b) (((a) + (b) -1) / (b))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define THREAD ((uint) LOCAL_ID (0))

/* A step may give each item of a batch ITEM_GROUPS groups, which work as if there were no other. */
#define ITEM (ITEM_GROUPS ? (uint) GROUP_ID (0) / (ITEM_GROUPS ? ITEM_GROUPS : 1) : 0u)
#define GROUP ((uint) GROUP_ID (0) - ITEM * ITEM_GROUPS)

/* A group's local memory holds the step's vectors, then space that each phase may reuse. */
#define SCRATCH (nearby + VECTOR_QUADS)

/* The address of eight channels that are padding. */
#define NOWHERE 0xffffffffu
#define IS_NOWHERE(address) (READS_PADDING && (address) == NOWHERE)

FUNCTION float4
splat (float x)
{
  return make_float4 (x, x, x, x);
}

FUNCTION float
lane_of (float4 quad, uint c)
{
  return (c & 2) ? ((c & 1) ? quad.w : quad.z) : ((c & 1) ? quad.y : quad.x);
}

FUNCTION float4
choose (bool condition, float4 a, float4 b)
{
  return make_float4 (
      condition ? a.x : b.x, condition ? a.y : b.y, condition ? a.z : b.z, condition ? a.w : b.w);
}

/* Replaces the lanes past the last channel. */
FUNCTION float4
fill_tail (float4 quad, uint c, uint channels, float fill)
{
  if (channels % 4 == 0)
    return quad;
  return make_float4 (quad.x, c + 1 < channels ? quad.y : fill, c + 2 < channels ? quad.z : fill,
      c + 3 < channels ? quad.w : fill);
}

#if GS_PTX_ARCH
FUNCTION float2
unpack_halves (uint bits)
{
  float low, high;
  asm("{ .reg .b16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h; }"
      : "=f"(low), "=f"(high)
      : "r"(bits));
  return make_float2 (low, high);
}
#else
FUNCTION float2
unpack_halves (uint bits)
{
  return make_float2 (half_to_float ((ushort) bits), half_to_float ((ushort) (bits >> 16)));
}
#endif

FUNCTION uint
pack_halves (float low, float high)
{
#if GS_PTX_ARCH >= 80
  uint bits;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return bits;
#else
  return float_to_half (low) | (uint) float_to_half (high) << 16;
#endif
}

/* Memory. A tensor starts @start times 16 bytes from @base, and has @pitch elements a row: 1, 2 or
 * a multiple of 4. Indices stay in 32 bits until the end, which halves the cost of an address. */

#define INDEX(size, count) (start * (16 / (size) / (count)) + c / (count) + row * (pitch / (count)))

FUNCTION float
load_f32 (const GLOBAL uint4 *base, uint start, uint row, uint c, uint pitch)
{
  return ((const GLOBAL float *) base)[INDEX (4, 1)];
}

FUNCTION float
load_f16 (const GLOBAL uint4 *base, uint start, uint row, uint c, uint pitch)
{
  return half_to_float (((const GLOBAL ushort *) base)[INDEX (2, 1)]);
}

FUNCTION float4
load_quad_f32 (const GLOBAL uint4 *base, uint start, uint row, uint c, uint pitch)
{
  if (pitch < 4) {
    return make_float4 (load_f32 (base, start, row, 0, pitch),
        load_f32 (base, start, row, pitch - 1, pitch), 0.0f, 0.0f);
  }
  return ((const GLOBAL float4 *) base)[INDEX (4, 4)];
}

FUNCTION float4
load_quad_f16 (const GLOBAL uint4 *base, uint start, uint row, uint c, uint pitch)
{
  if (pitch < 4) {
    return make_float4 (load_f16 (base, start, row, 0, pitch),
        load_f16 (base, start, row, pitch - 1, pitch), 0.0f, 0.0f);
  }
#if GS_PTX_ARCH
  const uint2 bits = ((const GLOBAL uint2 *) base)[INDEX (2, 4)];
  const float2 low = unpack_halves (bits.x), high = unpack_halves (bits.y);
  return make_float4 (low.x, low.y, high.x, high.y);
#else
  return vloada_half4 (INDEX (2, 4), (const GLOBAL half *) base);
#endif
}

FUNCTION void
store_quad_f32 (GLOBAL uint4 *base, uint start, uint row, uint c, uint pitch, float4 quad)
{
  if (pitch == 1)
    ((GLOBAL float *) base)[INDEX (4, 1)] = quad.x;
  else if (pitch == 2)
    ((GLOBAL float2 *) base)[INDEX (4, 2)] = make_float2 (quad.x, quad.y);
  else
    ((GLOBAL float4 *) base)[INDEX (4, 4)] = quad;
}

FUNCTION void
store_quad_f16 (GLOBAL uint4 *base, uint start, uint row, uint c, uint pitch, float4 quad)
{
  if (pitch == 1)
    ((GLOBAL ushort *) base)[INDEX (2, 1)] = float_to_half (quad.x);
  else if (pitch == 2)
    ((GLOBAL uint *) base)[INDEX (2, 2)] = pack_halves (quad.x, quad.y);
  else
#if GS_PTX_ARCH
    ((GLOBAL uint2 *) base)[INDEX (2, 4)] =
        make_uint2 (pack_halves (quad.x, quad.y), pack_halves (quad.z, quad.w));
#else
    vstorea_half4_rte (quad, INDEX (2, 4), (GLOBAL half *) base);
#endif
}

/* Two neighbouring quads at once, where @c and @pitch are multiples of 8. */
FUNCTION void
store_octet_f16 (
    GLOBAL uint4 *base, uint start, uint row, uint c, uint pitch, float4 low, float4 high)
{
  base[INDEX (2, 8)] = make_uint4 (pack_halves (low.x, low.y), pack_halves (low.z, low.w),
      pack_halves (high.x, high.y), pack_halves (high.z, high.w));
}

FUNCTION float
power_of_two (float x)
{
#if GS_PTX_ARCH
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return exp2 (x);
#endif
}

#if GS_PTX_ARCH
/* The @x of the lane whose number differs in the bits of @mask. The whole warp must call it. */
FUNCTION float
shuffle_lanes (float x, uint mask)
{
  asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+f"(x) : "r"(mask));
  return x;
}
#endif

/* The group's first @slices * @width threads each bring a @value; thread i < @width gets the sum
 * over threads i, i + @width, and so on. Every thread must call it. */
FUNCTION float4
sum_slices (LOCAL float4 *scratch, float4 value, uint width, uint slices)
{
  const uint fan = slices > 12 ? 8 : 1;

  if (slices == 1)
    return value;
  scratch[THREAD] = value;
  BARRIER ();
  if (THREAD < fan * width) {
    UNROLL_BY (8)
    for (uint i = 1; i < DIVIDE_UP (slices, fan); i++) {
      if (slices % fan == 0 || THREAD + i * fan * width < slices * width)
        value += scratch[THREAD + i * fan * width];
    }
    scratch[THREAD] = value;
  }
  if (fan == 1)
    return value;
  BARRIER ();
  if (THREAD < width) {
    UNROLL
    for (uint i = 1; i < fan; i++)
      value += scratch[THREAD + i * width];
  }
  return value;
}
