/* Runs passes on guarded frames of noise, and judges them by the reference. */
#pragma once

#include "image/reference.h"

/* A frame in one block of host memory. On the CPU it ends at the block's very end, where
 * AddressSanitizer sees any overrun. */
typedef struct {
  GsFrameDesc desc;
  GsBuffer host;
  GsFrame frame;
} Picture;

typedef enum { LAYOUT_ALIGNED, LAYOUT_RAGGED } Layout;

/* Every byte is noise, the padding included. */
Picture *picture_new (const GsFrameDesc *desc, Layout layout);
void picture_free (Picture *picture);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (Picture, picture_free)

/* Limited-range BT.601 with MPEG-2 siting for YUV, else full range. */
GsFrameDesc describe (const char *format, int width, int height);

GsPass *build_pass (GsDevice *device, const GsPassConfig *config);

/* Runs @pass and waits, through device memory where there is any. */
void run_pass (
    GsDevice *device, GsPass *pass, const Picture *in, Picture *out, const GsGeometry *geometry);

/* Fails the test unless @pass, on noise, gives the reference's result and touches nothing else. */
void judge_pass (GsDevice *device, GsPass *pass, const GsPassConfig *config,
    const GsGeometry *geometry, Layout layout);

/* The same for a finished frame, at every @step'th row and column. Returns a message, or NULL. */
char *find_fault (const GsPassConfig *config, const GsGeometry *geometry, const GsFrame *in,
    const GsFrame *out, int step);
