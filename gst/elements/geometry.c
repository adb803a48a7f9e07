#include "elements/geometry.h"

#include <math.h>
#include <string.h>

#include "core/meta/placed-meta.h"
#include "image/matrix.h"
#include "image/points.h"

#define GEOMETRY(object) ((GstGpusegGeometry *) (object))
#define GEOMETRY_CLASS(object) ((GstGpusegGeometryClass *) G_OBJECT_GET_CLASS (object))
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS (gst_gpuseg_geometry_parent_class)

enum { PROP_BORDER_COLOR = 1 };

G_DEFINE_ABSTRACT_TYPE (GstGpusegGeometry, gst_gpuseg_geometry, GST_TYPE_GPUSEG_BASE)

GParamSpec *
gst_gpuseg_numbers_spec (const char *name, const char *nick, const char *blurb, GParamFlags flags)
{
  return gst_param_spec_array (name, nick, blurb, NULL, flags);
}

GsNumberList
gst_gpuseg_numbers_from_value (const GValue *value)
{
  GsNumberList numbers = { .count = gst_value_array_get_size (value) };

  for (guint i = 0; i < MIN (numbers.count, G_N_ELEMENTS (numbers.values)); i++) {
    g_auto (GValue) number = G_VALUE_INIT;
    g_value_init (&number, G_TYPE_DOUBLE);
    gboolean is_number = g_value_transform (gst_value_array_get_value (value, i), &number);
    numbers.values[i] = is_number ? g_value_get_double (&number) : NAN;
  }
  return numbers;
}

void
gst_gpuseg_numbers_to_value (const GsNumberList *numbers, GType item_type, GValue *value)
{
  for (guint i = 0; i < MIN (numbers->count, G_N_ELEMENTS (numbers->values)); i++) {
    GValue number = G_VALUE_INIT, item = G_VALUE_INIT;
    g_value_set_double (g_value_init (&number, G_TYPE_DOUBLE), numbers->values[i]);
    g_value_transform (&number, g_value_init (&item, item_type));
    gst_value_array_append_and_take_value (value, &item);
  }
}

void
gst_gpuseg_read_aspect (const GstStructure *structure, int *n, int *d)
{
  if (!gst_structure_get_fraction (structure, "pixel-aspect-ratio", n, d) || *n <= 0)
    *n = *d = 1;
}

/* ---- The pass ---- */

static gboolean
is_whole (const GsRect *rect, const GstVideoInfo *info)
{
  return rect->x == 0 && rect->y == 0 && rect->width == info->width && rect->height == info->height;
}

static gboolean
only_scales (GstGpusegGeometry *self)
{
  return !self->geometry.window.width && is_whole (&self->geometry.source, &self->parent.in_info) &&
      is_whole (&self->geometry.target, &self->parent.out_info) &&
      (self->map == GS_MAP_RESIZE ||
          (self->map == GS_MAP_PERSPECTIVE && gs_matrix_is_identity (self->geometry.matrix)));
}

/* Brings the geometry and the mode up to date, and says what pass they need. */
static gboolean
update (
    GstGpusegGeometry *self, GsRect picture, gboolean cropped, GsPassConfig *config, GError **error)
{
  GstGpusegBase *base = &self->parent;

  *config = (GsPassConfig){ .in = base->in_desc, .out = base->out_desc };
  GsGeometry geometry = gs_geometry_default (config);
  geometry.source = picture;
  if (!GEOMETRY_CLASS (self)->describe (self, config, &geometry, error))
    return FALSE;

  GST_OBJECT_LOCK (self);
  geometry.border = self->border;
  self->map = config->map;
  self->geometry = geometry;
  self->picture = picture;
  /* An animation would otherwise renegotiate its memory each time it passed through zero. */
  gboolean is_bound = GST_OBJECT (self)->control_bindings != NULL;
  GST_OBJECT_UNLOCK (self);
  config->colours_border = gs_pass_greys_border (config, geometry.border);

  gboolean idle =
      !cropped && !is_bound && only_scales (self) && gst_gpuseg_base_is_same_picture (base);
  gst_gpuseg_base_set_mode (base, idle ? GST_GPUSEG_MODE_PASSTHROUGH : GST_GPUSEG_MODE_RENDER);
  return TRUE;
}

