/* GStreamer's .modelinfo files, with our own keys, which are named as gpusegment's properties. */
#pragma once

#include "segment/model/network.h"

/* A tensor's section, or [modelinfo] itself, whose output keys serve every output. */
typedef struct {
  char *name;
  gboolean is_input, is_output;
  GsShape dims; /* of rank 0 if not given */

  guint n_mean, n_std; /* from mean and std, or else from ranges */
  double mean[3], std[3];
  GsChannelOrder channel_order;

  GsOutputActivation activation;
  GStrv labels;
  char *labels_file;
} GsInfoSection;

typedef struct {
  char *path; /* NULL unless it was found beside a model */
  GsInfoSection general;
  GArray *tensors; /* of GsInfoSection */
  char *decoder, *output_name, *inputs, *states;
  int model_width, model_height;
} GsModelInfo;

GsModelInfo *gs_model_info_parse (GBytes *bytes, GError **error);
void gs_model_info_free (GsModelInfo *info);

/* Reads model.onnx.modelinfo, or else model.modelinfo. Sets @info to NULL if there is neither. */
gboolean gs_model_info_load (const char *model_path, GsModelInfo **info, GError **error);

/* Whether @section has keys that only an input takes; or only an output. */
gboolean gs_info_section_describes_input (const GsInfoSection *section);
gboolean gs_info_section_describes_output (const GsInfoSection *section);

/* The section called @name; or else, if @only, the one section of that direction, which its keys
 * tell if it has no dir; or NULL. */
const GsInfoSection *gs_model_info_find (
    const GsModelInfo *info, const char *name, gboolean is_input, gboolean only);

/* "auto", "rgb", "bgr"; and "auto", "none", "sigmoid", "softmax". */
gboolean gs_channel_order_parse (const char *name, GsChannelOrder *order, GError **error);
gboolean gs_output_activation_parse (
    const char *name, GsOutputActivation *activation, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsModelInfo, gs_model_info_free)
