#include "segment/prompted/agenda.h"

#include <math.h>

/* Where nobody takes them. */
#define MAX_WARNINGS 64

#define SCRIPTED(script, i) (&g_array_index (script, GsPrompt, i))
#define DONE(self, i) g_array_index ((self)->done, gboolean, i)

GsAgenda *
gs_agenda_new (void)
{
  GsAgenda *self = g_new0 (GsAgenda, 1);

  self->due = g_array_new (FALSE, FALSE, sizeof (GsDuePrompt));
  self->script = g_array_new (FALSE, FALSE, sizeof (GsPrompt));
  self->done = g_array_new (FALSE, TRUE, sizeof (gboolean));
  self->cues = g_array_new (FALSE, FALSE, sizeof (GsCue));
  self->earliest = -INFINITY;
  return self;
}

void
gs_agenda_free (GsAgenda *self)
{
  g_queue_clear_full (&self->warnings, (GDestroyNotify) g_error_free);
  g_array_unref (self->cues);
  g_array_unref (self->done);
  g_array_unref (self->script);
  g_array_unref (self->due);
  g_free (self->text);
  g_free (self);
}

/* Takes @cause. */
static void
warn (GsAgenda *self, GError *cause, const char *outcome)
{
  if (self->warnings.length < MAX_WARNINGS)
    g_queue_push_tail (
        &self->warnings, g_error_new (GS_ERROR, cause->code, "%s; %s", cause->message, outcome));
  g_error_free (cause);
}

GError *
gs_agenda_take_warning (GsAgenda *self)
{
  return g_queue_pop_head (&self->warnings);
}

static int
last_scripted_id (const GsAgenda *self)
{
  return self->script->len ? SCRIPTED (self->script, self->script->len - 1)->id : 0;
}

void
gs_agenda_restart (GsAgenda *self)
{
  memset (self->ids, 0, sizeof self->ids);
  for (guint i = 0; i < self->done->len; i++)
    DONE (self, i) = FALSE;
  self->last_id = 0;
  self->highest_id = last_scripted_id (self);
  self->earliest = -INFINITY;
  self->has_sought = self->has_frame = FALSE;
}

void
gs_agenda_seek (GsAgenda *self)
{
  self->has_sought = self->has_frame;
}

void
gs_agenda_go_on (GsAgenda *self, gboolean loses_objects)
{
  static const int none[GS_MAX_FOLLOWED];

  self->has_begun = TRUE;
  if (!loses_objects || memcmp (self->ids, none, sizeof none) == 0)
    return;
  memset (self->ids, 0, sizeof self->ids);
  warn (self,
      g_error_new_literal (GS_ERROR, GS_ERROR_INVALID, "another model or size has other memories"),
      "the objects must be prompted again");
}

void
gs_agenda_add_cue (GsAgenda *self, const GsCue *cue)
{
  g_array_append_val (self->cues, *cue);
}

/* ---- Objects ---- */

static int
find_slot (const GsAgenda *self, int id)
{
  for (int slot = 0; slot < GS_MAX_FOLLOWED; slot++) {
    if (self->ids[slot] == id)
      return slot;
  }
  return -1;
}

/* Returns whether there was anything to remove. */
static gboolean
remove_object (GsAgenda *self, int id)
{
  const int slot = id > 0 ? find_slot (self, id) : -1;
  gboolean was_known = slot >= 0;

  if (slot >= 0)
    self->ids[slot] = 0;
  for (guint i = self->due->len; i-- > 0;) {
    if (g_array_index (self->due, GsDuePrompt, i).prompt.id == id) {
      g_array_remove_index (self->due, i);
      was_known = TRUE;
    }
  }
  self->has_changed |= was_known;
  return was_known;
}

/* Joins it to any other for the same object and frame. */
static gboolean
make_due (GsAgenda *self, const GsDuePrompt *next, GsRect region, GError **error)
{
  if (!gs_prompt_check (&next->prompt, region, error))
    return FALSE;
  for (guint i = 0; i < self->due->len; i++) {
    GsDuePrompt *due = &g_array_index (self->due, GsDuePrompt, i);

    if (due->prompt.id == next->prompt.id && due->past == next->past) {
      due->refines &= next->refines;
      return gs_prompt_merge (&due->prompt, &next->prompt, error);
    }
  }
  g_array_append_val (self->due, *next);
  return TRUE;
}