static GsRect
whole_picture (const GstGpusegBase *base)
{
  return (GsRect){ 0, 0, base->in_info.width, base->in_info.height };
}

/* The pass is built even for passthrough, so that leaving it compiles nothing. The old one is freed
 * last, so that an unchanged program stays loaded. */
static gboolean
configure (GstGpusegBase *base, GError **error)
{
  GstGpusegGeometry *self = GEOMETRY (base);
  /* A stop or a fault may have come between a frame's description and this call. */
  const gboolean described = self->described &&
      gs_frame_desc_equal (&self->config.in, &base->in_desc) &&
      gs_frame_desc_equal (&self->config.out, &base->out_desc);

  self->described = FALSE;
  if (!described && !update (self, whole_picture (base), FALSE, &self->config, error))
    return FALSE;
  GsPass *old = self->pass;
  self->pass = gs_pass_new (base->device, &self->config, error);
  gs_pass_free (old);
  return self->pass != NULL;
}

static void
release (GstGpusegBase *base)
{
  GstGpusegGeometry *self = GEOMETRY (base);

  g_clear_pointer (&self->pass, gs_pass_free);
  self->described = FALSE;
  self->turn = (GstGpusegTurn){ 0 };
  GST_OBJECT_LOCK (self);
  self->picture = (GsRect){ 0 };
  GST_OBJECT_UNLOCK (self);
}

/* An animation would otherwise have the player turn the picture as it passed through a right angle.
 */
static GstGpusegTurn
measure_turn (GstGpusegGeometry *self)
{
  g_autoptr (GstControlBinding) binding =
      gst_object_get_control_binding (GST_OBJECT (self), "rotation");

  return binding || !self->picture.width ? (GstGpusegTurn){ 0 }
                                         : gst_gpuseg_turn_measure (self->map, &self->geometry);
}

/* Sends the stream's tags again if the turn has changed. */
static void
follow_turn (GstGpusegGeometry *self)
{
  GstBaseTransform *transform = GST_BASE_TRANSFORM (self);
  const GstGpusegTurn turn = measure_turn (self);
  GstEvent *tags;

  if (turn.to_top == self->turn.to_top && turn.mirrors == self->turn.mirrors)
    return;
  self->turn = turn;
  for (guint i = 0; (tags = gst_pad_get_sticky_event (transform->sinkpad, GST_EVENT_TAG, i)); i++)
    gst_pad_push_event (transform->srcpad, gst_gpuseg_turn_update_tags (turn, tags));
}

static gboolean
begin_frame (GstGpusegBase *base, GstBuffer *buffer, GError **error)
{
  GstGpusegGeometry *self = GEOMETRY (base);
  const GstVideoCropMeta *crop = gst_buffer_get_video_crop_meta (buffer);
  GsRect picture =
      crop ? (GsRect){ crop->x, crop->y, crop->width, crop->height } : whole_picture (base);
  GsPassConfig config;

  if (!update (self, picture, crop != NULL, &config, error))
    return FALSE;
  follow_turn (self);
  if (!self->pass || config.map != self->config.map || config.method != self->config.method ||
      config.edges != self->config.edges || config.colours_border != self->config.colours_border ||
      config.in.width != self->config.in.width || config.in.height != self->config.in.height) {
    self->config = config;
    self->described = TRUE;
    gst_gpuseg_base_invalidate (base);
  }
  return TRUE;
}

/* ---- Metas ---- */

static void
move_region (GstGpusegGeometry *self, const GstVideoRegionOfInterestMeta *region, GstBuffer *out)
{
  GsRect box = { MIN (region->x, G_MAXINT), MIN (region->y, G_MAXINT), MIN (region->w, G_MAXINT),
    MIN (region->h, G_MAXINT) };

  if (!gs_geometry_move_box (self->map, &self->geometry, &box, &box))
    return;
  GstVideoRegionOfInterestMeta *moved = gst_buffer_add_video_region_of_interest_meta_id (
      out, region->roi_type, box.x, box.y, box.width, box.height);
  moved->id = region->id;
  moved->parent_id = region->parent_id;
  for (const GList *param = region->params; param; param = param->next)
    gst_video_region_of_interest_meta_add_param (moved, gst_structure_copy (param->data));
}

