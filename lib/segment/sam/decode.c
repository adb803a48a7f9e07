/* The prompt encoder and the mask decoder: a few tokens and the picture attend to each other, and
 * some of the tokens then become masks. */
#include "segment/sam/layers.h"

#include <math.h>

#define DECODER "mask_decoder"
#define NO_OBJECT_LOGIT (-1024)

/* The model's own tokens. The prompt's follow those of the masks. */
enum { PRESENCE_TOKEN, QUALITY_TOKEN, FIRST_MASK_TOKEN };

static const GsActivation relu = { GS_UNARY_CLIP, 0, INFINITY }, gelu = { GS_UNARY_GELU, 0, 0 };

/* ---- The prompt ---- */

/* Random Fourier features. @x and @y run from -pi to pi, times two, over the picture. */
static GsNode *
encode_places (GsSamBuilder *b, const char *name, GsNode *x, GsNode *y)
{
  GsNode *matrix = gs_sam_tokens (b, name);

  return gs_sam_waves (b,
      gs_sam_add (b, gs_sam_multiply (b, x, gs_build_slice (b->graph, matrix, 2, 0, 1, 1)),
          gs_sam_multiply (b, y, gs_build_slice (b->graph, matrix, 2, 1, 1, 1))));
}

static double
cell_angle (int y, int x, int channel, const GsShape *shape, gconstpointer data)
{
  return 2 * G_PI * ((2.0 * (x + y) + 1) / (shape->dims[1] * shape->dims[2]) - 1);
}

static GsNode *
encode_grid (GsSamBuilder *b)
{
  return encode_places (b, "shared_image_embedding.positional_embedding",
      gs_sam_tabulate (b, GS_SHAPE (1, 1, b->grid, 1), cell_angle, NULL),
      gs_sam_tabulate (b, GS_SHAPE (1, b->grid, 1, 1), cell_angle, NULL));
}

static GsNode *
to_angle (GsSamBuilder *b, GsNode *coordinate)
{
  return gs_build_unary (b->graph, GS_UNARY_AFFINE,
      gs_build_retype (b->graph, coordinate, GS_TYPE_F32), 4 * G_PI / GS_SAM_UNIT, -2 * G_PI);
}

static GsNode *
encode_prompt (GsSamBuilder *b, GsNode *prompt)
{
  GsGraph *graph = b->graph;
  GsNode *kinds = GS_SAM_FIELD (b, prompt, kinds);
  GsNode *places = encode_places (b, "prompt_encoder.shared_embedding.positional_embedding",
      to_angle (b, GS_SAM_FIELD (b, prompt, x)), to_angle (b, GS_SAM_FIELD (b, prompt, y)));
  GsNode *table[] = { gs_sam_tokens (b, "prompt_encoder.not_a_point_embed.weight"),
    gs_sam_tokens (b, "prompt_encoder.point_embed.weight") };

  places = gs_build_select (
      graph, gs_sam_exceeds (b, kinds, GS_SAM_BLANK), places, gs_build_scalar (graph, 0));
  return gs_sam_add (b, places,
      gs_build_gather (graph, gs_build_concat (graph, table, 2, 2),
          gs_build_reshape (graph, kinds, GS_SHAPE (GS_SAM_TOKENS)), 2));
}

/* ---- The transformer ---- */

/* The tokens, or the picture. */
typedef struct {
  GsNode *x, *positions;
  GsNode *is_key;
} Side;

static GsNode *
place (GsSamBuilder *b, const Side *side)
{
  return side->positions ? gs_sam_add (b, side->x, side->positions) : side->x;
}

static GsNode *
attend (GsSamBuilder *b, const char *scope, const char *part, const Side *from, const Side *to)
{
  const char *name = gs_sam_name (b, "%s.%s", scope, part);
  GsNode *queries = gs_sam_linear (b, place (b, from), name, "q_proj");
  GsNode *keys = gs_sam_linear (b, place (b, to), name, "k_proj");
  GsNode *values = gs_sam_linear (b, to->x, name, "v_proj");

  return gs_sam_linear (b,
      gs_sam_attend (b, queries, keys, values, b->config->decoder_heads, to->is_key), name,
      "o_proj");
}

static void
update (GsSamBuilder *b, Side *side, GsNode *change, const char *scope, const char *norm)
{
  side->x = gs_sam_norm (b, gs_sam_add (b, side->x, change), scope, norm, GS_SAM_TOKEN_EPSILON);
}

