/* The kernel dialect on OpenCL 1.2. cuda.cl defines the same names; docs/architecture.md lists
 * them. */

#define GS_OPENCL 1
#define GS_CUDA 0

#define KERNEL(x, y) __kernel __attribute__ ((reqd_work_group_size (x, y, 1))) void
#define FUNCTION static inline __attribute__ ((always_inline))
#define GLOBAL __global
#define LOCAL __local
#define LOCAL_ARRAY __local
#define CONSTANT __constant
#define RESTRICT restrict
#define ALIGNED(bytes) __attribute__ ((aligned (bytes)))
#define UNROLL _Pragma ("unroll")

#define LOCAL_ID(axis) ((int) get_local_id (axis))
#define GROUP_ID(axis) ((int) get_group_id (axis))
#define GROUP_COUNT(axis) ((int) get_num_groups (axis))
#define GLOBAL_ID(axis) ((int) get_global_id (axis))
#define BARRIER() barrier (CLK_LOCAL_MEM_FENCE)

#define make_float2(x, y) ((float2) (x, y))
#define make_float4(x, y, z, w) ((float4) (x, y, z, w))
#define make_uint2(x, y) ((uint2) (x, y))
#define make_uint4(x, y, z, w) ((uint4) (x, y, z, w))

#define fast_exp native_exp
#define fast_divide native_divide

/* fp16 is a storage type only: cl_khr_fp16 is not universal. */
FUNCTION float
half_to_float (ushort bits)
{
  return vload_half (0, (const __private half *) &bits);
}

FUNCTION ushort
float_to_half (float value)
{
  ushort bits;
  vstore_half_rte (value, 0, (__private half *) &bits);
  return bits;
}
