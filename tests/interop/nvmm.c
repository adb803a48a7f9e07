/* memory:NVMM, against the mock Jetson of nvmm/mock.h. */
#include "core/element/base.h"
#include "interop/fixture.h"
#include "interop/nvmm/mock.h"

#include <dlfcn.h>

#define FEATURE "memory:NVMM"
#define NVMM "video/x-raw(" FEATURE ")"
#define TO_PITCH "nvvidconv bl-output=false ! " NVMM " ! "
#define TO_BLOCKS "nvvidconv ! " NVMM " ! "
#define TO_HOST " ! " NVMM " ! nvvidconv ! video/x-raw"
#define NV12 "format=NV12,width=66,height=18,colorimetry=bt601"
#define N_FRAMES 12
#define POOL_SIZE 4

static GsNvmmMock *mock;

typedef struct {
  GsTestDeviceFunc func;
  gconstpointer data;
} Case;

static void
run_case (GsDevice *device, gconstpointer data)
{
  const Case *self = data;

  *mock = (GsNvmmMock){ .default_type = NVBUF_MEM_SURFACE_ARRAY };
  self->func (device, self->data);
  for (int i = 0; i < 5000 && mock->live_surfaces; i++)
    g_usleep (1000);
  g_assert_cmpint (mock->live_surfaces, ==, 0);
}

/* All are pushed first, so the source waits on its four surfaces, and rewrites each at once. */
static void
expect_copies (GsRig *rig, const char *fields)
{
  for (int i = 0; i < N_FRAMES; i++)
    gs_rig_push (rig, gs_interop_frame (fields, i));
  for (int i = 0; i < N_FRAMES; i++)
    gs_interop_expect_frame (gs_rig_pull (rig, "out"), fields, i);
}

static void
test_in (GsDevice *device, gconstpointer source)
{
  g_autoptr (GsRig) rig =
      gs_rig_new (device, "%s queue ! copyframes name=e", (const char *) source);

  expect_copies (rig, NV12);
  g_assert_false (gs_interop_has_feature (rig, "e", "src", FEATURE));
  g_assert_cmpuint (gs_rig_stat (rig, "e", "uploads"), ==, 0);
  g_assert_cmpint (mock->registrations, ==, POOL_SIZE);

  /* Larger, and with no byte to spare behind either plane. */
  expect_copies (rig, "format=NV12,width=256,height=32");
}

static void
test_formats (GsDevice *device, gconstpointer data)
{
  static const char *const formats[] = { "NV12", "I420", "Y42B", "Y444", "UYVY", "YUY2", "YVYU",
    "RGBA", "BGRx", "GRAY8" };
  g_autoptr (GsRig) rig = gs_rig_new (device, TO_BLOCKS "copyframes name=e" TO_HOST);

  for (guint i = 0; i < G_N_ELEMENTS (formats); i++) {
    g_autofree char *fields = g_strdup_printf ("format=%s,width=260,height=6", formats[i]);
    expect_copies (rig, fields);
  }
  g_assert_cmpuint (gs_rig_stat (rig, "e", "uploads") + gs_rig_stat (rig, "e", "downloads"), ==, 0);

  /* nvvidconv gives ten bits only in NVMM. */
  g_autoptr (GsRig) deep = gs_rig_new (device, TO_BLOCKS "copyframes ! " NVMM " ! copyframes");
  expect_copies (deep, "format=P010_10LE,width=260,height=6");
}

/* DeepStream's memory on a discrete GPU. */
static void
test_device_memory (GsDevice *device, gconstpointer data)
{
  mock->default_type = NVBUF_MEM_CUDA_DEVICE;
  g_autoptr (GsRig) rig = gs_rig_new (device, TO_PITCH "copyframes" TO_HOST);

  expect_copies (rig, NV12);
  g_assert_cmpint (mock->registrations, ==, 0);
}

static void
test_tee (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_new (device,
      TO_BLOCKS "tee name=t ! queue ! copyframes ! appsink name=other sync=false wait-on-eos=false "
                "t. ! queue ! copyframes");

  expect_copies (rig, NV12);
  for (int i = 0; i < N_FRAMES; i++)
    gs_interop_expect_frame (gs_rig_pull (rig, "other"), NV12, i);
  g_assert_cmpint (mock->registrations, ==, POOL_SIZE);
}

