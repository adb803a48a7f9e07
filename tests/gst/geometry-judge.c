/* Puts one frame through a pipeline on the CPU, for test_peers.py.
 *
 * usage: tool-image-judge CAPS ELEMENTS <frame >result
 *
 * If one element is named "ours", the reference's result for the same work follows the pipeline's.
 * That needs an output of 8 bits. */
#include <math.h>
#include <stdio.h>

#include "elements/geometry.h"
#include "gst/harness.h"
#include "image/reference.h"

static void
overwrite_with_reference (const GstGpusegGeometry *ours, GstSample *in, GstVideoFrame *out)
{
  const GstVideoInfo *info = &ours->parent.in_info;
  g_autofree guint8 *bytes = g_malloc (info->size);
  GsBuffer buffer = gs_buffer_wrap (bytes, info->size);
  GsFrame frame = { 0 };

  gst_buffer_extract (gst_sample_get_buffer (in), 0, bytes, info->size);
  for (guint p = 0; p < info->finfo->n_planes; p++)
    frame.planes[p] = (GsPlane){ &buffer, info->offset[p], info->stride[p] };
  for (guint c = 0; c < out->info.finfo->n_components; c++) {
    for (int y = 0; y < GST_VIDEO_FRAME_COMP_HEIGHT (out, c); y++) {
      guint8 *row = GST_VIDEO_FRAME_COMP_DATA (out, c) + y * GST_VIDEO_FRAME_COMP_STRIDE (out, c);
      for (int x = 0; x < GST_VIDEO_FRAME_COMP_WIDTH (out, c); x++) {
        row[x * GST_VIDEO_FRAME_COMP_PSTRIDE (out, c)] =
            lround (gs_reference_sample (&ours->config, &frame, &ours->geometry, c, x, y, NULL));
      }
    }
  }
}

int
main (int argc, char **argv)
{
  GstVideoFrame frame;
  GstMapInfo map;

  g_assert_cmpint (argc, ==, 3);
  g_setenv ("GPUSEG_BACKEND", "cpu", TRUE);
  gst_init (NULL, NULL);
  gst_gpuseg_register (NULL);

  g_autoptr (GstSample) in = gs_sample_paint (argv[1], gs_paint_flat, (const int[4]){ 0 });
  g_assert_true (gst_buffer_map (gst_sample_get_buffer (in), &map, GST_MAP_WRITE));
  g_assert_cmpuint (fread (map.data, 1, map.size, stdin), ==, map.size);
  gst_buffer_unmap (gst_sample_get_buffer (in), &map);

  g_autoptr (GsRig) rig = gs_rig_new (NULL, "%s", argv[2]);
  g_autoptr (GstSample) out = gs_rig_process (rig, gst_sample_ref (in));
  g_autoptr (GstElement) ours = gst_bin_get_by_name (GST_BIN (rig->pipeline), "ours");
  g_autoptr (GstBuffer) copy = gst_buffer_copy_deep (gst_sample_get_buffer (out));
  GstVideoInfo info;
  g_assert_true (gst_video_info_from_caps (&info, gst_sample_get_caps (out)));
  g_assert_true (gst_video_frame_map (&frame, &info, copy, GST_MAP_READWRITE));
  g_assert_cmpuint (fwrite (frame.data[0], 1, info.size, stdout), ==, info.size);
  if (ours) {
    overwrite_with_reference ((GstGpusegGeometry *) ours, in, &frame);
    g_assert_cmpuint (fwrite (frame.data[0], 1, info.size, stdout), ==, info.size);
  }
  gst_video_frame_unmap (&frame);
  return 0;
}
