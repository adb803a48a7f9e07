/* The memory: encoding a mask with its picture's features, and attending to such memories. */
#include "segment/sam/layers.h"

#include <math.h>

#define WAVE_BASE 10000.0
#define POSITION_WEIGHT 0.1
#define MASK_HALVINGS 4

/* ---- Positions ---- */

/* Sines and cosines by turns: of the row in the first half of the channels, then of the column. */
static double
grid_wave (int y, int x, int channel, const GsShape *shape, gconstpointer weight)
{
  const int half = MAX (shape->dims[3] / 2, 1), i = channel % half;
  const double turn = ((channel < half ? y : x) + 1) / (shape->dims[1] + 1e-6);
  const double angle = 2 * G_PI * turn / pow (WAVE_BASE, (double) (i - i % 2) / half);

  return *(const double *) weight * (i % 2 ? cos (angle) : sin (angle));
}

static GsNode *
build_grid_waves (GsSamBuilder *b, int channels, double weight)
{
  return gs_sam_tabulate (b, GS_SHAPE (1, b->grid, b->grid, channels), grid_wave, &weight);
}

/* Rotary positions turn each pair of channels: the first half of the pairs with the column, and the
 * rest with the row. The pairs are laid out as two halves, so that whole vectors change places. */
typedef struct {
  GsNode *cosines, *sines; /* [1, places, 1 or 2, pairs] */
} Rotation;

static double
rotation_wave (int place, int half, int pair, const GsShape *shape, gconstpointer data)
{
  const GsSamBuilder *b = data;
  const int per_axis = MAX (shape->dims[3] / 2, 1);
  const int steps = pair < per_axis ? place % b->grid : place / b->grid;
  const double angle = steps / pow (b->config->rope_theta, (double) (pair % per_axis) / per_axis);

  return shape->dims[2] == 1 ? cos (angle) : half ? sin (angle) : -sin (angle);
}

static Rotation
build_rotation (GsSamBuilder *b, int channels)
{
  const int places = b->grid * b->grid;

  return (Rotation){ gs_sam_tabulate (b, GS_SHAPE (1, places, 1, channels / 2), rotation_wave, b),
    gs_sam_tabulate (b, GS_SHAPE (1, places, 2, channels / 2), rotation_wave, b) };
}

/* @x is one or more grids. */
static GsNode *
rotate (GsSamBuilder *b, GsNode *x, Rotation rotation)
{
  const int places = b->grid * b->grid, channels = gs_sam_channels (x);
  const int grids = gs_sam_dim (x, 1) * gs_sam_dim (x, 2) / places;
  GsNode *pairs = gs_build_reshape (b->graph, x, GS_SHAPE (grids, places, 2, channels / 2));
  GsNode *swapped = gs_build_slice (b->graph, pairs, 2, 1, 2, -1);

  pairs = gs_sam_add (b, gs_sam_multiply (b, pairs, rotation.cosines),
      gs_sam_multiply (b, swapped, rotation.sines));
  return x ? gs_build_reshape (b->graph, pairs, x->shape) : NULL;
}

/* Along axis 0, the even places and then the odd. */
static GsNode *
unzip (GsSamBuilder *b, GsNode *x)
{
  const int count = gs_sam_dim (x, 0);
  GsNode *pairs = gs_build_reshape (b->graph, x, GS_SHAPE (count / 2, 2, gs_sam_channels (x)));

  pairs = gs_build_transpose (b->graph, pairs, (int[]){ 1, 0, 2 });
  return x ? gs_build_reshape (b->graph, pairs, x->shape) : NULL;
}

/* ---- Attention ---- */

static const char *
name_layer (GsSamBuilder *b, int index)
{
  return gs_sam_name (b, "memory_attention.layers.%d", index);
}

static GsSamLayer
load (GsSamBuilder *b, const char *scope, const char *part)
{
  return gs_sam_layer (b, gs_sam_name (b, "%s.%s", scope, part));
}

static GsSamLayer
load_for_rotation (GsSamBuilder *b, const char *scope, const char *part)
{
  const GsSamLayer layer = load (b, scope, part);
  return (GsSamLayer){ unzip (b, layer.weights), unzip (b, layer.bias) };
}

/* With one head, the projection of the values can wait, and join that of the result. The memory's
 * values are then a quarter as wide, and the same for every layer. */
static GsNode *
attend (GsSamBuilder *b, const char *name, GsNode *x, GsNode *keys, GsNode *values, GsNode *is_key,
    Rotation rotation)
{
  GsNode *queries =
      rotate (b, gs_sam_apply (b, x, load_for_rotation (b, name, "q_proj")), rotation);
  const GsSamLayer first = load (b, name, "v_proj"), second = load (b, name, "o_proj");

  return gs_sam_apply (
      b, gs_sam_attend (b, queries, keys, values, 1, is_key), gs_sam_compose (b, first, second));
}

