#include "segment/decode/decoder.h"

extern const GsDecoder gs_dense_decoder, gs_objects_decoder;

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

const GsDecoder *
gs_decoder_for (const GsNetwork *network)
{
  return network->head ? &gs_objects_decoder : &gs_dense_decoder;
}
