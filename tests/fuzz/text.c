/* Fuzzes the parsers of .modelinfo and labels files, and of prompts. */
#include "segment/model/labels.h"
#include "segment/model/modelinfo.h"
#include "segment/prompted/prompts.h"

int LLVMFuzzerTestOneInput (const guint8 *data, size_t size);

int
LLVMFuzzerTestOneInput (const guint8 *data, size_t size)
{
  g_autoptr (GBytes) bytes = g_bytes_new_static (data, size);
  g_autoptr (GError) info_error = NULL, labels_error = NULL, prompts_error = NULL;
  g_autoptr (GsModelInfo) info = gs_model_info_parse (bytes, &info_error);
  g_auto (GStrv) labels = gs_labels_from_bytes (bytes, &labels_error);
  g_autofree char *text = g_strndup ((const char *) data, size);
  g_autoptr (GArray) prompts = gs_prompts_parse (text, &prompts_error);

  g_assert_true ((info == NULL) == (info_error != NULL));
  g_assert_true ((labels == NULL) == (labels_error != NULL));
  g_assert_true (!labels || g_strv_length (labels) <= GS_MAX_OBJECT_CLASSES + 1);
  g_assert_true ((prompts == NULL) == (prompts_error != NULL));
  return 0;
}
