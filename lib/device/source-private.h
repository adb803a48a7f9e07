/* The table that kernels/embed.py generates. */
#pragma once

#include <stddef.h>

typedef struct {
  const char *name;
  const char *text;
} GsEmbeddedFile;

extern const GsEmbeddedFile gs_embedded_files[];
