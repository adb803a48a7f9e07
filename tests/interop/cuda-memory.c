/* memory:CUDAMemory, against GStreamer's own libgstcuda. The test plays NVIDIA's elements. */
#include "interop/fixture.h"

#include "interop/gstcuda.h"

#include <dlfcn.h>

#define FEATURE "memory:CUDAMemory"
#define CUDA_CAPS "video/x-raw(" FEATURE ")"
#define NV12 "format=NV12,width=66,height=18"
#define RGBA "format=RGBA,width=66,height=18"

static gpointer
gstcuda_symbol (const char *name)
{
  return dlsym (dlopen ("libgstcuda-1.0.so.0", RTLD_LAZY), name);
}

static gboolean
has_gstcuda (void)
{
  if (!gs_gstcuda_get ())
    gs_test_missing ("gstcuda", "libgstcuda (GStreamer 1.22) is absent");
  return gs_gstcuda_get () != NULL;
}

static gboolean
has_streams (void)
{
  if (has_gstcuda () && !gs_gstcuda_get ()->memory_get_stream)
    g_test_skip ("CUDAMemory has streams only from GStreamer 1.24");
  return gs_gstcuda_get () && gs_gstcuda_get ()->memory_get_stream;
}

/* As their elements make one: with cuCtxCreate(). */
static GstObject *
new_own_context (void)
{
  GstObject *(*context_new) (guint) = gstcuda_symbol ("gst_cuda_context_new");
  return context_new (0);
}

static GstContext *
pack (GstObject *context)
{
  GstContext *(*context_pack) (GstObject *) = gstcuda_symbol ("gst_context_new_cuda_context");
  return context_pack (context);
}

static GstObject *
unpack (GstContext *carrier)
{
  GstObject *context = NULL;

  g_assert_nonnull (carrier);
  gst_structure_get (gst_context_get_structure (carrier), GS_GSTCUDA_CONTEXT_TYPE,
      gs_gstcuda_get ()->context_get_type (), &context, NULL);
  g_assert_nonnull (context);
  return context;
}

/* Asks as a decoder does. */
static GstObject *
context_for (GsRig *rig, const char *name)
{
  g_autoptr (GstPad) pad = gst_element_get_static_pad (gs_rig_element (rig, name), "sink");
  g_autoptr (GstQuery) query = gst_query_new_context (GS_GSTCUDA_CONTEXT_TYPE);
  GstContext *carrier = NULL;

  g_assert_true (gst_pad_query (pad, query));
  gst_query_parse_context (query, &carrier);
  return unpack (carrier);
}

static GstBufferPool *
new_pool (GstObject *context, GstCaps *caps, gpointer stream)
{
  void (*set_stream) (GstStructure *, gpointer) =
      gstcuda_symbol ("gst_buffer_pool_config_set_cuda_stream");
  GstBufferPool *pool = gs_gstcuda_get ()->buffer_pool_new (context);
  GstStructure *config = gst_buffer_pool_get_config (pool);

  gst_buffer_pool_config_set_params (config, caps, 1, 0, 0);
  if (stream)
    set_stream (config, stream);
  g_assert_true (gst_buffer_pool_set_config (pool, config));
  return pool;
}

/* Takes @plain, and returns it in CUDAMemory. The upload happens at the first map on the device, in
 * @stream if there is one. */
static GstSample *
to_cuda (GstObject *context, gpointer stream, GstSample *plain)
{
  g_autoptr (GstCaps) caps = gst_caps_copy (gst_sample_get_caps (plain));
  g_autoptr (GstBufferPool) pool = new_pool (context, gst_sample_get_caps (plain), stream);
  g_autoptr (GstBuffer) buffer = NULL;
  GstVideoFrame from, to;

  gst_caps_set_features (caps, 0, gst_caps_features_from_string (FEATURE));
  gst_buffer_pool_set_active (pool, TRUE);
  g_assert_cmpint (gst_buffer_pool_acquire_buffer (pool, &buffer, NULL), ==, GST_FLOW_OK);
  gst_buffer_pool_set_active (pool, FALSE);
  gs_sample_map (plain, &from);
  g_assert_true (gst_video_frame_map (&to, &from.info, buffer, GST_MAP_WRITE));
  gst_video_frame_copy (&to, &from);
  gst_video_frame_unmap (&to);
  gst_video_frame_unmap (&from);
  gst_sample_unref (plain);
  return gst_sample_new (buffer, caps, NULL, NULL);
}

