/* gpuresize: videoscale, videoconvert and a crop in one pass. */
#include <math.h>

#include "elements/follower.h"
#include "elements/geometry.h"
#include "elements/tags.h"
#include "image/methods.h"

#define ASPECT "pixel-aspect-ratio"
#define PARENT GST_GPUSEG_BASE_CLASS (gst_gpu_resize_parent_class)

enum { PROP_METHOD = 1, PROP_ADD_BORDERS, PROP_FOLLOW, PROP_CROP };

typedef struct {
  GstGpusegGeometry parent;

  /* Under the object lock. */
  GsMethod method;
  gboolean add_borders, follow;
  GsNumberList crop;
  gboolean crop_size_changed;

  /* The streaming thread's. */
  GstGpusegFollower *follower;
  GsOrientation orientation;
} GstGpuResize;

typedef GstGpusegGeometryClass GstGpuResizeClass;

GType gst_gpu_resize_get_type (void);
G_DEFINE_TYPE (GstGpuResize, gst_gpu_resize, GST_TYPE_GPUSEG_GEOMETRY)
GST_ELEMENT_REGISTER_DEFINE (gpuresize, "gpuresize", GST_RANK_NONE, gst_gpu_resize_get_type ());

/* Narrows @picture to the crop. */
static gboolean
apply_crop (GstGpuResize *self, GsRect *picture, GError **error)
{
  GST_OBJECT_LOCK (self);
  GsNumberList crop = self->crop;
  GST_OBJECT_UNLOCK (self);

  const double *v = crop.values;
  gboolean is_valid = crop.count == 4;
  if (!crop.count)
    return TRUE;
  for (int i = 0; i < 4; i++)
    is_valid &= v[i] == floor (v[i]) && fabs (v[i]) <= G_MAXINT;
  if (!is_valid)
    return gs_fail (error, GS_ERROR_INVALID, "crop must be 4 whole numbers: <x,y,width,height>");
  if (v[0] < 0 || v[1] < 0 || v[2] < 1 || v[3] < 1 || v[0] + v[2] > picture->width ||
      v[1] + v[3] > picture->height) {
    return gs_fail (error, GS_ERROR_INVALID,
        "the crop of %.0fx%.0f at (%.0f, %.0f) is empty or outside the %dx%d frame", v[2], v[3],
        v[0], v[1], picture->width, picture->height);
  }
  *picture = (GsRect){ picture->x + (int) v[0], picture->y + (int) v[1], v[2], v[3] };
  return TRUE;
}

/* ---- Sizes ---- */

typedef struct {
  int n, d;
} Ratio;

static Ratio
multiply (Ratio a, int n, int d)
{
  Ratio product;

  if (!gst_util_fraction_multiply (a.n, a.d, n, d, &product.n, &product.d))
    gst_util_double_to_fraction (
        CLAMP ((double) a.n * n / a.d / d, 1e-9, 1e9), &product.n, &product.d);
  return product;
}

static void
open_size (GstGpusegBase *base, GstPadDirection direction, GstStructure *structure)
{
  gst_structure_set (structure, "width", GST_TYPE_INT_RANGE, 1, G_MAXINT, "height",
      GST_TYPE_INT_RANGE, 1, G_MAXINT, NULL);
  if (gst_structure_has_field (structure, ASPECT))
    gst_structure_set (structure, ASPECT, GST_TYPE_FRACTION_RANGE, 1, G_MAXINT, G_MAXINT, 1, NULL);
}

/* The value of @field nearest to @wanted that @structure allows. */
static int
nearest (const GstStructure *structure, const char *field, int wanted)
{
  g_autoptr (GstStructure) copy = gst_structure_copy (structure);

  gst_structure_fixate_field_nearest_int (copy, field, wanted);
  gst_structure_get_int (copy, field, &wanted);
  return wanted;
}

static int
scale (int length, int n, int d)
{
  return CLAMP (gst_util_uint64_scale_int_round (length, n, d), 1, G_MAXINT);
}

/* Keeps the display aspect ratio as videoscale does: by the pixel aspect ratio if that is free, or
 * else by the width, or else by the height. */
