/* Pushes raw frames through gpusegment with appsrc, and reads each one's mask from appsink.
 *
 *   read-mask WIDTH HEIGHT [MODEL] <frames.rgba
 *
 * For each frame it prints the box around the foreground, in the frame's pixels. */
#include <gst/app/app.h>
#include <gst/gpuseg/gpuseg.h>
#include <gst/video/video.h>
#include <stdio.h>
#include <stdlib.h>

static gboolean
print_box (GstBuffer *frame)
{
  GstCustomMeta *meta = gst_gpuseg_mask_meta_find (frame, NULL);
  GstBuffer *matte = gst_gpuseg_mask_meta_get_matte (meta);
  const GstVideoMeta *layout = gst_buffer_get_video_meta (matte);
  int left = G_MAXINT, top = G_MAXINT, right = -1, bottom = -1;
  GstMapInfo map;

  /* This waits for the device, and downloads the mask alone. */
  if (!gst_buffer_map (matte, &map, GST_MAP_READ))
    return FALSE;
  for (int y = 0; y < (int) layout->height; y++) {
    const guint8 *row = map.data + layout->offset[0] + (gsize) y * layout->stride[0];
    for (int x = 0; x < (int) layout->width; x++) {
      if (row[x] >= 128) {
        left = MIN (left, x);
        right = MAX (right, x);
        top = MIN (top, y);
        bottom = y;
      }
    }
  }
  gst_buffer_unmap (matte, &map);
  if (right < 0) {
    puts ("nothing");
    return TRUE;
  }

  /* The matrix leads from the frame to the mask. Straight after gpusegment it only scales and
   * shifts. It maps pixel centres, and a pixel's edges lie half a pixel from its centre. */
  double m[9];
  gst_gpuseg_mask_meta_get_matrix (meta, m);
  printf ("x %.1f y %.1f width %.1f height %.1f\n", (left - 0.5 - m[2]) / m[0] + 0.5,
      (top - 0.5 - m[5]) / m[4] + 0.5, (right + 1 - left) / m[0], (bottom + 1 - top) / m[4]);
  return TRUE;
}

/* An error does not wake appsink, so the bus is read between short waits. */
static GstSample *
pull (GstElement *pipeline, GstElement *sink, GError **error)
{
  g_autoptr (GstBus) bus = gst_element_get_bus (pipeline);

  for (;;) {
    g_autoptr (GstMessage) message = gst_bus_pop_filtered (bus, GST_MESSAGE_ERROR);
    if (message) {
      gst_message_parse_error (message, error, NULL);
      return NULL;
    }
    GstSample *sample = gst_app_sink_try_pull_sample (GST_APP_SINK (sink), GST_SECOND / 10);
    if (sample)
      return sample;
  }
}

static gboolean
process (GstElement *pipeline, int width, int height, GError **error)
{
  g_autoptr (GstElement) source = gst_bin_get_by_name (GST_BIN (pipeline), "source");
  g_autoptr (GstElement) sink = gst_bin_get_by_name (GST_BIN (pipeline), "sink");
  g_autoptr (GstCaps) caps = gst_caps_new_simple ("video/x-raw", "format", G_TYPE_STRING, "RGBA",
      "width", G_TYPE_INT, width, "height", G_TYPE_INT, height, NULL);
  const gsize size = (gsize) width * height * 4;

  gst_app_src_set_caps (GST_APP_SRC (source), caps);
  gst_element_set_state (pipeline, GST_STATE_PLAYING);
  for (;;) {
    g_autofree guint8 *pixels = g_malloc (size);
    const gsize got = fread (pixels, 1, size, stdin);
    if (got == 0)
      return TRUE;
    if (got < size) {
      g_set_error_literal (error, G_FILE_ERROR, G_FILE_ERROR_IO, "the input ends within a frame");
      return FALSE;
    }
    gst_app_src_push_buffer (
        GST_APP_SRC (source), gst_buffer_new_wrapped (g_steal_pointer (&pixels), size));

    g_autoptr (GstSample) sample = pull (pipeline, sink, error);
    if (!sample)
      return FALSE;
    if (!print_box (gst_sample_get_buffer (sample))) {
      g_set_error_literal (error, G_FILE_ERROR, G_FILE_ERROR_IO, "the device gave no mask");
      return FALSE;
    }
  }
}

int
main (int argc, char **argv)
{
  g_autoptr (GError) error = NULL;
  guint64 width, height;

  gst_init (&argc, &argv);
  if (argc < 3 || argc > 4 || !g_ascii_string_to_unsigned (argv[1], 10, 1, 16384, &width, NULL) ||
      !g_ascii_string_to_unsigned (argv[2], 10, 1, 16384, &height, NULL)) {
    fputs ("usage: read-mask WIDTH HEIGHT [MODEL] <frames.rgba\n", stderr);
    return 2;
  }

  /* A program that links the library need not have the plugin on GStreamer's path. */
  gst_gpuseg_register (NULL);
  g_autoptr (GstElement) pipeline = gst_parse_launch ("appsrc name=source format=time ! "
                                                      "gpusegment name=segment render=none ! "
                                                      "appsink name=sink sync=false",
      &error);
  if (!error) {
    gst_child_proxy_set (GST_CHILD_PROXY (pipeline), "segment::model-file", argv[3], NULL);
    process (pipeline, (int) width, (int) height, &error);
    gst_element_set_state (pipeline, GST_STATE_NULL);
  }
  if (error)
    fprintf (stderr, "read-mask: %s\n", error->message);
  return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
