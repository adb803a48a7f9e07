/* What pass.c shares with the forms of the pass. */
#pragma once

#include "image/mapping.h"

#include "curves.h"

/* One frame's arguments, already checked. */
typedef struct {
  GsQueue *queue;
  const GsFrame *in, *out;
  const GsGeometry *geometry;
  guint n_threads;
} GsPassCall;

typedef struct {
  gsize size; /* of the form's struct, which starts with a GsPass and starts out zeroed */
  gboolean (*init) (GsPass *pass, GError **error);
  void (*clear) (GsPass *pass); /* also after a failed init */
  gboolean (*enqueue) (GsPass *pass, const GsPassCall *call, GError **error);
} GsPassForm;

struct GsPass {
  const GsPassForm *form;
  GsDevice *device;
  GsScheme scheme;
  Light light; /* the scheme's, in floats */
};

extern const GsPassForm gs_cpu_pass_form, gs_gpu_warp_form, gs_gpu_resize_form, gs_grey_warp_form;

static inline int
gs_tensor_channels (const GsTensorDesc *tensor)
{
  return tensor->channels == GS_TENSOR_GRAY ? 1 : 3;
}

static inline int
gs_tensor_element_bytes (const GsTensorDesc *tensor)
{
  return tensor->half ? 2 : 4;
}
