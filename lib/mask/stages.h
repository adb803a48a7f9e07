/* Runs the mask stages of kernels/mask on any back end. Those at the mask's size are one source for
 * all three; those that touch a frame have a kernel and a SIMD form. */
#pragma once

#include "device/buffers.h"
#include "image/frame.h"
#include "mask/params.h"

#include "objects/params.h"

/* The stages that know nothing of frames, by the program that holds them. */
#define GS_MATTE_STAGES(X) \
  X (decode) \
  X (spread_labels) \
  X (find_changes) \
  X (withhold) \
  X (feed_back) \
  X (scrub) \
  X (measure) \
  X (grow_across) \
  X (grow_down) \
  X (resample) \
  X (refine) \
  X (feather) \
  X (remodel) \
  X (gather) \
  X (blur) \
  X (tint)
#define GS_FRINGE_STAGES(X) X (find_fringe)
#define GS_MOSAIC_STAGES(X) X (decode_mosaic)
#define GS_DETECTION_STAGES(X) X (survey_masks) X (propose) X (find_rivals) X (cut_patches)
#define GS_SCENE_STAGES(X) X (flatten) X (outline) X (place_captions) X (write_captions)
#define GS_FOLLOW_STAGES(X) \
  X (copy_tensor) X (fill_tensor) X (cut_followed) X (list_followed) X (report_followed)
#define GS_TEAM_STAGES(X) X (suppress) X (merge) X (track) X (coast)

#define GS_GRID_STAGES(X) \
  GS_MATTE_STAGES (X) \
  GS_FRINGE_STAGES (X) \
  GS_MOSAIC_STAGES (X) \
  GS_DETECTION_STAGES (X) GS_SCENE_STAGES (X) GS_FOLLOW_STAGES (X) GS_TEAM_STAGES (X)

#define GS_STAGE_ENUMERATOR(name) GS_STAGE_##name,
typedef enum { GS_GRID_STAGES (GS_STAGE_ENUMERATOR) GS_N_GRID_STAGES } GsStage;

#define GS_STAGE_BUFFERS 10

/* The stages that are compiled only where they are wanted. */
typedef enum {
  GS_STAGES_MOSAIC = 1 << 0,
  GS_STAGES_DETECTION = 1 << 1,
  GS_STAGES_SCENE = 1 << 2,
  GS_STAGES_FOLLOWING = 1 << 3,
  GS_STAGES_REPLACE = 1 << 4,
  GS_STAGES_OBJECTS = GS_STAGES_DETECTION | GS_STAGES_SCENE,
} GsStageExtras;

/* For frames of one format and size, used by one thread at a time. */
typedef struct GsStages GsStages;

GsStages *gs_stages_new (
    GsDevice *device, const GsFrameDesc *picture, GsStageExtras extras, GError **error);
void gs_stages_free (GsStages *stages);

GsDevice *gs_stages_get_device (const GsStages *stages);
const GsFrameDesc *gs_stages_get_picture (const GsStages *stages);

/* How many work-items are to share a loop: @on_gpu there, and one on a CPU. */
int gs_stages_count_lanes (const GsStages *stages, int on_gpu);

/* Where a frame's stages go. Nothing that takes one allocates, compiles or waits. */
typedef struct {
  GsStages *stages;
  GsQueue *queue;
  guint n_threads;
} GsMaskRun;

/* GS_RUN_STAGE (run, error, name, params, buffers...) */
#define GS_RUN_STAGE(run, error, name, params, ...) \
  gs_stages_run (run, GS_STAGE_##name, &(params), sizeof (params), \
      (const GsBuffer *[GS_STAGE_BUFFERS]){ __VA_ARGS__ }, error)

gboolean gs_stages_run (const GsMaskRun *run, GsStage stage, gconstpointer params, gsize size,
    const GsBuffer *const buffers[GS_STAGE_BUFFERS], GError **error);

/* The bytes of a cell: a float4 of its colour and motion, and its share of the alphas behind them.
 */
#define GS_CELL_BYTES (5 * sizeof (float))

/* Updates @cells, one for each square of @cell pixels (even), from @in. */
gboolean gs_stages_reduce (const GsMaskRun *run, const GsFrame *in, int cell, gboolean keep_motion,
    const GsBuffer *cells, GError **error);

typedef enum {
  GS_COMPOSE_MIX,
  GS_COMPOSE_MATTE,   /* the output is GRAY8, and takes the matte */
  GS_COMPOSE_REPLACE, /* needs GS_STAGES_REPLACE */
} GsComposeKind;

typedef struct {
  GsComposeKind kind;
  GsComposeParams params; /* the caller fills in to_matte and all after it */
  const GsFrame *in, *out;
  const GsBuffer *matte;
  const GsBuffer *cells;     /* the backdrop, or the fringe */
  const GsFrame *background; /* may be NULL */
} GsComposition;

gboolean gs_stages_compose (const GsMaskRun *run, GsComposition *composition, GError **error);

/* The map onto a whole grid of @size whose elements each cover @cell_x by @cell_y positions. */
GsGridMap gs_grid_map_new (GsExtent size, double cell_x, double cell_y);

/* @map, for positions that are the centres of squares of @cell of its own. */
GsGridMap gs_grid_map_from_cells (GsGridMap map, int cell);

/* The squares of @cell that cover @size. */
static inline GsExtent
gs_extent_in_cells (GsExtent size, int cell)
{
  return (GsExtent){ (size.width + cell - 1) / cell, (size.height + cell - 1) / cell };
}

static inline gsize
gs_extent_area (GsExtent size)
{
  return (gsize) size.width * size.height;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsStages, gs_stages_free)
