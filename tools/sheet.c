#include "sheet.h"

#include "base/error.h"

#include <cairo.h>

#define COLUMNS 4
#define TILE_SIDE 420
#define GAP 12
#define FONT_SIZE 15
#define LINE_HEIGHT 19
#define TITLE_HEIGHT (4 * LINE_HEIGHT + GAP / 2)

struct GsSheet {
  cairo_t *cairo;
  int width, height; /* of the pictures */
  double scale;
  int row_height;
  int n_drawn;
};

GsSheet *
gs_sheet_new (guint n_tiles, int width, int height)
{
  GsSheet *self = g_new (GsSheet, 1);
  const double scale = (double) TILE_SIDE / MAX (width, height);
  const int row_height = TITLE_HEIGHT + (int) (height * scale) + GAP;
  const int n_rows = ((int) n_tiles + COLUMNS - 1) / COLUMNS;
  cairo_surface_t *surface = cairo_image_surface_create (
      CAIRO_FORMAT_RGB24, COLUMNS * (TILE_SIDE + GAP) + GAP, n_rows * row_height + GAP);

  *self = (GsSheet){ cairo_create (surface), width, height, scale, row_height, 0 };
  cairo_surface_destroy (surface);
  cairo_set_source_rgb (self->cairo, 1, 1, 1);
  cairo_paint (self->cairo);
  cairo_set_font_size (self->cairo, FONT_SIZE);
  return self;
}

void
gs_sheet_free (GsSheet *self)
{
  cairo_destroy (self->cairo);
  g_free (self);
}

static void
draw_title (cairo_t *cairo, const char *heading, const char *words)
{
  g_auto (GStrv) list = g_strsplit (words, " ", -1);
  double x = 0, y = 2 * LINE_HEIGHT;

  cairo_set_source_rgb (cairo, 0, 0, 0);
  cairo_select_font_face (cairo, "sans-serif", CAIRO_FONT_SLANT_NORMAL, CAIRO_FONT_WEIGHT_BOLD);
  cairo_move_to (cairo, 0, LINE_HEIGHT);
  cairo_show_text (cairo, heading);
  cairo_select_font_face (cairo, "monospace", CAIRO_FONT_SLANT_NORMAL, CAIRO_FONT_WEIGHT_NORMAL);
  for (char **word = list; *word; word++) {
    cairo_text_extents_t extents;

    cairo_text_extents (cairo, *word, &extents);
    if (x > 0 && x + extents.x_advance > TILE_SIDE) {
      x = 0;
      y += LINE_HEIGHT;
    }
    cairo_move_to (cairo, x, y);
    cairo_show_text (cairo, *word);
    x += extents.x_advance + 0.6 * FONT_SIZE;
  }
}

void
gs_sheet_add (GsSheet *self, const char *heading, const char *words, guint8 *pixels)
{
  const int column = self->n_drawn % COLUMNS, row = self->n_drawn / COLUMNS;
  cairo_surface_t *picture = cairo_image_surface_create_for_data (
      pixels, CAIRO_FORMAT_RGB24, self->width, self->height, 4 * self->width);

  self->n_drawn++;
  cairo_save (self->cairo);
  cairo_translate (self->cairo, GAP + column * (TILE_SIDE + GAP), GAP + row * self->row_height);
  draw_title (self->cairo, heading, words);
  cairo_translate (self->cairo, 0, TITLE_HEIGHT);
  cairo_scale (self->cairo, self->scale, self->scale);
  cairo_set_source_surface (self->cairo, picture, 0, 0);
  cairo_paint (self->cairo);
  cairo_restore (self->cairo);
  cairo_surface_destroy (picture);
}

static cairo_status_t
append (void *file, const unsigned char *data, unsigned int size)
{
  g_string_append_len (file, (const char *) data, size);
  return CAIRO_STATUS_SUCCESS;
}

gboolean
gs_sheet_save (GsSheet *self, const char *path, GError **error)
{
  g_autoptr (GString) file = g_string_new (NULL);
  cairo_status_t status = cairo_status (self->cairo);

  if (status == CAIRO_STATUS_SUCCESS)
    status = cairo_surface_write_to_png_stream (cairo_get_target (self->cairo), append, file);
  if (status != CAIRO_STATUS_SUCCESS)
    return gs_fail (
        error, GS_ERROR_INVALID, "cannot draw %s: %s", path, cairo_status_to_string (status));
  return g_file_set_contents (path, file->str, (gssize) file->len, error);
}
