/* The CPU forms of the mask stages, built once for each instruction set. */
#pragma once

#include "base/isa.h"
#include "mask/stages.h"

/* Each runs rows @first to @end of its items. */
typedef void (*GsHostStage) (gconstpointer params, void *const *buffers, int first, int end);

typedef struct {
  GsHostStage stages[GS_N_GRID_STAGES];
} GsHostGridStages;

typedef struct {
  /* The bytes that each thread needs for frames of @picture. */
  gsize (*scratch_size) (const GsFrameDesc *picture);
  void (*reduce) (const GsFrameDesc *picture, const GsReduceParams *params, const GsFrame *in,
      gpointer cells, gpointer scratch, int first, int end);
} GsHostReducer;

typedef struct {
  gsize (*scratch_size) (const GsFrameDesc *picture);
  /* Rows of pixels; @first is even. */
  void (*compose) (const GsFrameDesc *picture, const GsComposition *composition, gpointer scratch,
      int first, int end);
} GsHostComposer;

GS_ISA_DECLARE (const GsHostGridStages, gs_host_grid_stages);
GS_ISA_DECLARE (const GsHostReducer, gs_host_reducer);
GS_ISA_DECLARE (const GsHostComposer, gs_host_composer);
GS_ISA_DECLARE (const GsHostComposer, gs_host_replacer);