/* The metas that videoscale scales and the base class has not copied. */
static gboolean
is_scalable (const GstMetaInfo *info)
{
  static const char *const allowed[] = { GST_META_TAG_VIDEO_STR, GST_META_TAG_VIDEO_SIZE_STR,
    GST_META_TAG_VIDEO_ORIENTATION_STR, NULL };
  gboolean is_geometric = FALSE;

  for (const char *const *tag = gst_meta_api_type_get_tags (info->api); tag && *tag; tag++) {
    if (!g_strv_contains (allowed, *tag))
      return FALSE;
    is_geometric |= !g_str_equal (*tag, GST_META_TAG_VIDEO_STR);
  }
  return is_geometric && info->transform_func && info->api != GST_VIDEO_CROP_META_API_TYPE;
}

static void
scale_meta (GstGpusegGeometry *self, GstMeta *meta, GstBuffer *in, GstBuffer *out)
{
  GstVideoMetaTransform scale = { &self->parent.in_info, &self->parent.out_info };

  if (only_scales (self)) {
    meta->info->transform_func (out, meta, in, gst_video_meta_transform_scale_get_quark (), &scale);
    return;
  }
#if GST_CHECK_VERSION(1, 28, 0)
  /* Borders, as videoscale describes them. */
  if (self->map == GS_MAP_RESIZE && !self->geometry.window.width &&
      is_whole (&self->geometry.source, scale.in_info)) {
    const GsRect *target = &self->geometry.target;
    const GstVideoRectangle from = { 0, 0, scale.in_info->width, scale.in_info->height };
    const GstVideoRectangle to = { target->x, target->y, target->width, target->height };
    GstVideoMetaTransformMatrix move;

    gst_video_meta_transform_matrix_init (&move, scale.in_info, &from, scale.out_info, &to);
    meta->info->transform_func (out, meta, in, gst_video_meta_transform_matrix_get_quark (), &move);
  }
#endif
}

static void
move_metas (GstGpusegGeometry *self, GstBuffer *in, GstBuffer *out)
{
  gpointer state = NULL;
  GsMove move = { .size = { self->parent.out_info.width, self->parent.out_info.height },
    .source = self->geometry.source,
    .target = self->geometry.target };
  const gboolean has_matrix = gs_geometry_as_matrix (self->map, &self->geometry, move.new_to_old);

  for (GstMeta *meta; (meta = gst_buffer_iterate_meta (in, &state));) {
    if (gst_gpuseg_meta_is_placed (meta)) {
      if (has_matrix)
        gst_gpuseg_placed_meta_copy (out, (GstCustomMeta *) meta, &move);
    } else if (meta->info->api == GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE) {
      move_region (self, (GstVideoRegionOfInterestMeta *) meta, out);
    } else if (is_scalable (meta->info)) {
      scale_meta (self, meta, in, out);
    }
  }
}

static gboolean
process (GstGpusegBase *base, const GstGpusegWork *work, GError **error)
{
  GstGpusegGeometry *self = GEOMETRY (base);

  move_metas (self, work->in_buffer, work->out_buffer);
  return gs_pass_enqueue (
      self->pass, base->queue, &work->in, &work->out, &self->geometry, work->n_threads, error);
}

/* ---- Events ---- */

/* A pointer is measured from the picture's edge, not from the centre of its first pixel. */
static GstEvent *
move_pointer (GstGpusegGeometry *self, GstEvent *event)
{
  const GstStructure *structure = gst_event_get_structure (event);
  double out[2], in[2];

  GST_OBJECT_LOCK (self);
  GsMapKind map = self->map;
  GsGeometry geometry = self->geometry;
  GsRect picture = self->picture;
  GST_OBJECT_UNLOCK (self);

  if (!picture.width || !gst_structure_get_double (structure, "pointer_x", &out[0]) ||
      !gst_structure_get_double (structure, "pointer_y", &out[1]))
    return event;
  /* Behind the horizon it is put outside the picture, since a button's release must still arrive.
   */
  if (!gs_geometry_to_input (map, &geometry, (double[]){ out[0] - 0.5, out[1] - 0.5 }, in))
    in[0] = in[1] = -1.5;
  event = gst_event_make_writable (event);
  gst_structure_set (gst_event_writable_structure (event), "pointer_x", G_TYPE_DOUBLE,
      in[0] + 0.5 - picture.x, "pointer_y", G_TYPE_DOUBLE, in[1] + 0.5 - picture.y, NULL);
  return event;
}

