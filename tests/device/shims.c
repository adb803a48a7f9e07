/* The driver shims must stop each misuse that they are there for, and let its cure pass. */
#include "device/opencl/opencl.h"
#include "support/support.h"

#include <string.h>

#define SIZE 64

typedef struct {
  GsDevice *device;
  GsQueue *first, *second;
  GsBuffer *buffer, *other, *host;
  gboolean cured;
} Bench;

typedef struct {
  const char *name;
  void (*run) (Bench *bench);
  const char *report;
  gboolean on_cuda;
} Misuse;

typedef struct {
  const Misuse *misuse;
  GsBackend backend;
  gboolean cured;
} Case;

static void
order_if_cured (Bench *bench)
{
  g_autoptr (GsEvent) event = gs_queue_signal (bench->first, NULL);
  if (bench->cured)
    gs_queue_wait (bench->second, event, NULL);
}

static void
copies_race (Bench *bench)
{
  gs_queue_zero (bench->first, bench->buffer, 0, SIZE, NULL);
  order_if_cured (bench);
  gs_queue_download (bench->second, bench->host->data, bench->buffer, 0, SIZE, NULL);
}

/* Both queues may read one buffer, but the second must wait to read what the first writes. */
static void
kernels_race (Bench *bench)
{
  const char *source = "KERNEL (1, 1) k (GLOBAL const int *in, GLOBAL int *out) { *out = *in; }";
  g_autoptr (GsProgram) program = gs_program_acquire (bench->device, "k", source, NULL);
  g_autoptr (GsKernel) kernel = gs_kernel_new (program, "k", 1, 1, NULL);
  const GsArg args[] = { GS_ARG_BUFFER (bench->buffer), GS_ARG_BUFFER (bench->other) };

  gs_queue_launch (bench->first, kernel, (GsGrid){ 1, 1, 1 }, args, 2, NULL);
  gs_queue_download (bench->second, bench->host->data, bench->buffer, 0, SIZE, NULL);
  order_if_cured (bench);
  gs_queue_download (bench->second, bench->host->data, bench->other, 0, SIZE, NULL);
  gs_queue_finish (bench->second, NULL);
}

static void
free_in_use (Bench *bench)
{
  gs_queue_upload (bench->first, bench->buffer, 0, bench->host->data, SIZE, NULL);
  if (bench->cured)
    gs_queue_finish (bench->first, NULL);
  g_clear_pointer (&bench->host, gs_buffer_free);
}

static void
read_early (Bench *bench)
{
  gs_queue_zero (bench->first, bench->buffer, 0, SIZE, NULL);
  gs_queue_download (bench->first, bench->host->data, bench->buffer, 0, SIZE, NULL);
  g_autoptr (GsEvent) event = gs_queue_signal (bench->first, NULL);
  if (bench->cured)
    gs_event_wait (event, NULL);
  g_usleep (20000);
  g_assert_cmpint (bench->host->data[0], ==, 0);
}

static void
leak (Bench *bench)
{
  if (!bench->cured)
    bench->other = NULL;
}

static void
rewrite_source (Bench *bench)
{
  gs_queue_upload (bench->first, bench->buffer, 0, bench->host->data, SIZE, NULL);
  if (bench->cured)
    gs_queue_finish (bench->first, NULL);
  bench->host->data[0]++;
}

static cl_event
marker_flushed_if_cured (Bench *bench)
{
  cl_event event;
  clEnqueueMarkerWithWaitList (bench->first->handle, 0, NULL, &event);
  if (bench->cured)
    clFlush (bench->first->handle);
  return event;
}

static void
wait_unflushed (Bench *bench)
{
  cl_event event = marker_flushed_if_cured (bench);
  clEnqueueBarrierWithWaitList (bench->second->handle, 1, &event, NULL);
  clReleaseEvent (event);
}

