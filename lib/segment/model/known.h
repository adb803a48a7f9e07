/* Models that are recognised by checksum, and where `gpuseg fetch` finds some of them. */
#pragma once

#include <glib.h>

#define GS_DEFAULT_MODEL "selfie"

/* As Hugging Face's repositories name them. */
#define GS_WEIGHTS_FILE_NAME "model.safetensors"
#define GS_CONFIG_FILE_NAME "config.json"
#define GS_HUGGING_FACE "https://huggingface.co"

typedef struct {
  const char *url;
  const char *member; /* the file within a zip archive at url, or NULL if url is the model */
} GsModelSource;

typedef struct {
  const char *name;
  const char *file_name; /* once installed, such as "selfie.tflite" */
  const char *description;
  const char *licence;
  const char *sha256[3];     /* the accepted files, ending with NULL */
  GsModelSource sources[3];  /* in order, ending with a NULL url; there may be none */
  const char *config_sha256; /* of the config beside it, there and once installed; or NULL */
  double mean[3], std[3];    /* on the 0-255 scale, in the model's channel order */
  gboolean bgr;
  const char *classes; /* with commas between, and a semicolon before the next output's; or NULL */
} GsKnownModel;

const GsKnownModel *gs_known_models (guint *n_models);

/* Both return NULL if there is none. */
const GsKnownModel *gs_known_model_by_name (const char *name);
const GsKnownModel *gs_known_model_by_checksum (const char *sha256);

/* Where @model is installed for this user: gpuseg/models/ in the XDG data folder. */
char *gs_known_model_install_path (const GsKnownModel *model);

/* Searches the user's data folder, then the system's. The error names `gpuseg fetch`. */
char *gs_known_model_find (const GsKnownModel *model, GError **error);
