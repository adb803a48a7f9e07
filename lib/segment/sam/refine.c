/* Prepares a correction. With its memory the model all but ignores a click, so it is asked afresh,
 * as for a picture: with the mask that it had, a point on that, and the clicks. */
#include "segment/sam/layers.h"

#define EMBEDDING "prompt_encoder.mask_embed"
#define MAX_LOGIT 32
#define CELLS_PER_REACH 16

/* The point avoids those to be left out, up to this part of the input's side. */
#define CLEARANCE 0.125

static GsNode *
embed_mask (GsSamBuilder *b, GsNode *x)
{
  for (int i = 1; i <= 2; i++) {
    x = gs_sam_convolve (b, x, gs_sam_layer (b, gs_sam_name (b, EMBEDDING ".conv%d", i)),
        gs_window_square (2, 2, 1, 0), 1);
    x = gs_sam_norm (
        b, x, EMBEDDING, gs_sam_name (b, "layer_norm%d", i), b->config->prompt_epsilon);
    x = gs_sam_activate (b, x, b->config->prompt_activation);
  }
  return gs_sam_linear (b, x, EMBEDDING, "conv3");
}

static double
cell_centre (int y, int x, int channel, const GsShape *shape, gconstpointer data)
{
  return (x + y + 0.5) / (shape->dims[1] * shape->dims[2]);
}

/* From each of @cells, a row or a column, to each token's @coordinate, in the input's sides. */
static GsNode *
square_distances (GsSamBuilder *b, GsShape cells, GsNode *coordinate)
{
  GsGraph *graph = b->graph;
  GsNode *x = gs_build_retype (
      graph, gs_build_reshape (graph, coordinate, GS_SHAPE (GS_SAM_TOKENS)), GS_TYPE_F32);

  x = gs_sam_add (b, gs_sam_tabulate (b, cells, cell_centre, NULL),
      gs_build_unary (graph, GS_UNARY_AFFINE, x, -1.0 / GS_SAM_UNIT, 0));
  return gs_sam_multiply (b, x, x);
}

/* For each cell of the mask, how much of the mask lies around it, and how surely. */
static GsNode *
measure_bulk (GsSamBuilder *b, GsNode *mask)
{
  const int reach = gs_sam_dim (mask, 1) / CELLS_PER_REACH;
  GsNode *x = gs_build_unary (b->graph, GS_UNARY_CLIP, mask, 0, MAX_LOGIT);

  for (int axis = 0; axis < 2; axis++) {
    GsWindow window = gs_window_square (1, 1, 1, 0);

    window.kernel[axis] = 2 * reach + 1;
    window.pad_begin[axis] = window.pad_end[axis] = reach;
    x = gs_build_pool (b->graph, GS_POOL_AVERAGE, x, window);
  }
  return gs_build_select (b->graph, gs_sam_exceeds (b, mask, 0), x, gs_build_scalar (b->graph, 0));
}

/* The index of a cell in the mask's bulk, and well away from every point to be left out. */
static GsNode *
find_anchor (GsSamBuilder *b, GsNode *mask, GsNode *prompt)
{
  GsGraph *graph = b->graph;
  const int side = gs_sam_dim (mask, 1);
  GsNode *kinds =
      gs_build_reshape (graph, GS_SAM_FIELD (b, prompt, kinds), GS_SHAPE (GS_SAM_TOKENS));
  GsNode *x =
      gs_sam_add (b, square_distances (b, GS_SHAPE (1, 1, side, 1), GS_SAM_FIELD (b, prompt, x)),
          square_distances (b, GS_SHAPE (1, side, 1, 1), GS_SAM_FIELD (b, prompt, y)));

  x = gs_build_select (graph,
      gs_build_binary (graph, GS_BINARY_EQUAL, kinds, gs_build_scalar (graph, GS_SAM_OUTSIDE)), x,
      gs_build_scalar (graph, 1));
  x = gs_build_unary (graph, GS_UNARY_SQRT, gs_build_reduce (graph, GS_REDUCE_MIN, x, 3, 1), 0, 0);
  x = gs_sam_multiply (
      b, gs_build_unary (graph, GS_UNARY_CLIP, x, 0, CLEARANCE), measure_bulk (b, mask));
  return gs_build_retype (graph, gs_build_reduce (graph, GS_REDUCE_ARGMAX, x, 1, 2), GS_TYPE_F32);
}

