/* Work that never ends, on the real driver: its queue stands behind a closed gate until the
 * pipeline has been stopped and freed. And a kernel that crashes the CUDA context. */
#include "core/element/base.h"
#include "device/backend.h"
#include "gst/toys.h"
#include "support/gate.h"

#include <unistd.h>

#define IN_FLIGHT GST_GPUSEG_FRAMES_IN_FLIGHT

typedef enum { BY_BACK_PRESSURE, BY_READER, BY_END_OF_STREAM, BY_STOP } Noticed;

typedef struct {
  const char *path;
  const char *element;
  Noticed noticed;
} Hang;

#define WARP "gpuwarp name=e rotation=180"

static const Hang hangs[] = {
  { "/hang/back-pressure", WARP, BY_BACK_PRESSURE },
  { "/hang/reader", WARP, BY_READER },
  { "/hang/end-of-stream", WARP, BY_END_OF_STREAM },
  { "/hang/stop", WARP, BY_STOP },
  { "/hang/segment", "gpusegment name=e render=none post-messages=true", BY_STOP },
};

static GstSample *
red_frame (void)
{
  return gs_sample_paint ("format=RGBA,width=64,height=48", gs_paint_flat, gs_red);
}

static GstSample *
exchange (GsRig *rig)
{
  return gs_rig_process (rig, red_frame ());
}

/* Also leaves the pools with enough buffers, since allocating may wait for the whole device. */
static void
expect_to_work (GsRig *rig)
{
  GstSample *frames[2 * IN_FLIGHT];

  for (guint i = 0; i < G_N_ELEMENTS (frames); i++)
    frames[i] = exchange (rig);
  for (guint i = 0; i < G_N_ELEMENTS (frames); i++) {
    g_assert_cmpint (gs_sample_at (frames[i], 0, 30, 20), ==, 255);
    gst_sample_unref (frames[i]);
  }
}

static GsRig *
start (GsDevice *device, const char *element)
{
  GsRig *rig = gs_rig_parse (device,
      "appsrc name=in format=time ! %s ! appsink name=out sync=false enable-last-sample=false "
      "wait-on-eos=false",
      element);

  if (g_str_has_prefix (element, "gpusegment"))
    gs_rig_set (rig, "e", "model-file", gs_toy ("colours"));
  gs_rig_start (rig);
  expect_to_work (rig);
  return rig;
}

/* Both faults spoil the process, and leak what the driver holds. */
static gboolean
is_in_own_process (void)
{
  if (g_test_subprocess ())
    return TRUE;
  g_test_trap_subprocess (
      NULL, 0, G_TEST_SUBPROCESS_INHERIT_STDOUT | G_TEST_SUBPROCESS_INHERIT_STDERR);
  g_test_trap_assert_passed ();
  return FALSE;
}

static void
notice (GsRig *rig, Noticed noticed, GstSample *frame)
{
  GstMapInfo map;

  if (noticed == BY_BACK_PRESSURE) {
    for (int i = 0; i < IN_FLIGHT; i++)
      gs_rig_push (rig, red_frame ());
  } else if (noticed == BY_READER) {
    g_assert_false (gst_buffer_map (gst_sample_get_buffer (frame), &map, GST_MAP_READ));
    g_assert_cmpuint (rig->errors->len, ==, 1);
  } else if (noticed == BY_END_OF_STREAM) {
    gst_app_src_end_of_stream (GST_APP_SRC (gs_rig_element (rig, "in")));
  } else {
    gst_element_set_state (rig->pipeline, GST_STATE_NULL);
  }
}

static void
test_hang (GsDevice *device, gconstpointer data)
{
  const Hang *hang = data;

  if (!is_in_own_process ())
    return;
  const guint at_rest = gs_device_counters ().live_objects;
  GsRig *rig = start (device, hang->element);
  GstGpusegBase *element = GST_GPUSEG_BASE (gs_rig_element (rig, "e"));
  GstGpusegContext *context = gst_object_ref (gst_gpuseg_base_get_context (element));

  g_assert_false (gst_gpuseg_context_is_given_up (context));
  gs_queue_finish (element->queue, NULL);
  element->device->timeout_seconds = 1;
  GsGate *gate = gs_gate_close (element->queue);
  GstSample *frame = exchange (rig);
  notice (rig, hang->noticed, frame);
  gs_rig_expect_error (rig, "did not end within 1 seconds");
  g_assert_true (gst_gpuseg_context_is_given_up (context));

  gst_object_unref (context);
  gst_sample_unref (frame);
  gs_rig_free (rig);
  for (int i = 0; i < 5000 && gs_device_counters ().live_objects != at_rest; i++)
    g_usleep (1000);
  g_assert_cmpuint (gs_device_counters ().live_objects, ==, at_rest);

  /* This fails if anything above had to wait for the gate. */
  gs_gate_open (gate);
  gs_rig_free (start (device, hang->element));
  _exit (0);
}

static void
test_trap (GsDevice *device, gconstpointer data)
{
  if (gs_device_get_info (device)->backend != GS_BACKEND_CUDA || !g_getenv ("GPUSEG_TEST_TRAP")) {
    g_test_skip ("crashes a CUDA context, which the driver logs; GPUSEG_TEST_TRAP=1 runs it");
    return;
  }
  if (!is_in_own_process ())
    return;
  GsRig *rig = start (device, WARP);
  GsProgram *program =
      gs_program_acquire (device, "trap", "KERNEL (1, 1) k () { asm volatile (\"trap;\"); }", NULL);
  GsQueue *queue = gs_queue_new (device, NULL);

  gs_queue_launch (
      queue, gs_kernel_new (program, "k", 1, 1, NULL), (GsGrid){ 1, 1, 1 }, NULL, 0, NULL);
  g_assert_false (gs_queue_finish (queue, NULL));
  gs_rig_push (rig, red_frame ());
  gs_rig_expect_error (rig, "restart the process");
  gs_rig_start (rig);
  gs_rig_expect_error (rig, "restart the process");
  gs_rig_free (rig);
  _exit (0);
}

int
main (int argc, char **argv)
{
  gs_rig_init (&argc, &argv);
  for (const Hang *hang = hangs; hang < hangs + G_N_ELEMENTS (hangs); hang++)
    gs_test_add_per_gpu_backend (hang->path, test_hang, hang);
  gs_test_add_per_gpu_backend ("/hang/trap", test_trap, NULL);
  return g_test_run ();
}
