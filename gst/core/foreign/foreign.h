/* Other parties' device memory, which caps name by a feature. gst/interop has the kinds. All are
 * CUDA's, so their functions get only contexts of that back end. */
#pragma once

#include "core/caps.h"
#include "core/context.h"
#include "device/cuda/foreign.h"
#include "image/frame.h"

#include <gst/video/video.h>

/* Where a buffer's picture lies, for as long as the buffer is held. */
typedef struct {
  gboolean reachable; /* if not, the rest is unset, and a host map gives the pixels */
  GsCudaPlane planes[GS_MAX_PLANES];
  gsize sizes[GS_MAX_PLANES]; /* the bytes that may be read from each address */
  gpointer stream;            /* the CUstream that orders all use of the memory, if it has one */
} GstGpusegView;

typedef struct {
  GstBuffer *buffer;
  const GstVideoInfo *info;
  const GsFrameDesc *desc;
  gboolean write; /* only for a buffer from the kind's new_pool() */
} GstGpusegViewRequest;

typedef struct {
  const char *feature;
  const char *formats;         /* a list, as in caps */
  const char *yuv_colorimetry; /* with read_colour(): what is assumed until a buffer tells */
  const char *const
      *own_fields; /* optional; of caps, and true only of the memory that they came with */

  /* Whether the libraries that it needs are there. Cheap after the first call. */
  gboolean (*is_usable) (GstGpusegContext *context);

  /* Checks the buffer against the caps, and never waits for the device. */
  gboolean (*view) (GstGpusegContext *context, const GstGpusegViewRequest *request,
      GstGpusegView *view, GError **error);

  /* Both optional, for memory that names its own YUV colours. The first returns whether @buffer
   * does. */
  gboolean (*read_colour) (GstBuffer *buffer, GstVideoColorimetry *colorimetry);
  GstGpusegFitColour fit_colour;

  /* Returns a configured pool, with no maximum, of buffers that are reachable and have addresses.
   * @offered, which may be NULL, is what downstream proposed. */
  GstBufferPool *(*new_pool) (GstGpusegContext *context, const GstVideoInfo *info,
      const GsFrameDesc *desc, GstBufferPool *offered, GError **error);

  /* The rest is for a kind whose elements share their device through a GstContext. */
  const char *context_type;
  /* Whether any such element can exist yet. */
  gboolean (*is_in_use) (void);
  /* Returns a context of ours on @carrier's, unless that is not on device @id (-1: any). */
  GstGpusegContext *(*adopt_context) (GstContext *carrier, int id);
  GstContext *(*pack_context) (GstGpusegContext *context);
} GstGpusegForeign;

/* Ends with NULL. */
extern const GstGpusegForeign *const gst_gpuseg_foreign_kinds[];

/* The kind that structure @index of @caps names, or NULL. */
const GstGpusegForeign *gst_gpuseg_foreign_from_caps (const GstCaps *caps, guint index);

/* Whether @context can reach memory of @kind. */
gboolean gst_gpuseg_foreign_is_usable (const GstGpusegForeign *kind, GstGpusegContext *context);

/* ---- Contexts. Call with no lock held. ---- */

/* Returns a context on the one that @element's neighbours or application give other CUDA elements,
 * if there is one on device @id. */
GstGpusegContext *gst_gpuseg_foreign_adopt_context (GstElement *element, int id);

/* Offers a new @context to such elements. One inside decodebin starts before it is linked, so it
 * learns only from its bin. */
void gst_gpuseg_foreign_announce_context (GstGpusegContext *context, GstElement *element);

gboolean gst_gpuseg_foreign_answer_context (
    GstGpusegContext *context, const char *type, GstQuery *query);

/* ---- Caps. A set of kinds has a bit for each, by its place in the list. ---- */

#define GST_GPUSEG_FOREIGN_ALL G_MAXUINT

guint gst_gpuseg_foreign_find_usable (GstGpusegContext *context);

/* Returns what @caps says in plain memory or in any of @kinds, as plain caps. */
GstCaps *gst_gpuseg_foreign_caps_to_plain (const GstCaps *caps, guint kinds);

/* Returns @plain, and after it what each of @kinds can hold of it. */
GstCaps *gst_gpuseg_foreign_caps_from_plain (const GstCaps *plain, guint kinds);

/* Returns @caps with the plain structures first. */
GstCaps *gst_gpuseg_foreign_caps_sort (const GstCaps *caps);

/* Returns what @pad's peer takes of @offer in one kind of memory: the first that it lists. Our own
 * pads list plain memory first, and so does a peer that takes anything. @taken, which is not empty,
 * is its answer to the whole offer. */
GstCaps *gst_gpuseg_foreign_caps_choose (const GstCaps *offer, const GstCaps *taken, GstPad *pad);

/* Returns the fixed @caps, with the colours that they leave unknown taken from @of_memory, which is
 * what read_colour() last gave, or zero. */
GstCaps *gst_gpuseg_foreign_caps_complete (
    const GstCaps *caps, const GstVideoColorimetry *of_memory);
