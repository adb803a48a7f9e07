/* Copies of the last frames on the device, since a click is for one that has already gone. */
#pragma once

#include "mask/stages.h"

typedef struct {
  GsFrame frame;
  gint64 stamp; /* the caller's, which grows from frame to frame */
  gint64 tick;  /* see memory.h */
} GsStill;

typedef struct GsHistory GsHistory;

GsHistory *gs_history_new (GsDevice *device, const GsFrameDesc *desc, GError **error);
void gs_history_free (GsHistory *history);

void gs_history_clear (GsHistory *history);

/* Enqueues a copy of @still, over the oldest. */
gboolean gs_history_add (
    GsHistory *history, const GsMaskRun *run, const GsStill *still, GError **error);

/* The oldest whose stamp is at least @stamp; or NULL. It lasts until the next is added. */
const GsStill *gs_history_find (const GsHistory *history, gint64 stamp);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsHistory, gs_history_free)
