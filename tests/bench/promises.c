/* Pushes frames through copies of one element, each on a thread of its own, and prints as JSON the
 * time in the chain function and the throughput. promises.py chooses what to run. */
#include "base/compare.h"
#include "bench/calls.h"
#include "bench/feed.h"
#include "core/element/base.h"
#include "device/backend.h"

#include <gst/app/app.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define IN_FLIGHT GST_GPUSEG_FRAMES_IN_FLIGHT
#define N_INPUTS (IN_FLIGHT + 1)
#define WARM_UP_FRAMES (4 * N_INPUTS)

static struct {
  char *picture, *caps, *element, *backend, *memory;
  int streams, frames;
  gboolean stay, one_queue, no_back_pressure, calls;
} options = { .backend = "auto", .memory = "pinned", .streams = 1, .frames = 200 };

typedef struct {
  GstHarness *harness;
  GstBuffer *inputs[N_INPUTS], *outputs[IN_FLIGHT];
  GsEvent *fences[IN_FLIGHT];
  guint pushed, while_busy;
  gboolean counts_calls;
  GArray *times; /* nanoseconds */
} Stream;

static gboolean
is_resident (void)
{
  return g_str_equal (options.memory, "device");
}

static gboolean
stays_on_device (void)
{
  return is_resident () || options.stay;
}

/* Write-mapping the input makes it a new frame to upload. An output is read some frames later, as
 * behind a queue element. */
static void
push_frame (Stream *stream)
{
  const guint slot = stream->pushed % IN_FLIGHT;
  GstBuffer *input = stream->inputs[stream->pushed % N_INPUTS];
  GsEvent *previous = stream->fences[(slot + IN_FLIGHT - 1) % IN_FLIGHT];

  GST_BUFFER_PTS (input) = stream->pushed++ * GST_SECOND / 30;
  if (!is_resident ())
    gs_feed_touch (input, GST_MAP_WRITE);
  if (!stays_on_device () && stream->outputs[slot])
    gs_feed_touch (stream->outputs[slot], GST_MAP_READ);
  gst_clear_buffer (&stream->outputs[slot]);
  /* The element would wait for this frame. The two after it keep the device busy. */
  if (stream->fences[slot])
    gs_event_wait (stream->fences[slot], NULL);
  g_clear_pointer (&stream->fences[slot], gs_event_unref);
  stream->while_busy += previous && !gs_event_is_done (previous);

  gs_calls_count (stream->counts_calls);
  const gint64 start = gs_now_ns ();
  const GstFlowReturn flow = gst_pad_push (stream->harness->srcpad, gst_buffer_ref (input));
  const gint64 time = gs_now_ns () - start;
  gs_calls_count (FALSE);

  if (flow != GST_FLOW_OK)
    g_error ("the element failed; GST_DEBUG=gpuseg:2 says why");
  g_array_append_val (stream->times, time);
  stream->outputs[slot] = gst_harness_pull (stream->harness);
  if (options.no_back_pressure)
    stream->fences[slot] =
        gs_queue_signal (GST_GPUSEG_BASE (stream->harness->element)->queue, NULL);
}

static GstBuffer *
last_output (const Stream *stream)
{
  return stream->outputs[(stream->pushed - 1) % IN_FLIGHT];
}

static gpointer
run_stream (gpointer data)
{
  Stream *stream = data;

  for (int i = 0; i < options.frames; i++)
    push_frame (stream);
  gs_queue_finish (GST_GPUSEG_BASE (stream->harness->element)->queue, NULL);
  return NULL;
}

/* The inputs differ in their first rows, so that the checksum would show a stale frame. */
static void
load_inputs (Stream *stream, GstSample *picture)
{
  g_autoptr (GstBufferPool) pool =
      gs_feed_take_pool (stream->harness, gst_sample_get_caps (picture));
  GstBuffer *pixels = gst_sample_get_buffer (picture);
  GstMapInfo map;

  gst_buffer_map (pixels, &map, GST_MAP_READ);
  for (guint i = 0; i < N_INPUTS; i++) {
    if (g_str_equal (options.memory, "ordinary"))
      stream->inputs[i] = gst_buffer_new_allocate (NULL, map.size, NULL);
    else
      gst_buffer_pool_acquire_buffer (pool, &stream->inputs[i], NULL);
    gst_buffer_fill (stream->inputs[i], 0, map.data, map.size);
    gst_buffer_memset (stream->inputs[i], 0, 60 * i, map.size / 10);
  }
  gst_buffer_unmap (pixels, &map);
  gst_buffer_pool_set_active (pool, FALSE);
}

