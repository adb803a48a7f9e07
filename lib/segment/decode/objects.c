/* What every decoder of objects does with its head: detect, track, and flatten into a matte. */
#include "segment/decode/scene.h"

#include <math.h>

/* Detections down to this score continue tracks. */
#define WEAK_SCORE 0.1

#define MIN_FRAMES_LOST 30

typedef struct {
  GsAnswer answer;
  GsMask mask;
  const GsHead *head;
  const GsMaskOutput *classes;
  GsDetector *detector;
  gboolean picks_ids;
} Objects;

static void
free_objects (GsAnswer *answer)
{
  Objects *self = (Objects *) answer;

  g_clear_pointer (&answer->tracker, gs_tracker_free);
  g_clear_pointer (&self->detector, gs_detector_free);
  gs_matte_free (self->mask.matte);
  g_strfreev (self->mask.label_names);
  g_free (self);
}

static gboolean
select_objects (GsAnswer *answer, const char *classes, const char *objects, GError **error)
{
  Objects *self = (Objects *) answer;
  GsClassSet set;

  self->picks_ids = objects != NULL;
  return gs_class_set_parse (&set, self->classes, classes, error) &&
      gs_detector_select (self->detector, &set, error) &&
      gs_tracker_select (answer->tracker, objects, error);
}

static gboolean
build (Objects *self, const GsAnswerSetup *setup, GError **error)
{
  GsDevice *device = gs_stages_get_device (setup->stages);
  const int max_objects = setup->settings->max_objects;

  if (setup->render == GS_RENDER_LABELS && self->classes->n_classes >= GS_MATTE_MAX_CLASSES)
    return gs_fail (error, GS_ERROR_UNSUPPORTED,
        "render=labels holds at most %d classes, and the model has %u", GS_MATTE_MAX_CLASSES - 1,
        self->classes->n_classes);
  if (!(self->mask.matte = gs_scene_matte_new (setup, error)) ||
      !(self->detector = gs_detector_new (device, setup->runner, setup->input,
            setup->stream->orientation, GS_DETECTIONS_PER_OBJECT * max_objects, error)) ||
      !(self->answer.tracker = gs_tracker_new (device, self->detector, max_objects, error)))
    return FALSE;
  self->answer.scene = gs_tracker_get_layout (self->answer.tracker);
  return select_objects (&self->answer, NULL, NULL, error);
}

static GsAnswer *
create (const GsAnswerSetup *setup, GError **error)
{
  Objects *self = g_new0 (Objects, 1);

  self->head = setup->runner->network->head;
  self->classes = &setup->runner->network->masks[0];
  self->mask = (GsMask){ self->classes->name, NULL, gs_label_names_new (self->classes), 1 };
  self->answer = (GsAnswer){ .n_masks = 1, .masks = &self->mask };
  if (build (self, setup, error))
    return &self->answer;
  free_objects (&self->answer);
  return NULL;
}

static gboolean
succeed (GsAnswer *answer, GsAnswer *earlier, gboolean is_same_scene, GError **error)
{
  if (earlier->tracker &&
      !gs_tracker_succeed (answer->tracker, earlier->tracker, is_same_scene, error))
    return FALSE;
  answer->scene = gs_tracker_get_layout (answer->tracker);
  return TRUE;
}

static void
reset (GsAnswer *answer)
{
  gs_matte_reset (answer->masks->matte);
  gs_tracker_reset (answer->tracker);
}

static gboolean
draw (Objects *self, const GsDecodeJob *job, gboolean is_predicted, GError **error)
{
  GsSceneSource scene = gs_tracker_get_scene (self->answer.tracker);

  scene.is_predicted = is_predicted;
  return gs_scene_draw (
      self->mask.matte, job, scene, self->classes->n_classes < GS_MATTE_MAX_CLASSES, error);
}

static gboolean
is_tracking (const Objects *self, const GsSettings *settings)
{
  return settings->track || self->picks_ids;
}

static gboolean
decode (GsAnswer *answer, const GsDecodeJob *job, GError **error)
{
  Objects *self = (Objects *) answer;
  const GsSettings *settings = job->settings;
  const double rate = gs_decode_job_get_rate (job);
  const float min_score = settings->min_score < 0 ? self->head->min_score : settings->min_score;
  const gboolean tracks = is_tracking (self, settings);
  const float own_iou = self->head->nms_iou > 0 ? self->head->nms_iou : 1;
  const GsTrackOptions options = {
    .tracks = tracks,
    .min_score = min_score,
    .start_score = min_score,
    .threshold = settings->threshold,
    .hides = settings->invert,
    .hold = gs_decode_job_get_hold (job),
    .patience = MAX (lround (rate), MIN_FRAMES_LOST),
  };
  const float least = tracks || settings->invert ? MIN (min_score, WEAK_SCORE) : min_score;

  return gs_tracker_begin (answer->tracker, job->run, error) &&
      gs_detector_run (self->detector, job->run, least,
          settings->nms_iou < 0 ? own_iou : settings->nms_iou, error) &&
      gs_tracker_update (answer->tracker, job->run, &options, job->scene, job->notices, error) &&
      draw (self, job, FALSE, error);
}

/* Masks move with their tracks, so only what is to be hidden needs guarding against other changes.
 */
static gboolean
keep (GsAnswer *answer, const GsDecodeJob *job, GError **error)
{
  const gboolean only_cuts =
      !job->settings->invert && is_tracking ((Objects *) answer, job->settings);

  return gs_tracker_coast (
             answer->tracker, job->run, job->guide->marks, job->scene, job->notices, error) &&
      draw ((Objects *) answer, job, TRUE, error) &&
      gs_matte_keep (answer->masks->matte, job->run, job->guide, only_cuts, job->planes, error);
}

const GsAnswerOps gs_objects_ops = {
  .create = create,
  .free = free_objects,
  .select = select_objects,
  .succeed = succeed,
  .reset = reset,
  .decode = decode,
  .keep = keep,
};
