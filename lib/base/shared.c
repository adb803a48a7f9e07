#include "base/shared.h"

typedef struct {
  char *key;
  gpointer value; /* NULL while it is being made */
  GDestroyNotify destroy;
  guint users;
} Entry;

struct GsSharedTable {
  GMutex lock;
  GCond made;
  GHashTable *by_key;
  GHashTable *by_value;
  GQueue idle;
  guint max_idle;
};

static void
entry_free (gpointer data)
{
  Entry *entry = data;
  if (entry->value)
    entry->destroy (entry->value);
  g_free (entry->key);
  g_free (entry);
}

GsSharedTable *
gs_shared_table_new (guint max_idle)
{
  GsSharedTable *self = g_new0 (GsSharedTable, 1);
  g_mutex_init (&self->lock);
  g_cond_init (&self->made);
  self->by_key = g_hash_table_new (g_str_hash, g_str_equal);
  self->by_value = g_hash_table_new (NULL, NULL);
  self->max_idle = max_idle;
  return self;
}

void
gs_shared_table_free (GsSharedTable *self)
{
  g_warn_if_fail (g_hash_table_size (self->by_key) == self->idle.length);
  g_queue_clear_full (&self->idle, entry_free);
  g_hash_table_unref (self->by_value);
  g_hash_table_unref (self->by_key);
  g_cond_clear (&self->made);
  g_mutex_clear (&self->lock);
  g_free (self);
}

gpointer
gs_shared_table_acquire (GsSharedTable *self, const char *key, GsSharedMakeFunc make, gpointer data,
    GDestroyNotify destroy, GError **error)
{
  Entry *entry;

  g_mutex_lock (&self->lock);
  while ((entry = g_hash_table_lookup (self->by_key, key)) && !entry->value)
    g_cond_wait (&self->made, &self->lock);
  if (entry) {
    if (entry->users++ == 0)
      g_queue_remove (&self->idle, entry);
    g_mutex_unlock (&self->lock);
    return entry->value;
  }
  entry = g_new (Entry, 1);
  *entry = (Entry){ .key = g_strdup (key), .destroy = destroy, .users = 1 };
  g_hash_table_insert (self->by_key, entry->key, entry);
  g_mutex_unlock (&self->lock);

  gpointer value = make (data, error);

  g_mutex_lock (&self->lock);
  if (value) {
    entry->value = value;
    g_hash_table_insert (self->by_value, value, entry);
  } else {
    g_hash_table_remove (self->by_key, key);
    entry_free (entry);
  }
  g_cond_broadcast (&self->made);
  g_mutex_unlock (&self->lock);
  return value;
}

void
gs_shared_table_release (GsSharedTable *self, gpointer value)
{
  Entry *evicted = NULL;

  g_mutex_lock (&self->lock);
  Entry *entry = g_hash_table_lookup (self->by_value, value);
  if (--entry->users == 0)
    g_queue_push_tail (&self->idle, entry);
  if (self->idle.length > self->max_idle) {
    evicted = g_queue_pop_head (&self->idle);
    g_hash_table_remove (self->by_key, evicted->key);
    g_hash_table_remove (self->by_value, evicted->value);
  }
  g_mutex_unlock (&self->lock);

  if (evicted)
    entry_free (evicted);
}
