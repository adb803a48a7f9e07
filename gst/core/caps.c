#include "core/caps.h"

/* GStreamer's defaults change from standard to high definition above this many rows. */
#define SD_ROWS 576

GstCaps *
gst_gpuseg_caps_new_template (void)
{
  g_autoptr (GString) text = g_string_new ("video/x-raw, format=(string){");
  const GsFormat *format;

  for (guint i = 0; (format = gs_format_nth (i)); i++)
    g_string_append_printf (text, "%s%s", i ? ", " : "", format->name);
  g_string_append (text,
      "}, width=" GST_VIDEO_SIZE_RANGE ", height=" GST_VIDEO_SIZE_RANGE
      ", framerate=" GST_VIDEO_FPS_RANGE ", interlace-mode=progressive");
  return gst_caps_from_string (text->str);
}

void
gst_gpuseg_caps_add (GstCaps *caps, GstStructure *structure, GstCapsFeatures *features)
{
  const GstCapsFeatures *memory = features ? features : GST_CAPS_FEATURES_MEMORY_SYSTEM_MEMORY;

  for (guint i = 0; i < gst_caps_get_size (caps); i++) {
    if (gst_structure_is_equal (gst_caps_get_structure (caps, i), structure) &&
        gst_caps_features_is_equal (gst_caps_get_features (caps, i), memory)) {
      gst_structure_free (structure);
      g_clear_pointer (&features, gst_caps_features_free);
      return;
    }
  }
  gst_caps_append_structure_full (caps, structure, features);
}

static gboolean
allows (const GstStructure *structure, const char *field, const char *text)
{
  const GValue *allowed = gst_structure_get_value (structure, field);
  GValue value = G_VALUE_INIT;

  g_value_init (&value, G_TYPE_STRING);
  g_value_set_static_string (&value, text);
  return !allowed || gst_value_intersect (NULL, allowed, &value);
}

/* Returns NULL if @structure allows no format that is grey, or none that is not. */
static GstStructure *
keep_formats (const GstStructure *structure, gboolean grey)
{
  g_autoptr (GstStructure) limit = gst_structure_new_empty (gst_structure_get_name (structure));
  GValue names = G_VALUE_INIT;
  const GsFormat *format;

  g_value_init (&names, GST_TYPE_LIST);
  for (guint i = 0; (format = gs_format_nth (i)); i++) {
    if ((format->model == GS_MODEL_GRAY) != grey)
      continue;
    GValue name = G_VALUE_INIT;
    g_value_set_static_string (g_value_init (&name, G_TYPE_STRING), format->name);
    gst_value_list_append_and_take_value (&names, &name);
  }
  gst_structure_take_value (limit, "format", &names);
  return gst_structure_intersect (structure, limit);
}

GstCaps *
gst_gpuseg_caps_put_grey_last (const GstCaps *caps)
{
  GstCaps *result = gst_caps_new_empty ();

  for (int grey = 0; grey < 2; grey++) {
    for (guint i = 0; i < gst_caps_get_size (caps); i++) {
      GstStructure *kept = keep_formats (gst_caps_get_structure (caps, i), grey);
      if (kept)
        gst_gpuseg_caps_add (
            result, kept, gst_caps_features_copy (gst_caps_get_features (caps, i)));
    }
  }
  return result;
}

GstCaps *
gst_gpuseg_caps_open_format (const GstCaps *caps)
{
  GstCaps *result = gst_caps_new_empty ();

  for (int any_format = 0; any_format < 2; any_format++) {
    for (guint i = 0; i < gst_caps_get_size (caps); i++) {
      GstStructure *structure = gst_structure_copy (gst_caps_get_structure (caps, i));
      gst_structure_remove_fields (
          structure, "colorimetry", "chroma-site", any_format ? "format" : NULL, NULL);
      gst_gpuseg_caps_add (
          result, structure, gst_caps_features_copy (gst_caps_get_features (caps, i)));
    }
  }
  return result;
}

static int
change_cost (int from, int to, int if_less)
{
  return to < from ? if_less : to > from;
}

/* Losing colour is worst, then alpha, chroma resolution and depth. A change that loses nothing
 * still costs a little. */
static int
conversion_cost (const GsFormat *from, const GsFormat *to)
{
  const GsComponent *a = from->components, *b = to->components;

  return (from != to) + 2 * (from->model != to->model) +
      change_cost (from->model != GS_MODEL_GRAY, to->model != GS_MODEL_GRAY, 256) +
      change_cost (gs_format_has_alpha (from), gs_format_has_alpha (to), 64) +
      change_cost (-a[1].shift_x, -b[1].shift_x, 16) +
      change_cost (-a[1].shift_y, -b[1].shift_y, 16) + change_cost (a[0].depth, b[0].depth, 8);
}

static const GsFormat *
format_of (const GstStructure *structure)
{
  const char *name = gst_structure_get_string (structure, "format");
  return name ? gs_format_find (name) : NULL;
}

GstStructure *
gst_gpuseg_caps_choose_format (const GstStructure *from, const GstCaps *candidates)
{
  const GstStructure *chosen = gst_caps_get_structure (candidates, 0);
  const GsFormat *source = format_of (from), *best = NULL, *format;

  for (guint i = 0; source && i < gst_caps_get_size (candidates); i++) {
    const GstStructure *candidate = gst_caps_get_structure (candidates, i);
    for (guint f = 0; (format = gs_format_nth (f)); f++) {
      if ((!best || conversion_cost (source, format) < conversion_cost (source, best)) &&
          allows (candidate, "format", format->name)) {
        best = format;
        chosen = candidate;
      }
    }
  }

  GstStructure *result = gst_structure_copy (chosen);
  if (best)
    gst_structure_set (result, "format", G_TYPE_STRING, best->name, NULL);
  return result;
}

