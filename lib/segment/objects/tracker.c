#include "segment/objects/tracker.h"

#include <math.h>

/* Lost tracks need room too. */
#define TRACKS_PER_OBJECT 2
#define MIN_TRACKS 16

/* Work-items on a GPU that share a patch, and the patches that are cut at once. */
#define PATCH_LANES 1024
#define PATCHES_AT_ONCE 64

struct GsTracker {
  const GsDetector *detector;
  GsTrackParams params;
  GsPatchParams patching;
  GsBuffer *tracks, *patches; /* all that lasts from one inference to the next */
  GsBuffer *claims, *scene, *ids;
  gboolean has_past; /* else the tracks are yet to be cleared */
  gboolean has_run;  /* else the detector's tally is */
};

static GsBuffer *
new_patches (const GsTracker *self, GsDevice *device, GError **error)
{
  const gsize slots = self->params.max_tracks + self->params.max_found;
  return gs_buffer_new (
      device, slots * gs_extent_area (self->patching.patch) * sizeof (guint16), error);
}

GsTracker *
gs_tracker_new (GsDevice *device, const GsDetector *detector, int max_objects, GError **error)
{
  const int max_tracks = MAX (TRACKS_PER_OBJECT * max_objects, MIN_TRACKS);
  const int max_found = detector->params.max_found;
  const gsize slots = max_tracks + max_found;
  g_autoptr (GsTracker) self = g_new0 (GsTracker, 1);

  self->detector = detector;
  self->params = (GsTrackParams){ .items = { 1, 1 },
    .list = detector->list,
    .max_found = max_found,
    .max_objects = max_objects,
    .max_tracks = max_tracks };
  self->patching = (GsPatchParams){ .head = detector->params.head,
    .patch = detector->patch,
    .max_objects = max_objects,
    .max_tracks = max_tracks };

  if (!(self->tracks = gs_buffer_new_filled (
            device, NULL, sizeof (GsTracks) + max_tracks * sizeof (GsObjectTrack), error)) ||
      !(self->patches = new_patches (self, device, error)) ||
      !(self->claims = gs_buffer_new (device, max_found * sizeof (GsClaim), error)) ||
      !(self->scene =
              gs_buffer_new (device, sizeof (GsSceneTable) + slots * sizeof (GsObject), error)))
    return NULL;
  return g_steal_pointer (&self);
}

void
gs_tracker_free (GsTracker *self)
{
  GsBuffer *buffers[] = { self->tracks, self->patches, self->claims, self->scene, self->ids };

  for (guint i = 0; i < G_N_ELEMENTS (buffers); i++)
    gs_buffer_free (buffers[i]);
  g_free (self);
}

GsSceneLayout
gs_tracker_get_layout (const GsTracker *self)
{
  return (GsSceneLayout){ self->params.max_objects, gs_extent_area (self->patching.patch) };
}

GsSceneSource
gs_tracker_get_scene (const GsTracker *self)
{
  return (GsSceneSource){ .scene = self->scene,
    .patches = self->patches,
    .covers = self->detector->covers,
    .patch_size = gs_extent_area (self->patching.patch) };
}

gboolean
gs_tracker_select (GsTracker *self, const char *objects, GError **error)
{
  g_autoptr (GArray) ids = g_array_new (TRUE, FALSE, sizeof (int));

  if (!gs_ids_parse (objects, ids, error) ||
      !gs_buffer_replace (&self->ids,
          gs_buffer_new_filled (
              self->tracks->device, ids->data, (ids->len + 1) * sizeof (int), error)))
    return FALSE;
  self->params.n_ids = ids->len;
  return TRUE;
}

void
gs_tracker_reset (GsTracker *self)
{
  self->has_past = self->has_run = FALSE;
}

static void
swap_buffers (GsBuffer **a, GsBuffer **b)
{
  GsBuffer *first = *a;
  *a = *b;
  *b = first;
}

/* Another region may call for patches of another shape. Lost tracks keep theirs, so both must fit.
 */
