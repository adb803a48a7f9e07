/* gpuwarp and gpuresize in pipelines, on every back end: the pixels. */
#include <math.h>
#include <string.h>

#include "gst/harness.h"
#include "image/format.h"

static int
paint_noise (int component, int x, int y, gconstpointer data)
{
  guint32 hash = (x * 73856093U) ^ (y * 19349663U) ^ (component * 83492791U);

  return (hash ^ hash >> 13) * 2654435761U >> 24;
}

static int
paint_ramp (int component, int x, int y, gconstpointer data)
{
  return 10 * (x + 1);
}

/* Takes @frame. */
static GstSample *
process (GsDevice *device, const char *elements, GstSample *frame)
{
  g_autoptr (GsRig) rig = gs_rig_new (device, "%s", elements);

  return gs_rig_process (rig, frame);
}

static void
test_pixel_centres (GsDevice *device, gconstpointer data)
{
  static const struct {
    const char *elements;
    int width, row[8];
  } cases[] = {
    { "gpuresize ! video/x-raw,width=4,height=1", 4, { 15, 35, 55, 75 } },
    { "gpuresize method=nearest-neighbour ! video/x-raw,width=4,height=1", 4, { 20, 40, 60, 80 } },
    { "gpuresize crop=\"<2,0,3,1>\"", 3, { 30, 40, 50 } },
    { "gpuwarp matrix=\"<1,0,0,0,1,0>\"", 8, { 10, 20, 30, 40, 50, 60, 70, 80 } },
    { "gpuwarp matrix=\"<1,0,2,0,1,0>\"", 8, { 30, 40, 50, 60, 70, 80, 0, 0 } },
    { "gpuwarp matrix=\"<-2,0,-4,0,-2,0,0,0,-2>\"", 8, { 30, 40, 50, 60, 70, 80, 0, 0 } },
    { "gpuwarp matrix=\"<1,0,2,0,1,0>\" matrix-direction=input-to-output border-color=0xFF070707",
        8, { 7, 7, 10, 20, 30, 40, 50, 60 } },
    { "gpuwarp translation-x=0.5", 8, { 5, 15, 25, 35, 45, 55, 65, 75 } },
    { "gpuwarp translation-x=-2 off-edge-pixels=clamp", 8, { 30, 40, 50, 60, 70, 80, 80, 80 } },
    { "gpuwarp translation-x=-2 off-edge-pixels=wrap", 8, { 30, 40, 50, 60, 70, 80, 10, 20 } },
    { "gpuwarp translation-x=-2 off-edge-pixels=mirror", 8, { 30, 40, 50, 60, 70, 80, 70, 60 } },
    { "gpuwarp rotation=180 translation-x=1", 8, { 0, 80, 70, 60, 50, 40, 30, 20 } },
    { "gpuwarp zoom=5", 8, { 38, 40, 42, 44, 46, 48, 50, 52 } },
    { "gpuwarp corners=\"<1,0,4,0,4,1,1,1>\" ! video/x-raw,width=4", 4, { 20, 30, 40, 50 } },
    /* The horizon is at x = 4, and what lies behind it is border even when edges clamp. */
    { "gpuwarp matrix=\"<1,0,0,0,1,0,-0.25,0,1>\" off-edge-pixels=clamp", 8,
        { 10, 23, 50, 80, 0, 0, 0, 0 } },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_test_message ("%s", cases[i].elements);
    g_autoptr (GstSample) out = process (device, cases[i].elements,
        gs_sample_paint ("format=GRAY8,width=8,height=1", paint_ramp, NULL));
    GstVideoFrame frame;
    gs_sample_map (out, &frame);
    g_assert_cmpint (frame.info.width, ==, cases[i].width);
    for (int x = 0; x < cases[i].width; x++)
      g_assert_cmpint (gs_frame_at (&frame, 0, x, 0), ==, cases[i].row[x]);
    gst_video_frame_unmap (&frame);
  }
}

