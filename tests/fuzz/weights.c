/* Fuzzes .safetensors files, and the building of SAM 2's graphs. An input is such a file; or a
 * config, a zero byte and a header, whose tensors are then all zeros. */
#include "nn/import/safetensors.h"
#include "segment/model/model-private.h"
#include "segment/prepare.h"
#include "segment/sam/config.h"

#include <string.h>

#define WEIGHT_BYTES (8 << 20)

int LLVMFuzzerTestOneInput (const guint8 *data, size_t size);

static GBytes *
complete_file (const guint8 *header, gsize size)
{
  const guint64 length = GUINT64_TO_LE (size);
  guint8 *data = g_malloc0 (sizeof length + size + WEIGHT_BYTES);

  memcpy (data, &length, sizeof length);
  memcpy (data + sizeof length, header, size);
  return g_bytes_new_take (data, sizeof length + size + WEIGHT_BYTES);
}

static void
try_model (GBytes *bytes, const char *text)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (GsModelFile) file = gs_model_file_parse (bytes, NULL, &error);
  g_autoptr (GsItem) document = file ? gs_document_parse (text, &error) : NULL;
  GsSamConfig config;
  GsModel model = { .path = "fuzz", .identity = "fuzz", .file = file, .sam = &config };
  const GsModelOverrides overrides = { .model_width = GS_SAM_SIZE_STEP };

  if (file && !gs_model_file_is_weights (file))
    return;

  g_autoptr (GsNetwork) network = document && gs_sam_config_read (&config, document, &error)
      ? gs_model_prepare (&model, &overrides, 16, 12, &error)
      : NULL;
  g_assert_true ((network == NULL) == (error != NULL));
  g_assert_true (g_utf8_validate (network ? network->report : error->message, -1, NULL));
}

int
LLVMFuzzerTestOneInput (const guint8 *data, size_t size)
{
  const guint8 *end = memchr (data, 0, size);

  if (!end || gs_safetensors_recognise ((const char *) data, size)) {
    g_autoptr (GBytes) bytes = g_bytes_new_static (data, size);
    try_model (bytes, "{\"model_type\": \"sam2_video\"}");
  } else if (g_utf8_validate ((const char *) data, -1, NULL)) {
    g_autoptr (GBytes) bytes = complete_file (end + 1, data + size - end - 1);
    try_model (bytes, (const char *) data);
  }
  return 0;
}
