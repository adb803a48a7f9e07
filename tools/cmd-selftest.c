/* gpuseg selftest */
#include "commands.h"
#include "core/gpuseg.h"
#include "device/device.h"
#include "segment/model/known.h"

#include <gst/video/video.h>
#include <stdio.h>
#include <sys/utsname.h>

#define N_FRAMES 10
#define PATIENCE (120 * GST_SECOND)

/* In levels. Back ends round differently, and a wrong stride or a stale frame is far beyond this.
 */
#define MAX_MEAN_DIFFERENCE 1.0

#define SOURCE \
  "videotestsrc horizontal-speed=8 num-buffers=" G_STRINGIFY ( \
      N_FRAMES) " ! " \
                "video/x-raw,format=NV12,width=640,height=360,colorimetry=bt601 ! "
#define SINK " ! fakesink name=sink"
#define WARP "gpuwarp name=e rotation=10"
#define BLUR "gpusegment name=e render=blur"
#define NVMM "video/x-raw(memory:NVMM)"
#define CUDA_MEMORY "video/x-raw(memory:CUDAMemory)"

/* The picture from @before ! @element ! @after must be what the CPU makes of it. */
typedef struct {
  const char *name;
  GsBackend backend;
  const char *element;
  const char *needs; /* another party's element */
  const char *before, *after;
} Check;

static const Check checks[] = {
  { "warp on cpu", GS_BACKEND_CPU, WARP, NULL, "", "" },
  { "warp on opencl", GS_BACKEND_OPENCL, WARP, NULL, "", "" },
  { "warp on cuda", GS_BACKEND_CUDA, WARP, NULL, "", "" },
  { "blur on cpu", GS_BACKEND_CPU, BLUR, NULL, "", "" },
  { "blur on opencl", GS_BACKEND_OPENCL, BLUR, NULL, "", "" },
  { "blur on cuda", GS_BACKEND_CUDA, BLUR, NULL, "", "" },
  { "CUDAMemory in and out", GS_BACKEND_CUDA, WARP, "cudaupload", "cudaupload ! " CUDA_MEMORY " ! ",
      " ! " CUDA_MEMORY " ! cudadownload ! video/x-raw" },
  { "NVMM in, pitch-linear", GS_BACKEND_CUDA, WARP, "nvvidconv",
      "nvvidconv bl-output=false ! " NVMM " ! ", "" },
  { "NVMM in, block-linear", GS_BACKEND_CUDA, WARP, "nvvidconv", "nvvidconv ! " NVMM " ! ", "" },
  { "NVMM out", GS_BACKEND_CUDA, WARP, "nvvidconv", "",
      " ! " NVMM " ! nvvidconv ! video/x-raw,format=NV12" },
};

typedef struct {
  GstSample *last;
  guint64 frames, uploads, downloads;
} Outcome;

