/* What a stream's image-orientation tag means for the frames that reach a pad. */
#pragma once

#include "mask/orientation.h"

#include <gst/gst.h>

/* Updates @orientation from @event, which has reached the sink pad @pad. Returns whether it
 * changed. */
gboolean gst_gpuseg_orientation_follow (GsOrientation *orientation, GstPad *pad, GstEvent *event);
