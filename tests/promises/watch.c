#include "promises/watch.h"

#include "promises/card-source.h"

const GsCardLook gs_chain_look = { .turned = TRUE, .backdrop = 0xff20a0c0 }, gs_plain_look = { 0 };

void
gs_cards_init (int *argc, char ***argv)
{
  gs_rig_init (argc, argv);
  gs_card_source_register ();
}

char *
gs_real_model (GsDevice *device)
{
  if (gs_device_is_cpu (device) || gs_device_get_info (device)->is_gpu)
    return gs_test_corpus_path ("models/deeplab-voc-onnx/model.onnx");
  return g_strdup (gs_card_model ());
}

GstSample *
gs_card_sample (guint number)
{
  GstVideoInfo info;
  GstVideoFrame frame;

  gst_video_info_set_format (&info, GST_VIDEO_FORMAT_RGBA, 96, 64);
  info.fps_n = GST_SECOND / GS_CARD_DURATION;
  g_autoptr (GstCaps) caps = gst_video_info_to_caps (&info);
  g_autoptr (GstBuffer) buffer = gst_buffer_new_allocate (NULL, info.size, NULL);

  g_assert_true (gst_video_frame_map (&frame, &info, buffer, GST_MAP_WRITE));
  gs_card_paint (&frame, number);
  gst_video_frame_unmap (&frame);
  GST_BUFFER_PTS (buffer) = number * GS_CARD_DURATION;
  GST_BUFFER_DURATION (buffer) = GS_CARD_DURATION;
  return gst_sample_new (buffer, caps, NULL, NULL);
}

void
gs_card_check (GstSample *sample, guint number, const GsCardLook *look)
{
  g_assert_nonnull (sample);
  g_autofree char *fault =
      gs_card_judge (gst_sample_get_buffer (sample), gst_sample_get_caps (sample), number, look);
  g_assert_cmpstr (fault, ==, NULL);
}

GPtrArray *
gs_samples_new (void)
{
  return g_ptr_array_new_with_free_func ((GDestroyNotify) gst_sample_unref);
}

void
gs_cards_exchange (GsRig *rig, guint count, GPtrArray *outputs)
{
  for (guint i = 0; i < count; i++)
    gs_rig_push (rig, gs_card_sample (rig->pushed));
  for (guint i = 0; i < count; i++)
    g_ptr_array_add (outputs, gs_rig_pull (rig, "out"));
}

void
gs_cards_check_last (GsRig *rig, GPtrArray *outputs, const GsCardLook *look)
{
  for (guint i = 0; i < outputs->len; i++)
    gs_card_check (outputs->pdata[i], rig->pushed - outputs->len + i, look);
  g_ptr_array_set_size (outputs, 0);
}

GstPad *
gs_rig_pad (GsRig *rig, const char *element, const char *pad)
{
  g_autoptr (GstPad) found = gst_element_get_static_pad (gs_rig_element (rig, element), pad);
  g_assert_nonnull (found);
  return found;
}

void
gs_rig_await (GsRig *rig, const _Atomic guint *count, guint wanted)
{
  for (gint64 start = g_get_monotonic_time (); *count < wanted; g_usleep (1000))
    gs_rig_check (rig, start);
}

static void
let_go (GsWatch *self, guint kept)
{
  while (self->held.length > kept) {
    g_autoptr (GstSample) sample = g_queue_pop_head (&self->held);
    gs_card_check (sample, gs_card_number (gst_sample_get_buffer (sample)), &self->look);
  }
}

static GstPadProbeReturn
on_buffer (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  GsWatch *self = data;
  g_autoptr (GstCaps) caps = gst_pad_get_current_caps (pad);

  g_assert_cmpuint (gs_card_number (info->data), ==, self->next);
  self->next += self->step;
  g_queue_push_tail (&self->held, gst_sample_new (info->data, caps, NULL, NULL));
  let_go (self, self->holds);
  self->count++;
  return GST_PAD_PROBE_OK;
}

static GstPadProbeReturn
on_event (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  GsWatch *self = data;
  const GstSegment *segment;

  if (GST_EVENT_TYPE (info->data) == GST_EVENT_SEGMENT) {
    gst_event_parse_segment (info->data, &segment);
    self->step = segment->rate < 0 ? -1 : 1;
    self->next = (segment->rate < 0 ? segment->stop - 1 : segment->start) / GS_CARD_DURATION;
  } else if (GST_EVENT_TYPE (info->data) == GST_EVENT_EOS) {
    let_go (self, 0);
  }
  return GST_PAD_PROBE_OK;
}

static void
watch_free (gpointer data)
{
  let_go (data, 0);
  g_free (data);
}

GsWatch *
gs_watch_pad (GstPad *pad, const GsCardLook *look)
{
  GsWatch *self = g_new0 (GsWatch, 1);

  self->look = *look;
  self->step = 1;
  gst_pad_add_probe (pad, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, on_event, self, NULL);
  gst_pad_add_probe (pad, GST_PAD_PROBE_TYPE_BUFFER, on_buffer, self, watch_free);
  return self;
}

GsWatch *
gs_watch_new (GsRig *rig, const char *name, const GsCardLook *look)
{
  return gs_watch_pad (gs_rig_pad (rig, name, "sink"), look);
}
