/* Every route by which an element gets its context, and pipelines that mix devices. */
#include "core/context.h"
#include "promises/watch.h"

#define FRAMES 8

static const char *const names[] = { "warp", "resize", "segment" };

static const char *
backend_of (GsDevice *device)
{
  return gs_backend_name (gs_device_get_info (device)->backend);
}

/* Borrowed from the element. */
static GstGpusegContext *
context_of (GstElement *element)
{
  g_autoptr (GstPad) pad = gst_element_get_static_pad (element, "src");
  g_autoptr (GstQuery) query = gst_query_new_context (GST_GPUSEG_CONTEXT_TYPE);
  GstContext *carrier;

  g_assert_true (gst_pad_query (pad, query));
  gst_query_parse_context (query, &carrier);
  g_autoptr (GstGpusegContext) context = gst_gpuseg_context_unpack (carrier);
  return context;
}

static GstContext *
new_carrier (const char *backend)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (GstGpusegContext) context = gst_gpuseg_context_new (backend, -1, &error);

  g_assert_no_error (error);
  return gst_gpuseg_context_pack (context, TRUE);
}

static gboolean
uses (GstElement *element, GstContext *carrier)
{
  g_autoptr (GstGpusegContext) context = gst_gpuseg_context_unpack (carrier);
  return context_of (element) == context;
}

static GsRig *
parse_chain (GsDevice *device)
{
  return gs_rig_parse (
      device, "cardsrc frames=%d ! " GS_CHAIN " ! fakesink name=sink", FRAMES, gs_card_model ());
}

static void
play_chain (GsRig *rig)
{
  const GsWatch *watch = gs_watch_new (rig, "sink", &gs_chain_look);

  gs_rig_start (rig);
  gs_rig_finish (rig);
  g_assert_cmpuint (watch->count, ==, FRAMES);
}

/* With no bin to remember a context, only the pads can tell. */
static void
test_neighbour (GsDevice *device, gconstpointer data)
{
  static const char *const factories[] = { "gpuwarp", "queue", "gpuresize" };

  for (int first = 0; first <= 2; first += 2) {
    GstElement *elements[3];
    for (int i = 0; i < 3; i++)
      elements[i] = gst_object_ref_sink (gst_element_factory_make (factories[i], NULL));
    for (int i = 0; i < 2; i++)
      g_assert_true (gst_element_link (elements[i], elements[i + 1]));
    gst_util_set_object_arg (G_OBJECT (elements[first]), "backend", backend_of (device));
    gst_element_set_state (elements[first], GST_STATE_READY);
    gst_element_set_state (elements[2 - first], GST_STATE_READY);

    g_assert_true (context_of (elements[0]) == context_of (elements[2]));
    for (int i = 0; i < 3; i++) {
      gst_element_set_state (elements[i], GST_STATE_NULL);
      gst_object_unref (elements[i]);
    }
  }
}

static GstBusSyncReply
answer_need (GstBus *bus, GstMessage *message, gpointer carrier)
{
  const char *type;

  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_NEED_CONTEXT &&
      gst_message_parse_context_type (message, &type) &&
      g_str_equal (type, GST_GPUSEG_CONTEXT_TYPE))
    gst_element_set_context (GST_ELEMENT (GST_MESSAGE_SRC (message)), carrier);
  gst_message_unref (message);
  return GST_BUS_DROP;
}

static void
test_application_answers (GsDevice *device, gconstpointer data)
{
  g_autoptr (GstContext) carrier = new_carrier (backend_of (device));
  g_autoptr (GsRig) rig = parse_chain (NULL);
  g_autoptr (GstBus) bus = gst_element_get_bus (rig->pipeline);
  const GsWatch *watch = gs_watch_new (rig, "sink", &gs_chain_look);

  gst_bus_set_sync_handler (bus, NULL, NULL, NULL);
  gst_bus_set_sync_handler (bus, answer_need, carrier, NULL);
  gs_rig_start (rig);
  gs_rig_await (rig, &watch->count, FRAMES);
  for (guint i = 0; i < G_N_ELEMENTS (names); i++)
    g_assert_true (uses (gs_rig_element (rig, names[i]), carrier));
}

/* The backend property wins over a context of another kind, which the other elements still take. */
static void
test_unsuited_context (GsDevice *device, gconstpointer data)
{
  g_autoptr (GstContext) carrier = new_carrier ("cpu");
  g_autoptr (GsRig) rig = parse_chain (NULL);

  gst_element_set_context (rig->pipeline, carrier);
  gs_rig_set (rig, "resize", "backend", backend_of (device));
  play_chain (rig);
  g_assert_true (uses (gs_rig_element (rig, "warp"), carrier));
  g_assert_true (uses (gs_rig_element (rig, "segment"), carrier));
  g_assert_cmpstr (gst_gpuseg_context_get_backend (context_of (gs_rig_element (rig, "resize"))), ==,
      backend_of (device));
}

