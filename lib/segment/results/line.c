#include "segment/results/line.h"

#include "base/json.h"
#include "segment/results/coco.h"

#include <math.h>

#define TIME_DECIMALS 6
#define SCORE_DECIMALS 5
#define BOX_DECIMALS 2

static double
round_edge (float edge)
{
  const double unit = pow (10, BOX_DECIMALS);
  return round (edge * unit) / unit + 0.0;
}

/* Its edges are what is rounded, so that it ends within the frame. */
static void
add_box (cJSON *object, GsBox box)
{
  const double left = round_edge (box.left), top = round_edge (box.top);
  const double numbers[] = { left, top, round_edge (box.right) - left,
    round_edge (box.bottom) - top };
  cJSON *array = gs_json_add_array (object, "box");

  for (guint i = 0; i < G_N_ELEMENTS (numbers); i++)
    gs_json_add_real (array, NULL, numbers[i], BOX_DECIMALS);
}

static void
add_rle (cJSON *object, const GsSilhouette *silhouette, GsExtent frame)
{
  g_autofree char *counts = gs_silhouette_to_rle (silhouette, frame);
  cJSON *mask = gs_json_add_object (object, "mask"), *size = gs_json_add_array (mask, "size");

  gs_json_add_integer (size, NULL, frame.height);
  gs_json_add_integer (size, NULL, frame.width);
  gs_json_add_text (mask, "counts", counts);
}

static void
add_polygons (cJSON *object, const GsSilhouette *silhouette)
{
  g_autoptr (GPtrArray) polygons = gs_silhouette_to_polygons (silhouette);
  cJSON *mask = gs_json_add_array (object, "mask");

  for (guint i = 0; i < polygons->len; i++) {
    const GArray *numbers = polygons->pdata[i];
    cJSON *polygon = gs_json_add_array (mask, NULL);

    for (guint k = 0; k < numbers->len; k++)
      gs_json_add_integer (polygon, NULL, g_array_index (numbers, int, k));
  }
}

static void
add_object (cJSON *list, const GsLineHead *head, const char *output, const GsResult *result)
{
  cJSON *object = gs_json_add_object (list, NULL);

  if (output)
    gs_json_add_text (object, "output", output);
  gs_json_add_real (object, "id", result->id ? (double) result->id : NAN, 0);
  gs_json_add_integer (object, "class", result->class_id);
  gs_json_add_text (object, "name", result->name);
  gs_json_add_real (object, "score", result->score, SCORE_DECIMALS);
  add_box (object, result->box);
  gs_json_add_integer (object, "area", result->mask.area);
  if (head->masks == GS_MASKS_RLE)
    add_rle (object, &result->mask, head->size);
  else if (head->masks == GS_MASKS_POLYGONS)
    add_polygons (object, &result->mask);
}

void
gs_line_append (GString *text, const GsLineHead *head, const GsResults *const *results, guint count)
{
  g_autoptr (cJSON) line = cJSON_CreateObject ();

  gs_json_add_integer (line, "frame", head->frame);
  if (head->source)
    gs_json_add_text (line, "source", head->source);
  gs_json_add_real (line, "pts", head->pts, TIME_DECIMALS);
  gs_json_add_integer (line, "width", head->size.width);
  gs_json_add_integer (line, "height", head->size.height);

  cJSON *list = gs_json_add_array (line, "objects");
  for (guint i = 0; i < count; i++) {
    for (guint k = 0; k < results[i]->count; k++)
      add_object (list, head, count > 1 ? results[i]->legend->name : NULL, &results[i]->objects[k]);
  }
  gs_json_append (text, line);
  g_string_append_c (text, '\n');
}
