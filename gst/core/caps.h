/* Formats and colour in caps: what the pads offer, which output is nearest, and what caps mean.
 *
 * A peer's caps may hold ranges with steps. GStreamer aborts when it subtracts two ranges whose
 * steps differ, as gst_caps_subtract(), gst_caps_simplify() and gst_caps_merge() may, so none of
 * them is for a peer's caps. */
#pragma once

#include "image/frame.h"

#include <gst/video/video.h>

/* Progressive system-memory video in every format of the table. Sizes are left open, so that a
 * frame over the limit gets an error that says so. */
GstCaps *gst_gpuseg_caps_new_template (void);

/* Appends @structure and @features (or NULL), which it takes, unless @caps has just those. */
void gst_gpuseg_caps_add (GstCaps *caps, GstStructure *structure, GstCapsFeatures *features);

/* Returns the same set as @caps, with all that is in colour before any grey. */
GstCaps *gst_gpuseg_caps_put_grey_last (const GstCaps *caps);

/* Returns @caps without the colorimetries that are SDR with BT.709's primaries, or lists. */
GstCaps *gst_gpuseg_caps_open_usual_colours (const GstCaps *caps);

/* Returns what @caps can be converted to: first in their own format, then in any. */
GstCaps *gst_gpuseg_caps_open_format (const GstCaps *caps);

/* videoconvert and its kin change the format of HDR and wide gamuts, but not their colours. If
 * @from is such and @pad's peer a converter, returns those of @candidates that leave it nothing to
 * do, where there are any. Otherwise it returns them all. */
GstCaps *gst_gpuseg_caps_spare_converter (
    const GstStructure *from, GstCaps *candidates, GstPad *pad);

/* Returns the structure of @candidates (not empty) whose format and colour are nearest to @from's,
 * with its format fixed. */
GstStructure *gst_gpuseg_caps_choose_format (const GstStructure *from, const GstCaps *candidates);

/* Changes the @colorimetry of the YUV @format to the nearest that some kind of memory can hold. */
typedef void (*GstGpusegFitColour) (const GsFormat *format, GstVideoColorimetry *colorimetry);

/* Writes explicit colour fields into @to, whose format and size are fixed. A mask has none of
 * @from's. @fit may be NULL. Fails if @to takes only HDR, in too few bits. */
gboolean gst_gpuseg_caps_fixate_colour (const GstStructure *from, gboolean is_mask,
    GstGpusegFitColour fit, GstStructure *to, GError **error);

/* Reads fixed caps. Only what they leave unknown takes a default. */
gboolean gst_gpuseg_caps_read (
    const GstCaps *caps, GstVideoInfo *info, GsFrameDesc *desc, GError **error);
