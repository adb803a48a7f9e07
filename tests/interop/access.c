/* An application's own context and queue, through the public interface; and integrated GPUs. */
#include "interop/fixture.h"

#include "device/native.h"
#include "device/opencl/opencl.h"

#define GREY "format=GRAY8,width=64,height=16"
#define SIZE (64 * 16)

/* The application, which speaks to the driver itself. */
typedef struct {
  gboolean cuda;
  gpointer context, queue;
  guint8 *host; /* SIZE bytes that a copy can fill without blocking */
  GstGpusegContext *wrapped;
  int released;
} App;

static void
app_open (App *app, GsDevice *device)
{
  g_autoptr (GError) error = NULL;

  *app = (App){ .cuda = gs_device_get_info (device)->backend == GS_BACKEND_CUDA };
  if (app->cuda) {
    GS_CU (cuCtxCreate_v2, &app->context, 0, 0);
    GS_CU (cuStreamCreate, &app->queue, CU_STREAM_NON_BLOCKING);
    GS_CU (cuMemHostAlloc, (void **) &app->host, SIZE, 0);
    app->wrapped = gst_gpuseg_context_new_wrapped_cuda (
        app->context, &app->released, gs_interop_raise, &error);
  } else {
    cl_device_id id = gs_device_get_native (device)->device;
    app->context = clCreateContext (NULL, 1, &id, NULL, NULL, NULL);
    app->queue = clCreateCommandQueue (app->context, id, 0, NULL);
    app->host = g_malloc (SIZE);
    app->wrapped = gst_gpuseg_context_new_wrapped_opencl (app->context, id, &error);
  }
  g_assert_no_error (error);
  g_assert_true (gst_gpuseg_context_get_handle (app->wrapped) == app->context);
  g_assert_cmpstr (
      gst_gpuseg_context_get_device_name (app->wrapped), ==, gs_device_get_info (device)->name);
}

static void
app_close (App *app)
{
  gst_clear_object (&app->wrapped);
  if (app->cuda) {
    gs_interop_await (&app->released);
    GS_CU (cuMemFreeHost, app->host);
    GS_CU (cuStreamDestroy_v2, app->queue);
    gs_test_cuda_leave ();
    GS_CU (cuCtxDestroy_v2, app->context);
  } else {
    clReleaseCommandQueue (app->queue);
    clReleaseContext (app->context);
    g_free (app->host);
  }
}

static void
app_finish (App *app)
{
  if (app->cuda)
    GS_CU (cuStreamSynchronize, app->queue);
  else
    g_assert_cmpint (clFinish (app->queue), ==, CL_SUCCESS);
}

static GstMemory *
memory_of (GstSample *sample)
{
  return gst_buffer_peek_memory (gst_sample_get_buffer (sample), 0);
}

/* Enqueues a copy of the frame into app->host, and does not wait for it. */
static void
app_read (App *app, GstMemory *memory)
{
  g_autoptr (GError) error = NULL;
  gpointer pixels = gst_gpuseg_memory_begin_access (memory, GST_MAP_READ, app->queue, &error);

  g_assert_no_error (error);
  if (app->cuda)
    GS_CU (cuMemcpyDtoHAsync_v2, app->host, (guintptr) pixels, SIZE, app->queue);
  else
    clEnqueueReadBuffer (app->queue, pixels, CL_FALSE, 0, SIZE, app->host, 0, NULL, NULL);
  g_assert_true (gst_gpuseg_memory_end_access (memory, GST_MAP_READ, app->queue, NULL));
}

static void
app_expect (App *app, int number)
{
  g_autoptr (GstSample) expected = gs_interop_frame (GREY, number);

  app_finish (app);
  g_assert_cmpint (gst_buffer_memcmp (gst_sample_get_buffer (expected), 0, app->host, SIZE), ==, 0);
}

static GsRig *
app_play (App *app)
{
  GsRig *rig = gs_rig_parse (NULL,
      "appsrc name=in format=time ! copyframes name=e ! appsink name=out sync=false "
      "enable-last-sample=false");
  g_autoptr (GstContext) carrier = gst_gpuseg_context_pack (app->wrapped, TRUE);
  g_autoptr (GstPad) pad = gst_element_get_static_pad (gs_rig_element (rig, "out"), "sink");

  gst_element_set_context (rig->pipeline, carrier);
  gst_gpuseg_pad_keep_on_device (pad);
  gs_rig_start (rig);
  return rig;
}

