#include "segment/prepare.h"

#include "nn/passes/passes.h"
#include "segment/decode/decoder.h"
#include "segment/model/preparation.h"
#include "segment/sam/sam.h"

static gboolean
make_batch (GsNetwork *network, guint batch, GError **error)
{
  g_autoptr (GsGraph) single = network->graph;

  network->graph = gs_graph_batch (single, batch, error);
  return network->graph != NULL;
}

static GsNetwork *
describe_weights (GsModel *model, const GsModelOverrides *overrides, GError **error)
{
  const GsDecoder *decoder = gs_decoder_choose_for_weights (overrides->decoder, error);
  GsNetwork *network = decoder ? gs_sam_prepare (model, overrides, error) : NULL;

  if (!network)
    return gs_model_blame (model, error);
  network->decoder = decoder;
  return network;
}

GsNetwork *
gs_model_describe (GsModel *model, const GsModelOverrides *overrides, int frame_width,
    int frame_height, GError **unknown, GError **error)
{
  if (model->sam)
    return describe_weights (model, overrides ? overrides : &(GsModelOverrides){ 0 }, error);

  g_autoptr (GsPreparation) preparation =
      gs_preparation_new (model, overrides, frame_width, frame_height, error);
  const GsDecoder *decoder = preparation ? gs_decoder_choose (preparation, error) : NULL;
  g_autoptr (GsNetwork) network =
      decoder ? gs_preparation_finish (preparation, decoder->reader, error) : NULL;

  if (!network || !make_batch (network, preparation->overrides.batch, error))
    return gs_model_blame (model, error);
  network->decoder = decoder;
  if (preparation->unknown_normalisation)
    g_propagate_error (unknown, g_steal_pointer (&preparation->unknown_normalisation));
  return g_steal_pointer (&network);
}

GsNetwork *
gs_model_prepare (GsModel *model, const GsModelOverrides *overrides, int frame_width,
    int frame_height, GError **error)
{
  GError *unknown = NULL;
  g_autoptr (GsNetwork) network =
      gs_model_describe (model, overrides, frame_width, frame_height, &unknown, error);

  if (!unknown)
    return g_steal_pointer (&network);
  g_propagate_error (error, unknown);
  return gs_model_blame (model, error);
}
