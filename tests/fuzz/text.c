/* Fuzzes the parsers of .modelinfo and labels files. */
#include "segment/model/labels.h"
#include "segment/model/modelinfo.h"

int LLVMFuzzerTestOneInput (const guint8 *data, size_t size);

int
LLVMFuzzerTestOneInput (const guint8 *data, size_t size)
{
  g_autoptr (GBytes) bytes = g_bytes_new_static (data, size);
  g_autoptr (GError) info_error = NULL, labels_error = NULL;
  g_autoptr (GsModelInfo) info = gs_model_info_parse (bytes, &info_error);
  g_auto (GStrv) labels = gs_labels_from_bytes (bytes, &labels_error);

  g_assert_true ((info == NULL) == (info_error != NULL));
  g_assert_true ((labels == NULL) == (labels_error != NULL));
  g_assert_true (!labels || g_strv_length (labels) <= GS_MAX_OBJECT_CLASSES + 1);
  return 0;
}