/* Frames go from one pipeline's appsink to the other's appsrc, and stay on the device only if the
 * two share a context. The second goes on with frames whose pipeline is gone. */
static void
test_two_pipelines (GsDevice *device, gconstpointer shared)
{
  GsRig *first = gs_rig_new (device, "gpuwarp name=warp rotation=180");
  g_autoptr (GsRig) second = gs_rig_parse (device,
      "appsrc name=in format=time ! gpuwarp name=warp rotation=180 ! appsink name=out sync=false");
  g_autoptr (GPtrArray) frames = gs_samples_new ();

  gs_cards_exchange (first, FRAMES, frames);
  if (shared) {
    g_autoptr (GstContext) carrier =
        gst_gpuseg_context_pack (context_of (gs_rig_element (first, "warp")), FALSE);
    gst_element_set_context (second->pipeline, carrier);
  }
  gs_rig_start (second);
  for (guint i = 0; i < FRAMES; i++) {
    g_autoptr (GstSample) output = gs_rig_process (second, gst_sample_ref (frames->pdata[i]));
    gs_card_check (output, i, &gs_plain_look);
    if (i == FRAMES / 2)
      gs_rig_free (first);
  }
  g_assert_cmpuint (gs_rig_stat (second, "warp", "uploads"), ==,
      shared || gs_device_is_cpu (device) ? 0 : FRAMES);
}

typedef struct {
  GsRig *rig;
  GstElement *element;
  GsWatch *watch;
  _Atomic guint done;
} Splice;

/* Puts the element between "first" and "last", or takes it out again. */
static GstPadProbeReturn
splice (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  Splice *self = data;
  GstElement *first = gs_rig_element (self->rig, "first");
  GstElement *last = gs_rig_element (self->rig, "last");

  if (self->watch->look.turned) {
    gst_element_set_state (self->element, GST_STATE_NULL);
    gst_bin_remove (GST_BIN (self->rig->pipeline), self->element);
    g_assert_true (gst_element_link (first, last));
  } else {
    gst_element_unlink (first, last);
    gst_bin_add (GST_BIN (self->rig->pipeline), self->element);
    g_assert_true (gst_element_link_many (first, self->element, last, NULL));
    g_assert_true (gst_element_sync_state_with_parent (self->element));
  }
  self->watch->look.turned ^= TRUE;
  self->done++;
  return GST_PAD_PROBE_REMOVE;
}

static void
test_added_while_playing (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_parse (device,
      "cardsrc name=source ! gpuwarp name=first rotation=180 ! gpuwarp name=last rotation=180 ! "
      "fakesink name=sink");
  g_autoptr (GstElement) element =
      gst_object_ref_sink (gst_parse_launch ("gpuwarp rotation=180", NULL));
  Splice change = { rig, element, gs_watch_new (rig, "sink", &gs_plain_look), 0 };

  gs_rig_start (rig);
  gs_rig_await (rig, &change.watch->count, 1);
  for (guint i = 1; i <= 5; i++) {
    gst_pad_add_probe (gs_rig_pad (rig, "source", "src"),
        GST_PAD_PROBE_TYPE_BLOCK | GST_PAD_PROBE_TYPE_BUFFER, splice, &change, NULL);
    gs_rig_await (rig, &change.done, i);
    gs_rig_await (rig, &change.watch->count, change.watch->count + 3);
  }
  g_assert_true (context_of (element) == context_of (gs_rig_element (rig, "first")));
  g_assert_cmpuint (gs_rig_stat (rig, "last", "uploads"), ==, 0);
  gst_element_set_state (rig->pipeline, GST_STATE_NULL);
}

/* A new branch is started before it is linked, so it has no neighbour to ask. */
static void
test_branch_added_while_playing (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_parse (
      device, "cardsrc ! gpuwarp name=warp rotation=180 ! tee name=t ! fakesink name=sink");
  g_autofree char *description = g_strdup_printf (
      "queue ! " GS_CARD_SEGMENTER " name=segment render=blur ! appsink name=out async=false "
      "sync=false max-buffers=2",
      gs_card_model ());
  const GsWatch *watch = gs_watch_new (rig, "sink", &(GsCardLook){ .turned = TRUE });

  gs_rig_start (rig);
  gs_rig_await (rig, &watch->count, 3);
  GstElement *branch = gst_parse_bin_from_description (description, TRUE, NULL);
  gst_bin_add (GST_BIN (rig->pipeline), branch);
  g_assert_true (gst_element_sync_state_with_parent (branch));
  g_assert_true (gst_element_link (gs_rig_element (rig, "t"), branch));

  for (int i = 0; i < FRAMES; i++) {
    g_autoptr (GstSample) output = gs_rig_pull (rig, "out");
    gs_card_check (output, gs_card_number (gst_sample_get_buffer (output)), &watch->look);
  }
  g_assert_true (
      context_of (gs_rig_element (rig, "segment")) == context_of (gs_rig_element (rig, "warp")));
  g_assert_cmpuint (gs_rig_stat (rig, "segment", "uploads"), ==, 0);
}

