/* Runs a pipeline in the application's own OpenCL context, and reads each frame with the
 * application's own kernel: on the device, behind the frame's fence, with no copy.
 *
 *   own-context
 *
 * It moves a white picture a quarter of its width, and counts the pixels that stay white. With CUDA
 * only the wrapping call differs, and the queue is a CUstream. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <gst/app/app.h>
#include <gst/gpuseg/gpuseg.h>
#include <gst/video/video.h>
#include <stdio.h>
#include <stdlib.h>

#define PIPELINE \
  "videotestsrc pattern=white num-buffers=5 ! video/x-raw,format=GRAY8,width=320,height=240 ! " \
  "gpuwarp name=warp translation-x=80 ! appsink name=sink sync=false"

static const char *source =
    "kernel void count (global const uchar *frame, uint offset, uint stride, global uint *total)\n"
    "{\n"
    "  if (frame[offset + get_global_id (1) * stride + get_global_id (0)] > 127)\n"
    "    atomic_inc (total);\n"
    "}\n";

typedef struct {
  cl_device_id device;
  cl_context context;
  cl_command_queue queue;
  cl_program program;
  cl_kernel kernel;
  cl_mem total;
} App;

static gboolean
fail (GError **error, const char *text)
{
  g_set_error_literal (error, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_FAILED, text);
  return FALSE;
}

static gboolean
open_opencl (App *app, GError **error)
{
  cl_platform_id platform;

  if (clGetPlatformIDs (1, &platform, NULL) != CL_SUCCESS ||
      clGetDeviceIDs (platform, CL_DEVICE_TYPE_ALL, 1, &app->device, NULL) != CL_SUCCESS)
    return fail (error, "there is no OpenCL device");
  return ((app->context = clCreateContext (NULL, 1, &app->device, NULL, NULL, NULL)) &&
             (app->queue = clCreateCommandQueue (app->context, app->device, 0, NULL)) &&
             (app->total = clCreateBuffer (app->context, 0, sizeof (cl_uint), NULL, NULL)) &&
             (app->program = clCreateProgramWithSource (app->context, 1, &source, NULL, NULL)) &&
             clBuildProgram (app->program, 1, &app->device, "", NULL, NULL) == CL_SUCCESS &&
             (app->kernel = clCreateKernel (app->program, "count", NULL))) ||
      fail (error, "OpenCL cannot build the kernel");
}

static void
close_opencl (App *app)
{
  g_clear_pointer (&app->kernel, clReleaseKernel);
  g_clear_pointer (&app->program, clReleaseProgram);
  g_clear_pointer (&app->total, clReleaseMemObject);
  g_clear_pointer (&app->queue, clReleaseCommandQueue);
  g_clear_pointer (&app->context, clReleaseContext);
}

static gboolean
count_white (App *app, GstBuffer *frame, GError **error)
{
  GstMemory *memory = gst_buffer_peek_memory (frame, 0);
  cl_mem pixels = gst_gpuseg_memory_begin_access (memory, GST_MAP_READ, app->queue, error);
  if (!pixels)
    return FALSE;

  /* The warp may not have run yet. Our queue waits for it, and this thread does not. */
  const GstVideoMeta *layout = gst_buffer_get_video_meta (frame);
  const size_t size[] = { layout->width, layout->height };
  cl_uint offset = memory->offset + layout->offset[0], stride = layout->stride[0], total = 0;
  cl_int status = clEnqueueFillBuffer (
      app->queue, app->total, &total, sizeof total, 0, sizeof total, 0, NULL, NULL);
  status |= clSetKernelArg (app->kernel, 0, sizeof (cl_mem), &pixels);
  status |= clSetKernelArg (app->kernel, 1, sizeof offset, &offset);
  status |= clSetKernelArg (app->kernel, 2, sizeof stride, &stride);
  status |= clSetKernelArg (app->kernel, 3, sizeof (cl_mem), &app->total);
  status |= clEnqueueNDRangeKernel (app->queue, app->kernel, 2, NULL, size, NULL, 0, NULL, NULL);

  /* From here the frame could be dropped: nothing overwrites it before our kernel has ended. */
  if (!gst_gpuseg_memory_end_access (memory, GST_MAP_READ, app->queue, error))
    return FALSE;
  status |=
      clEnqueueReadBuffer (app->queue, app->total, CL_TRUE, 0, sizeof total, &total, 0, NULL, NULL);
  if (status != CL_SUCCESS)
    return fail (error, "OpenCL cannot run the kernel");
  printf ("%u white pixels\n", total);
  return TRUE;
}

static gboolean
play (App *app, GstElement *pipeline, GError **error)
{
  g_autoptr (GstElement) sink = gst_bin_get_by_name (GST_BIN (pipeline), "sink");
  g_autoptr (GstPad) pad = gst_element_get_static_pad (sink, "sink");
  g_autoptr (GstBus) bus = gst_element_get_bus (pipeline);

  gst_gpuseg_pad_keep_on_device (pad);
  gst_element_set_state (pipeline, GST_STATE_PLAYING);
  for (;;) {
    g_autoptr (GstMessage) message = gst_bus_pop_filtered (bus, GST_MESSAGE_ERROR);
    if (message) {
      gst_message_parse_error (message, error, NULL);
      return FALSE;
    }
    g_autoptr (GstSample) sample =
        gst_app_sink_try_pull_sample (GST_APP_SINK (sink), GST_SECOND / 10);
    if (sample && !count_white (app, gst_sample_get_buffer (sample), error))
      return FALSE;
    if (!sample && gst_app_sink_is_eos (GST_APP_SINK (sink)))
      return TRUE;
  }
}

static void
run (App *app, GError **error)
{
  g_autoptr (GstGpusegContext) context =
      gst_gpuseg_context_new_wrapped_opencl (app->context, app->device, error);
  g_autoptr (GstElement) pipeline = context ? gst_parse_launch (PIPELINE, error) : NULL;
  if (*error)
    return;

  g_autoptr (GstContext) carrier = gst_gpuseg_context_pack (context, TRUE);
  gst_element_set_context (pipeline, carrier);
  if (play (app, pipeline, error)) {
    g_autoptr (GstStructure) stats = NULL;
    guint64 downloads = 0;
    gst_child_proxy_get (GST_CHILD_PROXY (pipeline), "warp::stats", &stats, NULL);
    gst_structure_get_uint64 (stats, "downloads", &downloads);
    printf ("%" G_GUINT64_FORMAT " downloads\n", downloads);
  }
  gst_element_set_state (pipeline, GST_STATE_NULL);
}

int
main (int argc, char **argv)
{
  g_autoptr (GError) error = NULL;
  App app = { 0 };

  gst_init (&argc, &argv);
  gst_gpuseg_register (NULL);
  if (open_opencl (&app, &error))
    run (&app, &error);
  close_opencl (&app);
  if (error)
    fprintf (stderr, "own-context: %s\n", error->message);
  return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
