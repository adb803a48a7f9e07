#include "core/caps.h"

#include "core/colorimetry.h"

/* They describe HDR content, and are true only under its transfer function. */
static const char *const mastering_fields[] = { "mastering-display-info", "content-light-level" };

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
gst_gpuseg_caps_open_usual_colours (const GstCaps *caps)
{
  GstCaps *result = gst_caps_copy (caps);

  for (guint i = 0; i < gst_caps_get_size (result); i++) {
    GstStructure *structure = gst_caps_get_structure (result, i);
    GstVideoColorimetry named = { 0 };

    gst_video_colorimetry_from_string (&named, gst_structure_get_string (structure, "colorimetry"));
    if (!gst_gpuseg_colorimetry_is_wide (&named))
      gst_structure_remove_field (structure, "colorimetry");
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
      for (guint f = 0; f < G_N_ELEMENTS (mastering_fields); f++)
        gst_structure_remove_field (structure, mastering_fields[f]);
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

static int
rows_of (const GstStructure *structure)
{
  int rows = 1;
  gst_structure_get_int (structure, "height", &rows);
  return rows;
}

static GstVideoColorimetry
colorimetry_of (const GstStructure *structure)
{
  return gst_gpuseg_colorimetry_read (format_of (structure), rows_of (structure),
      gst_structure_get_string (structure, "colorimetry"));
}

static gboolean
takes_any_picture (const GstStructure *structure)
{
  const GsFormat *format;

  for (guint f = 0; (format = gs_format_nth (f)); f++) {
    if (!allows (structure, "format", format->name))
      return FALSE;
  }
  return !gst_structure_has_field (structure, "colorimetry");
}

/* A converter lists what the element behind it takes, and then any picture. Returns the formats and
 * colours of the former, or nothing if @listed is not a converter's. */
static GstCaps *
look_past_converter (const GstCaps *listed)
{
  static const char *const fields[] = { "format", "colorimetry" };
  g_autoptr (GstCaps) wishes = gst_caps_new_empty ();

  for (guint i = 0; i < gst_caps_get_size (listed); i++) {
    const GstStructure *structure = gst_caps_get_structure (listed, i);
    if (takes_any_picture (structure))
      return g_steal_pointer (&wishes);
    GstStructure *wish = gst_structure_new_empty (gst_structure_get_name (structure));
    for (guint f = 0; f < G_N_ELEMENTS (fields); f++) {
      if (gst_structure_has_field (structure, fields[f]))
        gst_structure_set_value (wish, fields[f], gst_structure_get_value (structure, fields[f]));
    }
    gst_gpuseg_caps_add (wishes, wish, gst_caps_features_copy (gst_caps_get_features (listed, i)));
  }
  return gst_caps_new_empty ();
}

GstCaps *
gst_gpuseg_caps_spare_converter (const GstStructure *from, GstCaps *candidates, GstPad *pad)
{
  if (!format_of (from))
    return gst_caps_ref (candidates);
  const GstVideoColorimetry colorimetry = colorimetry_of (from);
  if (!gst_gpuseg_colorimetry_is_wide (&colorimetry))
    return gst_caps_ref (candidates);

  g_autoptr (GstCaps) listed = gst_pad_peer_query_caps (pad, NULL);
  g_autoptr (GstCaps) wishes = look_past_converter (listed);
  g_autoptr (GstCaps) direct =
      gst_caps_intersect_full (candidates, wishes, GST_CAPS_INTERSECT_FIRST);
  return gst_caps_ref (gst_caps_is_empty (direct) ? candidates : direct);
}

/* Losing HDR ranks between losing alpha and losing chroma resolution. */
static int
light_cost (const GstGpusegSource *source, const GsFormat *format, const GstStructure *candidate)
{
  static const int costs[] = {
    [GST_GPUSEG_LIGHT_OTHER_PRIMARIES] = 4,
    [GST_GPUSEG_LIGHT_OTHER_TRANSFER] = 48,
    [GST_GPUSEG_LIGHT_TOO_SHALLOW] = 1024,
  };
  const int rows = rows_of (candidate);
  const GstVideoColorimetry wanted = gst_gpuseg_colorimetry_follow (source, format, rows);
  g_autofree char *text = gst_gpuseg_colorimetry_choose (
      source, format, rows, &wanted, gst_structure_get_value (candidate, "colorimetry"));
  const GstVideoColorimetry chosen = gst_gpuseg_colorimetry_read (format, rows, text);

  return costs[gst_gpuseg_colorimetry_compare (source, format, &chosen)];
}

GstStructure *
gst_gpuseg_caps_choose_format (const GstStructure *from, const GstCaps *candidates)
{
  const GstStructure *chosen = gst_caps_get_structure (candidates, 0);
  const GsFormat *own = format_of (from), *best = NULL, *format;
  int least = G_MAXINT;

  if (!own)
    return gst_structure_copy (chosen);
  const GstGpusegSource source = { own, colorimetry_of (from) };
  for (guint i = 0; i < gst_caps_get_size (candidates); i++) {
    const GstStructure *candidate = gst_caps_get_structure (candidates, i);
    for (guint f = 0; (format = gs_format_nth (f)); f++) {
      if (!allows (candidate, "format", format->name))
        continue;
      const int cost =
          conversion_cost (source.format, format) + light_cost (&source, format, candidate);
      if (cost < least) {
        least = cost;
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

static GstVideoChromaSite
read_siting (int rows, const char *text)
{
  GstVideoChromaSite site = text ? gst_video_chroma_site_from_string (text) : 0;
  return site                     ? site
      : rows > GST_GPUSEG_SD_ROWS ? GST_VIDEO_CHROMA_SITE_MPEG2
                                  : GST_VIDEO_CHROMA_SITE_JPEG;
}

static gboolean
is_subsampled (const GsFormat *format)
{
  return format->components[1].shift_x || format->components[1].shift_y;
}

static void
fixate_siting (const GstStructure *from, GstStructure *to)
{
  const GstVideoChromaSite site = is_subsampled (format_of (from))
      ? read_siting (rows_of (from), gst_structure_get_string (from, "chroma-site"))
      : read_siting (rows_of (to), NULL);
  g_autofree char *wanted = gst_video_chroma_site_to_string (site);

  if (wanted && allows (to, "chroma-site", wanted))
    gst_structure_set (to, "chroma-site", G_TYPE_STRING, wanted, NULL);
  else if (gst_structure_has_field (to, "chroma-site"))
    gst_structure_fixate_field (to, "chroma-site");
}

static void
copy_mastering (const GstStructure *from, GstStructure *to)
{
  for (guint f = 0; f < G_N_ELEMENTS (mastering_fields); f++) {
    const GValue *value = gst_structure_get_value (from, mastering_fields[f]);
    if (value && !gst_structure_has_field (to, mastering_fields[f]))
      gst_structure_set_value (to, mastering_fields[f], value);
  }
}

gboolean
gst_gpuseg_caps_fixate_colour (const GstStructure *from, gboolean is_mask, GstGpusegFitColour fit,
    GstStructure *to, GError **error)
{
  const GsFormat *out = format_of (to);
  if (!format_of (from) || !out)
    return TRUE;

  const int rows = rows_of (to);
  const GstGpusegSource source = is_mask
      ? (GstGpusegSource){ out, gst_gpuseg_colorimetry_read (out, rows, NULL) }
      : (GstGpusegSource){ format_of (from), colorimetry_of (from) };
  GstVideoColorimetry wanted = gst_gpuseg_colorimetry_follow (&source, out, rows);
  if (fit && out->model == GS_MODEL_YUV)
    fit (out, &wanted);
  g_autofree char *text = gst_gpuseg_colorimetry_choose (
      &source, out, rows, &wanted, gst_structure_get_value (to, "colorimetry"));
  gst_structure_set (to, "colorimetry", G_TYPE_STRING, text, NULL);

  const GstVideoColorimetry chosen = colorimetry_of (to);
  const GstGpusegLightChange change = gst_gpuseg_colorimetry_compare (&source, out, &chosen);
  if (change == GST_GPUSEG_LIGHT_TOO_SHALLOW)
    return gs_fail (error, GS_ERROR_UNSUPPORTED,
        "downstream asks for HDR (colorimetry=%s) in the 8 bits of %s: %s", text, out->name,
        is_mask ? "a mask has no HDR" : "ask for P010_10LE or I420_10LE, or for colorimetry=bt709");
  if (!is_mask && change == GST_GPUSEG_LIGHT_KEPT)
    copy_mastering (from, to);
  if (is_subsampled (out))
    fixate_siting (from, to);
  return TRUE;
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

  info->colorimetry = colorimetry_of (structure);
  gst_gpuseg_colorimetry_describe (&info->colorimetry, &desc->colour);
  if (is_subsampled (desc->format)) {
    info->chroma_site =
        read_siting (desc->height, gst_structure_get_string (structure, "chroma-site"));
    desc->colour.cosited_x = (info->chroma_site & GST_VIDEO_CHROMA_SITE_H_COSITED) != 0;
    desc->colour.cosited_y = desc->format->components[1].shift_y &&
        (info->chroma_site & GST_VIDEO_CHROMA_SITE_V_COSITED);
  }
  return TRUE;
}
