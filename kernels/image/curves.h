/* lib/image/light.c in floats, in the subset of C that the kernels and the CPU both compile. Like
 * coordinates.h, which comes before it, it has no branches or library calls. */

/* GsCurve. */
enum { CURVE_POWER, CURVE_SRGB, CURVE_PQ, CURVE_HLG, CURVE_LOG };

typedef struct {
  float r, g, b;
} Rgb;

typedef struct {
  float to_signals[3][4]; /* from the input's code values */
  float primaries[3][3];
  Rgb luminances[2];  /* of the input's primaries, and of the output's */
  float exponents[2]; /* the input's, and 1 over the output's; a logarithm's counts octaves */
} Light;

typedef union {
  float value;
  int bits;
} FloatBits;

/* In units of SDR's white. */
#define PQ_PEAK (10000.0f / 203)
#define HLG_PEAK (1000.0f / 203)
#define KNEE 0.7f

#define PQ_M1 0.1593017578125f
#define PQ_M2 78.84375f
#define PQ_C1 0.8359375f
#define PQ_C2 18.8515625f
#define PQ_C3 18.6875f
#define HLG_A2 0.12395743f /* BT.2100's a, for logarithms to base 2 */
#define HLG_B 0.28466892f
#define HLG_C 0.55991073f

FUNCTION float
larger (float a, float b)
{
  return a > b ? a : b;
}

FUNCTION float
smaller (float a, float b)
{
  return a < b ? a : b;
}

/* The series of atanh on a mantissa between the roots of 1/2 and 2. Zero gives -127 or less. */
FUNCTION float
log_base_2 (float x)
{
#if GS_PTX_ARCH
  asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  FloatBits mantissa = { x };
  int exponent = ((mantissa.bits + 0x004AFB0D) >> 23) - 127;

  mantissa.bits -= exponent * (1 << 23);
  float s = (mantissa.value - 1.0f) / (mantissa.value + 1.0f), t = s * s;
  return (float) exponent +
      s * (2.88539008f + t * (0.96179669f + t * (0.57707802f + t * 0.41219858f)));
#endif
}

/* Taylor's series about the nearest whole number. It stops short of denormals, which are slow. */
FUNCTION float
two_to_the (float x)
{
#if GS_PTX_ARCH
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  x = larger (x, -80.0f);
  int biased = (int) (x + 127.5f);
  float f = x - (float) (biased - 127);
  float p = ((0.00015403530f * f + 0.0013333558f) * f + 0.0096181291f) * f + 0.055504109f;
  FloatBits scale;

  scale.bits = biased << 23;
  return scale.value * (((p * f + 0.24022651f) * f + 0.69314718f) * f + 1.0f);
#endif
}

FUNCTION float
to_the (float x, float exponent)
{
  return two_to_the (exponent * log_base_2 (x));
}

FUNCTION float
decode_signal (int curve, float exponent, float x)
{
  x = limit (x, 0.0f, 1.0f);
  if (curve == CURVE_PQ) {
    float root = to_the (x, 1.0f / PQ_M2);
    return PQ_PEAK * to_the (larger (root - PQ_C1, 0.0f) / (PQ_C2 - PQ_C3 * root), 1.0f / PQ_M1);
  }
  if (curve == CURVE_HLG) {
    float upper = (two_to_the ((x - HLG_C) * (1.0f / HLG_A2)) + HLG_B) * (1.0f / 12);
    return x <= 0.5f ? x * x * (1.0f / 3) : upper;
  }
  if (curve == CURVE_SRGB) {
    float upper = to_the ((x + 0.055f) * (1.0f / 1.055f), 2.4f);
    return x <= 0.04045f ? x * (1.0f / 12.92f) : upper;
  }
  return curve == CURVE_LOG ? two_to_the ((x - 1.0f) * exponent) : to_the (x, exponent);
}

