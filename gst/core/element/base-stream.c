/* The base class: frames, their metas, and events. */
#include "core/element/base-private.h"
#include "core/element/delivery.h"
#include "core/memory/layout.h"
#include "core/memory/pool.h"
#include "core/meta/placed-meta.h"

#include <string.h>

/* With two in turn, a frame is written while the next element reads the one before. */
#define MIN_OUTPUT_BUFFERS 2

GstFlowReturn
gst_gpuseg_base_fail_frame (GstGpusegBase *self, const GError *error)
{
  if (g_error_matches (error, GS_ERROR, GS_ERROR_CANCELLED))
    return GST_FLOW_FLUSHING;
  gst_gpuseg_base_post_error (self, error);
  return GST_FLOW_ERROR;
}

static void
before_transform (GstBaseTransform *transform, GstBuffer *buffer)
{
  if (transform->segment.format != GST_FORMAT_TIME)
    return;

  GstClockTime time =
      gst_segment_to_stream_time (&transform->segment, GST_FORMAT_TIME, GST_BUFFER_PTS (buffer));
  if (GST_CLOCK_TIME_IS_VALID (time))
    gst_object_sync_values (GST_OBJECT (transform), time);
}

static GstFlowReturn
submit_input_buffer (GstBaseTransform *transform, gboolean discont, GstBuffer *buffer)
{
  if (gst_gpuseg_buffer_is_gap (buffer)) {
    if (GST_BUFFER_PTS_IS_VALID (buffer))
      gst_pad_push_event (transform->srcpad,
          gst_event_new_gap (GST_BUFFER_PTS (buffer), GST_BUFFER_DURATION (buffer)));
    gst_buffer_unref (buffer);
    return GST_FLOW_OK;
  }
  gst_gpuseg_base_follow_memory (GST_GPUSEG_BASE (transform), buffer);
  return gst_gpuseg_base_parent ()->submit_input_buffer (transform, discont, buffer);
}

static gboolean
transform_meta (GstBaseTransform *transform, GstBuffer *out, GstMeta *meta, GstBuffer *in)
{
  GstGpusegBase *self = GST_GPUSEG_BASE (transform);
  gboolean keeps_geometry = !GST_GPUSEG_BASE_GET_CLASS (self)->changes_geometry ||
      gst_gpuseg_base_private (self)->mode != GST_GPUSEG_MODE_RENDER;

  if (keeps_geometry && gst_gpuseg_meta_is_placed (meta)) {
    gst_gpuseg_placed_meta_copy (out, (GstCustomMeta *) meta, NULL);
    return FALSE;
  }
  for (const char *const *tag = gst_meta_api_type_get_tags (meta->info->api); tag && *tag; tag++) {
    gboolean is_geometry = g_str_equal (*tag, GST_META_TAG_VIDEO_SIZE_STR) ||
        g_str_equal (*tag, GST_META_TAG_VIDEO_ORIENTATION_STR);
    if (is_geometry ? !keeps_geometry : !g_str_equal (*tag, GST_META_TAG_VIDEO_STR))
      return FALSE;
  }
  return TRUE;
}

static GstBuffer *
new_output (GstGpusegBase *self, GstBuffer *in, GError **error)
{
  GstGpusegBasePrivate *priv = gst_gpuseg_base_private (self);

  if (!priv->pool && priv->out_kind &&
      !(priv->pool = priv->out_kind->new_pool (
            priv->context, &self->out_info, &self->out_desc, priv->offered, error)))
    return NULL;
  if (!priv->pool)
    priv->pool = gst_gpuseg_pool_new (
        priv->context, priv->transfers, self->alarm, &self->out_info, MIN_OUTPUT_BUFFERS);
  GstBuffer *out = gst_gpuseg_pool_take (priv->pool, error);
  if (out)
    gst_gpuseg_base_parent ()->copy_metadata (GST_BASE_TRANSFORM (self), in, out);
  return out;
}

/* Copies @in into the default layout, on the host. Upstream was promised that any layout would do,
 * and learns otherwise only some frames after the element has stopped rendering. */
static GstBuffer *
repack (GstGpusegBase *self, GstBuffer *in, GError **error)
{
  g_autoptr (GstBuffer) out = new_output (self, in, error);

  if (!out || !gst_gpuseg_delivery_copy (out, in, &self->in_info, error))
    return NULL;
  return g_steal_pointer (&out);
}

