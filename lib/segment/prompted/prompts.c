#include "segment/prompted/prompts.h"

#include "base/escape.h"
#include "base/text.h"

#include <math.h>

#define SPACES " \t\n"
#define FORMS "point=X,Y, not=X,Y, box=X,Y,WIDTH,HEIGHT or time=SECONDS"

gboolean
gs_prompt_equal (const GsPrompt *a, const GsPrompt *b)
{
  gboolean is_equal = a->id == b->id && a->time == b->time && a->n_points == b->n_points &&
      a->has_box == b->has_box && a->x == b->x && a->y == b->y && a->width == b->width &&
      a->height == b->height;

  for (int i = 0; is_equal && i < a->n_points; i++)
    is_equal = a->points[i].x == b->points[i].x && a->points[i].y == b->points[i].y &&
        a->points[i].is_inside == b->points[i].is_inside;
  return is_equal;
}

gboolean
gs_prompt_finds (const GsPrompt *self)
{
  gboolean finds = self->has_box;

  for (int i = 0; i < self->n_points; i++)
    finds |= self->points[i].is_inside;
  return finds;
}

gboolean
gs_prompt_merge (GsPrompt *self, const GsPrompt *more, GError **error)
{
  if (self->n_points + more->n_points > GS_MAX_PROMPT_POINTS)
    return gs_fail (error, GS_ERROR_UNSUPPORTED, "it is past the limit of %d points on one frame",
        GS_MAX_PROMPT_POINTS);
  for (int i = 0; i < more->n_points; i++)
    self->points[self->n_points++] = more->points[i];
  if (more->has_box) {
    self->has_box = TRUE;
    self->x = more->x;
    self->y = more->y;
    self->width = more->width;
    self->height = more->height;
  }
  return TRUE;
}

static gboolean
refuse_place (const char *what, double x, double y, GsRect region, GError **error)
{
  char across[G_ASCII_DTOSTR_BUF_SIZE], down[G_ASCII_DTOSTR_BUF_SIZE];
  g_autofree char *corner = g_strdup_printf (" at %d,%d", region.x, region.y);

  return gs_fail (error, GS_ERROR_INVALID,
      "the %s at %s,%s is outside the %dx%d of the frame%s that the model sees", what,
      g_ascii_formatd (across, sizeof across, "%g", x),
      g_ascii_formatd (down, sizeof down, "%g", y), region.width, region.height,
      region.x || region.y ? corner : "");
}

gboolean
gs_prompt_check (const GsPrompt *self, GsRect region, GError **error)
{
  const double right = region.x + region.width, bottom = region.y + region.height;

  for (const GsPromptPoint *p = self->points; p < self->points + self->n_points; p++) {
    if (!(p->x >= region.x && p->x < right && p->y >= region.y && p->y < bottom))
      return refuse_place ("point", p->x, p->y, region, error);
  }
  if (!self->has_box)
    return TRUE;
  if (!(self->width > 0 && self->height > 0))
    return gs_fail (error, GS_ERROR_INVALID, "a box needs a width and a height over 0");
  return (self->x < right && self->x + self->width > region.x && self->y < bottom &&
             self->y + self->height > region.y) ||
      refuse_place ("box", self->x, self->y, region, error);
}

/* ---- Parsing ---- */

/* Reads "@name=" and @count numbers with commas between, and moves *@text past them. */
static gboolean
take (const char **text, const char *name, double *numbers, int count)
{
  const char *at = *text;

  if (g_ascii_strncasecmp (at, name, strlen (name)) != 0)
    return FALSE;
  at += strlen (name);
  for (int i = 0; i < count; i++) {
    char *end;

    at += strspn (at, SPACES);
    if (*at++ != (i ? ',' : '='))
      return FALSE;
    numbers[i] = g_ascii_strtod (at, &end);
    if (end == at || !isfinite (numbers[i]))
      return FALSE;
    at = end;
  }
  if (*at && !strchr (SPACES ";", *at))
    return FALSE;
  *text = at;
  return TRUE;
}

