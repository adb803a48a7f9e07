/* From a picture's own colours to sRGB, through Little CMS. */
#include "image/light.h"
#include "image/picture/raster.h"

#include <math.h>

/* Numbers from H.273. */
enum {
  PRIMARIES_BT709 = 1,
  PRIMARIES_BT2020 = 9,
  PRIMARIES_DCI_P3 = 11,
  PRIMARIES_DISPLAY_P3 = 12
};
enum {
  TRANSFER_GAMMA_22 = 4,
  TRANSFER_GAMMA_28 = 5,
  TRANSFER_LINEAR = 8,
  TRANSFER_PQ = 16,
  TRANSFER_HLG = 18
};

typedef struct {
  cmsCIExyY white;
  cmsCIExyYTRIPLE primaries;
  double gamma; /* 0 for sRGB's curve */
} Space;

#define D65 0.3127, 0.3290, 1

static const Space adobe_rgb = { { D65 },
  { { 0.64, 0.33, 1 }, { 0.21, 0.71, 1 }, { 0.15, 0.06, 1 } }, 563.0 / 256 };

static const Space gamuts[] = {
  [PRIMARIES_BT709] = { { D65 }, { { 0.64, 0.33, 1 }, { 0.30, 0.60, 1 }, { 0.15, 0.06, 1 } }, 0 },
  [PRIMARIES_BT2020] = { { D65 }, { { 0.708, 0.292, 1 }, { 0.17, 0.797, 1 }, { 0.131, 0.046, 1 } },
      0 },
  [PRIMARIES_DCI_P3] = { { 0.314, 0.351, 1 },
      { { 0.68, 0.32, 1 }, { 0.265, 0.69, 1 }, { 0.15, 0.06, 1 } }, 0 },
  [PRIMARIES_DISPLAY_P3] = { { D65 }, { { 0.68, 0.32, 1 }, { 0.265, 0.69, 1 }, { 0.15, 0.06, 1 } },
      0 },
};

static gboolean
is_hdr (const GsRaster *raster)
{
  const int transfer = raster->code_points.transfer;
  return raster->code_points.primaries && (transfer == TRANSFER_PQ || transfer == TRANSFER_HLG);
}

static void
widen_range (GsRaster *raster)
{
  guint16 *sample = (guint16 *) raster->pixels;

  for (gsize i = 0; i < (gsize) raster->width * raster->height; i++, sample += raster->has_alpha) {
    for (int c = 0; c < 3; c++, sample++)
      *sample = CLAMP (lround ((*sample / 256.0 - 16) / 219 * G_MAXUINT16), 0, G_MAXUINT16);
  }
}

/* As video is. Profiles know nothing of HDR. */
static void
tone_map (GsRaster *raster)
{
  const int primaries = raster->code_points.primaries;
  const GsColour hdr = {
    .transfer = raster->code_points.transfer == TRANSFER_PQ ? GS_TRANSFER_PQ : GS_TRANSFER_HLG,
    .primaries = primaries == PRIMARIES_BT2020 ? GS_PRIMARIES_BT2020
        : primaries == PRIMARIES_DISPLAY_P3    ? GS_PRIMARIES_DISPLAY_P3
                                               : GS_PRIMARIES_BT709,
  };
  const GsLightMap map = gs_light_map (&hdr, &(GsColour){ .transfer = GS_TRANSFER_SDR });
  guint16 *pixel = (guint16 *) raster->pixels;

  for (gsize i = 0; i < (gsize) raster->width * raster->height; i++) {
    double rgb[3] = { pixel[0] / 65535.0, pixel[1] / 65535.0, pixel[2] / 65535.0 };
    gs_light_map_apply (&map, rgb);
    for (int c = 0; c < 3; c++)
      pixel[c] = lround (CLAMP (rgb[c], 0, 1) * G_MAXUINT16);
    pixel += 3 + raster->has_alpha;
  }
}

/* Without a profile, each ink simply takes its share of the light. */
static void
mix_inks (GsRaster *raster)
{
  for (gsize i = 0; i < (gsize) raster->width * raster->height; i++) {
    const guint8 *inks = raster->pixels + 4 * i, black = inks[3];
    for (int c = 0; c < 3; c++)
      raster->pixels[3 * i + c] = (inks[c] * black + 127) / 255;
  }
  raster->n_colours = 3;
}

/* As in video, the curves and primaries of BT.601 and BT.709 count as sRGB's. */
static Space
space_of_code_points (const GsRaster *raster)
{
  const guint code = raster->code_points.primaries;
  const int transfer = raster->code_points.transfer;
  Space space =
      gamuts[code < G_N_ELEMENTS (gamuts) && gamuts[code].white.Y ? code : PRIMARIES_BT709];

  if (transfer == TRANSFER_LINEAR)
    space.gamma = 1;
  if (transfer == TRANSFER_GAMMA_22 || transfer == TRANSFER_GAMMA_28)
    space.gamma = transfer == TRANSFER_GAMMA_22 ? 2.2 : 2.8;
  return space;
}

