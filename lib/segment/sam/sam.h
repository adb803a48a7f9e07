/* SAM 2 as four graphs, built from the publisher's weights. The network's own graph encodes a
 * picture, once for all objects. For each object, the second lets those features attend to its
 * memory, and the third decodes its mask and encodes that as a new memory. The fourth is for
 * corrections.
 *
 * Every port is [1, rows, columns, channels]. The grid is a sixteenth of the input. */
#pragma once

#include "segment/model/model.h"
#include "segment/model/network.h"
#include "segment/sam/config.h"

/* The network's further graphs. */
enum { GS_SAM_RECALL, GS_SAM_DECODE, GS_SAM_REFINE };

/* The first graph's outputs, and likewise the first inputs of GS_SAM_DECODE. */
enum {
  GS_SAM_FEATURES, /* on the grid */
  GS_SAM_DETAIL,   /* twice as fine */
  GS_SAM_FINE_DETAIL,
  GS_SAM_QUERIES, /* the features, made ready to meet a memory */
  GS_SAM_N_FEATURES = GS_SAM_QUERIES,
};

/* The inputs of GS_SAM_RECALL, whose one output is GS_SAM_RECALLED. */
enum {
  GS_SAM_RECALL_QUERIES,
  GS_SAM_RECALL_MEMORIES, /* config.n_memories grids, one below another, in any order */
  GS_SAM_RECALL_POINTERS, /* a row for each, in any order */
  /* Whole numbers: the time code of each memory, and then the age of each pointer in frames. One
   * that is negative marks an empty place. A memory from n frames ago has the code n - 1, and a
   * prompted one has the last code. */
  GS_SAM_RECALL_TIMES,
};

/* The other inputs of GS_SAM_DECODE, and its outputs. */
enum {
  GS_SAM_RECALLED = GS_SAM_N_FEATURES, /* or, with no memory, the features again */
  GS_SAM_PROMPT,                       /* a GsSamPrompt */
};
enum {
  GS_SAM_MASK,     /* logits, as fine as the finest detail */
  GS_SAM_PRESENCE, /* one logit: whether the object shows */
  GS_SAM_MEMORY,
  GS_SAM_POINTER,
};

/* The inputs of GS_SAM_REFINE. Its outputs are the first two again, for GS_SAM_DECODE to correct
 * the mask with. It fills in the prompt's first token, with a point on the mask. */
enum { GS_SAM_REFINE_FEATURES, GS_SAM_REFINE_PROMPT, GS_SAM_REFINE_MASK };

/* Of a prompt: 16 points, a box's corners, and the blank that ends it. */
#define GS_SAM_TOKENS 19

/* The input's side, in a prompt's coordinates. */
#define GS_SAM_UNIT (1 << 20)

typedef enum {
  GS_SAM_NO_TOKEN = -1,
  GS_SAM_BLANK,
  GS_SAM_OUTSIDE,
  GS_SAM_INSIDE,
  GS_SAM_TOP_LEFT,
  GS_SAM_BOTTOM_RIGHT,
} GsSamToken;

typedef struct {
  int x[GS_SAM_TOKENS], y[GS_SAM_TOKENS], kinds[GS_SAM_TOKENS];
  int chooses;     /* the best of several masks is taken */
  int is_prompted; /* no memory has been recalled, and the mask is remembered as certain */
} GsSamPrompt;

/* The prompted frames that an object remembers. They take the places of its oldest recent ones. */
static inline int
gs_sam_count_prompted (const GsSamConfig *config)
{
  return (config->n_memories + 1) / 2;
}

/* Those frames' pointers have places of their own. */
static inline int
gs_sam_count_pointers (const GsSamConfig *config)
{
  return gs_sam_count_prompted (config) + config->n_pointers - 1;
}

/* Reads the config.json beside the weights at @path. @identity is set to a digest of it. */
GsSamConfig *gs_sam_config_load (const char *path, char **identity, GError **error);

/* For a model that has such a config. It sets all but the decoder. */
GsNetwork *gs_sam_prepare (const GsModel *model, const GsModelOverrides *overrides, GError **error);