/* A run whose frames took another way than it says would measure something else. */
static void
check_transfers (const Stream *stream)
{
  g_assert_cmpuint (
      gs_feed_stat (stream->harness, "uploads"), ==, is_resident () ? N_INPUTS : stream->pushed);
  g_assert_cmpuint (
      gs_feed_stat (stream->harness, "downloads"), ==, stays_on_device () ? 0 : stream->pushed);
}

static gboolean
open_stream (Stream *stream, GstContext *context, GstSample *picture, GError **error)
{
  g_autoptr (GstElement) element =
      gst_parse_launch_full (options.element, NULL, GST_PARSE_FLAG_FATAL_ERRORS, error);

  if (!element)
    return FALSE;
  gst_element_set_context (gst_object_ref_sink (element), context);
  stream->harness = gst_harness_new_with_element (element, "sink", "src");
  stream->times = g_array_new (FALSE, FALSE, sizeof (gint64));
  if (stays_on_device ())
    gst_harness_add_propose_allocation_meta (
        stream->harness, gst_gpuseg_device_marker_get_type (), NULL);
  gst_harness_set_src_caps (stream->harness, gst_caps_ref (gst_sample_get_caps (picture)));
  load_inputs (stream, picture);

  for (int i = 0; i < WARM_UP_FRAMES; i++)
    push_frame (stream);
  gs_queue_finish (GST_GPUSEG_BASE (element)->queue, NULL);
  g_array_set_size (stream->times, 0);
  stream->while_busy = 0;
  return TRUE;
}

static void
close_stream (Stream *stream)
{
  for (guint i = 0; i < N_INPUTS; i++)
    gst_buffer_unref (stream->inputs[i]);
  for (guint i = 0; i < IN_FLIGHT; i++) {
    gst_clear_buffer (&stream->outputs[i]);
    g_clear_pointer (&stream->fences[i], gs_event_unref);
  }
  gst_harness_teardown (stream->harness);
  g_array_unref (stream->times);
}

/* ---- One queue for all ---- */

static GsQueue *only_queue;

static gboolean
share_queue (GsQueue *queue, GError **error)
{
  queue->handle = only_queue->handle;
  queue->native = only_queue->native;
  return TRUE;
}

static void
leave_queue (GsQueue *queue)
{
}

/* Both drivers let several threads enqueue on one queue. */
static void
force_one_queue (GsDevice *device)
{
  static GsBackendOps ops;

  only_queue = gs_queue_new (gs_device_ref (device), NULL); /* both last until the exit */
  ops = *device->ops;
  ops.queue_open = share_queue;
  ops.queue_release = leave_queue;
  device->ops = &ops;
}

/* ---- Measuring ---- */

static char *
digest_outputs (const Stream *streams)
{
  g_autoptr (GChecksum) sum = g_checksum_new (G_CHECKSUM_MD5);
  GstMapInfo map;

  for (int i = 0; i < options.streams; i++) {
    if (!gst_buffer_map (last_output (&streams[i]), &map, GST_MAP_READ))
      g_error ("a frame cannot be mapped");
    g_checksum_update (sum, map.data, map.size);
    gst_buffer_unmap (last_output (&streams[i]), &map);
  }
  return g_strdup (g_checksum_get_string (sum));
}

static void
measure (Stream *streams)
{
  g_autofree GThread **threads = g_new0 (GThread *, options.streams);
  const gint64 start = gs_now_ns ();

  streams[0].counts_calls = options.calls;
  for (int i = 0; i < options.streams; i++)
    threads[i] = g_thread_new ("stream", run_stream, &streams[i]);
  for (int i = 0; i < options.streams; i++)
    g_thread_join (threads[i]);
  const double elapsed = gs_now_ns () - start;

  for (int i = 0; i < options.streams; i++)
    check_transfers (&streams[i]);
  g_autofree char *digest = digest_outputs (streams);
  g_autofree char *calls = gs_calls_report (options.frames);
  GArray *times = streams[0].times;
  g_array_sort (times, gs_compare_int64);
  printf ("{\"us_per_frame\": %.2f, \"chain_median_us\": %.2f, \"chain_p99_us\": %.2f, "
          "\"busy_share\": %.3f, \"digest\": \"%s\", \"calls\": %s}\n",
      elapsed / 1e3 / options.frames / options.streams,
      g_array_index (times, gint64, times->len / 2) / 1e3,
      g_array_index (times, gint64, times->len * 99 / 100) / 1e3,
      (double) streams[0].while_busy / options.frames, digest, calls);
}

