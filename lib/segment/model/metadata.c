/* What exporters write into a model's file. It is optional, so damage there is no error. */
#include "base/text.h"
#include "segment/model/hints.h"
#include "segment/model/labels.h"

#define RF_DETR_KEY "rfdetr_inference"

static GsItem *
parse_value (const char *text)
{
  return *text == '[' || *text == '{' ? gs_document_parse (text, NULL) : NULL;
}

GsItem *
gs_metadata_read (const GsModelFile *file)
{
  GsItem *root = file->packed_metadata ? parse_value (file->packed_metadata) : NULL;

  if (!root)
    root = g_new0 (GsItem, 1);
  for (guint i = 0; file->metadata && file->metadata[i]; i += 2) {
    const char *text = file->metadata[i + 1];
    g_autoptr (GsItem) value = parse_value (text);
    GsItem *item = gs_item_add (root, file->metadata[i], text);

    item->children = value ? g_steal_pointer (&value->children) : NULL;
  }
  return root;
}

void
gs_metadata_add_companion (
    GsItem *metadata, const char *model_path, const char *sha256, GsHints *hints)
{
  g_autofree char *path = g_strconcat (model_path, ".rfdetr.json", NULL), *shown = gs_escape (path);
  g_autoptr (GError) error = NULL;

  if (!g_file_test (path, G_FILE_TEST_EXISTS))
    return;

  g_autofree char *text = gs_text_load (path, GS_MAX_METADATA_BYTES, &error);
  g_autoptr (GsItem) root = text ? gs_document_parse (text, &error) : NULL;
  GsItem *keys = (GsItem *) gs_item_find (root, "metadata");

  if (keys && g_str_equal (gs_item_text (gs_item_find (root, "artifact_sha256")), sha256))
    gs_item_add (metadata, RF_DETR_KEY, NULL)->children = g_steal_pointer (&keys->children);
  else
    hints->fault =
        g_strdup_printf ("%s: %s", shown, error ? error->message : "it describes another file");
}

/* YOLOv5 writes only the stride and the names. */
const GsItem *
gs_metadata_of_ultralytics (const GsItem *metadata)
{
  return g_str_equal (gs_item_text (gs_item_find (metadata, "author")), "Ultralytics") ||
          (gs_item_find (metadata, "stride") && gs_item_find (metadata, "names"))
      ? metadata
      : NULL;
}

const GsItem *
gs_metadata_of_rf_detr (const GsItem *metadata)
{
  return gs_item_find (metadata, RF_DETR_KEY);
}

/* ONNX's image denotation. */
static void
read_denotation (GsHints *hints, const GsItem *metadata)
{
  static const struct {
    const char *name;
    double mean, std;
  } ranges[] = { { "NominalRange_0_255", 0, 1 }, { "Normalized_0_1", 0, 255 },
    { "Normalized_1_1", 127.5, 127.5 }, { "NominalRange_16_235", -16 * 255.0 / 219, 255.0 / 219 } };
  const char *range = gs_item_text (gs_item_find (metadata, "Image.NominalPixelRange"));
  const char *format = gs_item_text (gs_item_find (metadata, "Image.BitmapPixelFormat"));

  if (g_ascii_strncasecmp (format, "bgr", 3) == 0)
    hints->order = GS_CHANNELS_BGR;
  for (gsize i = 0; i < G_N_ELEMENTS (ranges); i++) {
    if (g_ascii_strcasecmp (range, ranges[i].name) == 0) {
      hints->n_mean = hints->n_std = 1;
      hints->mean[0] = ranges[i].mean;
      hints->std[0] = ranges[i].std;
    }
  }
}

static GsModelTask
read_task (const GsItem *keys)
{
  static const struct {
    const char *name;
    GsModelTask task;
  } tasks[] = { { "segment", GS_MODEL_TASK_OBJECTS }, { "detect", GS_MODEL_TASK_OBJECTS },
    { "pose", GS_MODEL_TASK_KEY_POINTS }, { "keypoints", GS_MODEL_TASK_KEY_POINTS },
    { "obb", GS_MODEL_TASK_ROTATED_BOXES }, { "depth", GS_MODEL_TASK_DEPTH } };

  for (gsize i = 0; i < G_N_ELEMENTS (tasks); i++)
    if (g_str_equal (gs_item_text (gs_item_find (keys, "task")), tasks[i].name))
      return tasks[i].task;
  return GS_MODEL_TASK_UNKNOWN;
}

static void
read_ultralytics (GsHints *hints, const GsItem *keys)
{
  gs_hints_set_0_to_1 (hints);
  hints->task = read_task (keys);
}

static void
read_rf_detr (GsHints *hints, const GsItem *keys)
{
  gs_hints_set_normalisation (hints, gs_item_number (gs_item_find (keys, "pixel_scale"), 1 / 255.0),
      gs_item_find (keys, "means"), gs_item_find (keys, "stds"));
  hints->labels = gs_labels_from_item (gs_item_find (keys, "class_id_to_name"), NULL);
  hints->task = read_task (keys);
}

void
gs_hints_from_metadata (GsHints *hints, const GsItem *metadata)
{
  static const char *const label_keys[] = { "labels", "classes", "class_names", "names",
    "id2label" };

  hints->source = "the model's metadata";
  if (gs_metadata_of_ultralytics (metadata))
    read_ultralytics (hints, gs_metadata_of_ultralytics (metadata));
  if (gs_metadata_of_rf_detr (metadata))
    read_rf_detr (hints, gs_metadata_of_rf_detr (metadata));
  read_denotation (hints, metadata);
  for (gsize i = 0; i < G_N_ELEMENTS (label_keys) && !hints->labels; i++) {
    const GsItem *names = gs_item_find (metadata, label_keys[i]);

    if (names)
      hints->labels =
          names->text ? gs_labels_parse (names->text, NULL) : gs_labels_from_item (names, NULL);
  }
}