static Space
find_space (const GsRaster *raster)
{
  Space space = gamuts[PRIMARIES_BT709];

  if (raster->code_points.primaries)
    return is_hdr (raster) ? space : space_of_code_points (raster);
  if (raster->n_colours == 3 && gs_raster_is_adobe_rgb (raster))
    return adobe_rgb;
  if (raster->white.Y)
    space = (Space){ raster->white, raster->primaries, 0 };
  /* 2.2 is what PNG's specification has sRGB pictures say. */
  if (fabs (raster->gamma - 2.2) > 0.03)
    space.gamma = raster->gamma;
  return space;
}

static gboolean
is_srgb (const Space *space)
{
  const Space *srgb = &gamuts[PRIMARIES_BT709];
  const cmsCIExyYTRIPLE *a = &space->primaries, *b = &srgb->primaries;
  const cmsCIExyY pairs[][2] = { { space->white, srgb->white }, { a->Red, b->Red },
    { a->Green, b->Green }, { a->Blue, b->Blue } };

  for (guint i = 0; i < G_N_ELEMENTS (pairs); i++) {
    if (hypot (pairs[i][0].x - pairs[i][1].x, pairs[i][0].y - pairs[i][1].y) > 0.001)
      return FALSE;
  }
  return space->gamma == 0;
}

static cmsHPROFILE
make_profile (cmsContext context, const Space *space, gboolean is_grey)
{
  static const double srgb[] = { 2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045 };
  cmsToneCurve *curve = space->gamma ? cmsBuildGamma (context, space->gamma)
                                     : cmsBuildParametricToneCurve (context, 4, srgb);
  cmsHPROFILE profile = NULL;

  if (curve && is_grey)
    profile = cmsCreateGrayProfileTHR (context, cmsD50_xyY (), curve);
  else if (curve)
    profile = cmsCreateRGBProfileTHR (
        context, &space->white, &space->primaries, (cmsToneCurve *[]){ curve, curve, curve });
  cmsFreeToneCurve (curve);
  return profile;
}

/* Closes @from, which may be NULL. Returns NULL if it does not suit the pixels. */
static cmsHTRANSFORM
transform_from (cmsContext context, const GsRaster *raster, cmsHPROFILE from, guint32 flags)
{
  static const guint32 types[] = { [1] = TYPE_GRAY_8, [3] = TYPE_RGB_8, [4] = TYPE_CMYK_8_REV };
  const guint32 colours = types[raster->n_colours];
  const guint32 alpha = EXTRA_SH (raster->has_alpha);
  cmsHTRANSFORM transform = NULL;

  if (!from)
    return NULL;
  cmsHPROFILE to = cmsCreate_sRGBProfileTHR (context);
  if (to)
    transform =
        cmsCreateTransformTHR (context, from, (colours + BYTES_SH (raster->is_deep)) | alpha, to,
            TYPE_RGB_8 | alpha, INTENT_PERCEPTUAL, flags | cmsFLAGS_COPY_ALPHA);
  cmsCloseProfile (to);
  cmsCloseProfile (from);
  return transform;
}

static cmsHTRANSFORM
make_transform (cmsContext context, GsRaster *raster)
{
  const Space *srgb = &gamuts[PRIMARIES_BT709];
  /* The tables that Little CMS would make for these are too coarse near black. */
  const guint32 flags = raster->is_deep || raster->n_colours == 1 ? cmsFLAGS_NOOPTIMIZE : 0;
  cmsHTRANSFORM transform = NULL;

  if (raster->profile && !raster->code_points.primaries) {
    cmsHPROFILE own = cmsOpenProfileFromMemTHR (
        context, g_bytes_get_data (raster->profile, NULL), g_bytes_get_size (raster->profile));
    if ((transform = transform_from (context, raster, own, flags)))
      return transform;
  }
  if (raster->n_colours == 4)
    mix_inks (raster);

  const Space space = find_space (raster);
  const gboolean is_grey = raster->n_colours == 1;
  if (!is_srgb (&space))
    transform = transform_from (context, raster, make_profile (context, &space, is_grey), flags);
  return transform ? transform
                   : transform_from (context, raster, make_profile (context, srgb, is_grey),
                         is_grey ? 0 : cmsFLAGS_NULLTRANSFORM);
}

GdkPixbuf *
gs_raster_to_srgb (GsRaster *raster, GError **error)
{
  if (raster->code_points.primaries && !raster->code_points.full_range)
    widen_range (raster);
  if (is_hdr (raster))
    tone_map (raster);

  /* A context of our own leaves the application's use of Little CMS alone. */
  cmsContext context = cmsCreateContext (NULL, NULL);
  cmsHTRANSFORM transform = make_transform (context, raster);
  GdkPixbuf *picture = transform
      ? gdk_pixbuf_new (GDK_COLORSPACE_RGB, raster->has_alpha, 8, raster->width, raster->height)
      : NULL;

  if (picture)
    cmsDoTransformLineStride (transform, raster->pixels, gdk_pixbuf_get_pixels (picture),
        raster->width, raster->height, gs_raster_row_bytes (raster),
        gdk_pixbuf_get_rowstride (picture), 0, 0);
  else
    g_set_error_literal (error, GS_ERROR, GS_ERROR_NO_MEMORY, "there is no memory for its pixels");
  g_clear_pointer (&transform, cmsDeleteTransform);
  cmsDeleteContext (context);
  return picture;
}