static GstSample *
load_picture (GError **error)
{
  g_autofree char *description =
      g_strdup_printf ("filesrc name=file ! pngdec ! videoconvert ! videoscale add-borders=false ! "
                       "video/x-raw,pixel-aspect-ratio=1/1,%s ! appsink name=sink",
          options.caps);
  g_autoptr (GstElement) pipeline =
      gst_parse_launch_full (description, NULL, GST_PARSE_FLAG_FATAL_ERRORS, error);

  if (!pipeline)
    return NULL;
  g_autoptr (GstElement) file = gst_bin_get_by_name (GST_BIN (pipeline), "file");
  g_autoptr (GstElement) sink = gst_bin_get_by_name (GST_BIN (pipeline), "sink");
  g_object_set (file, "location", options.picture, NULL);
  gst_element_set_state (pipeline, GST_STATE_PLAYING);
  GstSample *picture = gst_app_sink_try_pull_sample (GST_APP_SINK (sink), 20 * GST_SECOND);
  gst_element_set_state (pipeline, GST_STATE_NULL);
  if (!picture)
    g_set_error (error, GS_ERROR, GS_ERROR_INVALID, "cannot read %s", options.picture);
  return picture;
}

static gboolean
run (GError **error)
{
  if (!options.picture || !options.caps || !options.element || options.streams < 1 ||
      options.frames < 1)
    return gs_fail (
        error, GS_ERROR_INVALID, "it needs --picture, --caps, --element, and positive counts");

  g_autoptr (GstSample) picture = load_picture (error);
  g_autoptr (GstGpusegContext) context =
      picture ? gst_gpuseg_context_new (options.backend, -1, error) : NULL;
  if (!context)
    return FALSE;
  if (options.one_queue)
    force_one_queue (gst_gpuseg_context_get_device (context));
  if (options.calls)
    gs_calls_install (gst_gpuseg_context_get_device (context));

  g_autoptr (GstContext) carrier = gst_gpuseg_context_pack (context, TRUE);
  g_autofree Stream *streams = g_new0 (Stream, options.streams);
  for (int i = 0; i < options.streams; i++) {
    if (!open_stream (&streams[i], carrier, picture, error))
      return FALSE;
  }
  measure (streams);
  for (int i = 0; i < options.streams; i++)
    close_stream (&streams[i]);
  return TRUE;
}

int
main (int argc, char **argv)
{
  const GOptionEntry entries[] = {
    { "picture", 0, 0, G_OPTION_ARG_FILENAME, &options.picture, "What the frames show", "PNG" },
    { "caps", 0, 0, G_OPTION_ARG_STRING, &options.caps, "Their format and size", "FIELDS" },
    { "element", 0, 0, G_OPTION_ARG_STRING, &options.element, "With its properties", "TEXT" },
    { "backend", 0, 0, G_OPTION_ARG_STRING, &options.backend, "The back end", "auto" },
    { "memory", 0, 0, G_OPTION_ARG_STRING, &options.memory, "Where frames lie",
        "device|pinned|ordinary" },
    { "stay", 0, 0, G_OPTION_ARG_NONE, &options.stay, "Leave the output on the device", NULL },
    { "streams", 0, 0, G_OPTION_ARG_INT, &options.streams, "Elements at once, on one context",
        "1" },
    { "frames", 0, 0, G_OPTION_ARG_INT, &options.frames, "For each of them", "200" },
    { "one-queue", 0, 0, G_OPTION_ARG_NONE, &options.one_queue, "Force all work onto one queue",
        NULL },
    { "no-back-pressure", 0, 0, G_OPTION_ARG_NONE, &options.no_back_pressure,
        "Wait for room before each push, outside its time", NULL },
    { "calls", 0, 0, G_OPTION_ARG_NONE, &options.calls,
        "Time the device's calls in the first stream's pushes", NULL },
    { 0 },
  };
  g_autoptr (GOptionContext) parser = g_option_context_new (NULL);
  g_autoptr (GError) error = NULL;

  gst_init (NULL, NULL);
  gst_gpuseg_register (NULL);
  g_option_context_add_main_entries (parser, entries, NULL);
  if (g_option_context_parse (parser, &argc, &argv, &error) && run (&error))
    return EXIT_SUCCESS;
  fprintf (stderr, "%s\n", error->message);
  return EXIT_FAILURE;
}
