/* The private side of GpusegMaskMeta. */
#pragma once

#include "core/gpuseg.h"

/* Registers the meta on first use. */
const GstMetaInfo *gst_gpuseg_mask_meta_get_info (void);

/* Takes references of its own to @labels and @matte. */
void gst_gpuseg_mask_meta_add (GstBuffer *buffer, const char *name, GstBuffer *labels,
    GstBuffer *matte, const char *const *class_names, const double matrix[9]);

/* Keeps every mask on the writable @buffer in place after its pixels have moved. @new_to_old is
 * row-major, from a pixel index of the new frame to one of the old. */
void gst_gpuseg_mask_meta_remap (GstBuffer *buffer, const double new_to_old[9]);

/* Removes every mask, after a move that no matrix describes. */
void gst_gpuseg_mask_meta_remove_all (GstBuffer *buffer);