static void
poll_unflushed (Bench *bench)
{
  cl_event event = marker_flushed_if_cured (bench);
  cl_int state;
  clGetEventInfo (event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
  clReleaseEvent (event);
}

static void
use_mapped (Bench *bench)
{
  const GsBuffer *from = bench->cured ? bench->other : bench->host;
  clEnqueueCopyBuffer (
      bench->first->handle, from->handle, bench->buffer->handle, 0, 0, SIZE, 0, NULL, NULL);
}

static cl_mem
new_part (const GsBuffer *whole)
{
  const cl_buffer_region region = { 0, SIZE / 2 };
  return clCreateSubBuffer (whole->handle, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);
}

static void
whole_before_part (Bench *bench)
{
  cl_mem part = new_part (bench->other);
  if (!bench->cured)
    g_clear_pointer (&bench->other, gs_buffer_free);
  clReleaseMemObject (part);
}

static void
overlapping_parts (Bench *bench)
{
  cl_mem first = new_part (bench->buffer),
         second = new_part (bench->cured ? bench->other : bench->buffer);
  clReleaseMemObject (first);
  clReleaseMemObject (second);
}

static const Misuse misuses[] = {
  { "copies-race", copies_race, "*a download races with a fill*", TRUE },
  { "free-in-use", free_in_use, "*while an upload may still use*", TRUE },
  { "read-early", read_early, "*(255 == 0)*", TRUE },
  { "leak", leak, "*a context * with a * left*", TRUE },
  { "kernels-race", kernels_race, "*a download races with k *", FALSE },
  { "rewrite-source", rewrite_source, "*an upload's source changes*", FALSE },
  { "wait-unflushed", wait_unflushed, "*waits for an event whose queue was not flushed*", FALSE },
  { "poll-unflushed", poll_unflushed, "*polls an event whose queue was not flushed*", FALSE },
  { "use-mapped", use_mapped, "*a copy uses a mapped buffer*", FALSE },
  { "whole-before-part", whole_before_part, "*released before its sub-buffers*", FALSE },
  { "overlapping-parts", overlapping_parts, "*released while another overlaps it*", FALSE },
};

static void
commit (const Case *test)
{
  GsDevice *device = gs_device_open (test->backend, test->backend == GS_BACKEND_CUDA, NULL);
  Bench bench = { device, gs_queue_new (device, NULL), gs_queue_new (device, NULL),
    gs_buffer_new (device, SIZE, NULL), gs_buffer_new (device, SIZE, NULL),
    gs_buffer_new_pinned (device, SIZE, NULL), test->cured };

  memset (bench.host->data, 255, SIZE);
  test->misuse->run (&bench);
  gs_queue_free (bench.first);
  gs_queue_free (bench.second);
  gs_buffer_free (bench.buffer);
  gs_buffer_free (bench.other);
  gs_buffer_free (bench.host);
  gs_device_unref (device);
}

static void
test_case (gconstpointer data)
{
  const Case *test = data;
  g_autofree char *driver = gs_test_built_path ("support/libcuda-stand-in.so");
  g_autoptr (GError) error = NULL;

  g_setenv ("GPUSEG_CUDA_DRIVER", driver, TRUE);
  if (g_test_subprocess ()) {
    commit (test);
    return;
  }
  if (test->backend == GS_BACKEND_OPENCL && !g_getenv ("OPENCL_LAYERS")) {
    gs_test_missing ("opencl-layer", "OPENCL_LAYERS does not name the checking layer");
    return;
  }
  g_autoptr (GsDevice) device = gs_device_open (test->backend, -1, &error);
  if (!device) {
    gs_test_missing (test->backend == GS_BACKEND_CUDA ? "nvrtc" : "opencl", error->message);
    return;
  }
  g_test_trap_subprocess (NULL, 0, 0);
  if (test->cured) {
    g_test_trap_assert_passed ();
  } else {
    g_test_trap_assert_failed ();
    g_test_trap_assert_stderr (test->misuse->report);
  }
}

int
main (int argc, char **argv)
{
  gs_test_init (&argc, &argv);
  for (const Misuse *misuse = misuses; misuse < misuses + G_N_ELEMENTS (misuses); misuse++) {
    for (GsBackend backend = misuse->on_cuda ? GS_BACKEND_CUDA : GS_BACKEND_OPENCL;
         backend <= GS_BACKEND_OPENCL; backend++) {
      for (int cured = 0; cured < 2; cured++) {
        const Case test = { misuse, backend, cured };
        g_autofree char *path = g_strdup_printf (
            "/shims/%s/%s/%s", gs_backend_name (backend), misuse->name, cured ? "cured" : "caught");
        g_test_add_data_func_full (path, g_memdup2 (&test, sizeof test), test_case, g_free);
      }
    }
  }
  return g_test_run ();
}