static gboolean
is_empty (const GsPrompt *prompt)
{
  return !prompt->n_points && !prompt->has_box;
}

static gboolean
append (GArray *prompts, GsPrompt *prompt, GError **error)
{
  if (prompts->len == GS_MAX_PROMPTS)
    return gs_fail (
        error, GS_ERROR_UNSUPPORTED, "it is past the limit of %d prompts in all", GS_MAX_PROMPTS);
  g_array_append_val (prompts, *prompt);
  *prompt = (GsPrompt){ .id = prompt->id, .time = -1 };
  return TRUE;
}

static gboolean
read_word (const char **text, GsPrompt *prompt, GArray *prompts, GError **error)
{
  double n[4];

  if (take (text, "point", n, 2))
    return gs_prompt_merge (prompt, &(GsPrompt){ .n_points = 1, { { n[0], n[1], TRUE } } }, error);
  if (take (text, "not", n, 2))
    return gs_prompt_merge (prompt, &(GsPrompt){ .n_points = 1, { { n[0], n[1], FALSE } } }, error);
  if (take (text, "box", n, 4)) {
    if (prompt->has_box)
      return gs_fail (
          error, GS_ERROR_INVALID, "it has two boxes on one frame; put ';' between objects");
    return gs_prompt_merge (prompt, &(GsPrompt){ .has_box = TRUE, n[0], n[1], n[2], n[3] }, error);
  }
  if (!take (text, "time", n, 1)) {
    g_autofree char *shown = gs_printable (*text, (gssize) strcspn (*text, SPACES ";"));
    return gs_fail (error, GS_ERROR_INVALID, "'%s' is not " FORMS, shown);
  }
  if (n[0] < 0 || is_empty (prompt))
    return gs_fail (error, GS_ERROR_INVALID,
        "a time is at least 0, and comes after the points or the box that it is for");
  prompt->time = n[0];
  return append (prompts, prompt, error);
}

static int
compare_times (gconstpointer a, gconstpointer b)
{
  const double first = ((const GsPrompt *) a)->time, second = ((const GsPrompt *) b)->time;
  return (first > second) - (first < second);
}

/* Moves *@text to the end of the object. */
static gboolean
read_object (const char **text, int id, GArray *prompts, GError **error)
{
  GsPrompt prompt = { .id = id, .time = -1 };
  const guint first = prompts->len;

  for (*text += strspn (*text, SPACES); **text && **text != ';'; *text += strspn (*text, SPACES)) {
    if (!read_word (text, &prompt, prompts, error))
      return FALSE;
  }
  if (!is_empty (&prompt) && !append (prompts, &prompt, error))
    return FALSE;
  if (prompts->len == first)
    return TRUE;

  GsPrompt *own = &g_array_index (prompts, GsPrompt, first);
  qsort (own, prompts->len - first, sizeof *own, compare_times);
  return gs_prompt_finds (own) ||
      gs_fail (error, GS_ERROR_INVALID, "its first prompt needs a point or a box");
}

GArray *
gs_prompts_parse (const char *text, GError **error)
{
  g_autoptr (GArray) prompts = g_array_new (FALSE, FALSE, sizeof (GsPrompt));
  g_autoptr (GBytes) bytes = g_bytes_new_static (text, text ? strlen (text) : 0);
  g_autofree char *plain = text && *text ? gs_text_decode (bytes, error) : g_strdup ("");
  const char *at = plain;

  if (!plain) {
    g_prefix_error (error, "prompts: ");
    return NULL;
  }
  for (int id = 1; *at; id++) {
    if (!read_object (&at, id, prompts, error)) {
      g_prefix_error (error, "prompts: object %d: ", id);
      return NULL;
    }
    at += *at == ';';
  }
  return g_steal_pointer (&prompts);
}