/* Returns @in itself, with no new reference, where that will do. */
static GstBuffer *
choose_output (GstGpusegBase *self, GstBuffer *in, GError **error)
{
  GstGpusegBasePrivate *priv = gst_gpuseg_base_private (self);
  GstGpusegLayout layout;

  if (priv->mode == GST_GPUSEG_MODE_RENDER)
    return new_output (self, in, error);
  if (priv->in_kind)
    return in;
  if (!gst_gpuseg_layout_read (&layout, in, &self->in_info, &self->in_desc, error))
    return NULL;
  if (!priv->peer_reads_video_meta && !gst_gpuseg_layout_is_default (in, &self->in_info))
    return repack (self, in, error);
  if (priv->mode == GST_GPUSEG_MODE_PASSTHROUGH || gst_buffer_is_writable (in))
    return in;
  return gst_buffer_copy (in);
}

static const GstVideoCropMeta *
crop_of (GstGpusegBase *self, GstBuffer *buffer)
{
  return GST_GPUSEG_BASE_GET_CLASS (self)->changes_geometry
      ? gst_buffer_get_video_crop_meta (buffer)
      : NULL;
}

/* With a crop meta, the caps give the picture's size and only the video meta gives the buffer's. */
static gboolean
follow_buffer_size (GstGpusegBase *self, GstBuffer *buffer, GError **error)
{
  const GstVideoCropMeta *crop = crop_of (self, buffer);
  const GstVideoMeta *meta = crop ? gst_buffer_get_video_meta (buffer) : NULL;
  guint width = meta ? meta->width : (guint) self->in_info.width;
  guint height = meta ? meta->height : (guint) self->in_info.height;

  if (width > GS_MAX_FRAME_SIZE || height > GS_MAX_FRAME_SIZE)
    return gs_fail (error, GS_ERROR_UNSUPPORTED, "a frame of %ux%u is over the limit of %dx%d",
        width, height, GS_MAX_FRAME_SIZE, GS_MAX_FRAME_SIZE);
  if (crop &&
      (!crop->width || !crop->height || (guint64) crop->x + crop->width > width ||
          (guint64) crop->y + crop->height > height))
    return gs_fail (error, GS_ERROR_INVALID,
        "a crop meta of %ux%u at (%u, %u) leaves its %ux%u frame", crop->width, crop->height,
        crop->x, crop->y, width, height);

  if ((int) width != self->in_desc.width || (int) height != self->in_desc.height) {
    self->in_desc.width = width;
    self->in_desc.height = height;
    gst_gpuseg_base_invalidate (self);
  }
  return TRUE;
}

static GstFlowReturn
prepare_output_buffer (GstBaseTransform *transform, GstBuffer *in, GstBuffer **out)
{
  GstGpusegBase *self = GST_GPUSEG_BASE (transform);
  GstGpusegBaseClass *klass = GST_GPUSEG_BASE_GET_CLASS (self);
  GstGpusegBasePrivate *priv = gst_gpuseg_base_private (self);
  g_autoptr (GError) error = NULL;

  /* A source whose map failed may push the frame all the same, unwritten. */
  if (gst_gpuseg_alarm_is_raised (self->alarm))
    return GST_FLOW_ERROR;
  const GstFlowReturn flow = gst_gpuseg_base_follow_pads (self);
  if (flow != GST_FLOW_OK)
    return flow;
  if (!follow_buffer_size (self, in, &error) ||
      (klass->begin_frame && !klass->begin_frame (self, in, &error)) ||
      (priv->stale && !gst_gpuseg_base_configure (self, &error)) ||
      !(*out = choose_output (self, in, &error)))
    return gst_gpuseg_base_fail_frame (self, error);
  if (priv->mode == GST_GPUSEG_MODE_PASSTHROUGH)
    priv->n_frames++;
  return GST_FLOW_OK;
}

static gboolean
open_input (GstGpusegBase *self, GstGpusegWork *work, GError **error)
{
  const GstGpusegBasePrivate *priv = gst_gpuseg_base_private (self);
  const GstGpusegViewRequest request = { work->in_buffer, &self->in_info, &self->in_desc, FALSE };

  return priv->in_kind ? gst_gpuseg_bridge_open (priv->bridge, priv->in_kind, &request,
                             work->n_threads, &work->in, error)
                       : gst_gpuseg_frames_read (priv->frames, work->in_buffer, &self->in_info,
                             &self->in_desc, work->n_threads, &work->in, error);
}

static gboolean
open_output (GstGpusegBase *self, GstGpusegWork *work, GError **error)
{
  const GstGpusegBasePrivate *priv = gst_gpuseg_base_private (self);
  const GstGpusegViewRequest request = { work->out_buffer, &self->out_info, &self->out_desc, TRUE };

  return priv->out_kind
      ? gst_gpuseg_bridge_open (
            priv->bridge, priv->out_kind, &request, work->n_threads, &work->out, error)
      : gst_gpuseg_frames_write (priv->frames, work->out_buffer, &work->out, error);
}

