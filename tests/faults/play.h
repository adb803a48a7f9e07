/* Plays a short pipeline to its end or its first error, as an application that reads every frame.
 */
#pragma once

#include "gst/harness.h"

typedef struct {
  GPtrArray *frames; /* a GBytes for each frame that could be read: its pixels, then its matte */
  guint n_messages;  /* of post-messages */
  char *error;       /* the first one's text, or NULL */
  gboolean late;     /* whether the error came only as the pipeline stopped */
} GsOutcome;

/* Runs @rig, which ends in the appsink "out", from NULL back to NULL. The test fails unless:
 * - any errors start with one from our elements, and none of those posts two;
 * - a map fails only once that error is on the bus;
 * - each frame that could be read equals the same frame of @expected, if that is given;
 * - with no error, there are as many frames and messages as in @expected. */
GsOutcome *gs_play (GsRig *rig, const GsOutcome *expected);

void gs_outcome_free (GsOutcome *outcome);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsOutcome, gs_outcome_free)

/* Whether @device runs kernels, as the stand-in driver does not. */
gboolean gs_device_is_real (GsDevice *device);
