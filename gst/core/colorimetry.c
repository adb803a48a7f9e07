#include "core/colorimetry.h"

static GsColourMatrix
convert_matrix (GstVideoColorMatrix matrix)
{
  switch (matrix) {
    case GST_VIDEO_COLOR_MATRIX_BT709:
      return GS_MATRIX_BT709;
    case GST_VIDEO_COLOR_MATRIX_BT2020:
      return GS_MATRIX_BT2020;
    case GST_VIDEO_COLOR_MATRIX_SMPTE240M:
      return GS_MATRIX_SMPTE240M;
    case GST_VIDEO_COLOR_MATRIX_FCC:
      return GS_MATRIX_FCC;
    default:
      return GS_MATRIX_BT601;
  }
}

static GsTransfer
convert_transfer (GstVideoTransferFunction transfer)
{
  switch (transfer) {
    case GST_VIDEO_TRANSFER_SMPTE2084:
      return GS_TRANSFER_PQ;
    case GST_VIDEO_TRANSFER_ARIB_STD_B67:
      return GS_TRANSFER_HLG;
    case GST_VIDEO_TRANSFER_GAMMA10:
      return GS_TRANSFER_LINEAR;
    case GST_VIDEO_TRANSFER_GAMMA18:
      return GS_TRANSFER_GAMMA_18;
    case GST_VIDEO_TRANSFER_GAMMA20:
      return GS_TRANSFER_GAMMA_20;
    case GST_VIDEO_TRANSFER_ADOBERGB:
      return GS_TRANSFER_ADOBE_RGB;
    case GST_VIDEO_TRANSFER_LOG100:
      return GS_TRANSFER_LOG_100;
    case GST_VIDEO_TRANSFER_LOG316:
      return GS_TRANSFER_LOG_316;
    default:
      return GS_TRANSFER_SDR;
  }
}

/* The cinema's P3 differs from the displays' only in its white, to which the eye adapts. */
static GsPrimaries
convert_primaries (GstVideoColorPrimaries primaries)
{
  switch (primaries) {
    case GST_VIDEO_COLOR_PRIMARIES_BT2020:
      return GS_PRIMARIES_BT2020;
    case GST_VIDEO_COLOR_PRIMARIES_SMPTERP431:
    case GST_VIDEO_COLOR_PRIMARIES_SMPTEEG432:
      return GS_PRIMARIES_DISPLAY_P3;
    case GST_VIDEO_COLOR_PRIMARIES_ADOBERGB:
      return GS_PRIMARIES_ADOBE_RGB;
    case GST_VIDEO_COLOR_PRIMARIES_SMPTEST428:
      return GS_PRIMARIES_XYZ;
    default:
      return GS_PRIMARIES_BT709;
  }
}

void
gst_gpuseg_colorimetry_describe (const GstVideoColorimetry *colorimetry, GsColour *colour)
{
  colour->matrix = convert_matrix (colorimetry->matrix);
  colour->full_range = colorimetry->range == GST_VIDEO_COLOR_RANGE_0_255;
  colour->transfer = convert_transfer (colorimetry->transfer);
  colour->primaries = convert_primaries (colorimetry->primaries);
}

static gboolean
is_hdr (const GstVideoColorimetry *colorimetry)
{
  return gs_transfer_is_hdr (convert_transfer (colorimetry->transfer));
}

gboolean
gst_gpuseg_colorimetry_is_wide (const GstVideoColorimetry *colorimetry)
{
  return convert_transfer (colorimetry->transfer) != GS_TRANSFER_SDR ||
      convert_primaries (colorimetry->primaries) != GS_PRIMARIES_BT709;
}

/* gst_video_info_from_caps() resets every field when one is unknown, range included. */
GstVideoColorimetry
gst_gpuseg_colorimetry_read (const GsFormat *format, int rows, const char *text)
{
  GstVideoColorimetry given = { 0 }, result;
  const char *standard =
      rows > GST_GPUSEG_SD_ROWS ? GST_VIDEO_COLORIMETRY_BT709 : GST_VIDEO_COLORIMETRY_BT601;

  if (text)
    gst_video_colorimetry_from_string (&given, text);
  /* Files often name only one part of BT.2020 or BT.2100. */
  const gboolean is_2020 = given.primaries
      ? given.primaries == GST_VIDEO_COLOR_PRIMARIES_BT2020
      : given.matrix == GST_VIDEO_COLOR_MATRIX_BT2020 || is_hdr (&given);
  if (is_2020)
    standard = GST_VIDEO_COLORIMETRY_BT2020_10;

  gst_video_colorimetry_from_string (
      &result, format->model == GS_MODEL_YUV ? standard : GST_VIDEO_COLORIMETRY_SRGB);
  if (format->model == GS_MODEL_GRAY)
    result.matrix = GST_VIDEO_COLOR_MATRIX_BT601;
  if (is_2020)
    result.primaries = GST_VIDEO_COLOR_PRIMARIES_BT2020;

  /* YUV that is called sRGB, as videoconvert may, is limited to GStreamer's own elements. */
  if (given.range && (format->model != GS_MODEL_YUV || given.matrix != GST_VIDEO_COLOR_MATRIX_RGB))
    result.range = given.range;
  if (given.matrix > GST_VIDEO_COLOR_MATRIX_RGB && format->model != GS_MODEL_RGB)
    result.matrix = given.matrix;
  if (given.transfer)
    result.transfer = given.transfer;
  if (given.primaries)
    result.primaries = given.primaries;
  return result;
}

