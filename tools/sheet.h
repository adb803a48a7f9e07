/* A PNG of titled pictures, side by side. */
#pragma once

#include <glib.h>

typedef struct GsSheet GsSheet;

/* For @n_tiles pictures of @width by @height. */
GsSheet *gs_sheet_new (guint n_tiles, int width, int height);
void gs_sheet_free (GsSheet *sheet);

/* Draws the next tile. @pixels are packed 32-bit words of the form 0x..RRGGBB. The title is
 * @heading, and below it @words, broken into lines at spaces. */
void gs_sheet_add (GsSheet *sheet, const char *heading, const char *words, guint8 *pixels);

/* The file appears whole or not at all. */
gboolean gs_sheet_save (GsSheet *sheet, const char *path, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsSheet, gs_sheet_free)
