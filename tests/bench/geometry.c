/* Times gpuwarp, gpuresize and their GStreamer peers for geometry.py, and checks our output.
 *
 * usage: bench-geometry BACKEND [MODE CAPS ELEMENTS]...
 *
 * Prints nanoseconds a frame for each triple. Our element must be named "ours". The modes:
 *   resident  the element's pass alone, on frames that stay on the device
 *   ordinary  the pipeline, from ordinary memory to a sink that maps every frame
 *   pooled    the same, from the pool that the elements offer
 *   link      only the pinned copies of those frames, both ways at once */
#include <stdlib.h>

#include "../image/judge.h"
#include "base/compare.h"
#include "elements/geometry.h"
#include "gst/harness.h"

#define N_FRAMES 8
#define N_ROUNDS 7
#define ROUND_MICROSECONDS 30000
#define CHECK_STEP 13

typedef struct Bench Bench;
struct Bench {
  GsRig *rig;
  GstCaps *caps;
  GstGpusegGeometry *ours; /* NULL for a peer */
  GstSample *noise[N_FRAMES];
  GstBufferPool *pool;

  GsQueue *queues[2];
  GsBuffer *in[N_FRAMES], *out[N_FRAMES], *pinned[2];

  GAsyncQueue *results;
  void (*run) (Bench *bench, int frames);
};

/* It is opaque, as video is. */
static int
paint_noise (int component, int x, int y, gconstpointer state)
{
  guint32 *seed = (guint32 *) state;

  *seed = *seed * 1664525 + 1013904223;
  return component == GS_ALPHA ? 255 : *seed >> 24;
}

static double
time_frames (Bench *bench, int frames)
{
  gint64 start = g_get_monotonic_time ();

  bench->run (bench, frames);
  return (double) (g_get_monotonic_time () - start) / frames;
}

/* Rounds are long enough for filling and draining a queue not to count. */
static double
median_time (Bench *bench, int fewest)
{
  double times[N_ROUNDS];
  int frames = MAX (ROUND_MICROSECONDS / time_frames (bench, 2 * N_FRAMES), fewest);

  for (int i = 0; i < N_ROUNDS; i++)
    times[i] = time_frames (bench, frames);
  qsort (times, N_ROUNDS, sizeof *times, gs_compare_doubles);
  return times[N_ROUNDS / 2];
}

static GsFrame
frame_in (const GsBuffer *buffer, const GstVideoInfo *info)
{
  GsFrame frame = { 0 };

  for (guint p = 0; p < GST_VIDEO_INFO_N_PLANES (info); p++)
    frame.planes[p] = (GsPlane){ buffer, info->offset[p], info->stride[p] };
  return frame;
}

static void
check_output (const Bench *bench, GstSample *in, GstSample *out)
{
  const GstGpusegBase *base = &bench->ours->parent;
  GstMapInfo from, to;

  g_assert_true (gst_buffer_map (gst_sample_get_buffer (in), &from, GST_MAP_READ));
  g_assert_true (gst_buffer_map (gst_sample_get_buffer (out), &to, GST_MAP_READ));
  GsBuffer buffers[2] = { gs_buffer_wrap (from.data, from.size),
    gs_buffer_wrap (to.data, to.size) };
  GsFrame frames[2] = { frame_in (&buffers[0], &base->in_info),
    frame_in (&buffers[1], &base->out_info) };
  g_autofree char *fault =
      find_fault (&bench->ours->config, &bench->ours->geometry, &frames[0], &frames[1], CHECK_STEP);
  g_assert_cmpstr (fault, ==, NULL);
  gst_buffer_unmap (gst_sample_get_buffer (in), &from);
  gst_buffer_unmap (gst_sample_get_buffer (out), &to);
}

/* ---- On the device ---- */

static void
run_resident (Bench *bench, int frames)
{
  GstGpusegBase *base = &bench->ours->parent;
  guint n_threads = gst_gpuseg_base_get_n_threads (base);

  for (int i = 0; i < frames; i++) {
    GsFrame in = frame_in (bench->in[i % N_FRAMES], &base->in_info);
    GsFrame out = frame_in (bench->out[i % N_FRAMES], &base->out_info);
    g_assert_true (gs_pass_enqueue (
        bench->ours->pass, bench->queues[0], &in, &out, &bench->ours->geometry, n_threads, NULL));
  }
  g_assert_true (gs_queue_finish (bench->queues[0], NULL));
}

