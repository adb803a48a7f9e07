/* The kernel dialect as plain C, for stages that the CPU runs from the same source. There are no
 * work-groups here: only functions of one item can be shared. */
#pragma once

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define GS_OPENCL 0
#define GS_CUDA 0

#define FUNCTION static inline __attribute__ ((always_inline, unused))
#define GLOBAL
#define RESTRICT restrict
#define UNROLL _Pragma ("GCC unroll 8")

#define uchar uint8_t
#define ushort uint16_t
#define uint uint32_t
#define ulong uint64_t

typedef float float4 __attribute__ ((vector_size (16)));

#define make_float4(x, y, z, w) ((float4){ x, y, z, w })
#define X(v) ((v)[0])
#define Y(v) ((v)[1])
#define Z(v) ((v)[2])
#define W(v) ((v)[3])

FUNCTION int
min (int a, int b)
{
  return a < b ? a : b;
}

FUNCTION int
max (int a, int b)
{
  return a > b ? a : b;
}

/* Like the GPUs' own, these give the first argument when the second is NaN. Unlike libm's, each is
 * one instruction. */
FUNCTION float
host_fmin (float a, float b)
{
  return b < a ? b : a;
}

FUNCTION float
host_fmax (float a, float b)
{
  return b > a ? b : a;
}

FUNCTION float
clamp (float x, float low, float high)
{
  return host_fmin (high, host_fmax (low, x));
}

#define fmin host_fmin
#define fmax host_fmax
#define fabs fabsf
#define floor floorf
#define sqrt sqrtf

FUNCTION float
as_float (uint bits)
{
  float value;
  memcpy (&value, &bits, sizeof value);
  return value;
}

FUNCTION uint
as_uint (float value)
{
  uint bits;
  memcpy (&bits, &value, sizeof bits);
  return bits;
}

/* For @x from -87 to 88, to within 1e-5. Unlike libm's, it can be vectorised: it is 2^n times a
 * polynomial in what is left, and adding the shifter leaves the exponent of 2^n in the low bits. */
FUNCTION float
exp_in_range (float x)
{
  const float shifter = 0x1.8p23f + 127, power = x * (float) M_LOG2E, shifted = power + shifter;
  const float r = power - (shifted - shifter);
  return ((((0.0095828534f * r + 0.055906428f) * r + 0.24024099f) * r + 0.69312419f) * r + 1.0f) *
      as_float (as_uint (shifted) << 23);
}

FUNCTION float
fast_exp (float x)
{
  return exp_in_range (host_fmin (host_fmax (x, -87.0f), 88.0f));
}

/* The CPU's tensors are always fp32, so these are never reached. */
#define half_to_float(bits) NAN
#define float_to_half(value) 0

#define popcount __builtin_popcount

FUNCTION int
atomic_add (int *target, int amount)
{
  return __atomic_fetch_add (target, amount, __ATOMIC_RELAXED);
}

FUNCTION void
atomic_max (int *target, int value)
{
  int seen = __atomic_load_n (target, __ATOMIC_RELAXED);
  while (seen < value &&
      !__atomic_compare_exchange_n (target, &seen, value, 1, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
}
