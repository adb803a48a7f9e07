/* The private side of GpusegMaskMeta. placed-meta.h keeps it on the picture. */
#pragma once

#include "core/gpuseg.h"

/* Registers the meta on first use. */
const GstMetaInfo *gst_gpuseg_mask_meta_get_info (void);

/* Takes references of its own to @labels and @matte. */
void gst_gpuseg_mask_meta_add (GstBuffer *buffer, const char *name, GstBuffer *labels,
    GstBuffer *matte, const char *const *class_names, const double matrix[9]);
