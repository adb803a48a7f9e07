#include "core/memory/layout.h"

static gboolean
check_meta (
    const GstVideoMeta *meta, const GstVideoInfo *info, const GsFrameDesc *desc, GError **error)
{
  if (meta->format == GST_VIDEO_INFO_FORMAT (info) && meta->n_planes == desc->format->n_planes &&
      meta->width >= (guint) desc->width && meta->height >= (guint) desc->height)
    return TRUE;
  return gs_fail (error, GS_ERROR_INVALID,
      "a buffer's video meta says %s %ux%u, but the caps %s %dx%d",
      gst_video_format_to_string (meta->format), meta->width, meta->height, desc->format->name,
      desc->width, desc->height);
}

gboolean
gst_gpuseg_layout_read (GstGpusegLayout *layout, GstBuffer *buffer, const GstVideoInfo *info,
    const GsFrameDesc *desc, GError **error)
{
  const GstVideoMeta *meta = gst_buffer_get_video_meta (buffer);
  gsize size = gst_buffer_get_size (buffer);

  if (meta && !check_meta (meta, info, desc, error))
    return FALSE;

  layout->n_planes = desc->format->n_planes;
  for (guint p = 0; p < layout->n_planes; p++) {
    gsize offset = meta ? meta->offset[p] : info->offset[p];
    int stride = meta ? meta->stride[p] : info->stride[p];
    gsize row = gs_format_row_bytes (desc->format, p, desc->width);
    if (stride < (gssize) row)
      return gs_fail (error, GS_ERROR_INVALID,
          "a buffer's stride of %d is less than the %" G_GSIZE_FORMAT " bytes of a %s row", stride,
          row, desc->format->name);

    gsize span = (gsize) stride * (gs_format_plane_rows (desc->format, p, desc->height) - 1) + row;
    if (offset > size || span > size - offset)
      return gs_fail (error, GS_ERROR_INVALID,
          "a buffer of %" G_GSIZE_FORMAT " bytes is too short for its caps, %s %dx%d", size,
          desc->format->name, desc->width, desc->height);
    layout->planes[p].offset = offset;
    layout->planes[p].stride = stride;
    layout->planes[p].size = span;
  }
  return TRUE;
}

gboolean
gst_gpuseg_layout_is_default (GstBuffer *buffer, const GstVideoInfo *info)
{
  const GstVideoMeta *meta = gst_buffer_get_video_meta (buffer);

  for (guint p = 0; meta && p < GST_VIDEO_INFO_N_PLANES (info); p++) {
    if (meta->offset[p] != info->offset[p] || meta->stride[p] != info->stride[p])
      return FALSE;
  }
  return TRUE;
}