static void
test_range_and_matrix (GsDevice *device, gconstpointer data)
{
  static const struct {
    const char *colorimetry;
    int yuv[4], rgb[3];
  } cases[] = {
    { "bt601", { 16, 128, 128 }, { 0, 0, 0 } },
    { "1:4:0:0", { 16, 128, 128 }, { 16, 16, 16 } },
    { "bt709", { 51, 109, 212 }, { 191, 0, 0 } },
    { "bt601", { 65, 100, 212 }, { 191, 0, 0 } },
    { "1:0:0:0", { 16, 128, 128 }, { 16, 16, 16 } },
  };
  /* The second converts after the frame has grown past the height where defaults change. */
  static const char *const pipelines[] = { "gpuwarp zoom=2 ! video/x-raw,format=RGB",
    "gpuresize ! video/x-raw,format=NV12,height=720 ! gpuresize ! video/x-raw,format=RGB" };

  for (guint i = 0; i < 2 * G_N_ELEMENTS (cases); i++) {
    g_autofree char *fields = g_strdup_printf (
        "format=NV12,width=16,height=480,colorimetry=(string)%s", cases[i / 2].colorimetry);
    g_autoptr (GstSample) out = process (
        device, pipelines[i % 2], gs_sample_paint (fields, gs_paint_flat, cases[i / 2].yuv));
    for (int c = 0; c < 3; c++)
      g_assert_cmpint (ABS (gs_sample_at (out, c, 8, 240) - cases[i / 2].rgb[c]), <=, 2);
  }
}

static int
paint_chroma_step (int component, int x, int y, gconstpointer data)
{
  return component != 1 ? 128 : x < 8 ? 64 : 192;
}

static void
test_chroma_siting (GsDevice *device, gconstpointer data)
{
  static const struct {
    const char *fields;
    int u[3];
  } cases[] = {
    { "format=NV12,width=16,height=4,chroma-site=mpeg2", { 64, 128, 192 } },
    { "format=NV12,width=16,height=4,chroma-site=jpeg", { 64, 96, 160 } },
  };
  static const char *const pipelines[] = { "gpuresize ! video/x-raw,format=Y444",
    "gpuwarp ! video/x-raw,format=Y444" };

  for (guint i = 0; i < 4; i++) {
    g_autoptr (GstSample) out = process (
        device, pipelines[i % 2], gs_sample_paint (cases[i / 2].fields, paint_chroma_step, NULL));
    for (int n = 0; n < 12; n++)
      g_assert_cmpint (
          ABS (gs_sample_at (out, 1, 6 + n % 3, n / 3) - cases[i / 2].u[n % 3]), <=, 1);
    g_assert_cmpint (gs_sample_at (out, 1, 15, 3), ==, 192);
  }
}

/* Copies @packed into rows with @padding bytes of 0xFF, in one memory or in one for each plane. */
static GstSample *
pad_rows (GstSample *packed, int padding, gboolean split)
{
  g_autoptr (GstBuffer) buffer = gst_buffer_new ();
  GstVideoFrame from, to;

  gs_sample_map (packed, &from);
  GstVideoInfo info = from.info;
  for (guint p = 0; p < info.finfo->n_planes; p++) {
    info.stride[p] += padding;
    info.offset[p] = gst_buffer_get_size (buffer);
    gst_buffer_append_memory (buffer,
        gst_allocator_alloc (NULL, info.stride[p] * GST_VIDEO_INFO_COMP_HEIGHT (&info, p), NULL));
  }
  if (!split)
    gst_buffer_replace_all_memory (buffer, gst_buffer_get_all_memory (buffer));
  gst_buffer_memset (buffer, 0, 0xFF, gst_buffer_get_size (buffer));
  gst_buffer_add_video_meta_full (buffer, 0, info.finfo->format, info.width, info.height,
      info.finfo->n_planes, info.offset, info.stride);
  g_assert_true (gst_video_frame_map (&to, &from.info, buffer, GST_MAP_WRITE));
  g_assert_true (gst_video_frame_copy (&to, &from));
  gst_video_frame_unmap (&to);
  gst_video_frame_unmap (&from);
  return gst_sample_new (buffer, gst_sample_get_caps (packed), NULL, NULL);
}

static void
test_padded_rows (GsDevice *device, gconstpointer data)
{
  static const char *const frames[] = { "format=I420,width=1456,height=1088",
    "format=RGB,width=257,height=257", "format=NV12,width=321,height=241",
    "format=NV12,width=1,height=1" };
  static const char *const pipelines[] = { "gpuwarp rotation=7",
    "gpuresize ! video/x-raw,width=100,height=77", "gpuresize" };

  for (guint i = 0; i < G_N_ELEMENTS (frames) * G_N_ELEMENTS (pipelines); i++) {
    g_autoptr (GsRig) rig = gs_rig_new (device, "%s", pipelines[i % 3]);
    g_autoptr (GstSample) packed = gs_sample_paint (frames[i / 3], paint_noise, NULL);
    g_autoptr (GstSample) expected = gs_rig_process (rig, gst_sample_ref (packed));
    for (int split = 0; split < 2; split++) {
      g_autoptr (GstSample) out = gs_rig_process (rig, pad_rows (packed, 16, split));
      g_assert_cmpint (gs_sample_difference (out, expected), ==, 0);
    }
  }
}

