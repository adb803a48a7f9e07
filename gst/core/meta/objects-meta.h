/* The private side of GpusegObjectsMeta. placed-meta.h keeps it on the picture. */
#pragma once

#include "core/gpuseg.h"
#include "segment/results/results.h"

/* Registers the meta on first use. */
const GstMetaInfo *gst_gpuseg_objects_meta_get_info (void);

/* What a segmenter has found in a frame, as it lies on that frame or on a moved one. Its first
 * reader waits for the device and downloads, and all others share what that has read. */
typedef struct GstGpusegObjects GstGpusegObjects;

/* Takes references of its own. @found is the scene; or the labels, and then there is a @matte. */
GstGpusegObjects *gst_gpuseg_objects_new (
    const GsResultsKey *key, GstBuffer *found, GstBuffer *matte);
GstGpusegObjects *gst_gpuseg_objects_ref (GstGpusegObjects *objects);
void gst_gpuseg_objects_unref (GstGpusegObjects *objects);

/* Of the frame that it lies on. */
GsExtent gst_gpuseg_objects_get_size (const GstGpusegObjects *objects);

/* Borrowed. From any thread, once the frame's work has been fenced. */
const GsResults *gst_gpuseg_objects_read (GstGpusegObjects *objects, GError **error);

/* Takes a reference of its own. */
void gst_gpuseg_objects_meta_add (GstBuffer *buffer, GstGpusegObjects *objects);

/* Borrowed. Fails if an application has added the meta, or has edited its fields. */
GstGpusegObjects *gst_gpuseg_objects_meta_peek (GstCustomMeta *meta, GError **error);

/* A GRAY8 buffer with packed rows and a video meta, of the part @window of the frame. */
GstBuffer *gst_gpuseg_silhouette_to_buffer (
    const GsSilhouette *silhouette, GsRect window, guint8 value);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GstGpusegObjects, gst_gpuseg_objects_unref)