static NvBufSurface *
surface_of (GstBuffer *buffer)
{
  GstMapInfo map;

  g_assert_true (gst_buffer_map (buffer, &map, GST_MAP_READ));
  g_assert_cmpuint (map.size, ==, sizeof (NvBufSurface));
  NvBufSurface *surface = (NvBufSurface *) map.data;
  gst_buffer_unmap (buffer, &map);
  return surface;
}

/* Each surface is dropped after its pipeline, on another thread than the one that registered it. */
static void
test_output_surfaces (GsDevice *device, gconstpointer data)
{
  static const struct {
    const char *colorimetry;
    NvBufSurfaceColorFormat format;
  } cases[] = { { "bt601", NVBUF_COLOR_FORMAT_NV12 }, { "bt709", NVBUF_COLOR_FORMAT_NV12_709 },
    { "1:4:0:0", NVBUF_COLOR_FORMAT_NV12_ER }, { "1:3:0:0", NVBUF_COLOR_FORMAT_NV12_709_ER } };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autofree char *fields =
        g_strconcat ("format=NV12,width=64,height=16,colorimetry=", cases[i].colorimetry, NULL);
    GsRig *rig = gs_rig_new (device, "copyframes ! " NVMM);
    g_autoptr (GstSample) frame = gs_rig_process (rig, gs_interop_frame (fields, 0));
    gs_rig_free (rig);

    GstBuffer *buffer = gst_sample_get_buffer (frame);
    const NvBufSurface *surface = surface_of (buffer);
    g_assert_true (GST_MEMORY_IS_NO_SHARE (gst_buffer_peek_memory (buffer, 0)));
    g_assert_cmpuint (surface->numFilled, ==, 1);
    g_assert_cmpint (surface->surfaceList->layout, ==, NVBUF_LAYOUT_PITCH);
    g_assert_cmpint (surface->surfaceList->colorFormat, ==, cases[i].format);
  }
}

/* The camera's caps name no colorimetry, and its surfaces say BT.601 even in high definition. */
static void
test_unnamed_colours (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_new (device, TO_BLOCKS "copyframes ! " NVMM);
  g_autoptr (GstSample) frame =
      gs_rig_process (rig, gs_interop_frame ("format=NV12,width=16,height=720", 0));

  g_assert_cmpint (surface_of (gst_sample_get_buffer (frame))->surfaceList->colorFormat, ==,
      NVBUF_COLOR_FORMAT_NV12);
}

static const char *
colorimetry_of (GstSample *frame)
{
  return gst_structure_get_string (
      gst_caps_get_structure (gst_sample_get_caps (frame), 0), "colorimetry");
}

static GstPadProbeReturn
rename_colours (GstPad *pad, GstPadProbeInfo *info, gpointer format)
{
  surface_of (info->data)->surfaceList->colorFormat = *(NvBufSurfaceColorFormat *) format;
  return GST_PAD_PROBE_OK;
}

/* Has the surfaces that reach "e" call themselves *@format. */
static void
name_surfaces (GsRig *rig, NvBufSurfaceColorFormat *format)
{
  g_autoptr (GstPad) pad = gst_element_get_static_pad (gs_rig_element (rig, "e"), "sink");
  gst_pad_add_probe (pad, GST_PAD_PROBE_TYPE_BUFFER, rename_colours, format, NULL);
}

/* The same codes in a stream whose surfaces change their name, under caps that never do. */
static void
test_colours_of_the_surface (GsDevice *device, gconstpointer data)
{
  static const int codes[4] = { 65, 100, 212 };
  static const struct {
    const char *colorimetry;
    NvBufSurfaceColorFormat format;
    int red; /* by BT.601 and BT.709 */
  } cases[] = {
    { "bt709", NVBUF_COLOR_FORMAT_NV12_709, 208 },
    { "1:4:16:4", NVBUF_COLOR_FORMAT_NV12_ER, 183 },
    { "bt601", NVBUF_COLOR_FORMAT_NV12, 191 },
    { "1:3:5:1", NVBUF_COLOR_FORMAT_NV12_709_ER, 197 },
  };
  NvBufSurfaceColorFormat format;
  g_autoptr (GsRig) same = gs_rig_new (device, TO_BLOCKS "gpuresize name=e");
  g_autoptr (GsRig) rgb =
      gs_rig_new (device, TO_BLOCKS "gpuresize name=e ! video/x-raw,format=RGB");
  const GstGpusegBase *converter = GST_GPUSEG_BASE (gs_rig_element (rgb, "e"));

  name_surfaces (same, &format);
  name_surfaces (rgb, &format);
  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (GstSample) in = gs_sample_paint (NV12, gs_paint_flat, codes);
    format = cases[i].format;
    g_autoptr (GstSample) kept = gs_rig_process (same, gst_sample_ref (in));
    g_autoptr (GstSample) converted = gs_rig_process (rgb, gst_sample_ref (in));
    g_autofree char *read = gst_video_colorimetry_to_string (&converter->in_info.colorimetry);

    g_assert_cmpstr (colorimetry_of (kept), ==, cases[i].colorimetry);
    g_assert_cmpstr (read, ==, cases[i].colorimetry);
    if (gs_interop_kernels_run (device))
      g_assert_cmpfloat_with_epsilon (gs_sample_at (converted, 0, 8, 8), cases[i].red, 1.5);
  }
}

