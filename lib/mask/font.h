/* A small font of strokes, so that captions need none of the system's and look the same everywhere.
 */
#pragma once

#include "mask/stages.h"

guint gs_font_count_glyphs (void);

/* The glyph of an ASCII character, in either case; that of a space if it has none. Glyphs 0 to 9
 * are the digits, and 10 is the space. */
guint gs_font_find_glyph (char character);

/* The size of every glyph for lines of about @height pixels. Both sides are even. */
GsExtent gs_font_get_glyph_size (int height);

/* Returns each glyph's rows, one glyph after the other, with 255 for full ink. */
guint8 *gs_font_draw (GsExtent size);
