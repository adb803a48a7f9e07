/* The parts of a frame that a network looks at: the roi and tiles settings. */
#pragma once

#include "segment/settings.h"

/* The region of a frame of @size, which is clipped to it. */
gboolean gs_views_find_region (
    const GsSettings *settings, GsExtent size, GsRect *region, GError **error);

/* The views that the tiles make, the whole region included; or 0 after an error. */
guint gs_views_count (const GsSettings *settings, GError **error);

/* Whether the network sees all of a frame of @size, as one view. */
gboolean gs_views_are_whole (const GsSettings *settings, guint n_views, GsExtent size);

/* View @index of @region, for valid tiles. View 0 is all of it, and the tiles have one size. */
GsRect gs_views_get (const GsSettings *settings, GsRect region, guint index);
