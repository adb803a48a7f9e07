#include "segment/decode/decoder.h"
#include "segment/model/preparation.h"

extern const GsReader gs_dense_reader, gs_yolo_reader, gs_yolo_end_to_end_reader, gs_queries_reader,
    gs_prompted_reader;
extern const GsAnswerOps gs_dense_ops, gs_objects_ops, gs_prompted_ops;

/* A decoder's place is its number in the decoder property, so new ones go last. */
static const GsDecoder decoders[] = {
  { "dense", "A score for each pixel", &gs_dense_reader, &gs_dense_ops },
  { "yolo", "YOLO's anchors, to be suppressed", &gs_yolo_reader, &gs_objects_ops },
  { "yolo-end-to-end", "YOLO's own choice of objects", &gs_yolo_end_to_end_reader,
      &gs_objects_ops },
  { "queries", "The queries of DETR, RF-DETR or Mask2Former", &gs_queries_reader, &gs_objects_ops },
  { "prompted", "The objects that SAM 2 is pointed at", &gs_prompted_reader, &gs_prompted_ops },
};

G_STATIC_ASSERT (G_N_ELEMENTS (decoders) <= GS_MAX_DECODERS);

const GsDecoder *
gs_decoder_get (guint index)
{
  return index < G_N_ELEMENTS (decoders) ? &decoders[index] : NULL;
}

static const GsDecoder *
find_by_name (const char *name, GError **error)
{
  g_autoptr (GString) names = g_string_new ("auto");
  g_autofree char *shown = gs_printable (name, -1);

  for (gsize i = 0; i < G_N_ELEMENTS (decoders); i++) {
    if (g_ascii_strcasecmp (name, decoders[i].name) == 0)
      return &decoders[i];
    g_string_append_printf (names, ", %s", decoders[i].name);
  }
  g_set_error (
      error, GS_ERROR, GS_ERROR_INVALID, "decoder: '%s' is not one of %s", shown, names->str);
  return NULL;
}

const GsDecoder *
gs_decoder_choose (GsPreparation *preparation, GError **error)
{
  const GsDecoder *fallback = NULL;

  if (gs_preparation_names_decoder (preparation))
    return find_by_name (preparation->overrides.decoder, error);
  for (const GsDecoder *d = decoders; d < decoders + G_N_ELEMENTS (decoders); d++) {
    if (!d->reader->recognise)
      fallback = d;
    else if (d->reader->recognise (preparation))
      return d;
  }
  return fallback;
}

const GsDecoder *
gs_decoder_choose_for_weights (const char *name, GError **error)
{
  const gboolean is_named = name && *name && g_ascii_strcasecmp (name, "auto") != 0;
  const GsDecoder *decoder = find_by_name (is_named ? name : "prompted", error);

  if (!decoder || decoder->ops == &gs_prompted_ops)
    return decoder;
  g_set_error (
      error, GS_ERROR, GS_ERROR_INVALID, "SAM 2's decoder is prompted, not %s", decoder->name);
  return NULL;
}

GStrv
gs_label_names_new (const GsMaskOutput *output)
{
  g_autoptr (GStrvBuilder) names = g_strv_builder_new ();

  g_strv_builder_add (names, "background");
  if (output->n_classes < GS_MATTE_MAX_CLASSES)
    g_strv_builder_addv (names, (const char **) output->class_names);
  else
    g_strv_builder_add (names, "object");
  return g_strv_builder_end (names);
}
