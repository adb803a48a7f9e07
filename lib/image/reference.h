/* The pass in plain doubles, one sample at a time, which the tests judge the other forms by. It
 * shares only the format table and the colour maps in doubles with them. Frames must be in host
 * memory. */
#pragma once

#include "image/pass.h"

/* Sample (@x, @y) of component @c, as a code value. */
int gs_reference_read (const GsFrameDesc *desc, const GsFrame *frame, int c, int x, int y);

/* What output sample (@x, @y) of component @c should be, clamped but not rounded. For a tensor, it
 * is the level of channel @c. A warp's point is first moved by @nudge pixels of the input, which
 * may be NULL. Returns NAN where a warp maps beyond GS_MAX_FRAME_SIZE. */
double gs_reference_sample (const GsPassConfig *config, const GsFrame *in,
    const GsGeometry *geometry, int c, int x, int y, const double nudge[2]);

/* How far that sample may be off besides, since its arithmetic magnifies rounding: where alpha is
 * under an eighth, and by the worth of one input code where the light changes or the border shows
 * through. It is 0 for an opaque picture that keeps its light. */
double gs_reference_spread (const GsPassConfig *config, const GsFrame *in,
    const GsGeometry *geometry, int c, int x, int y, const double nudge[2]);
