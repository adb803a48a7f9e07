/* The base class: caps and allocation. */
#include "base/cancel.h"
#include "core/caps.h"
#include "core/element/base-private.h"
#include "core/element/delivery.h"
#include "core/memory/pool.h"

#include <string.h>

/* Links are made before the device is known. */
static guint
possible_kinds (GstBaseTransform *transform)
{
  const GstGpusegBasePrivate *priv = gst_gpuseg_base_private (transform);

  GST_OBJECT_LOCK (transform);
  gboolean may_be_cuda = priv->backend == GS_BACKEND_AUTO || priv->backend == GS_BACKEND_CUDA;
  guint kinds = priv->context ? priv->usable_kinds : may_be_cuda ? GST_GPUSEG_FOREIGN_ALL : 0;
  GST_OBJECT_UNLOCK (transform);
  return kinds;
}

static GstCaps *
transform_caps (
    GstBaseTransform *transform, GstPadDirection direction, GstCaps *caps, GstCaps *filter)
{
  GstGpusegBaseClass *klass = GST_GPUSEG_BASE_GET_CLASS (transform);
  const guint kinds = possible_kinds (transform);
  g_autoptr (GstCaps) sized = gst_gpuseg_foreign_caps_to_plain (caps, kinds);

  for (guint i = 0; klass->open_size && i < gst_caps_get_size (sized); i++)
    klass->open_size (GST_GPUSEG_BASE (transform), direction, gst_caps_get_structure (sized, i));

  g_autoptr (GstCaps) plain = gst_gpuseg_caps_open_format (sized);
  g_autoptr (GstCaps) open = gst_gpuseg_foreign_caps_from_plain (plain, kinds);
  if (filter)
    return gst_caps_intersect_full (filter, open, GST_CAPS_INTERSECT_FIRST);
  return g_steal_pointer (&open);
}

static gboolean
draws_mask (GstBaseTransform *transform)
{
  const GstGpusegBaseClass *klass = GST_GPUSEG_BASE_GET_CLASS (transform);
  return klass->draws_mask && klass->draws_mask (GST_GPUSEG_BASE (transform));
}

/* GstBaseTransform lists downstream's caps first. An element of ours upstream would take their
 * memory for a wish, and a mask's grey would blind the network to colour. videoconvert would put
 * their colorimetry on any format, such as BT.709's on RGB, and leave the pixels as they are. */
gboolean
gst_gpuseg_base_query_sink_caps (GstBaseTransform *transform, GstQuery *query)
{
  GstCaps *filter, *answer;

  if (!gst_gpuseg_base_parent ()->query (transform, GST_PAD_SINK, query))
    return FALSE;
  gst_query_parse_caps (query, &filter);
  gst_query_parse_caps_result (query, &answer);
  g_autoptr (GstCaps) by_format =
      draws_mask (transform) ? gst_gpuseg_caps_put_grey_last (answer) : gst_caps_ref (answer);
  g_autoptr (GstCaps) open = gst_gpuseg_caps_open_usual_colours (by_format);
  g_autoptr (GstCaps) sorted = filter
      ? gst_caps_intersect_full (open, filter, GST_CAPS_INTERSECT_FIRST)
      : gst_gpuseg_foreign_caps_sort (open);
  gst_query_set_caps_result (query, sorted);
  return TRUE;
}

static GstPad *
other_pad (GstBaseTransform *transform, GstPadDirection direction)
{
  return direction == GST_PAD_SINK ? transform->srcpad : transform->sinkpad;
}

/* Returns those of the @candidates for @caps that are in the memory that the peer prefers. */
static GstCaps *
choose_memory (
    GstBaseTransform *transform, GstPadDirection direction, GstCaps *caps, GstCaps *candidates)
{
  GstPad *pad = other_pad (transform, direction);
  g_autoptr (GstCaps) all = gst_pad_get_pad_template_caps (pad);
  g_autoptr (GstCaps) open =
      GST_BASE_TRANSFORM_GET_CLASS (transform)->transform_caps (transform, direction, caps, NULL);
  g_autoptr (GstCaps) offer = gst_caps_intersect_full (open, all, GST_CAPS_INTERSECT_FIRST);
  /* GstBaseTransform does not ask the peer about an offer that is fixed, as a mask's is. */
  g_autoptr (GstCaps) answer =
      gst_caps_is_fixed (offer) ? gst_pad_peer_query_caps (pad, offer) : gst_caps_new_any ();
  g_autoptr (GstCaps) taken =
      gst_caps_intersect_full (answer, candidates, GST_CAPS_INTERSECT_FIRST);

  return gst_caps_is_empty (taken) ? g_steal_pointer (&taken)
                                   : gst_gpuseg_foreign_caps_choose (offer, taken, pad);
}

