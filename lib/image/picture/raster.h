/* A picture as its file stores it, on the way from a decoder to gs_picture_load(). */
#pragma once

#include "base/error.h"

#include <gdk-pixbuf/gdk-pixbuf.h>
#include <lcms2.h>
#include <stdio.h>

typedef struct {
  int width, height;
  int n_colours; /* 1: grey, 3: RGB, 4: CMYK, in which 0 is full ink */
  gboolean has_alpha;
  gboolean is_deep;  /* 16 bits in the host's order, else 8 */
  gboolean was_deep; /* in the file */
  gboolean is_animated;
  guint8 *pixels; /* in packed rows */

  /* What the file says of its colours, the weightiest first. The rest is zero. */
  struct {
    guint8 primaries, transfer, matrix, full_range;
  } code_points; /* of H.273, and only with deep RGB */
  GBytes *profile;
  double gamma; /* the exponent that decodes */
  cmsCIExyY white;
  cmsCIExyYTRIPLE primaries;

  int orientation; /* as EXIF numbers it, if the file itself says; else 0 */
  GBytes *exif;    /* from its TIFF header on */
  GBytes *xmp;
} GsRaster;

/* What comes before the TIFF header in a JPEG file. */
#define GS_EXIF_PREFIX "Exif\0"

static inline gsize
gs_raster_row_bytes (const GsRaster *raster)
{
  return (gsize) raster->width * (raster->n_colours + raster->has_alpha) << raster->is_deep;
}

/* Makes zeroed room for the pixels that @raster describes, unless they are over the limit. */
gboolean gs_raster_allocate (GsRaster *raster, GError **error);

/* The decoders fill a zeroed @raster, which must be cleared even if they fail. */
gboolean gs_raster_read_png (GsRaster *raster, FILE *file, GError **error);
gboolean gs_raster_read_jpeg (GsRaster *raster, FILE *file, GError **error);
gboolean gs_raster_read_webp (GsRaster *raster, FILE *file, GError **error);
gboolean gs_raster_read_tiff (GsRaster *raster, FILE *file, GError **error);

/* May overwrite @raster's pixels. A description of colours that cannot be used is passed over, as
 * viewers do. */
GdkPixbuf *gs_raster_to_srgb (GsRaster *raster, GError **error);

/* EXIF's number from 1 to 8, where 1 is upright. */
int gs_raster_orientation (const GsRaster *raster);

/* Cameras mark Adobe RGB in the EXIF data alone, and embed no profile. */
gboolean gs_raster_is_adobe_rgb (const GsRaster *raster);
