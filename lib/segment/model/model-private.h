/* Only for lib/segment. */
#pragma once

#include "segment/model/hints.h"
#include "segment/model/model.h"
#include "segment/model/modelinfo.h"
#include "segment/model/network.h"

#define GS_MAX_LISTED_OUTPUTS 16 /* in a message */

/* In order of precedence. */
enum { GS_HINTS_METADATA, GS_HINTS_PREPROCESSOR, GS_HINTS_CONFIG, GS_HINTS_PORTS, GS_N_HINTS };

struct GsModel {
  char *path;
  char *sha256;
  char *identity; /* of the file with its external data */
  GsModelFile *file;
  const GsKnownModel *known; /* or NULL */
  GsModelInfo *info;         /* or NULL */
  GsItem *metadata;          /* see gs_metadata_read() */
  GsHints hints[GS_N_HINTS];
  GsSamConfig *sam; /* for a file of weights, which has none of the three above */
};

/* What the first of its hints to name one says. */
GsModelTask gs_model_get_task (const GsModel *model);

/* The index of the port called @name; or -1, with an error that lists them. */
int gs_find_port (const GArray *ports, const char *direction, const char *name, GError **error);
