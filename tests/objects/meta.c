/* GpusegObjectsMeta through its public functions, with the toy "quadrants". */
#include "core/element/base.h"
#include "gst/toys.h"
#include "support/gate.h"

#define SIZE 256
#define MODEL gs_toy ("quadrants")
#define SEGMENT "gpusegment name=segment model-file=\"%s\" input-method=area render=none"

/* Long enough to see a thread do what it should not. */
#define GLANCE_US 100000

/* They lie on the model's cells, in its first and last quadrants. */
static const GsScene red = { 32, 16, 64, 80, gs_red, gs_black, NULL };
static const GsScene blue = { 160, 176, 48, 64, (const int[]){ 0, 0, 230, 255 }, gs_black, NULL };

static int
paint_both (int component, int x, int y, gconstpointer data)
{
  return MAX (gs_paint_scene (component, x, y, &red), gs_paint_scene (component, x, y, &blue));
}

static GstSample *
new_frame (void)
{
  return gs_sample_paint (
      "format=RGBA,width=256,height=256,pixel-aspect-ratio=1/1", paint_both, NULL);
}

static GstCustomMeta *
meta_of (GstSample *sample)
{
  GstCustomMeta *meta = gst_gpuseg_objects_meta_find (gst_sample_get_buffer (sample), NULL);
  g_assert_nonnull (meta);
  return meta;
}

static void
expect_box (GstCustomMeta *meta, guint index, const double edges[4])
{
  double x, y, width, height;

  gst_gpuseg_objects_meta_get_box (meta, index, &x, &y, &width, &height);
  g_assert_cmpfloat_with_epsilon (x, edges[0], 0.2);
  g_assert_cmpfloat_with_epsilon (y, edges[1], 0.2);
  g_assert_cmpfloat_with_epsilon (x + width, edges[2], 0.2);
  g_assert_cmpfloat_with_epsilon (y + height, edges[3], 0.2);
}

/* Interpolation rounds the corners, and a weaker colour has its edges a little further in. */
static void
expect_mask (GstCustomMeta *meta, guint index, const GsScene *scene)
{
  g_autoptr (GstBuffer) mask = gst_gpuseg_objects_meta_get_mask (meta, index);
  const GstVideoMeta *layout = gst_buffer_get_video_meta (mask);
  GstMapInfo map;
  guint area = 0;

  g_assert_cmpint (layout->format, ==, GST_VIDEO_FORMAT_GRAY8);
  g_assert_true (layout->width == SIZE && layout->height == SIZE && layout->stride[0] == SIZE);
  g_assert_true (gst_buffer_map (mask, &map, GST_MAP_READ));
  for (int i = 0; i < SIZE * SIZE; i++) {
    const int distance = gs_scene_distance (scene, i % SIZE, i / SIZE);
    if (distance > 0 || distance < -4)
      g_assert_cmpint (map.data[i], ==, distance > 0 ? 0 : 255);
    area += map.data[i] != 0;
  }
  gst_buffer_unmap (mask, &map);
  g_assert_cmpuint (gst_gpuseg_objects_meta_get_area (meta, index), ==, area);
}

static gpointer
expect_both (gpointer sample)
{
  GstCustomMeta *meta = meta_of (sample);

  g_assert_cmpuint (gst_gpuseg_objects_meta_get_count (meta), ==, 2);
  for (guint i = 0; i < 2; i++) {
    g_assert_cmpuint (gst_gpuseg_objects_meta_get_id (meta, i), ==, i + 1);
    g_assert_cmpuint (gst_gpuseg_objects_meta_get_class (meta, i), ==, 2 * i);
    g_assert_cmpstr (gst_gpuseg_objects_meta_get_name (meta, i), ==, i ? "blue" : "red");
    g_assert_cmpfloat_with_epsilon (
        gst_gpuseg_objects_meta_get_score (meta, i), i ? 0.9439 : 0.9820, 0.002);
    expect_mask (meta, i, i ? &blue : &red);
  }
  expect_box (meta, 0, (double[]){ 0, 0, 141.2, 136.8 });
  expect_box (meta, 1, (double[]){ 138.4, 140.8, 245.2, SIZE });
  return NULL;
}

static void
test_outlives_its_pipeline (GsDevice *device, gconstpointer data)
{
  GsRig *rig = gs_rig_new (device, SEGMENT, MODEL);
  GstSample *output = gs_rig_process (rig, new_frame ());
  g_autoptr (GstBuffer) copy = gst_buffer_copy_deep (gst_sample_get_buffer (output));
  g_autoptr (GstSample) sample = gst_sample_new (copy, NULL, NULL, NULL);

  gst_sample_unref (output);
  gs_rig_free (rig);
  expect_both (sample);
  g_assert_cmpstr (gst_gpuseg_objects_meta_get_output (meta_of (sample)), ==,
      gst_gpuseg_mask_meta_get_name (gst_gpuseg_mask_meta_nth (copy, 0)));
  g_assert_null (gst_gpuseg_objects_meta_find (copy, "another"));
  g_assert_null (gst_gpuseg_objects_meta_nth (copy, 1));
}