static gboolean
refuse_count (int max_objects, GError **error)
{
  return gs_fail (error, GS_ERROR_UNSUPPORTED,
      max_objects < GS_MAX_FOLLOWED ? "it is past max-objects=%d"
                                    : "it is past the limit of %d objects",
      max_objects);
}

static gboolean
give_slot (GsAgenda *self, GsDuePrompt *due, int max_objects, GError **error)
{
  int count = 0;

  if ((due->slot = find_slot (self, due->prompt.id)) >= 0)
    return TRUE;
  for (int slot = 0; slot < GS_MAX_FOLLOWED; slot++)
    count += self->ids[slot] != 0;
  if (!gs_prompt_finds (&due->prompt))
    return gs_fail (error, GS_ERROR_INVALID, "a new object needs a point on it, or a box");
  if (count >= max_objects)
    return refuse_count (max_objects, error);
  due->slot = find_slot (self, 0);
  due->is_new = TRUE;
  due->refines = FALSE;
  self->ids[due->slot] = due->prompt.id;
  return TRUE;
}

static void
pass_over (GsAgenda *self, int id, GError *cause)
{
  g_prefix_error (&cause, "object %d: ", id);
  warn (self, cause, "the prompt is ignored");
}

static void
give_slots (GsAgenda *self, int max_objects)
{
  for (guint i = 0; i < self->due->len;) {
    GsDuePrompt *due = &g_array_index (self->due, GsDuePrompt, i);
    GError *error = NULL;

    if (give_slot (self, due, max_objects, &error)) {
      self->has_changed = TRUE;
      i++;
    } else {
      pass_over (self, due->prompt.id, error);
      g_array_remove_index (self->due, i);
    }
  }
}

/* ---- The setting ---- */

static gboolean
check_script (const GArray *script, const GsAgendaFrame *frame, GError **error)
{
  for (guint i = 0, count = 0; i < script->len; i++) {
    const GsPrompt *prompt = SCRIPTED (script, i);

    count += i == 0 || prompt->id != prompt[-1].id;
    if ((int) count > frame->max_objects ? !refuse_count (frame->max_objects, error)
                                         : !gs_prompt_check (prompt, frame->region, error)) {
      g_prefix_error (error, "prompts: object %d: ", prompt->id);
      return FALSE;
    }
  }
  return TRUE;
}

/* The first of @script's prompts whose id is at least @id. */
static guint
find_scripted (const GArray *script, int id)
{
  guint i = 0;

  while (i < script->len && SCRIPTED (script, i)->id < id)
    i++;
  return i;
}

/* An object stays if its prompts so far are still its first ones. Takes @script. */
static void
replace_script (GsAgenda *self, GArray *script)
{
  GArray *done = g_array_new (FALSE, TRUE, sizeof (gboolean));

  g_array_set_size (done, script->len);
  for (guint first = 0, end = 0; first < self->script->len; first = end) {
    const int id = SCRIPTED (self->script, first)->id;
    const guint start = find_scripted (script, id);
    gboolean stays = start < script->len && SCRIPTED (script, start)->id == id;

    for (guint i = start; end < self->script->len && SCRIPTED (self->script, end)->id == id;
         i++, end++)
      stays &= !DONE (self, end) ||
          (i < script->len && gs_prompt_equal (SCRIPTED (script, i), SCRIPTED (self->script, end)));
    for (guint i = first; stays && i < end; i++) {
      if (DONE (self, i))
        g_array_index (done, gboolean, start + i - first) = TRUE;
    }
    if (!stays)
      remove_object (self, id);
  }
  g_array_unref (self->script);
  g_array_unref (self->done);
  self->script = script;
  self->done = done;
  self->highest_id = MAX (self->highest_id, last_scripted_id (self));
}

static gboolean
follow_setting (GsAgenda *self, const GsAgendaFrame *frame, GError **error)
{
  GError *flaw = NULL;

  if (g_strcmp0 (self->text, frame->prompts) == 0)
    return TRUE;

  g_autoptr (GArray) script = gs_prompts_parse (frame->prompts, &flaw);
  if (script && check_script (script, frame, &flaw)) {
    replace_script (self, g_steal_pointer (&script));
  } else if (self->has_begun) {
    warn (self, flaw, "the previous prompts stay");
  } else {
    g_propagate_error (error, flaw);
    return FALSE;
  }
  g_free (self->text);
  self->text = g_strdup (frame->prompts);
  return TRUE;
}

