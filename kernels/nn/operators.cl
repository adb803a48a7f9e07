/* The IR's elementwise operators on quads, under the IR's names. */

#define UNARY(name, formula) \
  FUNCTION float lane_##name (float x, float alpha, float beta) \
  { \
    return formula; \
  } \
  FUNCTION float4 unary_##name (float4 x, float alpha, float beta) \
  { \
    return make_float4 (lane_##name (x.x, alpha, beta), lane_##name (x.y, alpha, beta), \
        lane_##name (x.z, alpha, beta), lane_##name (x.w, alpha, beta)); \
  }

#define BINARY(name, formula) \
  FUNCTION float lane_##name (float a, float b) \
  { \
    return formula; \
  } \
  FUNCTION float4 binary_##name (float4 a, float4 b) \
  { \
    return make_float4 (lane_##name (a.x, b.x), lane_##name (a.y, b.y), lane_##name (a.z, b.z), \
        lane_##name (a.w, b.w)); \
  }

/* Unlike clamp(), it keeps a NaN, so that a broken network cannot give a plausible mask. */
FUNCTION float
confine (float x, float low, float high)
{
#if GS_PTX_ARCH >= 80
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(low));
  if (high != INFINITY)
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(high));
  return x;
#else
  x = x < low ? low : x;
  return x > high ? high : x;
#endif
}

/* x times the normal distribution's share below x. The polynomial is a minimax fit to the binary
 * logarithm of the share beyond |x|, and the result is within 6e-7. */
FUNCTION float
gaussian_gate (float x)
{
  const float a = fmin (fabs (x), 16.0f);
  float power = -0.000492280472f * a + 0.00722466465f;

  power = (power * a - 0.0521981644f) * a - 0.459563859f;
  power = (power * a - 1.15099582f) * a - 1.00000605f;
  return confine (x, 0.0f, INFINITY) - a * power_of_two (power);
}

/* clang-format off */
UNARY (none, x)
UNARY (clip, confine (x, alpha, beta))
UNARY (leaky_relu, x < 0.0f ? alpha * x : x)
UNARY (affine, alpha * x + beta)
UNARY (hard_sigmoid, confine (alpha * x + beta, 0.0f, 1.0f))
UNARY (hard_swish, x * clamp (x * (1.0f / 6.0f) + 0.5f, 0.0f, 1.0f))
UNARY (sigmoid, fast_divide (1.0f, 1.0f + fast_exp (-confine (x, -80.0f, INFINITY))))
UNARY (silu, x * lane_sigmoid (x, alpha, beta))
UNARY (tanh, tanh (x))
UNARY (gelu, gaussian_gate (x))
UNARY (elu, x < 0.0f ? alpha * expm1 (x) : x)
UNARY (softplus, fmax (x, 0.0f) + log1p (exp (-fabs (x))))
UNARY (abs, fabs (x))
UNARY (sqrt, sqrt (x))
UNARY (exp, exp (x))
UNARY (log, log (x))
UNARY (erf, erf (x))
UNARY (sin, sin (x))
UNARY (cos, cos (x))
UNARY (floor, floor (x))
UNARY (trunc, trunc (x))
UNARY (round, rint (x))

BINARY (add, a + b)
BINARY (sub, a - b)
BINARY (mul, a * b)
BINARY (div, a / b)
BINARY (min, fmin (a, b))
BINARY (max, fmax (a, b))
BINARY (pow, pow (a, b))
BINARY (fmod, fmod (a, b))
BINARY (prelu, a < 0.0f ? a * b : a)
BINARY (equal, a == b ? 1.0f : 0.0f)
BINARY (less, a < b ? 1.0f : 0.0f)
BINARY (less_equal, a <= b ? 1.0f : 0.0f)

/* OpenCL's division may be some ulps out, which truncation would turn into a whole unit. */
BINARY (whole_div, rint (a / b) * b == a ? rint (a / b) : a / b)
/* clang-format on */

FUNCTION float4
select_lanes (float4 condition, float4 a, float4 b)
{
  return make_float4 (condition.x != 0.0f ? a.x : b.x, condition.y != 0.0f ? a.y : b.y,
      condition.z != 0.0f ? a.z : b.z, condition.w != 0.0f ? a.w : b.w);
}
