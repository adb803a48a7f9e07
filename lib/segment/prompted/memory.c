#include "segment/prompted/memory.h"

#include "segment/prompted/tensors.h"
#include "segment/sam/sam.h"

#define MAX_PLACES (GS_SAM_MAX_MEMORIES + GS_SAM_MAX_POINTERS)

/* A prompted frame's age stops here, while a float still holds its angles well. */
#define MAX_AGE (1 << 16)

typedef enum { EMPTY, RECENT, PROMPTED } State;

/* Attention does not mind their order, so nothing moves: a new one takes the place of the oldest.
 */
typedef struct {
  GsBuffer *buffer;
  GsTensor tensor; /* all places, one below another */
  int count;
  int reach; /* the age at which a recent one is too old */
  State states[MAX_PLACES];
  gint64 ticks[MAX_PLACES];
} Ring;

enum { MEMORIES, POINTERS, N_RINGS };
static const guint inputs[N_RINGS] = { GS_SAM_RECALL_MEMORIES, GS_SAM_RECALL_POINTERS };
static const guint outputs[N_RINGS] = { GS_SAM_MEMORY, GS_SAM_POINTER };

struct GsMemory {
  Ring rings[N_RINGS];
  int max_prompted;
};

GsMemory *
gs_memory_new (GsDevice *device, const GsRunner *runner, GError **error)
{
  const GsSamConfig *config = runner->network->sam;
  g_autoptr (GsMemory) self = g_new0 (GsMemory, 1);

  self->max_prompted = gs_sam_count_prompted (config);
  self->rings[MEMORIES] = (Ring){ .count = config->n_memories, .reach = config->n_memories };
  self->rings[POINTERS] =
      (Ring){ .count = gs_sam_count_pointers (config), .reach = config->n_pointers };
  for (int i = 0; i < N_RINGS; i++) {
    Ring *ring = &self->rings[i];
    const GsTensor like = gs_tensor_of_input (runner->further[GS_SAM_RECALL], inputs[i]);

    if (!(ring->buffer = gs_tensor_allocate (device, like, &ring->tensor, error)))
      return NULL;
  }
  return g_steal_pointer (&self);
}

void
gs_memory_free (GsMemory *self)
{
  for (int i = 0; i < N_RINGS; i++)
    gs_buffer_free (self->rings[i].buffer);
  g_free (self);
}

/* An empty place has no weight, but must still hold numbers. */
gboolean
gs_memory_clear (GsMemory *self, const GsMaskRun *run, GError **error)
{
  for (Ring *ring = self->rings; ring < self->rings + N_RINGS; ring++) {
    memset (ring->states, 0, sizeof ring->states);
    if (!gs_queue_zero (run->queue, ring->buffer, 0, ring->buffer->size, error))
      return FALSE;
  }
  return TRUE;
}

void
gs_memory_forget_recent (GsMemory *self)
{
  for (Ring *ring = self->rings; ring < self->rings + N_RINGS; ring++) {
    for (int i = 0; i < ring->count; i++)
      ring->states[i] = ring->states[i] == PROMPTED ? PROMPTED : EMPTY;
  }
}

/* See GS_SAM_RECALL_TIMES. */
static int
tell_time (const Ring *ring, int place, gint64 now, gboolean as_code)
{
  const int age = (int) CLAMP (now - ring->ticks[place], 1, MAX_AGE);

  if (ring->states[place] == PROMPTED)
    return as_code ? ring->count - 1 : age;
  return ring->states[place] == RECENT && age < ring->reach ? age - as_code : -1;
}

gboolean
gs_memory_present (
    const GsMemory *self, const GsMaskRun *run, const GsRunner *runner, gint64 now, GError **error)
{
  const GsPlan *plan = runner->further[GS_SAM_RECALL];
  int times[GS_MAX_NUMBERS], *next = times;

  G_STATIC_ASSERT (GS_SAM_MAX_MEMORIES * 3 / 2 + GS_SAM_MAX_POINTERS <= GS_MAX_NUMBERS);
  for (int i = 0; i < N_RINGS; i++) {
    for (int place = 0; place < self->rings[i].count; place++)
      *next++ = tell_time (&self->rings[i], place, now, i == MEMORIES);
    if (!gs_tensor_copy (run, gs_tensor_of_input (plan, inputs[i]), self->rings[i].tensor, error))
      return FALSE;
  }
  return gs_tensor_fill (run, gs_tensor_of_input (plan, GS_SAM_RECALL_TIMES), times, error);
}

/* The oldest place in @state other than @spared, or -1. */
static int
find_oldest (const Ring *ring, State state, int spared)
{
  int oldest = -1;

  for (int i = 0; i < ring->count; i++) {
    if (ring->states[i] == state && i != spared &&
        (oldest < 0 || ring->ticks[i] < ring->ticks[oldest]))
      oldest = i;
  }
  return oldest;
}

/* Of too many prompted frames, the first stays, since it said what the object is. */
static int
choose_place (const Ring *ring, gboolean is_prompted, int max_prompted)
{
  const int empty = find_oldest (ring, EMPTY, -1);
  int n_prompted = 0;

  for (int i = 0; i < ring->count; i++)
    n_prompted += ring->states[i] == PROMPTED;
  if (is_prompted && n_prompted == max_prompted)
    return find_oldest (ring, PROMPTED, max_prompted > 1 ? find_oldest (ring, PROMPTED, -1) : -1);
  return empty >= 0 ? empty : find_oldest (ring, RECENT, -1);
}

static GsTensor
take_place (Ring *ring, int place, State state, gint64 tick)
{
  GsTensor tensor = ring->tensor;

  ring->states[place] = state;
  ring->ticks[place] = tick;
  tensor.size.height /= ring->count;
  tensor.map.offset += place * tensor.size.height * tensor.map.y_stride;
  return tensor;
}

gboolean
gs_memory_keep (GsMemory *self, const GsMaskRun *run, const GsRunner *runner, gint64 tick,
    gboolean is_prompted, GError **error)
{
  for (int i = 0; i < N_RINGS; i++) {
    Ring *ring = &self->rings[i];
    const int place = choose_place (ring, is_prompted, self->max_prompted);

    if (!gs_tensor_copy (run, take_place (ring, place, is_prompted ? PROMPTED : RECENT, tick),
            gs_tensor_of_output (runner->further[GS_SAM_DECODE], outputs[i]), error))
      return FALSE;
  }
  return TRUE;
}

gboolean
gs_memory_correct (
    GsMemory *self, const GsMaskRun *run, const GsRunner *runner, gint64 tick, GError **error)
{
  const GsPlan *decoder = runner->further[GS_SAM_DECODE];

  for (int i = 0; i < N_RINGS; i++) {
    Ring *ring = &self->rings[i];
    const int first = MAX (find_oldest (ring, PROMPTED, -1), 0);

    memset (ring->states, 0, sizeof ring->states);
    if (!gs_tensor_copy_if (run, take_place (ring, first, PROMPTED, tick),
            gs_tensor_of_output (decoder, outputs[i]),
            gs_tensor_of_output (decoder, GS_SAM_PRESENCE), error))
      return FALSE;
  }
  return gs_memory_keep (self, run, runner, tick, FALSE, error);
}
