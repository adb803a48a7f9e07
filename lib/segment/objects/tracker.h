/* Follows a detector's objects from frame to frame, and keeps the scene that is drawn. */
#pragma once

#include "segment/objects/detector.h"

/* A frame's reported objects in one block of memory: a GsSceneTable, room for max_objects
 * GsObjects, and then a patch of patch_size 16-bit logits for each. */
typedef struct {
  int max_objects, patch_size;
} GsSceneLayout;

static inline gsize
gs_scene_layout_get_size (GsSceneLayout layout)
{
  return sizeof (GsSceneTable) +
      layout.max_objects * (sizeof (GsObject) + layout.patch_size * sizeof (guint16));
}

/* The most detections of a frame that a tracker takes: weak ones need room too. */
#define GS_DETECTIONS_PER_OBJECT 2

typedef struct {
  gboolean tracks;
  float min_score;   /* of a detection that is reported for itself */
  float start_score; /* of one that starts a track */
  float threshold;   /* the probability at a mask's edge */
  gboolean hides;    /* every detection is drawn, however weak and however many */
  int hold;          /* frames for which a lost object is drawn */
  int patience;      /* frames for which it may return */
} GsTrackOptions;

typedef struct GsTracker GsTracker;

/* @detector must outlive the result. */
GsTracker *gs_tracker_new (
    GsDevice *device, const GsDetector *detector, int max_objects, GError **error);
void gs_tracker_free (GsTracker *tracker);

GsSceneLayout gs_tracker_get_layout (const GsTracker *tracker);

/* What to draw. The caller fills in the rest. */
GsSceneSource gs_tracker_get_scene (const GsTracker *tracker);

/* Narrows the scene to the tracks that @objects lists, unless it lists none. With the queue idle.
 */
gboolean gs_tracker_select (GsTracker *tracker, const char *objects, GError **error);

/* Forgets the tracks, and counts ids from 1 again. */
void gs_tracker_reset (GsTracker *tracker);

/* Goes on with the ids of @earlier, and with its tracks if they are of the same scene and fit,
 * which may change the layout. Both
 * are idle, and @earlier is not to be used again. */
gboolean gs_tracker_succeed (
    GsTracker *tracker, GsTracker *earlier, gboolean is_same_scene, GError **error);

/* Comes before the detector's run. */
gboolean gs_tracker_begin (GsTracker *tracker, const GsMaskRun *run, GError **error);

/* Each frame calls one of these: the first after the detector's run, and the second between two
 * runs, with an int that tells of a cut. Both write the reported objects to @result. */
gboolean gs_tracker_update (GsTracker *tracker, const GsMaskRun *run, const GsTrackOptions *options,
    const GsBuffer *result, const GsBuffer *notices, GError **error);
gboolean gs_tracker_coast (GsTracker *tracker, const GsMaskRun *run, const GsBuffer *is_cut,
    const GsBuffer *result, const GsBuffer *notices, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsTracker, gs_tracker_free)
