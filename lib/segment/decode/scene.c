#include "segment/decode/scene.h"

#include <math.h>

#define USUAL_FRAME_RATE 30
#define SECONDS_HELD 0.5

GsMatte *
gs_scene_matte_new (const GsAnswerSetup *setup, GError **error)
{
  const GsView *finest = &setup->input->views[setup->input->n_views - 1];
  const GsExtent size = { MAX (lround (setup->stream->in.width / MAX (finest->scale_x, 1.0)), 1),
    MAX (lround (setup->stream->in.height / MAX (finest->scale_y, 1.0)), 1) };

  return gs_matte_new (setup->stages,
      &(GsMatteConfig){ .size = size, .width = size.width, .height = size.height }, error);
}

gboolean
gs_scene_draw (GsMatte *matte, const GsDecodeJob *job, GsSceneSource source, gboolean has_labels,
    GError **error)
{
  const GsMatteOptions options = { .invert = job->settings->invert, .smoothing = job->smoothing };

  source.has_labels = has_labels;
  source.reach = MAX (job->settings->mask_grow, 0) + job->settings->feather;
  return gs_matte_draw_scene (matte, job->run, job->guide, &options, &source, job->planes, error);
}

double
gs_decode_job_get_rate (const GsDecodeJob *job)
{
  return job->frame_rate > 0 ? job->frame_rate : USUAL_FRAME_RATE;
}

int
gs_decode_job_get_hold (const GsDecodeJob *job)
{
  if (job->settings->hold >= 0)
    return job->settings->hold;
  return job->settings->invert ? ceil (SECONDS_HELD * gs_decode_job_get_rate (job)) : 0;
}