static GstMemory *
memory_of (GstSample *sample)
{
  return gst_buffer_peek_memory (gst_sample_get_buffer (sample), 0);
}

/* The last two have no bytes behind their last row. */
static const char *const layouts[] = { NV12, RGBA, "format=I420,width=65,height=18",
  "format=YUY2,width=66,height=5", "format=RGBA,width=128,height=4",
  "format=NV12,width=512,height=4" };

static void
test_in (GsDevice *device, gconstpointer data)
{
  if (!has_gstcuda ())
    return;
  g_autoptr (GsRig) rig = gs_rig_new (device, "copyframes name=e");
  g_autoptr (GstObject) context = context_for (rig, "e");

  for (guint i = 0; i < 2 * G_N_ELEMENTS (layouts); i++) {
    GstSample *frame = to_cuda (context, NULL, gs_interop_frame (layouts[i / 2], i));
    gs_interop_expect_frame (gs_rig_process (rig, frame), layouts[i / 2], i);
  }
  g_assert_false (gs_interop_has_feature (rig, "e", "src", FEATURE));
  g_assert_cmpuint (gs_rig_stat (rig, "e", "uploads"), ==, 0);
}

static void
test_out (GsDevice *device, gconstpointer data)
{
  if (!has_gstcuda ())
    return;
  g_autoptr (GsRig) rig =
      gs_rig_new (device, "copyframes name=first ! queue ! copyframes name=e ! " CUDA_CAPS);
  g_autoptr (GstObject) context = context_for (rig, "e");

  for (guint i = 0; i < 2 * G_N_ELEMENTS (layouts); i++) {
    GstSample *frame = gs_rig_process (rig, gs_interop_frame (layouts[i / 2], i));
    g_assert_true (gs_gstcuda_get ()->is_memory (memory_of (frame)));
    g_assert_true (((GsGstCudaMemory *) memory_of (frame))->context == context);
    gs_interop_expect_frame (frame, layouts[i / 2], i);
  }
  g_assert_false (gs_interop_has_feature (rig, "first", "src", FEATURE));
  g_assert_cmpuint (gs_rig_stat (rig, "e", "downloads"), ==, 0);
}

static void
test_odd_rows (GsDevice *device, gconstpointer data)
{
  const char *fields = "format=I420,width=65,height=17";
  if (!has_gstcuda ())
    return;
  g_autoptr (GsRig) rig = gs_rig_new (device, "copyframes ! " CUDA_CAPS);

  gs_rig_push (rig, gs_interop_frame (fields, 0));
  if (gs_gstcuda_get ()->memory_get_stream)
    gs_interop_expect_frame (gs_rig_pull (rig, "out"), fields, 0);
  else
    gs_rig_expect_error (rig, "an odd height");
}

/* A reader that takes both kinds gets the one that it lists first. */
static void
test_readers_order (GsDevice *device, gconstpointer data)
{
  for (int cuda_first = 0; has_gstcuda () && cuda_first < 2; cuda_first++) {
    g_autoptr (GsRig) rig = gs_rig_new (device, "copyframes name=e ! capsfilter caps=\"%s\"",
        cuda_first ? CUDA_CAPS ";video/x-raw" : "video/x-raw;" CUDA_CAPS);
    gs_interop_expect_frame (gs_rig_process (rig, gs_interop_frame (NV12, 0)), NV12, 0);
    g_assert_cmpint (gs_interop_has_feature (rig, "e", "src", FEATURE), ==, cuda_first);
  }
}