/* Each frame is dropped while the application's read is pending, and its memory is used again. */
static void
test_read (GsDevice *device, gconstpointer data)
{
  App app;
  app_open (&app, device);
  GsRig *rig = app_play (&app);

  for (int i = 0; i < 30; i += 5) {
    GstSample *frame = gs_rig_process (rig, gs_interop_frame (GREY, i));
    g_assert_true (gst_gpuseg_memory_get_context (memory_of (frame)) == app.wrapped);
    app_read (&app, memory_of (frame));
    gst_sample_unref (frame);
    for (int later = 1; later < 5; later++)
      gst_sample_unref (gs_rig_process (rig, gs_interop_frame (GREY, i + later)));
    app_expect (&app, i);
  }
  g_assert_cmpuint (gs_rig_stat (rig, "e", "downloads"), ==, 0);
  gs_rig_free (rig);
  app_close (&app);
}

static void
test_write (GsDevice *device, gconstpointer data)
{
  g_autoptr (GError) error = NULL;
  const guint8 value = 7;
  App app;
  app_open (&app, device);
  GsRig *rig = app_play (&app);
  GstSample *frame = gs_rig_process (rig, gs_interop_frame (GREY, 0));
  GstMemory *memory = memory_of (frame);

  /* The host's copy is current now, and must be seen to go stale. */
  const int below = gs_sample_at (frame, 0, 0, 1);
  gpointer pixels = gst_gpuseg_memory_begin_access (memory, GST_MAP_READWRITE, app.queue, &error);
  g_assert_no_error (error);
  if (app.cuda)
    GS_CU (cuMemsetD8Async, (guintptr) pixels, value, 64, app.queue);
  else
    clEnqueueFillBuffer (app.queue, pixels, &value, 1, 0, 64, 0, NULL, NULL);
  g_assert_true (gst_gpuseg_memory_end_access (memory, GST_MAP_READWRITE, app.queue, NULL));
  g_assert_cmpint (gs_sample_at (frame, 0, 63, 0), ==, value);
  g_assert_cmpint (gs_sample_at (frame, 0, 0, 1), ==, below);

  GstBuffer *second_holder = gst_buffer_copy (gst_sample_get_buffer (frame));
  g_assert_null (gst_gpuseg_memory_begin_access (memory, GST_MAP_READWRITE, app.queue, &error));
  g_assert_nonnull (strstr (error->message, "shared"));
  gst_buffer_unref (second_holder);
  gst_sample_unref (frame);
  gs_rig_free (rig);
  app_close (&app);
}

static void
test_frame_outlives_all (GsDevice *device, gconstpointer data)
{
  App app;
  app_open (&app, device);
  GsRig *rig = app_play (&app);
  GstSample *frame = gs_rig_process (rig, gs_interop_frame (GREY, 3));

  gs_rig_free (rig);
  gst_clear_object (&app.wrapped);
  g_assert_false (app.released);
  app_read (&app, memory_of (frame));
  gst_sample_unref (frame);
  app_expect (&app, 3);
  app_close (&app);
}

static void
expect_refusal (GstMemory *memory, gpointer queue, const char *text)
{
  g_autoptr (GError) error = NULL;

  g_assert_null (gst_gpuseg_memory_begin_access (memory, GST_MAP_READ, queue, &error));
  g_assert_nonnull (strstr (error->message, text));
}