static void
transform (GsSamBuilder *b, Side *tokens, Side *picture)
{
  const char *root = DECODER ".transformer";

  for (int i = 0; i < b->config->decoder_layers; i++) {
    const char *name = gs_sam_name (b, "%s.layers.%d", root, i);
    const Side bare = { tokens->x, NULL, tokens->is_key };

    if (i == 0)
      tokens->x = gs_sam_norm (b, attend (b, name, "self_attn", &bare, &bare), name, "layer_norm1",
          GS_SAM_TOKEN_EPSILON);
    else
      update (b, tokens, attend (b, name, "self_attn", tokens, tokens), name, "layer_norm1");
    update (b, tokens, attend (b, name, "cross_attn_token_to_image", tokens, picture), name,
        "layer_norm2");
    update (b, tokens, gs_sam_perceptron (b, tokens->x, gs_sam_name (b, "%s.mlp", name), relu),
        name, "layer_norm3");
    update (b, picture, attend (b, name, "cross_attn_image_to_token", picture, tokens), name,
        "layer_norm4");
  }
  update (b, tokens, attend (b, root, "final_attn_token_to_image", tokens, picture), root,
      "layer_norm_final_attn");
}

static Side
list_tokens (GsSamBuilder *b, GsNode *prompt)
{
  GsGraph *graph = b->graph;
  GsNode *parts[] = { gs_sam_tokens (b, DECODER ".obj_score_token.weight"),
    gs_sam_tokens (b, DECODER ".iou_token.weight"),
    gs_sam_tokens (b, DECODER ".mask_tokens.weight"), encode_prompt (b, prompt) };
  GsNode *x = gs_build_concat (graph, parts, G_N_ELEMENTS (parts), 2);
  GsNode *kinds = gs_build_pad (graph, GS_SAM_FIELD (b, prompt, kinds),
      (int[]){ 0, 0, gs_sam_dim (x, 2) - GS_SAM_TOKENS, 0 }, (int[4]){ 0 }, GS_SAM_BLANK);

  return (Side){ x, x, gs_sam_exceeds (b, kinds, GS_SAM_NO_TOKEN) };
}

static Side
describe_picture (GsSamBuilder *b, GsNode *recalled, GsNode *has_no_memory)
{
  GsNode *shift = gs_build_select (b->graph, has_no_memory,
      gs_sam_tokens (b, "no_memory_embedding"), gs_build_scalar (b->graph, 0));

  shift = gs_sam_add (b, shift, gs_sam_tokens (b, "prompt_encoder.no_mask_embed.weight"));
  return (Side){ gs_sam_add (b, recalled, shift), encode_grid (b), NULL };
}

/* ---- Masks ---- */

static GsNode *
upscale (GsSamBuilder *b, GsNode *x, int step, GsNode *detail)
{
  GsGraph *graph = b->graph;
  const char *name = gs_sam_name (b, DECODER ".upscale_conv%d", step);
  const GsSamLayer layer = gs_sam_layer (b, name);

  /* PyTorch has the inputs first here. */
  GsNode *weights = gs_build_transpose (graph, layer.weights, (int[]){ 3, 1, 2, 0 });
  return gs_sam_add (b, detail,
      gs_build_conv (
          graph, GS_OP_DECONV, x, weights, layer.bias, gs_window_square (2, 2, 1, 0), 1));
}

static GsNode *
read_token (GsSamBuilder *b, GsNode *tokens, int index, const char *head)
{
  return gs_sam_perceptron (b, gs_build_slice (b->graph, tokens, 2, index, 1, 1),
      gs_sam_name (b, DECODER ".%s", head), relu);
}

/* A channel of logits for each of @count masks. */
static GsNode *
draw_masks (GsSamBuilder *b, GsNode *tokens, int count, GsNode *picture, GsNode *const *features)
{
  GsGraph *graph = b->graph;
  GsNode *x = upscale (b, picture, 1, features[GS_SAM_DETAIL]);
  g_autoptr (GPtrArray) weights = g_ptr_array_new ();

  x = gs_sam_activate (
      b, gs_sam_norm (b, x, DECODER, "upscale_layer_norm", GS_SAM_PIXEL_EPSILON), gelu);
  x = gs_sam_activate (b, upscale (b, x, 2, features[GS_SAM_FINE_DETAIL]), gelu);
  for (int i = 0; i < count && !graph->error; i++)
    g_ptr_array_add (weights,
        read_token (
            b, tokens, FIRST_MASK_TOKEN + i, gs_sam_name (b, "output_hypernetworks_mlps.%d", i)));
  if (graph->error)
    return NULL;

  const int side = gs_sam_dim (x, 1), depth = gs_sam_channels (x);
  GsNode *mixes = gs_build_concat (graph, (GsNode **) weights->pdata, weights->len, 2);
  GsNode *operands[] = { gs_build_reshape (graph, x, GS_SHAPE (1, side * side, depth)),
    gs_build_reshape (graph, mixes, GS_SHAPE (1, count, depth)) };

  x = gs_build_node (graph, GS_OP_MATMUL, &(GsParams){ .transpose_b = TRUE }, operands, 2, NULL);
  return gs_build_reshape (graph, x, GS_SHAPE (1, side, side, count));
}

