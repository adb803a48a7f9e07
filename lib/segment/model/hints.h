/* What is written down about a model outside its graph, other than in a .modelinfo. */
#pragma once

#include "base/document.h"
#include "nn/import/import.h"
#include "segment/model/network.h"

typedef enum {
  GS_MODEL_TASK_UNKNOWN,
  GS_MODEL_TASK_OBJECTS,
  GS_MODEL_TASK_KEY_POINTS,
  GS_MODEL_TASK_ROTATED_BOXES,
  GS_MODEL_TASK_DEPTH,
} GsModelTask;

/* Why no decoder takes a model with @task; or NULL if one may. */
const char *gs_model_task_explain_refusal (GsModelTask task);

/* What one source says. Zero and NULL mean that it is silent. */
typedef struct {
  const char *source;  /* for messages */
  guint n_mean, n_std; /* 0, 1 or 3; they give real values, even for a quantised input */
  double mean[3], std[3];
  GsChannelOrder order;
  GStrv labels;
  GsModelTask task;
  int width, height; /* to which pictures were scaled in training; */
  int shorter_side;  /* or else this, at their own proportions */
  char *fault;       /* why the source could not be read */
} GsHints;

void gs_hints_clear (GsHints *hints);

/* Sets the normalisation (pixel * @scale - mean) / std. Each item is a number or a list of 1 or 3;
 * with anything else, nothing is set. */
void gs_hints_set_normalisation (
    GsHints *hints, double scale, const GsItem *mean, const GsItem *std);
void gs_hints_set_0_to_1 (GsHints *hints);
void gs_hints_set_imagenet (GsHints *hints);

#define GS_IMAGENET_MEAN 123.675, 116.28, 103.53
#define GS_IMAGENET_STD 58.395, 57.12, 57.375

/* ---- metadata.c ---- */

/* The file's metadata as one mapping, which may be empty: ONNX's keys, or the dictionary that
 * Ultralytics packs into a TFLite file. A value that spells a list or a mapping is one here. */
GsItem *gs_metadata_read (const GsModelFile *file);

/* Adds what RF-DETR writes beside a TFLite file, as its ONNX files hold it. If that cannot be read,
 * or is for a file with another checksum, @hints gets the fault. */
void gs_metadata_add_companion (
    GsItem *metadata, const char *model_path, const char *sha256, GsHints *hints);

/* Ultralytics' keys are at the root, and RF-DETR's in one of them. Each gives its own, or NULL. */
const GsItem *gs_metadata_of_ultralytics (const GsItem *metadata);
const GsItem *gs_metadata_of_rf_detr (const GsItem *metadata);

void gs_hints_from_metadata (GsHints *hints, const GsItem *metadata);

/* ---- hugging-face.c ---- */

/* From preprocessor_config.json and config.json, in @folder or else the one above it. */
void gs_hints_from_preprocessor (GsHints *hints, const char *folder);
void gs_hints_from_config (GsHints *hints, const char *folder);

/* ---- video-matting.c ---- */

/* Whether the ports are those of Robust Video Matting. */
gboolean gs_is_video_matting (const GsModelFile *file);

/* Its downsample_ratio for a picture, as its authors choose it. */
double gs_video_matting_ratio (int width, int height);

void gs_hints_from_ports (GsHints *hints, const GsModelFile *file);
