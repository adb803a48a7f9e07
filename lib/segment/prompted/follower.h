/* Runs SAM 2's plans for the objects of a frame, and keeps the scene of their masks. Nothing
 * but gs_follower_new() allocates or waits. */
#pragma once

#include "segment/input.h"
#include "segment/objects/tracker.h"
#include "segment/prompted/agenda.h"

typedef struct GsFollower GsFollower;

/* @runner and @input must outlive the result. */
GsFollower *gs_follower_new (
    GsDevice *device, GsRunner *runner, GsInput *input, GsOrientation orientation, GError **error);
void gs_follower_free (GsFollower *follower);

/* Takes over the memories of @earlier, if they suit it, and returns whether they do. */
gboolean gs_follower_succeed (GsFollower *follower, GsFollower *earlier);

/* Keeps only what was prompted. */
void gs_follower_forget_recent (GsFollower *follower);

/* The tick of the last frame that was followed. */
gint64 gs_follower_get_tick (const GsFollower *follower);

/* Applies the prompts that are due, and finds every object in @frame. With no object, the
 * network does not run. */
gboolean gs_follower_run (GsFollower *follower, const GsMaskRun *run, const GsAgenda *agenda,
    const GsFrame *frame, GsFollowBars bars, GError **error);

typedef struct {
  const GArray *ids; /* the objects to list; all if it is empty */
  int max_objects;
  int hold; /* frames for which one that has gone is still drawn */
} GsListOptions;

/* Makes the scene from the last run, and writes its reported objects to @result. Each frame calls
 * it once. */
gboolean gs_follower_list (GsFollower *follower, const GsMaskRun *run, const GsAgenda *agenda,
    const GsListOptions *options, const GsBuffer *result, const GsBuffer *notices, GError **error);

/* What to draw. The caller fills in the rest. */
GsSceneSource gs_follower_get_scene (const GsFollower *follower);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsFollower, gs_follower_free)
