/* A video file that is decoded frame by frame, by a pipeline of its own. The calls block, and
 * gs_cancel_swap()'s flag ends them. */
#pragma once

#include "core/gpuseg.h"
#include "mask/orientation.h"

#include <gdk-pixbuf/gdk-pixbuf.h>
#include <gst/video/video.h>

/* The frames that a reel gives: the video covers them, upright once they are turned to be shown. */
typedef struct {
  GstGpusegContext *context;
  GstVideoInfo info;
  GsOrientation orientation;
  guint n_threads;
} GsReelFit;

typedef struct GsReel GsReel;

GsReel *gs_reel_new (const char *path, const GsReelFit *fit, GError **error);
void gs_reel_free (GsReel *reel);

/* Returns NULL with no error at the end. */
GstSample *gs_reel_next (GsReel *reel, GError **error);

/* Goes to a key frame near the stream time @time. Only after the first frame. */
gboolean gs_reel_seek (GsReel *reel, GstClockTime time);

/* The first frame, upright and in sRGB. */
GdkPixbuf *gs_reel_load_first_frame (const char *path, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsReel, gs_reel_free)
