/* gpuresize's follow: finds the foreground in the mask metas of earlier frames, and chooses the
 * window that frames it. For the streaming thread. */
#pragma once

#include "core/element/base.h"
#include "image/pass.h"
#include "mask/orientation.h"

typedef struct GstGpusegFollower GstGpusegFollower;

GstGpusegFollower *gst_gpuseg_follower_new (GstGpusegBase *element, GsOrientation orientation);
void gst_gpuseg_follower_free (GstGpusegFollower *follower);

/* Keeps this frame's matte and starts its download. Then moves the window by one frame. */
gboolean gst_gpuseg_follower_note (GstGpusegFollower *follower, const GstGpusegWork *work,
    const GsGeometry *geometry, GError **error);

/* The window within @geometry's source, in the shape of its target. */
GsRect gst_gpuseg_follower_get_window (
    const GstGpusegFollower *follower, const GsGeometry *geometry);
