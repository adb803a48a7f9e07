/* The context, memory and thread pool from many threads at once. It checks what it reads, but is
 * mostly there to give ThreadSanitizer something to see. */
#include "core/memory/pool.h"
#include "gst/harness.h"

#include <string.h>

#define N_THREADS 4
#define ROUNDS 40
#define SIZE 4096

typedef struct {
  GstGpusegContext *context;
  GstAllocator *allocator;
  GstBuffer *shared[ROUNDS]; /* each thread holds a reference to each */
} Stage;

static void
run_threads (GThreadFunc func, Stage *stage)
{
  GThread *threads[N_THREADS];

  for (guint i = 0; i < N_THREADS; i++)
    threads[i] = g_thread_new ("test", func, stage);
  for (guint i = 0; i < N_THREADS; i++)
    g_thread_join (threads[i]);
}

static Stage
open_stage (GsDevice *device)
{
  const GsDeviceInfo *info = gs_device_get_info (device);
  Stage stage = { .context =
                      gst_gpuseg_context_new (gs_backend_name (info->backend), info->id, NULL) };

  stage.allocator = gst_gpuseg_allocator_new (stage.context, NULL, NULL);
  return stage;
}

static void
close_stage (Stage *stage)
{
  gst_object_unref (stage->allocator);
  gst_object_unref (stage->context);
}

static void
expect_bytes (GstBuffer *buffer, guint8 value)
{
  GstMapInfo map;

  g_assert_true (gst_buffer_map (buffer, &map, GST_MAP_READ));
  g_assert_true (map.data[0] == value && memcmp (map.data, map.data + 1, map.size - 1) == 0);
  gst_buffer_unmap (buffer, &map);
}

static GstBuffer *
filled_buffer (const Stage *stage, guint8 value)
{
  GstBuffer *buffer = gst_buffer_new_allocate (stage->allocator, SIZE, NULL);
  gst_buffer_memset (buffer, 0, value, SIZE);
  return buffer;
}

/* Copies on the device, as an element's kernel would, and does not wait. */
static GstBuffer *
copy_on_device (const Stage *stage, GsQueue *queue, GsQueue *uploads, GstBuffer *from)
{
  GstBuffer *to = gst_buffer_new_allocate (stage->allocator, SIZE, NULL);
  GstGpusegBlock *in = gst_gpuseg_buffer_peek_block (from, stage->context);
  GstGpusegBlock *out = gst_gpuseg_buffer_peek_block (to, stage->context);
  gboolean uploaded;
  const GsBuffer *source = gst_gpuseg_block_begin_read (in, queue, uploads, &uploaded, NULL);
  const GsBuffer *target = gst_gpuseg_block_begin_write (out, queue, NULL);

  g_assert_true (gs_queue_copy (queue, target, 0, source, 0, SIZE, NULL));
  g_autoptr (GsEvent) fence = gs_queue_signal (queue, NULL);
  gst_gpuseg_block_end_read (in, fence);
  gst_gpuseg_block_end_write (out, fence);
  return to;
}

/* Each thread is a branch behind a tee, and whichever is last frees the frame. */
static gpointer
branch (gpointer data)
{
  Stage *stage = data;
  GsDevice *device = gst_gpuseg_context_get_device (stage->context);
  g_autoptr (GsQueue) queue = gs_queue_new (device, NULL);
  g_autoptr (GsQueue) uploads = gs_queue_new (device, NULL);

  for (guint i = 0; i < ROUNDS; i++) {
    g_autoptr (GstBuffer) shared = stage->shared[i];
    g_autoptr (GstBuffer) copy = gs_device_is_cpu (device)
        ? filled_buffer (stage, i)
        : copy_on_device (stage, queue, uploads, shared);

    expect_bytes (shared, i);
    /* A block goes back to the allocator, and on to another thread, with its work unfinished. */
    if (i % 3)
      expect_bytes (copy, i);
  }
  return NULL;
}

static void
test_memory (GsDevice *device, gconstpointer data)
{
  Stage stage = open_stage (device);
  g_autoptr (GsQueue) queue = gs_queue_new (gst_gpuseg_context_get_device (stage.context), NULL);

  for (guint i = 0; i < ROUNDS; i++) {
    g_autoptr (GstBuffer) on_host = filled_buffer (&stage, i);
    stage.shared[i] = i % 2 && !gs_device_is_cpu (device)
        ? copy_on_device (&stage, queue, queue, on_host)
        : gst_buffer_ref (on_host);
    for (guint t = 1; t < N_THREADS; t++)
      gst_buffer_ref (stage.shared[i]);
  }
  run_threads (branch, &stage);
  g_clear_pointer (&queue, gs_queue_free);
  close_stage (&stage);
}

static void
add_index (guint task, guint slot, gpointer sums)
{
  ((guint *) sums)[slot] += task;
}

static gpointer
use_workers (gpointer data)
{
  GsWorkers *workers =
      gs_device_get_workers (gst_gpuseg_context_get_device (((Stage *) data)->context));
  const guint n_slots = gs_workers_count (workers, 0);

  for (guint round = 0; round < 10 * ROUNDS; round++) {
    g_autofree guint *sums = g_new0 (guint, n_slots);
    guint total = 0;

    gs_workers_run (workers, 0, 1000, add_index, sums);
    for (guint slot = 0; slot < n_slots; slot++)
      total += sums[slot];
    g_assert_cmpuint (total, ==, 999 * 1000 / 2);
  }
  return NULL;
}

static void
test_workers (GsDevice *device, gconstpointer data)
{
  Stage stage = open_stage (device);
  run_threads (use_workers, &stage);
  close_stage (&stage);
}

static gpointer
play (gpointer data)
{
  g_autoptr (GstContext) carrier = gst_gpuseg_context_pack (((Stage *) data)->context, TRUE);

  for (int round = 0; round < 3; round++) {
    g_autoptr (GsRig) rig = gs_rig_parse (NULL,
        "videotestsrc num-buffers=6 ! video/x-raw,format=RGBA,width=64,height=48 ! gpuwarp name=e "
        "rotation=10 ! queue ! gpuresize ! video/x-raw,width=40 ! fakesink");
    gst_element_set_context (rig->pipeline, carrier);
    gs_rig_start (rig);
    gs_rig_set (rig, "e", "zoom", "2");
    gs_rig_stat (rig, "e", "frames");
    if (round)
      gs_rig_finish (rig);
  }
  return NULL;
}

static void
test_context (GsDevice *device, gconstpointer data)
{
  Stage stage = open_stage (device);
  run_threads (play, &stage);
  close_stage (&stage);
}

int
main (int argc, char **argv)
{
  gs_rig_init (&argc, &argv);
  gs_test_add_per_backend ("/threads/memory", test_memory, NULL);
  gs_test_add_cuda_build ("/threads/memory", test_memory, NULL);
  gs_test_add_on_cpu ("/threads/workers", test_workers, NULL);
  gs_test_add_per_backend ("/threads/context", test_context, NULL);
  gs_test_add_cuda_build ("/threads/context", test_context, NULL);
  return g_test_run ();
}
