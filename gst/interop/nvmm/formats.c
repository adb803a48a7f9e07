#include "interop/nvmm/formats.h"

/* clang-format off */
#define ROW(id, name, matrix, full) { NVBUF_COLOR_FORMAT_##id, name, GS_MATRIX_##matrix, full }
#define IN_601(id, name) ROW (id, name, BT601, FALSE), ROW (id##_ER, name, BT601, TRUE)
#define IN_ALL(id, name) \
  IN_601 (id, name), ROW (id##_709, name, BT709, FALSE), ROW (id##_709_ER, name, BT709, TRUE), \
  ROW (id##_2020, name, BT2020, FALSE)

static const GsNvbufFormat formats[] = {
  IN_ALL (NV12, "NV12"),
  IN_ALL (YUV420, "I420"),
  IN_ALL (NV12_10LE, "P010_10LE"),
  ROW (YUV422, "Y42B", BT601, FALSE),
#ifdef GS_HAVE_NVBUF_UYVY_2020
  IN_ALL (YUV444, "Y444"),
  IN_ALL (UYVY, "UYVY"),
#else
  ROW (YUV444, "Y444", BT601, FALSE),
  IN_601 (UYVY, "UYVY"),
#endif
  IN_601 (YUYV, "YUY2"),
  IN_601 (YVYU, "YVYU"),
  ROW (RGBA, "RGBA", BT601, TRUE),
  ROW (BGRx, "BGRx", BT601, TRUE),
  ROW (GRAY8, "GRAY8", BT601, TRUE),
};
/* clang-format on */

const GsNvbufFormat *
gs_nvbuf_format_find (NvBufSurfaceColorFormat id)
{
  for (guint i = 0; i < G_N_ELEMENTS (formats); i++) {
    if (formats[i].id == id)
      return &formats[i];
  }
  return NULL;
}

static int
distance (const GsNvbufFormat *format, const GsColour *colour)
{
  return 2 * (format->matrix != colour->matrix) + (format->full_range != colour->full_range);
}

const GsNvbufFormat *
gs_nvbuf_format_choose (const GsFormat *format, const GsColour *colour)
{
  const GsNvbufFormat *best = NULL;

  for (const GsNvbufFormat *row = formats; row < formats + G_N_ELEMENTS (formats); row++) {
    if (g_str_equal (row->name, format->name) &&
        (!best || distance (row, colour) < distance (best, colour)))
      best = row;
  }
  return best;
}

GstVideoColorimetry
gs_nvbuf_format_get_colorimetry (const GsNvbufFormat *format)
{
  static const char *const standards[] = {
    [GS_MATRIX_BT601] = GST_VIDEO_COLORIMETRY_BT601,
    [GS_MATRIX_BT709] = GST_VIDEO_COLORIMETRY_BT709,
    [GS_MATRIX_BT2020] = GST_VIDEO_COLORIMETRY_BT2020_10,
  };
  GstVideoColorimetry colorimetry;

  gst_video_colorimetry_from_string (&colorimetry, standards[format->matrix]);
  if (format->full_range)
    colorimetry.range = GST_VIDEO_COLOR_RANGE_0_255;
  return colorimetry;
}
