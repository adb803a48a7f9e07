/* The base class: which element of a thread paces, and what its pacer is told. */
#include "core/element/base-private.h"

/* An element that paces, and the frame that it is passing on. */
typedef struct {
  GstGpusegPacer *pacer;
  GstClockTime time, duration;
} Leader;

/* The innermost one whose chain function this thread is in. */
static _Thread_local Leader leader;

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

  if (!gst_gpuseg_pacer_admit (leader.pacer, time, duration, &latency_changed))
    gst_base_transform_update_qos (transform, 1, 0, time);
  return latency_changed;
}

/* Containers and videorate round durations, each in its own way and not alike for every frame. */
static gboolean
is_same_rate (GstClockTime duration, GstClockTime other)
{
  const GstClockTime shorter = MIN (duration, other);

  return MAX (duration, other) - shorter <= shorter / 8;
}

/* The leader's skipping would not relieve an element whose frames videorate has retimed. */
static gboolean
is_led (GstBuffer *buffer)
{
  return leader.pacer && GST_BUFFER_PTS (buffer) == leader.time &&
      is_same_rate (GST_BUFFER_DURATION (buffer), leader.duration);
}

static gboolean
can_lead (GstBaseTransform *transform)
{
  return gst_gpuseg_base_private (transform)->mode != GST_GPUSEG_MODE_PASSTHROUGH &&
      transform->segment.format == GST_FORMAT_TIME && gst_base_transform_is_qos_enabled (transform);
}

static GstFlowReturn
chain (GstPad *pad, GstObject *parent, GstBuffer *buffer)
{
  GstBaseTransform *transform = GST_BASE_TRANSFORM (parent);
  GstGpusegBasePrivate *priv = gst_gpuseg_base_private (transform);

  if (gst_gpuseg_buffer_is_gap (buffer))
    return priv->parent_chain (pad, parent, buffer);

  const Leader outer = leader;
  const gboolean led = is_led (buffer), leads = !led && can_lead (transform);
  if (!led)
    leader = (Leader){ leads ? priv->pacer : NULL, GST_BUFFER_PTS (buffer),
      GST_BUFFER_DURATION (buffer) };
  if (leads ? pace (transform, buffer) : gst_gpuseg_pacer_stand_down (priv->pacer))
    gst_element_post_message (GST_ELEMENT (transform), gst_message_new_latency (parent));

  const GstFlowReturn flow = priv->parent_chain (pad, parent, buffer);
  leader = outer;
  return flow;
}

void
gst_gpuseg_base_note_work (GstGpusegBase *self, gint64 begun, GsEvent *fence)
{
  if (leader.pacer)
    gst_gpuseg_pacer_add_work (leader.pacer, begun, self->device, fence);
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
