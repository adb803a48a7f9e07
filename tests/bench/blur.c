/* Times gpusegment render=blur, through its pads and public properties.
 * blur.py makes the frames and runs the peers. Prints one line of JSON. */
#include "base/compare.h"
#include "bench/feed.h"
#include "core/memory/pool.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WARM_UP_FRAMES 24

static struct {
  char *frames, *output, *format, *backend, *memory;
  char **properties;
  int width, height, streams, fps;
  double seconds;
} options = { .format = "NV12",
  .backend = "auto",
  .memory = "pinned",
  .width = 1920,
  .height = 1080,
  .streams = 1,
  .seconds = 2 };

typedef struct {
  GstContext *context;
  GBytes *frames;
  GstHarness *harness;
  GPtrArray *inputs;
  GstBuffer *last;
  guint64 pushed;
  GArray *latencies; /* microseconds */
} Stream;

static gboolean
is_resident (void)
{
  return g_str_equal (options.memory, "device");
}

/* Write-mapping the input makes it a new frame to upload, and reading the output waits for it. */
static void
push_frame (Stream *stream)
{
  GstBuffer *input = stream->inputs->pdata[stream->pushed % stream->inputs->len];

  GST_BUFFER_PTS (input) = stream->pushed++ * GST_SECOND / 30;
  if (!is_resident ())
    gs_feed_touch (input, GST_MAP_WRITE);
  gint64 start = g_get_monotonic_time ();
  gst_clear_buffer (&stream->last);
  if (gst_harness_push (stream->harness, gst_buffer_ref (input)) != GST_FLOW_OK)
    g_error ("the element failed; GST_DEBUG=gpuseg:2 says why");
  stream->last = gst_harness_pull (stream->harness);
  if (!is_resident ())
    gs_feed_touch (stream->last, GST_MAP_READ);
  gint64 latency = g_get_monotonic_time () - start;
  g_array_append_val (stream->latencies, latency);
}

static void
load_inputs (Stream *stream, const GstVideoInfo *info, GBytes *frames)
{
  const guint8 *data = g_bytes_get_data (frames, NULL);
  g_autoptr (GstCaps) caps = gst_video_info_to_caps (info);
  g_autoptr (GstBufferPool) pool =
      g_str_equal (options.memory, "ordinary") ? NULL : gs_feed_take_pool (stream->harness, caps);

  stream->inputs = g_ptr_array_new ();
  for (gsize at = 0; at + info->size <= g_bytes_get_size (frames); at += info->size) {
    GstBuffer *buffer =
        pool ? gst_gpuseg_pool_take (pool, NULL) : gst_buffer_new_allocate (NULL, info->size, NULL);
    gst_buffer_fill (buffer, 0, data + at, info->size);
    g_ptr_array_add (stream->inputs, buffer);
  }
}

static gpointer
open_stream (gpointer data)
{
  Stream *stream = data;
  GstElement *element = gst_element_factory_make ("gpusegment", NULL);
  GstVideoInfo info;

  gst_util_set_object_arg (G_OBJECT (element), "render", "blur");
  for (char **property = options.properties; property && *property; property++) {
    g_auto (GStrv) parts = g_strsplit (*property, "=", 2);
    gst_util_set_object_arg (G_OBJECT (element), parts[0], parts[1]);
  }
  gst_element_set_context (element, stream->context);
  stream->harness = gst_harness_new_with_element (element, "sink", "src");
  stream->latencies = g_array_new (FALSE, FALSE, sizeof (gint64));
  if (is_resident ())
    gst_harness_add_propose_allocation_meta (
        stream->harness, gst_gpuseg_device_marker_get_type (), NULL);

  gst_video_info_set_format (
      &info, gst_video_format_from_string (options.format), options.width, options.height);
  gst_video_colorimetry_from_string (
      &info.colorimetry, GST_VIDEO_INFO_IS_YUV (&info) ? "bt601" : "sRGB");
  gst_harness_set_src_caps (stream->harness, gst_video_info_to_caps (&info));
  load_inputs (stream, &info, stream->frames);
  for (int i = 0; i < WARM_UP_FRAMES; i++)
    push_frame (stream);
  gs_feed_touch (stream->last, GST_MAP_READ);
  g_array_set_size (stream->latencies, 0);
  return NULL;
}

static gpointer
run_stream (gpointer data)
{
  Stream *stream = data;
  const gint64 start = g_get_monotonic_time ();

  /* Whole cycles, so that the last output is always of the last input. */
  while (g_get_monotonic_time () - start < options.seconds * 1e6 ||
      stream->pushed % stream->inputs->len) {
    push_frame (stream);
    if (options.fps)
      g_usleep (MAX (
          start + stream->latencies->len * 1000000LL / options.fps - g_get_monotonic_time (), 0));
  }
  gs_feed_touch (stream->last, GST_MAP_READ);
  return NULL;
}

static double
cpu_seconds (void)
{
  struct timespec now;
  clock_gettime (CLOCK_PROCESS_CPUTIME_ID, &now);
  return now.tv_sec + now.tv_nsec / 1e9;
}

