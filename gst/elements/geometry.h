/* What gpuwarp and gpuresize share: one image pass, the choice of passthrough, and carrying metas,
 * tags and pointer events through the geometry. A subclass only describes the pass. */
#pragma once

#include "core/element/base.h"
#include "elements/upright.h"
#include "image/pass.h"
#include "image/transform.h"

#define GST_TYPE_GPUSEG_GEOMETRY (gst_gpuseg_geometry_get_type ())

/* For the properties of both elements, which all apply from the next frame. */
#define GST_GPUSEG_LIVE_PARAM \
  (G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_PLAYING | GST_PARAM_CONTROLLABLE)

typedef struct {
  GstGpusegBase parent;

  /* For the streaming thread. */
  GsPass *pass;
  GsPassConfig config;
  gboolean described; /* the config is the current frame's, and awaits its pass */
  GstGpusegTurn turn; /* what the tags that were sent allow for */

  /* Under the object lock; the streaming thread alone writes the last three. */
  guint32 border;
  GsMapKind map;
  GsGeometry geometry;
  GsRect picture; /* the caps' picture within the input buffer; empty before negotiation */
} GstGpusegGeometry;

typedef struct {
  GstGpusegBaseClass parent_class;

  /* For each frame, and at negotiation. Completes @config, which has the frames' descriptions, and
   * @geometry, which takes the caps' whole picture to the whole output. */
  gboolean (*describe) (
      GstGpusegGeometry *self, GsPassConfig *config, GsGeometry *geometry, GError **error);

  /* Whether the properties now ask for other caps. Called before each frame. */
  gboolean (*wants_new_caps) (GstGpusegGeometry *self);
} GstGpusegGeometryClass;

GType gst_gpuseg_geometry_get_type (void);

/* A property that is a list of numbers. It takes items of any type and value, so that a bad one
 * gives an error from the element instead of being ignored with a warning. */
GParamSpec *gst_gpuseg_numbers_spec (
    const char *name, const char *nick, const char *blurb, GParamFlags flags);

/* What is not a number becomes NaN. */
GsNumberList gst_gpuseg_numbers_from_value (const GValue *value);
void gst_gpuseg_numbers_to_value (const GsNumberList *numbers, GType item_type, GValue *value);

/* The pixel aspect ratio in fixed caps, or 1/1. */
void gst_gpuseg_read_aspect (const GstStructure *structure, int *n, int *d);

GST_ELEMENT_REGISTER_DECLARE (gpuwarp);
GST_ELEMENT_REGISTER_DECLARE (gpuresize);
