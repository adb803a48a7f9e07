/* Writes each reported object's name and id on a plate of its colour, upright as the frame is
 * shown. Glyphs 0 to 9 are the digits. */

#define GLYPH_SPACE 10

FUNCTION GsPlate
plate_of (const GsCaptionParams *p, GLOBAL const GsObject *object, GLOBAL const GsName *names)
{
  const GsBox box = object->box;
  const GsBox turned = p->transposed ? make_box (box.top, box.left, box.bottom, box.right) : box;
  const float left = p->mirrored_x ? p->upright.width - turned.right : turned.left;
  const float top = p->mirrored_y ? p->upright.height - turned.bottom : turned.top;
  GsPlate plate = { 0, 0, 0, (int) (names[object->class_id].length_and_glyphs[0] & 255), 0 };

  for (int id = object->id; id; id /= 10)
    plate.n_digits++;
  plate.width = (plate.n_letters + (plate.n_digits > 0) + plate.n_digits + 1) * p->glyph.width;
  /* Even places and sizes keep a plate to whole samples of chroma. */
  plate.left = (int) clamp (left, 0.0f, (float) max (p->upright.width - plate.width, 0)) & ~1;
  plate.top = (int) clamp (top - p->glyph.height, 0.0f,
                  (float) max (p->upright.height - p->glyph.height, 0)) &
      ~1;
  return plate;
}

FUNCTION int
glyph_at (GsPlate plate, GLOBAL const GsObject *object, GLOBAL const GsName *names, int place)
{
  int id = object->id, later = plate.n_letters + plate.n_digits - place;

  if (place >= 0 && place < plate.n_letters)
    return names[object->class_id].length_and_glyphs[(place + 1) / 4] >> (place + 1) % 4 * 8 & 255;
  if (place <= plate.n_letters || later < 0)
    return GLYPH_SPACE;
  for (; later > 0; later--)
    id /= 10;
  return id % 10;
}

FUNCTION void
write_sample (GsSampleMap map, GLOBAL uchar *plane, int x, int y, float level)
{
  if (!map.maximum || x & map.shift_x || y & map.shift_y)
    return;

  GLOBAL uchar *to = plane + map.plane.offset + (ulong) (y >> map.shift_y) * map.plane.stride +
      (x >> map.shift_x) * map.step + map.offset;
  const uint code = (uint) (level * map.maximum + 0.5f) << map.bit_shift;
  to[0] = (uchar) code;
  if (map.maximum > 255)
    to[1] = (uchar) (code >> 8);
}

/* Whether the plate of a better object than number @index lies on the upright pixel (u, v). The
 * answer holds up to the column *@until. */
FUNCTION int
is_under_plate (
    const GsCaptionParams *p, GLOBAL const GsPlate *plates, int index, int u, int v, int *until)
{
  int covered = u, next = p->upright.width;

  for (int i = 0; i < index; i++) {
    const int left = plates[i].left, right = left + plates[i].width;
    const int is_on_row = (v >= plates[i].top) & (v < plates[i].top + p->glyph.height);

    covered = is_on_row & (left <= u) ? max (covered, right) : covered;
    next = is_on_row & (left > u) ? min (next, left) : next;
  }
  *until = covered > u ? covered : next;
  return covered > u;
}

FUNCTION void
place_captions (int i, const GsCaptionParams *p, GLOBAL const GsSceneTable *RESTRICT scene,
    GLOBAL const GsName *RESTRICT names, GLOBAL GsPlate *RESTRICT plates)
{
  if (i < scene->n_reported)
    plates[i] = plate_of (p, GS_SCENE_OBJECTS (scene) + i, names);
}
STAGE (place_captions, GsCaptionParams, (x, &p, BUFFER (0), BUFFER (1), BUFFER (2)))

/* A row of items takes one row of every so many plates. The palette's inks follow its colours. */
FUNCTION void
write_captions (int lane, int y, const GsCaptionParams *p, GLOBAL const GsSceneTable *scene,
    GLOBAL const GsName *names, GLOBAL const GsPlate *plates, GLOBAL const uchar *glyphs,
    GLOBAL const float4 *palette, GLOBAL uchar *plane0, GLOBAL uchar *plane1, GLOBAL uchar *plane2,
    GLOBAL uchar *plane3)
{
  const GsExtent glyph = p->glyph;
  const int row = y % glyph.height;

  for (int i = y / glyph.height; i < scene->n_reported; i += p->items.height / glyph.height) {
    GLOBAL const GsObject *object = GS_SCENE_OBJECTS (scene) + i;
    const GsPlate plate = plates[i];
    const float4 paper = palette[colour_of_object (object)],
                 ink = palette[256 + colour_of_object (object)];
    const int v = plate.top + row;
    int is_hidden = 0, until = 0;

    for (int column = lane; column < plate.width; column += p->items.width) {
      const int u = plate.left + column, along = column + glyph.width / 2;
      if (u >= until)
        is_hidden = is_under_plate (p, plates, i, u, v, &until);
      if (u >= p->upright.width || v >= p->upright.height || is_hidden)
        continue;

      const int shape = glyph_at (plate, object, names, along / glyph.width - 1);
      const float inked = glyphs[(shape * glyph.height + row) * glyph.width + along % glyph.width];
      const float4 colour = paper + (ink - paper) * (inked * (1.0f / 255));
      const int a = p->mirrored_x ? p->upright.width - 1 - u : u;
      const int b = p->mirrored_y ? p->upright.height - 1 - v : v;
      const int at_x = p->transposed ? b : a, at_y = p->transposed ? a : b;
      write_sample (p->components[0], plane0, at_x, at_y, X (colour));
      write_sample (p->components[1], plane1, at_x, at_y, Y (colour));
      write_sample (p->components[2], plane2, at_x, at_y, Z (colour));
      write_sample (p->components[3], plane3, at_x, at_y, W (colour));
    }
  }
}
STAGE (write_captions, GsCaptionParams,
    (x, y, &p, BUFFER (0), BUFFER (1), BUFFER (2), BUFFER (3), BUFFER (4), BUFFER (5), BUFFER (6),
        BUFFER (7), BUFFER (8)))
