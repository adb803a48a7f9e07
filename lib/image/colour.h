/* What a format's code values mean. light.h converts between transfers and primaries. */
#pragma once

#include "image/format.h"

typedef enum {
  GS_MATRIX_BT601,
  GS_MATRIX_BT709,
  GS_MATRIX_BT2020,
  GS_MATRIX_SMPTE240M,
  GS_MATRIX_FCC,
} GsColourMatrix;

/* The curves of BT.601, BT.709, BT.2020 and sRGB count as one. */
typedef enum {
  GS_TRANSFER_SDR,
  GS_TRANSFER_PQ,
  GS_TRANSFER_HLG,
  GS_TRANSFER_LINEAR,
  GS_TRANSFER_GAMMA_18,
  GS_TRANSFER_GAMMA_20,
  GS_TRANSFER_ADOBE_RGB,
  GS_TRANSFER_LOG_100,
  GS_TRANSFER_LOG_316,
  GS_N_TRANSFERS
} GsTransfer;

static inline gboolean
gs_transfer_is_hdr (GsTransfer transfer)
{
  return transfer == GS_TRANSFER_PQ || transfer == GS_TRANSFER_HLG;
}

/* So do the primaries of BT.601, BT.709 and sRGB. */
typedef enum {
  GS_PRIMARIES_BT709,
  GS_PRIMARIES_BT2020,
  GS_PRIMARIES_DISPLAY_P3,
  GS_PRIMARIES_ADOBE_RGB,
  GS_PRIMARIES_XYZ,
  GS_N_PRIMARIES
} GsPrimaries;

typedef struct {
  GsColourMatrix matrix; /* of YUV, and the weights of grey; RGB ignores it */
  gboolean full_range;   /* else 16 to 235 and 240, scaled to the depth; for every model */
  /* On a subsampled axis, whether a chroma sample lies on the first pixel that it covers or midway
   * between the two. "mpeg2" is cosited in x only, "jpeg" in neither. */
  gboolean cosited_x;
  gboolean cosited_y;
  GsTransfer transfer;
  GsPrimaries primaries;
} GsColour;

/* out[i] = m[i][0] * in[0] + m[i][1] * in[1] + m[i][2] * in[2] + m[i][3], never clamped. */
typedef struct {
  double m[3][4];
} GsColourMap;

/* Between code values (before any bit_shift) and RGB from 0 to 1, in @colour's own transfer and
 * primaries. Grey reads only in[0], and only out[0] matters when writing it. */
GsColourMap gs_colour_to_rgb (const GsFormat *format, const GsColour *colour);
GsColourMap gs_colour_from_rgb (const GsFormat *format, const GsColour *colour);

/* @first, then @second. Rounding noise is removed, so an exact 0 or 1 stays exact. */
GsColourMap gs_colour_map_then (const GsColourMap *first, const GsColourMap *second);

void gs_colour_map_apply (const GsColourMap *map, const double in[3], double out[3]);

/* The code values of the colour 0xAARRGGBB, unrounded, in the order of the format's components.
 * The colour is SDR with BT.709's primaries, so in HDR its white is 203 cd/m2. Alpha is from 0 to
 * 255, and is 255 if the format has none. */
void gs_colour_encode (
    const GsFormat *format, const GsColour *colour, guint32 argb, double codes[GS_MAX_COMPONENTS]);

/* The same for a frame that is yet to be converted to @shown, and must have that colour then. */
void gs_colour_encode_before (const GsFormat *format, const GsColour *colour, const GsColour *shown,
    guint32 argb, double codes[GS_MAX_COMPONENTS]);

/* The pixel index at which sample 0 lies, on an axis subsampled by @shift. */
static inline double
gs_siting_offset (int shift, gboolean cosited)
{
  return cosited ? 0 : ((1 << shift) - 1) / 2.0;
}
