/* The tags of a stream that is segmented. */
#pragma once

#include "mask/orientation.h"

#include <gst/gst.h>

/* Updates @orientation from @event, which has reached the sink pad @pad. Returns whether it
 * changed. */
gboolean gst_gpuseg_orientation_follow (GsOrientation *orientation, GstPad *pad, GstEvent *event);

/* Takes a tag event, and returns it without covers, previews or attachments, in which a picture of
 * what is hidden could go on to a muxer. */
GstEvent *gst_gpuseg_tags_drop_pictures (GstEvent *event);