/* getrusage() would count the parent's memory at the fork too. */
static double
peak_megabytes (void)
{
  g_autofree char *status = NULL;
  const char *line = g_file_get_contents ("/proc/self/status", &status, NULL, NULL)
      ? strstr (status, "VmHWM:")
      : NULL;
  return line ? g_ascii_strtod (line + strlen ("VmHWM:"), NULL) / 1024 : 0;
}

static void
do_at_once (GThreadFunc work, Stream *streams)
{
  const int count = options.streams;
  g_autofree GThread **threads = g_new0 (GThread *, count);

  for (int i = 0; i < count; i++)
    threads[i] = g_thread_new ("stream", work, &streams[i]);
  for (int i = 0; i < count; i++)
    g_thread_join (threads[i]);
}

static void
measure (Stream *streams, GstGpusegContext *context)
{
  const gint64 start = g_get_monotonic_time ();
  const double cpu_start = cpu_seconds ();
  guint frames = 0;

  do_at_once (run_stream, streams);

  GArray *times = streams[0].latencies;

  g_assert (times != NULL);
  for (int i = 0; i < options.streams; i++)
    frames += streams[i].pushed - WARM_UP_FRAMES;
  const double elapsed = g_get_monotonic_time () - start;

  g_array_sort (times, gs_compare_int64);
  printf ("{\"device\": \"%s\", \"us_per_frame\": %.1f, \"median_us\": %.0f, \"p99_us\": %.0f, "
          "\"cpu_us_per_frame\": %.1f, \"peak_rss_mb\": %.0f, \"frames\": %.0f, \"uploads\": %.0f, "
          "\"downloads\": %.0f}\n",
      gst_gpuseg_context_get_device_name (context), elapsed / frames,
      (double) g_array_index (times, gint64, times->len / 2),
      (double) g_array_index (times, gint64, times->len * 99 / 100),
      (cpu_seconds () - cpu_start) * 1e6 / frames, peak_megabytes (),
      (double) gs_feed_stat (streams->harness, "frames"),
      (double) gs_feed_stat (streams->harness, "uploads"),
      (double) gs_feed_stat (streams->harness, "downloads"));
}

static void
save_output (GstBuffer *buffer)
{
  GstMapInfo map;
  if (!gst_buffer_map (buffer, &map, GST_MAP_READ) ||
      !g_file_set_contents (options.output, (const char *) map.data, map.size, NULL))
    g_error ("cannot write %s", options.output);
  gst_buffer_unmap (buffer, &map);
}

int
main (int argc, char **argv)
{
  const GOptionEntry entries[] = {
    { "frames", 0, 0, G_OPTION_ARG_FILENAME, &options.frames, "Raw frames to cycle through",
        "FILE" },
    { "output", 0, 0, G_OPTION_ARG_FILENAME, &options.output, "Where the last result goes",
        "FILE" },
    { "format", 0, 0, G_OPTION_ARG_STRING, &options.format, "The frames' format", "NV12" },
    { "width", 0, 0, G_OPTION_ARG_INT, &options.width, "Their width", "1920" },
    { "height", 0, 0, G_OPTION_ARG_INT, &options.height, "Their height", "1080" },
    { "backend", 0, 0, G_OPTION_ARG_STRING, &options.backend, "The back end", "auto" },
    { "memory", 0, 0, G_OPTION_ARG_STRING, &options.memory, "Where frames lie",
        "device|pinned|ordinary" },
    { "streams", 0, 0, G_OPTION_ARG_INT, &options.streams, "Elements at once, on one context",
        "1" },
    { "fps", 0, 0, G_OPTION_ARG_INT, &options.fps, "The pace (0: flat out)", "0" },
    { "seconds", 0, 0, G_OPTION_ARG_DOUBLE, &options.seconds, "How long to measure", "2" },
    { G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_STRING_ARRAY, &options.properties, NULL,
        "property=value..." },
    { 0 },
  };
  g_autoptr (GOptionContext) parser = g_option_context_new (NULL);
  g_autoptr (GError) error = NULL;
  g_autoptr (GMappedFile) file = NULL;
  g_autoptr (GstGpusegContext) context = NULL;

  gst_init (NULL, NULL);
  gst_gpuseg_register (NULL);
  g_option_context_add_main_entries (parser, entries, NULL);
  if (!g_option_context_parse (parser, &argc, &argv, &error) ||
      !(file = g_mapped_file_new (options.frames ? options.frames : "--frames", FALSE, &error)) ||
      !(context = gst_gpuseg_context_new (options.backend, -1, &error))) {
    fprintf (stderr, "%s\n", error->message);
    return EXIT_FAILURE;
  }

  if (options.streams < 1) {
    fputs ("--streams must be at least 1\n", stderr);
    return EXIT_FAILURE;
  }

  g_autoptr (GBytes) frames = g_mapped_file_get_bytes (file);
  g_autoptr (GstContext) carrier = gst_gpuseg_context_pack (context, TRUE);
  g_autofree Stream *streams = g_new0 (Stream, options.streams);
  for (int i = 0; i < options.streams; i++)
    streams[i] = (Stream){ .context = carrier, .frames = frames };

  do_at_once (open_stream, streams);
  measure (streams, context);
  if (options.output)
    save_output (streams[0].last);
  return EXIT_SUCCESS;
}
