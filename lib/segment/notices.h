/* What kernels find that the user should hear of. They raise flags on the device, and the host
 * looks at those now and then, without waiting. */
#pragma once

#include "device/device.h"
#include "mask/params.h"

typedef struct GsNotices GsNotices;

GsNotices *gs_notices_new (GsDevice *device, GError **error);

/* Its queued work must have ended. */
void gs_notices_free (GsNotices *notices);

const GsBuffer *gs_notices_get_flags (const GsNotices *notices);

/* Ends a frame's work: starts to fetch the flags, unless that was done a moment ago. */
gboolean gs_notices_follow (GsNotices *notices, GsQueue *queue, GError **error);

/* Starts to fetch the flags. They are known once the result, which is borrowed, has completed. */
GsEvent *gs_notices_fetch (GsNotices *notices, GsQueue *queue, GError **error);

/* A bit for each GsNotice that is known to have been raised. */
guint gs_notices_poll (GsNotices *notices);

const char *gs_notice_get_text (GsNotice notice);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsNotices, gs_notices_free)
