/* Custom metas that lie on a frame by their field `matrix`: nine doubles, row-major, from a pixel
 * index of the frame to the meta's own coordinates.
 *
 * When an element moves the pixels, only that field changes. Where the move cannot be known, the
 * meta is dropped. */
#pragma once

#include <gst/gst.h>

/* Call once for each @name. */
const GstMetaInfo *gst_gpuseg_placed_meta_register (const char *name);

gboolean gst_gpuseg_meta_is_placed (const GstMeta *meta);

/* What the field lacks is taken from the identity. */
void gst_gpuseg_placed_meta_get_matrix (GstCustomMeta *meta, double matrix[9]);
void gst_gpuseg_placed_meta_set_matrix (GstCustomMeta *meta, const double matrix[9]);

/* Adds a copy of @meta to the writable @buffer. @new_to_old is row-major, from a pixel index of
 * @buffer to one of @meta's frame, or NULL if nothing has moved. */
void gst_gpuseg_placed_meta_copy (
    GstBuffer *buffer, GstCustomMeta *meta, const double new_to_old[9]);
