#include "image/colour.h"

#include <math.h>

#include "image/light.h"

/* The weights of red and blue in luma. */
static const struct {
  double red, blue;
} luma_weights[] = {
  [GS_MATRIX_BT601] = { 0.299, 0.114 },
  [GS_MATRIX_BT709] = { 0.2126, 0.0722 },
  [GS_MATRIX_BT2020] = { 0.2627, 0.0593 },
  [GS_MATRIX_SMPTE240M] = { 0.212, 0.087 },
  [GS_MATRIX_FCC] = { 0.30, 0.11 },
};

static const GsColourMap identity = { { { 1, 0, 0, 0 }, { 0, 1, 0, 0 }, { 0, 0, 1, 0 } } };

/* From signals (0 to 1; chroma from -0.5 to 0.5) to code values, as ITU-T H.273 defines it. */
static GsColourMap
quantisation (const GsFormat *format, const GsColour *colour)
{
  double unit = 1 << (format->components[0].depth - 8);
  GsColourMap map = { 0 };

  for (int c = 0; c < 3; c++) {
    gboolean chroma = c > 0 && format->model != GS_MODEL_RGB;
    if (colour->full_range)
      map.m[c][c] = gs_component_max (&format->components[0]);
    else
      map.m[c][c] = (chroma ? 224 : 219) * unit;
    map.m[c][3] = (chroma ? 128 : colour->full_range ? 0 : 16) * unit;
  }
  return map;
}

GsColourMap
gs_colour_to_rgb (const GsFormat *format, const GsColour *colour)
{
  double kr = luma_weights[colour->matrix].red, kb = luma_weights[colour->matrix].blue;
  double kg = 1 - kr - kb;
  const GsColourMap by_model[] = {
    [GS_MODEL_YUV] = { {
        { 1, 0, 2 * (1 - kr), 0 },
        { 1, -2 * kb * (1 - kb) / kg, -2 * kr * (1 - kr) / kg, 0 },
        { 1, 2 * (1 - kb), 0, 0 },
    } },
    [GS_MODEL_RGB] = identity,
    [GS_MODEL_GRAY] = { { { 1, 0, 0, 0 }, { 1, 0, 0, 0 }, { 1, 0, 0, 0 } } },
  };
  GsColourMap to_signals = quantisation (format, colour);

  for (int c = 0; c < 3; c++) {
    to_signals.m[c][c] = 1 / to_signals.m[c][c];
    to_signals.m[c][3] *= -to_signals.m[c][c];
  }
  return gs_colour_map_then (&to_signals, &by_model[format->model]);
}

GsColourMap
gs_colour_from_rgb (const GsFormat *format, const GsColour *colour)
{
  double kr = luma_weights[colour->matrix].red, kb = luma_weights[colour->matrix].blue;
  double kg = 1 - kr - kb;
  const GsColourMap to_yuv = { {
      { kr, kg, kb, 0 },
      { -kr / (2 * (1 - kb)), -kg / (2 * (1 - kb)), 0.5, 0 },
      { 0.5, -kg / (2 * (1 - kr)), -kb / (2 * (1 - kr)), 0 },
  } };
  GsColourMap to_codes = quantisation (format, colour);

  return gs_colour_map_then (format->model == GS_MODEL_RGB ? &identity : &to_yuv, &to_codes);
}

GsColourMap
gs_colour_map_then (const GsColourMap *first, const GsColourMap *second)
{
  GsColourMap map;

  for (int i = 0; i < 3; i++) {
    for (int j = 0; j < 4; j++) {
      double sum = j == 3 ? second->m[i][3] : 0;
      for (int k = 0; k < 3; k++)
        sum += second->m[i][k] * first->m[k][j];
      map.m[i][j] = fabs (sum - round (sum)) < 1e-10 ? round (sum) : sum;
    }
  }
  return map;
}

void
gs_colour_map_apply (const GsColourMap *map, const double in[3], double out[3])
{
  double a = in[0], b = in[1], c = in[2];

  for (int i = 0; i < 3; i++)
    out[i] = map->m[i][0] * a + map->m[i][1] * b + map->m[i][2] * c + map->m[i][3];
}

void
gs_colour_encode_before (const GsFormat *format, const GsColour *colour, const GsColour *shown,
    guint32 argb, double codes[GS_MAX_COMPONENTS])
{
  static const GsColour sdr = { .transfer = GS_TRANSFER_SDR, .primaries = GS_PRIMARIES_BT709 };
  GsColourMap map = gs_colour_from_rgb (format, colour);
  double rgb[3];

  for (int c = 0; c < 3; c++)
    rgb[c] = ((argb >> (16 - 8 * c)) & 0xFF) / 255.0;
  if (gs_light_differs (&sdr, shown)) {
    GsLightMap light = gs_light_map (&sdr, shown);
    gs_light_map_apply (&light, rgb);
  }
  if (gs_light_differs (colour, shown)) {
    GsLightMap light = gs_light_map (colour, shown);
    gs_light_map_undo (&light, rgb);
  }
  gs_colour_map_apply (&map, rgb, codes);
  codes[GS_ALPHA] = gs_format_has_alpha (format) ? argb >> 24 : 255;
}

void
gs_colour_encode (
    const GsFormat *format, const GsColour *colour, guint32 argb, double codes[GS_MAX_COMPONENTS])
{
  gs_colour_encode_before (format, colour, colour, argb, codes);
}