static void
test_changing_caps (GsDevice *device, gconstpointer data)
{
  static const char elements[] =
      "gpuwarp rotation=5 ! gpuresize ! video/x-raw,width=160,height=120";
  static const int sizes[][2] = { { 640, 480 }, { 1920, 1080 }, { 321, 241 } };
  int switches = gs_test_compiles_slowly (device) ? 12 : 100;
  g_autoptr (GsRig) rig = gs_rig_new (device, "%s", elements);
  GstSample *in[6], *fresh[6];

  for (int i = 0; i < 6; i++) {
    g_autofree char *fields = g_strdup_printf (
        "format=%s,width=%d,height=%d", i % 2 ? "RGBA" : "NV12", sizes[i % 3][0], sizes[i % 3][1]);
    in[i] = gs_sample_paint (fields, paint_noise, NULL);
    fresh[i] = process (device, elements, gst_sample_ref (in[i]));
  }
  for (int i = 0; i < switches; i++) {
    for (int n = 0; n < 5; n++)
      gs_rig_push (rig, gst_sample_ref (in[i % 6]));
    for (int n = 0; n < 5; n++) {
      g_autoptr (GstSample) out = gs_rig_pull (rig, "out");
      g_assert_cmpint (gs_sample_difference (out, fresh[i % 6]), ==, 0);
    }
  }
  for (int i = 0; i < 6; i++) {
    gst_sample_unref (in[i]);
    gst_sample_unref (fresh[i]);
  }
}

static int
paint_moving_ramp (int component, int x, int y, gconstpointer frame)
{
  return (x + GPOINTER_TO_INT (frame)) % 256;
}

static void
test_branches_keep_their_matrices (GsDevice *device, gconstpointer data)
{
  g_autoptr (GString) text = g_string_new ("appsrc name=in format=time ! tee name=t");

  for (int shift = 1; shift <= 4; shift++) {
    g_string_append_printf (text,
        " t. ! queue ! gpuwarp matrix=\"<1,0,%d,0,1,0>\" ! appsink name=out%d sync=false", shift,
        shift);
  }
  g_autoptr (GsRig) rig = gs_rig_parse (device, "%s", text->str);
  gs_rig_start (rig);
  for (int n = 0; n < 1000; n++) {
    gs_rig_push (rig,
        gs_sample_paint ("format=GRAY8,width=64,height=8", paint_moving_ramp, GINT_TO_POINTER (n)));
  }
  for (int i = 0; i < 4000; i++) {
    int n = i / 4, shift = 1 + i % 4;
    char name[] = { 'o', 'u', 't', '0' + shift, 0 };
    g_autoptr (GstSample) out = gs_rig_pull (rig, name);
    GstVideoFrame frame;
    gs_sample_map (out, &frame);
    for (int p = 0; p < 64 * 8; p++) {
      int x = p % 64 + shift;
      g_assert_cmpint (gs_frame_at (&frame, 0, p % 64, p / 64), ==, x < 64 ? (x + n) % 256 : 0);
    }
    gst_video_frame_unmap (&frame);
  }
}

static int
paint_disc (int component, int x, int y, gconstpointer data)
{
  return hypot (x - 99.5, y - 99.5) <= 10 ? 255 : 0;
}

static void
test_wide_fisheye (GsDevice *device, gconstpointer data)
{
  g_autofree char *path = gs_test_source_path ("tests/image/data/wide-fisheye.yaml");
  g_autoptr (GsRig) rig = gs_rig_new (device, "gpuwarp name=w");
  g_auto (GValue) camera = G_VALUE_INIT;
  double area = 0, moments[2] = { 0 };
  GstVideoFrame frame;

  gs_rig_set (rig, "w", "calibration-file", path);
  g_autoptr (GstSample) out =
      gs_rig_process (rig, gs_sample_paint ("format=GRAY8,width=200,height=200", paint_disc, NULL));
  gs_sample_map (out, &frame);
  for (int i = 0; i < 200 * 200; i++) {
    double cover = gs_frame_at (&frame, 0, i % 200, i / 200) / 255.0;
    area += cover;
    moments[0] += cover * (i % 200);
    moments[1] += cover * (i / 200);
  }
  gst_video_frame_unmap (&frame);
  g_assert_cmpfloat_with_epsilon (sqrt (area / G_PI), 10, 1);
  g_assert_cmpfloat_with_epsilon (moments[0] / area, 99.5, 0.05);
  g_assert_cmpfloat_with_epsilon (moments[1] / area, 99.5, 0.05);

  gs_rig_set (rig, "w", "output-fov", "90");
  gst_sample_unref (gs_rig_process (rig, gst_sample_ref (out)));
  g_object_get_property (G_OBJECT (gs_rig_element (rig, "w")), "output-camera-matrix", &camera);
  for (int i = 0; i < 9; i++) {
    g_assert_cmpfloat_with_epsilon (g_value_get_double (gst_value_array_get_value (&camera, i)),
        ((const double[]){ 100, 0, 99.5, 0, 100, 99.5, 0, 0, 1 })[i], 1e-9);
  }
}