static gboolean
take_patches (GsTracker *self, GsTracker *earlier, GsQueue *queue, GError **error)
{
  GsExtent *patch = &self->patching.patch;
  const gsize before = gs_extent_area (earlier->patching.patch) * sizeof (guint16);

  *patch = (GsExtent){ MAX (patch->width, earlier->patching.patch.width),
    MAX (patch->height, earlier->patching.patch.height) };

  const gsize now = gs_extent_area (*patch) * sizeof (guint16);
  if (now == before) {
    swap_buffers (&self->patches, &earlier->patches);
    return TRUE;
  }
  gboolean ok = gs_buffer_replace (&self->patches, new_patches (self, self->tracks->device, error));
  for (int slot = 0; ok && slot < self->params.max_tracks; slot++)
    ok = gs_queue_copy (
        queue, self->patches, slot * now, earlier->patches, slot * before, before, error);
  return ok;
}

gboolean
gs_tracker_succeed (GsTracker *self, GsTracker *earlier, gboolean is_same_scene, GError **error)
{
  const gsize at = offsetof (GsTracks, last_id);

  if (!(self->has_past = earlier->has_past))
    return TRUE;

  g_autoptr (GsQueue) queue = gs_queue_new (self->tracks->device, error);
  if (!queue)
    return FALSE;
  if (is_same_scene && self->params.max_objects == earlier->params.max_objects) {
    if (!take_patches (self, earlier, queue, error))
      return FALSE;
    swap_buffers (&self->tracks, &earlier->tracks);
  } else if (!gs_queue_copy (queue, self->tracks, at, earlier->tracks, at, sizeof (int), error)) {
    return FALSE;
  }
  return gs_queue_finish (queue, error);
}

gboolean
gs_tracker_begin (GsTracker *self, const GsMaskRun *run, GError **error)
{
  const GsBuffer *tally = self->detector->tally;

  self->has_run = self->has_run || gs_queue_zero (run->queue, tally, 0, tally->size, error);
  self->has_past = self->has_past ||
      (self->has_run && gs_queue_zero (run->queue, self->tracks, 0, sizeof (GsTracks), error));
  return self->has_run && self->has_past;
}

static gboolean
cut_patches (GsTracker *self, const GsMaskRun *run, const GsBuffer *result, const GsBuffer *notices,
    GError **error)
{
  const GsDetector *detector = self->detector;

  self->patching.items =
      (GsExtent){ gs_stages_count_lanes (run->stages, PATCH_LANES), PATCHES_AT_ONCE };
  return GS_RUN_STAGE (run, error, cut_patches, self->patching, detector->tensors, detector->views,
      detector->found, self->scene, self->tracks, self->patches, result, notices);
}

gboolean
gs_tracker_update (GsTracker *self, const GsMaskRun *run, const GsTrackOptions *options,
    const GsBuffer *result, const GsBuffer *notices, GError **error)
{
  const float threshold = CLAMP (options->threshold, 1e-6f, 1 - 1e-6f);
  const gsize ids_size = offsetof (GsTracks, frame);
  const gboolean stops = self->params.tracks && !options->tracks;
  GsTrackParams *p = &self->params;

  p->tracks = options->tracks;
  p->min_score = options->min_score;
  p->start_score = options->start_score;
  p->hides = options->hides;
  p->hold = options->hold;
  p->patience = MAX (options->patience, options->hold);
  self->patching.bar = logf (threshold / (1 - threshold));
  return (!stops ||
             gs_queue_zero (
                 run->queue, self->tracks, ids_size, sizeof (GsTracks) - ids_size, error)) &&
      GS_RUN_STAGE (run, error, track, *p, self->detector->tally, self->detector->found,
          self->tracks, self->claims, self->ids, self->scene, notices) &&
      cut_patches (self, run, result, notices, error);
}

gboolean
gs_tracker_coast (GsTracker *self, const GsMaskRun *run, const GsBuffer *is_cut,
    const GsBuffer *result, const GsBuffer *notices, GError **error)
{
  return GS_RUN_STAGE (run, error, coast, self->params, self->tracks, self->scene, is_cut) &&
      cut_patches (self, run, result, notices, error);
}