static void
test_caps_come_before_the_surface (GsDevice *device, gconstpointer data)
{
  static const char *const cases[][2] = { { "bt601", "bt601" }, { "2:0:0:0", "bt709" },
    { "0:4:16:4", "1:4:16:4" } };
  NvBufSurfaceColorFormat format = NVBUF_COLOR_FORMAT_NV12_709_ER;

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (GsRig) rig = gs_rig_new (
        device, "nvvidconv ! " NVMM ",colorimetry=(string)%s ! copyframes name=e", cases[i][0]);
    name_surfaces (rig, &format);
    g_autoptr (GstSample) frame = gs_rig_process (rig, gs_interop_frame (NV12, 0));
    g_assert_cmpstr (colorimetry_of (frame), ==, cases[i][1]);
  }
}

/* No surface is YUY2 in BT.709, or Y42B in full range. */
static void
test_output_colours_have_a_name (GsDevice *device, gconstpointer data)
{
  static const char *const cases[][2] = { { "format=YUY2,colorimetry=bt709", "2:4:5:1" },
    { "format=Y42B,colorimetry=1:4:7:1", "2:4:7:1" },
    { "format=UYVY,colorimetry=bt709", "bt709" } };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autofree char *fields = g_strconcat ("width=64,height=16,", cases[i][0], NULL);
    g_autoptr (GsRig) rig = gs_rig_new (device, "copyframes ! " NVMM);
    g_autoptr (GstSample) frame = gs_rig_process (rig, gs_interop_frame (fields, 0));
    g_assert_cmpstr (colorimetry_of (frame), ==, cases[i][1]);
  }
}

static void
test_into_the_converter (GsDevice *device, gconstpointer data)
{
  for (int ends_in_nvmm = 0; ends_in_nvmm < 2; ends_in_nvmm++) {
    g_autoptr (GsRig) rig = gs_rig_new (device, TO_BLOCKS "copyframes name=e ! queue ! nvvidconv%s",
        ends_in_nvmm ? TO_HOST : " ! video/x-raw");

    expect_copies (rig, NV12);
    g_assert_cmpint (gs_interop_has_feature (rig, "e", "src", FEATURE), ==, ends_in_nvmm);
    if (ends_in_nvmm)
      g_assert_cmpuint (gs_rig_stat (rig, "e", "downloads"), ==, 0);
  }
}

/* decodebin picks the hardware decoder, without asking what downstream takes. */
static void
test_behind_decodebin (GsDevice *device, gconstpointer format)
{
  const gboolean is_jpeg = g_str_equal (format, "Y42B");
  const char *encoder = is_jpeg ? "jpegenc" : "openh264enc";
  g_autoptr (GstElementFactory) factory = gst_element_factory_find (encoder);
  g_autofree char *segmenter =
      g_strdup_printf ("gpusegment model-file=\"%s\" render=replace", gs_toy ("red"));

  if (!factory) {
    gs_test_missing ("codecs", "jpegenc or openh264enc is not installed");
    return;
  }
  for (int copies = 0; copies < 2; copies++) {
    g_autoptr (GsRig) rig = gs_rig_parse (device,
        "videotestsrc pattern=red num-buffers=%d ! video/x-raw,format=RGB,width=64,height=48 ! "
        "videoconvert ! video/x-raw,format=%s ! %s ! decodebin ! %s name=e ! videoconvert ! "
        "video/x-raw,format=RGB ! appsink name=out sync=false",
        N_FRAMES, is_jpeg ? "Y42B,colorimetry=1:4:7:1" : "I420", encoder,
        copies ? "copyframes" : segmenter);

    gs_rig_start (rig);
    for (int i = 0; i < N_FRAMES; i++) {
      g_autoptr (GstSample) frame = gs_rig_pull (rig, "out");
      for (int c = 0; c < 3 && (copies || gs_interop_kernels_run (device)); c++)
        g_assert_cmpfloat_with_epsilon (gs_sample_at (frame, c, 30, 20), gs_red[c], 5);
    }
    g_assert_true (gs_interop_has_feature (rig, "e", "sink", FEATURE));
    g_assert_cmpstr (GST_GPUSEG_BASE (gs_rig_element (rig, "e"))->in_desc.format->name, ==, format);
    g_assert_cmpuint (gs_rig_stat (rig, "e", "uploads"), ==, 0);
  }
}