/* The share of the first mask that is over @bar. */
static GsNode *
measure (GsSamBuilder *b, GsNode *masks, double bar)
{
  GsNode *x = gs_build_retype (b->graph, gs_sam_exceeds (b, masks, bar), GS_TYPE_F32);
  return gs_build_slice (b->graph, gs_build_reduce (b->graph, GS_REDUCE_MEAN, x, 1, 2), 3, 0, 1, 1);
}

/* Whether the first mask's area depends much on where its edge is drawn. */
static GsNode *
is_unstable (GsSamBuilder *b, GsNode *masks)
{
  const GsSamConfig *config = b->config;
  GsNode *least = gs_build_unary (b->graph, GS_UNARY_AFFINE,
      measure (b, masks, -config->stability_delta), config->stability_threshold, 0);

  return gs_build_binary (
      b->graph, GS_BINARY_LESS, measure (b, masks, config->stability_delta), least);
}

static GsNode *
pick (GsSamBuilder *b, GsNode *x, int axis, GsNode *index)
{
  return gs_build_gather (b->graph, x, gs_build_reshape (b->graph, index, GS_SHAPE (1)), axis);
}

/* The first mask is for prompts that leave no doubt. Of the others, the best is on offer. */
static GsNode *
find_best (GsSamBuilder *b, GsNode *qualities)
{
  GsGraph *graph = b->graph;
  GsNode *others = gs_build_slice (graph, qualities, 3, 1, gs_sam_channels (qualities) - 1, 1);

  return gs_sam_add (b, gs_build_reduce (graph, GS_REDUCE_ARGMAX, others, 3, 1),
      gs_build_constant (graph, GS_TYPE_I32, (GsShape){ 0 }, &(int){ 1 }));
}

void
gs_sam_build_decode (GsSamBuilder *b)
{
  static const char *const names[GS_SAM_N_FEATURES] = { "features", "detail", "fine detail" };
  GsGraph *graph = b->graph;
  GsNode *features[GS_SAM_N_FEATURES];

  for (int i = 0; i < GS_SAM_N_FEATURES; i++)
    features[i] = gs_sam_add_features (b, names[i], i);
  GsNode *recalled = gs_sam_add_features (b, "recalled", GS_SAM_FEATURES);
  GsNode *prompt = gs_sam_add_prompt (b);
  Side tokens = list_tokens (b, prompt);
  GsNode *is_prompted = gs_sam_exceeds (b, GS_SAM_FIELD (b, prompt, is_prompted), 0);
  Side picture = describe_picture (b, recalled, is_prompted);

  transform (b, &tokens, &picture);

  GsNode *presence = read_token (b, tokens.x, PRESENCE_TOKEN, "pred_obj_score_head");
  GsNode *qualities = read_token (b, tokens.x, QUALITY_TOKEN, "iou_prediction_head");
  const int count = gs_sam_channels (qualities);
  GsNode *masks = draw_masks (b, tokens.x, count, picture.x, features);

  GsNode *shows = gs_sam_exceeds (b, presence, 0), *best = find_best (b, qualities);
  GsNode *chosen = gs_build_select (graph, gs_sam_exceeds (b, GS_SAM_FIELD (b, prompt, chooses), 0),
      best, gs_build_constant (graph, GS_TYPE_I32, (GsShape){ 0 }, NULL));
  GsNode *drawn = b->config->checks_stability
      ? gs_build_select (graph, is_unstable (b, masks), best, chosen)
      : chosen;
  GsNode *mask = gs_build_select (
      graph, shows, pick (b, masks, 3, drawn), gs_build_scalar (graph, NO_OBJECT_LOGIT));
  GsNode *token =
      pick (b, gs_build_slice (graph, tokens.x, 2, FIRST_MASK_TOKEN, count, 1), 2, chosen);
  GsNode *pointer = gs_sam_perceptron (b, token, "object_pointer_proj", relu);

  gs_graph_add_output (graph, "mask", GS_TYPE_F32, mask);
  gs_graph_add_output (graph, "presence", GS_TYPE_F32, presence);
  gs_graph_add_output (graph, "memory", GS_TYPE_F32,
      gs_sam_memorise (b, features[GS_SAM_FEATURES], mask, shows, is_prompted));
  gs_graph_add_output (graph, "pointer", GS_TYPE_F32,
      gs_build_select (graph, shows, pointer, gs_sam_tokens (b, "no_object_pointer")));
}