static GstCaps *
fixate_caps (
    GstBaseTransform *transform, GstPadDirection direction, GstCaps *caps, GstCaps *candidates)
{
  GstGpusegBase *self = GST_GPUSEG_BASE (transform);
  const GstGpusegBaseClass *klass = GST_GPUSEG_BASE_GET_CLASS (self);
  g_autoptr (GstCaps) complete =
      gst_gpuseg_foreign_caps_complete (caps, &gst_gpuseg_base_private (self)->memory_colour);
  const GstStructure *from = gst_caps_get_structure (complete, 0);
  g_autoptr (GstCaps) chosen = choose_memory (transform, direction, caps, candidates);
  g_autoptr (GError) error = NULL;

  gst_caps_unref (candidates);
  if (gst_caps_is_empty (chosen))
    return g_steal_pointer (&chosen);
  const GstGpusegForeign *kind = gst_gpuseg_foreign_from_caps (chosen, 0);
  g_autoptr (GstCaps) direct = draws_mask (transform)
      ? gst_caps_ref (chosen)
      : gst_gpuseg_caps_spare_converter (from, chosen, other_pad (transform, direction));
  g_autoptr (GstStructure) to = gst_gpuseg_caps_choose_format (from, direct);

  if ((klass->fixate_size && !klass->fixate_size (self, direction, from, to, &error)) ||
      !gst_gpuseg_caps_fixate_colour (
          from, draws_mask (transform), kind ? kind->fit_colour : NULL, to, &error)) {
    gst_gpuseg_base_post_error (self, error);
    return gst_caps_new_empty ();
  }
  /* An input that names none has square pixels, and GStreamer would take a range's least. */
  if (gst_structure_has_field (to, "pixel-aspect-ratio"))
    gst_structure_fixate_field_nearest_fraction (to, "pixel-aspect-ratio", 1, 1);
  GstCaps *result = gst_caps_new_full (g_steal_pointer (&to), NULL);
  if (kind)
    gst_caps_set_features (result, 0, gst_caps_features_from_string (kind->feature));
  return gst_caps_fixate (result);
}

gboolean
gst_gpuseg_base_is_same_picture (GstGpusegBase *self)
{
  const GstGpusegBasePrivate *priv = gst_gpuseg_base_private (self);

  return priv->in_kind == priv->out_kind && self->in_desc.format == self->out_desc.format &&
      self->in_info.width == self->out_info.width &&
      self->in_info.height == self->out_info.height &&
      memcmp (&self->in_desc.colour, &self->out_desc.colour, sizeof (GsColour)) == 0;
}

gboolean
gst_gpuseg_base_has_foreign_memory (GstGpusegBase *self)
{
  return gst_gpuseg_base_private (self)->in_kind || gst_gpuseg_base_private (self)->out_kind;
}

static void
note_peer (GstGpusegBasePrivate *priv, GstQuery *answer)
{
  priv->peer_reads_on_device =
      gst_query_find_allocation_meta (answer, gst_gpuseg_device_marker_get_type (), NULL);
  priv->peer_reads_video_meta =
      gst_query_find_allocation_meta (answer, GST_VIDEO_META_API_TYPE, NULL);
  priv->peer_holds = 0;
  if (gst_query_get_n_allocation_pools (answer))
    gst_query_parse_nth_allocation_pool (answer, 0, NULL, NULL, &priv->peer_holds, NULL);
}

/* Frames are rendered into our own memory, the only kind that can carry a fence. */
static gboolean
decide_allocation (GstBaseTransform *transform, GstQuery *query)
{
  GstGpusegBasePrivate *priv = gst_gpuseg_base_private (transform);

  note_peer (priv, query);
  gst_gpuseg_pool_clear (&priv->delivery);
  gst_clear_object (&priv->offered);
  if (priv->out_kind) {
    gst_gpuseg_pool_clear (&priv->pool);
    if (gst_query_get_n_allocation_pools (query))
      gst_query_parse_nth_allocation_pool (query, 0, &priv->offered, NULL, NULL, NULL);
  } else {
    priv->delivery = gst_gpuseg_delivery_pool_new (query);
  }
  while (gst_query_get_n_allocation_pools (query))
    gst_query_remove_nth_allocation_pool (query, 0);
  return TRUE;
}

