#include "segment/settings.h"

#include "image/methods.h"
#include "segment/decode/decoder.h"

#include <string.h>

#define MAX_METHODS 16

#define DEFINE_ENUM(function, name, ...) \
  static GType function (void) \
  { \
    static const GEnumValue values[] = { __VA_ARGS__, { 0 } }; \
    static GType type; \
    if (g_once_init_enter (&type)) \
      g_once_init_leave (&type, gs_enum_register (name, values)); \
    return type; \
  }

/* clang-format off */
DEFINE_ENUM (render_type, "GstGpusegRender",
    { GS_RENDER_OVERLAY, "Tint each class of the foreground", "overlay" },
    { GS_RENDER_BLUR, "Blur the background", "blur" },
    { GS_RENDER_PIXELATE, "Pixelate the background", "pixelate" },
    { GS_RENDER_REPLACE, "Replace the background with a colour or a picture", "replace" },
    { GS_RENDER_ALPHA, "Make the background transparent (RGBA or BGRA)", "alpha" },
    { GS_RENDER_MASK, "The soft matte (GRAY8)", "mask" },
    { GS_RENDER_LABELS, "Class ids (GRAY8)", "labels" },
    { GS_RENDER_NONE, "The frame untouched, with the mask meta", "none" })
DEFINE_ENUM (fit_type, "GstGpusegFit",
    { GS_FIT_STRETCH, "Fill the model's input", "stretch" },
    { GS_FIT_LETTERBOX, "Keep the frame's shape, centred on the family's colour or black", "letterbox" },
    { GS_FIT_AUTO, "As the model's family was trained, else stretch", "auto" })
DEFINE_ENUM (precision_type, "GstGpusegPrecision",
    { GS_PRECISION_AUTO, "fp16 on a GPU where the model bears it, fp32 on a CPU", "auto" },
    { GS_PRECISION_FP32, "fp32", "fp32" },
    { GS_PRECISION_HALF, "fp16 on a GPU, bf16 on a CPU that has it", "half" })
DEFINE_ENUM (engine_type, "GstGpusegEngine",
    { GS_ENGINE_AUTO, "The faster for each layer", "auto" },
    { GS_ENGINE_NATIVE, "The plugin's own kernels", "native" },
    { GS_ENGINE_ONEDNN, "oneDNN", "onednn" })
DEFINE_ENUM (channel_order_type, "GstGpusegChannelOrder",
    { GS_CHANNELS_AUTO, "As the model's description says, else RGB", "auto" },
    { GS_CHANNELS_RGB, "Red first", "rgb" },
    { GS_CHANNELS_BGR, "Blue first", "bgr" })
DEFINE_ENUM (activation_type, "GstGpusegActivation",
    { GS_OUTPUT_ACTIVATION_AUTO, "Inferred from the model", "auto" },
    { GS_OUTPUT_ACTIVATION_NONE, "The output is probabilities", "none" },
    { GS_OUTPUT_ACTIVATION_SIGMOID, "A sigmoid of each channel", "sigmoid" },
    { GS_OUTPUT_ACTIVATION_SOFTMAX, "A softmax over the channels", "softmax" })
/* clang-format on */

static GType
decoder_type (void)
{
  static GEnumValue values[GS_MAX_DECODERS + 2] = { { 0, "Chosen by the model's outputs",
      "auto" } };
  static GType type;
  const GsDecoder *decoder;

  if (g_once_init_enter (&type)) {
    for (int i = 0; (decoder = gs_decoder_get (i)); i++)
      values[i + 1] = (GEnumValue){ i + 1, decoder->blurb, decoder->name };
    g_once_init_leave (&type, gs_enum_register ("GstGpusegDecoder", values));
  }
  return type;
}

static GType
input_method_type (void)
{
  static GEnumValue values[MAX_METHODS + 2] = { { GS_INPUT_METHOD_AUTO,
      "As the model's family was trained, else bilinear", "auto" } };
  static GType type;

  if (g_once_init_enter (&type)) {
    g_autoptr (GEnumClass) methods = g_type_class_ref (gs_resize_method_get_type ());

    g_assert (methods->n_values <= MAX_METHODS);
    memcpy (values + 1, methods->values, methods->n_values * sizeof *values);
    g_once_init_leave (&type, gs_enum_register ("GstGpusegInputMethod", values));
  }
  return type;
}

typedef enum { TEXT, NUMBERS, CHOICE, FLAG, INTEGER, UNSIGNED, REAL } Kind;

typedef struct {
  const char *name;
  gsize offset;
  GsSettingsGroup group;
  Kind kind;
  const char *nick, *blurb;
  double initial, min, max;
  GType (*choices) (void);
} Property;

