#include "segment/prompted/follower.h"

#include "segment/prompted/memory.h"
#include "segment/prompted/tensors.h"
#include "segment/sam/sam.h"

#include <math.h>

/* Work-items on a GPU that share a patch. */
#define PATCH_LANES 4096

G_STATIC_ASSERT (GS_MAX_PROMPT_POINTS + 3 == GS_SAM_TOKENS);
G_STATIC_ASSERT (sizeof (GsSamPrompt) <= GS_MAX_NUMBERS * sizeof (int));

struct GsFollower {
  GsRunner *runner;
  GsInput *input;
  GsOrientation orientation;
  GsMemory *memories[GS_MAX_FOLLOWED];
  gint64 tick;

  GsTensor mask;                      /* as the frame lies */
  GsBuffer *states, *patches, *scene; /* the first two for each slot */
  gboolean is_cut[GS_MAX_FOLLOWED];   /* since the last list */
};

GsFollower *
gs_follower_new (
    GsDevice *device, GsRunner *runner, GsInput *input, GsOrientation orientation, GError **error)
{
  g_autoptr (GsFollower) self = g_new0 (GsFollower, 1);

  self->runner = runner;
  self->input = input;
  self->orientation = orientation;
  self->mask = gs_tensor_of_output (runner->further[GS_SAM_DECODE], GS_SAM_MASK);
  self->mask.map = gs_orientation_lay_tensor (orientation, self->mask.map, self->mask.size);
  for (int slot = 0; slot < GS_MAX_FOLLOWED; slot++) {
    if (!(self->memories[slot] = gs_memory_new (device, runner, error)))
      return NULL;
  }

  const GsBufferRequest requests[] = {
    { &self->patches, GS_MAX_FOLLOWED * gs_extent_area (self->mask.size) * sizeof (guint16) },
    { &self->scene, sizeof (GsSceneTable) + GS_MAX_FOLLOWED * sizeof (GsObject) },
  };
  self->states = gs_buffer_new_filled (device, NULL, GS_MAX_FOLLOWED * sizeof (GsFollowed), error);
  if (!self->states || !gs_buffers_new (device, requests, G_N_ELEMENTS (requests), error))
    return NULL;
  return g_steal_pointer (&self);
}

void
gs_follower_free (GsFollower *self)
{
  for (int slot = 0; slot < GS_MAX_FOLLOWED; slot++)
    g_clear_pointer (&self->memories[slot], gs_memory_free);
  gs_buffer_free (self->scene);
  gs_buffer_free (self->patches);
  gs_buffer_free (self->states);
  g_free (self);
}

gboolean
gs_follower_succeed (GsFollower *self, GsFollower *earlier)
{
  const GsFollower own = *self;

  if (!g_str_equal (self->runner->network->graph->key, earlier->runner->network->graph->key))
    return FALSE;
  memcpy (self->memories, earlier->memories, sizeof own.memories);
  memcpy (earlier->memories, own.memories, sizeof own.memories);
  self->states = earlier->states;
  earlier->states = own.states;
  self->patches = earlier->patches;
  earlier->patches = own.patches;
  self->tick = earlier->tick;
  return TRUE;
}

void
gs_follower_forget_recent (GsFollower *self)
{
  for (int slot = 0; slot < GS_MAX_FOLLOWED; slot++)
    gs_memory_forget_recent (self->memories[slot]);
}

gint64
gs_follower_get_tick (const GsFollower *self)
{
  return self->tick;
}

GsSceneSource
gs_follower_get_scene (const GsFollower *self)
{
  return (GsSceneSource){
    .scene = self->scene, .patches = self->patches, .patch_size = gs_extent_area (self->mask.size)
  };
}

/* ---- Prompts ---- */