static void
test_kind_changes (GsDevice *device, gconstpointer data)
{
  if (!has_gstcuda ())
    return;
  g_autoptr (GsRig) rig = gs_rig_new (device, "copyframes name=e");
  g_autoptr (GstObject) context = context_for (rig, "e");

  for (int i = 0; i < 6; i++) {
    GstSample *frame = gs_interop_frame (NV12, i);
    gs_interop_expect_frame (
        gs_rig_process (rig, i % 2 ? frame : to_cuda (context, NULL, frame)), NV12, i);
  }
  g_assert_cmpuint (gs_rig_stat (rig, "e", "uploads"), ==, 3);
}

/* An encoder downstream starts first, and makes a context of its own. */
static void
test_adopts_context (GsDevice *device, gconstpointer data)
{
  if (!has_gstcuda ())
    return;
  GstObject *theirs = new_own_context ();
  GstContext *carrier = pack (theirs);
  GsRig *rig = gs_rig_parse (
      device, "appsrc name=in format=time ! copyframes name=e ! appsink name=out sync=false");

  gst_element_set_context (rig->pipeline, carrier);
  gst_context_unref (carrier);
  gs_rig_start (rig);
  GstObject *answered = context_for (rig, "e");
  g_assert_true (answered == theirs);
  gst_object_unref (answered);
  GstSample *frame = gs_rig_process (rig, to_cuda (theirs, NULL, gs_interop_frame (NV12, 1)));
  g_assert_cmpuint (gs_rig_stat (rig, "e", "uploads"), ==, 0);

  /* Our frame alone keeps their context alive. */
  gst_object_unref (theirs);
  gs_rig_free (rig);
  gs_interop_expect_frame (frame, NV12, 1);
}

/* A decoder that is added later, as decodebin's is, asks only its bins. */
static void
test_announces_context (GsDevice *device, gconstpointer data)
{
  if (!has_gstcuda ())
    return;
  g_autoptr (GsRig) rig = gs_rig_new (device, "copyframes name=e");
  g_autoptr (GstContext) carrier = gst_element_get_context (rig->pipeline, GS_GSTCUDA_CONTEXT_TYPE);
  g_autoptr (GstObject) announced = unpack (carrier);
  g_autoptr (GstObject) answered = context_for (rig, "e");

  g_assert_true (announced == answered);
}

static void
test_other_context (GsDevice *device, gconstpointer data)
{
  if (!has_gstcuda ())
    return;
  g_autoptr (GstObject) theirs = new_own_context ();
  g_autoptr (GsRig) rig = gs_rig_new (device, "copyframes name=e");

  gs_interop_expect_frame (
      gs_rig_process (rig, to_cuda (theirs, NULL, gs_interop_frame (NV12, 1))), NV12, 1);
  g_assert_cmpuint (gs_rig_stat (rig, "e", "uploads"), ==, 1);
}

static void
note_release (gpointer flag, GstMiniObject *buffer)
{
  gs_interop_raise (flag);
}

/* Nobody maps the output, and no other frame follows. The stand-in aborts on an early release. */
static void
test_input_is_released (GsDevice *device, gconstpointer data)
{
  if (!has_gstcuda ())
    return;
  g_autoptr (GsRig) rig = gs_rig_new (device, "copyframes name=e");
  g_autoptr (GstObject) context = context_for (rig, "e");
  GstSample *frame = to_cuda (context, NULL, gs_interop_frame (NV12, 1));
  int released = FALSE;

  gst_mini_object_weak_ref (
      GST_MINI_OBJECT (gst_sample_get_buffer (frame)), note_release, &released);
  frame = gs_rig_process (rig, frame);
  gs_interop_await (&released);
  gs_interop_expect_frame (frame, NV12, 1);
}

static GstPadProbeReturn
propose_pool (GstPad *pad, GstPadProbeInfo *info, gpointer pool)
{
  if (GST_QUERY_TYPE (GST_PAD_PROBE_INFO_QUERY (info)) != GST_QUERY_ALLOCATION)
    return GST_PAD_PROBE_OK;
  gst_query_add_allocation_pool (GST_PAD_PROBE_INFO_QUERY (info), pool, 1, 0, 0);
  return GST_PAD_PROBE_HANDLED;
}