#define PROPERTY(name_, field, group_, kind_, nick_, blurb_) \
  .name = (name_), .offset = offsetof (GsSettings, field), .group = GS_SETTINGS_##group_, \
  .kind = (kind_), .nick = (nick_), .blurb = (blurb_)

static const Property properties[] = {
  { PROPERTY ("model-file", model_file, MODEL, TEXT, "Model",
      "An ONNX, TFLite or SAM 2 safetensors file, or the name of a model that `gpuseg fetch` has "
      "installed (unset: selfie)") },
  { PROPERTY ("render", render, FRAME, CHOICE, "Render", "What to draw"), .choices = render_type },
  { PROPERTY ("classes", classes, CLASSES, TEXT, "Classes",
      "The foreground, by name or id, as \"person,dog\" (unset: all but the background)") },
  { PROPERTY ("invert", invert, FRAME, FLAG, "Invert", "Swap the foreground and the background") },
  { PROPERTY ("blur-radius", blur_radius, FRAME, UNSIGNED, "Blur radius",
        "The blur's radius, or a block's side, in frame pixels (0: scales with the height)"),
      .max = 65535 },
  { PROPERTY ("background-color", background_color, FRAME, UNSIGNED, "Background colour",
        "What replaces the background, as 0xAARRGGBB"),
      .initial = 0xFF00FF00, .max = G_MAXUINT32 },
  { PROPERTY ("background-file", background_file, BACKGROUND, TEXT, "Background file",
      "A picture or a video that replaces the background, in place of the colour") },
  { PROPERTY ("opacity", opacity, FRAME, REAL, "Opacity", "How strongly the overlay tints"),
      .initial = 0.5, .max = 1 },
  { PROPERTY ("threshold", threshold, FRAME, REAL, "Threshold",
        "The probability at the matte's midpoint"),
      .initial = 0.5, .max = 1 },
  { PROPERTY ("mask-grow", mask_grow, FRAME, INTEGER, "Grow",
        "Frame pixels by which the classes grow, before any invert; negative shrinks"),
      .min = -GS_MAX_FRAME_SIZE, .max = GS_MAX_FRAME_SIZE },
  { PROPERTY (
        "feather", feather, FRAME, REAL, "Feather", "Frame pixels of extra softness at the edge"),
      .max = 1000 },
  { PROPERTY ("light-wrap", light_wrap, FRAME, REAL, "Light wrap",
        "How much of the new background spills on the subject's edge"),
      .max = 1 },
  { PROPERTY ("refine", refine, FRAME, FLAG, "Refine", "Enlarge the matte along the frame's edges"),
      .initial = TRUE },
  { PROPERTY ("smoothing", smoothing, FRAME, REAL, "Smoothing",
        "How steady the mask is held where the picture is still (0: off)"),
      .initial = 0.7, .max = 1 },
  { PROPERTY ("interval", interval, FRAME, UNSIGNED, "Interval",
        "Infer on every Nth frame, and keep the mask between"),
      .initial = 1, .min = 1, .max = G_MAXINT },
  { PROPERTY ("fit", fit, INPUT, CHOICE, "Fit", "How the frame fills the model's input"),
      .initial = GS_FIT_AUTO, .choices = fit_type },
  { PROPERTY ("input-method", input_method, INPUT, CHOICE, "Input method",
        "How the frame is scaled for the model: bilinear is OpenCV's, bilinear2 is PIL's"),
      .initial = GS_INPUT_METHOD_AUTO, .choices = input_method_type },
  { PROPERTY ("precision", precision, MODEL, CHOICE, "Precision", "The network's arithmetic"),
      .choices = precision_type },
  { PROPERTY ("engine", engine, MODEL, CHOICE, "Engine", "What runs the network"),
      .choices = engine_type },
  { PROPERTY ("mean", mean, MODEL, NUMBERS, "Mean",
      "Subtracted from each channel, on the 0-255 scale, as \"<127.5,127.5,127.5>\"") },
  { PROPERTY ("std", std, MODEL, NUMBERS, "Deviation",
      "What each channel is then divided by, on the 0-255 scale") },
  { PROPERTY ("channel-order", channel_order, MODEL, CHOICE, "Channel order",
        "The order of the model's colour channels"),
      .choices = channel_order_type },
  { PROPERTY ("activation", activation, MODEL, CHOICE, "Activation",
        "What turns the model's output into probabilities"),
      .choices = activation_type },
  { PROPERTY ("decoder", decoder, MODEL, CHOICE, "Decoder", "What kind of answer the model gives"),
      .choices = decoder_type },
  { PROPERTY ("output-name", output_name, MODEL, TEXT, "Outputs",
      "The outputs that are masks, as \"da,ll\": each gets a meta, and the first is rendered") },
  { PROPERTY ("inputs", inputs, MODEL, TEXT, "Inputs",
      "Values for the model's other inputs, as \"downsample_ratio=0.25\"") },
  { PROPERTY ("states", states, MODEL, TEXT, "States",
      "Inputs that take an output of the frame before, as \"r1i=r1o\" (unset: paired by name)") },
  { PROPERTY ("model-width", model_width, MODEL, INTEGER, "Model width",
        "The input's width, if the model leaves it open (0: from the frame)"),
      .max = GS_MAX_FRAME_SIZE },
  { PROPERTY ("model-height", model_height, MODEL, INTEGER, "Model height",
        "The input's height, if the model leaves it open (0: from the frame)"),
      .max = GS_MAX_FRAME_SIZE },
  { PROPERTY (
      "labels-file", labels_file, MODEL, TEXT, "Labels", "A file with the name of each class") },
  { PROPERTY ("min-score", min_score, FRAME, REAL, "Least score",
        "The score over which an object counts (-1: that of the model's family)"),
      .initial = -1, .min = -1, .max = 1 },
  { PROPERTY ("nms-iou", nms_iou, FRAME, REAL, "Suppression",
        "The overlap over which a better box of the same class suppresses another (-1: the "
        "family's)"),
      .initial = -1, .min = -1, .max = 1 },
  { PROPERTY ("max-objects", max_objects, INPUT, UNSIGNED, "Most objects",
        "The most objects that are reported for a frame"),
      .initial = 100, .min = 1, .max = 1000 },
  { PROPERTY (
        "track", track, FRAME, FLAG, "Track", "Give objects an id that lasts from frame to frame"),
      .initial = TRUE },
  { PROPERTY ("objects", objects, CLASSES, TEXT, "Objects",
      "The foreground, by track id, as \"3,7\" (unset: every object of the classes)") },
  { PROPERTY ("hold", hold, FRAME, INTEGER, "Hold",
        "Frames for which a lost object's mask stays in the matte (-1: half a second with invert, "
        "else 0)"),
      .initial = -1, .min = -1, .max = G_MAXINT },
  { PROPERTY ("prompts", prompts, FRAME, TEXT, "Prompts",
      "The objects that SAM 2 follows, as \"point=453,181 time=4;box=10,20,80,200\"") },
  { PROPERTY ("interactive", interactive, INPUT, FLAG, "Interactive",
      "For SAM 2, a click selects an object, shift-click adds to it, and a right click takes "
      "away") },
  { PROPERTY ("roi", roi, INPUT, NUMBERS, "Region",
      "The part of the frame that the model looks at, as \"<x,y,width,height>\"") },
  { PROPERTY ("tiles", tiles, MODEL, NUMBERS, "Tiles",
      "Overlapping tiles that the model looks at besides the whole, as \"<columns,rows>\"") },
  { PROPERTY ("analytics-meta", analytics_meta, FRAME, FLAG, "Analytics meta",
      "Attach the standard boxes and tracks (GStreamer 1.24) and masks (1.26) too") },
  { PROPERTY ("post-messages", post_messages, FRAME, FLAG, "Post messages",
      "Post the area and bounding box of each class and object for every frame") },
};