/* From the frame to the upright input, where it runs from 0 to 1. */
static void
place_point (const GsFollower *self, double x, double y, double place[2])
{
  const GsView *view = &self->input->views[0];
  const double side = self->input->size.width;
  const double across =
      (CLAMP (x, view->source.left, view->source.right) - view->offset_x) / view->scale_x / side;
  const double down =
      (CLAMP (y, view->source.top, view->source.bottom) - view->offset_y) / view->scale_y / side;

  place[0] = self->orientation.transposed ? down : across;
  place[1] = self->orientation.transposed ? across : down;
  place[0] = self->orientation.mirrored_x ? 1 - place[0] : place[0];
  place[1] = self->orientation.mirrored_y ? 1 - place[1] : place[1];
}

/* The model takes a place for a pixel's index, and moves it to that pixel's centre. */
static void
set_token (
    const GsFollower *self, GsSamPrompt *tokens, int index, GsSamToken kind, double x, double y)
{
  const double shift = 0.5 / self->input->size.width;

  tokens->kinds[index] = kind;
  tokens->x[index] = (int) lround ((x + shift) * GS_SAM_UNIT);
  tokens->y[index] = (int) lround ((y + shift) * GS_SAM_UNIT);
}

/* @due is NULL for an object that is only followed. */
static GsSamPrompt
make_tokens (const GsFollower *self, const GsDuePrompt *due)
{
  const GsPrompt *prompt = due ? &due->prompt : NULL;
  const GsSamConfig *config = self->runner->network->sam;
  GsSamPrompt tokens = { .is_prompted = due != NULL };
  double a[2], b[2];
  int count = due && due->refines;

  if (prompt && prompt->has_box) {
    place_point (self, prompt->x, prompt->y, a);
    place_point (self, prompt->x + prompt->width, prompt->y + prompt->height, b);
    set_token (self, &tokens, count++, GS_SAM_TOP_LEFT, MIN (a[0], b[0]), MIN (a[1], b[1]));
    set_token (self, &tokens, count++, GS_SAM_BOTTOM_RIGHT, MAX (a[0], b[0]), MAX (a[1], b[1]));
  }
  for (int i = 0; prompt && i < prompt->n_points; i++) {
    place_point (self, prompt->points[i].x, prompt->points[i].y, a);
    set_token (self, &tokens, count++, prompt->points[i].is_inside ? GS_SAM_INSIDE : GS_SAM_OUTSIDE,
        a[0], a[1]);
  }
  tokens.chooses = config->offers_choice && (due || config->offers_choice_in_tracking) &&
      count >= config->choice_min_points && count <= config->choice_max_points;

  /* One blank ends a prompt, and another stands in where there is none. */
  for (int i = count; i < GS_SAM_TOKENS; i++)
    tokens.kinds[i] = i <= MAX (count, 1) ? GS_SAM_BLANK : GS_SAM_NO_TOKEN;
  return tokens;
}

/* ---- A frame ---- */

static gboolean
encode (GsFollower *self, const GsMaskRun *run, const GsFrame *frame, GError **error)
{
  GsRunner *runner = self->runner;
  gboolean ok = gs_input_fill (self->input, run, frame, NULL, error) &&
      gs_plan_run (runner->plan, run->queue, error) &&
      gs_tensor_copy (run,
          gs_tensor_of_input (runner->further[GS_SAM_RECALL], GS_SAM_RECALL_QUERIES),
          gs_tensor_of_output (runner->plan, GS_SAM_QUERIES), error);

  for (guint i = 0; ok && i < GS_SAM_N_FEATURES; i++)
    ok = gs_tensor_copy (run, gs_tensor_of_input (runner->further[GS_SAM_DECODE], i),
        gs_tensor_of_output (runner->plan, i), error);
  return ok;
}

/* Runs the decoder on the frame that was last encoded, once its prompt is in place. */
static gboolean
decode (GsFollower *self, const GsMaskRun *run, GsTensor recalled, GError **error)
{
  GsPlan *decoder = self->runner->further[GS_SAM_DECODE];

  return gs_tensor_copy (run, gs_tensor_of_input (decoder, GS_SAM_RECALLED), recalled, error) &&
      gs_plan_run (decoder, run->queue, error);
}

