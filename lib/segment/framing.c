#include "segment/framing.h"

#include <math.h>

#define ROOM 1.3        /* the shot's size over the subject's */
#define HEADROOM 0.08   /* of the shot, at least */
#define MAX_ZOOM 3.0    /* beyond it, video is too soft */
#define TOLERANCE 0.1   /* of the shot: how far it may be off before it is moved */
#define STEADINESS 0.03 /* of the shot: a subject that moves less has come to rest */
#define ARRIVED 1e-4

/* In seconds. */
#define STEADYING 0.15 /* of the subject's outline */
#define EASING 0.2 /* of each of the shot's three stages; with two, it would start with a jolt */
#define HESITATION 0.3 /* so that a gesture or a flicker moves nothing */
#define SETTLING 0.6
#define PATIENCE 1.0 /* with an empty picture */

static double
approach (double from, double to, double seconds, double time_constant)
{
  return to + (from - to) * exp (-seconds / time_constant);
}

static void
approach_subject (GsSubject *from, const GsSubject *to, double seconds, double time_constant)
{
  for (int axis = 0; axis < 2; axis++) {
    from->low[axis] = approach (from->low[axis], to->low[axis], seconds, time_constant);
    from->high[axis] = approach (from->high[axis], to->high[axis], seconds, time_constant);
  }
}

static void
approach_shot (GsShot *from, const GsShot *to, double seconds)
{
  for (int axis = 0; axis < 2; axis++)
    from->centre[axis] = approach (from->centre[axis], to->centre[axis], seconds, EASING);
  from->size = approach (from->size, to->size, seconds, EASING);
}

static GsShot
confine (GsShot shot, const double picture[2])
{
  shot.size = CLAMP (shot.size, 1 / MAX_ZOOM, 1);
  for (int axis = 0; axis < 2; axis++)
    shot.centre[axis] = CLAMP (shot.centre[axis], shot.size / 2, picture[axis] - shot.size / 2);
  return shot;
}

/* The most that an edge of one lies from the other's, over the second's size. */
static double
distance (const GsShot *a, const GsShot *b)
{
  const double shift =
      fmax (fabs (a->centre[0] - b->centre[0]), fabs (a->centre[1] - b->centre[1]));
  return (shift + fabs (a->size - b->size) / 2) / b->size;
}

/* The shot trails its aim, so a subject that moves is given room where it is going. One that is too
 * tall loses its feet, not its head. */
static GsShot
compose (const GsFraming *self, const double picture[2], gboolean leads)
{
  const GsSubject *now = &self->subject, *before = &self->lagging;
  GsShot shot = { .size = 0 };

  for (int axis = 0; axis < 2; axis++) {
    const double middle = (now->low[axis] + now->high[axis]) / 2;
    const double lead = leads ? 2 * (middle - (before->low[axis] + before->high[axis]) / 2) : 0;
    shot.centre[axis] = middle + lead;
    shot.size = fmax (shot.size, ROOM * (now->high[axis] - now->low[axis]) + fabs (lead));
  }
  shot.size = CLAMP (shot.size, 1 / MAX_ZOOM, 1);
  shot.centre[1] = fmin (shot.centre[1], now->low[1] + (0.5 - HEADROOM) * shot.size);
  return confine (shot, picture);
}

static gboolean
is_cut (const GsSubject *subject, const GsShot *shot)
{
  const double reach = shot->size * (0.5 + STEADINESS);
  gboolean cut = subject->low[1] < shot->centre[1] - shot->size / 2 - ARRIVED;

  for (int axis = 0; axis < 2; axis++)
    cut |= subject->high[axis] - subject->low[axis] < shot->size &&
        (subject->low[axis] < shot->centre[axis] - reach ||
            subject->high[axis] > shot->centre[axis] + reach);
  return cut;
}

static void
watch (GsFraming *self, const double picture[2], const GsSubject *subject, double seconds)
{
  if (!self->has_subject)
    self->subject = self->lagging = *subject;
  self->has_subject = TRUE;
  approach_subject (&self->subject, subject, seconds, STEADYING);
  approach_subject (&self->lagging, &self->subject, seconds, 1.5 * EASING);

  const GsShot ideal = compose (self, picture, FALSE), leading = compose (self, picture, TRUE);
  if (self->is_moving) {
    self->aim = leading;
    self->calm = distance (&leading, &ideal) < STEADINESS ? self->calm + seconds : 0;
    self->is_moving = self->calm < SETTLING;
  } else {
    const gboolean is_off =
        distance (&ideal, &self->aim) > TOLERANCE || is_cut (&self->subject, &self->aim);
    self->unease = is_off ? self->unease + seconds : 0;
    self->is_moving = self->unease > HESITATION;
    self->calm = 0;
  }
  if (self->is_moving)
    self->unease = 0;
}

GsShot
gs_framing_step (GsFraming *self, const double picture[2], const GsSubject *subject, double seconds)
{
  const GsShot widest = { { picture[0] / 2, picture[1] / 2 }, 1 };

  self->absence = subject ? 0 : self->absence + seconds;
  if (!self->has_begun)
    *self = (GsFraming){
      .has_begun = TRUE, .shot = widest, .eased = { widest, widest }, .aim = widest
    };
  if (subject) {
    watch (self, picture, subject, seconds);
  } else if (self->absence > PATIENCE) {
    self->aim = widest;
    self->has_subject = self->is_moving = FALSE;
    self->unease = 0;
  }

  approach_shot (&self->eased[0], &self->aim, seconds);
  approach_shot (&self->eased[1], &self->eased[0], seconds);
  approach_shot (&self->shot, &self->eased[1], seconds);
  if (distance (&self->shot, &self->aim) + distance (&self->eased[0], &self->aim) < ARRIVED)
    self->shot = self->eased[0] = self->eased[1] = self->aim;
  return confine (self->shot, picture);
}
