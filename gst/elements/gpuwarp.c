/* gpuwarp: lens correction, perspective, zoom, rotation and translation in one pass. */
#include <string.h>

#include "elements/geometry.h"
#include "image/lens/calibration.h"
#include "image/matrix.h"
#include "image/methods.h"

enum {
  PROP_MATRIX = 1,
  PROP_MATRIX_DIRECTION,
  PROP_ROTATION,
  PROP_ZOOM,
  PROP_TRANSLATION_X,
  PROP_TRANSLATION_Y,
  PROP_EXPAND,
  PROP_CORNERS,
  PROP_CALIBRATION_FILE,
  PROP_LENS_MODEL,
  PROP_OUTPUT_FOV,
  PROP_OUTPUT_CAMERA_MATRIX,
  PROP_METHOD,
  PROP_OFF_EDGE_PIXELS,
  N_PROPS
};

/* The output that the properties ask for. */
typedef struct {
  int size[2];
  int aspect_n, aspect_d;
} Wanted;

typedef struct {
  GstGpusegGeometry parent;

  /* Under the object lock. */
  GValue values[N_PROPS];
  gboolean lens_changed;

  /* For the streaming thread. */
  gboolean has_lens;
  GsCalibration calibration;
  GsNumberList camera; /* as last published */
  Wanted wanted;       /* at the last frame */
} GstGpuWarp;

typedef GstGpusegGeometryClass GstGpuWarpClass;

GType gst_gpu_warp_get_type (void);
G_DEFINE_TYPE (GstGpuWarp, gst_gpu_warp, GST_TYPE_GPUSEG_GEOMETRY)
GST_ELEMENT_REGISTER_DEFINE (gpuwarp, "gpuwarp", GST_RANK_NONE, gst_gpu_warp_get_type ());

static GParamSpec *specs[N_PROPS];

static GsTransform
read_transform (GstGpuWarp *self)
{
  g_autoptr (GstControlBinding) binding =
      gst_object_get_control_binding (GST_OBJECT (self), "rotation");
  const GValue *values = self->values;

  GST_OBJECT_LOCK (self);
  GsTransform transform = {
    .corners = gst_gpuseg_numbers_from_value (&values[PROP_CORNERS]),
    .matrix = gst_gpuseg_numbers_from_value (&values[PROP_MATRIX]),
    .matrix_is_forward = g_value_get_enum (&values[PROP_MATRIX_DIRECTION]),
    .zoom = g_value_get_double (&values[PROP_ZOOM]),
    .rotation = g_value_get_double (&values[PROP_ROTATION]),
    .translation = { g_value_get_double (&values[PROP_TRANSLATION_X]),
        g_value_get_double (&values[PROP_TRANSLATION_Y]) },
    .expand = g_value_get_boolean (&values[PROP_EXPAND]),
    .any_angle = binding != NULL,
  };
  GST_OBJECT_UNLOCK (self);
  return transform;
}

/* ---- Sizes ---- */

/* @wanted comes in as the input. @format is the output's, or NULL if that is open. */
static gboolean
expand (const GsTransform *transform, const GsFormat *format, Wanted *wanted, GError **error)
{
  GsPictureSize in = { wanted->size[0], wanted->size[1],
    (double) wanted->aspect_n / wanted->aspect_d };
  GsExpansion expansion;

  if (!transform->expand)
    return TRUE;
  if (!gs_transform_expand (transform, &in, &expansion, error))
    return FALSE;
  for (int axis = 0; axis < 2; axis++) {
    int shift = !format ? 0 : axis ? format->components[1].shift_y : format->components[1].shift_x;
    wanted->size[axis] = expansion.exact ? expansion.size[axis]
                                         : gs_subsampled (expansion.size[axis], shift) << shift;
  }
  if (expansion.swaps_aspect)
    *wanted = (Wanted){ { wanted->size[0], wanted->size[1] }, wanted->aspect_d, wanted->aspect_n };
  return TRUE;
}

static gboolean
read_shape (const GstStructure *structure, Wanted *shape)
{
  const GValue *aspect = gst_structure_get_value (structure, "pixel-aspect-ratio");

  gst_gpuseg_read_aspect (structure, &shape->aspect_n, &shape->aspect_d);
  return gst_structure_get_int (structure, "width", &shape->size[0]) &&
      gst_structure_get_int (structure, "height", &shape->size[1]) &&
      (!aspect || gst_value_is_fixed (aspect));
}

