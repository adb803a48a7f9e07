/* gpusegment's properties. A set of values never changes once it is shared: setting a property
 * makes a new one, so each frame and each background load sees one consistent set. */
#pragma once

#include "image/mask/render.h"
#include "image/pass.h"
#include "nn/exec/plan.h"
#include "nn/model/model.h"

#include <gst/gst.h>

typedef enum { GS_FIT_STRETCH, GS_FIT_LETTERBOX } GsFit;

typedef struct {
  guint count; /* as given; only the first three are kept */
  double values[3];
} GsChannelValues;

/* Unset strings are NULL. */
typedef struct {
  char *model_file;
  GsPrecision precision;
  GsEngine engine;
  GsChannelValues mean, std;
  GsChannelOrder channel_order;
  GsOutputActivation activation;
  char *output_name, *inputs, *states, *labels_file;
  int model_width, model_height;

  char *background_file;

  GsFit fit;
  GsMethod input_method;

  char *classes;

  GsRenderKind render;
  gboolean invert, refine, analytics_meta, post_messages;
  guint blur_radius, background_color, interval;
  int mask_grow;
  double opacity, threshold, smoothing;

  /* How often a file of each group has been named. Naming the same one again reads it again. */
  guint namings[2];
} GsSegmentSettings;

/* What a change of a property calls for. */
typedef enum {
  GS_SETTINGS_MODEL,      /* loading the model again */
  GS_SETTINGS_BACKGROUND, /* loading the picture again */
  GS_SETTINGS_INPUT,      /* building the network's input pass again */
  GS_SETTINGS_CLASSES,    /* looking up the names again */
  GS_SETTINGS_FRAME,      /* nothing: each frame reads it */
} GsSettingsGroup;

void gs_segment_settings_install (GObjectClass *klass);

GsSegmentSettings *gs_segment_settings_new (GObjectClass *klass);
GsSegmentSettings *gs_segment_settings_ref (GsSegmentSettings *settings);
void gs_segment_settings_unref (GsSegmentSettings *settings);

/* Returns a copy in which the property @id has @value. */
GsSegmentSettings *gs_segment_settings_with (
    const GsSegmentSettings *settings, guint id, const GValue *value);
void gs_segment_settings_get (const GsSegmentSettings *settings, guint id, GValue *value);

gboolean gs_segment_settings_differ (
    const GsSegmentSettings *a, const GsSegmentSettings *b, GsSettingsGroup group);

/* As the render property spells it. */
const char *gs_render_kind_name (GsRenderKind kind);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsSegmentSettings, gs_segment_settings_unref)
