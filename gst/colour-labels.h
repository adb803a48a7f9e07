/* Keeps the colours in a decoded video's caps true to its pixels, where GStreamer would not. */
#pragma once

#include <gst/gst.h>

/* Has @decodebin label full-range video so, where its own elements would not. Before it starts. */
void gs_decodebin_keep_range (GstElement *decodebin);

/* Tells nothing before the sink @pad which colours are preferred behind it. videoconvert 1.22 would
 * put them on a format of another kind, such as sRGB on AYUV, and leave the pixels as they are. */
void gs_pad_hide_preferred_colours (GstPad *pad);
