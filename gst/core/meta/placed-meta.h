/* Custom metas that lie on a frame, and follow its picture when an element moves the pixels. Where
 * the move cannot be known, the meta is dropped. */
#pragma once

#include "segment/results/viewport.h"

#include <gst/gst.h>

/* Brings the fields of a meta's new copy in line with @move. */
typedef void (*GstGpusegFollowMove) (GstCustomMeta *copy, const GsMove *move);

/* Call once for each @name. */
const GstMetaInfo *gst_gpuseg_placed_meta_register (const char *name, GstGpusegFollowMove follow);

gboolean gst_gpuseg_meta_is_placed (const GstMeta *meta);

/* Adds a copy of @meta to the writable @buffer. @move is NULL if nothing has moved. */
void gst_gpuseg_placed_meta_copy (GstBuffer *buffer, GstCustomMeta *meta, const GsMove *move);

/* The meta of @info's kind at @index, counting from the oldest; or NULL. */
GstCustomMeta *gst_gpuseg_placed_meta_nth (GstBuffer *buffer, const GstMetaInfo *info, guint index);

/* The first whose field `name` is @name, or the very first if that is NULL. */
GstCustomMeta *gst_gpuseg_placed_meta_find (
    GstBuffer *buffer, const GstMetaInfo *info, const char *name);

/* Borrowed. Applications can add such a meta and edit its fields, so this is NULL unless the field
 * holds a @type. */
gpointer gst_gpuseg_placed_meta_get_boxed (GstCustomMeta *meta, const char *field, GType type);
