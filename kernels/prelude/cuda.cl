/* The kernel dialect on NVRTC, which finds no headers. opencl.cl defines the same names. */

#define GS_OPENCL 0
#define GS_CUDA 1

#define KERNEL(x, y) extern "C" __global__ void __launch_bounds__ ((x) * (y))
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define LOCAL_ARRAY __shared__
#define CONSTANT __device__ const
#define RESTRICT __restrict__
#define ALIGNED(bytes) __attribute__ ((aligned (bytes)))
#define UNROLL _Pragma ("unroll")

#define AXIS_OF(v, axis) ((int) ((axis) == 0 ? (v).x : (axis) == 1 ? (v).y : (v).z))
#define LOCAL_ID(axis) AXIS_OF (threadIdx, axis)
#define GROUP_ID(axis) AXIS_OF (blockIdx, axis)
#define GROUP_COUNT(axis) AXIS_OF (gridDim, axis)
#define GLOBAL_ID(axis) (GROUP_ID (axis) * AXIS_OF (blockDim, axis) + LOCAL_ID (axis))
#define BARRIER() __syncthreads ()

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

#define INFINITY __int_as_float (0x7f800000)
#define NAN __int_as_float (0x7fc00000)

#define as_float(x) __uint_as_float (x)
#define as_uint(x) __float_as_uint (x)
#define as_int(x) __float_as_int (x)
#define convert_int_rte(x) __float2int_rn (x)
#define convert_int_rtn(x) __float2int_rd (x)
#define atomic_add atomicAdd
#define atomic_min atomicMin
#define atomic_max atomicMax
#define popcount __popc
#define fast_exp __expf
#define fast_divide __fdividef

FUNCTION int
clamp (int x, int low, int high)
{
  return min (max (x, low), high);
}

FUNCTION float
clamp (float x, float low, float high)
{
  return fminf (fmaxf (x, low), high);
}

#define FLOAT4_OPERATOR(op) \
  FUNCTION float4 operator op (float4 a, float4 b) \
  { \
    return make_float4 (a.x op b.x, a.y op b.y, a.z op b.z, a.w op b.w); \
  } \
  FUNCTION float4 operator op (float4 a, float b) \
  { \
    return a op make_float4 (b, b, b, b); \
  } \
  FUNCTION float4 operator op (float a, float4 b) \
  { \
    return make_float4 (a, a, a, a) op b; \
  } \
  template <typename T> FUNCTION void operator op##= (float4 &a, T b) \
  { \
    a = a op b; \
  }
FLOAT4_OPERATOR (+)
FLOAT4_OPERATOR (-)
FLOAT4_OPERATOR (*)
FLOAT4_OPERATOR (/)

FUNCTION float
half_to_float (ushort bits)
{
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

FUNCTION ushort
float_to_half (float value)
{
  ushort bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