static void
test_quarter_turns (GsDevice *device, gconstpointer data)
{
  g_autoptr (GstSample) in = gs_sample_paint (
      "format=NV12,width=35,height=18,chroma-site=mpeg2,pixel-aspect-ratio=4/3", paint_noise, NULL);
  g_autoptr (GstSample) turned =
      process (device, "gpuwarp rotation=90 expand=true", gst_sample_ref (in));
  g_autoptr (GstSample) back = process (device,
      "gpuwarp rotation=-90 expand=true ! gpuwarp rotation=180 ! gpuwarp rotation=540",
      gst_sample_ref (turned));

  /* Anticlockwise: the top right corner goes to the top left. */
  for (int c = 0; c < 3; c++)
    g_assert_cmpint (gs_sample_at (turned, c, 0, 0), ==, gs_sample_at (in, c, 34, 0));
  g_assert_cmpint (gs_sample_difference (in, back), ==, 0);
}

static void
test_live_changes_compile_nothing (GsDevice *device, gconstpointer data)
{
  static const char *const changes[][3] = { { "w", "rotation", "30" },
    { "w", "matrix", "<1,0.1,0,0,1,0,0.001,0,1>" }, { "w", "corners", "<3,2,60,5,58,44,1,40>" },
    { "r", "crop", "<4,4,40,30>" }, { "r", "crop", "<9,3,40,30>" }, { "r", "crop", "<1,2,20,21>" },
    { "w", "expand", "true" }, { "w", "zoom", "1.5" }, { "w", "border-color", "0xFF00FF00" } };
  g_autoptr (GstSample) in = gs_sample_paint ("format=NV12,width=64,height=48", paint_noise, NULL);
  g_autoptr (GsRig) rig = gs_rig_new (device, "gpuwarp name=w ! gpuresize name=r");

  gst_sample_unref (gs_rig_process (rig, gst_sample_ref (in)));
  for (guint i = 0; i < G_N_ELEMENTS (changes); i++) {
    guint builds = gs_device_counters ().builds;
    gs_rig_set (rig, changes[i][0], changes[i][1], changes[i][2]);
    g_autoptr (GstSample) out = gs_rig_process (rig, gst_sample_ref (in));
    g_assert_cmpuint (gs_device_counters ().builds, ==, builds);

    g_autoptr (GsRig) fresh = gs_rig_new (device, "gpuwarp name=w ! gpuresize name=r");
    for (guint n = 0; n <= i; n++)
      gs_rig_set (fresh, changes[n][0], changes[n][1], changes[n][2]);
    g_autoptr (GstSample) expected = gs_rig_process (fresh, gst_sample_ref (in));
    g_assert_cmpint (gs_sample_difference (out, expected), ==, 0);
  }
}

static void
test_crop_meta (GsDevice *device, gconstpointer data)
{
  static const char *const pipelines[] = { "gpuresize", "gpuwarp rotation=20",
    "gpuresize crop=\"<2,2,20,10>\" ! video/x-raw,width=50,height=50" };
  g_autoptr (GstSample) whole =
      gs_sample_paint ("format=NV12,width=64,height=48", paint_noise, NULL);
  g_autoptr (GstSample) cut =
      process (device, "videocrop left=6 top=10 right=18 bottom=8", gst_sample_ref (whole));

  for (guint i = 0; i < G_N_ELEMENTS (pipelines); i++) {
    g_autoptr (GstBuffer) buffer = gst_buffer_copy (gst_sample_get_buffer (whole));
    GstVideoCropMeta *crop = gst_buffer_add_video_crop_meta (buffer);
    *crop = (GstVideoCropMeta){ crop->meta, 6, 10, 40, 30 };
    if (!gst_buffer_get_video_meta (buffer))
      gst_buffer_add_video_meta (buffer, 0, GST_VIDEO_FORMAT_NV12, 64, 48);
    g_autoptr (GstSample) out = process (
        device, pipelines[i], gst_sample_new (buffer, gst_sample_get_caps (cut), NULL, NULL));
    g_autoptr (GstSample) expected = process (device, pipelines[i], gst_sample_ref (cut));
    g_assert_cmpint (gs_sample_difference (out, expected), ==, 0);
    g_assert_null (gst_buffer_get_video_crop_meta (gst_sample_get_buffer (out)));
  }
}