/* GstBaseTransform would ask only before the next frame, which is one too late. */
static void
ask_peer_now (GstBaseTransform *transform)
{
  g_autoptr (GstCaps) caps = gst_pad_get_current_caps (transform->srcpad);
  g_autoptr (GstQuery) query = caps ? gst_query_new_allocation (caps, TRUE) : NULL;

  if (query && gst_pad_peer_query (transform->srcpad, query))
    decide_allocation (transform, query);
}

void
gst_gpuseg_base_set_mode (GstGpusegBase *self, GstGpusegMode mode)
{
  GstGpusegBasePrivate *priv = gst_gpuseg_base_private (self);
  GstBaseTransform *transform = GST_BASE_TRANSFORM (self);

  if (priv->mode == mode)
    return;
  if (priv->mode == GST_GPUSEG_MODE_PASSTHROUGH && !priv->negotiating)
    ask_peer_now (transform);
  priv->mode = mode;
  gst_base_transform_set_passthrough (transform, mode == GST_GPUSEG_MODE_PASSTHROUGH);
  /* Who reads upstream's buffers has changed, so the allocation is agreed again. */
  if (!priv->negotiating) {
    gst_base_transform_reconfigure_src (transform);
    gst_base_transform_reconfigure_sink (transform);
  }
}

gboolean
gst_gpuseg_base_configure (GstGpusegBase *self, GError **error)
{
  GstGpusegBasePrivate *priv = gst_gpuseg_base_private (self);
  const atomic_bool *outer = gs_cancel_swap (&priv->stopped);

  priv->stale = FALSE;
  const gboolean ok = gs_cancel_check (error) && gs_queue_finish (self->queue, error) &&
      GST_GPUSEG_BASE_GET_CLASS (self)->configure (self, error);
  if (!ok)
    priv->stale = TRUE;
  gs_cancel_swap (outer);
  return ok;
}

static gboolean
set_caps (GstBaseTransform *transform, GstCaps *in, GstCaps *out)
{
  GstGpusegBase *self = GST_GPUSEG_BASE (transform);
  GstGpusegBasePrivate *priv = gst_gpuseg_base_private (self);
  g_autoptr (GstCaps) complete = gst_gpuseg_foreign_caps_complete (in, &priv->memory_colour);
  g_autoptr (GError) error = NULL;

  gst_gpuseg_pool_clear (&priv->pool);
  gst_gpuseg_pool_clear (&priv->delivery);
  gst_clear_object (&priv->offered);
  priv->in_kind = gst_gpuseg_foreign_from_caps (in, 0);
  priv->out_kind = gst_gpuseg_foreign_from_caps (out, 0);
  if ((priv->in_kind || priv->out_kind) && !priv->bridge)
    priv->bridge = gst_gpuseg_bridge_new (priv->context, priv->frames);
  priv->negotiating = TRUE;
  gst_gpuseg_base_set_mode (self, GST_GPUSEG_MODE_RENDER);
  gboolean ok = gst_gpuseg_caps_read (complete, &self->in_info, &self->in_desc, &error) &&
      gst_gpuseg_caps_read (out, &self->out_info, &self->out_desc, &error) &&
      gst_gpuseg_base_configure (self, &error);
  priv->negotiating = FALSE;

  /* Refusing the caps because of a stop would make the source post an error. */
  const gboolean refused = !ok && !g_error_matches (error, GS_ERROR, GS_ERROR_CANCELLED);
  gst_caps_replace (&priv->in_caps, refused ? NULL : in);
  gst_caps_replace (&priv->out_caps, refused ? NULL : out);
  if (refused)
    gst_gpuseg_base_post_error (self, error);
  return !refused;
}

/* Adopts @current if it is equal, so that the next comparison is one of pointers. */
static gboolean
is_current (GstCaps **configured, GstCaps *current)
{
  if (!*configured || !gst_caps_is_equal (*configured, current))
    return FALSE;
  gst_caps_replace (configured, current);
  return TRUE;
}

/* Caps that set_caps() has seen may never reach the pads: it may refuse them, or a flush or a stop
 * may get in between. If the old caps then return, GstBaseTransform sees no change. */