#define FIELD(type, settings, property) G_STRUCT_MEMBER (type, settings, (property)->offset)
#define FOR_EACH_PROPERTY(p) \
  for (const Property *(p) = properties; (p) < properties + G_N_ELEMENTS (properties); (p)++)

GParamSpec *
gs_setting_describe (guint index, GParamFlags flags)
{
  if (index >= G_N_ELEMENTS (properties))
    return NULL;

  const Property *p = &properties[index];
  flags |= G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS;
  switch (p->kind) {
    case TEXT:
      return g_param_spec_string (p->name, p->nick, p->blurb, NULL, flags);
    case NUMBERS:
      return g_param_spec_pointer (p->name, p->nick, p->blurb, flags);
    case CHOICE:
      return g_param_spec_enum (p->name, p->nick, p->blurb, p->choices (), p->initial, flags);
    case FLAG:
      return g_param_spec_boolean (p->name, p->nick, p->blurb, p->initial, flags);
    case INTEGER:
      return g_param_spec_int (p->name, p->nick, p->blurb, p->min, p->max, p->initial, flags);
    case UNSIGNED:
      return g_param_spec_uint (p->name, p->nick, p->blurb, p->min, p->max, p->initial, flags);
    default:
      return g_param_spec_double (p->name, p->nick, p->blurb, p->min, p->max, p->initial, flags);
  }
}

GsSettingsGroup
gs_setting_get_group (guint index)
{
  return properties[index].group;
}

