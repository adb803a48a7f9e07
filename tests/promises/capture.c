/* The application captures a CUDA graph, in the mode that forbids the most, while frames flow. */
#include "device/cuda/cuda.h"
#include "promises/watch.h"
#include "support/cuda-stand-in.h"

#include <dlfcn.h>

typedef struct {
  const GsCuda *cuda;
  CuHandle stream;
} Capture;

static Capture
begin_capture (GsDevice *device)
{
  Capture self = { device->handle, NULL };
  const GsCudaDriver *driver = &self.cuda->driver;
  __typeof__ (&cuStreamBeginCapture_v2) begin = dlsym (driver->library, "cuStreamBeginCapture_v2");

  driver->cuCtxPushCurrent (self.cuda->context);
  g_assert_cmpint (driver->cuStreamCreate (&self.stream, CU_STREAM_NON_BLOCKING), ==, CU_SUCCESS);
  g_assert_cmpint (begin (self.stream, CU_CAPTURE_GLOBAL), ==, CU_SUCCESS);
  return self;
}

static CuStatus
end_capture (const Capture *self)
{
  const GsCudaDriver *driver = &self->cuda->driver;
  __typeof__ (&cuStreamEndCapture) end = dlsym (driver->library, "cuStreamEndCapture");
  CuHandle graph = NULL, context;
  const CuStatus status = end (self->stream, &graph);

  if (graph)
    driver->cuGraphDestroy (graph);
  driver->cuStreamDestroy (self->stream);
  driver->cuCtxPopCurrent (&context);
  return status;
}

static void
play (GsRig *rig, gboolean launches_are_real)
{
  g_autoptr (GPtrArray) outputs = gs_samples_new ();

  gs_cards_exchange (rig, 8, outputs);
  if (launches_are_real) {
    gs_cards_check_last (rig, outputs, &gs_chain_look);
    return;
  }
  for (guint i = 0; i < outputs->len; i++)
    gs_sample_at (outputs->pdata[i], 0, 0, 0);
}

/* One pipeline is playing already. Another starts, builds, allocates and stops meanwhile. The
 * capturing thread itself reads the frames. */
static void
test_frames_flow (GsDevice *device, gconstpointer launches_are_real)
{
  g_autoptr (GsRig) steady = gs_rig_new (device, GS_QUEUED_CHAIN, gs_card_model ());
  int mode = CU_CAPTURE_GLOBAL;

  play (steady, launches_are_real != NULL);
  const Capture capture = begin_capture (device);
  play (steady, launches_are_real != NULL);
  GsRig *brief = gs_rig_new (device, GS_QUEUED_CHAIN, gs_card_model ());
  play (brief, launches_are_real != NULL);
  gs_rig_free (brief);

  capture.cuda->driver.cuThreadExchangeStreamCaptureMode (&mode);
  g_assert_cmpint (mode, ==, CU_CAPTURE_GLOBAL);
  g_assert_cmpint (end_capture (&capture), ==, CU_SUCCESS);
  play (steady, launches_are_real != NULL);
}

static gpointer
allocate_carelessly (gpointer data)
{
  const GsCuda *cuda = data;
  CuAddress address;
  CuHandle context;

  cuda->driver.cuCtxPushCurrent (cuda->context);
  const CuStatus status = cuda->driver.cuMemAlloc (&address, 64);
  cuda->driver.cuCtxPopCurrent (&context);
  return GINT_TO_POINTER (status);
}

/* What the test above guards against does happen, in the driver and in its stand-in alike. */
static void
test_careless_call (GsDevice *device, gconstpointer data)
{
  const Capture capture = begin_capture (device);
  gpointer status = g_thread_join (g_thread_new (NULL, allocate_carelessly, device->handle));

  g_assert_cmpint (GPOINTER_TO_INT (status), ==, CU_ERROR_CAPTURE_UNSUPPORTED);
  g_assert_cmpint (end_capture (&capture), ==, CU_ERROR_CAPTURE_INVALIDATED);
}

int
main (int argc, char **argv)
{
  gs_cards_init (&argc, &argv);
  gs_test_add_on_backend ("/capture/frames-flow", GS_BACKEND_CUDA, NULL, test_frames_flow, "real");
  gs_test_add_cuda_build ("/capture/frames-flow", test_frames_flow, NULL);
  gs_test_add_on_backend (
      "/capture/careless-call", GS_BACKEND_CUDA, NULL, test_careless_call, NULL);
  gs_test_add_cuda_build ("/capture/careless-call", test_careless_call, NULL);
  return g_test_run ();
}
