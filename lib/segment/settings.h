/* A segmenter's settings, which are gpusegment's properties. A set of values never changes once it
 * is shared: changing one makes a new set, so each frame and each background load sees one
 * consistent set. */
#pragma once

#include "image/pass.h"
#include "mask/render.h"
#include "nn/exec/plan.h"
#include "segment/model/network.h"

#include <glib-object.h>

typedef enum { GS_FIT_STRETCH, GS_FIT_LETTERBOX, GS_FIT_AUTO } GsFit;

#define GS_INPUT_METHOD_AUTO (-1)

typedef struct {
  guint count; /* as given; only the first four are kept */
  double values[4];
} GsNumbers;

/* Unset strings are NULL. */
typedef struct {
  char *model_file;
  GsPrecision precision;
  GsEngine engine;
  GsNumbers mean, std;
  GsChannelOrder channel_order;
  GsOutputActivation activation;
  char *output_name, *inputs, *states, *labels_file;
  int model_width, model_height;
  int decoder; /* one more than its place among the decoders, or 0 to choose by the model */
  GsNumbers tiles;

  char *background_file;

  GsFit fit;
  int input_method; /* a GsMethod, or GS_INPUT_METHOD_AUTO */
  GsNumbers roi;
  guint max_objects;
  gboolean interactive;

  char *classes, *objects;

  GsRenderKind render;
  gboolean invert, refine, analytics_meta, post_messages;
  guint blur_radius, background_color, interval;
  int mask_grow;
  double opacity, threshold, smoothing, feather, light_wrap;
  double min_score, nms_iou;
  gboolean track;
  int hold;
  char *prompts;

  /* How often a file of each group has been named. Naming the same one again reads it again. */
  guint namings[2];
} GsSettings;

/* What a change of a property calls for. */
typedef enum {
  GS_SETTINGS_MODEL,      /* loading the model again */
  GS_SETTINGS_BACKGROUND, /* loading the picture again */
  GS_SETTINGS_INPUT,      /* building the segmenter again */
  GS_SETTINGS_CLASSES,    /* looking up the names again */
  GS_SETTINGS_FRAME,      /* nothing: each frame reads it */
} GsSettingsGroup;

/* Describes the setting number @index, or returns NULL past the last. A pointer stands for
 * GsNumbers. The result is floating. */
GParamSpec *gs_setting_describe (guint index, GParamFlags flags);
GsSettingsGroup gs_setting_get_group (guint index);

/* The defaults. */
GsSettings *gs_settings_new (void);
GsSettings *gs_settings_ref (GsSettings *settings);
void gs_settings_unref (GsSettings *settings);

/* Makes *@slot a reference to @settings, which may be NULL. */
void gs_settings_set (GsSettings **slot, GsSettings *settings);

/* The result may be changed until it is shared. */
GsSettings *gs_settings_copy (const GsSettings *settings);

/* Returns a copy in which the setting number @index has @value. */
GsSettings *gs_settings_with (const GsSettings *settings, guint index, const GValue *value);
void gs_settings_get (const GsSettings *settings, guint index, GValue *value);

gboolean gs_settings_differ (const GsSettings *a, const GsSettings *b, GsSettingsGroup group);

/* As the render property spells it. */
const char *gs_render_kind_name (GsRenderKind kind);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsSettings, gs_settings_unref)
