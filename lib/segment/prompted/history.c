#include "segment/prompted/history.h"

#include "image/pass.h"

/* A queue holds a second of frames, or 10 MB, by default. */
#define BUDGET_BYTES (96 << 20)
#define MIN_STILLS 4
#define MAX_STILLS 64

struct GsHistory {
  GsPass *copy;
  GsGeometry whole;
  guint capacity, count, next;
  GsStill stills[MAX_STILLS];
  GsBuffer *buffers[MAX_STILLS];
};

GsHistory *
gs_history_new (GsDevice *device, const GsFrameDesc *desc, GError **error)
{
  const GsPassConfig config = { *desc, *desc, .map = GS_MAP_RESIZE, .method = GS_METHOD_NEAREST };
  g_autoptr (GsHistory) self = g_new0 (GsHistory, 1);

  self->whole = gs_geometry_default (&config);
  if (!(self->copy = gs_pass_new (device, &config, error)))
    return NULL;
  for (gsize bytes = 0;
       self->capacity < MIN_STILLS || (self->capacity < MAX_STILLS && bytes < BUDGET_BYTES);) {
    GsBuffer *buffer = gs_frame_allocate (device, desc, &self->stills[self->capacity].frame, error);

    if (!buffer)
      return NULL;
    self->buffers[self->capacity++] = buffer;
    bytes += buffer->size;
  }
  return g_steal_pointer (&self);
}

void
gs_history_free (GsHistory *self)
{
  for (guint i = 0; i < self->capacity; i++)
    gs_buffer_free (self->buffers[i]);
  g_clear_pointer (&self->copy, gs_pass_free);
  g_free (self);
}

void
gs_history_clear (GsHistory *self)
{
  self->count = 0;
}

gboolean
gs_history_add (GsHistory *self, const GsMaskRun *run, const GsStill *still, GError **error)
{
  GsStill *kept = &self->stills[self->next];

  kept->stamp = still->stamp;
  kept->tick = still->tick;
  self->next = (self->next + 1) % self->capacity;
  self->count = MIN (self->count + 1, self->capacity);
  return gs_pass_enqueue (
      self->copy, run->queue, &still->frame, &kept->frame, &self->whole, run->n_threads, error);
}

const GsStill *
gs_history_find (const GsHistory *self, gint64 stamp)
{
  for (guint age = self->count; age > 0; age--) {
    const GsStill *still = &self->stills[(self->next + self->capacity - age) % self->capacity];

    if (still->stamp >= stamp)
      return still;
  }
  return NULL;
}
