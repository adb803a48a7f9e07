/* What points out an object, and the prompts setting. Places are in the pixels of the frame as it
 * is stored. */
#pragma once

#include "base/error.h"
#include "image/frame.h"
#include "mask/params.h"

#include "objects/params.h"

#define GS_MAX_PROMPT_POINTS 16
#define GS_MAX_PROMPTS 4096

typedef struct {
  double x, y;
  gboolean is_inside;
} GsPromptPoint;

/* All that is said of one object on one frame. */
typedef struct {
  int id;
  double time; /* of the stream, in seconds; negative for the first frame */
  int n_points;
  GsPromptPoint points[GS_MAX_PROMPT_POINTS];
  gboolean has_box;
  double x, y, width, height;
} GsPrompt;

/* Returns an array of GsPrompt, by id and then by time. @text may be NULL. */
GArray *gs_prompts_parse (const char *text, GError **error);

gboolean gs_prompt_equal (const GsPrompt *a, const GsPrompt *b);

/* Whether it can do without a memory: it says where the object is, and not only where it is not. */
gboolean gs_prompt_finds (const GsPrompt *prompt);

/* Adds @more to @prompt. A later box replaces an earlier one. */
gboolean gs_prompt_merge (GsPrompt *prompt, const GsPrompt *more, GError **error);

/* Fails if a point lies outside @region, or all of the box does. */
gboolean gs_prompt_check (const GsPrompt *prompt, GsRect region, GError **error);

/* A prompt that is given while the stream runs. */
typedef enum {
  GS_CUE_ADD,       /* to the prompt's id, on the next frame */
  GS_CUE_REMOVE,    /* that id */
  GS_CUE_CLICK_NEW, /* these two choose the id, and are for the frame that was on show */
  GS_CUE_CLICK_LAST,
} GsCueKind;

typedef struct {
  GsCueKind kind;
  GsPrompt prompt; /* its time is unused */
  gint64 shown;    /* a click is for the first frame whose stamp is at least this */
} GsCue;
