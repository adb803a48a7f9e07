#include "segment/sam/config.h"

#include "base/escape.h"

#include <math.h>

/* The first error sticks. */
typedef struct {
  const GsItem *section;
  GError *error;
} Reader;

static void
refuse (Reader *reader, const char *key, const char *wanted)
{
  if (!reader->error)
    g_set_error (&reader->error, GS_ERROR, GS_ERROR_UNSUPPORTED, "%s must be %s", key, wanted);
}

static int
to_integer (Reader *reader, const char *key, const GsItem *item, int low, int high)
{
  const double value = gs_item_number (item, NAN);

  if (value >= low && value <= high && value == floor (value))
    return (int) value;

  g_autofree char *wanted =
      low == high ? g_strdup_printf ("%d", low) : g_strdup_printf ("from %d to %d", low, high);
  refuse (reader, key, wanted);
  return low;
}

static int
read_integer (Reader *reader, const char *key, int usual, int low, int high)
{
  const GsItem *item = gs_item_find (reader->section, key);
  return item ? to_integer (reader, key, item, low, high) : usual;
}

static double
read_real (Reader *reader, const char *key, double usual)
{
  const GsItem *item = gs_item_find (reader->section, key);
  const double value = item ? gs_item_number (item, NAN) : usual;

  if (fabs (value) <= 1e9)
    return value;
  refuse (reader, key, "a number of at most 1e9");
  return usual;
}

static gboolean
read_flag (Reader *reader, const char *key)
{
  return gs_item_flag (gs_item_find (reader->section, key), TRUE);
}

/* NULL where it is left to its default. */
static const GsItem *
find_list (Reader *reader, const char *key)
{
  const GsItem *list = gs_item_find (reader->section, key);

  if (!list || !list->text)
    return list;
  if (!g_str_equal (list->text, "null"))
    refuse (reader, key, "a list");
  return NULL;
}

/* @values start as the usual ones. */
static void
read_list (Reader *reader, const char *key, int *values, guint count, int low, int high)
{
  const GsItem *list = find_list (reader, key);

  if (list && gs_item_n_children (list) != count)
    refuse (reader, key, count == 2 ? "a list of two" : "a list of four");
  for (guint i = 0; list && i < count; i++)
    values[i] = to_integer (reader, key, gs_item_child (list, i), low, high);
}

/* A list of indices into @members, which start as the usual ones. */
static void
read_set (Reader *reader, const char *key, gboolean *members, int count)
{
  const GsItem *list = find_list (reader, key);

  for (int i = 0; list && i < count; i++)
    members[i] = FALSE;
  for (guint i = 0; i < gs_item_n_children (list); i++)
    members[to_integer (reader, key, gs_item_child (list, i), 0, count - 1)] = TRUE;
}

static GsActivation
read_activation (Reader *reader, const char *key, const char *usual)
{
  const GsItem *item = gs_item_find (reader->section, key);
  const char *name = item ? gs_item_text (item) : usual;

  if (g_str_equal (name, "relu"))
    return (GsActivation){ GS_UNARY_CLIP, 0, INFINITY };
  if (!g_str_equal (name, "gelu"))
    refuse (reader, key, "gelu or relu");
  return (GsActivation){ GS_UNARY_GELU, 0, 0 };
}

static void
read_backbone (GsSamConfig *self, Reader *reader)
{
  read_list (reader, "blocks_per_stage", self->blocks, GS_SAM_STAGES, 1, GS_SAM_MAX_BLOCKS / 2);
  if (self->blocks[0] + self->blocks[1] + self->blocks[2] + self->blocks[3] > GS_SAM_MAX_BLOCKS)
    refuse (reader, "blocks_per_stage", "at most " G_STRINGIFY (GS_SAM_MAX_BLOCKS) " in all");
  read_list (reader, "embed_dim_per_stage", self->widths, GS_SAM_STAGES, 1, 1 << 14);
  read_list (reader, "num_attention_heads_per_stage", self->heads, GS_SAM_STAGES, 1, 256);
  read_list (reader, "window_size_per_stage", self->windows, GS_SAM_STAGES, 1, 64);
  for (int stage = 0; stage + 1 < GS_SAM_STAGES; stage++) {
    if (self->windows[stage] % 2)
      refuse (reader, "window_size_per_stage", "even, but for the last");
  }
  read_set (reader, "global_attention_blocks", self->is_global, GS_SAM_MAX_BLOCKS);
  read_list (reader, "patch_padding", self->patch_padding, 2, 0, 16);
  read_list (reader, "patch_stride", (int[2]){ 0 }, 2, 4, 4);
  read_list (reader, "query_stride", (int[2]){ 0 }, 2, 2, 2);
  read_integer (reader, "num_query_pool_stages", 3, 3, 3);
  self->epsilon = read_real (reader, "layer_norm_eps", 1e-6);
  self->encoder_activation = read_activation (reader, "hidden_act", "gelu");
}

