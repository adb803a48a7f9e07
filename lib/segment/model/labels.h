/* Class names by id. An id with no name has "". There may be one name more than
 * GS_MAX_OBJECT_CLASSES, since a table's ids may count from 1. */
#pragma once

#include "base/document.h"

/* From a labels file's text, or a list on one line. */
GStrv gs_labels_parse (const char *text, GError **error);

/* From a list of names, a mapping between ids and names, or a list of mappings with a name and
 * perhaps an id. @item may be NULL, which is an error. */
GStrv gs_labels_from_item (const GsItem *item, GError **error);

/* From a file's bytes; and from its path, which the error then names. */
GStrv gs_labels_from_bytes (GBytes *bytes, GError **error);
GStrv gs_labels_load (const char *path, GError **error);