static void
store (GsSettings *self, const Property *p, const GValue *value)
{
  switch (p->kind) {
    case TEXT:
      g_free (FIELD (char *, self, p));
      FIELD (char *, self, p) =
          g_strcmp0 (g_value_get_string (value), "") ? g_value_dup_string (value) : NULL;
      break;
    case NUMBERS:
      FIELD (GsNumbers, self, p) = *(const GsNumbers *) g_value_get_pointer (value);
      break;
    case CHOICE:
      FIELD (int, self, p) = g_value_get_enum (value);
      break;
    case FLAG:
      FIELD (int, self, p) = g_value_get_boolean (value);
      break;
    case INTEGER:
      FIELD (int, self, p) = g_value_get_int (value);
      break;
    case UNSIGNED:
      FIELD (guint, self, p) = g_value_get_uint (value);
      break;
    case REAL:
      FIELD (double, self, p) = g_value_get_double (value);
      break;
  }
}

void
gs_settings_get (const GsSettings *self, guint index, GValue *value)
{
  const Property *p = &properties[index];

  switch (p->kind) {
    case TEXT:
      g_value_set_string (value, FIELD (char *, self, p));
      break;
    case NUMBERS:
      g_value_set_pointer (value, &FIELD (GsNumbers, self, p));
      break;
    case CHOICE:
      g_value_set_enum (value, FIELD (int, self, p));
      break;
    case FLAG:
      g_value_set_boolean (value, FIELD (int, self, p));
      break;
    case INTEGER:
      g_value_set_int (value, FIELD (int, self, p));
      break;
    case UNSIGNED:
      g_value_set_uint (value, FIELD (guint, self, p));
      break;
    case REAL:
      g_value_set_double (value, FIELD (double, self, p));
      break;
  }
}

GsSettings *
gs_settings_new (void)
{
  GsSettings *self = g_atomic_rc_box_new0 (GsSettings);

  FOR_EACH_PROPERTY (p) {
    if (p->kind == REAL)
      FIELD (double, self, p) = p->initial;
    else if (p->kind != TEXT && p->kind != NUMBERS)
      FIELD (guint, self, p) = (gint64) p->initial;
  }
  return self;
}

GsSettings *
gs_settings_ref (GsSettings *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
free_texts (gpointer self)
{
  FOR_EACH_PROPERTY (p) {
    if (p->kind == TEXT)
      g_free (FIELD (char *, self, p));
  }
}

void
gs_settings_unref (GsSettings *self)
{
  g_atomic_rc_box_release_full (self, free_texts);
}

void
gs_settings_set (GsSettings **slot, GsSettings *settings)
{
  g_autoptr (GsSettings) old = *slot;
  *slot = settings ? gs_settings_ref (settings) : NULL;
}

GsSettings *
gs_settings_copy (const GsSettings *self)
{
  GsSettings *copy = g_atomic_rc_box_dup (sizeof *self, (GsSettings *) self);

  FOR_EACH_PROPERTY (p) {
    if (p->kind == TEXT)
      FIELD (char *, copy, p) = g_strdup (FIELD (char *, self, p));
  }
  return copy;
}

GsSettings *
gs_settings_with (const GsSettings *self, guint index, const GValue *value)
{
  const Property *changed = &properties[index];
  GsSettings *copy = gs_settings_copy (self);

  store (copy, changed, value);
  if (g_str_has_suffix (changed->name, "-file") && FIELD (char *, copy, changed))
    copy->namings[changed->group]++;
  return copy;
}

static gboolean
field_differs (const GsSettings *a, const GsSettings *b, const Property *p)
{
  if (p->kind == TEXT)
    return g_strcmp0 (FIELD (char *, a, p), FIELD (char *, b, p)) != 0;
  if (p->kind == NUMBERS) {
    const GsNumbers *x = &FIELD (GsNumbers, a, p), *y = &FIELD (GsNumbers, b, p);
    gboolean differs = x->count != y->count;
    for (guint i = 0; i < G_N_ELEMENTS (x->values); i++)
      differs |= x->values[i] != y->values[i];
    return differs;
  }
  return p->kind == REAL ? FIELD (double, a, p) != FIELD (double, b, p)
                         : FIELD (int, a, p) != FIELD (int, b, p);
}

gboolean
gs_settings_differ (const GsSettings *a, const GsSettings *b, GsSettingsGroup group)
{
  FOR_EACH_PROPERTY (p) {
    if (a != b && p->group == group && field_differs (a, b, p))
      return TRUE;
  }
  return group < G_N_ELEMENTS (a->namings) && a->namings[group] != b->namings[group];
}

const char *
gs_render_kind_name (GsRenderKind kind)
{
  g_autoptr (GEnumClass) renders = g_type_class_ref (render_type ());
  return g_enum_get_value (renders, kind)->value_nick;
}
