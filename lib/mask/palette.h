/* Colours, in a frame's own components. */
#pragma once

#include "image/frame.h"

#define GS_PALETTE_SIZE 256

/* The colour 0xAARRGGBB as components from 0 to 1. */
void gs_palette_encode (const GsFrameDesc *picture, guint32 argb, float levels[GS_MAX_COMPONENTS]);

/* A float4 for each label's colour, and then one for the ink that is legible on each. */
GsBuffer *gs_palette_new (GsDevice *device, const GsFrameDesc *picture, GError **error);
