/* Keeps a segmenter that serves the settings as they change. A new model or background is loaded on
 * another thread, and frames go on with the old one. For one thread at a time. */
#pragma once

#include "segment/segmenter.h"

typedef struct GsSwitcher GsSwitcher;

/* Hears of what goes wrong without stopping the frames. */
typedef void (*GsWarnFunc) (const GError *warning, gpointer data);

/* Reads the files that @settings name. @device must outlive the result. */
GsSwitcher *gs_switcher_new (GsDevice *device, GsSettings *settings, GsVideoLoadFunc load_video,
    GsWarnFunc warn, gpointer data, GError **error);

/* The queued work must have ended. */
void gs_switcher_free (GsSwitcher *switcher);

/* Starts each frame, and never waits. Returns whether gs_switcher_configure() is due. */
gboolean gs_switcher_follow (GsSwitcher *switcher, GsSettings *settings, guint n_threads);

/* Whether a change from @render to that of the settings has to wait for its background. */
gboolean gs_switcher_delays_render (
    const GsSwitcher *switcher, const GsSettings *settings, GsRenderKind render);

/* Slow, and with the queue idle. The result is borrowed until the next call. */
GsSegmenter *gs_switcher_configure (GsSwitcher *switcher, const GsStreamDesc *stream,
    GsRenderKind render, guint n_threads, GError **error);

/* Warns of each of the segmenter's notices, once for each model; and of each prompt that it has
 * ignored. */
void gs_switcher_pass_on_notices (GsSwitcher *switcher);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsSwitcher, gs_switcher_free)