static void
keep_shape (GstStructure *to, int width, int height, Ratio display)
{
  gboolean width_is_fixed = gst_value_is_fixed (gst_structure_get_value (to, "width"));
  gboolean height_is_fixed = gst_value_is_fixed (gst_structure_get_value (to, "height"));
  const GValue *allowed = gst_structure_get_value (to, ASPECT);
  gboolean aspect_is_fixed = allowed && gst_value_is_fixed (allowed);

  width = nearest (to, "width", width);
  height = nearest (to, "height", height);
  Ratio aspect = multiply (display, height, width);
  if (allowed)
    gst_structure_fixate_field_nearest_fraction (to, ASPECT, aspect.n, aspect.d);
  else if (aspect.n != aspect.d)
    gst_structure_set (to, ASPECT, GST_TYPE_FRACTION, aspect.n, aspect.d, NULL);
  gst_gpuseg_read_aspect (to, &aspect.n, &aspect.d);

  /* With only the pixel aspect ratio fixed, videoscale applies it the other way up, and leaves the
   * difference to its borders. Pipelines that it is swapped out of must keep their sizes. */
  gboolean inverts = aspect_is_fixed && !width_is_fixed && !height_is_fixed;
  Ratio shape = multiply (display, inverts ? aspect.n : aspect.d, inverts ? aspect.d : aspect.n);
  int new_width = scale (height, shape.n, shape.d), new_height = scale (width, shape.d, shape.n);
  gboolean width_fits = nearest (to, "width", new_width) == new_width;
  gboolean height_fits = nearest (to, "height", new_height) == new_height;
  if (width_is_fixed || (!height_is_fixed && !width_fits && height_fits))
    height = new_height;
  else if (width_fits || height_is_fixed)
    width = new_width;
  gst_structure_fixate_field_nearest_int (to, "width", width);
  gst_structure_fixate_field_nearest_int (to, "height", height);
}

static gboolean
fixate_size (GstGpusegBase *base, GstPadDirection direction, const GstStructure *from,
    GstStructure *to, GError **error)
{
  GsRect picture = { 0 };
  Ratio aspect;

  if (!gst_structure_get_int (from, "width", &picture.width) ||
      !gst_structure_get_int (from, "height", &picture.height))
    return TRUE;
  if (direction == GST_PAD_SINK && !apply_crop ((GstGpuResize *) base, &picture, error))
    return FALSE;
  gst_gpuseg_read_aspect (from, &aspect.n, &aspect.d);
  keep_shape (to, picture.width, picture.height, multiply (aspect, picture.width, picture.height));
  return TRUE;
}

static gboolean
wants_new_caps (GstGpusegGeometry *geometry)
{
  GstGpuResize *self = (GstGpuResize *) geometry;

  GST_OBJECT_LOCK (self);
  gboolean changed = self->crop_size_changed;
  self->crop_size_changed = FALSE;
  GST_OBJECT_UNLOCK (self);
  return changed;
}

/* ---- Frames ---- */

/* Shrinks the target to the source's shape. It starts on a whole chroma sample. */
static void
add_borders (const GstGpusegBase *base, GsGeometry *geometry)
{
  const GsComponent *chroma = &base->out_desc.format->components[1];
  Ratio shape = { MAX (base->in_info.par_n, 1), base->in_info.par_d };
  GsRect *target = &geometry->target;

  shape = multiply (shape, geometry->source.width, geometry->source.height);
  shape = multiply (shape, base->out_info.par_d, MAX (base->out_info.par_n, 1));
  guint64 height = gst_util_uint64_scale_int (target->width, shape.d, shape.n);
  guint64 width = gst_util_uint64_scale_int (target->height, shape.n, shape.d);
  if (height <= (guint64) target->height) {
    target->y = (target->height - (int) MAX (height, 1)) / 2 >> chroma->shift_y << chroma->shift_y;
    target->height = MAX (height, 1);
  } else {
    target->x = (target->width - (int) MAX (width, 1)) / 2 >> chroma->shift_x << chroma->shift_x;
    target->width = MAX (width, 1);
  }
}

static gboolean
describe (GstGpusegGeometry *parent, GsPassConfig *config, GsGeometry *geometry, GError **error)
{
  GstGpuResize *self = (GstGpuResize *) parent;

  GST_OBJECT_LOCK (self);
  config->map = GS_MAP_RESIZE;
  config->method = self->method;
  const gboolean keeps_shape = self->add_borders, follows = self->follow;
  GST_OBJECT_UNLOCK (self);

  if (!follows)
    g_clear_pointer (&self->follower, gst_gpuseg_follower_free);
  else if (!self->follower)
    self->follower = gst_gpuseg_follower_new (&parent->parent, self->orientation);

  if (!apply_crop (self, &geometry->source, error))
    return FALSE;
  if (follows)
    geometry->window = gst_gpuseg_follower_get_window (self->follower, geometry);
  else if (keeps_shape)
    add_borders (&parent->parent, geometry);
  return TRUE;
}

