#include "segment/decode/decoder.h"

extern const GsDecoder gs_dense_decoder;

const GsDecoder *
gs_decoder_for (const GsNetwork *network)
{
  return &gs_dense_decoder;
}