/* An expanded size is given as it is and made even, since the format is not yet chosen. */
static void
open_size (GstGpusegBase *base, GstPadDirection direction, GstStructure *structure)
{
  GsTransform transform = read_transform ((GstGpuWarp *) base);
  Wanted plain, even;

  if (!transform.expand && !transform.corners.count)
    return;
  gboolean is_known = transform.expand && direction == GST_PAD_SINK &&
      read_shape (structure, &plain) && read_shape (structure, &even) &&
      expand (&transform, NULL, &plain, NULL) &&
      expand (&transform, gs_format_find ("NV12"), &even, NULL);

  for (int axis = 0; axis < 2; axis++) {
    const char *field = axis ? "height" : "width";
    int low = is_known ? plain.size[axis] : 1, high = is_known ? even.size[axis] : G_MAXINT;
    if (low == high)
      gst_structure_set (structure, field, G_TYPE_INT, low, NULL);
    else
      gst_structure_set (structure, field, GST_TYPE_INT_RANGE, low, high, NULL);
  }
  if (is_known && gst_structure_has_field (structure, "pixel-aspect-ratio")) {
    gst_structure_set (
        structure, "pixel-aspect-ratio", GST_TYPE_FRACTION, plain.aspect_n, plain.aspect_d, NULL);
  } else if (transform.expand) {
    gst_structure_remove_field (structure, "pixel-aspect-ratio");
  }
}

static gboolean
fixate_size (GstGpusegBase *base, GstPadDirection direction, const GstStructure *from,
    GstStructure *to, GError **error)
{
  GsTransform transform = read_transform ((GstGpuWarp *) base);
  const char *format = gst_structure_get_string (to, "format");
  Wanted wanted;

  if (!read_shape (from, &wanted))
    return TRUE;
  if (direction == GST_PAD_SINK &&
      !expand (&transform, format ? gs_format_find (format) : NULL, &wanted, error))
    return FALSE;
  gst_structure_fixate_field_nearest_int (to, "width", wanted.size[0]);
  gst_structure_fixate_field_nearest_int (to, "height", wanted.size[1]);
  if (gst_structure_has_field (to, "pixel-aspect-ratio")) {
    gst_structure_fixate_field_nearest_fraction (
        to, "pixel-aspect-ratio", wanted.aspect_n, wanted.aspect_d);
  }
  return TRUE;
}

static gboolean
wants_new_caps (GstGpusegGeometry *geometry)
{
  GstGpuWarp *self = (GstGpuWarp *) geometry;
  const GstVideoInfo *in = &geometry->parent.in_info, *out = &geometry->parent.out_info;
  GsTransform transform = read_transform (self);
  Wanted wanted = { { in->width, in->height }, MAX (in->par_n, 1), in->par_d };
  Wanted current = { { out->width, out->height }, MAX (out->par_n, 1), out->par_d };

  if (transform.corners.count && !transform.expand)
    wanted = current;
  if (!expand (&transform, geometry->parent.out_desc.format, &wanted, NULL))
    return TRUE;
  /* Ask only once, since downstream may have its own say. */
  gboolean is_new = memcmp (&wanted, &self->wanted, sizeof wanted) != 0;
  self->wanted = wanted;
  return is_new && memcmp (&wanted, &current, sizeof wanted) != 0;
}

/* ---- Frames ---- */

static gboolean
load_lens (GstGpuWarp *self, GError **error)
{
  GST_OBJECT_LOCK (self);
  gboolean changed = self->lens_changed;
  g_autofree char *path =
      changed ? g_value_dup_string (&self->values[PROP_CALIBRATION_FILE]) : NULL;
  GsLensModel model = g_value_get_enum (&self->values[PROP_LENS_MODEL]);
  self->lens_changed = FALSE;
  GST_OBJECT_UNLOCK (self);

  if (!changed)
    return TRUE;
  self->has_lens = path && *path;
  if (!self->has_lens || gs_calibration_load (&self->calibration, path, model, error))
    return TRUE;

  GST_OBJECT_LOCK (self);
  self->lens_changed = TRUE;
  GST_OBJECT_UNLOCK (self);
  return FALSE;
}

static void
publish_camera (GstGpuWarp *self, const GsNumberList *camera)
{
  GValue *value = &self->values[PROP_OUTPUT_CAMERA_MATRIX];
  gboolean changed = camera->count != self->camera.count;

  for (guint i = 0; i < camera->count; i++)
    changed |= camera->values[i] != self->camera.values[i];
  if (!changed)
    return;
  self->camera = *camera;
  GST_OBJECT_LOCK (self);
  g_value_reset (value);
  gst_gpuseg_numbers_to_value (camera, G_TYPE_DOUBLE, value);
  GST_OBJECT_UNLOCK (self);
  g_object_notify_by_pspec (G_OBJECT (self), specs[PROP_OUTPUT_CAMERA_MATRIX]);
}

