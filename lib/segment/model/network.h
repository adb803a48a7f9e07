/* A model at one size, and what its tensors mean. */
#pragma once

#include "nn/ir/graph.h"
#include "segment/model/head.h"

#define GS_MAX_CLASSES 256

typedef enum { GS_CHANNELS_AUTO, GS_CHANNELS_RGB, GS_CHANNELS_BGR } GsChannelOrder;

/* What turns an output into probabilities. */
typedef enum {
  GS_OUTPUT_ACTIVATION_AUTO,
  GS_OUTPUT_ACTIVATION_NONE,
  GS_OUTPUT_ACTIVATION_SIGMOID,
  GS_OUTPUT_ACTIVATION_SOFTMAX,
} GsOutputActivation;

/* gpusegment's model properties. Zero, NULL and "" mean unset. The strings are borrowed. */
typedef struct {
  guint n_mean, n_std; /* 0, 1 or 3 */
  double mean[3], std[3];
  GsChannelOrder channel_order;
  GsOutputActivation activation;
  const char *output_name; /* "da,ll" */
  const char *inputs;      /* "downsample_ratio=0.25" */
  const char *states;      /* "r1i=r1o,r2i=r2o" */
  int model_width, model_height;
  const char *labels_file;

  /* Leave a final bilinear enlargement of a mask to the caller; see GsMaskOutput. */
  gboolean defer_upsampling;

  const char *decoder; /* its name; unset or "auto" chooses by the model */
  guint batch;         /* pictures that the graph takes at once, along axis 0 of every port */
} GsModelOverrides;

/* In pixels of the graph's input 0. */
typedef struct {
  int x, y, width, height;
} GsPicturePart;

/* The graph's input 0, always real and of shape [1, height, width, channels], whatever the model's
 * layout and type. Channel c takes (pixel - mean[c]) / std[c], with pixels from 0 to 255. */
typedef struct {
  int width, height;
  int channels; /* 1: grey; 3; or 4: the last is the previous frame's matte, from 0 to 1 */
  gboolean bgr;
  float mean[3], std[3];
  gboolean letterboxed; /* in training; else stretched */
  gboolean antialiased; /* in training, when it was reduced */
  guint32 padding;      /* of a letterbox, as 0xRRGGBB */
  GsPicturePart seen;   /* what every mask covers; a frame belongs there */
} GsPictureInput;

typedef enum {
  GS_MASK_PROBABILITIES,
  GS_MASK_SIGMOID_LOGITS, /* each channel's probability is its sigmoid */
  GS_MASK_SOFTMAX_LOGITS,
  GS_MASK_CLASS_IDS, /* one channel of whole numbers */
} GsMaskKind;

/* Mask i is the graph's output i, always of shape [1, rows, columns, channels]. */
typedef struct {
  char *name;
  GsMaskKind kind;
  int channels;

  /* The mask's size. It is that of the tensor unless upsampling was deferred. Either way, mask
   * pixel (x, y) is the tensor, before any activation, interpolated bilinearly at
   * (x * scale_x + offset_x, y * scale_y + offset_y), clamped to its edges. */
  int width, height;
  float scale_x, offset_x, scale_y, offset_y;
  GsPicturePart covered; /* by a dense mask; it may reach beyond the picture */

  /* A name for each label, ending with NULL; a class with no known name has its number. One channel
   * of scores has two labels: 0 is "background" and 1 is what it scores. */
  guint n_classes;
  char **class_names;
  int background; /* the label of the background, or -1 if none is known to be */
  int ignored;    /* the label of pixels that the model leaves undecided, or -1 */
  /* Each of several channels scores its class alone, and none is the background: that is wherever
   * no channel is over the threshold. */
  gboolean independent;
  gboolean may_be_translucent; /* its one channel may be a matte of hair, and not a probability */
} GsMaskOutput;

/* The label that @word names, in any case or by its number; or -1. A name that lists synonyms, as
 * "car, auto" does, answers to the first. */
int gs_mask_find_class (const GsMaskOutput *mask, const char *word);

typedef struct GsDecoder GsDecoder;
typedef struct GsSamConfig GsSamConfig;

#define GS_MAX_FURTHER_GRAPHS 3

/* Constant inputs are folded into the graph; its other ports are states, for which see
 * gs_plan_carry_states(). */
typedef struct {
  const GsDecoder *decoder;
  GsGraph *graph; /* optimised, for gs_plan_new() */
  GsPictureInput picture;
  guint n_masks; /* at least 1 */
  GsMaskOutput *masks;
  /* NULL for dense masks. Else the one mask gives only its name and its classes, which are
   * independent. */
  GsHead *head;
  /* Only for prompted objects, whose one mask is as a head's. sam/sam.h describes the graphs. */
  GsSamConfig *sam;
  GsGraph *further[GS_MAX_FURTHER_GRAPHS];
  gboolean follows_frame; /* another frame size may give another graph; graph->key tells */
  char *report;           /* lines that say what was inferred, and from where */
} GsNetwork;

void gs_network_free (GsNetwork *network);

static inline gboolean
gs_network_has_objects (const GsNetwork *network)
{
  return network->head || network->sam;
}

/* Tells @port the range of the values that @picture takes. */
void gs_picture_set_range (const GsPictureInput *picture, GsPort *port);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsNetwork, gs_network_free)