static int
rows_of (const GstStructure *structure)
{
  int rows = 1;
  gst_structure_get_int (structure, "height", &rows);
  return rows;
}

/* gst_video_info_from_caps() resets every field when one is unknown, range included. */
static GstVideoColorimetry
read_colorimetry (const GsFormat *format, int rows, const char *text)
{
  GstVideoColorimetry given = { 0 }, result;
  const char *standard = rows > SD_ROWS ? GST_VIDEO_COLORIMETRY_BT709 : GST_VIDEO_COLORIMETRY_BT601;

  gst_video_colorimetry_from_string (
      &result, format->model == GS_MODEL_YUV ? standard : GST_VIDEO_COLORIMETRY_SRGB);
  if (format->model == GS_MODEL_GRAY)
    result.matrix = GST_VIDEO_COLOR_MATRIX_BT601;
  if (text)
    gst_video_colorimetry_from_string (&given, text);

  if (given.range)
    result.range = given.range;
  if (given.matrix > GST_VIDEO_COLOR_MATRIX_RGB && format->model != GS_MODEL_RGB)
    result.matrix = given.matrix;
  if (given.transfer)
    result.transfer = given.transfer;
  if (given.primaries)
    result.primaries = given.primaries;
  return result;
}

static GstVideoChromaSite
read_siting (int rows, const char *text)
{
  GstVideoChromaSite site = text ? gst_video_chroma_site_from_string (text) : 0;
  return site ? site : rows > SD_ROWS ? GST_VIDEO_CHROMA_SITE_MPEG2 : GST_VIDEO_CHROMA_SITE_JPEG;
}

static gboolean
is_subsampled (const GsFormat *format)
{
  return format->components[1].shift_x || format->components[1].shift_y;
}

/* Takes @wanted, which it frees, unless the peer rules that out. */
static void
fixate_text (GstStructure *structure, const char *field, char *wanted)
{
  if (wanted && allows (structure, field, wanted))
    gst_structure_set (structure, field, G_TYPE_STRING, wanted, NULL);
  else if (gst_structure_has_field (structure, field))
    gst_structure_fixate_field (structure, field);
  g_free (wanted);
}

void
gst_gpuseg_caps_fixate_colour (const GstStructure *from, GstStructure *to)
{
  const GsFormat *in = format_of (from), *out = format_of (to);
  if (!in || !out)
    return;

  GstVideoColorimetry source =
      read_colorimetry (in, rows_of (from), gst_structure_get_string (from, "colorimetry"));
  GstVideoColorimetry wanted =
      in->model == out->model ? source : read_colorimetry (out, rows_of (to), NULL);
  if (in->model == GS_MODEL_YUV) {
    wanted.transfer = source.transfer;
    wanted.primaries = source.primaries;
  }
  fixate_text (to, "colorimetry", gst_video_colorimetry_to_string (&wanted));

  if (is_subsampled (out)) {
    GstVideoChromaSite site = is_subsampled (in)
        ? read_siting (rows_of (from), gst_structure_get_string (from, "chroma-site"))
        : read_siting (rows_of (to), NULL);
    fixate_text (to, "chroma-site", gst_video_chroma_site_to_string (site));
  }
}

static GsColourMatrix
convert_matrix (GstVideoColorMatrix matrix)
{
  switch (matrix) {
    case GST_VIDEO_COLOR_MATRIX_BT709:
      return GS_MATRIX_BT709;
    case GST_VIDEO_COLOR_MATRIX_BT2020:
      return GS_MATRIX_BT2020;
    case GST_VIDEO_COLOR_MATRIX_SMPTE240M:
      return GS_MATRIX_SMPTE240M;
    case GST_VIDEO_COLOR_MATRIX_FCC:
      return GS_MATRIX_FCC;
    default:
      return GS_MATRIX_BT601;
  }
}

gboolean
gst_gpuseg_caps_read (const GstCaps *caps, GstVideoInfo *info, GsFrameDesc *desc, GError **error)
{
  const GstStructure *structure = gst_caps_get_structure (caps, 0);

  *desc = (GsFrameDesc){ .format = format_of (structure) };
  gst_structure_get_int (structure, "width", &desc->width);
  gst_structure_get_int (structure, "height", &desc->height);
  if (desc->width > GS_MAX_FRAME_SIZE || desc->height > GS_MAX_FRAME_SIZE)
    return gs_fail (error, GS_ERROR_UNSUPPORTED, "a frame of %dx%d is over the limit of %dx%d",
        desc->width, desc->height, GS_MAX_FRAME_SIZE, GS_MAX_FRAME_SIZE);
  if (!desc->format || !gst_video_info_from_caps (info, caps)) {
    g_autofree char *text = gst_caps_to_string (caps);
    return gs_fail (error, GS_ERROR_INVALID, "the caps describe no usable frame: %s", text);
  }

  info->colorimetry = read_colorimetry (
      desc->format, desc->height, gst_structure_get_string (structure, "colorimetry"));
  desc->colour.matrix = convert_matrix (info->colorimetry.matrix);
  desc->colour.full_range = info->colorimetry.range == GST_VIDEO_COLOR_RANGE_0_255;
  if (is_subsampled (desc->format)) {
    info->chroma_site =
        read_siting (desc->height, gst_structure_get_string (structure, "chroma-site"));
    desc->colour.cosited_x = (info->chroma_site & GST_VIDEO_CHROMA_SITE_H_COSITED) != 0;
    desc->colour.cosited_y = desc->format->components[1].shift_y &&
        (info->chroma_site & GST_VIDEO_CHROMA_SITE_V_COSITED);
  }
  return TRUE;
}
