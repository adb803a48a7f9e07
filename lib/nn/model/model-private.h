/* Shared by the files of model/, and by the gpuseg command, which shows more than elements need. */
#pragma once

#include "nn/import/import.h"
#include "nn/model/hints.h"
#include "nn/model/known.h"
#include "nn/model/model.h"
#include "nn/model/modelinfo.h"
#include "nn/model/ranges.h"

/* In order of precedence. */
enum { GS_HINTS_METADATA, GS_HINTS_PREPROCESSOR, GS_HINTS_CONFIG, GS_HINTS_PORTS, GS_N_HINTS };

struct GsModel {
  char *path;
  char *sha256;
  char *identity; /* of the file with its external data */
  GsModelFile *file;
  const GsKnownModel *known; /* or NULL */
  GsModelInfo *info;         /* or NULL */
  GsItem *metadata;          /* see gs_metadata_read() */
  GsHints hints[GS_N_HINTS];
};

/* gs_model_open() without the check for unsupported operators. */
GsModel *gs_model_read (const char *path, GError **error);

gboolean gs_model_check_operators (const GsModel *model, GError **error);

/* What the first of its hints to name one says. */
GsTask gs_model_get_task (const GsModel *model);

/* gs_model_prepare(), but an unknown normalisation sets only @unknown. The network then has a
 * stand-in, and is good only to be described. */
GsNetwork *gs_model_describe (GsModel *model, const GsModelOverrides *overrides, int frame_width,
    int frame_height, GError **unknown, GError **error);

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
  GsShape shape;     /* as the model has it; settled by gs_preparation_build() */
  double value;      /* of a constant */
  gboolean is_ratio; /* the constant is gs_video_matting_ratio() */
  guint output;      /* that feeds a state */
} GsInputPlan;

typedef struct {
  int n_axes;          /* that are longer than 1 */
  gboolean is_grid;    /* they are the picture's rows and columns, and at most one of channels */
  gboolean flat;       /* one holds both rows and columns */
  gboolean has_places; /* one holds positions in another order */
  int rows, columns, channels;
  int order[3]; /* the axis of each of those three, where it is longer than 1 */
} GsOutputLayout;

typedef struct {
  const GsModel *model;
  const GsModelFile *file;
  GsModelOverrides settings; /* the caller's, and else the .modelinfo's */
  const GsModelOverrides *given;
  GsNetwork *network;
  GString *report;
  GError *unknown_normalisation;

  guint picture;   /* which input */
  gboolean planar; /* its channels come before its rows */
  GsInputPlan inputs[GS_MAX_PORTS];

  GsGraph *graph;
  GsNode *results[GS_MAX_PORTS]; /* the model's outputs in graph */
  GsOutputLayout layouts[GS_MAX_PORTS];
  guint masks[GS_MAX_PORTS];    /* which output each mask is */
  gboolean named[GS_MAX_PORTS]; /* whether each mask's classes have names */
} GsPreparation;

/* Gives every input its role. */
gboolean gs_preparation_assign_inputs (GsPreparation *self, GError **error);

/* Settles the sizes, and sets the graph, without outputs, and the results. */
gboolean gs_preparation_build (
    GsPreparation *self, int frame_width, int frame_height, GError **error);

/* Sets the picture's mean, std and order of colours; or a stand-in, and unknown_normalisation. */
gboolean gs_preparation_set_normalisation (GsPreparation *self, GError **error);

/* Sets the layouts, and makes the masks and the states the graph's outputs. */
gboolean gs_preparation_add_outputs (GsPreparation *self, GError **error);

/* Sets the masks from the layouts. Returns their number, or 0. */
guint gs_preparation_choose_masks (GsPreparation *self, GError **error);

/* Sets each mask's kind and classes, from the optimised graph, which it may edit. */
gboolean gs_preparation_interpret_masks (GsPreparation *self, GError **error);

/* Sets the classes of mask @index, whose kind is known and whose numbers lie in @range. */
gboolean gs_preparation_set_classes (
    GsPreparation *self, guint index, GsRange range, GError **error);

/* Sets each mask's background, and whether it is independent. The graph is final and has its key.
 */
gboolean gs_preparation_find_backgrounds (GsPreparation *self, GError **error);

/* The .modelinfo's section for the picture, and for one of the model's outputs; or NULL. */
const GsInfoSection *gs_preparation_input_section (const GsPreparation *self);
const GsInfoSection *gs_preparation_output_section (const GsPreparation *self, guint output);

/* Sets whether mask @index is independent, from a run that the disk cache remembers. */
gboolean gs_network_probe_independence (GsNetwork *network, guint index, GError **error);

/* Fills @result with output @output for input 0. Both are dense, and other inputs are zeros. */
gboolean gs_graph_run_once (
    GsGraph *graph, const float *input, guint output, float *result, GError **error);

/* How well axis @axis of @shape suits a picture's channels; 0 if not at all. */
int gs_channel_axis_score (const GsShape *shape, int axis);

/* The index of the port called @name; or -1, with an error that lists them. */
int gs_find_port (const GArray *ports, const char *direction, const char *name, GError **error);
