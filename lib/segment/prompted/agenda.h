/* Which objects are followed, and which prompts fall on each frame. It knows nothing of models. */
#pragma once

#include "segment/prompted/history.h"
#include "segment/prompted/prompts.h"

typedef struct {
  GsPrompt prompt;
  int slot;            /* of its object */
  gboolean is_new;     /* the slot's memory is not this object's */
  gboolean refines;    /* it adds to or takes from what is followed; else it starts from nothing */
  const GsStill *past; /* the frame that it is for, or NULL for this one */
} GsDuePrompt;

/* Read-only outside agenda.c. */
typedef struct {
  int ids[GS_MAX_FOLLOWED]; /* of each slot's object, or 0 */
  GArray *due;              /* of GsDuePrompt, for this frame, in the order of their giving */
  gboolean has_changed;     /* on this frame, an object has come, gone or been corrected */

  char *text;
  GArray *script, *done; /* the setting's prompts, and a gboolean for each */
  GArray *cues;
  int last_id, highest_id;
  gboolean has_begun;             /* any stream */
  gboolean has_frame, has_sought; /* in this one */
  double earliest;                /* the time before which a seek has passed prompts over */
  GQueue warnings;
} GsAgenda;

GsAgenda *gs_agenda_new (void);
void gs_agenda_free (GsAgenda *agenda);

/* Forgets the objects. The setting's prompts are due again. */
void gs_agenda_restart (GsAgenda *agenda);

/* Prompts that the next frame is already past wait for the stream to come back to them. */
void gs_agenda_seek (GsAgenda *agenda);

/* Makes a bad setting a warning from now on. If @loses_objects, they are dropped with one. */
void gs_agenda_go_on (GsAgenda *agenda, gboolean loses_objects);

/* For the next frame. */
void gs_agenda_add_cue (GsAgenda *agenda, const GsCue *cue);

typedef struct {
  const char *prompts; /* the setting */
  GsRect region;       /* what the model sees */
  int max_objects;     /* at most GS_MAX_FOLLOWED */
  double time, duration;
  const GsHistory *history; /* of the frames before; may be NULL */
} GsAgendaFrame;

/* Starts a frame. A bad setting is an error until a frame has begun; all else is a warning. */
gboolean gs_agenda_advance (GsAgenda *agenda, const GsAgendaFrame *frame, GError **error);

/* The stream has ended. Warns if a prompt is still waiting for its time. */
void gs_agenda_end (GsAgenda *agenda);

/* The oldest that has not been taken, or NULL. */
GError *gs_agenda_take_warning (GsAgenda *agenda);
