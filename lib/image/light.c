#include "image/light.h"

#include <math.h>

#include "image/matrix.h"

#define WHITE_NITS 203.0
#define PQ_PEAK (10000 / WHITE_NITS)
#define HLG_PEAK (1000 / WHITE_NITS)

/* BT.2100, tables 4 and 5. */
#define PQ_M1 (2610.0 / 16384)
#define PQ_M2 (2523.0 / 32)
#define PQ_C1 (3424.0 / 4096)
#define PQ_C2 (2413.0 / 128)
#define PQ_C3 (2392.0 / 128)
#define HLG_A 0.17883277
#define HLG_B 0.28466892
#define HLG_C 0.55991073
#define HLG_GAMMA 1.2

/* Tone mapping keeps the light below this, which is where skin and mid-tones lie. */
#define KNEE 0.7

/* ---- Primaries ---- */

/* From light to CIE XYZ. All have the white of D65, and XYZ is scaled to it. */
static void
find_xyz (GsPrimaries primaries, double matrix[9])
{
  /* ITU-T H.273, table 2: the x of red, green and blue, and then their y. */
  static const double chromaticities[][2][3] = {
    [GS_PRIMARIES_BT709] = { { 0.640, 0.300, 0.150 }, { 0.330, 0.600, 0.060 } },
    [GS_PRIMARIES_BT2020] = { { 0.708, 0.170, 0.131 }, { 0.292, 0.797, 0.046 } },
    [GS_PRIMARIES_DISPLAY_P3] = { { 0.680, 0.265, 0.150 }, { 0.320, 0.690, 0.060 } },
    [GS_PRIMARIES_ADOBE_RGB] = { { 0.640, 0.210, 0.150 }, { 0.330, 0.710, 0.060 } },
    [GS_PRIMARIES_XYZ] = { { 1, 0, 0 }, { 0, 1, 0 } },
  };
  static const double white[3] = { 0.3127 / 0.3290, 1, 0.3583 / 0.3290 };
  double inverse[9];

  for (int c = 0; c < 3; c++) {
    matrix[c] = chromaticities[primaries][0][c];
    matrix[3 + c] = chromaticities[primaries][1][c];
    matrix[6 + c] = 1 - matrix[c] - matrix[3 + c];
  }
  gs_matrix_invert (matrix, inverse);
  for (int c = 0; c < 3; c++) {
    const double *row = &inverse[3 * c];
    for (int i = 0; i < 3; i++)
      matrix[3 * i + c] *= row[0] * white[0] + row[1] * white[1] + row[2] * white[2];
  }
}

static GsColourMap
between_primaries (GsPrimaries from, GsPrimaries to)
{
  double from_xyz[9], to_xyz[9], inverse[9];
  GsColourMap first = { 0 }, second = { 0 };

  find_xyz (from, from_xyz);
  find_xyz (to, to_xyz);
  gs_matrix_invert (to_xyz, inverse);
  for (int i = 0; i < 9; i++) {
    first.m[i / 3][i % 3] = from_xyz[i];
    second.m[i / 3][i % 3] = inverse[i];
  }
  return gs_colour_map_then (&first, &second);
}

/* ---- Curves ---- */

/* For HLG, this is the light of the scene. */
static double
decode (const GsLightSide *side, double signal)
{
  double root = pow (signal, 1 / PQ_M2);

  switch (side->curve) {
    case GS_CURVE_SRGB:
      return signal <= 0.04045 ? signal / 12.92 : pow ((signal + 0.055) / 1.055, 2.4);
    case GS_CURVE_PQ:
      return PQ_PEAK * pow (fmax (root - PQ_C1, 0) / (PQ_C2 - PQ_C3 * root), 1 / PQ_M1);
    case GS_CURVE_HLG:
      return signal <= 0.5 ? signal * signal / 3 : (exp ((signal - HLG_C) / HLG_A) + HLG_B) / 12;
    case GS_CURVE_LOG:
      return pow (10, (signal - 1) * side->exponent);
    default:
      return pow (signal, side->exponent);
  }
}

static double
encode (const GsLightSide *side, double light)
{
  double power = pow (light / PQ_PEAK, PQ_M1);

  switch (side->curve) {
    case GS_CURVE_SRGB:
      return light <= 0.0031308 ? 12.92 * light : 1.055 * pow (light, 1 / 2.4) - 0.055;
    case GS_CURVE_PQ:
      return pow ((PQ_C1 + PQ_C2 * power) / (1 + PQ_C3 * power), PQ_M2);
    case GS_CURVE_HLG:
      return light <= 1.0 / 12 ? sqrt (3 * light) : HLG_A * log (12 * light - HLG_B) + HLG_C;
    case GS_CURVE_LOG:
      return fmax (1 + log10 (light) / side->exponent, 0);
    default:
      return pow (light, 1 / side->exponent);
  }
}

/* Raises the luminance of @rgb to the power @gamma, and keeps its chromaticity. */
static void
raise_luminance (const GsLightSide *side, double gamma, double rgb[3])
{
  const double *weights = side->luminance;
  double luminance = weights[0] * rgb[0] + weights[1] * rgb[1] + weights[2] * rgb[2];

  for (int c = 0; c < 3 && luminance > 0; c++)
    rgb[c] *= pow (luminance, gamma - 1);
}

static void
to_light (const GsLightSide *side, double rgb[3])
{
  for (int c = 0; c < 3; c++)
    rgb[c] = decode (side, CLAMP (rgb[c], 0, 1));
  if (side->curve == GS_CURVE_HLG) {
    raise_luminance (side, HLG_GAMMA, rgb);
    for (int c = 0; c < 3; c++)
      rgb[c] *= HLG_PEAK;
  }
}