static gboolean
write_prompt (GsFollower *self, const GsMaskRun *run, const GsDuePrompt *due, GError **error)
{
  const GsSamPrompt tokens = make_tokens (self, due);
  const GsTensor input = due && due->refines
      ? gs_tensor_of_input (self->runner->further[GS_SAM_REFINE], GS_SAM_REFINE_PROMPT)
      : gs_tensor_of_input (self->runner->further[GS_SAM_DECODE], GS_SAM_PROMPT);

  return gs_tensor_fill (run, input, (const int *) &tokens, error);
}

/* Each of these three leaves an object's mask and memory in the decoder's outputs. */

static gboolean
recall (GsFollower *self, const GsMaskRun *run, const GsMemory *memory, GError **error)
{
  GsPlan *plan = self->runner->further[GS_SAM_RECALL];

  return gs_memory_present (memory, run, self->runner, self->tick, error) &&
      gs_plan_run (plan, run->queue, error) && write_prompt (self, run, NULL, error) &&
      decode (self, run, gs_tensor_of_output (plan, 0), error);
}

static gboolean
find_afresh (GsFollower *self, const GsMaskRun *run, const GsDuePrompt *due, GError **error)
{
  return write_prompt (self, run, due, error) &&
      decode (self, run, gs_tensor_of_output (self->runner->plan, GS_SAM_FEATURES), error);
}

static gboolean
refine (GsFollower *self, const GsMaskRun *run, const GsDuePrompt *due, GError **error)
{
  const GsRunner *runner = self->runner;
  GsPlan *plan = runner->further[GS_SAM_REFINE], *decoder = runner->further[GS_SAM_DECODE];

  return recall (self, run, self->memories[due->slot], error) &&
      gs_tensor_copy (run, gs_tensor_of_input (plan, GS_SAM_REFINE_MASK),
          gs_tensor_of_output (decoder, GS_SAM_MASK), error) &&
      gs_tensor_copy (run, gs_tensor_of_input (plan, GS_SAM_REFINE_FEATURES),
          gs_tensor_of_output (runner->plan, GS_SAM_FEATURES), error) &&
      write_prompt (self, run, due, error) && gs_plan_run (plan, run->queue, error) &&
      gs_tensor_copy (run, gs_tensor_of_input (decoder, GS_SAM_PROMPT),
          gs_tensor_of_output (plan, GS_SAM_REFINE_PROMPT), error) &&
      decode (self, run, gs_tensor_of_output (plan, GS_SAM_REFINE_FEATURES), error);
}

static gboolean
apply (GsFollower *self, const GsMaskRun *run, const GsDuePrompt *due, GError **error)
{
  GsMemory *memory = self->memories[due->slot];
  const gint64 tick = due->past ? due->past->tick : self->tick;

  if (due->is_new &&
      (!gs_memory_clear (memory, run, error) ||
          !gs_queue_zero (run->queue, self->states, due->slot * sizeof (GsFollowed),
              sizeof (GsFollowed), error)))
    return FALSE;
  if (!due->refines)
    return find_afresh (self, run, due, error) &&
        gs_memory_keep (memory, run, self->runner, tick, TRUE, error);
  return refine (self, run, due, error) &&
      gs_memory_correct (memory, run, self->runner, self->tick - (due->past != NULL), error);
}

static gboolean
cut (GsFollower *self, const GsMaskRun *run, int slot, GsFollowBars bars, GError **error)
{
  const GsTensor presence =
      gs_tensor_of_output (self->runner->further[GS_SAM_DECODE], GS_SAM_PRESENCE);
  const GsCutParams params = { self->mask.size, self->mask.map, presence.map, bars, slot };

  self->is_cut[slot] = TRUE;
  return GS_RUN_STAGE (
      run, error, cut_followed, params, self->mask.buffer, self->states, self->patches);
}