static void
test_transparent_border (GsDevice *device, gconstpointer data)
{
  g_autoptr (GstSample) out =
      process (device, "gpuwarp translation-x=4.5 border-color=0 ! video/x-raw,format=RGBA",
          gs_sample_paint ("format=NV12,width=16,height=4", paint_noise, NULL));

  g_assert_cmpint (gs_sample_at (out, 3, 3, 1), ==, 0);
  g_assert_cmpint (gs_sample_at (out, 3, 4, 1), ==, 128);
  g_assert_cmpint (gs_sample_at (out, 3, 5, 1), ==, 255);
}

static void
test_coloured_border_of_grey (GsDevice *device, gconstpointer data)
{
  static const int grey[4] = { 100 },
                   expected[3][3] = { { 255, 0, 0 }, { 178, 50, 50 }, { 100, 100, 100 } };
  g_autoptr (GsRig) rig =
      gs_rig_new (device, "gpuwarp name=w translation-x=4.5 ! video/x-raw,format=RGB");

  for (int is_red = 0; is_red < 2; is_red++) {
    gs_rig_set (rig, "w", "border-color", is_red ? "0xFFFF0000" : "0xFF000000");
    g_autoptr (GstSample) out = gs_rig_process (
        rig, gs_sample_paint ("format=GRAY8,width=16,height=4", gs_paint_flat, grey));
    for (int i = 0; is_red && i < 9; i++)
      g_assert_cmpint (
          ABS (gs_sample_at (out, i % 3, 3 + i / 3, 1) - expected[i / 3][i % 3]), <=, 1);
  }
}

/* Our table of formats, against GStreamer's. */
static void
test_format_table (void)
{
  const GsFormat *format;

  for (guint i = 0; (format = gs_format_nth (i)); i++) {
    const GstVideoFormatInfo *info =
        gst_video_format_get_info (gst_video_format_from_string (format->name));
    g_assert_cmpuint (format->n_planes, ==, info->n_planes);
    g_assert_cmpint (gs_format_has_alpha (format), ==, !!GST_VIDEO_FORMAT_INFO_HAS_ALPHA (info));
    g_assert_cmpint (format->model == GS_MODEL_RGB, ==, !!GST_VIDEO_FORMAT_INFO_IS_RGB (info));
    for (guint c = 0; c < info->n_components; c++) {
      GsComponent expected = { info->depth[c], info->plane[c], info->poffset[c],
        info->pixel_stride[c], info->w_sub[c], info->h_sub[c], info->shift[c] };
      /* GStreamer gives the offset of P010's V in samples, and all others in bytes. */
      if (info->format == GST_VIDEO_FORMAT_P010_10LE && c == 2)
        expected.offset = 2;
      g_assert_cmpmem (&format->components[c], sizeof expected, &expected, sizeof expected);
    }
  }
}

int
main (int argc, char **argv)
{
  gs_rig_init (&argc, &argv);
  g_test_add_func ("/geometry/format-table", test_format_table);
  gs_test_add_per_backend ("/geometry/pixel-centres", test_pixel_centres, NULL);
  gs_test_add_per_backend ("/geometry/range-and-matrix", test_range_and_matrix, NULL);
  gs_test_add_per_backend ("/geometry/chroma-siting", test_chroma_siting, NULL);
  gs_test_add_per_backend ("/geometry/padded-rows", test_padded_rows, NULL);
  gs_test_add_per_backend ("/geometry/changing-caps", test_changing_caps, NULL);
  gs_test_add_per_backend ("/geometry/branches", test_branches_keep_their_matrices, NULL);
  gs_test_add_per_backend ("/geometry/wide-fisheye", test_wide_fisheye, NULL);
  gs_test_add_per_backend ("/geometry/quarter-turns", test_quarter_turns, NULL);
  gs_test_add_per_backend ("/geometry/live-changes", test_live_changes_compile_nothing, NULL);
  gs_test_add_per_backend ("/geometry/crop-meta", test_crop_meta, NULL);
  gs_test_add_per_backend ("/geometry/transparent-border", test_transparent_border, NULL);
  gs_test_add_per_backend ("/geometry/coloured-border-of-grey", test_coloured_border_of_grey, NULL);
  return g_test_run ();
}