GstFlowReturn
gst_gpuseg_base_follow_pads (GstGpusegBase *self)
{
  GstBaseTransform *transform = GST_BASE_TRANSFORM (self);
  GstGpusegBasePrivate *priv = gst_gpuseg_base_private (self);
  g_autoptr (GstCaps) in = gst_pad_get_current_caps (transform->sinkpad);
  g_autoptr (GstCaps) out = gst_pad_get_current_caps (transform->srcpad);

  if (!in || !out)
    return priv->stopped ? GST_FLOW_FLUSHING : GST_FLOW_NOT_NEGOTIATED;
  if (is_current (&priv->in_caps, in) && is_current (&priv->out_caps, out))
    return GST_FLOW_OK;
  if (!set_caps (transform, in, out))
    return GST_FLOW_NOT_NEGOTIATED;
  if (priv->mode != GST_GPUSEG_MODE_PASSTHROUGH)
    ask_peer_now (transform);
  return GST_FLOW_OK;
}

void
gst_gpuseg_base_follow_memory (GstGpusegBase *self, GstBuffer *buffer)
{
  GstGpusegBasePrivate *priv = gst_gpuseg_base_private (self);
  GstVideoColorimetry colour;

  if (!priv->in_caps || !priv->in_kind || !priv->in_kind->read_colour ||
      !priv->in_kind->read_colour (buffer, &colour) ||
      gst_video_colorimetry_is_equal (&colour, &priv->memory_colour))
    return;

  g_autoptr (GstCaps) before =
      gst_gpuseg_foreign_caps_complete (priv->in_caps, &priv->memory_colour);
  g_autoptr (GstCaps) now = gst_gpuseg_foreign_caps_complete (priv->in_caps, &colour);
  priv->memory_colour = colour;
  if (gst_caps_is_strictly_equal (before, now))
    return;
  gst_clear_caps (&priv->in_caps);
  gst_base_transform_reconfigure_src (GST_BASE_TRANSFORM (self));
}

static void
offer_pool (GstGpusegBase *self, gboolean on_device, GstQuery *query)
{
  GstGpusegBasePrivate *priv = gst_gpuseg_base_private (self);
  GstCaps *caps;
  gboolean need_pool;
  GstVideoInfo info;

  gst_query_parse_allocation (query, &caps, &need_pool);
  if (!caps || !gst_video_info_from_caps (&info, caps))
    return;

  /* With this many in turn, the writer does not wait for an upload. */
  guint min_buffers = on_device ? GST_GPUSEG_FRAMES_IN_FLIGHT : 0;
  /* A source with a fixed number of buffers must allow for those that go on to an encoder. */
  if (priv->mode == GST_GPUSEG_MODE_ANNOTATE)
    min_buffers += priv->peer_holds;
  GstBufferPool *pool = need_pool && on_device
      ? gst_gpuseg_pool_new (priv->context, priv->transfers, self->alarm, &info, min_buffers)
      : NULL;
  if (min_buffers)
    gst_query_add_allocation_pool (query, pool, info.size, min_buffers, 0);
  gst_clear_object (&pool);
}

static gboolean
propose_allocation (GstBaseTransform *transform, GstQuery *decided, GstQuery *query)
{
  GstGpusegBase *self = GST_GPUSEG_BASE (transform);
  GstGpusegBasePrivate *priv = gst_gpuseg_base_private (self);

  if (priv->mode == GST_GPUSEG_MODE_PASSTHROUGH) {
    /* From here on it is for upstream to meet the reader's wishes. */
    gst_gpuseg_pool_clear (&priv->delivery);
    gboolean answered = gst_pad_peer_query (transform->srcpad, query);
    note_peer (priv, query);
    return answered;
  }

  if (priv->mode == GST_GPUSEG_MODE_RENDER || priv->peer_reads_video_meta)
    gst_query_add_allocation_meta (query, GST_VIDEO_META_API_TYPE, NULL);
  if (GST_GPUSEG_BASE_GET_CLASS (self)->changes_geometry)
    gst_query_add_allocation_meta (query, GST_VIDEO_CROP_META_API_TYPE, NULL);
  /* Its maker has the pool for foreign memory. */
  if (priv->in_kind)
    return TRUE;
  const gboolean on_device = !gs_device_is_cpu (self->device);
  if (on_device)
    gst_query_add_allocation_meta (query, gst_gpuseg_device_marker_get_type (), NULL);
  offer_pool (self, on_device, query);
  return TRUE;
}

void
gst_gpuseg_base_install_negotiation (GstBaseTransformClass *klass)
{
  klass->transform_caps = transform_caps;
  klass->fixate_caps = fixate_caps;
  klass->set_caps = set_caps;
  klass->decide_allocation = decide_allocation;
  klass->propose_allocation = propose_allocation;
}