/* Moving one branch's picture leaves the other's objects alone. */
static void
test_tee (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_new (device,
      SEGMENT " ! tee name=tee ! queue ! gpuresize ! video/x-raw,width=128,height=64 ! "
              "appsink name=small async=false sync=false tee. ! queue",
      MODEL);
  g_autoptr (GstSample) whole = gs_rig_process (rig, new_frame ());
  g_autoptr (GstSample) small = gs_rig_pull (rig, "small");
  GThread *readers[4];

  for (guint i = 0; i < G_N_ELEMENTS (readers); i++)
    readers[i] = g_thread_new ("reader", expect_both, whole);
  expect_box (meta_of (small), 1, (double[]){ 69.2, 35.2, 122.6, 64 });
  for (guint i = 0; i < G_N_ELEMENTS (readers); i++)
    g_thread_join (readers[i]);
}

static void
test_steady_frames (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_new (device, SEGMENT " ! gpuwarp rotation=90", MODEL);
  g_autoptr (GstSample) first = gs_rig_process (rig, new_frame ());
  const char *name = gst_gpuseg_objects_meta_get_name (meta_of (first), 0);
  GsDeviceCounters warm = { 0 };

  for (int i = 0; i < 40; i++) {
    g_autoptr (GstSample) output = gs_rig_process (rig, new_frame ());
    g_assert_true (gst_gpuseg_objects_meta_get_name (meta_of (output), 0) == name);
    warm = i == 10 ? gs_device_counters () : warm;
  }
  g_assert_cmpuint (gs_device_counters ().allocations, ==, warm.allocations);
}

typedef struct {
  GstSample *sample;
  atomic_bool done;
} Reader;

static gpointer
read_both (gpointer data)
{
  Reader *reader = data;

  expect_both (reader->sample);
  reader->done = TRUE;
  return NULL;
}

static void
test_only_a_reader_waits (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_new (device, SEGMENT " post-messages=true", MODEL);
  GstSample *warm[2 * GST_GPUSEG_FRAMES_IN_FLIGHT];

  for (guint i = 0; i < G_N_ELEMENTS (warm); i++)
    expect_both (warm[i] = gs_rig_process (rig, new_frame ()));
  for (guint i = 0; i < G_N_ELEMENTS (warm); i++)
    gst_sample_unref (warm[i]);

  GsGate *gate = gs_gate_close (GST_GPUSEG_BASE (gs_rig_element (rig, "segment"))->queue);
  g_autoptr (GstSample) output = gs_rig_process (rig, new_frame ());
  Reader reader = { .sample = output };
  GThread *thread = g_thread_new ("reader", read_both, &reader);

  g_usleep (GLANCE_US);
  g_assert_false (reader.done);
  gs_gate_open (gate);
  g_thread_join (thread);
}

static void
test_results_leave_the_picture (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig =
      gs_rig_new (device, SEGMENT " render=overlay ! gpusegresults masks=none", MODEL);

  for (int i = 0; i < 3; i++) {
    g_autoptr (GstSample) line = gs_rig_process (rig, new_frame ());
    g_assert_true (gst_structure_has_name (
        gst_caps_get_structure (gst_sample_get_caps (line), 0), "application/x-ndjson"));
    g_assert_cmpuint (GST_BUFFER_PTS (gst_sample_get_buffer (line)), ==, i * GST_SECOND / 30);
  }
  g_assert_cmpuint (gs_rig_stat (rig, "segment", "downloads"), ==, 0);
}

/* The picture is in some other party's memory, and has no bytes here. */
static void
test_results_of_any_memory (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) segment = gs_rig_new (device, SEGMENT, MODEL);
  g_autoptr (GsRig) results = gs_rig_new (NULL, "gpusegresults");
  g_autoptr (GstSample) output = gs_rig_process (segment, new_frame ());
  g_autoptr (GstBuffer) frame = gst_buffer_copy (gst_sample_get_buffer (output));
  g_autoptr (GstCaps) caps =
      gst_caps_from_string ("video/x-raw(memory:Other),format=UNHEARD,width=256,height=256");
  g_autoptr (GstCaps) smaller = gst_caps_copy (caps);

  gst_buffer_remove_all_memory (frame);
  g_autoptr (GstSample) line = gs_rig_process (results, gst_sample_new (frame, caps, NULL, NULL));
  char text[4096] = "";
  gst_buffer_extract (gst_sample_get_buffer (line), 0, text, sizeof text - 1);
  g_assert_nonnull (strstr (text, "\"id\": 2, \"class\": 2, \"name\": \"blue\""));

  gst_caps_set_simple (smaller, "width", G_TYPE_INT, 100, NULL);
  gs_rig_push (results, gst_sample_new (frame, smaller, NULL, NULL));
  while (!gs_rig_has_error (results))
    g_usleep (1000);
  gst_element_set_state (results->pipeline, GST_STATE_NULL);
  g_autoptr (GError) error = NULL;
  gst_message_parse_error (results->errors->pdata[0], &error, NULL);
  g_assert_nonnull (strstr (error->message, "made it 100x256 without moving them"));
  g_ptr_array_set_size (results->errors, 0);
}