static void
from_light (const GsLightSide *side, double rgb[3])
{
  if (side->curve == GS_CURVE_HLG) {
    for (int c = 0; c < 3; c++)
      rgb[c] = fmin (rgb[c] / HLG_PEAK, 1);
    raise_luminance (side, 1 / HLG_GAMMA, rgb);
  }
  for (int c = 0; c < 3; c++)
    rgb[c] = fmin (encode (side, rgb[c]), 1);
}

static void
change_primaries (const GsColourMap *map, double rgb[3])
{
  gs_colour_map_apply (map, rgb, rgb);
  for (int c = 0; c < 3; c++)
    rgb[c] = fmax (rgb[c], 0);
}

/* ---- Tone mapping ---- */

/* Reinhard's curve, from the knee with a slope of 1 up to white at 1000 cd/m2. */
static double
shoulder (double light)
{
  double over = (fmin (light, HLG_PEAK) - KNEE) / (1 - KNEE), top = (HLG_PEAK - KNEE) / (1 - KNEE);

  return over <= 0 ? light : KNEE + (1 - KNEE) * over * (1 + over / (top * top)) / (1 + over);
}

/* One channel of a colour whose brightest is @brightest. Dimming all three alike would keep the hue
 * but flatten a highlight's shading, and bending each alone would do the reverse. This is halfway.
 */
static double
tone_map (double light, double brightest)
{
  return brightest <= KNEE ? light
                           : (shoulder (light) + light * shoulder (brightest) / brightest) / 2;
}

static double
undo_tone_map (double mapped, double brightest)
{
  double low = 0, high = HLG_PEAK;

  for (int i = 0; i < 48; i++) {
    double middle = (low + high) / 2;
    *(tone_map (middle, fmax (middle, brightest)) < mapped ? &low : &high) = middle;
  }
  return low;
}

static double
brightest_of (const double rgb[3])
{
  return fmax (rgb[0], fmax (rgb[1], rgb[2]));
}

/* ---- Maps ---- */

gboolean
gs_light_differs (const GsColour *from, const GsColour *to)
{
  return from->transfer != to->transfer || from->primaries != to->primaries;
}

static GsLightSide
find_side (const GsColour *colour, gboolean as_srgb)
{
  /* ITU-T H.273, table 3; BT.1886; and Adobe RGB (1998). */
  static const GsLightSide curves[] = {
    [GS_TRANSFER_SDR] = { GS_CURVE_POWER, 2.4 },
    [GS_TRANSFER_PQ] = { GS_CURVE_PQ },
    [GS_TRANSFER_HLG] = { GS_CURVE_HLG },
    [GS_TRANSFER_LINEAR] = { GS_CURVE_POWER, 1 },
    [GS_TRANSFER_GAMMA_18] = { GS_CURVE_POWER, 1.8 },
    [GS_TRANSFER_GAMMA_20] = { GS_CURVE_POWER, 2 },
    [GS_TRANSFER_ADOBE_RGB] = { GS_CURVE_POWER, 563.0 / 256 },
    [GS_TRANSFER_LOG_100] = { GS_CURVE_LOG, 2 },
    [GS_TRANSFER_LOG_316] = { GS_CURVE_LOG, 2.5 },
  };
  const GsLightSide *own = &curves[colour->transfer];
  double xyz[9];

  find_xyz (colour->primaries, xyz);
  return (GsLightSide){ as_srgb && colour->transfer == GS_TRANSFER_SDR ? GS_CURVE_SRGB : own->curve,
    own->exponent, colour->primaries, { xyz[3], xyz[4], xyz[5] } };
}

static gboolean
is_for_television (const GsColour *colour)
{
  return colour->transfer == GS_TRANSFER_SDR &&
      (colour->primaries == GS_PRIMARIES_BT709 || colour->primaries == GS_PRIMARIES_BT2020);
}

GsLightMap
gs_light_map (const GsColour *from, const GsColour *to)
{
  const gboolean from_hdr = gs_transfer_is_hdr (from->transfer);
  const gboolean to_hdr = gs_transfer_is_hdr (to->transfer);
  /* Beside Display P3, Adobe RGB or linear light, SDR is a computer's. Both sides take sRGB's
   * curve, so that greys stay as they are. */
  const gboolean as_srgb =
      !from_hdr && !to_hdr && !(is_for_television (from) && is_for_television (to));

  return (GsLightMap){ find_side (from, as_srgb), find_side (to, as_srgb),
    between_primaries (from->primaries, to->primaries), from_hdr && !to_hdr };
}

void
gs_light_map_apply (const GsLightMap *map, double rgb[3])
{
  to_light (&map->from, rgb);
  change_primaries (&map->primaries, rgb);
  double brightest = brightest_of (rgb);
  for (int c = 0; c < 3 && map->tone_maps; c++)
    rgb[c] = tone_map (rgb[c], brightest);
  from_light (&map->to, rgb);
}

void
gs_light_map_undo (const GsLightMap *map, double rgb[3])
{
  GsColourMap back = between_primaries (map->to.primaries, map->from.primaries);

  to_light (&map->to, rgb);
  if (map->tone_maps) {
    double brightest = undo_tone_map (brightest_of (rgb), 0);
    for (int c = 0; c < 3; c++)
      rgb[c] = undo_tone_map (rgb[c], brightest);
  }
  change_primaries (&back, rgb);
  from_light (&map->from, rgb);
}
