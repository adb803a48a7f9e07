#include "gst/toys.h"

#include "core/gpuseg.h"

const int gs_red[4] = { 255, 0, 0, 255 }, gs_green[4] = { 0, 255, 0, 255 };
const int gs_blue[4] = { 0, 0, 255, 255 }, gs_black[4] = { 0, 0, 0, 255 };
const int gs_red_yuv[4] = { 81, 90, 240, 255 }, gs_green_yuv[4] = { 145, 54, 34, 255 };
const int gs_blue_yuv[4] = { 41, 240, 110, 255 };

const char *
gs_toy (const char *name)
{
  g_autofree char *relative = g_strdup_printf ("gst/toy-%s.onnx", name);
  g_autofree char *path = gs_test_built_path (relative);
  return g_intern_string (path);
}

int
gs_scene_distance (const GsScene *scene, int x, int y)
{
  int across = MAX (scene->x - x, x - (scene->x + scene->width - 1));
  int down = MAX (scene->y - y, y - (scene->y + scene->height - 1));
  return MAX (across, down);
}

int
gs_paint_scene (int component, int x, int y, gconstpointer data)
{
  const GsScene *scene = data;

  if (gs_scene_distance (scene, x, y) <= 0)
    return scene->inside[component];
  return (scene->other && (x / 2 + y / 2) % 2 ? scene->other : scene->outside)[component];
}

GstSample *
gs_scene_sample (const GsScene *scene, const char *format, int width, int height)
{
  const GstVideoFormatInfo *info =
      gst_video_format_get_info (gst_video_format_from_string (format));
  g_autofree char *fields = g_strdup_printf ("format=%s,width=%d,height=%d%s", format, width,
      height, GST_VIDEO_FORMAT_INFO_IS_YUV (info) ? ",colorimetry=bt601,chroma-site=jpeg" : "");
  return gs_sample_paint (fields, gs_paint_scene, scene);
}

GstSample *
gs_sample_mask (GstSample *frame, const char *field)
{
  GstCustomMeta *meta = gst_gpuseg_mask_meta_find (gst_sample_get_buffer (frame), NULL);
  g_assert_nonnull (meta);

  GstBuffer *mask = g_str_equal (field, "labels") ? gst_gpuseg_mask_meta_get_labels (meta)
                                                  : gst_gpuseg_mask_meta_get_matte (meta);
  const GstVideoMeta *layout = gst_buffer_get_video_meta (mask);
  GstVideoInfo info;
  g_assert_cmpint (layout->format, ==, GST_VIDEO_FORMAT_GRAY8);
  gst_video_info_set_format (&info, layout->format, layout->width, layout->height);
  g_autoptr (GstCaps) caps = gst_video_info_to_caps (&info);
  return gst_sample_new (mask, caps, NULL, NULL);
}
