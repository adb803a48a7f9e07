/* The way from a model to a network, for the files of model/ and for decoders. */
#pragma once

#include "segment/model/model-private.h"
#include "segment/model/ranges.h"
#include "segment/model/reader.h"

typedef enum { GS_ROLE_NONE, GS_ROLE_PICTURE, GS_ROLE_CONSTANT, GS_ROLE_STATE } GsInputRole;

typedef struct {
  GsInputRole role;
  GsShape shape;          /* as the model has it; settled by gs_preparation_build() */
  double value;           /* of a constant */
  gboolean is_ratio;      /* the constant is gs_video_matting_ratio() */
  gboolean is_pixel_mask; /* it marks the pixels that are not padding */
  guint output;           /* that feeds a state */
  gboolean takes_matte;   /* the picture's fourth channel is said to be such a state */
} GsFeed;

typedef struct {
  int n_axes;          /* that are longer than 1 */
  gboolean is_grid;    /* they are the picture's rows and columns, and at most one of channels */
  gboolean flat;       /* one holds both rows and columns */
  gboolean has_places; /* one holds positions in another order */
  int rows, columns, channels;
  int order[3]; /* the axis of each of those three, where it is longer than 1 */
  GsPicturePart covered;
} GsOutputLayout;

/* A picture is scaled to fit within the size, and then padded to a multiple of the stride. */
typedef struct {
  int width, height, stride;
} GsBounds;

struct GsPreparation {
  const GsModel *model;
  const GsModelFile *file;
  GsModelOverrides given, overrides; /* the caller's; and those, or else the .modelinfo's */
  int frame_width, frame_height;
  GsNetwork *network;
  GString *report;
  GError *unknown_normalisation;

  /* What a decoder knows of the model's family. Whatever is written down comes first. */
  GsHints family;
  GsBounds bounds; /* of open sizes, or zeros */

  guint picture;   /* which input */
  gboolean planar; /* its channels come before its rows */
  GsFeed inputs[GS_MAX_PORTS];

  GsGraph *graph;
  GsNode *results[GS_MAX_PORTS]; /* the model's outputs in graph */
  GsOutputLayout layouts[GS_MAX_PORTS];
  GsCut *cut;                     /* or NULL */
  GsNode *sketches[GS_MAX_PORTS]; /* of the outputs past the cut, whose results are stand-ins */

  guint chosen[GS_MAX_PORTS], n_chosen; /* the outputs that output-name lists; later, the masks */
  gboolean named[GS_MAX_PORTS];         /* whether each mask's classes have names */
};

/* Builds the graph, as far as the results. @overrides may be NULL. */
GsPreparation *gs_preparation_new (const GsModel *model, const GsModelOverrides *overrides,
    int frame_width, int frame_height, GError **error);
void gs_preparation_free (GsPreparation *self);

/* Returns the network, even where it sets unknown_normalisation. */
GsNetwork *gs_preparation_finish (GsPreparation *self, const GsReader *reader, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsPreparation, gs_preparation_free)

/* ---- The steps for every model ---- */

/* Gives every input its role. */
gboolean gs_preparation_assign_inputs (GsPreparation *self, GError **error);

/* A fourth channel must be known to be the previous matte. The outputs are chosen. */
gboolean gs_preparation_check_fourth_channel (const GsPreparation *self, GError **error);

/* Settles the sizes, and sets the graph, without outputs, the results and their layouts. */
gboolean gs_preparation_build (GsPreparation *self, GError **error);

/* Sets the layouts, from the results. */
void gs_preparation_find_layouts (GsPreparation *self);

/* Sets the picture's mean, std and order of colours; or a stand-in, and unknown_normalisation. */
gboolean gs_preparation_set_normalisation (GsPreparation *self, GError **error);

/* Names the optimised graph after the report so far. */
void gs_preparation_set_key (GsPreparation *self);

/* Makes the model's @output one of the graph's, as [1, rows, columns, channels]. */
void gs_preparation_add_maps (GsPreparation *self, guint output, const GsOutputLayout *layout);

/* Names the classes of objects, which the model's @output scores. The head is set. */
gboolean gs_preparation_name_objects (GsPreparation *self, guint output, GError **error);

/* ---- The steps for dense masks ---- */

/* Makes the masks the graph's outputs. */
gboolean gs_preparation_add_masks (GsPreparation *self, GError **error);

/* Chooses a mask from the layouts, unless some are chosen. */
gboolean gs_preparation_choose_masks (GsPreparation *self, GError **error);

/* Sets the classes of mask @index, whose kind is known and whose numbers lie in @range. */
gboolean gs_preparation_set_classes (
    GsPreparation *self, guint index, GsRange range, GError **error);

/* Sets each mask's background, and whether it is independent. The graph is final and has its key.
 */
gboolean gs_preparation_find_backgrounds (GsPreparation *self, GError **error);

/* ---- Helpers ---- */

/* Fails with the reason and the shapes of the model's outputs. */
gboolean gs_preparation_refuse (const GsPreparation *self, GError **error, const char *format, ...)
    G_GNUC_PRINTF (3, 4);

/* "'a' is 1x4, 'b' is 1x8", for @n of @outputs; or for all if that is NULL. */
char *gs_preparation_list_outputs (const GsPreparation *self, const guint *outputs, guint n);

gboolean gs_preparation_names_decoder (const GsPreparation *self);
gboolean gs_preparation_feeds_state (const GsPreparation *self, guint output);

/* What the user or the .modelinfo says of the model's @output. */
GsOutputActivation gs_preparation_get_activation (const GsPreparation *self, guint output);

/* How many classes have names, from whatever source, for the model's @output. */
guint gs_preparation_count_names (const GsPreparation *self, guint output);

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