gboolean
gs_follower_run (GsFollower *self, const GsMaskRun *run, const GsAgenda *agenda,
    const GsFrame *frame, GsFollowBars bars, GError **error)
{
  const GsFrame *encoded = NULL;
  gboolean is_found[GS_MAX_FOLLOWED] = { FALSE };

  self->tick++;
  for (guint i = 0; i < agenda->due->len; i++) {
    const GsDuePrompt *due = &g_array_index (agenda->due, GsDuePrompt, i);
    const GsFrame *wanted = due->past ? &due->past->frame : frame;

    if ((wanted != encoded && !encode (self, run, wanted, error)) || !apply (self, run, due, error))
      return FALSE;
    encoded = wanted;

    /* Only an object's last prompt may give this frame's mask. */
    is_found[due->slot] = !due->past;
    for (guint later = i + 1; later < agenda->due->len; later++)
      is_found[due->slot] &= g_array_index (agenda->due, GsDuePrompt, later).slot != due->slot;
    if (is_found[due->slot] && !cut (self, run, due->slot, bars, error))
      return FALSE;
  }
  for (int slot = 0; slot < GS_MAX_FOLLOWED; slot++) {
    if (!agenda->ids[slot] || is_found[slot])
      continue;
    if ((frame != encoded && !encode (self, run, frame, error)) ||
        !recall (self, run, self->memories[slot], error) ||
        !gs_memory_keep (self->memories[slot], run, self->runner, self->tick, FALSE, error) ||
        !cut (self, run, slot, bars, error))
      return FALSE;
    encoded = frame;
  }
  return TRUE;
}

/* ---- The scene ---- */

/* From a frame's pixel index to the cells of the masks. */
static GsAxis
map_axis (float scale, float offset, int input, int cells)
{
  const float step = (float) cells / input / scale;
  return (GsAxis){ step, (0.5f - offset) * step - 0.5f, 0, cells - 1 };
}

static gboolean
is_listed (const GArray *ids, int id)
{
  gboolean has_it = ids->len == 0;

  for (guint i = 0; i < ids->len; i++)
    has_it |= g_array_index (ids, int, i) == id;
  return has_it;
}

static int
compare_ids (gconstpointer a, gconstpointer b)
{
  return ((const GsFollowEntry *) a)->id - ((const GsFollowEntry *) b)->id;
}

gboolean
gs_follower_list (GsFollower *self, const GsMaskRun *run, const GsAgenda *agenda,
    const GsListOptions *options, const GsBuffer *result, const GsBuffer *notices, GError **error)
{
  const GsView *view = &self->input->views[0];
  const int side = self->input->size.width, cells = self->mask.size.width;
  GsListParams params = {
    .items = { 1, 1 },
    .to_patch = { map_axis (view->scale_x, view->offset_x, side, cells),
        map_axis (view->scale_y, view->offset_y, side, cells), cells },
    .source = view->source,
    .max_objects = options->max_objects,
    .hold = options->hold,
  };

  for (int slot = 0; slot < GS_MAX_FOLLOWED; slot++) {
    const int id = agenda->ids[slot];

    if (id)
      params.entries[params.count++] =
          (GsFollowEntry){ id, slot, self->is_cut[slot], is_listed (options->ids, id) };
    self->is_cut[slot] = FALSE;
  }
  qsort (params.entries, params.count, sizeof *params.entries, compare_ids);
  if (!GS_RUN_STAGE (run, error, list_followed, params, self->states, self->scene, result, notices))
    return FALSE;

  const GsReportParams copying = { { gs_stages_count_lanes (run->stages, PATCH_LANES),
                                       params.count },
    cells * cells, options->max_objects };
  return !params.count ||
      GS_RUN_STAGE (run, error, report_followed, copying, self->patches, result);
}
