/* Loads a new model or background, and builds its segmenter, off the streaming thread. */
#pragma once

#include "segment/segmenter.h"

typedef struct GsLoader GsLoader;

typedef struct {
  /* The segmenter is NULL if nothing new could be used. The other two are what it was built with.
   */
  GsSegmenter *segmenter;
  GsRunner *runner;
  GdkPixbuf *background;
  GPtrArray *errors; /* a GError for each part that failed */
} GsLoaded;

/* Starts on a segmenter like @current, but with the model, the background or both as its settings
 * say. A part that fails stays as @current has it. */
GsLoader *gs_loader_start (
    const GsSegmenterSpec *current, gboolean model, gboolean background, guint n_threads);

/* Returns NULL until the work has ended. The caller may steal from the result. */
GsLoaded *gs_loader_poll (GsLoader *loader);

/* Waits for the step in progress. */
void gs_loader_free (GsLoader *loader);
