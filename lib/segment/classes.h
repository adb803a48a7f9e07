/* The settings that choose the foreground: classes and objects. */
#pragma once

#include "segment/model/network.h"

/* A bit for each class id. */
typedef struct {
  guint32 bits[GS_MAX_OBJECT_CLASSES / 32];
  /* No class was named, and the model has no background: all of every picture is foreground. */
  gboolean is_everything;
} GsClassSet;

/* Takes the classes of @mask that @classes lists, by name or id. NULL lists all but the background.
 * After a failure, @set is as it was. */
gboolean gs_class_set_parse (
    GsClassSet *set, const GsMaskOutput *mask, const char *classes, GError **error);

/* Fails, asking for classes, if @set leaves nothing for the render called @render to hide. */
gboolean gs_class_set_check_hides (
    const GsClassSet *set, const GsMaskOutput *mask, const char *render, GError **error);

/* Reads the objects setting into @ids, an array of int, if that is not NULL. */
gboolean gs_ids_parse (const char *objects, GArray *ids, GError **error);

static inline gboolean
gs_class_set_has (const GsClassSet *set, guint id)
{
  return set->bits[id / 32] >> id % 32 & 1;
}
