/* .safetensors files. They hold named weights and no graph, so their reader must know the model. */
#pragma once

#include "nn/import/import.h"

#define GS_MAX_WEIGHTS_HEADER_BYTES (16 << 20)

extern const GsModelFormat gs_safetensors_format;

/* Whether a file that starts with the @size bytes at @head is of this format. */
gboolean gs_safetensors_recognise (const char *head, gsize size);

static inline gboolean
gs_model_file_is_weights (const GsModelFile *file)
{
  return file->format == &gs_safetensors_format;
}

gboolean gs_weights_contain (const GsModelFile *file, const char *name);

/* The tensor @name as a constant of @graph, which fails if there is none. */
GsNode *gs_weights_build (const GsModelFile *file, GsGraph *graph, const char *name);