static void
run_link (Bench *bench, int frames)
{
  for (int i = 0; i < frames; i++) {
    const GsBuffer *up = bench->pinned[0], *down = bench->pinned[1];
    g_assert_true (
        gs_queue_upload (bench->queues[0], bench->in[i % N_FRAMES], 0, up->data, up->size, NULL));
    g_assert_true (gs_queue_download (
        bench->queues[1], down->data, bench->out[i % N_FRAMES], 0, down->size, NULL));
  }
  g_assert_true (
      gs_queue_finish (bench->queues[0], NULL) && gs_queue_finish (bench->queues[1], NULL));
}

static double
time_on_device (Bench *bench)
{
  const GstGpusegBase *base = &bench->ours->parent;
  gsize sizes[2] = { base->in_info.size, base->out_info.size };

  for (int i = 0; i < 2; i++) {
    bench->queues[i] = gs_queue_new (base->device, NULL);
    bench->pinned[i] = gs_buffer_new_pinned (base->device, sizes[i], NULL);
  }
  for (int i = 0; i < N_FRAMES; i++) {
    bench->in[i] = gs_buffer_new (base->device, sizes[0] + GS_FRAME_PADDING, NULL);
    bench->out[i] = gs_buffer_new (base->device, sizes[1] + GS_FRAME_PADDING, NULL);
    guint8 *bytes = bench->pinned[0]->data;
    gst_buffer_extract (gst_sample_get_buffer (bench->noise[0]), 0, bytes, sizes[0]);
    g_assert_true (gs_queue_upload (bench->queues[0], bench->in[i], 0, bytes, sizes[0], NULL));
    g_assert_true (gs_queue_finish (bench->queues[0], NULL));
  }
  double microseconds = median_time (bench, N_FRAMES);

  for (int i = 0; i < N_FRAMES; i++) {
    gs_buffer_free (bench->in[i]);
    gs_buffer_free (bench->out[i]);
  }
  for (int i = 0; i < 2; i++) {
    gs_queue_free (bench->queues[i]);
    gs_buffer_free (bench->pinned[i]);
  }
  return microseconds;
}

/* ---- Through a pipeline ---- */

static GstFlowReturn
map_result (GstAppSink *sink, gpointer data)
{
  const Bench *bench = data;
  GstSample *sample = gst_app_sink_pull_sample (sink);

  gs_sample_at (sample, 0, 0, 0);
  gst_sample_unref (sample);
  g_async_queue_push (bench->results, GINT_TO_POINTER (TRUE));
  return GST_FLOW_OK;
}

static void
await_result (Bench *bench)
{
  g_assert_nonnull (g_async_queue_timeout_pop (bench->results, 30 * G_TIME_SPAN_SECOND));
}

/* The write map stands for a camera's new frame: no copy on the device can be reused. With at most
 * N_FRAMES - 2 frames on their way, the pipeline has let go of the one that comes round again. */
static void
run_pipeline (Bench *bench, int frames)
{
  GstElement *source = gs_rig_element (bench->rig, "in");
  const int ahead = N_FRAMES - 2;

  for (int i = 0; i < frames; i++) {
    GstBuffer *buffer = gst_sample_get_buffer (bench->noise[i % N_FRAMES]);
    GstMapInfo map;
    if (i >= ahead)
      await_result (bench);
    g_assert_true (gst_buffer_map (buffer, &map, GST_MAP_WRITE));
    gst_buffer_unmap (buffer, &map);
    gst_app_src_push_buffer (GST_APP_SRC (source), gst_buffer_ref (buffer));
  }
  for (int i = 0; i < MIN (frames, ahead); i++)
    await_result (bench);
}

