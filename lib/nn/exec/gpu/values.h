/* What is known of each node: what kind of work it is, where it is placed, and what it costs. */
#pragma once

#include "nn/exec/gpu/target.h"

/* How many of a window's taps appear in the code, rather than in turns of a loop. */
#define GS_UNROLLED_TAPS 49

typedef enum {
  GS_ROLE_LEAF,       /* an input or a constant */
  GS_ROLE_EXPRESSION, /* any one quad can be computed alone */
  GS_ROLE_PRODUCT,    /* see product.h */
  GS_ROLE_LINE,       /* a team of threads works along an axis */
  GS_ROLE_RANKING,    /* a TOP_K, which is always stored */
  GS_ROLE_ATTENTION,  /* always stored too */
  GS_ROLE_MEAN,       /* one row an item: the mean or sum of each channel */
  GS_ROLE_DENSE,      /* one row an item: a convolution of one pixel */
} GsRole;

typedef enum {
  GS_PLACE_INLINE,  /* computed where it is read */
  GS_PLACE_LOCAL,   /* a row that each reading group first computes into its local memory */
  GS_PLACE_ARENA,   /* stored */
  GS_PLACE_WEIGHTS, /* a constant */
} GsPlace;

/* The price of getting one quad of a tensor. */
typedef struct {
  float work;       /* in loads */
  int size;         /* of the code, in loads and operators */
  int vector_quads; /* local memory for the vectors that it reads */
  int vector_bytes; /* read by each group to compute those */
} GsCost;

typedef struct {
  GsRole role;
  GsPlace place;
  int items;          /* the graph's batch if it depends on an input, and else 1 */
  GsCost cost;        /* of computing it; for a product or line, of its ending alone */
  gboolean in_ending; /* it is a step's core, or lies between that and the stored result */
  gboolean absorbed;  /* a normalisation that its readers' products do; it is read as its operand */
  const GsNode *core; /* if stored: what its step runs, if no expression; perhaps itself */
  const GsNode *mean; /* if stored: a mean whose partial sums its step might make as well */
  GSList *users;

  /* Set by the schedule. */
  guint block;      /* in the arena */
  guint sums_block; /* a mean's partial sums */
  int parts;        /* how many of those there are */
} GsValue;

void gs_values_free (GsValue *values, guint n_values);

/* The price of reading a quad of @node, wherever it is placed. */
GsCost gs_values_read_cost (const GsValue *values, const GsNode *node);

/* Whether every eight channels of @node are 16 aligned bytes of a tensor that is stored in fp16, or
 * are padding, so that they can be copied as they are. */
gboolean gs_values_has_addresses (
    const GsTarget *target, const GsValue *values, const GsNode *node);

/* Adds the price of reading @part so many @times. */
void gs_cost_add (GsCost *total, GsCost part, float times);

/* How many terms make each quad of a mean, once it is scheduled, or of a dense layer. */
int gs_values_count_terms (const GsValue *values, const GsNode *vector);

/* Whether each quad of @node depends on just the same quad of @operand. */
gboolean gs_node_is_aligned (const GsNode *node, const GsNode *operand);

/* Whether @node only moves elements, and breaks quads up to do so. */
gboolean gs_node_mixes_lanes (const GsNode *node);