FUNCTION float
encode_signal (int curve, float exponent, float x)
{
  x = smaller (x, curve == CURVE_PQ ? PQ_PEAK : 1.0f);
  if (curve == CURVE_PQ) {
    float power = to_the (x * (1.0f / PQ_PEAK), PQ_M1);
    return to_the ((PQ_C1 + PQ_C2 * power) / (1.0f + PQ_C3 * power), PQ_M2);
  }
  if (curve == CURVE_HLG) {
    float upper = HLG_A2 * log_base_2 (larger (12.0f * x, 1.0f) - HLG_B) + HLG_C;
    return x <= 1.0f / 12 ? sqrt (3.0f * x) : upper;
  }
  if (curve == CURVE_SRGB) {
    float upper = 1.055f * to_the (x, 1.0f / 2.4f) - 0.055f;
    return x <= 0.0031308f ? 12.92f * x : upper;
  }
  return curve == CURVE_LOG ? larger (1.0f + exponent * log_base_2 (x), 0.0f)
                            : to_the (x, exponent);
}

/* Raises the luminance to the power @gamma, and then multiplies it by @gain. */
FUNCTION Rgb
raise_luminance (Rgb c, Rgb weights, float gamma, float gain)
{
  float luminance = weights.r * c.r + weights.g * c.g + weights.b * c.b;
  float scale = gain * to_the (larger (luminance, 1e-20f), gamma - 1.0f);
  Rgb raised = { c.r * scale, c.g * scale, c.b * scale };
  return raised;
}

FUNCTION float
weighted_sum (const float *weights, Rgb c)
{
  return weights[0] * c.r + weights[1] * c.g + weights[2] * c.b;
}

/* From the input's code values to light in the output's primaries. */
FUNCTION Rgb
to_light (int curve, const Light *light, Rgb codes)
{
  const float *r = light->to_signals[0], *g = light->to_signals[1], *b = light->to_signals[2];
  Rgb c = { decode_signal (curve, light->exponents[0], weighted_sum (r, codes) + r[3]),
    decode_signal (curve, light->exponents[0], weighted_sum (g, codes) + g[3]),
    decode_signal (curve, light->exponents[0], weighted_sum (b, codes) + b[3]) };

  if (curve == CURVE_HLG)
    c = raise_luminance (c, light->luminances[0], 1.2f, HLG_PEAK);
  Rgb changed = { larger (weighted_sum (light->primaries[0], c), 0.0f),
    larger (weighted_sum (light->primaries[1], c), 0.0f),
    larger (weighted_sum (light->primaries[2], c), 0.0f) };
  return changed;
}

FUNCTION float
shoulder (float x)
{
  float over = limit (x, KNEE, HLG_PEAK) - KNEE;
  float bend = (1.0f - KNEE) / ((HLG_PEAK - KNEE) * (HLG_PEAK - KNEE));

  return smaller (x, KNEE) + (1.0f - KNEE) * over * (1.0f + bend * over) / (1.0f - KNEE + over);
}

FUNCTION Rgb
tone_map (Rgb c)
{
  Rgb bent = { shoulder (c.r), shoulder (c.g), shoulder (c.b) };
  float dimming = larger (larger (bent.r, bent.g), larger (bent.b, KNEE)) /
      larger (larger (c.r, c.g), larger (c.b, KNEE));
  Rgb mapped = { 0.5f * (bent.r + c.r * dimming), 0.5f * (bent.g + c.g * dimming),
    0.5f * (bent.b + c.b * dimming) };
  return mapped;
}

/* To the output's signals, from 0 to 1. */
FUNCTION Rgb
from_light (int curve, const Light *light, Rgb c)
{
  if (curve == CURVE_HLG) {
    Rgb shown = { smaller (c.r * (1.0f / HLG_PEAK), 1.0f), smaller (c.g * (1.0f / HLG_PEAK), 1.0f),
      smaller (c.b * (1.0f / HLG_PEAK), 1.0f) };
    c = raise_luminance (shown, light->luminances[1], 1.0f / 1.2f, 1.0f);
  }
  Rgb signals = { encode_signal (curve, light->exponents[1], c.r),
    encode_signal (curve, light->exponents[1], c.g),
    encode_signal (curve, light->exponents[1], c.b) };
  return signals;
}