static void
test_wrong_queues (GsDevice *device, gconstpointer data)
{
  g_autoptr (GError) error = NULL;
  const GsNativeDevice *other = gs_device_get_native (device);
  App app;
  app_open (&app, device);
  GsRig *rig = app_play (&app);
  GstSample *frame = gs_rig_process (rig, gs_interop_frame (GREY, 0));

  cl_command_queue queue = clCreateCommandQueue (other->context, other->device, 0, NULL);
  expect_refusal (memory_of (frame), queue, "another OpenCL context");
  clReleaseCommandQueue (queue);
  queue = clCreateCommandQueue (
      app.context, other->device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
  if (queue) {
    expect_refusal (memory_of (frame), queue, "in order");
    clReleaseCommandQueue (queue);
  }
  g_assert_null (gst_gpuseg_context_new_wrapped_opencl (app.context, &app, &error));
  g_assert_nonnull (strstr (error->message, "not one of the context's"));
  gst_sample_unref (frame);
  gs_rig_free (rig);
  app_close (&app);
}

static void
test_no_device_memory (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_new (device, "gpuwarp rotation=10");
  g_autoptr (GstSample) ordinary = gs_interop_frame (GREY, 0);
  g_autoptr (GstSample) ours = gs_rig_process (rig, gs_interop_frame (GREY, 0));

  g_assert_null (gst_gpuseg_memory_get_context (memory_of (ordinary)));
  expect_refusal (memory_of (ordinary), NULL, "not memory of gpuseg's");
  g_assert_null (gst_gpuseg_context_get_handle (gst_gpuseg_memory_get_context (memory_of (ours))));
  expect_refusal (memory_of (ours), NULL, "cpu back end");
}

/* ---- Integrated GPUs. Any GPU can work as one does, if slowly. ---- */

static GsRig *
play_ball (GsDevice *device, const char *unified, const char *elements)
{
  GsRig *rig = gs_rig_parse (device,
      "videotestsrc pattern=ball num-buffers=12 foreground-color=0xffff0000 ! "
      "video/x-raw,format=NV12,width=64,height=48 ! %s ! appsink name=out sync=false "
      "wait-on-eos=false",
      elements);

  g_setenv ("GPUSEG_UNIFIED", unified, TRUE);
  gs_rig_start (rig);
  g_unsetenv ("GPUSEG_UNIFIED");
  return rig;
}

static void
expect_same_frames (GsRig *rig, GsRig *peer)
{
  for (int i = 0; i < 12; i++) {
    g_autoptr (GstSample) frame = gs_rig_pull (rig, "out");
    g_autoptr (GstSample) expected = gs_rig_pull (peer, "out");
    g_assert_cmpint (gs_sample_difference (frame, expected), ==, 0);
  }
}

/* The source rewrites its few buffers while earlier frames are still being read. */
static void
test_unified_copies (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) source = play_ball (device, "0", "identity");
  g_autoptr (GsRig) rig = play_ball (device, "1", "copyframes name=a ! copyframes name=b");

  gs_rig_finish (rig);
  expect_same_frames (rig, source);
  g_assert_cmpuint (gs_rig_stat (rig, "a", "uploads") + gs_rig_stat (rig, "b", "uploads"), ==, 0);
  g_assert_cmpuint (gs_rig_stat (rig, "b", "downloads"), ==, 0);
}

static void
test_unified_ordinary_input (GsDevice *device, gconstpointer data)
{
  g_setenv ("GPUSEG_UNIFIED", "1", TRUE);
  g_autoptr (GsRig) rig = gs_rig_new (device, "copyframes name=e");
  g_unsetenv ("GPUSEG_UNIFIED");

  for (int i = 0; i < 8; i++)
    gs_rig_push (rig, gs_interop_frame (GREY, i));
  for (int i = 0; i < 8; i++)
    gs_interop_expect_frame (gs_rig_pull (rig, "out"), GREY, i);
  g_assert_cmpuint (gs_rig_stat (rig, "e", "uploads"), ==, 8);
  g_assert_cmpuint (gs_rig_stat (rig, "e", "downloads"), ==, 0);
}

static void
test_unified_kernels (GsDevice *device, gconstpointer data)
{
  if (!gs_interop_kernels_run (device)) {
    g_test_skip ("the stand-in runs no kernels");
    return;
  }
  g_autofree char *elements = g_strdup_printf (
      "gpuwarp name=a rotation=20 ! gpusegment name=b render=overlay model-file=%s",
      gs_toy ("red"));
  g_autoptr (GsRig) staged = play_ball (device, "0", elements);
  g_autoptr (GsRig) rig = play_ball (device, "1", elements);

  expect_same_frames (rig, staged);
  g_assert_cmpuint (gs_rig_stat (staged, "a", "uploads"), ==, 12);
  g_assert_cmpuint (gs_rig_stat (rig, "a", "uploads") + gs_rig_stat (rig, "b", "downloads"), ==, 0);
}

int
main (int argc, char **argv)
{
  gs_interop_init (&argc, &argv);
  gs_interop_add_per_gpu ("/access/read", test_read, NULL);
  gs_interop_add_per_gpu ("/access/write", test_write, NULL);
  gs_interop_add_per_gpu ("/access/frame-outlives-all", test_frame_outlives_all, NULL);
  gs_test_add_on_backend ("/access/wrong-queues", GS_BACKEND_OPENCL, NULL, test_wrong_queues, NULL);
  gs_test_add_on_cpu ("/access/no-device-memory", test_no_device_memory, NULL);
  gs_interop_add_per_gpu ("/unified/copies", test_unified_copies, NULL);
  gs_interop_add_per_gpu ("/unified/ordinary-input", test_unified_ordinary_input, NULL);
  gs_interop_add_per_gpu ("/unified/kernels", test_unified_kernels, NULL);
  return g_test_run ();
}