static GsNode *
to_coordinate (GsSamBuilder *b, GsNode *cell, int side)
{
  const float step = (float) GS_SAM_UNIT / side;
  GsNode *x = gs_build_unary (b->graph, GS_UNARY_AFFINE, cell, step, step / 2);

  return gs_build_unary (b->graph, GS_UNARY_ROUND, x, 0, 0);
}

/* Replaces the int at the byte @offset of @prompt. */
static GsNode *
write_field (GsSamBuilder *b, GsNode *prompt, gsize offset, GsNode *value)
{
  guint8 is_field[sizeof (GsSamPrompt) / sizeof (int)] = { FALSE };

  is_field[offset / sizeof (int)] = TRUE;
  return gs_build_select (b->graph,
      gs_build_constant (b->graph, GS_TYPE_BOOL, GS_SHAPE (sizeof is_field), is_field),
      gs_build_retype (b->graph, value, GS_TYPE_I32), prompt);
}

static GsNode *
add_anchor (GsSamBuilder *b, GsNode *mask, GsNode *prompt, GsNode *shows)
{
  GsGraph *graph = b->graph;
  const int side = gs_sam_dim (mask, 1);
  GsNode *index = find_anchor (b, mask, prompt);
  GsNode *row = gs_build_unary (graph, GS_UNARY_AFFINE, index, 1.0 / side, 0.5 / side);

  row = gs_build_unary (graph, GS_UNARY_FLOOR, row, 0, 0);
  GsNode *column = gs_sam_add (b, index, gs_build_unary (graph, GS_UNARY_AFFINE, row, -side, 0));

  prompt = write_field (b, prompt, offsetof (GsSamPrompt, x), to_coordinate (b, column, side));
  prompt = write_field (b, prompt, offsetof (GsSamPrompt, y), to_coordinate (b, row, side));
  return write_field (b, prompt, offsetof (GsSamPrompt, kinds),
      gs_build_select (graph, shows, gs_build_scalar (graph, GS_SAM_INSIDE),
          gs_build_scalar (graph, GS_SAM_NO_TOKEN)));
}

void
gs_sam_build_refine (GsSamBuilder *b)
{
  GsGraph *graph = b->graph;
  GsNode *features = gs_sam_add_features (b, "features", GS_SAM_FEATURES);
  GsNode *prompt = gs_sam_add_prompt (b);
  GsNode *mask =
      gs_graph_add_input (graph, "mask", GS_TYPE_F32, GS_SHAPE (1, 4 * b->grid, 4 * b->grid, 1));

  mask = gs_build_unary (graph, GS_UNARY_CLIP, mask, -MAX_LOGIT, MAX_LOGIT);
  GsNode *shows = gs_sam_exceeds (b, gs_build_reduce (graph, GS_REDUCE_MAX, mask, 1, 2), 0);

  /* The decoder adds what stands for no mask. */
  GsNode *hint = gs_build_binary (graph, GS_BINARY_SUB, embed_mask (b, mask),
      gs_sam_tokens (b, "prompt_encoder.no_mask_embed.weight"));
  gs_graph_add_output (graph, "hinted features", GS_TYPE_F32,
      gs_build_select (graph, shows, gs_sam_add (b, features, hint), features));
  gs_graph_add_output (graph, "anchored prompt", GS_TYPE_I32, add_anchor (b, mask, prompt, shows));
}
