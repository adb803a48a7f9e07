/* A model made ready for one device and upright frame size. Segmenters share it, one at a time. */
#pragma once

#include "segment/settings.h"

typedef struct GsModel GsModel;

typedef struct {
  GsSettings *settings; /* whose model group this was made from */
  guint n_threads;
  GsExtent frame;
  guint n_views; /* that each run takes */
  GsModel *model;
  GsNetwork *network;
  GsPlan *plan;
  GsPlan *further[GS_MAX_FURTHER_GRAPHS]; /* of the network's further graphs */
} GsRunner;

/* Makes the network, but no plans yet. @model is opened as @settings say if it is NULL. */
GsRunner *gs_runner_prepare (
    GsSettings *settings, GsModel *model, GsExtent frame, guint n_threads, GError **error);

/* Makes the plans, which is slow. */
gboolean gs_runner_build (GsRunner *runner, GsDevice *device, GError **error);

/* Returns the same model for frames of @frame: @runner itself, if its sizes do not follow them.
 */
GsRunner *gs_runner_refit (
    GsRunner *runner, GsDevice *device, GsExtent frame, guint n_threads, GError **error);

GsRunner *gs_runner_ref (GsRunner *runner);
void gs_runner_unref (GsRunner *runner);

/* Whether the model has @classes, and they leave @render a background if it needs one. */
gboolean gs_runner_check_classes (
    const GsRunner *runner, const char *classes, GsRenderKind render, GError **error);

/* Whether @objects lists ids, of a model that has them. */
gboolean gs_runner_check_objects (const GsRunner *runner, const char *objects, GError **error);

/* Whether the model takes prompts, if @settings have any or ask for clicks. */
gboolean gs_runner_check_prompts (
    const GsRunner *runner, const GsSettings *settings, GError **error);

/* Enqueues one inference, from empty states if it @is_first of its stream. */
gboolean gs_runner_run (GsRunner *runner, const GsMaskRun *run, gboolean is_first, GError **error);

/* Ends an inference, once its outputs have been read. */
gboolean gs_runner_carry_states (GsRunner *runner, const GsMaskRun *run, GError **error);

/* The axes of a prepared network's pictures and masks. */
enum { GS_AXIS_Y = 1, GS_AXIS_X, GS_AXIS_CHANNEL };

GsTensorMap gs_binding_map (const GsBinding *binding);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsRunner, gs_runner_unref)