static GsNode *
attend_to_self (GsSamBuilder *b, GsNode *x, int layer, Rotation rotation)
{
  const char *name = gs_sam_name (b, "%s.self_attn", name_layer (b, layer));
  GsNode *y = gs_sam_norm (b, x, name_layer (b, layer), "layer_norm1", GS_SAM_TOKEN_EPSILON);
  GsNode *keys = rotate (b, gs_sam_apply (b, y, load_for_rotation (b, name, "k_proj")), rotation);

  return gs_sam_add (b, x, attend (b, name, y, keys, y, NULL, rotation));
}

GsNode *
gs_sam_make_queries (GsSamBuilder *b, GsNode *features)
{
  const int channels = gs_sam_channels (features);
  GsNode *x = gs_sam_add (b, features, build_grid_waves (b, channels, POSITION_WEIGHT));

  return attend_to_self (b, x, 0, build_rotation (b, channels));
}

/* An object's memories and pointers, each as a list of tokens. */
enum { MEMORIES, POINTERS, N_KINDS };
typedef struct {
  GsNode *values[N_KINDS], *placed[N_KINDS], *is_filled[N_KINDS];
} Bank;

/* @x is [1, places, tokens of a place, channels], and @codes are added to it. */
static void
fill_bank (GsSamBuilder *b, Bank *bank, int kind, GsNode *x, GsNode *codes, GsNode *times)
{
  GsGraph *graph = b->graph;
  const int places = gs_sam_dim (x, 1), each = gs_sam_dim (x, 2);
  const GsShape list = GS_SHAPE (1, 1, places * each, gs_sam_channels (x));
  GsNode *filled = gs_build_reshape (graph, gs_sam_exceeds (b, times, -1), GS_SHAPE (places, 1));

  bank->values[kind] = gs_build_reshape (graph, x, list);
  bank->placed[kind] = gs_build_reshape (graph, codes ? gs_sam_add (b, x, codes) : x, list);
  bank->is_filled[kind] = gs_build_reshape (
      graph, gs_build_expand (graph, filled, GS_SHAPE (places, each)), GS_SHAPE (places * each));
}

static double
age_frequency (int y, int x, int channel, const GsShape *shape, gconstpointer data)
{
  const GsSamConfig *config = data;
  return pow (WAVE_BASE, (double) (channel % 2 - channel) / shape->dims[3]) /
      (config->n_pointers - 1);
}

static GsNode *
encode_ages (GsSamBuilder *b, GsNode *ages, int channels)
{
  GsNode *frequencies =
      gs_sam_tabulate (b, GS_SHAPE (1, 1, 1, channels / 2), age_frequency, b->config);

  ages = gs_build_reshape (b->graph, ages, GS_SHAPE (1, gs_sam_dim (ages, 0), 1, 1));
  return gs_sam_apply (b, gs_sam_waves (b, gs_sam_multiply (b, ages, frequencies)),
      gs_sam_layer (b, "temporal_positional_encoding_projection_layer"));
}

static Bank
add_bank (GsSamBuilder *b, int channels)
{
  GsGraph *graph = b->graph;
  GsNode *codes = gs_sam_tokens (b, "memory_temporal_positional_encoding");
  const int n = b->config->n_memories, n_pointers = gs_sam_count_pointers (b->config);
  const int width = gs_sam_channels (codes), places = b->grid * b->grid;
  GsNode *memories = gs_graph_add_input (
      graph, "memories", GS_TYPE_F32, GS_SHAPE (1, n * b->grid, b->grid, width));
  GsNode *pointers =
      gs_graph_add_input (graph, "pointers", GS_TYPE_F32, GS_SHAPE (1, n_pointers, 1, channels));
  GsNode *times =
      gs_graph_add_input (graph, "times", GS_TYPE_I32, GS_SHAPE (1, 1, 1, n + n_pointers));
  Bank bank;

  times = gs_build_reshape (graph, times, GS_SHAPE (n + n_pointers));
  GsNode *indices = gs_build_slice (graph, times, 0, 0, n, 1);
  GsNode *ages = gs_build_slice (graph, times, 0, n, n_pointers, 1);

  codes = gs_build_gather (
      graph, gs_build_reshape (graph, codes, GS_SHAPE (1, n, 1, width)), indices, 1);
  codes = gs_sam_add (b, codes,
      gs_build_reshape (graph, build_grid_waves (b, width, 1), GS_SHAPE (1, 1, places, width)));
  fill_bank (b, &bank, MEMORIES, gs_build_reshape (graph, memories, GS_SHAPE (1, n, places, width)),
      codes, indices);
  fill_bank (b, &bank, POINTERS,
      gs_build_reshape (graph, pointers, GS_SHAPE (1, n_pointers, channels / width, width)),
      b->config->times_pointers ? encode_ages (b, ages, channels) : NULL, ages);
  return bank;
}

