/* The base class: which element of a thread paces, and what its pacer is told. */
#include "core/base-private.h"

/* The pacer of the outermost element whose chain function this thread is in. */
static _Thread_local GstGpusegPacer *leader;

/* A frame for which there is no time is marked late. GstBaseTransform then drops and reports it.
 * Returns whether the latency has changed. */
static gboolean
pace (GstBaseTransform *transform, GstBuffer *buffer)
{
  const GstSegment *segment = &transform->segment;
  const GstClockTime time =
      gst_segment_to_running_time (segment, GST_FORMAT_TIME, GST_BUFFER_PTS (buffer));
  const GstClockTime duration = GST_BUFFER_DURATION_IS_VALID (buffer)
      ? (GstClockTime) (GST_BUFFER_DURATION (buffer) / ABS (segment->rate))
      : GST_CLOCK_TIME_NONE;
  gboolean latency_changed;

  if (!gst_gpuseg_pacer_admit (leader, time, duration, &latency_changed))
    gst_base_transform_update_qos (transform, 1, 0, time);
  return latency_changed;
}

static GstFlowReturn
chain (GstPad *pad, GstObject *parent, GstBuffer *buffer)
{
  GstBaseTransform *transform = GST_BASE_TRANSFORM (parent);
  GstGpusegBasePrivate *priv = gst_gpuseg_base_private (transform);
  const gboolean leads = !leader && priv->mode != GST_GPUSEG_MODE_PASSTHROUGH &&
      transform->segment.format == GST_FORMAT_TIME && gst_base_transform_is_qos_enabled (transform);

  if (leads)
    leader = priv->pacer;
  if (leads ? pace (transform, buffer) : gst_gpuseg_pacer_stand_down (priv->pacer))
    gst_element_post_message (GST_ELEMENT (transform), gst_message_new_latency (parent));

  const GstFlowReturn flow = priv->parent_chain (pad, parent, buffer);
  if (leads)
    leader = NULL;
  return flow;
}

void
gst_gpuseg_base_note_work (GstGpusegBase *self, gint64 begun, GsEvent *fence)
{
  if (leader)
    gst_gpuseg_pacer_add_work (leader, begun, self->device, fence);
}

static gboolean
src_event (GstBaseTransform *transform, GstEvent *event)
{
  GstQOSType type;
  GstClockTimeDiff lateness;

  if (GST_EVENT_TYPE (event) == GST_EVENT_QOS) {
    gst_event_parse_qos (event, &type, NULL, &lateness, NULL);
    if (type != GST_QOS_TYPE_THROTTLE)
      gst_gpuseg_pacer_note_report (gst_gpuseg_base_private (transform)->pacer, lateness > 0);
  }
  return gst_gpuseg_base_parent ()->src_event (transform, event);
}

void
gst_gpuseg_base_install_qos (GstBaseTransformClass *klass)
{
  klass->src_event = src_event;
}

void
gst_gpuseg_base_init_qos (GstGpusegBase *self)
{
  GstGpusegBasePrivate *priv = gst_gpuseg_base_private (self);
  GstPad *pad = GST_BASE_TRANSFORM_SINK_PAD (self);

  priv->pacer = gst_gpuseg_pacer_new ();
  priv->parent_chain = GST_PAD_CHAINFUNC (pad);
  gst_pad_set_chain_function (pad, chain);
  gst_base_transform_set_qos_enabled (GST_BASE_TRANSFORM (self), TRUE);
}
