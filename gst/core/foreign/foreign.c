#include "core/foreign/foreign.h"

const GstGpusegForeign *
gst_gpuseg_foreign_from_caps (const GstCaps *caps, guint index)
{
  const GstCapsFeatures *features = gst_caps_get_features (caps, index);

  for (const GstGpusegForeign *const *kind = gst_gpuseg_foreign_kinds; *kind; kind++) {
    if (!gst_caps_features_is_any (features) &&
        gst_caps_features_contains (features, (*kind)->feature))
      return *kind;
  }
  return NULL;
}

gboolean
gst_gpuseg_foreign_is_usable (const GstGpusegForeign *kind, GstGpusegContext *context)
{
  return gs_device_get_info (gst_gpuseg_context_get_device (context))->backend == GS_BACKEND_CUDA &&
      kind->is_usable (context);
}

guint
gst_gpuseg_foreign_find_usable (GstGpusegContext *context)
{
  guint kinds = 0;

  for (guint k = 0; gst_gpuseg_foreign_kinds[k]; k++)
    kinds |= (guint) gst_gpuseg_foreign_is_usable (gst_gpuseg_foreign_kinds[k], context) << k;
  return kinds;
}

static gboolean
is_among (const GstGpusegForeign *kind, guint kinds)
{
  guint k = 0;

  while (gst_gpuseg_foreign_kinds[k] != kind)
    k++;
  return (kinds >> k & 1) != 0;
}

GstCaps *
gst_gpuseg_foreign_caps_to_plain (const GstCaps *caps, guint kinds)
{
  GstCaps *plain = gst_caps_new_empty ();

  for (guint i = 0; i < gst_caps_get_size (caps); i++) {
    const GstGpusegForeign *kind = gst_gpuseg_foreign_from_caps (caps, i);
    if (kind && !is_among (kind, kinds))
      continue;
    GstStructure *structure = gst_structure_copy (gst_caps_get_structure (caps, i));
    for (const char *const *field = kind ? kind->own_fields : NULL; field && *field; field++)
      gst_structure_remove_field (structure, *field);
    gst_gpuseg_caps_add (plain, structure, NULL);
  }
  return plain;
}

GstCaps *
gst_gpuseg_foreign_caps_from_plain (const GstCaps *plain, guint kinds)
{
  GstCaps *all = gst_caps_copy (plain);

  for (guint k = 0; gst_gpuseg_foreign_kinds[k]; k++) {
    const GstGpusegForeign *kind = gst_gpuseg_foreign_kinds[k];
    if (!is_among (kind, kinds))
      continue;
    g_autofree char *text = g_strconcat ("video/x-raw, format=(string)", kind->formats, NULL);
    g_autoptr (GstCaps) formats = gst_caps_from_string (text);
    g_autoptr (GstCaps) held =
        gst_caps_intersect_full ((GstCaps *) plain, formats, GST_CAPS_INTERSECT_FIRST);
    for (guint i = 0; i < gst_caps_get_size (held); i++)
      gst_caps_append_structure_full (all, gst_structure_copy (gst_caps_get_structure (held, i)),
          gst_caps_features_from_string (kind->feature));
  }
  return all;
}

/* @kind is NULL for plain memory. */
static GstCaps *
keep_kind (const GstCaps *caps, const GstGpusegForeign *kind)
{
  GstCaps *kept = gst_caps_new_empty ();

  for (guint i = 0; i < gst_caps_get_size (caps); i++) {
    if (gst_gpuseg_foreign_from_caps (caps, i) == kind)
      gst_caps_append (kept, gst_caps_copy_nth (caps, i));
  }
  return kept;
}

GstCaps *
gst_gpuseg_foreign_caps_sort (const GstCaps *caps)
{
  GstCaps *sorted = keep_kind (caps, NULL);

  for (guint i = 0; i < gst_caps_get_size (caps); i++) {
    if (gst_gpuseg_foreign_from_caps (caps, i))
      gst_caps_append (sorted, gst_caps_copy_nth (caps, i));
  }
  return sorted;
}

/* nvvidconv takes NVMM only from an offer that begins with it, so a kind is offered alone. */
static GstCaps *
offer_kind (const GstCaps *offer, const GstGpusegForeign *kind, GstPad *pad)
{
  g_autoptr (GstCaps) kept = keep_kind (offer, kind);
  g_autoptr (GstCaps) taken = gst_pad_peer_query_caps (pad, kept);

  return gst_caps_intersect_full (taken, kept, GST_CAPS_INTERSECT_FIRST);
}

GstCaps *
gst_gpuseg_foreign_caps_choose (const GstCaps *offer, const GstCaps *taken, GstPad *pad)
{
  g_autoptr (GstCaps) plain_offer = keep_kind (offer, NULL);
  g_autoptr (GstCaps) plain = keep_kind (taken, NULL);
  const gboolean has_choice = gst_caps_get_size (plain_offer) < gst_caps_get_size (offer);
  /* With a filter, the answer would come in the filter's order. */
  g_autoptr (GstCaps) listed =
      has_choice ? gst_pad_peer_query_caps (pad, NULL) : gst_caps_new_empty ();

  for (guint i = 0; i < gst_caps_get_size (listed); i++) {
    const GstGpusegForeign *kind = gst_gpuseg_foreign_from_caps (listed, i);
    g_autoptr (GstCaps) one = gst_caps_copy_nth (listed, i);
    if (!gst_caps_can_intersect (one, kind ? offer : plain))
      continue;
    g_autoptr (GstCaps) kept = kind ? offer_kind (offer, kind, pad) : gst_caps_ref (plain);
    if (!gst_caps_is_empty (kept))
      return g_steal_pointer (&kept);
  }
  return gst_caps_is_empty (plain) ? keep_kind (taken, gst_gpuseg_foreign_from_caps (taken, 0))
                                   : g_steal_pointer (&plain);
}

GstCaps *
gst_gpuseg_foreign_caps_complete (const GstCaps *caps, const GstVideoColorimetry *of_memory)
{
  const GstGpusegForeign *kind = gst_gpuseg_foreign_from_caps (caps, 0);
  GstCaps *result = gst_caps_copy (caps);
  GstStructure *structure = gst_caps_get_structure (result, 0);
  const char *name = gst_structure_get_string (structure, "format");
  const char *text = gst_structure_get_string (structure, "colorimetry");
  const GsFormat *format = name ? gs_format_find (name) : NULL;
  GstVideoColorimetry given = { 0 }, named = *of_memory;

  if (!kind || !kind->read_colour || !format || format->model != GS_MODEL_YUV)
    return result;
  if (text)
    gst_video_colorimetry_from_string (&given, text);
  if (!named.matrix)
    gst_video_colorimetry_from_string (&named, kind->yuv_colorimetry);

  if (!given.range)
    given.range = named.range;
  if (given.matrix <= GST_VIDEO_COLOR_MATRIX_RGB) {
    given.matrix = named.matrix;
    if (!given.transfer && !given.primaries) {
      given.transfer = named.transfer;
      given.primaries = named.primaries;
    }
  }
  g_autofree char *complete = gst_video_colorimetry_to_string (&given);
  gst_structure_set (structure, "colorimetry", G_TYPE_STRING, complete, NULL);
  return result;
}
