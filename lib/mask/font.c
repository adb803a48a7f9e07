#include "mask/font.h"

#include <math.h>

/* A glyph's cell, which is half as wide as high, and where its point (0, 0) lies in it, in the
 * units of its strokes. */
#define CELL_HEIGHT 12.0
#define LEFT 1.0
#define TOP 1.75
#define HALF_STROKE 0.5

/* Lines through points of two digits, x and y, with a space between two lines. Capitals would reach
 * from 0 to 7, and small letters start at 3. */
static const struct {
  char character;
  const char *strokes;
} glyphs[] = {
  { '0', "100106173746413010" },
  { '1', "112027 1737" },
  { '2', "01103041420747" },
  { '3', "01103041423323 334446371706" },
  { '4', "37300545" },
  { '5', "400003334446371706" },
  { '6', "30100106173746443303" },
  { '7', "004017" },
  { '8', "13020110304142331304061737464433" },
  { '9', "17374641301001031444" },
  { ' ', "" },
  { 'a', "13334447 451506173746" },
  { 'b', "0007 0413334446371706" },
  { 'c', "4433130406173746" },
  { 'd', "4047 4433130406173746" },
  { 'e', "054544331304061747" },
  { 'f', "40201117 0333" },
  { 'g', "43483919 4433130406173746" },
  { 'h', "0007 0413334447" },
  { 'i', "132327 1737 2121" },
  { 'j', "2333382919 3131" },
  { 'k', "0007 3306 1547" },
  { 'l', "10202637" },
  { 'm', "0307 04132427 24334447" },
  { 'n', "0307 0413334447" },
  { 'o', "130406173746443313" },
  { 'p', "0309 0413334446371706" },
  { 'q', "4349 4433130406173746" },
  { 'r', "1317 153343" },
  { 's', "4313041535463707" },
  { 't', "11162737 0333" },
  { 'u', "0306173746 4347" },
  { 'v', "032743" },
  { 'w', "0317243743" },
  { 'x', "0347 4307" },
  { 'y', "0327 43271909" },
  { 'z', "03430747" },
  { '-', "1434" },
  { '_', "0848" },
  { '.', "2727" },
  { ',', "2718" },
  { '/', "4007" },
  { '(', "30121638" },
  { ')', "10323618" },
  { '+', "0444 2226" },
};

guint
gs_font_count_glyphs (void)
{
  return G_N_ELEMENTS (glyphs);
}

guint
gs_font_find_glyph (char character)
{
  for (guint i = 0; i < G_N_ELEMENTS (glyphs); i++) {
    if (glyphs[i].character == g_ascii_tolower (character))
      return i;
  }
  return 10;
}

GsExtent
gs_font_get_glyph_size (int height)
{
  return (GsExtent){ (height + 2) / 4 * 2, (height + 2) / 4 * 4 };
}

static double
distance_to_strokes (const char *strokes, double x, double y)
{
  double nearest = CELL_HEIGHT * CELL_HEIGHT;

  for (const char *p = strokes; p[0] && p[2]; p += p[2] == ' ' ? 3 : 2) {
    if (p[2] == ' ')
      continue;
    const double dx = p[2] - p[0], dy = p[3] - p[1], from_x = x - (p[0] - '0'),
                 from_y = y - (p[1] - '0');
    const double along = CLAMP ((from_x * dx + from_y * dy) / MAX (dx * dx + dy * dy, 1), 0, 1);
    nearest = MIN (nearest, pow (from_x - along * dx, 2) + pow (from_y - along * dy, 2));
  }
  return sqrt (nearest);
}

guint8 *
gs_font_draw (GsExtent size)
{
  const double unit = size.height / CELL_HEIGHT;
  guint8 *pixels = g_malloc (gs_extent_area (size) * G_N_ELEMENTS (glyphs)), *pixel = pixels;

  for (guint i = 0; i < G_N_ELEMENTS (glyphs); i++) {
    for (int y = 0; y < size.height; y++) {
      for (int x = 0; x < size.width; x++) {
        const double distance = distance_to_strokes (
            glyphs[i].strokes, (x + 0.5) / unit - LEFT, (y + 0.5) / unit - TOP);
        *pixel++ = lround (255 * CLAMP (0.5 + (HALF_STROKE - distance) * unit, 0, 1));
      }
    }
  }
  return pixels;
}