/* The resize is on the other device, so each frame crosses twice through host memory. */
static void
run_across (GsDevice *device, GsBackend backend, int id)
{
  g_autoptr (GsRig) rig = parse_chain (device);
  GstElement *resize = gs_rig_element (rig, "resize"), *warp = gs_rig_element (rig, "warp");

  g_object_set (warp, "device-id", 0, NULL);
  g_object_set (gs_rig_element (rig, "segment"), "device-id", 0, NULL);
  g_object_set (resize, "backend", backend, "device-id", id, NULL);
  play_chain (rig);

  const GsDeviceInfo *info =
      gs_device_get_info (gst_gpuseg_context_get_device (context_of (resize)));
  g_assert_cmpint (info->backend, ==, backend);
  g_assert_cmpint (info->id, ==, id);
  g_assert_true (context_of (warp) == context_of (gs_rig_element (rig, "segment")));
  g_assert_cmpuint (
      gs_rig_stat (rig, "resize", "uploads"), ==, backend == GS_BACKEND_CPU ? 0 : FRAMES);
}

static void
test_other_backends (GsDevice *device, gconstpointer data)
{
  gboolean found = FALSE;

  for (GsBackend other = GS_BACKEND_CUDA; other <= GS_BACKEND_CPU; other++) {
    g_autoptr (GsDevice) works =
        other == gs_device_get_info (device)->backend ? NULL : gs_device_open (other, 0, NULL);
    if (works)
      run_across (device, other, 0);
    found |= works != NULL;
  }
  if (!found)
    gs_test_missing ("opencl", "there is no second back end");
}

static void
test_other_device_id (GsDevice *device, gconstpointer data)
{
  const GsBackend backend = gs_device_get_info (device)->backend;
  g_autoptr (GsDevice) second = gs_device_open (backend, 1, NULL);

  if (second)
    run_across (device, backend, 1);
  else
    g_test_skip ("the back end has no second device");
}

static void
test_auto_says_what_it_joins (GsDevice *device, gconstpointer data)
{
  g_autofree char *description = g_strdup_printf (
      "cardsrc ! gpuwarp ! gpuwarp ! gpuresize backend=%s ! fakesink", backend_of (device));
  g_autoptr (GstElement) pipeline = gst_object_ref_sink (gst_parse_launch (description, NULL));
  g_autoptr (GstBus) bus = gst_element_get_bus (pipeline);
  g_autoptr (GError) info = NULL;

  gst_element_set_state (pipeline, GST_STATE_READY);
  g_autoptr (GstMessage) message = gst_bus_pop_filtered (bus, GST_MESSAGE_INFO);
  g_assert_nonnull (message);
  gst_message_parse_info (message, &info, NULL);
  g_assert_nonnull (strstr (info->message, gs_device_get_info (device)->name));
  g_assert_null (gst_bus_pop_filtered (bus, GST_MESSAGE_INFO));
  gst_element_set_state (pipeline, GST_STATE_NULL);
}

int
main (int argc, char **argv)
{
  /* Has PoCL offer two devices. */
  g_setenv ("POCL_DEVICES", "pthread pthread", FALSE);
  gs_cards_init (&argc, &argv);
  gs_test_add_per_backend ("/contexts/neighbour", test_neighbour, NULL);
  gs_test_add_per_backend ("/contexts/application-answers", test_application_answers, NULL);
  gs_test_add_per_backend ("/contexts/auto-says-what-it-joins", test_auto_says_what_it_joins, NULL);
  gs_test_add_per_gpu_backend ("/contexts/unsuited", test_unsuited_context, NULL);
  gs_test_add_per_backend ("/contexts/two-pipelines/shared", test_two_pipelines, "shared");
  gs_test_add_per_backend ("/contexts/two-pipelines/apart", test_two_pipelines, NULL);
  gs_test_add_per_backend ("/contexts/added-while-playing", test_added_while_playing, NULL);
  gs_test_add_per_backend ("/contexts/branch-added", test_branch_added_while_playing, NULL);
  gs_test_add_per_backend ("/contexts/other-backends", test_other_backends, NULL);
  gs_test_add_per_gpu_backend ("/contexts/other-device-id", test_other_device_id, NULL);
  return g_test_run ();
}