static void
read_memory (GsSamConfig *self, Reader *reader)
{
  self->n_memories = read_integer (reader, "num_maskmem", 7, 2, GS_SAM_MAX_MEMORIES);
  self->n_pointers =
      read_integer (reader, "max_object_pointers_in_encoder", 16, 2, GS_SAM_MAX_POINTERS);
  self->memory_layers = read_integer (reader, "memory_attention_num_layers", 4, 1, 32);
  read_integer (reader, "memory_attention_num_attention_heads", 1, 1, 1);
  self->fuser_layers = read_integer (reader, "memory_fuser_num_layers", 2, 0, 32);
  self->fuser_padding = read_integer (reader, "memory_fuser_padding", 3, 0, 16);
  self->downsampler_padding = read_integer (reader, "mask_downsampler_padding", 1, 0, 16);
  read_integer (reader, "mask_downsampler_stride", 2, 2, 2);
  read_integer (reader, "mask_downsampler_total_stride", 16, 16, 16);
  self->mask_scale = read_real (reader, "sigmoid_scale_for_mem_enc", 20);
  self->mask_bias = read_real (reader, "sigmoid_bias_for_mem_enc", -10);
  self->marks_occlusion = read_flag (reader, "enable_occlusion_spatial_embedding");
  self->times_pointers = read_flag (reader, "enable_temporal_pos_encoding_for_object_pointers");
  self->memory_activation =
      read_activation (reader, "memory_attention_feed_forward_hidden_act", "relu");
  self->fuser_activation = read_activation (reader, "memory_fuser_hidden_act", "gelu");
  self->downsampler_activation = read_activation (reader, "mask_downsampler_hidden_act", "gelu");

  /* transformers 5 saves it in a section of its own. */
  self->rope_theta = read_real (reader, "memory_attention_rope_theta", 10000);
  reader->section = gs_item_find (reader->section, "rope_parameters");
  self->rope_theta = read_real (reader, "rope_theta", self->rope_theta);
  if (self->rope_theta < 1)
    refuse (reader, "rope_theta", "at least 1");
}

static void
read_decoder (GsSamConfig *self, Reader *reader)
{
  self->offers_choice = read_flag (reader, "multimask_output_in_sam");
  self->offers_choice_in_tracking = read_flag (reader, "multimask_output_for_tracking");
  self->choice_min_points = read_integer (reader, "multimask_min_pt_num", 0, 0, G_MAXINT);
  self->choice_max_points = read_integer (reader, "multimask_max_pt_num", 1, 0, G_MAXINT);

  reader->section = gs_item_find (reader->section, "mask_decoder_config");
  self->decoder_layers = read_integer (reader, "num_hidden_layers", 2, 1, 32);
  self->decoder_heads = read_integer (reader, "num_attention_heads", 8, 1, 256);
  self->checks_stability = read_flag (reader, "dynamic_multimask_via_stability");
  self->stability_delta = read_real (reader, "dynamic_multimask_stability_delta", 0.05);
  self->stability_threshold = read_real (reader, "dynamic_multimask_stability_thresh", 0.98);
}

gboolean
gs_sam_config_read (GsSamConfig *self, const GsItem *document, GError **error)
{
  const char *type = gs_item_text (gs_item_find (document, "model_type"));
  Reader reader = { document, NULL };

  if (!g_str_equal (type, "sam2_video")) {
    g_autofree char *shown = gs_printable (type, -1);
    return gs_fail (error, GS_ERROR_UNSUPPORTED,
        "model_type is '%s', and only SAM 2 ('sam2_video') is read from safetensors; export other "
        "models to ONNX",
        shown);
  }

  *self = (GsSamConfig){
    .blocks = { 1, 2, 7, 2 },
    .widths = { 96, 192, 384, 768 },
    .heads = { 1, 2, 4, 8 },
    .windows = { 8, 4, 14, 7 },
    .is_global = { [5] = TRUE, [7] = TRUE, [9] = TRUE },
    .is_top_down = { [2] = TRUE, [3] = TRUE },
    .patch_padding = { 3, 3 },
  };
  self->image_size = read_integer (&reader, "image_size", 1024, GS_SAM_SIZE_STEP, GS_SAM_MAX_SIZE);
  if (self->image_size % GS_SAM_SIZE_STEP)
    refuse (&reader, "image_size", "a multiple of " G_STRINGIFY (GS_SAM_SIZE_STEP));
  read_memory (self, &reader);
  reader.section = document;
  read_decoder (self, &reader);

  reader.section = gs_item_find (document, "prompt_encoder_config");
  self->prompt_epsilon = read_real (&reader, "layer_norm_eps", 1e-6);
  self->prompt_activation = read_activation (&reader, "hidden_act", "gelu");

  reader.section = gs_item_find (document, "vision_config");
  read_set (&reader, "fpn_top_down_levels", self->is_top_down, GS_SAM_STAGES);
  read_integer (&reader, "fpn_kernel_size", 1, 1, 1);
  read_integer (&reader, "fpn_stride", 1, 1, 1);
  read_integer (&reader, "num_feature_levels", 3, 3, 3);
  reader.section = gs_item_find (reader.section, "backbone_config");
  read_backbone (self, &reader);

  if (!reader.error)
    return TRUE;
  g_propagate_error (error, reader.error);
  return FALSE;
}
