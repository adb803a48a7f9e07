/* Shared by the files of model/, and by the gpuseg command, which shows more than elements need. */
#pragma once

#include "nn/import/import.h"
#include "nn/model/known.h"
#include "nn/model/model.h"
#include "nn/model/modelinfo.h"

struct GsModel {
  char *path;
  char *sha256;
  char *identity; /* of the file with its external data */
  GsModelFile *file;
  const GsKnownModel *known; /* or NULL */
  GsModelInfo *info;         /* or NULL */
};

/* gs_model_open() without the check for unsupported operators. */
GsModel *gs_model_read (const char *path, GError **error);

/* Puts the model's path before @error. Returns NULL. */
gpointer gs_model_blame (const GsModel *model, GError **error);

/* An input of the model as it is. */
typedef struct {
  GsShape shape;
  gconstpointer data; /* dense, of the input's type; may be NULL */
} GsRawInput;

/* The model with all of its own ports, finished but not optimised. An input that sets a shape or
 * another parameter becomes a constant, from its data, and its port is then left unused. */
GsGraph *gs_model_build_raw (const GsModel *model, const GsRawInput *inputs, GError **error);

/* ---- The steps of gs_model_prepare() ---- */

typedef enum { GS_ROLE_NONE, GS_ROLE_PICTURE, GS_ROLE_CONSTANT, GS_ROLE_STATE } GsInputRole;

typedef struct {
  GsInputRole role;
  GsShape shape; /* as the model has it; settled by gs_preparation_build() */
  double value;  /* of a constant */
  guint output;  /* that feeds a state */
} GsInputPlan;

typedef struct {
  const GsModel *model;
  const GsModelFile *file;
  GsModelOverrides settings; /* the caller's, and else the .modelinfo's */
  const GsModelOverrides *given;
  GsNetwork *network;
  GString *report;

  guint picture;   /* which input */
  gboolean planar; /* its channels come before its rows */
  GsInputPlan inputs[GS_MAX_PORTS];

  GsGraph *graph;
  GsNode *results[GS_MAX_PORTS]; /* the model's outputs in graph */
  guint masks[GS_MAX_PORTS];     /* which output each mask is */
} GsPreparation;

/* Gives every input its role. */
gboolean gs_preparation_assign_inputs (GsPreparation *self, GError **error);

/* Settles the sizes, and sets the graph, without outputs, and the results. */
gboolean gs_preparation_build (
    GsPreparation *self, int frame_width, int frame_height, GError **error);

/* Chooses the masks, and makes them and the states the graph's outputs. */
gboolean gs_preparation_add_outputs (GsPreparation *self, GError **error);

/* Sets each mask's kind and classes, from the optimised graph, which it may edit. */
gboolean gs_preparation_interpret_masks (GsPreparation *self, GError **error);

/* How well axis @axis of @shape suits a picture's channels; 0 if not at all. */
int gs_channel_axis_score (const GsShape *shape, int axis);

/* The index of the port called @name; or -1, with an error that lists them. */
int gs_find_port (const GArray *ports, const char *direction, const char *name, GError **error);
