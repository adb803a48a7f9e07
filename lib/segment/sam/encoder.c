/* The image encoder: Hiera, a transformer of windows in four stages, and a feature pyramid. */
#include "segment/sam/layers.h"

#define BACKBONE "vision_encoder.backbone"
#define PATCH_STRIDE 4

static const int rows_and_windows[] = { 0, 2, 1, 3, 4 };

/* ---- Patches ---- */

static GsNode *
load_positions (GsSamBuilder *b, const char *name, int channels)
{
  GsNode *x = gs_weights_build (b->file, b->graph, name);

  x = gs_build_reshape (b->graph, x, GS_SHAPE (1, channels, gs_sam_dim (x, 2), gs_sam_dim (x, 3)));
  return gs_build_transpose (b->graph, x, (int[]){ 0, 2, 3, 1 });
}

static GsNode *
enlarge (GsSamBuilder *b, GsNode *x, int rows, int columns)
{
  GsResizeAxis axes[] = { { .size = rows }, { .size = columns } };

  for (int i = 0; i < 2; i++) {
    const double scale = (double) gs_sam_dim (x, 1 + i) / axes[i].size;
    axes[i] =
        (GsResizeAxis){ axes[i].size, scale, (scale - 1) / 2, GS_FILTER_CUBIC, .cubic_a = -0.75 };
  }
  return gs_sam_evaluate (b, gs_build_resize (b->graph, x, axes[0], axes[1]));
}

/* Each patch's position is a coarse grid, enlarged, plus a window's, repeated. */
static GsNode *
embed_patches (GsSamBuilder *b, GsNode *picture)
{
  GsGraph *graph = b->graph;
  const int side = b->size / PATCH_STRIDE, channels = b->config->widths[0];
  const int *pad = b->config->patch_padding, window = b->config->windows[0];
  const GsWindow patches = { { 0 }, { PATCH_STRIDE, PATCH_STRIDE }, { 1, 1 }, { pad[0], pad[1] },
    { pad[0], pad[1] } };
  GsNode *x = gs_sam_convolve (
      b, picture, gs_sam_layer (b, BACKBONE ".patch_embed.projection"), patches, 1);
  GsNode *whole = load_positions (b, BACKBONE ".pos_embed", channels);
  GsNode *tile = load_positions (b, BACKBONE ".pos_embed_window", channels);

  whole = enlarge (b, enlarge (b, whole, side, gs_sam_dim (whole, 2)), side, side);
  whole = gs_build_reshape (
      graph, whole, GS_SHAPE (side / window, window, side / window, window * channels));
  tile = gs_build_reshape (graph, tile, GS_SHAPE (1, window, 1, window * channels));
  whole = gs_sam_evaluate (b, gs_sam_add (b, whole, tile));
  return gs_sam_add (b, x, gs_build_reshape (graph, whole, GS_SHAPE (1, side, side, channels)));
}

/* ---- Blocks ---- */

/* Pads the picture to whole windows, and makes those a batch. */
static GsNode *
split_windows (GsSamBuilder *b, GsNode *x, int window)
{
  const int side = gs_sam_dim (x, 1), channels = gs_sam_channels (x);
  const int count = (side + window - 1) / window, pad = count * window - side;

  x = gs_build_pad (b->graph, x, (int[4]){ 0 }, (int[]){ 0, pad, pad, 0 }, 0);
  x = gs_build_reshape (b->graph, x, GS_SHAPE (count, window, count, window, channels));
  x = gs_build_transpose (b->graph, x, rows_and_windows);
  return gs_build_reshape (b->graph, x, GS_SHAPE (count * count, window, window, channels));
}

static GsNode *
join_windows (GsSamBuilder *b, GsNode *x, int side)
{
  const int window = gs_sam_dim (x, 1), channels = gs_sam_channels (x);
  const int count = (side + window - 1) / window;

  x = gs_build_reshape (b->graph, x, GS_SHAPE (count, count, window, window, channels));
  x = gs_build_transpose (b->graph, x, rows_and_windows);
  x = gs_build_reshape (b->graph, x, GS_SHAPE (1, count * window, count * window, channels));
  return gs_build_slice (b->graph, gs_build_slice (b->graph, x, 1, 0, side, 1), 2, 0, side, 1);
}

static GsNode *
halve (GsSamBuilder *b, GsNode *x)
{
  return gs_build_pool (b->graph, GS_POOL_MAX, x, gs_window_square (2, 2, 1, 0));
}