/* The input is written in one stream and the output read in another, and the host waits for
 * neither. */
static void
test_streams (GsDevice *device, gconstpointer data)
{
  if (!has_streams ())
    return;
  GstMiniObject *(*stream_new) (GstObject *) = gstcuda_symbol ("gst_cuda_stream_new");
  GsRig *rig = gs_rig_new (device, "copyframes name=e ! " CUDA_CAPS);
  g_autoptr (GstObject) context = context_for (rig, "e");
  GstMiniObject *writers = stream_new (context), *readers = stream_new (context);
  g_autoptr (GstCaps) caps = gst_caps_from_string (CUDA_CAPS "," NV12);
  g_autoptr (GstPad) pad = gst_element_get_static_pad (gs_rig_element (rig, "out"), "sink");

  gst_pad_add_probe (pad, GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM, propose_pool,
      new_pool (context, caps, readers), gst_object_unref);
  for (int i = 0; i < 6; i++) {
    GstSample *frame = gs_rig_process (rig, to_cuda (context, writers, gs_interop_frame (NV12, i)));
    g_assert_true (gs_gstcuda_get ()->memory_get_stream (memory_of (frame)) == readers);
    gs_interop_expect_frame (frame, NV12, i);
  }
  gs_rig_free (rig);
  gst_mini_object_unref (writers);
  gst_mini_object_unref (readers);
}

/* ---- The real elements ---- */

static void
test_passthrough (GsDevice *device, gconstpointer data)
{
  if (!has_gstcuda ())
    return;
  g_autoptr (GsRig) rig = gs_rig_new (device, "gpuwarp name=e ! " CUDA_CAPS);
  g_autoptr (GstObject) context = context_for (rig, "e");
  g_autoptr (GstSample) in = to_cuda (context, NULL, gs_interop_frame (NV12, 0));
  g_autoptr (GstSample) out = gs_rig_process (rig, gst_sample_ref (in));

  g_assert_true (memory_of (in) == memory_of (out));
}

/* @data is what follows the model's name. */
static void
test_elements (GsDevice *device, gconstpointer data)
{
  if (!has_gstcuda ())
    return;
  g_autofree char *elements =
      g_strdup_printf ("gpuwarp name=a rotation=20 ! gpusegment name=b model-file=%s %s",
          gs_toy ("red"), (const char *) data);
  g_autoptr (GsRig) host = gs_rig_new (device, "%s", elements);
  g_autoptr (GsRig) rig = gs_rig_new (device, "%s ! " CUDA_CAPS, elements);
  g_autoptr (GstObject) context = context_for (rig, "a");

  for (int i = 0; i < 3; i++) {
    g_autoptr (GstSample) expected = gs_rig_process (host, gs_interop_frame (NV12, i));
    g_autoptr (GstSample) frame =
        gs_rig_process (rig, to_cuda (context, NULL, gs_interop_frame (NV12, i)));
    g_assert_true (gs_gstcuda_get ()->is_memory (memory_of (frame)));
    g_assert_nonnull (gst_gpuseg_mask_meta_find (gst_sample_get_buffer (frame), NULL));
    if (gs_interop_kernels_run (device))
      g_assert_cmpint (gs_sample_difference (frame, expected), ==, 0);
  }
  g_assert_false (gs_interop_has_feature (rig, "a", "src", FEATURE));
  g_assert_cmpuint (gs_rig_stat (rig, "a", "uploads") + gs_rig_stat (rig, "b", "uploads"), ==, 0);
  g_assert_cmpuint (
      gs_rig_stat (rig, "a", "downloads") + gs_rig_stat (rig, "b", "downloads"), ==, 0);
}