static gboolean
describe (GstGpusegGeometry *parent, GsPassConfig *config, GsGeometry *geometry, GError **error)
{
  GstGpuWarp *self = (GstGpuWarp *) parent;
  const GstVideoInfo *info = &parent->parent.in_info;
  GsTransform transform = read_transform (self);
  GsPictureSize in = { geometry->source.width, geometry->source.height,
    (double) MAX (info->par_n, 1) / info->par_d };
  GsNumberList camera = { 0 };

  if (!load_lens (self, error) ||
      !gs_transform_solve (&transform, &in, (int[]){ config->out.width, config->out.height },
          geometry->matrix, error))
    return FALSE;

  GST_OBJECT_LOCK (self);
  config->method = g_value_get_enum (&self->values[PROP_METHOD]);
  config->edges = g_value_get_enum (&self->values[PROP_OFF_EDGE_PIXELS]);
  double fov = g_value_get_double (&self->values[PROP_OUTPUT_FOV]);
  GST_OBJECT_UNLOCK (self);

  config->map = self->has_lens ? self->calibration.map : GS_MAP_PERSPECTIVE;
  if (self->has_lens) {
    double to_rays[9];
    camera.count = 9;
    gs_calibration_fit (
        &self->calibration, in.width, in.height, fov, &geometry->lens, camera.values, to_rays);
    gs_matrix_multiply (to_rays, geometry->matrix, geometry->matrix);
  }
  publish_camera (self, &camera);
  return TRUE;
}

/* A restart reads the file again. */
static gboolean
start (GstBaseTransform *transform)
{
  GST_OBJECT_LOCK (transform);
  ((GstGpuWarp *) transform)->lens_changed = TRUE;
  GST_OBJECT_UNLOCK (transform);
  return GST_BASE_TRANSFORM_CLASS (gst_gpu_warp_parent_class)->start (transform);
}

/* ---- The type ---- */

static void
set_property (GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  GstGpuWarp *self = (GstGpuWarp *) object;

  GST_OBJECT_LOCK (self);
  g_value_copy (value, &self->values[id]);
  self->lens_changed |= id == PROP_CALIBRATION_FILE || id == PROP_LENS_MODEL;
  GST_OBJECT_UNLOCK (self);
}

static void
get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  const GValue *kept = &((GstGpuWarp *) object)->values[id];

  GST_OBJECT_LOCK (object);
  if (GST_VALUE_HOLDS_ARRAY (kept)) {
    GsNumberList numbers = gst_gpuseg_numbers_from_value (kept);
    gst_gpuseg_numbers_to_value (&numbers, G_TYPE_DOUBLE, value);
  } else {
    g_value_copy (kept, value);
  }
  GST_OBJECT_UNLOCK (object);
}

static void
finalize (GObject *object)
{
  for (int id = 1; id < N_PROPS; id++)
    g_value_unset (&((GstGpuWarp *) object)->values[id]);
  G_OBJECT_CLASS (gst_gpu_warp_parent_class)->finalize (object);
}

static GParamSpec *
enum_spec (const char *name, const char *nick, const char *blurb, const char *type_name,
    const GEnumValue *values)
{
  GType type = g_enum_register_static (type_name, values);

  gst_type_mark_as_plugin_api (type, 0);
  return g_param_spec_enum (name, nick, blurb, type, values[0].value, GST_GPUSEG_LIVE_PARAM);
}

static GParamSpec *
real_spec (const char *name, const char *nick, const char *blurb)
{
  return g_param_spec_double (
      name, nick, blurb, -G_MAXDOUBLE, G_MAXDOUBLE, 0, GST_GPUSEG_LIVE_PARAM);
}

