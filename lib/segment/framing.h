/* A camera operator: chooses the part of a picture that shows its subject. The shot is still while
 * the subject stays about where it was, eases after it when it moves, and opens when it has gone.
 *
 * The picture is upright. Lengths are in widths and heights of the widest shot, so that a shot is a
 * square. */
#pragma once

#include <glib.h>

typedef struct {
  double low[2], high[2];
} GsSubject;

typedef struct {
  double centre[2], size;
} GsShot;

/* All zeros is the widest shot, in the middle. */
typedef struct {
  gboolean has_begun, is_moving;
  GsShot shot, eased[2], aim; /* each follows the next */
  gboolean has_subject;
  GsSubject subject, lagging;
  double absence, unease, calm; /* seconds */
} GsFraming;

/* Moves on by @seconds, and returns the shot. @picture is the picture's size, at least 1 each way,
 * and @subject is NULL if there is none. */
GsShot gs_framing_step (
    GsFraming *framing, const double picture[2], const GsSubject *subject, double seconds);
