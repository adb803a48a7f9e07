/* What a SAM 2 model's config.json says. Widths that the weights' own shapes give are left out. */
#pragma once

#include "base/document.h"
#include "segment/model/network.h"

#define GS_SAM_STAGES 4
#define GS_SAM_MAX_BLOCKS 128
#define GS_SAM_MAX_MEMORIES 16
#define GS_SAM_MAX_POINTERS 32

/* The input's side is a multiple of the first, and at most the second. */
#define GS_SAM_SIZE_STEP 32
#define GS_SAM_MAX_SIZE 2048

struct GsSamConfig {
  int image_size;

  /* The image encoder. */
  int blocks[GS_SAM_STAGES], widths[GS_SAM_STAGES], heads[GS_SAM_STAGES], windows[GS_SAM_STAGES];
  gboolean is_global[GS_SAM_MAX_BLOCKS]; /* a block attends to the whole picture */
  gboolean is_top_down[GS_SAM_STAGES];   /* a stage's features are added to the next one's */
  int patch_padding[2];
  double epsilon;
  GsActivation encoder_activation;

  /* The memory. */
  int n_memories, n_pointers;
  int memory_layers, fuser_layers, fuser_padding, downsampler_padding;
  double rope_theta, mask_scale, mask_bias;
  gboolean marks_occlusion, times_pointers;
  GsActivation memory_activation, fuser_activation, downsampler_activation;

  /* The prompt encoder and the mask decoder. */
  double prompt_epsilon;
  GsActivation prompt_activation;
  int decoder_layers, decoder_heads;
  gboolean offers_choice, offers_choice_in_tracking; /* of several masks, for a prompt */
  int choice_min_points, choice_max_points;
  gboolean checks_stability;
  double stability_delta, stability_threshold;
};

/* Fails if @document is not of SAM 2, or of a form that is unsupported. What it leaves out is as in
 * transformers. */
gboolean gs_sam_config_read (GsSamConfig *config, const GsItem *document, GError **error);