static void
make_motion_specs (void)
{
  static const GEnumValue directions[] = {
    { FALSE, "From output pixels to input pixels, as in perspective", "output-to-input" },
    { TRUE, "From input pixels to output pixels, as in OpenCV", "input-to-output" },
    { 0 },
  };

  specs[PROP_MATRIX] = gst_gpuseg_numbers_spec ("matrix", "Matrix",
      "6 or 9 numbers, row by row, in pixel indices: \"<1,0,2,0,1,0>\"", GST_GPUSEG_LIVE_PARAM);
  specs[PROP_MATRIX_DIRECTION] = enum_spec ("matrix-direction", "Matrix direction",
      "Which way the matrix maps", "GstGpusegMatrixDirection", directions);
  specs[PROP_ROTATION] =
      real_spec ("rotation", "Rotation", "Degrees anticlockwise about the centre");
  specs[PROP_ZOOM] = g_param_spec_double (
      "zoom", "Zoom", "The factor of magnification", 0, G_MAXDOUBLE, 1, GST_GPUSEG_LIVE_PARAM);
  specs[PROP_TRANSLATION_X] =
      real_spec ("translation-x", "Translation x", "Output pixels to move the picture right");
  specs[PROP_TRANSLATION_Y] =
      real_spec ("translation-y", "Translation y", "Output pixels to move the picture down");
  specs[PROP_EXPAND] = g_param_spec_boolean ("expand", "Expand",
      "Size the output to hold the whole result, centred", FALSE, GST_GPUSEG_LIVE_PARAM);
  specs[PROP_CORNERS] = gst_gpuseg_numbers_spec ("corners", "Corners",
      "8 numbers: the input's quadrilateral, clockwise from the top left, that fills the output",
      GST_GPUSEG_LIVE_PARAM);
}

static void
make_lens_specs (void)
{
  static const GEnumValue models[] = {
    { GS_LENS_AUTO, "As the file says or its coefficients show", "auto" },
    { GS_LENS_PINHOLE, "Radial and tangential distortion", "pinhole" },
    { GS_LENS_FISHEYE, "Equidistant, as in OpenCV's fisheye module", "fisheye" },
    { 0 },
  };

  specs[PROP_CALIBRATION_FILE] = g_param_spec_string ("calibration-file", "Calibration file",
      "A camera calibration from OpenCV (YAML, XML, JSON) or ROS (YAML), to correct the lens by",
      NULL, GST_GPUSEG_LIVE_PARAM & ~GST_PARAM_CONTROLLABLE);
  specs[PROP_LENS_MODEL] = enum_spec ("lens-model", "Lens model",
      "What the file's distortion coefficients mean", "GstGpusegLensModel", models);
  specs[PROP_OUTPUT_FOV] = g_param_spec_double ("output-fov", "Output field of view",
      "Horizontal degrees after lens correction (0: the file's projection or camera matrix)", 0,
      179, 0, GST_GPUSEG_LIVE_PARAM);
  specs[PROP_OUTPUT_CAMERA_MATRIX] = gst_gpuseg_numbers_spec ("output-camera-matrix",
      "Output camera matrix", "The 3x3 camera matrix after lens correction, once it is known",
      G_PARAM_READABLE | G_PARAM_STATIC_STRINGS);
}

static void
make_sampling_specs (void)
{
  static const GEnumValue edges[] = {
    { GS_EDGES_BORDER, "The border colour", "ignore" },
    { GS_EDGES_CLAMP, "The nearest pixel of the edge", "clamp" },
    { GS_EDGES_WRAP, "The opposite side", "wrap" },
    { GS_EDGES_MIRROR, "A reflection about the edge pixel", "mirror" },
    { 0 },
  };

  specs[PROP_METHOD] = g_param_spec_enum ("method", "Method", "How to interpolate",
      GS_TYPE_WARP_METHOD, GS_METHOD_BILINEAR, GST_GPUSEG_LIVE_PARAM);
  specs[PROP_OFF_EDGE_PIXELS] = enum_spec ("off-edge-pixels", "Off-edge pixels",
      "What lies outside the input", "GstGpusegOffEdgePixels", edges);
  gst_type_mark_as_plugin_api (GS_TYPE_WARP_METHOD, 0);
}

static void
gst_gpu_warp_class_init (GstGpuWarpClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);

  object_class->set_property = set_property;
  object_class->get_property = get_property;
  object_class->finalize = finalize;
  make_motion_specs ();
  make_lens_specs ();
  make_sampling_specs ();
  g_object_class_install_properties (object_class, N_PROPS, specs);

  gst_element_class_set_static_metadata (GST_ELEMENT_CLASS (klass), "GPU warp",
      "Filter/Effect/Converter/Video",
      "Rotates, zooms, rectifies and undistorts video on CUDA, OpenCL or the CPU", "gst-gpuseg");
  GST_BASE_TRANSFORM_CLASS (klass)->start = start;
  klass->parent_class.open_size = open_size;
  klass->parent_class.fixate_size = fixate_size;
  klass->describe = describe;
  klass->wants_new_caps = wants_new_caps;
}

static void
gst_gpu_warp_init (GstGpuWarp *self)
{
  for (int id = 1; id < N_PROPS; id++)
    g_param_value_set_default (specs[id], g_value_init (&self->values[id], specs[id]->value_type));
}
