/* Reads the YAML, XML and JSON that OpenCV and ROS write into one kind of tree. */
#pragma once

#include "base/error.h"

#define GS_DOCUMENT_MAX_BYTES (16 << 20)
#define GS_DOCUMENT_MAX_DEPTH 32

typedef struct GsNode GsNode;
struct GsNode {
  char *key;           /* as written; NULL for the root and for a list's items */
  char *text;          /* of a scalar, else NULL; the text in an XML element is a child of it */
  GPtrArray *children; /* of GsNode, or NULL if there are none */
};

/* The form is told from the content. The documents of a YAML stream share one root. */
GsNode *gs_document_parse (const char *bytes, gsize size, GError **error);
void gs_node_free (GsNode *node);

static inline guint
gs_node_n_children (const GsNode *node)
{
  return node->children ? node->children->len : 0;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsNode, gs_node_free)
