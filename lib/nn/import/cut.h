/* A model that ends in non-maximum suppression has tensors whose sizes depend on the picture, and
 * the IR has none such. A build with a cut goes as far as it can, and sketches the rest, so that
 * its caller may do that in its own way. */
#pragma once

#include "nn/ir/graph.h"

/* The operands of a sketched suppression. Any but the first two may be NULL. */
typedef enum {
  GS_SUPPRESSION_BOXES,
  GS_SUPPRESSION_SCORES,
  GS_SUPPRESSION_LIMIT,
  GS_SUPPRESSION_IOU,
  GS_SUPPRESSION_MIN_SCORE,
  GS_SUPPRESSION_N_OPERANDS
} GsSuppressionOperand;

/* A sketch stands for the results of an operator that is unsupported, or that reads a sketch. It is
 * in no graph, and only its operands mean anything. */
typedef struct {
  GHashTable *sketches;      /* of GsNode */
  const GsNode *suppression; /* the first, or NULL */
} GsCut;

GsCut *gs_cut_new (void);
void gs_cut_free (GsCut *cut);

/* @cut and @node may be NULL. */
gboolean gs_cut_has (const GsCut *cut, const GsNode *node);

/* ---- For the formats ---- */

typedef enum { GS_LAYER_SUPPORTED, GS_LAYER_UNSUPPORTED, GS_LAYER_SUPPRESSION } GsLayerKind;

/* Returns the sketch of a layer, or NULL if it is to be built. @cut and operands may be NULL. */
GsNode *gs_cut_sketch (GsCut *cut, GsLayerKind kind, GsNode *const *operands, guint n_operands);