static void
outcome_clear (Outcome *outcome)
{
  g_clear_pointer (&outcome->last, gst_sample_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Outcome, outcome_clear)

/* ---- The machine ---- */

static void
print_first_line (const char *label, const char *path)
{
  g_autofree char *text = NULL;

  if (g_file_get_contents (path, &text, NULL, NULL))
    printf ("%s: %.*s\n", label, (int) strcspn (text, "\n"), text);
}

static void
print_plugin (void)
{
  g_autoptr (GstElementFactory) factory = gst_element_factory_find ("gpuwarp");

  if (!factory) {
    puts ("plugin: not on GStreamer's path, so the library's elements are tested");
    gst_gpuseg_register (NULL);
    factory = gst_element_factory_find ("gpuwarp");
  } else {
    g_autoptr (GstPlugin) plugin = gst_plugin_feature_get_plugin (GST_PLUGIN_FEATURE (factory));
    printf ("plugin: %s\n", gst_plugin_get_filename (plugin));
  }

  g_autoptr (GstCaps) caps = gst_static_pad_template_get_caps (
      gst_element_factory_get_static_pad_templates (factory)->data);
  fputs ("built for:", stdout);
  for (guint i = 0; i < gst_caps_get_size (caps); i++)
    printf (" %s", gst_caps_features_get_nth (gst_caps_get_features (caps, i), 0));
  putchar ('\n');
}

static void
print_machine (void)
{
  static const char *const variables[] = { "DISPLAY", "GPUSEG_BACKEND", "GPUSEG_UNIFIED" };
  g_autofree char *system = g_get_os_info (G_OS_INFO_KEY_PRETTY_NAME);
  g_autofree char *gstreamer = gst_version_string ();
  struct utsname kernel = { 0 };

  uname (&kernel);
  printf ("gpuseg %s, %s\n", GS_VERSION, gstreamer);
  printf (
      "system: %s, Linux %s, %s\n", system ? system : "unknown", kernel.release, kernel.machine);
  print_first_line ("board", "/proc/device-tree/model");
  print_first_line ("L4T", "/etc/nv_tegra_release");
  for (guint i = 0; i < G_N_ELEMENTS (variables); i++) {
    if (g_getenv (variables[i]))
      printf ("%s=%s\n", variables[i], g_getenv (variables[i]));
  }
  print_plugin ();
  gs_cmd_print_devices ();
  putchar ('\n');
}

/* ---- Pipelines ---- */

static gboolean
wait_for_end (GstElement *pipeline, GError **error)
{
  g_autoptr (GstBus) bus = gst_element_get_bus (pipeline);
  g_autoptr (GstMessage) message =
      gst_bus_timed_pop_filtered (bus, PATIENCE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);

  if (!message)
    return gs_fail (error, GS_ERROR_DEVICE, "the pipeline did not end");
  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_EOS)
    return TRUE;

  g_autoptr (GError) cause = NULL;
  g_autofree char *detail = NULL;
  gst_message_parse_error (message, &cause, &detail);
  return gs_fail (error, GS_ERROR_DEVICE, "%s: %s %s", GST_MESSAGE_SRC_NAME (message),
      cause->message, detail ? g_strdelimit (detail, "\n", ' ') : "");
}

static gboolean
play (const char *description, Outcome *outcome, GError **error)
{
  g_autoptr (GstStructure) stats = NULL;
  g_autoptr (GstElement) pipeline =
      gst_parse_launch_full (description, NULL, GST_PARSE_FLAG_FATAL_ERRORS, error);
  if (!pipeline)
    return FALSE;

  gst_element_set_state (pipeline, GST_STATE_PLAYING);
  gboolean ended = wait_for_end (pipeline, error);
  gst_child_proxy_get (
      GST_CHILD_PROXY (pipeline), "sink::last-sample", &outcome->last, "e::stats", &stats, NULL);
  gst_structure_get (stats, "frames", G_TYPE_UINT64, &outcome->frames, "uploads", G_TYPE_UINT64,
      &outcome->uploads, "downloads", G_TYPE_UINT64, &outcome->downloads, NULL);
  gst_element_set_state (pipeline, GST_STATE_NULL);
  return ended && (outcome->last || gs_fail (error, GS_ERROR_DEVICE, "no frame came out"));
}

static gboolean
map_sample (GstSample *sample, GstVideoFrame *frame)
{
  GstVideoInfo info;
  return gst_video_info_from_caps (&info, gst_sample_get_caps (sample)) &&
      gst_video_frame_map (frame, &info, gst_sample_get_buffer (sample), GST_MAP_READ);
}

/* Both are NV12 of one size. */
static double
mean_difference (const GstVideoFrame *a, const GstVideoFrame *b)
{
  guint64 sum = 0, count = 0;

  for (int p = 0; p < 2; p++) {
    for (gssize y = 0; y < GST_VIDEO_FRAME_COMP_HEIGHT (a, p); y++) {
      const guint8 *first = (const guint8 *) a->data[p] + y * a->info.stride[p];
      const guint8 *second = (const guint8 *) b->data[p] + y * b->info.stride[p];
      for (int x = 0; x < a->info.width; x++, count++)
        sum += ABS (first[x] - second[x]);
    }
  }
  return (double) sum / MAX (count, 1);
}

static gboolean
compare (GstSample *sample, GstSample *expected, GError **error)
{
  GstVideoFrame a, b;
  double difference = -1;

  if (map_sample (sample, &a)) {
    if (map_sample (expected, &b)) {
      difference = mean_difference (&a, &b);
      gst_video_frame_unmap (&b);
    }
    gst_video_frame_unmap (&a);
  }
  if (difference < 0)
    return gs_fail (error, GS_ERROR_DEVICE, "a frame cannot be mapped");
  return difference <= MAX_MEAN_DIFFERENCE ||
      gs_fail (error, GS_ERROR_DEVICE,
          "the picture differs from the CPU's by %.1f levels on average", difference);
}