void
gs_sam_build_recall (GsSamBuilder *b)
{
  GsGraph *graph = b->graph;
  GsNode *x = gs_sam_add_features (b, "queries", GS_SAM_QUERIES);
  const Rotation rotation = build_rotation (b, gs_sam_channels (x));
  const Bank bank = add_bank (b, gs_sam_channels (x));
  GsNode *values = gs_build_concat (graph, bank.values, N_KINDS, 2);
  GsNode *is_key = gs_build_concat (graph, bank.is_filled, N_KINDS, 0);

  for (int i = 0; i < b->config->memory_layers; i++) {
    const char *layer = name_layer (b, i), *name = gs_sam_name (b, "%s.cross_attn_image", layer);
    const GsSamLayer to_keys = load_for_rotation (b, name, "k_proj");
    GsNode *keys[] = { rotate (b, gs_sam_apply (b, bank.placed[MEMORIES], to_keys), rotation),
      gs_sam_apply (b, bank.placed[POINTERS], to_keys) };

    if (i > 0)
      x = attend_to_self (b, x, i, rotation);
    GsNode *y = gs_sam_norm (b, x, layer, "layer_norm2", GS_SAM_TOKEN_EPSILON);
    x = gs_sam_add (b, x,
        attend (b, name, y, gs_build_concat (graph, keys, N_KINDS, 2), values, is_key, rotation));

    y = gs_sam_norm (b, x, layer, "layer_norm3", GS_SAM_TOKEN_EPSILON);
    y = gs_sam_activate (b, gs_sam_linear (b, y, layer, "linear1"), b->config->memory_activation);
    x = gs_sam_add (b, x, gs_sam_linear (b, y, layer, "linear2"));
  }
  gs_graph_add_output (graph, "recalled", GS_TYPE_F32,
      gs_sam_norm (b, x, "memory_attention", "layer_norm", GS_SAM_TOKEN_EPSILON));
}

/* ---- Encoding ---- */

static GsNode *
shrink_mask (GsSamBuilder *b, GsNode *x)
{
  const GsWindow window = gs_window_square (1, 2, 1, b->config->downsampler_padding);

  for (int i = 0; i < MASK_HALVINGS; i++) {
    const char *name = gs_sam_name (b, "memory_encoder.mask_downsampler.layers.%d", i);

    x = gs_sam_convolve (b, x, load (b, name, "conv"), window, 1);
    x = gs_sam_norm (b, x, name, "layer_norm", GS_SAM_PIXEL_EPSILON);
    x = gs_sam_activate (b, x, b->config->downsampler_activation);
  }
  return gs_sam_linear (b, x, "memory_encoder.mask_downsampler", "final_conv");
}

static GsNode *
fuse (GsSamBuilder *b, GsNode *x, int index)
{
  const char *name = gs_sam_name (b, "memory_encoder.memory_fuser.layers.%d", index);
  GsNode *y = gs_sam_convolve (b, x, load (b, name, "depthwise_conv"),
      gs_window_square (1, 1, 1, b->config->fuser_padding), gs_sam_channels (x));

  y = gs_sam_norm (b, y, name, "layer_norm", GS_SAM_PIXEL_EPSILON);
  y = gs_sam_activate (
      b, gs_sam_linear (b, y, name, "pointwise_conv1"), b->config->fuser_activation);
  y = gs_sam_linear (b, y, name, "pointwise_conv2");
  return gs_sam_add (
      b, x, gs_sam_multiply (b, y, gs_sam_tokens (b, gs_sam_name (b, "%s.scale", name))));
}

GsNode *
gs_sam_memorise (
    GsSamBuilder *b, GsNode *features, GsNode *mask, GsNode *shows, GsNode *is_prompted)
{
  GsGraph *graph = b->graph;
  const GsSamConfig *config = b->config;
  GsNode *x = gs_build_bilinear (graph, mask, b->size, b->size);

  x = gs_build_select (graph, is_prompted,
      gs_build_retype (graph, gs_sam_exceeds (b, x, 0), GS_TYPE_F32),
      gs_build_unary (graph, GS_UNARY_SIGMOID, x, 0, 0));
  x = gs_build_unary (graph, GS_UNARY_AFFINE, x, config->mask_scale, config->mask_bias);
  x = shrink_mask (b, x);
  x = gs_sam_add (b, x, gs_sam_linear (b, features, "memory_encoder", "feature_projection"));
  for (int i = 0; i < config->fuser_layers; i++)
    x = fuse (b, x, i);
  x = gs_sam_linear (b, x, "memory_encoder", "projection");
  if (!config->marks_occlusion)
    return x;
  return gs_sam_add (b, x,
      gs_build_select (graph, shows, gs_build_scalar (graph, 0),
          gs_sam_tokens (b, "occlusion_spatial_embedding_parameter")));
}
