/* Test frames, laid out by GStreamer's format table and not by ours. */
#include "gst/harness.h"

static guint8 *
locate (const GstVideoFrame *frame, int c, int x, int y)
{
  const GstVideoFormatInfo *format = frame->info.finfo;
  /* GStreamer 1.22's table puts P010's V at byte 1, where its own converters read byte 2. */
  const int correction = format->depth[c] > 8 ? format->poffset[c] % 2 : 0;
  return (guint8 *) GST_VIDEO_FRAME_COMP_DATA (frame, c) + correction +
      (gsize) (y >> format->h_sub[c]) * GST_VIDEO_FRAME_COMP_STRIDE (frame, c) +
      (x >> format->w_sub[c]) * format->pixel_stride[c];
}

int
gs_frame_at (const GstVideoFrame *frame, int c, int x, int y)
{
  const GstVideoFormatInfo *format = frame->info.finfo;
  const guint8 *data = locate (frame, c, x, y);
  return format->depth[c] > 8 ? GST_READ_UINT16_LE (data) >> format->shift[c] : *data;
}

static void
paint_component (GstVideoFrame *frame, int c, GsPaintFunc paint, gconstpointer data)
{
  const GstVideoFormatInfo *format = frame->info.finfo;

  for (int y = 0; y < frame->info.height; y += 1 << format->h_sub[c]) {
    for (int x = 0; x < frame->info.width; x += 1 << format->w_sub[c]) {
      int value = paint (c, x, y, data);
      if (format->depth[c] > 8)
        GST_WRITE_UINT16_LE (locate (frame, c, x, y), value << format->shift[c]);
      else
        *locate (frame, c, x, y) = value;
    }
  }
}

GstSample *
gs_sample_paint (const char *fields, GsPaintFunc paint, gconstpointer data)
{
  g_autofree char *text = g_strconcat ("video/x-raw,framerate=30/1,", fields, NULL);
  g_autoptr (GstCaps) caps = gst_caps_from_string (text);
  GstVideoInfo info;
  GstVideoFrame frame;

  g_assert_true (gst_video_info_from_caps (&info, caps));
  g_autoptr (GstBuffer) buffer = gst_buffer_new_allocate (NULL, info.size, NULL);
  gst_buffer_memset (buffer, 0, 0xff, info.size);
  g_assert_true (gst_video_frame_map (&frame, &info, buffer, GST_MAP_WRITE));
  for (guint c = 0; c < info.finfo->n_components; c++)
    paint_component (&frame, c, paint, data);
  gst_video_frame_unmap (&frame);
  return gst_sample_new (buffer, caps, NULL, NULL);
}

int
gs_paint_flat (int component, int x, int y, gconstpointer data)
{
  return ((const int *) data)[component];
}

void
gs_sample_map (GstSample *sample, GstVideoFrame *frame)
{
  GstVideoInfo info;
  g_assert_true (gst_video_info_from_caps (&info, gst_sample_get_caps (sample)));
  g_assert_true (gst_video_frame_map (frame, &info, gst_sample_get_buffer (sample), GST_MAP_READ));
}

int
gs_sample_at (GstSample *sample, int component, int x, int y)
{
  GstVideoFrame frame;
  gs_sample_map (sample, &frame);
  int value = gs_frame_at (&frame, component, x, y);
  gst_video_frame_unmap (&frame);
  return value;
}

int
gs_sample_difference (GstSample *a, GstSample *b)
{
  GstVideoFrame first, second;
  int largest = 0;

  gs_sample_map (a, &first);
  gs_sample_map (b, &second);
  g_assert_true (first.info.finfo == second.info.finfo);
  g_assert_cmpint (first.info.width, ==, second.info.width);
  g_assert_cmpint (first.info.height, ==, second.info.height);
  for (guint c = 0; c < first.info.finfo->n_components; c++) {
    for (int y = 0; y < first.info.height; y++) {
      for (int x = 0; x < first.info.width; x++) {
        int difference = gs_frame_at (&first, c, x, y) - gs_frame_at (&second, c, x, y);
        largest = MAX (largest, ABS (difference));
      }
    }
  }
  gst_video_frame_unmap (&second);
  gst_video_frame_unmap (&first);
  return largest;
}
