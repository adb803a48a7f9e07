/* The decoder of prompted objects: whatever was pointed out, followed by the model's own memory. */
#include "segment/decode/scene.h"
#include "segment/prompted/follower.h"

#include <math.h>

typedef struct {
  GsAnswer answer;
  GsMask mask;
  GsRect region;
  GsFollower *follower;
  GsHistory *history; /* only where there may be clicks */
  GArray *ids;
} Prompted;

static void
free_prompted (GsAnswer *answer)
{
  Prompted *self = (Prompted *) answer;

  g_clear_pointer (&self->history, gs_history_free);
  g_clear_pointer (&self->follower, gs_follower_free);
  gs_agenda_free (answer->agenda);
  gs_matte_free (self->mask.matte);
  g_strfreev (self->mask.label_names);
  g_array_unref (self->ids);
  g_free (self);
}

static gboolean
build (Prompted *self, const GsAnswerSetup *setup, GError **error)
{
  GsDevice *device = gs_stages_get_device (setup->stages);

  if (!(self->mask.matte = gs_scene_matte_new (setup, error)) ||
      !(self->follower = gs_follower_new (
            device, setup->runner, setup->input, setup->stream->orientation, error)))
    return FALSE;
  self->answer.scene = (GsSceneLayout){ MIN (setup->settings->max_objects, GS_MAX_FOLLOWED),
    gs_follower_get_scene (self->follower).patch_size };
  return !setup->settings->interactive ||
      (self->history = gs_history_new (device, &setup->stream->in, error));
}

static GsAnswer *
create (const GsAnswerSetup *setup, GError **error)
{
  const GsMaskOutput *classes = &setup->runner->network->masks[0];
  Prompted *self = g_new0 (Prompted, 1);

  self->mask = (GsMask){ classes->name, NULL, gs_label_names_new (classes), 1 };
  self->answer = (GsAnswer){ .n_masks = 1, .masks = &self->mask, .agenda = gs_agenda_new () };
  self->region = setup->input->placements[0].source;
  self->ids = g_array_new (FALSE, FALSE, sizeof (int));
  if (build (self, setup, error))
    return &self->answer;
  free_prompted (&self->answer);
  return NULL;
}

static gboolean
select_objects (GsAnswer *answer, const char *classes, const char *objects, GError **error)
{
  GArray *ids = ((Prompted *) answer)->ids;

  return gs_ids_parse (objects, g_array_set_size (ids, 0), error);
}

static gboolean
succeed (GsAnswer *answer, GsAnswer *earlier, gboolean is_same_scene, GError **error)
{
  GsAgenda *own = answer->agenda;
  gboolean loses_objects = FALSE;

  if (earlier->agenda) {
    answer->agenda = earlier->agenda;
    earlier->agenda = own;
    loses_objects =
        !gs_follower_succeed (((Prompted *) answer)->follower, ((Prompted *) earlier)->follower);
  }
  gs_agenda_go_on (answer->agenda, loses_objects);
  return TRUE;
}

static void
seek (GsAnswer *answer)
{
  Prompted *self = (Prompted *) answer;

  gs_matte_reset (self->mask.matte);
  gs_follower_forget_recent (self->follower);
  gs_agenda_seek (answer->agenda);
  if (self->history)
    gs_history_clear (self->history);
}

static void
reset (GsAnswer *answer)
{
  seek (answer);
  gs_agenda_restart (answer->agenda);
}

static gboolean
begin (GsAnswer *answer, const GsDecodeJob *job, gboolean *must_infer, GError **error)
{
  Prompted *self = (Prompted *) answer;
  const GsAgendaFrame frame = { job->settings->prompts, self->region, answer->scene.max_objects,
    job->time, 1 / gs_decode_job_get_rate (job), self->history };

  if (!gs_agenda_advance (answer->agenda, &frame, error))
    return FALSE;
  /* Smoothing would let a new mask only fade in. */
  if ((*must_infer = answer->agenda->has_changed))
    gs_matte_reset (self->mask.matte);
  return TRUE;
}

static gboolean
finish (Prompted *self, const GsDecodeJob *job, GError **error)
{
  const GsListOptions options = { self->ids, self->answer.scene.max_objects,
    gs_decode_job_get_hold (job) };
  const GsStill still = { *job->frame, job->stamp, gs_follower_get_tick (self->follower) };

  return gs_follower_list (self->follower, job->run, self->answer.agenda, &options, job->scene,
             job->notices, error) &&
      gs_scene_draw (self->mask.matte, job, gs_follower_get_scene (self->follower), TRUE, error) &&
      (!self->history || gs_history_add (self->history, job->run, &still, error));
}

static float
to_logit (double probability)
{
  probability = CLAMP (probability, 1e-6, 1 - 1e-6);
  return log (probability / (1 - probability));
}

static gboolean
decode (GsAnswer *answer, const GsDecodeJob *job, GError **error)
{
  Prompted *self = (Prompted *) answer;
  const GsFollowBars bars = { to_logit (job->settings->threshold),
    MAX (to_logit (job->settings->min_score), 0) };

  return gs_follower_run (self->follower, job->run, answer->agenda, job->frame, bars, error) &&
      finish (self, job, error);
}

static gboolean
keep (GsAnswer *answer, const GsDecodeJob *job, GError **error)
{
  return finish ((Prompted *) answer, job, error) &&
      gs_matte_keep (answer->masks->matte, job->run, job->guide, FALSE, job->planes, error);
}

const GsAnswerOps gs_prompted_ops = {
  .runs_network = TRUE,
  .create = create,
  .free = free_prompted,
  .select = select_objects,
  .succeed = succeed,
  .reset = reset,
  .seek = seek,
  .begin = begin,
  .decode = decode,
  .keep = keep,
};
