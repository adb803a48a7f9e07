#include "elements/segment/cues.h"

#include <gst/video/navigation.h>

#define MAX_WAITING 1024

#define LEFT_BUTTON 1
#define RIGHT_BUTTON 3

struct GsCues {
  GMutex lock;
  GArray *waiting; /* of GsCue */
  gboolean has_overflowed;
  gboolean is_shift_down;

  /* Frames' stamps, which are their running times; or -1. */
  gint64 begun, pushed, rendered;
};

GsCues *
gs_cues_new (void)
{
  GsCues *self = g_new0 (GsCues, 1);

  g_mutex_init (&self->lock);
  self->waiting = g_array_new (FALSE, FALSE, sizeof (GsCue));
  gs_cues_flush (self, TRUE);
  return self;
}

void
gs_cues_free (GsCues *self)
{
  g_array_unref (self->waiting);
  g_mutex_clear (&self->lock);
  g_free (self);
}

void
gs_cues_flush (GsCues *self, gboolean stopping)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->begun = self->pushed = self->rendered = -1;
  if (stopping)
    g_array_set_size (self->waiting, 0);
}

void
gs_cues_add (GsCues *self, const GsCue *cue)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (self->waiting->len < MAX_WAITING)
    g_array_append_val (self->waiting, *cue);
  else
    self->has_overflowed = TRUE;
}

gint64
gs_cues_deliver (GsCues *self, GsSegmenter *segmenter, GstClockTime running_time, GError **warning)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  gboolean ok = TRUE;

  for (guint i = 0; ok && i < self->waiting->len; i++)
    ok = gs_segmenter_add_cue (segmenter, &g_array_index (self->waiting, GsCue, i), warning);
  if (ok && self->has_overflowed)
    g_set_error (warning, GS_ERROR, GS_ERROR_UNSUPPORTED,
        "over %d prompts came between two frames; the later ones are ignored", MAX_WAITING);
  g_array_set_size (self->waiting, 0);
  self->has_overflowed = FALSE;
  self->begun = GST_CLOCK_TIME_IS_VALID (running_time) ? (gint64) running_time : self->begun + 1;
  return self->begun;
}

void
gs_cues_note_push (GsCues *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  self->pushed = self->begun;
}

/* ---- Clicks ---- */

/* A video sink reports each frame that it has rendered. A paused one shows the frame after that. */
static gint64
find_shown (const GsCues *self, gboolean is_playing)
{
  if (!is_playing)
    return MIN (self->rendered + 1, self->pushed);
  return self->rendered >= 0 ? MIN (self->rendered, self->pushed) : self->pushed;
}

/* Before GStreamer 1.22, only the keys' own events tell. */
static gboolean
has_shift (const GsCues *self, GstEvent *event)
{
#if GST_CHECK_VERSION(1, 22, 0)
  GstNavigationModifierType modifiers;

  if (gst_structure_has_field (gst_event_get_structure (event), "state") &&
      gst_navigation_event_parse_modifier_state (event, &modifiers))
    return (modifiers & GST_NAVIGATION_MODIFIER_SHIFT_MASK) != 0;
#endif
  return self->is_shift_down;
}

/* Returns whether @event is a click, and then sets @cue. */
static gboolean
read_event (GsCues *self, GstEvent *event, gboolean is_playing, GsCue *cue)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  GsPromptPoint *point = cue->prompt.points;
  GstClockTime time;
  const char *key;
  int button;

  if (GST_EVENT_TYPE (event) == GST_EVENT_QOS) {
    gst_event_parse_qos (event, NULL, NULL, NULL, &time);
    self->rendered = (gint64) time;
    return FALSE;
  }

  const GstNavigationEventType type = gst_navigation_event_get_type (event);
  if ((type == GST_NAVIGATION_EVENT_KEY_PRESS || type == GST_NAVIGATION_EVENT_KEY_RELEASE) &&
      gst_navigation_event_parse_key_event (event, &key) && key && g_str_has_prefix (key, "Shift"))
    self->is_shift_down = type == GST_NAVIGATION_EVENT_KEY_PRESS;
  if (type != GST_NAVIGATION_EVENT_MOUSE_BUTTON_PRESS ||
      !gst_navigation_event_parse_mouse_button_event (event, &button, &point->x, &point->y) ||
      (button != LEFT_BUTTON && button != RIGHT_BUTTON))
    return FALSE;
  point->is_inside = button == LEFT_BUTTON;
  cue->kind = point->is_inside && !has_shift (self, event) ? GS_CUE_CLICK_NEW : GS_CUE_CLICK_LAST;
  cue->shown = find_shown (self, is_playing);
  return TRUE;
}

void
gs_cues_watch (GsCues *self, GstEvent *event, gboolean is_playing)
{
  GsCue cue = { .prompt.n_points = 1 };

  if ((GST_EVENT_TYPE (event) == GST_EVENT_QOS || GST_EVENT_TYPE (event) == GST_EVENT_NAVIGATION) &&
      read_event (self, event, is_playing, &cue))
    gs_cues_add (self, &cue);
}
