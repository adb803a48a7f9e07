/* The files that the transformers library saves beside a model. Its ONNX exports lie in a folder
 * below them. They may belong to something else, so one that cannot be read stops nothing. */
#include "base/text.h"
#include "segment/model/hints.h"
#include "segment/model/labels.h"

#define MAX_FILE_BYTES (4 << 20)
#define MAX_SIDE 4096

static GsItem *
load (GsHints *hints, const char *folder, const char *name)
{
  hints->source = name;
  for (int up = 0; up < 2; up++) {
    g_autofree char *path = g_build_filename (folder, up ? ".." : "", name, NULL);
    g_autoptr (GError) error = NULL;

    if (!g_file_test (path, G_FILE_TEST_EXISTS))
      continue;

    g_autofree char *text = gs_text_load (path, MAX_FILE_BYTES, &error), *shown = gs_escape (path);
    GsItem *root = text ? gs_document_parse (text, &error) : NULL;
    if (!root)
      hints->fault = g_strdup_printf ("%s: %s", shown, error->message);
    return root;
  }
  return NULL;
}

static int
read_side (const GsItem *item)
{
  double side = gs_item_number (item, 0);
  return side >= 1 && side <= MAX_SIDE ? (int) side : 0;
}

/* Older files have one number for a square. */
static void
read_size (GsHints *hints, const GsItem *size)
{
  int width = read_side (size && size->text ? size : gs_item_find (size, "width"));
  int height = read_side (size && size->text ? size : gs_item_find (size, "height"));

  hints->width = height ? width : 0;
  hints->height = width ? height : 0;
  hints->shorter_side = read_side (gs_item_find (size, "shortest_edge"));
}

static gboolean
is_mobilevit (const GsItem *root)
{
  return g_str_has_prefix (
             gs_item_text (gs_item_find (root, "image_processor_type")), "MobileViT") ||
      g_str_has_prefix (gs_item_text (gs_item_find (root, "feature_extractor_type")), "MobileViT");
}

/* A step that is not mentioned is taken. MobileViT's processor alone flips the colours, and it
 * saves a mean and a deviation that it never applies. */
void
gs_hints_from_preprocessor (GsHints *hints, const char *folder)
{
  static const GsItem zero = { .text = "0" }, one = { .text = "1" };
  g_autoptr (GsItem) root = load (hints, folder, "preprocessor_config.json");

  if (!root)
    return;

  const GsItem *factor = gs_item_find (root, "rescale_factor");
  gboolean rescales = gs_item_flag (gs_item_find (root, "do_rescale"), TRUE);
  gboolean normalises =
      !is_mobilevit (root) && gs_item_flag (gs_item_find (root, "do_normalize"), TRUE);
  gs_hints_set_normalisation (hints,
      !rescales    ? 1
          : factor ? gs_item_number (factor, 0)
                   : 1 / 255.0,
      normalises ? gs_item_find (root, "image_mean") : &zero,
      normalises ? gs_item_find (root, "image_std") : &one);
  if (hints->n_std == 0) {
    hints->fault = g_strdup (
        "preprocessor_config.json lacks a usable image_mean, image_std or rescale_factor");
    return;
  }
  if (gs_item_flag (gs_item_find (root, "do_flip_channel_order"), is_mobilevit (root)))
    hints->order = GS_CHANNELS_BGR;
  if (gs_item_flag (gs_item_find (root, "do_resize"), TRUE))
    read_size (hints, gs_item_find (root, "size"));
}

void
gs_hints_from_config (GsHints *hints, const char *folder)
{
  g_autoptr (GsItem) root = load (hints, folder, "config.json");
  const char *architecture = gs_item_text (gs_item_child (gs_item_find (root, "architectures"), 0));

  hints->labels = gs_labels_from_item (gs_item_find (root, "id2label"), NULL);
  /* What the library fills in where it was given no names. */
  if (hints->labels && g_str_equal (hints->labels[0], "LABEL_0"))
    g_clear_pointer (&hints->labels, g_strfreev);
  if (g_str_has_suffix (architecture, "ForDepthEstimation"))
    hints->task = GS_MODEL_TASK_DEPTH;
  if (g_str_has_suffix (architecture, "ForObjectDetection"))
    hints->task = GS_MODEL_TASK_OBJECTS;
}
