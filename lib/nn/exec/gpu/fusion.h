/* Decides which tensors are stored. Each stored tensor is one step; every other node is computed
 * inside the steps that need it. */
#pragma once

#include "nn/exec/gpu/tiling.h"

typedef enum {
  GS_ROLE_LEAF,       /* an input or a constant */
  GS_ROLE_EXPRESSION, /* any one quad can be computed alone */
  GS_ROLE_PRODUCT,    /* see product.h */
  GS_ROLE_LINE,       /* a team of threads works along an axis */
  GS_ROLE_RANKING,    /* a TOP_K, which is always stored */
  GS_ROLE_MEAN,       /* one row an item: the mean or sum of each channel */
  GS_ROLE_DENSE,      /* one row an item: a convolution of one pixel */
} GsRole;

typedef enum {
  GS_PLACE_INLINE,  /* computed where it is read */
  GS_PLACE_LOCAL,   /* a row that each reading group first computes into its local memory */
  GS_PLACE_ARENA,   /* stored */
  GS_PLACE_WEIGHTS, /* a constant */
} GsPlace;

/* What is known of a node. */
typedef struct {
  GsRole role;
  GsPlace place;
  int items;          /* the graph's batch if it depends on an input, and else 1 */
  GsCost cost;        /* of computing it; for a product or line, of its ending alone */
  gboolean in_ending; /* it is a step's core, or lies between that and the stored result */
  const GsNode *core; /* if stored: the product or line that its step runs, perhaps itself */
  const GsNode *mean; /* if stored: a mean whose partial sums its step might make as well */
  GSList *users;

  /* Set by the schedule. */
  guint block;      /* in the arena */
  guint sums_block; /* a mean's partial sums, or a split product's */
  int parts;        /* how many of those there are */
} GsValue;

/* Returns a value for each node, by id. */
GsValue *gs_fuse (const GsGraph *graph, const GsTarget *target);
void gs_values_free (GsValue *values, guint n_values);

/* The price of reading a quad of @node, wherever it is placed. */
GsCost gs_values_read_cost (const GsValue *values, const GsNode *node);

/* For the step that completes @root. @core is its product or line, or NULL. */
GsDuties gs_values_get_duties (const GsValue *values, const GsNode *core, const GsNode *root);

/* Whether each quad of @node depends on just the same quad of @operand. */
gboolean gs_node_is_aligned (const GsNode *node, const GsNode *operand);

/* Whether @node only moves elements; and whether it then breaks quads up. */
gboolean gs_node_moves (const GsNode *node);
gboolean gs_node_mixes_lanes (const GsNode *node);

/* How many of a window's @taps appear in the code, rather than in turns of a loop. */
#define GS_UNROLLED_TAPS 49
