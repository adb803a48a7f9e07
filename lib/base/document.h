/* JSON, YAML and XML as one kind of tree. Python's literals are read as YAML. */
#pragma once

#include "base/error.h"

#define GS_DOCUMENT_MAX_DEPTH 32

typedef struct GsItem GsItem;
struct GsItem {
  char *key;           /* as written; NULL for the root and for a list's items */
  char *text;          /* of a scalar, else NULL; the text in an XML element is a child of it */
  GPtrArray *children; /* of GsItem, or NULL if there are none */
};

/* @text is UTF-8, and its form is told from the content. The documents of a YAML stream share one
 * root. */
GsItem *gs_document_parse (const char *text, GError **error);

/* Adds a child with copies of @key and @text, either of which may be NULL. */
GsItem *gs_item_add (GsItem *parent, const char *key, const char *text);
void gs_item_free (GsItem *item);

/* The rest take NULL for an item that is absent, so that calls may be nested. */

static inline guint
gs_item_n_children (const GsItem *item)
{
  return item && item->children ? item->children->len : 0;
}

static inline const GsItem *
gs_item_child (const GsItem *item, guint index)
{
  return index < gs_item_n_children (item) ? item->children->pdata[index] : NULL;
}

/* The first child whose key is @key in any case; or NULL. */
const GsItem *gs_item_find (const GsItem *item, const char *key);

/* "" unless @item is a scalar. */
const char *gs_item_text (const GsItem *item);

/* @fallback unless @item is a finite number, or true or false in any case. */
double gs_item_number (const GsItem *item, double fallback);
gboolean gs_item_flag (const GsItem *item, gboolean fallback);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsItem, gs_item_free)