static void
test_meta_of_an_application (void)
{
  g_autoptr (GstBuffer) buffer = gst_buffer_new ();
  g_autoptr (GError) error = NULL;
  GstCustomMeta *meta = gst_buffer_add_custom_meta (buffer, GST_GPUSEG_OBJECTS_META_NAME);

  gst_structure_set (gst_custom_meta_get_structure (meta), "objects", G_TYPE_INT, 3, NULL);
  g_assert_cmpuint (gst_gpuseg_objects_meta_get_count (meta), ==, 0);
  g_assert_false (gst_gpuseg_objects_meta_read (meta, &error));
  g_assert_error (error, GST_GPUSEG_ERROR, GST_GPUSEG_ERROR_INVALID);
}

static void
keep_message (GstBus *bus, GstMessage *message, gpointer messages)
{
  g_async_queue_push (messages, gst_structure_copy (gst_message_get_structure (message)));
}

static void
expect_item (const GstStructure *message, const char *list, guint index, const char *fields)
{
  const GValue *items = gst_structure_get_value (message, list);
  g_autoptr (GstStructure) expected = gst_structure_from_string (fields, NULL);

  g_assert_cmpuint (gst_value_array_get_size (items), ==, 2);
  const GstStructure *item = gst_value_get_structure (gst_value_array_get_value (items, index));
  g_autofree char *text = gst_structure_to_string (item);
  g_test_message ("%s", text);
  g_assert_true (gst_structure_is_subset (item, expected));
}

static void
test_messages (GsDevice *device, gconstpointer data)
{
  enum { COUNT = 40 };
  g_autoptr (GAsyncQueue) messages = g_async_queue_new_full ((GDestroyNotify) gst_structure_free);
  g_autoptr (GsRig) rig = gs_rig_new (device, SEGMENT " post-messages=true invert=true", MODEL);
  g_autoptr (GstBus) bus = gst_element_get_bus (rig->pipeline);
  guint area = 0;

  gst_bus_enable_sync_message_emission (bus);
  g_signal_connect (bus, "sync-message::element", G_CALLBACK (keep_message), messages);
  for (int i = 0; i < COUNT; i++) {
    g_autoptr (GstSample) output = gs_rig_process (rig, new_frame ());
    area = gst_gpuseg_objects_meta_get_area (meta_of (output), 0);
  }
  gs_rig_finish (rig);
  g_assert_cmpint (g_async_queue_length (messages), ==, COUNT);

  g_autoptr (GstStructure) message = g_async_queue_pop (messages);
  g_autofree char *reds = g_strdup_printf (
      "class,id=(uint)0,name=red,area=(uint)%u,x=32,y=16,width=64,height=80", area);
  expect_item (message, "classes", 0, reds);
  expect_item (message, "classes", 1, "class,id=(uint)2,name=blue");
  expect_item (message, "objects", 1,
      "object,id=(uint)2,class=(uint)2,name=blue,x=138,y=141,width=107,height=115");
}

int
main (int argc, char **argv)
{
  gs_rig_init (&argc, &argv);
  gs_test_add_per_backend ("/objects-meta/outlives-its-pipeline", test_outlives_its_pipeline, NULL);
  gs_test_add_per_backend ("/objects-meta/tee", test_tee, NULL);
  gs_test_add_per_backend ("/objects-meta/steady-frames", test_steady_frames, NULL);
  gs_test_add_per_gpu_backend ("/objects-meta/only-a-reader-waits", test_only_a_reader_waits, NULL);
  gs_test_add_per_gpu_backend (
      "/objects-meta/results-leave-the-picture", test_results_leave_the_picture, NULL);
  gs_test_add_on_cpu ("/objects-meta/results-of-any-memory", test_results_of_any_memory, NULL);
  g_test_add_func ("/objects-meta/of-an-application", test_meta_of_an_application);
  gs_test_add_per_backend ("/objects-meta/messages", test_messages, NULL);
  return g_test_run ();
}
