/* Turns a model into a network for one frame size, with the decoder that suits it. */
#pragma once

#include "segment/model/model.h"
#include "segment/model/network.h"

/* Settles the model's sizes for a frame, and what its tensors mean. It fails where that would be a
 * guess, and may run the network once on the CPU. @overrides may be NULL. */
GsNetwork *gs_model_prepare (GsModel *model, const GsModelOverrides *overrides, int frame_width,
    int frame_height, GError **error);

/* The same, but an unknown normalisation sets only @unknown. The network then has a stand-in, and
 * is good only to be described. */
GsNetwork *gs_model_describe (GsModel *model, const GsModelOverrides *overrides, int frame_width,
    int frame_height, GError **unknown, GError **error);
