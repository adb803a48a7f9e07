/* From one transfer and set of primaries to another, in doubles. kernels/image/curves.h has the
 * same in floats, for every pixel.
 *
 * The way leads through the light that a display gives: BT.1886's for SDR, and for HLG that of
 * BT.2100's display of 1000 cd/m2. Its unit is SDR's white, which is 203 cd/m2 (BT.2408). */
#pragma once

#include "image/colour.h"

typedef enum { GS_CURVE_POWER, GS_CURVE_SRGB, GS_CURVE_PQ, GS_CURVE_HLG, GS_CURVE_LOG } GsCurve;

typedef struct {
  GsCurve curve;
  double exponent; /* of a power; or the decades that a logarithm spans */
  GsPrimaries primaries;
  double luminance[3]; /* of each primary */
} GsLightSide;

typedef struct {
  GsLightSide from, to;
  GsColourMap primaries; /* between the two sides' light */
  gboolean tone_maps;    /* from HDR to SDR */
} GsLightMap;

/* Whether the same RGB means another colour in @to than in @from. */
gboolean gs_light_differs (const GsColour *from, const GsColour *to);

GsLightMap gs_light_map (const GsColour *from, const GsColour *to);

/* Converts signals from 0 to 1 in place. What the other side cannot show is clipped. */
void gs_light_map_apply (const GsLightMap *map, double rgb[3]);

/* Replaces @rgb by the signals that @map converts to it, tone mapping included. */
void gs_light_map_undo (const GsLightMap *map, double rgb[3]);