static void
move_noise_to_pool (Bench *bench)
{
  g_autoptr (GstPad) pad = gst_element_get_static_pad (gs_rig_element (bench->rig, "in"), "src");
  g_autoptr (GstQuery) query = gst_query_new_allocation (bench->caps, TRUE);

  g_assert_true (gst_pad_peer_query (pad, query));
  gst_query_parse_nth_allocation_pool (query, 0, &bench->pool, NULL, NULL, NULL);
  g_assert_true (gst_buffer_pool_set_active (bench->pool, TRUE));
  for (int i = 0; i < N_FRAMES; i++) {
    g_autoptr (GstBuffer) buffer = NULL;
    g_autoptr (GstSample) ordinary = bench->noise[i];
    GstMapInfo map;
    g_assert_cmpint (gst_buffer_pool_acquire_buffer (bench->pool, &buffer, NULL), ==, GST_FLOW_OK);
    g_assert_true (gst_buffer_map (buffer, &map, GST_MAP_WRITE));
    gst_buffer_extract (gst_sample_get_buffer (ordinary), 0, map.data, map.size);
    gst_buffer_unmap (buffer, &map);
    bench->noise[i] = gst_sample_new (buffer, bench->caps, NULL, NULL);
  }
}

static double
time_pipeline (Bench *bench)
{
  GstAppSinkCallbacks callbacks = { .new_sample = map_result };
  GstAppSink *sink = GST_APP_SINK (gs_rig_element (bench->rig, "out"));

  gst_app_sink_set_callbacks (sink, &callbacks, bench, NULL);
  double microseconds = median_time (bench, 5 * N_FRAMES);
  if (bench->ours && !gs_device_is_cpu (bench->ours->parent.device)) {
    guint64 frames = gs_rig_stat (bench->rig, "ours", "frames");
    g_assert_cmpuint (gs_rig_stat (bench->rig, "ours", "uploads"), ==, frames);
    g_assert_cmpuint (gs_rig_stat (bench->rig, "ours", "downloads"), ==, frames);
  }
  return microseconds;
}

static double
measure (const char *mode, const char *fields, const char *elements)
{
  gboolean on_device = g_str_equal (mode, "resident") || g_str_equal (mode, "link");
  Bench bench = { .results = g_async_queue_new (), .run = run_pipeline };
  guint32 seed = 1;

  bench.rig = gs_rig_new (NULL, "%s ! queue max-size-buffers=2 max-size-bytes=0", elements);
  g_autoptr (GstElement) ours = gst_bin_get_by_name (GST_BIN (bench.rig->pipeline), "ours");
  bench.ours = (GstGpusegGeometry *) ours;
  g_assert (ours || !on_device);
  for (int i = 0; i < (on_device ? 1 : N_FRAMES); i++)
    bench.noise[i] = gs_sample_paint (fields, paint_noise, &seed);
  bench.caps = gst_caps_ref (gst_sample_get_caps (bench.noise[0]));

  GstSample *first = gs_rig_process (bench.rig, gst_sample_ref (bench.noise[0]));
  if (ours)
    check_output (&bench, bench.noise[0], first);
  gst_sample_unref (first);
  if (g_str_equal (mode, "pooled"))
    move_noise_to_pool (&bench);
  if (on_device)
    bench.run = g_str_equal (mode, "link") ? run_link : run_resident;
  double microseconds = on_device ? time_on_device (&bench) : time_pipeline (&bench);

  for (int i = 0; i < N_FRAMES; i++)
    g_clear_pointer (&bench.noise[i], gst_sample_unref);
  gs_rig_free (bench.rig);
  if (bench.pool)
    gst_buffer_pool_set_active (bench.pool, FALSE);
  gst_clear_object (&bench.pool);
  gst_caps_unref (bench.caps);
  g_async_queue_unref (bench.results);
  return microseconds;
}

int
main (int argc, char **argv)
{
  if (argc < 5 || (argc - 2) % 3) {
    g_printerr ("usage: bench-geometry BACKEND [MODE CAPS ELEMENTS]...\n");
    return 2;
  }
  g_setenv ("GPUSEG_BACKEND", argv[1], TRUE);
  gst_init (NULL, NULL);
  gst_gpuseg_register (NULL);
  for (int i = 2; i < argc; i += 3)
    g_print ("%.0f\n", 1000 * measure (argv[i], argv[i + 1], argv[i + 2]));
  return 0;
}