static gboolean
process (GstGpusegBase *base, const GstGpusegWork *work, GError **error)
{
  GstGpuResize *self = (GstGpuResize *) base;

  return PARENT->process (base, work, error) &&
      (!self->follower ||
          gst_gpuseg_follower_note (self->follower, work, &self->parent.geometry, error));
}

static gboolean
sink_event (GstBaseTransform *transform, GstEvent *event)
{
  GstGpuResize *self = (GstGpuResize *) transform;
  const GstEventType type = GST_EVENT_TYPE (event);

  if (gst_gpuseg_orientation_follow (&self->orientation, transform->sinkpad, event) ||
      type == GST_EVENT_FLUSH_STOP || type == GST_EVENT_STREAM_START)
    g_clear_pointer (&self->follower, gst_gpuseg_follower_free);
  return PARENT->parent_class.sink_event (transform, event);
}

static void
release (GstGpusegBase *base)
{
  g_clear_pointer (&((GstGpuResize *) base)->follower, gst_gpuseg_follower_free);
  PARENT->release (base);
}

/* ---- The type ---- */

static void
set_property (GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  GstGpuResize *self = (GstGpuResize *) object;

  GST_OBJECT_LOCK (self);
  if (id == PROP_METHOD) {
    self->method = g_value_get_enum (value);
  } else if (id == PROP_ADD_BORDERS) {
    self->add_borders = g_value_get_boolean (value);
  } else if (id == PROP_FOLLOW) {
    self->follow = g_value_get_boolean (value);
  } else {
    GsNumberList crop = gst_gpuseg_numbers_from_value (value);
    self->crop_size_changed |=
        crop.values[2] != self->crop.values[2] || crop.values[3] != self->crop.values[3];
    self->crop = crop;
  }
  GST_OBJECT_UNLOCK (self);
}

static void
get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  GstGpuResize *self = (GstGpuResize *) object;

  GST_OBJECT_LOCK (self);
  if (id == PROP_METHOD)
    g_value_set_enum (value, self->method);
  else if (id == PROP_ADD_BORDERS)
    g_value_set_boolean (value, self->add_borders);
  else if (id == PROP_FOLLOW)
    g_value_set_boolean (value, self->follow);
  else
    gst_gpuseg_numbers_to_value (&self->crop, G_TYPE_INT, value);
  GST_OBJECT_UNLOCK (self);
}

static void
gst_gpu_resize_class_init (GstGpuResizeClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);

  object_class->set_property = set_property;
  object_class->get_property = get_property;
  g_object_class_install_property (object_class, PROP_METHOD,
      g_param_spec_enum ("method", "Method", "How to interpolate and average",
          GS_TYPE_RESIZE_METHOD, GS_METHOD_BILINEAR, GST_GPUSEG_LIVE_PARAM | G_PARAM_CONSTRUCT));
  g_object_class_install_property (object_class, PROP_ADD_BORDERS,
      g_param_spec_boolean ("add-borders", "Add borders",
          "Add borders where the caps would otherwise change the picture's shape", TRUE,
          GST_GPUSEG_LIVE_PARAM | G_PARAM_CONSTRUCT));
  g_object_class_install_property (object_class, PROP_FOLLOW,
      g_param_spec_boolean ("follow", "Follow",
          "Frame the foreground that an earlier gpusegment found", FALSE, GST_GPUSEG_LIVE_PARAM));
  g_object_class_install_property (object_class, PROP_CROP,
      gst_gpuseg_numbers_spec ("crop", "Crop",
          "The part of the input to use, as \"<x,y,width,height>\" (empty: all of it)",
          GST_GPUSEG_LIVE_PARAM));
  gst_type_mark_as_plugin_api (GS_TYPE_RESIZE_METHOD, 0);

  gst_element_class_set_static_metadata (GST_ELEMENT_CLASS (klass), "GPU resize",
      "Filter/Converter/Video/Scaler/Colorspace",
      "Crops, scales and converts video on CUDA, OpenCL or the CPU", "gst-gpuseg");
  GST_BASE_TRANSFORM_CLASS (klass)->sink_event = sink_event;
  klass->parent_class.process = process;
  klass->parent_class.release = release;
  klass->parent_class.open_size = open_size;
  klass->parent_class.fixate_size = fixate_size;
  klass->describe = describe;
  klass->wants_new_caps = wants_new_caps;
}

static void
gst_gpu_resize_init (GstGpuResize *self)
{
}
