#include "elements/segment/sightings.h"

/* Several times what a tracker can hold. */
#define MAX_TRACKS 8192

typedef struct {
  GList link;
  int id;
  GstClockTime first;
} Sighting;

struct GsSightings {
  GHashTable *by_id;
  GQueue by_age; /* the latest last */
};

GsSightings *
gs_sightings_new (void)
{
  GsSightings *self = g_new0 (GsSightings, 1);
  self->by_id = g_hash_table_new_full (g_int_hash, g_int_equal, NULL, g_free);
  return self;
}

void
gs_sightings_free (GsSightings *self)
{
  g_hash_table_unref (self->by_id);
  g_free (self);
}

GstClockTime
gs_sightings_note (GsSightings *self, int id, GstClockTime now)
{
  Sighting *sighting = g_hash_table_lookup (self->by_id, &id);

  if (sighting) {
    g_queue_unlink (&self->by_age, &sighting->link);
  } else {
    if (self->by_age.length == MAX_TRACKS)
      g_hash_table_remove (
          self->by_id, &((Sighting *) g_queue_pop_head_link (&self->by_age)->data)->id);
    sighting = g_new (Sighting, 1);
    *sighting = (Sighting){ { .data = sighting }, id, now };
    g_hash_table_insert (self->by_id, &sighting->id, sighting);
  }
  g_queue_push_tail_link (&self->by_age, &sighting->link);
  return sighting->first;
}