static gboolean
sink_event (GstBaseTransform *transform, GstEvent *event)
{
  if (GST_EVENT_TYPE (event) == GST_EVENT_TAG) {
    follow_turn (GEOMETRY (transform));
    event = gst_gpuseg_turn_update_tags (GEOMETRY (transform)->turn, event);
  }
  return PARENT_CLASS->sink_event (transform, event);
}

static gboolean
src_event (GstBaseTransform *transform, GstEvent *event)
{
  if (GST_EVENT_TYPE (event) == GST_EVENT_NAVIGATION)
    event = move_pointer (GEOMETRY (transform), event);
  return PARENT_CLASS->src_event (transform, event);
}

/* GStreamer itself would give only the source's "not-negotiated". */
static void
check_new_caps (GstBaseTransform *transform)
{
  g_autoptr (GstCaps) in = gst_pad_get_current_caps (transform->sinkpad);
  g_autoptr (GstCaps) offer =
      in ? PARENT_CLASS->transform_caps (transform, GST_PAD_SINK, in, NULL) : NULL;
  g_autoptr (GstCaps) taken = offer ? gst_pad_peer_query_caps (transform->srcpad, offer) : NULL;

  if (!taken || !gst_caps_is_empty (taken))
    return;
  g_autoptr (GError) error = g_error_new_literal (GS_ERROR, GS_ERROR_INVALID,
      "the properties now give the output another size, which downstream refuses; put gpuresize in "
      "between");
  gst_gpuseg_base_post_error (GST_GPUSEG_BASE (transform), error);
}

/* This comes after controlled properties are set, and in time to renegotiate for this frame. */
static void
before_transform (GstBaseTransform *transform, GstBuffer *buffer)
{
  PARENT_CLASS->before_transform (transform, buffer);
  if (GEOMETRY (transform)->pass &&
      GEOMETRY_CLASS (transform)->wants_new_caps (GEOMETRY (transform))) {
    check_new_caps (transform);
    gst_base_transform_reconfigure_src (transform);
  }
}

/* ---- The type ---- */

static void
set_property (GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  GST_OBJECT_LOCK (object);
  GEOMETRY (object)->border = g_value_get_uint (value);
  GST_OBJECT_UNLOCK (object);
}

static void
get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  GST_OBJECT_LOCK (object);
  g_value_set_uint (value, GEOMETRY (object)->border);
  GST_OBJECT_UNLOCK (object);
}

static void
gst_gpuseg_geometry_class_init (GstGpusegGeometryClass *klass)
{
  GstGpusegBaseClass *base_class = &klass->parent_class;

  G_OBJECT_CLASS (klass)->set_property = set_property;
  G_OBJECT_CLASS (klass)->get_property = get_property;
  g_object_class_install_property (G_OBJECT_CLASS (klass), PROP_BORDER_COLOR,
      g_param_spec_uint ("border-color", "Border colour",
          "What fills the output where there is no picture, as 0xAARRGGBB", 0, G_MAXUINT32,
          0xFF000000, GST_GPUSEG_LIVE_PARAM | G_PARAM_CONSTRUCT));

  GST_BASE_TRANSFORM_CLASS (klass)->sink_event = sink_event;
  GST_BASE_TRANSFORM_CLASS (klass)->src_event = src_event;
  GST_BASE_TRANSFORM_CLASS (klass)->before_transform = before_transform;
  base_class->changes_geometry = TRUE;
  base_class->configure = configure;
  base_class->release = release;
  base_class->begin_frame = begin_frame;
  base_class->process = process;
  gst_type_mark_as_plugin_api (GST_TYPE_GPUSEG_GEOMETRY, 0);
}

static void
gst_gpuseg_geometry_init (GstGpusegGeometry *self)
{
}
