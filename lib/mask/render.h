/* Draws a frame by its matte, in the frame's own format. */
#pragma once

#include "mask/edge.h"
#include "mask/orientation.h"

typedef enum {
  GS_RENDER_OVERLAY,
  GS_RENDER_BLUR,
  GS_RENDER_PIXELATE,
  GS_RENDER_REPLACE,
  GS_RENDER_ALPHA,  /* the format must have alpha */
  GS_RENDER_MASK,   /* the output is GRAY8 */
  GS_RENDER_LABELS, /* likewise */
  GS_RENDER_NONE,
} GsRenderKind;

/* Whether the output is GRAY8, and no picture. */
static inline gboolean
gs_render_is_grey (GsRenderKind kind)
{
  return kind == GS_RENDER_MASK || kind == GS_RENDER_LABELS;
}

/* Whether what the matte leaves out cannot be seen. */
static inline gboolean
gs_render_hides (GsRenderKind kind)
{
  return kind == GS_RENDER_BLUR || kind == GS_RENDER_PIXELATE || kind == GS_RENDER_REPLACE ||
      kind == GS_RENDER_ALPHA;
}

/* Whether it means nothing if everything is foreground. */
static inline gboolean
gs_render_needs_background (GsRenderKind kind)
{
  return gs_render_hides (kind) || kind == GS_RENDER_MASK;
}

typedef struct {
  GsEdgeOptions edge;
  float radius; /* frame pixels: of the blur, or the side of a block; 0 scales with the height */
  float opacity, light_wrap;
  guint32 colour;            /* 0xAARRGGBB, for replacing when there is no @background */
  const GsFrame *background; /* like the picture; may be NULL */
  guint64 background_serial; /* differs when its picture does; not 0 */
} GsRenderOptions;

typedef struct GsRender GsRender;

typedef struct {
  GsRenderKind kind;    /* not GS_RENDER_NONE */
  const GsMatte *matte; /* borrowed, as the guide is */
  const GsGuide *guide;
  GsOrientation orientation;
  const char *const *class_names; /* these two are for a matte of scenes */
  guint max_objects;
} GsRenderConfig;

/* The stages that a render needs. */
static inline GsStageExtras
gs_render_get_extras (GsRenderKind kind)
{
  return kind == GS_RENDER_REPLACE || kind == GS_RENDER_ALPHA ? GS_STAGES_REPLACE : 0;
}

GsRender *gs_render_new (const GsStages *stages, const GsRenderConfig *config, GError **error);
void gs_render_free (GsRender *render);

/* Whether the guide has to be up to date. */
gboolean gs_render_needs_guide (const GsRender *render, const GsRenderOptions *options);

gboolean gs_render_enqueue (GsRender *render, const GsMaskRun *run, const GsRenderOptions *options,
    const GsFrame *in, const GsFrame *out, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsRender, gs_render_free)
