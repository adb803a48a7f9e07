#include "run/stills.h"

#include "core/gpuseg.h"
#include "run/job.h"

/* An element or bin between a pad of ours and an appsink. */
typedef struct {
  GstPad *feed;
  GstElement *sink;
} Chain;

struct GsRunStills {
  const GsRunRequest *request;
  GstElement *pipeline; /* through which the chains share a device */
  GHashTable *chains;   /* by their element, or by the GsRunKind that they encode */
};

static void
free_chain (gpointer data)
{
  gst_object_unref (((Chain *) data)->feed);
  g_free (data);
}

/* Prints the notes that have been posted. Returns @ok, unless an error is among them. */
static gboolean
read_messages (GsRunStills *self, gboolean ok, GError **error)
{
  g_autoptr (GstBus) bus = gst_element_get_bus (self->pipeline);
  GError *first = NULL;

  for (GstMessage *message; (message = gst_bus_pop (bus)); gst_message_unref (message)) {
    gs_run_print_note (self->request->report, message);
    if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_ERROR && !first)
      first = gs_run_read_error (message);
  }
  if (!first)
    return ok || gs_fail (error, GS_ERROR_UNSUPPORTED, "an element refuses the picture");
  g_propagate_error (error, first);
  return FALSE;
}

static gboolean
add_chain (GsRunStills *self, gconstpointer key, GstElement *element, GError **error)
{
  gst_bin_add (GST_BIN (self->pipeline), element);
  GstElement *sink = gs_run_make (GS_RUN_APPSINK, error);
  if (!sink)
    return FALSE;

  Chain *chain = g_new (Chain, 1);
  *chain = (Chain){ gst_object_ref_sink (gst_pad_new ("feed", GST_PAD_SRC)), sink };
  g_hash_table_insert (self->chains, (gpointer) key, chain);
  gst_bin_add (GST_BIN (self->pipeline), sink);
  if (element == self->request->segment)
    gst_gpuseg_pad_keep_on_device (sink->sinkpads->data);
  return read_messages (self,
      gst_element_link (element, sink) &&
          gst_pad_link (chain->feed, element->sinkpads->data) == GST_PAD_LINK_OK &&
          gst_pad_set_active (chain->feed, TRUE) && gst_element_sync_state_with_parent (sink) &&
          gst_element_sync_state_with_parent (element),
      error);
}

/* The flush clears what the last picture has left, a failure too. */
static GstSample *
pump (GsRunStills *self, gconstpointer key, GstSample *input, GError **error)
{
  const Chain *chain = g_hash_table_lookup (self->chains, key);
  g_autoptr (GstSample) output = NULL;
  GstSegment segment;

  gst_segment_init (&segment, GST_FORMAT_TIME);
  gst_pad_push_event (chain->feed, gst_event_new_flush_start ());
  gst_pad_push_event (chain->feed, gst_event_new_flush_stop (FALSE));
  gst_pad_push_event (chain->feed, gst_event_new_stream_start ("picture"));
  gst_pad_push_event (chain->feed, gst_event_new_caps (gst_sample_get_caps (input)));
  gst_pad_push_event (chain->feed, gst_event_new_segment (&segment));
  if (gst_pad_push (chain->feed, gst_buffer_ref (gst_sample_get_buffer (input))) == GST_FLOW_OK)
    g_signal_emit_by_name (chain->sink, "try-pull-sample", (GstClockTime) 0, &output);
  /* This brings out the warnings and errors of work that a GPU has yet to finish. */
  gst_pad_push_event (chain->feed, gst_event_new_eos ());
  return read_messages (self, output != NULL, error) ? g_steal_pointer (&output) : NULL;
}

GsRunStills *
gs_run_stills_new (const GsRunRequest *request, GError **error)
{
  g_autoptr (GsRunStills) self = g_new (GsRunStills, 1);

  *self = (GsRunStills){ request, gst_object_ref_sink (gst_pipeline_new (NULL)),
    g_hash_table_new_full (NULL, NULL, NULL, free_chain) };
  gst_element_set_state (self->pipeline, GST_STATE_PLAYING);
  return add_chain (self, request->segment, request->segment, error) &&
          add_chain (self, request->describer, request->describer, error)
      ? g_steal_pointer (&self)
      : NULL;
}

void
gs_run_stills_free (GsRunStills *self)
{
  gst_element_set_state (self->pipeline, GST_STATE_NULL);
  g_hash_table_unref (self->chains);
  gst_object_unref (self->pipeline);
  g_free (self);
}

GstSample *
gs_run_stills_segment (GsRunStills *self, GstSample *picture, GError **error)
{
  return pump (self, self->request->segment, picture, error);
}

GstSample *
gs_run_stills_describe (GsRunStills *self, GstSample *frame, const char *source, GError **error)
{
  g_object_set (self->request->describer, "source", source, NULL);
  return pump (self, self->request->describer, frame, error);
}

static gboolean
add_encoder (GsRunStills *self, const GsRunKind *kind, GError **error)
{
  const GsRunWishes *wishes = &self->request->wishes;
  g_autoptr (GPtrArray) encoders =
      gs_run_list_encoders (kind, wishes, gs_run_get_render (self->request), error);

  if (!encoders)
    return FALSE;
  const GsRunEncoder *encoder = encoders->pdata[0];
  g_autofree char *encoding = gs_run_describe_encoder (encoder, wishes->quality, FALSE);
  g_autofree char *description = g_strdup_printf (
      "gpuresize name=ours qos=false ! capsfilter caps=\"%s\" ! %s", encoder->caps, encoding);
  GstElement *bin = gs_run_make (description, error);

  if (bin)
    gs_run_find_ours (self->request->segment, bin);
  return bin && add_chain (self, kind, bin, error);
}

GstSample *
gs_run_stills_encode (GsRunStills *self, GstSample *frame, const GsRunKind *kind, GError **error)
{
  return g_hash_table_contains (self->chains, kind) || add_encoder (self, kind, error)
      ? pump (self, kind, frame, error)
      : NULL;
}
