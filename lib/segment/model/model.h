/* A segmentation model's file, and what is written down about it. Errors name the file. */
#pragma once

#include "nn/import/import.h"
#include "segment/model/known.h"

/* Read-only once open, so any threads may share it. */
typedef struct GsModel GsModel;

/* Reads and checks an ONNX or TFLite file and its .modelinfo; or SAM 2's weights, or their folder,
 * and its config. Where there is no such file, @path may name an installed model. NULL opens the
 * default one. */
GsModel *gs_model_open (const char *path, GError **error);

/* The two halves of gs_model_open(). The operators of a model that suppresses its own boxes are
 * left for its decoder to judge. */
GsModel *gs_model_read (const char *path, GError **error);
gboolean gs_model_check_operators (const GsModel *model, GError **error);

GsModel *gs_model_ref (GsModel *model);
void gs_model_unref (GsModel *model);

const char *gs_model_get_path (const GsModel *model);
const GsModelFile *gs_model_get_file (const GsModel *model);
const char *gs_model_get_sha256 (const GsModel *model);

/* Each is NULL if the model has none. */
const GsKnownModel *gs_model_get_known (const GsModel *model);
const char *gs_model_get_info_path (const GsModel *model);

/* Why each of the files beside it that could not be read was passed over. The caller frees it. */
GStrv gs_model_list_faults (const GsModel *model);

/* Puts the model's path before @error. Returns NULL. */
gpointer gs_model_blame (const GsModel *model, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsModel, gs_model_unref)