/* ---- Checks ---- */

/* Returns why @check cannot run here, or NULL. */
static char *
find_obstacle (const Check *check)
{
  g_autoptr (GArray) devices = gs_backend_list_devices (check->backend, NULL);
  g_autoptr (GstElementFactory) factory =
      check->needs ? gst_element_factory_find (check->needs) : NULL;
  g_autofree char *model = gs_known_model_find (gs_known_model_by_name (GS_DEFAULT_MODEL), NULL);

  if (!devices)
    return g_strdup ("no such device");
  if (check->needs && !factory)
    return g_strconcat ("no ", check->needs, NULL);
  if (g_str_equal (check->element, BLUR) && !model)
    return g_strdup ("no model; `gpuseg fetch` installs it");
  return NULL;
}

static gboolean
run_check (const Check *check, Outcome *outcome, GError **error)
{
  g_autofree char *on_cpu = g_strconcat (SOURCE, check->element, " backend=cpu" SINK, NULL);
  g_autofree char *tested = g_strconcat (SOURCE, check->before, check->element,
      " backend=", gs_backend_name (check->backend), check->after, SINK, NULL);
  g_auto (Outcome) expected = { 0 };

  return play (tested, outcome, error) && play (on_cpu, &expected, error) &&
      compare (outcome->last, expected.last, error);
}

/* A camera's pictures cannot be compared with anything, so this shows only that they flow. */
static gboolean
run_camera (const Check *check, Outcome *outcome, GError **error)
{
  g_autofree char *description = g_strconcat (check->before, check->element,
      " backend=", gs_backend_name (check->backend), check->after, SINK, NULL);
  return play (description, outcome, error);
}

static gboolean
report (
    const Check *check, gboolean required, gboolean (*run) (const Check *, Outcome *, GError **))
{
  g_auto (Outcome) outcome = { 0 };
  g_autoptr (GError) error = NULL;

  /* If a driver crashes or hangs, the last line says where. */
  printf ("%s: ", check->name);
  fflush (stdout);
  g_autofree char *obstacle = find_obstacle (check);
  if (obstacle)
    printf (required ? "FAILED: %s\n" : "skipped (%s)\n", obstacle);
  else if (!run (check, &outcome, &error))
    printf ("FAILED: %s\n", error->message);
  else
    printf ("ok (%" G_GUINT64_FORMAT " frames, %" G_GUINT64_FORMAT " uploads, %" G_GUINT64_FORMAT
            " downloads)\n",
        outcome.frames, outcome.uploads, outcome.downloads);
  return !error && !(required && obstacle);
}

gboolean
gs_cmd_selftest (int argc, char **argv, GError **error)
{
  static const Check camera = { "camera to H.264", GS_BACKEND_CUDA, BLUR, "nvarguscamerasrc",
    "nvarguscamerasrc num-buffers=30 ! " NVMM ",width=1280,height=720 ! "
    "gpuwarp backend=cuda rotation=10 ! ",
    " ! nvv4l2h264enc" };
  gboolean with_camera = FALSE;
  const GOptionEntry entries[] = {
    { "camera", 0, 0, G_OPTION_ARG_NONE, &with_camera, "Also run a Jetson's camera and encoder",
        NULL },
    { 0 },
  };
  const GsCmdSyntax syntax = {
    .summary =
        "Describes this machine, and checks each back end and kind of memory against the CPU.",
    .entries = entries,
  };
  guint failures = 0;

  if (!gs_cmd_parse (&syntax, &argc, &argv, error) || !gst_init_check (NULL, NULL, error))
    return FALSE;
  print_machine ();
  for (guint i = 0; i < G_N_ELEMENTS (checks); i++)
    failures += !report (&checks[i], FALSE, run_check);
  if (with_camera)
    failures += !report (&camera, TRUE, run_camera);
  fflush (stdout);
  return !failures || gs_fail (error, GS_ERROR_DEVICE, "%u of the checks failed", failures);
}