static GsRig *
decode (GsDevice *device, const char *clip, const char *decoder)
{
  GsRig *rig = gs_rig_parse (device,
      "filesrc name=file ! %s ! gpuwarp name=a rotation=5 qos=false ! "
      "gpusegment name=b model-file=%s render=blur qos=false ! "
      "appsink name=out sync=false max-buffers=2",
      decoder, gs_toy ("red"));

  gs_rig_set (rig, "file", "location", clip);
  gs_rig_start (rig);
  return rig;
}

/* @data leads from the file to the decoder's output. */
static void
test_decoder (GsDevice *device, gconstpointer data)
{
  g_autoptr (GstElementFactory) factory = gst_element_factory_find ("nvh264dec");
  if (!factory || !gs_interop_kernels_run (device)) {
    g_test_skip ("there is no nvh264dec");
    return;
  }
  g_autofree char *clip = gs_test_corpus_path ("media/video/dashcam.mp4");
  if (!clip || !has_gstcuda ())
    return;

  gst_plugin_feature_set_rank (GST_PLUGIN_FEATURE (factory), GST_RANK_PRIMARY + 10);
  g_autoptr (GsRig) host = decode (device, clip, "qtdemux ! h264parse ! nvh264dec ! video/x-raw");
  g_autoptr (GsRig) rig = decode (device, clip, data);
  for (int i = 0; i < 20; i++) {
    g_autoptr (GstSample) expected = gs_rig_pull (host, "out");
    g_autoptr (GstSample) frame = gs_rig_pull (rig, "out");
    g_assert_cmpint (gs_sample_difference (frame, expected), ==, 0);
  }
  g_assert_cmpuint (gs_rig_stat (host, "a", "uploads"), >=, 20);
  g_assert_true (gs_interop_has_feature (rig, "a", "sink", FEATURE));
  g_assert_cmpuint (gs_rig_stat (rig, "a", "uploads") + gs_rig_stat (rig, "b", "uploads"), ==, 0);
}

static void
test_needs_cuda (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_new (device, "gpuwarp name=e");
  g_autoptr (GstPad) pad = gst_element_get_static_pad (gs_rig_element (rig, "e"), "sink");
  g_autoptr (GstCaps) taken = gst_pad_query_caps (pad, NULL);
  g_autoptr (GstCaps) cuda = gst_caps_from_string (CUDA_CAPS);

  g_assert_false (gst_caps_can_intersect (taken, cuda));
}

int
main (int argc, char **argv)
{
  gs_interop_init (&argc, &argv);
  gs_interop_add_on_cuda ("/cuda-memory/in", test_in, NULL);
  gs_interop_add_on_cuda ("/cuda-memory/out", test_out, NULL);
  gs_interop_add_on_cuda ("/cuda-memory/odd-rows", test_odd_rows, NULL);
  gs_interop_add_on_cuda ("/cuda-memory/readers-order", test_readers_order, NULL);
  gs_interop_add_on_cuda ("/cuda-memory/kind-changes", test_kind_changes, NULL);
  gs_interop_add_on_cuda ("/cuda-memory/adopts-context", test_adopts_context, NULL);
  gs_interop_add_on_cuda ("/cuda-memory/announces-context", test_announces_context, NULL);
  gs_interop_add_on_cuda ("/cuda-memory/other-context", test_other_context, NULL);
  gs_interop_add_on_cuda ("/cuda-memory/input-is-released", test_input_is_released, NULL);
  gs_interop_add_on_cuda ("/cuda-memory/streams", test_streams, NULL);
  gs_interop_add_on_cuda ("/cuda-memory/passthrough", test_passthrough, NULL);
  gs_interop_add_on_cuda ("/cuda-memory/render-overlay", test_elements, "render=overlay");
  gs_interop_add_on_cuda ("/cuda-memory/render-none", test_elements, "render=none");
  gs_interop_add_on_cuda ("/cuda-memory/decoder", test_decoder, "qtdemux ! h264parse ! nvh264dec");
  gs_interop_add_on_cuda ("/cuda-memory/decodebin", test_decoder, "decodebin");
  gs_test_add_on_cpu ("/cuda-memory/needs-cuda", test_needs_cuda, NULL);
  return g_test_run ();
}