/* A source that has only 8 bits itself loses nothing by keeping its curve. */
static gboolean
is_too_shallow (
    const GstGpusegSource *source, const GsFormat *format, const GstVideoColorimetry *colorimetry)
{
  return is_hdr (colorimetry) && format->components[0].depth <= 8 &&
      (source->format->components[0].depth > 8 ||
          source->colorimetry.transfer != colorimetry->transfer);
}

GstVideoColorimetry
gst_gpuseg_colorimetry_follow (const GstGpusegSource *source, const GsFormat *format, int rows)
{
  const GstVideoColorimetry *own = &source->colorimetry;
  const gboolean same_model = source->format->model == format->model;
  const gboolean is_wide = gst_gpuseg_colorimetry_is_wide (own);
  GstVideoColorimetry result = gst_gpuseg_colorimetry_read (format, rows, NULL);

  /* Readers of RGB and grey, from windows to PNG files, take it for sRGB whatever its caps say. */
  if (is_wide &&
      (is_too_shallow (source, format, own) || (!same_model && format->model != GS_MODEL_YUV)))
    return result;
  if (same_model)
    return *own;
  if (is_wide || source->format->model == GS_MODEL_YUV) {
    result.transfer = own->transfer;
    result.primaries = own->primaries;
  }
  if (own->primaries == GST_VIDEO_COLOR_PRIMARIES_BT2020)
    result.matrix = GST_VIDEO_COLOR_MATRIX_BT2020;
  return result;
}

static GstGpusegLightChange
compare_light (const GstVideoColorimetry *a, const GstVideoColorimetry *b)
{
  if (convert_transfer (a->transfer) != convert_transfer (b->transfer))
    return GST_GPUSEG_LIGHT_OTHER_TRANSFER;
  return convert_primaries (a->primaries) != convert_primaries (b->primaries)
      ? GST_GPUSEG_LIGHT_OTHER_PRIMARIES
      : GST_GPUSEG_LIGHT_KEPT;
}

GstGpusegLightChange
gst_gpuseg_colorimetry_compare (
    const GstGpusegSource *source, const GsFormat *format, const GstVideoColorimetry *colorimetry)
{
  return is_too_shallow (source, format, colorimetry)
      ? GST_GPUSEG_LIGHT_TOO_SHALLOW
      : compare_light (&source->colorimetry, colorimetry);
}

static int
distance (const GstVideoColorimetry *a, const GstVideoColorimetry *b)
{
  return 16 * (int) compare_light (a, b) + 8 * (is_hdr (a) != is_hdr (b)) +
      4 * (a->range != b->range) + 2 * (a->matrix != b->matrix) +
      !gst_video_colorimetry_is_equal (a, b);
}

char *
gst_gpuseg_colorimetry_choose (const GstGpusegSource *source, const GsFormat *format, int rows,
    const GstVideoColorimetry *wanted, const GValue *allowed)
{
  const gboolean is_list = allowed && GST_VALUE_HOLDS_LIST (allowed);
  const guint count = is_list ? gst_value_list_get_size (allowed) : allowed != NULL;
  const char *best = NULL;
  int least = G_MAXINT;

  for (guint i = 0; i < count; i++) {
    const GValue *item = is_list ? gst_value_list_get_value (allowed, i) : allowed;
    const char *text = G_VALUE_HOLDS_STRING (item) ? g_value_get_string (item) : NULL;
    const GstVideoColorimetry offered = gst_gpuseg_colorimetry_read (format, rows, text);
    const int cost = distance (wanted, &offered) + 64 * is_too_shallow (source, format, &offered);
    if (text && cost < least) {
      best = text;
      least = cost;
    }
  }
  return best ? g_strdup (best) : gst_video_colorimetry_to_string (wanted);
}