static void
test_fields_of_the_input (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_new (device, TO_BLOCKS "copyframes ! " NVMM);
  g_autoptr (GstSample) frame =
      gs_rig_process (rig, gs_interop_frame (NV12 ",block-linear=true", 0));

  g_assert_false (gst_structure_has_field (
      gst_caps_get_structure (gst_sample_get_caps (frame), 0), "block-linear"));
}

static void
test_failing_call (GsDevice *device, gconstpointer call)
{
  const gboolean allocates = g_str_equal (call, "NvBufSurfaceAllocate");
  g_autoptr (GsRig) rig = gs_rig_new (device, "%s copyframes" TO_HOST, allocates ? "" : TO_BLOCKS);

  mock->failing_call = call;
  gs_rig_push (rig, gs_interop_frame (NV12, 0));
  gs_rig_expect_error (rig, allocates ? "cannot allocate" : call);
}

static GstPadProbeReturn
spoil (GstPad *pad, GstPadProbeInfo *info, gpointer text)
{
  NvBufSurface *surface = surface_of (GST_PAD_PROBE_INFO_BUFFER (info));

  if (strstr (text, "batch"))
    surface->batchSize = 4;
  else if (strstr (text, "type"))
    surface->memType = NVBUF_MEM_SYSTEM;
  else if (strstr (text, "P010"))
    surface->surfaceList->colorFormat = NVBUF_COLOR_FORMAT_NV12_10LE;
  else if (strstr (text, "device-id"))
    *surface = (NvBufSurface){ surface->surfaceList, NVBUF_MEM_CUDA_DEVICE, 1, 1, 7 };
  else
    surface->surfaceList->planeParams.height[1]--;
  return GST_PAD_PROBE_OK;
}

static void
test_bad_surface (GsDevice *device, gconstpointer text)
{
  g_autoptr (GsRig) rig = gs_rig_new (device, TO_PITCH "copyframes name=e");
  g_autoptr (GstPad) pad = gst_element_get_static_pad (gs_rig_element (rig, "e"), "sink");

  gst_pad_add_probe (pad, GST_PAD_PROBE_TYPE_BUFFER, spoil, (gpointer) text, NULL);
  gs_rig_push (rig, gs_interop_frame (NV12, 0));
  gs_rig_expect_error (rig, text);
}

static void
test_stop_while_playing (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_parse (device,
      "nvarguscamerasrc ! " NVMM ",width=64,height=16 ! copyframes ! queue ! copyframes" TO_HOST
      " ! appsink name=out sync=false max-buffers=1 drop=true");

  for (int i = 0; i < 10; i++) {
    gs_rig_start (rig);
    gst_sample_unref (gs_rig_pull (rig, "out"));
    gst_element_set_state (rig->pipeline, GST_STATE_NULL);
  }
  g_assert_cmpuint (rig->errors->len, ==, 0);
}

static void
test_elements (GsDevice *device, gconstpointer render)
{
  g_autofree char *elements =
      g_strdup_printf ("gpuwarp name=a rotation=20 ! gpusegment name=b model-file=%s render=%s",
          gs_toy ("red"), (const char *) render);
  g_autoptr (GsRig) host = gs_rig_new (device, "%s", elements);
  g_autoptr (GsRig) rig = gs_rig_new (device, TO_BLOCKS "%s" TO_HOST, elements);

  for (int i = 0; i < 6; i++) {
    g_autoptr (GstSample) expected = gs_rig_process (host, gs_interop_frame (NV12, i));
    g_autoptr (GstSample) frame = gs_rig_process (rig, gs_interop_frame (NV12, i));
    if (gs_interop_kernels_run (device))
      g_assert_cmpint (gs_sample_difference (frame, expected), ==, 0);
  }
  g_assert_true (gs_interop_has_feature (rig, "a", "sink", FEATURE));
  g_assert_false (gs_interop_has_feature (rig, "a", "src", FEATURE));
  g_assert_true (gs_interop_has_feature (rig, "b", "src", FEATURE));
  g_assert_cmpuint (gs_rig_stat (rig, "a", "uploads") + gs_rig_stat (rig, "b", "uploads"), ==, 0);
  g_assert_cmpuint (
      gs_rig_stat (rig, "a", "downloads") + gs_rig_stat (rig, "b", "downloads"), ==, 0);
}