/* A prompt falls on the nearest frame or, if that was dropped, on the next. */
static void
take_scripted (GsAgenda *self, const GsAgendaFrame *frame)
{
  if (self->has_sought)
    self->earliest = frame->time - frame->duration;
  for (guint i = 0; i < self->script->len; i++) {
    const GsPrompt *prompt = SCRIPTED (self->script, i);
    GError *error = NULL;

    if (DONE (self, i) ||
        (prompt->time >= 0 &&
            (prompt->time < self->earliest || prompt->time >= frame->time + frame->duration / 2)))
      continue;
    DONE (self, i) = TRUE;
    if (make_due (self, &(GsDuePrompt){ *prompt, .refines = !gs_prompt_finds (prompt) },
            frame->region, &error))
      self->last_id = prompt->id;
    else
      pass_over (self, prompt->id, error);
  }
}

void
gs_agenda_end (GsAgenda *self)
{
  for (guint i = 0; self->has_frame && i < self->script->len; i++) {
    const GsPrompt *prompt = SCRIPTED (self->script, i);
    char time[G_ASCII_DTOSTR_BUF_SIZE];

    if (DONE (self, i))
      continue;
    warn (self,
        g_error_new (GS_ERROR, GS_ERROR_INVALID, "prompts: object %d: no frame came at time=%s",
            prompt->id, g_ascii_formatd (time, sizeof time, "%g", prompt->time)),
        "the stream has ended without that prompt");
    return;
  }
}

/* ---- Cues ---- */

static gboolean
is_known (const GsAgenda *self, int id)
{
  gboolean is_due = FALSE;

  for (guint i = 0; i < self->due->len; i++)
    is_due |= g_array_index (self->due, GsDuePrompt, i).prompt.id == id;
  return id > 0 && (is_due || find_slot (self, id) >= 0);
}

static int
choose_id (const GsAgenda *self, const GsCue *cue)
{
  const int next = self->highest_id < G_MAXINT ? self->highest_id + 1 : 0;
  int last = self->last_id;

  if (cue->kind != GS_CUE_CLICK_LAST)
    return cue->kind == GS_CUE_CLICK_NEW ? next : cue->prompt.id;
  if (is_known (self, last))
    return last;
  last = 0;
  for (int slot = 0; slot < GS_MAX_FOLLOWED; slot++)
    last = MAX (last, self->ids[slot]);
  return last ? last : next;
}

static gboolean
take_removal (GsAgenda *self, int id, GError **error)
{
  gboolean was_known = remove_object (self, id);

  for (guint i = 0; i < self->script->len; i++) {
    if (SCRIPTED (self->script, i)->id == id) {
      was_known |= !DONE (self, i);
      DONE (self, i) = TRUE;
    }
  }
  return was_known || gs_fail (error, GS_ERROR_INVALID, "there is none to remove");
}

static void
take_cue (GsAgenda *self, const GsCue *cue, const GsAgendaFrame *frame)
{
  const gboolean is_click = cue->kind == GS_CUE_CLICK_NEW || cue->kind == GS_CUE_CLICK_LAST;
  GsDuePrompt due = { cue->prompt, .refines = is_click || !gs_prompt_finds (&cue->prompt),
    .past = is_click && frame->history ? gs_history_find (frame->history, cue->shown) : NULL };
  const int id = due.prompt.id = choose_id (self, cue);
  GError *error = NULL;

  if (id < 1) {
    g_set_error (&error, GS_ERROR, GS_ERROR_INVALID, "ids are from 1 to %d", G_MAXINT);
  } else if (cue->kind == GS_CUE_REMOVE) {
    take_removal (self, id, &error);
  } else if (is_click && !is_known (self, id) && !gs_prompt_finds (&due.prompt)) {
    g_set_error (&error, GS_ERROR, GS_ERROR_INVALID, "there is none yet to take an area from");
  } else if (make_due (self, &due, frame->region, &error)) {
    self->last_id = id;
    self->highest_id = MAX (self->highest_id, id);
  }
  if (error)
    pass_over (self, id, error);
}

gboolean
gs_agenda_advance (GsAgenda *self, const GsAgendaFrame *frame, GError **error)
{
  g_array_set_size (self->due, 0);
  self->has_changed = FALSE;
  if (!follow_setting (self, frame, error))
    return FALSE;
  take_scripted (self, frame);
  for (guint i = 0; i < self->cues->len; i++)
    take_cue (self, &g_array_index (self->cues, GsCue, i), frame);
  g_array_set_size (self->cues, 0);
  give_slots (self, frame->max_objects);
  self->has_begun = self->has_frame = TRUE;
  self->has_sought = FALSE;
  return TRUE;
}