static gboolean
enqueue_work (GstGpusegBase *self, GstBuffer *in, GstBuffer *out, GError **error)
{
  GstGpusegBasePrivate *priv = gst_gpuseg_base_private (self);
  const GstVideoCropMeta *crop = crop_of (self, in);
  GstGpusegWork work = {
    .in_buffer = in,
    .out_buffer = out,
    .source = crop ? (GsRect){ crop->x, crop->y, crop->width, crop->height }
                   : (GsRect){ 0, 0, self->in_info.width, self->in_info.height },
    .n_threads = gst_gpuseg_base_get_n_threads (self),
    .frames = priv->frames,
  };

  return open_input (self, &work, error) &&
      (priv->mode != GST_GPUSEG_MODE_RENDER || open_output (self, &work, error)) &&
      GST_GPUSEG_BASE_GET_CLASS (self)->process (self, &work, error);
}

static GstFlowReturn
transform_frame (GstBaseTransform *transform, GstBuffer *in, GstBuffer *out)
{
  GstGpusegBase *self = GST_GPUSEG_BASE (transform);
  GstGpusegBasePrivate *priv = gst_gpuseg_base_private (self);
  g_autoptr (GError) error = NULL;

  if (!gst_gpuseg_frames_begin (priv->frames, &error))
    return gst_gpuseg_base_fail_frame (self, error);
  const gint64 begun = g_get_monotonic_time ();
  gboolean ok = enqueue_work (self, in, out, &error);
  ok = gst_gpuseg_frames_end (priv->frames, ok ? &error : NULL) && ok;
  if (ok)
    gst_gpuseg_base_note_work (self, begun, gst_gpuseg_frames_peek_fence (priv->frames));
  if (priv->bridge)
    ok = gst_gpuseg_bridge_close (priv->bridge, ok ? &error : NULL) && ok;
  if (!ok ||
      (!priv->peer_reads_on_device && !gst_gpuseg_frames_prefetch (priv->frames, out, &error)))
    return gst_gpuseg_base_fail_frame (self, error);
  priv->n_frames++;
  return GST_FLOW_OK;
}

static GstFlowReturn
generate_output (GstBaseTransform *transform, GstBuffer **out)
{
  GstGpusegBase *self = GST_GPUSEG_BASE (transform);
  GstGpusegBasePrivate *priv = gst_gpuseg_base_private (self);
  GstFlowReturn flow = gst_gpuseg_base_parent ()->generate_output (transform, out);
  g_autoptr (GError) error = NULL;

  if (flow != GST_FLOW_OK || !*out || !priv->delivery)
    return flow;

  g_autoptr (GstBuffer) ours = g_steal_pointer (out);
  g_autoptr (GstBuffer) theirs = NULL;
  if ((flow = gst_buffer_pool_acquire_buffer (priv->delivery, &theirs, NULL)) != GST_FLOW_OK)
    return flow;
  if (!gst_gpuseg_delivery_copy (theirs, ours, &self->out_info, &error))
    return gst_gpuseg_base_fail_frame (self, error);
  gst_buffer_copy_into (theirs, ours, GST_BUFFER_COPY_METADATA, 0, -1);
  *out = g_steal_pointer (&theirs);
  return GST_FLOW_OK;
}

static gboolean
sink_event (GstBaseTransform *transform, GstEvent *event)
{
  GstGpusegBase *self = GST_GPUSEG_BASE (transform);
  GstGpusegBasePrivate *priv = gst_gpuseg_base_private (self);
  g_autoptr (GError) error = NULL;

  switch (GST_EVENT_TYPE (event)) {
    case GST_EVENT_FLUSH_START:
      gst_gpuseg_base_set_flushing (self, TRUE);
      break;
    case GST_EVENT_FLUSH_STOP:
      gst_gpuseg_base_set_flushing (self, FALSE);
      gst_gpuseg_alarm_reset (self->alarm);
      gst_gpuseg_pacer_suspend (priv->pacer);
      break;
    case GST_EVENT_EOS:
      /* No later frame will notice if the last ones failed. */
      if (priv->frames && !gst_gpuseg_frames_drain (priv->frames, &error))
        gst_gpuseg_base_fail_frame (self, error);
      break;
    default:
      break;
  }
  return gst_gpuseg_base_parent ()->sink_event (transform, event);
}

void
gst_gpuseg_base_install_streaming (GstBaseTransformClass *klass)
{
  klass->before_transform = before_transform;
  klass->submit_input_buffer = submit_input_buffer;
  klass->transform_meta = transform_meta;
  klass->prepare_output_buffer = prepare_output_buffer;
  klass->transform = transform_frame;
  klass->generate_output = generate_output;
  klass->sink_event = sink_event;
}