/* The element starts with nothing to do, and is then given work. */
static void
test_passthrough (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_new (device, TO_BLOCKS "gpuwarp name=e" TO_HOST);
  g_autoptr (GstSample) source = gs_interop_frame (NV12, 0);

  expect_copies (rig, NV12);
  g_assert_cmpint (mock->registrations, ==, 0);
  gs_rig_set (rig, "e", "translation-x", "2");
  g_autoptr (GstSample) moved = gs_rig_process (rig, gs_interop_frame (NV12, 0));
  g_assert_cmpint (mock->registrations, ==, 2);
  if (gs_interop_kernels_run (device))
    g_assert_cmpint (gs_sample_at (moved, 0, 12, 5), ==, gs_sample_at (source, 0, 10, 5));
}

static void
load_mock (void)
{
  g_autofree char *path = gs_test_built_path ("interop/nvmm/libgstjetsonmock.so");
  void *library = dlopen (path, RTLD_NOW | RTLD_GLOBAL);

  g_assert_nonnull (library);
  mock = dlsym (library, "gs_nvmm_mock");
  gst_object_unref (gst_plugin_load_file (path, NULL));
}

int
main (int argc, char **argv)
{
  static const struct {
    const char *path;
    Case test;
  } cases[] = {
    { "/nvmm/pitch-linear", { test_in, TO_PITCH } },
    { "/nvmm/block-linear", { test_in, TO_BLOCKS } },
    { "/nvmm/formats", { test_formats, NULL } },
    { "/nvmm/device-memory", { test_device_memory, NULL } },
    { "/nvmm/tee", { test_tee, NULL } },
    { "/nvmm/output-surfaces", { test_output_surfaces, NULL } },
    { "/nvmm/unnamed-colours", { test_unnamed_colours, NULL } },
    { "/nvmm/colours-of-the-surface", { test_colours_of_the_surface, NULL } },
    { "/nvmm/caps-come-before-the-surface", { test_caps_come_before_the_surface, NULL } },
    { "/nvmm/output-colours-have-a-name", { test_output_colours_have_a_name, NULL } },
    { "/nvmm/into-the-converter", { test_into_the_converter, NULL } },
    { "/nvmm/decodebin/h264", { test_behind_decodebin, "NV12" } },
    { "/nvmm/decodebin/mjpeg", { test_behind_decodebin, "Y42B" } },
    { "/nvmm/fields-of-the-input", { test_fields_of_the_input, NULL } },
    { "/nvmm/fails/allocate", { test_failing_call, "NvBufSurfaceAllocate" } },
    { "/nvmm/fails/map", { test_failing_call, "NvBufSurfaceMapEglImage" } },
    { "/nvmm/fails/register", { test_failing_call, "cuGraphicsEGLRegisterImage" } },
    { "/nvmm/fails/frame", { test_failing_call, "cuGraphicsResourceGetMappedEglFrame" } },
    { "/nvmm/refuses/batch", { test_bad_surface, "a batch of 4" } },
    { "/nvmm/refuses/memory-type", { test_bad_surface, "memory type" } },
    { "/nvmm/refuses/other-gpu", { test_bad_surface, "set device-id" } },
    { "/nvmm/refuses/other-format", { test_bad_surface, "is P010_10LE, but its caps say NV12" } },
    { "/nvmm/refuses/short-plane", { test_bad_surface, "does not hold its caps" } },
    { "/nvmm/stop-while-playing", { test_stop_while_playing, NULL } },
    { "/nvmm/render-overlay", { test_elements, "overlay" } },
    { "/nvmm/render-none", { test_elements, "none" } },
    { "/nvmm/passthrough", { test_passthrough, NULL } },
  };

  gs_interop_init (&argc, &argv);
  load_mock ();
  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    gs_interop_add_on_cuda (cases[i].path, run_case, &cases[i].test);
  return g_test_run ();
}
