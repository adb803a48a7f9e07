#include "native.h"

#define ROW_ALIGNMENT 4

GS_PY_DEFINE_KIND (snapshot, gs_py_snapshot_free)

GsPyLook *
gs_py_look_new (const GsSegmenter *segmenter)
{
  static int n_made;
  const GsSegmenterSpec *spec = gs_segmenter_get_spec (segmenter);
  const guint n_classes = spec->runner->network->masks[0].n_classes;
  GsPyLook *self = g_atomic_rc_box_new0 (GsPyLook);

  self->serial = g_atomic_int_add (&n_made, 1);
  self->stream = spec->stream;
  self->max_objects = spec->settings->max_objects;
  for (guint kind = 0; kind < G_N_ELEMENTS (self->refusals); kind++)
    gs_runner_check_classes (spec->runner, spec->settings->classes, kind, &self->refusals[kind]);
  if (gs_answer_has_objects (gs_segmenter_get_answer (segmenter)) &&
      n_classes >= GS_MATTE_MAX_CLASSES)
    g_set_error (&self->refusals[GS_RENDER_LABELS], GS_ERROR, GS_ERROR_UNSUPPORTED,
        "labels hold at most %d classes, and the model has %u", GS_MATTE_MAX_CLASSES - 1,
        n_classes);
  return self;
}

static void
clear_look (gpointer data)
{
  GsPyLook *self = data;

  for (guint kind = 0; kind < G_N_ELEMENTS (self->refusals); kind++)
    g_clear_error (&self->refusals[kind]);
}

void
gs_py_look_unref (GsPyLook *self)
{
  g_atomic_rc_box_release_full (self, clear_look);
}

void
gs_py_snapshot_free (GsPySnapshot *self)
{
  for (guint i = 0; i < self->n_masks; i++)
    g_clear_pointer (&self->keys[i].legend, gs_legend_unref);
  for (guint i = 0; i < self->buffers->len; i++)
    gs_py_lane_give (self->lane, self->buffers->pdata[i], FALSE);
  g_ptr_array_unref (self->buffers);
  g_free (self->planes);
  g_free (self->keys);
  gs_py_look_unref (self->look);
  gs_py_lane_unref (self->lane);
  g_free (self);
}

static GsBuffer *
take (GsPySnapshot *self, gsize size, GError **error)
{
  GsBuffer *buffer = gs_py_lane_take (self->lane, size + GS_FRAME_PADDING, error);

  g_ptr_array_add (self->buffers, buffer);
  return buffer;
}

static gboolean
take_plane (GsPySnapshot *self, GsExtent size, GsPlane *plane, GError **error)
{
  plane->stride = ((gsize) size.width + ROW_ALIGNMENT - 1) / ROW_ALIGNMENT * ROW_ALIGNMENT;
  return (plane->buffer = take (self, plane->stride * size.height, error)) != NULL;
}

static gboolean
take_outputs (GsPySnapshot *self, const GsAnswer *answer, GError **error)
{
  for (guint i = 0; i < answer->n_masks; i++) {
    const GsExtent size = answer->masks[i].matte->config.size;

    if (!take_plane (self, size, &self->planes[i].labels, error) ||
        !take_plane (self, size, &self->planes[i].matte, error))
      return FALSE;
  }
  return !gs_answer_has_objects (answer) ||
      (self->scene = take (self, gs_scene_layout_get_size (answer->scene), error));
}

static GsBuffer *
copy (GsPySnapshot *self, const GsBuffer *from, gsize offset, gsize size, GError **error)
{
  GsBuffer *to = take (self, size, error);
  return to && gs_queue_copy (self->lane->queue, to, 0, from, offset, size, error) ? to : NULL;
}

static GsBuffer *
copy_whole (GsPySnapshot *self, const GsBuffer *from, GError **error)
{
  return copy (self, from, 0, from->size, error);
}

/* Labels that are not refined may be drawn from the network's own scores. */
static gboolean
keep_scores (GsPySnapshot *self, const GsRunner *runner, const GsSettings *settings, GError **error)
{
  const GsBinding *binding = gs_plan_get_output (runner->plan, 0);
  GsMatteConfig *config = &self->matte.config;

  if (!gs_matte_has_scores (&self->matte) ||
      (settings->refine && config->scores.kind != GS_SCORES_CLASS_IDS)) {
    config->tensor = NULL;
    return TRUE;
  }
  config->scores.tensor.offset -= gs_binding_map (binding).offset;
  return (config->tensor = copy (self, binding->buffer, binding->offset, binding->size, error)) !=
      NULL;
}

static gboolean
keep_matte (GsPySnapshot *self, const GsMatte *matte, GError **error)
{
  GsMatte *own = &self->matte;

  *own = *matte;
  own->history = NULL;
  return (own->values = copy_whole (self, matte->values, error)) &&
      (own->labels = copy_whole (self, matte->labels, error)) &&
      (!matte->rims || (own->rims = copy_whole (self, matte->rims, error))) &&
      (!matte->scene || (own->scene = copy_whole (self, matte->scene, error)));
}

GsPySnapshot *
gs_py_snapshot_take (
    GsPyLane *lane, GsPyLook *look, GsSegmenter *segmenter, GsSegmentJob *job, GError **error)
{
  const GsAnswer *answer = gs_segmenter_get_answer (segmenter);
  g_autoptr (GsPySnapshot) self = g_new (GsPySnapshot, 1);

  *self = (GsPySnapshot){
    .lane = gs_py_lane_ref (lane),
    .look = g_atomic_rc_box_acquire (look),
    .buffers = g_ptr_array_new (),
    .n_masks = answer->n_masks,
    .keys = g_new0 (GsResultsKey, answer->n_masks),
    .planes = g_new0 (GsMaskPlanes, answer->n_masks),
  };
  if (!take_outputs (self, answer, error))
    return NULL;
  job->planes = self->planes;
  job->scene = self->scene;
  if (!gs_segmenter_process (segmenter, job, error) ||
      !keep_matte (self, answer->masks[0].matte, error) ||
      !keep_scores (self, gs_segmenter_get_spec (segmenter)->runner, job->settings, error))
    return NULL;
  for (guint i = 0; i < self->n_masks; i++) {
    self->keys[i] = gs_segmenter_get_key (segmenter, i);
    gs_legend_ref (self->keys[i].legend);
  }
  return g_steal_pointer (&self);
}