/* The block that @opens a stage halves the picture, within the windows of the stage before. */
static GsNode *
build_block (GsSamBuilder *b, GsNode *x, int index, int stage, gboolean opens)
{
  const GsSamConfig *config = b->config;
  const char *name = gs_sam_name (b, BACKBONE ".blocks.%d", index);
  const int width = config->widths[stage];
  const int window = config->is_global[index] ? gs_sam_dim (x, 1) : config->windows[stage - opens];
  GsNode *y = gs_sam_norm (b, x, name, "layer_norm1", config->epsilon), *parts[3];

  if (opens)
    x = halve (b, gs_sam_linear (b, y, name, "proj"));
  y = gs_sam_linear (b, split_windows (b, y, window), name, "attn.qkv");
  if (y && gs_sam_channels (y) != 3 * width)
    return gs_graph_fail (b->graph, GS_ERROR_INVALID, "its width is not %d", width);
  for (int i = 0; i < 3; i++)
    parts[i] = gs_build_slice (b->graph, y, 3, i * width, width, 1);
  y = gs_sam_attend (
      b, opens ? halve (b, parts[0]) : parts[0], parts[1], parts[2], config->heads[stage], NULL);
  x = gs_sam_add (
      b, x, gs_sam_linear (b, join_windows (b, y, gs_sam_dim (x, 1)), name, "attn.proj"));

  y = gs_sam_norm (b, x, name, "layer_norm2", config->epsilon);
  return gs_sam_add (
      b, x, gs_sam_perceptron (b, y, gs_sam_name (b, "%s.mlp", name), config->encoder_activation));
}

/* ---- The pyramid ---- */

static GsSamLayer
load_lateral (GsSamBuilder *b, int stage)
{
  return gs_sam_layer (
      b, gs_sam_name (b, "vision_encoder.neck.convs.%d", GS_SAM_STAGES - 1 - stage));
}

static GsNode *
build_level (GsSamBuilder *b, GsNode *const *stages, int stage)
{
  GsNode *x = gs_sam_apply (b, stages[stage], load_lateral (b, stage));
  const GsResizeAxis doubled = { gs_sam_dim (x, 1), 0.5, 0, .filter = GS_FILTER_NEAREST };

  if (stage + 1 == GS_SAM_STAGES || !b->config->is_top_down[stage])
    return x;
  return gs_sam_add (
      b, x, gs_build_resize (b->graph, build_level (b, stages, stage + 1), doubled, doubled));
}

/* The decoder narrows these levels at once, so their full width need never exist. */
static GsNode *
build_detail (GsSamBuilder *b, GsNode *const *stages, int stage)
{
  const GsSamLayer narrowing = gs_sam_layer (b, gs_sam_name (b, "mask_decoder.conv_s%d", stage));

  if (b->config->is_top_down[stage])
    return gs_sam_apply (b, build_level (b, stages, stage), narrowing);
  return gs_sam_apply (b, stages[stage], gs_sam_compose (b, load_lateral (b, stage), narrowing));
}

void
gs_sam_build_encoder (GsSamBuilder *b)
{
  GsGraph *graph = b->graph;
  GsNode *stages[GS_SAM_STAGES];
  GsNode *x = gs_graph_add_input (graph, "picture", GS_TYPE_F32, GS_SHAPE (1, b->size, b->size, 3));
  int index = 0;

  x = embed_patches (b, x);
  for (int stage = 0; stage < GS_SAM_STAGES; stage++) {
    for (int i = 0; i < b->config->blocks[stage]; i++)
      x = build_block (b, x, index++, stage, stage > 0 && i == 0);
    stages[stage] = x;
  }
  if (gs_weights_contain (b->file, gs_sam_name (b, BACKBONE ".blocks.%d.attn.qkv.weight", index)))
    gs_graph_fail (graph, GS_ERROR_INVALID, "it has more than %d blocks", index);

  GsNode *features = build_level (b, stages, 2);
  gs_graph_add_output (graph, "features", GS_TYPE_F32, features);
  gs_graph_add_output (graph, "detail", GS_TYPE_F32, build_detail (b, stages, 1));
  gs_graph_add_output (graph, "fine detail", GS_TYPE_F32, build_detail (b, stages, 0));
  gs_graph_add_output (graph, "queries", GS_TYPE_F32, gs_sam_make_queries (b, features));
}
